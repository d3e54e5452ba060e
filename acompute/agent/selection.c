#include "acompute/agent/selection.h"

#include "acompute/agent/question.h"

#include <stdatomic.h>
#include <string.h>

enum {
    ORDER_STEP_NS = 5000000,
    ORDER_STEPS = 400,
};

static atomic_bool is_profiling;
static __thread bool has_queued_launch;

// Work's `data` is its ranges, which are aligned, and this bit.
#define WAS_PROFILING ((uintptr_t)1)

static void note_queued(void *data, const HggcWork *work)
{
    bool may_launch = work->kernel || (work->function && strstr(work->function, "GraphLaunch"));
    if (!may_launch || control->is_done)
        return;
    work->data[slot] = (void *)((uintptr_t)ranges_open_here() | (is_profiling ? WAS_PROFILING : 0));
    has_queued_launch = true;
}

static const OpenRanges *ranges_of(const HggcLaunch *launch)
{
    return (const OpenRanges *)((uintptr_t)launch->work->data[slot] & ~WAS_PROFILING);
}

static void note_return(void *data, HggcAwaitWork *await_work)
{
    const char *call = device->currentCall();
    if (call && strstr(call, "ProfilerSt"))
        is_profiling = strstr(call, "Start") != NULL;
    if (!has_queued_launch)
        return;
    has_queued_launch = false;
    // Launches are numbered as they run, which across streams is the program's order only if each
    // ends before the next is queued. One that waits for a later one is not waited for.
    for (int step = 0; control->counts_launches && !control->is_done && step < ORDER_STEPS;
         step++) {
        if (await_work(ORDER_STEP_NS) != HGGC_BUSY)
            break;
    }
}

static bool selects(void *data, const HggcLaunch *launch)
{
    Origin origin = {launch->device, launch->context, HGGC_PROGRAM_STREAM(launch->stream),
                     (uintptr_t)launch->work->data[slot] & WAS_PROFILING};
    return question_ask(launch->kernel, ranges_of(launch), origin);
}

void selection_print_ranges(const HggcLaunch *launch, FILE *out)
{
    ranges_print(ranges_of(launch), out);
}

void selection_start(HggcObserver *observer)
{
    is_profiling = control->profiles_from_start;
    observer->queued = note_queued;
    observer->returning = note_return;
    observer->selects = selects;
}
