#include "report/merge/merge.h"

#include "report/import/timeline.h"
#include "report/merge/source.h"
#include "report/stats/spans.h"

static void source_free(void *data)
{
    Source *source = data;
    g_clear_pointer(&source->file, native_file_free);
    g_clear_pointer(&source->sequences, pairs_free);
    g_clear_pointer(&source->keys, g_array_unref);
    g_free(source->host);
    g_free(source);
}

static bool describe_source(Source *source, const char *folder, GError **error)
{
    source->file = native_file_new(source->path, folder, error);
    g_autoptr(Report) report = source->file ? native_file_open(source->file, error) : NULL;
    if (!report)
        return false;
    source->host = report_meta(report, "host");
    // Only asys profile's clock is known to be the host's own.
    g_autoptr(Rows) rows = report_select(
        report, "SELECT (SELECT coalesce(min(rank), 1 << 62) FROM main.asight_processes), "
                "(SELECT value FROM meta WHERE name = 'start_utc_ns'), "
                "(SELECT value FROM meta WHERE name = 'start_clock_ns' AND NOT EXISTS "
                "(SELECT 1 FROM meta WHERE name IN ('imported_from', 'merged_from')))");
    if (report_next(report, rows)) {
        source->rank = db_column(rows, 0);
        source->start_utc = db_column(rows, 1);
        source->start_clock = db_column(rows, 2);
    }
    source->first_time = report_origin(report);
    return report_check(report, error);
}

static int compare_sources(const void *left, const void *right)
{
    ORDER_BY((*(Source *const *)left)->rank, (*(Source *const *)right)->rank);
    return 0;
}

// The bits above a pid count its uses, so equal pids of different hosts stay apart.
static void add_processes(Merge *merge, GHashTable *pid_uses)
{
    Report *report = merge->report;
    g_autoptr(Rows) rows = report_select(
        report, "SELECT globalPid, (globalPid >> 24) & 0xFFFFFF, parentPid, name, rank, start "
                "FROM main.asight_processes");
    while (report_next(report, rows)) {
        void *pid = GSIZE_TO_POINTER(db_column(rows, 1));
        size_t uses = GPOINTER_TO_SIZE(g_hash_table_lookup(pid_uses, pid)) + 1;
        g_hash_table_insert(pid_uses, pid, GSIZE_TO_POINTER(uses));
        // Past 32,767 uses, it borrows a pid above Linux's.
        uint64_t borrowed = uses > INT16_MAX ? (1 << 23) + merge->borrowed_pids++ : 0;
        int64_t global_pid =
            (int64_t)(MIN(uses, INT16_MAX) << 48 |
                      (borrowed ? borrowed : GPOINTER_TO_SIZE(pid) & 0xFFFFFF) << 24);
        g_hash_table_insert(merge->processes, GSIZE_TO_POINTER(db_column(rows, 0)),
                            GSIZE_TO_POINTER(global_pid));
        int64_t start = db_column(rows, 5);
        db_run(merge->writer->db,
               "INSERT OR IGNORE INTO asight_processes VALUES (?, ?, ?, ?, ?, ?)",
               DB_INT(global_pid), DB_INT(db_column(rows, 1)), DB_INT(db_column(rows, 2)),
               DB_TEXT((const char *)sqlite3_column_text(rows, 3)), DB_INT(db_column(rows, 4)),
               DB_INT(start == DB_NULL ? DB_NULL : clock_apply(merge->source->clock, start)));
    }
}

#define GPU_FACTS                                                                                  \
    "name, busLocation, memoryClockRate, totalMemory, memoryBandwidth, clockRate, l2CacheSize, "   \
    "constantMemory, smCount, asyncEngines, threadsPerWarp, maxWarpsPerSm, maxBlocksPerSm, "       \
    "maxShmemPerSm, maxRegistersPerSm, maxShmemPerBlock, maxRegistersPerBlock, "                   \
    "maxThreadsPerBlock, computeMajor, computeMinor"

static sqlite3_stmt *gpu_insert(Merge *merge, const char *uuid)
{
    sqlite3_stmt *insert =
        db_prepare(merge->writer->db,
                   "INSERT INTO asight_gpus (id, uuid, " GPU_FACTS
                   ") VALUES ((SELECT coalesce(max(id) + 1, 0) "
                   "FROM asight_gpus), ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) "
                   "ON CONFLICT DO UPDATE SET name = coalesce(name, excluded.name) RETURNING id");
    if (insert)
        sqlite3_clear_bindings(insert);
    sqlite3_bind_text(insert, 1, uuid, -1, SQLITE_STATIC);
    return insert;
}

