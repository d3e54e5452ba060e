#include "report/stats/ranges.h"

#include "hgpti/python/settings.h"
#include "report/stats/names.h"
#include "report/stats/pairs.h"

enum {
    EVENT_PUSH_POP = 59,
    EVENT_START_END = 60,
    EVENT_TEXT_FILE_PUSH_POP = 70,
    EVENT_TEXT_FILE_START_END = 71,
    EVENT_DOMAIN = 75,
    RECENT_NAMES = 1024,
};

// Ranges that a library opens for itself. They do not say which part of the program it works for.
static const char *const library_labels[] = {
    ":autograd::engine::", "PyTorch:autograd::engine::", "NCCL:", "CCCL:", "cuBLAS", "cuDNN"};

const char *range_style(const Range *range)
{
    return range->is_push_pop ? "PushPop" : "StartEnd";
}

// What a stored text gave when it was last read. Most ranges have one of a few names.
typedef struct {
    int64_t text_id, domain, process;
    const char *text, *label;
    int64_t number;
} RecentName;

struct RangeScan {
    Report *report;
    Rows *rows;
    uint32_t row_count;
    Pairs *domains; // (process, domain id) to an index in domain_names.
    GPtrArray *domain_names;
    GString *label;
    GHashTable *patterns; // By stored text, if names are folded.
    int64_t last_time;    // Found when first needed.
    RecentName recent[RECENT_NAMES];
};

#define RANGE_COLUMNS "text, textId, globalTid, domainId"

// The two parts of a report's NVTX_EVENTS. Through that union, SQLite would work out all its
// columns for every row.
#define OWN_RANGES                                                                                 \
    "(SELECT text, textId, globalPid | tid AS globalTid, domainId, eventType, start, "             \
    "start + duration AS end, globalPid | nullif(endTid, tid) AS endGlobalTid "                    \
    "FROM asight_tracks t CROSS JOIN asight_ranges ON track = t.id)"
#define OWN_DOMAINS                                                                                \
    "SELECT name, NULL, globalPid, domainId FROM asight_domains "                                  \
    "WHERE domainId != 0 AND category = 0"

static const char *read_text(Report *report, Rows *rows)
{
    bool is_inline = sqlite3_column_type(rows, 1) == SQLITE_NULL;
    return is_inline ? report_text(report, rows, 0) : report_string(report, rows, 1);
}

static void load_domains(RangeScan *scan)
{
    g_autoptr(Rows) rows =
        report_is_native(scan->report)
            ? report_select(scan->report, OWN_DOMAINS)
            : report_select(scan->report,
                            "SELECT " RANGE_COLUMNS " FROM ranges WHERE eventType = %d",
                            EVENT_DOMAIN);
    while (report_next(scan->report, rows)) {
        pairs_add(scan->domains, process_of(sqlite3_column_int64(rows, 2)),
                  sqlite3_column_int64(rows, 3), scan->domain_names->len);
        g_ptr_array_add(scan->domain_names, (char *)read_text(scan->report, rows));
    }
}

RangeScan *range_scan_new(Report *report, Span time)
{
    RangeScan *scan = g_new(RangeScan, 1);
    *scan = (RangeScan){
        .report = report,
        .domains = pairs_new(),
        .domain_names = g_ptr_array_new(),
        .label = g_string_new(NULL),
        .last_time = INT64_MIN,
    };
    load_domains(scan);
    scan->rows =
        report_select(report,
                      "SELECT " RANGE_COLUMNS ", eventType, start, end, endGlobalTid FROM %s "
                      "WHERE start <= %lld AND (end >= %lld OR end IS NULL)",
                      report_is_native(report) ? OWN_RANGES : "ranges", (long long)time.end,
                      (long long)time.start);
    return scan;
}

void range_scan_free(RangeScan *scan)
{
    sqlite3_finalize(scan->rows);
    pairs_free(scan->domains);
    g_ptr_array_unref(scan->domain_names);
    g_string_free(scan->label, TRUE);
    g_clear_pointer(&scan->patterns, g_hash_table_unref);
    g_free(scan);
}

void range_scan_fold_names(RangeScan *scan)
{
    scan->patterns = g_hash_table_new(NULL, NULL);
}

