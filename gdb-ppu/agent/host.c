#include "gdb-ppu/agent/host.h"

#include "gdb-ppu/agent/orders.h"
#include "gdb-ppu/agent/stage.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum {
    ORIGIN_COUNT = 256,
    // A kernel may be waiting for the host in a way that looks like work, so a launch waits for at
    // most this many slices after the last stop.
    SLICE_NS = 2000000,
    MOST_SLICES = 1000,
};

typedef struct {
    uintptr_t inside, start, end;
} Library;

_Atomic uint64_t host_work_begun;

static Origin origins[ORIGIN_COUNT];
static _Atomic uint64_t stopping_work;
static __thread Origin *queued_here;
static Library ours[2];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PublishedAllocation *allocations;
static size_t allocation_count, allocation_capacity;

static int find_code(struct dl_phdr_info *object, size_t size, void *data)
{
    Library *library = data;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && library->inside - start < segment->p_memsz)
            *library = (Library){library->inside, start, start + segment->p_memsz};
    }
    return library->end != 0;
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *data)
{
    static const int kept[HOST_REGISTER_COUNT - 1] = {6, 3, 12, 13, 14, 15}; // DWARF's numbers.
    Origin *origin = data;
    uintptr_t pc = _Unwind_GetIP(context);
    for (size_t i = 0; !origin->depth && i < COUNT_OF(ours); i++) {
        if (pc >= ours[i].start && pc < ours[i].end)
            return _URC_NO_REASON;
    }
    if (!origin->depth) {
        origin->registers[0] = _Unwind_GetCFA(context);
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            origin->registers[i + 1] = _Unwind_GetGR(context, kept[i]);
    }
    if (pc)
        origin->returns[origin->depth++] = pc;
    return origin->depth < MOST_HOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void note_queued(void *data, const HggcWork *work)
{
    Origin *origin = &origins[work->id % ORIGIN_COUNT];
    if ((!work->kernel && !(work->function && strstr(work->function, "GraphLaunch"))) ||
        origin->is_waiting || queued_here)
        return;
    KEEP_ERRNO;
    origin->work = origin->depth = 0;
    _Unwind_Backtrace(note_frame, origin);
    origin->work = work->id;
    if (!page)
        return;
    Orders *orders = orders_take();
    origin->is_waiting = orders->blocks_launches;
    queued_here = origin->is_waiting ? origin : NULL;
    orders_release(orders);
}

static void wait_for_launch(void *data, HggcAwaitWork *await_work)
{
    Origin *origin = queued_here;
    if (!origin || !page)
        return;
    queued_here = NULL;
    uint64_t stops = page->stops;
    for (uint32_t slices = 0; slices < MOST_SLICES && await_work(SLICE_NS) == HGGC_BUSY;) {
        // Here it holds none of the device's locks, which the stand-in may need.
        LOCK(&stage_lock);
        slices = stops == page->stops ? slices + 1 : 0;
        stops = page->stops;
    }
    pthread_mutex_lock(&stage_lock);
    origin->is_waiting = false;
    pthread_mutex_unlock(&stage_lock);
    if (stopping_work == origin->work)
        ppu_gdb_notice(NOTICE_RETURN, "");
}

const Origin *host_origin(const HggcWork *work)
{
    const Origin *origin = work ? &origins[work->id % ORIGIN_COUNT] : NULL;
    return origin && origin->work == work->id ? origin : NULL;
}

void host_stop_on_return(const Origin *origin)
{
    if (origin)
        stopping_work = origin->work;
}

static void publish(void)
{
    if (page) {
        page->allocations = (uintptr_t)allocations;
        page->allocation_count = allocation_count;
    }
}

// What device code allocates lies within the heap's own allocation.
static void note_allocated(void *data, const HggcAllocation *allocation)
{
    if (allocation->kind == HGGC_MEMORY_HEAP)
        return;
    LOCK(&lock);
    if (allocation_count == allocation_capacity) {
        void *larger = reallocarray(allocations, allocation_capacity * 2 + 64, sizeof *allocations);
        if (!larger)
            return;
        allocations = larger;
        allocation_capacity = allocation_capacity * 2 + 64;
    }
    allocations[allocation_count++] =
        (PublishedAllocation){allocation->address, allocation->size,
                              allocation->isManaged || allocation->kind == HGGC_MEMORY_MANAGED ||
                                  allocation->kind == HGGC_MEMORY_PINNED,
                              allocation->name};
    publish();
}

static void note_freed(void *data, const HggcAllocation *allocation)
{
    LOCK(&lock);
    for (size_t i = allocation_count; allocation->kind != HGGC_MEMORY_HEAP && i-- > 0;) {
        if (allocations[i].start == allocation->address) {
            allocations[i] = allocations[--allocation_count];
            break;
        }
    }
    publish();
}

void host_visit_allocations(void (*visit)(void *data, const PublishedAllocation *), void *data)
{
    LOCK(&lock);
    for (size_t i = 0; i < allocation_count; i++)
        visit(data, &allocations[i]);
}

// For the stand-in, which must not wait for a thread that stands still.
bool host_can_write(uint64_t address)
{
    for (size_t i = 0; i < allocation_count; i++) {
        if (address - allocations[i].start < allocations[i].size)
            return allocations[i].is_host_visible;
    }
    return false;
}

static void note_transfer(void *data, const HggcTransfer *transfer)
{
    host_work_begun++;
}

void host_start(HggcObserver *observer)
{
    ours[0].inside = (uintptr_t)host_start;
    ours[1].inside = (uintptr_t)device->currentCall;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        dl_iterate_phdr(find_code, &ours[i]);
    observer->queued = note_queued;
    observer->returning = wait_for_launch;
    observer->allocated = note_allocated;
    observer->freed = note_freed;
    observer->transfer = note_transfer;
}
