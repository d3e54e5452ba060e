// Why sampled warps were not issuing.
#pragma once

#include "report/compute/reader.h"

typedef struct {
    const char *label; // As ncu has it.
    const char *doing; // Completes "The warp was ...".
} Stall;

// Over these instructions, with its share of their samples. NULL if they have none.
const Stall *stall_commonest(const Instruction *const *instructions, unsigned count, double *share);
