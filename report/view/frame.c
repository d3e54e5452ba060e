#include "report/view/frame.h"

#include <math.h>
#include <string.h>

enum {
    GROUP_HEIGHT = 24,
    CURVE_HEIGHT = 30,
    COARSEST_SHIFT = 60 - TILE_CELL_BITS,
    FINER_LEVELS_TRIED = 3,
    REACH = 3, // Of the pointer.
    MOST_SUMMED_TAPS = 64,
};

typedef struct Layout Layout;
// Gets the part of a tile that lies in `clip`.
typedef void TileUser(Layout *layout, const Tile *tile, Span clip);

struct Layout {
    TileCache *cache;
    Viewport view;
    const Tap *tap;
    TileUser *use;
    Frame *frame;
    PlacedRow *placed;
    Level *levels;
    guint last_blocks[MAX_LANES]; // 1 + the index of each lane's last.
};

static void use_finer(Layout *layout, TileKey key, int levels)
{
    const Tile *tile = tile_cache_peek(layout->cache, key);
    if (tile)
        layout->use(layout, tile, tile_span(key));
    for (int half = 0; !tile && levels && key.shift && half < 2; half++)
        use_finer(layout, (TileKey){key.source, key.shift - 1, 2 * key.index + half}, levels - 1);
}

static void use_stand_in(Layout *layout, TileKey key)
{
    TileKey left = {key.source, key.shift - 1, 2 * key.index}, right = left;
    right.index++;
    bool has_halves = tile_cache_peek(layout->cache, left) && tile_cache_peek(layout->cache, right);
    for (TileKey wider = key; !has_halves && wider.shift < COARSEST_SHIFT;) {
        wider = (TileKey){key.source, wider.shift + 1, wider.index >> 1};
        const Tile *tile = tile_cache_peek(layout->cache, wider);
        if (tile) {
            layout->use(layout, tile, tile_span(key));
            return;
        }
    }
    use_finer(layout, key, FINER_LEVELS_TRIED);
}

// A cell is from one pixel to two.
static void use_tiles(Layout *layout, const Tap *tap, TileUser *use)
{
    Span time = layout->view.time;
    const Series *series = tap->feed->source.series;
    int shift = MIN(g_bit_storage(span_length(time) / layout->view.width), COARSEST_SHIFT);
    shift = span_length(time) <= layout->view.width ? 0 : shift;
    if (series)
        time = (Span){MAX(time.start, series->extent.start), MIN(time.end, series->extent.end)};
    layout->tap = tap;
    layout->use = use;
    int bits = shift + TILE_CELL_BITS;
    for (int64_t index = time.start >> bits; time.start <= time.end && index <= time.end >> bits;
         index++) {
        TileKey key = {tap->feed->source, shift, index};
        const Tile *tile = tile_cache_want(layout->cache, key);
        if (tile) {
            feed_learn(tap->feed, tile);
            use(layout, tile, tile_span(key));
        } else {
            use_stand_in(layout, key);
        }
    }
}

// False if none of the span is both in the clip and in view.
static bool to_pixels(const Layout *layout, Span span, Span clip, float *left, float *right)
{
    const Viewport *view = &layout->view;
    if (span.start >= clip.end || span.start > view->time.end || span.end < view->time.start ||
        (span.start < clip.start && span.end <= clip.start))
        return false;
    *left = viewport_x(view, MAX(MAX(span.start, clip.start), view->time.start));
    *right = viewport_x(view, MIN(MIN(span.end, clip.end), view->time.end));
    return *left <= *right;
}

static void add_blocks(Layout *layout, const Tile *tile, Span clip)
{
    GArray *blocks = layout->frame->blocks;
    const PlacedRow *placed = layout->placed;
    for (guint i = 0; i < tile->boxes->len; i++) {
        const Box *box = &g_array_index(tile->boxes, Box, i);
        Block block = {.is_inferred = box->is_inferred, .box = box};
        if (box->entry.part != layout->tap->part ||
            !to_pixels(layout, box->span, clip, &block.left, &block.right))
            continue;
        block.lane = MIN(box->lane, placed->lane_count - !placed->has_overflow);
        guint last = layout->last_blocks[box->lane];
        Block *previous = last ? &g_array_index(blocks, Block, last - 1) : NULL;
        if (previous && previous->box->entry.id == box->entry.id && box->count == 1 &&
            previous->box->count == 1) {
            previous->right = MAX(previous->right, block.right);
            previous->is_inferred &= block.is_inferred;
        } else {
            // Samples, and kernels that start early, overlap in one lane.
            if (previous && previous->left < block.left && previous->right <= block.right)
                previous->right = MIN(previous->right, block.left);
            g_array_append_val(blocks, block);
            layout->last_blocks[box->lane] = blocks->len;
        }
    }
}

