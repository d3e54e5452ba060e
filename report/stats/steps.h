// Finds the steps of a training or serving loop from its ranges.
#pragma once

#include "report/stats/range_tree.h"

typedef struct {
    Span span;
    int64_t thread;
    int64_t number; // That of its last range.
} Step;

typedef struct {
    const char *first_range, *last_range; // Equal unless a step is a run of several ranges.
    bool lie_between;                     // A step runs from one end of the range to the next.
    bool are_named;                       // By a name that says so, and not only by repeating.
    GArray *all;                          // Step, by thread and start.
    GArray *steady;                       // The same without the warm-up.
    int64_t thread_count;
    int64_t warm_up_count, warm_up_time;
    double median;
    int64_t tenth, ninetieth, slowest; // Percentiles and maximum of the steady steps.
} Steps;

// NULL if nothing repeats like a step. The tree should already have its work.
Steps *steps_find(const RangeTree *tree);
// From the first steady step to the last, since starting up can take longer than the work and
// would drown it. ALL_TIME if there are none; `steps` may be NULL.
Span steps_steady_time(const Steps *steps);
void steps_free(Steps *steps);
