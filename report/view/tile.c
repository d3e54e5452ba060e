#include "report/view/tile.h"

#include "report/view/links.h"

#include <math.h>
#include <string.h>

enum {
    CELLS_OF_LONE_EVENT = 2,
    CELLS_OF_LABEL = 16,
    CELLS_OF_ANCHOR = 2,
    CELLS_OF_ROUGH_ANCHOR = 4,
    METRIC_FINEST_SHIFT = 28,
};

typedef struct {
    int64_t end;
    Span holder; // The time of the event that set the end, which for a projection is on the CPU.
    guint crowd; // 1 + the index of the box that short events are joining, or 0.
    int64_t busy;
} LaneState;

typedef struct {
    Scanner *scanner;
    Matcher *filter;
    Tile *tile;
    Span time;
    int64_t cell;
    LaneState lanes[PART_COUNT][MAX_LANES];
    Entry last_slice;
    Entry sample; // That stands for the crowds of its cell.
} Packer;

Span tile_span(TileKey key)
{
    int64_t length = INT64_C(1) << (key.shift + TILE_CELL_BITS);
    return (Span){key.index * length, (key.index + 1) * length};
}

static int64_t cell_of(const Packer *packer, int64_t time)
{
    return MAX(time, packer->time.start) >> packer->tile->key.shift;
}

static bool has_one_lane(EventTable table)
{
    return table == TABLE_CPU_SAMPLES || table == TABLE_PYTHON_SAMPLES || table == TABLE_CPU_SLICES;
}

// The first free lane, which for nested events is their depth. A kernel may begin while the one
// before it drains, and then stays in its lane. So do ranges that overlap only when projected.
static int choose_lane(Packer *packer, const Box *box)
{
    EventTable table = box->entry.series->table;
    int64_t start = box->span.start + (table_is_work(table) ? span_length(box->span) / 2 : 0);
    const LaneState *lanes = packer->lanes[box->entry.part];
    int lane = 0;
    while (!has_one_lane(table) && lane < MAX_LANES - 1 && lanes[lane].end > start &&
           lanes[lane].holder.end > box->entry.span.start &&
           lanes[lane].holder.start <= box->entry.span.end)
        lane++;
    return lane;
}

static void join(Packer *packer, Box *crowd, Box *box)
{
    bool is_longer = span_length(box->entry.span) > span_length(crowd->entry.span);
    if (box->matches > crowd->matches || (box->matches == crowd->matches && is_longer)) {
        scanner_keep(packer->scanner, &box->entry);
        crowd->entry = box->entry;
        crowd->matches = box->matches;
        crowd->is_inferred = box->is_inferred;
    }
    crowd->is_summary |= box->is_summary;
    span_extend(&crowd->span, box->span);
    total_add(&crowd->count, box->count);
}

// `busy` is less than the box's length if it is a crowd, which then holds no lane.
static void pack(Packer *packer, Box *box, int64_t busy)
{
    GArray *boxes = packer->tile->boxes;
    box->lane = choose_lane(packer, box);
    LaneState *lane = &packer->lanes[box->entry.part][box->lane];
    if (!box->is_summary && box->span.end >= lane->end) {
        lane->end = box->span.end;
        lane->holder = box->entry.span;
    }
    bool is_short = box->is_summary || span_length(box->span) < CELLS_OF_LONE_EVENT * packer->cell;
    // Any number of long events can pile up in the last lane.
    is_short |= box->lane == MAX_LANES - 1;
    Box *home = lane->crowd ? &g_array_index(boxes, Box, lane->crowd - 1) : NULL;
    if (is_short && home && cell_of(packer, home->span.start) == cell_of(packer, box->span.start)) {
        join(packer, home, box);
        total_add(&lane->busy, busy);
    } else {
        scanner_keep(packer->scanner, &box->entry);
        g_array_append_val(boxes, *box);
        home = &g_array_index(boxes, Box, boxes->len - 1);
        lane->crowd = is_short ? boxes->len : 0;
        lane->busy = busy;
    }
    double coverage = span_length(home->span) ? (double)lane->busy / span_length(home->span) : 1;
    home->coverage = CLAMP(coverage, 0, 1);
    uint8_t *lane_count = &packer->tile->lanes[box->entry.part];
    *lane_count = MAX(*lane_count, box->lane + 1);
}

