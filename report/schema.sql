-- How a report is stored. docs/report-format.md describes it, and views.sql gives it the PPU's and
-- NVIDIA's names. Times are nanoseconds from the start of the session.

CREATE TABLE asight_meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE asight_environment (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT NOT NULL);

-- What the report lacks (count > 0) and what its reader should know (count = 0).
CREATE TABLE asight_diagnostics (
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (kind, message)
) WITHOUT ROWID;

-- When recording was on. A NULL end: it still was when the report was last written.
CREATE TABLE asight_windows (id INTEGER PRIMARY KEY, start INTEGER, end INTEGER);

-- Bits 48 and up of globalPid tell apart processes that had the same pid.
CREATE TABLE asight_processes (
    globalPid INTEGER PRIMARY KEY,
    pid INTEGER NOT NULL,
    parentPid INTEGER,
    name TEXT,
    rank INTEGER,
    start INTEGER
);

CREATE TABLE asight_gpus (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL UNIQUE,
    name TEXT,
    busLocation TEXT,
    memoryClockRate INTEGER,
    totalMemory INTEGER,
    memoryBandwidth INTEGER,
    clockRate INTEGER,
    l2CacheSize INTEGER,
    constantMemory INTEGER,
    smCount INTEGER,
    asyncEngines INTEGER,
    threadsPerWarp INTEGER,
    maxWarpsPerSm INTEGER,
    maxBlocksPerSm INTEGER,
    maxShmemPerSm INTEGER,
    maxRegistersPerSm INTEGER,
    maxShmemPerBlock INTEGER,
    maxRegistersPerBlock INTEGER,
    maxThreadsPerBlock INTEGER,
    computeMajor INTEGER,
    computeMinor INTEGER
);

-- A deviceId is the number that one process used, so CUDA_VISIBLE_DEVICES changes it.
CREATE TABLE asight_devices (
    globalPid INTEGER NOT NULL,
    deviceId INTEGER NOT NULL,
    gpuId INTEGER NOT NULL,
    PRIMARY KEY (globalPid, deviceId)
) WITHOUT ROWID;

CREATE TABLE asight_contexts (
    globalPid INTEGER NOT NULL,
    contextId INTEGER NOT NULL,
    deviceId INTEGER NOT NULL,
    nullStreamId INTEGER,
    PRIMARY KEY (globalPid, contextId)
) WITHOUT ROWID;

CREATE TABLE asight_streams (
    globalPid INTEGER NOT NULL,
    streamId INTEGER NOT NULL,
    contextId INTEGER NOT NULL,
    priority INTEGER,
    flag INTEGER,
    PRIMARY KEY (globalPid, streamId)
) WITHOUT ROWID;

CREATE TABLE asight_threads (globalTid INTEGER PRIMARY KEY, nameId INTEGER NOT NULL);

-- A row of the timeline: a thread (tid) or a stream (deviceId, contextId, streamId).
CREATE TABLE asight_tracks (
    id INTEGER PRIMARY KEY,
    globalPid INTEGER NOT NULL,
    tid INTEGER,
    deviceId INTEGER,
    contextId INTEGER,
    streamId INTEGER
);

-- Names of range domains (category 0) and of their categories. Domain 0 is the default one.
CREATE TABLE asight_domains (
    globalPid INTEGER NOT NULL,
    domainId INTEGER NOT NULL,
    category INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (globalPid, domainId, category)
) WITHOUT ROWID;

-- What launches of one kernel with one configuration have in common.
CREATE TABLE asight_kernel_shapes (
    id INTEGER PRIMARY KEY,
    demangledName INTEGER NOT NULL,
    shortName INTEGER NOT NULL,
    mangledName INTEGER NOT NULL,
    launchType INTEGER,
    cacheConfig INTEGER,
    registersPerThread INTEGER,
    gridX INTEGER, gridY INTEGER, gridZ INTEGER,
    blockX INTEGER, blockY INTEGER, blockZ INTEGER,
    clusterX INTEGER, clusterY INTEGER, clusterZ INTEGER,
    staticSharedMemory INTEGER,
    dynamicSharedMemory INTEGER,
    localMemoryPerThread INTEGER,
    localMemoryTotal INTEGER,
    sharedMemoryExecuted INTEGER,
    sharedMemoryLimitConfig INTEGER
);

-- A place in the code. kind 0 is native, with moduleId and address, and with fileId and line where
-- the module has debug lines. kind 1 is Python, with fileId, line and functionLine. kind 2 stands
-- for callers that were not recorded.
CREATE TABLE asight_frames (
    id INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    nameId INTEGER NOT NULL,
    moduleId INTEGER,
    address INTEGER,
    fileId INTEGER,
    line INTEGER,
    functionLine INTEGER
);

