// The control channel: one file that the front end and every traced process map. It needs no
// socket and no thread, and a traced process never waits on it, so it outlives either side.
#pragma once

#include "hgpti/python/settings.h"
#include "hgpti/record.h"

#include <fnmatch.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_FOLDER_VARIABLE "ASIGHT_SESSION"
#define CONTROL_CHAIN_VARIABLE "ASIGHT_NEXT_CUDA_INJECTION"
// The keyword of a diagnostic that only names a range seen while waiting for the trigger.
#define DIAGNOSTIC_RANGE_SEEN "range_seen"
#define CONTROL_FILE "control"
#define CONTROL_MAGIC UINT64_C(0x314c525443495341) // "ASICTRL1"

enum {
    CONTROL_MAX_NAME = 1024,
    CONTROL_MAX_RANK_SPANS = 256,
    CONTROL_WINDOW_RING = 4096,
    CALL_CLASS_COUNT = 4,
    PROCESS_NAME_SIZE = 16,
};

// Which API calls to record. Leaving out the rest is what keeps tracing cheap.
typedef enum {
    CALLS_LAUNCH = 1 << 0,
    CALLS_MEMORY = 1 << 1,
    CALLS_WAIT = 1 << 2, // Synchronisation, and set-up that can be slow.
    CALLS_OTHER = 1 << 3,
    CALLS_ALL = (1 << CALL_CLASS_COUNT) - 1,
} CallClass;

typedef enum {
    TRIGGER_NONE,
    TRIGGER_PROFILER_API,
    TRIGGER_RANGE,
} TriggerKind;

typedef enum {
    DROP_SPOOL_LIMIT,
    DROP_NO_FILE,
    DROP_REPORT_FAILED,
    DROP_IN_PROCESS,
    DROP_CAUSE_COUNT,
} DropCause;

typedef struct {
    int32_t first;
    int32_t last;
} RankSpan;

// Native stacks, and what gets them. Times are nanoseconds.
typedef struct {
    uint32_t sample_depth;
    uint32_t samples_by_timer;
    uint32_t call_depth;
    uint32_t calls; // CallClass bits
    uint64_t call_thresholds[CALL_CLASS_COUNT];
    uint64_t sample_period;
    uint64_t os_call_threshold;
    uint64_t os_stack_threshold;
} StackSettings;

// Fixed before the program starts.
typedef struct {
    uint32_t kinds;       // KIND_BITs
    uint32_t calls;       // CallClass bits
    uint32_t libraries;   // A bit for each TracedLibrary.
    uint32_t expects_gpu; // So CUPTI is ours even before the program initialises CUDA.
    uint32_t runs_on;     // The program may go on after recording has ended.
    uint32_t notes_exits;
    uint32_t trigger;
    uint32_t trigger_closes; // The end of the trigger closes the window.
    uint32_t window_limit;   // 0: none
    uint32_t rank_span_count;
    uint64_t spool_limit; // bytes
    StackSettings stacks;
    RankSpan rank_spans[CONTROL_MAX_RANK_SPANS];
    char rank_variable[CONTROL_MAX_NAME];
    char process_names[CONTROL_MAX_NAME]; // Patterns that each end with a NUL, then an empty one.
    char trigger_range[CONTROL_MAX_NAME];
    char trigger_domain[CONTROL_MAX_NAME]; // "" is the default domain, and "*" any.
    PythonSettings python;
} TraceSettings;

typedef struct {
    _Atomic uint64_t time;
    _Atomic uint64_t window; // Stored after the time.
} WindowEdge;

typedef struct {
    uint64_t magic;
    TraceSettings settings;
    // Read at every event, so it shares its cache line with nothing that changes often.
    _Alignas(64) _Atomic uint64_t state;
    _Alignas(64) _Atomic uint32_t changes; // A futex, bumped when there is something to act on.
    _Atomic uint32_t force_flush;
    _Atomic uint32_t is_starting;   // A window is about to open, so CUPTI should be attached.
    _Atomic int32_t detached;       // The processes that would have to attach it, killed ones too.
    _Atomic uint32_t report_failed; // Records have nowhere to go, so count them and no more.
    _Atomic int32_t spool_errno;
    _Atomic uint64_t next_segment;
    _Atomic uint64_t next_process;
    _Atomic uint64_t spool_bytes;
    PythonStatus python;
    _Alignas(64) _Atomic uint64_t dropped[DROP_CAUSE_COUNT];
    WindowEdge opened[CONTROL_WINDOW_RING];
    WindowEdge closed[CONTROL_WINDOW_RING];
} Control;

