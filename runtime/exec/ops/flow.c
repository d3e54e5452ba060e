// Branches, guards and the ends of threads.

#include "runtime/exec/ops/handlers.h"
#include "runtime/exec/values.h"

#include <stdatomic.h>

ALWAYS_INLINE const Op *take(Warp *warp, const Op *op, const Op *target)
{
    if (target <= op && --warp->budget < 0)
        return warp_consider_yielding(warp, target);
    return warp_go_to(warp, target);
}

ALWAYS_INLINE LaneMask lanes_where_true(const Warp *warp, const Op *op)
{
    return ((LaneMask)slot(warp, op->a)->base ^ (LaneMask)op->immediate) & warp->active;
}

static void leave_behind(Warp *warp, const Op *op, LaneMask lanes)
{
    warp_park(warp, op, lanes, GROUP_READY, 0);
    if ((uintptr_t)op < warp->rejoin)
        warp->rejoin = (uintptr_t)op;
    warp_activate(warp, warp->active & ~lanes);
}

const Op *run_jump(Warp *warp, const Op *op)
{
    return take(warp, op, op->target);
}

__attribute__((noinline)) static const Op *diverge(Warp *warp, const Op *op, LaneMask taken)
{
    if (op->target > op) {
        leave_behind(warp, op->target, taken);
        return warp_go_to(warp, op + 1);
    }
    leave_behind(warp, op + 1, warp->active & ~taken);
    return take(warp, op, op->target);
}

const Op *run_branch(Warp *warp, const Op *op)
{
    LaneMask taken = lanes_where_true(warp, op);
    if (taken == warp->active)
        return take(warp, op, op->target);
    return taken ? diverge(warp, op, taken) : warp_go_to(warp, op + 1);
}

const Op *run_branch_table(Warp *warp, const Op *op)
{
    const Node *node = op->node;
    const Op *target = NULL;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t choice = operand_lane(warp, node->operands[0], lane);
        if (choice >= node->table.count)
            return warp_fault(warp, op, lane, FAULT_BAD_CALL_TARGET,
                              "branch to entry %llu of a table of %u", (unsigned long long)choice,
                              node->table.count);
        const Op *chosen = node->function->ops + node->table.targets[choice];
        if (target && chosen != target)
            leave_behind(warp, chosen, 1u << lane);
        else
            target = chosen;
    }
    return take(warp, op, target);
}

const Op *run_exit(Warp *warp, const Op *op)
{
    warp->live &= ~warp->active;
    return warp_switch(warp);
}

const Op *run_exit_if(Warp *warp, const Op *op)
{
    LaneMask leaving = lanes_where_true(warp, op);
    if (leaving == warp->active)
        return run_exit(warp, op);
    warp->live &= ~leaving;
    warp->active &= ~leaving;
    return warp_go_to(warp, op + 1);
}

const Op *run_guarded(Warp *warp, const Op *op)
{
    LaneMask before = warp->active, chosen = before & operand_truths(warp, op->node->operands[0]);
    const Op *next = op + 1, *end = next + op->immediate;
    if (!chosen)
        return end;
    if (chosen == before)
        return next;
    warp_activate(warp, chosen);
    while (next && next != end)
        next = next->run(warp, next);
    warp_activate(warp, before);
    return next;
}

const Op *run_nothing(Warp *warp, const Op *op)
{
    return op + 1;
}

const Op *run_trap(Warp *warp, const Op *op)
{
    return warp_fault(warp, op, first_lane(warp->active), FAULT_TRAP, "the kernel trapped");
}

const Op *run_unsupported(Warp *warp, const Op *op)
{
    return warp_fault(warp, op, first_lane(warp->active), FAULT_UNSUPPORTED, "%s",
                      op->node->reason);
}

// Old code polls with plain loads, and a fence to keep the compiler from hoisting them.
const Op *run_fence(Warp *warp, const Op *op)
{
    if (op->immediate)
        __sync_synchronize();
    warp_note_poll(warp);
    return op + 1;
}
