// Folds the advice on many launches into a few lines for each kernel.
#pragma once

#include "report/compute/rules.h"

typedef struct KernelSummary KernelSummary;

// One problem on one line, over all the launches that have it.
typedef struct {
    const KernelSummary *kernel;
    Advice *advice; // For the launch that would gain most.
    int64_t launch_count;
    double saving; // In the units of the kernel's weight.
    double best_saving;
} FoldedAdvice;

struct KernelSummary {
    const Kernel *kernel;
    int64_t launch_count;
    double weight; // The sum of launch_weight. Each launch counts as 1 where that is not known.
    int64_t heaviest_launch;
    double heaviest_weight;
    double occupancy;    // Of the heaviest launch. May be NAN.
    Advice *verdict;     // Of the heaviest launch that has one, or NULL.
    GPtrArray *problems; // FoldedAdvice, by saving.
};

typedef struct {
    int64_t launch_count;
    int64_t incomplete_count;
    double weight;
    bool is_weighed;              // Weights mean something.
    bool is_timed;                // They are measured durations.
    const char *backend, *device; // Of the first launch.
    GPtrArray *kernels;           // KernelSummary, by weight.
    GPtrArray *unchecked;         // Advice: the first of each rule that lacked data.
    bool lacks_lines;             // Some problem has an instruction, but no source line.
} Summary;

// By what share a launch's measurements may differ from those of one that it repeats, and still
// take its advice. No two durations are equal, and the rules are too slow for every launch of a
// long run.
static inline double summary_slack(int64_t launch_count)
{
    return launch_count > 2000 ? 0.1 : 0;
}

typedef struct SummaryBuilder SummaryBuilder;

SummaryBuilder *summary_begin(ComputeReport *report, RuleMask mask);
void summary_add(SummaryBuilder *builder, const Launch *launch);
// Frees the builder.
Summary *summary_finish(SummaryBuilder *builder);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

// The share of its kernel that it might save, or NAN.
double folded_gain(const FoldedAdvice *folded);
int folded_by_saving(const void *left, const void *right); // For g_ptr_array_sort.
