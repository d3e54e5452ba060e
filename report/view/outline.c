#include "report/view/outline.h"

#include <math.h>
#include <string.h>

enum {
    PROBED_EVENTS = 100000, // In all, of a large report.
    MOST_PROBED_STREAMS = 32,
    UNFOLDED_PROCESSES = 2,
    UNFOLDED_STREAMS = 4,
    MINOR_STREAM_FACTOR = 20,
    UNFOLDED_THREADS = 4,
    UNFOLDED_METRICS = 4,
    MOST_MEASURED_EXACTLY = 1000 * 1000,
    MEASURED_BINS = 512,
};

typedef struct {
    const char *title;
    EventTable table;
    int part, lane_limit;
} RowPlan;

// Neighbours with one title make one row.
static const RowPlan stream_plans[] = {
    {"Kernels", TABLE_KERNELS, PART_MAIN, 4}, {"Graphs", TABLE_KERNELS, PART_OF_GRAPHS, 4},
    {"Graphs", TABLE_GRAPHS, PART_MAIN, 4},   {"Collectives", TABLE_KERNELS, PART_COLLECTIVE, 4},
    {"Copies", TABLE_COPIES, PART_MAIN, 2},   {"Copies", TABLE_MEMSETS, PART_MAIN, 2},
    {"Waits", TABLE_SYNCS, PART_MAIN, 1},     {0},
};

static const RowPlan thread_plans[] = {
    {"State", TABLE_CPU_SLICES, PART_MAIN, 1},
    {"Python functions", TABLE_RANGES, PART_PYTHON, 5},
    {"Ranges", TABLE_RANGES, PART_MAIN, 5},
    {"Start/end ranges", TABLE_RANGES, PART_START_END, 3},
    {"Marks", TABLE_RANGES, PART_MARKS, 1},
    {"Collective calls", TABLE_COLLECTIVES, PART_MAIN, 1},
    {"Libraries", TABLE_LIBRARY_CALLS, PART_MAIN, 2},
    {"API calls", TABLE_CALLS, PART_MAIN, 2},
    {"OS waits", TABLE_OS_CALLS, PART_MAIN, 1},
    {"Python samples", TABLE_PYTHON_SAMPLES, PART_MAIN, 1},
    {"CPU samples", TABLE_CPU_SAMPLES, PART_MAIN, 1},
    {"Profiler overhead", TABLE_OVERHEADS, PART_MAIN, 1},
    {0},
};

typedef struct {
    Outline *outline;
    Scanner *scanner;
    const Survey *survey;
    bool *is_placed; // For each curve.
    int probed_streams;
} Builder;

static void row_free(void *data)
{
    g_autofree Row *row = data;
    g_free(row->title);
    g_array_unref(row->taps);
}

// Takes the title.
static Row *add_row(Builder *builder, Row *parent, RowKind kind, char *title)
{
    GPtrArray *rows = builder->outline->rows;
    Row *row = g_new(Row, 1);
    *row = (Row){kind,
                 title,
                 parent,
                 rows->len,
                 rows->len + 1,
                 parent ? parent->depth + 1 : 0,
                 g_array_new(FALSE, FALSE, sizeof(Tap)),
                 .is_folded = kind == ROW_EVENTS};
    g_ptr_array_add(rows, row);
    for (Row *above = parent; above; above = above->parent)
        above->end = rows->len;
    return row;
}

static Feed *add_feed(Builder *builder, Source source)
{
    Feed *feed = g_memdup2(&(Feed){source}, sizeof(Feed));
    g_ptr_array_add(builder->outline->feeds, feed);
    return feed;
}

static void add_tap(Row *row, Feed *feed, int part)
{
    g_array_append_vals(row->taps, &(Tap){feed, part}, 1);
}

void feed_learn(Feed *feed, const Tile *tile)
{
    for (int part = 0; part < PART_COUNT; part++)
        feed->lanes[part] = MAX(feed->lanes[part], tile->lanes[part]);
}

// Builds the tiles of about that length that hold both ends of a time.
static void probe(Builder *builder, Feed *feed, Span time, int64_t length)
{
    int bits = CLAMP(g_bit_storage(length), TILE_CELL_BITS, 60);
    for (int64_t index = time.start >> bits; index <= time.end >> bits; index++) {
        g_autoptr(Tile) tile = tile_build(
            builder->scanner, (TileKey){feed->source, bits - TILE_CELL_BITS, index}, NULL);
        feed_learn(feed, tile);
    }
}

