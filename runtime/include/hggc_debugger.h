/*
 * The part of the observer interface that a debugger needs: traps, a say in the schedule, and every
 * thread's frames and registers. One observer may set `debugger`, and it also sets
 * HGGC_KEEP_REGISTERS. The services are for the host thread that runs the block, in any callback.
 */
#ifndef HGGC_DEBUGGER_H
#define HGGC_DEBUGGER_H

#include "hggc_observer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any callback may be NULL. Each gets the observer's `data` first. */
typedef struct HggcDebugger {
    /* The program has brought PTX, which may never be launched. The text has no NUL. */
    void (*moduleLoaded)(void *data, const char *text, size_t size);
    /*
     * Lanes have reached an instruction that has a trap, whatever its guard. True ends their warp's
     * turn before the instruction, so they reach it again.
     */
    bool (*trapped)(void *data, const HggcEvent *event);
    /* Before each turn of a warp. False passes it over, which never counts as a deadlock. */
    bool (*mayRun)(void *data, HggcBlock *block, uint32_t warp);
    /* What another observer gave to `announce`. */
    void (*announced)(void *data, const HggcAnnouncement *announcement);
} HggcDebugger;

/* Living lanes of a warp that are at one instruction. */
typedef struct {
    const HggcInstruction *instruction;
    uint32_t lanes;
    HggcLaneState state;
    uint32_t barrier;
    bool hasBegun; /* They are within the instruction, and past its trap. */
} HggcPosition;

typedef struct {
    const HggcInstruction *instruction; /* In an outer frame, the call. */
    uint8_t *locals;                    /* What its function's local addresses count from. */
    void *internal;
} HggcFrame;

typedef struct HggcDebugging {
    /* An instruction with no trap costs nothing. A trap holds for all launches of its kernel. */
    void (*setTrap)(const HggcInstruction *instruction, bool isSet);
    /* Differs between any two times that the same lanes are at an instruction in one turn. */
    uint64_t (*progress)(const HggcBlock *block, uint32_t warp);
    uint32_t (*positions)(const HggcBlock *block, uint32_t warp, HggcPosition all[HGGC_LANES]);
    /* Innermost first. Gives at most `room`, and returns how many; 0 once the thread has exited. */
    uint32_t (*frames)(const HggcBlock *block, uint32_t thread, HggcFrame *frames, uint32_t room);
    /* A register's index is its number less its function's firstRegister. */
    uint64_t (*readRegister)(const HggcBlock *block, uint32_t thread, const HggcFrame *frame,
                             uint32_t index);
    void (*writeRegister)(const HggcBlock *block, uint32_t thread, const HggcFrame *frame,
                          uint32_t index, uint64_t value);
    /* A register of the event's function, in all lanes. Bits above its size are junk. */
    void (*readLanes)(const HggcEvent *event, uint32_t index, uint64_t values[HGGC_LANES]);
    /* Likewise, each lane's `locals`. */
    void (*findLocals)(const HggcEvent *event, uint64_t addresses[HGGC_LANES]);
    /* By its PTX name, in the function or else its module. False if this kernel has no such. */
    bool (*findVariable)(const HggcLaunch *launch, const HggcFunction *function, const char *name,
                         HggcVariable *variable);
    /* The range around an address that kernels can read without a fault. */
    bool (*findRegion)(uint64_t address, uint64_t *start, uint64_t *size);
    /* Call it for each resident block after changing the launch's parameters. */
    void (*reloadParameters)(HggcBlock *block);
    /* The warps that have not ended, and wait at no barrier, as a mask. */
    uint32_t (*readyWarps)(const HggcBlock *block);
    /* Whether a warp of the block has been seen to poll since this was last asked. */
    bool (*takePolled)(HggcBlock *block);
    /*
     * With HGGC_ONE_CORE: starts a block that has not begun, once no resident warp may run. Blocks
     * are numbered with x fastest.
     */
    void (*admit)(HggcLaunch *launch, uint64_t block);
    /* Ends the launch as a fault does, with no message, for launchEnd to run it again. */
    void (*cutShort)(HggcBlock *block);
    /* While it is muted, printf and assert print nothing. */
    void (*mute)(HggcLaunch *launch, bool isMuted);
} HggcDebugging;

#ifdef __cplusplus
}
#endif

#endif
