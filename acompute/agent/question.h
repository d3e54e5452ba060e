// Asks the front end which launches to measure, on either back end.
#pragma once

#include "acompute/agent/agent.h"
#include "acompute/agent/ranges.h"

// Sets `control`, and returns acu's folder. NULL if acu did not start this process.
const char *question_start(void);

// `ranges` may be NULL.
bool question_ask(const char *kernel, const OpenRanges *ranges, Origin origin);
