#include "report/analysis/analysis.h"

#include "common/table_text.h"
#include "report/analysis/boundaries.h"
#include "report/analysis/rules.h"
#include "report/stats/health.h"

#include <string.h>

// A GPU with less of the busiest one's work than this was only touched, as when a context is made.
#define STRAY_WORK 0.01

enum {
    LISTED_KERNELS = 20,
    STEPS_TO_TELL_AN_OUTLIER = 5,
};

const UseName use_names[USE_COUNT] = {
    [USE_COMPUTE] = {"compute", "compute"},
    [USE_COMMUNICATION] = {"communication", "exposed communication"},
    [USE_COPY] = {"copy", "copies"},
    [IDLE_DATA_LOADING] = {"data_loading", "data loading"},
    [IDLE_LAUNCH_BOUND] = {"launch_bound", "launching"},
    [IDLE_HOST_CODE] = {"host_code", "other host code"},
    [IDLE_SYNCHRONIZATION] = {"synchronization", "synchronisation"},
    [IDLE_BLOCKING_COPY] = {"blocking_copy", "waiting on copies"},
    [IDLE_GARBAGE_COLLECTION] = {"garbage_collection", "garbage collection"},
    [IDLE_ALLOCATION] = {"allocation", "allocation"},
    [IDLE_COMPILATION] = {"compilation", "compilation"},
    [IDLE_OTHER_RANK] = {"other_rank", "waiting on other ranks"},
    [IDLE_QUEUED] = {"queued", "starting queued work"},
    [IDLE_PROFILER] = {"profiler", "the profiler"},
    [IDLE_UNKNOWN] = {"unknown", "unknown causes"},
};

static int64_t sum_from(const Split *split, Use first)
{
    int64_t total = 0;
    for (Use use = first; use < USE_COUNT; use++)
        total_add(&total, split->time[use]);
    return total;
}

int64_t split_idle(const Split *split)
{
    return sum_from(split, FIRST_IDLE);
}

int64_t split_total(const Split *split)
{
    return sum_from(split, 0);
}

void split_add(Split *split, const Split *more)
{
    for (Use use = 0; use < USE_COUNT; use++)
        total_add(&split->time[use], more->time[use]);
}

static void free_lane(void *data)
{
    LaneRecord *record = data;
    g_array_unref(record->lane.steps);
    g_array_unref(record->lane.kernels);
    g_array_unref(record->lane.collectives);
    g_array_unref(record->lane.low_use);
    g_ptr_array_unref(record->communication_stack);
    g_ptr_array_unref(record->last_stack);
    g_free(record);
}

Analysis *analysis_new(const AnalysisOptions *options)
{
    struct AnalysisState *state = g_new(struct AnalysisState, 1);
    *state = (struct AnalysisState){*options, g_string_chunk_new(1 << 16),
                                    .ranges = series_table_new(), .kernels = series_table_new()};
    state->options.gap_count = options->gap_count ? options->gap_count : 50;
    state->options.use_chunks = options->use_chunks ? options->use_chunks : 30;
    state->options.use_threshold = options->use_threshold > 0 ? options->use_threshold : 50;
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){
        .lanes = g_ptr_array_new_with_free_func(free_lane),
        .findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_delete),
        .unchecked = g_array_new(FALSE, FALSE, sizeof(Unchecked)),
        .gaps = g_array_new(FALSE, FALSE, sizeof(Gap)),
        .notes = g_ptr_array_new(),
        .state = state,
    };
    return analysis;
}

void analysis_free(Analysis *analysis)
{
    g_ptr_array_unref(analysis->findings);
    g_ptr_array_unref(analysis->lanes);
    g_array_unref(analysis->unchecked);
    g_array_unref(analysis->gaps);
    g_ptr_array_unref(analysis->notes);
    g_clear_pointer(&analysis->path.segments, g_array_unref);
    g_hash_table_unref(analysis->state->ranges);
    g_hash_table_unref(analysis->state->kernels);
    g_string_chunk_free(analysis->state->texts);
    g_free(analysis->state);
    g_free(analysis);
}

G_GNUC_PRINTF(2, 3)
static void analysis_note(Analysis *analysis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *note = g_string_chunk_insert_const(analysis->state->texts, text);
    if (!g_ptr_array_find(analysis->notes, note, NULL))
        g_ptr_array_add(analysis->notes, note);
}

