#include "report/stats/memory.h"

#include "hgpti/stacks/records.h"
#include "report/stats/call_sites.h"
#include "report/stats/output.h"

#include <string.h>

#define NO_STACK "[no stack]"
#define CHANGES                                                                                    \
    "SELECT start, globalTid, heap, deviceId, (SELECT gpuId FROM devices d WHERE d.globalPid = "   \
    "m.globalPid AND cudaId = deviceId), bytes, reserved, held, source, address, stackId "         \
    "FROM memory_changes m "

enum {
    COLUMN_TIME,
    COLUMN_THREAD,
    COLUMN_HEAP,
    COLUMN_DEVICE,
    COLUMN_GPU,
    COLUMN_BYTES,
    COLUMN_RESERVED,
    COLUMN_HELD,
    COLUMN_SOURCE,
    COLUMN_ADDRESS,
    COLUMN_STACK,
};

const char *heap_name(int64_t heap)
{
    static const char *const names[HEAP_COUNT] = {"Device", "Pinned", "Managed", "PyTorch"};
    return heap >= 0 && heap < HEAP_COUNT ? names[heap] : "";
}

static const char *source_name(int64_t source)
{
    static const char *const names[] = {"Plain", "Pool", "Virtual", "Registered", "Array"};
    return source >= 0 && source < (int64_t)G_N_ELEMENTS(names) ? names[source] : "";
}

static bool is_selected(const Query *query, Rows *rows)
{
    int64_t time = sqlite3_column_int64(rows, COLUMN_TIME);
    return query_has_call(query,
                          &(Call){{time, time}, sqlite3_column_int64(rows, COLUMN_THREAD)}) &&
           selection_has_id(query->selection.gpus, column_id(rows, COLUMN_GPU));
}

static void count_change(HeapUse *use, Rows *rows, int64_t before, int64_t after)
{
    int64_t time = sqlite3_column_int64(rows, COLUMN_TIME);
    // A selection can begin with a free, and then has its peak just before.
    if (MAX(before, after) > use->peak) {
        use->peak = MAX(before, after);
        use->peak_time = after < before && time > INT64_MIN ? time - 1 : time;
    }
    use->peak_reserved = MAX(use->peak_reserved, column_id(rows, COLUMN_RESERVED));
    use->held_at_end = after;
    ++*(after < before ? &use->frees : &use->allocations);
}

static int compare_uses(const void *left, const void *right)
{
    const HeapUse *a = left, *b = right;
    ORDER_BY(b->peak, a->peak);
    return 0;
}

// It adds up the changes, since `held` of those from before a cut counts what the report lacks.
GArray *heap_uses_read(Query *query)
{
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(HeapUse));
    g_autoptr(Rows) rows =
        report_select(query->report, CHANGES "ORDER BY globalPid, heap, deviceId, start");
    HeapUse use = {.process = NO_ID};
    int64_t held = 0;
    while (report_next(query->report, rows)) {
        HeapUse fresh = {process_of(sqlite3_column_int64(rows, COLUMN_THREAD)),
                         column_id(rows, COLUMN_HEAP), column_id(rows, COLUMN_DEVICE),
                         column_id(rows, COLUMN_GPU), .peak_reserved = NO_ID};
        if (memcmp(&fresh, &use, offsetof(HeapUse, gpu)) != 0) {
            if (use.peak)
                g_array_append_val(uses, use);
            use = fresh;
            held = 0;
        }
        int64_t before = held;
        total_add(&held, sqlite3_column_int64(rows, COLUMN_BYTES));
        if (is_selected(query, rows))
            count_change(&use, rows, before, held);
    }
    if (use.peak)
        g_array_append_val(uses, use);
    g_array_sort(uses, compare_uses);
    return uses;
}

StackScan *heap_stacks_new(Query *query)
{
    return stack_scan_new(query, STACKS_OF_GPU_CALLS);
}

static const char *holder_of(Query *query, StackScan *stacks, GHashTable *known, int64_t stack,
                             bool by_stack)
{
    const char *text = g_hash_table_lookup(known, GSIZE_TO_POINTER(stack));
    if (!text) {
        const StackNode *node = stack_scan_find(stacks, stack);
        text = node ? call_site_describe(query->report, node, !by_stack) : NO_STACK;
        g_hash_table_insert(known, GSIZE_TO_POINTER(stack), (char *)text);
    }
    return text;
}

