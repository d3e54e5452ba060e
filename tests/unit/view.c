// The viewer's queries, against brute force on a random report.

#include "report/view/details.h"
#include "report/view/frame.h"
#include "report/view/search.h"
#include "report/write/writer.h"

#include "common/files.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <math.h>

#define ORIGIN (1000 * SECOND_NS)

enum {
    MAIN_THREAD = 50,
    STREAM = 7,
    BURSTS = 60,
    WIDTH = 1000,
};

// An event as it was written.
typedef struct {
    EventTable table;
    Span span;
    const char *name;
    int depth;
    int64_t correlation;
    Span work; // Of a range: all that was launched in it.
} Fact;

static struct {
    char *folder, *path;
    GRand *random;
    GArray *facts;
    ReportWriter *writer;
    ReportProcess *process;
    int64_t now, stream_free;
    uint64_t last_id;
    Survey *survey;
} run;

#define EACH_FACT(fact)                                                                            \
    const Fact *fact = (const Fact *)run.facts->data;                                              \
    fact < (const Fact *)run.facts->data + run.facts->len;                                         \
    fact++

// As likely to be of one magnitude as of another.
static int64_t some_time(int least_bits, int most_bits)
{
    return exp2(g_rand_double_range(run.random, least_bits, most_bits));
}

static void add(Record record, const char *name)
{
    writer_add(run.writer, run.process, &record, &(RecordText){name}, &(RecordText){0});
}

static void add_marker(HGpti_MarkerType type, uint64_t id, int depth, const char *name)
{
    run.now += some_time(4, 10);
    add((Record){.marker = {HGPTI_ACTIVITY_KIND_MARKER, .timestamp = ORIGIN + run.now, .id = id,
                            .threadId = MAIN_THREAD, .type = type, .depth = depth}},
        name);
}

static Span add_launch(void)
{
    bool is_rare = g_rand_int_range(run.random, 0, 200) == 0;
    Fact call = {TABLE_CALLS,
                 {run.now + 1, run.now + some_time(4, 13)},
                 "cudaLaunchKernel",
                 .correlation = ++run.last_id};
    run.now = call.span.end;
    int64_t start = MAX(run.now, run.stream_free) + some_time(4, 12);
    run.stream_free = start + some_time(0, g_rand_int_range(run.random, 0, 300) ? 16 : 30);
    Fact kernel = {TABLE_KERNELS,
                   {start, run.stream_free},
                   is_rare ? "needle" : "hay",
                   .correlation = call.correlation};
    add((Record){.call = {HGPTI_ACTIVITY_KIND_RUNTIME, .start = ORIGIN + call.span.start,
                          .end = ORIGIN + call.span.end, .correlationId = call.correlation,
                          .threadId = MAIN_THREAD}},
        call.name);
    add((Record){.work = {HGPTI_ACTIVITY_KIND_KERNEL, .start = ORIGIN + start,
                          .end = ORIGIN + kernel.span.end, .correlationId = call.correlation,
                          .streamId = STREAM}},
        kernel.name);
    g_array_append_vals(run.facts, (Fact[]){call, kernel}, 2);
    return kernel.span;
}

static Span add_range(int depth)
{
    uint64_t id = ++run.last_id;
    add_marker(HGPTI_MARKER_PUSH, id, depth, "range");
    Fact range = {TABLE_RANGES, {run.now}, "range", depth, NO_ID, NO_TIME};
    for (int count = g_rand_int_range(run.random, 1, 7); count > 0; count--)
        span_extend(&range.work, depth == 4 ? add_launch() : add_range(depth + 1));
    run.now += g_rand_int_range(run.random, 0, 100) ? 0 : some_time(10, 31);
    add_marker(HGPTI_MARKER_POP, id, 0, NULL);
    range.span.end = run.now;
    g_array_append_val(run.facts, range);
    return range.work;
}

