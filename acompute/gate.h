// Judges a comparison by the conditions of --fail-if.
#pragma once

#include "report/compute/threshold.h"

// Exit statuses.
enum {
    GATE_CROSSED = 3,
    GATE_UNJUDGED = 4,
};

// A condition on one metric.
typedef struct {
    const char *text; // As typed.
    Threshold threshold;
    char *metric;
    bool is_optional; // One of a pattern's: it is passed over where neither report has a value.
} Condition;

// `texts` must outlive the result, which holds Condition. `names` are the reports' metrics.
GArray *gate_conditions(const GPtrArray *texts, const GPtrArray *names, bool is_gpu,
                        GError **error);
// Says what it finds on stderr, and returns the exit status.
int gate_judge(const Comparison *comparison, const GArray *conditions);
