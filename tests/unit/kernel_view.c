// What the viewer's pages of kernels are given to draw.

#include "report/compute/topology.h"
#include "report/compute/writer.h"
#include "report/view/kernel_code.h"
#include "report/view/kernel_list.h"

#include <glib/gstdio.h>
#include <math.h>
#include <sqlite3.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_close(actual, expected) assert_true(fabs((actual) / (expected)-1) < 1e-9)
#define PUT(id, number) put(writer, 0, known_metrics[id].name, number)

static ComputeWriter *start_report(bool imports_sources)
{
    ComputeWriter *writer = compute_writer_new(NULL, g_get_tmp_dir(), imports_sources, NULL);
    compute_write_process(writer, 7, "app");
    compute_write_device(writer, &(ComputeDevice){0, "Some GPU", 90, "gpu"});
    return writer;
}

static void begin_launch(ComputeWriter *writer)
{
    compute_begin_launch(writer,
                         &(ComputeLaunch){1, 1, "k", .grid = {1, 1, 1}, .block = {32, 1, 1}});
}

static void put(ComputeWriter *writer, int64_t instruction, const char *metric, double number)
{
    ComputeValue value = {metric, .value = cell_real(number, 2)};
    if (instruction)
        compute_write_instruction_value(writer, instruction, &value);
    else
        compute_write_value(writer, &value);
}

static KernelFile *finish_report(ComputeWriter *writer)
{
    assert_true(compute_writer_finish(writer, NULL));
    KernelFile *file = kernel_file_open(compute_writer_path(writer), NULL);
    assert_non_null(file);
    return file;
}

// Ends the launch, and reads it back.
static HeldLaunch *only_launch(ComputeWriter *writer)
{
    compute_end_launch(writer);
    g_autoptr(KernelFile) file = finish_report(writer);
    HeldLaunch *held = held_launch_read(file, 0, NULL);
    assert_non_null(held);
    return held;
}

static void changes_say_how_much_and_which_way(void **state)
{
    const struct {
        double old, new;
        const char *unit, *text;
        int merit;
    } cases[] = {
        {200, 50, "", "−75.0%", 1},   {100, 150, "", "+50.0%", -1}, {2, 64, "", "×32.0", -1},
        {0, 5, "", "was 0", -1},      {7, 7, "", "=", 0},           {1000, 1001, "", "+0.1%", 0},
        {40, 30, "%", "−10.0 pt", 1}, {NAN, 1, "", "", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Change change = change_between(cases[i].old, cases[i].new, cases[i].unit, LESS_IS_BETTER);
        assert_string_equal(change.figure.text, cases[i].text);
        assert_int_equal(change.merit, cases[i].merit);
    }
}

static void a_measured_launch_has_its_place_and_its_traffic(void **state)
{
    g_autoptr(ComputeWriter) writer = start_report(true);
    begin_launch(writer);
    PUT(HARDWARE_DURATION, 1e6);
    PUT(HARDWARE_DRAM_READ, 3e8);
    compute_write_value(writer, &(ComputeValue){known_metrics[HARDWARE_DRAM_WRITTEN].name,
                                                .value = cell_real(1e8, 0), .assembled_from = 3});
    PUT(METRIC_PEAK_DRAM, 1e12);
    PUT(HARDWARE_FLOPS_FP32, 8e8);
    PUT(METRIC_PEAK_FP32, 6e13);
    PUT(HARDWARE_FLOPS_FP64, 4e8);
    PUT(METRIC_PEAK_FP64, 5e11);
    PUT(METRIC_GLOBAL_LD_SECTORS, 1000);
    PUT(METRIC_GLOBAL_LD_IDEAL, 250);
    compute_write_value(writer, &(ComputeValue){known_metrics[METRIC_GLOBAL_ST_SECTORS].name,
                                                .reason = "it was refused"});
    g_autoptr(HeldLaunch) held = only_launch(writer);

    Roofline roofline = roofline_of(&held->launch);
    const RoofPoint *doubles = &roofline.points[roofline.main], *floats = &roofline.points[0];
    assert_string_equal(doubles->name, "FP64");
    assert_close(doubles->ceiling, 5e11);
    assert_close(floats->intensity, 2);
    assert_close(floats->ceiling, 2e12);
    assert_close(floats->rate, 8e11);

    assert_close(traffic_of(held, LINK_GLOBAL_LOAD).bytes, 32000);
    assert_close(traffic_of(held, LINK_GLOBAL_LOAD).waste, 0.75);
    assert_string_equal(traffic_of(held, LINK_GLOBAL_STORE).why_not, "it was refused");
    assert_false(traffic_of(held, LINK_DRAM_READ).is_footprint);
    assert_string_equal(reading_figure(reading_of(held, HARDWARE_DRAM_WRITTEN)).text, "100 MB *");
}

static double percent_at(const HeldLaunch *held, Varied varied, double amount)
{
    g_autoptr(GArray) points = occupancy_curve(held, varied).points;
    for (unsigned i = 0; i < points->len; i++) {
        if (g_array_index(points, CurvePoint, i).amount == amount)
            return g_array_index(points, CurvePoint, i).percent;
    }
    return NAN;
}

static void curves_vary_one_need_of_the_block(void **state)
{
    g_autoptr(ComputeWriter) writer = start_report(true);
    begin_launch(writer);
    PUT(METRIC_MAX_WARPS, 64);
    PUT(METRIC_LIMIT_BLOCKS, 32);
    PUT(METRIC_MAX_SHARED, 228 << 10);
    PUT(METRIC_DRIVER_SHARED, 1 << 10);
    PUT(METRIC_BLOCK_SIZE, 256);
    PUT(METRIC_REGISTERS, 64);
    PUT(METRIC_STATIC_SHARED, 1 << 10);
    PUT(METRIC_DYNAMIC_SHARED, 1 << 10);
    g_autoptr(HeldLaunch) held = only_launch(writer);
    assert_close(percent_at(held, VARY_REGISTERS, 32), 100);
    assert_close(percent_at(held, VARY_REGISTERS, 64), 50);
    assert_close(percent_at(held, VARY_REGISTERS, 65), 37.5);
    assert_close(percent_at(held, VARY_THREADS, 640), 31.25);
    assert_close(percent_at(held, VARY_SHARED, 113 << 10), 25);
    assert_close(percent_at(held, VARY_SHARED, 114 << 10), 12.5);
}

enum {
    LINES = 300,
    INSTRUCTIONS = 24,
};

// A kernel on random lines of a file that begins with `added` more. Those that are counted go in
// `samples`, by line.
static HeldLaunch *scattered_kernel(unsigned seed, int added, double *samples)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 1 - added; line <= LINES; line++)
        g_string_append_printf(text, "line(%d);\n", line);
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents(path, text->str, -1, NULL));
    g_autoptr(ComputeWriter) writer = start_report(true);
    begin_launch(writer);
    for (int i = 0; i < INSTRUCTIONS; i++) {
        int line = g_rand_int_range(random, 1, LINES + 1), count = g_rand_int_range(random, 1, 4);
        int64_t id = compute_write_instruction(
            writer, &(ComputeInstruction){"k", 0, CODE_SASS, 16 * i, "NOP", path, line + added});
        put(writer, id, "smsp__pcsamp_sample_count", count);
        put(writer, id, "smsp__pcsamp_warps_issue_stalled_barrier", count);
        samples[line] += count;
    }
    HeldLaunch *held = only_launch(writer);
    g_unlink(path);
    return held;
}

