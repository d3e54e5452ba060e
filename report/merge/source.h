// One input of a merge. clocks.c aligns them, with the ends that marks.c reads and align.c fits.
// merge.c stores what each says of the run, and copy.c its tables.
#pragma once

#include "report/import/native.h"
#include "report/merge/align.h"
#include "report/stats/pairs.h"
#include "report/write/state.h"

typedef struct {
    const char *path;
    NativeFile *file;
    char *host;        // NULL if it does not say.
    int64_t rank;      // Its lowest, or more than any.
    int64_t start_utc; // These two can be DB_NULL.
    int64_t start_clock;
    int64_t first_time;

    const char *alignment; // As in asight_sources; NULL until it has one.
    Clock clock;
    int64_t error;
    int64_t match_count;
    Pairs *sequences; // By event, for collectives that had none. Can be NULL.
    GArray *keys;     // Of its channels; NULL before they are read.
    unsigned leads_tried;
} Source;

// marks.c. Sets *has_one_lane unless several processes or GPUs share a communicator.
GPtrArray *channels_read(Report *report, bool *has_one_lane);

// clocks.c. The first source is the reference. No time is negative afterwards.
bool sources_align(GPtrArray *sources, GError **error);

// The kinds of id that each input counts for itself.
typedef enum {
    IDS_EVENTS,
    IDS_TRACKS,
    IDS_SHAPES,
    IDS_FRAMES,
    IDS_STACKS,
    IDS_ARGUMENT_SETS,
    IDS_COUNT,
} IdKind;

typedef struct {
    ReportWriter *writer;
    int64_t id_bases[IDS_COUNT], last_ids[IDS_COUNT];
    uint32_t borrowed_pids;
    // Of the source being copied.
    Source *source;
    Report *report;
    int64_t number;        // From 1.
    GHashTable *processes; // Its globalPids to ours.
    GHashTable *gpus;      // The same for the ids of its GPUs, ours plus 1.
    bool is_damaged;
} Merge;

// copy.c. The processes and GPUs must be known.
void merge_copy_tables(Merge *merge);
// Our globalPid or globalTid for the source's, or DB_NULL.
int64_t merge_process(const Merge *merge, int64_t global_id);
