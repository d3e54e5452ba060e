// The rules that compare ranks. A collective ends on all ranks at about the same moment, so the
// rank on which it is shortest came last. That needs no common clock.
#include "report/analysis/rules.h"

#include "report/stats/groups.h"

#include <math.h>
#include <string.h>

#define WORTH_A_CHANGE 0.05
#define END_TOLERANCE 2e6
#define CLOCK_DRIFT 50e-6

enum {
    NAMED_LANES = 8,
    // A last collective that takes this long, and this many times the usual, ended by a timeout.
    HUNG_TIME = 100 * 1000 * 1000,
    HUNG_FACTOR = 20,
};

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

static const Collective *collective_at(const Lane *lane, size_t index)
{
    return &g_array_index(lane->collectives, Collective, index);
}

static bool is_between_two(const Collective *collective)
{
    return g_str_equal(collective->name, "Send") || g_str_equal(collective->name, "Recv");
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

typedef struct {
    const Lane *lane;
    double lateness; // Behind the mean of the others, less the times that it was ahead.
    int64_t matched, last_count;
    const Collective *worst;
    double worst_lateness;
} Arrivals;

// The part of a stretch after `*counted`, which it moves on. Collectives that run side by side wait
// through the same time.
static double count_once(double start, double end, double *counted)
{
    double length = fmax(end - fmax(start, *counted), 0);
    *counted = fmax(*counted, end);
    return length;
}

static Arrivals judge_arrivals(GHashTable *matches, Lane *lane)
{
    g_autoptr(GPtrArray) found = find_matches(matches, lane);
    Arrivals arrivals = {lane};
    int64_t waited = 0;
    double late_until = -INFINITY, early_until = -INFINITY;
    for (size_t i = 0; i < found->len; i++) {
        const Match *match = found->pdata[i];
        if (!match || match->rank_count < 2 || match->is_false)
            continue;
        int64_t length = span_length(collective_at(lane, i)->span);
        double lateness =
            (match->total - (double)length) / (double)(match->rank_count - 1) - (double)length;
        arrivals.matched++;
        arrivals.last_count += length == match->shortest;
        double start = (double)collective_at(lane, i)->span.start;
        arrivals.lateness += lateness > 0 ? count_once(start - lateness, start, &late_until)
                                          : -count_once(start, start - lateness, &early_until);
        total_add(&waited, length - match->shortest);
        if (lateness > arrivals.worst_lateness) {
            arrivals.worst_lateness = lateness;
            arrivals.worst = collective_at(lane, i);
        }
    }
    lane->rank_wait = MIN(waited, lane->split.time[USE_COMMUNICATION]);
    return arrivals;
}

static const char *name_lanes(const Inquiry *inquiry, const GPtrArray *lanes)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < MIN(lanes->len, NAMED_LANES); i++)
        g_string_append_printf(names, "%s%s", i ? "; " : "", ((Lane *)lanes->pdata[i])->label);
    if (lanes->len > NAMED_LANES)
        g_string_append_printf(names, "; and %u more", lanes->len - NAMED_LANES);
    return inquiry_text(inquiry, "%s", names->str);
}

static double mean_use(const Lane *lane, Use use)
{
    return (double)lane->split.time[use] / (double)lane->steady_count;
}

static double median_use_of_others(const GPtrArray *lanes, const Lane *lane, Use use)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < lanes->len; i++) {
        int64_t time = (int64_t)mean_use(lanes->pdata[i], use);
        if (lanes->pdata[i] != lane)
            g_array_append_val(times, time);
    }
    return values_median(times);
}

