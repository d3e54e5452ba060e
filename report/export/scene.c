#include "report/export/scene.h"

#include "common/table_text.h"
#include "report/import/native.h"
#include "report/trace_words.h"

enum {
    FIRST_INVENTED_PID = (1 << 22) + 1,
};

uint32_t scene_claim_pid(Scene *scene, int64_t wanted)
{
    if (wanted >= 0 && wanted < FIRST_INVENTED_PID &&
        g_hash_table_add(scene->used_pids, GSIZE_TO_POINTER(wanted)))
        return wanted;
    return FIRST_INVENTED_PID + scene->invented_count++;
}

static const char *process_name(Report *report, const char *name, int64_t rank)
{
    if (rank == DB_NULL)
        return name;
    g_autofree char *whole = g_strdup_printf(RANK_PREFIX "%" G_GINT64_FORMAT ": %s", rank, name);
    return report_intern(report, whole);
}

static void read_processes(Scene *scene, GHashTable *by_global_pid)
{
    Report *report = scene->report;
    g_autoptr(Rows) rows = report_select(
        report,
        "SELECT globalPid, rank, pid, name, coalesce(%s, (SELECT value FROM meta WHERE name = "
        "'host')) FROM main.asight_processes p WHERE %lld IN (%d, rank) ORDER BY rank, globalPid",
        report_has_table(report, "asight_sources")
            ? "(SELECT host FROM main.asight_source_processes JOIN main.asight_sources ON id = "
              "sourceId WHERE globalPid = p.globalPid)"
            : "NULL",
        (long long)scene->rank, EVERY_RANK);
    while (report_next(report, rows)) {
        SceneProcess *process = g_new(SceneProcess, 1);
        *process = (SceneProcess){
            .global_pid = db_column(rows, 0),
            .rank = db_column(rows, 1),
            .index = scene->processes->len,
            // Viewers take pid 0 for the kernel's idle task.
            .pid = scene_claim_pid(scene, db_column(rows, 2) ?: -1),
            .name = process_name(report, report_text(report, rows, 3), db_column(rows, 1)),
            .host = report_text(report, rows, 4),
        };
        g_ptr_array_add(scene->processes, process);
        g_hash_table_insert(by_global_pid, GSIZE_TO_POINTER(process->global_pid), process);
    }
}

static void read_tracks(Scene *scene, GHashTable *by_global_pid)
{
    Report *report = scene->report;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT t.id, t.globalPid, tid, coalesce(gpuId, t.deviceId), contextId, streamId, "
                "coalesce(s.value, g.name), g.uuid FROM main.asight_tracks t "
                "LEFT JOIN main.asight_devices d USING (globalPid, deviceId) "
                "LEFT JOIN main.asight_gpus g ON g.id = gpuId "
                "LEFT JOIN main.asight_threads ON globalTid = t.globalPid | tid "
                "LEFT JOIN strings s ON s.id = nameId");
    while (report_next(report, rows)) {
        SceneTrack track = {
            db_column(rows, 0),
            g_hash_table_lookup(by_global_pid, GSIZE_TO_POINTER(db_column(rows, 1))),
            db_column(rows, 2) == DB_NULL,
            sqlite3_column_int64(rows, 2),
            sqlite3_column_int64(rows, 3),
            sqlite3_column_int64(rows, 4),
            sqlite3_column_int64(rows, 5),
            report_text(report, rows, 6),
            report_text(report, rows, 7),
        };
        if (track.process)
            g_hash_table_insert(scene->tracks, GSIZE_TO_POINTER(track.id),
                                g_memdup2(&track, sizeof track));
    }
}

static void read_stacks(Scene *scene)
{
    Report *report = scene->report;
    g_autoptr(Rows) rows =
        report_has_table(report, "asight_stacks")
            ? report_select(report,
                            "SELECT s.id, iif(parentId < s.id, parentId, 0), frameId, nameId, "
                            "coalesce(moduleId, fileId), coalesce(address, line) "
                            "FROM main.asight_stacks s JOIN main.asight_frames f ON f.id = frameId "
                            "WHERE s.id > 0")
            : NULL;
    while (rows && report_next(report, rows)) {
        SceneStack stack = {sqlite3_column_int64(rows, 1), sqlite3_column_int64(rows, 2),
                            report_string(report, rows, 3), report_string(report, rows, 4),
                            sqlite3_column_int64(rows, 5)};
        g_hash_table_insert(scene->stacks, GSIZE_TO_POINTER(db_column(rows, 0)),
                            g_memdup2(&stack, sizeof stack));
    }
}

const SceneStack *scene_stack(const Scene *scene, int64_t id)
{
    return g_hash_table_lookup(scene->stacks, GSIZE_TO_POINTER(id));
}

void scene_read(Scene *scene)
{
    scene->track_filter =
        scene->rank == EVERY_RANK
            ? g_strdup("true")
            : g_strdup_printf(
                  "track IN (SELECT id FROM main.asight_tracks JOIN "
                  "main.asight_processes USING (globalPid) WHERE rank = %" G_GINT64_FORMAT ")",
                  scene->rank);
    scene->processes = g_ptr_array_new_with_free_func(g_free);
    scene->tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    scene->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    scene->used_pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_global_pid = g_hash_table_new(NULL, NULL);
    read_processes(scene, by_global_pid);
    read_tracks(scene, by_global_pid);
    read_stacks(scene);
    scene->origin = report_origin(scene->report);
}

