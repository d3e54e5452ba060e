#include "gdb-ppu/shadow/locations.h"

enum {
    // How far a copy may stand before the label that announces it.
    LONGEST_RUN_OF_COPIES = 64,
    LONGEST_LAG = 4,
};

typedef struct Holders {
    bool is_reached;
    uint8_t count;
    uint32_t places[MOST_COPIES]; // The newest first.
} Holders;

typedef struct Said {
    uint32_t place; // That the list gives at this instruction, or NO_PLACE.
    bool begins;
} Said;

static bool is_opcode(const PtxInstruction *instruction, const char *opcode)
{
    return *instruction->opcode == *opcode && !strcmp(instruction->opcode, opcode);
}

// Returns whether it may also go on to the next.
static bool branch_targets(const PtxInstruction *instruction, const PtxOperand **labels,
                           uint32_t *count)
{
    *count = 0;
    if ((is_opcode(instruction, "bra") || is_opcode(instruction, "brx")) &&
        instruction->operand_count) {
        const PtxOperand *last = &instruction->operands[instruction->operand_count - 1];
        *count = last->kind == PTX_LIST ? last->count : 1;
        *labels = last->kind == PTX_LIST ? last->elements : last;
        return instruction->guard;
    }
    return instruction->guard ||
           !(is_opcode(instruction, "ret") || is_opcode(instruction, "exit") ||
             is_opcode(instruction, "trap"));
}

// The operands that it may write.
static uint32_t outputs_of(const PtxInstruction *instruction, const PtxOperand **outputs)
{
    const PtxOperand *first = instruction->operands;
    if (!instruction->operand_count || first->kind == PTX_ADDRESS ||
        is_opcode(instruction, "brx") || is_opcode(instruction, "nanosleep") ||
        is_opcode(instruction, "stackrestore") ||
        (is_opcode(instruction, "call") && first->kind != PTX_LIST) ||
        (!strncmp(instruction->opcode, "bar", 3) && !ptx_has_modifier(instruction, "red")))
        return 0;
    bool is_group = first->kind == PTX_VECTOR || first->kind == PTX_PAIR || first->kind == PTX_LIST;
    *outputs = is_group ? first->elements : first;
    return is_group ? first->count : 1;
}

static void cover(Range *range, uint32_t index)
{
    *range = (Range){range->end ? range->first : index, index + 1};
}

Flow flow_begin(Builder *builder, Routine *routine)
{
    uint32_t count = routine->count, registers = routine->body->register_count;
    Flow flow = {
        builder,
        routine,
        builder_scratch(builder, count, sizeof(Range)),
        builder_scratch(builder, registers, sizeof(uint32_t)),
        builder_scratch(builder, registers, sizeof(Range)),
        builder_scratch(builder, count, sizeof(bool)),
        builder_scratch(builder, count, sizeof(bool)),
        builder_scratch(builder, count, sizeof(Holders)),
        builder_scratch(builder, count + 1, sizeof(Said)),
    };
    for (uint32_t i = 0; i < count; i++) {
        const PtxOperand *operands;
        uint32_t found;
        branch_targets(&routine->body->instructions[i], &operands, &found);
        for (; found--; operands++) {
            if (operands->kind == PTX_LABEL && operands->index < count)
                cover(&flow.entries[operands->index], i);
        }
        for (found = outputs_of(&routine->body->instructions[i], &operands); found--; operands++) {
            if (operands->kind != PTX_REGISTER)
                continue;
            // An asm statement's "+r" is copied in first, which is no assignment.
            if (!is_opcode(&routine->body->instructions[i], "mov"))
                flow.writes[operands->index].end = 0;
            cover(&flow.writes[operands->index], i);
        }
    }
    for (uint32_t i = 0, loop_end = 0; i < count; i++) {
        loop_end = flow.entries[i].end > loop_end ? flow.entries[i].end : loop_end;
        flow.is_in_loop[i] = i < loop_end;
    }
    return flow;
}

static bool holds(const Holders *holders, uint32_t place)
{
    for (uint32_t i = 0; i < holders->count; i++) {
        if (holders->places[i] == place)
            return true;
    }
    return false;
}

static void drop(Holders *holders, uint32_t place)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < holders->count; i++) {
        if (holders->places[i] != place)
            holders->places[kept++] = holders->places[i];
    }
    holders->count = kept;
}

static void add(Holders *holders, uint32_t place)
{
    drop(holders, place);
    memmove(holders->places + 1, holders->places, (MOST_COPIES - 1) * sizeof place);
    holders->places[0] = place;
    holders->count += holders->count < MOST_COPIES;
}