// A GPU with no UUID may be any, so it is known by its source too, and kept only if it was used.
static void add_gpus(Merge *merge)
{
    Report *report = merge->report;
    g_autoptr(Rows) rows = report_select(
        report,
        "SELECT id, iif(uuid GLOB '*device-*', '%lld/' || uuid, uuid), " GPU_FACTS
        " FROM main.asight_gpus "
        "WHERE uuid NOT GLOB '*device-*' OR id IN (SELECT gpuId FROM main.asight_devices)",
        (long long)merge->number);
    while (report_next(report, rows)) {
        sqlite3_stmt *insert = gpu_insert(merge, report_text(report, rows, 1));
        for (int column = 2; column < sqlite3_column_count(rows); column++)
            sqlite3_bind_value(insert, column, sqlite3_column_value(rows, column));
        g_hash_table_insert(merge->gpus, GSIZE_TO_POINTER(db_column(rows, 0)),
                            GSIZE_TO_POINTER(db_first(merge->writer->db, insert) + 1));
    }
    g_autoptr(Rows) unknown = report_select(
        report,
        "SELECT DISTINCT globalPid, deviceId, '%lld/device-' || deviceId FROM main.asight_tracks t "
        "LEFT JOIN main.asight_devices USING (globalPid, deviceId) WHERE tid IS NULL AND gpuId IS "
        "NULL",
        (long long)merge->number);
    while (report_next(report, unknown))
        db_run(merge->writer->db, "INSERT OR IGNORE INTO asight_devices VALUES (?, ?, ?)",
               DB_INT(merge_process(merge, db_column(unknown, 0))), DB_INT(db_column(unknown, 1)),
               DB_INT(db_first(merge->writer->db,
                               gpu_insert(merge, report_text(report, unknown, 2)))));
}

static int64_t add_source_row(Merge *merge, const char *path, const char *host,
                              const char *alignment, Clock clock, int64_t error,
                              int64_t match_count)
{
    return db_run(merge->writer->db,
                  "INSERT INTO asight_sources VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                  DB_TEXT(path), DB_TEXT(host), DB_TEXT(alignment), DB_INT(clock.offset),
                  DB_REAL(clock.drift), DB_INT(error), DB_INT(match_count));
}

static void link_processes(Merge *merge, int64_t source_id, Rows *owned)
{
    g_autoptr(Rows) rows = owned;
    while (report_next(merge->report, rows))
        db_run(merge->writer->db,
               "INSERT OR IGNORE INTO asight_source_processes SELECT ?1, ?2 WHERE ?1 NOT NULL",
               DB_INT(merge_process(merge, db_column(rows, 0))), DB_INT(source_id));
}

// A source that was itself merged hands on its own.
static void add_source(Merge *merge)
{
    Report *report = merge->report;
    const Source *source = merge->source;
    g_autoptr(Rows) rows =
        report_has_table(report, "asight_sources")
            ? report_select(report,
                            "SELECT id, path, host, alignment, offset, max(min(drift, 1), -1), "
                            "error, collectives FROM main.asight_sources")
            : NULL;
    bool has_own = false;
    for (; rows && report_next(report, rows); has_own = true) {
        bool is_reference = g_str_equal(report_text(report, rows, 3), "reference");
        int64_t error = db_column(rows, 6);
        int64_t id = add_source_row(
            merge, report_text(report, rows, 1), (const char *)sqlite3_column_text(rows, 2),
            is_reference ? source->alignment : report_text(report, rows, 3),
            clock_compose(source->clock,
                          (Clock){db_column(rows, 4), sqlite3_column_double(rows, 5)}),
            error < 0 || source->error < 0 ? DB_NULL : MIN(error, MAX_SESSION_NS) + source->error,
            is_reference ? source->match_count : sqlite3_column_int64(rows, 7));
        link_processes(
            merge, id,
            report_select(
                report, "SELECT globalPid FROM main.asight_source_processes WHERE sourceId = %lld",
                sqlite3_column_int64(rows, 0)));
    }
    if (!has_own)
        link_processes(merge,
                       add_source_row(merge, source->path, source->host, source->alignment,
                                      source->clock, source->error, source->match_count),
                       report_select(report, "SELECT globalPid FROM main.asight_processes"));
}

// Keeps those names and values of the table that every source has.
static void keep_common(Merge *merge, const char *table, const char *condition)
{
    Database *db = merge->writer->db;
    g_autoptr(Rows) rows =
        report_select(merge->report, "SELECT name, value FROM main.%s WHERE %s", table, condition);
    while (report_next(merge->report, rows)) {
        sqlite3_stmt *insert =
            db_query(db,
                     "INSERT INTO live_facts VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = "
                     "count + (value IS excluded.value)",
                     DB_TEXT(table), DB_TEXT(report_text(merge->report, rows, 0)));
        sqlite3_bind_value(insert, 3, sqlite3_column_value(rows, 1));
        db_step(db, insert);
    }
}

