#include "asys/overview_host.h"

#include "asys/overview_text.h"
#include "common/table_text.h"
#include "hgpti/stacks/records.h"
#include "report/stats/functions.h"
#include "report/stats/lines.h"
#include "report/stats/memory.h"
#include "report/stats/names.h"

enum {
    MAX_FUNCTIONS = 4,
    MAX_LINES = 3,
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

static GString *describe_sample_count(int64_t count, int64_t time, const char *when)
{
    GString *text = g_string_new(NULL);
    append_count(text, count, "sample", "samples");
    if (time)
        g_string_prepend(g_string_prepend(text, " in "), figure_time((double)time).text);
    return g_string_append(text, count ? when : "");
}

static GString *describe_cpu_samples(Query *query, const char *when)
{
    g_auto(FunctionUses) uses = function_uses_read(query, STACKS_OF_CPU_SAMPLES);
    GString *text = describe_sample_count(uses.all.count, uses.all.time, when);
    for (size_t i = 0; i < MIN(uses.functions->len, MAX_FUNCTIONS); i++) {
        const FunctionUse *use = &g_array_index(uses.functions, FunctionUse, i);
        double share = function_uses_share(&uses, use->self);
        g_autofree char *name = name_shorten_function(use->function.name);
        if (share >= LEAST_SHARE)
            append_share(text, i, name, share);
    }
    return text;
}

static GString *append_lines(GString *text, const LineUses *uses, bool names_thread)
{
    for (size_t i = 0; i < MIN(uses->lines->len, MAX_LINES); i++) {
        const LineUse *use = &g_array_index(uses->lines, LineUse, i);
        double share = (double)use->time / (double)MAX(uses->time, 1);
        if (share < LEAST_SHARE)
            break;
        append_share(text, i, use->name ? use->name : use->line, share);
        if (use->name && use->line)
            text_append_printable(g_string_append(text, " in "), use->line, NAME_WIDTH, "...");
        if (names_thread && use->thread_count == 1)
            g_string_append_printf(text, " on thread %" G_GINT64_FORMAT, tid_of(use->top_thread));
    }
    return text;
}

static GString *describe_python_samples(Query *query, const char *when)
{
    g_auto(LineUses) uses = line_uses_read(query, STACKS_OF_BUSY_PYTHON_SAMPLES, NULL, NULL);
    return append_lines(describe_sample_count(uses.count, uses.time, when), &uses, false);
}

// Idle pools wait all the time, so with no steps, the threads that matter are the first of these
// to have waits.
static const struct {
    const char *name, *condition;
} waiters[] = {
    {"the threads that call CUDA", "globalTid IN (SELECT globalTid FROM calls)"},
    {"main threads", "globalTid & 0xFFFFFF = globalTid >> 24 & 0xFFFFFF"},
    {"all threads", "true"},
};

static const char *choose_waiters(Report *report, const Steps *steps, GHashTable *threads)
{
    for (size_t i = 0; steps && i < steps->steady->len; i++)
        g_hash_table_add(threads, GSIZE_TO_POINTER(g_array_index(steps->steady, Step, i).thread));
    if (g_hash_table_size(threads))
        return "the threads that run them";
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

static bool is_of_waiter(void *threads, int64_t thread, bool is_own)
{
    return g_hash_table_contains(threads, GSIZE_TO_POINTER(thread));
}

// A worker that waits in the program's own code is not merely idle.
static bool is_of_worker(void *threads, int64_t thread, bool is_own)
{
    return is_own && !is_of_waiter(threads, thread, is_own);
}

static GString *describe_waits(Query *query, LineFilter *keeps, GHashTable *threads,
                               const char *when, const char *whose)
{
    GString *text = g_string_new(NULL);
    g_auto(LineUses) uses = line_uses_read(query, STACKS_OF_OS_CALLS, keeps, threads);
    if (uses.count)
        g_string_printf(text, "%s%s on %s", figure_time((double)uses.time).text, when, whose);
    return append_lines(text, &uses, keeps == is_of_worker);
}

static bool has_os_calls(Report *report)
{
    g_autoptr(Rows) rows = report_select(report, "SELECT 1 FROM os_calls");
    return report_next(report, rows);
}

// After a slice that ended in preemption, the thread was ready to run until its next.
static GString *describe_threads(Query *query, const char *when)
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
        g_string_printf(text, "%s ran for %s%s, and after preemption waited %s for a CPU",
                        figure_count(threads).text, figure_time((double)running).text, when,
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

HostLines host_lines_read(const Overview *overview)
{
    Query *query = overview->query;
    g_autoptr(GArray) heaps = heap_uses_read(query);
    Span time = steps_steady_time(overview->steps);
    Query steady = query_within(query, time);
    const char *when = span_contains(time, ALL_TIME) ? "" : " during the steps";
    g_autoptr(GHashTable) waiting = g_hash_table_new(NULL, NULL);
    const char *whose =
        has_os_calls(query->report) ? choose_waiters(query->report, overview->steps, waiting) : "";
    HostLines host = {{
        {"Allocated", describe_peak(query, heaps, HEAP_DEVICE)},
        {"Tensors", describe_peak(query, heaps, HEAP_TENSORS)},
        {"CPU time", describe_cpu_samples(&steady, when)},
        {"Python", describe_python_samples(&steady, when)},
        {"Threads", describe_threads(&steady, when)},
        {"OS calls", describe_waits(&steady, is_of_waiter, waiting, when, whose)},
        {"Workers", describe_waits(&steady, is_of_worker, waiting, "",
                                   "other threads, in OS calls from the program's own lines")},
    }};
    query->notes = steady.notes;
    return host;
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