static void pack_gap(Packer *packer, int64_t until)
{
    Entry slice = packer->last_slice;
    Span gap = {slice.span.end, until};
    bool is_blocked = slice.variant == SLICE_THEN_BLOCKED;
    if (!slice.series || !(is_blocked || slice.variant == SLICE_THEN_PREEMPTED) ||
        span_length(gap) < CELLS_OF_LONE_EVENT * packer->cell || gap.end < packer->time.start ||
        gap.start >= packer->time.end)
        return;
    slice.span = gap;
    slice.id = ~slice.id;
    slice.name = survey_name(scanner_survey(packer->scanner), is_blocked ? "Blocked" : "Preempted",
                             TABLE_CPU_SLICES);
    pack(packer, &(Box){slice, gap, 1, .matches = !packer->filter, .is_gap = true},
         span_length(gap));
}

static bool pack_event(Scan *scan, Entry *entry)
{
    Packer *packer = scan->data;
    if (scan->series->table == TABLE_CPU_SLICES) {
        pack_gap(packer, entry->span.start);
        packer->last_slice = *entry;
    }
    pack(packer, &(Box){*entry, entry->span, 1, .matches = matcher_accepts(packer->filter, entry)},
         span_length(entry->span));
    return true;
}

// A crowd takes its colour, and its row, from its first event.
static void pack_crowd(Scan *scan, const Crowd *crowd)
{
    Packer *packer = scan->data;
    Entry *sample = &packer->sample;
    Box box = {.span = crowd->span, .count = crowd->count, .matches = true, .is_summary = true};
    if (!sample->series || cell_of(packer, sample->span.start) != cell_of(packer, box.span.start)) {
        if (!scanner_first(packer->scanner, scan->series, box.span.start, sample))
            return;
        box.span.start = CLAMP(sample->span.start, box.span.start, box.span.end);
    }
    box.entry = *sample;
    if (scan->series->table == TABLE_CPU_SLICES) {
        pack_gap(packer, box.span.start);
        packer->last_slice.series = NULL;
    }
    pack(packer, &box, crowd->busy);
}

// An imported call does not say what it launched.
static void name_launches(Packer *packer)
{
    GArray *boxes = packer->tile->boxes;
    g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(Entry));
    for (guint i = 0; i < boxes->len; i++) {
        Box *box = &g_array_index(boxes, Box, i);
        if (box->entry.kernel || span_length(box->span) < CELLS_OF_LABEL * packer->cell ||
            !strstr(box->entry.name->text, "Kernel"))
            continue;
        links_find_work(packer->scanner, &box->entry, 1, g_array_set_size(work, 0));
        if (work->len)
            box->entry.kernel = g_array_index(work, Entry, 0).name;
    }
}

static void pack_series(Packer *packer, const Series *series)
{
    bool has_gaps = series->table == TABLE_CPU_SLICES;
    Entry slice;
    if (has_gaps && scanner_last(packer->scanner, series, packer->time.start, &slice))
        packer->last_slice = slice;
    // Summaries know no names.
    scanner_scan(packer->scanner, &(Scan){series, packer->time, pack_event,
                                          packer->filter ? 0 : packer->cell, pack_crowd, packer});
    if (has_gaps && scanner_first(packer->scanner, series, packer->time.end, &slice))
        pack_gap(packer, slice.span.start);
    if (series->table == TABLE_CALLS)
        name_launches(packer);
}

