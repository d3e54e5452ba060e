#include "report/analysis/path.h"

enum {
    MAX_EVENTS = 500 * 1000,
    // A launch that takes this long waited for room in the driver's queue.
    BLOCKED_CALL = 200 * 1000,
    // A kernel may start this long before the one that it depends on ends.
    EARLY_START = 5 * 1000,
    // A shorter pause between queued kernels is counted with the second.
    SHORT_PAUSE = 20 * 1000,
};

typedef struct {
    Span span;
    int64_t launched; // When its call returned.
    Use use;
    const char *name, *range;
} PathWork;

typedef struct {
    const PathRecord *record;
    GArray *segments;   // From the end of the step backwards.
    GArray *launches;   // PathWork, by when they were launched.
    int64_t longest_op; // In the latest segment.
    int64_t time;       // The path is known from here on.
    size_t idle, wait;  // What lies after `time` is past these.
} Walk;

void path_record_init(PathRecord *record, const LaneStep *step)
{
    *record = (PathRecord){step, false, g_array_new(FALSE, FALSE, sizeof(PathWork)), spans_new(),
                           g_array_new(FALSE, FALSE, sizeof(PathSegment))};
}

void path_record_clear(PathRecord *record)
{
    g_array_unref(record->work);
    g_array_unref(record->waits);
    g_array_unref(record->idle);
}

static void record_event(PathRecord *record, GArray *events, Span span, const void *event)
{
    if (!record->step || span.start >= span.end || span.end <= record->step->span.start ||
        span.start >= record->step->span.end)
        return;
    g_array_append_vals(events, event, 1);
    if (events->len > MAX_EVENTS) {
        record->step = NULL;
        record->gave_up = true;
    }
}

void path_record_work(PathRecord *record, const LinkedWork *linked, Use use)
{
    Span span = linked->work.span;
    record_event(
        record, record->work, span,
        &(PathWork){span,
                    linked->has_launch ? MIN(linked->launch.span.end, span.start) : -TIME_LIMIT,
                    use, linked->work.meaning->text, linked->launch.place->label});
}

void path_record_call(PathRecord *record, const Entry *call)
{
    if (call->meaning->traits & (TRAIT_WAITS | TRAIT_COPIES) ||
        span_length(call->span) > BLOCKED_CALL)
        record_event(record, record->waits, call->span, &call->span);
}

void path_record_idle(PathRecord *record, Span span, Use use, const char *range)
{
    GArray *idle = record->idle;
    PathSegment *last = idle->len ? &g_array_index(idle, PathSegment, idle->len - 1) : NULL;
    if (last && last->span.end == span.start && last->use == use && last->range == range)
        last->span.end = span.end;
    else
        record_event(record, idle, span, &(PathSegment){span, true, use, range});
}

// Extends the path back to `start`.
static void extend(Walk *walk, int64_t start, PathSegment segment)
{
    segment.span = (Span){MAX(start, walk->record->step->span.start), walk->time};
    if (segment.span.start >= segment.span.end)
        return;
    walk->time = segment.span.start;
    GArray *segments = walk->segments;
    PathSegment *later =
        segments->len ? &g_array_index(segments, PathSegment, segments->len - 1) : NULL;
    int64_t length = segment.count ? span_length(segment.span) : 0;
    bool is_pause = segment.use == IDLE_QUEUED && span_length(segment.span) < SHORT_PAUSE;
    if (later && (is_pause || (later->is_on_host == segment.is_on_host &&
                               later->use == segment.use && later->range == segment.range))) {
        later->span.start = segment.span.start;
        later->count += segment.count;
        later->name = length > walk->longest_op ? segment.name : later->name;
        walk->longest_op = MAX(walk->longest_op, length);
    } else {
        g_array_append_val(segments, segment);
        walk->longest_op = length;
    }
}

