// Copies a source's rows, with each id and time changed as its column's name tells.

#include "report/merge/source.h"
#include "report/write/metrics.h"

#define MAX_ID (INT64_C(1) << 40)

typedef enum {
    // Before these come the kinds of id.
    COLUMN_PLAIN = IDS_COUNT,
    COLUMN_TIME,
    COLUMN_DURATION,
    COLUMN_STRING,
    COLUMN_PROCESS, // Or a thread.
    COLUMN_GPU,
    COLUMN_SEQUENCE,
} ColumnKind;

// clang-format off
static const struct {
    const char *name;
    int kind;
} columns[] = {
    {"track", IDS_TRACKS}, {"shape", IDS_SHAPES}, {"frameId", IDS_FRAMES}, {"stackId", IDS_STACKS},
    {"parentId", IDS_STACKS}, {"setId", IDS_ARGUMENT_SETS}, {"start", COLUMN_TIME},
    {"duration", COLUMN_DURATION}, {"globalPid", COLUMN_PROCESS}, {"globalTid", COLUMN_PROCESS},
    {"gpuId", COLUMN_GPU}, {"sequence", COLUMN_SEQUENCE}, {"nameId", COLUMN_STRING},
    {"textId", COLUMN_STRING}, {"demangledName", COLUMN_STRING}, {"shortName", COLUMN_STRING},
    {"mangledName", COLUMN_STRING}, {"kernelNameId", COLUMN_STRING}, {"moduleId", COLUMN_STRING},
    {"fileId", COLUMN_STRING}, {"dataTypeId", COLUMN_STRING}, {"reductionId", COLUMN_STRING},
};

// All but the event tables. `key` is the column that holds ids of the kind.
static const struct {
    const char *name, *key;
    IdKind kind;
} tables[] = {
    {"asight_tracks", "id", IDS_TRACKS}, {"asight_kernel_shapes", "id", IDS_SHAPES},
    {"asight_frames", "id", IDS_FRAMES}, {"asight_stacks", "id", IDS_STACKS},
    {"asight_argument_sets", "id", IDS_ARGUMENT_SETS}, {"asight_arguments", "eventId", IDS_EVENTS},
    {"asight_devices"}, {"asight_contexts"}, {"asight_streams"}, {"asight_threads"},
    {"asight_domains"}, {"asight_call_stacks"}, {"asight_unfinished"}, {"asight_graph_captures"},
    {"asight_graph_clones"}, {"asight_graph_collectives"},
    {"asight_hardware"}, {"asight_hardware_links"},
};

// These are merged in their own ways, or made anew.
static const char *const other_tables[] = {
    "asight_meta", "asight_environment", "asight_diagnostics", "asight_windows", "asight_processes",
    "asight_gpus", "asight_zoom", "asight_stack_zoom", "asight_metrics", "asight_metric_samples",
    "asight_metric_zoom", "asight_sources", "asight_source_processes", NULL,
};
// clang-format on

typedef struct {
    int column; // In the source's rows.
    int kind;
} Step;

typedef struct {
    Rows *rows;
    sqlite3_stmt *insert;
    GArray *steps; // One for each of its parameters.
} Plan;

static int kind_of(const char *column, const char *key, IdKind key_kind)
{
    if (g_strcmp0(column, key) == 0)
        return key_kind;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        if (g_str_equal(column, columns[i].name))
            return columns[i].kind;
    }
    return COLUMN_PLAIN;
}

