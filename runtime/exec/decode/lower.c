// Lowers a function: its frame and registers, and then each instruction under its guard.

#include "runtime/exec/decode/lower.h"

#include <string.h>

typedef struct {
    const char *opcode;
    Lowering *lower;
    bool leaves_path; // Lanes may wait or go elsewhere, so a guard must become a branch.
} OwnInstruction;

static const OwnInstruction own_instructions[] = {
    {"ld", lower_ld},
    {"mov", lower_mov},
    {"st", lower_st},
    {"bra", lower_bra},
    {"cvta", lower_cvta},
    {"ldu", lower_ld},
    {"isspacep", lower_isspacep},
    {"membar", lower_fence},
    {"fence", lower_fence},
    {"alloca", lower_alloca},
    {"stacksave", lower_stacksave},
    {"stackrestore", lower_stackrestore},
    {"brx", lower_brx, true},
    {"call", lower_call, true},
    {"ret", lower_ret, true},
    {"exit", lower_exit, true},
    {"trap", lower_trap, true},
    {"brkpt", lower_trap, true},
    {"bar", lower_barrier, true},
    {"barrier", lower_barrier, true},
};

static const OwnInstruction *find_own(const char *opcode)
{
    for (size_t i = 0; i < sizeof own_instructions / sizeof *own_instructions; i++) {
        if (*own_instructions[i].opcode == *opcode && !strcmp(own_instructions[i].opcode, opcode))
            return &own_instructions[i];
    }
    return NULL;
}

static void lower_unguarded(Decoder *decoder, const OwnInstruction *own, const IsaForm *form)
{
    if (own)
        own->lower(decoder, decoder->instruction);
    else
        lower_with_form(decoder, form);
    watch_after(decoder);
}

static void lower_instruction(Decoder *decoder)
{
    const PtxInstruction *instruction = decoder->instruction;
    Draft *draft = decoder->draft;
    const OwnInstruction *own = find_own(instruction->opcode);
    IsaForm form = {0};
    if (!own && !isa_decode(draft->function->body, instruction, &form, &decoder->reason))
        refuse(decoder, "%s", decoder->reason.text);
    if (!instruction->guard || (own && own->lower == lower_bra)) {
        lower_unguarded(decoder, own, &form);
    } else if (own ? own->leaves_path : form.meeting != ISA_ALONE) {
        uint32_t after = new_label(decoder);
        emit_branch(decoder, instruction->guard, true, after);
        lower_unguarded(decoder, own, &form);
        place_label(decoder, after);
    } else {
        Operand guard = lower_guard(decoder, instruction->guard);
        emit(decoder, run_guarded, 0, 1, &guard);
        uint32_t first = draft->nodes.count;
        lower_unguarded(decoder, own, &form);
        draft->nodes.items[first - 1].immediate = (int32_t)(draft->nodes.count - first);
        for (uint32_t i = first; i < draft->nodes.count; i++)
            draft->nodes.items[i].is_guarded = true;
    }
}

static void emit_refusal(Decoder *decoder)
{
    const PtxOperand *guard = decoder->instruction->guard;
    uint32_t after = new_label(decoder);
    if (guard && guard->kind == PTX_REGISTER &&
        decoder->draft->values.items[guard->index].width == WIDTH_PREDICATE)
        emit_branch(decoder, guard, true, after);
    size_t size = strlen(decoder->reason.text) + 1;
    const char *reason = memcpy(decoder_keep(decoder, 1, size), decoder->reason.text, size);
    Node *node = emit(decoder, run_unsupported, 0, 0, NULL);
    node->flow = FLOW_END;
    node->reason = reason;
    place_label(decoder, after);
}

static void lower_or_refuse(Decoder *decoder)
{
    watch_before(decoder);
    uint32_t first = decoder->draft->nodes.count;
    if (!_setjmp(decoder->refusal)) {
        lower_instruction(decoder);
        return;
    }
    decoder->draft->nodes.count = first;
    emit_refusal(decoder);
}

// A debugger's trap needs an op to take the place of.
static void mark_beginning(Decoder *decoder, uint32_t first)
{
    if (first == decoder->draft->nodes.count)
        emit(decoder, run_nothing, 0, 0, NULL);
    decoder->draft->nodes.items[first].begins_instruction = true;
}

