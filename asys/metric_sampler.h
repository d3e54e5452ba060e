// Metrics over time for one run, read from outside the program. Each source has a thread, so that
// a slow card or a hung GPU holds up no other.
#pragma once

#include "asys/metric_options.h"
#include "collect/session_folder.h"
#include "report/write/writer.h"

typedef struct MetricSampler MetricSampler;

// Call it before any thread starts, and before the environment is prepared for the program.
MetricSampler *metric_sampler_new(const MetricOptions *options, const DriverProbe *probe,
                                  GError **error);
// Stores the topology, and says what cannot be measured.
void metric_sampler_describe(const MetricSampler *sampler, ReportWriter *writer);
void metric_sampler_start(MetricSampler *sampler, const SessionFolder *folder);
// Hands over the last samples, once recording has ended, and frees it. Accepts NULL.
void metric_sampler_finish(MetricSampler *sampler);

// Says which GPU metrics work here, in a newly allocated text. False when some do not.
bool metric_sampler_try_gpus(char **text);
