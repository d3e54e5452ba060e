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

static struct {
    char name[64];
    int width;
} tables[64];
static size_t table_count;

static sqlite3 *list_tables(Database *db)
{
    sqlite3_stmt *rows =
        db_query(db, "SELECT name, (SELECT count(*) FROM pragma_table_info(t.name)) FROM "
                     "sqlite_schema t WHERE type = 'table' AND name GLOB 'asight_*' LIMIT 64");
    for (bool is_first = !table_count; is_first && db_step(db, rows); table_count++) {
        g_strlcpy(tables[table_count].name, (const char *)sqlite3_column_text(rows, 0),
                  sizeof tables->name);
        tables[table_count].width = sqlite3_column_int(rows, 1);
    }
    return sqlite3_db_handle(rows);
}

// A byte chooses a table, and one more gives each of its columns a value.
static void fill(sqlite3 *db, const uint8_t *data, const uint8_t *end)
{
    while (data < end) {
        size_t table = *data++ % table_count;
        g_autoptr(GString) sql = g_string_new(NULL);
        g_string_printf(sql, "INSERT OR IGNORE INTO %s VALUES (", tables[table].name);
        for (int left = tables[table].width; left-- > 0;) {
            uint8_t byte = data < end ? *data++ : 0;
            if (byte < 192)
                g_string_append_printf(sql, "%d", byte < 96 ? byte % 2 : byte % 5);
            else
                g_string_append(sql, odd_values[byte % G_N_ELEMENTS(odd_values)]);
            g_string_append(sql, left ? ", " : ")");
        }
        // A key that is no integer fails, and only its row is lost.
        sqlite3_exec(db, sql->str, NULL, NULL, NULL);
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
    fill(list_tables(db), data, data + size);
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
