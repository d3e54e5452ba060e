#include "report/analysis/difference.h"

#include "report/analysis/rules.h"
#include "report/stats/groups.h"

#include <math.h>
#include <string.h>

// The standard error of a median, over that of a mean; and a standard deviation, over the median
// absolute deviation. Both are for normal noise.
#define MEDIAN_ERROR 1.2533
#define DEVIATIONS 1.4826
// No part of a step is said to change by less than this share of the step.
#define SMALLEST_CHANGE 0.001

// A run's steady steps, from all its lanes.
typedef struct {
    const Analysis *analysis;
    GPtrArray *steps;
    // How many independent steps they are worth: ranks keep time with each other, and a slow spell
    // lasts several steps.
    double worth;
} Run;

typedef struct {
    double value, variance; // The second is the estimate's.
} Estimate;

typedef double Quantity(const LaneStep *step, Use use);

static double length_of(const LaneStep *step, Use use)
{
    return (double)span_length(step->span);
}

static double idle_of(const LaneStep *step, Use use)
{
    return (double)split_idle(&step->split);
}

static double use_of(const LaneStep *step, Use use)
{
    return (double)step->split.time[use];
}

static Estimate estimate_from_sums(const Run *run, double sum, double squares)
{
    double count = run->steps->len, mean = sum / count;
    return (Estimate){mean,
                      count > 1 ? fmax(squares - sum * mean, 0) / (count - 1) / run->worth : 0};
}

static Estimate estimate_mean(const Run *run, Quantity *quantity, Use use)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < run->steps->len; i++) {
        double value = quantity(run->steps->pdata[i], use);
        sum += value;
        squares += value * value;
    }
    return estimate_from_sums(run, sum, squares);
}

static double median_distance(const Run *run, double from)
{
    g_autoptr(GArray) distances = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < run->steps->len; i++) {
        int64_t distance = (int64_t)fabs(length_of(run->steps->pdata[i], 0) - from);
        g_array_append_val(distances, distance);
    }
    return values_median(distances);
}

static Estimate estimate_median(const Run *run)
{
    double median = median_distance(run, 0);
    double deviation = MEDIAN_ERROR * DEVIATIONS * median_distance(run, median);
    return (Estimate){median, deviation * deviation / run->worth};
}

static double autocorrelation(const Run *run)
{
    double mean = estimate_mean(run, length_of, 0).value, products = 0, squares = 0, previous = 0;
    for (size_t i = 0; i < run->steps->len; i++) {
        double distance = length_of(run->steps->pdata[i], 0) - mean;
        products += distance * previous;
        squares += distance * distance;
        previous = distance;
    }
    return squares > 0 ? fmax(products / squares, 0) : 0;
}

// A process with no GPU counts only if none has one.
static Run run_of(const Analysis *analysis)
{
    Run run = {analysis, g_ptr_array_new(), 1};
    double lanes = 0;
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        if (!analysis_counts_lane(analysis, lane))
            continue;
        lanes++;
        for (size_t j = 0; j < lane->steps->len; j++) {
            if (g_array_index(lane->steps, LaneStep, j).kind != STEP_WARM_UP)
                g_ptr_array_add(run.steps, &g_array_index(lane->steps, LaneStep, j));
        }
    }
    if (run.steps->len) {
        double count = run.steps->len / lanes, correlation = autocorrelation(&run);
        run.worth = fmax(count * (1 - correlation) / (1 + correlation), fmin(count, 3));
    }
    return run;
}

