// How many of a launch's blocks one multiprocessor holds at once, and what limits that.
#pragma once

#include "report/compute/gpus.h"

typedef struct {
    uint32_t threads;
    uint32_t registers; // Of each thread.
    uint32_t barriers;
    uint64_t shared; // Static and dynamic.
} BlockNeeds;

// A resource that the block does not use allows as many as `by_slots`.
typedef struct {
    uint32_t by_slots, by_warps, by_registers, by_shared, by_barriers;
    uint32_t blocks; // The least of those. 0 if the GPU could not launch it.
    uint32_t warps;
} Occupancy;

Occupancy occupancy_of(const Multiprocessor *multiprocessor, BlockNeeds needs);
