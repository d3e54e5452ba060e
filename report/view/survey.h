// A report opened for a viewer: what it holds, learnt with no pass over its events. Once it is open
// it does not change, so any thread may read it.
#pragma once

#include "report/reader.h"
#include "report/stats/events.h"
#include "report/write/rows.h"

#include <stdatomic.h>

enum {
    LONGEST_SHORTENED_NAME = 8192
};

typedef struct Series Series;

// The same text is the same Name, which lasts as long as the survey.
typedef struct {
    const char *text;
    const char *label; // Short enough for a box.
    unsigned hash;     // Alike for `step 1` and `step 2`.
    bool is_collective;
    bool is_library_work; // A range that a library opens on a thread of its own.
} Name;

typedef struct {
    int64_t id, pid, rank; // The id is a globalPid. The rank may be NO_ID.
    const char *name, *host;
    GPtrArray *threads, *streams; // Track
    int64_t python_domain;
    const struct Track *main_thread; // May be NULL.
} Process;

typedef struct Track {
    int64_t id;
    Process *process;
    int64_t tid; // NO_ID for a stream.
    int64_t device, stream, gpu;
    const char *name; // A thread's, or a stream's GPU's. May be "".
    const char *gpu_uuid;
    Series *series[EVENT_TABLE_COUNT]; // NULL where it has no events.
    int64_t count;
} Track;

// One track's events of one table.
struct Series {
    const Track *track;
    EventTable table;
    int64_t count;
    Span extent;
    bool has_zoom;
    GArray *open_starts; // int64_t: of the ranges that never ended. May be NULL.
};

// A metric, or the bytes in one of a process's heaps.
typedef struct {
    int64_t metric; // NO_ID for a heap.
    const char *name, *unit, *scope, *host, *device;
    const Process *process;
    int64_t heap, device_id;
    bool is_reserved;
} Curve;

typedef struct {
    char *path;
    Span extent;
    int64_t event_count;
    // Whether a wide view must come from zoom summaries, as there are too many events to read.
    bool is_large;
    GPtrArray *processes, *tracks, *series, *curves;
    // The rest are private.
    GPtrArray *reports;
    GAsyncQueue *idle_reports;
    GMutex lock;
    GHashTable *names;
    GStringChunk *texts;
} Survey;

// Returns false to give up. `share` is negative where it is not known.
typedef bool SurveyProgress(void *data, const char *stage, double share);

// Opens a report, or imports another tool's trace into $TMPDIR. `progress` may be NULL.
Survey *survey_open(const char *path, SurveyProgress *progress, void *data, GError **error);
void survey_free(Survey *survey); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

// Lends one of a few connections, waiting if all are out.
Report *survey_borrow(Survey *survey);
void survey_give_back(Survey *survey, Report *report);

const Name *survey_name(Survey *survey, const char *text, EventTable table);

static inline bool table_is_work(EventTable table)
{
    return table <= TABLE_GRAPHS;
}

// Such as "Rank 1 · python (12)" and "Stream 7". Newly allocated.
char *title_of_process(const Process *process);
char *title_of_track(const Track *track);
