// Makes metrics of what an agent counted.
#pragma once

#include "acompute/run/builtin/reader.h"
#include "acompute/run/shape_values.h"

// Is given each of an instruction's values that is not 0. `reason` is as above.
typedef void InstructionSink(void *data, const CountedInstruction *instruction,
                             BuiltinMetric metric, int64_t value, const char *reason);

// Fills in what follows from the counts.
void values_from_counts(const CountedLaunch *launch, LaunchMetrics *metrics, InstructionSink *sink,
                        void *data);
// Fills in the rest, which follows from the launch's shape and the GPU.
void values_from_shape(const CountedLaunch *launch, const Gpu *gpu, LaunchMetrics *metrics);
