// A breakpoint's condition, worked out in the device for a warp at a time. GDB still evaluates it
// for each lane that gets through, so a filter need only never hold back one that GDB would stop.
#pragma once

#include "gdb-ppu/agent/agent.h"
#include "gdb-ppu/shadow/shadow.h"

typedef struct Filter Filter;

// Takes as many of the terms that && joins as it understands. NULL when out of memory.
Filter *filter_create(const char *condition, const HggcLaunch *launch,
                      const HggcInstruction *instruction, const Routine *routine);
void filter_destroy(Filter *filter); // Accepts NULL.

// `is_exact` says whether the condition is known to hold in all that it returns.
uint32_t filter_lanes(const Filter *filter, const HggcEvent *event, uint32_t lanes, bool *is_exact);
