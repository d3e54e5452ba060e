// What a Chrome trace says beside its events. Only known facts are kept, since writers put whole
// environments and logs there.

#include "report/import/chrome.h"
#include "report/import/decimal.h"

#include <string.h>

typedef struct {
    const char *key, *name;
} Rename;

static const Rename run_facts[] = {
    {"host_name", "host"},        {"hostname", "host"},
    {"trace_id", "trace_id"},     {"cupti_version", "cupti_version"},
    {"asightBackend", "backend"}, {NULL},
};

static const Rename job_facts[] = {
    {"world_size", "world_size"},
    {"backend", "collective_backend"},
    {"nccl_version", "nccl_version"},
    {NULL},
};

static const Rename gpu_columns[] = {
    {"name", "name"},
    {"totalGlobalMem", "totalMemory"},
    {"computeMajor", "computeMajor"},
    {"computeMinor", "computeMinor"},
    {"maxThreadsPerBlock", "maxThreadsPerBlock"},
    {"regsPerBlock", "maxRegistersPerBlock"},
    {"regsPerMultiprocessor", "maxRegistersPerSm"},
    {"warpSize", "threadsPerWarp"},
    {"sharedMemPerBlock", "maxShmemPerBlock"},
    {"sharedMemPerMultiprocessor", "maxShmemPerSm"},
    {"maxSharedMemoryPerMultiProcessor", "maxShmemPerSm"},
    {"uuid", "uuid"},
    {"numSms", "smCount"},
    {NULL},
};

static const char *renamed(const Rename *names, const char *key)
{
    while (names->key && !g_str_equal(names->key, key))
        names++;
    return names->name;
}

static void set_fact(ReportWriter *writer, const char *name, const char *value)
{
    int64_t number;
    if (!name || !*value)
        return;
    bool is_count = g_str_equal(name, "world_size") || g_str_equal(name, "cupti_version");
    if (is_count && decimal_read(value, strlen(value), 0, &number))
        writer_set_number(writer, name, number);
    else
        writer_set_text(writer, name, value);
}

// The list is in the order of the devices' numbers. PyTorch's has no UUIDs, so those stand in.
static void describe_gpu(Chrome *chrome, const char *column, const char *value)
{
    if (!column || !*value)
        return;
    Database *db = chrome->timeline->writer->db;
    db_run(db, "INSERT OR IGNORE INTO asight_gpus (id, uuid) VALUES (?1, 'device-' || ?1)",
           DB_INT(chrome->device_count));
    g_autofree char *sql =
        g_strdup_printf("UPDATE OR IGNORE asight_gpus SET %s = ?2 WHERE id = ?1", column);
    db_run(db, sql, DB_INT(chrome->device_count), DB_TEXT(value));
}

// A variable is a member of any object, or a NAME=VALUE in a list.
static void offer_variable(Chrome *chrome, const char *name, const char *value)
{
    g_autofree char *member = g_strconcat(name, "=", value, NULL);
    bool is_member = g_ascii_isupper(*name) && !strchr(name, '=');
    writer_set_environment(chrome->timeline->writer,
                           (char *[]){is_member ? member : (char *)value, NULL});
}

void chrome_add_fact(Chrome *chrome, const char *section, const char *key, int depth,
                     const char *value)
{
    ReportWriter *writer = chrome->timeline->writer;
    if (g_str_equal(section, "deviceProperties")) {
        int64_t id;
        if (g_str_equal(key, "id") && decimal_read(value, strlen(value), 0, &id))
            chrome->device_count = (uint32_t)id;
        describe_gpu(chrome, renamed(gpu_columns, key), value);
    } else if (g_str_equal(section, "asightLosses")) {
        int64_t count;
        if (decimal_read(value, strlen(value), 0, &count))
            writer_add_diagnostic(writer, "exported", CLAMP(count, 0, INT32_MAX), "%s", key);
    } else if (g_str_equal(section, "distributedInfo")) {
        if (depth == 2 && g_str_equal(key, "rank"))
            decimal_read(value, strlen(value), 0, &chrome->rank);
        else if (depth == 2)
            set_fact(writer, renamed(job_facts, key), value);
    } else if (g_str_equal(section, "baseTimeNanoseconds")) {
        decimal_read(value, strlen(value), 0, &chrome->base_time);
    } else if (depth == 1 && renamed(run_facts, section)) {
        set_fact(writer, renamed(run_facts, section), value);
    } else {
        offer_variable(chrome, *key ? key : section, value);
    }
}

void chrome_end_item(Chrome *chrome, const char *section)
{
    if (g_str_equal(section, "deviceProperties")) {
        chrome->device_count++;
        timeline_count_lane(chrome->timeline);
    }
    chrome->samples += g_str_equal(section, "samples");
}

void chrome_facts_finish(Chrome *chrome)
{
    Timeline *timeline = chrome->timeline;
    ReportWriter *writer = timeline->writer;
    int64_t utc;
    writer_set_text(writer, "imported_from", "chrome");
    writer_set_number(writer, "start_clock_ns", timeline->origin);
    if (!__builtin_add_overflow(chrome->base_time, timeline->origin, &utc) &&
        utc >= EARLIEST_UTC_NS)
        writer_set_number(writer, "start_utc_ns", utc);
    if (chrome->rank >= 0)
        db_run(writer->db,
               "UPDATE asight_processes SET rank = ? WHERE NOT (SELECT count(rank) FROM "
               "asight_processes)",
               DB_INT(chrome->rank));
    for (unsigned i = 0; i < timeline->lanes->len; i++) {
        const Lane *lane = timeline->lanes->pdata[i];
        if (lane->is_stream)
            db_run(writer->db,
                   "INSERT OR IGNORE INTO asight_devices "
                   "SELECT ?, id, id FROM asight_gpus WHERE id = ?",
                   DB_INT(lane->process->stored->global_pid), DB_INT(lane->device));
    }
}