// The variable's place that the instruction copies, or NO_PLACE.
static uint32_t copied_place(const Flow *flow, const Variable *variable, uint32_t index)
{
    const PtxInstruction *instruction = &flow->routine->body->instructions[index];
    if (index == variable->load)
        return 0;
    if (!is_opcode(instruction, "mov") || instruction->guard || instruction->operand_count != 2 ||
        instruction->operands[0].kind != PTX_REGISTER ||
        instruction->operands[1].kind != PTX_REGISTER)
        return NO_PLACE;
    return flow->place_of[instruction->operands[1].index] - 1;
}

// NULL for a place that no register stands for.
static const Range *writes_of(const Flow *flow, const Variable *variable, uint32_t place)
{
    const Place *own = &variable->places[place];
    bool is_register =
        own->kind <= PLACE_POINTED && own->index < flow->routine->body->register_count;
    return is_register ? &flow->writes[own->index] : NULL;
}

static bool is_carrier(const Range *writes)
{
    return writes && writes->end - writes->first > 1;
}

static bool is_copy_of_own(const Flow *flow, const Variable *variable, uint32_t index,
                           uint32_t place)
{
    for (uint32_t i = index; i-- > variable->scope.first && index - i < LONGEST_RUN_OF_COPIES;) {
        const PtxInstruction *instruction = &flow->routine->body->instructions[i];
        if (!is_opcode(instruction, "mov") || !instruction->operand_count)
            break;
        if (instruction->operands[0].kind == PTX_REGISTER &&
            flow->place_of[instruction->operands[0].index] - 1 == place)
            return copied_place(flow, variable, i) != NO_PLACE;
    }
    return false;
}

// Only a register that is written once is ever assigned to. One with several writers carries a
// value to where paths meet, and the list names it for whatever variable was ever copied there, as
// both a and b are by `c ? a : b`.
static void hear_list(const Flow *flow, const Variable *variable, uint32_t index, Holders *holders)
{
    Said said = flow->said[index];
    if (!said.begins || holds(holders, said.place))
        return;
    const Range *writes = said.place == NO_PLACE ? NULL : writes_of(flow, variable, said.place);
    if (is_carrier(writes) && is_copy_of_own(flow, variable, index, said.place))
        return;
    bool is_known = said.place != NO_PLACE && !is_carrier(writes) &&
                    (!writes || (writes->end && writes->first < index));
    *holders = (Holders){true, is_known, {said.place}};
}

static void execute(const Flow *flow, const Variable *variable, uint32_t index, Holders *holders)
{
    const PtxOperand *output;
    for (uint32_t count = outputs_of(&flow->routine->body->instructions[index], &output); count--;
         output++) {
        uint32_t place =
            output->kind == PTX_REGISTER ? flow->place_of[output->index] - 1 : NO_PLACE;
        if (place == NO_PLACE)
            continue;
        uint32_t source = copied_place(flow, variable, index);
        const Range *writes = &flow->writes[output->index];
        if (source != NO_PLACE && holds(holders, source))
            add(holders, place);
        else if (flow->said[index].place == place && (!variable->is_list || !is_carrier(writes)))
            *holders = (Holders){true, 1, {place}};
        else
            drop(holders, place);
    }
}

static bool merge(const Flow *flow, const Variable *variable, uint32_t index, const Holders *from)
{
    if (index < variable->scope.first || index >= variable->scope.end)
        return false;
    Holders *to = &flow->before[index];
    if (!to->is_reached) {
        *to = *from;
        return true;
    }
    uint32_t count = to->count;
    for (uint32_t i = count; i-- > 0;) {
        if (!holds(from, to->places[i]))
            drop(to, to->places[i]);
    }
    return to->count != count;
}

// A label between a branch's target and code that runs into it may belong to either, so it is
// taken to speak only of that one path.
static bool is_heard_on_entry(const Flow *flow, uint32_t index)
{
    const PtxOperand *labels;
    uint32_t count;
    return !index || !flow->entries[index].end ||
           !branch_targets(&flow->routine->body->instructions[index - 1], &labels, &count);
}

static Holders holders_before(const Flow *flow, const Variable *variable, uint32_t index)
{
    Holders holders = flow->before[index];
    if (holders.is_reached && is_heard_on_entry(flow, index))
        hear_list(flow, variable, index, &holders);
    return holders;
}

