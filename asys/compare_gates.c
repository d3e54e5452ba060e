// The conditions of `asys compare --fail-if`.
#include "asys/compare.h"

#include "asys/analyze.h"
#include "common/figures.h"
#include "common/table_text.h"

#include <string.h>

#define EXAMPLES "as in 'step>+5%%', 'idle>+2ms' or 'kernel:*gemm*>+10%%'; quote it in a shell"
#define RANGE_PREFIX "range:"
#define KERNEL_PREFIX "kernel:"

static const struct {
    const char *suffix;
    double nanoseconds;
} units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};

static void clear_gate(void *data)
{
    Gate *gate = data;
    g_free(gate->text);
    threshold_clear(&gate->threshold);
}

static const Change *find_total(const Difference *difference, const char *word)
{
    for (Use use = 0; use < USE_COUNT; use++) {
        if (g_str_equal(word, use_names[use].key))
            return &difference->uses[use];
    }
    return g_str_equal(word, "step")   ? &difference->median
           : g_str_equal(word, "mean") ? &difference->mean
           : g_str_equal(word, "idle") ? &difference->idle
                                       : NULL;
}

bool gates_parse(GArray **gates, const char *text, GError **error)
{
    if (!*gates) {
        *gates = g_array_new(FALSE, TRUE, sizeof(Gate));
        g_array_set_clear_func(*gates, clear_gate);
    }
    g_array_set_size(*gates, (*gates)->len + 1);
    Gate *gate = &g_array_index(*gates, Gate, (*gates)->len - 1);
    gate->text = g_strstrip(g_strdup(text));
    g_autofree char *bare = g_strdup(gate->text);
    double unit = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(units) && !unit; i++) {
        if (g_str_has_suffix(bare, units[i].suffix)) {
            bare[strlen(bare) - strlen(units[i].suffix)] = '\0';
            unit = units[i].nanoseconds;
        }
    }
    Threshold *threshold = &gate->threshold;
    if (!threshold_parse(threshold, bare, NULL) || (threshold->has_percent && unit) ||
        (!threshold->has_percent && !unit && threshold->limit != 0))
        return fail_usage(
            error, "'%s' is not a name, > or <, and a time or a percentage, " EXAMPLES, text);
    threshold->limit *= unit ? unit : 1;
    const char *word = threshold->word;
    if (!g_str_has_prefix(word, RANGE_PREFIX) && !g_str_has_prefix(word, KERNEL_PREFIX) &&
        !find_total(&(Difference){0}, word))
        return fail_usage(error,
                          "'%s' is not step, mean, compute, communication, copy, idle, "
                          "a cause of idling, range:NAME or kernel:NAME",
                          word);
    return true;
}

static void judge_change(const Gate *gate, const Change *change, GateOutcome *outcome)
{
    ThresholdKind kind = threshold_kind(&gate->threshold, "ns");
    if (!threshold_is_crossed(&gate->threshold, kind, (Movement){change->old, change->new}))
        return;
    bool is_noise = kind != THRESHOLD_LEVEL && change->verdict == WITHIN_NOISE;
    g_autofree char *amount = describe_time_change(change);
    g_autofree char *name = text_printable(range_or_none(change->name));
    g_ptr_array_add(is_noise ? outcome->remarks : outcome->crossed,
                    g_strdup_printf("%s '%s': %s went from %s to %s, %s%s%s",
                                    is_noise ? "passed" : "failed", gate->text, name,
                                    figure_time(change->old).text, figure_time(change->new).text,
                                    amount, is_noise ? ", but the noise is " : "",
                                    is_noise ? figure_time(change->noise).text : ""));
}

static void judge_matches(const Gate *gate, const GArray *changes, GateOutcome *outcome)
{
    const char *pattern = strchr(gate->threshold.word, ':') + 1;
    bool has_match = false;
    for (size_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        g_autofree char *name = text_printable(change->name);
        if (g_pattern_match_simple(pattern, name)) {
            judge_change(gate, change, outcome);
            has_match = true;
        }
    }
    if (!has_match)
        g_ptr_array_add(
            outcome->unjudged,
            g_strdup_printf("cannot judge '%s': neither run has one of that name", gate->text));
}

GateOutcome gates_judge(const GArray *gates, const Difference *difference)
{
    GateOutcome outcome = {g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; gates && i < gates->len; i++) {
        const Gate *gate = &g_array_index(gates, Gate, i);
        const char *word = gate->threshold.word;
        if (g_str_has_prefix(word, RANGE_PREFIX))
            judge_matches(gate, difference->ranges, &outcome);
        else if (g_str_has_prefix(word, KERNEL_PREFIX))
            judge_matches(gate, difference->kernels, &outcome);
        else
            judge_change(gate, find_total(difference, word), &outcome);
    }
    if (gates && (difference->old->is_incomplete || difference->new->is_incomplete))
        g_ptr_array_add(outcome.unjudged, g_strdup("cannot judge --fail-if: a run is incomplete"));
    return outcome;
}

void gate_outcome_clear(GateOutcome *outcome)
{
    g_ptr_array_unref(outcome->crossed);
    g_ptr_array_unref(outcome->unjudged);
    g_ptr_array_unref(outcome->remarks);
}
