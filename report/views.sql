-- The report under NVIDIA's names and the PPU's, with the columns of an nsys export.
-- CROSS JOIN keeps the small table outermost, so that each track is read in one sweep.

CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS
SELECT e.start, e.start + e.duration AS end, t.deviceId, t.contextId, NULL AS greenContextId,
    t.streamId, e.correlationId, t.globalPid, s.demangledName, s.shortName, s.mangledName,
    s.launchType, s.cacheConfig, s.registersPerThread, s.gridX, s.gridY, s.gridZ,
    s.blockX, s.blockY, s.blockZ, s.staticSharedMemory, s.dynamicSharedMemory,
    s.localMemoryPerThread, s.localMemoryTotal, e.gridId, s.sharedMemoryExecuted,
    nullif(e.graphNodeId, 0) AS graphNodeId, s.sharedMemoryLimitConfig,
    NULL AS qmdBulkReleaseDone, NULL AS qmdPreexitDone, NULL AS qmdLastCtaDone,
    nullif(e.graphNodeId >> 32, 0) AS graphId, s.clusterX, s.clusterY, s.clusterZ
FROM asight_tracks t CROSS JOIN asight_kernels e ON e.track = t.id
LEFT JOIN asight_kernel_shapes s ON s.id = e.shape;

CREATE VIEW CUPTI_ACTIVITY_KIND_MEMCPY AS
SELECT e.start, e.start + e.duration AS end, t.deviceId, t.contextId, NULL AS greenContextId,
    t.streamId, e.correlationId, t.globalPid, e.bytes, e.copyKind, NULL AS deprecatedSrcId,
    e.srcKind, e.dstKind, e.srcDeviceId, NULL AS srcContextId, e.dstDeviceId, NULL AS dstContextId,
    NULL AS migrationCause, nullif(e.graphNodeId, 0) AS graphNodeId, NULL AS virtualAddress,
    e.copyCount
FROM asight_tracks t CROSS JOIN asight_copies e ON e.track = t.id;

CREATE VIEW CUPTI_ACTIVITY_KIND_MEMSET AS
SELECT e.start, e.start + e.duration AS end, t.deviceId, t.contextId, NULL AS greenContextId,
    t.streamId, e.correlationId, t.globalPid, e.value, e.bytes,
    nullif(e.graphNodeId, 0) AS graphNodeId, e.memKind
FROM asight_tracks t CROSS JOIN asight_memsets e ON e.track = t.id;

CREATE VIEW CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS
SELECT e.start, e.start + e.duration AS end, t.deviceId, t.contextId, NULL AS greenContextId,
    t.streamId, e.correlationId, t.globalPid, e.graphId, e.graphId AS graphExecId
FROM asight_tracks t CROSS JOIN asight_graphs e ON e.track = t.id;

CREATE VIEW CUPTI_ACTIVITY_KIND_SYNCHRONIZATION AS
SELECT e.start, e.start + e.duration AS end, t.deviceId, t.contextId, NULL AS greenContextId,
    t.streamId, e.correlationId, t.globalPid, NULL AS deprecatedSyncType, e.syncType, e.eventId,
    e.eventSyncId
FROM asight_tracks t CROSS JOIN asight_syncs e ON e.track = t.id;

CREATE VIEW CUPTI_ACTIVITY_KIND_RUNTIME AS
SELECT e.start, e.start + e.duration AS end, e.eventClass, t.globalPid | t.tid AS globalTid,
    e.correlationId, e.nameId, e.returnValue,
    (SELECT stackId FROM asight_call_stacks s WHERE s.track = e.track AND s.start = e.start)
        AS callchainId
FROM asight_tracks t CROSS JOIN asight_calls e ON e.track = t.id;

CREATE VIEW OSRT_API AS
SELECT e.start, e.start + e.duration AS end, 27 AS eventClass, t.globalPid | t.tid AS globalTid,
    e.nameId, e.returnValue, 0 AS nestingLevel, coalesce(e.stackId, 0) AS callchainId
FROM asight_tracks t CROSS JOIN asight_os_calls e ON e.track = t.id;

