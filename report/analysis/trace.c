#include "report/analysis/trace.h"

enum {
    MAX_THREADS = 1 << 20,
    MAX_GPUS = 256, // Of one process. Its host is replayed for each.
    // A call that neither launches, waits nor allocates matters only if it is slow.
    SLOW_CALL = 20 * 1000,
    // nsys's samples do not say what time they stand for.
    USUAL_SAMPLE_PERIOD = 1000 * 1000,
    // A rarer sample would stand for whole steps.
    LONGEST_SAMPLE_PERIOD = 10 * 1000 * 1000,
};

bool trace_is_cancelled(const Trace *trace)
{
    return trace->options->cancel && *trace->options->cancel;
}

const char *trace_keep(const Trace *trace, const char *text)
{
    return g_string_chunk_insert_const(trace->texts, text ? text : "");
}

static void free_process(void *data)
{
    TracedProcess *process = data;
    g_array_unref(process->threads);
    g_array_unref(process->gpus);
    g_array_unref(process->steps);
    g_array_unref(process->collectives);
    g_hash_table_unref(process->collective_indexes);
    g_free(process);
}

TracedProcess *trace_process(Trace *trace, int64_t process_or_thread)
{
    int64_t id = process_of(process_or_thread);
    TracedProcess *process = g_hash_table_lookup(trace->processes_by_id, GSIZE_TO_POINTER(id));
    if (process)
        return process;
    process = g_new(TracedProcess, 1);
    *process = (TracedProcess){
        .id = id,
        .rank = NO_ID,
        .reel = tape_add_reel(trace->tape),
        .extent = NO_TIME,
        .threads = g_array_new(FALSE, FALSE, sizeof(TracedThread)),
        .gpus = g_array_new(FALSE, FALSE, sizeof(TracedGpu)),
        .steps = g_array_new(FALSE, FALSE, sizeof(Step)),
        .collectives = g_array_new(FALSE, FALSE, sizeof(Collective)),
        .collective_indexes = g_hash_table_new(NULL, NULL),
    };
    g_ptr_array_add(trace->processes, process);
    g_hash_table_insert(trace->processes_by_id, GSIZE_TO_POINTER(id), process);
    return process;
}

uint32_t trace_thread_index(Trace *trace, TracedProcess *process, int64_t thread)
{
    gpointer key = GSIZE_TO_POINTER(thread), index;
    if (g_hash_table_lookup_extended(trace->thread_indexes, key, NULL, &index))
        return GPOINTER_TO_UINT(index);
    if (process->threads->len < MAX_THREADS) {
        g_hash_table_insert(trace->thread_indexes, key, GUINT_TO_POINTER(process->threads->len));
        g_array_append_vals(process->threads, &(TracedThread){thread}, 1);
    }
    return process->threads->len - 1;
}

TracedThread *trace_add_to_thread(Trace *trace, int64_t thread, Entry entry)
{
    TracedProcess *process = trace_process(trace, thread);
    entry.reel = process->reel;
    entry.thread = trace_thread_index(trace, process, thread);
    span_extend(&process->extent, entry.span);
    tape_add(trace->tape, &entry);
    return &g_array_index(process->threads, TracedThread, entry.thread);
}

static TracedGpu *find_gpu(Trace *trace, TracedProcess *process, int64_t id)
{
    for (size_t i = 0; i < process->gpus->len; i++) {
        if (g_array_index(process->gpus, TracedGpu, i).id == id)
            return &g_array_index(process->gpus, TracedGpu, i);
    }
    g_array_append_vals(process->gpus, &(TracedGpu){id, tape_add_reel(trace->tape), NO_TIME}, 1);
    return &g_array_index(process->gpus, TracedGpu, process->gpus->len - 1);
}

