#include "report/import/collectives.h"
#include "report/merge/source.h"

// A group's calls share one kernel, and a graph launch has a kernel for each of its calls.
#define IN_LAUNCH                                                                                  \
    "count(*) OVER (PARTITION BY globalPid, correlationId) AS count, "                             \
    "row_number() OVER (PARTITION BY globalPid, correlationId ORDER BY e.start, e.id) AS place "

static const char ends_of_kernels[] =
    "WITH k AS MATERIALIZED (SELECT globalPid, deviceId, correlationId, start + duration AS end, "
    "duration, " IN_LAUNCH
    "FROM main.asight_kernels e CROSS JOIN main.asight_tracks t ON t.id = track "
    "WHERE shape IN (" COLLECTIVE_SHAPES ")), "
    "c AS MATERIALIZED (SELECT e.*, globalPid, " IN_LAUNCH
    "FROM main.asight_collectives e CROSS JOIN main.asight_tracks t ON t.id = track WHERE "
    "rankCount IS NOT 1) "
    "SELECT end, globalPid + coalesce(deviceId, 0), nameId, c.id, communicator, sequence, bytes, "
    "rank, peer, "
    "iif(c.duration > 0, c.start, NULL), globalPid, k.duration "
    "FROM c JOIN k USING (globalPid, correlationId) "
    "WHERE k.count = 1 OR k.count = c.count AND k.place = c.place ORDER BY 2, 1";

// Replays are not numbered, so they get channels of their own.
static const char ends_of_replays[] =
    "SELECT k.start + k.duration, globalPid + coalesce(deviceId, 0), nameId, NULL, ~communicator, "
    "NULL, "
    "bytes, rank, peer, NULL, globalPid, k.duration FROM main.asight_kernels k CROSS JOIN "
    "main.asight_tracks t "
    "ON t.id = track "
    "JOIN (SELECT *, min(sequence) FROM main.asight_graph_node_collectives WHERE rankCount IS NOT "
    "1 "
    "GROUP BY globalPid, graphNodeId) USING (globalPid, graphNodeId) "
    "WHERE EXISTS (SELECT 1 FROM main.asight_graph_collectives) ORDER BY 2, 1";

// Gloo's work is on the CPU, and its range lasts until that is done.
static const char ends_of_ranges[] =
    "SELECT start + duration, globalPid, textId, NULL, 0, NULL, NULL, NULL, NULL, start, "
    "globalPid, duration "
    "FROM main.asight_ranges CROSS JOIN main.asight_tracks t ON t.id = track WHERE duration >= 0 "
    "AND textId IN "
    "(SELECT id FROM strings WHERE value IN ('gloo:all_reduce', 'gloo:all_gather', "
    "'gloo:barrier')) "
    "ORDER BY 2, 1";

enum {
    END_TIME,
    END_LANE,
    END_NAME,
    END_EVENT,
    END_COMMUNICATOR,
    END_SEQUENCE,
    END_BYTES,
    END_RANK,
    END_PEER,
    END_LAUNCH_TIME,
    END_PROCESS,
    END_DURATION,
};

// A root, or a sender, can be done before the others have come.
static const char *const one_sided[] = {"Broadcast", "Reduce", "Gather", "Scatter",
                                        "Send",      "Recv",   NULL};

static uint64_t mix(uint64_t hash, int64_t value)
{
    return (hash ^ (uint64_t)value) * UINT64_C(0x9E3779B97F4A7C15) + 1;
}

// Returns its channel's key. What one rank sends to another is a channel of its own.
static int64_t read_mark(Report *report, Rows *rows, Mark *mark)
{
    const char *name = report_string(report, rows, END_NAME);
    bool is_send = g_str_equal(name, "Send"), is_pairwise = is_send || g_str_equal(name, "Recv");
    // The parts of an all-to-all can differ in size.
    int64_t bytes = g_str_equal(name, "AlltoAll") ? 0 : db_column(rows, END_BYTES);
    *mark = (Mark){db_column(rows, END_TIME),
                   CLAMP(db_column(rows, END_DURATION), 0, MAX_SESSION_NS),
                   db_column(rows, END_EVENT),
                   db_column(rows, END_SEQUENCE),
                   DB_NULL,
                   mix(is_pairwise ? 0 : g_str_hash(name), bytes),
                   !g_strv_contains(one_sided, name)};
    uint64_t key = db_column(rows, END_COMMUNICATOR);
    if (is_pairwise)
        key = mix(mix(key, db_column(rows, is_send ? END_RANK : END_PEER)),
                  db_column(rows, is_send ? END_PEER : END_RANK));
    return (int64_t)key;
}

