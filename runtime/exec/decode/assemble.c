// Lays the functions' slots and frames over each other along the calls, and makes the ops.

#include "runtime/exec/decode/decoder.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/ops/addresses.h"
#include "runtime/exec/specials.h"
#include "runtime/exec/values.h"
#include "runtime/observe/hooks.h"

#include <string.h>

enum {
    LARGEST_WARP = 64 << 20,
    LARGEST_STACK = 8 << 20,
    LARGEST_PARAMETERS = 1 << 20,
};

typedef struct {
    Decoder *decoder;
    LIST(Draft *) open;
    LIST(Draft *) order; // Callees before their callers, and each cycle in one piece.
    uint32_t visits, cycles;
    uint32_t first_brief[WIDTH_COUNT];
} Assembly;

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

// Tarjan's search for strongly connected components.
static void find_cycles(Assembly *assembly, Draft *draft)
{
    draft->visit = draft->low_link = ++assembly->visits;
    APPEND(assembly->decoder, assembly->open, draft);
    for (uint32_t i = 0; i < draft->callees.count; i++) {
        Draft *callee = draft->callees.items[i];
        if (!callee->visit)
            find_cycles(assembly, callee);
        if (!callee->function->cycle && callee->low_link < draft->low_link)
            draft->low_link = callee->low_link;
    }
    if (draft->low_link != draft->visit)
        return;
    assembly->cycles++;
    while (!draft->function->cycle) {
        Draft *member = assembly->open.items[--assembly->open.count];
        member->function->cycle = assembly->cycles;
        APPEND(assembly->decoder, assembly->order, member);
    }
}

static void start_no_lower(Draft *draft, const Draft *other)
{
    for (Width width = 0; width < WIDTH_COUNT; width++)
        draft->slots_before[width] = larger(draft->slots_before[width], other->slots_before[width]);
    draft->stack_before = larger(draft->stack_before, other->stack_before);
    draft->local_before = larger(draft->local_before, other->local_before);
}

// Places one cycle, given in order[first, end), and pushes its callees past it.
static void overlay_cycle(Assembly *assembly, uint32_t first, uint32_t end, Draft *most)
{
    Program *program = assembly->decoder->program;
    Draft start = {0};
    for (uint32_t i = first; i < end; i++)
        start_no_lower(&start, assembly->order.items[i]);
    for (uint32_t i = first; i < end; i++) {
        Draft *draft = assembly->order.items[i], after = {0};
        Function *function = draft->function;
        start_no_lower(draft, &start);
        // A frame is never empty once there are calls, so that endless recursion overflows.
        function->frame_size = align_up(larger(function->frame_size, draft->callees.count > 0),
                                        program->stack_alignment);
        for (Width width = 0; width < WIDTH_COUNT; width++)
            after.slots_before[width] = draft->slots_before[width] + function->slot_count[width];
        after.stack_before = draft->stack_before + function->frame_size;
        after.local_before = draft->local_before + draft->declared_local;
        if (after.stack_before > LARGEST_STACK)
            decoder_fail(assembly->decoder, "a thread's stack may not pass 8 MiB");
        start_no_lower(most, &after);
        for (uint32_t j = 0; j < draft->callees.count; j++) {
            bool recurses = draft->callees.items[j]->function->cycle == function->cycle;
            program->stack_grows |= recurses;
            if (!recurses)
                start_no_lower(draft->callees.items[j], &after);
            else if (function->shown)
                function->shown->isRecursive = true;
        }
    }
}

static uint32_t reserve_slots(Decoder *decoder, Width width, uint64_t count)
{
    uint32_t first = decoder->program->warp_size;
    if (first + count * slot_size(width) > LARGEST_WARP)
        decoder_fail(decoder, "it needs more than 64 MiB of registers for a warp");
    decoder->program->warp_size += count * slot_size(width);
    return first;
}

static void place_givens(Decoder *decoder)
{
    Program *program = decoder->program;
    program->given_count = decoder->givens.count;
    program->givens = decoder_keep(decoder, program->given_count, sizeof(Given));
    for (uint32_t i = 0; i < program->given_count; i++) {
        Given *given = &program->givens[i];
        *given = decoder->givens.items[i];
        given->slot = reserve_slots(decoder, given->width, 1);
        int axis = given->kind == GIVEN_SPECIAL ? special_block_axis(given->bits) : -1;
        if (axis >= 0)
            program->block_index_slots[axis] = given->slot;
        if (given->kind == GIVEN_STACK_POINTER)
            program->stack_pointer_slot = given->slot;
    }
    if (decoder->drafts.count > 1 && !program->stack_pointer_slot)
        program->stack_pointer_slot = reserve_slots(decoder, WIDTH_WIDE, 1);
}