static bool load_work(Trace *trace, WorkFlags flags, GError **error)
{
    g_autoptr(Rows) rows = query_work(trace->query, flags);
    for (Work work; !trace_is_cancelled(trace) && query_next_work(trace->query, rows, &work);) {
        TracedProcess *process = trace_process(trace, work.process);
        TracedGpu *gpu = find_gpu(trace, process, MAX(work.gpu, 0));
        if (process->gpus->len > MAX_GPUS)
            return fail(error, "%s has a process with over %d GPUs, which is the limit",
                        report_path(trace->report), MAX_GPUS);
        Entry entry = {
            work.span,          meaning_of_work(trace->meanings, &work),
            work.correlation,   .reel = gpu->reel,
            .kind = ENTRY_WORK, .is_in_graph = work.graph_node != NO_ID || work.kind == WORK_GRAPH};
        if (work.kind & WORK_MEMORY)
            entry.bytes = work.bytes;
        else if (work.graph_node != NO_ID)
            entry.graph = work.graph_node >> 32;
        span_extend(&gpu->extent, work.span);
        total_add(&gpu->busy, span_length(work.span));
        tape_add(trace->tape, &entry);
    }
    return true;
}

static void load_calls(Trace *trace)
{
    g_autoptr(Rows) rows = query_calls(trace->query, CALLS_GPU);
    for (Call call; !trace_is_cancelled(trace) && query_next_call(trace->query, rows, &call);) {
        const Meaning *meaning = meaning_of_call(trace->meanings, trace->report, call.name);
        if (meaning->use == NO_USE && !meaning->traits && span_length(call.span) < SLOW_CALL)
            continue;
        TracedThread *thread = trace_add_to_thread(
            trace, call.thread, (Entry){call.span, meaning, call.correlation, .kind = ENTRY_CALL});
        thread->launch_count += (meaning->traits & TRAIT_LAUNCHES) != 0;
    }
    for (size_t i = 0; i < trace->processes->len; i++) {
        TracedProcess *process = trace->processes->pdata[i];
        for (size_t j = 0; j < process->threads->len; j++)
            process->launch_count += g_array_index(process->threads, TracedThread, j).launch_count;
    }
}

