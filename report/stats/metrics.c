// Reports of metrics over time, and of the hardware that they are about.
#include "report/stats/metrics.h"

#include "report/stats/output.h"

#include <math.h>

#define SAMPLES "SELECT start, duration, value, metricId FROM metric_samples"
#define OF_ONE " WHERE metricId = %lld AND "

enum {
    FINEST_SHIFT = 28,
    SHIFT_STEP = 4,
    COARSEST_SHIFT = 36,
    DECIMALS = 1,
};

static GArray *read_metrics(Query *query)
{
    Report *report = query->report;
    GArray *metrics = g_array_new(FALSE, FALSE, sizeof(MetricSummary));
    g_autoptr(Rows) rows = report_select(
        report, "SELECT m.id, m.host, scope, m.device, m.name, unit, "
                "(SELECT id FROM gpus WHERE uuid = m.device) AS gpu FROM metrics AS m "
                "ORDER BY m.host, scope, gpu IS NULL, gpu, m.device, m.name");
    while (report_next(report, rows)) {
        MetricSummary metric = {
            sqlite3_column_int64(rows, 0),
            report_text(report, rows, 1),
            report_text(report, rows, 2),
            report_text(report, rows, 3),
            report_text(report, rows, 4),
            report_text(report, rows, 5),
            sqlite3_column_type(rows, 6) == SQLITE_NULL ? NO_ID : sqlite3_column_int64(rows, 6),
            .minimum = INFINITY,
            .maximum = -INFINITY,
        };
        if (selection_has_id(query->selection.gpus, metric.gpu))
            g_array_append_val(metrics, metric);
    }
    return metrics;
}

static GHashTable *index_metrics(const GArray *metrics)
{
    GHashTable *by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < metrics->len; i++) {
        MetricSummary *metric = &g_array_index(metrics, MetricSummary, i);
        g_hash_table_insert(by_id, &metric->id, metric);
    }
    return by_id;
}

// Gives the span of a row of SAMPLES, and returns how much of it is selected.
static int64_t selected_time(Query *query, Rows *rows, Span *span)
{
    int64_t start = sqlite3_column_int64(rows, 0);
    int64_t duration = sqlite3_column_int64(rows, 1);
    if (start < -TIME_LIMIT || start > TIME_LIMIT || duration < 0 || duration > TIME_LIMIT) {
        query->notes.impossible_times++;
        return 0;
    }
    *span = (Span){start, start + duration};
    Span part = {MAX(span->start, query->time.start), MIN(span->end, query->time.end)};
    if (part.start >= part.end)
        return 0;
    return query->range_spans ? spans_overlap(query->range_spans, part) : span_length(part);
}

static void include(MetricSummary *metric, int64_t time, double weighted_sum, double minimum,
                    double maximum)
{
    if (time <= 0)
        return;
    total_add(&metric->time, time);
    metric->weighted_sum += weighted_sum;
    metric->minimum = MIN(metric->minimum, minimum);
    metric->maximum = MAX(metric->maximum, maximum);
}

static void include_sample(Query *query, Rows *rows, MetricSummary *metric)
{
    Span span;
    int64_t time = selected_time(query, rows, &span);
    double value = sqlite3_column_double(rows, 2);
    include(metric, time, value * (double)time, value, value);
}

static void scan_all_samples(Query *query, GArray *metrics)
{
    g_autoptr(GHashTable) by_id = index_metrics(metrics);
    g_autoptr(Rows) rows = report_select(query->report, SAMPLES);
    while (report_next(query->report, rows)) {
        MetricSummary *metric =
            g_hash_table_lookup(by_id, &(int64_t){sqlite3_column_int64(rows, 3)});
        if (metric)
            include_sample(query, rows, metric);
    }
}

// Includes the samples that start in `starts`, by the widest buckets that fit inside it.
static void cover(Query *query, MetricSummary *metric, Span starts, int shift)
{
    if (starts.start >= starts.end)
        return;
    long long id = metric->id;
    if (shift < FINEST_SHIFT) {
        g_autoptr(Rows) rows =
            report_select(query->report, SAMPLES OF_ONE "start >= %lld AND start < %lld", id,
                          (long long)starts.start, (long long)starts.end);
        while (report_next(query->report, rows))
            include_sample(query, rows, metric);
        return;
    }
    int64_t width = INT64_C(1) << shift;
    long long first = (starts.start + width - 1) >> shift, end = starts.end >> shift;
    if (first >= end) {
        cover(query, metric, starts, shift - SHIFT_STEP);
        return;
    }
    g_autoptr(Rows) rows =
        report_select(query->report,
                      "SELECT totalDuration, weightedSum, minimum, maximum FROM metric_zoom" OF_ONE
                      "shift = %d AND bucket >= %lld AND bucket < %lld",
                      id, shift, first, end);
    while (report_next(query->report, rows))
        include(metric, sqlite3_column_int64(rows, 0), sqlite3_column_double(rows, 1),
                sqlite3_column_double(rows, 2), sqlite3_column_double(rows, 3));
    cover(query, metric, (Span){starts.start, first * width}, shift - SHIFT_STEP);
    cover(query, metric, (Span){end * width, starts.end}, shift - SHIFT_STEP);
}

// Includes the last sample that starts in `starts`, and returns its start, or else the span's.
static int64_t include_last(Query *query, MetricSummary *metric, Span starts)
{
    g_autoptr(Rows) rows = report_select(
        query->report, SAMPLES OF_ONE "start >= %lld AND start < %lld ORDER BY start DESC LIMIT 1",
        (long long)metric->id, (long long)starts.start, (long long)starts.end);
    if (!report_next(query->report, rows))
        return starts.start;
    include_sample(query, rows, metric);
    return CLAMP(sqlite3_column_int64(rows, 0), starts.start, starts.end);
}

