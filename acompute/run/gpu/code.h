// Writes measured kernels' SASS and PTX to the report, and finds their instructions.
#pragma once

#include "acompute/run/gpu/reader.h"
#include "report/compute/writer.h"

typedef struct {
    int64_t id;
    ComputeInstruction row; // Its text is empty without nvdisasm.
} SassInstruction;

typedef struct {
    int64_t ptx;       // The code's id, or 0 where the cubin does not hold its PTX.
    int64_t ptx_local; // What that declares for each thread, or -1.
    int barriers;      // One more than the highest that the SASS names, or -1.
} KernelCode;

typedef struct GpuCode GpuCode;

GpuCode *gpu_code_new(const MeasurementReader *reader, ComputeWriter *writer);
void gpu_code_free(GpuCode *code);
// From now on it does not run nvdisasm.
void gpu_code_hurry(GpuCode *code);

KernelCode gpu_code_kernel(GpuCode *code, uint32_t cubin, const char *kernel);
// NULL if the place is not in a cubin that came.
const SassInstruction *gpu_code_instruction(GpuCode *code, const Place *place);
