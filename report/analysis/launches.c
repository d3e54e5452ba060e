#include "report/analysis/launches.h"

enum {
    // Far more than a driver queues.
    RECENT_LAUNCHES = 64 * 1024,
    // Clocks differ, so work can seem to start before its launch.
    LOOK_AHEAD = 2 * 1000 * 1000,
    // The driver stages a smaller copy without waiting, and a smaller read is there for its value.
    SMALL_COPY = 64 * 1024,
};

struct Linker {
    const LaneSource *source;
    TapeReader *work;
    Host *host;
    Launch *recent; // A ring.
    size_t capacity, count;
    GHashTable *by_correlation;
    int64_t compiler_hint;
};

Linker *linker_new(const LaneSource *source)
{
    size_t capacity = CLAMP(source->process->launch_count, 1, RECENT_LAUNCHES);
    Linker *linker = g_new(Linker, 1);
    *linker = (Linker){
        .source = source,
        .work = source->gpu ? tape_read(source->trace->tape, source->gpu->reel) : NULL,
        .host = host_new(source->trace, source->process, source->places, source->leader),
        .recent = g_new(Launch, capacity),
        .capacity = capacity,
        .compiler_hint = -TIME_LIMIT,
        .by_correlation = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    return linker;
}

void linker_free(Linker *linker)
{
    g_clear_pointer(&linker->work, tape_reader_free);
    host_free(linker->host);
    g_hash_table_unref(linker->by_correlation);
    g_free(linker->recent);
    g_free(linker);
}

static Launch *find(const Linker *linker, int64_t correlation)
{
    return g_hash_table_lookup(linker->by_correlation, &correlation);
}

const Launch *linker_find(const Linker *linker, int64_t correlation)
{
    return find(linker, correlation);
}

int64_t linker_compiler_hint(const Linker *linker)
{
    return linker->compiler_hint;
}

static void note_call(Linker *linker, const Entry *call)
{
    Activity activity = host_activity(linker->host, call->thread, call->span.start);
    if (!(call->meaning->traits & TRAIT_LAUNCHES)) {
        Launch *copy = activity.copy ? find(linker, activity.copy->correlation) : NULL;
        if (copy && call->meaning->use == IDLE_SYNCHRONIZATION)
            copy->is_awaited = true;
        return;
    }
    if (call->correlation <= 0 || find(linker, call->correlation))
        return;
    Launch *launch = &linker->recent[linker->count % linker->capacity];
    if (linker->count++ >= linker->capacity)
        g_hash_table_remove(linker->by_correlation, launch);
    *launch = (Launch){call->correlation,
                       call->span,
                       call->thread,
                       activity.place,
                       activity.stack,
                       call->meaning->traits & TRAIT_WAITS,
                       NO_USE};
    g_hash_table_add(linker->by_correlation, launch);
}

static Use why_copy_blocks(const Entry *copy, const Launch *launch)
{
    unsigned traits = copy->meaning->traits;
    bool is_small = copy->bytes <= SMALL_COPY;
    if (traits & TRAIT_TO_HOST && (launch->is_awaited || traits & TRAIT_PAGEABLE))
        return is_small ? IDLE_SYNCHRONIZATION : IDLE_BLOCKING_COPY;
    if (traits & TRAIT_TO_DEVICE && (launch->is_awaited || (traits & TRAIT_PAGEABLE && !is_small)))
        return IDLE_BLOCKING_COPY;
    return NO_USE;
}

bool linker_next(Linker *linker, LinkedWork *linked)
{
    Entry *work = &linked->work;
    if (!linker->work || trace_is_cancelled(linker->source->trace) ||
        !tape_take(linker->work, work))
        return false;
    for (Entry entry; host_play(linker->host, work->span.start + LOOK_AHEAD, &entry);) {
        if (entry.kind == ENTRY_CALL)
            note_call(linker, &entry);
        if (entry.meaning->traits & TRAIT_HINTS_AT_COMPILER)
            linker->compiler_hint = entry.span.start;
    }
    Launch *launch = find(linker, work->correlation);
    linked->has_launch = launch;
    if (!launch) {
        linked->launch =
            (Launch){.place = places_root(linker->source->places), .blocks_for = NO_USE};
        return true;
    }
    if (work->meaning->use == USE_COPY && !work->is_in_graph) {
        launch->blocks_for = why_copy_blocks(work, launch);
        launch->copy = work->meaning;
    }
    linked->launch = *launch;
    return true;
}