static Feed *add_series(Builder *builder, const Series *series)
{
    Feed *feed = add_feed(builder, (Source){series});
    if (series->table != TABLE_KERNELS && series->table != TABLE_RANGES) {
        feed->lanes[PART_MAIN] = 1;
        return feed;
    }
    Span extent = series->extent;
    if (!builder->survey->is_large) {
        probe(builder, feed, extent, span_length(extent));
        return feed;
    }
    double share = (double)PROBED_EVENTS / builder->survey->series->len / MAX(series->count, 1);
    int64_t length = MIN(span_length(extent) * MIN(share, 1), 1 << ZOOM_FINEST_SHIFT);
    for (int half = 0; half < 2; half++) {
        Entry entry;
        if (scanner_first(builder->scanner, series, extent.start + half * (span_length(extent) / 2),
                          &entry))
            probe(builder, feed, (Span){entry.span.start, entry.span.start}, length);
    }
    return feed;
}

static bool shows_activity(EventTable table, const Track *track)
{
    if (track->tid == NO_ID)
        return table_is_work(table);
    return track->series[TABLE_CPU_SLICES]
               ? table == TABLE_CPU_SLICES
               : table != TABLE_OS_CALLS && table != TABLE_PYTHON_SAMPLES;
}

static void add_event_rows(Builder *builder, Row *group, const Track *track, const RowPlan *plans)
{
    Feed *feeds[EVENT_TABLE_COUNT] = {0};
    Row *row = NULL;
    for (const RowPlan *plan = plans; plan->title; plan++) {
        if (!track->series[plan->table])
            continue;
        if (!feeds[plan->table]) {
            feeds[plan->table] = add_series(builder, track->series[plan->table]);
            if (shows_activity(plan->table, track))
                add_tap(group, feeds[plan->table], EVERY_PART);
        }
        if (!row || !g_str_equal(row->title, plan->title))
            row = add_row(builder, group, ROW_EVENTS, g_strdup(plan->title));
        row->lane_limit = plan->lane_limit;
        row->has_share = table_is_work(plan->table);
        group->has_share |= row->has_share;
        add_tap(row, feeds[plan->table], plan->part);
    }
}

static int64_t work_count(const Track *track)
{
    int64_t count = 0;
    for (EventTable table = 0; table_is_work(table); table++)
        total_add(&count, track->series[table] ? track->series[table]->count : 0);
    return count;
}

static void add_projection(Builder *builder, Row *group, const Track *stream)
{
    const Track *main = stream->process->main_thread;
    if (!main || !main->series[TABLE_RANGES] || !work_count(stream))
        return;
    Feed *feed = add_feed(builder, (Source){.projected = stream});
    if (builder->survey->is_large || builder->probed_streams++ >= MOST_PROBED_STREAMS)
        feed->lanes[PART_MAIN] = 1;
    else
        probe(builder, feed, builder->survey->extent, span_length(builder->survey->extent));
    Row *row = add_row(builder, group, ROW_EVENTS, g_strdup("Projected ranges"));
    row->lane_limit = group->index == group->parent->index + 1 ? 3 : 2;
    add_tap(row, feed, PART_MAIN);
}

static char *curve_title(const Curve *curve)
{
    static const char *const words[][2] = {
        {"sm", "SM"},     {"gpu", "GPU"},       {"cpu", "CPU"},     {"dram", "DRAM"},
        {"pcie", "PCIe"}, {"nvlink", "NVLink"}, {"rx", "received"}, {"tx", "sent"},
    };
    g_auto(GStrv) parts = g_strsplit(curve->name, "_", -1);
    for (char **part = parts; *part; part++) {
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
            if (g_str_equal(*part, words[i][0])) {
                g_free(*part);
                *part = g_strdup(words[i][1]);
            }
        }
    }
    char *title = g_strjoinv(" ", parts);
    title[0] = g_ascii_toupper(title[0]);
    return title;
}

typedef bool CurveTest(const Curve *curve, const void *data);

// Puts the curves that pass the test and have no row yet under `parent`, or under a new group
// there if `title` is given.
static void add_curves(Builder *builder, Row *parent, const char *title, CurveTest *test,
                       const void *data)
{
    Row *group = title ? NULL : parent;
    for (guint i = 0; i < builder->survey->curves->len; i++) {
        const Curve *curve = builder->survey->curves->pdata[i];
        if (builder->is_placed[i] || !test(curve, data))
            continue;
        builder->is_placed[i] = true;
        group = group ? group : add_row(builder, parent, ROW_GROUP, g_strdup(title));
        add_tap(add_row(builder, group, ROW_CURVE, curve_title(curve)),
                add_feed(builder, (Source){.curve = curve}), PART_MAIN);
        if (title)
            group->is_folded = group->end - group->index - 1 > UNFOLDED_METRICS;
    }
}

