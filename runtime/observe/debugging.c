// What a debugger can ask of the device, and the trap that tells it of an instruction.

#include "runtime/exec/executor.h"
#include "runtime/exec/ops/handlers.h"
#include "runtime/exec/specials.h"
#include "runtime/exec/values.h"
#include "runtime/observe/debugger.h"
#include "runtime/observe/hooks.h"

#include <string.h>

// Takes the place of an instruction's first handler.
static const Op *run_trapped(Warp *warp, const Op *op)
{
    Block *block = warp->block;
    const HggcObserver *observer = block->debugger;
    HggcEvent event = {&block->shown, watch_of(op)->shown, warp->index,
                       warp->active,  warp->active,        {warp, (void *)op}};
    warp->shown_op = op;
    if (observer && observer->debugger->trapped(observer->data, &event)) {
        block->made_progress = true;
        warp_park(warp, op, warp->active, GROUP_READY, 0);
        return NULL;
    }
    return block->has_faulted ? NULL : op->node->run(warp, op);
}

bool observe_may_run(Block *block, uint32_t warp)
{
    const HggcObserver *observer = block->debugger;
    return !observer->debugger->mayRun ||
           (observer->debugger->mayRun(observer->data, &block->shown, warp) && !block->has_faulted);
}

static void set_trap(const HggcInstruction *instruction, bool is_set)
{
    const Function *function = instruction->function->internal;
    Op *op = function->watches[instruction->index].first_op;
    if (op)
        __atomic_store_n(&op->run, is_set ? run_trapped : op->node->run, __ATOMIC_RELAXED);
}

static uint64_t progress(const HggcBlock *shown, uint32_t index)
{
    const Warp *warp = ((const Block *)shown->internal)->warps[index];
    return (uint64_t)warp->renewals << 40 ^ (uint64_t)warp->transfers << 8 ^ (uint8_t)warp->budget;
}

// Ready lanes may stand at ops that are no part of an instruction, or at the end of a call.
static const Op *skip_to_instruction(const Op *op)
{
    while (!op->node->begins_instruction && op->node->flow != FLOW_END) {
        if (op->node->run == run_jump)
            op = op->target;
        else if (!op->node->instruction || op[-1].node->run == run_call)
            op++;
        else
            break;
    }
    return op;
}

static HggcPosition position_at(const Op *op, LaneMask lanes, bool has_begun)
{
    const HggcFunction *function = op->node->function->shown;
    const Watch *watch = watch_of(op);
    return (HggcPosition){
        .instruction = watch ? watch->shown
                       : function->instructionCount
                           ? &function->instructions[function->instructionCount - 1]
                           : NULL,
        .lanes = lanes,
        .hasBegun = has_begun || !op->node->begins_instruction,
    };
}

static uint32_t positions(const HggcBlock *shown, uint32_t index, HggcPosition all[HGGC_LANES])
{
    const Warp *warp = ((const Block *)shown->internal)->warps[index];
    LaneMask active = warp->live;
    uint32_t count = 0;
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        bool waits = group->state == GROUP_AT_BARRIER || group->state == GROUP_MEETING;
        HggcPosition *position = &all[count++];
        *position =
            position_at(waits ? group->op : skip_to_instruction(group->op), group->lanes, waits);
        position->state = !waits                          ? HGGC_RUNNING
                          : group->state == GROUP_MEETING ? HGGC_AT_MEETING
                                                          : HGGC_AT_BARRIER;
        position->barrier = group->barrier;
        active &= ~group->lanes;
    }
    if (active && warp->shown_op)
        all[count++] = position_at(warp->shown_op, active, true);
    return count;
}

static Warp *warp_of(const HggcBlock *shown, uint32_t thread)
{
    return ((const Block *)shown->internal)->warps[thread / WARP_SIZE];
}

static uint32_t frames(const HggcBlock *shown, uint32_t thread, HggcFrame *all, uint32_t room)
{
    HggcPosition found[HGGC_LANES];
    const HggcInstruction *innermost = NULL;
    uint32_t lane = thread % WARP_SIZE, count = 0, depth = UINT32_MAX;
    for (uint32_t i = positions(shown, thread / WARP_SIZE, found); i-- > 0;) {
        if (found[i].lanes >> lane & 1)
            innermost = found[i].instruction;
    }
    if (!innermost || !room)
        return 0;
    const Warp *warp = warp_of(shown, thread);
    uint8_t *locals = warp->stacks + (size_t)lane * warp->stack_size + warp->stack_pointers[lane];
    all[count++] = (HggcFrame){innermost, locals};
    // A callee's slots follow its callers', unless a cycle of calls has had them saved.
    for (uint32_t above = warp->returns[lane].count; count < room; above = depth) {
        const Op *call = calls_outer(warp, lane, &depth);
        if (!call)
            break;
        locals -= call->node->function->frame_size;
        all[count++] = (HggcFrame){watch_of(call)->shown, locals,
                                   above - depth > 1 ? warp->returns[lane].words + depth : NULL};
    }
    return count;
}

static uint64_t *saved_word(const HggcFrame *frame, const Function *function, Operand place)
{
    uint64_t *words = frame->internal;
    for (Width width = 0; width < place.width; width++)
        words += function->slot_count[width];
    return words + (place.at - function->first_slot[place.width]) / slot_size(place.width);
}