CREATE VIEW asight_library_call_events AS
SELECT e.start, e.start + e.duration AS end, t.globalPid | t.tid AS globalTid, e.library, e.nameId,
    e.returnValue
FROM asight_tracks t CROSS JOIN asight_library_calls e ON e.track = t.id;

CREATE VIEW CUBLAS_EVENTS AS
SELECT start, end, 29 AS eventClass, globalTid, nameId FROM asight_library_call_events
WHERE library = 1;

CREATE VIEW CUDNN_EVENTS AS
SELECT start, end, 28 AS eventClass, globalTid, nameId FROM asight_library_call_events
WHERE library = 2;

CREATE VIEW asight_collective_events AS
SELECT e.start, e.start + e.duration AS end, t.globalPid | t.tid AS globalTid, t.globalPid,
    e.correlationId, e.nameId, e.communicator, e.rank, e.rankCount, e.sequence, e.peer, e.bytes,
    e.dataTypeId, e.reductionId
FROM asight_tracks t CROSS JOIN asight_collectives e ON e.track = t.id;

CREATE VIEW asight_memory_events AS
SELECT e.start, t.globalPid | t.tid AS globalTid, t.globalPid, e.correlationId, e.deviceId, e.heap,
    e.source, e.allocationId, e.address, e.bytes, e.held, e.reserved, e.stackId
FROM asight_tracks t CROSS JOIN asight_memory_changes e ON e.track = t.id;

-- PyTorch's tensors lie inside these, and are left out.
CREATE VIEW CUDA_GPU_MEMORY_USAGE_EVENTS AS
SELECT start, globalPid, coalesce(deviceId, 0) AS deviceId, 0 AS contextId, address, 0 AS pc,
    abs(bytes) AS bytes, CASE WHEN source = 4 THEN 3 WHEN heap = 0 THEN 2 WHEN heap = 1 THEN 1
        ELSE 4 END AS memKind,
    bytes < 0 AS memoryOperationType, NULL AS name, correlationId, NULL AS streamId
FROM asight_memory_events WHERE heap <> 3;

-- duration and stackId are ours.
CREATE VIEW COMPOSITE_EVENTS AS
SELECT e.id, e.start, e.cpu, 1 AS threadState, t.globalPid | t.tid AS globalTid, 1 AS cpuCycles,
    e.duration, e.stackId
FROM asight_tracks t CROSS JOIN asight_cpu_samples e ON e.track = t.id;

CREATE VIEW asight_python_sample_events AS
SELECT e.start, e.duration, t.globalPid | t.tid AS globalTid, e.stackId, e.state
FROM asight_tracks t CROSS JOIN asight_python_samples e ON e.track = t.id;

CREATE VIEW asight_cpu_slice_events AS
SELECT e.start, e.start + e.duration AS end, t.globalPid | t.tid AS globalTid, e.cpu, e.endState
FROM asight_tracks t CROSS JOIN asight_cpu_slices e ON e.track = t.id;

-- The parts of a long slice are one stay on the CPU.
CREATE VIEW SCHED_EVENTS AS
SELECT e.start, e.cpu, 1 AS isSchedIn, t.globalPid | t.tid AS globalTid, 0 AS threadState,
    NULL AS threadBlock
FROM asight_tracks t CROSS JOIN asight_cpu_slices e ON e.track = t.id
WHERE e.start IS NOT (SELECT iif(endState, NULL, start + duration) FROM asight_cpu_slices
    WHERE track = e.track AND start < e.start ORDER BY start DESC LIMIT 1)
UNION ALL
SELECT e.start + e.duration, e.cpu, 0, t.globalPid | t.tid,
    CASE e.endState WHEN 1 THEN 7 WHEN 2 THEN 6 WHEN 3 THEN 5 ELSE 0 END, NULL
FROM asight_tracks t CROSS JOIN asight_cpu_slices e ON e.track = t.id
WHERE e.endState OR NOT EXISTS (SELECT 1 FROM asight_cpu_slices
    WHERE track = e.track AND start = e.start + e.duration AND id <> e.id);

