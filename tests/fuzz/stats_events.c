// Turns the input into an export whose rows hold any values, and runs a report, the overview and
// the analysis.
#include "asys/analyze.h"
#include "asys/overview.h"
#include "report/analysis/difference.h"
#include "report/stats/stats.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define ON_GPU "start, end, globalPid, correlationId, deviceId, graphNodeId, "

static const struct {
    const char *name, *columns;
    size_t column_count;
} tables[] = {
    {"NVTX_EVENTS", "start, end, globalTid, textId, eventType, domainId, endGlobalTid", 7},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, correlationId, nameId", 5},
    {"CUPTI_ACTIVITY_KIND_KERNEL", ON_GPU "demangledName, gridX", 8},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", ON_GPU "bytes, copyKind, srcKind", 9},
    {"asight_graph_node_ranges", "globalPid, graphNodeId, depth, text", 4},
    {"asight_unfinished", "globalPid, correlationId, nameId", 3},
    {"OSRT_API", "start, end, globalTid, nameId, callchainId", 5},
    {"COMPOSITE_EVENTS", "id, start, duration, globalTid, cpuCycles, stackId", 6},
    {"SAMPLING_CALLCHAINS", "id, symbol, stackDepth", 3},
    {"asight_cpu_slice_events", "start, end, globalTid, endState", 4},
    {"asight_frames", "id, kind, nameId, fileId", 4},
    {"asight_stacks", "id, parentId, frameId", 3},
    {"asight_collective_events", "start, end, globalTid, correlationId, communicator, sequence", 6},
    {"asight_windows", "start, end", 2},
};

// Mostly small numbers, so that rows meet each other.
static void append_value(GString *sql, uint8_t byte)
{
    static const char *const odd[] = {
        "NULL",    "-1",         "59",    "60",     "75",      "1 << 32", "1 << 61", "-1 << 61",
        "1 << 63", "~(1 << 63)", "1e300", "'step'", "x'ff00'", "59",      "59",      "1",
    };
    if (byte < 96)
        g_string_append_printf(sql, "%d", byte % 16);
    else if (byte < 128)
        g_string_append_printf(sql, "%d << 22", byte % 32);
    else
        g_string_append(sql, odd[byte % G_N_ELEMENTS(odd)]);
}

static void write_export(const char *path, const uint8_t *data, const uint8_t *end)
{
    g_autoptr(GString) sql = g_string_new(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN;"
        "CREATE TABLE StringIds (id, value);"
        "INSERT INTO StringIds VALUES (0, 'step'), (1, 'a 1'), (2, 'a 2'), (3, 'NCCL'), "
        "(4, 'cudaLaunchKernel'), (5, 'cudaMemcpy'), (6, 'cudaDeviceSynchronize'), (7, 'data'), "
        "(8, 'cudaFree'), (9, 'gloo:barrier');");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_string_append_printf(sql, "CREATE TABLE %s (%s);", tables[i].name, tables[i].columns);
    while (data < end) {
        size_t table = *data++ % G_N_ELEMENTS(tables);
        g_string_append_printf(sql, "INSERT INTO %s VALUES (", tables[table].name);
        for (size_t left = tables[table].column_count; left > 0; left--) {
            append_value(sql, data < end ? *data++ : 0);
            g_string_append(sql, left > 1 ? ", " : ");");
        }
    }
    sqlite3 *db;
    sqlite3_open(path, &db);
    g_assert_cmpint(sqlite3_exec(db, g_string_append(sql, "COMMIT")->str, NULL, NULL, NULL), ==,
                    SQLITE_OK);
    sqlite3_close(db);
}

static void check_sums(const Analysis *analysis)
{
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        for (size_t j = 0; j < lane->steps->len; j++) {
            const LaneStep *step = &g_array_index(lane->steps, LaneStep, j);
            g_assert_cmpint(split_total(&step->split), ==, span_length(step->span));
        }
    }
    const CriticalPath *path = &analysis->path;
    if (!path->lane)
        return;
    int64_t time = path->step->span.start;
    for (size_t i = 0; i < path->segments->len; i++) {
        g_assert_cmpint(g_array_index(path->segments, PathSegment, i).span.start, ==, time);
        time = g_array_index(path->segments, PathSegment, i).span.end;
    }
    g_assert_cmpint(time, ==, path->step->span.end);
}

static void analyse(Report *report, FILE *out)
{
    g_autoptr(Analysis) analysis = analysis_new(&(AnalysisOptions){0});
    g_assert_true(analysis_add(analysis, report, NULL));
    analysis_finish(analysis);
    check_sums(analysis);
    char *paths[] = {"a", "b", NULL};
    AnalysisView view = {
        analysis, paths, analysis->findings, analysis->unchecked, false, true, true, 0, 10};
    analysis_print_text(&view, out);
    analysis_print_html(&view, out);
    g_auto(Difference) difference = {0};
    if (difference_find(&difference, analysis, analysis, 0, NULL))
        g_assert_cmpint(difference.verdict, ==, WITHIN_NOISE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    write_export(path, data + 2, data + size);
    g_autoptr(Report) report = report_open(path, NULL);
    unlink(path);
    g_assert_nonnull(report);

    size_t report_count = 1;
    while (stats_reports[report_count].name)
        report_count++;
    StatsRequest request = {&stats_reports[data[0] % report_count],
                            .selection.range = data[1] & 1 ? "step/all" : NULL};
    FILE *out = fopen("/dev/null", "we");
    TableSink *printer =
        table_printer_new(out, data[1] % (TABLE_JSON + 1), request.report->dialect);
    StatsOutcome outcome;
    bool has_range = stats_run(report, &request, printer, &outcome, NULL);
    table_printer_finish(printer);
    g_assert_true(has_range || request.selection.range);
    g_assert_true(overview_print(report, &request.selection, out, NULL) == has_range);
    analyse(report, out);
    fclose(out);
    return 0;
}