static void fold_name(RangeScan *scan, Range *range)
{
    bool is_inline = sqlite3_column_type(scan->rows, 1) == SQLITE_NULL;
    const char *text = is_inline ? (const char *)sqlite3_column_text(scan->rows, 0)
                                 : report_string(scan->report, scan->rows, 1);
    text = text ? text : "";
    range->text = is_inline ? NULL : g_hash_table_lookup(scan->patterns, text);
    if (!range->text) {
        g_autofree char *pattern = name_range_pattern(text);
        range->text = report_intern(scan->report, pattern);
        if (!is_inline)
            g_hash_table_insert(scan->patterns, (char *)text, (char *)range->text);
    }
    size_t same = 0;
    while (text != range->text && text[same] && text[same] == range->text[same])
        same++;
    if (text != range->text && g_ascii_isdigit(text[same]))
        range->number = g_ascii_strtoll(text + same, NULL, 10);
}

static void make_name(RangeScan *scan, Range *range, int64_t domain)
{
    uint32_t index;
    bool is_named = pairs_find(scan->domains, process_of(range->thread), domain, &index);
    g_string_assign(scan->label, is_named ? scan->domain_names->pdata[index] : "");
    if (scan->patterns && !g_str_equal(scan->label->str, PYTHON_FUNCTION_DOMAIN))
        fold_name(scan, range);
    else
        range->text = read_text(scan->report, scan->rows);
    g_string_append(g_string_append_c(scan->label, ':'), range->text);
    range->label = report_intern(scan->report, scan->label->str);
}

static void read_name(RangeScan *scan, Range *range, int64_t domain)
{
    int64_t text_id = column_id(scan->rows, 1), process = process_of(range->thread);
    RecentName *name = &scan->recent[(uint64_t)text_id % RECENT_NAMES];
    if (text_id == NO_ID || !name->text || name->text_id != text_id || name->domain != domain ||
        name->process != process) {
        make_name(scan, range, domain);
        *name = (RecentName){text_id, domain, process, range->text, range->label, range->number};
    }
    range->text = name->text;
    range->label = name->label;
    range->number = name->number;
}

static void read_range(RangeScan *scan, Range *range, bool is_push_pop)
{
    Rows *rows = scan->rows;
    *range = (Range){
        .never_ended = sqlite3_column_type(rows, 6) == SQLITE_NULL,
        .thread = sqlite3_column_int64(rows, 2),
        .number = NO_ID,
        .id = scan->row_count,
        .is_push_pop = is_push_pop,
    };
    range->span = (Span){sqlite3_column_int64(rows, 5), sqlite3_column_int64(rows, 6)};
    read_name(scan, range, sqlite3_column_int64(rows, 3));
    int64_t end_thread = column_id(rows, 7);
    range->changed_thread = end_thread != NO_ID && end_thread != range->thread;
    if (range->never_ended) {
        if (scan->last_time == INT64_MIN)
            scan->last_time = events_last_time(scan->report);
        range->span.end = scan->last_time;
    }
}

bool range_scan_next(RangeScan *scan, Range *range)
{
    while (report_next(scan->report, scan->rows)) {
        scan->row_count++;
        int type = sqlite3_column_int(scan->rows, 4);
        bool is_push_pop = type == EVENT_PUSH_POP || type == EVENT_TEXT_FILE_PUSH_POP;
        if (!is_push_pop && type != EVENT_START_END && type != EVENT_TEXT_FILE_START_END)
            continue;
        read_range(scan, range, is_push_pop);
        if (range->span.start <= range->span.end && span_contains(ALL_TIME, range->span))
            return true;
    }
    return false;
}

static int compare_ranges(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    ORDER_BY(a->thread, b->thread);
    ORDER_BY(a->span.start, b->span.start);
    ORDER_BY(b->span.end, a->span.end);
    ORDER_BY(a->id, b->id);
    return 0;
}

bool range_is_of_library(const Range *range)
{
    for (size_t i = 0; i < G_N_ELEMENTS(library_labels); i++) {
        if (g_str_has_prefix(range->label, library_labels[i]))
            return true;
    }
    return false;
}

// Whatever lies between a range and its container ends before it does, so both this and a search
// can skip along containers.
static const Range *skip_ended(const Range *range, int64_t time)
{
    while (range && range->span.end < time)
        range = range->container;
    return range;
}