static void count_writes(ValueInfo *values, const PtxOperand *operand, uint32_t weight)
{
    if (operand->kind == PTX_REGISTER)
        values[operand->index].writes += weight;
    bool is_group =
        operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR || operand->kind == PTX_LIST;
    for (uint32_t i = 0; is_group && i < operand->count; i++)
        count_writes(values, &operand->elements[i], weight);
}

static void declare_registers(Decoder *decoder, const PtxBody *body)
{
    Draft *draft = decoder->draft;
    for (uint32_t i = 0; i < body->register_count; i++)
        new_value(decoder, width_of_type(body->registers[i].type));
    draft->high_halves = decoder_scratch(decoder, body->register_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < body->register_count; i++) {
        if (body->registers[i].type == PTX_B128)
            draft->high_halves[i] = new_value(decoder, WIDTH_WIDE).at;
    }
    draft->carry = new_value(decoder, WIDTH_NARROW).at;
    draft->named_values = draft->values.count;

    // Only a count of 1 matters, so a first operand that is really an input does no harm.
    for (uint32_t i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        if (instruction->operand_count)
            count_writes(draft->values.items, instruction->operands, 1);
    }
    for (uint32_t i = 0; i < body->variable_count; i++) {
        if (body->variables[i]->space == PTX_REG)
            draft->values.items[body->variables[i]->register_index].writes += 2;
    }
}

static void lay_out_frame(Decoder *decoder, const PtxBody *body)
{
    Draft *draft = decoder->draft;
    Function *function = draft->function;
    uint32_t formals = function->source->result_count + function->source->parameter_count;
    draft->frame_offsets = decoder_keep(decoder, body->variable_count, sizeof(uint32_t));
    function->frame_offsets = draft->frame_offsets;
    function->places = decoder_keep(decoder, formals, sizeof(FramePlace));
    for (uint32_t i = function->source->is_kernel ? formals : 0; i < body->variable_count; i++) {
        const PtxVariable *variable = body->variables[i];
        if (variable->space != PTX_LOCAL && variable->space != PTX_PARAM && i >= formals)
            continue;
        draft->frame_offsets[i] = reserve_frame(decoder, variable->size, variable->alignment);
        if (variable->space == PTX_LOCAL)
            draft->declared_local += variable->size;
        if (i < formals)
            function->places[i] = (FramePlace){draft->frame_offsets[i], variable->size};
    }
}

static void resolve_names(Draft *draft)
{
    for (Node *node = draft->nodes.items; node < draft->nodes.items + draft->nodes.count; node++) {
        if (node->flow == FLOW_BRANCH || node->flow == FLOW_JUMP)
            node->target = draft->labels.items[node->target];
        for (uint32_t i = 0; node->flow == FLOW_TABLE && i < node->table.count; i++)
            node->table.targets[i] = draft->labels.items[node->table.targets[i]];
        for (uint32_t i = 0; i < node->input_count; i++) {
            uint32_t *value = &node->operands[node->output_count + i].at;
            if (!(*value & GIVEN_VALUE) && draft->values.items[*value].alias)
                *value = draft->values.items[*value].alias;
        }
    }
}

void lower_function(Decoder *decoder, Draft *draft)
{
    Function *function = draft->function;
    decoder->draft = draft;
    decoder->instruction = NULL;
    const PtxBody *body = function->body = ptx_body(function->source, &decoder->reason);
    if (!body)
        decoder_fail(decoder, "%s", decoder->reason.text);
    function->address = image_function_address(decoder->image, function->source);
    declare_registers(decoder, body);
    lay_out_frame(decoder, body);
    while (draft->labels.count <= body->instruction_count)
        new_label(decoder);
    watch_begin(decoder);
    lower_prologue(decoder);
    for (uint32_t i = 0; i < body->instruction_count; i++) {
        place_label(decoder, i);
        decoder->instruction = &body->instructions[i];
        uint32_t first = draft->nodes.count;
        lower_or_refuse(decoder);
        if (decoder->keeps_registers)
            mark_beginning(decoder, first);
    }
    decoder->instruction = NULL;
    place_label(decoder, body->instruction_count);
    lower_ret(decoder, NULL);
    resolve_names(draft);
}
