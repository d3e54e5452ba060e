// Opening a report, and its small tables.

#include "report/compute/format.h"
#include "report/compute/reader_state.h"
#include "report/stats/names.h"

#include <string.h>

enum {
    MAX_METRICS = 20000,
    MAX_LABEL = 40,
};

static const char *intern(ComputeReport *report, const char *text)
{
    return g_string_chunk_insert_const(report->texts, text);
}

const char *reader_text(ComputeReport *report, sqlite3_stmt *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return text ? intern(report, text) : NULL;
}

const char *reader_name(ComputeReport *report, sqlite3_stmt *rows, int column)
{
    const char *text = reader_text(report, rows, column);
    return text ? text : intern(report, "");
}

MetricId reader_metric(ComputeReport *report, sqlite3_stmt *rows, int column)
{
    void *found = g_hash_table_lookup(report->metrics_by_row, row_key(rows, column));
    if (!found)
        connection_note_damage(report->connection, "a value names no metric");
    return GPOINTER_TO_INT(found) - 1;
}

static MetricId add_metric(ComputeReport *report, const char *name)
{
    g_ptr_array_add(report->metric_names, (char *)name);
    g_ptr_array_add(report->metric_units, NULL);
    g_hash_table_insert(report->metrics_by_name, (char *)name,
                        GUINT_TO_POINTER(report->metric_names->len));
    return (MetricId)report->metric_names->len - 1;
}

static void load_metrics(ComputeReport *report)
{
    for (MetricId id = 0; id < KNOWN_METRIC_COUNT; id++)
        add_metric(report, known_metrics[id].name);
    Connection *db = report->connection;
    sqlite3_stmt *rows = connection_select(db, "SELECT id, name, unit FROM metrics", 0);
    while (connection_next(db, rows)) {
        const char *name = reader_name(report, rows, 1);
        MetricId id = compute_report_find_metric(report, name);
        if (id == NO_METRIC)
            id = add_metric(report, name);
        const char *unit = reader_name(report, rows, 2);
        bool is_known = id < KNOWN_METRIC_COUNT;
        report->metric_units->pdata[id] =
            (char *)(*unit || !is_known ? unit : known_metrics[id].unit);
        g_hash_table_insert(report->metrics_by_row, row_key(rows, 0), GINT_TO_POINTER(id + 1));
        if (id >= MAX_METRICS)
            connection_note_damage(db, "it has more metrics than the limit of 20,000");
    }
}

char *kernel_label(const char *name, const char *short_name)
{
    g_autofree char *opening = g_strconcat(short_name, "<", NULL);
    const char *start = *short_name ? strstr(name, opening) : NULL;
    int depth = 0;
    for (int i = (int)strlen(short_name); start && i < MAX_LABEL && start[i]; i++) {
        depth += (start[i] == '<') - (start[i] == '>');
        if (depth == 0)
            return g_strndup(start, i + 1);
    }
    return start || !*short_name ? name_shorten_kernel(name) : g_strdup(short_name);
}

static void load_kernels(ComputeReport *report)
{
    Connection *db = report->connection;
    sqlite3_stmt *rows =
        connection_select(db, "SELECT id, name, mangled_name, short_name FROM functions", 0);
    while (connection_next(db, rows)) {
        Kernel *kernel = g_new(Kernel, 1);
        *kernel = (Kernel){reader_name(report, rows, 1), reader_name(report, rows, 2),
                           reader_name(report, rows, 3), .row = sqlite3_column_int64(rows, 0)};
        g_autofree char *label = kernel_label(kernel->name, kernel->short_name);
        kernel->label = intern(report, label);
        g_hash_table_insert(report->kernels, row_key(rows, 0), kernel);
    }
}