static void note_health(Analysis *analysis, const Trace *trace)
{
    g_autofree char *path = text_printable(report_path(trace->report));
    g_auto(Health) health = health_read(trace->report);
    for (size_t i = 0; i < health.warnings->len; i++)
        analysis_note(analysis, "%s: %s", path, (char *)health.warnings->pdata[i]);
    g_autofree char *state = report_meta(trace->report, "state");
    g_autoptr(Rows) cuts =
        report_select(trace->report, "SELECT 1 FROM diagnostics WHERE kind = 'cut_off'");
    analysis->is_incomplete |=
        (state && !g_str_equal(state, "complete")) || report_next(trace->report, cuts);
    if (health_time_caveat(trace->report))
        analysis_note(analysis, "these are %s", health_time_caveat(trace->report));
    if (trace->query->notes.impossible_times)
        analysis_note(analysis, "%s: events left out for impossible times: %" G_GINT64_FORMAT, path,
                      trace->query->notes.impossible_times);
}

static void describe_lane(Lane *lane, const LaneSource *source)
{
    const Trace *trace = source->trace;
    Report *report = trace->report;
    g_autofree char *host = report_meta(report, "host");
    g_autofree char *start = report_meta(report, "start_utc_ns");
    lane->file = trace_keep(trace, report_path(report));
    lane->host = source->process->host ? source->process->host : trace_keep(trace, host);
    lane->start_utc = start ? g_ascii_strtoll(start, NULL, 10) : 0;
    lane->process = source->process->id;
    lane->rank = source->process->rank;
    lane->gpu = source->gpu ? source->gpu->id : NO_ID;
    g_autoptr(Rows) rows =
        report_select(report, "SELECT name, uuid FROM gpus WHERE id = %lld", (long long)lane->gpu);
    bool is_known = report_next(report, rows);
    lane->gpu_name = trace_keep(trace, is_known ? report_text(report, rows, 0) : "");
    lane->gpu_uuid = trace_keep(trace, is_known ? report_text(report, rows, 1) : "");

    g_autoptr(GString) label = g_string_new(NULL);
    if (lane->rank >= 0)
        g_string_printf(label, "rank %" G_GINT64_FORMAT, lane->rank);
    else
        g_string_printf(label, "pid %" G_GINT64_FORMAT, pid_of(lane->process));
    if (source->process->gpus->len > 1)
        g_string_append_printf(label, ", GPU %" G_GINT64_FORMAT, lane->gpu);
    lane->label = trace_keep(trace, label->str);
}

static int compare_shares(const void *left, const void *right)
{
    const Share *a = left, *b = right;
    ORDER_BY(b->time, a->time);
    return strcmp(a->name, b->name);
}

static void sum_up(Lane *lane, const Sweep *sweep)
{
    for (size_t i = 0; i < lane->steps->len; i++) {
        const LaneStep *step = &g_array_index(lane->steps, LaneStep, i);
        if (step->kind != STEP_WARM_UP)
            split_add(&lane->split, &step->split);
    }
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Share));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sweep->kernels);
    for (const Series *series; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&series);)
        g_array_append_vals(all, &(Share){series->name, series->count, split_total(&series->split)},
                            1);
    g_array_sort(all, compare_shares);
    g_array_append_vals(lane->kernels, all->data, MIN(all->len, LISTED_KERNELS));
}

static const char *describe_ranges(const Trace *trace, const Place *place)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; place && place->meaning; place = place->outer) {
        if (!(place->meaning->traits & TRAIT_FUNCTION))
            g_string_prepend(g_string_prepend(text, text->len ? " > " : ""), place->meaning->text);
    }
    return trace_keep(trace, text->str);
}

static void keep_for_job(Analysis *analysis, LaneRecord *record, const Sweep *sweep)
{
    const Trace *trace = sweep->source->trace;
    const Ledger *ledger = &sweep->ledgers[STEP_TYPICAL];
    Culprit culprit = ledger_culprit(ledger, USE_COMMUNICATION, BY_TIME);
    record->worst_communication = ledger->totals[USE_COMMUNICATION].worst;
    record->communication_range = culprit_range(&(Inquiry){analysis}, culprit);
    frames_append(record->communication_stack, trace->texts, culprit.stack, culprit.place);
    record->last_span = sweep->last_span;
    record->last_range = describe_ranges(trace, sweep->last_place);
    frames_append(record->last_stack, trace->texts, sweep->last_stack, sweep->last_place);
    struct AnalysisState *state = analysis->state;
    if (sweep->source->gpu && !(state->data & HAS_GPU_WORK))
        g_hash_table_remove_all(state->ranges);
    if (sweep->source->gpu || !(state->data & HAS_GPU_WORK))
        series_merge(state->ranges, sweep->ranges);
    series_merge(state->kernels, sweep->kernels);
}

static double communication_share(const Lane *lane)
{
    double waits =
        (double)lane->split.time[USE_COMMUNICATION] + (double)lane->split.time[IDLE_OTHER_RANK];
    return waits / (1 + (double)split_total(&lane->split));
}

