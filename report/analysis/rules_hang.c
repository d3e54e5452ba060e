// The collective that a rank never entered.
#include "report/analysis/arrivals.h"
#include "report/analysis/rules.h"
#include "report/stats/groups.h"

enum {
    NAMED_LANES = 8,
    // A last collective that takes this long, and this many times the usual, ended by a timeout.
    HUNG_TIME = 100 * 1000 * 1000,
    HUNG_FACTOR = 20,
    HUNG_STEPS = 2,
};

static const char *name_lanes(const Inquiry *inquiry, const GPtrArray *lanes)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < MIN(lanes->len, NAMED_LANES); i++)
        g_string_append_printf(names, "%s%s", i ? "; " : "", ((Lane *)lanes->pdata[i])->label);
    if (lanes->len > NAMED_LANES)
        g_string_append_printf(names, "; and %u more", lanes->len - NAMED_LANES);
    return inquiry_text(inquiry, "%s", names->str);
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
    int64_t count, last_sequence, sequence_before;
    bool has_unfinished;
} Progress;

static Progress progress_in(const Lane *lane, const char *group)
{
    Progress progress = {0, -1, -1};
    for (size_t i = 0; i < lane->collectives->len; i++) {
        const Collective *collective = collective_at(lane, i);
        if (!g_str_equal(collective->group, group) || is_between_two(collective))
            continue;
        progress.count++;
        progress.sequence_before = progress.last_sequence;
        progress.last_sequence = MAX(progress.last_sequence, collective->sequence);
        progress.has_unfinished |= collective->is_unfinished;
    }
    return progress;
}

// A trace that also lacks collectives which the waiter finished is merely shorter than the
// waiter's.
static bool is_behind(const Lane *lane, Progress own, Progress waiter, const Collective *stuck)
{
    if (stuck->sequence >= 0)
        return own.last_sequence < stuck->sequence &&
               (stuck->is_unfinished || own.last_sequence >= waiter.sequence_before);
    return stuck->is_unfinished ? !own.has_unfinished
                                : own.count == waiter.count - 1 && !find_stuck(lane);
}

static GPtrArray *find_absent(const Analysis *analysis, const Lane *waiter, const Collective *stuck)
{
    GPtrArray *absent = g_ptr_array_new();
    Progress entered = progress_in(waiter, stuck->group);
    bool has_everyone = !*stuck->group || stuck->rank_count >= (int64_t)analysis->lanes->len;
    for (size_t i = 0; i < analysis->lanes->len; i++) {
        const Lane *lane = analysis->lanes->pdata[i];
        Progress progress = progress_in(lane, stuck->group);
        bool is_member = progress.count || (has_everyone && lane->rank >= 0);
        if (lane != waiter && is_member && is_behind(lane, progress, entered, stuck))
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
        // A healthy job that is stopped is in the middle of a collective too.
        double patience =
            MAX(HUNG_TIME, lane->step_source ? HUNG_STEPS * (double)lane->median_step : 0);
        bool is_hang =
            (lacking->len || own->is_unfinished) && (double)span_length(own->span) > patience;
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