static bool is_heap_of_gpu(const Curve *curve, const void *data)
{
    const Track *stream = data;
    return curve->process == stream->process && curve->device_id == stream->device;
}

static bool is_heap_of_process(const Curve *curve, const void *process)
{
    return curve->process == process;
}

// An imported trace's counters.
static bool is_counter_of_process(const Curve *curve, const void *process)
{
    return g_str_equal(curve->scope, "process") &&
           g_ascii_strtoll(curve->device, NULL, 10) == ((const Process *)process)->pid;
}

static bool is_metric_of_gpu(const Curve *curve, const void *stream)
{
    return g_str_equal(curve->scope, "gpu") &&
           g_str_equal(curve->device, ((const Track *)stream)->gpu_uuid);
}

static bool is_of_same_device(const Curve *curve, const void *data)
{
    const Curve *other = data;
    return curve->host == other->host && curve->scope == other->scope &&
           curve->device == other->device;
}

static void share_taps(Row *group, const Row *member)
{
    g_array_append_vals(group->taps, member->taps->data, member->taps->len);
}

static int compare_streams(const void *left, const void *right)
{
    const Track *a = *(Track *const *)left, *b = *(Track *const *)right;
    ORDER_BY(a->device, b->device);
    ORDER_BY(work_count(b), work_count(a));
    ORDER_BY(a->stream, b->stream);
    return 0;
}

static void add_gpus(Builder *builder, Row *parent, const Process *process)
{
    g_autoptr(GPtrArray) streams = g_ptr_array_copy(process->streams, NULL, NULL);
    g_ptr_array_sort(streams, compare_streams);
    for (guint first = 0, next = 0; first < streams->len; first = next) {
        const Track *leader = streams->pdata[first];
        const char *model =
            leader->name + (g_str_has_prefix(leader->name, "NVIDIA ") ? strlen("NVIDIA ") : 0);
        Row *gpu = add_row(builder, parent, ROW_GROUP,
                           g_strdup_printf("GPU %" G_GINT64_FORMAT "%s%s", leader->gpu,
                                           *model ? " · " : "", model));
        gpu->is_gpu = gpu->has_share = true;

        for (; next < streams->len && ((Track *)streams->pdata[next])->device == leader->device;
             next++) {
            const Track *stream = streams->pdata[next];
            Row *group = add_row(builder, gpu, ROW_GROUP, title_of_track(stream));
            bool is_minor = !stream->series[TABLE_KERNELS] &&
                            work_count(stream) <= work_count(leader) / MINOR_STREAM_FACTOR;
            group->is_folded = next - first >= UNFOLDED_STREAMS || is_minor;
            add_projection(builder, group, stream);
            add_event_rows(builder, group, stream, stream_plans);
            share_taps(gpu, group);
        }
        add_curves(builder, gpu, "Memory", is_heap_of_gpu, leader);
        add_curves(builder, gpu, "Metrics", is_metric_of_gpu, leader);
        share_taps(parent, gpu);
    }
}

// How much it did that the program asked for, as against being sampled or waiting.
static int64_t own_events(const Track *thread)
{
    int64_t count = thread->series[TABLE_RANGES] ? 1 : 0;
    total_add(&count, thread->series[TABLE_RANGES] ? thread->series[TABLE_RANGES]->count : 0);
    total_add(&count, thread->series[TABLE_CALLS] ? thread->series[TABLE_CALLS]->count : 0);
    return count;
}

static int compare_threads(const void *left, const void *right)
{
    const Track *a = *(Track *const *)left, *b = *(Track *const *)right;
    ORDER_BY(b == b->process->main_thread, a == a->process->main_thread);
    ORDER_BY(own_events(b), own_events(a));
    ORDER_BY(b->count, a->count);
    return 0;
}

static void add_threads(Builder *builder, Row *process_row, const Process *process)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_copy(process->threads, NULL, NULL);
    g_ptr_array_sort(threads, compare_threads);
    Row *parent = process_row;
    for (guint i = 0; i < threads->len; i++) {
        const Track *thread = threads->pdata[i];
        bool is_minor =
            i >= UNFOLDED_THREADS || (i && !own_events(thread) && own_events(threads->pdata[0]));
        if (is_minor && parent == process_row && threads->len - i > 2) {
            parent = add_row(builder, process_row, ROW_GROUP,
                             g_strdup_printf("%u more threads", threads->len - i));
            parent->is_folded = true;
        }
        Row *group = add_row(builder, parent, ROW_GROUP, title_of_track(thread));
        group->is_folded = is_minor;
        add_event_rows(builder, group, thread, thread_plans);
        if (!i && !process->streams->len)
            share_taps(process_row, group);
    }
}

