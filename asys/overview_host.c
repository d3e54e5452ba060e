#include "asys/overview_host.h"

#include "asys/overview_text.h"
#include "common/table_text.h"
#include "hgpti/stacks/records.h"
#include "report/stats/call_sites.h"
#include "report/stats/functions.h"
#include "report/stats/memory.h"
#include "report/stats/names.h"

enum {
    MAX_FUNCTIONS = 4,
    MAX_WAITS = 3,
    MAX_HOLDERS = 3,
    NAME_WIDTH = 48,
};

#define LEAST_SHARE 0.01

static void append_share(GString *text, size_t rank, const char *name, double share)
{
    g_string_append(text, rank ? ", " : ": ");
    text_append_printable(text, name, NAME_WIDTH, "...");
    g_string_append_printf(text, " %.0f%%", 100 * share);
}

static GString *describe_samples(Query *query, StackSource source)
{
    g_auto(FunctionUses) uses = function_uses_read(query, source);
    GString *text = g_string_new(NULL);
    append_count(text, uses.all.count, "sample", "samples");
    if (uses.all.time)
        g_string_prepend(g_string_prepend(text, " in "), figure_time((double)uses.all.time).text);
    for (size_t i = 0; i < MIN(uses.functions->len, MAX_FUNCTIONS); i++) {
        const FunctionUse *use = &g_array_index(uses.functions, FunctionUse, i);
        double share = function_uses_share(&uses, use->self);
        g_autofree char *name = name_shorten_function(use->function.name);
        if (share >= LEAST_SHARE)
            append_share(text, i, name, share);
    }
    return text;
}

// Idle pools wait all the time, so the threads that matter are the first of these to have waits.
static const struct {
    const char *name, *condition;
} waiters[] = {
    {"the threads that call CUDA", "globalTid IN (SELECT globalTid FROM calls)"},
    {"main threads", "globalTid & 0xFFFFFF = globalTid >> 24 & 0xFFFFFF"},
    {"all threads", "true"},
};

static const char *choose_waiters(Report *report, GHashTable *threads)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waiters); i++) {
        g_autoptr(Rows) rows = report_select(
            report, "SELECT DISTINCT globalTid FROM os_calls WHERE %s", waiters[i].condition);
        while (report_next(report, rows))
            g_hash_table_add(threads, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)));
        if (g_hash_table_size(threads))
            return waiters[i].name;
    }
    return NULL;
}

static bool has_os_calls(Report *report)
{
    g_autoptr(Rows) rows = report_select(report, "SELECT 1 FROM os_calls");
    return report_next(report, rows);
}

static GString *describe_waits(Query *query)
{
    GString *text = g_string_new(NULL);
    if (!has_os_calls(query->report))
        return text;
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    const char *whose = choose_waiters(query->report, threads);
    g_autoptr(Groups) sites = call_sites_read(query, STACKS_OF_OS_CALLS, true, threads);
    g_ptr_array_sort(sites->all, group_compare_totals);
    if (sites->all->len)
        g_string_printf(text, "%s on %s", figure_time((double)sites->total).text, whose);
    for (size_t i = 0; i < MIN(sites->all->len, MAX_WAITS); i++) {
        const Group *site = sites->all->pdata[i];
        double share = (double)site->total / (double)MAX(sites->total, 1);
        if (share < LEAST_SHARE)
            break;
        append_share(text, i, site->key.name, share);
        if (site->key.range)
            text_append_printable(g_string_append(text, " in "), site->key.range, NAME_WIDTH,
                                  "...");
    }
    return text;
}

// After a slice that ended in preemption, the thread was ready to run until its next.
static GString *describe_threads(Query *query)
{
    g_autoptr(Rows) rows =
        report_select(query->report, "SELECT start, end, globalTid, endState FROM cpu_slices");
    int64_t running = 0, ready = 0, threads = 0;
    Call last = {.thread = NO_ID};
    while (report_next(query->report, rows)) {
        Call slice = {{sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)},
                      sqlite3_column_int64(rows, 2),
                      .result = sqlite3_column_int64(rows, 3)};
        if (slice.span.start > slice.span.end || !span_contains(ALL_TIME, slice.span))
            continue;
        if (!query_has_call(query, &slice)) {
            last.result = SLICE_GOES_ON;
            continue;
        }
        threads += slice.thread != last.thread;
        total_add(&running, span_length(slice.span));
        if (slice.thread == last.thread && last.result == SLICE_PREEMPTED)
            total_add(&ready, MAX(slice.span.start - last.span.end, 0));
        last = slice;
    }
    GString *text = g_string_new(NULL);
    if (threads)
        g_string_printf(text, "%s ran for %s, and after preemption waited %s for a CPU",
                        figure_count(threads).text, figure_time((double)running).text,
                        figure_time((double)ready).text);
    return text;
}

// Of the process that held the most.
static GString *describe_peak(Query *query, const GArray *uses, MemoryHeap heap)
{
    GString *text = g_string_new(NULL);
    const HeapUse *use = NULL;
    for (size_t i = uses->len; i-- > 0;) {
        if (g_array_index(uses, HeapUse, i).heap == heap)
            use = &g_array_index(uses, HeapUse, i);
    }
    if (!use)
        return text;
    g_string_printf(text, "peak of %s", figure_bytes((double)use->peak).text);
    if (use->peak_reserved != NO_ID)
        g_string_append_printf(text, " (%s reserved)",
                               figure_bytes((double)use->peak_reserved).text);
    g_autoptr(StackScan) stacks = heap_stacks_new(query);
    g_autoptr(Groups) holders = heap_peak_holders(query, stacks, use, false);
    for (size_t i = 0; i < MIN(holders->all->len, MAX_HOLDERS); i++) {
        const Group *holder = holders->all->pdata[i];
        double share = (double)holder->total / (double)use->peak;
        if (share >= LEAST_SHARE)
            append_share(text, i, holder->key.name, share);
    }
    return text;
}

HostLines host_lines_read(Query *query)
{
    g_autoptr(GArray) heaps = heap_uses_read(query);
    return (HostLines){{
        {"Allocated", describe_peak(query, heaps, HEAP_DEVICE)},
        {"Tensors", describe_peak(query, heaps, HEAP_TENSORS)},
        {"CPU time", describe_samples(query, STACKS_OF_CPU_SAMPLES)},
        {"Python", describe_samples(query, STACKS_OF_BUSY_PYTHON_SAMPLES)},
        {"Threads", describe_threads(query)},
        {"OS calls", describe_waits(query)},
    }};
}

void host_lines_clear(HostLines *host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(host->lines); i++)
        g_string_free(host->lines[i].text, TRUE);
}

bool host_lines_are_empty(const HostLines *host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(host->lines); i++) {
        if (host->lines[i].text->len)
            return false;
    }
    return true;
}

void host_lines_print(FILE *out, const HostLines *host)
{
    if (!host_lines_are_empty(host))
        fputc('\n', out);
    for (size_t i = 0; i < G_N_ELEMENTS(host->lines); i++) {
        if (host->lines[i].text->len)
            print_paragraph(out, host->lines[i].label, host->lines[i].text->str);
    }
}