// Bursts of work with long silences between them, in a range that never ends.
static int write_report(void **state)
{
    run.folder = g_dir_make_tmp(NULL, NULL);
    run.path = g_build_filename(run.folder, "random.asysrep", NULL);
    run.random = g_rand_new_with_seed(8);
    run.facts = g_array_new(FALSE, FALSE, sizeof(Fact));
    g_autoptr(ReportWriter) writer = run.writer = writer_create(run.path, ORIGIN, NULL);
    run.process =
        writer_add_process(writer, &(ProcessFacts){1, ORIGIN, MAIN_THREAD, 1, "job"}, NULL);
    add_marker(HGPTI_MARKER_PUSH, ++run.last_id, 0, "forever");
    Fact forever = {TABLE_RANGES, {run.now}, "forever", 0, NO_ID, NO_TIME};
    for (int burst = 0; burst < BURSTS; burst++) {
        run.now += some_time(10, 35);
        span_extend(&forever.work, burst % 4 ? add_range(1) : add_launch());
    }
    writer_set_text(writer, "command", "python 'my job.py' ; reboot");
    if (!writer_commit(writer, NULL) || !writer_finish(writer, NULL))
        return 1;
    run.survey = survey_open(run.path, NULL, NULL, NULL);
    forever.span.end = MAX(run.now, run.stream_free);
    g_array_append_val(run.facts, forever);
    return !run.survey;
}

static int remove_report(void **state)
{
    survey_free(run.survey);
    folder_remove(run.folder);
    g_array_unref(run.facts);
    g_rand_free(run.random);
    g_free(run.path);
    g_free(run.folder);
    return 0;
}

static const Fact *some_fact(EventTable table)
{
    const Fact *fact;
    do
        fact = &g_array_index(run.facts, Fact, g_rand_int_range(run.random, 0, run.facts->len));
    while (fact->table != table);
    return fact;
}

static Span some_view(int least_bits, int most_bits)
{
    int64_t length = some_time(least_bits, most_bits);
    int64_t start = some_fact(TABLE_KERNELS)->span.start - length * g_rand_double(run.random);
    return (Span){start, start + length};
}

static const Series *series_of(EventTable table)
{
    const Process *process = run.survey->processes->pdata[0];
    const Track *stream = process->streams->pdata[0];
    return (table == TABLE_KERNELS ? stream : process->main_thread)->series[table];
}

static Outline *unfolded_outline(Survey *survey)
{
    g_autoptr(Scanner) scanner = scanner_new(survey, NULL);
    Outline *outline = outline_new(scanner);
    for (guint i = 0; i < outline->rows->len; i++)
        ((Row *)outline->rows->pdata[i])->is_folded = false;
    return outline;
}

static Frame *finished_frame(Outline *outline, TileCache *cache, Span time)
{
    for (;; tile_cache_wait(cache)) {
        tile_cache_begin_frame(cache);
        g_autoptr(Frame) frame = frame_new(outline, cache, (Viewport){time, WIDTH, 5000});
        if (!tile_cache_end_frame(cache) && frame_place_rows(outline) == frame->total_height)
            return g_steal_pointer(&frame);
    }
}

static const PlacedRow *row_named(const Frame *frame, const char *title)
{
    for (guint i = 0; i < frame->rows->len; i++) {
        if (g_str_equal(g_array_index(frame->rows, PlacedRow, i).row->title, title))
            return &g_array_index(frame->rows, PlacedRow, i);
    }
    fail_msg("there is no row %s", title);
    abort();
}

static const PlacedRow *row_of_table(const Frame *frame, EventTable table)
{
    return row_named(frame, table == TABLE_KERNELS ? "Kernels"
                            : table == TABLE_CALLS ? "API calls"
                                                   : "Ranges");
}

static void cover(bool *pixels, double left, double right)
{
    for (int x = CLAMP(left, 0, WIDTH); x <= MIN(right, WIDTH); x++)
        pixels[x] = true;
}

