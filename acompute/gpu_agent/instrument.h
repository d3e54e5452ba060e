// The three ways of measuring a kernel, each of which takes passes of its own.
#pragma once

#include "acompute/gpu_agent/context.h"
#include "acompute/gpu_agent/schedule.h"

typedef struct {
    uint64_t id;
    Progress progress;
    uint64_t rough_ns; // How long the host waited for the kernel.
    uint8_t *image;    // The range profiler's counts so far, or NULL.
    size_t image_size;
    bool has_had[MOST_PASSES];
    uint64_t waited_at, waits; // See counters_would_wait.
} Measurement;

// All but `abandon` are called with the GPU idle.
typedef struct {
    CUptiResult (*enable)(Context *context);
    void (*disable)(Context *context);
    CUptiResult (*begin)(Context *context, Measurement *measurement);
    // Records what it found, if that was its last pass.
    CUptiResult (*end)(Context *context, Measurement *measurement);
    // In place of `end`, while the kernel still runs. May be NULL.
    void (*abandon)(Context *context);
} Instrument;

extern const Instrument counters_instrument, samples_instrument, patches_instrument;

// 0 unless they worked when last tried.
uint32_t counters_passes(const Context *context);
// Whether to let this launch go by, since the pass that is due is one that it has had.
bool counters_would_wait(const Context *context, Measurement *measurement);

// Sampling never learns of a kernel that the program first launches while it is disabled, so once
// it has been used it stays enabled, without the hardware. But no kernel can be patched meanwhile.
void samples_watch(Context *context);
void samples_stop_watching(Context *context);