// The job's path runs through the rank that waits least for the others.
static void consider_path(Analysis *analysis, Sweep *sweep)
{
    CriticalPath *path = &analysis->path;
    if (sweep->path.gave_up)
        analysis_note(analysis, "a step has too many events for its critical path to be found; "
                                "choose a part with --filter-time");
    if (!sweep->path.step ||
        (path->lane && communication_share(path->lane) <= communication_share(sweep->lane)))
        return;
    g_clear_pointer(&path->segments, g_array_unref);
    *path = (CriticalPath){sweep->lane, sweep->path.step, path_find(&sweep->path)};
}

static void analyse_lane(Analysis *analysis, Trace *trace, TracedProcess *process,
                         const TracedGpu *gpu)
{
    LaneRecord *record = g_new(LaneRecord, 1);
    *record = (LaneRecord){
        .lane.kernels = g_array_new(FALSE, FALSE, sizeof(Share)),
        .lane.collectives = g_array_new(FALSE, FALSE, sizeof(Collective)),
        .lane.low_use = g_array_new(FALSE, FALSE, sizeof(Stretch)),
        .communication_stack = g_ptr_array_new(),
        .last_stack = g_ptr_array_new(),
        .report_index = analysis->state->report_count,
    };
    Lane *lane = &record->lane;
    g_autoptr(Places) places = places_new(trace->texts);
    LaneSource source = {trace, process, gpu, places};
    describe_lane(lane, &source);
    if (!boundaries_find(&source, lane))
        analysis_note(analysis,
                      "there are over %d steps, so the run is taken as a whole; choose a "
                      "part with --filter-time",
                      MAX_STEPS);
    const int64_t *warm_up = trace->options->warm_up;
    if (warm_up && *warm_up >= lane->steps->len)
        analysis_note(analysis, "--warm-up would leave no step, so the last one is kept");
    record->source = process->source ? process->source : lane->file;
    g_ptr_array_add(analysis->lanes, lane);

    g_auto(Sweep) sweep;
    sweep_run(&sweep, &source, lane, analysis->gaps);
    sum_up(lane, &sweep);
    keep_for_job(analysis, record, &sweep);
    consider_path(analysis, &sweep);
    rules_check_lane(analysis, &sweep);
    analysis->state->data |= (gpu ? HAS_GPU_WORK : 0) | (process->launch_count ? HAS_CALLS : 0) |
                             (process->names_loading ? HAS_LOADER : 0) |
                             (trace->has_stacks ? HAS_STACKS : 0) |
                             (lane->steady_count >= STEPS_TO_TELL_AN_OUTLIER ? HAS_STEPS : 0);
}

static bool has_ranges(const TracedProcess *process)
{
    for (size_t i = 0; i < process->threads->len; i++) {
        if (g_array_index(process->threads, TracedThread, i).has_ranges)
            return true;
    }
    return false;
}

static int64_t most_busy(const TracedProcess *process)
{
    int64_t most = 0;
    for (size_t i = 0; i < process->gpus->len; i++)
        most = MAX(most, g_array_index(process->gpus, TracedGpu, i).busy);
    return most;
}

// Such a GPU would seem to idle through every step. A rank keeps one, however little it did.
static void drop_stray_gpus(Analysis *analysis, Trace *trace)
{
    int64_t most = 0, dropped = 0;
    for (size_t i = 0; i < trace->processes->len; i++)
        most = MAX(most, most_busy(trace->processes->pdata[i]));
    for (size_t i = 0; i < trace->processes->len; i++) {
        TracedProcess *process = trace->processes->pdata[i];
        bool takes_part = process->rank >= 0 || process->steps->len || process->collectives->len;
        double least = STRAY_WORK * (double)(takes_part ? most_busy(process) : most);
        for (size_t j = process->gpus->len; j-- > 0;) {
            if ((double)g_array_index(process->gpus, TracedGpu, j).busy < least) {
                g_array_remove_index(process->gpus, j);
                dropped++;
            }
        }
    }
    g_autofree char *path = text_printable(report_path(trace->report));
    if (dropped)
        analysis_note(analysis,
                      "%s: GPUs left out, as their process hardly uses them: %" G_GINT64_FORMAT,
                      path, dropped);
}

// A loader's workers inherit its rank, so a process that has only a rank comes second.
static void analyse_processes(Analysis *analysis, Trace *trace)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t i = 0; i < trace->processes->len && !trace_is_cancelled(trace); i++) {
        TracedProcess *process = trace->processes->pdata[i];
        if (trace->options->rank && process->rank != *trace->options->rank)
            continue;
        for (size_t j = 0; j < process->gpus->len; j++)
            analyse_lane(analysis, trace, process, &g_array_index(process->gpus, TracedGpu, j));
        bool takes_part = process->gpus->len || process->steps->len || process->collectives->len;
        if (takes_part && !process->gpus->len)
            analyse_lane(analysis, trace, process, NULL);
        if (takes_part)
            g_hash_table_add(ranks, GSIZE_TO_POINTER(process->rank));
        else if (process->rank >= 0 && has_ranges(process))
            g_ptr_array_add(others, process);
    }
    for (size_t i = 0; i < others->len; i++) {
        TracedProcess *process = others->pdata[i];
        if (g_hash_table_add(ranks, GSIZE_TO_POINTER(process->rank)))
            analyse_lane(analysis, trace, process, NULL);
    }
}