static void nest(Range *range, const Range *previous)
{
    const Range *container = range->container = skip_ended(previous, range->span.end);

    range->is_library_work = container ? container->is_library_work : range_is_of_library(range);
}

Ranges *ranges_load(Report *report)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Range));
    g_autoptr(RangeScan) scan = range_scan_new(report, ALL_TIME);
    for (Range range; range_scan_next(scan, &range);)
        g_array_append_val(all, range);
    return ranges_from(all);
}

Ranges *ranges_from(GArray *all)
{
    g_array_sort(all, compare_ranges);
    Ranges *ranges = g_new(Ranges, 1);
    ranges->count = all->len;
    ranges->all = (Range *)g_array_free(all, FALSE);
    ranges->thread_starts = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < ranges->count; i++) {
        Range *range = &ranges->all[i];
        bool starts_thread = i == 0 || range[-1].thread != range->thread;
        if (starts_thread)
            g_array_append_val(ranges->thread_starts, i);
        nest(range, starts_thread ? NULL : range - 1);
    }
    g_array_append_val(ranges->thread_starts, ranges->count);
    return ranges;
}

void ranges_free(Ranges *ranges)
{
    g_array_unref(ranges->thread_starts);
    g_free(ranges->all);
    g_free(ranges);
}

static size_t thread_start(const Ranges *ranges, size_t position)
{
    return g_array_index(ranges->thread_starts, size_t, position);
}

// The first position in thread_starts whose thread is not below `thread`.
static size_t find_thread(const Ranges *ranges, int64_t thread)
{
    size_t low = 0, high = ranges->thread_starts->len - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->all[thread_start(ranges, middle)].thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const Range *first_of_thread(const Ranges *ranges, size_t position)
{
    size_t start = thread_start(ranges, position);
    return start < ranges->count ? &ranges->all[start] : NULL;
}

static const Range *innermost_on_thread(const Ranges *ranges, size_t position, Span span)
{
    size_t first = thread_start(ranges, position);
    size_t low = first, high = thread_start(ranges, position + 1);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->all[middle].span.start <= span.start)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first ? skip_ended(&ranges->all[low - 1], span.end) : NULL;
}

static const Range *innermost_around(const Ranges *ranges, const Call *call)
{
    size_t position = find_thread(ranges, call->thread);
    const Range *first = first_of_thread(ranges, position);
    if (!first || first->thread != call->thread)
        return NULL;
    return innermost_on_thread(ranges, position, call->span);
}

const Range *ranges_around(const Ranges *ranges, const Call *call)
{
    const Range *range = innermost_around(ranges, call);
    return range && range->changed_thread ? ranges_next_around(ranges, range, call) : range;
}

const Range *ranges_next_around(const Ranges *ranges, const Range *previous, const Call *call)
{
    const Range *range = previous;
    do {
        if (range == ranges->all || range[-1].thread != range->thread)
            return NULL;
        range = skip_ended(range - 1, call->span.end);
    } while (range && range->changed_thread);
    return range;
}

// A nested range says more than a lone one, and the main thread more than a worker.
static int compare_claims(const Range *a, const Range *b)
{
    ORDER_BY(a->container != NULL, b->container != NULL);
    ORDER_BY(tid_of(a->thread) == pid_of(a->thread), tid_of(b->thread) == pid_of(b->thread));
    ORDER_BY(a->span.start, b->span.start);
    return 0;
}

Owners ranges_find_owners(const Ranges *ranges, const Call *call)
{
    Owners owners = {.own = innermost_around(ranges, call)};
    if (owners.own && !owners.own->is_library_work)
        return owners;
    int64_t process = process_of(call->thread);
    Span moment = {call->span.start, call->span.start};
    for (size_t position = find_thread(ranges, process);; position++) {
        const Range *first = first_of_thread(ranges, position);
        if (!first || process_of(first->thread) != process)
            return owners;
        if (first->thread == call->thread)
            continue;
        const Range *open = innermost_on_thread(ranges, position, moment);
        if (open && !open->is_library_work &&
            (!owners.inferred || compare_claims(open, owners.inferred) > 0))
            owners.inferred = open;
    }
}