static void add_facts(Merge *merge, GArray *windows)
{
    Report *report = merge->report;
    ReportWriter *writer = merge->writer;
    const Source *source = merge->source;
    keep_common(merge, "asight_environment", "true");
    keep_common(
        merge, "asight_meta",
        "name IN ('command', 'host', 'exit_status', 'backend', 'cupti_version', 'imported_from', "
        "'world_size', 'collective_backend', 'nccl_version')");
    g_autoptr(Rows) rows = report_select(
        report,
        "SELECT kind, message, count FROM main.asight_diagnostics WHERE kind <> 'clocks' UNION ALL "
        "SELECT 'cut_off', 'Its run was killed, or had not ended.', 1 FROM meta "
        "WHERE name = 'state' AND value <> 'complete'");
    while (report_next(report, rows)) {
        int64_t count = CLAMP(db_column(rows, 2), 0, MAX_SESSION_NS);
        writer_add_diagnostic(writer, report_text(report, rows, 0), count, "%s%s%s",
                              count ? source->path : "", count ? ": " : "",
                              report_text(report, rows, 1));
    }
    g_autofree char *backend = report_meta(report, "backend");
    if (g_strcmp0(backend, "builtin") == 0)
        writer_set_text(writer, "backend", backend);
    g_autoptr(Rows) spans = report_select(
        report, "SELECT coalesce(start, 0), coalesce(end, (SELECT value FROM meta WHERE name = "
                "'duration_ns'), (SELECT max(lastEnd) FROM main.asight_zoom), start, 0) FROM "
                "main.asight_windows");
    while (report_next(report, spans)) {
        Span window = {clock_apply(source->clock, db_column(spans, 0)),
                       clock_apply(source->clock, db_column(spans, 1))};
        g_array_append_val(windows, window);
    }
}

static void finish(ReportWriter *writer, const GPtrArray *sources, GArray *windows)
{
    Database *db = writer->db;
    report_summarise_stacks(db);
    spans_merge(windows);
    for (unsigned i = 0; i < windows->len; i++) {
        Span window = g_array_index(windows, Span, i);
        db_run(db, "INSERT INTO asight_windows VALUES (NULL, ?, ?)", DB_INT(window.start),
               DB_INT(window.end));
        writer_set_number(writer, "duration_ns", window.end);
    }
    db_run(db,
           "INSERT OR REPLACE INTO asight_meta SELECT name, value FROM live_facts "
           "WHERE place = 'asight_meta' AND count = ?",
           DB_INT(sources->len));
    db_run(db,
           "INSERT OR IGNORE INTO asight_environment SELECT name, value FROM live_facts "
           "WHERE place = 'asight_environment' AND count = ?",
           DB_INT(sources->len));
    writer_set_number(writer, "merged_from", db_run(db, "SELECT count(*) FROM asight_sources"));
    writer_set_number(writer, "start_clock_ns", 0);
    for (unsigned i = sources->len; i-- > 0;) {
        const Source *source = sources->pdata[i];
        if (source->start_utc > 0 && source->start_utc < IMPORT_MAX_TIME)
            writer_set_number(writer, "start_utc_ns", source->start_utc - source->clock.offset);
    }
}

// Every reader of the report is told, so that nobody trusts an order across ranks too far.
static void state_error(ReportWriter *writer)
{
    int64_t worst = db_run(writer->db, "SELECT max(error) FROM asight_sources");
    int64_t unknown = db_run(writer->db, "SELECT count(*) FROM asight_sources WHERE error IS NULL");
    int64_t count = writer_get_number(writer, "merged_from", 0);
    if (unknown) {
        writer_add_diagnostic(writer, "clocks", 0,
                              "The clocks of %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                              " merged files "
                              "could not be tied to the others by collectives for certain, so "
                              "their error is not known.",
                              unknown, count);
        return;
    }
    writer_set_number(writer, "clock_error_ns", worst);
    writer_add_diagnostic(writer, "clocks", 0,
                          "The clocks of %" G_GINT64_FORMAT
                          " merged files agree with the first to within %.1f us.",
                          count, (double)worst / 1e3);
}

static bool copy_sources(ReportWriter *writer, GPtrArray *sources, GError **error)
{
    g_autoptr(GHashTable) pid_uses = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) windows = spans_new();
    Merge merge = {writer};
    db_exec(writer->db,
            "CREATE TEMP TABLE live_facts (place, name, value, count, PRIMARY KEY (place, name))");
    for (unsigned i = 0; i < sources->len; i++) {
        Source *source = sources->pdata[i];
        g_autoptr(Report) report = native_file_open(source->file, error);
        if (!report)
            return false;
        g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
        g_autoptr(GHashTable) gpus = g_hash_table_new(NULL, NULL);
        merge.source = source;
        merge.report = report;
        merge.number = i + 1;
        merge.processes = processes;
        merge.gpus = gpus;
        add_processes(&merge, pid_uses);
        add_gpus(&merge);
        add_source(&merge);
        add_facts(&merge, windows);
        merge_copy_tables(&merge);
        if (!report_check(report, error))
            return false;
        if (merge.is_damaged)
            return fail(error, "%s is damaged: it has impossible ids", source->path);
        g_clear_pointer(&source->file, native_file_free);
    }
    finish(writer, sources, windows);
    state_error(writer);
    return true;
}

bool report_merge(char *const *paths, Import *import, const char *folder, GError **error)
{
    import_begin(import);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(source_free);
    for (; *paths; paths++) {
        Source *source = g_new(Source, 1);
        *source = (Source){*paths, .sequences = pairs_new()};
        g_ptr_array_add(sources, source);
        if (!describe_source(source, folder, error))
            return false;
    }
    g_ptr_array_sort(sources, compare_sources);
    return sources_align(sources, error) && copy_sources(import_writer(import), sources, error) &&
           import_commit(import, error);
}
