// Chrome's trace format, as torch.profiler and others write it. chrome_parser.c finds the events,
// chrome_events.c says what each is, chrome_lanes.c where it belongs, chrome_series.c takes
// counters and memory, and chrome_facts.c keeps what the file says beside them.
#pragma once

#include "report/import/timeline.h"

// Before this, in 2001, a time is from a clock that started at boot.
#define EARLIEST_UTC_NS (SECOND_NS * SECOND_NS)

// Always ends with a NUL. Unlike a GString's, its appends are inlined.
typedef struct {
    char *bytes;
    size_t length;
    size_t capacity;
} Text;

typedef enum {
    TEXT_PHASE,
    TEXT_CATEGORY,
    TEXT_NAME,
    TEXT_PID,
    TEXT_TID,
    TEXT_ID,
    TEXT_GIVEN_NAME, // args.name
    TEXT_DOMAIN,
    TEXT_OWNER,
    // The arguments as JSON members, each after a comma: those that calls and GPU work have columns
    // for, and the others.
    TEXT_COLUMN_ARGUMENTS,
    TEXT_OTHER_ARGUMENTS,
    TEXT_COUNT
} TextField;

typedef enum {
    NUMBER_START,
    NUMBER_DURATION,
    NUMBER_CORRELATION,
    NUMBER_DEVICE,
    NUMBER_CONTEXT,
    NUMBER_STREAM,
    NUMBER_REGISTERS,
    NUMBER_SHARED_MEMORY,
    NUMBER_BYTES,
    NUMBER_GRAPH_NODE,
    NUMBER_SEQUENCE,
    NUMBER_FORWARD_THREAD,
    NUMBER_WAITED_EVENT,
    NUMBER_DEVICE_TYPE,
    NUMBER_MEMORY_DEVICE,
    NUMBER_CHANGE,
    NUMBER_ADDRESS,
    NUMBER_HELD,
    NUMBER_RESERVED,
    NUMBER_TRACK, // Perfetto's.
    NUMBER_HEAP,  // This and the next three are only in our exports.
    NUMBER_DYNAMIC_SHARED_MEMORY,
    NUMBER_RESULT,
    NUMBER_PAYLOAD,
    NUMBER_GRID,
    NUMBER_BLOCK = NUMBER_GRID + 3,
    NUMBER_COUNT = NUMBER_BLOCK + 3
} NumberField;

// What is missing is empty, or DB_NULL. Times are in nanoseconds.
typedef struct {
    Text texts[TEXT_COUNT];
    int64_t numbers[NUMBER_COUNT];
} ChromeEvent;

static inline const char *chrome_text(const ChromeEvent *event, TextField field)
{
    return event->texts[field].bytes;
}

static inline int64_t chrome_number(const ChromeEvent *event, NumberField field, int64_t fallback)
{
    return event->numbers[field] == DB_NULL ? fallback : event->numbers[field];
}

typedef struct ChromeLanes ChromeLanes;

typedef struct {
    Timeline *timeline;
    ChromeLanes *lanes;
    GString *arguments;
    int64_t first_time, first_positive_time, first_utc_time;
    int64_t utc_lead;                          // How many more times are from 1970 than are not.
    int64_t counters, flows, samples, unknown; // Events left out.
    int64_t base_time, rank;
    int64_t device_count;
} Chrome;

bool chrome_import(const char *path, Timeline *timeline, GError **error);

// chrome_parser.c
bool chrome_parse(Chrome *chrome, const char *path, GError **error);

// chrome_events.c
void chrome_add_event(Chrome *chrome, const ChromeEvent *source);

// chrome_series.c. The event's time must have been checked.
bool chrome_is_gpu_memory(const ChromeEvent *source);
void chrome_add_memory(Chrome *chrome, const ChromeEvent *source);
void chrome_add_counter(Chrome *chrome, const ChromeEvent *source, const char *arguments);

// chrome_lanes.c
ChromeLanes *chrome_lanes_new(Timeline *timeline);
void chrome_lanes_free(ChromeLanes *lanes);
const Lane *chrome_thread(ChromeLanes *lanes, const ChromeEvent *event);
const Lane *chrome_stream(ChromeLanes *lanes, const ChromeEvent *event);
// A number for the pid and tid, which adds no lane.
int64_t chrome_thread_key(ChromeLanes *lanes, const ChromeEvent *event);
// For the calls and the GPU work that have a correlation id.
void chrome_correlate(ChromeLanes *lanes, const Lane *lane, int64_t correlation);
void chrome_name_process(ChromeLanes *lanes, const ChromeEvent *event);
void chrome_name_thread(ChromeLanes *lanes, const ChromeEvent *event);
// Gives each stream its process, and stores the names.
void chrome_lanes_finish(ChromeLanes *lanes);

// chrome_facts.c. A value outside the events: `section` is its key in the file's object, `key` the
// innermost one below that or "", and `depth` is 1 for a member of the file's object.
void chrome_add_fact(Chrome *chrome, const char *section, const char *key, int depth,
                     const char *value);
// An object at depth 2 has ended.
void chrome_end_item(Chrome *chrome, const char *section);
void chrome_facts_finish(Chrome *chrome);