-- The innermost frame of each stack, as nsys describes a frame.
CREATE VIEW asight_stack_tops AS
SELECT s.id, f.nameId AS symbol, coalesce(f.moduleId, f.fileId, f.nameId) AS module,
    n.value = '[kernel]' AS kernelMode, f.kind = 0 AND (n.value GLOB '*+0x*'
        OR (n.value GLOB '[[]*' AND n.value <> '[kernel]')) AS unresolved,
    nullif(f.kind = 2, 0) AS specialEntry, f.address AS originalIP
FROM asight_stacks s JOIN asight_frames f ON f.id = s.frameId JOIN StringIds n ON n.id = f.nameId;

CREATE VIEW SAMPLING_CALLCHAINS AS
WITH RECURSIVE chain (id, stackId, stackDepth) AS (
    SELECT id, stackId, 0 FROM asight_cpu_samples
    UNION ALL
    SELECT c.id, s.parentId, c.stackDepth + 1 FROM chain c JOIN asight_stacks s ON s.id = c.stackId
    WHERE s.parentId < s.id
)
SELECT c.id, symbol, module, kernelMode, 0 AS thumbCode, unresolved, specialEntry, originalIP,
    NULL AS unwindMethod, c.stackDepth
FROM chain c CROSS JOIN asight_stack_tops t ON t.id = c.stackId;

CREATE VIEW OSRT_CALLCHAINS AS
WITH RECURSIVE chain (id, stackId, stackDepth) AS (
    SELECT DISTINCT stackId, stackId, 0 FROM asight_os_calls
    UNION ALL
    SELECT c.id, s.parentId, c.stackDepth + 1 FROM chain c JOIN asight_stacks s ON s.id = c.stackId
    WHERE s.parentId < s.id
)
SELECT c.id, symbol, module, kernelMode, 0 AS thumbCode, unresolved, specialEntry, originalIP,
    NULL AS unwindMethod, c.stackDepth
FROM chain c CROSS JOIN asight_stack_tops t ON t.id = c.stackId;

CREATE VIEW CUDA_CALLCHAINS AS
WITH RECURSIVE chain (id, stackId, stackDepth) AS (
    SELECT DISTINCT stackId, stackId, 0 FROM asight_call_stacks
    UNION ALL
    SELECT c.id, s.parentId, c.stackDepth + 1 FROM chain c JOIN asight_stacks s ON s.id = c.stackId
    WHERE s.parentId < s.id
)
SELECT c.id, symbol, module, unresolved, originalIP, c.stackDepth
FROM chain c CROSS JOIN asight_stack_tops t ON t.id = c.stackId;

CREATE VIEW PROFILER_OVERHEAD AS
SELECT e.start, e.start + e.duration AS end, t.globalPid | coalesce(t.tid, 0) AS globalTid,
    e.nameId, 0 AS returnValue
FROM asight_tracks t CROSS JOIN asight_overheads e ON e.track = t.id;

-- Ranges and marks, then the rows that name domains (75) and categories (33). As in nsys,
-- endGlobalTid is set only for a range that ended on another thread.
CREATE VIEW NVTX_EVENTS AS
SELECT e.start, e.start + e.duration AS end, e.eventType, e.rangeId, e.category, e.color, e.text,
    t.globalPid | t.tid AS globalTid, t.globalPid | nullif(e.endTid, t.tid) AS endGlobalTid,
    e.textId, e.domainId,
    iif(e.payloadType = 1, e.payload, NULL) AS uint64Value,
    iif(e.payloadType = 2, e.payload, NULL) AS int64Value,
    iif(e.payloadType = 3, e.payload, NULL) AS doubleValue,
    iif(e.payloadType = 4, e.payload, NULL) AS uint32Value,
    iif(e.payloadType = 5, e.payload, NULL) AS int32Value,
    iif(e.payloadType = 6, e.payload, NULL) AS floatValue,
    NULL AS jsonTextId, NULL AS jsonText, NULL AS binaryData
FROM asight_tracks t CROSS JOIN asight_ranges e ON e.track = t.id
UNION ALL
SELECT 0, NULL, iif(category = 0, 75, 33), NULL, nullif(category, 0), NULL, name,
    globalPid | ((globalPid >> 24) & 0xFFFFFF), NULL, NULL, domainId,
    NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM asight_domains WHERE domainId != 0 OR category != 0;

