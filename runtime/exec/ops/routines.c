// Runs the instruction table's routines, and gathers the lanes that some of them must wait for.

#include "runtime/exec/ops/addresses.h"
#include "runtime/exec/ops/handlers.h"
#include "runtime/exec/values.h"
#include "runtime/observe/exemptions.h"

#include <stdarg.h>
#include <string.h>

typedef struct {
    IsaCall call;
    Warp *warp;
    const Op *op;
    Window window;
    PtxSpace window_space;
    IsaAccess window_access;
    bool touched_host_memory;
    const Exemption *exemption; // NULL unless its accesses are watched.
    // One more of each for the carry flag.
    _Alignas(32) Lanes in[ISA_MAX_INPUTS + 1];
    Lanes out[ISA_MAX_OUTPUTS + 1];
} Running;

void *isa_memory(IsaCall *call, uint32_t lane, PtxSpace space, uint64_t address, uint64_t size,
                 uint32_t alignment, IsaAccess access)
{
    Running *running = (Running *)call;
    Window *window = &running->window;
    Warp *warp = running->warp;
    const Exemption *exemption = running->exemption;
    if (exemption && (access != ISA_ATOMIC || !exemption_holds(exemption, address) ||
                      address & exemption->misaligned))
        observe_lane_access(warp, running->op, lane, space, address, size, alignment, access);
    if (space != running->window_space || access != running->window_access)
        window->size = 0;
    else if (window_holds(window, address, size) && !(address & (alignment - 1)))
        return window_place(window, address, lane);
    running->window_space = space;
    running->window_access = access;
    void *place =
        address_resolve(warp, running->op, lane, window, space, address, size, alignment, access);
    running->touched_host_memory |= window->is_host_visible;
    warp->stored |= access == ISA_WRITE && !window->is_private;
    return place;
}

PtxSpace isa_space_of(const IsaCall *call, uint32_t lane, uint64_t address)
{
    return space_of_address(((const Running *)call)->warp, address);
}

void isa_fault(IsaCall *call, uint32_t lane, FaultKind kind, const char *format, ...)
{
    Running *running = (Running *)call;
    Problem problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    warp_fault(running->warp, running->op, lane, kind, "%s", problem.text);
}

IsaThread isa_thread(const IsaCall *call, uint32_t lane)
{
    const Warp *warp = ((const Running *)call)->warp;
    IsaThread thread = {.context = warp->block->grid->launch->context,
                        .is_muted = warp->block->grid->is_muted};
    memcpy(thread.block, warp->block->index, sizeof thread.block);
    block_thread_index(warp->block, warp->index, lane, thread.thread);
    return thread;
}

static bool call_routine(Running *running, Warp *warp, const Op *op, LaneMask lanes)
{
    running->call = (IsaCall){
        .form = op->node->form,
        .lanes = lanes,
        .in = (const Lanes *)running->in,
        .out = running->out,
    };
    running->warp = warp;
    running->op = op;
    running->window_space = PTX_REG;
    running->window_access = ISA_READ;
    running->touched_host_memory = false;
    const Watch *watch = watch_of(op);
    running->exemption = watch && watch->access ? &warp->block->exemptions[watch->exemption] : NULL;
    op->node->form->routine(&running->call);
    if (running->exemption)
        observe_gathered_accesses(warp, op);
    warp->stored |= running->call.changed_memory;
    if (running->call.polled && !running->call.changed_memory) {
        warp_note_poll(warp);
        warp->block->polled_host_memory |= running->touched_host_memory;
    }
    return !warp->block->has_faulted;
}

static void write_outputs(const Running *running, const Node *node, LaneMask lanes)
{
    for (uint32_t i = 0; i < node->output_count; i++)
        operand_write(running->warp, node->operands[i], running->out[i], lanes);
}

static bool inputs_are_uniform(const Warp *warp, const Node *node)
{
    for (uint32_t i = 0; i < node->input_count; i++) {
        Operand input = node_inputs(node)[i];
        const Value *value = slot(warp, input.at);
        LaneMask truths = (LaneMask)value->base & warp->active;
        if (input.width == WIDTH_PREDICATE ? truths && truths != warp->active : !is_uniform(value))
            return false;
    }
    return true;
}