static void explain_lateness(Inquiry *inquiry, Finding *finding, const GPtrArray *ranks)
{
    const Lane *lane = finding->lanes->pdata[0];
    Use cause = USE_COMPUTE;
    double largest = 0;
    for (Use use = 0; use < USE_COUNT; use++) {
        double more = mean_use(lane, use) - median_use_of_others(ranks, lane, use);
        if (use != USE_COMMUNICATION && use != IDLE_OTHER_RANK && more > largest) {
            largest = more;
            cause = use;
        }
    }
    if (largest < (double)finding->time_per_step / 4)
        return;
    finding->cause = use_names[cause].key;
    finding_say(inquiry, finding, "It spends %s more on %s than the other ranks' median.",
                figure_time(largest).text, use_names[cause].title);
    if (cause == USE_COMPUTE)
        finding->advice =
            "Compare its kernels with another rank's (asys compare --rank OTHER/THIS). More or "
            "larger ones mean uneven work, so balance the batches; the same ones, slower, mean a "
            "slow GPU, so check its clock and cooling.";
    // What slows this rank alone is the cause, and comes after its effect on the job.
    for (size_t i = 0; i < inquiry->analysis->findings->len; i++) {
        const Finding *own = inquiry->analysis->findings->pdata[i];
        if (own == finding || own->lanes->pdata[0] != lane || g_strcmp0(own->cause, finding->cause))
            continue;
        finding->precedence = MAX(finding->precedence, nextafter(own->share, 2));
        finding->range = own->range;
        finding->advice = own->advice;
        if (!finding->stack->len)
            g_ptr_array_extend(finding->stack, own->stack, NULL, NULL);
    }
}

// That the others idle for it is the same finding.
static void drop_waits_for_ranks(GPtrArray *findings, const Finding *straggler)
{
    for (size_t i = findings->len; i-- > 0;) {
        const Finding *finding = findings->pdata[i];
        if (!g_strcmp0(finding->cause, use_names[IDLE_OTHER_RANK].key) &&
            finding->time_per_step < 2 * straggler->time_per_step)
            g_ptr_array_remove_index(findings, i);
    }
}

static int compare_lateness(const void *left, const void *right)
{
    const Arrivals *a = left, *b = right;
    ORDER_BY(b->lateness, a->lateness);
    return 0;
}

static GPtrArray *lanes_with_collectives(const Analysis *analysis)
{
    GPtrArray *ranks = g_ptr_array_new();
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        if (((Lane *)analysis->lanes->pdata[i])->collectives->len)
            g_ptr_array_add(ranks, analysis->lanes->pdata[i]);
    }
    return ranks;
}

void check_stragglers(Inquiry *inquiry)
{
    g_autoptr(GPtrArray) ranks = lanes_with_collectives(inquiry->analysis);
    if (ranks->len < 2)
        return;
    inquiry->analysis->state->data |= HAS_RANKS;
    g_autoptr(GHashTable) matches = match_table_new();
    for (size_t i = 0; i < ranks->len; i++)
        add_to_matches(matches, ranks->pdata[i]);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Arrivals));
    int64_t matched = 0;
    for (size_t i = 0; i < ranks->len; i++) {
        Arrivals arrivals = judge_arrivals(matches, ranks->pdata[i]);
        matched += arrivals.matched;
        g_array_append_val(all, arrivals);
    }
    if (!matched)
        g_array_append_vals(
            inquiry->analysis->unchecked,
            &(Unchecked){inquiry->rule->name,
                         "no collective could be matched across the ranks; record the "
                         "same steps on each, with -t hggc,hgtx,pccl"},
            1);
    g_array_sort(all, compare_lateness);
    const Arrivals *late = (const Arrivals *)all->data;
    const Lane *lane = late->lane;

    // The others lose nothing by a wait that they fill with compute.
    double exposed = 0;
    for (Use use = USE_COMMUNICATION; use < USE_COUNT; use++)
        exposed += use == USE_COPY ? 0 : median_use_of_others(ranks, lane, use);
    double time = MIN(late->lateness, exposed * (double)lane->steady_count);
    if (time < LEAST_STAKE || time < WORTH_A_CHANGE * (double)split_total(&lane->split))
        return;
    Finding *finding =
        finding_add(inquiry, lane, time, NULL,
                    inquiry_text(inquiry, "The other ranks wait for %s", lane->label),
                    "Analyse that rank alone (--rank), and compare it with another (asys compare "
                    "--rank OTHER/THIS).");
    for (size_t i = 1; i < all->len && late[i].lateness > late->lateness / 2; i++)
        g_ptr_array_add(finding->lanes, (Lane *)late[i].lane);
    finding->span = late->worst->span;
    finding->span.start -= (int64_t)late->worst_lateness;
    finding_say(
        inquiry, finding,
        "It comes last to %s of %s collectives, and %s %s later than the others on average.",
        figure_count(late->last_count).text, figure_count(late->matched).text,
        figure_time(late->lateness / (double)lane->steady_count).text, lane_period(lane));
    finding_say(inquiry, finding, "The longest wait for it is %s, in %s.",
                figure_time(late->worst_lateness).text, late->worst->name);
    explain_lateness(inquiry, finding, ranks);
    drop_waits_for_ranks(inquiry->analysis->findings, finding);
    finding_measure(finding, "lateness_ns", late->lateness / (double)lane->steady_count);
    finding_measure(finding, "last_count", (double)late->last_count);
}

