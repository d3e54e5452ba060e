#include "report/stats/query.h"

#include "common/table_text.h"

#include <string.h>

enum {
    SUGGESTED_NAMES = 8,
    SUGGESTION_WIDTH = 40
};

// An nsys export knows a process here only by its pid, so entries go under that.
static void load_devices(Query *query)
{
    g_autoptr(Rows) rows =
        report_select(query->report, "SELECT coalesce(globalPid, pid), cudaId, gpuId FROM devices");
    while (report_next(query->report, rows))
        pairs_add(query->gpus, sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                  sqlite3_column_int(rows, 2));
}

static int64_t find_gpu(Query *query, const Work *work)
{
    uint32_t gpu;
    if (pairs_find(query->gpus, work->process, work->device, &gpu) ||
        pairs_find(query->gpus, pid_of(work->process), work->device, &gpu))
        return gpu;
    return work->device;
}

// `name` is TEXT@DOMAIN, or just TEXT in the default domain.
static bool is_named(const Range *range, const char *name)
{
    if (!g_str_has_prefix(name, range->text))
        return false;
    size_t text_length = strlen(range->text);
    size_t domain_length = strlen(range->label) - text_length - 1;
    const char *rest = name + text_length;
    if (!domain_length)
        return !*rest;
    return *rest == '@' && strlen(rest + 1) == domain_length &&
           g_str_has_prefix(range->label, rest + 1);
}

static bool refuse_range(const Ranges *ranges, const char *name, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < ranges->count && g_hash_table_size(seen) <= SUGGESTED_NAMES; i++) {
        const Range *range = &ranges->all[i];
        if (!g_hash_table_add(seen, (char *)range->label))
            continue;
        g_string_append(names, names->len ? ", " : "");
        int domain_length = (int)(strlen(range->label) - strlen(range->text) - 1);
        g_autofree char *known = g_strdup_printf("%s%s%.*s", range->text, domain_length ? "@" : "",
                                                 domain_length, range->label);
        bool is_one_too_many = g_hash_table_size(seen) > SUGGESTED_NAMES;
        text_append_printable(names, is_one_too_many ? "..." : known, SUGGESTION_WIDTH, "...");
    }
    return fail(error, "no range is named '%s'; the report has %s", name,
                ranges->count ? names->str : "none");
}

static int compare_range_starts(const void *left, const void *right)
{
    const Range *a = *(const Range *const *)left, *b = *(const Range *const *)right;
    ORDER_BY(a->span.start, b->span.start);
    return 0;
}

static bool has_process(const Query *query, int64_t process_or_thread)
{
    return selection_has_id(query->selection.pids, pid_of(process_or_thread)) &&
           selection_has_id(query->selection.processes, process_of(process_or_thread));
}

static bool has_thread(const Query *query, int64_t thread)
{
    return has_process(query, thread) && selection_has_id(query->selection.tids, tid_of(thread));
}

// Adds the instances that the range filter names to `chosen`, and narrows the time to them.
static bool choose_ranges(Query *query, GHashTable *chosen, GError **error)
{
    int64_t index;
    g_autofree char *name = selection_parse_range(query->selection.range, &index);
    const Ranges *ranges = query_ranges(query);
    g_autoptr(GPtrArray) instances = g_ptr_array_new();
    for (size_t i = 0; i < ranges->count; i++) {
        Range *range = &ranges->all[i];
        if (is_named(range, name) && has_process(query, range->thread))
            g_ptr_array_add(instances, range);
    }
    if (!instances->len)
        return report_check(query->report, error) && refuse_range(ranges, name, error);
    if (index >= instances->len)
        return fail(error, "the instances of the range '%s' are numbered 0 to %u", name,
                    instances->len - 1);

    g_ptr_array_sort(instances, compare_range_starts);
    query->range_spans = spans_new();
    for (int64_t i = 0; i < instances->len; i++) {
        Range *range = instances->pdata[i];
        if (index == EVERY_INSTANCE || i == index) {
            g_hash_table_add(chosen, range);
            g_array_append_val(query->range_spans, range->span);
        }
    }
    spans_merge(query->range_spans);
    return true;
}

static bool is_within(const Range *range, GHashTable *chosen)
{
    while (range && !g_hash_table_contains(chosen, range))
        range = range->container;
    return range;
}

static bool is_launched_in(Query *query, GHashTable *chosen, const Call *call, bool *is_inferred)
{
    Owners owners = ranges_find_owners(query->ranges, call);
    for (const Range *range = owners.own; range;
         range = ranges_next_around(query->ranges, range, call)) {
        if (g_hash_table_contains(chosen, range))
            return true;
    }
    if (is_within(owners.own, chosen))
        return true;
    *is_inferred = true;
    return is_within(owners.inferred, chosen);
}