static void pack_projections(Packer *packer, const Track *stream)
{
    bool is_rough = scanner_survey(packer->scanner)->is_large &&
                    packer->tile->key.shift >= ZOOM_FINEST_SHIFT - 1;
    int64_t grain = (is_rough ? CELLS_OF_ROUGH_ANCHOR : CELLS_OF_ANCHOR) * packer->cell;
    g_autoptr(GArray) projections = links_project(packer->scanner, stream, packer->time, grain);
    for (guint i = 0; i < projections->len; i++) {
        const Projection *projection = &g_array_index(projections, Projection, i);
        // Only some of the ranges this short have been read, by chance.
        bool is_summary =
            projection->count > 1 || (is_rough && span_length(projection->span) < 3 * grain);
        Box box = {projection->range,
                   projection->span,
                   projection->count,
                   .is_summary = is_summary,
                   .matches = matcher_accepts(packer->filter, &projection->range),
                   .is_inferred = projection->is_inferred};
        pack(packer, &box, span_length(box.span));
    }
}

static int compare_boxes(const void *left, const void *right)
{
    const Box *a = left, *b = right;
    ORDER_BY(a->entry.part, b->entry.part);
    ORDER_BY(a->lane, b->lane);
    ORDER_BY(a->span.start, b->span.start);
    return 0;
}

static void level_add(Level *level, double low, double high)
{
    level->low = fminf(level->low, low);
    level->high = fmaxf(level->high, high);
}

static void spread_samples(Packer *packer, Rows *rows)
{
    Span time = packer->time;
    int shift = packer->tile->key.shift;
    while (report_next(scanner_report(packer->scanner), rows)) {
        int64_t start = sqlite3_column_int64(rows, 0), end = sqlite3_column_int64(rows, 1);
        if (start >= time.end || end < time.start)
            continue;
        int64_t first = (MAX(start, time.start) - time.start) >> shift;
        int64_t last = (MIN(end, time.end) - 1 - time.start) >> shift;
        for (int64_t cell = first; cell <= MAX(first, last); cell++) {
            level_add(&packer->tile->levels[cell], sqlite3_column_double(rows, 2),
                      sqlite3_column_double(rows, 3));
        }
    }
}

static void level_metric(Packer *packer, const Curve *curve)
{
    Report *report = scanner_report(packer->scanner);
    long long id = curve->metric, start = packer->time.start, end = packer->time.end;
    int shift =
        MIN(packer->tile->key.shift, ZOOM_COARSEST_SHIFT) / ZOOM_SHIFT_STEP * ZOOM_SHIFT_STEP;
    bool is_wide = shift >= METRIC_FINEST_SHIFT;
    g_autoptr(Rows) samples = report_select(
        report,
        "SELECT start, start + duration, value, value FROM asight_metric_samples "
        "WHERE metricId = %lld AND start < %lld AND start >= coalesce((SELECT max(start) "
        "FROM asight_metric_samples WHERE metricId = %lld AND start < %lld), %lld)",
        id, is_wide ? start : end, id, start, start);
    spread_samples(packer, samples);
    if (!is_wide)
        return;
    g_autoptr(Rows) buckets =
        report_select(report,
                      "SELECT bucket << shift, (bucket << shift) + totalDuration, minimum, maximum "
                      "FROM asight_metric_zoom WHERE metricId = %lld AND shift = %d "
                      "AND bucket BETWEEN %lld AND %lld",
                      id, shift, start >> shift, (end - 1) >> shift);
    spread_samples(packer, buckets);
    // A bucket's time starts with its first sample, and so may reach into the next cell.
    Level *levels = packer->tile->levels;
    for (int cell = TILE_CELLS - 2; cell > 0; cell--) {
        if (isnan(levels[cell].high) && !isnan(levels[cell + 1].high))
            levels[cell] = levels[cell - 1];
    }
}

typedef struct {
    int64_t time;
    float held;
} Change;