// Each event's pixels are drawn, and no pixel is drawn that is more than `slack` from an event.
static void check_pixels(const Frame *frame, EventTable table, const char *filter, int slack)
{
    bool drawn[WIDTH + 1] = {0}, wanted[WIDTH + 1] = {0}, allowed[WIDTH + 1] = {0};
    const PlacedRow *placed = row_of_table(frame, table);
    for (guint i = 0; i < placed->block_count; i++) {
        const Block *block = &g_array_index(frame->blocks, Block, placed->first_block + i);
        if (block->box->matches)
            cover(drawn, block->left - 0.01, block->right + 0.01);
    }
    for (EACH_FACT(fact)) {
        if (fact->table != table || (filter && !g_str_equal(fact->name, filter)))
            continue;
        double left = viewport_x(&frame->view, fact->span.start),
               right = viewport_x(&frame->view, fact->span.end);
        if (right > 0 && left < WIDTH)
            cover(wanted, left, right);
        if (right > -slack && left < WIDTH + slack)
            cover(allowed, left - slack, right + slack);
    }
    for (int x = 0; x < WIDTH; x++) {
        if (wanted[x] > drawn[x] || drawn[x] > allowed[x])
            fail_msg("pixel %d of %s is %s", x, placed->row->title, drawn[x] ? "drawn" : "hidden");
    }
}

static const Block *block_at(const Frame *frame, const PlacedRow *placed, Span span, int lane)
{
    Span time = frame->view.time;
    double x = (viewport_x(&frame->view, MAX(span.start, time.start)) +
                viewport_x(&frame->view, MIN(span.end, time.end))) /
               2;
    return frame_block_at(frame, placed, x, block_top(placed, lane) + 1);
}

static bool is_wide(const Frame *frame, Span span)
{
    Span time = frame->view.time;
    return MIN(span.end, time.end) - MAX(span.start, time.start) > span_length(time) / WIDTH * 24;
}

static void check_wide_events(const Frame *frame)
{
    for (EACH_FACT(fact)) {
        if (!is_wide(frame, fact->span))
            continue;
        const Block *block =
            block_at(frame, row_of_table(frame, fact->table), fact->span, fact->depth);
        assert_non_null(block);
        assert_int_equal(block->box->count, 1);
        assert_memory_equal(&block->box->entry.span, &fact->span, sizeof(Span));
        assert_string_equal(block->box->entry.name->text, fact->name);
    }
}

static void no_event_is_hidden_at_any_zoom(void **state)
{
    for (int is_large = 0; is_large < 2; is_large++) {
        run.survey->is_large = is_large;
        g_autoptr(Outline) outline = unfolded_outline(run.survey);
        TileCache *cache = tile_cache_new(run.survey);
        for (int i = 0; i < 24; i++) {
            g_autoptr(Frame) frame = finished_frame(outline, cache, some_view(i % 2 ? 33 : 9, 39));
            for (const EventTable *table = (EventTable[]){TABLE_RANGES, TABLE_CALLS, TABLE_KERNELS};
                 ; table++) {
                check_pixels(frame, *table, NULL, is_large ? 7 : 2);
                if (*table == TABLE_KERNELS)
                    break;
            }
            check_wide_events(frame);
        }
        tile_cache_free(cache);
    }
}

static void a_match_shows_in_any_crowd(void **state)
{
    run.survey->is_large = true;
    g_autoptr(Outline) outline = unfolded_outline(run.survey);
    TileCache *cache = tile_cache_new(run.survey);
    frame_free(finished_frame(outline, cache, run.survey->extent));
    tile_cache_set_filter(cache, "NEED");
    for (int i = 0; i < 6; i++) {
        g_autoptr(Frame) frame =
            finished_frame(outline, cache, i ? some_view(24, 38) : run.survey->extent);
        check_pixels(frame, TABLE_KERNELS, "needle", 7);
    }
    tile_cache_free(cache);
}