static bool has_zoom(Report *report)
{
    g_autoptr(Rows) rows = report_select(report, "SELECT 1 FROM metric_zoom");
    return report_is_native(report) && report_next(report, rows);
}

GArray *metric_summaries_read(Query *query)
{
    GArray *metrics = read_metrics(query);
    if (query->range_spans || !has_zoom(query->report)) {
        scan_all_samples(query, metrics);
    } else {
        // Samples do not overlap, so only one can reach over each end of the time.
        for (size_t i = 0; i < metrics->len; i++) {
            MetricSummary *metric = &g_array_index(metrics, MetricSummary, i);
            include_last(query, metric, (Span){-TIME_LIMIT, query->time.start});
            int64_t last = include_last(query, metric, query->time);
            cover(query, metric, (Span){query->time.start, last}, COARSEST_SHIFT);
        }
    }
    for (size_t i = metrics->len; i-- > 0;) {
        if (!g_array_index(metrics, MetricSummary, i).time)
            g_array_remove_index(metrics, i);
    }
    return metrics;
}

GArray *metric_summaries_within(const Query *query, Span time)
{
    Query narrowed = query_within(query, time);
    return metric_summaries_read(&narrowed);
}

static void row_set_metric(Row *row, const MetricSummary *metric)
{
    row->at[FIELD_HOST] = cell_text(metric->host);
    row->at[FIELD_CATEGORY] = cell_text(metric->scope);
    row->at[FIELD_GPU] = cell_id(metric->gpu);
    row->at[FIELD_DEVICE] = cell_text(*metric->device ? metric->device : NULL);
    row->at[FIELD_NAME] = cell_text(metric->name);
    row->at[FIELD_UNIT] = cell_text(metric->unit);
}

void fill_metric_summary(Query *query, Output *output)
{
    g_autoptr(GArray) metrics = metric_summaries_read(query);
    for (size_t i = 0; i < metrics->len; i++) {
        const MetricSummary *metric = &g_array_index(metrics, MetricSummary, i);
        Row row = {0};
        row_set_metric(&row, metric);
        row.at[FIELD_MEAN] = cell_real(metric_mean(metric), DECIMALS);
        row.at[FIELD_MIN] = cell_real(metric->minimum, DECIMALS);
        row.at[FIELD_MAX] = cell_real(metric->maximum, DECIMALS);
        row.at[FIELD_DURATION] = cell_integer(metric->time);
        if (!output_row(output, &row))
            return;
    }
}

void fill_metric_trace(Query *query, Output *output)
{
    g_autoptr(GArray) metrics = read_metrics(query);
    g_autoptr(GHashTable) by_id = index_metrics(metrics);
    g_autoptr(Rows) rows = report_select(
        query->report, SAMPLES " WHERE start < %lld AND start + duration > %lld ORDER BY start, 4",
        (long long)query->time.end, (long long)query->time.start);
    while (report_next(query->report, rows)) {
        const MetricSummary *metric =
            g_hash_table_lookup(by_id, &(int64_t){sqlite3_column_int64(rows, 3)});
        Span span;
        if (!metric || !selected_time(query, rows, &span))
            continue;
        Row row = {0};
        row_set_metric(&row, metric);
        row_set_span(&row, span);
        row.at[FIELD_MEAN] = cell_real(sqlite3_column_double(rows, 2), 2);
        if (!output_row(output, &row))
            return;
    }
}

static void output_query(Query *query, Output *output, const char *sql, const Field *fields)
{
    g_autoptr(Rows) rows = report_select(query->report, "%s", sql);
    while (report_next(query->report, rows)) {
        Row row = {0};
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            row.at[fields[i]] = sqlite3_column_type(rows, i) == SQLITE_INTEGER
                                    ? cell_integer(sqlite3_column_int64(rows, i))
                                    : cell_text((const char *)sqlite3_column_text(rows, i));
        if (!output_row(output, &row))
            return;
    }
}

void fill_hardware(Query *query, Output *output)
{
    output_query(query, output,
                 "SELECT host, kind, (SELECT id FROM gpus WHERE uuid = device), number, device, "
                 "model, busLocation, numaNode, cpus, speed FROM hardware "
                 "ORDER BY host, kind, number, length(device), device",
                 (Field[]){FIELD_HOST, FIELD_CATEGORY, FIELD_GPU, FIELD_GPU_NUMBER, FIELD_DEVICE,
                           FIELD_NAME, FIELD_BUS, FIELD_NUMA_NODE, FIELD_CPUS, FIELD_THROUGHPUT});
}

void fill_hardware_links(Query *query, Output *output)
{
    output_query(query, output,
                 "SELECT l.host, coalesce('GPU ' || a.number, l.device), "
                 "coalesce('GPU ' || b.number, l.peer), path, nvlinks FROM hardware_links AS l "
                 "LEFT JOIN hardware AS a ON (a.host, a.device) = (l.host, l.device) "
                 "LEFT JOIN hardware AS b ON (b.host, b.device) = (l.host, l.peer) "
                 "ORDER BY l.host, a.number, b.kind, b.number, length(l.peer), l.peer",
                 (Field[]){FIELD_HOST, FIELD_DEVICE, FIELD_NAME, FIELD_CATEGORY, FIELD_COUNT});
}
