// The lines of a report's source files.

#include "report/compute/reader_state.h"
#include "report/compute/source_file.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct {
    int64_t row;
    const char *sha256;
    char *text;
    GPtrArray *lines; // Point into `text`.
    const char *why_not;
} Source;

static void free_source(void *data)
{
    Source *source = data;
    g_clear_pointer(&source->lines, g_ptr_array_unref);
    g_free(source->text);
    g_free(source);
}

void reader_load_sources(ComputeReport *report)
{
    report->sources = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_source);
    sqlite3_stmt *rows =
        connection_select(report->connection, "SELECT id, path, sha256 FROM sources", 0);
    while (connection_next(report->connection, rows)) {
        Source *source = g_new(Source, 1);
        *source = (Source){sqlite3_column_int64(rows, 0), reader_text(report, rows, 2)};
        g_hash_table_insert(report->sources, (char *)reader_name(report, rows, 1), source);
    }
}

static GPtrArray *split_lines(char *text)
{
    GPtrArray *lines = g_ptr_array_new();
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    while (text && *text)
        g_ptr_array_add(lines, g_strchomp(strsep(&text, "\n")));
    return lines;
}

// The checksum also keeps a report from showing files that its author never had.
static void load_source(ComputeReport *report, const char *path, Source *source)
{
    sqlite3_stmt *rows = connection_select(report->connection,
                                           "SELECT text FROM sources WHERE id = ?1", source->row);
    if (connection_next(report->connection, rows))
        source->text = g_strdup((const char *)sqlite3_column_text(rows, 0));
    if (!source->text) {
        g_autofree char *sha256 = NULL;
        if (source->sha256)
            source->text = source_file_find(path, report->source_folders, source->sha256, &sha256);
        if (!source->text)
            source->why_not = "cannot be read";
        else if (!g_str_equal(sha256, source->sha256))
            source->why_not = "has changed since the run";
    }
    if (source->why_not)
        g_clear_pointer(&source->text, g_free);
    else
        source->lines = split_lines(source->text);
}

void compute_report_search(ComputeReport *report, const GPtrArray *folders)
{
    report->source_folders = folders;
    GHashTableIter sources;
    g_hash_table_iter_init(&sources, report->sources);
    for (void *source; g_hash_table_iter_next(&sources, NULL, &source);)
        ((Source *)source)->why_not = NULL;
}

const GPtrArray *compute_report_source(ComputeReport *report, const char *path,
                                       const char **why_not)
{
    Source *source = g_hash_table_lookup(report->sources, path);
    if (source && !source->lines && !source->why_not)
        load_source(report, path, source);
    *why_not = source ? source->why_not : "is not in the report";
    return source ? source->lines : NULL;
}

const char *compute_report_source_line(ComputeReport *report, const char *path, int64_t line)
{
    const char *why_not;
    const GPtrArray *lines = path ? compute_report_source(report, path, &why_not) : NULL;
    return lines && line >= 1 && line <= lines->len ? lines->pdata[line - 1] : NULL;
}
