// Why the GPU was idle. Until the next work is launched, it is for what the launching thread does.
#include "report/analysis/sweep.h"

enum {
    // More host code than this between two launches is work of its own, and not the cost of
    // launching.
    LONG_GAP = 500 * 1000,
    // A wait's return, and the next launch.
    ROUND_TRIP = 20 * 1000,
    // A wait can seem to end this long before the work that it waited for.
    CLOCK_ERROR = 10 * 1000,
    // After this many launches, or this much idle time, the host has a lead again, or never will.
    LAUNCHES_TO_RECOVER = 100,
    TIME_TO_RECOVER = 1000 * 1000,
    SHORTEST_COMPILATION = 100 * 1000 * 1000,
    MAX_UNDECIDED = 4096,
    SMALLEST_BATCH = 1024,
};

typedef struct {
    Span span;
    Site site; // Its topic is NO_USE for code of which nothing is known.
    bool
        is_in_collective; // Its code then either launches the collective, or waits for other ranks.
} Slice;

typedef struct {
    Sweep *sweep;
    Span span;
    const LinkedWork *next;
    bool is_long;
    int64_t plain_time; // In slices with no use.
    Split split;
    int64_t longest_slice;
    const char *range;
} OpenGap;

static void spend(OpenGap *gap, Span span, Site site)
{
    Sweep *sweep = gap->sweep;
    Use use = site.topic;
    if (span.start >= span.end)
        return;
    sweep_spend(sweep, span, use, site.place);
    gap->split.time[use] += span_length(span);
    if (span_length(span) > gap->longest_slice) {
        gap->longest_slice = span_length(span);
        gap->range = site.place->label;
    }
    bool is_long_queue = use == IDLE_QUEUED && span_length(span) > LONG_GAP;
    bool is_launched_alone = gap->next && !gap->next->work.is_in_graph;
    if (is_long_queue)
        site.topic = TOPIC_LONG_QUEUE;
    else if ((use == IDLE_LAUNCH_BOUND || use == IDLE_QUEUED) && sweep->follows_tiny_kernel &&
             is_launched_alone)
        site = (Site){TOPIC_TINY_KERNELS};
    // With no GPU, the whole run is one gap.
    sweep_charge(sweep, span, site, sweep->source->gpu ? gap->span : span);
}

// With nothing to name the loader, a pause outside the program's ranges that ends in an upload is
// taken for it.
static bool seems_loading(const OpenGap *gap, const Place *place)
{
    const Sweep *sweep = gap->sweep;
    return !sweep->source->process->names_loading && sweep->lane->step_source && !*place->label &&
           gap->next && gap->next->work.meaning->traits & TRAIT_TO_DEVICE &&
           gap->next->work.bytes >= SMALLEST_BATCH;
}

static bool seems_compiling(const OpenGap *gap)
{
    return gap->next && span_length(gap->span) > SHORTEST_COMPILATION &&
           linker_compiler_hint(gap->sweep->linker) > gap->span.start;
}

static void spend_plain(OpenGap *gap, Slice slice)
{
    Sweep *sweep = gap->sweep;
    Debt *debt = &sweep->debt;
    if (!gap->is_long && debt->time) {
        int64_t repaid = MIN(debt->time, span_length(slice.span));
        spend(gap, (Span){slice.span.start, slice.span.start + repaid}, debt->site);
        debt->time -= repaid;
        slice.span.start += repaid;
    }
    slice.site.topic = gap->is_long ? IDLE_HOST_CODE : IDLE_LAUNCH_BOUND;
    if (gap->is_long && slice.is_in_collective) {
        slice.site.topic = IDLE_OTHER_RANK;
    } else if (gap->next && !gap->next->has_launch) {
        slice.site.topic = IDLE_UNKNOWN;
    } else if (seems_compiling(gap)) {
        slice.site.topic = IDLE_COMPILATION;
    } else if (gap->is_long && seems_loading(gap, slice.site.place)) {
        slice.site.topic = IDLE_DATA_LOADING;
        sweep->has_guessed_loading = true;
    }
    spend(gap, slice.span, slice.site);
}

static void settle(OpenGap *gap)
{
    GArray *undecided = gap->sweep->undecided;
    for (size_t i = 0; i < undecided->len; i++) {
        Slice slice = g_array_index(undecided, Slice, i);
        if (slice.site.topic == NO_USE)
            spend_plain(gap, slice);
        else
            spend(gap, slice.span, slice.site);
    }
    g_array_set_size(undecided, 0);
}

static void add_slice(OpenGap *gap, Slice slice)
{
    GArray *undecided = gap->sweep->undecided;
    g_array_append_val(undecided, slice);
    if (slice.site.topic == NO_USE)
        gap->plain_time += span_length(slice.span);
    gap->is_long |= gap->plain_time > LONG_GAP || undecided->len > MAX_UNDECIDED;
    if (gap->is_long || !gap->plain_time)
        settle(gap);
}