const Op *run_routine(Warp *warp, const Op *op)
{
    const Node *node = op->node;
    Running running;
    bool is_one_answer = node->form->is_pure && inputs_are_uniform(warp, node);
    uint32_t lane = first_lane(warp->active);
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (is_one_answer)
            running.in[i][lane] = operand_lane(warp, node_inputs(node)[i], lane);
        else
            operand_read(warp, node_inputs(node)[i], running.in[i]);
    }
    if (!call_routine(&running, warp, op, is_one_answer ? 1u << lane : warp->active))
        return NULL;
    if (!is_one_answer)
        write_outputs(&running, node, warp->active);
    for (uint32_t i = 0; is_one_answer && i < node->output_count; i++)
        operand_write_uniform(warp, node->operands[i], running.out[i][lane], warp->active);
    return op + 1;
}

LaneMask meeting_mask(const Warp *warp, const Node *node, uint32_t lane)
{
    if (node->form->meeting == ISA_WITH_WARP)
        return FULL_WARP;
    return operand_lane(warp, node_inputs(node)[node->input_count - 1], lane);
}

static LaneMask members_of(const Warp *warp, const Node *node, uint32_t lane)
{
    return meeting_mask(warp, node, lane) & warp->live;
}

static bool needs_no_others(const Warp *warp, const Node *node, LaneMask lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        if (members_of(warp, node, lane) & ~lanes)
            return false;
    }
    return true;
}

const Op *run_meeting(Warp *warp, const Op *op)
{
    if (warp->others && !needs_no_others(warp, op->node, warp->active)) {
        warp_park(warp, op, warp->active, GROUP_MEETING, 0);
        return warp_switch(warp);
    }
    if (warp->block->is_observed)
        observe_meeting(warp, op, warp->active);
    return run_routine(warp, op);
}

static bool are_alike(const Node *a, const Node *b)
{
    return a->form->routine == b->form->routine && a->input_count == b->input_count &&
           !memcmp(a->form->details, b->form->details, sizeof a->form->details);
}

// Lanes meet when they wait at the same kind of instruction, with the same members. They need not
// be at the same one. Returns those whose meeting with `lane` is complete, or 0.
static LaneMask complete_meeting(const Warp *warp, const Group *host, uint32_t lane)
{
    const Node *node = host->op->node;
    LaneMask members = members_of(warp, node, lane), present = 0;
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        if (group->state != GROUP_MEETING || !are_alike(group->op->node, node))
            continue;
        FOR_EACH_LANE (other, group->lanes & members)
            present |= (LaneMask)(members_of(warp, group->op->node, other) == members) << other;
    }
    return present == members ? members | 1u << lane : 0;
}

static void hold_meeting(Warp *warp, const Op *op, LaneMask lanes)
{
    Running running;
    Group attending[WARP_SIZE];
    uint32_t count = 0;
    for (uint32_t i = warp->group_count; i-- > 0;) {
        Group *group = &warp->groups[i];
        if (!(group->lanes & lanes))
            continue;
        attending[count++] = (Group){.op = group->op, .lanes = group->lanes & lanes};
        if (!(group->lanes &= ~lanes))
            warp_remove_group(warp, group);
    }
    for (uint32_t i = 0; i < op->node->input_count; i++) {
        operand_read(warp, node_inputs(op->node)[i], running.in[i]);
        for (const Group *group = attending; group < attending + count; group++) {
            FOR_EACH_LANE (lane, group->op == op ? 0 : group->lanes)
                running.in[i][lane] = operand_lane(warp, node_inputs(group->op->node)[i], lane);
        }
    }
    if (warp->block->is_observed)
        observe_meeting(warp, op, lanes);
    call_routine(&running, warp, op, lanes);
    for (const Group *group = attending; group < attending + count; group++) {
        write_outputs(&running, group->op->node, group->lanes);
        warp_park(warp, group->op + 1, group->lanes, GROUP_READY, 0);
    }
}

static bool resolve_one(Warp *warp)
{
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        if (group->state != GROUP_MEETING)
            continue;
        LaneMask lanes = needs_no_others(warp, group->op->node, group->lanes) ? group->lanes : 0;
        for (LaneMask left = group->lanes; left && !lanes;) {
            uint32_t lane = first_lane(left);
            lanes = complete_meeting(warp, group, lane);
            left &= ~(members_of(warp, group->op->node, lane) | 1u << lane);
        }
        if (lanes) {
            hold_meeting(warp, group->op, lanes);
            return true;
        }
    }
    return false;
}

bool meetings_resolve(Warp *warp)
{
    bool found = false;
    while (resolve_one(warp))
        found = true;
    return found;
}
