#include "asys/analyze.h"

#include "asys/overview_text.h"

#include <string.h>

enum {
    NAMED_LANES = 4
};

const char *range_or_none(const char *range)
{
    return *range ? range : "(outside the ranges)";
}

char *describe_job(const AnalysisView *view)
{
    GString *text = g_string_new(view->paths[0]);
    size_t files = g_strv_length((char **)view->paths);
    if (files > 1)
        g_string_append_printf(text, " and %s more", figure_count((int64_t)files - 1).text);
    const Lane *lane = analysis_main_lane(view->analysis);
    if (lane && lane->gpu == -1)
        g_string_append(text, ", with no GPU work");
    else if (lane && *lane->gpu_name)
        g_string_append_printf(text, ", on %s", lane->gpu_name);
    return g_string_free(text, FALSE);
}

char *describe_steps(const Lane *lane)
{
    double mean = (double)split_total(&lane->split) / (double)lane->steady_count;
    if (!lane->step_source)
        return g_strdup_printf(
            "Nothing repeats like a step, so this is all %s from the first %s to the last.",
            figure_time(mean).text, lane->gpu == -1 ? "event" : "GPU work");
    int64_t left_out = lane->steps->len - lane->steady_count;
    g_autofree char *warm_up =
        left_out ? g_strdup_printf(", after %s of warm-up", figure_count(left_out).text) : NULL;
    return g_strdup_printf("%s median and %s mean, over %s %s%s. They follow %s.",
                           figure_time((double)lane->median_step).text, figure_time(mean).text,
                           figure_count(lane->steady_count).text,
                           lane->steady_count == 1 ? "step" : "steps", warm_up ? warm_up : "",
                           lane->step_source);
}

char *describe_stake(const Finding *finding)
{
    const Lane *lane = finding->lanes->pdata[0];
    if (!finding->time_per_step)
        return g_strdup(figure_time((double)finding->time).text);
    return g_strdup_printf("%s%s, %s", figure_time((double)finding->time_per_step).text,
                           lane->step_source ? " a step" : "",
                           figure_share(finding->share, 1).text);
}

// Its time is in the form that --filter-time takes.
char *describe_place(const Analysis *analysis, const Finding *finding)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.6fs/%.6fs", (double)finding->span.start / 1e9,
                    (double)finding->span.end / 1e9);
    if (*finding->range)
        g_string_append_printf(text, ", in '%s'", finding->range);
    const GPtrArray *lanes = finding->lanes;
    for (size_t i = 0; analysis->lanes->len > 1 && i < MIN(lanes->len, NAMED_LANES); i++)
        g_string_append_printf(text, "%s%s",
                               i == 0   ? ", on "
                               : i == 1 ? "; also "
                                        : "; ",
                               ((const Lane *)lanes->pdata[i])->label);
    if (lanes->len > NAMED_LANES)
        g_string_append_printf(text, "; and %s more", figure_count(lanes->len - NAMED_LANES).text);
    return g_string_free(text, FALSE);
}

GPtrArray *describe_unchecked(const AnalysisView *view)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    const Unchecked *all = (const Unchecked *)view->unchecked->data;
    for (size_t i = 0; i < view->unchecked->len; i++) {
        if (!g_hash_table_add(told, (char *)all[i].reason))
            continue;
        GString *line = g_string_new(NULL);
        for (size_t j = i; j < view->unchecked->len; j++) {
            if (g_str_equal(all[j].reason, all[i].reason))
                g_string_append_printf(line, "%s%s", line->len ? ", " : "", all[j].rule);
        }
        g_string_append_printf(line, ": %s.", all[i].reason);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
    return lines;
}

static guint hash_kind(const void *key)
{
    const PathSegment *segment = key;
    return g_str_hash(segment->range) * 31 + segment->use;
}

static gboolean kinds_equal(const void *left, const void *right)
{
    const PathSegment *a = left, *b = right;
    return a->use == b->use && a->is_on_host == b->is_on_host && g_str_equal(a->range, b->range);
}

static int compare_times(const void *a, const void *b)
{
    ORDER_BY(((const PathRow *)b)->time, ((const PathRow *)a)->time);
    return 0;
}

static int compare_beginnings(const void *a, const void *b)
{
    ORDER_BY(((const PathRow *)a)->start, ((const PathRow *)b)->start);
    return 0;
}

GArray *path_rows(const CriticalPath *path, size_t limit)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(PathRow));
    g_autoptr(GHashTable) indexes = g_hash_table_new(hash_kind, kinds_equal);
    for (size_t i = 0; i < path->segments->len; i++) {
        PathSegment *segment = &g_array_index(path->segments, PathSegment, i);
        gpointer index;
        if (!g_hash_table_lookup_extended(indexes, segment, NULL, &index)) {
            index = GUINT_TO_POINTER(rows->len);
            g_hash_table_insert(indexes, segment, index);
            g_array_append_vals(rows, &(PathRow){*segment, segment->span.start}, 1);
        }
        PathRow *row = &g_array_index(rows, PathRow, GPOINTER_TO_UINT(index));
        row->time += span_length(segment->span);
        row->count += segment->count;
        if (span_length(segment->span) > span_length(row->longest.span))
            row->longest = *segment;
    }
    g_array_sort(rows, compare_times);
    size_t kept = 0;
    while (kept < MIN(rows->len, limit) &&
           g_array_index(rows, PathRow, kept).time >= span_length(path->step->span) / 100)
        kept++;
    g_array_set_size(rows, kept);
    g_array_sort(rows, compare_beginnings);
    return rows;
}
