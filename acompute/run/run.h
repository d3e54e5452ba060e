// Runs the user's program on either back end, and writes what its kernels did.
#pragma once

#include "acompute/run/gpu/catalog.h"
#include "collect/backend.h"
#include "collect/program.h"
#include "report/compute/writer.h"

typedef enum {
    KERNEL_NAME_FUNCTION,
    KERNEL_NAME_DEMANGLED,
    KERNEL_NAME_MANGLED,
} KernelNameBase;

typedef struct {
    char **command;
    const char *tmp_dir;
    bool is_automatic; // Only processes with PTX that can run get the device: see DEVICE_USE_AUTO.

    const char *kernel_name; // Exact, or "regex:" and a pattern that GRegex accepts. NULL is all.
    int kernel_name_base;    // A KernelNameBase.
    const char *kernel_id;   // As --kernel-id takes it, or NULL.
    uint64_t launch_skip;    // Of the launches that the other filters pass.
    uint64_t launch_count;   // 0 is all.
    uint64_t devices;        // A mask of ordinals. 0 is all.
    bool profiles_from_start;
    bool kills;               // End the program once launch_count is reached.
    bool is_application_only; // Leave its child processes out.

    bool uses_ranges;
    GPtrArray *range_includes; // Of expressions as ncu's --nvtx-include takes them. May be NULL.
    GPtrArray *range_excludes;

    const char *gpu; // Whose occupancy and roofline to work out. NULL is the default.

    DriverProbe *probe; // NULL for the built-in device, which needs none of this group.
    Catalog *catalog;   // NULL where all the metrics are known ones.
    int replay_mode;    // A ReplayMode.
    bool flushes_caches;
    int64_t kernel_timeout_ns;
    bool wants_samples, wants_topology;

    // The names of the launch's metrics to write, with no aliases, patterns or repeats. Those that
    // the back end cannot give are written as unavailable.
    GPtrArray *metrics;
    bool wants_instructions; // Also write every instruction's values.
    bool wants_sass; // Also write the kernels' SASS, if there is an nvdisasm, which is slow.
} RunSettings;

// Refuses an unknown GPU, or a filter that cannot be read.
bool run_check(const RunSettings *settings, GError **error);
void run_list_gpus(FILE *out);

// Says what the user should know as it goes, such as the kernels seen when no filter matched.
// Returns acu's exit status: the program's, 0 if `kills` ended it, or that of an error which it has
// printed. `program` starts zeroed, and tells the caller afterwards whether a signal ended it.
int run_profile(const RunSettings *settings, ComputeWriter *writer, Program *program);
