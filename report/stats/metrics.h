// What the metrics over time come to, within a query's time.
#pragma once

#include "report/stats/query.h"

// The texts are the report's, and are as in asight_metrics.
typedef struct {
    int64_t id;
    const char *host, *scope, *device, *name, *unit;
    int64_t gpu;  // Its id in the report, or NO_ID.
    int64_t time; // That its samples cover.
    double weighted_sum, minimum, maximum;
} MetricSummary;

// Of MetricSummary: those that have samples, with each device's together. Without a range filter
// it reads the zoom summaries, so its cost does not grow with the run.
GArray *metric_summaries_read(Query *query);
GArray *metric_summaries_within(const Query *query, Span time);

static inline double metric_mean(const MetricSummary *metric)
{
    return metric->weighted_sum / (double)metric->time;
}
