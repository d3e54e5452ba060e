// Turns the input into a report whose rows hold any values. Its timelines must be written and read
// back, and merging it with itself must end without a fault.
#include "report/export/timeline.h"
#include "report/merge/merge.h"
#include "report/write/state.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const odd_values[] = {
    "NULL",    "-1",      "34",       "59",      "60",
    "1 << 32", "1 << 57", "-1 << 57", "1 << 63", "~(1 << 63)",
    "1e300",   "9e999",   "'\"'",     "x'ff00'", "'{\"a\": [1, null]}'",
    "1000000", "2000000",
};

static const char foundation[] =
    "BEGIN; INSERT INTO StringIds VALUES (1, 'ncclKernel'), (2, 'AllReduce'), (3, 'Send'), "
    "(4, 'ProfilerStep#1'); INSERT INTO asight_processes VALUES (0, 0, 0, 'a', 0, 0);"
    "INSERT INTO asight_tracks VALUES (0, 0, 1, NULL, NULL, NULL), (1, 0, NULL, 0, 0, 0);"
    "INSERT INTO asight_kernel_shapes (id, demangledName, shortName, mangledName) VALUES (0, 1, 1, "
    "1)";

// A byte chooses a table, and one more gives each of its columns a value.
static void fill(Database *db, const uint8_t *data, const uint8_t *end)
{
    while (data < end) {
        sqlite3_stmt *table =
            db_query(db,
                     "WITH t AS (SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB "
                     "'asight_*') "
                     "SELECT name, (SELECT count(*) FROM pragma_table_info(t.name)) FROM t "
                     "LIMIT 1 OFFSET ? % (SELECT count(*) FROM t)",
                     DB_INT(*data++));
        g_assert_true(db_step(db, table));
        g_autoptr(GString) sql = g_string_new(NULL);
        g_string_printf(sql, "INSERT OR IGNORE INTO %s VALUES (", sqlite3_column_text(table, 0));
        for (int left = sqlite3_column_int(table, 1); left-- > 0;) {
            uint8_t byte = data < end ? *data++ : 0;
            if (byte < 192)
                g_string_append_printf(sql, "%d", byte < 96 ? byte % 2 : byte % 5);
            else
                g_string_append(sql, odd_values[byte % G_N_ELEMENTS(odd_values)]);
            g_string_append(sql, left ? ", " : ")");
        }
        sqlite3_reset(table);
        // A key that is no integer fails, and only its row is lost.
        sqlite3_exec(sqlite3_db_handle(table), sql->str, NULL, NULL, NULL);
    }
}

static void export_and_read(const char *path, TimelineFormat format)
{
    g_autofree char *output = g_strconcat(path, ".out", NULL);
    g_autoptr(Report) report = report_open(path, NULL);
    GError *error = NULL;
    report_export_timeline(report, format, EVERY_RANK, output, &error);
    g_assert_no_error(error);
    report_close(report_open(output, &error));
    g_assert_no_error(error);
    unlink(output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    Database *db = create_report_database(path, NULL);
    db_exec(db, foundation);
    fill(db, data, data + size);
    db_exec(db, "COMMIT");
    db_close(db);
    if (size % 3) {
        export_and_read(path, size % 3 == 1 ? TIMELINE_PERFETTO : TIMELINE_CHROME);
    } else {
        g_autoptr(Import) import = import_new(g_get_tmp_dir(), NULL);
        report_merge((char *[]){path, path, NULL}, import, g_get_tmp_dir(), NULL);
    }
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    unlink(journal);
    unlink(path);
    return 0;
}
