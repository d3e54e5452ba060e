#include "runtime/exec/warp.h"

#include "runtime/exec/block.h"
#include "runtime/exec/dispatch.h"
#include "runtime/exec/ops/handlers.h"

enum {
    RENEWALS_IN_A_SLICE = 32,
    // How long a group may keep the rest of its warp waiting. Giving way lets them run on ahead,
    // which costs speed, so a loop that shows no sign of waiting for them gets far longer.
    POLLING_SLICES_IN_A_ROW = 4,
    SLICES_IN_A_ROW = 1024,
};

Group *warp_park(Warp *warp, const Op *op, LaneMask lanes, GroupState state, uint32_t barrier)
{
    Group *group = warp->groups;
    for (; group < warp->groups + warp->group_count; group++) {
        if (group->op == op && group->state == state && group->barrier == barrier) {
            group->lanes |= lanes;
            return group;
        }
    }
    warp->group_count++;
    *group = (Group){.op = op, .lanes = lanes, .state = state, .barrier = barrier};
    return group;
}

void warp_remove_group(Warp *warp, Group *group)
{
    *group = warp->groups[--warp->group_count];
}

static const Op *activate_lowest(Warp *warp)
{
    uintptr_t lowest = UINTPTR_MAX, second = UINTPTR_MAX;
    for (uint32_t i = 0; i < warp->group_count; i++) {
        uintptr_t at = (uintptr_t)warp->groups[i].op;
        if (warp->groups[i].state != GROUP_READY || at == lowest)
            continue;
        second = at < lowest ? lowest : at < second ? at : second;
        lowest = at < lowest ? at : lowest;
    }
    const Op *op = NULL;
    LaneMask lanes = 0;
    for (uint32_t i = warp->group_count; i-- > 0;) {
        Group *group = &warp->groups[i];
        if (group->state == GROUP_READY && (uintptr_t)group->op == lowest) {
            op = group->op;
            lanes |= group->lanes;
            warp_remove_group(warp, group);
        }
    }
    warp->rejoin = second;
    warp_activate(warp, lanes);
    return op;
}

static bool ready_the_yielded(Warp *warp)
{
    bool found = false;
    for (uint32_t i = 0; i < warp->group_count; i++) {
        if (warp->groups[i].state == GROUP_YIELDED) {
            warp->groups[i].state = GROUP_READY;
            found = true;
        }
    }
    return found;
}

const Op *warp_switch(Warp *warp)
{
    Block *block = warp->block;
    if (!warp->live) {
        block->runnable &= ~(1u << warp->index);
        block->live &= ~(1u << warp->index);
        block->made_progress = true;
        barrier_warp_ended(block);
        return NULL;
    }
    do {
        const Op *op = activate_lowest(warp);
        if (op)
            return block->has_faulted ? NULL : op;
    } while (meetings_resolve(warp) || barrier_gather(warp));
    if (!ready_the_yielded(warp))
        block->runnable &= ~(1u << warp->index);
    return NULL;
}

const Op *warp_rejoin(Warp *warp, const Op *op)
{
    warp_park(warp, op, warp->active, GROUP_READY, 0);
    return activate_lowest(warp);
}

const Op *warp_consider_yielding(Warp *warp, const Op *op)
{
    bool polled = warp->polled, spins = polled && !warp->stored;
    warp->polled = warp->stored = false;
    warp->budget = WARP_BUDGET;
    warp->block->polled |= polled;
    warp->block->has_polled |= polled;
    warp->block->made_progress |= !spins;
    if (!spins && ++warp->renewals % RENEWALS_IN_A_SLICE)
        return warp_go_to(warp, op);

    warp->slices_in_a_row = warp->rejoin == UINTPTR_MAX ? 0 : warp->slices_in_a_row + 1;
    if (spins || warp->slices_in_a_row > (polled ? POLLING_SLICES_IN_A_ROW : SLICES_IN_A_ROW)) {
        warp->slices_in_a_row = 0;
        warp_park(warp, op, warp->active, GROUP_YIELDED, 0);
        return warp_switch(warp);
    }
    warp_park(warp, op, warp->active, GROUP_READY, 0);
    ready_the_yielded(warp);
    meetings_resolve(warp);
    return NULL;
}

void warp_run(Warp *warp)
{
    const Op *op;
    if (warp->group_count == 1 && warp->groups[0].state == GROUP_READY) {
        op = warp->groups[0].op;
        warp->group_count = 0;
        warp->rejoin = UINTPTR_MAX;
        warp->active = warp->live;
        warp->others = 0;
    } else {
        op = warp_switch(warp);
    }
    while (op)
        op = run_in_line(warp, op);
}
