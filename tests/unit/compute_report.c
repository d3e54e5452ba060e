// Writing and reading .acurep reports, and what is worked out from them.

#include "report/compute/rules.h"
#include "report/compute/threshold.h"
#include "report/compute/writer.h"

#include <math.h>
#include <sqlite3.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define ODD_TEXT "a\"b',\n\xff<i>"

static ComputeWriter *start_report(void)
{
    ComputeWriter *writer = compute_writer_new(NULL, g_get_tmp_dir(), false, NULL);
    assert_non_null(writer);
    compute_write_process(writer, 7, "app");
    compute_write_device(writer, &(ComputeDevice){0, "Some GPU", 90, "gpu"});
    return writer;
}

static void begin_launch(ComputeWriter *writer, const char *kernel)
{
    compute_begin_launch(writer,
                         &(ComputeLaunch){1, 1, kernel, .grid = {1, 1, 1}, .block = {32, 1, 1}});
}

static ComputeReport *finish_report(ComputeWriter *writer)
{
    assert_true(compute_writer_finish(writer, NULL));
    ComputeReport *report = compute_report_open(compute_writer_path(writer), NULL);
    assert_non_null(report);
    return report;
}

static int64_t select_number(const ComputeWriter *writer, const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *rows;
    sqlite3_open(compute_writer_path(writer), &db);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &rows, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(rows, 0);
    sqlite3_finalize(rows);
    sqlite3_close(db);
    return number;
}

enum {
    LAUNCHES = 400,
    DRAWS = 4, // Two values of the whole, one of a part and one of an instruction.
};

// Values are drawn from few, so that many launches repeat others in whole or in part.
static void launches_that_repeat_read_back_as_written(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(ComputeWriter) writer = start_report();
    int64_t instruction =
        compute_write_instruction(writer, &(ComputeInstruction){"k", .text = "ret;"});
    int drawn[LAUNCHES][DRAWS], sums[2] = {0};
    for (int i = 0; i < LAUNCHES; i++) {
        for (int j = 0; j < DRAWS; j++) {
            drawn[i][j] = g_rand_int_range(random, 0, 3);
            sums[j == DRAWS - 1] += drawn[i][j];
        }
        const int *draw = drawn[i];
        begin_launch(writer, i % 7 ? "k" : "other");
        compute_write_value(writer, &(ComputeValue){"a.sum", .value = cell_integer(draw[0])});
        compute_write_value(writer, &(ComputeValue){"a.sum", NULL, "x", cell_integer(0)});
        compute_write_value(writer, &(ComputeValue){"a.sum", NULL, "y", cell_integer(draw[2])});
        if (draw[1])
            compute_write_value(writer, &(ComputeValue){"b", .value = cell_real(draw[1], 2)});
        compute_write_instruction_value(writer, instruction,
                                        &(ComputeValue){"a.sum", .value = cell_integer(draw[3])});
        compute_end_launch(writer);
    }
    g_autoptr(ComputeReport) report = finish_report(writer);
    MetricId a = compute_report_find_metric(report, "a.sum");
    MetricId b = compute_report_find_metric(report, "b");
    for (int i = 0; i < LAUNCHES; i++) {
        const Launch *launch = compute_report_next(report);
        assert_string_equal(launch->kernel->name, i % 7 ? "k" : "other");
        assert_int_equal(value_number(&launch->values[a]), drawn[i][0]);
        assert_int_equal(launch->values[b].is_present ? value_number(&launch->values[b]) : 0,
                         drawn[i][1]);
        assert_int_equal(launch->parts->len, 2);
        assert_int_equal(value_number(&g_array_index(launch->parts, ValuePart, 1).value),
                         drawn[i][2]);
        const Listing *listing = compute_report_listing(report, launch);
        assert_int_equal(instruction_count(listing->instructions, a), drawn[i][3]);
    }
    assert_null(compute_report_next(report));
    assert_true(compute_report_check(report, NULL));

    assert_int_equal(select_number(writer, "SELECT total(value) FROM kernel_metrics"), sums[0]);
    assert_int_equal(select_number(writer, "SELECT total(value) FROM instruction_metrics"),
                     sums[1]);
    // Two kernels, three counts, and b or none.
    assert_int_equal(select_number(writer, "SELECT count(*) FROM instruction_values"), 2 * 3 * 2);
}

