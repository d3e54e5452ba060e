// An export's library calls, collectives, memory and metrics. Ours has fuller tables of its own
// beside nsys's, and then those are the ones read.

#include "report/import/nsys.h"

#include <string.h>

enum {
    NSYS_MEMORY_PINNED = 1,
    NSYS_MEMORY_ARRAY = 3,
    NSYS_MEMORY_MANAGED = 4,
    NSYS_MEMORY_MANAGED_STATIC = 6,
    NSYS_GPU_ID_MASK = 0xFF, // Of a metric's typeId.
};

// NULL if there is no such table. Otherwise `nsys_tables` count as read.
static Rows *select_own(Nsys *nsys, const char *table, const char *columns,
                        const char *const *nsys_tables)
{
    Rows *rows = nsys_select(nsys, table, columns, "");
    for (; rows && *nsys_tables; nsys_tables++)
        g_hash_table_add(nsys->tables_read, (char *)*nsys_tables);
    return rows;
}

static void add_library_calls(Nsys *nsys, Rows *rows, int64_t library)
{
    while (nsys_next(nsys, rows)) {
        Event call = {.table = TABLE_LIBRARY_CALLS,
                      .values = {library ? library : db_column(rows, 5), nsys_name(nsys, rows, 3),
                                 db_column(rows, 4)}};
        nsys_add(nsys, rows, nsys_thread(nsys, db_column(rows, 2)), &call);
    }
}

static void import_library_calls(Nsys *nsys)
{
    static const char columns[] = "start end globalTid nameId returnValue library";
    static const char *const tables[] = {"CUBLAS_EVENTS", "CUDNN_EVENTS", NULL};
    g_autoptr(Rows) own = select_own(nsys, "asight_library_call_events", columns, tables);
    add_library_calls(nsys, own, 0);
    for (int i = 0; !own && tables[i]; i++) {
        g_autoptr(Rows) rows = nsys_select(nsys, tables[i], columns, "");
        add_library_calls(nsys, rows, LIBRARY_BLAS + i);
    }
}

// Its ten values start at the column `first`. The second and the last two are strings.
static int64_t collective_value(Nsys *nsys, Rows *rows, int first, int place)
{
    return place == 1 || place >= 8 ? nsys_name(nsys, rows, first + place)
                                    : db_column(rows, first + place);
}

static void import_collectives(Nsys *nsys)
{
    g_autoptr(Rows) rows = nsys_select(nsys, "asight_collective_events",
                                       "start end globalTid correlationId nameId communicator rank "
                                       "rankCount sequence peer bytes dataTypeId reductionId",
                                       "");
    while (nsys_next(nsys, rows)) {
        Event collective = {.table = TABLE_COLLECTIVES};
        for (int i = 0; i < EVENT_VALUES; i++)
            collective.values[i] = collective_value(nsys, rows, 3, i);
        nsys_add(nsys, rows, nsys_thread(nsys, db_column(rows, 2)), &collective);
    }
}

static void import_captured_collectives(Nsys *nsys)
{
    g_autoptr(Rows) rows = nsys_select(nsys, "asight_graph_node_collectives",
                                       "globalPid graphNodeId nameId communicator rank rankCount "
                                       "sequence peer bytes dataTypeId reductionId",
                                       "");
    while (nsys_next(nsys, rows)) {
        DbValue values[2 + EVENT_VALUES] = {
            DB_INT(nsys_process(nsys, db_column(rows, 0))->stored->global_pid)};
        for (int i = 0; i < EVENT_VALUES; i++)
            values[1 + i] = DB_INT(collective_value(nsys, rows, 1, i));
        Database *db = nsys->timeline->writer->db;
        db_step(
            db,
            db_bind(db,
                    "INSERT OR IGNORE INTO asight_graph_collectives VALUES (?,?,?,?,?,?,?,?,?,?,?)",
                    values));
    }
}

static void add_memory(Nsys *nsys, Rows *rows, int64_t thread, Event *change)
{
    change->start = db_column(rows, 0);
    if (change->start > -IMPORT_MAX_TIME && change->start < IMPORT_MAX_TIME)
        timeline_add_memory(nsys->timeline, nsys_thread(nsys, thread), change);
    else
        nsys->timeline->writer->bad_times++;
}

// nsys does not say which thread it was, so it goes to the main one.
static void import_nsys_memory(Nsys *nsys)
{
    g_autoptr(Rows) rows = nsys_select(
        nsys, "CUDA_GPU_MEMORY_USAGE_EVENTS",
        "start globalPid correlationId deviceId memKind address bytes memoryOperationType", "");
    while (nsys_next(nsys, rows)) {
        int64_t process = db_column(rows, 1), kind = db_column(rows, 4);
        int64_t bytes = MAX(db_column(rows, 6), 0);
        int64_t heap = kind <= NSYS_MEMORY_PINNED ? HEAP_PINNED
                       : kind == NSYS_MEMORY_MANAGED || kind == NSYS_MEMORY_MANAGED_STATIC
                           ? HEAP_MANAGED
                           : HEAP_DEVICE;
        Event change = {.values = {
                            db_column(rows, 2),
                            heap == HEAP_DEVICE ? db_column(rows, 3) : DB_NULL,
                            heap,
                            kind == NSYS_MEMORY_ARRAY ? ALLOCATED_ARRAY : ALLOCATED_PLAIN,
                            DB_NULL,
                            db_column(rows, 5),
                            db_column(rows, 7) == 1 ? -bytes : bytes,
                            DB_NULL,
                            DB_NULL,
                            DB_NULL,
                        }};
        add_memory(nsys, rows, process | nsys_process(nsys, process)->stored->pid, &change);
    }
}

