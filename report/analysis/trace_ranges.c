// Puts a report's ranges on the tape, and finds its steps among them.
#include "report/analysis/trace.h"

#include "common/table_text.h"
#include "report/stats/names.h"

#include <string.h>

// Steps are rarer than what they hold, so past this many the commonest name is given up.
enum {
    MAX_CANDIDATES = 500 * 1000
};

typedef struct {
    GHashTable *by_meaning; // To its Ranges, or to NULL once it is given up.
    size_t count;
} Candidates;

static void free_ranges(void *ranges)
{
    if (ranges)
        g_array_unref(ranges);
}

static void give_up_commonest(Candidates *candidates)
{
    GHashTableIter iterator;
    gpointer meaning, commonest = NULL;
    GArray *ranges;
    size_t most = 0;
    g_hash_table_iter_init(&iterator, candidates->by_meaning);
    while (g_hash_table_iter_next(&iterator, &meaning, (gpointer *)&ranges)) {
        if (ranges && ranges->len > most) {
            most = ranges->len;
            commonest = meaning;
        }
    }
    candidates->count -= most;
    g_hash_table_insert(candidates->by_meaning, commonest, NULL);
}

static void add_candidate(Candidates *candidates, Meaning *meaning, const Range *range)
{
    GArray *ranges = NULL;
    if (!g_hash_table_lookup_extended(candidates->by_meaning, meaning, NULL, (gpointer *)&ranges) &&
        g_hash_table_size(candidates->by_meaning) < MAX_CANDIDATES / 100) {
        ranges = g_array_new(FALSE, FALSE, sizeof(Range));
        g_hash_table_insert(candidates->by_meaning, meaning, ranges);
    }
    if (!ranges)
        return;
    g_array_append_vals(ranges, range, 1);
    if (++candidates->count > MAX_CANDIDATES)
        give_up_commonest(candidates);
}

static Ranges *gather(const Candidates *candidates)
{
    GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(Range), candidates->count);
    GHashTableIter iterator;
    GArray *ranges;
    g_hash_table_iter_init(&iterator, candidates->by_meaning);
    while (g_hash_table_iter_next(&iterator, NULL, (gpointer *)&ranges)) {
        if (ranges)
            g_array_append_vals(all, ranges->data, ranges->len);
        g_hash_table_iter_remove(&iterator);
    }
    return ranges_from(all);
}

static void add_step(Trace *trace, const Step *step)
{
    if (span_contains(trace->time, step->span))
        g_array_append_vals(trace_process(trace, step->thread)->steps, step, 1);
}

static void mark_step_range(Trace *trace, const Ranges *ranges, const char *name)
{
    for (size_t i = 0; i < ranges->count; i++) {
        const Range *range = &ranges->all[i];
        if (g_str_equal(range->text, name) || g_str_equal(range->label, name))
            meaning_of_range(trace->meanings, range)->traits |= TRAIT_MARKS_STEP;
    }
}

static void take_named_steps(Trace *trace, const Ranges *ranges, const char *name)
{
    for (size_t i = 0; i < ranges->count; i++) {
        const Range *range = &ranges->all[i];
        if (!range->container && !range->never_ended)
            add_step(trace, &(Step){range->span, range->thread, range->number});
    }
    mark_step_range(trace, ranges, name);
    g_autofree char *source = g_strdup_printf("the range '%s'", name);
    trace->step_source = trace_keep(trace, source);
    trace->steps_are_named = true;
}

static void find_steps(Trace *trace)
{
    RangeTree *tree = range_tree_new(trace->query);
    Steps *steps = steps_find(tree);
    if (steps) {
        for (size_t i = 0; i < steps->all->len; i++)
            add_step(trace, &g_array_index(steps->all, Step, i));
        bool is_one_range = steps->first_range == steps->last_range;
        if (is_one_range && !steps->lie_between && steps->are_named)
            mark_step_range(trace, query_ranges(trace->query), steps->first_range);
        g_autofree char *source =
            is_one_range
                ? g_strdup_printf("the range '%s'", steps->first_range)
                : g_strdup_printf("the ranges '%s' to '%s'", steps->first_range, steps->last_range);
        trace->step_source = trace_keep(trace, source);
        trace->steps_are_named = steps->are_named;
        steps_free(steps);
    }
    range_tree_free(tree);
}

static void add_range(Trace *trace, const Range *range, const Meaning *meaning)
{
    Entry entry = {range->span, meaning, .kind = ENTRY_RANGE, .may_overlap = !range->is_push_pop};
    if (!range->changed_thread)
        trace_add_to_thread(trace, range->thread, entry)->has_ranges = true;
    bool is_stuck_collective = meaning->operation && range->never_ended;
    if (meaning->traits & TRAIT_HOST_COLLECTIVE || is_stuck_collective) {
        Collective collective = {range->span,
                                 meaning->operation ? meaning->operation : meaning->text, "", NO_ID,
                                 .is_unfinished = range->never_ended};
        g_array_append_val(trace_process(trace, range->thread)->collectives, collective);
    }
    if (meaning->use == IDLE_DATA_LOADING)
        trace_process(trace, range->thread)->names_loading = true;
}

static bool has_gpu_work(const Trace *trace)
{
    for (size_t i = 0; i < trace->processes->len; i++) {
        if (((TracedProcess *)trace->processes->pdata[i])->gpus->len)
            return true;
    }
    return false;
}

bool trace_load_ranges(Trace *trace, GError **error)
{
    const char *wanted = trace->options->step_range;
    g_autofree char *pattern = wanted ? name_range_pattern(wanted) : NULL;
    bool needs_gpu = has_gpu_work(trace);
    g_autoptr(GHashTable) by_meaning = g_hash_table_new_full(NULL, NULL, NULL, free_ranges);
    Candidates candidates = {by_meaning};
    g_autoptr(RangeScan) scan = range_scan_new(trace->report, trace->time);
    range_scan_fold_names(scan);
    for (Range range; !trace_is_cancelled(trace) && range_scan_next(scan, &range);) {
        if (range.span.end < trace->time.start || range.span.start > trace->time.end)
            continue;
        Meaning *meaning = meaning_of_range(trace->meanings, &range);
        add_range(trace, &range, meaning);
        bool could_be_step =
            wanted ? g_str_equal(range.text, pattern) || g_str_equal(range.text, wanted)
                   : !(meaning->traits & (TRAIT_OPERATOR | TRAIT_FUNCTION | TRAIT_LIBRARY));
        if (could_be_step && (!needs_gpu || trace_process(trace, range.thread)->gpus->len))
            add_candidate(&candidates, meaning, &range);
    }
    bool has_name = g_hash_table_size(by_meaning);
    Ranges *ranges = gather(&candidates);
    query_use_ranges(trace->query, ranges);
    if (wanted && !ranges->count) {
        g_autofree char *name = text_printable(wanted);
        return report_check(trace->report, error) &&
               fail(error, "%s has %s named '%s'; %s", report_path(trace->report),
                    has_name ? "too many ranges" : "no range", name,
                    has_name ? "choose a part with --filter-time"
                             : "'asys stats -r hgtx_sum' lists them");
    }
    if (wanted)
        take_named_steps(trace, ranges, ranges->all[0].text);
    else
        find_steps(trace);
    return true;
}