bool trace_read_span(const Trace *trace, Rows *rows, Span *span)
{
    *span = (Span){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
    return span->start <= span->end && span_contains(ALL_TIME, *span) &&
           span->end >= trace->time.start && span->start <= trace->time.end;
}

static void load_overheads(Trace *trace)
{
    Report *report = trace->report;
    g_autoptr(Rows) rows =
        report_select(report, "SELECT start, end, globalTid, nameId FROM overheads");
    while (report_next(report, rows)) {
        Entry entry = {.meaning =
                           meaning_of_overhead(trace->meanings, report_string(report, rows, 3)),
                       .kind = ENTRY_OVERHEAD};
        if (trace_read_span(trace, rows, &entry.span) && entry.meaning->use != NO_USE)
            trace_add_to_thread(trace, sqlite3_column_int64(rows, 2), entry);
    }
}

static void load_stacks(Trace *trace, StackSource source, EntryKind kind)
{
    StackScan *scan = stack_scan_new(trace->query, source);
    g_ptr_array_add(trace->stack_scans, scan);
    for (StackEvent event; !trace_is_cancelled(trace) && stack_scan_next(scan, &event);) {
        // A sample holds until the next, which comes at a random moment of the next period.
        int64_t period = MIN(event.time ? event.time : USUAL_SAMPLE_PERIOD, LONGEST_SAMPLE_PERIOD);
        Span span = {event.start, event.start + (event.call_name ? event.time : 2 * period)};
        const char *os_call = source == STACKS_OF_OS_CALLS ? event.call_name : NULL;
        trace_add_to_thread(trace, event.thread,
                            (Entry){span, meaning_of_stack(trace->meanings, event.stack, os_call),
                                    .stack = event.stack, .kind = kind});
        trace->has_stacks |= event.stack != NULL;
        trace_process(trace, event.thread)->names_loading |= kind == ENTRY_PYTHON_SAMPLE;
    }
}

static bool has_call_stacks(Report *report)
{
    g_autoptr(Rows) rows =
        report_select(report,
                      "SELECT 1 WHERE EXISTS (SELECT 1 FROM stacks) OR (%d AND EXISTS "
                      "(SELECT 1 FROM call_chains))",
                      !report_is_native(report));
    return report_next(report, rows);
}

static void load_facts(Trace *trace)
{
    Report *report = trace->report;
    // A flight recorder has forgotten the start of its window.
    g_autoptr(Rows) windows =
        report_select(report,
                      "SELECT max(start, coalesce((SELECT value + 0 FROM meta WHERE name = "
                      "'kept_since_ns'), start)), coalesce(end, %lld) FROM windows",
                      (long long)TIME_LIMIT);
    for (Span window; report_next(report, windows);) {
        if (trace_read_span(trace, windows, &window))
            g_array_append_val(trace->windows, window);
    }
    spans_merge(trace->windows);
    g_autoptr(Rows) ranks =
        report_select(report, "SELECT globalPid, rank FROM processes WHERE rank >= 0");
    while (report_next(report, ranks))
        trace_process(trace, sqlite3_column_int64(ranks, 0))->rank = sqlite3_column_int(ranks, 1);
    g_autoptr(Rows) hosts = report_select(
        report, "SELECT globalPid, host, path FROM source_processes JOIN sources ON id = sourceId");
    while (report_next(report, hosts)) {
        TracedProcess *process = trace_process(trace, sqlite3_column_int64(hosts, 0));
        process->host = trace_keep(trace, report_text(report, hosts, 1));
        process->source = trace_keep(trace, report_text(report, hosts, 2));
    }
}

// Of the last event, or of the recording if that is later.
static int64_t find_end(const Trace *trace)
{
    g_autofree char *duration = report_meta(trace->report, "duration_ns");
    int64_t end = duration ? g_ascii_strtoll(duration, NULL, 10) : 0;
    for (size_t i = 0; i < trace->processes->len; i++)
        end = MAX(end, ((TracedProcess *)trace->processes->pdata[i])->extent.end);
    return CLAMP(end, 0, TIME_LIMIT);
}

Trace *trace_load(Report *report, const AnalysisOptions *options, GStringChunk *texts,
                  GError **error)
{
    Tape *tape = tape_new(error);
    if (!tape)
        return NULL;
    g_autoptr(Trace) trace = g_new(Trace, 1);
    *trace = (Trace){
        .report = report,
        .query = query_new(report, &(Selection){options->time}, NULL),
        .options = options,
        .texts = texts,
        .meanings = meanings_new(texts),
        .tape = tape,
        .time = options->time ? *options->time : ALL_TIME,
        .windows = spans_new(),
        .processes = g_ptr_array_new_with_free_func(free_process),
        .processes_by_id = g_hash_table_new(NULL, NULL),
        .thread_indexes = g_hash_table_new(NULL, NULL),
        .stack_scans = g_ptr_array_new_with_free_func((GDestroyNotify)stack_scan_free),
    };
    load_facts(trace);
    if (!load_work(trace, WORK_ANY & ~WORK_COPY, error) ||
        !load_work(trace, WORK_COPY | WORK_DETAILED, error))
        return NULL;
    load_calls(trace);
    load_overheads(trace);
    load_stacks(trace, STACKS_OF_PYTHON_SAMPLES, ENTRY_PYTHON_SAMPLE);
    load_stacks(trace, STACKS_OF_CPU_SAMPLES, ENTRY_NATIVE_SAMPLE);
    load_stacks(trace, STACKS_OF_OS_CALLS, ENTRY_NATIVE_SAMPLE);
    if (has_call_stacks(report))
        load_stacks(trace, STACKS_OF_GPU_CALLS, ENTRY_CALL_STACK);
    trace_load_collectives(trace);
    if (!trace_load_ranges(trace, error))
        return NULL;
    trace->end = find_end(trace);
    return report_check(report, error) && tape_check(tape, error) ? g_steal_pointer(&trace) : NULL;
}

void trace_free(Trace *trace)
{
    g_ptr_array_unref(trace->stack_scans);
    g_hash_table_unref(trace->thread_indexes);
    g_hash_table_unref(trace->processes_by_id);
    g_ptr_array_unref(trace->processes);
    g_array_unref(trace->windows);
    tape_free(trace->tape);
    meanings_free(trace->meanings);
    query_free(trace->query);
    g_free(trace);
}
