#include "hgpti/memory/ledger.h"

#include "hgpti/emit.h"
#include "hgpti/stacks/capture.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum {
    MAX_DEVICES = 256,
    ALLOCATOR_FRAMES = 24, // Between a PyTorch operator and the driver.
};

typedef struct Entry {
    AllocationName name;
    MemoryRecord record; // It owns its stack, which it keeps only until it is recorded.
    const void *context;
    struct Entry *mapped; // What a mapping keeps alive.
    uint32_t holders;
    bool is_listed;
    bool is_released;
    bool is_recorded;
    UT_hash_handle hh;
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Entry *entries; // In the order of allocation.
static _Atomic uint64_t latest_number;
static atomic_bool has_unrecorded;
static uint64_t last_time;
// Of recorded allocations, so that a report's changes add up to its curve.
static uint64_t held[HEAP_COUNT][MAX_DEVICES];

// No two changes share a time, so sorting by it gives their order.
static uint64_t next_time(void)
{
    uint64_t now = record_clock_ns();
    return last_time = now > last_time ? now : last_time + 1;
}

static void record_change(MemoryRecord *change)
{
    change->held = held[change->heap][change->device % MAX_DEVICES] += change->bytes;
    emit(change, SINK_SESSION);
}

static void forget_stack(Entry *entry)
{
    free((char *)entry->record.stack);
    entry->record.stack = NULL;
}

// Returns whether a window is open.
static bool catch_up(void)
{
    if (!state_is_recording(session_state()))
        return false;
    for (Entry *entry = has_unrecorded ? entries : NULL; entry; entry = entry->hh.next) {
        if (entry->is_recorded || entry->name.space == NAMED_BY_MAPPING)
            continue;
        record_change(&entry->record);
        forget_stack(entry);
        entry->is_recorded = true;
    }
    has_unrecorded = false;
    return true;
}

void ledger_catch_up(void)
{
    if (!has_unrecorded || !state_is_recording(session_state()))
        return;
    KEEP_ERRNO;
    LOCK(&lock);
    catch_up();
}

static Entry *find(AllocationName name)
{
    Entry *found;
    HASH_FIND(hh, entries, &name, sizeof name, found);
    return found;
}

// A recorded allocation has its free recorded too, window or not.
static void end_allocation(Entry *entry, const MemoryRecord *facts)
{
    const Thread *thread = thread_current();
    if (entry->is_recorded) {
        MemoryRecord change = entry->record;
        change.time = next_time();
        change.bytes = -change.bytes;
        change.correlation = facts->correlation;
        change.reserved = facts->reserved;
        change.thread_id = thread ? thread->id : change.thread_id;
        record_change(&change);
    }
    forget_stack(entry);
}

static void unlist(Entry *entry)
{
    if (entry->is_listed)
        HASH_DEL(entries, entry);
    entry->is_listed = false;
}

static void release(Entry *entry, const MemoryRecord *facts)
{
    while (entry && --entry->holders == 0) {
        Entry *mapped = entry->mapped;
        end_allocation(entry, facts);
        unlist(entry);
        free(entry);
        entry = mapped;
    }
}

static Entry *add(AllocationName name, const MemoryRecord *facts)
{
    // Its free has not yet returned on another thread, or it is a released handle, still mapped.
    Entry *namesake = find(name);
    if (namesake) {
        unlist(namesake);
        if (name.space != NAMED_BY_HANDLE || !namesake->is_released)
            release(namesake, &(MemoryRecord){.reserved = facts->reserved});
    }
    Entry *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (Entry){name, *facts, .holders = 1, .is_listed = true};
        entry->record.allocation = ++latest_number;
        HASH_ADD(hh, entries, name, sizeof name, entry);
        if (entry->hh.tbl)
            return entry;
    }
    free(entry);
    emit_drop(SINK_SESSION);
    return NULL;
}

static void note_allocation(AllocationName name, const MemoryRecord *facts, const void *context,
                            const char *stack)
{
    const Thread *thread = thread_current();
    LOCK(&lock);
    bool is_recording = catch_up();
    Entry *entry = add(name, facts);
    if (!entry)
        return;
    entry->context = context;
    entry->is_recorded = is_recording;
    MemoryRecord *record = &entry->record;
    record->kind = HGPTI_ACTIVITY_KIND_MEMORY_CHANGE;
    record->size = sizeof *record;
    record->time = next_time();
    record->address = name.value;
    record->thread_id = thread ? thread->id : (uint32_t)gettid();
    if (is_recording) {
        record->stack = stack;
        record_change(record);
    } else {
        has_unrecorded = true;
    }
    record->stack = !is_recording && stack ? strdup(stack) : NULL;
}

static unsigned native_depth(void)
{
    unsigned depth = session_target()->control->settings.stacks.call_depth + ALLOCATOR_FRAMES;
    return depth < STACK_MAX_DEPTH ? depth : STACK_MAX_DEPTH;
}

void ledger_allocate(AllocationName name, const MemoryRecord *facts, const void *context)
{
    KEEP_ERRNO;
    Recorder *recorder = recorder_acquire(RECORDER_FOR_CALLS);
    // A tensor's native frames are all PyTorch's, so they serve only where it has no others.
    const char *stack = recorder && facts->heap == HEAP_TENSORS ? stack_capture(recorder, 0) : NULL;
    if (recorder && !stack)
        stack = stack_capture(recorder, native_depth());
    note_allocation(name, facts, context, stack);
    if (recorder)
        recorder_release(RECORDER_FOR_CALLS);
}

uint64_t ledger_latest(void)
{
    return latest_number;
}

void ledger_free(AllocationName name, uint64_t latest, const MemoryRecord *facts)
{
    KEEP_ERRNO;
    LOCK(&lock);
    catch_up();
    Entry *entry = find(name);
    if (entry && entry->record.allocation <= latest) {
        entry->is_released = true;
        release(entry, facts);
    }
}

void ledger_end_context(const void *context)
{
    if (!ledger_is_kept())
        return;
    KEEP_ERRNO;
    LOCK(&lock);
    catch_up();
    for (Entry *entry = entries, *next; entry; entry = next) {
        next = entry->hh.next;
        if (context && entry->context == context)
            release(entry, &(MemoryRecord){0});
    }
}

void ledger_retain(uint64_t handle)
{
    LOCK(&lock);
    Entry *entry = find((AllocationName){NAMED_BY_HANDLE, handle});
    if (entry)
        entry->holders++;
}

void ledger_map(uint64_t address, uint64_t bytes, uint64_t handle)
{
    KEEP_ERRNO;
    LOCK(&lock);
    Entry *mapping =
        add((AllocationName){NAMED_BY_MAPPING, address}, &(MemoryRecord){.bytes = (int64_t)bytes});
    if (mapping && (mapping->mapped = find((AllocationName){NAMED_BY_HANDLE, handle})))
        mapping->mapped->holders++;
}

void ledger_unmap(uint64_t address, uint64_t bytes, uint64_t latest, uint64_t correlation)
{
    KEEP_ERRNO;
    LOCK(&lock);
    catch_up();
    for (uint64_t next = address; next - address < bytes;) {
        Entry *mapping = find((AllocationName){NAMED_BY_MAPPING, next});
        if (!mapping || mapping->record.bytes <= 0)
            return;
        next += mapping->record.bytes;
        if (mapping->record.allocation <= latest)
            release(mapping, &(MemoryRecord){.correlation = correlation});
    }
}

// A child has none of its parent's GPU memory.
void ledger_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (latest_number)
        memset(held, 0, sizeof held);
    entries = NULL;
    has_unrecorded = false;
}
