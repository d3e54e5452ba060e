// What the executor tells observers. Instructions are watched by ops of their own, which exist only
// in a second copy of the kernel, so a launch that nothing observes pays nothing.
#pragma once

#include "runtime/exec/block.h"
#include "runtime/observe/observers.h"

// An instruction as observers know it. Each mask is of the observers that asked, by number.
typedef struct Watch {
    const HggcInstruction *shown;
    uint16_t before, after, access;
    bool is_only_when_alert;
    uint32_t exemption; // If its accesses are watched.
    Op *first_op;       // For a trap. NULL if it cannot be reached, or registers are not kept.
} Watch;

// Inputs: the guard, then the registers read. `immediate` is is_only_when_alert, as for the next.
Handler run_watch_before;
// Inputs: the registers written.
Handler run_watch_after;
// Input: the address, of the load or store that follows. `immediate` is whether it has 32 bits, and
// the op's `b` its exemption.
Handler run_watch_access;

// The observers to decode the kernel for, or NULL. Sets grid->watchers.
const Observers *observe_choose(Grid *grid);

// The rest need grid->watchers.

// Says whether the launch must keep to one core.
bool observe_launch_begin(Grid *grid, HggcLaunch *shown);
// Says whether to run it again.
bool observe_launch_end(Grid *grid);
void observe_block_begin(Block *block);
void observe_block_end(Block *block);
// This one needs block->debugger.
bool observe_may_run(Block *block, uint32_t warp);
void observe_meeting(Warp *warp, const Op *op, LaneMask lanes);
void observe_entry(Warp *warp, const Op *op, uint32_t lane, const Function *callee);
void observe_passing(Warp *warp, const Op *op, uint32_t lane, HggcPassing passing);
void observe_arrival(Warp *warp, const Group *group, uint32_t threads);
void observe_barrier_release(Block *block, uint32_t barrier, uint32_t warps);
bool observe_fault(Warp *warp, const Op *op, uint32_t lane, FaultKind kind, const char *message);

// A routine makes its accesses a lane at a time. They are gathered to be shown warp-wide.
typedef struct {
    struct {
        LaneMask lanes;
        PtxSpace space;
        uint64_t size;
        uint32_t alignment;
        Lanes addresses;
    } by_kind[ISA_ATOMIC + 1];
} GatheredAccesses;

void observe_lane_access(Warp *warp, const Op *op, uint32_t lane, PtxSpace space, uint64_t address,
                         uint64_t size, uint32_t alignment, IsaAccess access);
void observe_gathered_accesses(Warp *warp, const Op *op);

// NULL for an op that stands for no instruction.
static inline const Watch *watch_of(const Op *op)
{
    return op->node->watch;
}