static void folding_loses_no_line_and_edits_keep_their_baseline(void **state)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        double samples[LINES + 1] = {0}, unused[LINES + 1] = {0};
        g_autoptr(HeldLaunch) held = scattered_kernel(seed, 0, samples);
        g_autoptr(HeldLaunch) baseline = scattered_kernel(seed, 5, unused);
        g_autoptr(Code) code = code_of_lines(held, &held->listing, baseline, seed % 2);
        int64_t next = 1;
        unsigned gaps = 0;
        for (unsigned i = 1; i < code->rows->len; i++) {
            const CodeRow *row = code_row(code, (int)i);
            gaps += row->kind == ROW_GAP;
            for (int64_t n = 0; row->kind == ROW_GAP && n < row->number; n++)
                assert_true(samples[next++] == 0);
            if (row->kind == ROW_GAP)
                continue;
            assert_int_equal(row->number, next++);
            assert_int_equal(row->tally != NULL, samples[row->number] > 0);
            if (!row->tally)
                continue;
            assert_close(row->tally->stalls[STALL_SYNC], samples[row->number]);
            assert_close(row->old->of[MEASURE_SAMPLES], samples[row->number]);
            g_autoptr(GArray) stalls = code_row_stalls(code, row).bars;
            assert_int_equal(stalls->len, 1);
            assert_close(g_array_index(stalls, Bar, 0).value, samples[row->number]);
        }
        assert_int_equal(next, LINES + 1);
        assert_int_equal(gaps == 0, seed % 2);
    }
}

static void going_by_heat_visits_each_row_once(void **state)
{
    double samples[LINES + 1] = {0}, last = INFINITY;
    g_autoptr(HeldLaunch) held = scattered_kernel(1, 0, samples);
    g_autoptr(Code) code = code_of_instructions(held, &held->listing, NULL);
    int visits = 0;
    for (int row = NO_ROW, next;
         (next = code_next_by_heat(code, MEASURE_SAMPLES, row, 1)) != NO_ROW; row = next) {
        assert_true(code_row(code, next)->tally->of[MEASURE_SAMPLES] <= last);
        assert_int_equal(code_next_by_heat(code, MEASURE_SAMPLES, next, -1), row);
        last = code_row(code, next)->tally->of[MEASURE_SAMPLES];
        assert_true(++visits <= INSTRUCTIONS);
    }
    assert_int_equal(visits, INSTRUCTIONS);
}

