// Goes backwards by running the launch again, twice: first up to the present, to find the last
// moment that the user would stop at, and then up to that moment.

#include "gdb-ppu/agent/history.h"
#include "gdb-ppu/agent/host.h"

#include <stdlib.h>
#include <string.h>

#define AT_START "No more reverse-execution history: this is the start of the launch."
#define AT_THREAD_START "No more reverse-execution history: this is the start of the thread."
#define WENT_ASTRAY "The launch did not run as it had before, so it has been started afresh."

static uint32_t level_of(uint32_t depth, const Spot *spot)
{
    return depth << 16 | (spot->scope ? spot->scope->depth : 0);
}

// At the first instruction of an inlined call, GDB still shows its caller.
static Spot spot_as_shown(const Routine *routine, uint32_t index)
{
    Spot spot = routine->spots[index];
    for (; spot.scope; spot = (Spot){spot.scope->file, spot.scope->line, spot.scope->outer}) {
        const Scope *before = index ? routine->spots[index - 1].scope : NULL;
        while (before && before != spot.scope)
            before = before->outer;
        if (before)
            break;
    }
    return spot;
}

const char *replay_ask(Run *run, Reverse way)
{
    History *history = run->history;
    const Origin *origin = run->scene.origin;
    if (history->obstacle)
        return history->obstacle;
    if (page->changed_launch == run->scene.serial)
        return "a variable or memory has been changed by hand";
    if (history->work_begun != host_work_begun)
        return "other kernels or copies have run beside it";
    if (origin && !origin->is_waiting && undo_has_region(&history->undo, host_can_write))
        return "it writes memory that the host may have written since";
    if (!history->lines && !(history->lines = calloc(MOST_FRAMES + 1, sizeof(Spot))))
        return "there is not enough memory";
    const Stack *stack = scene_stack(&run->scene, stage.focus);
    Spot spot = spot_as_shown(stack->frames[0].routine, stack->frames[0].index);
    history->asked = way;
    history->focus = stage.focus;
    history->focus_level = level_of(stack->depth, &spot);
    return NULL;
}

static void restart(Run *run, Mode mode)
{
    run->mode = mode;
    run->history->is_restarting = true;
    if (run->running)
        debugging->cutShort(run->running->block);
}

static Moment present(const Run *run)
{
    Moment moment = {run->history->turn};
    HggcPosition all[HGGC_LANES];
    uint32_t count = run->history->is_within_instruction && run->running
                         ? debugging->positions(run->running->block, run->running_warp, all)
                         : 0;
    // The lanes that are running come last.
    if (count)
        moment = (Moment){moment.turn, all[count - 1].instruction,
                          debugging->progress(run->running->block, run->running_warp),
                          all[count - 1].lanes};
    return moment;
}

void replay_begin_if_asked(Run *run)
{
    History *history = run->history;
    if (!history->asked)
        return;
    history->way = history->asked;
    history->asked = REVERSE_NONE;
    history->end = present(run);
    history->ends_in_fault = run->has_faulted;
    free(history->landing.stop.message);
    history->landing = history->fallback = (Landing){false};
    history->depth = 0;
    history->has_transferred = true;
    restart(run, MODE_SCAN);
}

static void start_afresh(Run *run, const char *message)
{
    History *history = run->history;
    history->change_count = 0;
    free(history->landing.stop.message);
    history->landing = (Landing){.stop.message = message_new("%s", message)};
    restart(run, MODE_RETURN);
}

static void end_scan(Run *run)
{
    History *history = run->history;
    if (!history->landing.is_found)
        history->landing = history->fallback;
    if (!history->landing.is_found && history->way == REVERSE_CONTINUE) {
        start_afresh(run, AT_START);
        return;
    }
    if (!history->landing.is_found)
        history->landing =
            (Landing){true,
                      history->end,
                      {STOP_NOTE, history->focus, .message = message_new(AT_THREAD_START)}};
    restart(run, MODE_RETURN);
}

bool replay_restarts(Run *run)
{
    History *history = run->history;
    if (run->mode < MODE_SCAN)
        return false;
    if (!history->is_restarting)
        start_afresh(run, WENT_ASTRAY);
    undo_restore(&history->undo);
    history->turn = history->prints = history->next_change = 0;
    history->is_restarting = history->is_refusing = false;
    run->scene.begun_below = run->scene.early_count = run->passing_count = 0;
    run->scene.exception = NULL;
    run->has_faulted = false;
    if (run->mode == MODE_RETURN && !history->landing.is_found)
        steer_stop_at_start(run, history->landing.stop.message ?: "");
    return true;
}

void replay_give_up(Run *run)
{
    run->history->change_count = run->history->next_change;
    run->mode = MODE_FREE;
}

static void land(Run *run)
{
    History *history = run->history;
    replay_give_up(run);
    steer_halt(run, history->landing.stop);
    history->landing.stop.message = NULL;
}

bool replay_meets_fault(Run *run)
{
    History *history = run->history;
    if (history->is_restarting)
        return false;
    if (run->mode == MODE_SCAN && history->next_change == history->change_count)
        end_scan(run);
    else if (run->mode == MODE_RETURN)
        replay_give_up(run);
    return run->mode < MODE_SCAN;
}