static void crowds_count_each_event_once(void **state)
{
    run.survey->is_large = true;
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    int64_t written = 0;
    for (EACH_FACT(fact))
        written += fact->table == TABLE_RANGES;
    for (int shift = 31; shift < 40; shift += 4) {
        g_autoptr(Tile) tile =
            tile_build(scanner, (TileKey){{series_of(TABLE_RANGES)}, shift}, NULL);
        assert_true(span_contains(tile_span(tile->key), run.survey->extent));
        int64_t count = 0;
        for (guint i = 0; i < tile->boxes->len; i++)
            count += g_array_index(tile->boxes, Box, i).count;
        assert_int_equal(count, written);
        assert_true(tile->boxes->len < 5 * TILE_CELLS);
    }
}

static void ranges_lie_over_the_work_launched_in_them(void **state)
{
    run.survey->is_large = false;
    g_autoptr(Outline) outline = unfolded_outline(run.survey);
    TileCache *cache = tile_cache_new(run.survey);
    int checked = 0;
    for (int i = 0; i < 16; i++) {
        g_autoptr(Frame) frame = finished_frame(outline, cache, some_view(14, 36));
        for (EACH_FACT(fact)) {
            if (fact->table != TABLE_RANGES || !is_wide(frame, fact->work))
                continue;
            const Block *block =
                block_at(frame, row_named(frame, "Projected ranges"), fact->work, fact->depth);
            assert_non_null(block);
            assert_memory_equal(&block->box->entry.span, &fact->span, sizeof(Span));
            assert_true(fabs(block->left - fmax(viewport_x(&frame->view, fact->work.start), 0)) <
                        5);
            assert_true(fabs(block->right - fmin(viewport_x(&frame->view, fact->work.end), WIDTH)) <
                        5);
            checked++;
        }
    }
    assert_true(checked > 100);
    tile_cache_free(cache);
}

static void launches_and_their_work_find_each_other(void **state)
{
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    for (int i = 0; i < 200; i++) {
        const Fact *fact = some_fact(TABLE_KERNELS);
        Entry kernel, call;
        assert_true(scanner_first(scanner, series_of(TABLE_KERNELS), fact->span.start, &kernel));
        assert_true(links_find_launch(scanner, &kernel, &call));
        assert_memory_equal(&call.span, &fact[-1].span, sizeof(Span));
        g_autoptr(GArray) links = links_of(scanner, &call);
        assert_int_equal(links->len, 1);
        assert_int_equal(g_array_index(links, Link, 0).to.id, kernel.id);
    }
}

static void search_visits_each_match_in_order_both_ways(void **state)
{
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    g_autoptr(Matcher) filter = matcher_new("Needle");
    g_autoptr(GPtrArray) needles = g_ptr_array_new();
    for (EACH_FACT(fact)) {
        if (g_str_equal(fact->name, "needle"))
            g_ptr_array_add(needles, (void *)fact);
    }
    assert_true(needles->len > 10);
    for (int is_backward = 0; is_backward < 2; is_backward++) {
        Entry entry = {.span.start = is_backward ? run.survey->extent.end : 0};
        for (guint i = 0; i < needles->len; i++) {
            const Fact *needle = needles->pdata[is_backward ? needles->len - 1 - i : i];
            assert_true(
                search_neighbour(scanner, filter, entry.span.start, entry.id, is_backward, &entry));
            assert_int_equal(entry.span.start, needle->span.start);
        }
        assert_false(
            search_neighbour(scanner, filter, entry.span.start, entry.id, is_backward, &entry));
    }
}

