#include "report/import/nsys.h"

#include "report/reader_views.h"

#include <string.h>

enum {
    ID_BITS = 24,
    ID_MASK = (1 << ID_BITS) - 1,
    MAX_TABLES_LISTED = 1024,
    ROWS_PER_NOTE = 1 << 14,
};

// These describe other tables or the export, or hold the program's output and files.
#define NOT_EVENTS                                                                                 \
    "name GLOB 'sqlite_*' OR name GLOB 'ENUM_*' OR name GLOB 'TARGET_INFO_*' "                     \
    "OR name GLOB '*META_DATA*' OR name GLOB 'ANALYSIS_*' OR name GLOB 'NVTX_PAYLOAD_*' "          \
    "OR name IN ('StringIds', 'ProcessStreams', 'asight_cpu_slice_events')"

// A view or a virtual table could make rows without end.
static bool has_table(Nsys *nsys, const char *table)
{
    g_autoptr(Rows) rows = report_select(
        nsys->export, "SELECT rootpage > 0 FROM main.sqlite_schema WHERE name = %Q COLLATE NOCASE",
        table);
    if (!report_next(nsys->export, rows))
        return false;
    if (!sqlite3_column_int(rows, 0))
        timeline_refuse(nsys->timeline, "its %s is not a plain table, as an export's is", table);
    return !nsys->timeline->refusal;
}

Rows *nsys_select(Nsys *nsys, const char *table, const char *columns, const char *rest)
{
    if (!has_table(nsys, table) && !has_table(nsys, table = table_name_for_ppu(table)))
        return NULL;
    g_hash_table_add(nsys->tables_read, (char *)table);
    g_autoptr(GString) list = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(columns, " ", -1);
    for (char **name = names; *name; name++) {
        // This leaves out computed columns too.
        g_autoptr(Rows) found = report_select(
            nsys->export,
            "SELECT 1 FROM pragma_table_info(%Q, 'main') WHERE name = %Q COLLATE NOCASE", table,
            *name);
        g_string_append_printf(list, "%s%s%s", list->len ? ", " : "",
                               report_next(nsys->export, found) ? "" : "NULL AS ", *name);
    }
    return report_select(nsys->export, "SELECT * FROM (SELECT %s FROM main.%s) %s", list->str,
                         table, rest);
}

bool nsys_next(Nsys *nsys, Rows *rows)
{
    if (++nsys->row_count % ROWS_PER_NOTE == 0)
        timeline_note_progress(nsys->timeline, -1);
    return rows && !nsys->timeline->refusal && report_next(nsys->export, rows);
}

static const char *within_limit(Nsys *nsys, const char *text)
{
    if (text && strlen(text) <= IMPORT_MAX_TEXT_BYTES)
        return text;
    if (text)
        timeline_refuse(nsys->timeline, "it has a string of over %d MiB, the limit",
                        IMPORT_MAX_TEXT_BYTES >> 20);
    return "";
}

const char *nsys_text(Nsys *nsys, Rows *rows, int column)
{
    return within_limit(nsys, (const char *)sqlite3_column_text(rows, column));
}

const char *nsys_string(Nsys *nsys, Rows *rows, int column)
{
    return within_limit(nsys, report_string(nsys->export, rows, column));
}

static void *process_key(int64_t global_id)
{
    return GSIZE_TO_POINTER((uint64_t)global_id >> ID_BITS);
}

Process *nsys_known_process(Nsys *nsys, int64_t global_id)
{
    return g_hash_table_lookup(nsys->processes, process_key(global_id));
}

Process *nsys_process(Nsys *nsys, int64_t global_id)
{
    Process *process = nsys_known_process(nsys, global_id);
    if (!process) {
        process = timeline_add_process(nsys->timeline, global_id >> ID_BITS & ID_MASK);
        g_hash_table_insert(nsys->processes, process_key(global_id), process);
        timeline_count_lane(nsys->timeline);
    }
    return process;
}

static unsigned lane_hash(const void *key)
{
    const Lane *lane = key;
    return g_direct_hash(lane->process) + lane->tid + lane->stream * 31 + lane->context * 65599 +
           lane->device * 1000003;
}

static gboolean lane_equal(const void *left, const void *right)
{
    const Lane *a = left, *b = right;
    return a->process == b->process && a->is_stream == b->is_stream && a->tid == b->tid &&
           a->device == b->device && a->context == b->context && a->stream == b->stream;
}

static const Lane *find_lane(Nsys *nsys, const Lane *wanted)
{
    Lane *lane = g_hash_table_lookup(nsys->lanes, wanted);
    if (!lane) {
        lane = timeline_add_lane(nsys->timeline, wanted);
        g_hash_table_add(nsys->lanes, lane);
        timeline_count_lane(nsys->timeline);
    }
    return lane;
}

const Lane *nsys_thread(Nsys *nsys, int64_t global_tid)
{
    return find_lane(
        nsys, &(Lane){.process = nsys_process(nsys, global_tid), .tid = global_tid & ID_MASK});
}

const Lane *nsys_stream(Nsys *nsys, int64_t global_pid, uint32_t device, uint32_t context,
                        uint32_t stream)
{
    return find_lane(nsys,
                     &(Lane){0, nsys_process(nsys, global_pid), true, 0, device, context, stream});
}

static bool is_time(int64_t time)
{
    return time > -IMPORT_MAX_TIME && time < IMPORT_MAX_TIME;
}

void nsys_add(Nsys *nsys, Rows *rows, const Lane *lane, Event *event)
{
    int64_t start = db_column(rows, 0), end = db_column(rows, 1);
    bool is_endless = end == DB_NULL && event->table == TABLE_RANGES;
    if (!is_time(start) || (!is_endless && !is_time(end)) || (lane->is_stream && !start)) {
        nsys->timeline->writer->bad_times++;
        return;
    }
    event->start = start;
    event->duration = is_endless ? DB_NULL : end - start;
    timeline_add(nsys->timeline, lane, event);
}

static void count_unread_tables(Nsys *nsys)
{
    g_autoptr(Rows) tables =
        report_select(nsys->export,
                      "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND rootpage > 0 "
                      "AND NOT (" NOT_EVENTS ") LIMIT %d",
                      MAX_TABLES_LISTED);
    while (nsys_next(nsys, tables)) {
        const char *table = nsys_text(nsys, tables, 0);
        if (g_hash_table_contains(nsys->tables_read, table))
            continue;
        g_autoptr(Rows) rows =
            report_select(nsys->export, "SELECT count(*) FROM main.\"%w\"", table);
        if (nsys_next(nsys, rows) && db_column(rows, 0))
            writer_add_diagnostic(nsys->timeline->writer, "not_imported", db_column(rows, 0),
                                  "Rows of %s have no place in a report, and were not imported.",
                                  table);
    }
}

void nsys_import(Report *export, Timeline *timeline)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lanes = g_hash_table_new(lane_hash, lane_equal);
    g_autoptr(GHashTable) tables_read = g_hash_table_new(g_str_hash, g_str_equal);
    Nsys nsys = {export, timeline, processes, lanes, tables_read};
    if (!has_table(&nsys, "StringIds"))
        return;
    nsys_import_own_stacks(&nsys);
    nsys_import_events(&nsys);
    nsys_import_host(&nsys);
    nsys_import_series(&nsys);
    nsys_import_facts(&nsys);
    count_unread_tables(&nsys);
}
