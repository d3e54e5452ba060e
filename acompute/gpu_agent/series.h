// Finds the measurement that a launch adds to, where one takes several launches.
#pragma once

#include "acompute/gpu_agent/instrument.h"

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

// Keeps the folder's path.
void series_start(const char *folder);

// `likeness` is a hash of what makes launches alike. Each gives NULL if it cannot be kept. A new
// measurement has taken no launches.

Measurement *series_alone(void);
// The one that earlier like launches left unfinished.
Measurement *series_rotating(uint64_t likeness);
bool series_is_open(uint64_t likeness);
// Unlike the others, it may be called without the turn.
bool series_any_is_open(void);
// The one for the like launch at the same position in each earlier run. It may have ended.
Measurement *series_across_runs(uint64_t likeness);

// After each launch. Frees it, or keeps it for the next.
void series_put_back(Measurement *measurement);
