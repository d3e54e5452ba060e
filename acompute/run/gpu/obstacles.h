// Puts into words why a kernel was not measured, and what to do about it.
#pragma once

#include "acompute/gpu_agent/protocol.h"

// For a value that is unavailable. Newly allocated.
char *obstacle_reason(Obstacle obstacle);
// What the user should be told the first time, or NULL. Newly allocated.
char *obstacle_advice(Obstacle obstacle, const char *kernel, double timeout_seconds);

// The advice for counters that are forbidden, if the driver's settings show that they are; or NULL.
char *obstacle_foreseen(void);
