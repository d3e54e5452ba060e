#include "acompute/gate.h"

#include "acompute/compare_page.h"
#include "acompute/print.h"
#include "report/compute/amounts.h"
#include "report/compute/format.h"

#include <math.h>

enum {
    MAX_TOLD_DOUBTS = 10
};

typedef struct {
    unsigned crossed, doubts;
    const Condition *last_doubted; // One kernel is example enough.
    unsigned judged;               // For the present text of --fail-if.
} Verdict;

static void clear_condition(void *data)
{
    g_free(((Condition *)data)->metric);
}

GArray *gate_conditions(const GPtrArray *texts, const GPtrArray *names, bool is_gpu, GError **error)
{
    g_autoptr(GArray) conditions = g_array_new(FALSE, FALSE, sizeof(Condition));
    g_array_set_clear_func(conditions, clear_condition);
    for (unsigned i = 0; texts && i < texts->len; i++) {
        g_auto(Threshold) threshold = {0};
        g_autoptr(GPtrArray) chosen = chosen_metrics_new();
        if (!threshold_parse(&threshold, texts->pdata[i], error) ||
            !metrics_choose(chosen, threshold.word, names, error)) {
            g_prefix_error(error, "--fail-if: ");
            return NULL;
        }
        if (is_gpu)
            chosen_metrics_for_gpu(chosen);
        for (unsigned j = 0; j < chosen->len; j++) {
            const char *name = ((ChosenMetric *)chosen->pdata[j])->name;
            if (chosen->len > 1 && metric_find(name) == METRIC_CPU_TIME)
                continue;
            Condition condition = {texts->pdata[i], threshold, g_strdup(name), chosen->len > 1};
            condition.threshold.word = NULL;
            g_array_append_val(conditions, condition);
        }
    }
    return g_steal_pointer(&conditions);
}

static G_GNUC_PRINTF(2, 3) void doubt(Verdict *verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (verdict->doubts++ < MAX_TOLD_DOUBTS)
        print_whole(stderr, "acu: cannot judge: %s", text);
}

static Amount amount_exact(double value)
{
    Amount amount = amount_count(value);
    if (value != round(value))
        g_ascii_formatd(amount.text, sizeof amount.text, "%.6g", value);
    return amount;
}

static void judge_pair(const Comparison *comparison, const Condition *condition, const Pair *pair,
                       ThresholdKind kind, Verdict *verdict)
{
    Movement movement = comparison_move(comparison, pair, condition->metric);
    if (isnan(movement.new) || (kind != THRESHOLD_LEVEL && isnan(movement.old))) {
        bool is_wanted = !condition->is_optional || !isnan(movement.old) || !isnan(movement.new);
        if (is_wanted && verdict->last_doubted != condition)
            doubt(verdict, "%s of %s is unavailable: %s", condition->metric, pair_label(pair),
                  movement.why_not ? movement.why_not : "it is not a number");
        verdict->last_doubted = is_wanted ? condition : verdict->last_doubted;
        return;
    }
    verdict->judged++;
    if (!threshold_is_crossed(&condition->threshold, kind, movement))
        return;
    verdict->crossed++;
    g_autofree char *change = describe_change(movement);
    if (!*change)
        print_whole(stderr, "acu: FAILED %s: %s: %s is %s", condition->text, pair_label(pair),
                    condition->metric, amount_exact(movement.new).text);
    else
        print_whole(stderr, "acu: FAILED %s: %s: %s went from %s to %s%s%s", condition->text,
                    pair_label(pair), condition->metric, amount_exact(movement.old).text,
                    amount_exact(movement.new).text, movement.old ? ", " : "",
                    movement.old ? change : "");
}

static bool is_rotated(const Side *side)
{
    return g_strcmp0(compute_report_fact(side->report, FACT_REPLAY_MODE), MODE_ROTATE) == 0;
}

// A kernel with no partner has no change of its own, so it counts through the total. That way
// neither renaming a kernel nor adding one gets past the gate.
static void judge(const Comparison *comparison, const Condition *condition, Verdict *verdict)
{
    if (metric_has_total(condition->metric) && !comparison->is_per_launch &&
        (is_rotated(comparison->old) || is_rotated(comparison->new))) {
        doubt(verdict, "a rotation has no total of %s; pass --per-launch", condition->metric);
        return;
    }
    ThresholdKind kind =
        threshold_kind(&condition->threshold, comparison_unit(comparison, condition->metric));
    for (unsigned i = 0; i < comparison->pairs->len; i++) {
        const Pair *pair = &g_array_index(comparison->pairs, Pair, i);
        if (pair->new && (pair->old || kind == THRESHOLD_LEVEL))
            judge_pair(comparison, condition, pair, kind, verdict);
    }
    if (kind != THRESHOLD_LEVEL && comparison->matched < comparison->pairs->len &&
        metric_has_total(condition->metric))
        judge_pair(comparison, condition, &(Pair){0}, kind, verdict);
}

// Counts that stop short look like an improvement.
static void check_whole(const Side *side, const char *which, Verdict *verdict)
{
    const char *status = compute_report_fact(side->report, FACT_EXIT_STATUS);
    if (g_strcmp0(compute_report_fact(side->report, FACT_STATE), STATE_COMPLETE) != 0)
        doubt(verdict, "the %s report is incomplete", which);
    else if (status && !g_str_equal(status, "0"))
        doubt(verdict, "the %s report's run ended with status %s", which, status);
    else if (side->summary->incomplete_count)
        doubt(verdict, "the %s report has launches with incomplete counts", which);
}

int gate_judge(const Comparison *comparison, const GArray *conditions)
{
    if (!conditions->len)
        return 0;
    Verdict verdict = {0};
    check_whole(comparison->old, "old", &verdict);
    check_whole(comparison->new, "new", &verdict);
    const Condition *all = (const Condition *)(void *)conditions->data;
    for (unsigned i = 0; i < conditions->len; i++) {
        judge(comparison, &all[i], &verdict);
        if (i + 1 < conditions->len && all[i + 1].text == all[i].text)
            continue;
        if (!verdict.judged && !verdict.doubts)
            doubt(&verdict, "no kernel has a value for %s in both reports", all[i].text);
        verdict.judged = 0;
    }
    if (!verdict.crossed && !verdict.doubts)
        say("passed: no threshold was crossed");
    return verdict.crossed ? GATE_CROSSED : verdict.doubts ? GATE_UNJUDGED : 0;
}
