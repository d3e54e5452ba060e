"""Finds the ranks that differ from their peers. It uses only durations, so clocks do not matter."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from asight.summary import Lane, Summary

# A rank stands out by both a share and a number of the fleet's own median deviations, which is
# beyond what chance gives among a million ranks.
LATE_SHARE_OF_STEP = 0.02
SLOW_SHARE = 0.05
SLOW_SHARE_OF_STEP = 0.005
DEVIATIONS = 8
# A rank's own analysis takes its wait for a straggler for this.
RULE_THAT_WAITS = "poor_overlap"


@dataclass(frozen=True)
class Straggler:
    rank: int | None
    host: str
    file: str
    late_ns: int
    """How long the others wait for it in a step."""
    came_last: int
    collectives: int
    cause: str
    """The part of its step that is furthest above its peers', by `cause_ns`."""
    cause_ns: int


@dataclass(frozen=True)
class SlowGpu:
    rank: int | None
    host: str
    file: str
    gpu_name: str
    gpu_uuid: str
    slowdown: float
    """Its kernels' time over that of the same kernels on GPUs of the same model."""
    throttles: bool


@dataclass(frozen=True)
class Absence:
    """A rank never entered a collective in which others wait."""

    rank: int | None
    host: str
    file: str
    collective: str
    group: str
    sequence: int | None
    waiting: int


@dataclass(frozen=True)
class Problem:
    """A finding of `asys analyze`, with its median share of the step on the ranks that have it."""

    rule: str
    title: str
    ranks: int
    share: float


@dataclass(frozen=True)
class Damage:
    file: str
    reason: str


@dataclass(frozen=True)
class Fleet:
    ranks: pd.DataFrame
    """A row for each process and GPU, with the mean of its steady steps."""
    stragglers: list[Straggler]
    slow_gpus: list[SlowGpu]
    absences: list[Absence]
    problems: list[Problem]
    damaged: list[Damage]
    missing_ranks: list[int]
    notes: list[str]


def stands_out(values: dict[int, float], margin: float) -> dict[int, float]:
    """Those that are far above the rest, and by how much. Of two, the lower is the usual one."""
    if len(values) < 2:
        return {}
    usual = statistics.median_low(values.values())
    spread = statistics.median_low(abs(value - usual) for value in values.values())
    bar = max(margin, DEVIATIONS * spread)
    return {lane: value - usual for lane, value in values.items() if value - usual > bar}


def match_collectives(lanes: list[Lane]) -> pd.DataFrame:
    """All ranks leave a collective together, so whoever spent least time in it came last."""
    calls = pd.DataFrame(
        {
            "lane": np.repeat(np.arange(len(lanes)), [len(lane.keys) for lane in lanes]),
            "key": np.concatenate([np.asarray(lane.keys) for lane in lanes]),
            "duration": np.concatenate([np.asarray(lane.durations) for lane in lanes]),
            "step": np.concatenate([np.asarray(lane.in_steps) for lane in lanes]),
        }
    )
    calls = calls[calls.duplicated("key", keep=False)].copy()
    peers = calls.groupby("key")["duration"]
    calls["late"] = (
        calls["key"].map(peers.quantile(0.5, interpolation="higher")) - calls["duration"]
    )
    calls["is_last"] = calls["duration"] == peers.transform("min")
    return calls.groupby("lane").agg(
        late=("late", "sum"),
        came_last=("is_last", "sum"),
        collectives=("key", "size"),
        steps=("step", "nunique"),
    )


def own_parts(lane: Lane) -> dict[str, int]:
    idle = {cause: time for cause, time in lane.idle_causes.items() if cause != "other_rank"}
    return {"compute": lane.times["compute"], "copies": lane.times["copy"], **idle}