static void run_clear(Run *run)
{
    g_ptr_array_unref(run->steps);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

typedef struct {
    const Run *old, *new;
    double least_noise, smallest_change;
} Judge;

// Student's t for 95%, to within 2%.
static double student_t(double freedom)
{
    return 1.96 + (2.37 + (2.8 + 5.6 / freedom) / freedom) / freedom;
}

// Welch's test.
static Change judge_change(const Judge *judge, const char *name, Estimate old, Estimate new)
{
    double variance = old.variance + new.variance, chance = 0;
    if (variance > 0) {
        double freedom = variance * variance /
                         (old.variance * old.variance / fmax(judge->old->worth - 1, 1) +
                          new.variance *new.variance / fmax(judge->new->worth - 1, 1));
        chance = student_t(freedom) * sqrt(variance);
    }
    double noise = fmax(chance, fmax(judge->least_noise * old.value, judge->smallest_change));
    double change = new.value - old.value;
    return (Change){name, old.value, new.value, noise,
                    fabs(change) <= noise ? WITHIN_NOISE
                    : change > 0          ? SLOWER
                                          : FASTER};
}

static Change judge_quantity(const Judge *judge, const char *name, Quantity *quantity, Use use)
{
    return judge_change(judge, name, estimate_mean(judge->old, quantity, use),
                        estimate_mean(judge->new, quantity, use));
}

static Change judge_series(const Judge *judge, const char *name, const Series *const pair[2])
{
    const Series *old = pair[0] ? pair[0] : &(Series){0}, *new = pair[1] ? pair[1] : &(Series){0};
    double old_steps = judge->old->steps->len, new_steps = judge->new->steps->len;
    Change change = judge_change(
        judge, name, estimate_from_sums(judge->old, (double)split_total(&old->split), old->squares),
        estimate_from_sums(judge->new, (double)split_total(&new->split), new->squares));
    change.old_count = (double)old->count / old_steps;
    change.new_count = (double)new->count / new_steps;
    change.idle_change =
        (double)split_idle(&new->split) / new_steps - (double)split_idle(&old->split) / old_steps;
    return change;
}

static int compare_changes(const void *left, const void *right)
{
    const Change *a = left, *b = right;
    ORDER_BY(fabs(b->new - b->old), fabs(a->new - a->old));
    return strcmp(a->name, b->name);
}

static GArray *judge_tables(const Judge *judge, GHashTable *old, GHashTable *new)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    GHashTableIter iterator;
    const Series *series, **pair;
    for (int side = 0; side < 2; side++) {
        g_hash_table_iter_init(&iterator, side ? new : old);
        while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&series)) {
            if (!(pair = g_hash_table_lookup(pairs, series->name)))
                g_hash_table_insert(pairs, (char *)series->name, pair = g_new0(const Series *, 2));
            pair[side] = series;
        }
    }
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_hash_table_iter_init(&iterator, pairs);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, (gpointer *)&pair);) {
        Change change = judge_series(judge, name, pair);
        g_array_append_val(changes, change);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

bool difference_find(Difference *difference, const Analysis *old, const Analysis *new,
                     double least_noise, GError **error)
{
    g_auto(Run) old_run = run_of(old);
    g_auto(Run) new_run = run_of(new);
    if (!old_run.steps->len || !new_run.steps->len)
        return fail(error, "the %s run has no GPU work and no steps",
                    old_run.steps->len ? "new" : "old");
    bool old_has_steps = analysis_main_lane(old)->step_source;
    if (old_has_steps != (analysis_main_lane(new)->step_source != NULL))
        return fail(error, "only the %s run has steps; name their range with --step-range",
                    old_has_steps ? "old" : "new");

    Estimate old_median = estimate_median(&old_run);
    Judge judge = {&old_run, &new_run, least_noise, SMALLEST_CHANGE * old_median.value};
    *difference = (Difference){
        .old = old,
        .new = new,
        .knows_noise = old_run.worth > 1 && new_run.worth > 1,
        .median = judge_change(&judge, "step", old_median, estimate_median(&new_run)),
        .mean = judge_quantity(&judge, "mean", length_of, 0),
        .idle = judge_quantity(&judge, "idle", idle_of, 0),
        .ranges = judge_tables(&judge, old->state->ranges, new->state->ranges),
        .kernels = judge_tables(&judge, old->state->kernels, new->state->kernels),
    };
    difference->verdict = difference->median.verdict != WITHIN_NOISE ? difference->median.verdict
                                                                     : difference->mean.verdict;
    for (Use use = 0; use < USE_COUNT; use++)
        difference->uses[use] = judge_quantity(&judge, use_names[use].key, use_of, use);
    return true;
}

void difference_clear(Difference *difference)
{
    g_clear_pointer(&difference->ranges, g_array_unref);
    g_clear_pointer(&difference->kernels, g_array_unref);
}

static const Change *furthest(const Change *changes, size_t count, Verdict verdict)
{
    const Change *best = NULL;
    for (const Change *change = changes; change < changes + count; change++) {
        if (verdict != WITHIN_NOISE && change->verdict == verdict &&
            (!best || compare_changes(change, best) < 0))
            best = change;
    }
    return best;
}

const Change *difference_main_use(const Difference *difference)
{
    return furthest(difference->uses, USE_COUNT, difference->verdict);
}

const Change *difference_main_change(const Difference *difference, const GArray *changes)
{
    return changes->len ? furthest((const Change *)changes->data, changes->len, difference->verdict)
                        : NULL;
}
