// Turns records into rows, with nsys's numbering.

#include "report/write/state.h"

enum {
    EVENT_CLASS_RUNTIME = 0,
    EVENT_CLASS_DRIVER = 1,
    MEMORY_KIND_UNKNOWN = 7,
};

bool make_event_key(ReportWriter *writer, uint64_t start, uint64_t end, EventKey *key)
{
    int64_t relative_end;
    if (!session_time(writer, start, &key->start) ||
        !session_time(writer, end < start ? 0 : end, &relative_end))
        return false;
    key->duration = relative_end - key->start;
    key->id = ++writer->last_id;
    return true;
}

static int64_t memory_kind(uint32_t kind)
{
    return kind == HGPTI_ACTIVITY_MEMORY_KIND_UNKNOWN ? MEMORY_KIND_UNKNOWN : (int64_t)kind - 1;
}

static void add_work(ReportWriter *writer, ReportProcess *process, const Record *record,
                     RecordText *name)
{
    const HGpti_ActivityWork *work = &record->work;
    if (work->flags & HGPTI_ACTIVITY_FLAG_UNFINISHED) {
        unfinished_add(writer, process, work, name);
        return;
    }
    EventKey key;
    uint64_t start = work->flags & HGPTI_ACTIVITY_FLAG_BAD_TIME ? 0 : work->start;
    if (!make_event_key(writer, start, work->end, &key))
        return;
    TrackRows *track = &stream_track(writer, process, work)->rows;
    int64_t correlation = (int64_t)work->correlationId;
    int64_t node = zero_as_null(work->graphNodeId);
#define ADD(table, ...)                                                                            \
    rows_add(writer->rows, table, track, key, (int64_t[]){correlation, __VA_ARGS__})
    switch (work->kind) {
    case HGPTI_ACTIVITY_KIND_KERNEL:
        ADD(TABLE_KERNELS, names_kernel_shape(writer->names, &record->kernel, name),
            record->kernel.gridId, node);
        break;
    case HGPTI_ACTIVITY_KIND_MEMCPY:
        ADD(TABLE_COPIES, (int64_t)record->copy.bytes, record->copy.copyKind,
            memory_kind(record->copy.srcKind), memory_kind(record->copy.dstKind),
            id_or_null(record->copy.srcDeviceId), id_or_null(record->copy.dstDeviceId), node,
            record->copy.copyCount);
        break;
    case HGPTI_ACTIVITY_KIND_MEMSET:
        ADD(TABLE_MEMSETS, (int64_t)record->fill.bytes, record->fill.value,
            memory_kind(record->fill.memoryKind), node);
        break;
    case HGPTI_ACTIVITY_KIND_GRAPH_TRACE:
        ADD(TABLE_GRAPHS, (int64_t)record->graph.graphId);
        break;
    default:
        ADD(TABLE_SYNCS, record->sync.type, record->sync.eventId,
            (int64_t)record->sync.eventSyncId);
        break;
    }
}

static void add_call(ReportWriter *writer, ReportProcess *process, const HGpti_ActivityAPI *call,
                     RecordText *name, RecordText *symbol)
{
    EventKey key;
    if (!make_event_key(writer, call->start, call->end, &key))
        return;
    int64_t values[] = {
        (int64_t)call->correlationId,
        call->kind == HGPTI_ACTIVITY_KIND_DRIVER ? EVENT_CLASS_DRIVER : EVENT_CLASS_RUNTIME,
        names_cached_id(writer->names, name),
        call->returnValue,
        symbol->text ? names_kernel(writer->names, symbol)->demangled : DB_NULL,
    };
    rows_add(writer->rows, TABLE_CALLS, &thread_track(writer, process, call->threadId)->rows, key,
             values);
}

static void add_overhead(ReportWriter *writer, ReportProcess *process,
                         const HGpti_ActivityOverhead *overhead, RecordText *name)
{
    EventKey key;
    if (!make_event_key(writer, overhead->start, overhead->end, &key))
        return;
    uint32_t tid = overhead->threadId ? overhead->threadId : process->pid;
    rows_add(
        writer->rows, TABLE_OVERHEADS, &thread_track(writer, process, tid)->rows, key,
        (int64_t[]){zero_as_null(overhead->correlationId), names_cached_id(writer->names, name)});
}

static void add_activity(ReportWriter *writer, ReportProcess *process, const Record *record,
                         RecordText *name, RecordText *detail)
{
    switch (record->header.kind) {
    case HGPTI_ACTIVITY_KIND_KERNEL:
    case HGPTI_ACTIVITY_KIND_MEMCPY:
    case HGPTI_ACTIVITY_KIND_MEMSET:
    case HGPTI_ACTIVITY_KIND_GRAPH_TRACE:
    case HGPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        add_work(writer, process, record, name);
        break;
    case HGPTI_ACTIVITY_KIND_DRIVER:
    case HGPTI_ACTIVITY_KIND_RUNTIME:
        add_call(writer, process, &record->call, name, detail);
        break;
    case HGPTI_ACTIVITY_KIND_OVERHEAD:
        add_overhead(writer, process, &record->overhead, name);
        break;
    case HGPTI_ACTIVITY_KIND_MARKER:
        ranges_add(writer, process, &record->marker, name, detail);
        break;
    default:
        descriptions_add(writer, process, record, name, detail);
        break;
    }
}

void writer_add(ReportWriter *writer, ReportProcess *process, const Record *record,
                RecordText *name, RecordText *detail)
{
    if (writer->has_failed) {
        writer->lost++;
        return;
    }
    writer->uncommitted++;
    uint32_t kind = record->header.kind;
    if (kind == HGPTI_ACTIVITY_KIND_METRIC)
        metrics_add_record(writer, &record->metric, name);
    else if (kind >= HGPTI_ACTIVITY_KIND_COUNT)
        host_add(writer, process, record, name, detail);
    else if (kind == HGPTI_ACTIVITY_KIND_DIAGNOSTIC && name->text && detail->text)
        writer_add_diagnostic(writer, name->text, (int64_t)(record->diagnostic.count & INT64_MAX),
                              "%s", detail->text);
    else if (process)
        add_activity(writer, process, record, name, detail);
}
