// The writer's life: creating, resuming, committing, and the tables that are not events.

#include "common/version.h"
#include "report/environment.h"
#include "report/format.h"
#include "report/write/state.h"

#include <string.h>

// These exist only until the report is finished.
static const char live_tables[] =
    "CREATE TABLE IF NOT EXISTS live_positions (input INTEGER PRIMARY KEY, position INTEGER);"
    "CREATE TABLE IF NOT EXISTS live_processes (serial INTEGER PRIMARY KEY, globalPid INTEGER)";

Database *create_report_database(const char *path, GError **error)
{
    g_autoptr(Database) db = db_open(path, true, error);
    if (!db)
        return NULL;
    g_autofree char *marks =
        g_strdup_printf("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
                        REPORT_APPLICATION_ID, REPORT_FORMAT_VERSION);
    db_exec(db, marks);
    db_exec(db, report_schema_sql);
    db_exec(db, report_views_sql);
    db_exec(db, "COMMIT");
    return db_check(db, error) ? g_steal_pointer(&db) : NULL;
}

static ReportWriter *start_writing(Database *db, GError **error)
{
    if (!db)
        return NULL;
    g_autoptr(ReportWriter) writer = g_new0(ReportWriter, 1);
    writer->db = db;
    db_exec(db, "BEGIN");
    db_exec(db, live_tables);
    writer->origin = writer_get_number(writer, "start_clock_ns", 0);
    writer->last_id = writer->committed_id = writer_get_number(writer, "event_count", 0);
    writer->names = names_new(db);
    writer->stacks = stacks_new(db, writer->names);
    writer->rows = rows_new(db);
    writer->metrics = metrics_new(db);
    processes_load(writer);
    open_ranges_load(writer);
    return db_check(db, error) ? g_steal_pointer(&writer) : NULL;
}

ReportWriter *writer_create(const char *path, uint64_t origin, GError **error)
{
    ReportWriter *writer = start_writing(create_report_database(path, error), error);
    if (!writer)
        return NULL;
    writer->origin = origin;
    writer_set_number(writer, "start_clock_ns", (int64_t)origin);
    writer_set_text(writer, "product_version", ASIGHT_VERSION);
    writer_set_text(writer, "state", "incomplete");
    return writer;
}

ReportWriter *writer_resume(const char *path, GError **error)
{
    return start_writing(db_open(path, false, error), error);
}

void writer_free(ReportWriter *writer)
{
    if (!writer)
        return;
    open_ranges_free(writer);
    processes_free(writer);
    rows_free(writer->rows);
    metrics_free(writer->metrics);
    g_clear_pointer(&writer->stack_buckets, g_hash_table_unref);
    stacks_free(writer->stacks);
    names_free(writer->names);
    db_close(writer->db);
    g_free(writer);
}

static void store_pending(ReportWriter *writer)
{
    rows_flush(writer->rows);
    ranges_store_open(writer);
    host_store_pending(writer);
    metrics_store_pending(writer->metrics);
    for (unsigned i = 0; i < writer->tracks->len; i++)
        rows_flush_zoom(writer->rows, &((Track *)writer->tracks->pdata[i])->rows);
    if (writer->bad_times)
        writer_add_diagnostic(writer, "bad_time", writer->bad_times,
                              "Records came with zero, reversed or impossible times, and are left "
                              "out of the timeline and the statistics.");
    writer->bad_times = 0;
    writer_set_number(writer, "event_count", writer->last_id);
}

bool writer_commit(ReportWriter *writer, GError **error)
{
    if (!writer->has_failed)
        store_pending(writer);
    db_exec(writer->db, "COMMIT");
    bool is_committed = db_check(writer->db, error);
    if (is_committed) {
        writer->committed_id = writer->last_id;
    } else {
        // The ids that we remember are of rows that no longer exist.
        writer->has_failed = true;
        writer->lost += writer->uncommitted;
        writer->last_id = writer->committed_id;
    }
    writer->uncommitted = 0;
    db_exec(writer->db, "BEGIN");
    return is_committed;
}

bool writer_finish(ReportWriter *writer, GError **error)
{
    // A killed run has events later than the last duration that it wrote down.
    int64_t last_end = db_run(writer->db, "SELECT max(lastEnd) FROM asight_zoom");
    int64_t duration = MAX(last_end, writer_get_number(writer, "duration_ns", 0));
    writer_set_number(writer, "duration_ns", duration);
    db_run(writer->db, "UPDATE asight_windows SET end = min(coalesce(end, ?1), ?1)",
           DB_INT(duration));
    db_exec(writer->db, "DROP TABLE live_positions; DROP TABLE live_processes");
    return writer_commit(writer, error);
}