// A pixel's `low` is 0 once it has any event, and its `high` sums their time.
static void add_activity(Layout *layout, const Tile *tile, Span clip)
{
    for (guint i = 0; i < tile->boxes->len; i++) {
        const Box *box = &g_array_index(tile->boxes, Box, i);
        float left, right;
        if (box->is_gap || !box->matches || !to_pixels(layout, box->span, clip, &left, &right))
            continue;
        for (int x = left; (x < right || x == (int)left) && x < layout->view.width; x++) {
            Level *level = &layout->levels[x];
            float busy = box->coverage * (MIN(right, x + 1) - MAX(left, x));
            *level = (Level){0, isnan(level->high) ? busy : MIN(level->high + busy, 1)};
        }
    }
}

static void add_levels(Layout *layout, const Tile *tile, Span clip)
{
    int64_t start = tile_span(tile->key).start, cell = INT64_C(1) << tile->key.shift;
    for (int i = 0; i < TILE_CELLS; i++, start += cell) {
        Level level = tile->levels[i];
        float left, right;
        if (isfinite(level.high))
            layout->placed->row->peak = MAX(layout->placed->row->peak, level.high);
        if (!to_pixels(layout, (Span){start, start + cell}, clip, &left, &right))
            continue;
        for (int x = left; x < right && x < layout->view.width; x++) {
            Level *known = &layout->levels[x];
            *known = (Level){fminf(known->low, level.low), fmaxf(known->high, level.high)};
        }
    }
}

static Level *levels_new(int width)
{
    Level *levels = g_new(Level, width);
    for (int x = 0; x < width; x++)
        levels[x] = (Level){NAN, NAN};
    return levels;
}

static int shown_lanes(const Row *row, bool *has_overflow)
{
    int count = row_lane_count(row);
    *has_overflow = row->is_folded && count > row->lane_limit;
    return *has_overflow ? row->lane_limit : count;
}

static int row_height(const Row *row)
{
    if (row->kind != ROW_EVENTS)
        return row->kind == ROW_GROUP ? GROUP_HEIGHT : CURVE_HEIGHT;
    bool has_overflow;
    int lanes = shown_lanes(row, &has_overflow);
    return lanes ? lanes * LANE_HEIGHT + has_overflow * OVERFLOW_HEIGHT + 2 * ROW_PADDING : 0;
}

int frame_place_rows(Outline *outline)
{
    int top = 0;
    for (guint i = 0; i < outline->rows->len; i++) {
        Row *row = outline->rows->pdata[i];
        bool is_hidden = row->parent && (!row->parent->is_shown || row->parent->is_folded);
        row->top = top;
        row->height = is_hidden ? 0 : row_height(row);
        row->is_shown = row->height > 0;
        top += row->height;
    }
    return top;
}

static void place(Layout *layout, Row *row, int top, bool is_pinned)
{
    Frame *frame = layout->frame;
    PlacedRow placed = {row, top, row_height(row), .is_pinned = is_pinned,
                        .first_block = frame->blocks->len};
    placed.lane_count = shown_lanes(row, &placed.has_overflow);
    layout->placed = &placed;
    bool has_levels = row->kind == ROW_CURVE ||
                      (row->kind == ROW_GROUP && (row->is_folded || row->is_gpu || is_pinned));
    if (has_levels) {
        placed.levels = layout->levels = levels_new(layout->view.width);
        g_ptr_array_add(frame->level_arrays, layout->levels);
    }
    for (guint i = 0; (has_levels || row->kind == ROW_EVENTS) && i < row->taps->len; i++) {
        memset(layout->last_blocks, 0, sizeof layout->last_blocks);
        use_tiles(layout, &g_array_index(row->taps, Tap, i),
                  row->kind == ROW_EVENTS  ? add_blocks
                  : row->kind == ROW_CURVE ? add_levels
                                           : add_activity);
    }
    layout->placed = NULL;
    placed.block_count = frame->blocks->len - placed.first_block;
    g_array_append_val(frame->rows, placed);
}

static bool fits_pinned(const Row *row, int top, Viewport view)
{
    return row->is_pinned && top + row_height(row) <= view.height * 2 / 3;
}

