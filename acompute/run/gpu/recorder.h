// Writes measurements to the report.
#pragma once

#include "acompute/run/gpu/code.h"
#include "acompute/run/gpu/devices.h"
#include "acompute/run/gpu/plan.h"

typedef struct {
    const RunSettings *settings;
    const GArray *plan;
    ComputeWriter *writer;
    Devices *devices;
    GpuCode *code;
} GpuRecorder;

// `why_not` says for each instrument why it gave nothing, if it did not.
void gpu_record(const GpuRecorder *recorder, const Measured *measured,
                char *const why_not[INSTRUMENT_COUNT]);