static size_t count_up_to(const GArray *work, size_t offset, int64_t time)
{
    size_t low = 0, high = work->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (G_STRUCT_MEMBER(int64_t, &g_array_index(work, PathWork, middle), offset) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// What ended last by `time`, of the work that started before the known path does.
static const PathWork *last_ended(const Walk *walk, int64_t time)
{
    const GArray *work = walk->record->work;
    for (size_t i = count_up_to(work, offsetof(PathWork, span.end), time); i-- > 0;) {
        if (g_array_index(work, PathWork, i).span.start < walk->time)
            return &g_array_index(work, PathWork, i);
    }
    return NULL;
}

// While the GPU was busy, the host is taken to have been in the range of its next launch.
static void cover_launching(Walk *walk, int64_t start)
{
    const GArray *launches = walk->launches;
    while (walk->time > start) {
        size_t next = count_up_to(launches, offsetof(PathWork, launched), walk->time - 1);
        int64_t previous = next ? g_array_index(launches, PathWork, next - 1).launched : start;
        const char *range =
            next < launches->len ? g_array_index(launches, PathWork, next).range : "";
        extend(walk, MAX(previous, start), (PathSegment){{0}, true, IDLE_LAUNCH_BOUND, range, ""});
    }
}

static void cover_host(Walk *walk, int64_t start)
{
    start = MAX(start, walk->record->step->span.start);
    const PathSegment *idle = (const PathSegment *)walk->record->idle->data;
    while (walk->time > start) {
        while (walk->idle && (idle[walk->idle - 1].span.start >= walk->time ||
                              idle[walk->idle - 1].use == IDLE_QUEUED))
            walk->idle--;
        const PathSegment *known = walk->idle ? &idle[walk->idle - 1] : NULL;
        cover_launching(walk, known ? MAX(known->span.end, start) : start);
        if (known)
            extend(walk, MAX(known->span.start, start),
                   (PathSegment){{0}, true, known->use, known->range, ""});
    }
}

// Follows the host back to where it last waited for the GPU, and returns what it waited for.
static const PathWork *follow_host(Walk *walk)
{
    for (; walk->wait; walk->wait--) {
        Span wait = g_array_index(walk->record->waits, Span, walk->wait - 1);
        const PathWork *work =
            wait.start < walk->time ? last_ended(walk, MIN(wait.end, walk->time)) : NULL;
        if (work && work->span.end > wait.start) {
            cover_host(walk, work->span.end);
            return work;
        }
    }
    cover_host(walk, -TIME_LIMIT);
    return NULL;
}

// Returns the work before it on the path.
static const PathWork *follow_work(Walk *walk, const PathWork *work)
{
    extend(walk, work->span.start,
           (PathSegment){{0}, false, work->use, work->range, work->name, 1});
    const PathWork *before = last_ended(walk, walk->time + EARLY_START);
    int64_t ready = before ? before->span.end : walk->record->step->span.start;
    extend(walk, MAX(ready, work->launched),
           (PathSegment){{0}, false, IDLE_QUEUED, work->range, ""});
    return work->launched > ready ? follow_host(walk) : before;
}

static int compare_ends(const void *a, const void *b)
{
    ORDER_BY(((const PathWork *)a)->span.end, ((const PathWork *)b)->span.end);
    return 0;
}

static int compare_launches(const void *a, const void *b)
{
    ORDER_BY(((const PathWork *)a)->launched, ((const PathWork *)b)->launched);
    return 0;
}

static int compare_starts(const void *a, const void *b)
{
    ORDER_BY(((const PathSegment *)a)->span.start, ((const PathSegment *)b)->span.start);
    return 0;
}

GArray *path_find(PathRecord *record)
{
    g_autoptr(GArray) launches = g_array_copy(record->work);
    g_array_sort(launches, compare_launches);
    g_array_sort(record->work, compare_ends);
    Span span = record->step->span;
    Walk walk = {record,
                 g_array_new(FALSE, FALSE, sizeof(PathSegment)),
                 launches,
                 .time = span.end,
                 record->idle->len,
                 record->waits->len};
    // The step ends with the host, unless the GPU was still working on it.
    const PathWork *work = last_ended(&walk, span.end + EARLY_START);
    if (work && (record->step->host.end < span.end || work->span.end >= span.end))
        extend(&walk, work->span.end, (PathSegment){{0}, false, IDLE_QUEUED, work->range, ""});
    else
        work = follow_host(&walk);
    while (work && walk.time > span.start)
        work = follow_work(&walk, work);
    g_array_sort(walk.segments, compare_starts);
    return walk.segments;
}
