// Copies one recording window, or the newest events, into a report of its own.

#include "report/write/state.h"

static const char *const shared_tables[] = {
    "asight_meta",
    "asight_environment",
    "StringIds",
    "asight_diagnostics",
    "asight_processes",
    "asight_gpus",
    "asight_devices",
    "asight_contexts",
    "asight_streams",
    "asight_threads",
    "asight_tracks",
    "asight_domains",
    "asight_kernel_shapes",
    "asight_unfinished",
    "asight_graph_captures",
    "asight_graph_clones",
    "asight_graph_collectives",
    "asight_frames",
    "asight_stacks",
};

// GPU work belongs to the window that launched it, though it may run during the next. A stream runs
// in launch order, so it is cut at the first work launched after the time `at`.
#define STREAM_CUT(at)                                                                             \
    "coalesce((SELECT start FROM whole.%1$s WHERE track = t.id AND start >= " at                   \
    " AND correlationId > (SELECT coalesce(max((SELECT correlationId FROM whole.asight_calls "     \
    "WHERE track = thread.id AND start < " at " ORDER BY start DESC LIMIT 1)), -1) "               \
    "FROM asight_tracks AS thread WHERE thread.globalPid = t.globalPid) "                          \
    "ORDER BY start LIMIT 1), 1 << 62)"

#define COPY_EVENTS                                                                                \
    "INSERT INTO main.%1$s SELECT e.* FROM asight_tracks AS t CROSS JOIN whole.%1$s AS e "         \
    "WHERE e.track = t.id AND "

#define COPY_WITHIN COPY_EVENTS "e.start >= ?1 AND e.start < ?2"

static void copy_events(Database *db, EventTable table, int64_t from, int64_t until)
{
    const char *name = event_table_name(table);
    g_autofree char *sql = NULL;
    if (table == TABLE_RANGES)
        sql =
            g_strdup_printf(COPY_EVENTS "e.start < ?2 AND e.start <= (SELECT coalesce(end, ?2) "
                                        "FROM asight_windows) AND (e.start + coalesce(duration, 0) "
                                        ">= ?1 OR (duration IS NULL AND eventType <> 34))",
                            name);
    else if (table == TABLE_MEMORY_CHANGES) // Between windows, only the next records allocations.
        sql = g_strdup_printf(
            COPY_WITHIN
            " AND (bytes < 0 OR e.start <= (SELECT coalesce(end, ?2) FROM asight_windows))",
            name);
    else if (table > TABLE_GRAPHS)
        sql = g_strdup_printf(COPY_WITHIN, name);
    else
        sql = g_strdup_printf(
            COPY_EVENTS "e.start >= " STREAM_CUT("?1") " AND e.start < " STREAM_CUT("?2"), name);
    db_run(db, sql, DB_INT(from), DB_INT(until));
}

static void copy_what_is_held(Database *db, int64_t from)
{
    db_run(db,
           "INSERT INTO main.asight_memory_changes SELECT * FROM whole.asight_memory_changes "
           "WHERE start < ?1 AND " SQL_IS_STILL_ALLOCATED("whole."),
           DB_INT(from));
}

static void summarise_events(Database *db, EventTable table)
{
    const char *name = event_table_name(table);
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO main.asight_zoom SELECT track, '%1$s', ?1, start >> ?1, count(*), "
        "sum(coalesce(duration, 0)), max(start + coalesce(duration, 0)) FROM main.%1$s %2$s "
        "GROUP BY track, start >> ?1",
        name, table == TABLE_RANGES ? "WHERE duration IS NOT NULL OR eventType = 34" : "");
    for (int shift = ZOOM_FINEST_SHIFT; shift <= ZOOM_COARSEST_SHIFT; shift += ZOOM_SHIFT_STEP)
        db_run(db, sql, DB_INT(shift));
}

static void summarise_stacks(Database *db, EventTable table)
{
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO main.asight_stack_zoom SELECT track, '%1$s', ?1, start >> ?1, stackId, "
        "count(*), total(duration) FROM main.%1$s WHERE stackId IS NOT NULL "
        "GROUP BY track, start >> ?1, stackId",
        event_table_name(table));
    for (int shift = STACK_ZOOM_FINEST_SHIFT; shift <= ZOOM_COARSEST_SHIFT;
         shift += ZOOM_SHIFT_STEP)
        db_run(db, sql, DB_INT(shift));
}

