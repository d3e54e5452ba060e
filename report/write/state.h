// What the files of the writer share.
#pragma once

#include "report/write/metrics.h"
#include "report/write/names.h"
#include "report/write/rows.h"
#include "report/write/stacks.h"
#include "report/write/writer.h"

// Times further than this from the origin are nonsense, and would overflow sums.
#define MAX_SESSION_NS (INT64_C(1) << 58)

typedef struct {
    TrackRows rows;
    ReportProcess *process;
    uint64_t key;
    uint32_t device;
    int64_t observed_name; // Of a thread, as last seen from outside.
    GArray *pushed; // The thread's open push/pop ranges, outermost first; NULL before the first.
} Track;

struct ReportProcess {
    int64_t global_pid;
    uint32_t pid;
    char *name;
    bool has_ended;
    bool is_used; // Some row refers to it.
    uint64_t start;
    uint64_t end; // 0 unless it was seen to exit.
    uint64_t serial;
    bool awaits_greeting;   // So far it has only been seen from outside.
    ReportProcess *earlier; // The last one before it with its pid.
    GHashTable *tracks;
    Track *last_thread;
    Track *last_stream;
    char *unfinished_message;
};

struct ReportWriter {
    Database *db;
    Names *names;
    Stacks *stacks;
    EventRows *rows;
    Metrics *metrics;
    uint64_t origin;
    int64_t last_id;
    int64_t committed_id;
    uint64_t uncommitted;
    uint64_t lost;
    bool has_failed;
    int64_t bad_times;
    int64_t unfinished;

    GHashTable *processes; // By serial.
    GHashTable *pid_uses;
    GHashTable *latest_processes; // By pid.
    GPtrArray *tracks;
    GHashTable *started;       // Start/end ranges of which one half has come.
    GHashTable *stack_buckets; // NULL before the first sample.
};

// writer.c
Database *create_report_database(const char *path, GError **error);

// extract.c: fills asight_stack_zoom from the samples.
void report_summarise_stacks(Database *db);

// processes.c
void processes_load(ReportWriter *writer);
void processes_free(ReportWriter *writer);
int64_t global_tid(const ReportProcess *process, uint32_t tid);
// The process that a sample or a slice is about, which is added if it has not greeted.
ReportProcess *observed_process(ReportWriter *writer, const ObservedProcess *observed,
                                const char *name);
Track *thread_track(ReportWriter *writer, ReportProcess *process, uint32_t tid);
Track *stream_track(ReportWriter *writer, ReportProcess *process, const HGpti_ActivityWork *work);

// events.c. False, and counted, when the times cannot be right.
bool make_event_key(ReportWriter *writer, uint64_t start, uint64_t end, EventKey *key);

// host.c
void host_add(ReportWriter *writer, ReportProcess *process, const Record *record, RecordText *name,
              RecordText *stack);
void host_store_pending(ReportWriter *writer);

// libraries.c: also collectives and memory.
void libraries_add(ReportWriter *writer, ReportProcess *process, const Record *record,
                   RecordText *name, RecordText *detail);

// ranges.c
void open_ranges_load(ReportWriter *writer);
void open_ranges_free(ReportWriter *writer);
void ranges_add(ReportWriter *writer, ReportProcess *process, const HGpti_ActivityMarker *marker,
                RecordText *name, RecordText *domain);
void ranges_store_open(ReportWriter *writer);

// unfinished.c
void unfinished_add(ReportWriter *writer, ReportProcess *process, const HGpti_ActivityWork *work,
                    RecordText *name);

// descriptions.c: records that are not events.
void descriptions_add(ReportWriter *writer, ReportProcess *process, const Record *record,
                      RecordText *name, RecordText *detail);

// An allocation lasts until its free. This is true of one that had none before the time ?1.
#define SQL_IS_STILL_ALLOCATED(schema)                                                             \
    "(bytes > 0 AND (SELECT globalPid FROM asight_tracks WHERE id = track) || ' ' || "             \
    "allocationId NOT IN (SELECT "                                                                 \
    "t.globalPid || ' ' || allocationId FROM asight_tracks AS t CROSS JOIN " schema                \
    "asight_memory_changes "                                                                       \
    "WHERE track = t.id AND start < ?1 AND bytes < 0))"

// A condition on an event of the table: it had not ended before the time ?1.
static inline const char *sql_lasts_until(EventTable table)
{
    return table == TABLE_RANGES
               ? "start + coalesce(duration, 0) >= ?1 OR (duration IS NULL AND eventType <> 34)"
               : "start + duration >= ?1";
}

static inline int64_t id_or_null(uint32_t id)
{
    return id == HGPTI_NO_ID ? DB_NULL : id;
}

static inline int64_t zero_as_null(uint64_t value)
{
    return value ? (int64_t)value : DB_NULL;
}

// False, and counted, when the time cannot be right.
static inline bool session_time(ReportWriter *writer, uint64_t time, int64_t *relative)
{
    *relative = (int64_t)(time - writer->origin);
    bool is_valid = time && *relative > -MAX_SESSION_NS && *relative < MAX_SESSION_NS;
    writer->bad_times += !is_valid;
    return is_valid;
}