def find_stragglers(
    lanes: list[Lane], matched: pd.DataFrame, late: dict[int, float]
) -> list[Straggler]:
    step = statistics.median(lane.times["step"] for lane in lanes)
    parts = [own_parts(lane) for lane in lanes]
    usual = {part: statistics.median_low(own.get(part, 0) for own in parts) for part in parts[0]}
    counts = matched.to_dict("index")
    found = []
    for index, time in stands_out(late, LATE_SHARE_OF_STEP * step).items():
        lane = lanes[index]
        excess = {part: parts[index].get(part, 0) - usual[part] for part in usual}
        cause = max(excess, key=excess.__getitem__)
        last, count = counts[index]["came_last"], counts[index]["collectives"]
        found.append(
            Straggler(
                lane.rank, lane.host, lane.file, round(time), last, count, cause, excess[cause]
            )
        )
    # Those who wait for a straggler in one group come late to the next, through no fault of theirs.
    guilty = [straggler for straggler in found if straggler.cause_ns >= straggler.late_ns / 4]
    return sorted(guilty or found, key=lambda straggler: -straggler.late_ns)


def kernel_slowdowns(lanes: list[Lane]) -> dict[int, float]:
    """A kernel is compared only among lanes that launch it equally often, on one model of GPU."""
    means: defaultdict[object, list[tuple[int, int, float]]] = defaultdict(list)
    for index, lane in enumerate(lanes):
        for name, count, time in lane.kernels:
            if count and time:
                kind = lane.gpu_name, name, round(count / max(lane.steps, 1))
                means[kind].append((index, count, time / count))
    compared: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
    for peers in means.values():
        usual = statistics.median_low(mean for _, _, mean in peers)
        for index, count, mean in peers if len(peers) > 1 else ():
            compared[index].append((count * mean, count * usual))
    # A slow GPU slows most kernels. A few that take longer were given more to do.
    return {
        index: min(
            sum(taken for taken, _ in times) / sum(usual for _, usual in times),
            statistics.median(taken / usual for taken, usual in times),
        )
        for index, times in compared.items()
    }


def find_slow_gpus(lanes: list[Lane], slowdowns: dict[int, float]) -> list[SlowGpu]:
    found = []
    for index in stands_out(slowdowns, SLOW_SHARE):
        lane = lanes[index]
        lost = lane.times["compute"] * (1 - 1 / slowdowns[index])
        if lost < SLOW_SHARE_OF_STEP * lane.times["step"]:
            continue
        throttles = any(rule == "throttling" for rule, _, _ in lane.findings)
        place = lane.rank, lane.host, lane.file
        found.append(SlowGpu(*place, lane.gpu_name, lane.gpu_uuid, slowdowns[index], throttles))
    return sorted(found, key=lambda gpu: -gpu.slowdown)


def find_absences(lanes: list[Lane]) -> list[Absence]:
    waiting = Counter(call for lane in lanes for call in lane.unfinished)
    unnumbered = [lane.waits_in for lane in lanes if lane.waits_in]
    # With no numbers, it can only be the few that do not wait.
    if not waiting and 2 * len(unnumbered) >= len(lanes):
        return [
            Absence(lane.rank, lane.host, lane.file, unnumbered[0], "", None, len(unnumbered))
            for lane in lanes
            if not lane.waits_in
        ]
    first: dict[str, tuple[str, int, str]] = {}
    for call in sorted(waiting):
        first.setdefault(call[0], call)
    return [
        Absence(lane.rank, lane.host, lane.file, call[2], group, call[1], waiting[call])
        for lane in lanes
        for group, last in lane.last_entered.items()
        if group in first and last < (call := first[group])[1]
    ]


def find_problems(lanes: list[Lane], has_straggler: bool) -> list[Problem]:
    """One rule can find several things, which their titles tell apart."""
    shares: defaultdict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for index, lane in enumerate(lanes):
        for rule, title, share in lane.findings:
            if rule != "stragglers" and not (has_straggler and rule == RULE_THAT_WAITS):
                shares[rule, title].setdefault(index, share)
    found = [
        Problem(rule, title, len(own), statistics.median(own.values()))
        for (rule, title), own in shares.items()
    ]
    return sorted(found, key=lambda problem: -problem.ranks * problem.share)


