"""Each data frame of a report, as the SQL that fills it."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["integer", "real", "text", "flag"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    sql: str


@dataclass(frozen=True)
class Table:
    source: str
    """The stored table that has a row for each of the frame's. It is `e`."""
    columns: tuple[Column, ...]
    joins: str = ""

    def select(self) -> str:
        # A damaged file can hold any type in any column.
        types = {"integer": "INTEGER", "flag": "INTEGER", "real": "REAL", "text": "TEXT"}
        values = ", ".join(f"CAST({c.sql} AS {types[c.kind]})" for c in self.columns)
        return f"SELECT {values} FROM {self.source} e {self.joins}"


def integers(**sql: str) -> tuple[Column, ...]:
    return tuple(Column(name, "integer", value) for name, value in sql.items())


def texts(**sql: str) -> tuple[Column, ...]:
    return tuple(Column(name, "text", value) for name, value in sql.items())


def string(column: str) -> str:
    return f"(SELECT value FROM StringIds WHERE id = {column})"


def word(column: str, words: str, first: int = 0) -> str:
    cases = (f"WHEN {number} THEN '{text}'" for number, text in enumerate(words.split(), first))
    return f"CASE {column} {' '.join(cases)} END"


def enum(column: str, view: str) -> str:
    return f"(SELECT label FROM {view} WHERE id = {column})"


TRACK = (
    "CROSS JOIN asight_tracks t ON t.id = e.track LEFT JOIN asight_processes p USING (globalPid)"
)
DEVICE = "LEFT JOIN asight_devices d ON d.globalPid = t.globalPid AND d.deviceId = {}.deviceId"
EVENT = integers(start="e.start", end="e.start + e.duration", duration="e.duration")
PROCESS = integers(process="t.globalPid", pid="p.pid", rank="p.rank")
ARGUMENTS = texts(
    arguments="(SELECT json FROM asight_arguments a JOIN asight_argument_sets s ON s.id = setId "
    "WHERE a.eventId = e.id)"
)


def on_thread(source: str, *columns: Column, joins: str = "") -> Table:
    return Table(source, EVENT + columns + PROCESS + integers(tid="t.tid"), f"{TRACK} {joins}")


def on_stream(source: str, *columns: Column, joins: str = "") -> Table:
    place = integers(gpu="coalesce(d.gpuId, t.deviceId)", stream="t.streamId")
    link = integers(correlation="e.correlationId")
    return Table(
        source, EVENT + columns + link + PROCESS + place, f"{TRACK} {DEVICE.format('t')} {joins}"
    )


