// Takes a trace's events in any order, and stores them in the report's. Readers of every format
// fill it: timeline.c takes the events, and timeline_store.c writes them.
#pragma once

#include "report/import/bounds.h"
#include "report/import/import.h"
#include "report/import/sorter.h"
#include "report/write/state.h"

// Times past this, which is in the year 2116, are nonsense. Two of them can still be subtracted.
#define IMPORT_MAX_TIME (INT64_C(1) << 62)

// Event.values of a range. Its name is an id from timeline_range_name.
enum {
    RANGE_TYPE,
    RANGE_DOMAIN,
    RANGE_DEPTH,
    RANGE_NAME,
    RANGE_ID,
    RANGE_END_TID,
    RANGE_CATEGORY,
    RANGE_COLOR,
    RANGE_PAYLOAD_TYPE,
    RANGE_PAYLOAD, // The bits of a double, for the two real types.
};

// Event.values of a call has its stack after the table's columns.
enum {
    CALL_STACK = 5
};

// Event.values of the end of a range.
enum {
    END_HAS_LANE
};

// Event.values of a change in memory.
enum {
    MEMORY_CORRELATION,
    MEMORY_DEVICE,
    MEMORY_HEAP,
    MEMORY_SOURCE,
    MEMORY_ALLOCATION,
    MEMORY_ADDRESS,
    MEMORY_BYTES,
    MEMORY_HELD,
    MEMORY_RESERVED,
    MEMORY_STACK,
};

enum {
    RANGE_MARK = 34,
    RANGE_PUSH_POP = 59,
    RANGE_START_END = 60,
};

typedef struct {
    ReportProcess *stored;
    GHashTable *domains;  // Name to id.
    GHashTable *launches; // Its calls' correlation ids: id / 64 to a bit for each.
} Process;

// A thread, or a stream.
typedef struct {
    uint32_t index;
    Process *process; // A stream's may be set as late as timeline_store.
    bool is_stream;
    uint32_t tid;
    uint32_t device, context, stream;
} Lane;

typedef struct {
    ReportWriter *writer;
    Sorter *events;
    Sorter *halves;
    Sorter *memory;
    Sorter *samples;
    GHashTable *metrics;
    GPtrArray *processes;
    GPtrArray *lanes;
    GHashTable *kernels;       // Name to KernelNames.
    GHashTable *argument_sets; // The recent ones: text to id.
    size_t argument_bytes;
    int64_t last_argument_set;
    int64_t last_rare_name;
    int64_t last_name;
    size_t name_bytes;
    size_t lane_count;
    size_t event_count;
    int64_t origin;   // Events are stored with this taken from their times.
    int64_t earliest; // An event that starts before this has a bad time.
    char *refusal;
    ImportWatcher *watcher; // Or NULL.
    void *watcher_data;
} Timeline;

Timeline *timeline_new(ReportWriter *writer, const char *folder);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

// Refusal is sticky. Readers go on until they next look at it, and timeline_store reports it.
void timeline_refuse(Timeline *timeline, const char *format, ...) G_GNUC_PRINTF(2, 3);
// For whatever a reader keeps by process, thread or stream.
void timeline_count_lane(Timeline *timeline);
// For whatever is kept by name.
void timeline_count_name(Timeline *timeline, const char *name);
// Tells the watcher, which may refuse the rest. Reading ends at READING_SHARE.
#define READING_SHARE 0.7
void timeline_note_progress(Timeline *timeline, double share);

Process *timeline_add_process(Timeline *timeline, uint32_t pid);
void timeline_name_process(Timeline *timeline, const Process *process, const char *name);
Lane *timeline_add_lane(Timeline *timeline, const Lane *lane);

int64_t timeline_name(Timeline *timeline, const char *name);
int64_t timeline_range_name(Timeline *timeline, const char *name);
int64_t timeline_domain(Timeline *timeline, Process *process, const char *name);
// `name` is mangled or not, as the trace has it.
const KernelNames *timeline_kernel(Timeline *timeline, const char *name);
int64_t timeline_shape(Timeline *timeline, const HGpti_ActivityKernel *kernel,
                       const KernelNames *names);
int64_t timeline_arguments(Timeline *timeline, const char *json);

Event timeline_range(int64_t type, int64_t domain, int64_t name);
// A duration of DB_NULL is for a mark, a sample, or a range that never ended.
void timeline_add(Timeline *timeline, const Lane *lane, Event *event);
// Halves with one `pairing` are matched in the order of their times, innermost first. Only the
// end of a start/end range needs its lane.
void timeline_add_half(Timeline *timeline, const Lane *lane, int64_t pairing, Event *event);

// The allocation's id and the total held are worked out where they are DB_NULL.
void timeline_add_memory(Timeline *timeline, const Lane *lane, Event *change);

// As the columns of asight_metrics. An empty host is the trace's.
typedef struct {
    const char *host, *scope, *device, *name, *unit;
} MetricName;

int64_t timeline_metric(Timeline *timeline, const MetricName *metric);
// With a duration of DB_NULL, the value holds until the metric's next sample.
void timeline_add_sample(Timeline *timeline, int64_t metric, int64_t start, int64_t duration,
                         double value);

// The parts of timeline_store that are in timeline_series.c. `end` is the trace's, on its clock.
void timeline_settle_memory(Timeline *timeline);
void timeline_store_samples(Timeline *timeline, int64_t end);

bool timeline_store(Timeline *timeline, GError **error);
