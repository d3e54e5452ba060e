// The time that each range or kernel takes in a step, with how much it varies from step to step.
#pragma once

#include "report/analysis/analysis.h"

typedef struct {
    const char *name;
    int64_t count; // Of kernels.
    Split split;
    double squares; // The sum over steps of the square of its time in each.
    // The step being added to.
    const LaneStep *step;
    double step_time;
} Series;

// Names to Series. They are told apart by address.
GHashTable *series_table_new(void);
// Add steps in order.
Series *series_add(GHashTable *table, const char *name, const LaneStep *step, Use use,
                   int64_t time);
// Adds one lane's finished table to a job's.
void series_merge(GHashTable *job, GHashTable *lane);
