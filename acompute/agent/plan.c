#include "acompute/agent/plan.h"

#include "acompute/agent/merges.h"
#include "acompute/agent/mnemonic.h"

#include <sys/param.h>

enum {
    BARRIER_COUNT = 16
};

static void mark_blocks(const HggcFunction *function, Step *steps)
{
    for (uint32_t i = 0; i < function->instructionCount; i++) {
        const HggcInstruction *instruction = &function->instructions[i];
        if (!opcode_is(instruction->name, "bra|brx|call|ret|exit|trap|brkpt"))
            continue;
        steps[i].ends_block = true;
        for (uint32_t j = 0; j < instruction->successorCount; j++) {
            if (instruction->successors[j])
                steps[instruction->successors[j] - 1].ends_block = true;
        }
    }
    steps[function->instructionCount - 1].ends_block = true;
}

// Lanes that come to it apart may leave it together.
static bool gathers_lanes(const char *name)
{
    return opcode_is(name, "bar|barrier") || modifier_is(name, "sync");
}

// Any point in a stretch will do for all of it, so one is added only where none is needed anyway.
static void place_points(const HggcFunction *function, Step *steps, Plan *plan)
{
    for (uint32_t i = 0, first = 0, point = NO_INDEX; i < function->instructionCount; i++) {
        const HggcInstruction *instruction = &function->instructions[i];
        steps[i].is_table_branch = opcode_is(instruction->name, "brx");
        steps[i].is_point = instruction->guard || steps[i].is_table_branch;
        if (steps[i].is_point)
            point = steps[i].point = plan->point_count++;
        if (!steps[i].ends_block && !gathers_lanes(instruction->name))
            continue;
        if (point == NO_INDEX) {
            steps[first].is_point = true;
            point = steps[first].point = plan->point_count++;
        }
        for (; first <= i; first++)
            steps[first].point = steps[first].is_point ? steps[first].point : point;
        point = NO_INDEX;
    }
}

static bool has_used_result(const HggcInstruction *instruction, const bool *is_read)
{
    for (uint32_t i = 0; i < instruction->writeCount; i++) {
        if (is_read[instruction->writes[i].number - instruction->function->firstRegister])
            return true;
    }
    return false;
}

// OPERATION_COUNT for an instruction that makes no request of global, shared or local memory.
static MemoryOperation operation_of(const HggcInstruction *instruction, const bool *is_read)
{
    const char *name = instruction->name;
    if (modifier_is(name, "param|const"))
        return OPERATION_COUNT;
    if (opcode_is(name, "ld|ldu|ldmatrix") ||
        (opcode_is(name, "wmma") && modifier_is(name, "load")))
        return OPERATION_LOAD;
    if (opcode_is(name, "st|stmatrix") || (opcode_is(name, "wmma") && modifier_is(name, "store")))
        return OPERATION_STORE;
    if (opcode_is(name, "red"))
        return OPERATION_REDUCTION;
    // ptxas turns an atomic whose result is unused into a reduction, where there is one.
    if (opcode_is(name, "atom"))
        return has_used_result(instruction, is_read) || modifier_is(name, "exch|cas")
                   ? OPERATION_ATOMIC
                   : OPERATION_REDUCTION;
    if (opcode_is(name, "cp") && modifier_is(name, "global") && modifier_is(name, "shared"))
        return modifier_is(name, "bulk") ? OPERATION_BULK_COPY : OPERATION_COPY;
    return OPERATION_COUNT;
}

static bool place_sites(const HggcFunction *function, Step *steps, Plan *plan)
{
    bool *is_read = calloc(function->registerCount + 1, sizeof *is_read);
    if (!is_read)
        return false;
    const HggcInstruction *instructions = function->instructions;
    for (uint32_t i = 0; i < function->instructionCount; i++) {
        for (uint32_t j = 0; j < instructions[i].readCount; j++)
            is_read[instructions[i].reads[j].number - function->firstRegister] = true;
    }
    for (uint32_t i = 0; i < function->instructionCount; i++) {
        const char *name = instructions[i].name;
        steps[i].operation = operation_of(&instructions[i], is_read);
        steps[i].fragment = fragment_layout(name);
        steps[i].is_plain_load = opcode_is(name, "ld");
        steps[i].bypasses_l1 = modifier_is(name, "cg");
        bool is_site = steps[i].operation != OPERATION_COUNT && !steps[i].is_merged_away;
        steps[i].site = is_site ? plan->site_count++ : NO_INDEX;
    }
    free(is_read);
    return true;
}

static uint32_t barriers_needed(const HggcInstruction *instruction)
{
    if (!opcode_is(instruction->name, "bar|barrier") ||
        modifier_is(instruction->name, "warp|cluster") ||
        instruction->operandCount <= instruction->writeCount)
        return 0;
    const HggcOperand *barrier = &instruction->operands[instruction->writeCount];
    return barrier->kind == HGGC_OPERAND_LITERAL ? barrier->value % BARRIER_COUNT + 1
                                                 : BARRIER_COUNT;
}

static bool plan_function(HggcFunction *function, Plan *plan)
{
    Step *steps = device->keep(function, function->instructionCount * sizeof *steps);
    if (!steps)
        return false;
    mark_blocks(function, steps);
    place_points(function, steps, plan);
    if (!merges_find(function, steps) || !place_sites(function, steps, plan))
        return false;
    for (uint32_t i = 0; i < function->instructionCount; i++) {
        function->instructions[i].data[slot] = &steps[i];
        plan->barriers = MAX(plan->barriers, barriers_needed(&function->instructions[i]));
    }
    return true;
}

uint32_t plan_instrument(void *data, HggcInstruction *instruction)
{
    HggcFunction *function = instruction->function;
    if (!instruction->index) {
        if (function == function->kernel)
            function->data[slot] = device->keep(function, sizeof(Plan));
        Plan *plan = function->kernel->data[slot];
        if (plan && !plan_function(function, plan))
            plan->is_incomplete = true;
    }
    const Step *step = step_of(instruction);
    if (!step)
        return 0;
    return (step->is_point ? HGGC_WATCH_BEFORE : 0) |
           (step->site != NO_INDEX ? HGGC_WATCH_ACCESS : 0);
}
