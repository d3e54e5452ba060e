// Special registers, and the other values that a warp is given before it starts.
#pragma once

#include "runtime/exec/block.h"

typedef struct {
    uint32_t number; // Its place in the table.
    Width width;
    bool changes; // While a thread runs, so that run_special must read it.
} SpecialInfo;

bool special_find(const char *name, SpecialInfo *info);

// For %ctaid, else -1.
int special_block_axis(uint32_t number);

// Sets all but the block's index.
void givens_set(Warp *warp);
void givens_reload_parameters(Warp *warp);
