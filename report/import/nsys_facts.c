// What an export says of the run, its processes and its GPUs. It also holds the whole environment,
// of which only the allow-list is taken.

#include "report/environment.h"
#include "report/import/nsys.h"

#include <string.h>

#define GPU_COLUMNS                                                                                \
    "id uuid name busLocation memoryClockRate totalMemory memoryBandwidth clockRate l2CacheSize "  \
    "constantMemory smCount asyncEngines threadsPerWarp maxWarpsPerSm maxBlocksPerSm "             \
    "maxShmemPerSm maxRegistersPerSm maxShmemPerBlock maxRegistersPerBlock maxThreadsPerBlock "    \
    "computeMajor computeMinor"

enum {
    MAX_WORDS = 4096
};

// Inserts the row, with its columns from `first` on as the parameters from `first` + 1 on.
static void insert_row(Nsys *nsys, Rows *rows, int first, sqlite3_stmt *insert)
{
    for (int column = first; column < sqlite3_column_count(rows); column++)
        sqlite3_bind_value(insert, column + 1, sqlite3_column_value(rows, column));
    db_step(nsys->timeline->writer->db, insert);
}

void nsys_copy_rows(Nsys *nsys, const char *table, const char *columns, const char *insert)
{
    g_autoptr(Rows) rows = nsys_select(nsys, table, columns, "");
    while (nsys_next(nsys, rows))
        insert_row(nsys, rows, 0, db_prepare(nsys->timeline->writer->db, insert));
}

// The first column is a pid, and the first parameter takes the globalPid that the report gave it.
static void copy_by_pid(Nsys *nsys, GHashTable *by_pid, const char *table, const char *columns,
                        const char *insert)
{
    g_autoptr(Rows) rows = nsys_select(nsys, table, columns, "");
    while (nsys_next(nsys, rows)) {
        const ReportProcess *process =
            g_hash_table_lookup(by_pid, GSIZE_TO_POINTER(db_column(rows, 0)));
        if (process)
            insert_row(nsys, rows, 1,
                       db_query(nsys->timeline->writer->db, insert, DB_INT(process->global_pid)));
    }
}

// The same for a globalPid, which our exports have.
static void copy_by_process(Nsys *nsys, const char *table, const char *columns, const char *insert)
{
    g_autoptr(Rows) rows = nsys_select(nsys, table, columns, "WHERE globalPid IS NOT NULL");
    while (nsys_next(nsys, rows)) {
        const Process *process = nsys_known_process(nsys, db_column(rows, 0));
        if (process)
            insert_row(
                nsys, rows, 1,
                db_query(nsys->timeline->writer->db, insert, DB_INT(process->stored->global_pid)));
    }
}

// What only an export of ours has.
static void import_own_facts(Nsys *nsys)
{
    copy_by_process(nsys, "asight_processes", "globalPid rank",
                    "UPDATE asight_processes SET rank = CAST(?2 AS INTEGER) WHERE globalPid = ?1");
    copy_by_process(nsys, "asight_graph_node_ranges",
                    "globalPid graphNodeId depth domainId text inferred",
                    "INSERT OR IGNORE INTO asight_graph_captures VALUES (?, ?, ?, ?, ?, ?)");
    copy_by_process(nsys, "asight_source_processes", "globalPid sourceId",
                    "INSERT OR IGNORE INTO asight_source_processes VALUES (?, ?)");
    nsys_copy_rows(
        nsys, "asight_sources", "id path host alignment offset drift error collectives",
        "INSERT OR IGNORE INTO asight_sources VALUES (CAST(? AS INTEGER), ?,?,?,?,?,?,?)");
    g_autoptr(Rows) variables = nsys_select(nsys, "asight_environment", "name value", "");
    while (nsys_next(nsys, variables)) {
        g_autofree char *variable =
            g_strjoin("=", nsys_text(nsys, variables, 0), nsys_text(nsys, variables, 1), NULL);
        writer_set_environment(nsys->timeline->writer, (char *[]){variable, NULL});
    }
    g_autoptr(Rows) work = nsys_select(nsys, "asight_unfinished",
                                       "globalPid correlationId nameId deviceId streamId", "");
    while (nsys_next(nsys, work))
        db_run(nsys->timeline->writer->db,
               "INSERT OR IGNORE INTO asight_unfinished VALUES (?, ?, ?, ?, ?)",
               DB_INT(nsys_process(nsys, db_column(work, 0))->stored->global_pid),
               DB_INT(db_column(work, 1)),
               DB_INT(timeline_name(nsys->timeline, nsys_string(nsys, work, 2))),
               DB_INT(db_column(work, 3)), DB_INT(db_column(work, 4)));
}

