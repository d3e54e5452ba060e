// The ops that have one version for every CPU.
#pragma once

#include "runtime/exec/warp.h"

// flow.c. A branch's input is its condition, which `immediate` inverts when all ones.
Handler run_jump, run_branch, run_branch_table, run_exit, run_exit_if;
// Runs the next `immediate` ops for the lanes in which its input is true.
Handler run_guarded;
Handler run_nothing, run_trap, run_unsupported, run_fence;

// calls.c
Handler run_call, run_return;
// The input of the first is a size, and `immediate` its alignment.
Handler run_alloca, run_stack_save, run_stack_restore;
// Steps from a lane's open call to the one that encloses it. Start with *depth at UINT32_MAX.
const Op *calls_outer(const Warp *warp, uint32_t lane, uint32_t *depth);

// barriers.c. Inputs: the barrier, the count of threads or 0, and for a reduction its predicate.
Handler run_barrier;
// Counts the warp if all its living lanes are at one barrier. Says whether they may go on.
bool barrier_gather(Warp *warp);
void barrier_warp_ended(Block *block);

// routines.c. These run a node's IsaForm.
Handler run_routine, run_meeting;
// Runs the meetings that are complete, and says whether there were any.
bool meetings_resolve(Warp *warp);
// The lanes that a lane names at a meeting, living or not.
LaneMask meeting_mask(const Warp *warp, const Node *node, uint32_t lane);

// addresses.c. The input is a generic address. `immediate` is the PtxSpace.
Handler run_is_space;

// specials.c. `immediate` is the register's place in the table.
Handler run_special;
