#include "report/export/sqlite.h"

#include "common/files.h"
#include "report/reader_views.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)

// What the vendors' tables have no place for, so that an export gives the same answers.
static const char *const own_tables_kept[] = {
    "asight_meta",
    "asight_diagnostics",
    "asight_unfinished",
    "asight_graph_node_ranges",
    "asight_frames",
    "asight_stacks",
    "asight_python_sample_events",
    "asight_cpu_slice_events",
    "asight_library_call_events",
    "asight_collective_events",
    "asight_graph_node_collectives",
    "asight_memory_events",
    "asight_metrics",
    "asight_metric_samples",
    "asight_hardware",
    "asight_hardware_links",
    "asight_processes",
    "asight_environment",
    "asight_sources",
    "asight_source_processes",
    NULL,
};

// A view's computed columns have no declared type. Those not listed here are integers.
static const char *const text_columns[] = {
    "name", "label",    "value",   "text",      "jsonText",     "binaryData",  "uuid",
    "luid", "chipName", "utcTime", "localTime", "ctxswDevPath", "ctrlDevPath", NULL,
};
static const char *const real_columns[] = {"doubleValue", "floatValue", NULL};
static const char *const plain_types[] = {"INTEGER", "TEXT", "REAL", "BLOB", NULL};

typedef struct {
    Report *report;
    ExportSchema schema;
    sqlite3 *db;
} Export;

static const char *column_type(const char *table, Rows *rows, int column)
{
    const char *name = sqlite3_column_name(rows, column);
    const char *declared = sqlite3_column_decltype(rows, column);
    bool has_key = g_str_equal(table, "StringIds") || g_str_equal(table, "asight_frames");
    if (has_key && g_str_equal(name, "id"))
        return "INTEGER PRIMARY KEY";
    if (declared && g_strv_contains(plain_types, declared))
        return declared;
    if (declared || g_str_equal(table, "asight_meta"))
        return "";
    if (g_strv_contains(text_columns, name))
        return "TEXT";
    return g_strv_contains(real_columns, name) ? "REAL" : "INTEGER";
}

// Frees the text.
static sqlite3_stmt *prepare(sqlite3 *db, sqlite3_str *text)
{
    char *sql = sqlite3_str_finish(text);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_free(sql);
    return statement;
}

// Creates a table like `rows`, and returns the statement that inserts one.
static sqlite3_stmt *create_table(sqlite3 *db, const char *table, Rows *rows)
{
    sqlite3_str *create = sqlite3_str_new(db), *insert = sqlite3_str_new(db);
    sqlite3_str_appendf(create, "CREATE TABLE \"%w\" (", table);
    sqlite3_str_appendf(insert, "INSERT INTO \"%w\" VALUES (", table);
    for (int i = 0, count = sqlite3_column_count(rows); i < count; i++) {
        const char *after = i + 1 < count ? ", " : ")";
        sqlite3_str_appendf(create, "\"%w\" %s%s", sqlite3_column_name(rows, i),
                            column_type(table, rows, i), after);
        sqlite3_str_appendf(insert, "?%s", after);
    }
    g_autoptr(Rows) creation = prepare(db, create);
    if (creation && sqlite3_step(creation) == SQLITE_DONE)
        return prepare(db, insert);
    sqlite3_free(sqlite3_str_finish(insert));
    return NULL;
}

static bool fail_writing(const Export *export, GError **error)
{
    g_autofree char *reason = g_strescape(sqlite3_errmsg(export->db), "\"");
    return fail(error, "%s", reason);
}

static bool copy_table(const Export *export, const char *source, const char *table, GError **error)
{
    g_autoptr(Rows) rows = report_select(export->report, "SELECT * FROM main.\"%w\"", source);
    if (g_str_has_suffix(source, "_CALLCHAINS"))
        report_allow_long_query(export->report);
    bool has_row = report_next(export->report, rows);
    // nsys leaves out a table that would be empty, and its scripts test for that.
    bool is_left_out =
        !has_row && export->schema == EXPORT_SCHEMA_NSYS && !g_str_equal(table, "StringIds");
    if (!rows || is_left_out)
        return true;
    g_autoptr(Rows) insert = create_table(export->db, table, rows);
    if (!insert)
        return fail_writing(export, error);
    for (; has_row; has_row = report_next(export->report, rows)) {
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            sqlite3_bind_value(insert, i + 1, sqlite3_column_value(rows, i));
        if (sqlite3_step(insert) != SQLITE_DONE)
            return fail_writing(export, error);
        sqlite3_reset(insert);
    }
    return true;
}

static bool copy_tables(const Export *export, GError **error)
{
    g_autoptr(GHashTable) copied = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Rows) rows = report_select(
        export->report, "SELECT name FROM main.sqlite_schema "
                        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'");
    while (report_next(export->report, rows)) {
        const char *source = report_text(export->report, rows, 0);
        const char *table = export->schema == EXPORT_SCHEMA_NSYS ? table_name_for_nsys(source)
                                                                 : table_name_for_ppu(source);
        if (g_str_has_prefix(source, "asight_") && !g_strv_contains(own_tables_kept, source))
            continue;
        if (g_hash_table_add(copied, (char *)table) && !copy_table(export, source, table, error))
            return false;
    }
    return true;
}

static bool write_database(Report *report, ExportSchema schema, const char *path, GError **error)
{
    // The file is private until it is renamed, so it needs neither locks nor a journal.
    g_autoptr(sqlite3) db = NULL;
    int result =
        sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none");
    Export export = {report, schema, db};
    if (result != SQLITE_OK ||
        sqlite3_exec(db, "PRAGMA journal_mode = OFF; BEGIN", NULL, NULL, NULL) != SQLITE_OK)
        return fail_writing(&export, error);
    if (!copy_tables(&export, error))
        return false;
    return sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK ||
           fail_writing(&export, error);
}

static bool check_path(const Report *report, const char *path, GError **error)
{
    if (paths_name_one_file(path, report_path(report)))
        return fail(error, "%s is the report itself; choose another output", path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fail(error, "cannot write %s: it is not a file", path);
    return true;
}

bool report_export_sqlite(Report *report, ExportSchema schema, const char *path, GError **error)
{
    if (!check_path(report, path, error))
        return false;
    // With "./", SQLite cannot take the name for a URI.
    g_autofree char *draft =
        g_strconcat(g_path_is_absolute(path) ? "" : "./", path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    close(fd);

    bool succeeded = write_database(report, schema, draft, error);
    if (!succeeded)
        g_prefix_error(error, "cannot write %s: ", path);
    succeeded = succeeded && report_check(report, error) &&
                (rename(draft, path) == 0 || fail_errno(error, "cannot write %s", path));
    if (!succeeded)
        unlink(draft);
    return succeeded;
}
