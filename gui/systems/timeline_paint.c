// Draws a frame of the timeline.

#include "gui/systems/timeline.h"
#include "gui/widgets.h"
#include "report/view/units.h"

#include <math.h>

enum {
    NARROWEST_LABELLED = 22,
    NARROWEST_PARTED = 4, // Wider boxes end a pixel early, to stand apart from the next.
    TICK_SPACING = 130,
    INDENT = 11,
    MOST_DESCRIBED_BLOCKS = 400,
};

typedef struct {
    TimelinePage *page;
    Raster *raster;
    const Frame *frame;
    int left, width, height; // `left` is where the events begin.
    int64_t first_tick, tick;
    GdkRGBA colors[COLOR_COUNT];
    GArray *tags; // Span: the pixels of the ruler that they cover.
} Painter;

static GdkRGBA faded(GdkRGBA color, float alpha)
{
    color.alpha = alpha;
    return color;
}

// Places far outside are brought near, as cairo's numbers are small.
static double x_of(const Painter *painter, int64_t time)
{
    double x = viewport_x(&painter->frame->view, time);
    return painter->left + CLAMP(x, -20000, 20000);
}

Viewport timeline_minimap_view(const TimelinePage *page)
{
    return (Viewport){page->systems->survey->extent,
                      MAX(gtk_widget_get_width(page->canvas) - page->heading_width, 1)};
}

static void choose_ticks(Painter *painter)
{
    Span time = painter->frame->view.time;
    double least = (double)span_length(time) * TICK_SPACING / painter->frame->view.width;
    painter->tick = 1;
    for (int step = 0; painter->tick < least && painter->tick < TIME_LIMIT / 4; step++)
        painter->tick = step % 3 == 1 ? painter->tick / 2 * 5 : painter->tick * 2;
    painter->first_tick = time.start - (time.start % painter->tick + painter->tick) % painter->tick;
}

static void paint_ground(Painter *painter, int top, int height, GdkRGBA color)
{
    raster_fill(painter->raster, painter->left, top, painter->width, height, color);
    GdkRGBA grid = color_mix(color, painter->colors[COLOR_LINE], 0.5);
    for (int64_t time = painter->first_tick + painter->tick; time <= painter->frame->view.time.end;
         time += painter->tick)
        raster_fill(painter->raster, floor(x_of(painter, time)), top, 1, height, grid);
}

static GdkRGBA block_color(const Painter *painter, const Block *block)
{
    const Box *box = block->box;
    if (!box->matches)
        return color_mix(painter->colors[COLOR_BACKGROUND], painter->colors[COLOR_GREY], 0.28);
    bool has_many_colors = box->is_summary && box->entry.series->table == TABLE_RANGES;
    GdkRGBA color = has_many_colors
                        ? color_mix(painter->colors[COLOR_GREY], painter->colors[COLOR_SKY], 0.25)
                        : entry_color(&box->entry);
    return box->count == 1
               ? color
               : color_mix(painter->colors[COLOR_BACKGROUND], color, 0.6 + 0.4 * box->coverage);
}

static int lane_height(const PlacedRow *placed, int lane)
{
    return (lane == placed->lane_count ? OVERFLOW_HEIGHT : LANE_HEIGHT) - 1;
}

static const Block *nth_block(const Frame *frame, const PlacedRow *placed, guint index)
{
    return &g_array_index(frame->blocks, Block, placed->first_block + index);
}

// Thin boxes lie over wide ones, and those that match the search over all, so that none is hidden.
static int layer_of(const Block *block)
{
    return block->right - block->left >= NARROWEST_PARTED ? 0 : 1 + block->box->matches;
}

