// What changed in the step between two runs, and whether it is more than noise.
#pragma once

#include "report/analysis/analysis.h"

typedef enum {
    WITHIN_NOISE,
    SLOWER,
    FASTER,
} Verdict;

// Times are nanoseconds in one step.
typedef struct {
    const char *name;
    double old, new;
    double noise; // A change no larger than this could be chance.
    Verdict verdict;
    double old_count, new_count; // Of a kernel's launches.
    double idle_change;          // Of a range: the part of its change in which the GPU idles.
} Change;

typedef struct {
    const Analysis *old, *new;
    bool knows_noise; // Each run has several steps.
    Change median, mean, idle;
    Verdict verdict; // The median's, or the mean's if only that changed.
    // The changes in each of the next two sum to that of the mean.
    Change uses[USE_COUNT];
    GArray *ranges;  // Change, the largest first.
    GArray *kernels; // The same. Kernels that run side by side each count in full.
} Difference;

// `least_noise` is the share by which two runs of one program are expected to differ anyway.
bool difference_find(Difference *difference, const Analysis *old, const Analysis *new,
                     double least_noise, GError **error);
void difference_clear(Difference *difference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Difference, difference_clear)

// The use that moved furthest the way that the step did, or NULL if none is beyond its noise.
const Change *difference_main_use(const Difference *difference);
const Change *difference_main_change(const Difference *difference, const GArray *changes);