static void import_devices(Nsys *nsys)
{
    GHashTable *by_pid = nsys->timeline->writer->latest_processes;
    nsys_copy_rows(nsys, "TARGET_INFO_GPU", GPU_COLUMNS,
                   "INSERT OR IGNORE INTO asight_gpus VALUES (CAST(?1 AS INTEGER), "
                   "coalesce(?2, 'device-' || ?1), ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
    copy_by_process(nsys, "TARGET_INFO_CUDA_DEVICE", "globalPid cudaId gpuId",
                    "INSERT OR IGNORE INTO asight_devices VALUES (?, ?, ?)");
    copy_by_pid(nsys, by_pid, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId",
                "INSERT OR IGNORE INTO asight_devices VALUES (?, ?, ?)");
    copy_by_pid(nsys, by_pid, "TARGET_INFO_CUDA_CONTEXT_INFO",
                "processId contextId deviceId nullStreamId",
                "INSERT OR IGNORE INTO asight_contexts VALUES (?, ?, ?, ?)");
    copy_by_pid(nsys, by_pid, "TARGET_INFO_CUDA_STREAM",
                "processId streamId contextId priority flag",
                "INSERT OR IGNORE INTO asight_streams VALUES (?, ?, ?, ?, ?)");
}

// An export lists every process of the machine. Only those with events are kept.
static void import_names(Nsys *nsys)
{
    g_autoptr(Rows) processes = nsys_select(nsys, "PROCESSES", "globalPid name", "");
    while (nsys_next(nsys, processes)) {
        const Process *process = nsys_known_process(nsys, db_column(processes, 0));
        if (process)
            timeline_name_process(nsys->timeline, process, nsys_text(nsys, processes, 1));
    }
    g_autoptr(Rows) threads =
        nsys_select(nsys, "ThreadNames", "globalTid nameId priority", "ORDER BY priority DESC");
    while (nsys_next(nsys, threads)) {
        const Process *process = nsys_known_process(nsys, db_column(threads, 0));
        if (process)
            writer_name_thread(nsys->timeline->writer, process->stored, db_column(threads, 0),
                               nsys_string(nsys, threads, 1));
    }
}

// As NAME=VALUE, or NAME="VALUE".
static void offer_variable(Nsys *nsys, const char *text)
{
    g_autofree char *variable = g_strdup(text);
    char *value = strchr(variable, '=');
    size_t length = value ? strlen(++value) : 0;
    if (length >= 2 && value[0] == '"' && value[length - 1] == '"') {
        memmove(value, value + 1, length - 2);
        value[length - 2] = '\0';
    }
    writer_set_environment(nsys->timeline->writer, (char *[]){variable, NULL});
}

static bool has_one_gpu_process(const Timeline *timeline)
{
    const Process *found = NULL;
    for (unsigned i = 0; i < timeline->lanes->len; i++) {
        const Lane *lane = timeline->lanes->pdata[i];
        if (lane->is_stream && found && lane->process != found)
            return false;
        found = lane->is_stream ? lane->process : found;
    }
    return found != NULL;
}

static void import_capture(Nsys *nsys)
{
    ReportWriter *writer = nsys->timeline->writer;
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Rows) rows = nsys_select(
        nsys, "META_DATA_CAPTURE", "name value",
        "WHERE name GLOB 'PROCESS_0:*' ORDER BY name <> 'PROCESS_0:COMMAND', length(name), name");
    while (nsys_next(nsys, rows)) {
        const char *name = nsys_text(nsys, rows, 0), *value = nsys_text(nsys, rows, 1);
        if (g_str_has_suffix(name, ":ENVIRONMENT_VARIABLE"))
            offer_variable(nsys, value);
        else if ((g_str_has_suffix(name, ":COMMAND") || strstr(name, ":ARGUMENT_")) &&
                 words->len < MAX_WORDS)
            g_ptr_array_add(words, g_strdup(value));
    }
    if (words->len) {
        g_ptr_array_add(words, NULL);
        g_autofree char *command = environment_shareable_command((char **)words->pdata);
        writer_set_text(writer, "command", command);
    }
    // A launcher's own rank says nothing of the workers that it starts.
    if (!has_one_gpu_process(nsys->timeline))
        return;
    db_exec(
        writer->db,
        "UPDATE asight_processes SET rank = (SELECT CAST(value AS INTEGER) "
        "FROM asight_environment WHERE value GLOB '[0-9]*' AND name IN "
        "('RANK', 'OMPI_COMM_WORLD_RANK', 'PMI_RANK', 'SLURM_PROCID') ORDER BY name <> 'RANK')");
}

static void import_run(Nsys *nsys)
{
    ReportWriter *writer = nsys->timeline->writer;
    writer_set_text(writer, "imported_from", "nsys");
    writer_set_number(writer, "start_clock_ns", 0);
    nsys_copy_rows(nsys, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs systemClockNs",
                   "INSERT OR REPLACE INTO asight_meta SELECT * FROM (VALUES ('start_utc_ns', ?), "
                   "('start_clock_ns', ?)) WHERE typeof(column2) = 'integer'");
    nsys_copy_rows(nsys, "TARGET_INFO_SYSTEM_ENV", "name value",
                   "INSERT OR REPLACE INTO asight_meta SELECT 'host', ?2 WHERE ?1 = 'Hostname'");
    // Its warnings and errors.
    nsys_copy_rows(nsys, "DIAGNOSTIC_EVENT", "severity text",
                   "INSERT OR IGNORE INTO asight_diagnostics "
                   "SELECT 'nsys', 'nsys said: ' || ?2, 0 WHERE ?1 IN (2, 3)");
    // One of our own exports keeps these.
    nsys_copy_rows(nsys, "asight_diagnostics", "kind message count",
                   "INSERT OR IGNORE INTO asight_diagnostics "
                   "SELECT ?1, ?2, ?3 WHERE ?1 IS NOT 'no_launch'");
    nsys_copy_rows(
        nsys, "asight_meta", "name value",
        "INSERT OR IGNORE INTO asight_diagnostics SELECT 'cut_off', 'The run was incomplete "
        "when it was exported.', 1 WHERE ? = 'state' AND ? <> 'complete'");
    nsys_copy_rows(
        nsys, "asight_meta", "name value",
        "INSERT OR REPLACE INTO asight_meta SELECT ?1, ?2 "
        "WHERE ?1 IN ('backend', 'command', 'host', 'exit_status', 'duration_ns', 'world_size')");
}

void nsys_import_facts(Nsys *nsys)
{
    import_run(nsys);
    import_capture(nsys);
    import_names(nsys);
    import_devices(nsys);
    import_own_facts(nsys);
}
