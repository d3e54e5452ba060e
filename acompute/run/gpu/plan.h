// Where each metric that was asked for comes from on a GPU.
#pragma once

#include "acompute/gpu_agent/protocol.h"
#include "acompute/run/run.h"
#include "report/compute/metrics.h"

typedef enum {
    SOURCE_COUNTERS = INSTRUMENT_COUNTERS,
    SOURCE_SAMPLES = INSTRUMENT_SAMPLES,
    SOURCE_PATCHES = INSTRUMENT_PATCHES,
    SOURCE_DRIVER,
    SOURCE_NONE, // Only the built-in device has it.
} MetricSource;

// NO_METRIC is one of the catalog's.
MetricSource metric_source(MetricId metric);

typedef struct {
    const char *name, *unit;
    MetricId id;
    MetricSource source;
    unsigned counter; // Its place among those of SOURCE_COUNTERS.
} PlannedMetric;

// Of PlannedMetric.
GArray *plan_metrics(const RunSettings *settings);
// Tells the agents what to collect.
bool plan_announce(const GArray *plan, const RunSettings *settings, GpuControl *control,
                   const char *folder, GError **error);
