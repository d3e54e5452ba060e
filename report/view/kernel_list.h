// Every launch of an .acurep report in brief, and what to change in the whole program.
#pragma once

#include "report/compute/summary.h"
#include "report/view/kernel_launch.h"

// Each number is NAN where it is not known.
typedef struct {
    int64_t id;
    const Kernel *kernel;
    const char *limit, *ranges, *problem; // May be NULL.
    int64_t grid[3], block[3];
    int64_t device, pid;
    double weight; // As launch_weight gives it.
    double duration, compute, memory, occupancy, achieved, registers;
    double intensity,
        rate;          // Its place in the roofline, which is on the roof if it has no duration.
    bool is_assembled; // Some of those came from several launches.
} LaunchRow;

typedef struct {
    GArray *rows; // LaunchRow, by id.
    Summary *summary;
    GPtrArray *problems; // FoldedAdvice of all kernels, best for the program first.
} LaunchList;

// Reads the whole report. It stops, with an error, once `proceed` returns false.
LaunchList *launch_list_read(ComputeReport *report, bool (*proceed)(void *data, size_t launches),
                             void *data, GError **error);
void launch_list_free(LaunchList *list); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LaunchList, launch_list_free)

// The position of the launch, or else of the first after it.
int launch_list_find(const LaunchList *list, int64_t id);

// Their rows are those of `rows`, and of the summary's kernels. `baseline` may be NULL.
Sheet *launch_list_sheet(const LaunchList *list, const HeldLaunch *baseline);
Sheet *launch_list_brief_sheet(const LaunchList *list);
Sheet *launch_list_kernel_sheet(const LaunchList *list);
