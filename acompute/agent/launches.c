#include "acompute/agent/launches.h"

#include "acompute/agent/describe.h"
#include "acompute/agent/journal.h"
#include "acompute/agent/selection.h"
#include "acompute/agent/tally.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

// What a killed program loses at most, of the blocks that it finished.
#define PROGRESS_INTERVAL_NS 500000000
#define CACHE_LINE 64

// A launch's `data`.
typedef struct {
    const Plan *plan;
    pthread_mutex_t lock;
    Tally *tallies;
    uint64_t serial;
    uint64_t start_ns;
    _Atomic uint64_t next_progress_ns;
    atomic_bool has_lost_blocks;
    char fault[512];
    Footprint read, written;
} Counting;

static _Atomic uint64_t last_serial;
static __thread struct {
    uint64_t serial;
    Tally *tally;
} current;

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool site_was_used(const SiteCounts *counts)
{
    return counts->size || counts->unknown_spaces;
}

// Other cores may still be counting, so each list's length is filled in afterwards.
static void record_counts(Record *record, const Counting *counting)
{
    uint64_t lengths[2] = {0};
    long starts[2] = {ftell(record->out)};
    record_number(record, 0);
    for (uint32_t i = 0; i < counting->plan->point_count; i++) {
        PointCounts counts = tally_sum_point(counting->tallies, i);
        if (counts.warps) {
            record_number(record, i);
            record_bytes(record, &counts, sizeof counts);
            lengths[0]++;
        }
    }
    starts[1] = ftell(record->out);
    record_number(record, 0);
    for (uint32_t i = 0; i < counting->plan->site_count; i++) {
        SiteCounts counts = tally_sum_site(counting->tallies, i);
        if (site_was_used(&counts)) {
            record_number(record, i);
            record_bytes(record, &counts, sizeof counts);
            lengths[1]++;
        }
    }
    if (fflush(record->out) != 0 || ferror(record->out))
        return;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        memcpy(record->buffer->bytes + starts[i], &lengths[i], sizeof *lengths);
}

static bool record_launch(const HggcLaunch *launch, Counting *counting, LaunchHeader header)
{
    LOCK(&counting->lock);
    header.id = counting->serial;
    header.kernel = counting->plan->number;
    header.device = launch->device;
    header.context = launch->context;
    header.stream = HGGC_PROGRAM_STREAM(launch->stream);
    header.dynamic_shared = launch->dynamicSharedSize;
    header.has_counts = header.state != LAUNCH_BEGUN && !counting->has_lost_blocks;
    memcpy(header.grid, launch->grid, sizeof header.grid);
    memcpy(header.block, launch->block, sizeof header.block);
    for (const Tally *tally = counting->tallies; tally; tally = tally->next)
        header.ended_blocks += tally->ended_blocks;
    if (header.state != LAUNCH_BEGUN)
        header.cpu_ns = now_ns(CLOCK_MONOTONIC) - counting->start_ns;
    Record record;
    if (!record_begin(&record, RECORD_LAUNCH))
        return false;
    record_bytes(&record, &header, sizeof header);
    selection_print_ranges(launch, record.out);
    record_text(&record, "");
    record_text(&record, counting->fault);
    record_counts(&record, counting);
    return record_end(&record);
}

static void begin_launch(void *data, HggcLaunch *launch)
{
    Plan *plan = launch->function->data[slot];
    Counting *counting = plan && !plan->is_incomplete && describe_kernel(launch, plan)
                             ? calloc(1, sizeof *counting)
                             : NULL;
    if (!(launch->data[slot] = counting)) {
        control->lost_launches++;
        return;
    }
    counting->plan = plan;
    counting->serial = ++last_serial;
    pthread_mutex_init(&counting->lock, NULL);
    record_launch(launch, counting, (LaunchHeader){.state = LAUNCH_BEGUN});
    counting->start_ns = now_ns(CLOCK_MONOTONIC);
    counting->next_progress_ns = counting->start_ns + PROGRESS_INTERVAL_NS;
}

static Tally *new_tally(Counting *counting)
{
    size_t sites = counting->plan->site_count * sizeof(Site);
    size_t points = counting->plan->point_count * sizeof(PointCounts);
    // The padding keeps another core's counts out of our last cache line.
    Tally *tally = calloc(1, sizeof *tally + sites + points + CACHE_LINE);
    if (!tally)
        return NULL;
    tally->sites = (Site *)(tally + 1);
    tally->points = (PointCounts *)((char *)tally->sites + sites);
    tally->read = control->wants_footprint ? &counting->read : NULL;
    tally->written = control->wants_footprint ? &counting->written : NULL;
    LOCK(&counting->lock);
    tally->next = counting->tallies;
    return counting->tallies = tally;
}

static void begin_block(void *data, HggcBlock *block)
{
    Counting *counting = block->launch->data[slot];
    if (!counting)
        return;
    if (current.serial != counting->serial) {
        current.serial = counting->serial;
        if (!(current.tally = new_tally(counting)))
            counting->has_lost_blocks = true;
    }
    block->data[slot] = current.tally;
}

static void end_block(void *data, HggcBlock *block)
{
    Counting *counting = block->launch->data[slot];
    Tally *tally = block->data[slot];
    if (!tally || block->isCutShort)
        return;
    tally->ended_blocks++;
    uint64_t now = now_ns(CLOCK_MONOTONIC_COARSE), due = counting->next_progress_ns;
    if (now > due && atomic_compare_exchange_strong(&counting->next_progress_ns, &due,
                                                    now + PROGRESS_INTERVAL_NS))
        record_launch(block->launch, counting, (LaunchHeader){.state = LAUNCH_RUNNING});
}

static bool note_fault(void *data, const HggcEvent *event, bool is_deadlock, const char *message)
{
    Counting *counting = event->block->launch->data[slot];
    if (counting) {
        LOCK(&counting->lock);
        const char *text = is_deadlock ? "a deadlock" : message;
        snprintf(counting->fault, sizeof counting->fault, "%.*s", (int)strcspn(text, "\n"), text);
    }
    return false;
}

static bool end_launch(void *data, HggcLaunch *launch, bool faulted)
{
    Counting *counting = launch->data[slot];
    if (!counting)
        return false;
    LaunchHeader header = {
        .state = faulted ? LAUNCH_CUT_SHORT : LAUNCH_ENDED,
        .has_footprint = control->wants_footprint && !counting->read.is_incomplete &&
                         !counting->written.is_incomplete && !counting->has_lost_blocks,
        .sectors_read = footprint_finish(&counting->read),
        .sectors_written = footprint_finish(&counting->written),
    };
    if (!record_launch(launch, counting, header))
        control->lost_launches++;
    for (Tally *tally = counting->tallies, *next; tally; tally = next) {
        next = tally->next;
        free(tally);
    }
    free(counting);
    return false;
}

void launches_start(HggcObserver *observer)
{
    observer->instrument = plan_instrument;
    observer->launchBegin = begin_launch;
    observer->blockBegin = begin_block;
    observer->before = tally_point;
    observer->access = tally_access;
    observer->blockEnd = end_block;
    observer->fault = note_fault;
    observer->launchEnd = end_launch;
}