static void a_cut_list_keeps_the_longest_or_the_earliest(void **state)
{
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    g_autoptr(GArray) taps = g_array_new(FALSE, FALSE, sizeof(Tap));
    Feed feeds[] = {{{series_of(TABLE_KERNELS)}}, {{series_of(TABLE_CALLS)}}};
    g_array_append_vals(taps, (Tap[]){{feeds, EVERY_PART}, {feeds + 1, EVERY_PART}}, 2);
    for (int wants_longest = 0; wants_longest < 2; wants_longest++) {
        bool is_cut;
        g_autoptr(GArray) entries =
            search_list(scanner, &(EventQuery){taps, ALL_TIME, NULL, wants_longest, 20}, &is_cut);
        assert_true(is_cut);
        assert_int_equal(entries->len, 20);
        Span last = g_array_index(entries, Entry, 19).span;
        int ahead = 0;
        for (EACH_FACT(fact)) {
            ahead += fact->table != TABLE_RANGES &&
                     (wants_longest ? span_length(fact->span) > span_length(last)
                                    : fact->span.start < last.start);
        }
        assert_int_equal(ahead, 19);
    }
}

static void shares_follow_the_time_and_the_filter(void **state)
{
    g_autoptr(Outline) outline = unfolded_outline(run.survey);
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    g_autoptr(Matcher) needle = matcher_new("needle");
    const Row *gpu = outline->rows->pdata[1];
    assert_true(gpu->is_gpu);
    for (int i = 0; i < 24; i++) {
        run.survey->is_large = i % 3 == 0;
        Span time = some_view(i % 3 ? 16 : 33, 38);
        Matcher *filter = i % 3 == 1 ? needle : NULL;
        double busy = 0;
        for (EACH_FACT(fact)) {
            if (fact->table == TABLE_KERNELS && (!filter || g_str_equal(fact->name, "needle")))
                busy += MAX(MIN(fact->span.end, time.end) - MAX(fact->span.start, time.start), 0);
        }
        g_autofree RowShare *shares = outline_measure(outline, scanner, time, filter);
        RowShare share = shares[gpu->index];
        assert_true(run.survey->is_large || !share.is_rough);
        assert_true(fabs(share.share - busy / span_length(time)) <
                    (share.is_rough ? 0.005 : 1e-12));
    }
}

static void the_acu_command_skips_earlier_launches_and_quotes_the_program(void **state)
{
    g_autoptr(Scanner) scanner = scanner_new(run.survey, NULL);
    g_autoptr(Matcher) filter = matcher_new("needle");
    Entry kernel = {0};
    for (int i = 0; i < 3; i++)
        assert_true(
            search_neighbour(scanner, filter, kernel.span.start, kernel.id, false, &kernel));
    g_autofree char *command = details_acu_command(scanner, &kernel);
    assert_string_equal(
        command, "acu --set full -k needle -s 2 -c 1 -o kernel python 'my job.py' ';' reboot");
}

static Survey *survey_of_changed_copy(const char *sql)
{
    g_autofree char *bytes = NULL, *copy = g_build_filename(run.folder, "copy.asysrep", NULL);
    size_t size;
    assert_true(g_file_get_contents(run.path, &bytes, &size, NULL));
    assert_true(g_file_set_contents_full(copy, bytes, size, 0, 0600, NULL));
    sqlite3 *db;
    sqlite3_open(copy, &db);
    sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    Survey *survey = survey_open(copy, NULL, NULL, NULL);
    assert_non_null(survey);
    return survey;
}

// Each 10 ms has a sample of power, 5 W, and a change of memory, to 5 bytes. One of each is 90.
static void a_curve_keeps_a_brief_peak_at_any_zoom(void **state)
{
    g_autoptr(Survey) survey = survey_of_changed_copy(
        "INSERT INTO asight_metrics VALUES (1, '', 'host', '', 'power', 'W');"
        "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO "
        "asight_metric_samples SELECT 1, i * 10000000, 10000000, iif(i = 1234, 90, 5) FROM n;"
        "INSERT INTO asight_metric_zoom SELECT 1, column1, start >> column1, sum(duration), 0, "
        "min(value), max(value) FROM asight_metric_samples, (VALUES (28), (32), (36)) GROUP BY 2, "
        "3;"
        "INSERT INTO asight_memory_changes (track, start, id, duration, heap, held) SELECT "
        "(SELECT id FROM asight_tracks WHERE tid), start, start, 0, 1, value FROM "
        "asight_metric_samples");
    g_autoptr(Outline) outline = unfolded_outline(survey);
    TileCache *cache = tile_cache_new(survey);
    const int64_t peak = 12345 * MILLISECOND_NS;
    for (int64_t half = 1000; half < INT64_C(1) << 43; half *= 7) {
        g_autoptr(Frame) frame = finished_frame(outline, cache, (Span){peak - half, peak + half});
        for (const char *const *title = (const char *[]){"Power", "Pinned memory", NULL}; *title;
             title++) {
            const Level *levels = row_named(frame, *title)->levels;
            assert_true(levels[WIDTH / 2].high == 90);
            if (half > 10 * MILLISECOND_NS && half < 10 * SECOND_NS)
                assert_true(levels[0].high == 5 && levels[WIDTH - 1].high == 5);
        }
    }
    tile_cache_free(cache);
}

