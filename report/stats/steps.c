#include "report/stats/steps.h"

#include "hgpti/python/settings.h"
#include "report/stats/groups.h"

#include <stdlib.h>
#include <string.h>

#define STEP_NAME "^(.*:)?((train(ing)?|global|decode)[ _.]?)?(step|iter(ation)?|batch)([ _#:]|N?$)"
#define OPTIMIZER_STEP PYTORCH_DOMAIN ":Optimizer.step#"
// Leading steps that take this many medians are warm-up.
#define WARM_UP_FACTOR 1.5
// A range that fills less than this of the ranges that repeat with it is one phase of a step.
#define WHOLE_STEP_SHARE 0.8

typedef enum {
    NO_CLAIM,
    CLAIM_OPTIMIZER,
    CLAIM_REPEATS,
    CLAIM_NAME,
    CLAIM_PROFILER_STEP,
} Claim;

static bool repeats(const RangeNode *node, int64_t times)
{
    return node->thread_count && node->durations->len >= times * node->thread_count;
}

// A run can stop in the middle of a step on each thread.
static bool repeat_together(const RangeNode *a, const RangeNode *b)
{
    int64_t difference = llabs((int64_t)a->durations->len - b->durations->len);
    return a->first_thread == b->first_thread && difference <= a->thread_count && repeats(a, 3) &&
           repeats(b, 3);
}

// The program did not choose these ranges, so that they repeat says nothing.
static bool is_automatic(const RangeNode *node)
{
    static const char *const prefixes[] = {PYTHON_FUNCTION_DOMAIN ":", PYTHON_GC_DOMAIN ":",
                                           PYTORCH_DOMAIN ":"};
    for (size_t i = 0; node->pattern && i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(node->pattern, prefixes[i]))
            return true;
    }
    return node->pattern && range_is_of_library(&(Range){.label = node->pattern});
}

// A loader's workers have ranges that repeat too.
static bool is_of_idle_process(const RangeTree *tree, const RangeNode *node)
{
    GHashTable *working = tree->working_processes;
    return g_hash_table_size(working) && !node->gpu_time &&
           !g_hash_table_contains(working, GSIZE_TO_POINTER(process_of(node->first_thread))) &&
           !g_hash_table_contains(working, GSIZE_TO_POINTER(process_of(node->last_thread)));
}

static Claim claim_of(const RangeNode *node, const GRegex *step_name)
{
    if (repeats(node, 1) && g_str_has_prefix(node->pattern, "ProfilerStep#"))
        return CLAIM_PROFILER_STEP;
    if (repeats(node, 2) && g_regex_match(step_name, node->pattern, 0, NULL))
        return CLAIM_NAME;
    if (is_automatic(node))
        return repeats(node, 3) && g_str_has_prefix(node->pattern, OPTIMIZER_STEP) ? CLAIM_OPTIMIZER
                                                                                   : NO_CLAIM;
    // A framework's operators repeat too.
    if (!repeats(node, 3) || strstr(node->pattern, "::"))
        return NO_CLAIM;
    for (const RangeNode *outer = node->parent; outer; outer = outer->parent) {
        if (repeats(outer, 3) && !is_automatic(outer))
            return NO_CLAIM;
    }
    return CLAIM_REPEATS;
}

static int compare_weights(const RangeNode *a, const RangeNode *b)
{
    ORDER_BY(a->gpu_time > 0, b->gpu_time > 0);
    ORDER_BY(a->cpu_time / a->thread_count, b->cpu_time / b->thread_count);
    return 0;
}

