// Times launches from their activity records, which need no counters and no waiting.
#pragma once

#include <stdbool.h>

// From the launch that is being made. False if it cannot be traced.
bool timing_begin(void);
bool timing_is_on(void);
// Records the durations of those that have ended.
void timing_flush(void);
// Tracing adds instructions to kernels, so this comes before any pass, with the GPU idle.
void timing_end(void);
