#include "report/analysis/sweep.h"

#include <stdlib.h>

static LaneStep *step_at_index(const Sweep *sweep, size_t index)
{
    return index < sweep->lane->steps->len ? &g_array_index(sweep->lane->steps, LaneStep, index)
                                           : NULL;
}

// The first step that ends after `time`, which moves only a little from one call to the next.
static LaneStep *step_ending_after(Sweep *sweep, int64_t time)
{
    while (sweep->step_index && step_at_index(sweep, sweep->step_index - 1)->span.end > time)
        sweep->step_index--;
    LaneStep *step;
    while ((step = step_at_index(sweep, sweep->step_index)) && step->span.end <= time)
        sweep->step_index++;
    return step;
}

LaneStep *sweep_step_at(Sweep *sweep, int64_t time)
{
    LaneStep *step = step_ending_after(sweep, time);
    return step && step->span.start <= time ? step : NULL;
}

static LaneStep *step_on_host(const Sweep *sweep, int64_t time)
{
    size_t low = 0, high = sweep->lane->steps->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (step_at_index(sweep, middle)->host.end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    LaneStep *step = step_at_index(sweep, low);
    return step && step->host.start <= time ? step : NULL;
}

// Takes from the front of `rest` its next part that lies in one step.
static LaneStep *next_part(Sweep *sweep, Span *rest, Span *part)
{
    LaneStep *step = rest->start < rest->end ? step_ending_after(sweep, rest->start) : NULL;
    if (!step || step->span.start >= rest->end)
        return NULL;
    *part = (Span){MAX(rest->start, step->span.start), MIN(rest->end, step->span.end)};
    rest->start = part->end;
    return step;
}

void sweep_spend(Sweep *sweep, Span span, Use use, const Place *place)
{
    Span part;
    for (LaneStep *step; (step = next_part(sweep, &span, &part));) {
        step->split.time[use] += span_length(part);
        if (step->kind != STEP_WARM_UP)
            series_add(sweep->ranges, place->label, step, use, span_length(part));
        if (step == sweep->path.step && use >= FIRST_IDLE)
            path_record_idle(&sweep->path, part, use, place->label);
    }
}

void sweep_charge(Sweep *sweep, Span span, Site site, Span whole)
{
    Span part;
    for (LaneStep *step; (step = next_part(sweep, &span, &part));) {
        if (step->kind != STEP_WARM_UP)
            ledger_add(&sweep->ledgers[step->kind], site,
                       (Amount){span_length(part), .worst = whole});
    }
}

static void count_in(Sweep *sweep, const LaneStep *step, Site site, int64_t bytes)
{
    if (step && step->kind != STEP_WARM_UP)
        ledger_add(&sweep->ledgers[step->kind], site, (Amount){.count = 1, .bytes = bytes});
}

static void note_call(Sweep *sweep, const Entry *call)
{
    path_record_call(&sweep->path, call);
    Use use = call->meaning->use;
    if (use != IDLE_SYNCHRONIZATION && use != IDLE_ALLOCATION)
        return;
    Activity activity = host_activity(sweep->host, call->thread, call->span.start);
    const Launch *copy =
        activity.copy ? linker_find(sweep->linker, activity.copy->correlation) : NULL;
    // A copy is counted with its wait once the GPU runs it, and a call within another not at all.
    bool is_inner = activity.call && activity.call->meaning != call->meaning;
    if (!is_inner && (!activity.copy || (copy && copy->copy && copy->blocks_for == NO_USE)))
        count_in(sweep, step_on_host(sweep, call->span.start),
                 (Site){use, activity.place, call->meaning, activity.stack}, 0);
}

static void note_loading(Sweep *sweep, Span span)
{
    const LaneStep *step = step_on_host(sweep, span.start);
    if (span.start < sweep->loading_until)
        return;
    sweep->loading_until = span.end;
    if (step && step->kind != STEP_WARM_UP)
        total_add(&sweep->lane->loader_time, span_length(span));
}

void sweep_play_host(Sweep *sweep, int64_t time)
{
    uint32_t leader = sweep->source->leader;
    for (Entry entry; host_play(sweep->host, time, &entry);) {
        if (entry.kind == ENTRY_CALL)
            note_call(sweep, &entry);
        sweep->host_now = MAX(sweep->host_now, entry.span.start);
        if (entry.thread != leader)
            continue;
        if (entry.kind == ENTRY_RANGE) {
            sweep->last_place = host_activity(sweep->host, leader, entry.span.start).place;
            sweep->last_span = entry.span;
            if (entry.meaning->use == IDLE_DATA_LOADING)
                note_loading(sweep, entry.span);
        } else if (entry.kind == ENTRY_PYTHON_SAMPLE) {
            sweep->last_stack = entry.stack;
        }
    }
}

static void add_to_chunks(Sweep *sweep, Span busy)
{
    Span extent = sweep->source->gpu->extent;
    double width = (double)span_length(extent) / sweep->chunks->len;
    double start = (double)(busy.start - extent.start), end = (double)(busy.end - extent.start);
    for (size_t i = (size_t)(start / width); i < sweep->chunks->len && (double)i * width < end; i++)
        g_array_index(sweep->chunks, double, i) +=
            MIN(end, (double)(i + 1) * width) - MAX(start, (double)i * width);
}

static void find_low_use(Sweep *sweep)
{
    Span extent = sweep->source->gpu->extent;
    double width = (double)span_length(extent) / sweep->chunks->len;
    double limit = sweep->source->trace->options->use_threshold / 100 * width;
    const double *busy = (const double *)sweep->chunks->data;
    for (size_t first = 0; first < sweep->chunks->len; first++) {
        size_t last = first;
        double time = 0;
        for (; last < sweep->chunks->len && busy[last] < limit; last++)
            time += busy[last];
        if (last == first)
            continue;
        Stretch stretch = {{extent.start + (int64_t)((double)first * width),
                            last == sweep->chunks->len
                                ? extent.end
                                : extent.start + (int64_t)((double)last * width)},
                           time / ((double)(last - first) * width)};
        g_array_append_val(sweep->lane->low_use, stretch);
        first = last;
    }
}

static void spend_on_work(Sweep *sweep, Span span, Use use)
{
    const Entry *work = &sweep->running[use].work;
    const Launch *launch = &sweep->running[use].launch;
    sweep_spend(sweep, span, use, launch->place);
    add_to_chunks(sweep, span);
    Site site = {use, launch->place, work->meaning, launch->stack};
    if (use == USE_COPY && launch->blocks_for == NO_USE) {
        site.topic = TOPIC_ASYNC_COPY;
        if (!(work->meaning->traits & (TRAIT_TO_DEVICE | TRAIT_TO_HOST)))
            return;
    } else if (use == USE_COPY && launch->blocks_for == IDLE_SYNCHRONIZATION) {
        site.topic = IDLE_SYNCHRONIZATION;
    }
    if (use != USE_COMPUTE)
        sweep_charge(sweep, span, site, work->span);
}

static bool is_running(const Sweep *sweep, Use use)
{
    return sweep->running[use].work.meaning && sweep->running[use].work.span.end > sweep->now;
}

static void advance(Sweep *sweep, int64_t time, const LinkedWork *next)
{
    for (Use use = 0; use < FIRST_IDLE; use++) {
        if (sweep->now < time && is_running(sweep, use)) {
            const Entry *work = &sweep->running[use].work;
            Span span = {sweep->now, MIN(work->span.end, time)};
            spend_on_work(sweep, span, use);
            sweep->follows_tiny_kernel =
                use != USE_COMMUNICATION && span_length(work->span) < TINY_KERNEL;
            sweep->now = span.end;
        }
    }
    if (sweep->now < time)
        sweep_gap(sweep, (Span){sweep->now, time}, next);
    sweep->now = MAX(sweep->now, time);
}

static int32_t index_of_step(const Sweep *sweep, const LaneStep *step)
{
    return step ? (int32_t)(step - step_at_index(sweep, 0)) : -1;
}

// Returns whether the work is a collective's.
static bool note_collective(Sweep *sweep, const LinkedWork *linked, GArray *claimed)
{
    const TracedProcess *process = sweep->source->process;
    const Entry *work = &linked->work;
    size_t told = process->collectives->len
                      ? GPOINTER_TO_SIZE(g_hash_table_lookup(process->collective_indexes,
                                                             GSIZE_TO_POINTER(work->correlation)))
                      : 0;
    if (!told && work->meaning->use != USE_COMMUNICATION)
        return false;
    const char *name = work->meaning->operation ? work->meaning->operation : work->meaning->text;
    Collective collective = {.name = name, "", NO_ID};
    if (told && !g_array_index(claimed, bool, told - 1)) {
        collective = g_array_index(process->collectives, Collective, told - 1);
        g_array_index(claimed, bool, told - 1) = true;
    }
    collective.span = work->span;
    collective.step =
        index_of_step(sweep, linked->has_launch ? step_on_host(sweep, linked->launch.span.start)
                                                : sweep_step_at(sweep, work->span.start));
    g_array_append_val(sweep->lane->collectives, collective);
    return true;
}

static int compare_collectives(const void *a, const void *b)
{
    ORDER_BY(((const Collective *)a)->span.start, ((const Collective *)b)->span.start);
    return 0;
}

// Those with no GPU work: they ran on the host, or never finished.
static void add_host_collectives(Sweep *sweep, const GArray *claimed)
{
    const TracedProcess *process = sweep->source->process;
    bool has_other_gpus = process->gpus->len > 1;
    for (size_t i = 0; i < claimed->len; i++) {
        Collective collective = g_array_index(process->collectives, Collective, i);
        if (g_array_index(claimed, bool, i) || (has_other_gpus && !collective.is_unfinished))
            continue;
        collective.step = index_of_step(sweep, step_on_host(sweep, collective.span.start));
        if (collective.is_unfinished)
            collective.span.end = MAX(collective.span.end, sweep->source->trace->end);
        g_array_append_val(sweep->lane->collectives, collective);
    }
    g_array_sort(sweep->lane->collectives, compare_collectives);
}

static void tally_work(Sweep *sweep, const LinkedWork *linked, Use use)
{
    const Entry *work = &linked->work;
    const Launch *launch = &linked->launch;
    const LaneStep *step = sweep_step_at(sweep, work->span.start);
    if (!step || step->kind == STEP_WARM_UP)
        return;
    int64_t length = span_length(work->span);
    series_add(sweep->kernels, work->meaning->text, step, use, length)->count++;
    if (use == USE_COMMUNICATION)
        total_add(&sweep->lane->communication_time, length);
    Site site = {use, launch->place, work->meaning, launch->stack};
    if (use == USE_COMPUTE) {
        count_in(sweep, step, (Site){USE_COMPUTE}, 0);
        site.topic = TOPIC_TINY_KERNELS;
        if (length < TINY_KERNEL && !work->is_in_graph)
            count_in(sweep, step, site, 0);
    } else if (use == USE_COMMUNICATION) {
        count_in(sweep, step, site, 0);
    } else if (launch->blocks_for != NO_USE) {
        site.topic = launch->blocks_for;
        count_in(sweep, step, site, work->bytes);
    } else if (work->meaning->traits & (TRAIT_TO_DEVICE | TRAIT_TO_HOST)) {
        site.topic = TOPIC_ASYNC_COPY;
        count_in(sweep, step, site, work->bytes);
    }
}

static void start_work(Sweep *sweep, const LinkedWork *linked, Use use)
{
    if (!is_running(sweep, use) || linked->work.span.end > sweep->running[use].work.span.end)
        sweep->running[use] = *linked;
    if (sweep->debt.launches_left && !--sweep->debt.launches_left)
        sweep->debt.time = 0;
    tally_work(sweep, linked, use);
    path_record_work(&sweep->path, linked, use);
}

// The step that was asked for, or else the typical one nearest the median.
static const LaneStep *choose_path_step(const Sweep *sweep)
{
    const int64_t *asked = sweep->source->trace->options->path_step;
    const LaneStep *best = NULL;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < sweep->lane->steps->len; i++) {
        const LaneStep *step = step_at_index(sweep, i);
        int64_t distance = llabs(span_length(step->span) - sweep->lane->median_step);
        if (asked ? step->number == *asked : step->kind == STEP_TYPICAL && distance < least) {
            best = step;
            least = distance;
        }
    }
    return best;
}

