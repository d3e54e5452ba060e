// One picture of the timeline, laid out in pixels from cached tiles. It reads nothing itself.
#pragma once

#include "report/view/outline.h"
#include "report/view/tile_cache.h"

enum {
    LANE_HEIGHT = 18,
    ROW_PADDING = 2,
    OVERFLOW_HEIGHT = 4, // Of the strip that stands for a folded row's deeper lanes.
};

typedef struct {
    Span time;
    int width, height; // Of the area for events.
    int scroll;
} Viewport;

static inline double viewport_x(const Viewport *view, int64_t time)
{
    return (double)(time - view->time.start) * view->width / span_length(view->time);
}

static inline int64_t viewport_time(const Viewport *view, double x)
{
    return view->time.start + (int64_t)(x * span_length(view->time) / view->width);
}

// A box, or the pieces of one from neighbouring tiles.
typedef struct {
    float left, right; // Within the viewport. It is drawn at least a pixel wide.
    int lane;          // The row's lane_count for the overflow strip.
    bool is_inferred;
    const Box *box;
} Block;

typedef struct {
    Row *row;
    int top, height;
    int lane_count;
    bool has_overflow, is_pinned;
    guint first_block, block_count;
    // A curve's level at each pixel, or how busy a group is, from 0 to 1. May be NULL.
    const Level *levels;
} PlacedRow;

typedef struct {
    Viewport view;
    GArray *rows;   // PlacedRow: those in view, and then the pinned ones, which lie over them.
    GArray *blocks; // Block
    int pinned_height, total_height;
    GPtrArray *level_arrays;
} Frame;

// Lays out the rows, and asks the cache for what they need. The frame is valid until the cache's
// next one. Call tile_cache_begin_frame before, and tile_cache_end_frame after.
Frame *frame_new(Outline *outline, TileCache *cache, Viewport view);
void frame_free(Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frame, frame_free)

// Sets each row's top and height alone. Returns their sum.
int frame_place_rows(Outline *outline);
// How busy the whole run's GPUs are at each pixel, or with none its threads. Free it with g_free.
Level *frame_summary(Outline *outline, TileCache *cache, Viewport view);

const PlacedRow *frame_row_at(const Frame *frame, double y);
// The nearest within a few pixels, or NULL.
const Block *frame_block_at(const Frame *frame, const PlacedRow *placed, double x, double y);
int block_top(const PlacedRow *placed, int lane);
// The middle of the entry's lane, or of the folded row that hides it. It may be out of view.
bool frame_find_y(const Frame *frame, const Outline *outline, const Entry *entry, double *y);