// In the order of our columns, so that an event's start comes before its duration.
static Plan make_plan(Merge *merge, const char *table, const char *key, IdKind key_kind)
{
    Database *db = merge->writer->db;
    Plan plan = {report_select(merge->report, "SELECT * FROM main.%s", table),
                 .steps = g_array_new(FALSE, FALSE, sizeof(Step))};
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) parameters = g_string_new(NULL);
    sqlite3_stmt *ours = db_query(db, "SELECT name FROM pragma_table_info(?)", DB_TEXT(table));
    while (db_step(db, ours)) {
        const char *name = (const char *)sqlite3_column_text(ours, 0);
        Step step = {0, kind_of(name, key, key_kind)};
        while (step.column < sqlite3_column_count(plan.rows) &&
               !g_str_equal(sqlite3_column_name(plan.rows, step.column), name))
            step.column++;
        if (step.column == sqlite3_column_count(plan.rows))
            continue;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
        g_string_append(parameters, parameters->len ? ", ?" : "?");
        g_array_append_val(plan.steps, step);
    }
    g_autofree char *sql = g_strdup_printf("INSERT OR IGNORE INTO %s (%s) VALUES (%s)", table,
                                           names->str, parameters->str);
    plan.insert = plan.steps->len ? db_prepare(db, sql) : NULL;
    return plan;
}

static int64_t new_id(Merge *merge, IdKind kind, int64_t id)
{
    merge->is_damaged |= id < 0 || id >= MAX_ID;
    // 0 stands for no stack.
    if (merge->is_damaged || (!id && kind == IDS_STACKS))
        return DB_NULL;
    merge->last_ids[kind] = MAX(merge->last_ids[kind], merge->id_bases[kind] + id);
    return merge->id_bases[kind] + id;
}

int64_t merge_process(const Merge *merge, int64_t global_id)
{
    int64_t tid = global_id & 0xFFFFFF;
    void *process = g_hash_table_lookup(merge->processes, GSIZE_TO_POINTER(global_id - tid));
    return process ? (int64_t)GPOINTER_TO_SIZE(process) | tid : DB_NULL;
}

// What the earlier columns of the row held.
typedef struct {
    int64_t track, old_start, old_id;
    EventKey key;
} Row;

static int64_t new_value(Merge *merge, Rows *rows, Step step, Row *row)
{
    int64_t value = db_column(rows, step.column);
    Clock clock = merge->source->clock;
    uint32_t sequence;
    if (value == DB_NULL) {
        bool is_known = step.kind == COLUMN_SEQUENCE && merge->source->sequences &&
                        pairs_find(merge->source->sequences, 0, row->old_id, &sequence);
        return is_known ? sequence : DB_NULL;
    }
    switch (step.kind) {
    case IDS_TRACKS:
        return row->track = new_id(merge, IDS_TRACKS, value);
    case IDS_EVENTS:
        row->old_id = value;
        return row->key.id = new_id(merge, IDS_EVENTS, value);
    case COLUMN_TIME:
        row->old_start = CLAMP(value, -MAX_SESSION_NS, MAX_SESSION_NS);
        return row->key.start = clock_apply(clock, value);
    case COLUMN_DURATION:
        // The end moves as a start would, so that what was nested stays so.
        return row->key.duration =
                   clock_apply(clock, row->old_start + CLAMP(value, 0, MAX_SESSION_NS)) -
                   clock_apply(clock, row->old_start);
    case COLUMN_STRING:
        return names_id(merge->writer->names, report_string(merge->report, rows, step.column));
    case COLUMN_PROCESS:
        return merge_process(merge, value);
    case COLUMN_GPU:
        return (int64_t)GPOINTER_TO_SIZE(
                   g_hash_table_lookup(merge->gpus, GSIZE_TO_POINTER(value))) -
               1;
    case COLUMN_SEQUENCE:
        return value;
    default:
        return new_id(merge, step.kind, value);
    }
}

static Row copy_row(Merge *merge, const Plan *plan)
{
    Row row = {.key.duration = DB_NULL};
    for (unsigned i = 0; i < plan->steps->len; i++) {
        Step step = g_array_index(plan->steps, Step, i);
        int64_t value = step.kind == COLUMN_PLAIN ? 0 : new_value(merge, plan->rows, step, &row);
        if (step.kind == COLUMN_PLAIN)
            sqlite3_bind_value(plan->insert, i + 1, sqlite3_column_value(plan->rows, step.column));
        else if (value == DB_NULL)
            sqlite3_bind_null(plan->insert, i + 1);
        else
            sqlite3_bind_int64(plan->insert, i + 1, value);
    }
    db_step(merge->writer->db, plan->insert);
    return row;
}