static void import_memory(Nsys *nsys)
{
    g_autoptr(Rows) rows = select_own(nsys, "asight_memory_events",
                                      "start globalTid correlationId deviceId heap source "
                                      "allocationId address bytes held reserved stackId",
                                      (const char *[]){"CUDA_GPU_MEMORY_USAGE_EVENTS", NULL});
    if (!rows)
        import_nsys_memory(nsys);
    while (nsys_next(nsys, rows)) {
        Event change = {0};
        for (int i = 0; i <= MEMORY_STACK; i++)
            change.values[i] = db_column(rows, 2 + i);
        add_memory(nsys, rows, db_column(rows, 1), &change);
    }
}

// The columns are the start, the duration and the value.
static void add_sample(Nsys *nsys, Rows *rows, GHashTable *metrics, const void *key)
{
    int64_t metric = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(metrics, key));
    int64_t start = db_column(rows, 0);
    if (metric && start > -IMPORT_MAX_TIME && start < IMPORT_MAX_TIME)
        timeline_add_sample(nsys->timeline, metric, start, db_column(rows, 1),
                            sqlite3_column_double(rows, 2));
    else
        nsys->timeline->writer->bad_times++;
}

static bool import_own_metrics(Nsys *nsys)
{
    g_autoptr(GHashTable) metrics = g_hash_table_new(NULL, NULL);
    g_autoptr(Rows) names = select_own(nsys, "asight_metrics", "id host scope device name unit",
                                       (const char *[]){"GPU_METRICS", NULL});
    while (nsys_next(nsys, names)) {
        MetricName name = {nsys_text(nsys, names, 1), nsys_text(nsys, names, 2),
                           nsys_text(nsys, names, 3), nsys_text(nsys, names, 4),
                           nsys_text(nsys, names, 5)};
        g_hash_table_insert(metrics, GSIZE_TO_POINTER(db_column(names, 0)),
                            GSIZE_TO_POINTER(timeline_metric(nsys->timeline, &name)));
    }
    g_autoptr(Rows) rows =
        nsys_select(nsys, "asight_metric_samples", "start duration value metricId", "");
    while (nsys_next(nsys, rows))
        add_sample(nsys, rows, metrics, GSIZE_TO_POINTER(db_column(rows, 3)));
    nsys_copy_rows(nsys, "asight_hardware",
                   "host device kind number model busLocation numaNode cpus speed",
                   "INSERT OR IGNORE INTO asight_hardware VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
    nsys_copy_rows(nsys, "asight_hardware_links", "host device peer path nvlinks",
                   "INSERT OR IGNORE INTO asight_hardware_links VALUES (?, ?, ?, ?, ?)");
    return names != NULL;
}

static void *gpu_metric_key(Rows *rows, int column)
{
    return GSIZE_TO_POINTER((uint64_t)db_column(rows, column) * 1000003 +
                            (uint64_t)db_column(rows, column + 1));
}

// Named as in "SMs Active [Throughput %]".
static int64_t add_gpu_metric(Nsys *nsys, int64_t gpu, const char *label)
{
    g_autofree char *wanted =
        g_strdup_printf("WHERE id = %" G_GINT64_FORMAT " AND uuid NOT NULL", gpu);
    g_autoptr(Rows) gpus = nsys_select(nsys, "TARGET_INFO_GPU", "uuid id", wanted);
    g_autofree char *device = nsys_next(nsys, gpus)
                                  ? g_strdup(nsys_text(nsys, gpus, 0))
                                  : g_strdup_printf("device-%" G_GINT64_FORMAT, gpu);
    const char *bracket = g_strrstr(label, " [");
    g_autofree char *unit = bracket && g_str_has_suffix(label, "]")
                                ? g_strndup(bracket + 2, strlen(bracket) - 3)
                                : g_strdup("");
    return timeline_metric(nsys->timeline, &(MetricName){"", "gpu", device, label,
                                                         g_str_has_suffix(unit, "%") ? "%" : unit});
}

static void import_gpu_metrics(Nsys *nsys)
{
    g_autoptr(GHashTable) metrics = g_hash_table_new(NULL, NULL);
    g_autoptr(Rows) names =
        nsys_select(nsys, "TARGET_INFO_GPU_METRICS", "typeId metricId metricName", "");
    while (nsys_next(nsys, names)) {
        int64_t metric =
            add_gpu_metric(nsys, db_column(names, 0) & NSYS_GPU_ID_MASK, nsys_text(nsys, names, 2));
        g_hash_table_insert(metrics, gpu_metric_key(names, 0), GSIZE_TO_POINTER(metric));
    }
    g_autoptr(Rows) rows =
        names ? nsys_select(nsys, "GPU_METRICS", "timestamp duration value typeId metricId", "")
              : NULL;
    while (nsys_next(nsys, rows))
        add_sample(nsys, rows, metrics, gpu_metric_key(rows, 3));
}

void nsys_import_series(Nsys *nsys)
{
    import_library_calls(nsys);
    import_collectives(nsys);
    import_captured_collectives(nsys);
    import_memory(nsys);
    if (!import_own_metrics(nsys))
        import_gpu_metrics(nsys);
}
