// A report, read once into what the analysis needs: its events on a tape, and the rest in memory.
#pragma once

#include "report/analysis/tape.h"
#include "report/stats/steps.h"

// A lane with more steps is analysed as a whole.
#define MAX_STEPS 250000

typedef struct {
    int64_t id; // A globalTid.
    int64_t launch_count;
    bool has_ranges;
} TracedThread;

typedef struct {
    int64_t id; // -1 stands for no GPU.
    uint32_t reel;
    Span extent;
    int64_t busy; // The sum of its work's durations.
} TracedGpu;

typedef struct {
    int64_t id, rank;
    const char *host, *source; // Those of the file that it was merged from, or NULL.
    uint32_t reel;
    Span extent;
    GArray *threads;                // TracedThread
    GArray *gpus;                   // TracedGpu
    GArray *steps;                  // Step, by thread and start.
    GArray *collectives;            // Collective: those that the host told of.
    GHashTable *collective_indexes; // By correlation id, counting from 1.
    int64_t launch_count;
    bool names_loading; // Ranges or samples would show it.
} TracedProcess;

typedef struct {
    Report *report;
    Query *query;
    const AnalysisOptions *options;
    GStringChunk *texts; // The analysis's.
    Meanings *meanings;
    Tape *tape;
    Span time;            // What was asked for.
    int64_t end;          // Of the report.
    GArray *windows;      // Span: when recording was on.
    GPtrArray *processes; // TracedProcess
    const char *step_source;
    bool steps_are_named; // And not just ranges that repeat.
    bool has_stacks;
    // The rest are private.
    GHashTable *processes_by_id, *thread_indexes;
    GPtrArray *stack_scans;
} Trace;

Trace *trace_load(Report *report, const AnalysisOptions *options, GStringChunk *texts,
                  GError **error);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

bool trace_is_cancelled(const Trace *trace);
const char *trace_keep(const Trace *trace, const char *text);
uint32_t trace_thread_index(Trace *trace, TracedProcess *process, int64_t thread);

// For the parts of trace_load.
TracedProcess *trace_process(Trace *trace, int64_t process_or_thread);
TracedThread *trace_add_to_thread(Trace *trace, int64_t thread, Entry entry);
// From the first two columns. False if it is impossible, or outside the time asked for.
bool trace_read_span(const Trace *trace, Rows *rows, Span *span);
bool trace_load_ranges(Trace *trace, GError **error);
void trace_load_collectives(Trace *trace);
