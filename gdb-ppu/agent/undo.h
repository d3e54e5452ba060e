// Copies of global memory from before a launch first wrote it, a chunk at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNDO_LIMIT_MIB 2048

// All zero is an empty one.
typedef struct {
    struct SavedRegion *regions; // The most recently used first.
    uint8_t *bytes;
    size_t used;
} Undo;

// Gives the range around the bytes that needs no more saving. False when there is no more room.
bool undo_save(Undo *undo, uint64_t address, uint64_t size, uint64_t saved[2]);
void undo_restore(const Undo *undo);
// Whether `test` holds for the start of any region that has been written.
bool undo_has_region(const Undo *undo, bool (*test)(uint64_t address));
void undo_clear(Undo *undo);