static void load_texts(ComputeReport *report)
{
    Connection *db = report->connection;
    sqlite3_stmt *rows = connection_select(db, "SELECT name, value FROM facts", 0);
    while (connection_next(db, rows))
        g_hash_table_insert(report->facts, (char *)reader_name(report, rows, 0),
                            (char *)reader_text(report, rows, 1));
    rows = connection_select(db, "SELECT id, text FROM reasons", 0);
    while (connection_next(db, rows))
        g_hash_table_insert(report->reasons, row_key(rows, 0),
                            (char *)reader_name(report, rows, 1));
    if (g_strcmp0(compute_report_fact(report, FACT_STATE), STATE_COMPLETE) != 0)
        g_ptr_array_add(report->notes, "the report is incomplete: its run was killed or is still "
                                       "going, so later launches are missing");
    rows = connection_select(db, "SELECT text FROM notes ORDER BY id", 0);
    while (connection_next(db, rows))
        g_ptr_array_add(report->notes, (char *)reader_name(report, rows, 0));
}

ComputeReport *compute_report_open(const char *path, GError **error)
{
    Connection *connection = connection_open(path, error);
    if (!connection)
        return NULL;
    g_autoptr(ComputeReport) report = g_new(ComputeReport, 1);
    *report = (ComputeReport){
        .connection = connection,
        .texts = g_string_chunk_new(1 << 16),
        .facts = g_hash_table_new(g_str_hash, g_str_equal),
        .notes = g_ptr_array_new(),
        .metric_names = g_ptr_array_new(),
        .metric_units = g_ptr_array_new(),
        .metrics_by_row = g_hash_table_new(NULL, NULL),
        .metrics_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .reasons = g_hash_table_new(NULL, NULL),
        .kernels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .parts = g_array_new(FALSE, FALSE, sizeof(ValuePart)),
        .originals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .instructions = g_array_new(FALSE, FALSE, sizeof(Instruction)),
        .counts = g_array_new(FALSE, FALSE, sizeof(Count)),
    };
    load_texts(report);
    load_metrics(report);
    load_kernels(report);
    reader_load_sources(report);
    report->values = g_new(Value, report->metric_names->len);
    return compute_report_check(report, error) ? g_steal_pointer(&report) : NULL;
}

void compute_report_close(ComputeReport *report)
{
    if (!report)
        return;
    g_hash_table_unref(report->sources);
    g_array_unref(report->counts);
    g_array_unref(report->instructions);
    g_hash_table_unref(report->originals);
    g_array_unref(report->parts);
    g_free(report->values);
    g_hash_table_unref(report->kernels);
    g_hash_table_unref(report->reasons);
    g_hash_table_unref(report->metrics_by_name);
    g_hash_table_unref(report->metrics_by_row);
    g_ptr_array_unref(report->metric_units);
    g_ptr_array_unref(report->metric_names);
    g_ptr_array_unref(report->notes);
    g_hash_table_unref(report->facts);
    g_string_chunk_free(report->texts);
    connection_close(report->connection);
    g_free(report);
}

bool compute_report_check(const ComputeReport *report, GError **error)
{
    return connection_check(report->connection, error);
}

const char *compute_report_fact(const ComputeReport *report, const char *name)
{
    return g_hash_table_lookup(report->facts, name);
}

const GPtrArray *compute_report_notes(const ComputeReport *report)
{
    return report->notes;
}

bool compute_report_is_from_gpu(ComputeReport *report)
{
    return connection_next(
        report->connection,
        connection_select(report->connection, "SELECT 1 FROM devices WHERE backend = 'gpu'", 0));
}

bool compute_report_has_debug_code(ComputeReport *report)
{
    sqlite3_stmt *rows = connection_select(report->connection,
                                           "SELECT 1 FROM code WHERE substr(text, instr(text, "
                                           "'.target '), 40) GLOB '.target *, debug*'",
                                           0);
    return connection_next(report->connection, rows);
}

const GPtrArray *compute_report_metrics(const ComputeReport *report)
{
    return report->metric_names;
}

MetricId compute_report_find_metric(const ComputeReport *report, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(report->metrics_by_name, name)) - 1;
}

bool compute_report_has_metric(const ComputeReport *report, MetricId metric)
{
    return metric != NO_METRIC && report->metric_units->pdata[metric];
}

const char *compute_report_unit(const ComputeReport *report, MetricId metric)
{
    if (compute_report_has_metric(report, metric))
        return report->metric_units->pdata[metric];
    return metric != NO_METRIC && metric < KNOWN_METRIC_COUNT ? known_metrics[metric].unit : "";
}
