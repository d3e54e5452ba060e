// What a rule is given, and how it answers.
#pragma once

#include "report/compute/amounts.h"
#include "report/compute/demand.h"
#include "report/compute/rules.h"

#include <math.h>

struct Inquiry {
    const Rule *rule;
    const Launch *launch;
    const Instruction *first, *end; // Those that ran.
    unsigned place_count;
    Demand demand;
    GPtrArray *advice;
};

// These rely on a variable called `inquiry`.
#define NUMBER(id) launch_number(inquiry->launch, METRIC_##id)
#define NEEDS(...) inquiry_needs(inquiry, (const MetricId[]){__VA_ARGS__, NO_METRIC})

// Unless the launch has them all, these say that the rule could not check, and return false.
bool inquiry_needs(Inquiry *inquiry, const MetricId *metrics);
bool inquiry_needs_instructions(Inquiry *inquiry, MetricId metric);

// The result may be filled in further. `culprit` may be NULL.
Advice *inquiry_answer(Inquiry *inquiry, AdviceKind kind, const char *title,
                       const Instruction *culprit, const char *evidence, ...) G_GNUC_PRINTF(5, 6);
void advice_suggest(Advice *advice, double gain, const char *remedy, ...) G_GNUC_PRINTF(3, 4);

// What one source line's instructions add up to.
typedef struct {
    double amount;            // What is blamed on the line.
    double ideal, requests;   // For the rule's own use.
    const Instruction *worst; // The one with most to answer for.
    double worst_amount;
} Blame;

// One for each line that ran. The caller frees it.
Blame *blames_new(const Inquiry *inquiry);
Blame *blames_add(Blame *blames, const Instruction *instruction, double amount);
// Moves the few worst lines to the front, and returns how many of those have at least `least`.
unsigned blames_rank(const Inquiry *inquiry, Blame *blames, double least);

static inline bool is_sass(const Instruction *instruction)
{
    return g_str_equal(instruction->language, "SASS");
}

void rule_bound(Inquiry *inquiry);
void rule_stalls(Inquiry *inquiry);
void rule_roofline(Inquiry *inquiry);
void rule_uncoalesced(Inquiry *inquiry);
void rule_bank_conflicts(Inquiry *inquiry);
void rule_atomic_contention(Inquiry *inquiry);
void rule_spills(Inquiry *inquiry);
void rule_local_arrays(Inquiry *inquiry);
void rule_divergence(Inquiry *inquiry);
void rule_partial_warps(Inquiry *inquiry);
void rule_double_precision(Inquiry *inquiry);
void rule_idle_tensor_cores(Inquiry *inquiry);
void rule_occupancy(Inquiry *inquiry);
void rule_small_grid(Inquiry *inquiry);
void rule_tail_wave(Inquiry *inquiry);