static void a_thread_is_blocked_or_preempted_between_its_slices(void **state)
{
    g_autoptr(Survey) survey = survey_of_changed_copy(
        "INSERT INTO asight_cpu_slices SELECT id, column1, column1, 1000, 0, column2 FROM "
        "asight_tracks, (VALUES (10000, 1), (900000, 2), (990000, 3)) WHERE tid");
    g_autoptr(Outline) outline = unfolded_outline(survey);
    TileCache *cache = tile_cache_new(survey);
    static const struct {
        int64_t time;
        const char *state;
    } moments[] = {{10400, "Running"}, {500000, "Blocked"}, {950000, "Preempted"}};
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
        Span time = {moments[i].time, moments[i].time + 300};
        g_autoptr(Frame) frame = finished_frame(outline, cache, time);
        const PlacedRow *states = row_named(frame, "State");
        assert_int_equal(states->block_count, 1);
        assert_string_equal(block_at(frame, states, time, 0)->box->entry.name->text,
                            moments[i].state);
    }
    tile_cache_free(cache);
}

static Survey *spoilt_survey(void)
{
    static const char *const columns[][2] = {
        {"asight_kernels", "start"},         {"asight_kernels", "duration"},
        {"asight_kernels", "correlationId"}, {"asight_kernels", "shape"},
        {"asight_calls", "start"},           {"asight_calls", "duration"},
        {"asight_calls", "correlationId"},   {"asight_ranges", "start"},
        {"asight_ranges", "duration"},       {"asight_ranges", "textId"},
        {"asight_zoom", "bucket"},           {"asight_zoom", "count"},
        {"asight_zoom", "lastEnd"},          {"asight_zoom", "totalDuration"},
    };
    static const char *const values[] = {"NULL",
                                         "-1",
                                         "9223372036854775807",
                                         "-9223372036854775808",
                                         "2305843009213693952",
                                         "-2305843009213693952",
                                         "'text'",
                                         "1e300",
                                         "0"};
    g_autoptr(GString) sql = g_string_new(
        "DELETE FROM asight_kernels WHERE id > 3000;"
        "DELETE FROM asight_calls WHERE id > 3000; DELETE FROM asight_ranges WHERE id > 3000;");
    for (int i = 0; i < 6; i++) {
        const char *const *column = columns[g_rand_int_range(run.random, 0, G_N_ELEMENTS(columns))];
        g_string_append_printf(sql, "UPDATE OR IGNORE %s SET %s = %s WHERE %s %% 7 = %d;",
                               column[0], column[1],
                               values[g_rand_int_range(run.random, 0, G_N_ELEMENTS(values))],
                               g_str_equal(column[0], "asight_zoom") ? "bucket" : "id", i);
    }
    return survey_of_changed_copy(sql->str);
}

