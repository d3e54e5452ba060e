// Turns the input into an nsys export whose rows hold any values, which must import.
#include "report/import/import.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define ON_GPU "start, end, globalPid, correlationId, deviceId, contextId, streamId, "

static const char *const tables[][2] = {
    {"NVTX_EVENTS", "start, end, globalTid, textId, eventType, domainId, endGlobalTid, category, "
                    "doubleValue, jsonText"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, correlationId, nameId, callchainId"},
    {"CUPTI_ACTIVITY_KIND_KERNEL", ON_GPU "demangledName, gridX, launchType"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", ON_GPU "bytes"},
    {"OSRT_API", "start, end, globalTid, nameId, callchainId"},
    {"COMPOSITE_EVENTS", "id, start, globalTid, cpuCycles"},
    {"SAMPLING_CALLCHAINS", "id, symbol, module, originalIP, stackDepth"},
    {"SCHED_EVENTS", "start, globalTid, isSchedIn, threadState"},
    {"TARGET_INFO_GPU", "id, uuid, name"},
    {"TARGET_INFO_CUDA_DEVICE", "pid, cudaId, gpuId"},
    {"ThreadNames", "globalTid, nameId"},
    {"META_DATA_CAPTURE", "name, value"},
    {"asight_diagnostics", "kind, message, count"},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS",
     "start, globalPid, address, bytes, memKind, memoryOperationType"},
    {"TARGET_INFO_GPU_METRICS", "typeId, metricId, metricName"},
    {"GPU_METRICS", "timestamp, typeId, metricId, value"},
    {"asight_collective_events", "start, end, globalTid, correlationId, nameId, sequence"},
    {"asight_python_sample_events", "start, duration, globalTid, stackId"},
    {"asight_unfinished", "globalPid, correlationId, nameId"},
    {"asight_sources", "id, path, alignment, offset, drift, collectives"},
};

static const char *const odd_values[] = {
    "NULL",
    "-1",
    "33",
    "34",
    "59",
    "60",
    "75",
    "1 << 32",
    "1 << 61",
    "-1 << 61",
    "1 << 63",
    "~(1 << 63)",
    "1e300",
    "'step'",
    "x'ff00'",
    "'RANK=\"'",
    "'PROCESS_0:COMMAND'",
    "'PROCESS_0:ENVIRONMENT_VARIABLE'",
};

static void write_export(const char *path, const uint8_t *data, const uint8_t *end)
{
    g_autoptr(GString) sql =
        g_string_new("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN;"
                     "CREATE TABLE StringIds (id, value);"
                     "INSERT INTO StringIds VALUES (0, 'step'), (1, 'a'), (2, NULL);");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_string_append_printf(sql, "CREATE TABLE %s (%s);", tables[i][0], tables[i][1]);
    while (data < end) {
        const char *const *table = tables[*data++ % G_N_ELEMENTS(tables)];
        g_string_append_printf(sql, "INSERT INTO %s VALUES (", table[0]);
        for (const char *column = table[1]; column;) {
            uint8_t byte = data < end ? *data++ : 0;
            if (byte < 128)
                g_string_append_printf(sql, "%d", byte % 8);
            else
                g_string_append(sql, odd_values[byte % G_N_ELEMENTS(odd_values)]);
            column = strchr(column + 1, ',');
            g_string_append(sql, column ? ", " : ");");
        }
    }
    sqlite3 *db;
    sqlite3_open(path, &db);
    g_assert_cmpint(sqlite3_exec(db, g_string_append(sql, "COMMIT")->str, NULL, NULL, NULL), ==,
                    SQLITE_OK);
    sqlite3_close(db);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    write_export(path, data, data + size);
    g_autoptr(Report) export = report_open(path, NULL);
    unlink(path);
    GError *error = NULL;
    g_autoptr(Import) import = import_new(g_get_tmp_dir(), &error);
    g_assert_no_error(error);
    import_export(import, export, &error);
    g_assert_no_error(error);
    return 0;
}
