// Where metrics come from. A source is read now and then, by one thread at a time.
#pragma once

#include "collect/metrics/meter.h"
#include "collect/topology.h"

typedef struct MetricSource MetricSource;
struct MetricSource {
    void (*read)(MetricSource *source, Meter *meter);
    // As recording starts, and before the last reading once it has stopped. May be NULL.
    void (*turn)(MetricSource *source, Meter *meter, bool is_on);
    void (*free)(MetricSource *source);
};

// A Hardware must outlive its source.

// CPU, memory and disk, from /proc and the job's cgroup.
MetricSource *host_source_new(void);
// The traffic and errors of the topology's ports.
MetricSource *network_source_new(const GPtrArray *topology);

// Clocks, power and the like, from NVML. With `wants_activity` also what gpu_counters_new would
// give, if gpu_state_has_activity.
MetricSource *gpu_state_new(const Hardware *gpu, bool wants_activity);
bool gpu_state_has_activity(const Hardware *gpu);

// Starts CUDA and CUPTI in this process, for these GPUs alone and with no context. Call it once,
// before any thread starts and before the environment is prepared for the program.
bool gpu_counters_set_up(const GPtrArray *gpus, GError **error);
// SM, tensor and DRAM activity, from PM sampling. It holds the GPU's counters until it is freed.
MetricSource *gpu_counters_new(const Hardware *gpu, uint64_t period_ns, GError **error);
// How often it must be read.
uint64_t gpu_counters_read_interval(uint64_t period_ns);