CREATE VIEW TARGET_INFO_GPU AS
SELECT 1 << 48 AS vmId, id, name, busLocation, 1 AS isDiscrete, l2CacheSize, totalMemory,
    memoryBandwidth, clockRate, smCount, id AS pwGpuId, uuid, NULL AS luid, NULL AS chipName,
    id AS cuDevice, NULL AS ctxswDevPath, NULL AS ctrlDevPath, NULL AS revision, NULL AS nodeMask,
    constantMemory, NULL AS maxIPC, maxRegistersPerBlock, maxShmemPerBlock,
    NULL AS maxShmemPerBlockOptin, maxShmemPerSm, maxRegistersPerSm, threadsPerWarp, asyncEngines,
    maxWarpsPerSm, maxBlocksPerSm, maxThreadsPerBlock,
    NULL AS maxBlockDimX, NULL AS maxBlockDimY, NULL AS maxBlockDimZ,
    NULL AS maxGridDimX, NULL AS maxGridDimY, NULL AS maxGridDimZ,
    computeMajor, computeMinor, computeMajor AS smMajor, computeMinor AS smMinor, memoryClockRate
FROM asight_gpus;

-- globalPid is ours: a pid alone may name two processes.
CREATE VIEW TARGET_INFO_CUDA_DEVICE AS
SELECT d.gpuId, d.deviceId AS cudaId, (d.globalPid >> 24) & 0xFFFFFF AS pid, g.uuid,
    g.smCount AS numMultiprocessors, d.globalPid
FROM asight_devices d LEFT JOIN asight_gpus g ON g.id = d.gpuId;

CREATE VIEW TARGET_INFO_CUDA_CONTEXT_INFO AS
SELECT nullStreamId, 0 AS hwId, globalPid >> 48 AS vmId, (globalPid >> 24) & 0xFFFFFF AS processId,
    deviceId, contextId, 0 AS parentContextId, 0 AS isGreenContext
FROM asight_contexts;

CREATE VIEW TARGET_INFO_CUDA_STREAM AS
SELECT streamId, 0 AS hwId, globalPid >> 48 AS vmId, (globalPid >> 24) & 0xFFFFFF AS processId,
    contextId, priority, flag
FROM asight_streams;

CREATE VIEW TARGET_INFO_SESSION_START_TIME AS
SELECT value AS utcEpochNs,
    strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch') AS utcTime,
    strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch', 'localtime') AS localTime,
    (SELECT value FROM asight_meta WHERE name = 'start_clock_ns') AS systemClockNs
FROM asight_meta WHERE name = 'start_utc_ns';

CREATE VIEW ThreadNames AS SELECT nameId, NULL AS priority, globalTid FROM asight_threads;

CREATE VIEW PROCESSES AS SELECT globalPid, pid, name FROM asight_processes;

-- The schema version is that of the nsys export whose columns these views have.
CREATE VIEW META_DATA_EXPORT (name, value) AS
VALUES ('EXPORT_PRODUCT_NAME', 'Asight'),
    ('EXPORT_PRODUCT_VERSION', (SELECT value FROM asight_meta WHERE name = 'product_version')),
    ('EXPORT_SCHEMA_VERSION', '3.20.2'), ('EXPORT_SCHEMA_VERSION_MAJOR', '3'),
    ('EXPORT_SCHEMA_VERSION_MINOR', '20'), ('EXPORT_SCHEMA_VERSION_MICRO', '2');

