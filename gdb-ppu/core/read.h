// Reads a core dump, of which nothing is trusted.
#pragma once

#include "binary/cursor.h"
#include "gdb-ppu/agent/scene.h"

typedef struct {
    uint64_t address, size;
    const uint8_t *bytes; // NULL for a range, which holds zeros but for the pieces that follow it.
} Piece;

typedef struct {
    Scene scene;
    bool is_lightweight;
    Arena arena;
    ArenaList modules; // Of Shadow *.
    ArenaList blocks;  // Of SceneBlock.
    ArenaList pieces;
    ArenaTable variables;
} Core;

// The file must outlive the core, which must be cleared even after a failure.
bool core_read(Core *core, Cursor file, Problem *problem);
void core_clear(Core *core);