static bool is_at(const Moment *moment, const Moment *now)
{
    return moment->turn == now->turn && moment->instruction == now->instruction &&
           moment->progress == now->progress && (!now->lanes || moment->lanes & now->lanes);
}

static void consider(Run *run, Landing *landing, Stop stop)
{
    free(landing->stop.message);
    *landing = (Landing){true, run->history->latest, stop};
}

void replay_note_write(Run *run, Stop stop)
{
    stop.is_backward = true;
    if (run->mode == MODE_SCAN && run->history->way == REVERSE_CONTINUE &&
        !run->history->is_restarting)
        consider(run, &run->history->landing, stop);
    else
        free(stop.message);
}

// Another thread's breakpoint counts only if the focus has none to go back to.
static void consider_breakpoints(Run *run, const HggcEvent *event)
{
    History *history = run->history;
    bool is_sure;
    uint32_t hits = traps_hits(run, event, event->reached, true, &is_sure);
    if (!hits)
        return;
    bool is_own = event_has(event, hits, history->focus);
    Focus focus = is_own ? history->focus : focus_on(event, hits);
    uint32_t others = is_sure ? 0 : hits & ~(1u << focus.thread % HGGC_LANES);
    consider(run, is_own ? &history->landing : &history->fallback,
             (Stop){STOP_BREAKPOINT, focus, others, .is_backward = true});
}

// A line does not begin again when a call within it returns.
static bool begins_line(Spot last, Spot spot)
{
    last = spot_within(last, spot.scope);
    return last.line != spot.line || last.file != spot.file || last.scope != spot.scope;
}

static void consider_step(Run *run, const HggcEvent *event)
{
    History *history = run->history;
    const Routine *routine = code_of(event->instruction->function)->routine;
    uint32_t index = event->instruction->index, before = history->depth;
    if (history->has_transferred)
        history->depth = step_depth(event->block, history->focus.thread);
    history->has_transferred = facts_of(event->instruction)->transfers;
    Spot *last = &history->lines[history->depth], spot = spot_as_shown(routine, index);
    if (history->depth > before)
        *last = (Spot){0};
    uint32_t level = level_of(history->depth, &spot);
    bool is_start = index >= routine->prologue && begins_line(*last, spot);
    if (index >= routine->prologue)
        *last = routine->spots[index];
    if (history->way == REVERSE_INSTRUCTION || (history->way == REVERSE_STEP && is_start) ||
        (history->way == REVERSE_NEXT && is_start && level <= history->focus_level) ||
        (history->way == REVERSE_FINISH && level < history->focus_level))
        consider(run, &history->landing, (Stop){STOP_NOTE, history->focus});
}

bool replay_holds(Run *run, const HggcEvent *event)
{
    History *history = run->history;
    if (history->is_restarting)
        return true;
    Moment now = history->latest = history_moment(run, event);
    const Change *change = &history->changes[history->next_change];
    if (history->next_change < history->change_count && change->kind == CHANGE_HOLD &&
        is_at(&change->moment, &now)) {
        history->next_change++;
        return true;
    }
    if (run->mode == MODE_RETURN) {
        if (!is_at(&history->landing.moment, &now))
            return false;
        land(run);
        history_note_hold(run, event);
        return true;
    }
    if (is_at(&history->end, &now))
        end_scan(run);
    else if (history->way != REVERSE_CONTINUE && event_has(event, event->reached, history->focus))
        consider_step(run, event);
    else if (history->way == REVERSE_CONTINUE && facts_of(event->instruction)->has_breakpoint)
        consider_breakpoints(run, event);
    return history->is_restarting;
}

bool replay_answers(Run *run, bool *is_allowed)
{
    History *history = run->history;
    *is_allowed = false;
    if (history->is_restarting)
        return true;
    const Moment *goal = run->mode == MODE_SCAN ? &history->end : &history->landing.moment;
    bool is_there = is_at(goal, &(Moment){history->turn});
    for (; !is_there && history->next_change < history->change_count; history->next_change++) {
        const Change *change = &history->changes[history->next_change];
        if (change->moment.turn > history->turn ||
            (change->kind == CHANGE_HOLD && change->moment.turn == history->turn))
            break;
        if (change->kind == CHANGE_HOLD ||
            (change->kind == CHANGE_ADMIT && !history_admit_again(run, change->block))) {
            start_afresh(run, WENT_ASTRAY);
            return true;
        }
        history->is_refusing ^= change->kind == CHANGE_ANSWER;
    }
    if (is_there && run->mode == MODE_RETURN) {
        land(run);
        return false;
    }
    // A deadlock is shown with no instruction under way, and comes again by itself.
    if (is_there ||
        (history->turn > goal->turn && run->mode == MODE_SCAN && history->ends_in_fault))
        end_scan(run);
    else if (history->turn > goal->turn)
        start_afresh(run, WENT_ASTRAY);
    *is_allowed = !history->is_refusing && !history->is_restarting;
    return true;
}