def name_files(files: list[str]) -> str:
    return f"{files[0]} and {len(files) - 1} more" if files[1:] else files[0]


def choose_lanes(summaries: list[Summary], notes: list[str]) -> list[Lane]:
    """A process can be in several files, as its own and a merged one. The smallest is taken."""
    owners: dict[object, Summary] = {}
    lanes: list[Lane] = []
    for summary in sorted(summaries, key=lambda summary: (len(summary.lanes), summary.file)):
        fresh = [
            lane
            for lane in summary.lanes
            if lane.rank is None
            or owners.setdefault((lane.host, lane.rank, lane.pid), summary) is summary
        ]
        if len(fresh) < len(summary.lanes):
            notes.append(f"{summary.file}: ranks that another file has too are left out.")
        lanes += fresh
    # Data loaders and launchers have no GPU.
    files = {lane.file for lane in lanes}
    lanes = [lane for lane in lanes if lane.has_gpu] or lanes
    if left_out := sorted(files - {lane.file for lane in lanes}):
        notes.append(f"{name_files(left_out)}: left out, for having no GPU work.")
    return sorted(lanes, key=lambda lane: (lane.rank is None, lane.rank, lane.file, lane.pid))


def gather_notes(summaries: list[Summary]) -> list[str]:
    files: defaultdict[str, list[str]] = defaultdict(list)
    for summary in sorted(summaries, key=lambda summary: summary.file):
        for note in summary.notes:
            files[note].append(summary.file)
    return [f"{name_files(own)}: {note}" for note, own in files.items()]


def tabulate(
    lanes: list[Lane], late: dict[int, float], slowdowns: dict[int, float]
) -> pd.DataFrame:
    rows = [
        {
            name: getattr(lane, name)
            for name in ("rank", "host", "pid", "gpu_name", "gpu_uuid", "file", "steps")
        }
        | {f"{part}_ns": time for part, time in lane.times.items()}
        | {f"idle_{cause}_ns": time for cause, time in lane.idle_causes.items()}
        | {
            "late_ns": round(late[index]) if index in late else None,
            "slowdown": slowdowns.get(index),
        }
        for index, lane in enumerate(lanes)
    ]
    frame = pd.DataFrame(rows)
    return frame.astype({"rank": "Int64", "late_ns": "Int64", "slowdown": float}) if rows else frame


def compare(summaries: list[Summary]) -> Fleet:
    damaged = [Damage(each.file, each.damage) for each in summaries if each.damage is not None]
    damaged.sort(key=lambda damage: damage.file)
    notes = gather_notes(summaries)
    lanes = choose_lanes(summaries, notes)
    if not lanes:
        return Fleet(tabulate([], {}, {}), [], [], [], [], damaged, [], notes)
    matched = match_collectives(lanes)
    # Steps that no other file has are taken to be like the rest.
    late = {
        int(index): float(mean) * len(set(lanes[index].in_steps)) / lanes[index].keyed_steps
        for index, mean in (matched["late"] / matched["steps"]).items()
    }
    if len(late) < len(lanes):
        notes.append(
            f"{len(lanes) - len(late)} of {len(lanes)} ranks share no collective with another, so "
            "they cannot be found late. Record with -t hggc,hgtx,pccl."
        )
    stragglers = find_stragglers(lanes, matched, late)
    slowdowns = kernel_slowdowns(lanes)
    ranks = sorted({lane.rank for lane in lanes if lane.rank is not None})
    # A few chosen ranks of a large job are not a job with most of its ranks missing.
    is_dense = bool(ranks) and 0 <= ranks[-1] < 2 * len(ranks) - 1
    return Fleet(
        tabulate(lanes, late, slowdowns),
        stragglers,
        find_slow_gpus(lanes, slowdowns),
        find_absences(lanes),
        find_problems(lanes, bool(stragglers)),
        damaged,
        sorted(set(range(ranks[-1])) - set(ranks)) if is_dense else [],
        notes,
    )
