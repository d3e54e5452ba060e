#include "report/analysis/arrivals.h"

#include <math.h>

#define END_TOLERANCE 2e6
#define CLOCK_DRIFT 50e-6

// One collective on all its ranks.
typedef struct {
    // With no sequence number, it is the `position`th of `of` with its name in its step.
    const char *group, *name;
    int64_t step, position, of;
    int64_t rank_count, shortest;
    double total;
    int64_t first_end; // On the first lane that has it.
    const Lane *first_lane;
    bool is_false; // Its parts did not end together.
} Match;

static guint hash_match(const void *key)
{
    const Match *match = key;
    return (g_str_hash(match->group) * 31 + (guint)match->step) * 1000003 + (guint)match->position;
}

static gboolean matches_equal(const void *left, const void *right)
{
    const Match *a = left, *b = right;
    return a->step == b->step && a->position == b->position && a->of == b->of &&
           g_str_equal(a->group, b->group) && g_str_equal(a->name, b->name);
}

static GHashTable *match_table_new(void)
{
    return g_hash_table_new_full(hash_match, matches_equal, g_free, NULL);
}

static Match *intern_match(GHashTable *table, Match key)
{
    Match *match = g_hash_table_lookup(table, &key);
    if (!match)
        g_hash_table_add(table, match = g_memdup2(&key, sizeof key));
    return match;
}

static const LaneStep *steady_step_of(const Lane *lane, const Collective *collective)
{
    const LaneStep *step =
        collective->step < 0 ? NULL : &g_array_index(lane->steps, LaneStep, collective->step);
    return step && step->kind != STEP_WARM_UP ? step : NULL;
}

// For each of the lane's collectives, its Match in `matches`, or NULL.
static GPtrArray *find_matches(GHashTable *matches, const Lane *lane)
{
    g_autoptr(GHashTable) counts = match_table_new();
    g_autofree int64_t *positions = g_new0(int64_t, lane->collectives->len);
    GPtrArray *found = g_ptr_array_new();
    for (size_t i = 0; i < lane->collectives->len; i++) {
        const Collective *collective = collective_at(lane, i);
        const LaneStep *step = steady_step_of(lane, collective);
        bool counts_here = step && !collective->is_unfinished && !is_between_two(collective);
        Match *count =
            counts_here
                ? intern_match(counts, (Match){collective->group, collective->name, step->number})
                : NULL;
        positions[i] = count ? count->rank_count++ : 0;
        g_ptr_array_add(found, count);
    }
    for (size_t i = 0; i < found->len; i++) {
        const Match *count = found->pdata[i];
        int64_t sequence = collective_at(lane, i)->sequence;
        if (count)
            found->pdata[i] = intern_match(
                matches, sequence >= 0 ? (Match){count->group, count->name, 0, sequence}
                                       : (Match){count->group, count->name, count->step,
                                                 positions[i], count->rank_count});
    }
    return found;
}

static int compare_offsets(const void *a, const void *b)
{
    ORDER_BY(*(const double *)a, *(const double *)b);
    return 0;
}

// How far the lane's clock is ahead of `other`'s: the difference in their ends that is commonest.
static double find_offset(const GPtrArray *found, const Lane *lane, const Lane *other)
{
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = 0; i < found->len; i++) {
        const Match *match = found->pdata[i];
        if (match && match->first_lane == other)
            g_array_append_vals(
                array, &(double){(double)(collective_at(lane, i)->span.end - match->first_end)}, 1);
    }
    g_array_sort(array, compare_offsets);
    const double *offsets = (const double *)array->data;
    double commonest = 0;
    for (size_t first = 0, last = 0, most = 0; first < array->len; first++) {
        while (last < array->len && offsets[last] - offsets[first] <= END_TOLERANCE)
            last++;
        if (last - first > most) {
            most = last - first;
            commonest = offsets[(first + last - 1) / 2];
        }
    }
    return commonest;
}

// A match by position is wrong where a trace lacks a collective, and then its ends are out of step.
static void check_ends(const GPtrArray *found, const Lane *lane)
{
    g_autoptr(GHashTable) offsets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double drift = CLOCK_DRIFT * (double)split_total(&lane->split);
    for (size_t i = 0; i < found->len; i++) {
        Match *match = found->pdata[i];
        if (!match || !match->of || !match->first_lane)
            continue;
        double *offset = g_hash_table_lookup(offsets, match->first_lane);
        if (!offset) {
            offset =
                g_memdup2(&(double){find_offset(found, lane, match->first_lane)}, sizeof *offset);
            g_hash_table_insert(offsets, (Lane *)match->first_lane, offset);
        }
        Span span = collective_at(lane, i)->span;
        double error = fabs((double)(span.end - match->first_end) - *offset);
        match->is_false |=
            error > END_TOLERANCE + drift + (double)MIN(match->shortest, span_length(span)) / 10;
    }
}

