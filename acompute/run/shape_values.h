// The metrics that follow from a launch's shape, its kernel's needs and the GPU.
#pragma once

#include "acompute/run/machine_code.h"
#include "report/compute/metrics.h"

// A metric with a reason is unavailable, whatever its cell holds.
typedef struct {
    Cell cells[KNOWN_METRIC_COUNT];
    const char *reasons[KNOWN_METRIC_COUNT];
} LaunchMetrics;

typedef struct {
    const uint32_t *grid, *block;
    uint32_t dynamic_shared;
    uint32_t barriers;
    uint32_t ptx_local; // What the PTX declares for each thread.
    KernelResources resources;
    uint32_t resident_blocks; // The driver's answer, or 0 to work it out.
} Shape;

void shape_describe(const Shape *shape, const Gpu *gpu, LaunchMetrics *metrics);
