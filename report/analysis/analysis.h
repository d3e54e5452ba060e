// Why a job's steps take as long as they do. docs/analyze.md gives the method.
//
//     g_autoptr(Analysis) analysis = analysis_new(&(AnalysisOptions){0});
//     if (analysis_add(analysis, report, error)) // Once for each file of the job.
//         analysis_finish(analysis);
//
// Times are nanoseconds on the clock of a lane's own report. Texts can hold any bytes, and last as
// long as the analysis, so a report can be closed once it is added.
#pragma once

#include "report/reader.h"
#include "report/stats/spans.h"

#include <stdatomic.h>

// What a GPU's time goes to. Each moment has exactly one use, so they sum to the step.
typedef enum {
    USE_COMPUTE,
    USE_COMMUNICATION, // With no compute beside it.
    USE_COPY,          // With neither of those beside it.
    // The rest are why it was idle.
    IDLE_DATA_LOADING,
    IDLE_LAUNCH_BOUND,
    IDLE_HOST_CODE,
    IDLE_SYNCHRONIZATION,
    IDLE_BLOCKING_COPY,
    IDLE_GARBAGE_COLLECTION,
    IDLE_ALLOCATION,
    IDLE_COMPILATION,
    IDLE_OTHER_RANK,
    IDLE_QUEUED,
    IDLE_PROFILER,
    IDLE_UNKNOWN,
    USE_COUNT,
    FIRST_IDLE = IDLE_DATA_LOADING,
} Use;

typedef struct {
    const char *key, *title; // "data_loading", "data loading"
} UseName;
extern const UseName use_names[USE_COUNT];

typedef struct {
    int64_t time[USE_COUNT];
} Split;

int64_t split_idle(const Split *split);
int64_t split_total(const Split *split);
void split_add(Split *split, const Split *more);

typedef enum {
    STEP_TYPICAL,
    STEP_OUTLIER,
    STEP_WARM_UP,
} StepKind;

typedef struct {
    Span span;      // As the GPU ran it. The split sums to its length.
    Span host;      // As the host launched it.
    int64_t number; // The one in its range's name, or else its position from 0.
    StepKind kind;
    bool updates_weights; // Where gradients accumulate, only some steps do.
    Split split;
} LaneStep;

typedef struct {
    Span span;
    const char *name;   // "AllReduce"
    const char *group;  // Its communicator, or "".
    int64_t sequence;   // Within the group, or -1.
    int32_t rank_count; // Of the group, or 0.
    int32_t step;       // An index in its lane's steps, or -1.
    bool is_unfinished;
} Collective;

typedef struct {
    const char *name;
    int64_t count, time;
} Share;

typedef struct {
    Span span;
    double share; // In use, from 0 to 1.
} Stretch;

// One process on one GPU.
typedef struct {
    const char *file, *host, *gpu_name, *gpu_uuid;
    const char *label; // "rank 3", "pid 71, GPU 0", or "a.json, pid 71" where that tells it apart.
    size_t index;      // In Analysis.lanes.
    int64_t process;   // A globalPid.
    int64_t rank, gpu; // -1 for none.
    int64_t start_utc; // Of the report's time zero, or 0.
    // What marks the steps. If it is NULL nothing does, and one step stands for the whole run.
    const char *step_source;
    GArray *steps;        // LaneStep
    int64_t steady_count; // The steps that are not warm-up. The next five are of those.
    int64_t median_step;
    Split split;
    int64_t loader_time;        // That the host spent loading data, whatever the GPU did.
    int64_t communication_time; // Hidden or not.
    GArray *kernels;            // Share: the largest.
    int64_t rank_wait;          // The part of its exposed communication that awaited a late rank.
    GArray *collectives;        // Collective
    GArray *low_use;            // Stretch: where it was less in use than the options allow.
} Lane;

typedef struct {
    const Lane *lane;
    Span span;
    Use cause;         // Of the largest part of it.
    const char *range; // That the host was in, or "".
} Gap;

typedef struct {
    const char *key; // Ends in its unit, as in "idle_ns".
    double value;
} Measure;

typedef struct {
    const char *rule;   // "input_starvation"
    const char *title;  // One line.
    const char *advice; // The change to try.
    const char *cause;  // A key of use_names, or NULL.
    // What is at stake: in all steady steps, in one, and as a part of their time.
    int64_t time, time_per_step;
    double share;
    double precedence;   // What it is ranked by: its share, or more if it explains another.
    GPtrArray *lanes;    // Where it was found, the worst first. The rest is about that one.
    GPtrArray *evidence; // Sentences.
    GArray *measures;    // Measure
    Span span;           // Its worst instance.
    const char *range;   // "step > data", or "".
    GPtrArray *stack;    // "load (data.py:12)", innermost first. Empty if none was recorded.
} Finding;

typedef struct {
    const char *rule;
    const char *reason; // Names the option that would supply the data.
} Unchecked;

typedef struct {
    Span span;
    bool is_on_host;
    Use use;
    const char *range;
    const char *name; // Of the work that takes most of it, or "".
    int64_t count;    // Of GPU operations.
} PathSegment;

typedef struct {
    const Lane *lane; // NULL if there is no path.
    const LaneStep *step;
    GArray *segments; // PathSegment: in order, and together the whole step.
} CriticalPath;

// Zero gives each its default.
typedef struct {
    const Span *time;          // Only this part of each report.
    const char *step_range;    // The name of the range that marks a step.
    const int64_t *warm_up;    // How many steps to leave out.
    const int64_t *path_step;  // The number of the step whose critical path is wanted.
    size_t gap_count;          // How many of the longest gaps to keep: 50.
    int use_chunks;            // For Lane.low_use: 30 chunks,
    double use_threshold;      // and 50 percent.
    const atomic_bool *cancel; // Once it is set, analysis_add fails soon.
    const int64_t *rank;       // Only this one.
} AnalysisOptions;

typedef struct {
    GPtrArray *lanes;    // Lane, by rank.
    GPtrArray *findings; // Finding, the most time at stake first.
    GArray *unchecked;   // Unchecked
    GArray *gaps;        // Gap, the longest first.
    GPtrArray *notes;    // Sentences: losses, and caveats.
    CriticalPath path;   // Of a median step.
    bool has_stacks;
    bool is_incomplete; // A run was killed or is still going, or its file is cut off.
    struct AnalysisState *state;
} Analysis;

Analysis *analysis_new(const AnalysisOptions *options);
bool analysis_add(Analysis *analysis, Report *report, GError **error);
// Applies the rules that span ranks, and ranks the findings. Read the fields only after this.
void analysis_finish(Analysis *analysis);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

// Beside lanes that have a GPU, those with none are left out of the job's figures.
bool analysis_counts_lane(const Analysis *analysis, const Lane *lane);
// The one that the critical path runs through, or else the first. NULL if there are none.
const Lane *analysis_main_lane(const Analysis *analysis);