static void add_process(Builder *builder, Row *host, const Process *process, bool is_folded)
{
    if (!process->threads->len && !process->streams->len)
        return;
    Row *row = add_row(builder, host, ROW_GROUP, title_of_process(process));
    row->process = process;
    row->is_folded = is_folded;
    add_gpus(builder, row, process);

    add_curves(builder, row, "Counters", is_counter_of_process, process);
    add_threads(builder, row, process);
    add_curves(builder, row, "Host memory", is_heap_of_process, process);
}

static void add_host_metrics(Builder *builder, Row *host, const char *name)
{
    for (guint i = 0; i < builder->survey->curves->len; i++) {
        const Curve *curve = builder->survey->curves->pdata[i];
        if (builder->is_placed[i] || curve->process || (name && curve->host != name))
            continue;
        g_autofree char *title =
            g_str_equal(curve->scope, "host")
                ? g_strdup("Host metrics")
                : g_strconcat(g_str_equal(curve->scope, "nic")   ? "NIC "
                              : g_str_equal(curve->scope, "gpu") ? "GPU "
                                                                 : "Counters of ",
                              curve->device, NULL);
        add_curves(builder, host, title, is_of_same_device, curve);
    }
}

Outline *outline_new(Scanner *scanner)
{
    Outline *outline = g_new(Outline, 1);
    *outline =
        (Outline){g_ptr_array_new_with_free_func(row_free), g_ptr_array_new_with_free_func(g_free)};
    const Survey *survey = scanner_survey(scanner);
    g_autofree bool *is_placed = g_new0(bool, survey->curves->len);
    Builder builder = {outline, scanner, survey, is_placed};
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    for (guint i = 0; i < survey->processes->len; i++) {
        const char *host = ((Process *)survey->processes->pdata[i])->host;
        if (!g_ptr_array_find(hosts, host, NULL))
            g_ptr_array_add(hosts, (char *)host);
    }
    for (guint i = 0; i < hosts->len; i++) {
        const char *name = hosts->pdata[i];
        Row *host = hosts->len == 1 ? NULL
                                    : add_row(&builder, NULL, ROW_GROUP,
                                              g_strdup(*name ? name : "Unnamed host"));
        for (guint n = 0; n < survey->processes->len; n++) {
            const Process *process = survey->processes->pdata[n];
            if (process->host == name)
                add_process(&builder, host, process, n >= UNFOLDED_PROCESSES);
        }
        add_host_metrics(&builder, host, name);
    }
    add_host_metrics(&builder, NULL, NULL);
    return outline;
}

void outline_free(Outline *outline)
{
    g_ptr_array_unref(outline->rows);
    g_ptr_array_unref(outline->feeds);
    g_free(outline);
}

int row_lane_count(const Row *row)
{
    int count = 0;
    for (guint i = 0; row->kind == ROW_EVENTS && i < row->taps->len; i++) {
        const Tap *tap = &g_array_index(row->taps, Tap, i);
        count = MAX(count, tap->feed->lanes[tap->part]);
    }
    return count;
}

Figure curve_figure(const Curve *curve, double value)
{
    if (g_str_equal(curve->unit, "%"))
        return units_percent(value);
    if (g_str_equal(curve->unit, "MHz"))
        return units_scaled(value * 1e6, "Hz");
    if (g_str_equal(curve->unit, "count/s"))
        return units_scaled(value, "/s");
    bool is_plain = g_regex_match_simple("^[A-Za-z/]{0,8}$", curve->unit, G_REGEX_RAW, 0);
    return units_scaled(value, g_str_equal(curve->unit, "C") ? "°C" : is_plain ? curve->unit : "");
}

static Tap *tap_of(const Row *row, const Entry *entry)
{
    for (guint i = 0; row->kind == ROW_EVENTS && i < row->taps->len; i++) {
        Tap *tap = &g_array_index(row->taps, Tap, i);
        if (tap->feed->source.series == entry->series && tap->part == entry->part)
            return tap;
    }
    return NULL;
}

Row *outline_row_of(const Outline *outline, const Entry *entry)
{
    for (guint i = 0; i < outline->rows->len; i++) {
        if (tap_of(outline->rows->pdata[i], entry))
            return outline->rows->pdata[i];
    }
    return NULL;
}

Row *outline_reveal(Outline *outline, const Entry *entry)
{
    Row *row = outline_row_of(outline, entry);
    if (!row)
        return NULL;
    uint8_t *lanes = &tap_of(row, entry)->feed->lanes[entry->part];
    *lanes = MAX(*lanes, 1);
    for (Row *above = row->parent; above; above = above->parent)
        above->is_folded = false;
    return row;
}

