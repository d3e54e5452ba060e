#include "report/write/metrics.h"

#include "report/write/state.h"

#include <float.h>
#include <math.h>

#define HOST "coalesce((SELECT value FROM asight_meta WHERE name = 'host'), '')"
// So that each metric is searched by its key, and no table is scanned.
#define OF_EACH_METRIC "metricId IN (SELECT id FROM asight_metrics) AND "

enum {
    FINEST_SHIFT = 28,
    NAME_PARTS = 4,
};

// What is not yet stored of one metric: its newest sample, and a part of that sample's bucket.
typedef struct {
    int64_t start;
    int64_t end; // Of the newest sample, stored or not.
    double value;
    int64_t total_duration; // 0: nothing is pending.
    double weighted_sum;
    double minimum;
    double maximum;
} Pending;

struct Metrics {
    Database *db;
    GHashTable *pending; // By id.
};

Metrics *metrics_new(Database *db)
{
    Metrics *metrics = g_new(Metrics, 1);
    *metrics = (Metrics){db, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return metrics;
}

void metrics_free(Metrics *metrics)
{
    if (!metrics)
        return;
    g_hash_table_unref(metrics->pending);
    g_free(metrics);
}

int64_t metrics_id(Metrics *metrics, const char *scope, const char *device, const char *name,
                   const char *unit)
{
    int64_t id = db_run(metrics->db,
                        "SELECT id FROM asight_metrics "
                        "WHERE (host, scope, device, name) = (" HOST ", ?, ?, ?)",
                        DB_TEXT(scope), DB_TEXT(device), DB_TEXT(name));
    if (id != DB_NULL)
        return id;
    return db_run(metrics->db,
                  "INSERT INTO asight_metrics VALUES (NULL, " HOST ", ?, ?, ?, ?) RETURNING id",
                  DB_TEXT(scope), DB_TEXT(device), DB_TEXT(name), DB_TEXT(unit));
}

static void store_sample(Database *db, int64_t id, const Pending *pending)
{
    db_run(db, "INSERT OR REPLACE INTO asight_metric_samples VALUES (?, ?, ?, ?)", DB_INT(id),
           DB_INT(pending->start), DB_INT(pending->end - pending->start), DB_REAL(pending->value));
}

static void store_all_of(void *id, void *data, void *db)
{
    Pending *pending = data;
    if (!pending->total_duration)
        return;
    store_sample(db, (int64_t)GPOINTER_TO_SIZE(id), pending);
    for (int shift = FINEST_SHIFT; shift <= ZOOM_COARSEST_SHIFT; shift += ZOOM_SHIFT_STEP) {
        db_run(db,
               "INSERT INTO asight_metric_zoom VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO "
               "UPDATE SET totalDuration = totalDuration + ?4, weightedSum = weightedSum + ?5, "
               "minimum = min(minimum, ?6), maximum = max(maximum, ?7)",
               DB_INT(GPOINTER_TO_SIZE(id)), DB_INT(shift), DB_INT(pending->start >> shift),
               DB_INT(pending->total_duration), DB_REAL(pending->weighted_sum),
               DB_REAL(pending->minimum), DB_REAL(pending->maximum));
    }
    pending->total_duration = 0;
}

static Pending *find_pending(Metrics *metrics, int64_t id)
{
    Pending *pending = g_hash_table_lookup(metrics->pending, GSIZE_TO_POINTER(id));
    if (!pending) {
        pending = g_new0(Pending, 1);
        pending->end = -MAX_SESSION_NS;
        g_hash_table_insert(metrics->pending, GSIZE_TO_POINTER(id), pending);
    }
    return pending;
}

void metrics_add(Metrics *metrics, int64_t id, int64_t start, int64_t end, double value)
{
    Pending *pending = find_pending(metrics, id);
    start = MAX(start, pending->end);
    // The bound keeps sums finite.
    if (start >= end || !(fabs(value) <= (double)FLT_MAX))
        return;
    if (start >> FINEST_SHIFT != pending->start >> FINEST_SHIFT)
        store_all_of(GSIZE_TO_POINTER(id), pending, metrics->db);
    // Many metrics hardly ever change, so equal neighbours share a row.
    if (!pending->total_duration) {
        *pending = (Pending){start, .minimum = value, .maximum = value};
    } else if (start != pending->end || value != pending->value) {
        store_sample(metrics->db, id, pending);
        pending->start = start;
    }
    pending->end = end;
    pending->value = value;
    pending->total_duration += end - start;
    pending->weighted_sum += value * (double)(end - start);
    pending->minimum = MIN(pending->minimum, value);
    pending->maximum = MAX(pending->maximum, value);
}

void metrics_add_record(ReportWriter *writer, const MetricRecord *record, RecordText *name)
{
    if (name->text && !name->cached_id) {
        g_auto(GStrv) parts = g_strsplit(name->text, METRIC_NAME_SEPARATOR, NAME_PARTS);
        if (g_strv_length(parts) == NAME_PARTS)
            name->cached_id = metrics_id(writer->metrics, parts[0], parts[1], parts[2], parts[3]);
    }
    int64_t start;
    int64_t end;
    if (name->cached_id > 0 && session_time(writer, record->start, &start) &&
        session_time(writer, record->end, &end))
        metrics_add(writer->metrics, name->cached_id, start, end, record->value);
}

void metrics_store_pending(Metrics *metrics)
{
    g_hash_table_foreach(metrics->pending, store_all_of, metrics->db);
}

void metrics_forget_before(Metrics *metrics, int64_t horizon)
{
    metrics_store_pending(metrics);
    db_run(metrics->db,
           "DELETE FROM asight_metric_samples "
           "WHERE " OF_EACH_METRIC "start < ?1 AND start + duration <= ?1",
           DB_INT(horizon));
    db_exec(metrics->db, "DELETE FROM asight_metric_zoom");
}

void metrics_extract(Database *db, int64_t ends_after, int64_t starts_before)
{
    db_exec(db, "INSERT INTO main.asight_metrics SELECT * FROM whole.asight_metrics;"
                "INSERT INTO main.asight_hardware SELECT * FROM whole.asight_hardware;"
                "INSERT INTO main.asight_hardware_links SELECT * FROM whole.asight_hardware_links");
    db_run(db,
           "INSERT INTO main.asight_metric_samples SELECT * FROM whole.asight_metric_samples "
           "WHERE " OF_EACH_METRIC "start + duration > ? AND start < ?",
           DB_INT(ends_after), DB_INT(starts_before));
    for (int shift = FINEST_SHIFT; shift <= ZOOM_COARSEST_SHIFT; shift += ZOOM_SHIFT_STEP) {
        db_run(db,
               "INSERT INTO main.asight_metric_zoom SELECT metricId, ?1, start >> ?1, "
               "sum(duration), sum(value * duration), min(value), max(value) "
               "FROM main.asight_metric_samples GROUP BY metricId, start >> ?1",
               DB_INT(shift));
    }
}

static DbValue if_known(int64_t number)
{
    return DB_INT(number < 0 ? DB_NULL : number);
}

void writer_describe_hardware(ReportWriter *writer, const HardwareFacts *facts)
{
    db_run(writer->db,
           "INSERT OR REPLACE INTO asight_hardware VALUES (" HOST ", ?, ?, ?, ?, ?, ?, ?, ?)",
           DB_TEXT(facts->device), DB_TEXT(facts->kind), if_known(facts->number),
           DB_TEXT(facts->model), DB_TEXT(facts->bus), if_known(facts->numa_node),
           DB_TEXT(facts->cpus), if_known(facts->speed));
}

void writer_describe_link(ReportWriter *writer, const char *device, const char *peer,
                          const char *path, int nvlinks)
{
    db_run(writer->db, "INSERT OR REPLACE INTO asight_hardware_links VALUES (" HOST ", ?, ?, ?, ?)",
           DB_TEXT(device), DB_TEXT(peer), DB_TEXT(path), DB_INT(nvlinks));
}
