// Calls and returns. Arguments and results are copied between frames on each thread's stack. The
// way back is kept elsewhere, where no store of the program's can reach it.

#include "runtime/exec/block.h"
#include "runtime/exec/ops/handlers.h"
#include "runtime/exec/values.h"
#include "runtime/observe/hooks.h"

#include <stdlib.h>
#include <string.h>

// Ops are aligned, so the word that names a call has a bit to spare.
#define SLOTS_WERE_SAVED UINT64_C(1)

static uint32_t saved_word_count(const Function *function)
{
    return function->slot_count[WIDTH_PREDICATE] + function->slot_count[WIDTH_NARROW] +
           function->slot_count[WIDTH_WIDE];
}

static const Op *call_named_by(uint64_t word)
{
    return (const Op *)(uintptr_t)(word & ~SLOTS_WERE_SAVED);
}

static void move_slots(Warp *warp, const Function *function, uint32_t lane, uint64_t *words,
                       bool restores)
{
    for (Width width = 0; width < WIDTH_COUNT; width++) {
        for (uint32_t i = 0; i < function->slot_count[width]; i++, words++) {
            Operand place = {function->first_slot[width] + i * slot_size(width), width};
            if (restores)
                operand_write_lane(warp, place, lane, *words);
            else
                *words = operand_lane(warp, place, lane);
        }
    }
}

static bool push_return(Warp *warp, const Op *op, uint32_t lane, const Function *callee)
{
    const Function *caller = op->node->function;
    ReturnStack *stack = &warp->returns[lane];
    bool saves = callee->cycle == caller->cycle;
    uint32_t saved = saves ? saved_word_count(caller) : 0;
    if (stack->count + saved + 1 > stack->capacity) {
        uint32_t capacity = (stack->count + saved) * 2 + 8;
        uint64_t *words = realloc(stack->words, capacity * sizeof *words);
        if (!words)
            return false;
        stack->words = words;
        stack->capacity = capacity;
    }
    if (saves)
        move_slots(warp, caller, lane, stack->words + stack->count, false);
    stack->count += saved;
    stack->words[stack->count++] = (uintptr_t)op | saves;
    return true;
}

static const Op *pop_return(Warp *warp, uint32_t lane)
{
    ReturnStack *stack = &warp->returns[lane];
    uint64_t word = stack->words[--stack->count];
    const Op *call = call_named_by(word);
    if (word & SLOTS_WERE_SAVED) {
        stack->count -= saved_word_count(call->node->function);
        move_slots(warp, call->node->function, lane, stack->words + stack->count, true);
    }
    return call;
}

const Op *calls_outer(const Warp *warp, uint32_t lane, uint32_t *depth)
{
    const ReturnStack *stack = &warp->returns[lane];
    if (*depth > stack->count)
        *depth = stack->count;
    if (!*depth)
        return NULL;
    uint64_t word = stack->words[--*depth];
    const Op *call = call_named_by(word);
    if (word & SLOTS_WERE_SAVED)
        *depth -= saved_word_count(call->node->function);
    return call;
}

static void pass(Warp *warp, const Op *op, uint32_t lane, uint32_t to_frame, FramePlace to,
                 uint32_t from_frame, FramePlace from)
{
    uint8_t *stack = warp->stacks + (size_t)lane * warp->stack_size;
    HggcPassing passing = {to_frame + to.offset, from_frame + from.offset,
                           to.size < from.size ? to.size : from.size};
    if (passing.size == 8)
        memcpy(stack + passing.to, stack + passing.from, 8);
    else
        memcpy(stack + passing.to, stack + passing.from, passing.size);
    if (warp->block->is_observed)
        observe_passing(warp, op, lane, passing);
}

static void publish_stack_pointers(Warp *warp)
{
    Value *value = slot(warp, warp->block->grid->program->stack_pointer_slot);
    uint32_t first = warp->stack_pointers[first_lane(warp->live)], differences = 0;
    FOR_EACH_LANE (lane, warp->live)
        differences |= warp->stack_pointers[lane] ^ first;
    set_line(value, true, first, 0);
    if (differences) {
        EACH_LANE (lane)
            value->wide[lane] = warp->stack_pointers[lane];
        value->shape = SHAPE_LANES_ONLY;
    }
}

static const Function *callee_of(const Warp *warp, const Node *node, uint32_t lane)
{
    if (!node->input_count)
        return node->call->callees[0];
    uint64_t address = operand_lane(warp, node->operands[0], lane);
    for (uint32_t i = 0; i < node->call->callee_count; i++) {
        if (node->call->callees[i]->address == address)
            return node->call->callees[i];
    }
    return NULL;
}