// The time of one part of a feed: exactly while there are few events, and always by bins.
typedef struct {
    GArray *spans;
    float bins[MEASURED_BINS];
} Occupancy;

typedef struct {
    Scanner *scanner;
    Matcher *filter;
    Span time;
    Occupancy *parts;
    int64_t budget;
} Meter;

static void meter_add(Meter *meter, Occupancy *part, Span span, double density)
{
    span = (Span){MAX(span.start, meter->time.start), MIN(span.end, meter->time.end)};
    if (span.start >= span.end)
        return;
    if (--meter->budget >= 0)
        g_array_append_val(part->spans, span);
    double scale = (double)MEASURED_BINS / span_length(meter->time);
    double from = (span.start - meter->time.start) * scale,
           to = (span.end - meter->time.start) * scale;
    for (int bin = from; bin < to && bin < MEASURED_BINS; bin++)
        part->bins[bin] += density * (MIN(to, bin + 1) - MAX(from, bin));
}

static bool measure_event(Scan *scan, Entry *entry)
{
    Meter *meter = scan->data;
    if (matcher_accepts(meter->filter, entry))
        meter_add(meter, &meter->parts[entry->part], entry->span, 1);
    return true;
}

static void measure_crowd(Scan *scan, const Crowd *crowd)
{
    Meter *meter = scan->data;
    Entry sample;
    meter->budget = -1;
    if (scanner_first(meter->scanner, scan->series, crowd->span.start, &sample)) {
        meter_add(meter, &meter->parts[sample.part], crowd->span,
                  (double)crowd->busy / MAX(span_length(crowd->span), 1));
    }
}

static void occupancy_free(void *data)
{
    g_autofree Occupancy *parts = data;
    for (int part = 0; part < PART_COUNT; part++)
        g_array_unref(parts[part].spans);
}

static const Occupancy *occupancy_of(Meter *meter, GHashTable *measured, const Series *series)
{
    meter->parts = g_hash_table_lookup(measured, series);
    if (meter->parts)
        return meter->parts;
    meter->parts = g_new0(Occupancy, PART_COUNT);
    for (int part = 0; part < PART_COUNT; part++)
        meter->parts[part].spans = spans_new();
    g_hash_table_insert(measured, (void *)series, meter->parts);
    int64_t grain = meter->filter ? 0 : span_length(meter->time) / MEASURED_BINS;
    scanner_scan(meter->scanner,
                 &(Scan){series, meter->time, measure_event, grain, measure_crowd, meter});
    return meter->parts;
}

static RowShare measure_row(Meter *meter, GHashTable *measured, const Row *row)
{
    g_autoptr(GArray) spans = spans_new();
    double bins[MEASURED_BINS] = {0}, filled = 0;
    for (guint i = 0; i < row->taps->len; i++) {
        const Tap *tap = &g_array_index(row->taps, Tap, i);
        const Occupancy *parts = occupancy_of(meter, measured, tap->feed->source.series);
        for (int part = 0; part < PART_COUNT; part++) {
            if (tap->part != EVERY_PART && tap->part != part)
                continue;
            if (meter->budget >= 0)
                g_array_append_vals(spans, parts[part].spans->data, parts[part].spans->len);
            for (int bin = 0; bin < MEASURED_BINS; bin++)
                bins[bin] += parts[part].bins[bin];
        }
    }
    if (meter->budget >= 0) {
        spans_merge(spans);
        return (RowShare){(double)spans_overlap(spans, meter->time) / span_length(meter->time)};
    }
    for (int bin = 0; bin < MEASURED_BINS; bin++)
        filled += CLAMP(bins[bin], 0, 1);
    return (RowShare){filled / MEASURED_BINS, true};
}

RowShare *outline_measure(const Outline *outline, Scanner *scanner, Span time, Matcher *filter)
{
    RowShare *shares = g_new(RowShare, outline->rows->len);
    g_autoptr(GHashTable) measured = g_hash_table_new_full(NULL, NULL, NULL, occupancy_free);
    Meter meter = {scanner, filter, time};
    for (guint i = 0; i < outline->rows->len; i++) {
        const Row *row = outline->rows->pdata[i];
        if (row->is_gpu) {
            g_hash_table_remove_all(measured);
            meter.budget = MOST_MEASURED_EXACTLY;
        }
        shares[i] = row->has_share && span_length(time) > 0 ? measure_row(&meter, measured, row)
                                                            : (RowShare){NAN};
    }
    return shares;
}