void report_summarise_stacks(Database *db)
{
    summarise_stacks(db, TABLE_CPU_SAMPLES);
    summarise_stacks(db, TABLE_PYTHON_SAMPLES);
}

static int64_t window_start(Database *db, uint32_t window, int64_t fallback)
{
    int64_t start =
        db_run(db, "SELECT start FROM whole.asight_windows WHERE id = ?", DB_INT(window));
    return start == DB_NULL ? fallback : start;
}

static Database *begin_extract(const char *whole_path, const char *path, GError **error)
{
    Database *db = create_report_database(path, error);
    if (!db)
        return NULL;
    db_run(db, "ATTACH ? AS whole", DB_TEXT(whole_path));
    db_exec(db, "BEGIN");
    for (size_t i = 0; i < G_N_ELEMENTS(shared_tables); i++) {
        g_autofree char *sql =
            g_strdup_printf("INSERT INTO main.%1$s SELECT * FROM whole.%1$s", shared_tables[i]);
        db_exec(db, sql);
    }
    return db;
}

static bool finish_extract(Database *db, bool is_complete, GError **error)
{
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++)
        summarise_events(db, table);
    report_summarise_stacks(db);
    db_run(db,
           "UPDATE main.asight_meta SET value = (SELECT coalesce(sum(count), 0) "
           "FROM main.asight_zoom WHERE shift = ?) WHERE name = 'event_count'",
           DB_INT(ZOOM_COARSEST_SHIFT));
    if (is_complete)
        db_exec(db, "DELETE FROM main.asight_meta WHERE name = 'session_folder';"
                    "UPDATE main.asight_meta SET value = 'complete' WHERE name = 'state'");
    db_exec(db, "COMMIT");
    return db_check(db, error);
}

bool report_extract_window(const char *whole_path, uint32_t window, const char *path,
                           GError **error)
{
    g_autoptr(Database) db = begin_extract(whole_path, path, error);
    if (!db)
        return false;
    db_run(db, "INSERT INTO main.asight_windows SELECT * FROM whole.asight_windows WHERE id = ?",
           DB_INT(window));
    int64_t from = window == 1 ? -MAX_SESSION_NS : window_start(db, window, MAX_SESSION_NS);
    int64_t until = window_start(db, window + 1, MAX_SESSION_NS);
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++)
        copy_events(db, table, from, until);
    copy_what_is_held(db, from);
    g_autofree char *call_stacks = g_strdup_printf(COPY_WITHIN, "asight_call_stacks");
    db_run(db, call_stacks, DB_INT(from), DB_INT(until));
    metrics_extract(db, from, until);
    return finish_extract(db, true, error);
}

bool report_extract_cut(const char *whole_path, const ReportCut *cut, const char *path,
                        GError **error)
{
    g_autoptr(Database) db = begin_extract(whole_path, path, error);
    if (!db)
        return false;
    db_run(db,
           "INSERT INTO main.asight_windows SELECT id, max(start, ?1), coalesce(end, (SELECT value "
           "FROM main.asight_meta WHERE name = 'duration_ns')) FROM whole.asight_windows "
           "WHERE end IS NULL OR end >= ?1",
           DB_INT(cut->window_start));
    db_run(db, "INSERT OR REPLACE INTO main.asight_meta VALUES (?, ?)", DB_TEXT(WRITER_KEPT_SINCE),
           DB_INT(cut->window_start));
    for (EventTable table = 0; table < EVENT_TABLE_COUNT; table++) {
        g_autofree char *sql =
            g_strdup_printf("INSERT INTO main.%1$s SELECT * FROM whole.%1$s WHERE %2$s",
                            event_table_name(table), sql_lasts_until(table));
        db_run(db, sql, DB_INT(cut->from));
    }
    copy_what_is_held(db, cut->from);
    db_exec(db, "INSERT INTO main.asight_call_stacks SELECT * FROM whole.asight_call_stacks AS s "
                "WHERE EXISTS (SELECT 1 FROM main.asight_calls "
                "WHERE track = s.track AND start = s.start)");
    metrics_extract(db, cut->from, MAX_SESSION_NS);
    bool is_recovered = db_run(db, "SELECT 1 FROM main.asight_meta "
                                   "WHERE name = 'state' AND value = 'recovered'") == 1;
    return finish_extract(db, !cut->is_unfinished && !is_recovered, error);
}
