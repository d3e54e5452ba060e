#include "report/analysis/host.h"

enum {
    MAX_DEPTH = 256,
    // A synchronisation this soon after a copy is there to wait for it.
    COPY_WAIT_DELAY = 50 * 1000,
};

typedef struct {
    int64_t end;
    const Place *place;
} OpenRange;

typedef struct {
    GArray *ranges; // OpenRange, the innermost last.
    Entry latest[ENTRY_WORK];
    Entry copy; // The latest call, or the copy that it waits for.
} Thread;

struct Host {
    TapeReader *reader;
    Places *places;
    GPtrArray *threads; // Each is made when first needed.
    uint32_t leader;
    // These hold up every thread.
    OpenRange garbage_collection;
    int64_t collective_end;
};

static void free_thread(void *data)
{
    Thread *thread = data;
    if (thread)
        g_array_unref(thread->ranges);
    g_free(thread);
}

Host *host_new(const Trace *trace, const TracedProcess *process, Places *places, uint32_t leader)
{
    Host *host = g_new(Host, 1);
    *host = (Host){tape_read(trace->tape, process->reel),
                   places,
                   g_ptr_array_new_with_free_func(free_thread),
                   leader,
                   {-TIME_LIMIT},
                   -TIME_LIMIT};
    g_ptr_array_set_size(host->threads, (int)MAX(process->threads->len, 1));
    return host;
}

void host_free(Host *host)
{
    tape_reader_free(host->reader);
    g_ptr_array_unref(host->threads);
    g_free(host);
}

static Thread *thread_at(Host *host, uint32_t index)
{
    if (!host->threads->pdata[index]) {
        Thread *thread = host->threads->pdata[index] = g_new0(Thread, 1);
        thread->ranges = g_array_new(FALSE, FALSE, sizeof(OpenRange));
    }
    return host->threads->pdata[index];
}

// Closes the ranges that do not last beyond `time`. NULL if none is left.
static const OpenRange *innermost_after(Thread *thread, int64_t time)
{
    GArray *ranges = thread->ranges;
    while (ranges->len && g_array_index(ranges, OpenRange, ranges->len - 1).end <= time)
        g_array_set_size(ranges, ranges->len - 1);
    return ranges->len ? &g_array_index(ranges, OpenRange, ranges->len - 1) : NULL;
}

static OpenRange range_of_leader(Host *host, int64_t time)
{
    const OpenRange *open = innermost_after(thread_at(host, host->leader), time);
    return open ? *open : (OpenRange){TIME_LIMIT, places_root(host->places)};
}

static void open_range(Host *host, Thread *thread, const Entry *entry)
{
    const Meaning *meaning = entry->meaning;
    Span span = entry->span;
    const OpenRange *outer =
        innermost_after(thread, entry->may_overlap ? span.end - 1 : span.start);
    const Place *around = outer ? outer->place : places_root(host->places);
    if (!outer && meaning->traits & (TRAIT_OPERATOR | TRAIT_LIBRARY))
        around = range_of_leader(host, span.start).place;
    // Rounding to microseconds can make a range outlast the one around it.
    OpenRange range = {outer ? MIN(span.end, outer->end) : span.end,
                       places_enter(host->places, around, meaning)};
    if (thread->ranges->len < MAX_DEPTH)
        g_array_append_val(thread->ranges, range);
    if (meaning->use == IDLE_GARBAGE_COLLECTION && range.end > host->garbage_collection.end)
        host->garbage_collection = range;
    if (meaning->traits & TRAIT_HOST_COLLECTIVE)
        host->collective_end = MAX(host->collective_end, span.end);
}

static bool holds_at(const Entry *entry, int64_t time)
{
    return entry->meaning && entry->span.end > time;
}

static void begin_call(Thread *thread, Entry *call)
{
    const Entry *stack = &thread->latest[ENTRY_CALL_STACK], *previous = &thread->latest[ENTRY_CALL];
    call->stack = stack->span.start == call->span.start ? stack->stack : NULL;
    // The driver's call within the runtime's says nothing more.
    if (holds_at(previous, call->span.start) && call->span.end <= previous->span.end)
        return;
    bool awaits_copy = call->meaning->use == IDLE_SYNCHRONIZATION && previous->meaning &&
                       previous->meaning->traits & TRAIT_COPIES &&
                       call->span.start - previous->span.end < COPY_WAIT_DELAY;
    thread->copy = awaits_copy ? *previous : *call;
    thread->latest[ENTRY_CALL] = *call;
}

bool host_play(Host *host, int64_t time, Entry *entry)
{
    const Entry *next = tape_peek(host->reader);
    if (!next || next->span.start > time)
        return false;
    tape_take(host->reader, entry);
    Thread *thread = thread_at(host, entry->thread);
    if (entry->kind == ENTRY_RANGE)
        open_range(host, thread, entry);
    else if (entry->kind == ENTRY_CALL)
        begin_call(thread, entry);
    else
        thread->latest[entry->kind] = *entry;
    return true;
}

// Lets an entry that is going on overrule what is known so far.
static bool consider(Activity *activity, const Entry *entry, int64_t time, bool overrules)
{
    if (!holds_at(entry, time))
        return false;
    activity->until = MIN(activity->until, entry->span.end);
    if (entry->meaning->use != NO_USE && (overrules || activity->use == NO_USE))
        activity->use = entry->meaning->use;
    if (entry->stack)
        activity->stack = entry->stack;
    if (*entry->meaning->text)
        activity->meaning = entry->meaning;
    return true;
}

Activity host_activity(Host *host, uint32_t index, int64_t time)
{
    Thread *thread = thread_at(host, index);
    const OpenRange *own = innermost_after(thread, time);
    OpenRange range = own ? *own : range_of_leader(host, time);
    const Entry *next = tape_peek(host->reader);
    Activity activity = {range.place->use, range.place,
                         .until = MIN(range.end, next ? next->span.start : TIME_LIMIT)};

    const Entry *latest = thread->latest;
    consider(&activity, &latest[ENTRY_NATIVE_SAMPLE], time, false);
    // A thread with no Python of its own works for the leader's.
    const Thread *sampled =
        latest[ENTRY_PYTHON_SAMPLE].meaning ? thread : thread_at(host, host->leader);
    consider(&activity, &sampled->latest[ENTRY_PYTHON_SAMPLE], time, false);
    consider(&activity, &latest[ENTRY_COLLECTIVE], time, false);
    if (consider(&activity, &latest[ENTRY_CALL], time, activity.use != IDLE_COMPILATION)) {
        activity.call = &latest[ENTRY_CALL];
        activity.copy = thread->copy.meaning->traits & TRAIT_COPIES ? &thread->copy : NULL;
        if (thread->copy.stack)
            activity.stack = thread->copy.stack;
    }
    consider(&activity, &latest[ENTRY_OVERHEAD], time, true);

    if (host->garbage_collection.end > time && !activity.call) {
        activity.use = IDLE_GARBAGE_COLLECTION;
        activity.place = host->garbage_collection.place;
        activity.until = MIN(activity.until, host->garbage_collection.end);
    } else if (host->collective_end > time && activity.use == NO_USE) {
        activity.use = IDLE_OTHER_RANK;
        activity.until = MIN(activity.until, host->collective_end);
    }
    return activity;
}
