// The metrics that are known by name, and the other ways to spell them.
#pragma once

#include "common/error.h"
#include "report/compute/builtin_metrics.h"
#include "report/compute/hardware_metrics.h"

// A MetricId is a BuiltinMetric or one of these. A report numbers its other metrics after them.
typedef int MetricId;
enum {
    HARDWARE_BEFORE_FIRST = BUILTIN_METRIC_COUNT - 1,
#define X(id, ...) HARDWARE_##id,
    HARDWARE_METRICS(X)
#undef X
    KNOWN_METRIC_COUNT,
    NO_METRIC = -1,
    // Both runs of stall reasons are in the order of STALL_REASONS.
    FIRST_SAMPLED = HARDWARE_SAMPLED_MEMORY,
    FIRST_STALL = HARDWARE_STALL_MEMORY,
    STALL_COUNT = FIRST_STALL - FIRST_SAMPLED,
};

typedef struct {
    const char *name;
    const char *unit;
    const char *description;
    BuiltinScope scope;
    const char *nearest; // For a hardware metric: what the built-in device has instead, or NULL.
} MetricInfo;

extern const MetricInfo known_metrics[KNOWN_METRIC_COUNT];

MetricId metric_find(const char *name);
// What stands for a PTX metric on a GPU, where SASS runs; or NO_METRIC.
MetricId metric_counterpart(MetricId metric);
// Whether its values add up, over instructions or over launches.
bool metric_is_additive(const char *name);

typedef struct {
    const char *name;
    const char *metric;
} MetricAlias;
// Both end with a NULL name. In the first, both parts are prefixes.
extern const MetricAlias metric_prefixes[], metric_short_names[];
// NVIDIA's name for a PPU name, and a copy of any other.
char *metric_unalias(const char *name);

typedef struct {
    char *shown; // As the user spelt it.
    char *name;
    bool is_from_short_name;
} ChosenMetric;

GPtrArray *chosen_metrics_new(void);
// Unless it is there already.
void chosen_metrics_add(GPtrArray *chosen, const char *shown, const char *name);
// On a GPU, a short name for a PTX metric stands for its counterpart.
void chosen_metrics_for_gpu(GPtrArray *chosen);
// Adds what `word` stands for: a name, an alias, a name with no suffix, or "regex:" and a pattern.
// `more` lists names beyond the known ones, and may be NULL. An error suggests near names.
bool metrics_choose(GPtrArray *chosen, const char *word, const GPtrArray *more, GError **error);
// The same for the words of --metrics, which may be NULL.
bool metrics_choose_all(GPtrArray *chosen, const GPtrArray *words, const GPtrArray *more,
                        GError **error);
