// When each rank enters collectives. One ends on all ranks at about the same moment, so the rank on
// which it is shortest came last. That needs no common clock.
#pragma once

#include "report/analysis/analysis.h"

typedef struct {
    const Lane *lane;
    double lateness; // Behind the mean of the others, less the times that it was ahead.
    int64_t matched, last_count;
    const Collective *worst; // NULL if it was never late.
    double worst_lateness;
} Arrivals;

// One for each of the Lanes, the latest first. It also sets their rank_wait.
GArray *arrivals_judge(const GPtrArray *lanes);

static inline const Collective *collective_at(const Lane *lane, size_t index)
{
    return &g_array_index(lane->collectives, Collective, index);
}

static inline bool is_between_two(const Collective *collective)
{
    return g_str_equal(collective->name, "Send") || g_str_equal(collective->name, "Recv");
}
