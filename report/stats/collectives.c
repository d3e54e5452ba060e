// Reports on collectives, timed by their work on the GPU.
#include "report/stats/output.h"

#include <math.h>
#include <string.h>

// What a summary's key keeps in its `grid`.
enum {
    KEY_BYTES,
    KEY_RANK_COUNT,
    KEY_HAS_WORK,
};

#define FACTS                                                                                      \
    "nameId, communicator, rank, rankCount, sequence, peer, bytes, dataTypeId, reductionId"

typedef struct {
    Call call; // Of a replay, the graph's launch.
    int64_t communicator, rank, rank_count, sequence, peer, bytes;
    const char *data_type, *reduction;
    int64_t link; // The correlation id or graph node of its work, which a group's calls share.
    double share; // Of that work's time.
    bool has_work;
    Span work_span;
    int64_t gpu, graph_node;
    const char *work_name;
} Collective;

// In the order of process and link, with each group's first position in `groups`.
static GArray *read_rows(Query *query, const char *source, Pairs *groups)
{
    Report *report = query->report;
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Collective));
    g_autoptr(Rows) rows =
        report_select(report,
                      "SELECT *, coalesce(max(bytes, 0) / total(max(bytes, 0)) OVER one_group, "
                      "1.0 / count(*) OVER one_group) FROM (SELECT %s) WINDOW one_group AS "
                      "(PARTITION BY thread >> 24, link) "
                      "ORDER BY thread >> 24, link, start, sequence",
                      source);
    while (report_next(report, rows)) {
        Collective found = {
            {{sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)},
             sqlite3_column_int64(rows, 2),
             .name = report_string(report, rows, 4)},
            column_id(rows, 5),
            column_id(rows, 6),
            column_id(rows, 7),
            column_id(rows, 8),
            column_id(rows, 9),
            column_id(rows, 10),
            report_string(report, rows, 11),
            report_string(report, rows, 12),
            column_id(rows, 3),
            sqlite3_column_double(rows, 13),
        };
        Span span = found.call.span;
        if (span.start > span.end || !span_contains(ALL_TIME, span)) {
            query->notes.impossible_times++;
            continue;
        }
        if (found.link > 0)
            pairs_add(groups, process_of(found.call.thread), found.link, all->len);
        g_array_append_val(all, found);
    }
    return all;
}

// The next of the group that has this link, or NULL.
static Collective *next_in_group(GArray *all, uint32_t *position, int64_t process, int64_t link)
{
    Collective *item = *position < all->len ? &g_array_index(all, Collective, (*position)++) : NULL;
    return item && item->link == link && process_of(item->call.thread) == process ? item : NULL;
}

static void set_work(Collective *item, const Work *work)
{
    item->has_work = true;
    item->work_span = work->span;
    item->gpu = work->gpu;
    item->graph_node = work->graph_node;
    item->work_name = work->name;
}

static void add_replay(Query *query, GArray *replays, Collective item, const Work *work)
{
    const Call *launch = query_launch_of(query, work);
    item.call.span = launch ? launch->span : work->span;
    item.call.thread = launch ? launch->thread : work->process;
    set_work(&item, work);
    g_array_append_val(replays, item);
}

static int compare_collectives(const void *left, const void *right)
{
    const Collective *a = left, *b = right;
    ORDER_BY(a->call.span.start, b->call.span.start);
    ORDER_BY(a->work_span.start, b->work_span.start);
    return 0;
}

static GArray *read_collectives(Query *query)
{
    g_autoptr(Pairs) by_correlation = pairs_new();
    g_autoptr(Pairs) by_node = pairs_new();
    GArray *called = read_rows(
        query, "start, end, globalTid AS thread, correlationId AS link, " FACTS " FROM collectives",
        by_correlation);
    g_autoptr(GArray) captured = read_rows(
        query,
        "0 AS start, 0, globalPid AS thread, graphNodeId AS link, " FACTS " FROM graph_collectives",
        by_node);
    g_autoptr(GArray) replays = g_array_new(FALSE, FALSE, sizeof(Collective));
    // The selection's time is for the calls, whose work may come later.
    g_autoptr(Rows) rows = work_select(query->report, WORK_ANY, query->naming, ALL_TIME);
    for (Work work; called->len + captured->len && query_next_work(query, rows, &work);) {
        uint32_t position;
        Collective *item;
        if (pairs_find(by_correlation, work.process, work.correlation, &position)) {
            while ((item = next_in_group(called, &position, work.process, work.correlation)))
                set_work(item, &work);
        } else if (pairs_find(by_node, work.process, work.graph_node, &position)) {
            while ((item = next_in_group(captured, &position, work.process, work.graph_node)))
                add_replay(query, replays, *item, &work);
        }
    }
    g_array_append_vals(called, replays->data, replays->len);
    g_array_sort(called, compare_collectives);
    return called;
}

static bool is_selected(const Query *query, const Collective *item)
{
    return query_has_call(query, &item->call) && (item->has_work || !query->selection.gpus);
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
        const Collective *item = &g_array_index(all, Collective, i);
        GroupKey key = {item->call.name, item->data_type, .thread = item->communicator,
                        .grid = {item->bytes, item->rank_count, item->has_work}};
        if (is_selected(query, item))
            groups_add(groups, &key, llround(item->share * (double)span_length(item->work_span)));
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
        const Collective *item = &g_array_index(all, Collective, i);
        if (!is_selected(query, item))
            continue;
        Row row = {0};
        row.at[FIELD_CALL_START] = cell_integer(item->call.span.start);
        if (item->has_work) {
            row_set_span(&row, item->work_span);
            row.at[FIELD_GPU] = cell_id(item->gpu);
            row.at[FIELD_NAME] = cell_text(item->work_name);
            row.at[FIELD_GRAPH_NODE] = cell_id(item->graph_node);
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
