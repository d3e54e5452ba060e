"""What a fleet runs where the files lie. A summary is small however large its file is."""

import array
import hashlib
import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asight.tools import AsightError, find_asys, run_asys

# Of files with one stem, only the first of these is read: the rest are what it was made from.
SUFFIXES = (".asysrep", ".sqlite", ".json", ".json.gz", ".pftrace", ".pftrace.gz", ".nsys-rep")
MAX_COLLECTIVES = 4096
# No rank can finish these before every other has come.
MUTUAL = {"AllReduce", "AllGather", "ReduceScatter", "AlltoAll", "Barrier", "SendRecv", "Unknown"}
COLLECTIVE_KERNEL = re.compile(r"[nrp]ccl.*kernel", re.IGNORECASE)
FINGERPRINT_BYTES = 4096


class File(NamedTuple):
    """Hosts that see an equal one share a file system."""

    path: str
    size: int
    fingerprint: bytes


@dataclass
class Lane:
    """One process on one GPU. Times are the means of a steady step, in nanoseconds."""

    file: str
    host: str
    rank: int | None
    pid: int
    has_gpu: bool
    gpu_name: str
    gpu_uuid: str
    steps: int
    times: dict[str, int]
    idle_causes: dict[str, int]
    kernels: list[tuple[str, int, int]]  # Name, count and total time.
    findings: list[tuple[str, str, float]] = field(default_factory=list)  # Rule, title and share.
    # The last collectives: a key that every rank gives to the same one, its time and its step.
    keys: "array.array[int]" = field(default_factory=lambda: array.array("q"))
    durations: "array.array[int]" = field(default_factory=lambda: array.array("q"))
    in_steps: "array.array[int]" = field(default_factory=lambda: array.array("q"))
    keyed_steps: float = 1
    last_entered: dict[str, int] = field(default_factory=dict)  # The sequence number, by group.
    unfinished: list[tuple[str, int, str]] = field(default_factory=list)  # Group, number and name.
    waits_in: str = ""  # The name of an unfinished one that has no number.


@dataclass
class Summary:
    file: str
    lanes: list[Lane] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    damage: str | None = None


def describe(path: str) -> File:
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - FINGERPRINT_BYTES, 0))
            digest = hashlib.sha256(file.read())
            file.seek(0)
            digest.update(file.read(4 * FINGERPRINT_BYTES))
        return File(path, size, digest.digest()[:8])
    except OSError:
        return File(path, 0, b"")  # asys will say why.


def list_files(folder: str) -> list[File]:
    find_asys()
    chosen: dict[str, str] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for suffix in SUFFIXES:
            for name in names:
                path = os.path.join(parent, name)
                is_special = os.path.exists(path) and not os.path.isfile(path)
                if name.endswith(suffix) and not name.startswith(".") and not is_special:
                    chosen.setdefault(path.removesuffix(suffix), path)
    return [describe(path) for path in chosen.values()]


def stable_key(*parts: object) -> int:
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def add_collectives(lane: Lane, source: dict[str, Any]) -> None:
    warm_up = {step["number"] for step in source["steps"] if step["kind"] == "warm_up"}
    mutual = [call for call in source["collectives"] if call["name"] in MUTUAL]
    totals = Counter((call["group"], call["step"], call["name"]) for call in mutual)
    places: Counter[object] = Counter()
    kept = []
    for call in mutual:
        group, sequence, step = call["group"], call["sequence"], call["step"]
        kind = group, step, call["name"]
        places[kind] += 1
        if group and sequence is not None:
            lane.last_entered[group] = max(sequence, lane.last_entered.get(group, sequence))
            if call["unfinished"]:
                lane.unfinished.append((group, sequence, call["name"]))
        elif call["unfinished"]:
            lane.waits_in = lane.waits_in or call["name"]
        if not call["unfinished"] and step is not None and step not in warm_up:
            # With no numbers, ranks that have unequal counts in a step cannot be matched there.
            key = (kind, places[kind], totals[kind]) if sequence is None else (group, sequence)
            kept.append((key, call["duration_ns"], step))
    lane.keyed_steps = max(lane.steps, 1)
    if len(kept) > MAX_COLLECTIVES:
        lane.keyed_steps *= MAX_COLLECTIVES / len(kept)
        kept = kept[-MAX_COLLECTIVES:]
    lane.keys.extend(stable_key(key) for key, _, _ in kept)
    lane.durations.extend(duration for _, duration, _ in kept)
    lane.in_steps.extend(step for _, _, step in kept)


def read_lane(path: str, source: dict[str, Any]) -> Lane:
    mean = source["mean"]
    lane = Lane(
        path,
        source["host"] or "",
        source["rank"],
        source["pid"],
        source["gpu"] is not None,
        source["gpu_name"] or "",
        source["gpu_uuid"] or "",
        source["steady_steps"],
        {part: mean[f"{part}_ns"] for part in ("step", "compute", "communication", "copy", "idle")},
        mean["idle_causes"],
        [
            (kernel["name"], kernel["count"], kernel["time_ns"])
            for kernel in source["kernels"]
            if not COLLECTIVE_KERNEL.match(kernel["name"])
        ],
    )
    add_collectives(lane, source)
    return lane


def summarise(file: File, timeout: float) -> Summary:
    try:
        analysis = json.loads(run_asys("analyze", "--format=json", file=file.path, timeout=timeout))
    except (AsightError, OSError, json.JSONDecodeError) as error:
        return Summary(file.path, damage=str(error))
    lanes = [read_lane(file.path, source) for source in analysis["lanes"]]
    for finding in analysis["findings"]:
        for index in finding["lanes"]:
            lanes[index].findings.append((finding["rule"], finding["title"], finding["share"]))
    if not lanes:
        return Summary(file.path, damage="it has no GPU work and no steps")
    return Summary(
        file.path, lanes, [note.removeprefix(f"{file.path}: ") for note in analysis["notes"]]
    )
