// Reports on the calls of cuBLAS, cuDNN and NCCL, with the GPU work that each launched.
#include "hgpti/stacks/records.h"
#include "report/stats/output.h"

enum {
    SUM_GPU_TIME,
    SUM_WORK_COUNT,
};

typedef struct {
    Call call;
    Group *group;
} LibraryCall;

static const char *library_name(int64_t library)
{
    return library == LIBRARY_BLAS          ? "cuBLAS"
           : library == LIBRARY_DNN         ? "cuDNN"
           : library == LIBRARY_COLLECTIVES ? "NCCL"
                                            : "";
}

// In the order of thread and start. An nsys export has only the tables for each library.
static GArray *read_calls(Query *query, Groups *groups)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(LibraryCall));
    g_autoptr(Rows) rows = report_select(
        query->report,
        "SELECT start, end, globalTid, nameId, %d FROM cublas_calls UNION ALL "
        "SELECT start, end, globalTid, nameId, %d FROM cudnn_calls UNION ALL "
        "SELECT start, end, globalTid, nameId, library FROM library_calls WHERE library = %d "
        "ORDER BY 3, 1",
        LIBRARY_BLAS, LIBRARY_DNN, LIBRARY_COLLECTIVES);
    while (report_next(query->report, rows)) {
        LibraryCall found = {{{sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)},
                              sqlite3_column_int64(rows, 2),
                              .name = report_string(query->report, rows, 3)}};
        Span span = found.call.span;
        if (span.start > span.end || !span_contains(ALL_TIME, span)) {
            query->notes.impossible_times++;
        } else if (query_has_call(query, &found.call)) {
            GroupKey key = {found.call.name, library_name(sqlite3_column_int64(rows, 4))};
            found.group = groups_add(groups, &key, span_length(span));
            g_array_append_val(calls, found);
        }
    }
    return calls;
}

static int compare_with_launch(const void *launch, const void *around)
{
    const Call *inner = launch, *outer = around;
    ORDER_BY(inner->thread, outer->thread);
    return inner->span.start < outer->span.start ? -1 : inner->span.start > outer->span.end;
}

static bool next_launched(Query *query, Rows *rows, const GArray *calls, Work *work, Group **group)
{
    while (calls->len && query_next_work(query, rows, work)) {
        const Call *launch = query_launch_of(query, work);
        const LibraryCall *call = launch ? bsearch(launch, calls->data, calls->len,
                                                   sizeof(LibraryCall), compare_with_launch)
                                         : NULL;
        if (call) {
            *group = call->group;
            return true;
        }
    }
    return false;
}

static void output_calls(Output *output, Groups *groups)
{
    g_ptr_array_sort(groups->all, group_compare_totals);
    for (size_t i = 0; i < groups->all->len; i++) {
        Group *group = groups->all->pdata[i];
        Row row = {0};
        row_set_group(&row, group);
        row.at[FIELD_PERCENT] = cell_ratio(100.0 * (double)group->total, (double)groups->total);
        row.at[FIELD_ACTIVE_TIME] = cell_integer(group->sums[SUM_GPU_TIME]);
        row.at[FIELD_WORK_COUNT] = cell_integer(group->sums[SUM_WORK_COUNT]);
        if (!output_row(output, &row))
            return;
    }
}

void fill_library_call_summary(Query *query, Output *output)
{
    g_autoptr(Groups) groups = groups_new();
    g_autoptr(GArray) calls = read_calls(query, groups);
    g_autoptr(Rows) rows = query_work(query, WORK_ANY);
    Group *group;
    for (Work work; next_launched(query, rows, calls, &work, &group);) {
        total_add(&group->sums[SUM_GPU_TIME], span_length(work.span));
        group->sums[SUM_WORK_COUNT]++;
    }
    output_calls(output, groups);
}

void fill_library_kernel_summary(Query *query, Output *output)
{
    g_autoptr(Groups) functions = groups_new();
    g_autoptr(Groups) kernels = groups_new();
    g_autoptr(GArray) calls = read_calls(query, functions);
    g_autoptr(Rows) rows = query_work(query, WORK_KERNEL);
    Group *function;
    for (Work work; next_launched(query, rows, calls, &work, &function);)
        groups_add(kernels, &(GroupKey){work.name, function->key.category, function->key.name},
                   span_length(work.span));
    output_calls(output, kernels);
}