// `events` is EVENT_TABLE_COUNT for a table that holds none.
static void copy_table(Merge *merge, const char *table, const char *key, IdKind kind,
                       EventTable events)
{
    if (!report_has_table(merge->report, table))
        return;
    ReportWriter *writer = merge->writer;
    Plan plan = make_plan(merge, table, key, kind);
    TrackRows track = {0};
    while (plan.insert && !merge->is_damaged && report_next(merge->report, plan.rows)) {
        Row row = copy_row(merge, &plan);
        if (events == EVENT_TABLE_COUNT || merge->is_damaged)
            continue;
        if (row.track != track.id)
            rows_flush_zoom(writer->rows, &track);
        track.id = row.track;
        rows_summarise(writer->rows, events, &track, row.key);
        writer->last_id++;
    }
    rows_flush_zoom(writer->rows, &track);
    sqlite3_finalize(plan.rows);
    g_array_unref(plan.steps);
}

// Ranks of one host sample the same things. Where their samples overlap, the first's are kept.
static void copy_metrics(Merge *merge)
{
    Report *report = merge->report;
    ReportWriter *writer = merge->writer;
    g_autoptr(Rows) metrics = report_select(report,
                                            "SELECT id, iif(host <> '', host, %Q), scope, "
                                            "iif(scope = 'gpu' AND device GLOB '*device-*', "
                                            "'%lld/' || device, device), name, unit FROM metrics",
                                            merge->source->path, (long long)merge->number);
    while (report_next(report, metrics)) {
#define TEXT(column) DB_TEXT(report_text(report, metrics, column))
        int64_t id = db_run(writer->db,
                            "INSERT INTO asight_metrics VALUES (NULL, ?, ?, ?, ?, ?) "
                            "ON CONFLICT DO UPDATE SET unit = unit RETURNING id",
                            TEXT(1), TEXT(2), TEXT(3), TEXT(4), TEXT(5));
        g_autoptr(Rows) rows = report_select(
            report,
            "SELECT start, start + duration, value FROM metric_samples WHERE metricId = %lld",
            sqlite3_column_int64(metrics, 0));
        while (report_next(report, rows))
            metrics_add(writer->metrics, id, clock_apply(merge->source->clock, db_column(rows, 0)),
                        clock_apply(merge->source->clock, db_column(rows, 1)),
                        sqlite3_column_double(rows, 2));
    }
}

static bool is_merged(const char *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_str_equal(table, tables[i].name))
            return true;
    }
    for (EventTable events = 0; events < EVENT_TABLE_COUNT; events++) {
        if (g_str_equal(table, event_table_name(events)))
            return true;
    }
    return g_str_equal(table, "StringIds") || g_strv_contains(other_tables, table);
}

static void count_other_tables(Merge *merge)
{
    g_autoptr(Rows) names = report_select(
        merge->report, "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND rootpage > 0 "
                       "AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'live_*' LIMIT 1000");
    while (report_next(merge->report, names)) {
        const char *table = report_text(merge->report, names, 0);
        g_autoptr(Rows) rows =
            is_merged(table)
                ? NULL
                : report_select(merge->report, "SELECT count(*) FROM main.\"%w\"", table);
        if (rows && report_next(merge->report, rows) && db_column(rows, 0))
            writer_add_diagnostic(merge->writer, "not_imported", db_column(rows, 0),
                                  "Rows of %s have no place in a merged report.", table);
    }
}

void merge_copy_tables(Merge *merge)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        copy_table(merge, tables[i].name, tables[i].key, tables[i].kind, EVENT_TABLE_COUNT);
    for (EventTable events = 0; events < EVENT_TABLE_COUNT; events++)
        copy_table(merge, event_table_name(events), "id", IDS_EVENTS, events);
    copy_metrics(merge);
    count_other_tables(merge);
    memcpy(merge->id_bases, merge->last_ids, sizeof merge->id_bases);
}
