// Cuts a lane's time into steps, and tells the warm-up and the outliers from the rest.
#pragma once

#include "report/analysis/launches.h"

// Sets source->leader, and the lane's steps but for their splits. Returns false if there are too
// many, and one stands for all.
bool boundaries_find(LaneSource *source, Lane *lane);

// LaneSteps from kernels that recur, or NULL.
GArray *repetition_find_steps(const LaneSource *source, const char **anchor);