bool analysis_add(Analysis *analysis, Report *report, GError **error)
{
    struct AnalysisState *state = analysis->state;
    g_autoptr(Trace) trace = trace_load(report, &state->options, state->texts, error);
    if (!trace)
        return false;
    note_health(analysis, trace);
    size_t lanes_before = analysis->lanes->len;
    drop_stray_gpus(analysis, trace);
    analyse_processes(analysis, trace);
    state->report_count++;
    if (analysis->lanes->len == lanes_before && !state->options.rank) {
        g_autofree char *path = text_printable(report_path(report));
        analysis_note(analysis, "%s has no GPU work and no steps%s", path,
                      state->options.time ? " in that time" : "");
    }
    if (trace_is_cancelled(trace))
        return fail(error, "the analysis was cancelled");
    return report_check(report, error) && tape_check(trace->tape, error);
}

static int compare_lanes(const void *left, const void *right)
{
    const LaneRecord *a = *(LaneRecord *const *)left, *b = *(LaneRecord *const *)right;
    ORDER_BY((uint64_t)a->lane.rank, (uint64_t)b->lane.rank);
    ORDER_BY(a->report_index, b->report_index);
    ORDER_BY(a->lane.process, b->lane.process);
    ORDER_BY(a->lane.gpu, b->lane.gpu);
    return 0;
}

// The length of the folders that all the lanes' sources share, or -1 if there is only one source.
static ptrdiff_t shared_folders(const GPtrArray *lanes)
{
    const char *first = lanes->len ? ((const LaneRecord *)lanes->pdata[0])->source : "";
    ptrdiff_t shared = -1;
    for (size_t i = 1; i < lanes->len; i++) {
        const char *source = ((const LaneRecord *)lanes->pdata[i])->source;
        ptrdiff_t same = 0;
        for (ptrdiff_t at = 0; first[at] && first[at] == source[at]; at++)
            same = first[at] == '/' ? at + 1 : same;
        if (source != first && (shared < 0 || same < shared))
            shared = same;
    }
    return shared;
}

static bool repeats_rank(const LaneRecord *a, const LaneRecord *b)
{
    return a->lane.rank >= 0 && a->lane.rank == b->lane.rank &&
           (a->report_index != b->report_index || a->source != b->source);
}

// A pid does not say which of several files is meant, nor does a rank that is in two.
static void name_sources(Analysis *analysis)
{
    LaneRecord **records = (LaneRecord **)analysis->lanes->pdata;
    bool ranks_repeat = false;
    for (size_t i = 1; i < analysis->lanes->len; i++)
        ranks_repeat |= repeats_rank(records[i - 1], records[i]);
    if (ranks_repeat)
        analysis_note(analysis, "a rank is in more than one file, though all are taken for one "
                                "job; 'asys compare' is for two runs");
    ptrdiff_t shared = shared_folders(analysis->lanes);
    for (size_t i = 0; shared >= 0 && i < analysis->lanes->len; i++) {
        Lane *lane = &records[i]->lane;
        g_autofree char *name = text_printable(records[i]->source + shared);
        if (lane->rank < 0 || ranks_repeat)
            lane->label = inquiry_text(&(Inquiry){analysis}, "%s, %s", name, lane->label);
    }
}

void analysis_finish(Analysis *analysis)
{
    g_ptr_array_sort(analysis->lanes, compare_lanes);
    for (size_t i = 0; i < analysis->lanes->len; i++)
        ((Lane *)analysis->lanes->pdata[i])->index = i;
    name_sources(analysis);
    gaps_keep_longest(analysis->gaps, analysis->state->options.gap_count);
    rules_check_job(analysis);
    analysis->has_stacks = analysis->state->data & HAS_STACKS;
}

bool analysis_counts_lane(const Analysis *analysis, const Lane *lane)
{
    return lane->gpu != NO_ID || !(analysis->state->data & HAS_GPU_WORK);
}

const Lane *analysis_main_lane(const Analysis *analysis)
{
    for (size_t i = 0; !analysis->path.lane && i < analysis->lanes->len; i++) {
        if (analysis_counts_lane(analysis, analysis->lanes->pdata[i]))
            return analysis->lanes->pdata[i];
    }
    return analysis->path.lane;
}