Groups *heap_peak_holders(Query *query, StackScan *stacks, const HeapUse *use, bool by_stack)
{
    Groups *groups = groups_new();
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(Rows) rows =
        report_select(query->report,
                      "SELECT max(stackId), max(bytes) FROM memory_changes WHERE globalPid = %lld "
                      "AND heap = %lld "
                      "AND coalesce(deviceId, -1) = %lld AND start <= %lld GROUP BY allocationId "
                      "HAVING min(bytes) > 0",
                      (long long)use->process, (long long)use->heap, (long long)use->device,
                      (long long)use->peak_time);
    while (report_next(query->report, rows))
        groups_add(groups,
                   &(GroupKey){holder_of(query, stacks, known, column_id(rows, 0), by_stack)},
                   MAX(sqlite3_column_int64(rows, 1), 0));
    g_ptr_array_sort(groups->all, group_compare_totals);
    return groups;
}

static void set_heap(Row *row, int64_t process, int64_t gpu, int64_t heap)
{
    row->at[FIELD_PID] = cell_integer(pid_of(process));
    row->at[FIELD_GPU] = cell_id(gpu);
    row->at[FIELD_CATEGORY] = cell_text(heap_name(heap));
}

void fill_memory_usage_summary(Query *query, Output *output)
{
    g_autoptr(GArray) uses = heap_uses_read(query);
    for (size_t i = 0; i < uses->len; i++) {
        const HeapUse *use = &g_array_index(uses, HeapUse, i);
        Row row = {0};
        set_heap(&row, use->process, use->gpu, use->heap);
        row.at[FIELD_MAX] = cell_integer(use->peak);
        row.at[FIELD_START] = cell_integer(use->peak_time);
        row.at[FIELD_RESERVED] = cell_id(use->peak_reserved);
        row.at[FIELD_HELD] = cell_integer(use->held_at_end);
        row.at[FIELD_COUNT] = cell_integer(use->allocations);
        row.at[FIELD_FREE_COUNT] = cell_integer(use->frees);
        if (!output_row(output, &row))
            return;
    }
}

static void summarise_peaks(Query *query, Output *output, bool by_stack)
{
    g_autoptr(GArray) uses = heap_uses_read(query);
    g_autoptr(StackScan) stacks = heap_stacks_new(query);
    for (size_t i = 0; i < uses->len; i++) {
        const HeapUse *use = &g_array_index(uses, HeapUse, i);
        g_autoptr(Groups) holders = heap_peak_holders(query, stacks, use, by_stack);
        for (size_t j = 0; j < holders->all->len; j++) {
            Group *holder = holders->all->pdata[j];
            Row row = {0};
            row_set_group(&row, holder);
            set_heap(&row, use->process, use->gpu, use->heap);
            row.at[FIELD_PERCENT] = cell_ratio(100.0 * (double)holder->total, (double)use->peak);
            if (!output_row(output, &row))
                return;
        }
    }
}

void fill_memory_peak_summary(Query *query, Output *output)
{
    summarise_peaks(query, output, false);
}

void fill_memory_peak_stack_summary(Query *query, Output *output)
{
    summarise_peaks(query, output, true);
}

void fill_memory_usage_trace(Query *query, Output *output)
{
    g_autoptr(StackScan) stacks = heap_stacks_new(query);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(Rows) rows = report_select(query->report, CHANGES "ORDER BY start");
    while (report_next(query->report, rows)) {
        if (!is_selected(query, rows))
            continue;
        int64_t thread = sqlite3_column_int64(rows, COLUMN_THREAD);
        int64_t bytes = sqlite3_column_int64(rows, COLUMN_BYTES);
        char address[sizeof "0x" + 16];
        snprintf(address, sizeof address, "0x%llx", sqlite3_column_int64(rows, COLUMN_ADDRESS));
        Row row = {0};
        set_heap(&row, thread, column_id(rows, COLUMN_GPU), column_id(rows, COLUMN_HEAP));
        row_set_thread(&row, thread);
        row.at[FIELD_START] = cell_integer(sqlite3_column_int64(rows, COLUMN_TIME));
        row.at[FIELD_BYTES] = cell_integer(bytes);
        row.at[FIELD_HELD] = cell_id(column_id(rows, COLUMN_HELD));
        row.at[FIELD_RESERVED] = cell_id(column_id(rows, COLUMN_RESERVED));
        row.at[FIELD_SOURCE_MEMORY] = cell_text(source_name(column_id(rows, COLUMN_SOURCE)));
        row.at[FIELD_ADDRESS] = cell_text(address);
        if (bytes > 0)
            row.at[FIELD_NAME] =
                cell_text(holder_of(query, stacks, known, column_id(rows, COLUMN_STACK), false));
        if (!output_row(output, &row))
            return;
    }
}