// Each lane is one line of pixels, over and over.
static void paint_boxes(Painter *painter, const PlacedRow *placed)
{
    Raster *raster = painter->raster;
    int scale = raster->scale, left = painter->left * scale, width = raster->width - left;
    int lane_count = placed->lane_count + placed->has_overflow;
    const uint32_t *ground = raster_line(raster, MAX(ROWS_TOP + placed->top, ROWS_TOP) * scale);
    if (!ground || width <= 0)
        return;
    g_autofree uint32_t *lines = g_new(uint32_t, (size_t)lane_count * width);
    for (int lane = 0; lane < lane_count; lane++)
        memcpy(lines + lane * width, ground + left, width * sizeof *lines);
    for (int layer = 0; layer < 3; layer++) {
        for (guint i = 0; i < placed->block_count; i++) {
            const Block *block = nth_block(painter->frame, placed, i);
            if (layer_of(block) != layer)
                continue;
            int from = MIN((int)(block->left * scale), width - scale);
            bool is_crowd = block->box->count > 1 || block->box->is_summary;
            int to = is_crowd ? ceilf(block->right * scale) : block->right * scale;
            to = MIN(MAX(to - (!layer && !is_crowd), from + scale), width);
            uint32_t pixel = pixel_of(block_color(painter, block));
            for (int x = MAX(from, 0); x < to; x++)
                lines[block->lane * width + x] = pixel;
        }
    }
    for (int lane = 0; lane < lane_count; lane++) {
        int top = (ROWS_TOP + block_top(placed, lane)) * scale;
        for (int y = top; y < top + lane_height(placed, lane) * scale; y++) {
            if (raster_line(raster, y))
                memcpy(raster_line(raster, y) + left, lines + lane * width, width * sizeof *lines);
        }
    }
}

static const char *block_label(const TimelinePage *page, const Block *block)
{
    const Entry *entry = &block->box->entry;
    return (entry->kernel && page->names_kernels ? entry->kernel : entry->name)->label;
}

// "pkg.mod.Net.forward" gives "Net.forward", and torch.profiler's "mod.py(7): load" gives "load".
static const char *without_module(const char *function)
{
    const char *place = strstr(function, "): "), *dot = strrchr(function, '.');
    if (place)
        return place + strlen("): ");
    const char *owner = dot ? memrchr(function, '.', dot - function) : NULL;
    return owner && g_ascii_isupper(owner[1]) ? owner + 1 : dot && dot[1] ? dot + 1 : function;
}

static void outline_box(Painter *painter, double x, double y, double width, double height)
{
    GdkRGBA color = painter->colors[COLOR_TEXT];
    raster_fill(painter->raster, x - 1, y - 1, width + 2, 2, color);
    raster_fill(painter->raster, x - 1, y + height - 1, width + 2, 2, color);
    raster_fill(painter->raster, x - 1, y, width > 4 ? 2 : 1, height, color);
    raster_fill(painter->raster, x + width - (width > 4), y, width > 4 ? 2 : 1, height, color);
}

static void paint_labels(Painter *painter, const PlacedRow *placed)
{
    const Entry *selected = &painter->page->entry;
    for (guint i = 0; i < placed->block_count; i++) {
        const Block *block = nth_block(painter->frame, placed, i);
        double x = painter->left + floorf(block->left),
               width = floorf(block->right) - floorf(block->left);
        int top = ROWS_TOP + block_top(placed, block->lane);
        if (selected->series && block->box->entry.id == selected->id)
            outline_box(painter, x, top, MAX(width - 1, 1), lane_height(placed, block->lane));
        if (width < NARROWEST_LABELLED || block->box->count > 1 ||
            block->lane == placed->lane_count || top < ROWS_TOP - LANE_HEIGHT ||
            top > painter->height)
            continue;
        GdkRGBA fill = block_color(painter, block);
        GdkRGBA ink =
            block->box->matches ? color_for_text_on(fill) : painter->colors[COLOR_DIM_TEXT];
        const char *label = block_label(painter->page, block);
        if (block->box->entry.series->table == TABLE_RANGES &&
            block->box->entry.part == PART_PYTHON &&
            raster_text_width(painter->raster, label, false) > width)
            label = without_module(label);
        double middle = top + (LANE_HEIGHT - 1) / 2.0;
        raster_text(painter->raster, label, false, x + 4, middle, width - 6, ink);
        int used = raster_text_width(painter->raster, label, false) + 12;
        bool is_projected = g_array_index(placed->row->taps, Tap, 0).feed->source.projected;
        if (width - used < 60 || (is_projected && !block->is_inferred))
            continue;
        raster_text(painter->raster,
                    is_projected ? "inferred"
                                 : units_time(span_length(block->box->entry.span)).text,
                    false, x + used, middle, width - used - 2, color_mix(ink, fill, 0.35));
    }
}