int64_t writer_event_count(const ReportWriter *writer)
{
    return writer->last_id;
}

uint64_t writer_take_lost(ReportWriter *writer)
{
    uint64_t lost = writer->lost;
    writer->lost = 0;
    return lost;
}

void writer_set_symbolizer(ReportWriter *writer, Symbolizer *symbolize, void *context)
{
    stacks_set_symbolizer(writer->stacks, symbolize, context);
}

static void set_meta(ReportWriter *writer, const char *name, DbValue value)
{
    db_run(writer->db, "INSERT OR REPLACE INTO asight_meta VALUES (?, ?)", DB_TEXT(name), value);
}

void writer_set_text(ReportWriter *writer, const char *name, const char *value)
{
    if (value)
        set_meta(writer, name, DB_TEXT(value));
    else
        db_run(writer->db, "DELETE FROM asight_meta WHERE name = ?", DB_TEXT(name));
}

void writer_set_number(ReportWriter *writer, const char *name, int64_t value)
{
    set_meta(writer, name, DB_INT(value));
}

int64_t writer_get_number(ReportWriter *writer, const char *name, int64_t fallback)
{
    int64_t value =
        db_run(writer->db, "SELECT value FROM asight_meta WHERE name = ?", DB_TEXT(name));
    return value == DB_NULL ? fallback : value;
}

bool writer_has_text(ReportWriter *writer, const char *name, const char *value)
{
    return db_run(writer->db, "SELECT 1 FROM asight_meta WHERE name = ? AND value = ?",
                  DB_TEXT(name), DB_TEXT(value)) == 1;
}

void writer_set_environment(ReportWriter *writer, char *const *environment)
{
    for (; *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        g_autofree char *name = equals ? g_strndup(*environment, equals - *environment) : NULL;
        if (name && environment_is_shareable(name))
            db_run(writer->db, "INSERT OR REPLACE INTO asight_environment VALUES (?, ?)",
                   DB_TEXT(name), DB_TEXT(equals + 1));
    }
}

void writer_set_window(ReportWriter *writer, uint32_t window, uint64_t start, uint64_t end)
{
    db_run(writer->db,
           "INSERT INTO asight_windows VALUES (?1, ?2, ?3) "
           "ON CONFLICT DO UPDATE SET start = coalesce(start, ?2), end = coalesce(end, ?3)",
           DB_INT(window), DB_INT(start ? (int64_t)(start - writer->origin) : DB_NULL),
           DB_INT(end ? (int64_t)(end - writer->origin) : DB_NULL));
}

void writer_add_diagnostic(ReportWriter *writer, const char *kind, int64_t count,
                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    db_run(writer->db,
           "INSERT INTO asight_diagnostics VALUES (?1, ?2, ?3) "
           "ON CONFLICT DO UPDATE SET count = count + ?3",
           DB_TEXT(kind), DB_TEXT(message), DB_INT(count));
}

void writer_remove_diagnostics(ReportWriter *writer, const char *kind)
{
    db_run(writer->db, "DELETE FROM asight_diagnostics WHERE kind = ?", DB_TEXT(kind));
}

void writer_visit_diagnostics(ReportWriter *writer, DiagnosticVisitor *visit, void *context)
{
    sqlite3_stmt *rows =
        db_query(writer->db, "SELECT kind, count, message FROM asight_diagnostics");
    while (db_step(writer->db, rows))
        visit(context, (const char *)sqlite3_column_text(rows, 0), db_column(rows, 1),
              (const char *)sqlite3_column_text(rows, 2));
}

void writer_clear_positions(ReportWriter *writer)
{
    db_run(writer->db, "DELETE FROM live_positions");
}

void writer_set_position(ReportWriter *writer, uint64_t input, uint64_t position)
{
    db_run(writer->db, "INSERT OR REPLACE INTO live_positions VALUES (?, ?)", DB_INT(input),
           DB_INT(position));
}

uint64_t writer_get_position(ReportWriter *writer, uint64_t input)
{
    int64_t position =
        db_run(writer->db, "SELECT position FROM live_positions WHERE input = ?", DB_INT(input));
    return position == DB_NULL ? 0 : position;
}
