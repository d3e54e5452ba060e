// What must be read in the order of time across all threads: memory, and counters.

#include "report/import/timeline.h"
#include "report/write/metrics.h"

#include <string.h>

void timeline_add_memory(Timeline *timeline, const Lane *lane, Event *change)
{
    change->table = TABLE_MEMORY_CHANGES;
    change->lane = lane->index;
    change->group = lane->process->stored->global_pid;
    change->duration = 0;
    sorter_add(timeline->memory, change);
}

int64_t timeline_metric(Timeline *timeline, const MetricName *metric)
{
    g_autofree char *key =
        g_strjoin("\n", metric->host, metric->scope, metric->device, metric->name, NULL);
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(timeline->metrics, key));
    if (id)
        return id;
    id = db_run(timeline->writer->db,
                "INSERT INTO asight_metrics VALUES (NULL, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET unit = unit RETURNING id",
                DB_TEXT(metric->host), DB_TEXT(metric->scope), DB_TEXT(metric->device),
                DB_TEXT(metric->name), DB_TEXT(metric->unit));
    timeline_count_name(timeline, key);
    timeline_count_lane(timeline);
    g_hash_table_insert(timeline->metrics, g_steal_pointer(&key), GSIZE_TO_POINTER(id));
    return id;
}

void timeline_add_sample(Timeline *timeline, int64_t metric, int64_t start, int64_t duration,
                         double value)
{
    Event sample = {.group = metric, .start = start, .duration = duration};
    memcpy(sample.values, &value, sizeof value);
    sorter_add(timeline->samples, &sample);
}

typedef struct {
    GHashTable *live; // By address: its allocation's id.
    GHashTable *held; // By heap and device.
    int64_t last_allocation;
} Ledger;

static void pair_with_allocation(Ledger *ledger, int64_t *values)
{
    if (values[MEMORY_ADDRESS] == DB_NULL || values[MEMORY_ALLOCATION] != DB_NULL)
        return;
    // A tensor can start where the block around it does.
    void *key =
        GSIZE_TO_POINTER((uint64_t)values[MEMORY_ADDRESS] * HEAP_COUNT + values[MEMORY_HEAP]);
    size_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(ledger->live, key));
    if (values[MEMORY_BYTES] >= 0)
        g_hash_table_insert(ledger->live, key, GSIZE_TO_POINTER(id = ++ledger->last_allocation));
    else
        g_hash_table_remove(ledger->live, key);
    values[MEMORY_ALLOCATION] = zero_as_null(id);
}

// Where the trace gives no totals, what was allocated before it began is not known.
static void count_held(Ledger *ledger, int64_t *values)
{
    if (values[MEMORY_HELD] != DB_NULL)
        return;
    void *key =
        GSIZE_TO_POINTER((uint64_t)values[MEMORY_DEVICE] * HEAP_COUNT + values[MEMORY_HEAP]);
    uint64_t held = GPOINTER_TO_SIZE(g_hash_table_lookup(ledger->held, key));
    values[MEMORY_HELD] = MAX((int64_t)(held + values[MEMORY_BYTES]), 0);
    g_hash_table_insert(ledger->held, key, GSIZE_TO_POINTER(values[MEMORY_HELD]));
}

void timeline_settle_memory(Timeline *timeline)
{
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    Ledger ledger = {live, held};
    int64_t group = 0;
    for (Event *change; (change = sorter_next(timeline->memory));) {
        if (change->group != group) {
            g_hash_table_remove_all(live);
            g_hash_table_remove_all(held);
        }
        group = change->group;
        pair_with_allocation(&ledger, change->values);
        count_held(&ledger, change->values);
        timeline_add(timeline, timeline->lanes->pdata[change->lane], change);
    }
}

// `next` is when the metric next changes, or the trace ends.
static void store_sample(Timeline *timeline, const Event *sample, int64_t next)
{
    ReportWriter *writer = timeline->writer;
    uint64_t zero = writer->origin - timeline->origin;
    int64_t start, end;
    if (!session_time(writer, sample->start < timeline->earliest ? 0 : zero + sample->start,
                      &start))
        return;
    end = sample->duration == DB_NULL ? MAX(next - timeline->origin, start + 1)
                                      : start + CLAMP(sample->duration, 0, MAX_SESSION_NS);
    double value;
    memcpy(&value, sample->values, sizeof value);
    metrics_add(writer->metrics, sample->group, start, MIN(end, MAX_SESSION_NS), value);
}

void timeline_store_samples(Timeline *timeline, int64_t end)
{
    Event last = {0};
    for (const Event *sample; (sample = sorter_next(timeline->samples)); last = *sample) {
        // Of two at one time, the later is the one that holds.
        if (last.group && (sample->group != last.group || sample->start != last.start))
            store_sample(timeline, &last, sample->group == last.group ? sample->start : end);
    }
    if (last.group)
        store_sample(timeline, &last, end);
    db_exec(timeline->writer->db,
            "UPDATE OR IGNORE asight_metrics SET host = coalesce((SELECT value FROM asight_meta "
            "WHERE name = 'host'), '') WHERE host = ''");
}