// A bar for each pixel, which is never too low to see.
static void paint_activity(Painter *painter, const Level *levels, float full, int top, int height,
                           GdkRGBA color)
{
    for (int x = 0; x < painter->frame->view.width; x++) {
        double bar = isnan(levels[x].high) ? 0 : fmax(levels[x].high / full * height, 2);
        raster_fill(painter->raster, painter->left + x, top + height - bar, 1, bar, color);
    }
}

static double curve_top(const Row *row)
{
    const Curve *curve = g_array_index(row->taps, Tap, 0).feed->source.curve;
    return g_str_equal(curve->unit, "%") ? MAX(row->peak, 100) : row->peak;
}

static void paint_curve(Painter *painter, const PlacedRow *placed)
{
    const Curve *curve = g_array_index(placed->row->taps, Tap, 0).feed->source.curve;
    GdkRGBA line = painter->colors[curve->metric == NO_ID ? COLOR_GREEN : COLOR_ORANGE];
    GdkRGBA area = color_mix(painter->colors[COLOR_BACKGROUND], line, 0.25);
    double bottom = ROWS_TOP + placed->top + placed->height - 2, room = placed->height - 6;
    double most = curve_top(placed->row), scale = most > 0 ? room / most : 0;
    for (int x = 0; x < painter->frame->view.width; x++) {
        Level level = placed->levels[x], before = placed->levels[MAX(x - 1, 0)];
        if (!isfinite(level.high))
            continue;
        double high = round(CLAMP(fmaxf(level.high, before.low) * scale, 0, room));
        double low = round(CLAMP(fminf(level.low, before.high) * scale, 0, room));
        raster_fill(painter->raster, painter->left + x, bottom - low, 1, low, area);
        raster_fill(painter->raster, painter->left + x, bottom - high - 1, 1, high - low + 1, line);
    }
}

static bool can_fold(const Row *row)
{
    return row->kind == ROW_GROUP ||
           (row->kind == ROW_EVENTS && row_lane_count(row) > row->lane_limit);
}

static void paint_chevron(Painter *painter, double x, double y, bool is_folded)
{
    cairo_t *cr = painter->raster->cr;
    set_color(cr, painter->colors[COLOR_DIM_TEXT]);
    cairo_set_line_width(cr, 1.4);
    cairo_move_to(cr, x + (is_folded ? 2 : 0), y - (is_folded ? 4 : 2));
    cairo_line_to(cr, x + (is_folded ? 6 : 4), y + (is_folded ? 0 : 2));
    cairo_line_to(cr, x + (is_folded ? 2 : 8), y + (is_folded ? 4 : -2));
    cairo_stroke(cr);
}

static void paint_pin(Painter *painter, double y, bool is_pinned)
{
    cairo_t *cr = painter->raster->cr;
    set_color(cr, painter->colors[is_pinned ? COLOR_ACCENT : COLOR_GREY]);
    cairo_rectangle(cr, 7, y - 6, 5, 6);
    cairo_rectangle(cr, 5, y, 9, 2);
    cairo_rectangle(cr, 9, y + 2, 1, 4);
    cairo_fill(cr);
}

static float highest(const Level *levels, int count)
{
    float high = NAN;
    for (int x = 0; x < count; x++)
        high = fmaxf(high, levels[x].high);
    return high;
}

// A GPU row's share of the time, or the highest value of a curve in view.
static Figure row_figure(const TimelinePage *page, const PlacedRow *placed)
{
    const Row *row = placed->row;
    Figure figure = {""};
    if (row->kind == ROW_CURVE) {
        float high = highest(placed->levels, page->frame->view.width);
        return isnan(high)
                   ? figure
                   : curve_figure(g_array_index(row->taps, Tap, 0).feed->source.curve, high);
    }
    if (page->shares && !isnan(page->shares[row->index].share)) {
        RowShare share = page->shares[row->index];
        bool is_tiny = share.share > 0 && share.share < 0.0005;
        g_snprintf(figure.text, sizeof figure.text,
                   share.is_rough ? "≈%.0f%%"
                   : is_tiny      ? "<0.1%%"
                                  : "%.1f%%",
                   100 * share.share);
    }
    return figure;
}