typedef struct {
    int64_t process, start, end, number;
} Step;

// By process and start.
static GArray *read_steps(Report *report)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(Step));
    g_autoptr(Rows) rows = report_select(
        report, "SELECT globalPid, start, start + duration, CAST(substr(value, 14) AS INTEGER) "
                "FROM main.asight_ranges CROSS JOIN main.asight_tracks t ON t.id = track "
                "CROSS JOIN strings s ON s.id = textId WHERE textId IN "
                "(SELECT id FROM strings WHERE value GLOB 'ProfilerStep#*') ORDER BY 1, 2");
    while (report_next(report, rows)) {
        Step step = {db_column(rows, 0), db_column(rows, 1), db_column(rows, 2),
                     db_column(rows, 3)};
        g_array_append_val(steps, step);
    }
    return steps;
}

static int compare_with_step(const void *key, const void *element)
{
    const Step *launch = key, *step = element;
    if (launch->process != step->process)
        return launch->process < step->process ? -1 : 1;
    return launch->start < step->start ? -1 : launch->start >= step->end;
}

static int64_t step_of(const GArray *steps, Rows *rows)
{
    Step launch = {db_column(rows, END_PROCESS), db_column(rows, END_LAUNCH_TIME)};
    const Step *step =
        steps->len ? bsearch(&launch, steps->data, steps->len, sizeof launch, compare_with_step)
                   : NULL;
    return step ? step->number : DB_NULL;
}

static void add_marks(Report *report, const char *sql, GPtrArray *channels, bool *has_one_lane)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lanes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) steps = NULL;
    g_autoptr(Rows) rows = report_select(report, "%s", sql);
    report_allow_long_query(report);
    while (report_next(report, rows)) {
        Mark mark;
        int64_t key = read_mark(report, rows, &mark);
        if (mark.end <= -MAX_SESSION_NS || mark.end >= MAX_SESSION_NS)
            continue;
        void *lane = GSIZE_TO_POINTER(db_column(rows, END_LANE));
        Channel *channel = g_hash_table_lookup(by_key, GSIZE_TO_POINTER(key));
        if (!channel) {
            g_ptr_array_add(channels, channel = channel_new(key));
            g_hash_table_insert(by_key, GSIZE_TO_POINTER(key), channel);
            g_hash_table_insert(lanes, channel, lane);
        }
        // The ranks of one input share its clock, so the first speaks for them all.
        if (g_hash_table_lookup(lanes, channel) != lane) {
            *has_one_lane = false;
            continue;
        }
        if (mark.sequence == DB_NULL) {
            steps = steps ? steps : read_steps(report);
            mark.step = step_of(steps, rows);
        }
        channel->is_numbered &= mark.sequence != DB_NULL;
        g_array_append_val(channel->marks, mark);
    }
}

GPtrArray *channels_read(Report *report, bool *has_one_lane)
{
    GPtrArray *channels = g_ptr_array_new_with_free_func(channel_free);
    *has_one_lane = true;
    if (report_has_table(report, "asight_collectives"))
        add_marks(report, ends_of_kernels, channels, has_one_lane);
    if (report_has_table(report, "asight_graph_collectives"))
        add_marks(report, ends_of_replays, channels, has_one_lane);
    g_autoptr(Rows) gloo = report_select(report, "SELECT 1 FROM strings WHERE value GLOB 'gloo:*'");
    if (!channels->len && report_next(report, gloo))
        add_marks(report, ends_of_ranges, channels, has_one_lane);
    return channels;
}
