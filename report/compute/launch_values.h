// Stores the values of launches. A launch that repeats an earlier one, as in a training loop, gets
// rows only for what differs.
#pragma once

#include "report/compute/writer.h"
#include "report/write/database.h"

typedef struct LaunchValues LaunchValues;

LaunchValues *launch_values_new(Database *db);
void launch_values_free(LaunchValues *values); // Accepts NULL.

// `instruction` is 0 for a value of the whole launch.
void launch_values_add(LaunchValues *values, int64_t instruction, const ComputeValue *value);
// Writes what was added since the last call. Returns the launch that this one repeats, or DB_NULL.
int64_t launch_values_store(LaunchValues *values, int64_t launch, int64_t function);

DbValue db_cell(Cell cell);
// Stores those of the whole launch as they are.
void launch_values_store_changes(LaunchValues *values, int64_t launch);