static void paint_heading(Painter *painter, const PlacedRow *placed)
{
    const TimelinePage *page = painter->page;
    const Row *row = placed->row;
    Raster *raster = painter->raster;
    int top = ROWS_TOP + placed->top;
    bool is_group = row->kind == ROW_GROUP,
         is_bold = is_group && (row->process || row->is_gpu || !row->parent);
    GdkRGBA ground = painter->colors[is_group ? COLOR_SURFACE : COLOR_BACKGROUND];
    if (row == page->row)
        ground = color_mix(ground, painter->colors[COLOR_ACCENT], 0.16);
    raster_fill(raster, 0, top, painter->left, placed->height, ground);

    double x = PIN_WIDTH + (placed->is_pinned ? 0 : row->depth * INDENT);
    // The title of a tall row stays in view while any of the row does.
    int title_height = MIN(placed->height, LANE_HEIGHT + 6);
    int ceiling = placed->is_pinned ? top : ROWS_TOP + painter->frame->pinned_height;
    double y = MIN(MAX(top, ceiling), top + placed->height - title_height) + title_height / 2.0;
    if (!is_group || placed->levels)
        raster_fill(raster, painter->left - 1, top, 1, placed->height, painter->colors[COLOR_LINE]);
    if (can_fold(row))
        paint_chevron(painter, x, y, row->is_folded);
    if (row->is_pinned || (page->has_pointer && page->pointer_x < painter->left &&
                           frame_row_at(painter->frame, page->pointer_y - ROWS_TOP) == placed))
        paint_pin(painter, y, row->is_pinned);
    Figure figure = row_figure(page, placed);
    int figure_width = *figure.text ? raster_text_width(raster, figure.text, false) + 6 : 0;
    double right = painter->left - 2 - figure_width;
    raster_text(raster, figure.text, false, right, y, figure_width,
                painter->colors[COLOR_DIM_TEXT]);
    g_autofree char *title = placed->is_pinned && row->parent
                                 ? g_strconcat(row->title, " · ", row->parent->title, NULL)
                                 : g_strdup(row->title);
    // An open group has nothing else in its row.
    right = is_group && !placed->levels && !row->has_share ? painter->width : right;
    raster_text(raster, title, is_bold, x + 13, y, right - x - 17,
                painter->colors[is_group ? COLOR_TEXT : COLOR_DIM_TEXT]);
}

static void paint_row(Painter *painter, const PlacedRow *placed)
{
    const Row *row = placed->row;
    int top = ROWS_TOP + placed->top;
    if (row->kind == ROW_GROUP)
        raster_fill(painter->raster, 0, top, painter->width, placed->height,
                    painter->colors[COLOR_SURFACE]);
    else
        paint_ground(painter, top, placed->height, painter->colors[COLOR_BACKGROUND]);
    if (row->kind == ROW_EVENTS) {
        paint_boxes(painter, placed);
        paint_labels(painter, placed);
    } else if (row->kind == ROW_CURVE) {
        paint_curve(painter, placed);
    } else if (placed->levels) {
        paint_activity(painter, placed->levels, 1, top + 3, placed->height - 4,
                       color_mix(painter->colors[row->has_share ? COLOR_BLUE : COLOR_GREY],
                                 painter->colors[COLOR_SURFACE], 0.3));
    }
    paint_heading(painter, placed);
    raster_fill(painter->raster, 0, top + placed->height - 1, painter->width, 1,
                faded(painter->colors[COLOR_LINE], 0.6F));
}

