#include "gdb-ppu/agent/history.h"

#include "gdb-ppu/agent/host.h"

#include <stdlib.h>

#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

enum {
    LARGEST_ATOMIC = 16,
    MOST_CHANGES = 1 << 22,
};

bool history_begin(Run *run)
{
    History *history = run->history = calloc(1, sizeof *history);
    if (!history)
        return false;
    history->work_begun = ++host_work_begun;
    if (page->running++)
        history->obstacle = "another kernel was running when it began";
    traps_update(run);
    if (!run->orders->records)
        history->obstacle = "`set ppu reverse` was off when it began";
    return true;
}

void history_end(Run *run)
{
    History *history = run->history;
    if (!history)
        return;
    if (page)
        page->running--;
    undo_clear(&history->undo);
    free(history->changes);
    free(history->lines);
    free(history->landing.stop.message);
    free(history);
}

Moment history_moment(const Run *run, const HggcEvent *event)
{
    return (Moment){run->history->turn, event->instruction,
                    debugging->progress(event->block, event->warp), event->reached};
}

static void note(History *history, Change change)
{
    if (!history->obstacle && history->change_count == history->change_capacity) {
        size_t capacity = history->change_capacity * 2 + 64;
        Change *larger =
            capacity < MOST_CHANGES ? realloc(history->changes, capacity * sizeof change) : NULL;
        if (larger) {
            history->changes = larger;
            history->change_capacity = capacity;
        } else {
            history->obstacle = "it has been stopped too often";
        }
    }
    if (!history->obstacle)
        history->changes[history->change_count++] = change;
}

void history_note_answer(Run *run, bool is_allowed)
{
    History *history = run->history;
    if (is_allowed == history->is_refusing)
        note(history, (Change){CHANGE_ANSWER, {history->turn}});
    history->is_refusing = !is_allowed;
}

void history_note_hold(Run *run, const HggcEvent *event)
{
    note(run->history, (Change){CHANGE_HOLD, history_moment(run, event)});
}

void history_note_interruption(Run *run, bool is_within_instruction)
{
    run->history->is_within_instruction = is_within_instruction;
}

bool history_admit_again(Run *run, uint64_t block)
{
    uint64_t *early = reallocarray(run->early, run->scene.early_count + 1, sizeof *early);
    if (!early)
        return false;
    run->scene.early = run->early = early;
    early[run->scene.early_count++] = block;
    debugging->admit(run->launch, block);
    return true;
}

bool history_admit(Run *run, uint64_t block)
{
    if (!history_admit_again(run, block))
        return false;
    note(run->history, (Change){CHANGE_ADMIT, {run->history->turn}, block});
    return true;
}

void history_save(Run *run, uint64_t address, uint64_t size, uint64_t kept[2])
{
    History *history = run->history;
    if (!history->obstacle && undo_save(&history->undo, address, size, kept))
        return;
    if (!history->obstacle)
        history->obstacle = "it has written more than " TEXT_OF(UNDO_LIMIT_MIB) " MiB";
    undo_clear(&history->undo);
    kept[0] = 0;
    kept[1] = INT64_MAX;
}

static void save_addressed(Run *run, const HggcEvent *event, uint64_t size)
{
    const HggcInstruction *instruction = event->instruction;
    const HggcOperand *operand = instruction->operands;
    while (operand < instruction->operands + instruction->operandCount && !operand->isAddress)
        operand++;
    if (operand == instruction->operands + instruction->operandCount)
        return;
    uint64_t bases[HGGC_LANES], kept[2] = {0};
    if (operand->kind == HGGC_OPERAND_READ)
        debugging->readLanes(
            event, instruction->reads[operand->value].number - instruction->function->firstRegister,
            bases);
    FOR_EACH_BIT (lane, event->reached) {
        uint64_t address =
            operand->offset + (operand->kind == HGGC_OPERAND_READ       ? bases[lane]
                               : operand->kind == HGGC_OPERAND_VARIABLE ? operand->variable.address
                                                                        : operand->value);
        if ((address < kept[0] || address >= kept[1]) &&
            address - (uintptr_t)event->block->shared >= run->launch->sharedSize)
            history_save(run, address, size, kept);
    }
}

void history_do_chore(Run *run, const HggcEvent *event)
{
    History *history = run->history;
    Chore chore = facts_of(event->instruction)->chore;
    if (chore <= CHORE_WATCH && run->orders->watchpoint_count)
        watches_remember(run, event->block);
    if (chore <= CHORE_SAVE_REGION && !history->obstacle)
        save_addressed(run, event, chore == CHORE_SAVE ? LARGEST_ATOMIC : INT64_MAX);
    if (chore == CHORE_UNREPEATABLE && !history->obstacle)
        history->obstacle =
            "it has read a clock, written a surface, or called malloc, free or CUDA";
    if (chore == CHORE_PRINT) {
        debugging->mute(run->launch, ++history->prints <= history->most_prints);
        history->most_prints += history->prints > history->most_prints;
    }
}