static void a_moved_source_is_found_only_if_it_is_the_same(void **state)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "k.cu", NULL);
    g_autofree char *below = g_build_filename(folder, "below", NULL);
    g_autofree char *moved = g_build_filename(below, "k.cu", NULL);
    g_mkdir(below, 0700);
    g_file_set_contents(path, "ran();", -1, NULL);
    g_autoptr(ComputeWriter) writer = start_report(false);
    begin_launch(writer);
    put(writer,
        compute_write_instruction(writer,
                                  &(ComputeInstruction){"k", 0, CODE_SASS, 0, "NOP", path, 1}),
        known_metrics[HARDWARE_SAMPLES].name, 1);
    compute_end_launch(writer);
    g_autoptr(KernelFile) file = finish_report(writer);
    g_unlink(path);
    for (int is_same = 0; is_same < 2; is_same++) {
        g_file_set_contents(moved, is_same ? "ran();" : "edited();", -1, NULL);
        kernel_file_search(file, folder);
        g_autoptr(HeldLaunch) found = held_launch_read(file, 0, NULL);
        assert_int_equal(held_launch_missing_sources(found), !is_same);
    }
    g_unlink(moved);
    g_rmdir(below);
    g_rmdir(folder);
}

static bool stop_at_two(void *data, size_t launches)
{
    return launches < 2;
}

static void launches_that_repeat_keep_their_own_limits(void **state)
{
    g_autoptr(ComputeWriter) writer = start_report(true);
    for (int i = 0; i < 4; i++) {
        begin_launch(writer);
        PUT(HARDWARE_DURATION, 1000);
        PUT(HARDWARE_SM_THROUGHPUT, i % 2 ? 90 : 10);
        PUT(HARDWARE_MEMORY_THROUGHPUT, i % 2 ? 10 : 90);
        compute_end_launch(writer);
    }
    g_autoptr(KernelFile) file = finish_report(writer);
    assert_null(launch_list_read(file->report, stop_at_two, NULL, NULL));
    g_autoptr(LaunchList) list = launch_list_read(file->report, NULL, NULL, NULL);
    assert_int_equal(list->rows->len, 4);
    for (int i = 3; i >= 0; i--) {
        assert_true(g_str_has_prefix(g_array_index(list->rows, LaunchRow, i).limit,
                                     i % 2 ? "Compute-bound" : "Memory-bound"));
        g_autoptr(HeldLaunch) held = held_launch_read(file, i, NULL);
        assert_close(reading_of(held, HARDWARE_SM_THROUGHPUT).number, i % 2 ? 90 : 10);
    }
    assert_null(held_launch_read(file, 4, NULL));
}

static void a_link_that_both_ends_report_is_one(void **state)
{
    g_autoptr(ComputeWriter) writer = start_report(true);
    compute_write_device(writer, &(ComputeDevice){1, "Some GPU", 90, "gpu"});
    assert_true(compute_writer_finish(writer, NULL));
    sqlite3 *db;
    sqlite3_open(compute_writer_path(writer), &db);
    assert_int_equal(sqlite3_exec(db,
                                  "INSERT INTO device_links VALUES (1, 2, 'NVLink', 4, 100), "
                                  "(2, 1, 'NVLink', 4, 100), (2, NULL, 'NVLink', 2, NULL), "
                                  "(2, NULL, 'PCIe', 1, 64)",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(db);
    g_autoptr(ComputeReport) report = compute_report_open(compute_writer_path(writer), NULL);
    Topology topology = topology_read(report);
    assert_int_equal(topology.links->len, 3);
    const TopologyLink *links = &g_array_index(topology.links, TopologyLink, 0);
    assert_true(links[0].device == 0 && links[0].peer == 1 && links[0].count == 4);
    assert_close(links[0].bytes_per_second, 100);
    assert_true(links[1].peer == PEER_SWITCH && isnan(links[1].bytes_per_second));
    assert_true(links[2].device == 1 && links[2].peer == PEER_HOST);
    topology_clear(&topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_say_how_much_and_which_way),
        cmocka_unit_test(a_measured_launch_has_its_place_and_its_traffic),
        cmocka_unit_test(curves_vary_one_need_of_the_block),
        cmocka_unit_test(folding_loses_no_line_and_edits_keep_their_baseline),
        cmocka_unit_test(going_by_heat_visits_each_row_once),
        cmocka_unit_test(a_moved_source_is_found_only_if_it_is_the_same),
        cmocka_unit_test(launches_that_repeat_keep_their_own_limits),
        cmocka_unit_test(a_link_that_both_ends_report_is_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