// Returns whether an earlier instruction has learnt something.
static bool sweep(const Flow *flow, const Variable *variable)
{
    bool must_repeat = false;
    for (uint32_t i = variable->scope.first; i < variable->scope.end; i++) {
        Holders holders = holders_before(flow, variable, i);
        if (!holders.is_reached)
            continue;
        execute(flow, variable, i, &holders);
        const PtxOperand *label;
        uint32_t count;
        bool goes_on = branch_targets(&flow->routine->body->instructions[i], &label, &count);
        for (; count--; label++)
            must_repeat |= label->kind == PTX_LABEL &&
                           merge(flow, variable, label->index, &holders) && label->index <= i;
        if (!goes_on || i + 1 == variable->scope.end)
            continue;
        if (!is_heard_on_entry(flow, i + 1))
            hear_list(flow, variable, i + 1, &holders);
        merge(flow, variable, i + 1, &holders);
    }
    return must_repeat;
}

static bool overwrites(const Flow *flow, uint32_t index, uint32_t place)
{
    const PtxOperand *output;
    for (uint32_t count = outputs_of(&flow->routine->body->instructions[index], &output); count--;
         output++) {
        if (output->kind == PTX_REGISTER && flow->place_of[output->index] - 1 == place)
            return true;
    }
    return false;
}

// Where paths meet, a register takes over from the one that carried the value there.
static bool is_meeting(const Flow *flow, uint32_t index)
{
    const PtxInstruction *writer = &flow->routine->body->instructions[index];
    return is_opcode(writer, "mov") && writer->operand_count == 2 &&
           writer->operands[1].kind == PTX_REGISTER &&
           is_carrier(&flow->writes[writer->operands[1].index]);
}

// A label may come some instructions after the assignment, even within the next line.
static void note_lag(const Flow *flow, const Variable *variable, uint32_t label, uint32_t place)
{
    const Range *writes = place == NO_PLACE ? NULL : writes_of(flow, variable, place);
    if (!writes || is_carrier(writes) || writes->end <= variable->scope.first ||
        writes->end >= label)
        return;
    for (uint32_t i = writes->end; i <= label; i++) {
        if (flow->entries[i].end || (i < label && flow->said[i].begins && !is_meeting(flow, i - 1)))
            return;
    }
    const Spot *spots = flow->routine->spots;
    if (is_meeting(flow, writes->first))
        flow->said[writes->end] = (Said){place, true};
    else if (label - writes->end <= LONGEST_LAG &&
             spots[writes->first].line != spots[label - 1].line)
        flow->said[writes->end] = (Said){NO_PLACE, true};
}

static void note_claims(const Flow *flow, const Variable *variable)
{
    Range scope = variable->scope;
    for (uint32_t i = scope.first; i <= scope.end; i++)
        flow->said[i] = (Said){NO_PLACE};
    for (const Claim *claim = variable->claims; claim < variable->claims + variable->claim_count;
         claim++) {
        uint32_t first = claim->range.first > scope.first ? claim->range.first : scope.first;
        uint32_t end = claim->range.end < scope.end ? claim->range.end : scope.end;
        if (first >= end)
            continue;
        for (uint32_t i = first; i < end; i++)
            flow->said[i] = (Said){claim->place, i == first && variable->is_list};
        if (variable->is_list)
            note_lag(flow, variable, first, claim->place);
        // A gap after it says that the value is lost, unless it is only this copy that is.
        flow->said[end].begins |=
            flow->said[end].place == NO_PLACE && !overwrites(flow, end - 1, claim->place);
    }
}

// A variable that has one place all its life has it from the first write there.
static Holders holders_from_outside(const Flow *flow, const Variable *variable)
{
    Holders holders = {true};
    if (variable->is_list)
        return holders;
    for (uint32_t i = 0; i < variable->place_count; i++) {
        const Range *writes = writes_of(flow, variable, i);
        if (!writes || (writes->end && writes->first < variable->scope.first))
            add(&holders, i);
    }
    return holders;
}

static void mark_registers(const Flow *flow, const Variable *variable, bool is_in_hand)
{
    for (uint32_t i = 0; i < variable->place_count; i++) {
        if (writes_of(flow, variable, i))
            flow->place_of[variable->places[i].index] = is_in_hand ? i + 1 : 0;
    }
}

uint32_t flow_count_assignments(const Flow *flow, const Variable *variable, uint32_t line,
                                bool counts_meetings)
{
    const Routine *routine = flow->routine;
    uint32_t count = 0;
    for (uint32_t i = 0; i < variable->place_count; i++) {
        const Range *writes = writes_of(flow, variable, i);
        if (!writes || !writes->end || is_carrier(writes) || writes->first < routine->prologue)
            continue;
        Spot spot = spot_within(routine->spots[writes->first], variable->call);
        count += spot.line == line && (counts_meetings || !is_meeting(flow, writes->first));
    }
    return count;
}

