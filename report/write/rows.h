// Inserts events into their tables, many to a statement, and keeps their zoom summaries.
#pragma once

#include "report/write/database.h"

// The table, and the columns that follow track, start, id and duration. Work on a GPU comes first.
#define EVENT_TABLES(X)                                                                            \
    X(KERNELS, "asight_kernels", "correlationId, shape, gridId, graphNodeId")                      \
    X(COPIES, "asight_copies",                                                                     \
      "correlationId, bytes, copyKind, srcKind, dstKind, srcDeviceId, dstDeviceId, graphNodeId, "  \
      "copyCount")                                                                                 \
    X(MEMSETS, "asight_memsets", "correlationId, bytes, value, memKind, graphNodeId")              \
    X(GRAPHS, "asight_graphs", "correlationId, graphId")                                           \
    X(SYNCS, "asight_syncs", "correlationId, syncType, eventId, eventSyncId")                      \
    X(CALLS, "asight_calls", "correlationId, eventClass, nameId, returnValue, kernelNameId")       \
    X(OVERHEADS, "asight_overheads", "correlationId, nameId")                                      \
    X(RANGES, "asight_ranges", "eventType, domainId, depth, textId")                               \
    X(CPU_SAMPLES, "asight_cpu_samples", "stackId, cpu")                                           \
    X(CPU_SLICES, "asight_cpu_slices", "cpu, endState")                                            \
    X(OS_CALLS, "asight_os_calls", "nameId, returnValue, stackId")                                 \
    X(PYTHON_SAMPLES, "asight_python_samples", "stackId, state")                                   \
    X(LIBRARY_CALLS, "asight_library_calls", "library, nameId, returnValue")                       \
    X(COLLECTIVES, "asight_collectives",                                                           \
      "correlationId, nameId, communicator, rank, rankCount, sequence, peer, bytes, dataTypeId, "  \
      "reductionId")                                                                               \
    X(MEMORY_CHANGES, "asight_memory_changes",                                                     \
      "correlationId, deviceId, heap, source, allocationId, address, bytes, held, reserved, "      \
      "stackId")

typedef enum {
#define EVENT_TABLE_ID(id, name, columns) TABLE_##id,
    EVENT_TABLES(EVENT_TABLE_ID)
#undef EVENT_TABLE_ID
    EVENT_TABLE_COUNT
} EventTable;

const char *event_table_name(EventTable table);

// Zoom buckets are 2^shift nanoseconds wide: from 17 ms to 69 s.
enum {
    ZOOM_FINEST_SHIFT = 24,
    ZOOM_SHIFT_STEP = 4,
    ZOOM_COARSEST_SHIFT = 36,
    STACK_ZOOM_FINEST_SHIFT = 32,
};

// The part of one finest bucket that is not yet stored.
typedef struct {
    int64_t bucket;
    int64_t count;
    int64_t total_duration;
    int64_t last_end;
} ZoomBucket;

// A track's share of this module's state.
typedef struct {
    int64_t id;
    ZoomBucket zoom[EVENT_TABLE_COUNT];
} TrackRows;

typedef struct {
    int64_t start;
    int64_t id;
    int64_t duration; // DB_NULL when it has none.
} EventKey;

typedef struct EventRows EventRows;

EventRows *rows_new(Database *db);
void rows_free(EventRows *rows);

// `values` are the table's further columns. A row with the same key is replaced.
void rows_add(EventRows *rows, EventTable table, TrackRows *track, EventKey key,
              const int64_t *values);
// For an event that the caller inserts itself.
void rows_summarise(EventRows *rows, EventTable table, TrackRows *track, EventKey key);

void rows_flush(EventRows *rows);
void rows_flush_zoom(EventRows *rows, TrackRows *track);
