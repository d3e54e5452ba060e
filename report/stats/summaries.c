// Reports that group one kind of event by name.
#include "report/stats/call_sites.h"
#include "report/stats/output.h"

#include <string.h>

static void output_groups(Output *output, Groups *groups)
{
    g_ptr_array_sort(groups->all, group_compare_totals);
    for (size_t i = 0; i < groups->all->len; i++) {
        Group *group = groups->all->pdata[i];
        Row row = {0};
        row_set_group(&row, group);
        row_set_shape(&row, group->key.grid, group->key.block);
        row.at[FIELD_PERCENT] = cell_ratio(100.0 * (double)group->total, (double)groups->total);
        if (!output_row(output, &row))
            return;
    }
}

static void summarise_calls(Query *query, Output *output, CallFlags flags)
{
    g_autoptr(Groups) groups = groups_new();
    g_autoptr(GHashTable) plain_names = g_hash_table_new(NULL, NULL);
    g_autoptr(Rows) rows = query_calls(query, flags);
    for (Call call; query_next_call(query, rows, &call);) {
        const char *name = g_hash_table_lookup(plain_names, call.name);
        if (!name) {
            name = call_plain_name(query->report, call.name);
            g_hash_table_insert(plain_names, (char *)call.name, (char *)name);
        }
        groups_add(groups, &(GroupKey){name}, span_length(call.span));
    }
    output_groups(output, groups);
}

void fill_call_summary(Query *query, Output *output)
{
    summarise_calls(query, output, CALLS_GPU);
}

void fill_os_call_summary(Query *query, Output *output)
{
    summarise_calls(query, output, CALLS_OS);
}

void fill_call_site_summary(Query *query, Output *output)
{
    g_autoptr(Groups) groups = call_sites_read(query, STACKS_OF_GPU_CALLS);
    output_groups(output, groups);
}

void fill_os_call_site_summary(Query *query, Output *output)
{
    g_autoptr(Groups) groups = call_sites_read(query, STACKS_OF_OS_CALLS);
    output_groups(output, groups);
}

// Detailed work is also grouped by its launch shape.
static void summarise_work(Query *query, Output *output, WorkFlags flags)
{
    g_autoptr(Groups) groups = groups_new();
    g_autoptr(Rows) rows = query_work(query, flags);
    for (Work work; query_next_work(query, rows, &work);) {
        GroupKey key = {work.name, work.kind == WORK_KERNEL ? "CUDA_KERNEL" : "MEMORY_OPER"};
        if (flags & WORK_DETAILED) {
            memcpy(key.grid, work.grid, sizeof key.grid);
            memcpy(key.block, work.block, sizeof key.block);
        }
        groups_add(groups, &key, span_length(work.span));
    }
    output_groups(output, groups);
}

void fill_kernel_summary(Query *query, Output *output)
{
    summarise_work(query, output, WORK_KERNEL);
}

void fill_kernel_shape_summary(Query *query, Output *output)
{
    summarise_work(query, output, WORK_KERNEL | WORK_DETAILED);
}

void fill_work_summary(Query *query, Output *output)
{
    summarise_work(query, output, WORK_KERNEL | WORK_MEMORY);
}

void fill_memory_time_summary(Query *query, Output *output)
{
    summarise_work(query, output, WORK_MEMORY);
}

void fill_memory_size_summary(Query *query, Output *output)
{
    g_autoptr(Groups) groups = groups_new();
    g_autoptr(Rows) rows = query_work(query, WORK_MEMORY);
    for (Work work; query_next_work(query, rows, &work);)
        groups_add(groups, &(GroupKey){work.name}, work.bytes);
    output_groups(output, groups);
}

static void summarise_ranges(Query *query, Output *output, bool push_pop, bool start_end)
{
    g_autoptr(Groups) groups = groups_new();
    g_autoptr(RangeScan) scan = range_scan_new(query->report, query->time);
    for (Range range; range_scan_next(scan, &range);) {
        if ((range.is_push_pop ? push_pop : start_end) && query_has_range(query, &range))
            groups_add(groups, &(GroupKey){range.label, range_style(&range)},
                       span_length(range.span));
    }
    output_groups(output, groups);
}

void fill_range_summary(Query *query, Output *output)
{
    summarise_ranges(query, output, true, true);
}

void fill_push_pop_summary(Query *query, Output *output)
{
    summarise_ranges(query, output, true, false);
}

void fill_start_end_summary(Query *query, Output *output)
{
    summarise_ranges(query, output, false, true);
}
