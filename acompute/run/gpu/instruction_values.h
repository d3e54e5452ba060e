// Makes metrics of one SASS instruction's counts, by the mnemonic that nvdisasm printed.
#pragma once

#include "acompute/gpu_agent/protocol.h"
#include "report/compute/metrics.h"

// Is given each value that is not 0.
typedef void CountSink(void *data, MetricId metric, uint64_t value);
void instruction_values(const char *text, const uint64_t counts[PATCH_COUNT], CountSink *sink,
                        void *data);

// Whether it can give that metric, and whether that takes the text.
bool instruction_values_give(MetricId metric, bool has_text);

// Such as "LDG". Newly allocated.
char *instruction_opcode(const char *text);