static void add_to_matches(GHashTable *matches, const Lane *lane)
{
    g_autoptr(GPtrArray) found = find_matches(matches, lane);
    check_ends(found, lane);
    for (size_t i = 0; i < found->len; i++) {
        Match *match = found->pdata[i];
        Span span = collective_at(lane, i)->span;
        if (!match)
            continue;
        if (!match->rank_count++) {
            match->first_lane = lane;
            match->first_end = span.end;
            match->shortest = INT64_MAX;
        }
        match->total += (double)span_length(span);
        match->shortest = MIN(match->shortest, span_length(span));
    }
}

// The part of a stretch after `*counted`, which it moves on. Collectives that run side by side wait
// through the same time.
static double count_once(double start, double end, double *counted)
{
    double length = fmax(end - fmax(start, *counted), 0);
    *counted = fmax(*counted, end);
    return length;
}

// What some of a lane's steps show.
typedef struct {
    double sum;
    int32_t steps, last_step;
} Sample;

static void sample_add(Sample *sample, const Collective *collective, double value)
{
    sample->sum += value;
    sample->steps += !sample->steps || collective->step > sample->last_step;
    sample->last_step = MAX(sample->last_step, collective->step);
}

// Steps that other ranks' traces lack are taken to be like the rest.
static double sample_extend(const Sample *sample, const Sample *whole)
{
    return sample->steps ? sample->sum * whole->steps / sample->steps : 0;
}

// By group, the most ranks that one of its collectives was seen on.
static GHashTable *find_group_sizes(const GPtrArray *found)
{
    GHashTable *sizes = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < found->len; i++) {
        const Match *match = found->pdata[i];
        if (match && !match->is_false &&
            (size_t)match->rank_count > GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, match->group)))
            g_hash_table_insert(sizes, (char *)match->group, GSIZE_TO_POINTER(match->rank_count));
    }
    return sizes;
}

static Arrivals judge_arrivals(GHashTable *matches, Lane *lane)
{
    g_autoptr(GPtrArray) found = find_matches(matches, lane);
    Arrivals arrivals = {lane};
    g_autoptr(GHashTable) sizes = find_group_sizes(found);
    Sample whole = {0}, late = {0}, waited = {0}, waited_for_all = {0};
    double late_until = -INFINITY, early_until = -INFINITY;
    for (size_t i = 0; i < found->len; i++) {
        const Match *match = found->pdata[i];
        const Collective *collective = collective_at(lane, i);
        if (match)
            sample_add(&whole, collective, 0);
        if (!match || match->rank_count < 2 || match->is_false)
            continue;
        int64_t length = span_length(collective->span);
        double lateness =
            (match->total - (double)length) / (double)(match->rank_count - 1) - (double)length;
        arrivals.matched++;
        arrivals.last_count += length == match->shortest;
        double start = (double)collective->span.start;
        sample_add(&late, collective,
                   lateness > 0 ? count_once(start - lateness, start, &late_until)
                                : -count_once(start, start - lateness, &early_until));
        sample_add(&waited, collective, (double)(length - match->shortest));
        if ((size_t)match->rank_count == GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, match->group)))
            sample_add(&waited_for_all, collective, (double)(length - match->shortest));
        if (lateness > arrivals.worst_lateness) {
            arrivals.worst_lateness = lateness;
            arrivals.worst = collective;
        }
    }
    arrivals.lateness = sample_extend(&late, &whole);
    // A collective that the late rank's trace lacks shows no wait.
    double wait = fmax(sample_extend(&waited, &whole), sample_extend(&waited_for_all, &whole));
    lane->rank_wait = (int64_t)fmin(wait, (double)lane->split.time[USE_COMMUNICATION]);
    return arrivals;
}

static int compare_lateness(const void *left, const void *right)
{
    const Arrivals *a = left, *b = right;
    ORDER_BY(b->lateness, a->lateness);
    return 0;
}

GArray *arrivals_judge(const GPtrArray *lanes)
{
    g_autoptr(GHashTable) matches = match_table_new();
    for (size_t i = 0; i < lanes->len; i++)
        add_to_matches(matches, lanes->pdata[i]);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Arrivals));
    for (size_t i = 0; i < lanes->len; i++) {
        Arrivals arrivals = judge_arrivals(matches, lanes->pdata[i]);
        g_array_append_val(all, arrivals);
    }
    g_array_sort(all, compare_lateness);
    return all;
}