static void place_slots(Assembly *assembly)
{
    Decoder *decoder = assembly->decoder;
    Program *program = decoder->program;
    Draft most = {0}, **order = assembly->order.items;
    for (uint32_t end = assembly->order.count, first; end > 0; end = first) {
        for (first = end - 1;
             first && order[first - 1]->function->cycle == order[first]->function->cycle;)
            first--;
        overlay_cycle(assembly, first, end, &most);
    }
    program->stack_size = most.stack_before;
    program->declared_local = most.local_before;

    program->warp_size = sizeof(Warp);
    place_givens(decoder);
    for (Width width = 0; width < WIDTH_COUNT; width++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < assembly->order.count; i++)
            count = larger(count, order[i]->brief_slots[width]);
        assembly->first_brief[width] = reserve_slots(decoder, width, count);
    }
    program->first_lasting_slot = program->warp_size;
    for (Width width = 0; width < WIDTH_COUNT; width++) {
        uint32_t first = reserve_slots(decoder, width, most.slots_before[width]);
        for (uint32_t i = 0; i < assembly->order.count; i++)
            order[i]->function->first_slot[width] =
                first + order[i]->slots_before[width] * slot_size(width);
    }
    // An odd number of cache lines spreads the warps' slots over the cache's sets.
    program->warp_size = align_up(program->warp_size, 64) | 64;
}

static uint32_t slot_of(const Assembly *assembly, const Draft *draft, uint32_t value)
{
    if (value & GIVEN_VALUE)
        return assembly->decoder->program->givens[value & ~GIVEN_VALUE].slot;
    const ValueInfo *info = &draft->values.items[value];
    const uint32_t *first = info->is_lasting ? draft->function->first_slot : assembly->first_brief;
    return first[info->width] + info->slot * slot_size(info->width);
}

static void make_ops(const Assembly *assembly, const Draft *draft, Op *ops)
{
    Function *function = draft->function;
    function->ops = ops;
    function->node_count = draft->nodes.count;
    function->nodes = decoder_keep(assembly->decoder, draft->nodes.count, sizeof(Node));
    for (uint32_t i = 0; i < function->node_count; i++) {
        Node *node = &function->nodes[i];
        *node = draft->nodes.items[i];
        if (function->watches && node->instruction)
            node->watch = &function->watches[node->instruction - function->body->instructions];
        for (uint32_t j = 0; j < node->output_count + node->input_count; j++)
            node->operands[j].at = slot_of(assembly, draft, node->operands[j].at);
        const Operand *inputs = node->input_count ? node_inputs(node) : NULL;
        ops[i] = (Op){
            .run = node->run,
            .out = node->output_count ? node->operands[0].at : 0,
            .a = node->input_count > 0 ? inputs[0].at : 0,
            .b = node->input_count > 1 ? inputs[1].at : 0,
            .c = node->input_count > 2 ? inputs[2].at : 0,
            .keeps_lanes = node->output_count && node->operands[0].keeps_lanes ? FULL_WARP : 0,
            .immediate = node->immediate,
            .region = &no_region,
            .node = node,
        };
        if (node->begins_instruction && function->watches)
            function->watches[node->instruction - function->body->instructions].first_op = &ops[i];
        if (node->flow == FLOW_BRANCH || node->flow == FLOW_JUMP)
            ops[i].target = ops + node->target;
        if (node->watch && (node->run == run_watch_access ||
                            node->run == assembly->decoder->quick[QUICK_watched_product]))
            ops[i].b = node->watch->exemption;
    }
    if (!assembly->decoder->keeps_registers)
        return;
    function->registers =
        decoder_keep(assembly->decoder, function->body->register_count, sizeof(Operand));
    for (uint32_t i = 0; i < function->body->register_count; i++)
        function->registers[i] =
            (Operand){slot_of(assembly, draft, i), draft->values.items[i].width};
}

static void describe_memory(Decoder *decoder)
{
    Program *program = decoder->program;
    program->shared_variable_count = decoder->shared.count;
    program->shared_variables =
        decoder_keep(decoder, decoder->shared.count, sizeof(HggcSharedVariable));
    for (uint32_t i = 0; i < decoder->shared.count; i++) {
        const SharedVariable *shared = &decoder->shared.items[i];
        program->shared_variables[i] =
            (HggcSharedVariable){shared->variable->name, shared->address, shared->variable->size};
    }
    program->dynamic_shared_address =
        FIRST_SHARED_ADDRESS + align_up(program->static_shared, decoder->dynamic_shared_alignment);
    program->parameters_size = kernel_parameter_offset(program->kernel->source, UINT32_MAX);
    if (program->parameters_size > LARGEST_PARAMETERS)
        decoder_fail(decoder, "its parameters pass 1 MiB");
}

void assemble_program(Decoder *decoder)
{
    Assembly assembly = {.decoder = decoder};
    describe_memory(decoder);
    find_cycles(&assembly, decoder->drafts.items[0]);
    place_slots(&assembly);
    // Callees come first, so lanes that have returned wait for those still in the call.
    size_t count = 0;
    for (uint32_t i = 0; i < assembly.order.count; i++)
        count += assembly.order.items[i]->nodes.count;
    Op *ops = decoder_keep(decoder, count, sizeof *ops);
    for (uint32_t i = 0; i < assembly.order.count; i++) {
        make_ops(&assembly, assembly.order.items[i], ops);
        ops += assembly.order.items[i]->nodes.count;
    }
}
