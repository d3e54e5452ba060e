// Weighs a launch's counts against a GPU's peak rates, to tell which unit is asked for most and how
// much a change could save. It orders findings; it is too rough to be shown as a time. A GPU's
// counters tell how busy each unit really was.
#pragma once

#include "report/compute/reader.h"

enum {
    WARP_SIZE = 32,
    SECTOR_BYTES = 32,
    SECTORS_PER_LINE = 4,
    // About 2 microseconds, which even an empty kernel takes.
    LAUNCH_CYCLES = 4000,
    SHORT_CYCLES = 3 * LAUNCH_CYCLES,
};

// The first four compute, and the rest are memory.
typedef enum {
    UNIT_ISSUE,
    UNIT_FLOAT,
    UNIT_DOUBLE,
    UNIT_TENSOR,
    UNIT_L1,
    UNIT_L2,
    UNIT_DRAM,
    UNIT_ATOMIC, // Updates of one sector take turns, wherever they come from.
    UNIT_COUNT,
} Unit;

// The cycles that each unit needs, with the work spread evenly over the whole GPU.
typedef struct {
    double of[UNIT_COUNT];
    // A GPU measures those. Savings are still worked out from counts, as parts of these.
    double counted[UNIT_COUNT];
    double elapsed;  // 0 unless it was measured.
    double crowding; // Then, all multiprocessors over those that had a block.
} Demand;

// What demand_of_launch needs. Ends with NO_METRIC.
extern const MetricId demand_needs[];
// And what it needs of a GPU.
extern const MetricId demand_counters[];
// Each is NAN where the launch lacks one of those.
Demand demand_of_launch(const Launch *launch);
// Whether global atomics have more bytes than their sectors could hold, so that lanes share
// addresses.
bool demand_atomics_meet(const Launch *launch);
// The cycles that this many global updates queue for, even if spread over all that was written.
double demand_of_updates(const Launch *launch, double updates);

Unit demand_busiest(const Demand *demand);
// Units overlap, though not perfectly.
double demand_cycles(const Demand *demand);
// The share of those cycles that goes with `saving`.
double demand_gain(const Demand *demand, const Demand *saving);

// How many times longer the multiprocessors work since the grid leaves some short of warps...
double demand_grid_factor(const Launch *launch);
// ...or since its last blocks run while the rest of the GPU waits.
double demand_tail_factor(const Launch *launch);
// The share of the launch that goes with such a factor, given that starting a kernel has a cost.
double demand_shape_gain(const Demand *demand, double factor);

// What to rank launches by: the measured duration, or else cycles by this model. NAN if neither.
double launch_weight(const Launch *launch);

// On a GPU, a PTX metric stands for its counterpart. The number is NAN unless the value is one.
static inline const Value *launch_reading(const Launch *launch, MetricId metric)
{
    MetricId counterpart =
        launch_is_from_gpu(launch) && launch->values[metric].cell.type == CELL_MISSING
            ? metric_counterpart(metric)
            : NO_METRIC;
    return &launch->values[counterpart == NO_METRIC ? metric : counterpart];
}

static inline double launch_number(const Launch *launch, MetricId metric)
{
    return value_number(launch_reading(launch, metric));
}
