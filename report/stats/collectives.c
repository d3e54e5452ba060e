// Reports on collectives, timed by their work on the GPU.
#include "report/stats/output.h"

#include <string.h>

// What a summary's key keeps in its `grid`.
enum {
    KEY_BYTES,
    KEY_RANK_COUNT,
    KEY_HAS_WORK,
};

typedef struct {
    Call call;
    int64_t communicator, rank, rank_count, sequence, peer, bytes;
    const char *data_type, *reduction;
    uint32_t first_of_group; // The calls of a group share one kernel.
    // These are set in the first of a group.
    int64_t group_size, group_bytes;
    Work work;
} Collective;

static GArray *read_calls(Query *query)
{
    Report *report = query->report;
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Collective));
    g_autoptr(Rows) rows = report_select(
        report, "SELECT start, end, globalTid, correlationId, nameId, communicator, rank, "
                "rankCount, sequence, peer, bytes, dataTypeId, reductionId FROM collectives "
                "ORDER BY start");
    while (report_next(report, rows)) {
        Collective found = {
            {{sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)},
             sqlite3_column_int64(rows, 2),
             column_id(rows, 3),
             .name = report_string(report, rows, 4)},
            column_id(rows, 5),
            column_id(rows, 6),
            column_id(rows, 7),
            column_id(rows, 8),
            column_id(rows, 9),
            column_id(rows, 10),
            report_string(report, rows, 11),
            report_string(report, rows, 12),
            all->len,
        };
        if (found.call.span.start <= found.call.span.end &&
            span_contains(ALL_TIME, found.call.span))
            g_array_append_val(all, found);
        else
            query->notes.impossible_times++;
    }
    return all;
}

static GArray *read_collectives(Query *query)
{
    GArray *all = read_calls(query);
    Collective *items = (Collective *)all->data;
    g_autoptr(Pairs) positions = pairs_new();
    for (uint32_t i = 0; i < all->len; i++) {
        if (items[i].call.correlation > 0)
            pairs_add(positions, process_of(items[i].call.thread), items[i].call.correlation, i);
    }
    for (Collective *item = items; item < items + all->len; item++) {
        pairs_find(positions, process_of(item->call.thread), item->call.correlation,
                   &item->first_of_group);
        items[item->first_of_group].group_size++;
        total_add(&items[item->first_of_group].group_bytes, MAX(item->bytes, 0));
    }
    // The selection's time is for the calls, whose work may come later.
    g_autoptr(Rows) rows = work_select(query->report, WORK_ANY, query->naming, ALL_TIME);
    uint32_t first;
    for (Work work; all->len && query_next_work(query, rows, &work);) {
        if (pairs_find(positions, work.process, work.correlation, &first))
            items[first].work = work;
    }
    return all;
}

static const Collective *group_of(const GArray *all, const Collective *item)
{
    return &g_array_index(all, Collective, item->first_of_group);
}

static bool is_selected(const Query *query, const Collective *item, const Collective *group)
{
    return query_has_call(query, &item->call) && (group->work.kind || !query->selection.gpus);
}

static int64_t share_of_time(const Collective *item, const Collective *group)
{
    double share = group->group_bytes ? (double)MAX(item->bytes, 0) / (double)group->group_bytes
                                      : 1.0 / (double)group->group_size;
    return (int64_t)(share * (double)span_length(group->work.span) + 0.5);
}

// How much of the buffer crosses a link, so that the result compares with the link's speed.
static double bus_factor(const char *operation, int64_t rank_count)
{
    static const char *const of_parts[] = {"AllGather", "ReduceScatter", "AlltoAll",
                                           "Gather",    "Scatter",       NULL};
    double others = (double)(rank_count - 1) / (double)rank_count;
    if (strcmp(operation, "AllReduce") == 0)
        return 2 * others;
    return g_strv_contains(of_parts, operation) ? others : 1;
}