static void choose_launches(Query *query, GHashTable *chosen_ranges)
{
    const GArray *spans = query->range_spans;
    Span time = ALL_TIME;
    if (spans)
        time = (Span){g_array_index(spans, Span, 0).start,
                      g_array_index(spans, Span, spans->len - 1).end};
    query->chosen_launches = pairs_new();
    g_autoptr(Rows) rows = calls_select(query->report, CALLS_GPU, time);
    for (Call call; query_next_launch(query, rows, &call);) {
        bool is_inferred = false;
        if (has_thread(query, call.thread) &&
            (!spans || is_launched_in(query, chosen_ranges, &call, &is_inferred)))
            pairs_add(query->chosen_launches, process_of(call.thread), call.correlation,
                      is_inferred);
    }
}

Query *query_new(Report *report, const Selection *selection, GError **error)
{
    g_autoptr(Query) query = g_new(Query, 1);
    *query = (Query){
        .report = report,
        .selection = *selection,
        .time = selection->time ? *selection->time : ALL_TIME,
        .gpus = pairs_new(),
    };
    load_devices(query);
    g_autoptr(GHashTable) chosen_ranges = g_hash_table_new(NULL, NULL);
    if (selection->range && !choose_ranges(query, chosen_ranges, error))
        return NULL;
    if (selection->range || selection->tids)
        choose_launches(query, chosen_ranges);
    return g_steal_pointer(&query);
}

Query query_within(const Query *query, Span time)
{
    Query narrowed = *query;
    narrowed.time = (Span){MAX(query->time.start, time.start), MIN(query->time.end, time.end)};
    return narrowed;
}

void query_free(Query *query)
{
    g_clear_pointer(&query->range_spans, g_array_unref);
    g_clear_pointer(&query->chosen_launches, pairs_free);
    g_clear_pointer(&query->ranges, ranges_free);
    g_clear_pointer(&query->launches, g_array_unref);
    g_clear_pointer(&query->launch_positions, pairs_free);
    pairs_free(query->gpus);
    g_free(query);
}

Rows *query_work(Query *query, WorkFlags flags)
{
    return work_select(query->report, flags, query->naming, query->time);
}

static bool take_work(Query *query, Work *work)
{
    work->gpu = find_gpu(query, work);
    if (!selection_has_id(query->selection.gpus, work->gpu) || !has_process(query, work->process))
        return false;
    uint32_t is_inferred = 0;
    if (query->chosen_launches &&
        !pairs_find(query->chosen_launches, work->process, work->correlation, &is_inferred))
        return false;
    query->notes.inferred_links += is_inferred;
    return true;
}

bool query_next_work(Query *query, Rows *rows, Work *work)
{
    while (report_next(query->report, rows)) {
        if (!work_read(query->report, rows, work))
            query->notes.impossible_times++;
        else if (take_work(query, work))
            return true;
    }
    return false;
}

static bool has_cpu_event(const Query *query, int64_t thread, Span span)
{
    return has_thread(query, thread) && span.end >= query->time.start &&
           span.start <= query->time.end &&
           (!query->range_spans || spans_touch(query->range_spans, span));
}

Rows *query_calls(Query *query, CallFlags flags)
{
    return calls_select(query->report, flags, query->time);
}

bool query_next_call(Query *query, Rows *rows, Call *call)
{
    while (report_next(query->report, rows)) {
        if (!call_read(query->report, rows, call))
            query->notes.impossible_times++;
        else if (query_has_call(query, call))
            return true;
    }
    return false;
}

bool query_has_range(const Query *query, const Range *range)
{
    return has_cpu_event(query, range->thread, range->span);
}

bool query_has_call(const Query *query, const Call *call)
{
    return has_cpu_event(query, call->thread, call->span);
}

const Ranges *query_ranges(Query *query)
{
    if (!query->ranges)
        query->ranges = ranges_load(query->report);
    return query->ranges;
}

void query_use_ranges(Query *query, Ranges *ranges)
{
    query->ranges = ranges;
}

bool query_next_launch(Query *query, Rows *rows, Call *call)
{
    while (report_next(query->report, rows)) {
        if (call_read(query->report, rows, call) && call->correlation > 0)
            return true;
    }
    return false;
}

static void load_launches(Query *query)
{
    query->launches = g_array_new(FALSE, FALSE, sizeof(Call));
    query->launch_positions = pairs_new();
    g_autoptr(Rows) rows = calls_select(query->report, CALLS_GPU, ALL_TIME);
    for (Call call; query_next_launch(query, rows, &call);) {
        pairs_add(query->launch_positions, process_of(call.thread), call.correlation,
                  query->launches->len);
        g_array_append_val(query->launches, call);
    }
}

const Call *query_launch_of(Query *query, const Work *work)
{
    if (!query->launches)
        load_launches(query);
    uint32_t position;
    if (!pairs_find(query->launch_positions, work->process, work->correlation, &position))
        return NULL;
    return &g_array_index(query->launches, Call, position);
}