static const Op *go_separate_ways(Warp *warp, const Op *const ways[WARP_SIZE], bool recurses)
{
    publish_stack_pointers(warp);
    warp->transfers++;
    const Op *first = ways[first_lane(warp->active)];
    bool part = false;
    FOR_EACH_LANE (lane, warp->active)
        part |= ways[lane] != first;
    // Recursion can run for ever with no backward branch. Other calls are not counted, since the
    // dozens that -G puts between two polls would then pass for work.
    if (!part)
        return recurses && --warp->budget < 0 ? warp_consider_yielding(warp, first)
                                              : warp_go_to(warp, first);
    FOR_EACH_LANE (lane, warp->active)
        warp_park(warp, ways[lane], 1u << lane, GROUP_READY, 0);
    return warp_switch(warp);
}

static uint32_t free_stack(const Warp *warp, const Op *op, uint32_t lane)
{
    uint32_t used =
        warp->stack_pointers[lane] + op->node->function->frame_size + warp->alloca_bytes[lane];
    return used < warp->stack_size ? warp->stack_size - used : 0;
}

static const Op *overflow(Warp *warp, const Op *op, uint32_t lane)
{
    return warp_fault(warp, op, lane, FAULT_STACK_OVERFLOW,
                      "the stack overflowed; cudaLimitStackSize sets its size");
}

const Op *run_alloca(Warp *warp, const Op *op)
{
    uint32_t alignment = op->immediate;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t size = operand_lane(warp, op->node->operands[1], lane);
        if (size > UINT32_MAX || size + alignment > free_stack(warp, op, lane))
            return overflow(warp, op, lane);
        uint32_t address = (warp->stack_size - warp->alloca_bytes[lane] - size) & -alignment;
        warp->alloca_bytes[lane] = warp->stack_size - address;
        operand_write_lane(warp, op->node->operands[0], lane, address);
    }
    return op + 1;
}

const Op *run_stack_save(Warp *warp, const Op *op)
{
    FOR_EACH_LANE (lane, warp->active)
        operand_write_lane(warp, op->node->operands[0], lane, warp->alloca_bytes[lane]);
    return op + 1;
}

const Op *run_stack_restore(Warp *warp, const Op *op)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t saved = operand_lane(warp, op->node->operands[0], lane);
        if (saved < warp->alloca_bytes[lane])
            warp->alloca_bytes[lane] = saved;
    }
    return op + 1;
}

const Op *run_call(Warp *warp, const Op *op)
{
    const CallSite *site = op->node->call;
    uint32_t caller_size = op->node->function->frame_size;
    const Op *ways[WARP_SIZE] = {0};
    bool recurses = false;
    FOR_EACH_LANE (lane, warp->active) {
        const Function *callee = callee_of(warp, op->node, lane);
        if (!callee)
            return warp_fault(warp, op, lane, FAULT_BAD_CALL_TARGET,
                              "call through %#llx, which is no device function of that type",
                              (unsigned long long)operand_lane(warp, op->node->operands[0], lane));
        if (callee->frame_size > free_stack(warp, op, lane))
            return overflow(warp, op, lane);
        if (!push_return(warp, op, lane, callee))
            return warp_fault(warp, op, lane, FAULT_HOST_MEMORY, "the host is out of memory");
        if (warp->block->is_observed)
            observe_entry(warp, op, lane, callee);
        uint32_t frame = warp->stack_pointers[lane];
        for (uint32_t i = site->result_count; i < site->place_count; i++)
            pass(warp, op, lane, frame + caller_size, callee->places[i], frame, site->places[i]);
        warp->stack_pointers[lane] += caller_size;
        ways[lane] = callee->ops;
        recurses |= callee->cycle == op->node->function->cycle;
    }
    return go_separate_ways(warp, ways, recurses);
}

const Op *run_return(Warp *warp, const Op *op)
{
    const Op *ways[WARP_SIZE] = {0};
    FOR_EACH_LANE (lane, warp->active) {
        const Op *call = pop_return(warp, lane);
        const CallSite *site = call->node->call;
        uint32_t callee_frame = warp->stack_pointers[lane];
        warp->stack_pointers[lane] -= call->node->function->frame_size;
        for (uint32_t i = 0; i < site->result_count; i++)
            pass(warp, call, lane, warp->stack_pointers[lane], site->places[i], callee_frame,
                 op->node->function->places[i]);
        ways[lane] = call + 1;
    }
    return go_separate_ways(warp, ways, false);
}
