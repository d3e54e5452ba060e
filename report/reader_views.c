#include "report/reader_views.h"

#include <glib.h>

#define ACTIVITY(kind) "CUPTI_ACTIVITY_KIND_" kind, "HGPTI_ACTIVITY_KIND_" kind
#define CHAIN "id symbol module stackDepth"
#define ON_STREAM "start end deviceId contextId greenContextId streamId correlationId globalPid "

static const struct {
    const char *view, *table, *ppu_table, *columns;
} sources[] = {
    {"kernels", ACTIVITY("KERNEL"),
     ON_STREAM "demangledName shortName mangledName registersPerThread gridX gridY gridZ blockX "
               "blockY blockZ staticSharedMemory dynamicSharedMemory graphNodeId graphId"},
    {"copies", ACTIVITY("MEMCPY"), ON_STREAM "bytes copyKind srcKind dstKind graphNodeId"},
    {"memsets", ACTIVITY("MEMSET"), ON_STREAM "bytes memKind graphNodeId"},
    {"graphs", ACTIVITY("GRAPH_TRACE"), ON_STREAM "graphId"},
    {"syncs", ACTIVITY("SYNCHRONIZATION"), ON_STREAM "syncType eventId"},
    {"calls", ACTIVITY("RUNTIME"),
     "start end globalTid correlationId nameId returnValue callchainId"},
    {"os_calls", "OSRT_API", NULL,
     "start end globalTid correlationId nameId returnValue eventClass callchainId"},
    {"cpu_samples", "COMPOSITE_EVENTS", NULL, "id start duration globalTid cpuCycles stackId"},
    {"python_samples", "asight_python_sample_events", NULL,
     "start duration globalTid stackId state"},
    {"cpu_slices", "asight_cpu_slice_events", NULL, "start end globalTid endState"},
    {"library_calls", "asight_library_call_events", NULL,
     "start end globalTid library nameId returnValue"},
    {"cublas_calls", "CUBLAS_EVENTS", NULL, "start end globalTid nameId"},
    {"cudnn_calls", "CUDNN_EVENTS", NULL, "start end globalTid nameId"},
    {"collectives", "asight_collective_events", NULL,
     "start end globalTid globalPid correlationId nameId communicator rank rankCount sequence peer "
     "bytes dataTypeId reductionId"},
    {"graph_collectives", "asight_graph_node_collectives", NULL,
     "globalPid graphNodeId nameId communicator rank rankCount sequence peer bytes dataTypeId "
     "reductionId"},
    {"memory_changes", "asight_memory_events", NULL,
     "start globalTid globalPid correlationId deviceId heap source allocationId address bytes held "
     "reserved stackId"},
    {"metrics", "asight_metrics", NULL, "id host scope device name unit"},
    {"metric_samples", "asight_metric_samples", NULL, "metricId start duration value"},
    {"metric_zoom", "asight_metric_zoom", NULL,
     "metricId shift bucket totalDuration weightedSum minimum maximum"},
    {"hardware", "asight_hardware", NULL,
     "host device kind number model busLocation numaNode cpus speed"},
    {"hardware_links", "asight_hardware_links", NULL, "host device peer path nvlinks"},
    {"frames", "asight_frames", NULL, "id kind nameId moduleId fileId line functionLine"},
    {"stacks", "asight_stacks", NULL, "id parentId frameId"},
    {"sample_chains", "SAMPLING_CALLCHAINS", NULL, CHAIN},
    {"os_call_chains", "OSRT_CALLCHAINS", NULL, CHAIN},
    {"call_chains", "CUDA_CALLCHAINS", NULL, CHAIN},
    {"ranges", "NVTX_EVENTS", "HGTX_EVENTS",
     "start end eventType text textId globalTid endGlobalTid domainId category int64Value"},
    {"gpus", "TARGET_INFO_GPU", "TARGET_INFO_PPU",
     "id name busLocation uuid computeMajor computeMinor asyncEngines smCount totalMemory "
     "clockRate memoryClockRate"},
    {"devices", "TARGET_INFO_CUDA_DEVICE", NULL, "gpuId cudaId pid globalPid"},
    {"threads", "ThreadNames", NULL, "globalTid nameId priority"},
    {"processes", "asight_processes", NULL, "globalPid rank"},
    {"windows", "asight_windows", NULL, "start end"},
    {"overheads", "PROFILER_OVERHEAD", NULL, "start end globalTid nameId"},
    {"sources", "asight_sources", NULL, "id host path"},
    {"source_processes", "asight_source_processes", NULL, "globalPid sourceId"},
    {"strings", "StringIds", NULL, "id value"},
    {"meta", "asight_meta", NULL, "name value"},
    {"diagnostics", "asight_diagnostics", NULL, "kind message count"},
    {"unfinished", "asight_unfinished", NULL, "globalPid correlationId nameId"},
    {"graph_ranges", "asight_graph_node_ranges", NULL,
     "globalPid graphNodeId depth domainId text inferred"},
};

// Prepares "SELECT * FROM table" to learn its columns. NULL if there is no such table.
static sqlite3_stmt *describe(sqlite3 *db, const char *table)
{
    g_autofree char *sql = g_strdup_printf("SELECT * FROM main.%s", table);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    return statement;
}

static bool has_column(sqlite3_stmt *description, const char *name)
{
    for (int i = 0; i < sqlite3_column_count(description); i++) {
        if (sqlite3_stricmp(sqlite3_column_name(description, i), name) == 0)
            return true;
    }
    return false;
}

static bool create_view(sqlite3 *db, size_t index)
{
    const char *table = sources[index].table;
    sqlite3_stmt *description = describe(db, table);
    if (!description && sources[index].ppu_table) {
        table = sources[index].ppu_table;
        description = describe(db, table);
    }
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TEMP VIEW %s AS SELECT", sources[index].view);
    g_auto(GStrv) columns = g_strsplit(sources[index].columns, " ", -1);
    for (char **column = columns; *column; column++) {
        g_string_append_printf(sql, "%s %s%s", column == columns ? "" : ",",
                               has_column(description, *column) ? "" : "NULL AS ", *column);
    }
    if (description)
        g_string_append_printf(sql, " FROM main.%s", table);
    else
        g_string_append(sql, " WHERE false");
    sqlite3_finalize(description);
    return sqlite3_exec(db, sql->str, NULL, NULL, NULL) == SQLITE_OK;
}

bool reader_views_create(sqlite3 *db)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (!create_view(db, i))
            return false;
    }
    return true;
}

const char *table_name_for_nsys(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (g_strcmp0(name, sources[i].ppu_table) == 0)
            return sources[i].table;
    }
    return name;
}

const char *table_name_for_ppu(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (sources[i].ppu_table && g_str_equal(name, sources[i].table))
            return sources[i].ppu_table;
    }
    return name;
}