CREATE VIEW ENUM_CUDA_MEMCPY_OPER (id, name, label) AS
VALUES (0, 'CUDA_MEMCPY_KIND_UNKNOWN', 'Unknown'),
    (1, 'CUDA_MEMCPY_KIND_HTOD', 'Host-to-Device'),
    (2, 'CUDA_MEMCPY_KIND_DTOH', 'Device-to-Host'),
    (3, 'CUDA_MEMCPY_KIND_HTOA', 'Host-to-Array'),
    (4, 'CUDA_MEMCPY_KIND_ATOH', 'Array-to-Host'),
    (5, 'CUDA_MEMCPY_KIND_ATOA', 'Array-to-Array'),
    (6, 'CUDA_MEMCPY_KIND_ATOD', 'Array-to-Device'),
    (7, 'CUDA_MEMCPY_KIND_DTOA', 'Device-to-Array'),
    (8, 'CUDA_MEMCPY_KIND_DTOD', 'Device-to-Device'),
    (9, 'CUDA_MEMCPY_KIND_HTOH', 'Host-to-Host'),
    (10, 'CUDA_MEMCPY_KIND_PTOP', 'Peer-to-Peer'),
    (11, 'CUDA_MEMCPY_KIND_UVM_HTOD', 'Unified Host-to-Device'),
    (12, 'CUDA_MEMCPY_KIND_UVM_DTOH', 'Unified Device-to-Host'),
    (13, 'CUDA_MEMCPY_KIND_UVM_DTOD', 'Unified Device-to-Device');

CREATE VIEW ENUM_CUDA_MEM_KIND (id, name, label) AS
VALUES (0, 'CUDA_MEMOPR_MEMORY_KIND_PAGEABLE', 'Pageable'),
    (1, 'CUDA_MEMOPR_MEMORY_KIND_PINNED', 'Pinned'),
    (2, 'CUDA_MEMOPR_MEMORY_KIND_DEVICE', 'Device'),
    (3, 'CUDA_MEMOPR_MEMORY_KIND_ARRAY', 'Array'),
    (4, 'CUDA_MEMOPR_MEMORY_KIND_MANAGED', 'Managed'),
    (5, 'CUDA_MEMOPR_MEMORY_KIND_DEVICE_STATIC', 'Device Static'),
    (6, 'CUDA_MEMOPR_MEMORY_KIND_MANAGED_STATIC', 'Managed Static'),
    (7, 'CUDA_MEMOPR_MEMORY_KIND_UNKNOWN', 'Unknown');

CREATE VIEW ENUM_CUDA_KERNEL_LAUNCH_TYPE (id, name, label) AS
VALUES (0, 'CUDA_KERNEL_LAUNCH_TYPE_UNKNOWN', 'Unknown'),
    (1, 'CUDA_KERNEL_LAUNCH_TYPE_REGULAR', 'Regular'),
    (2, 'CUDA_KERNEL_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE', 'Coop Single Device'),
    (3, 'CUDA_KERNEL_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE', 'Coop Multi Device');

CREATE VIEW ENUM_CUDA_FUNC_CACHE_CONFIG (id, name, label) AS
VALUES (0, 'CU_FUNC_CACHE_PREFER_NONE', 'None'), (1, 'CU_FUNC_CACHE_PREFER_SHARED', 'Shared'),
    (2, 'CU_FUNC_CACHE_PREFER_L1', 'L1'), (3, 'CU_FUNC_CACHE_PREFER_EQUAL', 'Equal');

CREATE VIEW ENUM_CUDA_SHARED_MEM_LIMIT_CONFIG (id, name, label) AS
VALUES (0, 'CUDA_SHARED_MEM_LIMIT_DEFAULT', 'Default'), (1, 'CUDA_SHARED_MEM_LIMIT_OPTIN', 'Opt in');

CREATE VIEW ENUM_CUPTI_STREAM_TYPE (id, name, label) AS
VALUES (0, 'CUPTI_ACTIVITY_STREAM_CREATE_FLAG_UNKNOWN', 'Unknown stream type'),
    (1, 'CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT', 'Default stream'),
    (2, 'CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING', 'Non-blocking stream'),
    (3, 'CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL', 'Null stream');

