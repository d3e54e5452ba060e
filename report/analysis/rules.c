#include "report/analysis/rules.h"

#include "report/stats/call_sites.h"
#include "report/stats/names.h"

#include <string.h>

enum {
    MAX_FRAMES = 32
};

// ppu_time_util takes what the rules before it left, and poor_overlap what stragglers did.
const Rule analysis_rules[] = {
    {"input_starvation", NULL, "The GPU waits for data to be loaded", HAS_LOADER,
     check_input_starvation},
    {"tiny_kernels", NULL, "Kernels end sooner than the next can be launched",
     HAS_GPU_WORK | HAS_CALLS, check_tiny_kernels},
    {"needless_syncs", "cuda_api_sync", "The host waits for the GPU, which then runs dry",
     HAS_GPU_WORK | HAS_CALLS, check_needless_syncs},
    {"pageable_copies", "cuda_memcpy_async", "Pageable or synchronous copies hold up both sides",
     HAS_GPU_WORK | HAS_CALLS, check_pageable_copies},
    {"allocator_churn", NULL, "Memory is allocated and freed in every step",
     HAS_GPU_WORK | HAS_CALLS, check_allocator_churn},
    {"throttling", NULL, "Power or heat holds the GPU's clock down", HAS_GPU_WORK | HAS_CLOCKS,
     check_throttling},
    {"outlier_steps", NULL, "A few steps take far longer than the rest", HAS_STEPS,
     check_outlier_steps},
    {"ppu_gaps", "gpu_gaps", "Long idle gaps with any other cause", HAS_GPU_WORK, check_gaps},
    {"ppu_time_util", "gpu_time_util", "Much idle time that no other finding explains",
     HAS_GPU_WORK, check_time_util},
    {"stragglers", NULL, "Ranks wait in collectives for one that comes late", HAS_RANKS, NULL,
     check_stragglers},
    {"poor_overlap", NULL, "Collectives or copies run with no compute beside them", HAS_GPU_WORK,
     check_copy_overlap, check_communication_overlap},
    {"missing_collective", NULL, "Ranks hang in a collective that another never entered", HAS_RANKS,
     NULL, check_missing_collective},
    {NULL},
};

// The first that is lacking is named.
static const struct {
    Data data;
    const char *reason;
} remedies[] = {
    {HAS_GPU_WORK, "there is no GPU work; record with -t hggc"},
    {HAS_CALLS, "there are no CUDA calls; record with --hggc-trace-set default-set"},
    {HAS_STEPS, "there are under 5 steps; record more, or name their range with --step-range"},
    {HAS_LOADER, "nothing marks data loading; put it in a range named 'data', or for a DataLoader "
                 "record with --pytorch autograd-hgtx"},
    {HAS_RANKS, "there are not two ranks with collectives; give every rank's report, recorded with "
                "-t hggc,hgtx,pccl"},
    {HAS_CLOCKS, "there are no GPU metrics; record with --ppu-metrics-device all"},
};

const char *inquiry_text(const Inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(inquiry->analysis->state->texts, text);
}

const char *lane_period(const Lane *lane)
{
    return lane->step_source ? "a step" : "in all";
}

Finding *finding_add(Inquiry *inquiry, const Lane *lane, double time, const char *cause,
                     const char *title, const char *advice)
{
    double whole = (double)split_total(&lane->split);
    time = CLAMP(time, 0, (double)TIME_LIMIT);
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){
        .rule = inquiry->rule->name,
        .title = title,
        .advice = advice,
        .cause = cause,
        .time = (int64_t)time,
        .time_per_step = (int64_t)time / lane->steady_count,
        .share = time < whole ? time / whole : 1,
        .lanes = g_ptr_array_new(),
        .evidence = g_ptr_array_new(),
        .measures = g_array_new(FALSE, FALSE, sizeof(Measure)),
        .range = "",
        .stack = g_ptr_array_new(),
    };
    g_ptr_array_add(finding->lanes, (Lane *)lane);
    g_ptr_array_add(inquiry->analysis->findings, finding);
    return finding;
}

void finding_delete(Finding *finding)
{
    g_ptr_array_unref(finding->lanes);
    g_ptr_array_unref(finding->evidence);
    g_array_unref(finding->measures);
    g_ptr_array_unref(finding->stack);
    g_free(finding);
}

void finding_measure(Finding *finding, const char *key, double value)
{
    g_array_append_vals(finding->measures, &(Measure){key, value}, 1);
}

static bool is_of_installed_python(const StackNode *node)
{
    return node->is_python && stack_node_owner(node) != CODE_OF_SCRIPT;
}

static bool has_own_python(const StackNode *node)
{
    while (node && (!node->is_python || is_of_installed_python(node)))
        node = node->caller;
    return node;
}

