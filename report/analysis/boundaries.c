#include "report/analysis/boundaries.h"

#include "report/stats/groups.h"

#include <stdlib.h>

// Leading steps that take this many medians are warm-up, and later ones may be outliers.
#define SLOW_FACTOR 1.5
// In median absolute deviations.
#define OUTLIER_DISTANCE 8
// With more of the time between the ranges than this, the first step lacks a part.
#define SHARE_BETWEEN_RANGES 0.02
// More slow steps than this are the program's pattern.
#define MAX_OUTLIER_SHARE 0.25

enum {
    MIN_STEPS_FOR_OUTLIERS = 5,
    WARM_UP_LULL = 2,
};

static const TracedThread *thread_by_id(const LaneSource *source, int64_t id)
{
    uint32_t index = trace_thread_index(source->trace, source->process, id);
    return &g_array_index(source->process->threads, TracedThread, index);
}

// The main thread if it takes part, and otherwise the one that launches most.
static uint32_t guess_leader(const TracedProcess *process)
{
    const TracedThread *threads = (const TracedThread *)process->threads->data;
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < process->threads->len; i++) {
        bool is_main = tid_of(threads[i].id) == pid_of(threads[i].id);
        if (is_main && (threads[i].launch_count || !process->launch_count))
            return i;
        if (threads[i].launch_count > threads[busiest].launch_count)
            busiest = i;
    }
    return busiest;
}

// Of the threads that have steps, the one that launches most on this GPU.
static int64_t choose_step_thread(const LaneSource *source)
{
    const GArray *steps = source->process->steps;
    int64_t best = g_array_index(steps, Step, 0).thread;
    if (best == g_array_index(steps, Step, steps->len - 1).thread)
        return best;
    for (size_t i = 0; i < steps->len; i++)
        thread_by_id(source, g_array_index(steps, Step, i).thread);
    g_autofree int64_t *launches = g_new0(int64_t, source->process->threads->len);
    g_autoptr(Linker) linker = linker_new(source);
    for (LinkedWork linked; linker_next(linker, &linked);)
        launches[linked.launch.thread] += linked.has_launch;
    int64_t most = -1;
    for (size_t i = 0; i < steps->len; i++) {
        int64_t thread = g_array_index(steps, Step, i).thread;
        int64_t count = launches[trace_thread_index(source->trace, source->process, thread)];
        if (count > most) {
            most = count;
            best = thread;
        }
    }
    return best;
}

static bool is_in_one_window(const Trace *trace, Span span)
{
    return !trace->windows->len || spans_overlap(trace->windows, span) == span_length(span);
}

// Ranges count up by one, so a larger jump is over steps that were not recorded.
static bool follows_a_hole(const GArray *steps, int64_t number)
{
    const LaneStep *last = &g_array_index(steps, LaneStep, steps->len - 1);
    return steps->len > 1 && number > last->number && number - 1 > last->number &&
           last->number - 1 == last[-1].number;
}

// What the host does between two ranges, such as loading a batch, belongs to the second.
static GArray *list_host_steps(const LaneSource *source, int64_t thread, bool *first_is_partial)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(LaneStep));
    int64_t previous_end = -TIME_LIMIT;
    size_t with_lead_in = 0;
    for (size_t i = 0; i < source->process->steps->len; i++) {
        const Step *range = &g_array_index(source->process->steps, Step, i);
        if (range->thread != thread || range->span.end <= previous_end)
            continue;
        LaneStep step = {.host = {previous_end, range->span.end},
                         .number = range->number == NO_ID ? steps->len : range->number};
        if (!steps->len || !is_in_one_window(source->trace, step.host) ||
            follows_a_hole(steps, step.number))
            step.host.start = MAX(range->span.start, previous_end);
        previous_end = step.host.end;
        with_lead_in += (double)(range->span.start - step.host.start) >
                        SHARE_BETWEEN_RANGES * (double)span_length(step.host);
        g_array_append_val(steps, step);
    }
    *first_is_partial = with_lead_in > steps->len / 2;
    return steps;
}

// A moment on the host, and when the GPU reached it: when it finished what had been launched by
// then, or began to compute what was launched afterwards.
typedef struct {
    int64_t on_host, on_gpu;
    int64_t work_count; // Launched since the cut before.
    bool updates_weights;
} Cut;

