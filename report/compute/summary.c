#include "report/compute/summary.h"

#include "report/compute/demand.h"

#include <math.h>
#include <string.h>

enum {
    MAX_REMEMBERED = 1 << 14
};

typedef struct {
    FoldedAdvice *folded;
    double gain;
} Share;

// What the rules said of a launch, which holds for those that repeat it.
typedef struct {
    const Kernel *kernel;
    double weight;
    int64_t grid[3], block[3];
    unsigned count;
    Share shares[];
} Outcome;

struct SummaryBuilder {
    ComputeReport *report;
    RuleMask mask;
    Summary *summary;
    GHashTable *kernels;  // By Kernel.
    GHashTable *outcomes; // By original launch.
    RuleMask unchecked;
};

static void free_folded(void *data)
{
    advice_free(((FoldedAdvice *)data)->advice);
    g_free(data);
}

static void free_kernel(void *data)
{
    KernelSummary *kernel = data;
    advice_free(kernel->verdict);
    g_ptr_array_unref(kernel->problems);
    g_free(kernel);
}

SummaryBuilder *summary_begin(ComputeReport *report, RuleMask mask)
{
    Summary *summary = g_new(Summary, 1);
    *summary = (Summary){
        .kernels = g_ptr_array_new_with_free_func(free_kernel),
        .unchecked = g_ptr_array_new_with_free_func((GDestroyNotify)advice_free),
    };
    SummaryBuilder *builder = g_new(SummaryBuilder, 1);
    *builder = (SummaryBuilder){report, mask, summary, g_hash_table_new(NULL, NULL),
                                g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return builder;
}

static KernelSummary *kernel_of(SummaryBuilder *builder, const Launch *launch)
{
    KernelSummary *kernel = g_hash_table_lookup(builder->kernels, launch->kernel);
    if (kernel)
        return kernel;
    kernel = g_new(KernelSummary, 1);
    *kernel = (KernelSummary){launch->kernel, .heaviest_weight = -1,
                              .problems = g_ptr_array_new_with_free_func(free_folded)};
    g_hash_table_insert(builder->kernels, (Kernel *)launch->kernel, kernel);
    g_ptr_array_add(builder->summary->kernels, kernel);
    return kernel;
}

static FoldedAdvice *fold(KernelSummary *kernel, Advice **advice, double weight)
{
    FoldedAdvice *folded = NULL;
    for (unsigned i = 0; i < kernel->problems->len && !folded; i++) {
        const Advice *known = ((FoldedAdvice *)kernel->problems->pdata[i])->advice;
        if (g_str_equal(known->title, (*advice)->title) &&
            known->where.file == (*advice)->where.file &&
            known->where.line == (*advice)->where.line)
            folded = kernel->problems->pdata[i];
    }
    if (!folded) {
        folded = g_new0(FoldedAdvice, 1);
        folded->kernel = kernel;
        g_ptr_array_add(kernel->problems, folded);
    }
    double saving = weight * advice_rank((*advice)->gain);
    if (!folded->advice || saving > folded->best_saving) {
        advice_free(folded->advice);
        folded->advice = g_steal_pointer(advice);
        folded->best_saving = saving;
    }
    return folded;
}

static Outcome *analyse(SummaryBuilder *builder, KernelSummary *kernel, const Launch *launch,
                        double weight)
{
    g_autoptr(GPtrArray) all = rules_apply(builder->report, launch, builder->mask);
    Outcome *outcome = g_malloc(sizeof *outcome + all->len * sizeof(Share));
    *outcome = (Outcome){launch->kernel, weight};
    memcpy(outcome->grid, launch->grid, sizeof launch->grid);
    memcpy(outcome->block, launch->block, sizeof launch->block);
    for (unsigned i = 0; i < all->len; i++) {
        Advice **advice = (Advice **)&all->pdata[i];
        RuleMask rule = 1u << ((*advice)->rule - rules);
        if ((*advice)->kind == ADVICE_PROBLEM) {
            builder->summary->lacks_lines |= (*advice)->where.instruction && !(*advice)->where.file;
            double gain = advice_rank((*advice)->gain);
            outcome->shares[outcome->count++] = (Share){fold(kernel, advice, weight), gain};
        } else if ((*advice)->kind == ADVICE_VERDICT &&
                   (!kernel->verdict || weight > kernel->heaviest_weight)) {
            advice_free(kernel->verdict);
            kernel->verdict = g_steal_pointer(advice);
        } else if ((*advice)->kind == ADVICE_UNCHECKED && !launch->problem &&
                   !(builder->unchecked & rule)) {
            builder->unchecked |= rule;
            g_ptr_array_add(builder->summary->unchecked, g_steal_pointer(advice));
        }
    }
    return outcome;
}

static bool holds_for(const Outcome *outcome, const Launch *launch, double weight, double slack)
{
    return outcome && outcome->kernel == launch->kernel &&
           fabs(outcome->weight - weight) <= slack * weight && !launch->problem &&
           memcmp(outcome->grid, launch->grid, sizeof launch->grid) == 0 &&
           memcmp(outcome->block, launch->block, sizeof launch->block) == 0;
}

void summary_add(SummaryBuilder *builder, const Launch *launch)
{
    Summary *summary = builder->summary;
    if (!summary->launch_count++) {
        summary->backend = launch->backend;
        summary->device = launch->device_name;
    }
    summary->incomplete_count += launch->problem != NULL;
    summary->is_timed |= !isnan(launch_number(launch, HARDWARE_DURATION));
    double weight = launch_weight(launch);
    summary->is_weighed |= weight > 0;
    if (!(weight > 0) || isinf(weight))
        weight = 1;

    KernelSummary *kernel = kernel_of(builder, launch);
    void *key = GSIZE_TO_POINTER(launch->original);
    Outcome *outcome = g_hash_table_lookup(builder->outcomes, key);
    if (!holds_for(outcome, launch, weight, summary_slack(summary->launch_count))) {
        if (g_hash_table_size(builder->outcomes) > MAX_REMEMBERED)
            g_hash_table_remove_all(builder->outcomes);
        outcome = analyse(builder, kernel, launch, weight);
        g_hash_table_insert(builder->outcomes, key, outcome);
    }
    for (const Share *share = outcome->shares; share < outcome->shares + outcome->count; share++) {
        share->folded->saving += weight * share->gain;
        share->folded->launch_count++;
    }
    summary->weight += weight;
    kernel->weight += weight;
    kernel->launch_count++;
    if (weight > kernel->heaviest_weight) {
        kernel->heaviest_weight = weight;
        kernel->heaviest_launch = launch->id;
        kernel->occupancy = launch_number(launch, METRIC_OCCUPANCY);
    }
}

static int descending(double left, double right)
{
    return (left < right) - (left > right);
}

static int heaviest_first(const void *left, const void *right)
{
    return descending((*(KernelSummary *const *)left)->weight,
                      (*(KernelSummary *const *)right)->weight);
}

int folded_by_saving(const void *left, const void *right)
{
    return descending((*(FoldedAdvice *const *)left)->saving,
                      (*(FoldedAdvice *const *)right)->saving);
}

Summary *summary_finish(SummaryBuilder *builder)
{
    Summary *summary = builder->summary;
    g_ptr_array_sort(summary->kernels, heaviest_first);
    for (unsigned i = 0; i < summary->kernels->len; i++)
        g_ptr_array_sort(((KernelSummary *)summary->kernels->pdata[i])->problems, folded_by_saving);
    g_hash_table_unref(builder->kernels);
    g_hash_table_unref(builder->outcomes);
    g_free(builder);
    return summary;
}

void summary_free(Summary *summary)
{
    g_ptr_array_unref(summary->kernels);
    g_ptr_array_unref(summary->unchecked);
    g_free(summary);
}

double folded_gain(const FoldedAdvice *folded)
{
    return isnan(folded->advice->gain) ? NAN : folded->saving / folded->kernel->weight;
}