void scene_clear(Scene *scene)
{
    g_free(scene->track_filter);
    g_ptr_array_unref(scene->processes);
    g_hash_table_unref(scene->tracks);
    g_hash_table_unref(scene->stacks);
    g_hash_table_unref(scene->used_pids);
}

static void append_value(GString *json, Rows *rows, int column)
{
    if (sqlite3_column_type(rows, column) == SQLITE_INTEGER)
        g_string_append(json, (const char *)sqlite3_column_text(rows, column));
    else
        text_append_json(json, (const char *)sqlite3_column_text(rows, column) ?: "");
}

// The rows are keys and values. Frees them.
static void append_members(Report *report, GString *json, Rows *owned)
{
    g_autoptr(Rows) rows = owned;
    for (const char *comma = ""; report_next(report, rows); comma = ", ") {
        g_string_append(json, comma);
        text_append_json(json, report_text(report, rows, 0));
        g_string_append(json, ": ");
        append_value(json, rows, 1);
    }
}

static void append_gpus(const Scene *scene, GString *json)
{
    g_autoptr(Rows) rows = report_select(
        scene->report,
        "SELECT id, uuid, name, totalMemory AS totalGlobalMem, computeMajor, computeMinor, "
        "maxThreadsPerBlock, maxRegistersPerBlock AS regsPerBlock, maxRegistersPerSm AS "
        "regsPerMultiprocessor, threadsPerWarp AS warpSize, maxShmemPerBlock AS sharedMemPerBlock, "
        "maxShmemPerSm AS sharedMemPerMultiprocessor, smCount AS numSms FROM main.asight_gpus "
        "WHERE %lld = %d OR id IN (SELECT gpuId FROM main.asight_devices JOIN "
        "main.asight_processes "
        "USING (globalPid) WHERE rank = %lld)",
        (long long)scene->rank, EVERY_RANK, (long long)scene->rank);
    for (const char *comma = ""; report_next(scene->report, rows); comma = ",\n") {
        g_string_append_printf(json, "%s{", comma);
        for (int i = 0; i < sqlite3_column_count(rows); i++) {
            if (i && sqlite3_column_type(rows, i) == SQLITE_NULL)
                continue;
            g_string_append_printf(json, "%s\"%s\": ", i ? ", " : "", sqlite3_column_name(rows, i));
            append_value(json, rows, i);
        }
        g_string_append_c(json, '}');
    }
}

// DB_NULL unless those that have one agree.
static int64_t shared_rank(const Scene *scene)
{
    int64_t rank = DB_NULL;
    for (unsigned i = 0; i < scene->processes->len; i++) {
        const SceneProcess *process = scene->processes->pdata[i];
        if (rank != DB_NULL && process->rank != rank)
            return DB_NULL;
        rank = process->rank;
    }
    return rank;
}

static const char *shared_host(const Scene *scene)
{
    const char *host = NULL;
    for (unsigned i = 0; i < scene->processes->len; i++) {
        const SceneProcess *process = scene->processes->pdata[i];
        if (host && process->host != host)
            return NULL;
        host = process->host;
    }
    return host;
}

// Holistic Trace Analysis looks for the rank as text, spaced as here.
void scene_append_facts(const Scene *scene, GString *json)
{
    Report *report = scene->report;
    int64_t rank = shared_rank(scene);
    g_string_append(json,
                    "{\"schemaVersion\": 1, \"displayTimeUnit\": \"ns\",\n\"distributedInfo\": {");
    append_members(report, json,
                   report_select(report,
                                 "SELECT 'rank', %lld WHERE %d UNION ALL SELECT replace(name, "
                                 "'collective_', ''), value FROM meta WHERE name IN "
                                 "('collective_backend', 'world_size', 'nccl_version')",
                                 (long long)rank, rank != DB_NULL));
    g_string_append(json, "},\n");
    append_members(
        report, json,
        report_select(report,
                      "SELECT * FROM (SELECT 'host_name', %Q AS fact UNION ALL "
                      "SELECT 'asightBackend', value FROM meta WHERE name = 'backend' UNION ALL "
                      "SELECT 'baseTimeNanoseconds', coalesce((SELECT value + %lld FROM meta WHERE "
                      "name = 'start_utc_ns'), 0)) WHERE fact <> ''",
                      shared_host(scene), (long long)scene->origin));
    g_string_append(json, ",\n\"asightLosses\": {");
    append_members(report, json,
                   report_select(report, "SELECT message, count FROM diagnostics WHERE count > 0 "
                                         "UNION ALL SELECT 'The run was incomplete when it was "
                                         "exported.', 1 FROM meta WHERE name = 'state' AND value "
                                         "<> 'complete'"));
    g_string_append(json, "},\n\"deviceProperties\": [");
    append_gpus(scene, json);
    g_string_append(json,
                    "],\n\"traceEvents\": [\n{\"ph\":\"X\",\"cat\":\"Trace\",\"name\":\"PyTorch "
                    "Profiler (0)\",\"pid\":\"Spans\",\"tid\":\"Start\",\"ts\":0,\"dur\":0}");
}
