// Records that describe things and have no time: devices, streams, names, graph nodes.

#include "common/uuid.h"
#include "report/write/state.h"

static int64_t gpu_id(Database *db, const uint8_t uuid[16])
{
    char text[UUID_TEXT_SIZE];
    uuid_format(uuid, text);
    db_run(db, "INSERT OR IGNORE INTO asight_gpus (id, uuid) SELECT count(*), ? FROM asight_gpus",
           DB_TEXT(text));
    return db_run(db, "SELECT id FROM asight_gpus WHERE uuid = ?", DB_TEXT(text));
}

void writer_describe_gpu(ReportWriter *writer, const uint8_t uuid[16], const char *name,
                         const char *bus, int64_t memory_clock)
{
    int64_t gpu = gpu_id(writer->db, uuid);
    db_run(writer->db,
           "UPDATE asight_gpus SET name = ?, busLocation = ?, memoryClockRate = ? WHERE id = ?",
           DB_TEXT(name), DB_TEXT(bus), DB_INT(memory_clock), DB_INT(gpu));
}

static void add_device(Database *db, int64_t global_pid, const HGpti_ActivityDevice *device,
                       const char *name)
{
    int64_t gpu = gpu_id(db, device->uuid);
    db_run(db,
           "UPDATE asight_gpus SET (name, totalMemory, memoryBandwidth, clockRate, l2CacheSize, "
           "constantMemory, smCount, asyncEngines, threadsPerWarp, maxWarpsPerSm, maxBlocksPerSm, "
           "maxShmemPerSm, maxRegistersPerSm, maxShmemPerBlock, maxRegistersPerBlock, "
           "maxThreadsPerBlock, computeMajor, computeMinor) "
           "= (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
           DB_TEXT(name), DB_INT(device->globalMemorySize), DB_INT(device->globalMemoryBandwidth),
           DB_INT(device->coreClockRate), DB_INT(device->l2CacheSize),
           DB_INT(device->constantMemorySize), DB_INT(device->numMultiprocessors),
           DB_INT(device->numMemcpyEngines), DB_INT(device->numThreadsPerWarp),
           DB_INT(device->maxWarpsPerMultiprocessor), DB_INT(device->maxBlocksPerMultiprocessor),
           DB_INT(device->maxSharedMemoryPerMultiprocessor),
           DB_INT(device->maxRegistersPerMultiprocessor), DB_INT(device->maxSharedMemoryPerBlock),
           DB_INT(device->maxRegistersPerBlock), DB_INT(device->maxThreadsPerBlock),
           DB_INT(device->computeCapabilityMajor), DB_INT(device->computeCapabilityMinor),
           DB_INT(gpu));
    db_run(db, "INSERT OR REPLACE INTO asight_devices VALUES (?, ?, ?)", DB_INT(global_pid),
           DB_INT(device->id), DB_INT(gpu));
}

static void add_name(ReportWriter *writer, const ReportProcess *process,
                     const HGpti_ActivityName *record, RecordText *name, RecordText *domain)
{
    if (record->type == HGPTI_NAME_THREAD) {
        db_run(writer->db, "INSERT OR REPLACE INTO asight_threads VALUES (?, ?)",
               DB_INT(global_tid(process, record->id)),
               DB_INT(names_cached_id(writer->names, name)));
    } else if (record->type == HGPTI_NAME_CATEGORY && record->id && name->text) {
        int64_t domain_id = names_domain(writer->names, process->global_pid, domain);
        db_run(writer->db, "INSERT OR REPLACE INTO asight_domains VALUES (?, ?, ?, ?)",
               DB_INT(process->global_pid), DB_INT(domain_id), DB_INT(record->id),
               DB_TEXT(name->text));
    }
}

static void add_graph_node(ReportWriter *writer, int64_t global_pid,
                           const HGpti_ActivityGraphNode *node, RecordText *name,
                           RecordText *domain)
{
    DbValue process = DB_INT(global_pid);
    DbValue id = DB_INT(node->graphNodeId);
    if (name->text) {
        int64_t domain_id = names_domain(writer->names, global_pid, domain);
        db_run(writer->db, "INSERT OR REPLACE INTO asight_graph_captures VALUES (?, ?, ?, ?, ?, ?)",
               process, id, DB_INT(node->depth), DB_INT(domain_id), DB_TEXT(name->text),
               DB_INT(node->inferred));
        return;
    }
    // The clone was announced first as a new node, with the ranges around the instantiation.
    db_run(writer->db, "DELETE FROM asight_graph_captures WHERE globalPid = ? AND graphNodeId = ?",
           process, id);
    db_run(writer->db, "INSERT OR REPLACE INTO asight_graph_clones VALUES (?, ?, ?)", process, id,
           DB_INT(node->originalNodeId));
}

void descriptions_add(ReportWriter *writer, ReportProcess *process, const Record *record,
                      RecordText *name, RecordText *detail)
{
    DbValue global_pid = DB_INT(process->global_pid);
    process->is_used = true;
    switch (record->header.kind) {
    case HGPTI_ACTIVITY_KIND_DEVICE:
        add_device(writer->db, process->global_pid, &record->device, name->text);
        break;
    case HGPTI_ACTIVITY_KIND_CONTEXT:
        db_run(writer->db, "INSERT OR REPLACE INTO asight_contexts VALUES (?, ?, ?, ?)", global_pid,
               DB_INT(record->context.contextId), DB_INT(record->context.deviceId),
               DB_INT(record->context.nullStreamId));
        break;
    case HGPTI_ACTIVITY_KIND_STREAM:
        db_run(writer->db, "INSERT OR REPLACE INTO asight_streams VALUES (?, ?, ?, ?, ?)",
               global_pid, DB_INT(record->stream.streamId), DB_INT(record->stream.contextId),
               DB_INT(record->stream.priority), DB_INT(record->stream.flag));
        break;
    case HGPTI_ACTIVITY_KIND_NAME:
        add_name(writer, process, &record->name, name, detail);
        break;
    case HGPTI_ACTIVITY_KIND_GRAPH_NODE:
        add_graph_node(writer, process->global_pid, &record->graph_node, name, detail);
        break;
    default:
        break;
    }
}
