// Thirty-two threads that run together for as long as their paths agree.
//
// Lanes that part are parked in groups. The group at the lowest op runs next, and code is laid out
// so that this brings them together again where their paths meet. A group that only polls stands
// aside for the others, so every thread makes progress.
#pragma once

#include "runtime/exec/program.h"

#define FULL_WARP UINT32_MAX

typedef struct Block Block;

typedef enum {
    GROUP_READY,
    GROUP_YIELDED,
    GROUP_MEETING,
    GROUP_AT_BARRIER,
} GroupState;

typedef struct {
    const Op *op;
    LaneMask lanes;
    uint8_t state;
    uint8_t barrier;
    bool has_arrived; // The barrier has counted its warp.
} Group;

// For each call that is open: the caller's saved slots, if any, and then the op that called.
typedef struct {
    uint64_t *words;
    uint32_t count;
    uint32_t capacity;
} ReturnStack;

struct Warp {
    LaneMask active;
    LaneMask others; // Living, but not active.
    LaneMask live;
    int32_t budget;   // Backward branches left until the warp considers giving way.
    uintptr_t rejoin; // The lowest op of a ready group.
    uint8_t *shared;  // Where shared address 0 is.
    uint32_t shared_size;
    bool stored; // Since the budget was last renewed, where another thread could see it.
    bool polled;
    uint32_t group_count;
    uint32_t index;
    Block *block;
    uint8_t *stacks; // Lane 0's local memory, which the others' follows.
    uint32_t stack_size;
    uint32_t renewals;
    uint32_t slices_in_a_row;
    LaneMask threads;   // The lanes that exist.
    uint32_t transfers; // Calls and returns.
    const Op *shown_op; // The last that observers were told of.
    Group groups[WARP_SIZE];
    uint32_t stack_pointers[WARP_SIZE];
    uint32_t alloca_bytes[WARP_SIZE]; // These are taken from the far end of the stack.
    ReturnStack returns[WARP_SIZE];
    _Alignas(64) uint64_t spare[WARP_SIZE]; // For a result on its way into some lanes of a slot.
    _Alignas(64) uint8_t slots[];
};

enum {
    WARP_BUDGET = 64,
    WARP_POLLING_BUDGET = 8,
};

static inline uint32_t first_lane(LaneMask lanes)
{
    return (uint32_t)__builtin_ctz(lanes);
}

static inline void warp_activate(Warp *warp, LaneMask lanes)
{
    warp->active = lanes;
    warp->others = warp->live & ~lanes;
}

static inline void warp_note_poll(Warp *warp)
{
    warp->polled = true;
    if (warp->budget > WARP_POLLING_BUDGET)
        warp->budget = WARP_POLLING_BUDGET;
}

// Runs until it ends, waits, or has had its turn.
void warp_run(Warp *warp);

Group *warp_park(Warp *warp, const Op *op, LaneMask lanes, GroupState state, uint32_t barrier);
void warp_remove_group(Warp *warp, Group *group);

// Activates the next group, once the active lanes are parked or gone. NULL when none can run.
const Op *warp_switch(Warp *warp);

// Parks the active lanes at `op`, and goes on with whichever group is lowest.
const Op *warp_rejoin(Warp *warp, const Op *op);

// The budget is spent, and the active lanes are on their way to `op`.
const Op *warp_consider_yielding(Warp *warp, const Op *op);

static inline const Op *warp_go_to(Warp *warp, const Op *op)
{
    return __builtin_expect((uintptr_t)op < warp->rejoin, 1) ? op : warp_rejoin(warp, op);
}

// Ends the launch. Returns NULL, so that a handler can `return warp_fault(...)`.
const Op *warp_fault(Warp *warp, const Op *op, uint32_t lane, FaultKind kind, const char *format,
                     ...) __attribute__((format(printf, 5, 6)));