-- A stack is its innermost frame and its caller's stack, which has a lower id.
CREATE TABLE asight_stacks (id INTEGER PRIMARY KEY, parentId INTEGER, frameId INTEGER NOT NULL);

-- Events. Each table is clustered by track and start; id is unique across all of them.

CREATE TABLE asight_kernels (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, shape INTEGER, gridId INTEGER, graphNodeId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

CREATE TABLE asight_copies (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER,
    srcDeviceId INTEGER, dstDeviceId INTEGER, graphNodeId INTEGER, copyCount INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

CREATE TABLE asight_memsets (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, bytes INTEGER, value INTEGER, memKind INTEGER, graphNodeId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- Whole graph launches, with --cuda-graph-trace=graph.
CREATE TABLE asight_graphs (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, graphId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

CREATE TABLE asight_syncs (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, syncType INTEGER, eventId INTEGER, eventSyncId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- kernelNameId is the demangled name of the kernel that a launch call asked for.
CREATE TABLE asight_calls (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, eventClass INTEGER, nameId INTEGER, returnValue INTEGER,
    kernelNameId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- duration is NULL for a mark and for a range that never ended. The name is behind textId, or in
-- text once a run has too many different names to share them.
CREATE TABLE asight_ranges (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    eventType INTEGER, domainId INTEGER, depth INTEGER, textId INTEGER, text TEXT,
    rangeId INTEGER, endTid INTEGER, category INTEGER, color INTEGER, payloadType INTEGER, payload,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- Those that never ended are in no row of asight_zoom.
CREATE INDEX asight_open_ranges ON asight_ranges (track, start)
    WHERE duration IS NULL AND eventType <> 34;

CREATE TABLE asight_overheads (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, nameId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- A sample's duration is the time that it stands for: CPU time here, and wall time for Python.
CREATE TABLE asight_cpu_samples (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    stackId INTEGER, cpu INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

CREATE TABLE asight_python_samples (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    stackId INTEGER, state INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- When a thread was on a CPU. endState says what it did from then until its next slice.
CREATE TABLE asight_cpu_slices (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    cpu INTEGER, endState INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

CREATE TABLE asight_os_calls (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    nameId INTEGER, returnValue INTEGER, stackId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- Calls of cuBLAS (library 1), cuDNN (2) and NCCL (3).
CREATE TABLE asight_library_calls (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    library INTEGER, nameId INTEGER, returnValue INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- One rank's call for a collective, a send or a receive. correlationId is that of its GPU work.
-- communicator and sequence are the same on every rank.
CREATE TABLE asight_collectives (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, nameId INTEGER, communicator INTEGER, rank INTEGER, rankCount INTEGER,
    sequence INTEGER, peer INTEGER, bytes INTEGER, dataTypeId INTEGER, reductionId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- An allocation, or with negative bytes its free, which has the same allocationId. held is what
-- the process then has in that heap and on that device. duration is 0.
CREATE TABLE asight_memory_changes (
    track INTEGER, start INTEGER, id INTEGER, duration INTEGER,
    correlationId INTEGER, deviceId INTEGER, heap INTEGER, source INTEGER, allocationId INTEGER,
    address INTEGER, bytes INTEGER, held INTEGER, reserved INTEGER, stackId INTEGER,
    PRIMARY KEY (track, start, id)
) WITHOUT ROWID;

-- The stacks of those rows of asight_calls that have one.
CREATE TABLE asight_call_stacks (
    track INTEGER, start INTEGER, stackId INTEGER,
    PRIMARY KEY (track, start)
) WITHOUT ROWID;

-- The arguments of imported events, as JSON objects. Events share equal ones.
CREATE TABLE asight_arguments (eventId INTEGER PRIMARY KEY, setId INTEGER NOT NULL);
CREATE TABLE asight_argument_sets (id INTEGER PRIMARY KEY, json TEXT NOT NULL);

-- Device work that had not finished when its process ended. It is in no event table.
CREATE TABLE asight_unfinished (
    globalPid INTEGER NOT NULL,
    correlationId INTEGER NOT NULL,
    nameId INTEGER NOT NULL,
    deviceId INTEGER,
    streamId INTEGER
);

-- The ranges that were open, outermost first, when a graph node was captured. inferred is 1 when
-- they were open on another thread. Instantiating a graph clones its nodes.
CREATE TABLE asight_graph_captures (
    globalPid INTEGER NOT NULL,
    graphNodeId INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    domainId INTEGER NOT NULL,
    text TEXT NOT NULL,
    inferred INTEGER NOT NULL,
    PRIMARY KEY (globalPid, graphNodeId, depth)
) WITHOUT ROWID;

-- Collectives that did not run as they were called, but were captured as a graph node.
CREATE TABLE asight_graph_collectives (
    globalPid INTEGER NOT NULL, graphNodeId INTEGER NOT NULL,
    nameId INTEGER, communicator INTEGER, rank INTEGER, rankCount INTEGER,
    sequence INTEGER, peer INTEGER, bytes INTEGER, dataTypeId INTEGER, reductionId INTEGER
);

CREATE TABLE asight_graph_clones (
    globalPid INTEGER NOT NULL,
    graphNodeId INTEGER NOT NULL,
    originalNodeId INTEGER NOT NULL,
    PRIMARY KEY (globalPid, graphNodeId)
) WITHOUT ROWID;

-- The events of one table that start in [bucket << shift, (bucket + 1) << shift). A viewer draws
-- wide spans from these, and finds by lastEnd the long events that reach into its view.
CREATE TABLE asight_zoom (
    track INTEGER,
    eventTable TEXT,
    shift INTEGER,
    bucket INTEGER,
    count INTEGER NOT NULL,
    totalDuration INTEGER NOT NULL,
    lastEnd INTEGER NOT NULL,
    PRIMARY KEY (track, eventTable, shift, bucket)
) WITHOUT ROWID;

-- The same for samples, by stack, for a flame graph over a wide span. shift is 32 or 36.
CREATE TABLE asight_stack_zoom (
    track INTEGER,
    eventTable TEXT,
    shift INTEGER,
    bucket INTEGER,
    stackId INTEGER,
    count INTEGER NOT NULL,
    totalDuration INTEGER NOT NULL,
    PRIMARY KEY (track, eventTable, shift, bucket, stackId)
) WITHOUT ROWID;

-- What is measured over time. scope is 'gpu', 'nic' or 'host'. device is a GPU's uuid, as in
-- asight_gpus, a network interface, an RDMA port such as 'mlx5_0/1', or '' for the host.
CREATE TABLE asight_metrics (
    id INTEGER PRIMARY KEY,
    host TEXT NOT NULL,
    scope TEXT NOT NULL,
    device TEXT NOT NULL,
    name TEXT NOT NULL,
    unit TEXT NOT NULL,
    UNIQUE (host, scope, device, name)
);

-- The value held from start for duration. A metric's rows do not overlap, and are not events.
CREATE TABLE asight_metric_samples (
    metricId INTEGER, start INTEGER, duration INTEGER NOT NULL, value REAL NOT NULL,
    PRIMARY KEY (metricId, start)
) WITHOUT ROWID;

-- The samples that start in each bucket, as in asight_zoom; shift is 28, 32 or 36. Their mean is
-- weightedSum / totalDuration.
CREATE TABLE asight_metric_zoom (
    metricId INTEGER,
    shift INTEGER,
    bucket INTEGER,
    totalDuration INTEGER NOT NULL,
    weightedSum REAL NOT NULL,
    minimum REAL NOT NULL,
    maximum REAL NOT NULL,
    PRIMARY KEY (metricId, shift, bucket)
) WITHOUT ROWID;

-- The machine's GPUs and network ports, named as in asight_metrics. kind is 'gpu', 'net' or 'rdma'.
-- number is a GPU's in nvidia-smi, cpus lists the nearest CPUs, and speed is a port's bytes a second.
CREATE TABLE asight_hardware (
    host TEXT NOT NULL,
    device TEXT NOT NULL,
    kind TEXT NOT NULL,
    number INTEGER,
    model TEXT,
    busLocation TEXT,
    numaNode INTEGER,
    cpus TEXT,
    speed INTEGER,
    PRIMARY KEY (host, device)
) WITHOUT ROWID;

-- The best path from a GPU to another or to a port, once for each pair. path is 'nvlink', or how far
-- it goes through PCIe: 'switch', 'switches', 'host_bridge', 'numa_node' or 'system'.
CREATE TABLE asight_hardware_links (
    host TEXT NOT NULL,
    device TEXT NOT NULL,
    peer TEXT NOT NULL,
    path TEXT NOT NULL,
    nvlinks INTEGER NOT NULL,
    PRIMARY KEY (host, device, peer)
) WITHOUT ROWID;

-- The inputs of `asys merge`. An input's time t is stored as t + offset + drift * t. alignment is
-- 'reference', 'collectives', 'host clock', 'wall clock' or 'start'; error is NULL when unknown.
CREATE TABLE asight_sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    host TEXT,
    alignment TEXT NOT NULL,
    offset INTEGER NOT NULL,
    drift REAL NOT NULL,
    error INTEGER,
    collectives INTEGER NOT NULL
);
CREATE TABLE asight_source_processes (globalPid INTEGER PRIMARY KEY, sourceId INTEGER NOT NULL);