static size_t first_cut_after(const Cut *cuts, size_t count, int64_t time)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cuts[middle].on_host <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool updates_weights(const LinkedWork *linked)
{
    unsigned traits = linked->work.meaning->traits;
    for (const Place *place = linked->launch.place; place->meaning; place = place->outer)
        traits |= place->meaning->traits;
    return traits & TRAIT_UPDATES_WEIGHTS;
}

static void project_cuts(const LaneSource *source, Cut *cuts, size_t count)
{
    size_t passed = 0;
    int64_t launched = -TIME_LIMIT;
    g_autoptr(Linker) linker = linker_new(source);
    for (LinkedWork linked; passed < count && linker_next(linker, &linked);) {
        Span span = linked.work.span;
        // Work with no launch goes with the work before it.
        if (linked.has_launch)
            launched = linked.launch.span.start;
        else if (!source->process->launch_count)
            launched = span.start;
        size_t next = first_cut_after(cuts, count, launched);
        for (; linked.work.meaning->use == USE_COMPUTE && passed < next; passed++) {
            int64_t finished =
                MAX(cuts[passed].on_gpu, passed ? cuts[passed - 1].on_gpu : -TIME_LIMIT);
            cuts[passed].on_gpu = MAX(cuts[passed].on_host, MIN(finished, span.start));
        }
        if (next >= passed && next < count) {
            cuts[next].on_gpu = MAX(cuts[next].on_gpu, span.end);
            cuts[next].work_count++;
            cuts[next].updates_weights |= updates_weights(&linked);
        }
    }
    for (size_t i = 1; i < count; i++)
        cuts[i].on_gpu = MAX(cuts[i].on_gpu, cuts[i - 1].on_gpu);
}

// A range that merely repeats may be a layer, and then some of its "steps" hold all the rest.
static bool have_even_work(const Cut *cuts, size_t step_count)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < step_count; i++)
        g_array_append_val(counts, cuts[2 * i + 1].work_count);
    double median = values_median(counts);
    size_t uneven = 0;
    for (size_t i = 0; i < step_count; i++)
        uneven += (double)cuts[2 * i + 1].work_count > 2 * median;
    return uneven < 2 || uneven * 100 < step_count;
}

static bool project_steps(const LaneSource *source, GArray *steps)
{
    LaneStep *all = (LaneStep *)steps->data;
    g_autofree Cut *cuts = g_new(Cut, 2 * (size_t)steps->len);
    for (size_t i = 0; i < steps->len; i++) {
        cuts[2 * i] = (Cut){all[i].host.start, all[i].host.start};
        cuts[2 * i + 1] = (Cut){all[i].host.end, all[i].host.end};
    }
    project_cuts(source, cuts, 2 * (size_t)steps->len);
    for (size_t i = 0; i < steps->len; i++) {
        all[i].span = (Span){cuts[2 * i].on_gpu, cuts[2 * i + 1].on_gpu};
        all[i].updates_weights = cuts[2 * i + 1].updates_weights;
    }
    return have_even_work(cuts, steps->len);
}

// Steps that update the weights are judged apart from those that only accumulate gradients.
typedef enum {
    ACCUMULATING = 1 << 0,
    UPDATING = 1 << 1,
} Sorts;

static Sorts sort_of(const LaneStep *step)
{
    return step->updates_weights ? UPDATING : ACCUMULATING;
}

// How far from `from` the lengths are, of the steps not yet marked as warm-up.
static GArray *lengths_of(const GArray *steps, Sorts sorts, double from)
{
    GArray *lengths = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < steps->len; i++) {
        const LaneStep *step = &g_array_index(steps, LaneStep, i);
        int64_t length = llabs(span_length(step->span) - (int64_t)from);
        if (step->kind != STEP_WARM_UP && sort_of(step) & sorts)
            g_array_append_val(lengths, length);
    }
    return lengths;
}

static double warm_up_limit(const GArray *steps, Sorts sort)
{
    g_autoptr(GArray) own = lengths_of(steps, sort, 0);
    g_autoptr(GArray) all = lengths_of(steps, ACCUMULATING | UPDATING, 0);
    GArray *lengths = own->len > 1 ? own : all;
    // Of two steps, the shorter is the guide.
    return SLOW_FACTOR * (double)values_at_rank(lengths, (lengths->len - 1) / 2);
}