// What could be hidden, had no rank to be waited for.
static double hideable_share(const Lane *lane)
{
    int64_t exposed = lane->split.time[USE_COMMUNICATION] - lane->rank_wait;
    int64_t time = MIN(exposed, lane->split.time[USE_COMPUTE]);
    return time < LEAST_STAKE ? 0 : (double)time / (double)split_total(&lane->split);
}

static int compare_hideable_shares(const void *left, const void *right)
{
    ORDER_BY(hideable_share(*(Lane *const *)right), hideable_share(*(Lane *const *)left));
    return 0;
}

void check_communication_overlap(Inquiry *inquiry)
{
    g_autoptr(GPtrArray) ranks = lanes_with_collectives(inquiry->analysis);
    g_ptr_array_sort(ranks, compare_hideable_shares);
    if (!ranks->len || hideable_share(ranks->pdata[0]) < WORTH_A_CHANGE)
        return;
    const LaneRecord *record = ranks->pdata[0];
    const Lane *lane = &record->lane;
    Finding *finding =
        finding_add(inquiry, lane, hideable_share(lane) * (double)split_total(&lane->split),
                    use_names[USE_COMMUNICATION].key, "Communication does not overlap with compute",
                    "Start collectives early and wait for them late (async_op=True, DDP's "
                    "bucket_cap_mb, FSDP's "
                    "prefetching), or send less: reduce in a lower precision, or accumulate "
                    "gradients over steps.");
    for (size_t i = 1; i < ranks->len && hideable_share(ranks->pdata[i]) >= WORTH_A_CHANGE; i++)
        g_ptr_array_add(finding->lanes, ranks->pdata[i]);
    finding->span = record->worst_communication;
    finding->range = record->communication_range;
    g_ptr_array_extend(finding->stack, record->communication_stack, NULL, NULL);
    double steps = (double)lane->steady_count, exposed = mean_use(lane, USE_COMMUNICATION);
    finding_say(inquiry, finding, "Collectives take %s %s, and for %s no compute runs beside them.",
                figure_time((double)lane->communication_time / steps).text, lane_period(lane),
                figure_time(exposed).text);
    if (lane->rank_wait)
        finding_say(inquiry, finding, "%s of that waits for other ranks, and is not counted.",
                    figure_time((double)lane->rank_wait / steps).text);
    else if (ranks->len == 1)
        finding_say(inquiry, finding,
                    "Some of that may be waiting for other ranks; their reports would tell.");
    finding_measure(finding, "exposed_ns", exposed);
}

static bool timed_out(const Lane *lane, const Collective *last)
{
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i + 1 < lane->collectives->len; i++) {
        int64_t length = span_length(collective_at(lane, i)->span);
        g_array_append_val(lengths, length);
    }
    double length = (double)span_length(last->span);
    return lengths->len && length > HUNG_TIME && length > HUNG_FACTOR * values_median(lengths);
}

// The first that never finished, or the last if it ended only by a timeout.
static const Collective *find_stuck(const Lane *lane)
{
    for (size_t i = 0; i < lane->collectives->len; i++) {
        if (collective_at(lane, i)->is_unfinished)
            return collective_at(lane, i);
    }
    const Collective *last =
        lane->collectives->len ? collective_at(lane, lane->collectives->len - 1) : NULL;
    return last && timed_out(lane, last) ? last : NULL;
}

// How far a lane got in a group.
typedef struct {
    int64_t count, last_sequence;
    bool has_unfinished;
} Progress;

static Progress progress_in(const Lane *lane, const char *group)
{
    Progress progress = {0, -1};
    for (size_t i = 0; i < lane->collectives->len; i++) {
        const Collective *collective = collective_at(lane, i);
        if (!g_str_equal(collective->group, group) || is_between_two(collective))
            continue;
        progress.count++;
        progress.last_sequence = MAX(progress.last_sequence, collective->sequence);
        progress.has_unfinished |= collective->is_unfinished;
    }
    return progress;
}

