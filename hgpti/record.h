// What writers and readers of records must know about each kind.
#pragma once

#include "hgpti/metric_record.h"
#include "hgpti/stacks/records.h"

#include <stddef.h>
#include <time.h>

typedef union {
    HGpti_Activity header;
    HGpti_ActivityWork work;
    HGpti_ActivityKernel kernel;
    HGpti_ActivityMemcpy copy;
    HGpti_ActivityMemset fill;
    HGpti_ActivityGraphTrace graph;
    HGpti_ActivitySynchronization sync;
    HGpti_ActivityAPI call;
    HGpti_ActivityOverhead overhead;
    HGpti_ActivityGraphNode graph_node;
    HGpti_ActivityDevice device;
    HGpti_ActivityContext context;
    HGpti_ActivityStream stream;
    HGpti_ActivityMarker marker;
    HGpti_ActivityName name;
    HGpti_ActivityExternalCorrelation external;
    HGpti_ActivityDiagnostic diagnostic;
    SampleRecord sample;
    SliceRecord slice;
    OsCallRecord os_call;
    CallStackRecord call_stack;
    LibraryCallRecord library_call;
    CollectiveRecord collective;
    MemoryRecord memory;
    MetricRecord metric;
} Record;

// A record has at most two strings: `name`, and one more that is called its detail.
typedef struct {
    uint16_t size;
    uint16_t detail_offset; // 0: it has none
} RecordLayout;

// A record's string as a reader hands it on. Names repeat, so the consumer may cache what it
// derives from one; the reader clears the cache when the text changes.
typedef struct {
    const char *text;
    int64_t cached_id;
    int64_t cached_stack;
    const void *cached_data;
} RecordText;

#define RECORD_LAYOUT(kind, type, detail) [HGPTI_ACTIVITY_KIND_##kind] = {sizeof(type), detail}

static inline RecordLayout record_layout(uint32_t kind)
{
    static const RecordLayout layouts[RECORD_KIND_LIMIT] = {
        RECORD_LAYOUT(MEMCPY, HGpti_ActivityMemcpy, 0),
        RECORD_LAYOUT(MEMSET, HGpti_ActivityMemset, 0),
        RECORD_LAYOUT(KERNEL, HGpti_ActivityKernel, 0),
        RECORD_LAYOUT(DRIVER, HGpti_ActivityAPI, offsetof(HGpti_ActivityAPI, symbolName)),
        RECORD_LAYOUT(RUNTIME, HGpti_ActivityAPI, offsetof(HGpti_ActivityAPI, symbolName)),
        RECORD_LAYOUT(SYNCHRONIZATION, HGpti_ActivitySynchronization, 0),
        RECORD_LAYOUT(GRAPH_TRACE, HGpti_ActivityGraphTrace, 0),
        RECORD_LAYOUT(GRAPH_NODE, HGpti_ActivityGraphNode,
                      offsetof(HGpti_ActivityGraphNode, domain)),
        RECORD_LAYOUT(OVERHEAD, HGpti_ActivityOverhead, 0),
        RECORD_LAYOUT(DEVICE, HGpti_ActivityDevice, 0),
        RECORD_LAYOUT(CONTEXT, HGpti_ActivityContext, 0),
        RECORD_LAYOUT(STREAM, HGpti_ActivityStream, 0),
        RECORD_LAYOUT(MARKER, HGpti_ActivityMarker, offsetof(HGpti_ActivityMarker, domain)),
        RECORD_LAYOUT(NAME, HGpti_ActivityName, offsetof(HGpti_ActivityName, domain)),
        RECORD_LAYOUT(EXTERNAL_CORRELATION, HGpti_ActivityExternalCorrelation, 0),
        RECORD_LAYOUT(DIAGNOSTIC, HGpti_ActivityDiagnostic,
                      offsetof(HGpti_ActivityDiagnostic, message)),
        RECORD_LAYOUT(CPU_SAMPLE, SampleRecord, offsetof(SampleRecord, stack)),
        RECORD_LAYOUT(CPU_SLICE, SliceRecord, 0),
        RECORD_LAYOUT(OS_CALL, OsCallRecord, offsetof(OsCallRecord, stack)),
        RECORD_LAYOUT(CALL_STACK, CallStackRecord, offsetof(CallStackRecord, stack)),
        RECORD_LAYOUT(PYTHON_SAMPLE, SampleRecord, offsetof(SampleRecord, stack)),
        RECORD_LAYOUT(LIBRARY_CALL, LibraryCallRecord, 0),
        RECORD_LAYOUT(COLLECTIVE, CollectiveRecord, offsetof(CollectiveRecord, data_type)),
        RECORD_LAYOUT(MEMORY_CHANGE, MemoryRecord, offsetof(MemoryRecord, stack)),
        RECORD_LAYOUT(METRIC, MetricRecord, 0),
    };
    return kind < RECORD_KIND_LIMIT ? layouts[kind] : (RecordLayout){0};
}

_Static_assert(sizeof(HGpti_Activity) == 16 && sizeof(HGpti_ActivityWork) == 64 &&
                   sizeof(HGpti_ActivityKernel) == 136 && sizeof(HGpti_ActivityAPI) == 56 &&
                   sizeof(HGpti_ActivityMarker) == 72,
               "records are public and are kept in spools: only append to them");

// Inside hgpti and in spools a record may end early, and the missing fields are zero.
#define PLAIN_MARKER_SIZE offsetof(HGpti_ActivityMarker, domain)

#define KIND_BIT(kind) (1u << HGPTI_ACTIVITY_KIND_##kind)
#define DESCRIPTIONS (KIND_BIT(DEVICE) | KIND_BIT(CONTEXT) | KIND_BIT(STREAM))
#define KINDS_WITH_STACKS                                                                          \
    (KIND_BIT(CPU_SAMPLE) | KIND_BIT(OS_CALL) | KIND_BIT(CALL_STACK) | KIND_BIT(MEMORY_CHANGE))

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

#define CLOCK_SOURCE_FILE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

// The clock of every record. NTP never steps it.
static inline uint64_t record_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}
