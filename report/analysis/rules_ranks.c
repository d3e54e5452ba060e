// The rules on the time that ranks spend in collectives.
#include "report/analysis/arrivals.h"
#include "report/analysis/rules.h"
#include "report/stats/groups.h"

#include <math.h>

#define SLOWER_RANK 1.1
#define COMPARE_RANKS                                                                              \
    "Analyse that rank alone (--rank), and compare it with another (asys compare --rank "          \
    "OTHER/THIS)."

enum {
    MAX_STRAGGLERS = 256 // Each is compared with all ranks.
};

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

// The use in which a late rank differs most from the others.
typedef struct {
    Use use; // NO_USE if none explains much of it.
    double more;
} Excess;

static Excess find_excess(const GPtrArray *ranks, const Lane *lane, double time_at_stake)
{
    Excess excess = {NO_USE, time_at_stake / (double)lane->steady_count / 4};
    for (Use use = 0; use < USE_COUNT; use++) {
        double more = mean_use(lane, use) - median_use_of_others(ranks, lane, use);
        if (use != USE_COMMUNICATION && use != IDLE_OTHER_RANK && more > excess.more)
            excess = (Excess){use, more};
    }
    return excess;
}

static void explain_lateness(Inquiry *inquiry, Finding *finding, Excess excess)
{
    const Lane *lane = finding->lanes->pdata[0];
    Use cause = excess.use;
    if (cause == NO_USE)
        return;
    finding->cause = use_names[cause].key;
    finding_say(inquiry, finding, "It spends %s more on %s than the other ranks' median.",
                figure_time(excess.more).text, use_names[cause].title);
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

static GPtrArray *lanes_with_collectives(const Analysis *analysis)
{
    GPtrArray *ranks = g_ptr_array_new();
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        if (((Lane *)analysis->lanes->pdata[i])->collectives->len)
            g_ptr_array_add(ranks, analysis->lanes->pdata[i]);
    }
    return ranks;
}

// The others lose nothing by a wait that they fill with compute.
static double cost_of_lateness(const GPtrArray *ranks, const Arrivals *late)
{
    double exposed = 0;
    for (Use use = USE_COMMUNICATION; use < USE_COUNT; use++)
        exposed += use == USE_COPY ? 0 : median_use_of_others(ranks, late->lane, use);
    return MIN(late->lateness, exposed * (double)late->lane->steady_count);
}

static Finding *report_straggler(Inquiry *inquiry, const Arrivals *late, double time, Excess excess)
{
    const Lane *lane = late->lane;
    Finding *finding = finding_add(
        inquiry, lane, time, NULL,
        inquiry_text(inquiry, "The other ranks wait for %s", lane->label), COMPARE_RANKS);
    finding->span = late->worst->span;
    finding->span.start -= (int64_t)late->worst_lateness;
    finding_say(
        inquiry, finding,
        "It comes last to %s of %s collectives, and %s %s later than the others on average.",
        figure_count(late->last_count).text, figure_count(late->matched).text,
        figure_time(late->lateness / (double)lane->steady_count).text, lane_period(lane));
    finding_say(inquiry, finding, "The longest wait for it is %s, in %s.",
                figure_time(late->worst_lateness).text, late->worst->name);
    explain_lateness(inquiry, finding, excess);
    drop_waits_for_ranks(inquiry->analysis->findings, finding);
    finding_measure(finding, "lateness_ns", late->lateness / (double)lane->steady_count);
    finding_measure(finding, "last_count", (double)late->last_count);
    return finding;
}

// Returns whether any collectives could be matched.
static bool check_arrivals(Inquiry *inquiry)
{
    g_autoptr(GPtrArray) ranks = lanes_with_collectives(inquiry->analysis);
    if (ranks->len < 2)
        return false;
    inquiry->analysis->state->data |= HAS_RANKS;
    g_autoptr(GArray) all = arrivals_judge(ranks);
    int64_t matched = 0;
    for (size_t i = 0; i < all->len; i++)
        matched += g_array_index(all, Arrivals, i).matched;
    if (!matched)
        return false;
    // Ranks that are late for one cause share a finding.
    Finding *findings[NO_USE + 1] = {0};
    const Arrivals *latest = (const Arrivals *)all->data;
    for (const Arrivals *late = latest; late < latest + MIN(all->len, MAX_STRAGGLERS); late++) {
        double time = cost_of_lateness(ranks, late);
        if (time < LEAST_STAKE || time < WORTH_A_CHANGE * (double)split_total(&late->lane->split) ||
            late->lateness < latest->lateness / 3)
            break;
        Excess excess = find_excess(ranks, late->lane, time);
        if (findings[excess.use])
            g_ptr_array_add(findings[excess.use]->lanes, (Lane *)late->lane);
        else
            findings[excess.use] = report_straggler(inquiry, late, time, excess);
    }
    return true;
}

static int compare_medians(const void *left, const void *right)
{
    ORDER_BY((*(Lane *const *)right)->median_step, (*(Lane *const *)left)->median_step);
    return 0;
}

// Ranks that do not wait for each other in each step can differ in its length.
static void check_step_lengths(Inquiry *inquiry)
{
    const Analysis *analysis = inquiry->analysis;
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        Lane *lane = analysis->lanes->pdata[i];
        if (lane->rank >= 0 && lane->steady_count > 1 && analysis_counts_lane(analysis, lane))
            g_ptr_array_add(ranks, lane);
    }
    if (ranks->len < 2)
        return;
    g_ptr_array_sort(ranks, compare_medians);
    const Lane *slowest = ranks->pdata[0], *usual = ranks->pdata[ranks->len / 2];
    double more = (double)(slowest->median_step - usual->median_step),
           time = more * (double)slowest->steady_count;
    if (slowest->rank == usual->rank || slowest->step_source != usual->step_source ||
        time < LEAST_STAKE ||
        (double)slowest->median_step < SLOWER_RANK * (double)usual->median_step)
        return;
    Finding *finding = finding_add(
        inquiry, slowest, time, NULL,
        inquiry_text(inquiry, "The step is slower on %s", slowest->label), COMPARE_RANKS);
    finding->span = g_array_index(slowest->steps, LaneStep, slowest->steps->len - 1).span;
    finding_say(inquiry, finding, "Its median step takes %s, and the other ranks' %s.",
                figure_time((double)slowest->median_step).text,
                figure_time((double)usual->median_step).text);
    explain_lateness(inquiry, finding, find_excess(ranks, slowest, time));
    finding_measure(finding, "lateness_ns", more);
}

void check_stragglers(Inquiry *inquiry)
{
    Analysis *analysis = inquiry->analysis;
    bool has_matches = check_arrivals(inquiry);
    if (!rule_has_found(analysis, inquiry->rule))
        check_step_lengths(inquiry);
    if (!has_matches && analysis->state->data & HAS_RANKS &&
        !rule_has_found(analysis, inquiry->rule))
        g_array_append_vals(analysis->unchecked,
                            &(Unchecked){inquiry->rule->name,
                                         "no collective could be matched across the ranks; record "
                                         "the same steps on each, with -t hggc,hgtx,pccl"},
                            1);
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
                    "bucket_cap_mb, FSDP's prefetching), or send less: reduce in a lower "
                    "precision, or accumulate "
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