void frames_append(GPtrArray *frames, GStringChunk *texts, const StackNode *stack,
                   const Place *place)
{
    // Between the innermost frame and the program's own lies mostly a framework's dispatch.
    bool skips_installed = has_own_python(stack);
    for (const StackNode *node = stack; node && frames->len < MAX_FRAMES; node = node->caller) {
        if (skips_installed && node != stack && is_of_installed_python(node))
            continue;
        g_autofree char *name = name_shorten_function(node->function->name);
        g_autoptr(GString) text = g_string_new(NULL);
        stack_node_describe(node, name, true, text);
        g_ptr_array_add(frames, g_string_chunk_insert_const(texts, text->str));
    }
    for (; !stack && place && place->meaning && frames->len < MAX_FRAMES; place = place->outer) {
        if (place->meaning->traits & TRAIT_FUNCTION)
            g_ptr_array_add(frames, (char *)place->meaning->text);
    }
}

const char *culprit_range(const Inquiry *inquiry, Culprit culprit)
{
    if (!culprit.place)
        return "";
    if (!culprit.operator_name || !*culprit.place->phase)
        return culprit.place->label;
    return inquiry_text(inquiry, "%s > %s", culprit.place->phase, culprit.operator_name);
}

void finding_locate(const Inquiry *inquiry, Finding *finding, Culprit culprit)
{
    finding->range = culprit_range(inquiry, culprit);
    frames_append(finding->stack, inquiry->analysis->state->texts, culprit.stack, culprit.place);
}

// One that several lanes have is told once, of the lane where most is at stake.
static void join_findings(GPtrArray *findings, size_t first_new)
{
    for (size_t i = findings->len; i-- > first_new;) {
        for (size_t j = 0; j < i; j++) {
            Finding *new = findings->pdata[i], *old = findings->pdata[j];
            if (new->rule != old->rule || g_strcmp0(new->cause, old->cause) != 0)
                continue;
            Finding *worse = new->share > old->share ? new : old,
                    *lesser = worse == new ? old : new;
            g_ptr_array_extend(worse->lanes, lesser->lanes, NULL, NULL);
            findings->pdata[j] = worse;
            findings->pdata[i] = lesser;
            g_ptr_array_remove_index(findings, i);
            break;
        }
    }
}

void rules_check_lane(Analysis *analysis, const Sweep *sweep)
{
    Inquiry inquiry = {analysis, NULL, sweep, sweep->lane, &sweep->ledgers[STEP_TYPICAL]};
    for (size_t i = 0; i < sweep->lane->steps->len; i++) {
        const LaneStep *step = &g_array_index(sweep->lane->steps, LaneStep, i);
        if (step->kind == STEP_TYPICAL) {
            split_add(&inquiry.split, &step->split);
            inquiry.step_count++;
        }
    }
    size_t first_new = analysis->findings->len;
    for (inquiry.rule = analysis_rules; inquiry.step_count && inquiry.rule->name; inquiry.rule++) {
        if (inquiry.rule->check_lane &&
            (sweep->source->gpu || !(inquiry.rule->needs & HAS_GPU_WORK)))
            inquiry.rule->check_lane(&inquiry);
    }
    join_findings(analysis->findings, first_new);
}

bool rule_has_found(const Analysis *analysis, const Rule *rule)
{
    for (size_t i = 0; i < analysis->findings->len; i++) {
        if (((Finding *)analysis->findings->pdata[i])->rule == rule->name)
            return true;
    }
    return false;
}

static void note_if_unchecked(Analysis *analysis, const Rule *rule)
{
    for (size_t i = 0; i < G_N_ELEMENTS(remedies) && !rule_has_found(analysis, rule); i++) {
        if (rule->needs & remedies[i].data & ~analysis->state->data) {
            g_array_append_vals(analysis->unchecked, &(Unchecked){rule->name, remedies[i].reason},
                                1);
            return;
        }
    }
}

static int compare_findings(const void *left, const void *right)
{
    const Finding *a = *(Finding *const *)left, *b = *(Finding *const *)right;
    ORDER_BY(b->precedence, a->precedence);
    ORDER_BY(b->share, a->share);
    return 0;
}

void rules_check_job(Analysis *analysis)
{
    for (Inquiry inquiry = {analysis, analysis_rules}; inquiry.rule->name; inquiry.rule++) {
        if (inquiry.rule->check_job)
            inquiry.rule->check_job(&inquiry);
        note_if_unchecked(analysis, inquiry.rule);
    }
    for (size_t i = 0; i < analysis->findings->len; i++) {
        Finding *finding = analysis->findings->pdata[i];
        finding->precedence = MAX(finding->precedence, finding->share);
    }
    g_ptr_array_sort(analysis->findings, compare_findings);
}
