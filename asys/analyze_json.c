// An analysis as JSON. docs/analyze.md lists its keys, which scripts rely on.
#include "asys/analyze.h"

#include "common/json_writer.h"
#include "report/stats/events.h"

enum {
    FORMAT_VERSION = 1
};

static const char *const step_kinds[] = {
    [STEP_TYPICAL] = "typical",
    [STEP_OUTLIER] = "outlier",
    [STEP_WARM_UP] = "warm_up",
};

static void write_id(Json *json, const char *key, int64_t id)
{
    if (id == NO_ID)
        json_text(json, key, NULL);
    else
        json_integer(json, key, id);
}

static void write_texts(Json *json, const char *key, const GPtrArray *texts)
{
    JSON_LIST (json, key) {
        for (size_t i = 0; i < texts->len; i++)
            json_text(json, NULL, texts->pdata[i]);
    }
}

static void write_span(Json *json, Span span)
{
    json_integer(json, "start_ns", span.start);
    json_integer(json, "duration_ns", span_length(span));
}

// Rounded down one by one, so that the parts still sum to the step.
static void write_split(Json *json, Split split, int64_t count)
{
    for (Use use = 0; use < USE_COUNT; use++)
        split.time[use] /= count;
    json_integer(json, "step_ns", split_total(&split));
    json_integer(json, "compute_ns", split.time[USE_COMPUTE]);
    json_integer(json, "communication_ns", split.time[USE_COMMUNICATION]);
    json_integer(json, "copy_ns", split.time[USE_COPY]);
    json_integer(json, "idle_ns", split_idle(&split));
    JSON_OBJECT (json, "idle_causes") {
        for (Use use = FIRST_IDLE; use < USE_COUNT; use++)
            json_integer(json, use_names[use].key, split.time[use]);
    }
}

static void write_finding(Json *json, const Finding *finding)
{
    const Lane *lane = finding->lanes->pdata[0];
    json_text(json, "rule", finding->rule);
    json_text(json, "title", finding->title);
    json_text(json, "cause", finding->cause);
    json_integer(json, "time_ns", finding->time);
    json_integer(json, "time_per_step_ns", finding->time_per_step);
    json_real(json, "share", finding->share, 4);
    write_id(json, "rank", lane->rank);
    json_number(json, "lane", lane->index);
    JSON_LIST (json, "lanes") {
        for (size_t i = 0; i < finding->lanes->len; i++)
            json_number(json, NULL, ((const Lane *)finding->lanes->pdata[i])->index);
    }
    json_integer(json, "start_ns", finding->span.start);
    json_integer(json, "end_ns", finding->span.end);
    json_text(json, "range", finding->range);
    write_texts(json, "evidence", finding->evidence);
    write_texts(json, "stack", finding->stack);
    json_text(json, "advice", finding->advice);
    JSON_OBJECT (json, "measures") {
        for (size_t i = 0; i < finding->measures->len; i++) {
            const Measure *measure = &g_array_index(finding->measures, Measure, i);
            json_real(json, measure->key, measure->value,
                      g_str_has_suffix(measure->key, "_ns") ? 0 : 2);
        }
    }
}

static void write_step(Json *json, const LaneStep *step)
{
    json_integer(json, "number", step->number);
    json_text(json, "kind", step_kinds[step->kind]);
    json_integer(json, "start_ns", step->span.start);
    write_split(json, step->split, 1);
}

static void write_collective(Json *json, const Lane *lane, const Collective *collective)
{
    json_text(json, "name", collective->name);
    json_text(json, "group", collective->group);
    write_id(json, "sequence", collective->sequence);
    write_id(json, "step",
             collective->step < 0 ? NO_ID
                                  : g_array_index(lane->steps, LaneStep, collective->step).number);
    write_span(json, collective->span);
    json_bool(json, "unfinished", collective->is_unfinished);
}

static void write_share(Json *json, const Share *share)
{
    json_text(json, "name", share->name);
    json_integer(json, "count", share->count);
    json_integer(json, "time_ns", share->time);
}

static void write_stretch(Json *json, const Stretch *stretch)
{
    write_span(json, stretch->span);
    json_real(json, "in_use_percent", 100 * stretch->share, 1);
}

