// What happens around a chosen launch. The caller holds the turn from one call to the other.
#pragma once

#include "acompute/agent/ranges.h"
#include "acompute/gpu_agent/launch.h"

typedef struct {
    Launch launch;
    CUcontext context;
    uint32_t context_id, stream_id;
    uint64_t correlation;
    uint64_t shape; // A hash of the kernel, its grid, its block and its shared memory.
    // The same with its stream and the thread's last kernel. One shape may serve several sizes of
    // problem, but seldom after the same kernel.
    uint64_t setting;
    bool is_follower; // The filters refused it, but it can finish a measurement that they chose.
    const OpenRanges *ranges;
    Obstacle obstacle; // To touching the GPU at all.
} Chosen;

void measure_before(const Chosen *chosen);
void measure_after(CUresult launch_result);
// The context is about to be destroyed.
void measure_forget(CUcontext handle);