// A program can compile in its first step, and capture a graph in its third.
static size_t count_warm_up(const GArray *steps, bool first_is_partial)
{
    double limits[] = {[ACCUMULATING] = warm_up_limit(steps, ACCUMULATING),
                       [UPDATING] = warm_up_limit(steps, UPDATING)};
    size_t count = first_is_partial && steps->len > 2;
    for (size_t i = count; i == count || (i <= count + WARM_UP_LULL && i < steps->len / 4); i++) {
        const LaneStep *step = &g_array_index(steps, LaneStep, i);
        if (i < steps->len - 1 && (double)span_length(step->span) > limits[sort_of(step)])
            count = i + 1;
    }
    return count;
}

static void mark_warm_up(const Trace *trace, GArray *steps, bool first_is_partial)
{
    LaneStep *all = (LaneStep *)steps->data;
    const int64_t *asked = trace->options->warm_up;
    size_t count = asked ? (size_t)*asked : count_warm_up(steps, first_is_partial), steady = 0;
    for (size_t i = 0; i < steps->len; i++) {
        // A step that was only partly recorded would seem idle.
        bool is_left_out = i < count || !is_in_one_window(trace, all[i].host);
        all[i].kind = is_left_out ? STEP_WARM_UP : STEP_TYPICAL;
        steady += !is_left_out;
    }
    if (!steady)
        all[steps->len - 1].kind = STEP_TYPICAL;
}

static void mark_outliers(Lane *lane, Sorts sort)
{
    g_autoptr(GArray) lengths = lengths_of(lane->steps, sort, 0);
    if (lengths->len < MIN_STEPS_FOR_OUTLIERS)
        return;
    double median = values_median(lengths);
    g_autoptr(GArray) deviations = lengths_of(lane->steps, sort, median);
    double limit = MAX(SLOW_FACTOR * median, median + OUTLIER_DISTANCE * values_median(deviations));
    size_t slow = 0;
    for (size_t i = 0; i < lengths->len; i++)
        slow += (double)g_array_index(lengths, int64_t, i) > limit;
    if ((double)slow > MAX_OUTLIER_SHARE * lengths->len)
        return;
    for (size_t i = 0; i < lane->steps->len; i++) {
        LaneStep *step = &g_array_index(lane->steps, LaneStep, i);
        if (step->kind == STEP_TYPICAL && sort_of(step) == sort &&
            (double)span_length(step->span) > limit)
            step->kind = STEP_OUTLIER;
    }
}

static GArray *whole_run(const LaneSource *source)
{
    Span span = source->gpu ? source->gpu->extent : source->process->extent;
    span.start = MAX(span.start, source->trace->time.start);
    span.end = MIN(span.end, source->trace->time.end);
    if (span.start > span.end)
        span = (Span){0};
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(LaneStep));
    return g_array_append_vals(steps, &(LaneStep){span, {-TIME_LIMIT, span.end}}, 1);
}

static bool take_repetition(const LaneSource *source, Lane *lane)
{
    const char *anchor;
    GArray *steps = source->gpu ? repetition_find_steps(source, &anchor) : NULL;
    if (!steps)
        return false;
    g_clear_pointer(&lane->steps, g_array_unref);
    lane->steps = steps;
    g_autofree char *text = g_strdup_printf("the repetition of %.60s", anchor);
    lane->step_source = trace_keep(source->trace, text);
    return true;
}

bool boundaries_find(LaneSource *source, Lane *lane)
{
    const Trace *trace = source->trace;
    source->leader = guess_leader(source->process);
    bool is_sure = false, first_is_partial = false;
    if (source->process->steps->len) {
        int64_t thread = choose_step_thread(source);
        uint32_t index = trace_thread_index(source->trace, source->process, thread);
        if (trace->steps_are_named || thread_by_id(source, thread)->launch_count)
            source->leader = index;
        lane->steps = list_host_steps(source, thread, &first_is_partial);
        lane->step_source = trace->step_source;
        is_sure =
            lane->steps->len && (project_steps(source, lane->steps) || trace->steps_are_named);
    }
    if (!is_sure && take_repetition(source, lane))
        first_is_partial = true;
    size_t count = lane->steps ? lane->steps->len : 0;
    if (count && count <= MAX_STEPS) {
        mark_warm_up(trace, lane->steps, first_is_partial);
    } else {
        g_clear_pointer(&lane->steps, g_array_unref);
        lane->steps = whole_run(source);
        lane->step_source = NULL;
    }
    g_autoptr(GArray) lengths = lengths_of(lane->steps, ACCUMULATING | UPDATING, 0);
    lane->steady_count = lengths->len;
    lane->median_step = (int64_t)values_median(lengths);
    mark_outliers(lane, ACCUMULATING);
    mark_outliers(lane, UPDATING);
    return count <= MAX_STEPS;
}
