// What a run needs of a back end.
#pragma once

#include "acompute/run/exchange.h"
#include "acompute/run/journals.h"

// Each function but the first is given what that returned.
typedef struct {
    const char *agent; // Within lib/.
    // Fills in the control, and sets this process's environment.
    void *(*begin)(const RunSettings *settings, ComputeWriter *writer, const Exchange *exchange,
                   const char *agent, GError **error);
    const JournalFormat *journals;
    // The program's launches that it has finished with, in this run of the program.
    uint64_t (*finished_launches)(void *counting);
    // Whether we have made the program hang, so that it should be ended. May be NULL.
    bool (*has_hung)(void *counting);
    // We have been asked to end, so from now on it runs none of NVIDIA's tools.
    void (*hurry)(void *counting);
    // If so, it is made ready for that. May be NULL.
    bool (*needs_another_run)(void *counting);
    // Writes what is left. Returns why the run has failed, newly allocated, or NULL.
    char *(*finish)(void *counting);
    void (*free)(void *counting);
} Counting;

extern const Counting builtin_counting, gpu_counting;

// Says it now, and keeps it as a note in the report.
void tell(ComputeWriter *writer, const char *format, ...) G_GNUC_PRINTF(2, 3);
