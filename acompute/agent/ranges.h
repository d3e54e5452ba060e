// The program's open NVTX and HGTX ranges, when the agent is their injection library.
#pragma once

#include <stdio.h>

typedef struct {
    size_t size;
    char text[]; // As in a Question.
} OpenRanges;

// The process's started ranges, and then those that this thread has pushed. The result lasts for
// ever. NULL if there are none.
const OpenRanges *ranges_open_here(void);
// As a report names them. Accepts NULL.
void ranges_print(const OpenRanges *ranges, FILE *out);