#define WRITE_ITEMS(json, key, array, Type, write)                                                 \
    JSON_LIST (json, key) {                                                                        \
        for (size_t i = 0; i < (array)->len; i++) {                                                \
            const Type *item = &g_array_index(array, Type, i);                                     \
            yajl_gen_map_open(json);                                                               \
            (write);                                                                               \
            yajl_gen_map_close(json);                                                              \
        }                                                                                          \
    }

static void write_lane(Json *json, const Lane *lane)
{
    json_text(json, "file", lane->file);
    json_text(json, "host", lane->host);
    write_id(json, "rank", lane->rank);
    json_integer(json, "pid", pid_of(lane->process));
    write_id(json, "gpu", lane->gpu);
    json_text(json, "gpu_name", lane->gpu_name);
    json_text(json, "gpu_uuid", lane->gpu_uuid);
    write_id(json, "start_utc_ns", lane->start_utc ? lane->start_utc : NO_ID);
    json_text(json, "step_source", lane->step_source);
    json_integer(json, "steady_steps", lane->steady_count);
    json_integer(json, "warm_up_steps", lane->steps->len - lane->steady_count);
    json_integer(json, "median_step_ns", lane->median_step);
    JSON_OBJECT (json, "mean") {
        write_split(json, lane->split, lane->steady_count);
        json_integer(json, "loader_ns", lane->loader_time / lane->steady_count);
        json_integer(json, "all_communication_ns", lane->communication_time / lane->steady_count);
        json_integer(json, "rank_wait_ns", lane->rank_wait / lane->steady_count);
    }
    WRITE_ITEMS(json, "kernels", lane->kernels, Share, write_share(json, item))
    WRITE_ITEMS(json, "steps", lane->steps, LaneStep, write_step(json, item))
    WRITE_ITEMS(json, "collectives", lane->collectives, Collective,
                write_collective(json, lane, item))
    WRITE_ITEMS(json, "low_use", lane->low_use, Stretch, write_stretch(json, item))
}

static void write_unchecked(Json *json, const Unchecked *unchecked)
{
    json_text(json, "rule", unchecked->rule);
    json_text(json, "reason", unchecked->reason);
}

static void write_gaps(Json *json, const AnalysisView *view)
{
    const GArray *gaps = view->analysis->gaps;
    for (size_t i = 0; i < gaps->len; i++) {
        const Gap *gap = &g_array_index(gaps, Gap, i);
        if (view->lists_gaps && span_length(gap->span) < view->shortest_gap)
            return;
        JSON_OBJECT (json, NULL) {
            json_number(json, "lane", gap->lane->index);
            write_span(json, gap->span);
            json_text(json, "cause", use_names[gap->cause].key);
            json_text(json, "range", gap->range);
        }
    }
}

static void write_segment(Json *json, const PathSegment *segment)
{
    write_span(json, segment->span);
    json_text(json, "on", segment->is_on_host ? "host" : "gpu");
    json_text(json, "use", use_names[segment->use].key);
    json_text(json, "range", segment->range);
    json_text(json, "name", segment->name);
    json_integer(json, "count", segment->count);
}

static void write_path(Json *json, const CriticalPath *path)
{
    if (!path->lane) {
        json_text(json, "critical_path", NULL);
        return;
    }
    JSON_OBJECT (json, "critical_path") {
        json_number(json, "lane", path->lane->index);
        json_integer(json, "step", path->step->number);
        write_span(json, path->step->span);
        WRITE_ITEMS(json, "segments", path->segments, PathSegment, write_segment(json, item))
    }
}

void analysis_print_json(const AnalysisView *view, FILE *out)
{
    const Analysis *analysis = view->analysis;
    g_autoptr(Json) json = json_start_stream(out);
    json_number(json, "version", FORMAT_VERSION);
    JSON_LIST (json, "findings") {
        for (size_t i = 0; i < view->findings->len; i++) {
            JSON_OBJECT (json, NULL)
                write_finding(json, view->findings->pdata[i]);
        }
    }
    WRITE_ITEMS(json, "unchecked", view->unchecked, Unchecked, write_unchecked(json, item))
    write_texts(json, "notes", analysis->notes);
    JSON_LIST (json, "lanes") {
        for (size_t i = 0; i < analysis->lanes->len; i++) {
            JSON_OBJECT (json, NULL)
                write_lane(json, analysis->lanes->pdata[i]);
        }
    }
    JSON_LIST (json, "gaps")
        write_gaps(json, view);
    write_path(json, &analysis->path);
}
