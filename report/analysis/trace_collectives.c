// What the host knew of each collective: its communicator and its number there.
#include "report/analysis/trace.h"

// A shorter call only launched its kernel.
enum {
    BLOCKED_CALL = 500 * 1000
};

static const Meaning collective_call = {"a collective's call", IDLE_OTHER_RANK};

static Collective *find_launched(TracedProcess *process, int64_t correlation)
{
    size_t position = GPOINTER_TO_SIZE(
        g_hash_table_lookup(process->collective_indexes, GSIZE_TO_POINTER(correlation)));
    return position ? &g_array_index(process->collectives, Collective, position - 1) : NULL;
}

// The calls of a group share one kernel, for which the first stands.
static void add_collective(TracedProcess *process, int64_t correlation, Collective collective)
{
    if (correlation != NO_ID && find_launched(process, correlation))
        return;
    g_array_append_val(process->collectives, collective);
    if (correlation != NO_ID)
        g_hash_table_insert(process->collective_indexes, GSIZE_TO_POINTER(correlation),
                            GSIZE_TO_POINTER(process->collectives->len));
}

static const char *read_group(const Trace *trace, Rows *rows, int column)
{
    return trace_keep(trace, (const char *)sqlite3_column_text(rows, column));
}

static void load_calls(Trace *trace)
{
    Report *report = trace->report;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT start, end, globalTid, correlationId, nameId, communicator, sequence, "
                "rankCount FROM collectives");
    for (Span span; report_next(report, rows);) {
        if (!trace_read_span(trace, rows, &span))
            continue;
        int64_t thread = sqlite3_column_int64(rows, 2);
        add_collective(trace_process(trace, thread), column_id(rows, 3),
                       (Collective){span, trace_keep(trace, report_string(report, rows, 4)),
                                    read_group(trace, rows, 5), column_id(rows, 6),
                                    .rank_count = sqlite3_column_int(rows, 7)});
        if (span_length(span) >= BLOCKED_CALL)
            trace_add_to_thread(trace, thread,
                                (Entry){span, &collective_call, .kind = ENTRY_COLLECTIVE});
    }
}

static void add_unfinished(Trace *trace, const Call *launch, const char *name)
{
    TracedProcess *process = trace_process(trace, launch->thread);
    const Meaning *meaning = meaning_of_work(trace->meanings, &(Work){WORK_KERNEL, .name = name});
    if (meaning->use == USE_COMMUNICATION)
        add_collective(process, launch->correlation,
                       (Collective){launch->span,
                                    meaning->operation ? meaning->operation : meaning->text, "",
                                    NO_ID});
    Collective *collective = find_launched(process, launch->correlation);
    if (collective)
        collective->is_unfinished = true;
}

static void load_unfinished(Trace *trace)
{
    Report *report = trace->report;
    g_autoptr(Pairs) positions = pairs_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(Rows) rows =
        report_select(report, "SELECT globalPid, correlationId, nameId FROM unfinished");
    while (report_next(report, rows)) {
        pairs_add(positions, sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                  names->len);
        g_ptr_array_add(names, (char *)report_string(report, rows, 2));
    }
    if (!names->len)
        return;
    g_autoptr(Rows) calls = query_calls(trace->query, CALLS_GPU);
    uint32_t position;
    for (Call call; query_next_launch(trace->query, calls, &call);) {
        if (pairs_find(positions, process_of(call.thread), call.correlation, &position))
            add_unfinished(trace, &call, names->pdata[position]);
    }
}

void trace_load_collectives(Trace *trace)
{
    load_calls(trace);
    load_unfinished(trace);
}