// `state` counts the windows opened so far in its upper half. A window is open while it has
// holders, so when ranks trigger it at slightly different times, it covers them all.
#define STATE_HOLDERS UINT64_C(0xffffff)
#define STATE_ARMED (UINT64_C(1) << 24)
#define STATE_ENDED (UINT64_C(1) << 25)
#define STATE_ONE_WINDOW (UINT64_C(1) << 32)

static inline bool state_is_recording(uint64_t state)
{
    return (state & STATE_HOLDERS) != 0;
}

static inline uint32_t state_window(uint64_t state)
{
    return state >> 32;
}

static inline void futex_bump(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static inline void futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / SECOND_NS, timeout_ns % SECOND_NS};
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

// Returns false, with *state brought up to date, when another process changed it first.
static inline bool control_change_state(Control *control, uint64_t *state, uint64_t next)
{
    uint64_t now = record_clock_ns();
    if (!atomic_compare_exchange_strong(&control->state, state, next))
        return false;
    if (state_is_recording(*state) != state_is_recording(next)) {
        WindowEdge *ring = state_is_recording(next) ? control->opened : control->closed;
        WindowEdge *edge = &ring[state_window(next) % CONTROL_WINDOW_RING];
        edge->time = now;
        edge->window = state_window(next);
    }
    futex_bump(&control->changes);
    return true;
}

// Opens a window or joins the open one. False when it is too early or too late.
static inline bool control_hold_window(Control *control)
{
    uint64_t state = control->state;
    while ((state & STATE_ARMED) && !(state & STATE_ENDED)) {
        uint64_t next = state + 1 + (state_is_recording(state) ? 0 : STATE_ONE_WINDOW);
        if (control_change_state(control, &state, next))
            return true;
    }
    return false;
}

static inline void control_release_window(Control *control)
{
    uint64_t state = control->state;
    while (state_is_recording(state)) {
        uint64_t next = state - 1;
        if (!state_is_recording(next) && state_window(next) == control->settings.window_limit)
            next |= STATE_ENDED;
        if (control_change_state(control, &state, next))
            return;
    }
}

static inline void control_end(Control *control)
{
    uint64_t state = control->state;
    while (!control_change_state(control, &state, (state & ~STATE_HOLDERS) | STATE_ENDED))
        continue;
}

// Narrows a span that has passed to the last window that it touches. False when there is none.
static inline bool control_clip_to_window(const Control *control, uint64_t *start, uint64_t *end)
{
    uint32_t newest = state_window(control->state);
    for (uint32_t window = newest; window && newest - window < CONTROL_WINDOW_RING; window--) {
        const WindowEdge *opened = &control->opened[window % CONTROL_WINDOW_RING];
        const WindowEdge *closed = &control->closed[window % CONTROL_WINDOW_RING];
        if (opened->window != window || opened->time > *end)
            continue;
        if (*start < opened->time)
            *start = opened->time;
        if (closed->window == window && closed->time < *end)
            *end = closed->time;
        return *start <= *end;
    }
    return false;
}

static inline bool settings_need_bindings(const TraceSettings *settings)
{
    return settings->libraries || (settings->kinds & KIND_BIT(MEMORY_CHANGE));
}

static inline const char *environment_value(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return NULL;
}

// The rank that the environment gives a process, or -1.
static inline int32_t settings_rank_in(const TraceSettings *settings, char *const *environment)
{
    const char *const usual[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", NULL};
    const char *const chosen[] = {settings->rank_variable, NULL};
    for (const char *const *name = *settings->rank_variable ? chosen : usual; *name; name++) {
        const char *text = environment_value(environment, *name);
        char *end = NULL;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (rank >= 0 && rank <= INT32_MAX && end != text && !*end)
            return (int32_t)rank;
    }
    return -1;
}

static inline int32_t settings_own_rank(const TraceSettings *settings)
{
    return settings_rank_in(settings, environ);
}

// A process with no rank, such as the launcher, is always traced.
static inline bool settings_include_rank(const TraceSettings *settings, int32_t rank)
{
    for (uint32_t i = 0; i < settings->rank_span_count; i++) {
        if (rank >= settings->rank_spans[i].first && rank <= settings->rank_spans[i].last)
            return true;
    }
    return rank < 0 || settings->rank_span_count == 0;
}

// `name` is the kernel's, which is cut short.
static inline bool settings_include_name(const TraceSettings *settings, const char *name)
{
    for (const char *wanted = settings->process_names; *wanted; wanted += strlen(wanted) + 1) {
        if (fnmatch(wanted, name, 0) == 0 || strncmp(wanted, name, PROCESS_NAME_SIZE - 1) == 0)
            return true;
    }
    return !*settings->process_names;
}