// A range that is still open at the end says more than the last one that was opened.
static void find_last_activity(Sweep *sweep)
{
    const LaneSource *source = sweep->source;
    int64_t end = MAX(source->process->extent.end - 1, sweep->host_now);
    sweep_play_host(sweep, end);
    Activity last = host_activity(sweep->host, source->leader, MAX(end, sweep->host_now));
    if (last.place->meaning)
        sweep->last_place = last.place;
    sweep->last_span.end = MAX(sweep->last_span.start, end);
}

void sweep_run(Sweep *sweep, const LaneSource *source, Lane *lane, GArray *gaps)
{
    Span extent = {g_array_index(lane->steps, LaneStep, 0).span.start,
                   g_array_index(lane->steps, LaneStep, lane->steps->len - 1).span.end};
    if (source->gpu)
        span_extend(&extent, source->gpu->extent);
    *sweep = (Sweep){
        .source = source,
        .lane = lane,
        .ranges = series_table_new(),
        .kernels = series_table_new(),
        .gaps = gaps,
        .host = host_new(source->trace, source->process, source->places, source->leader),
        .linker = linker_new(source),
        .now = extent.start,
        .host_now = -TIME_LIMIT,
        .loading_until = -TIME_LIMIT,
        .chunks = g_array_new(FALSE, TRUE, sizeof(double)),
    };
    g_array_set_size(sweep->chunks, source->trace->options->use_chunks);
    ledger_init(&sweep->ledgers[STEP_TYPICAL]);
    ledger_init(&sweep->ledgers[STEP_OUTLIER]);
    path_record_init(&sweep->path, source->gpu ? choose_path_step(sweep) : NULL);

    g_autoptr(GArray) claimed = g_array_new(FALSE, TRUE, sizeof(bool));
    g_array_set_size(claimed, source->process->collectives->len);
    for (LinkedWork linked; linker_next(sweep->linker, &linked);) {
        advance(sweep, linked.work.span.start, &linked);
        bool is_collective = note_collective(sweep, &linked, claimed);
        start_work(sweep, &linked, is_collective ? USE_COMMUNICATION : linked.work.meaning->use);
    }
    advance(sweep, extent.end, NULL);
    add_host_collectives(sweep, claimed);
    if (source->process->threads->len)
        find_last_activity(sweep);
    if (source->gpu)
        find_low_use(sweep);
}

void sweep_clear(Sweep *sweep)
{
    ledger_clear(&sweep->ledgers[STEP_TYPICAL]);
    ledger_clear(&sweep->ledgers[STEP_OUTLIER]);
    g_hash_table_unref(sweep->ranges);
    g_hash_table_unref(sweep->kernels);
    path_record_clear(&sweep->path);
    host_free(sweep->host);
    linker_free(sweep->linker);
    g_clear_pointer(&sweep->undecided, g_array_unref);
    g_array_unref(sweep->chunks);
}
