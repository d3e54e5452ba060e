// Decides how far the focus runs before GDB sees it again. GDB takes over a millisecond for each
// stub that it steps, so it is spared those where it would only step on.

#include "gdb-ppu/agent/run.h"
#include "gdb-ppu/shadow/entries.h"

#include <stdlib.h>
#include <string.h>

uint32_t step_depth(const HggcBlock *block, uint32_t thread)
{
    HggcFrame few[32];
    uint32_t depth = debugging->frames(block, thread, few, COUNT_OF(few));
    HggcFrame *all = depth == COUNT_OF(few) ? malloc(MOST_FRAMES * sizeof *all) : NULL;
    if (all)
        depth = debugging->frames(block, thread, all, MOST_FRAMES);
    free(all);
    return depth;
}

void step_begin(Run *run, StepKind kind, bool is_over_calls, uint64_t returns)
{
    HggcBlock *block = run_resident(run, run->focus.block)->block;
    HggcFrame frame;
    debugging->frames(block, run->focus.thread, &frame, 1);
    debugging->takePolled(block);
    uint32_t depth = step_depth(block, run->focus.thread);
    run->mode = MODE_FOLLOW;
    run->step = (Step){
        .kind = kind,
        .is_over_calls = is_over_calls,
        .first_depth = depth,
        .depth = depth,
        .spot = code_of(frame.instruction->function)->routine->spots[frame.instruction->index],
        .returns = returns,
    };
}

static bool is_on_line(const Step *step, Spot spot)
{
    if (step->is_over_calls)
        spot = spot_within(spot, step->spot.scope);
    return spot.line == step->spot.line && spot.file == step->spot.file &&
           spot.scope == step->spot.scope;
}

// Walking the frames would take most of the time of a loop that makes calls.
static uint32_t depth_after(const Step *step, const HggcEvent *event, uint32_t thread)
{
    if (step->transfer->guard)
        return step_depth(event->block, thread);
    return *step->transfer->name == 'r' ? step->depth - 1
                                        : step->depth + !event->instruction->index;
}

bool step_ends(Run *run, const HggcEvent *event)
{
    Step *step = &run->step;
    const HggcInstruction *instruction = event->instruction;
    const Routine *routine = code_of(instruction->function)->routine;
    if (step->kind == STEP_TO_BREAKPOINT)
        return *(const volatile uint8_t *)routine_stub(routine, instruction->index) ==
               BREAKPOINT_BYTE;
    if (step->transfer)
        step->depth = depth_after(step, event, run->focus.thread);
    step->transfer = NULL;
    bool is_sure;
    if (facts_of(instruction)->has_breakpoint &&
        traps_hits(run, event, 1u << run->focus.thread % HGGC_LANES, false, &is_sure))
        return true;
    if (step->depth != step->first_depth)
        return step->depth < step->first_depth || !step->is_over_calls;
    return step->kind == STEP_INSTRUCTION || !is_on_line(step, routine->spots[instruction->index]);
}

// `finish` looks for the result where x86-64 would return it.
static void keep_result(Run *run, const HggcEvent *event, const Routine *routine)
{
    const Entry *type = routine->entry ? entry_type(routine->entry) : NULL;
    HggcVariable variable;
    HggcFrame frame;
    if (!type || routine->ptx->result_count != 1 ||
        !debugging->findVariable(run->launch, event->instruction->function,
                                 routine->ptx->results[0]->name, &variable) ||
        !debugging->frames(event->block, run->focus.thread, &frame, 1))
        return;
    uint64_t words[2] = {0};
    free(run->result);
    if (!(run->result = calloc(1, variable.size + sizeof words)))
        return;
    memcpy(run->result, frame.locals + variable.address, variable.size);
    memcpy(words, run->result, sizeof words);
    stage.result = (Result){{(uintptr_t)run->result}};
    uint32_t integer_words = type_integer_words(type), integers = 0, floats = 0;
    for (uint32_t i = 0; type_size(type) <= sizeof words && i < COUNT_OF(words); i++) {
        if (integer_words >> i & 1)
            stage.result.integers[integers++] = words[i];
        else
            stage.result.floats[floats++] = words[i];
    }
}

void step_executes(Run *run, const HggcEvent *event)
{
    const HggcInstruction *instruction = event->instruction;
    if (!facts_of(instruction)->transfers)
        return;
    run->step.transfer = instruction;
    if (*instruction->name == 'r' && run->step.kind == STEP_TO_BREAKPOINT)
        keep_result(run, event, code_of(instruction->function)->routine);
}