static RangeNode *choose_node(const RangeTree *tree, Claim *best_claim)
{
    g_autoptr(GRegex) step_name = g_regex_new(STEP_NAME, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    RangeNode *best = NULL;
    for (size_t i = 0; i < tree->nodes->len; i++) {
        RangeNode *node = tree->nodes->pdata[i];
        Claim claim = is_of_idle_process(tree, node) ? NO_CLAIM : claim_of(node, step_name);
        if (claim > *best_claim ||
            (best && claim == *best_claim && compare_weights(node, best) > 0)) {
            best = node;
            *best_claim = claim;
        }
    }
    // A "step" that happens once in each of some outer range is the optimizer's.
    while (best && *best_claim == CLAIM_NAME && repeat_together(best, best->parent))
        best = best->parent;
    return best;
}

// The ranges that make up one step, in their order.
static GPtrArray *find_phases(RangeNode *node, Claim claim)
{
    GPtrArray *phases = g_ptr_array_new();
    double time = 0;
    for (size_t i = 0; i < node->parent->children->len; i++) {
        RangeNode *sibling = node->parent->children->pdata[i];
        if (sibling == node || (repeat_together(node, sibling) && !is_automatic(sibling))) {
            g_ptr_array_add(phases, sibling);
            time += (double)sibling->cpu_time;
        }
    }
    if (claim == CLAIM_PROFILER_STEP || claim == CLAIM_OPTIMIZER ||
        (double)node->cpu_time >= WHOLE_STEP_SHARE * time) {
        g_ptr_array_set_size(phases, 0);
        g_ptr_array_add(phases, node);
    }
    return phases;
}

// A step runs from the start of its first phase to the end of its last.
static GArray *list_steps(const RangeTree *tree, const GPtrArray *phases)
{
    const Ranges *ranges = query_ranges(tree->query);
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(Step));
    const Range *first = NULL;
    for (size_t i = 0; i < ranges->count; i++) {
        const Range *range = &ranges->all[i];
        if (tree->instances[i] == phases->pdata[0])
            first = range;
        if (tree->instances[i] != phases->pdata[phases->len - 1] || !first)
            continue;
        Step step = {{first->span.start, range->span.end}, range->thread, range->number};
        if (first->thread == range->thread && !range->never_ended)
            g_array_append_val(steps, step);
        first = NULL;
    }
    return steps;
}

// All of a training step lies between the ends of two of the optimizer's.
static void stretch_to_previous(GArray *steps)
{
    size_t count = 0;
    Step previous = {0};
    for (size_t i = 0; i < steps->len; i++) {
        Step step = g_array_index(steps, Step, i);
        if (i && previous.thread == step.thread && previous.span.end <= step.span.end)
            g_array_index(steps, Step, count++) =
                (Step){{previous.span.end, step.span.end}, step.thread, step.number};
        previous = step;
    }
    g_array_set_size(steps, count);
}

static GArray *durations_of(const GArray *steps)
{
    GArray *durations = g_array_sized_new(FALSE, FALSE, sizeof(int64_t), steps->len);
    for (size_t i = 0; i < steps->len; i++) {
        int64_t duration = span_length(g_array_index(steps, Step, i).span);
        g_array_append_val(durations, duration);
    }
    return durations;
}

static void drop_warm_up(Steps *steps, const GArray *all)
{
    g_autoptr(GArray) durations = durations_of(all);
    double limit = WARM_UP_FACTOR * values_median(durations);
    bool is_warming_up = false;
    for (size_t i = 0; i < all->len; i++) {
        const Step *step = &g_array_index(all, Step, i);
        bool starts_thread = i == 0 || step[-1].thread != step->thread;
        steps->thread_count += starts_thread;
        is_warming_up = (is_warming_up || starts_thread) && (double)span_length(step->span) > limit;
        if (is_warming_up) {
            steps->warm_up_count++;
            total_add(&steps->warm_up_time, span_length(step->span));
        } else {
            g_array_append_vals(steps->steady, step, 1);
        }
    }
}

Steps *steps_find(const RangeTree *tree)
{
    Claim claim = NO_CLAIM;
    RangeNode *node = choose_node(tree, &claim);
    if (!node)
        return NULL;
    g_autoptr(GPtrArray) phases = find_phases(node, claim);
    g_autoptr(GArray) all = list_steps(tree, phases);
    if (claim == CLAIM_OPTIMIZER)
        stretch_to_previous(all);
    if (!all->len)
        return NULL;

    Steps *steps = g_new0(Steps, 1);
    steps->first_range = ((RangeNode *)phases->pdata[0])->name;
    steps->last_range = ((RangeNode *)phases->pdata[phases->len - 1])->name;
    steps->lie_between = claim == CLAIM_OPTIMIZER;
    steps->are_named = claim != CLAIM_REPEATS;
    steps->all = g_array_ref(all);
    steps->steady = g_array_new(FALSE, FALSE, sizeof(Step));
    drop_warm_up(steps, all);
    g_autoptr(GArray) durations = durations_of(steps->steady);
    size_t last = durations->len - 1;
    steps->median = values_median(durations);
    steps->tenth = values_at_rank(durations, durations->len / 10);
    steps->ninetieth = values_at_rank(durations, last - durations->len / 10);
    steps->slowest = values_at_rank(durations, last);
    return steps;
}

Span steps_steady_time(const Steps *steps)
{
    Span time = NO_TIME;
    for (size_t i = 0; steps && i < steps->steady->len; i++)
        span_extend(&time, g_array_index(steps->steady, Step, i).span);
    return time.start < time.end ? time : ALL_TIME;
}

void steps_free(Steps *steps)
{
    g_array_unref(steps->all);
    g_array_unref(steps->steady);
    g_free(steps);
}