static uint64_t read_register(const HggcBlock *shown, uint32_t thread, const HggcFrame *frame,
                              uint32_t index)
{
    const Function *function = frame->instruction->function->internal;
    Operand place = function->registers[index];
    uint64_t bits = frame->internal
                        ? *saved_word(frame, function, place)
                        : operand_lane(warp_of(shown, thread), place, thread % WARP_SIZE);
    uint32_t size = ptx_type_size(function->body->registers[index].type);
    return size < 4 ? bits & ((1u << size * 8) - 1) : bits;
}

static void write_register(const HggcBlock *shown, uint32_t thread, const HggcFrame *frame,
                           uint32_t index, uint64_t value)
{
    const Function *function = frame->instruction->function->internal;
    Operand place = function->registers[index];
    if (frame->internal)
        *saved_word(frame, function, place) = value;
    else
        operand_write_lane(warp_of(shown, thread), place, thread % WARP_SIZE, value);
}

static void read_lanes(const HggcEvent *event, uint32_t index, uint64_t values[HGGC_LANES])
{
    const Function *function = event->instruction->function->internal;
    Operand place = function->registers[index];
    const Value *value = slot(event->internal[0], place.at);
    if (place.width != WIDTH_PREDICATE && is_line(value))
        fill_line(values, true, value->base, value->stride);
    else
        operand_read(event->internal[0], place, values);
}

static void find_locals(const HggcEvent *event, uint64_t addresses[HGGC_LANES])
{
    const Warp *warp = event->internal[0];
    for (uint64_t lane = 0; lane < WARP_SIZE; lane++)
        addresses[lane] =
            (uintptr_t)warp->stacks + lane * warp->stack_size + warp->stack_pointers[lane];
}

static bool place_shared(const Program *program, const PtxVariable *variable, HggcVariable *placed)
{
    placed->address = program->dynamic_shared_address;
    for (uint32_t i = 0; variable->size && i < program->shared_variable_count; i++) {
        if (program->shared_variables[i].name == variable->name) {
            placed->address = program->shared_variables[i].address;
            return true;
        }
    }
    return !variable->size;
}

static bool find_variable(const HggcLaunch *launch, const HggcFunction *shown, const char *name,
                          HggcVariable *placed)
{
    const Grid *grid = launch->internal;
    const Function *function = shown->internal;
    const PtxVariable *variable = NULL;
    for (uint32_t i = 0; !variable && i < function->body->variable_count; i++) {
        if (!strcmp(function->body->variables[i]->name, name))
            variable = function->body->variables[i];
    }
    if (!variable && !(variable = ptx_find_variable(function->source->module, name)))
        return false;
    variable = image_resolve_variable(grid->program->image, variable);
    *placed = (HggcVariable){variable->name, (HggcSpace)variable->space, 0, variable->size};
    if (variable->space == PTX_SHARED)
        return place_shared(grid->program, variable, placed);
    if (variable->space == PTX_GLOBAL || variable->space == PTX_CONST)
        return (placed->address = image_variable_address(grid->program->image, variable));
    if (function->source->is_kernel && variable->index < function->source->parameter_count) {
        placed->address = kernel_parameter_offset(function->source, variable->index);
    } else {
        placed->space = HGGC_LOCAL;
        placed->address = function->frame_offsets[variable->index];
    }
    return variable->space != PTX_REG;
}

static bool find_region(uint64_t address, uint64_t *start, uint64_t *size)
{
    const Region *region = region_find(address);
    if (region) {
        *start = region->start;
        *size = region->readable;
    }
    return region && address - *start < *size;
}

static void reload_parameters(HggcBlock *shown)
{
    const Block *block = shown->internal;
    for (uint32_t i = 0; i < block->grid->warp_count; i++)
        givens_reload_parameters(block->warps[i]);
}

static uint32_t ready_warps(const HggcBlock *shown)
{
    return ((const Block *)shown->internal)->runnable;
}

static bool take_polled(HggcBlock *shown)
{
    Block *block = shown->internal;
    bool has_polled = block->has_polled;
    block->has_polled = false;
    return has_polled;
}

static void admit(HggcLaunch *launch, uint64_t number)
{
    ((Grid *)launch->internal)->wanted_block = number + 1;
}

static void cut_short(HggcBlock *shown)
{
    Block *block = shown->internal;
    block->has_faulted = true;
    grid_claim_fault(block->grid, FAULT_ILLEGAL_ADDRESS);
}

static void mute(HggcLaunch *launch, bool is_muted)
{
    ((Grid *)launch->internal)->is_muted = is_muted;
}

const HggcDebugging debugging_services = {
    .setTrap = set_trap,
    .progress = progress,
    .positions = positions,
    .frames = frames,
    .readRegister = read_register,
    .writeRegister = write_register,
    .readLanes = read_lanes,
    .findLocals = find_locals,
    .findVariable = find_variable,
    .findRegion = find_region,
    .reloadParameters = reload_parameters,
    .readyWarps = ready_warps,
    .takePolled = take_polled,
    .admit = admit,
    .cutShort = cut_short,
    .mute = mute,
};