static void any_text_and_any_metric_survive(void **state)
{
    g_autoptr(ComputeWriter) writer = start_report();
    begin_launch(writer, ODD_TEXT);
    compute_write_value(writer, &(ComputeValue){ODD_TEXT, "x", .value = cell_text(ODD_TEXT)});
    compute_write_value(writer, &(ComputeValue){"gpu__time_duration.sum", "ns", NULL,
                                                cell_integer(INT64_MAX), NULL, 12});
    compute_write_value(writer, &(ComputeValue){"dram__bytes.sum", .reason = ODD_TEXT});
    compute_end_launch(writer);
    g_autoptr(ComputeReport) report = finish_report(writer);
    const Launch *launch = compute_report_next(report);
    assert_string_equal(launch->kernel->mangled, ODD_TEXT);
    assert_string_equal(launch->values[compute_report_find_metric(report, ODD_TEXT)].cell.text,
                        ODD_TEXT);
    assert_true(launch->values[HARDWARE_DURATION].cell.integer == INT64_MAX);
    assert_int_equal(launch->values[HARDWARE_DURATION].assembled_from, 12);
    assert_true(isnan(value_number(&launch->values[HARDWARE_DRAM_BYTES])));
    assert_string_equal(launch->values[HARDWARE_DRAM_BYTES].reason, ODD_TEXT);
}

static void measured_throughputs_decide_the_bound_and_other_rules_say_what_they_lack(void **state)
{
    static const struct {
        int compute, memory;
        const char *title;
    } cases[] = {{29, 68, "Memory-bound"}, {93, 2, "Compute-bound"}, {2, 9, "Latency-bound"}};
    g_autoptr(ComputeWriter) writer = start_report();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        begin_launch(writer, "k");
        compute_write_value(writer, &(ComputeValue){known_metrics[HARDWARE_SM_THROUGHPUT].name,
                                                    .value = cell_integer(cases[i].compute)});
        compute_write_value(writer, &(ComputeValue){known_metrics[HARDWARE_MEMORY_THROUGHPUT].name,
                                                    .value = cell_integer(cases[i].memory)});
        compute_end_launch(writer);
    }
    g_autoptr(ComputeReport) report = finish_report(writer);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) all = rules_apply(report, compute_report_next(report), ALL_RULES);
        assert_string_equal(((Advice *)all->pdata[0])->title, cases[i].title);
        // The last speaks only of samples.
        assert_string_equal(rules[all->len].name, "stalls");
        for (unsigned j = 1; j < all->len; j++)
            assert_int_equal(((Advice *)all->pdata[j])->kind, ADVICE_UNCHECKED);
    }
}

static void thresholds_mean_what_they_say(void **state)
{
    static const struct {
        const char *text, *unit;
        double old, new;
        bool is_crossed;
    } cases[] = {
        {"m>+5%", "", 100, 105, false},
        {"m>+5%", "", 100, 106, true},
        {"m>=+5%", "", 100, 105, true},
        {" m > 5 % ", "", 100, 106, true},
        {"m>+5%", "", 0, 1, true},
        {"m>+5%", "", 0, 0, false},
        {"m>+0", "", 7, 7, false},
        {"m>+0", "", 7, 8, true},
        {"m>+0", "", 0.3, 0.1 * 3, false},
        {"m>0", "", 9, 8, true},
        {"m<-10%", "", 100, 89, true},
        {"m<-10%", "", 100, 200, false},
        {"m<10%", "", 100, 95, false},
        {"m<10%", "", 100, 89, true},
        {"m<-2", "", 10, 7, true},
        {"m<50%", "%", 49, 49, true},
        {"m<50%", "%", 100, 50, false},
        {"m<-25%", "%", 100, 50, true},
        {"regex:(?<!x)m>1e3", "", 0, 1001, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Threshold) threshold = {0};
        assert_true(threshold_parse(&threshold, cases[i].text, NULL));
        if (threshold_is_crossed(&threshold, threshold_kind(&threshold, cases[i].unit),
                                 (Movement){cases[i].old, cases[i].new}) != cases[i].is_crossed)
            fail_msg("%s, from %g to %g", cases[i].text, cases[i].old, cases[i].new);
    }
    const char *const wrong[] = {"m", "m>", ">5", "m>five", "m>5%%", "m>nan", "m>inf", "m=5"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_auto(Threshold) threshold = {0};
        assert_false(threshold_parse(&threshold, wrong[i], NULL));
    }
}

static void every_name_in_the_tables_is_known_once(void **state)
{
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++) {
        assert_int_equal(metric_find(known_metrics[id].name), id);
        if (known_metrics[id].nearest)
            assert_in_range(metric_find(known_metrics[id].nearest), 0, BUILTIN_METRIC_COUNT - 1);
    }
    for (const MetricAlias *alias = metric_short_names; alias->name; alias++)
        assert_int_not_equal(metric_find(alias->metric), NO_METRIC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_that_repeat_read_back_as_written),
        cmocka_unit_test(any_text_and_any_metric_survive),
        cmocka_unit_test(measured_throughputs_decide_the_bound_and_other_rules_say_what_they_lack),
        cmocka_unit_test(thresholds_mean_what_they_say),
        cmocka_unit_test(every_name_in_the_tables_is_known_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