CREATE VIEW ENUM_CUPTI_SYNC_TYPE (id, name, label) AS
VALUES (0, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_UNKNOWN', 'Unknown'),
    (1, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE', 'Event sync'),
    (2, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT', 'Stream wait sync'),
    (3, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE', 'Stream sync'),
    (4, 'CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE', 'Context sync');

CREATE VIEW ENUM_NSYS_EVENT_CLASS (id, name, label) AS
VALUES (0, 'TRACE_PROCESS_EVENT_CUDA_RUNTIME', 'CUDA runtime'),
    (1, 'TRACE_PROCESS_EVENT_CUDA_DRIVER', 'CUDA driver'),
    (27, 'TRACE_PROCESS_EVENT_OS_RUNTIME', 'OSRT runtime'),
    (28, 'TRACE_PROCESS_EVENT_CUDNN', 'cuDNN'), (29, 'TRACE_PROCESS_EVENT_CUBLAS', 'cuBLAS');

CREATE VIEW ENUM_CUDA_DEV_MEM_EVENT_OPER (id, name, label) AS
VALUES (0, 'CUDA_DEV_MEM_EVENT_OPR_ALLOCATION', 'Allocation'),
    (1, 'CUDA_DEV_MEM_EVENT_OPR_DEALLOCATION', 'Deallocation');

CREATE VIEW ENUM_SAMPLING_THREAD_STATE (id, name, label) AS
SELECT column1, column2, column2
FROM (VALUES (0, 'Unknown'), (1, 'Running'), (5, 'Terminated'), (6, 'Unscheduled'), (7, 'Waiting'));

CREATE VIEW ENUM_NSYS_EVENT_TYPE (id, name, label) AS
SELECT column1, column2, column2
FROM (VALUES (33, 'NvtxCategory'), (34, 'NvtxMark'), (59, 'NvtxPushPopRange'),
    (60, 'NvtxStartEndRange'), (75, 'NvtxDomainCreate'));

CREATE VIEW HGPTI_ACTIVITY_KIND_KERNEL AS SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL;
CREATE VIEW HGPTI_ACTIVITY_KIND_MEMCPY AS SELECT * FROM CUPTI_ACTIVITY_KIND_MEMCPY;
CREATE VIEW HGPTI_ACTIVITY_KIND_MEMSET AS SELECT * FROM CUPTI_ACTIVITY_KIND_MEMSET;
CREATE VIEW HGPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT * FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
CREATE VIEW HGPTI_ACTIVITY_KIND_SYNCHRONIZATION AS SELECT * FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;
CREATE VIEW HGPTI_ACTIVITY_KIND_RUNTIME AS SELECT * FROM CUPTI_ACTIVITY_KIND_RUNTIME;
CREATE VIEW HGTX_EVENTS AS SELECT * FROM NVTX_EVENTS;
CREATE VIEW TARGET_INFO_PPU AS SELECT * FROM TARGET_INFO_GPU;

-- The capture-time ranges of every graph node, clones included. UNION ends a cycle of clones.
CREATE VIEW asight_graph_node_ranges AS
WITH RECURSIVE lineage (globalPid, graphNodeId, capturedNodeId) AS (
    SELECT globalPid, graphNodeId, graphNodeId FROM asight_graph_captures
    UNION
    SELECT c.globalPid, c.graphNodeId, l.capturedNodeId
    FROM lineage l JOIN (SELECT DISTINCT * FROM asight_graph_clones) c
        ON c.globalPid = l.globalPid AND c.originalNodeId = l.graphNodeId
)
SELECT l.globalPid, l.graphNodeId, r.depth, r.domainId, r.text, r.inferred
FROM lineage l JOIN asight_graph_captures r
    ON r.globalPid = l.globalPid AND r.graphNodeId = l.capturedNodeId;

-- The same for the collectives that were captured.
CREATE VIEW asight_graph_node_collectives AS
WITH RECURSIVE lineage (globalPid, graphNodeId, capturedNodeId) AS (
    SELECT globalPid, graphNodeId, graphNodeId FROM asight_graph_collectives
    UNION
    SELECT c.globalPid, c.graphNodeId, l.capturedNodeId
    FROM lineage l JOIN (SELECT DISTINCT * FROM asight_graph_clones) c
        ON c.globalPid = l.globalPid AND c.originalNodeId = l.graphNodeId
)
SELECT l.globalPid, l.graphNodeId, nameId, communicator, rank, rankCount, sequence, peer, bytes,
    dataTypeId, reductionId
FROM lineage l JOIN asight_graph_collectives c
    ON c.globalPid = l.globalPid AND c.graphNodeId = l.capturedNodeId;
