// The parts of `asys compare`.
#pragma once

#include "report/analysis/difference.h"
#include "report/compute/threshold.h"

#include <stdio.h>

// One condition of --fail-if.
typedef struct {
    char *text;
    Threshold threshold; // Its limit is in nanoseconds, or in percent.
} Gate;

// Appends to a GArray of Gate, which it makes if need be.
bool gates_parse(GArray **gates, const char *text, GError **error);

typedef struct {
    GPtrArray *crossed, *unjudged, *remarks; // Sentences.
} GateOutcome;

GateOutcome gates_judge(const GArray *gates, const Difference *difference);
void gate_outcome_clear(GateOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GateOutcome, gate_outcome_clear)

// "+1.20 ms (+3.1%)", newly allocated.
char *describe_time_change(const Change *change);
void difference_print_text(const Difference *difference, char *const *paths, size_t rows,
                           FILE *out);
void difference_print_json(const Difference *difference, const GateOutcome *outcome, FILE *out);
