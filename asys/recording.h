// One report in the making, from its session folder to its output. A thread of its own does the
// work, so a slow disk never delays a signal on its way to the program.
#pragma once

#include "asys/conductor.h"
#include "asys/metric_sampler.h"
#include "collect/backend.h"
#include "collect/session_folder.h"

typedef struct Recording Recording;

typedef struct {
    const char *output; // Already claimed. NULL when the conductor will be given one.
    const char *tmp_dir;
    bool force;
    bool report_per_window;
    const TraceSettings *settings;
    char *const *command;
    Backend backend;
    const DriverProbe *probe;
    Conductor *conductor; // Or NULL. It must outlive recording_conclude.
    const MetricSampler *metrics;
} RecordingPlan;

// Leaves the output as it is, until recording_start.
Recording *recording_create(const RecordingPlan *plan, GError **error);
void recording_start(Recording *recording);
// For a program that could not be started.
void recording_discard(const Recording *recording);

// Takes up what a killed run left in `folder`. Finish it next.
Recording *recording_resume(const char *output, const char *folder, int64_t start_utc_ns,
                            GError **error);

void recording_free(Recording *recording); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

const SessionFolder *recording_folder(const Recording *recording);

typedef struct {
    bool has_exit_status;
    int exit_status;
    const char *leftovers; // The processes still running, or NULL.
    const char *device_failure;
} RunEnding;

// Ends recording in every process, and begins to complete the report. `ending` must stay valid
// until recording_conclude.
void recording_finish(Recording *recording, const RunEnding *ending);
// Every process has handed over its records, so it is safe to stop them.
bool recording_is_settled(const Recording *recording);
bool recording_is_finished(const Recording *recording);

// Waits for it to be finished, and returns the paths of the reports written.
const GPtrArray *recording_conclude(Recording *recording, GError **error);
