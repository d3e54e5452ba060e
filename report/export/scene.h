// What both timeline formats show. scene.c reads what events refer to, events.c walks through the
// events, and chrome.c and perfetto.c write them.
#pragma once

#include "report/export/timeline.h"
#include "report/write/database.h"

#include <zlib.h>

typedef struct {
    int64_t global_pid, rank; // The rank can be DB_NULL.
    uint32_t index;
    uint32_t pid; // Invented where another process has the same.
    const char *name, *host;
} SceneProcess;

typedef struct {
    int64_t id;
    const SceneProcess *process;
    bool is_stream;
    int64_t tid;
    int64_t gpu, context, stream;
    const char *name; // Of the thread or the GPU, or "".
    const char *gpu_uuid;
} SceneTrack;

typedef struct {
    int64_t parent; // 0 for none. It is lower than the stack's own id.
    int64_t frame;
    const char *function, *module;
    int64_t place; // An address, or a line of Python.
} SceneStack;

typedef struct {
    Report *report;
    int64_t rank;
    char *track_filter;    // An SQL condition that keeps the rank's events.
    int64_t origin;        // 0, unless an event starts before that.
    GPtrArray *processes;  // Those of the rank.
    GHashTable *tracks;    // Theirs, by id.
    GHashTable *stacks;    // By id.
    GHashTable *used_pids; // A set.
    uint32_t invented_count;
    gzFile file;
    GString *out; // What is not written yet.
    int failure;  // An errno.
} Scene;

void scene_read(Scene *scene);
void scene_clear(Scene *scene);
// `wanted` if no process has it yet, or else one that Linux does not give.
uint32_t scene_claim_pid(Scene *scene, int64_t wanted);
// NULL for 0, and for an id that the report lacks.
const SceneStack *scene_stack(const Scene *scene, int64_t id);
// Begins a Chrome trace: the facts of the run, and a list with one event that marks its start.
void scene_append_facts(const Scene *scene, GString *json);
// Call it between events.
void scene_flush(Scene *scene, bool is_last);

typedef enum {
    ARGUMENT_INTEGER,
    ARGUMENT_REAL,
    ARGUMENT_TEXT,
    ARGUMENT_JSON,
} ArgumentType;

typedef struct {
    const char *key;
    ArgumentType type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} Argument;

typedef enum {
    SHAPE_NESTED, // Within others of its thread, as a rule.
    SHAPE_WORK,
    SHAPE_WAIT, // Of a stream.
    SHAPE_START_END,
    SHAPE_ON_CPU,
    SHAPE_MARK,
    SHAPE_CPU_SAMPLE,
    SHAPE_PYTHON_SAMPLE,
} Shape;

// Times count from the scene's origin.
typedef struct {
    Shape shape;
    int64_t id, start;
    int64_t duration; // DB_NULL if it never ended.
    const char *name, *category;
    uint64_t link; // A launch shares it with its work. 0 for none.
    int64_t stack; // Of a sample.
    const Argument *arguments;
    size_t argument_count;
} Slice;

typedef struct {
    const SceneProcess *process; // NULL for one of a host.
    const char *category, *group, *name, *unit;
} Counter;

// Each track comes once, and then its slices in the order of their starts.
typedef struct {
    void *(*begin)(Scene *scene);
    void (*add_track)(void *writer, const SceneTrack *track);
    void (*add_slice)(void *writer, const Slice *slice);
    void (*add_value)(void *writer, const Counter *counter, int64_t time, double value);
    void (*end)(void *writer);
} SceneFormat;

extern const SceneFormat chrome_format, perfetto_format;

void scene_walk(Scene *scene, const SceneFormat *format, void *writer);
