// A tile is what one source looks like over one stretch of time at one scale, as in a map. It has
// a bounded number of boxes however many events it stands for, so drawing costs follow pixels.
#pragma once

#include "report/view/scanner.h"

enum {
    TILE_CELL_BITS = 8,
    TILE_CELLS = 1 << TILE_CELL_BITS,
    MAX_LANES = 96, // Deeper events share the last.
};

// Exactly one field is set.
typedef struct {
    const Series *series;
    const Track *projected; // A stream, for the ranges over its work.
    const Curve *curve;
} Source;

// A cell is 2^shift ns long, and the tile starts at cell number index * TILE_CELLS.
typedef struct {
    Source source;
    int64_t shift, index;
} TileKey;

// One event, or the short ones that start in one cell.
typedef struct {
    Entry entry; // The longest of those that match the filter, or else of all.
    Span span;
    int64_t count;
    float coverage; // The share of the span that they fill.
    uint8_t lane;
    bool matches;
    bool is_inferred;
    bool is_summary; // Some of its events were counted and not read, so the entry is only a sample.
    bool is_gap;     // What a thread did between two slices. The entry is the first of them.
} Box;

// NAN where nothing was measured.
typedef struct {
    float low, high;
} Level;

typedef struct {
    TileKey key;
    GArray *boxes; // Box, by part, lane and start. NULL for a curve.
    Level *levels; // A curve's, for each cell.
    uint8_t lanes[PART_COUNT];
    // For the cache.
    unsigned filter_number;
    uint64_t last_use;
} Tile;

Span tile_span(TileKey key);
Tile *tile_build(Scanner *scanner, TileKey key, Matcher *filter);
void tile_free(Tile *tile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tile, tile_free)
size_t tile_size(const Tile *tile);
