// What acu and its agent for GPUs tell each other, beyond acompute/agent/protocol.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ACU_GPU_AGENT_FILE "asight/libacu-gpu.so" // Within lib/.
// The range profiler's metrics, each ending with a NUL.
#define COUNTERS_FILE "counters"

typedef enum {
    REPLAY_KERNEL,      // Saves memory, and launches the kernel again for each pass.
    REPLAY_APPLICATION, // Each run of the program gives a pass.
    REPLAY_ROTATE,      // Each like launch gives a pass.
} ReplayMode;

enum {
    // A patched kernel is far slower, so only one that takes this part of the timeout is patched.
    TIMEOUT_PER_PATCHED = 30
};

// In the order of their passes.
typedef enum {
    INSTRUMENT_SAMPLES,  // PC sampling.
    INSTRUMENT_COUNTERS, // The range profiler.
    INSTRUMENT_PATCHES,  // SASS metrics.
    INSTRUMENT_COUNT
} InstrumentId;

typedef struct {
    uint32_t replay_mode;
    uint32_t run; // Of the program, from 0.
    uint64_t patience_ns;
    bool flushes_caches;
    bool wants_code;
    bool wants[INSTRUMENT_COUNT];
    _Atomic bool wants_another_run;
    _Atomic bool has_warm_caches; // They could not be flushed.
    _Atomic uint64_t graph_launches;
    _Atomic uint64_t passed_launches;    // Chosen in this run, with no pass left to take.
    _Atomic uint64_t unmatched_launches; // Of later runs, that the first did not make.
    // CUPTI holds a thread for as long as a pass runs, so acu watches the latest.
    _Atomic uint64_t pass_number;
    _Atomic uint64_t pass_allowance_ns;
    _Atomic int32_t pass_process; // 0 once it has ended.
    _Atomic bool has_failed;      // Whoever sets it writes the text.
    char failure[8192];
} GpuControl;

// X(id, CUPTI's name without "smsp__sass_")
#define PATCH_COUNTS(X)                                                                            \
    X(WARPS, "inst_executed")                                                                      \
    X(THREADS, "thread_inst_executed")                                                             \
    X(THREADS_ON, "thread_inst_executed_pred_on")                                                  \
    X(DIVERGENT, "branch_targets_threads_divergent")                                               \
    X(UNIFORM, "branch_targets_threads_uniform")                                                   \
    X(SECTORS, "sectors_mem_global")                                                               \
    X(IDEAL_SECTORS, "sectors_mem_global_ideal")                                                   \
    X(TAGS, "l1tex_tags_mem_global")                                                               \
    X(LOCAL_SECTORS, "sectors_mem_local")                                                          \
    X(WAVEFRONTS, "l1tex_pipe_lsu_wavefronts_mem_shared")                                          \
    X(IDEAL_WAVEFRONTS, "l1tex_pipe_lsu_wavefronts_mem_shared_ideal")

typedef enum {
#define X(id, name) PATCH_##id,
    PATCH_COUNTS(X)
#undef X
    PATCH_COUNT
} PatchCount;

// A measurement is one row of the report. It may take several launches, of several processes, so
// its id is the same in all of them. A cubin is known by the low half of CUPTI's checksum.
typedef enum {
    RECORD_GPU = 16,  // GpuFacts $name $bus $chip
    RECORD_GPU_CUBIN, // checksum, then its bytes
    RECORD_BEGUN,     // id LaunchFacts $kernel $ranges
    RECORD_DURATION,  // correlation nanoseconds
    RECORD_COUNTERS,  // id [double], as in COUNTERS_FILE. NAN is unknown.
    RECORD_SAMPLES,   // id period dropped [$reason], then to the end: PLACE [reason samples]
    RECORD_PATCHES,   // id, then to the end: PLACE and PATCH_COUNT numbers
    RECORD_PROGRESS,  // id Progress
    // A PLACE is: cubin offset $function. An empty name is the one before.
} GpuRecordType;

enum {
    GPU_ATTRIBUTE_COUNT = 160,
    UNKNOWN_ATTRIBUTE = INT32_MIN,
};

typedef struct {
    uint64_t memory;
    uint32_t ordinal;
    int32_t driver_version;
    uint8_t uuid[16];
    int32_t attributes[GPU_ATTRIBUTE_COUNT]; // By CUdevice_attribute.
} GpuFacts;

typedef struct {
    uint64_t correlation;
    uint64_t stack_limit, persisting_l2;
    uint32_t cubin; // 0 unless just one has a kernel of this name.
    uint32_t device, context, stream;
    uint32_t grid[3], block[3];
    uint32_t cluster_size, cluster_policy; // 0 with no clusters.
    uint32_t dynamic_shared;
    // The driver's answers, or 0.
    int32_t registers, static_shared, local;
    int32_t resident_blocks, resident_clusters, largest_cluster;
    uint64_t setting; // Launches that have the same may share a rotation.
} LaunchFacts;

// Why an instrument gave nothing, or why a kernel was not replayed.
typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_CUPTI,   // With its result.
    OBSTACLE_OLD,     // CUPTI lacks the functions.
    OBSTACLE_REFUSED, // The launch itself failed, with the driver's result.
    OBSTACLE_FAULT,   // With the driver's result.
    OBSTACLE_COLLECTIVE,
    OBSTACLE_WAITS,  // It did not end by itself.
    OBSTACLE_BEHIND, // Earlier work did not end.
    OBSTACLE_CAPTURE,
    OBSTACLE_TOO_LONG, // To be patched.
    OBSTACLE_FOREIGN_MEMORY,
    OBSTACLE_OTHER_WRITERS,
    OBSTACLE_NO_CHECKPOINT, // With CUPTI's result, or 0 for want of the library.
    OBSTACLE_NO_RESTORE,    // With CUPTI's result, or the driver's.
    OBSTACLE_REFUSED_PASS,  // With the driver's result.
    OBSTACLE_COOPERATIVE,
    OBSTACLE_COUNT
} ObstacleKind;

typedef struct {
    uint32_t kind, result;
} Obstacle;

typedef struct {
    uint32_t launches; // Of the program's, that it has taken.
    uint32_t passes_taken, passes_needed, counter_passes;
    uint32_t has_ended;
    uint32_t is_timed; // A RECORD_DURATION comes too, perhaps much later.
    uint32_t is_replayed;
    Obstacle no_replay;
    Obstacle obstacles[INSTRUMENT_COUNT];
} Progress;