TABLES: dict[str, Table] = {
    "kernels": on_stream(
        "asight_kernels",
        *texts(name=string("demangledName"), short_name=string("shortName")),
        *integers(grid_x="gridX", grid_y="gridY", grid_z="gridZ"),
        *integers(block_x="blockX", block_y="blockY", block_z="blockZ"),
        *integers(registers="registersPerThread", static_shared="staticSharedMemory"),
        *integers(dynamic_shared="dynamicSharedMemory", graph_node="nullif(graphNodeId, 0)"),
        *ARGUMENTS,
        joins="LEFT JOIN asight_kernel_shapes k ON k.id = shape",
    ),
    "copies": on_stream(
        "asight_copies",
        *texts(kind=enum("copyKind", "ENUM_CUDA_MEMCPY_OPER")),
        *texts(source=enum("srcKind", "ENUM_CUDA_MEM_KIND")),
        *texts(destination=enum("dstKind", "ENUM_CUDA_MEM_KIND")),
        *integers(bytes="bytes"),
    ),
    "memsets": on_stream("asight_memsets", *integers(bytes="bytes", value="value")),
    "graphs": on_stream("asight_graphs", *integers(graph="graphId")),
    "syncs": on_stream(
        "asight_syncs", *texts(kind=word("syncType", "event wait stream context", 1))
    ),
    "calls": on_thread(
        "asight_calls",
        *texts(name=string("nameId"), api=word("eventClass", "runtime driver")),
        *integers(result="returnValue", correlation="correlationId", stack="c.stackId"),
        joins="LEFT JOIN asight_call_stacks c ON c.track = e.track AND c.start = e.start",
    ),
    "ranges": on_thread(
        "asight_ranges",
        *texts(name=f"coalesce(text, {string('textId')})", domain="coalesce(d.name, '')"),
        *texts(
            kind="CASE eventType WHEN 34 THEN 'mark' WHEN 60 THEN 'start_end' ELSE 'push_pop' END"
        ),
        *integers(depth="depth", category="e.category"),
        *integers(payload="CASE typeof(payload) WHEN 'integer' THEN payload END"),
        Column("real_payload", "real", "CASE typeof(payload) WHEN 'real' THEN payload END"),
        *ARGUMENTS,
        joins="LEFT JOIN asight_domains d "
        "ON d.globalPid = t.globalPid AND d.domainId = e.domainId AND d.category = 0",
    ),
    "library_calls": on_thread(
        "asight_library_calls",
        *texts(name=string("nameId"), library=word("library", "cuBLAS cuDNN NCCL", 1)),
        *integers(result="returnValue"),
    ),
    "collectives": on_thread(
        "asight_collectives",
        *texts(name=string("nameId")),
        *integers(communicator="communicator", sequence="sequence", group_rank="e.rank"),
        *integers(group_size="rankCount", peer="peer", bytes="bytes"),
        *texts(data_type=string("dataTypeId"), reduction=string("reductionId")),
        *integers(correlation="correlationId"),
    ),
    "memory": on_thread(
        "asight_memory_changes",
        *texts(heap=word("heap", "device pinned managed tensors")),
        *integers(gpu="coalesce(d.gpuId, e.deviceId)", bytes="bytes", held="held"),
        *integers(reserved="reserved", allocation="allocationId", address="address"),
        *integers(stack="stackId"),
        joins=DEVICE.format("e"),
    ),
    "os_calls": on_thread(
        "asight_os_calls",
        *texts(name=string("nameId")),
        *integers(result="returnValue", stack="stackId"),
    ),
    "cpu_samples": on_thread("asight_cpu_samples", *integers(stack="stackId", cpu="cpu")),
    "python_samples": on_thread(
        "asight_python_samples",
        *integers(stack="stackId"),
        Column("holds_gil", "flag", "state & 1"),
        Column("waits_for_gil", "flag", "state & 2"),
        Column("is_blocked", "flag", "state & 4"),
    ),
    "cpu_slices": on_thread(
        "asight_cpu_slices",
        *integers(cpu="cpu"),
        *texts(then=word("endState", "blocked preempted exited", 1)),
    ),
    "stacks": Table(
        "asight_stacks",
        integers(stack="e.id", caller="parentId")
        + texts(function=string("nameId"), module=string("moduleId"), file=string("fileId"))
        + integers(line="line"),
        "LEFT JOIN asight_frames f ON f.id = frameId",
    ),
    "metrics": Table(
        "asight_metric_samples",
        EVENT
        + texts(name="name")
        + (Column("value", "real", "value"),)
        + texts(unit="unit", scope="scope", device="device", host="host"),
        "CROSS JOIN asight_metrics m ON m.id = metricId",
    ),
    "processes": Table(
        "asight_processes",
        integers(process="e.globalPid", pid="pid", rank="rank")
        + texts(
            name="name", host="coalesce(host, (SELECT value FROM asight_meta WHERE name = 'host'))"
        ),
        "LEFT JOIN asight_source_processes USING (globalPid) "
        "LEFT JOIN asight_sources s ON s.id = sourceId",
    ),
    "threads": Table(
        "asight_threads",
        integers(process="globalTid & ~0xFFFFFF", tid="globalTid & 0xFFFFFF")
        + texts(name=string("nameId")),
    ),
    "gpus": Table(
        "asight_gpus",
        integers(gpu="id")
        + texts(name="name", uuid="uuid", bus="busLocation")
        + integers(memory="totalMemory", multiprocessors="smCount"),
    ),
    "diagnostics": Table(
        "asight_diagnostics", texts(kind="kind", message="message") + integers(count="count")
    ),
}

# What the frames join with, and older reports lack.
LATER_TABLES = {
    "asight_arguments": "eventId, setId",
    "asight_argument_sets": "id, json",
    "asight_call_stacks": "track, start, stackId",
    "asight_sources": "id, host",
    "asight_source_processes": "globalPid, sourceId",
}
