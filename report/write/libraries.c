// Turns the records of library calls, collectives and allocations into rows.

#include "report/write/state.h"

// By ncclRedOp_t. Those that a program makes, which scale and add, come after.
static const char *const reductions[] = {"sum", "prod", "max", "min", "avg", "premulsum"};

static int64_t optional_name(ReportWriter *writer, RecordText *text)
{
    return text->text ? names_cached_id(writer->names, text) : DB_NULL;
}

static void add_call(ReportWriter *writer, ReportProcess *process, const LibraryCallRecord *call,
                     RecordText *name)
{
    EventKey key;
    if (!make_event_key(writer, call->start, call->end, &key))
        return;
    int64_t values[] = {call->library, names_cached_id(writer->names, name), call->result};
    rows_add(writer->rows, TABLE_LIBRARY_CALLS,
             &thread_track(writer, process, call->thread_id)->rows, key, values);
}

static void add_captured(ReportWriter *writer, ReportProcess *process, uint64_t node,
                         const int64_t *facts)
{
    process->is_used = true;
    db_run(writer->db,
           "INSERT INTO asight_graph_collectives VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           DB_INT(process->global_pid), DB_INT(node), DB_INT(facts[0]), DB_INT(facts[1]),
           DB_INT(facts[2]), DB_INT(facts[3]), DB_INT(facts[4]), DB_INT(facts[5]), DB_INT(facts[6]),
           DB_INT(facts[7]), DB_INT(facts[8]));
}

static void add_collective(ReportWriter *writer, ReportProcess *process,
                           const CollectiveRecord *call, RecordText *name, RecordText *data_type)
{
    const char *reduction = reductions[MIN(call->reduction, G_N_ELEMENTS(reductions) - 1)];
    int64_t values[] = {
        zero_as_null(call->correlation),
        names_cached_id(writer->names, name),
        zero_as_null(call->communicator),
        id_or_null(call->rank),
        id_or_null(call->rank_count),
        (int64_t)call->sequence,
        id_or_null(call->peer),
        data_type->text ? (int64_t)call->bytes : DB_NULL,
        optional_name(writer, data_type),
        call->reduction == HGPTI_NO_ID ? DB_NULL : names_id(writer->names, reduction),
    };
    EventKey key;
    if (call->graph_node)
        add_captured(writer, process, call->graph_node, values + 1);
    else if (make_event_key(writer, call->start, call->end, &key))
        rows_add(writer->rows, TABLE_COLLECTIVES,
                 &thread_track(writer, process, call->thread_id)->rows, key, values);
}

static void add_memory_change(ReportWriter *writer, ReportProcess *process,
                              const MemoryRecord *change, RecordText *stack)
{
    EventKey key;
    if (!make_event_key(writer, change->time, change->time, &key))
        return;
    int64_t values[] = {
        zero_as_null(change->correlation),
        id_or_null(change->device),
        change->heap,
        change->source,
        (int64_t)change->allocation,
        (int64_t)change->address,
        change->bytes,
        (int64_t)change->held,
        change->heap == HEAP_TENSORS ? (int64_t)change->reserved : DB_NULL,
        stacks_id(writer->stacks, stack),
    };
    rows_add(writer->rows, TABLE_MEMORY_CHANGES,
             &thread_track(writer, process, change->thread_id)->rows, key, values);
}

void libraries_add(ReportWriter *writer, ReportProcess *process, const Record *record,
                   RecordText *name, RecordText *detail)
{
    if (record->header.kind == HGPTI_ACTIVITY_KIND_LIBRARY_CALL)
        add_call(writer, process, &record->library_call, name);
    else if (record->header.kind == HGPTI_ACTIVITY_KIND_COLLECTIVE)
        add_collective(writer, process, &record->collective, name, detail);
    else if (record->header.kind == HGPTI_ACTIVITY_KIND_MEMORY_CHANGE)
        add_memory_change(writer, process, &record->memory, detail);
}
