// What we keep for each of the program's contexts. Callers hold the turn: see turn.h.
#pragma once

#include "acompute/gpu_agent/vendor.h"

typedef struct Counters Counters;

typedef struct Context {
    CUcontext handle;
    CUdevice gpu;
    const char *chip; // NULL if CUPTI cannot profile it.
    CUptiResult chip_result;
    CUevent drained;
    bool is_stuck;   // `drained` was not reached in time, and has not been since.
    bool is_untidy;  // An instrument was left in the middle of a pass.
    bool is_watched; // PC sampling is enabled, though it may not have the hardware.
    CUfunction reader;
    CUdeviceptr ballast;
    size_t ballast_size;
    Counters *counters;
    bool is_enabled[INSTRUMENT_COUNT];
    Obstacle obstacles[INSTRUMENT_COUNT]; // Why each cannot be used.
    uint64_t retry_ns;                    // When to ask again for hardware that was busy.
    Obstacle no_checkpoint;
    Checkpoint checkpoint; // Its context is NULL unless it is saved.
    struct Context *next;
} Context;

// For the current context, which may be older than we are. NULL when out of memory.
Context *context_for(CUcontext handle);
// Takes it off the list, or returns NULL. The caller frees it.
Context *context_take(CUcontext handle);
Context *context_first(void);

// Waits for all its work, but only for so long, and not at all for what an earlier wait gave up
// on. Gives CUDA_ERROR_NOT_READY then.
CUresult context_drain(Context *context, uint64_t patience_ns);
// Pushes the program's data out of L1 and L2, if the user wants that.
void context_flush_caches(Context *context);

uint64_t now_ns(void);