static void incur_debt(Debt *debt, Site site, int64_t call_start, int64_t gap_start)
{
    if (debt->site.place && debt->call_start == call_start && debt->time)
        return;
    int64_t waited = gap_start - call_start;
    if (waited > ROUND_TRIP)
        *debt = (Debt){site, MIN(waited + ROUND_TRIP, TIME_TO_RECOVER), LAUNCHES_TO_RECOVER,
                       call_start};
    else if (debt->time < ROUND_TRIP)
        *debt = (Debt){site, ROUND_TRIP, 1, call_start};
}

// A wait that goes on long after this GPU has run dry is for another of the process's.
static bool awaits_other_gpu(const OpenGap *gap, const Entry *call)
{
    return gap->sweep->source->process->gpus->len > 1 &&
           call->span.end - MAX(call->span.start, gap->span.start) > LONG_GAP;
}

// What a thread does at `time`, and until when.
static Slice look_at_host(OpenGap *gap, uint32_t thread, int64_t time)
{
    Sweep *sweep = gap->sweep;
    sweep_play_host(sweep, time);
    sweep->host_now = time;
    Activity activity = host_activity(sweep->host, thread, time);
    Site site = {activity.use, activity.place, activity.meaning, activity.stack};
    bool waits = activity.call && activity.call->meaning->traits & TRAIT_WAITS;
    const Launch *copy =
        activity.copy ? linker_find(sweep->linker, activity.copy->correlation) : NULL;
    bool is_overruled = activity.use == IDLE_COMPILATION || activity.use == IDLE_PROFILER;
    if (copy && copy->blocks_for != NO_USE && !is_overruled) {
        site.topic = copy->blocks_for;
        site.meaning = copy->copy;
        waits = true;
    }
    if (site.topic == IDLE_SYNCHRONIZATION && activity.call && awaits_other_gpu(gap, activity.call))
        site.topic = IDLE_OTHER_RANK;
    else if (waits && site.topic != NO_USE)
        incur_debt(&sweep->debt, site, (copy ? activity.copy : activity.call)->span.start,
                   gap->span.start);
    bool is_in_collective = site.topic == IDLE_OTHER_RANK;
    if (is_in_collective)
        site.topic = NO_USE;
    return (Slice){{time, activity.until}, site, is_in_collective};
}

static void blame_host(OpenGap *gap, uint32_t thread, Span span)
{
    if (span.start - CLOCK_ERROR >= gap->sweep->host_now)
        look_at_host(gap, thread, span.start - CLOCK_ERROR);
    while (span.start < span.end) {
        Slice slice = look_at_host(gap, thread, span.start);
        slice.span.end = MIN(slice.span.end, span.end);
        add_slice(gap, slice);
        span.start = slice.span.end;
    }
    settle(gap);
}

static int compare_gaps(const void *left, const void *right)
{
    const Gap *a = left, *b = right;
    ORDER_BY(span_length(b->span), span_length(a->span));
    ORDER_BY(a->span.start, b->span.start);
    return 0;
}

void gaps_keep_longest(GArray *gaps, size_t count)
{
    g_array_sort(gaps, compare_gaps);
    g_array_set_size(gaps, MIN(gaps->len, count));
}

static void close_gap(const OpenGap *open)
{
    Sweep *sweep = open->sweep;
    Gap gap = {sweep->lane, open->span, FIRST_IDLE, open->range};
    for (Use use = FIRST_IDLE; use < USE_COUNT; use++) {
        if (open->split.time[use] > open->split.time[gap.cause])
            gap.cause = use;
    }
    const LaneStep *step = sweep_step_at(sweep, gap.span.start + span_length(gap.span) / 2);
    if (step && step->kind != STEP_WARM_UP && span_length(gap.span) > LONG_GAP)
        ledger_add(&sweep->ledgers[step->kind],
                   (Site){gap.cause == IDLE_QUEUED ? TOPIC_LONG_QUEUE : (int)gap.cause},
                   (Amount){.gaps = 1});

    const TracedGpu *gpu = sweep->source->gpu;
    if (!gpu || !span_contains(gpu->extent, gap.span) ||
        span_length(gap.span) <= sweep->shortest_kept_gap)
        return;
    size_t wanted = sweep->source->trace->options->gap_count;
    g_array_append_val(sweep->gaps, gap);
    if (sweep->gaps->len / 2 > wanted) {
        gaps_keep_longest(sweep->gaps, wanted);
        sweep->shortest_kept_gap = span_length(g_array_index(sweep->gaps, Gap, wanted - 1).span);
    }
}

void sweep_gap(Sweep *sweep, Span span, const LinkedWork *next)
{
    if (!sweep->undecided)
        sweep->undecided = g_array_new(FALSE, FALSE, sizeof(Slice));
    OpenGap gap = {sweep, span, next, .is_long = !sweep->source->gpu};
    const Launch *launch = next && next->has_launch ? &next->launch : NULL;
    int64_t launched = launch ? CLAMP(launch->span.end, span.start, span.end) : span.end;
    if (next && !launch && span_length(span) < ROUND_TRIP)
        launched = span.start;
    if (launched > span.start)
        blame_host(&gap, launch ? launch->thread : sweep->source->leader,
                   (Span){span.start, launched});
    if (next)
        spend(&gap, (Span){launched, span.end},
              (Site){IDLE_QUEUED, next->launch.place, next->work.meaning, next->launch.stack});
    close_gap(&gap);
}
