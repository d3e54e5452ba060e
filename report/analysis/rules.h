// The rules, and what they are given. docs/analyze.md says when each fires.
#pragma once

#include "common/figures.h"
#include "report/analysis/sweep.h"

// The share of a step that a finding needs, unless its rule says otherwise.
#define WORTH_A_CHANGE 0.05
// Less at stake than this, in all, is never worth a change.
#define LEAST_STAKE (INT64_C(1000) * 1000)

// What the reports hold.
typedef enum {
    HAS_GPU_WORK = 1 << 0,
    HAS_CALLS = 1 << 1,
    HAS_STEPS = 1 << 2, // Enough to tell an outlier.
    HAS_LOADER = 1 << 3,
    HAS_RANKS = 1 << 4, // Two or more, with collectives.
    HAS_CLOCKS = 1 << 5,
    HAS_STACKS = 1 << 6,
} Data;

// What the rules that span ranks need of a lane, once its report is closed.
typedef struct {
    Lane lane;
    Span worst_communication;
    const char *communication_range;
    GPtrArray *communication_stack;
    // Where its leading thread was at the end.
    Span last_span;
    const char *last_range;
    GPtrArray *last_stack;
    size_t report_index;
    const char *source; // Its file, or the one that it was merged from.
} LaneRecord;

struct AnalysisState {
    AnalysisOptions options;
    GStringChunk *texts;
    unsigned data; // Data
    size_t report_count;
    GHashTable *ranges, *kernels; // Series, over all lanes.
};

typedef struct Rule Rule;

typedef struct {
    Analysis *analysis;
    const Rule *rule;
    // The rest are only for the rules of one lane.
    const Sweep *sweep;
    Lane *lane;
    const Ledger *ledger; // Of the typical steps, as are these two.
    Split split;
    int64_t step_count;
    int64_t explained_idle; // By the findings so far.
} Inquiry;

typedef void RuleCheck(Inquiry *inquiry);

struct Rule {
    const char *name, *alias; // The second is NVIDIA's.
    const char *summary;
    unsigned needs; // Data
    RuleCheck *check_lane, *check_job;
};

// Ends with a NULL name.
extern const Rule analysis_rules[];

RuleCheck check_input_starvation, check_tiny_kernels, check_needless_syncs, check_pageable_copies,
    check_allocator_churn, check_copy_overlap, check_throttling, check_outlier_steps, check_gaps,
    check_time_util, check_stragglers, check_communication_overlap, check_missing_collective;

void rules_check_lane(Analysis *analysis, const Sweep *sweep);
void rules_check_job(Analysis *analysis);
bool rule_has_found(const Analysis *analysis, const Rule *rule);

// `time` is at stake in all the lane's steady steps. The finding joins the analysis.
Finding *finding_add(Inquiry *inquiry, const Lane *lane, double time, const char *cause,
                     const char *title, const char *advice);
void finding_delete(Finding *finding);
const char *inquiry_text(const Inquiry *inquiry, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define finding_say(inquiry, finding, ...)                                                         \
    g_ptr_array_add((finding)->evidence, (char *)inquiry_text(inquiry, __VA_ARGS__))
void finding_measure(Finding *finding, const char *key, double value);
// Sets its range and stack.
void finding_locate(const Inquiry *inquiry, Finding *finding, Culprit culprit);

// "a step", or "in all" where there are none.
const char *lane_period(const Lane *lane);
// "forward > aten::item", or "".
const char *culprit_range(const Inquiry *inquiry, Culprit culprit);
// Appends frames, the innermost first. With no stack, Python's traced functions stand in.
void frames_append(GPtrArray *frames, GStringChunk *texts, const StackNode *stack,
                   const Place *place);