static Cell cell_name(const char *text)
{
    return *text ? cell_text(text) : (Cell){CELL_MISSING};
}

static Cell cell_communicator(Report *report, int64_t communicator)
{
    g_autofree char *text = g_strdup_printf("%016" G_GINT64_MODIFIER "x", communicator);
    return cell_name(communicator == NO_ID ? "" : report_intern(report, text));
}

static void set_times(Row *row, Group *group, int64_t all_time)
{
    const GroupKey *key = &group->key;
    row_set_group(row, group);
    row->at[FIELD_PERCENT] = cell_ratio(100.0 * (double)group->total, (double)all_time);
    double median = row->at[FIELD_MEDIAN].real;
    if (median > 0 && key->grid[KEY_BYTES] > 0 && key->grid[KEY_RANK_COUNT] > 1)
        row->at[FIELD_THROUGHPUT] =
            cell_real((double)key->grid[KEY_BYTES] *
                          bus_factor(key->name, key->grid[KEY_RANK_COUNT]) / median,
                      3);
}

void fill_collective_summary(Query *query, Output *output)
{
    g_autoptr(GArray) all = read_collectives(query);
    g_autoptr(Groups) groups = groups_new();
    for (size_t i = 0; i < all->len; i++) {
        const Collective *item = &g_array_index(all, Collective, i), *group = group_of(all, item);
        GroupKey key = {item->call.name, item->data_type, .thread = item->communicator,
                        .grid = {item->bytes, item->rank_count, group->work.kind != 0}};
        if (is_selected(query, item, group))
            groups_add(groups, &key, share_of_time(item, group));
    }
    g_ptr_array_sort(groups->all, group_compare_totals);
    for (size_t i = 0; i < groups->all->len; i++) {
        Group *group = groups->all->pdata[i];
        Row row = {0};
        if (group->key.grid[KEY_HAS_WORK])
            set_times(&row, group, groups->total);
        row.at[FIELD_NAME] = cell_text(group->key.name);
        row.at[FIELD_COUNT] = cell_integer(group->values->len);
        row.at[FIELD_CATEGORY] = cell_name(group->key.category);
        row.at[FIELD_BYTES] = cell_id(group->key.grid[KEY_BYTES]);
        row.at[FIELD_RANK_COUNT] = cell_id(group->key.grid[KEY_RANK_COUNT]);
        row.at[FIELD_COMMUNICATOR] = cell_communicator(query->report, group->key.thread);
        if (!output_row(output, &row))
            return;
    }
}

void fill_collective_trace(Query *query, Output *output)
{
    g_autoptr(GArray) all = read_collectives(query);
    for (size_t i = 0; i < all->len; i++) {
        const Collective *item = &g_array_index(all, Collective, i), *group = group_of(all, item);
        if (!is_selected(query, item, group))
            continue;
        Row row = {0};
        row.at[FIELD_CALL_START] = cell_integer(item->call.span.start);
        if (group->work.kind) {
            row_set_span(&row, group->work.span);
            row.at[FIELD_GPU] = cell_id(group->work.gpu);
            row.at[FIELD_NAME] = cell_text(group->work.name);
        }
        row_set_thread(&row, item->call.thread);
        row.at[FIELD_COMMUNICATOR] = cell_communicator(query->report, item->communicator);
        row.at[FIELD_RANK] = cell_id(item->rank);
        row.at[FIELD_RANK_COUNT] = cell_id(item->rank_count);
        row.at[FIELD_SEQUENCE] = cell_id(item->sequence);
        row.at[FIELD_CALL_NAME] = cell_text(item->call.name);
        row.at[FIELD_PEER] = cell_id(item->peer);
        row.at[FIELD_BYTES] = cell_id(item->bytes);
        row.at[FIELD_CATEGORY] = cell_name(item->data_type);
        row.at[FIELD_REDUCTION] = cell_name(item->reduction);
        if (!output_row(output, &row))
            return;
    }
}