// Under the sanitizers this finds overflows too.
static void impossible_numbers_stay_inside_the_frame(void **state)
{
    for (int round = 0; round < 4; round++) {
        g_autoptr(Survey) survey = spoilt_survey();
        survey->is_large = round % 2;
        g_autoptr(Outline) outline = unfolded_outline(survey);
        g_autoptr(Scanner) scanner = scanner_new(survey, NULL);
        TileCache *cache = tile_cache_new(survey);
        for (int i = 0; i < 2; i++) {
            g_autoptr(Frame) frame =
                finished_frame(outline, cache, i ? survey->extent : (Span){0, some_time(20, 38)});
            for (guint n = 0; n < frame->blocks->len; n++) {
                const Block *block = &g_array_index(frame->blocks, Block, n);
                assert_true(0 <= block->left && block->left <= block->right &&
                            block->right <= WIDTH);
                if (n % 16 == 0)
                    details_free(details_new(scanner, &block->box->entry));
            }
        }
        g_free(outline_measure(outline, scanner, survey->extent, NULL));
        tile_cache_free(cache);
    }
}

static void figures_have_the_digits_that_they_need(void **state)
{
    assert_string_equal(units_time(999.6).text, "1.00 µs");
    assert_string_equal(units_time(-12345678).text, "-12.3 ms");
    assert_string_equal(units_count(-123456).text, "-123,456");
    assert_string_equal(units_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(units_real(1234.5, 2).text, "1,234.50");
    assert_string_equal(units_instant(1250040000, 20000).text, "1.250 04 s");
    assert_string_equal(units_instant(-1500, 500).text, "-1.5 µs");
    assert_string_equal(units_instant(0, 5000000).text, "0 ms");
}

static void a_tree_is_sorted_within_parents_and_filtered_with_ancestors(void **state)
{
    g_autoptr(Sheet) sheet =
        sheet_new((SheetColumn[]){{"Name", SHOW_NAME}, {"Time", SHOW_TIME}}, 2);
    int small = sheet_add(sheet, (Cell[]){cell_text("small"), cell_integer(1)});
    int large = sheet_add(sheet, (Cell[]){cell_text("large"), cell_integer(9)});
    sheet_add_under(sheet, small, (Cell[]){cell_text("unknown"), cell_real(NAN, 0)});
    sheet_add_under(sheet, small, (Cell[]){cell_text("a \"Leaf\", too"), cell_integer(0)});
    sheet_add_under(sheet, large, (Cell[]){cell_text("other"), cell_integer(5)});
    g_autoptr(GArray) sorted = sheet_arrange(sheet, (SheetOrder){1, true});
    assert_memory_equal(sorted->data, ((int[]){1, 4, 0, 3, 2}), 5 * sizeof(int));
    g_autoptr(GArray) kept = sheet_arrange(sheet, (SheetOrder){-1, false, "leaf"});
    g_autofree char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    sheet_write(sheet, kept, TABLE_CSV, out);
    fclose(out);
    assert_string_equal(text, "Depth,Name,Time (ns)\n0,small,1\n1,\"a \"\"Leaf\"\", too\",0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_event_is_hidden_at_any_zoom),
        cmocka_unit_test(a_match_shows_in_any_crowd),
        cmocka_unit_test(crowds_count_each_event_once),
        cmocka_unit_test(ranges_lie_over_the_work_launched_in_them),
        cmocka_unit_test(launches_and_their_work_find_each_other),
        cmocka_unit_test(search_visits_each_match_in_order_both_ways),
        cmocka_unit_test(a_cut_list_keeps_the_longest_or_the_earliest),
        cmocka_unit_test(shares_follow_the_time_and_the_filter),
        cmocka_unit_test(the_acu_command_skips_earlier_launches_and_quotes_the_program),
        cmocka_unit_test(a_curve_keeps_a_brief_peak_at_any_zoom),
        cmocka_unit_test(a_thread_is_blocked_or_preempted_between_its_slices),
        cmocka_unit_test(impossible_numbers_stay_inside_the_frame),
        cmocka_unit_test(figures_have_the_digits_that_they_need),
        cmocka_unit_test(a_tree_is_sorted_within_parents_and_filtered_with_ancestors),
    };
    return cmocka_run_group_tests(tests, write_report, remove_report);
}