// Any thread can change a heap. `latest` is the last change before each cell.
static void read_changes(Packer *packer, const Curve *curve, const Track *thread, Change *latest)
{
    Report *report = scanner_report(packer->scanner);
    Span time = packer->time;
#define CHANGES                                                                                    \
    "SELECT start, %s FROM asight_memory_changes WHERE track = ?1 AND heap = ?2 "                  \
    "AND coalesce(deviceId, -1) = ?3"
    const char *column = curve->is_reserved ? "reserved" : "held";
    g_autoptr(Rows) rows = report_select(report,
                                         "SELECT * FROM (" CHANGES
                                         " AND start < ?4 ORDER BY start DESC, id DESC LIMIT 1) "
                                         "UNION ALL " CHANGES " AND start >= ?4 AND start < ?5",
                                         column, column);
    int64_t values[] = {thread->id, curve->heap, curve->device_id, time.start, time.end};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        sqlite3_bind_int64(rows, i + 1, values[i]);
    while (report_next(report, rows)) {
        Change change = {sqlite3_column_int64(rows, 0), sqlite3_column_double(rows, 1)};
        if (change.time >= time.end)
            continue;
        int cell =
            change.time < time.start ? -1 : (change.time - time.start) >> packer->tile->key.shift;
        if (cell >= 0)
            level_add(&packer->tile->levels[cell], change.held, change.held);
        if (isnan(latest[cell + 1].held) || change.time >= latest[cell + 1].time)
            latest[cell + 1] = change;
    }
}

static void level_heap(Packer *packer, const Curve *curve)
{
    Change latest[TILE_CELLS + 1];
    for (int cell = 0; cell <= TILE_CELLS; cell++)
        latest[cell].held = NAN;
    for (guint i = 0; i < curve->process->threads->len; i++) {
        const Track *thread = curve->process->threads->pdata[i];
        if (thread->series[TABLE_MEMORY_CHANGES])
            read_changes(packer, curve, thread, latest);
    }
    int64_t last_cell = cell_of(packer, scanner_survey(packer->scanner)->extent.end) -
                        cell_of(packer, packer->time.start);
    float held = NAN;
    for (int cell = 0; cell < TILE_CELLS && cell <= last_cell; cell++) {
        held = isnan(latest[cell].held) ? held : latest[cell].held;
        level_add(&packer->tile->levels[cell], held, held);
    }
}

Tile *tile_build(Scanner *scanner, TileKey key, Matcher *filter)
{
    Tile *tile = g_memdup2(&(Tile){key}, sizeof(Tile));
    Packer packer = {scanner, filter, tile, tile_span(key), INT64_C(1) << key.shift};
    if (key.source.curve) {
        tile->levels = g_new(Level, TILE_CELLS);
        for (int cell = 0; cell < TILE_CELLS; cell++)
            tile->levels[cell] = (Level){NAN, NAN};
        (key.source.curve->metric == NO_ID ? level_heap : level_metric)(&packer, key.source.curve);
        return tile;
    }
    for (int i = 0; i < PART_COUNT * MAX_LANES; i++)
        packer.lanes[i / MAX_LANES][i % MAX_LANES].end = INT64_MIN;
    tile->boxes = g_array_new(FALSE, FALSE, sizeof(Box));
    if (key.source.series)
        pack_series(&packer, key.source.series);
    else
        pack_projections(&packer, key.source.projected);
    g_array_sort(tile->boxes, compare_boxes);
    return tile;
}

void tile_free(Tile *tile)
{
    g_clear_pointer(&tile->boxes, g_array_unref);
    g_free(tile->levels);
    g_free(tile);
}

size_t tile_size(const Tile *tile)
{
    // An array's room is a power of two.
    size_t bytes = tile->boxes ? tile->boxes->len * sizeof(Box) : TILE_CELLS * sizeof(Level);
    return 2 * sizeof *tile + ((size_t)1 << g_bit_storage(bytes));
}