static GPtrArray *find_absent(const Analysis *analysis, const Lane *waiter, const Collective *stuck)
{
    GPtrArray *absent = g_ptr_array_new();
    int64_t entered = progress_in(waiter, stuck->group).count;
    bool has_everyone = !*stuck->group || stuck->rank_count >= (int64_t)analysis->lanes->len;
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        Progress progress = progress_in(lane, stuck->group);
        bool is_member = progress.count || (has_everyone && lane->rank >= 0);
        bool is_behind = stuck->sequence >= 0   ? progress.last_sequence < stuck->sequence
                         : stuck->is_unfinished ? !progress.has_unfinished
                                                : progress.count < entered && !find_stuck(lane);
        if (lane != waiter && is_member && is_behind)
            g_ptr_array_add(absent, (Lane *)lane);
    }
    return absent;
}

// A rank that is stuck in another group is held up itself, and is not the first cause.
static int compare_suspects(const void *left, const void *right)
{
    ORDER_BY(find_stuck(*(Lane *const *)left) != NULL, find_stuck(*(Lane *const *)right) != NULL);
    return 0;
}

static void report_absent(Inquiry *inquiry, const GPtrArray *waiters, const Lane *waiter,
                          const Collective *stuck, const GPtrArray *absent)
{
    const LaneRecord *culprit = absent->len ? absent->pdata[0] : NULL;
    const char *title =
        culprit ? inquiry_text(inquiry, "A collective was never entered by %s", culprit->lane.label)
                : "A collective never finished";
    Finding *finding = finding_add(
        inquiry, culprit ? &culprit->lane : waiter, (double)span_length(stuck->span), NULL, title,
        culprit
            ? "See what that rank was doing: an exception, a hang, or a branch or a number of "
              "batches that differs from the others'. Every rank must call the same collectives "
              "in the same order."
            : "Analyse the reports of all ranks together; a rank that left none is the first "
              "suspect. If all entered it, check that they agree on its size, and the network.");
    finding->precedence = 2;
    finding->time_per_step = 0;
    for (size_t i = 1; i < absent->len; i++)
        g_ptr_array_add(finding->lanes, absent->pdata[i]);
    finding->span = stuck->span;
    const char *number = stuck->sequence >= 0
                             ? inquiry_text(inquiry, " number %" G_GINT64_FORMAT, stuck->sequence)
                             : "";
    finding_say(inquiry, finding, "Waiting in %s%s%s%s for %s: %s.", stuck->name, number,
                *stuck->group ? " of group " : "", stuck->group,
                figure_time((double)span_length(stuck->span)).text, name_lanes(inquiry, waiters));
    if (!culprit)
        return;
    const Lane *lane = &culprit->lane;
    if (culprit->report_index != ((const LaneRecord *)waiter)->report_index)
        finding->span = culprit->last_span;
    finding->range = culprit->last_range;
    g_ptr_array_extend(finding->stack, culprit->last_stack, NULL, NULL);
    const Collective *own = find_stuck(lane);
    if (own)
        finding_say(inquiry, finding, "That rank waits in %s of another group.", own->name);
    else if (*culprit->last_range)
        finding_say(inquiry, finding, "That rank was last in the range '%s'.", culprit->last_range);
}

void check_missing_collective(Inquiry *inquiry)
{
    const Analysis *analysis = inquiry->analysis;
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) absent = NULL;
    const Lane *waiter = NULL;
    const Collective *stuck = NULL;
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        const Collective *own = find_stuck(lane);
        if (!own || is_between_two(own) || !g_hash_table_add(tried, (char *)own->group))
            continue;
        g_autoptr(GPtrArray) lacking = find_absent(analysis, lane, own);
        g_ptr_array_sort(lacking, compare_suspects);
        bool is_hang = lacking->len || (own->is_unfinished && span_length(own->span) > HUNG_TIME);
        bool is_better =
            !absent || (lacking->len && (!absent->len || find_stuck(absent->pdata[0])));
        if (is_hang && is_better) {
            g_clear_pointer(&absent, g_ptr_array_unref);
            absent = g_steal_pointer(&lacking);
            waiter = lane;
            stuck = own;
        }
    }
    if (!absent)
        return;
    g_autoptr(GPtrArray) waiters = g_ptr_array_new();
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Collective *own = find_stuck(analysis->lanes->pdata[i]);
        if (own && g_str_equal(own->group, stuck->group) && own->sequence == stuck->sequence)
            g_ptr_array_add(waiters, analysis->lanes->pdata[i]);
    }
    report_absent(inquiry, waiters, waiter, stuck, absent);
}
