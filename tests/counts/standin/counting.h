// Adds what acu needs to the stand-in driver and CUPTI of tests/standin. Each kernel adds 1 to the
// device's one word of memory. The counters take 3 passes, and each metric's value is the grid's
// width, or NAN unless one kernel and width had them all. As in CUPTI, a session takes its passes
// in order, and those of different rounds do not add up.
//
//   STANDIN_PROFILER_ERROR=CODE    the range profiler and the SASS metrics fail with it
//   STANDIN_NO_CHECKPOINT=1        memory cannot be saved
#pragma once

#include "tests/standin/tool.h"

extern bool standin_is_in_pass; // Then a kernel called stuck never ends, and large is refused.
extern uint64_t standin_memory;
extern Activity standin_last_kernel;
extern unsigned standin_kernel_count;
