// Shows GDB one device thread, by running its stubs on a stack of their own.
#pragma once

#include "gdb-ppu/agent/agent.h"
#include "gdb-ppu/agent/scene.h"

// A function's result, where x86-64 returns one.
typedef struct {
    uint64_t integers[2];
    uint64_t floats[2];
} Result;

// Its holder has stage_lock.
typedef struct {
    Scene *scene;
    Focus focus;
    void *thread_pointer;
    Result result;
    bool is_by_stand_in; // The device runs at the stand-in's request, and GDB sees nothing of it.
} Stage;

extern Stage stage;
extern pthread_mutex_t stage_lock;

// How GDB let the thread go on.
typedef struct {
    bool was_seen;    // The user saw the stop.
    uint64_t returns; // If GDB steps by line: where it has put a breakpoint to regain control.
} Verdict;

bool stage_open(void);

// Returns when the thread is to go on, which by then may be another. For STOP_STEP, `returns` is
// that of the verdict that began the step.
Verdict stage_show(Scene *scene, Focus focus, StopReason reason, const char *message,
                   uint64_t returns);

// For the stand-in. The first only changes the frames, and the page's pc. False if the thread is
// not alive. The second runs the device until it next calls stage_show.
bool stage_focus(Focus focus);
void stage_run(void);

// Whether GDB waits for the kernel's own frame to return.
bool stage_awaits_return(void);

// Where the address that every stub calls is kept.
uint32_t stage_thunk_pointer(void);