static bool mentions(const Flow *flow, const PtxOperand *operands, uint32_t count)
{
    for (; count--; operands++) {
        if (operands->kind == PTX_REGISTER
                ? flow->place_of[operands->index]
                : operands->kind >= PTX_ADDRESS && operands->kind <= PTX_LIST &&
                      mentions(flow, operands->elements, operands->count))
            return true;
    }
    return false;
}

static bool is_needed_after(const Flow *flow, Range scope, uint32_t index)
{
    const PtxOperand *label;
    uint32_t count;
    bool is_needed = branch_targets(&flow->routine->body->instructions[index], &label, &count) &&
                     index + 1 < scope.end && flow->is_needed[index + 1];
    for (; count--; label++)
        is_needed |= label->kind == PTX_LABEL && label->index >= scope.first &&
                     label->index < scope.end && flow->is_needed[label->index];
    return is_needed;
}

static void find_needs(const Flow *flow, Range scope)
{
    memset(flow->is_needed + scope.first, 0, scope.end - scope.first);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t i = scope.end; i-- > scope.first;) {
            const PtxInstruction *instruction = &flow->routine->body->instructions[i];
            const PtxOperand *outputs = NULL;
            uint32_t count = outputs_of(instruction, &outputs), first = count > 0;
            bool is_needed =
                mentions(flow, instruction->operands + first, instruction->operand_count - first) ||
                mentions(flow, instruction->guard, instruction->guard != NULL) ||
                (!mentions(flow, outputs, count) && is_needed_after(flow, scope, i));
            has_changed |= is_needed != flow->is_needed[i];
            flow->is_needed[i] = is_needed;
        }
    }
    // Until its line is done, a statement that reads it has not changed it.
    const Spot *spots = flow->routine->spots;
    for (uint32_t i = scope.first + 1; i < scope.end; i++)
        flow->is_needed[i] |= flow->is_needed[i - 1] && !flow->entries[i].end &&
                              !memcmp(&spots[i], &spots[i - 1], sizeof *spots);
}

static bool may_be_stale(const Flow *flow, const Variable *variable, uint32_t index,
                         uint32_t lost_line)
{
    Spot spot = spot_within(flow->routine->spots[index], variable->call);
    return lost_line != NO_LINE && !flow->is_needed[index] &&
           (spot.line >= lost_line || flow->is_in_loop[index]);
}

static void keep_spans(const Flow *flow, const Variable *variable, uint32_t lost_line,
                       Storage *storage)
{
    Builder *builder = flow->builder;
    ArenaList spans = {0};
    Span *last = NULL;
    for (uint32_t i = variable->scope.first; i < variable->scope.end; i++) {
        Holders holders = holders_before(flow, variable, i);
        if (may_be_stale(flow, variable, i, lost_line))
            continue;
        Span span = {{i, i + 1}, holders.count};
        for (uint32_t j = 0; j < holders.count; j++)
            span.places[j] = &variable->places[holders.places[j]];
        if (last && last->range.end == i && !memcmp(last->places, span.places, sizeof span.places))
            last->range.end++;
        else if (span.count)
            *(last = builder_append(builder, &builder->shadow->arena, &spans, sizeof span)) = span;
    }
    storage->spans = spans.items;
    storage->span_count = spans.count;
}

void flow_follow(const Flow *flow, const Variable *variable, const Entry *entry, Storage *storage)
{
    Range scope = variable->scope;
    mark_registers(flow, variable, true);
    note_claims(flow, variable);
    Holders outside = holders_from_outside(flow, variable);
    for (uint32_t i = scope.first; i < scope.end; i++) {
        Range entries = flow->entries[i];
        bool is_entered = i == scope.first ||
                          (entries.end && (entries.first < scope.first || entries.end > scope.end));
        flow->before[i] = is_entered ? outside : (Holders){false};
    }
    while (sweep(flow, variable))
        continue;
    const Attribute *type = entry_attribute(entry, DW_AT_type);
    bool is_constant =
        type && type->target &&
        (type->target->tag == DW_TAG_const_type || type->target->tag == DW_TAG_reference_type ||
         type->target->tag == DW_TAG_rvalue_reference_type ||
         entry_attribute(entry, DW_AT_artificial));
    uint32_t lost_line = is_constant ? NO_LINE : source_find_lost_assignment(flow, variable, entry);
    if (lost_line != NO_LINE)
        find_needs(flow, scope);
    keep_spans(flow, variable, lost_line, storage);
    mark_registers(flow, variable, false);
}

const Span *storage_at(const Storage *storage, uint32_t instruction)
{
    for (uint32_t i = 0; storage && i < storage->span_count; i++) {
        const Span *span = &storage->spans[i];
        if (storage->is_fixed ||
            (instruction >= span->range.first && instruction < span->range.end))
            return span;
    }
    return NULL;
}
