// The options of `asys profile` for metrics over time.
#pragma once

#include "collect/backend.h"
#include "collect/topology.h"

typedef struct {
    const char *gpus; // As given, or NULL for none.
    bool nics;
    bool host;
    int wants_counters;
    uint64_t counter_period; // Nanoseconds, or 0 when not given.
    uint64_t poll_period;
} MetricOptions;

extern const Choice metric_source_choices[];

OptionParser metric_parse_gpus;              // const char *
OptionParser metric_parse_counter_frequency; // uint64_t nanoseconds
OptionParser metric_parse_poll_frequency;    // The same.

// Fills in the defaults.
bool metric_options_settle(MetricOptions *options, GError **error);

// The topology's GPUs that the options name. `probe` is needed only for cuda-visible.
GPtrArray *metric_options_choose_gpus(const MetricOptions *options, const GPtrArray *topology,
                                      const DriverProbe *probe, GError **error);