// From the end of a call or of awaited work, to the start of what followed.
static void paint_link(Painter *painter, const Link *link)
{
    const Outline *outline = painter->page->systems->outline;
    double y, to_y;
    if (!frame_find_y(painter->frame, outline, &link->from, &y) ||
        !frame_find_y(painter->frame, outline, &link->to, &to_y))
        return;
    y = CLAMP(y, -20000, 20000) + ROWS_TOP;
    to_y = CLAMP(to_y, -20000, 20000) + ROWS_TOP;
    double x =
        x_of(painter, MAX(MIN(link->from.span.end, link->to.span.start), link->from.span.start));
    double to_x = x_of(painter, link->to.span.start), bend = CLAMP((to_x - x) / 2, 10, 160);
    cairo_t *cr = painter->raster->cr;
    cairo_move_to(cr, x, y);
    cairo_curve_to(cr, x + bend, y, to_x - bend, to_y, to_x - 5, to_y);
    set_color(cr, faded(painter->colors[COLOR_BACKGROUND], 0.7F));
    cairo_set_line_width(cr, 3.5);
    cairo_stroke_preserve(cr);
    set_color(cr, painter->colors[link->kind == LINK_LAUNCH ? COLOR_TEXT : COLOR_VERMILION]);
    cairo_set_line_width(cr, 1.5);
    cairo_set_dash(cr, (double[]){5, 3}, link->kind == LINK_INFERRED_DEPENDENCY ? 2 : 0, 0);
    cairo_stroke(cr);
    cairo_set_dash(cr, NULL, 0, 0);
    cairo_arc(cr, x, y, 3, 0, 2 * G_PI);
    cairo_move_to(cr, to_x, to_y);
    cairo_rel_line_to(cr, -8, -4.5);
    cairo_rel_line_to(cr, 0, 9);
    cairo_fill(cr);
}

static void paint_links(Painter *painter)
{
    const Details *details = painter->page->details;
    cairo_t *cr = painter->raster->cr;
    cairo_save(cr);
    cairo_rectangle(cr, painter->left, ROWS_TOP, painter->width, painter->height);
    cairo_clip(cr);
    for (guint i = 0; details && i < details->links->len; i++) {
        const Link *link = &g_array_index(details->links, Link, i);
        // A graph's launch leads to many kernels in a row.
        if (!i || link->kind != LINK_LAUNCH || link[-1].to.series != link->to.series)
            paint_link(painter, link);
    }
    cairo_restore(cr);
}

static void paint_tag(Painter *painter, const char *text, double x, double align, GdkRGBA fill)
{
    double width = MIN(raster_text_width(painter->raster, text, true), 240) + 12;
    x = MAX(MIN(x - align * width, painter->width - width), painter->left);
    g_array_append_vals(painter->tags, &(Span){x, x + width}, 1);
    set_color(painter->raster->cr, fill);
    rounded_rectangle(painter->raster->cr, round(x), MINIMAP_HEIGHT + 4, width, RULER_HEIGHT - 8,
                      4);
    cairo_fill(painter->raster->cr);
    raster_text(painter->raster, text, true, x + 6, MINIMAP_HEIGHT + RULER_HEIGHT / 2.0, width - 8,
                color_for_text_on(fill));
}

static void paint_line_at(Painter *painter, int64_t time, GdkRGBA color)
{
    if (x_of(painter, time) >= painter->left)
        raster_fill(painter->raster, floor(x_of(painter, time)), MINIMAP_HEIGHT, 1, painter->height,
                    color);
}

static void paint_selection(Painter *painter)
{
    const TimelinePage *page = painter->page;
    if (!page->is_measuring && !page->systems->has_selection)
        return;
    Span time = page->is_measuring ? page->measure : page->systems->selection;
    GdkRGBA accent = painter->colors[COLOR_ACCENT],
            veil = faded(painter->colors[COLOR_BACKGROUND], 0.5F);
    double left = CLAMP(x_of(painter, time.start), painter->left, painter->width);
    double right = CLAMP(x_of(painter, time.end), painter->left, painter->width);
    if (right <= painter->left || left >= painter->width)
        return;
    raster_fill(painter->raster, painter->left, ROWS_TOP, left - painter->left, painter->height,
                veil);
    raster_fill(painter->raster, right, ROWS_TOP, painter->width, painter->height, veil);
    raster_fill(painter->raster, left, MINIMAP_HEIGHT, right - left, RULER_HEIGHT,
                faded(accent, 0.15F));
    paint_line_at(painter, time.start, accent);
    paint_line_at(painter, time.end, accent);
    paint_tag(painter, units_time(span_length(time)).text, (left + right) / 2, 0.5, accent);
}