Frame *frame_new(Outline *outline, TileCache *cache, Viewport view)
{
    Frame *frame = g_new(Frame, 1);
    *frame = (Frame){view, g_array_new(FALSE, FALSE, sizeof(PlacedRow)),
                     g_array_new(FALSE, FALSE, sizeof(Block)),
                     .level_arrays = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GPtrArray) pinned = g_ptr_array_new();
    for (guint i = 0; i < outline->rows->len; i++) {
        if (fits_pinned(outline->rows->pdata[i], frame->pinned_height, view)) {
            g_ptr_array_add(pinned, outline->rows->pdata[i]);
            frame->pinned_height += row_height(outline->rows->pdata[i]);
        }
    }
    frame->total_height = frame_place_rows(outline) + frame->pinned_height;
    frame->view.scroll = CLAMP(view.scroll, 0, MAX(frame->total_height - view.height, 0));
    Layout layout = {cache, view, .frame = frame};
    for (guint i = 0; i < outline->rows->len; i++) {
        Row *row = outline->rows->pdata[i];
        int top = row->top + frame->pinned_height - frame->view.scroll;
        if (row->is_shown && top + row->height > frame->pinned_height && top < view.height)
            place(&layout, row, top, false);
    }
    for (int i = 0, top = 0; i < (int)pinned->len; i++) {
        place(&layout, pinned->pdata[i], top, true);
        top += g_array_index(frame->rows, PlacedRow, frame->rows->len - 1).height;
    }
    return frame;
}

void frame_free(Frame *frame)
{
    g_array_unref(frame->rows);
    g_array_unref(frame->blocks);
    g_ptr_array_unref(frame->level_arrays);
    g_free(frame);
}

Level *frame_summary(Outline *outline, TileCache *cache, Viewport view)
{
    Level *mean = levels_new(view.width);
    int row_count = 0, tap_count = 0;
    for (int wants_gpus = 1; wants_gpus >= 0 && !row_count; wants_gpus--) {
        for (guint i = 0; i < outline->rows->len && tap_count < MOST_SUMMED_TAPS; i++) {
            const Row *row = outline->rows->pdata[i];
            if (!row->taps->len || !(wants_gpus ? row->is_gpu : row->kind == ROW_GROUP))
                continue;
            g_autofree Level *levels = levels_new(view.width);
            Layout layout = {cache, view, .levels = levels};
            for (guint n = 0; n < row->taps->len; n++, tap_count++)
                use_tiles(&layout, &g_array_index(row->taps, Tap, n), add_activity);
            for (int x = 0; x < view.width; x++) {
                if (!isnan(levels[x].high))
                    mean[x] = (Level){0, fmaxf(mean[x].high, 0) + levels[x].high};
            }
            row_count++;
        }
    }
    for (int x = 0; row_count && x < view.width; x++)
        mean[x].high /= row_count;
    return mean;
}

const PlacedRow *frame_row_at(const Frame *frame, double y)
{
    for (guint i = frame->rows->len; y >= 0 && i-- > 0;) {
        const PlacedRow *placed = &g_array_index(frame->rows, PlacedRow, i);
        if (y >= placed->top && y < placed->top + placed->height)
            return placed;
    }
    return NULL;
}

int block_top(const PlacedRow *placed, int lane)
{
    return placed->top + ROW_PADDING + lane * LANE_HEIGHT;
}

const Block *frame_block_at(const Frame *frame, const PlacedRow *placed, double x, double y)
{
    int lane = (y - block_top(placed, 0)) / LANE_HEIGHT;
    lane = MIN(lane, placed->lane_count - !placed->has_overflow);
    const Block *nearest = NULL;
    double least = REACH;
    for (guint i = 0; i < placed->block_count; i++) {
        const Block *block = &g_array_index(frame->blocks, Block, placed->first_block + i);
        // What is drawn a pixel wide lies over its wider neighbours.
        double distance =
            MAX(MAX(floorf(block->left) - x, x - MAX(block->right, block->left + 1)), 0);
        distance += block->right - block->left > 2 ? 0.5 : 0;
        if (block->lane == lane && distance <= least) {
            nearest = block;
            least = distance;
        }
    }
    return nearest;
}

bool frame_find_y(const Frame *frame, const Outline *outline, const Entry *entry, double *y)
{
    const Row *own = outline_row_of(outline, entry), *row = own;
    for (guint i = frame->rows->len; i-- > 0;) {
        const PlacedRow *placed = &g_array_index(frame->rows, PlacedRow, i);
        if (placed->row != own)
            continue;
        int lane = 0;
        for (guint n = 0; n < placed->block_count; n++) {
            const Block *block = &g_array_index(frame->blocks, Block, placed->first_block + n);
            if (block->box->entry.id == entry->id)
                lane = MIN(block->lane, placed->lane_count - 1);
        }
        *y = block_top(placed, lane) + LANE_HEIGHT / 2.0;
        return true;
    }
    while (row && !row->is_shown)
        row = row->parent;
    if (row)
        *y = row->top + frame->pinned_height - frame->view.scroll + GROUP_HEIGHT / 2.0;
    return row;
}