static bool is_in_view(const TimelinePage *page, int64_t time)
{
    return time >= page->view.start && time <= page->view.end;
}

static void paint_marks(Painter *painter)
{
    const TimelinePage *page = painter->page;
    Viewport minimap = timeline_minimap_view(page);
    for (guint i = 0; i < page->marks->len; i++) {
        const Mark *mark = &g_array_index(page->marks, Mark, i);
        GdkRGBA color = painter->colors[COLOR_ORANGE];
        raster_fill(painter->raster, painter->left + fmax(viewport_x(&minimap, mark->time) - 1, 0),
                    0, 2, MINIMAP_HEIGHT, color);
        if (is_in_view(page, mark->time)) {
            paint_line_at(painter, mark->time, color);
            paint_tag(painter, mark->name, x_of(painter, mark->time), 0, color);
        }
    }
}

static void paint_minimap(Painter *painter)
{
    const TimelinePage *page = painter->page;
    Raster *raster = painter->raster;
    Viewport minimap = timeline_minimap_view(page);
    GdkRGBA accent = painter->colors[COLOR_ACCENT];
    raster_fill(raster, 0, 0, painter->width, MINIMAP_HEIGHT, painter->colors[COLOR_SURFACE]);
    paint_activity(painter, page->minimap, highest(page->minimap, minimap.width), 5,
                   MINIMAP_HEIGHT - 6,
                   color_mix(painter->colors[COLOR_GREY], painter->colors[COLOR_SURFACE], 0.2));
    double left = CLAMP(viewport_x(&minimap, page->view.start), 0, minimap.width - 4);
    double right = CLAMP(viewport_x(&minimap, page->view.end), left + 4, minimap.width);
    left += painter->left;
    right += painter->left;
    raster_fill(raster, left, 0, right - left, MINIMAP_HEIGHT, faded(accent, 0.14F));
    raster_fill(raster, left, 0, 2, MINIMAP_HEIGHT, accent);
    raster_fill(raster, right - 2, 0, 2, MINIMAP_HEIGHT, accent);
    Figure whole = units_time(span_length(minimap.time));
    g_autofree char *text =
        span_contains(page->view, minimap.time)
            ? g_strconcat("All ", whole.text, NULL)
            : g_strconcat(units_time(span_length(page->view)).text, " of ", whole.text, NULL);
    raster_text(raster, text, false, PIN_WIDTH, MINIMAP_HEIGHT / 2.0, painter->left - PIN_WIDTH,
                painter->colors[COLOR_TEXT]);
    raster_fill(raster, 0, MINIMAP_HEIGHT - 1, painter->width, 1, painter->colors[COLOR_LINE]);
}

static void paint_ruler(Painter *painter)
{
    Raster *raster = painter->raster;
    GdkRGBA dim = painter->colors[COLOR_DIM_TEXT], ground = painter->colors[COLOR_BACKGROUND];
    double middle = MINIMAP_HEIGHT + RULER_HEIGHT / 2.0;
    raster_fill(raster, 0, MINIMAP_HEIGHT, painter->width, RULER_HEIGHT, ground);
    for (int64_t time = painter->first_tick + painter->tick; time <= painter->frame->view.time.end;
         time += painter->tick) {
        double x = floor(x_of(painter, time));
        raster_fill(raster, x, MINIMAP_HEIGHT + 6, 1, RULER_HEIGHT - 6,
                    painter->colors[COLOR_GREY]);
    }
    if (painter->page->missing_tiles)
        raster_text(raster, "Reading…", false, PIN_WIDTH, middle, painter->left - PIN_WIDTH, dim);
    raster_fill(raster, 0, ROWS_TOP - 1, painter->width, 1, painter->colors[COLOR_LINE]);
}

static void paint_tick_labels(Painter *painter)
{
    spans_merge(painter->tags);
    for (int64_t time = painter->first_tick + painter->tick; time <= painter->frame->view.time.end;
         time += painter->tick) {
        Figure label = units_instant(time, painter->tick);
        int x = floor(x_of(painter, time)) + 5;
        Span place = {x, x + raster_text_width(painter->raster, label.text, false)};
        if (place.end <= painter->width && !spans_touch(painter->tags, place)) {
            raster_text(painter->raster, label.text, false, x, MINIMAP_HEIGHT + RULER_HEIGHT / 2.0,
                        span_length(place) + 1, painter->colors[COLOR_DIM_TEXT]);
        }
    }
}

void timeline_paint(TimelinePage *page, Raster *raster, int width, int height)
{
    const Frame *frame = page->frame;
    g_autoptr(GArray) tags = spans_new();
    Painter painter = {page, raster, frame, page->heading_width, width, height, .tags = tags};
    for (Color color = 0; color < COLOR_COUNT; color++)
        painter.colors[color] = theme_color(color);

    choose_ticks(&painter);
    int bottom = ROWS_TOP + frame->total_height - frame->view.scroll;
    paint_ground(&painter, bottom, height - bottom, painter.colors[COLOR_BACKGROUND]);
    raster_fill(painter.raster, 0, bottom, painter.left, height - bottom,
                painter.colors[COLOR_BACKGROUND]);
    for (guint i = 0; i < frame->rows->len; i++)
        paint_row(&painter, &g_array_index(frame->rows, PlacedRow, i));
    if (frame->pinned_height)
        raster_fill(painter.raster, 0, ROWS_TOP + frame->pinned_height - 1, width, 2,
                    painter.colors[COLOR_GREY]);
    paint_minimap(&painter);
    paint_ruler(&painter);
    raster_fill(painter.raster, painter.left - 1, 0, 1, ROWS_TOP, painter.colors[COLOR_LINE]);
    paint_selection(&painter);
    paint_marks(&painter);
    paint_tick_labels(&painter);
    paint_links(&painter);
}

static void describe_row(TimelinePage *page, const PlacedRow *placed)
{
    int top = ROWS_TOP + placed->top, left = page->heading_width;
    GdkRectangle heading = {0, top, left, MIN(placed->height, LANE_HEIGHT)};
    describe_item(page->canvas, placed->is_pinned ? "pinned" : "row", placed->row->title, heading);
    g_autofree char *figure =
        g_strconcat(placed->row->title, " ", row_figure(page, placed).text, NULL);
    describe_item(page->canvas, "figure", figure, heading);
    for (guint i = 0; i < MIN(placed->block_count, MOST_DESCRIBED_BLOCKS); i++) {
        const Block *block = nth_block(page->frame, placed, i);
        describe_item(page->canvas, block->box->matches ? "event" : "dimmed",
                      block_label(page, block),
                      (GdkRectangle){left + block->left, ROWS_TOP + block_top(placed, block->lane),
                                     block->right - block->left, lane_height(placed, block->lane)});
    }
}

void timeline_describe(GtkWidget *canvas, void *data)
{
    TimelinePage *page = data;
    if (!page->frame)
        return;
    g_autofree char *view =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, page->view.start, page->view.end);
    describe_item(canvas, "view", view,
                  (GdkRectangle){page->heading_width, ROWS_TOP, page->frame->view.width,
                                 page->frame->view.height});
    for (guint i = 0; i < page->frame->rows->len; i++)
        describe_row(page, &g_array_index(page->frame->rows, PlacedRow, i));
    for (guint i = 0; i < page->marks->len; i++) {
        const Mark *mark = &g_array_index(page->marks, Mark, i);
        if (is_in_view(page, mark->time)) {
            int x = page->heading_width + viewport_x(&page->frame->view, mark->time);
            describe_item(canvas, "mark", mark->name,
                          (GdkRectangle){x, MINIMAP_HEIGHT, 1, RULER_HEIGHT});
        }
    }
}
