"""A fleet's analysis as text and as JSON."""

import dataclasses
import json
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from asight.fleet.compare import Absence, Fleet, SlowGpu, Straggler

MAX_LISTED = 10
WIDTH = 100
HEADING_WIDTH = 12
Item = TypeVar("Item")


def duration(ns: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("us", 1e3):
        if abs(ns) >= size:
            return f"{ns / size:.{2 if ns < 10 * size else 1}f} {unit}"
    return f"{ns:.0f} ns"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def who(found: Straggler | SlowGpu | Absence) -> str:
    name = found.file if found.rank is None else f"Rank {found.rank}"
    return f"{name} on {found.host}" if found.host else name


def describe_straggler(found: Straggler) -> str:
    text = (
        f"{who(found)} keeps the others waiting {duration(found.late_ns)} a step. It comes last "
        f"to {found.came_last} of {count(found.collectives, 'collective')}"
    )
    cause = (
        f"spends {duration(found.cause_ns)} more than they do on {found.cause.replace('_', ' ')}"
    )
    return f"{text}, and {cause}." if found.cause_ns > 0 else f"{text}."


def describe_gpu(found: SlowGpu) -> str:
    gpu = " ".join(filter(None, (found.gpu_name, found.gpu_uuid)))
    return (
        f"{who(found)} takes {found.slowdown - 1:.0%} longer for the same kernels"
        f"{f', on {gpu}' if gpu else ''}. "
        + (
            "It throttles."
            if found.throttles
            else "Larger inputs on this rank would look the same."
        )
    )


def describe_absence(found: Absence) -> str:
    number = "" if found.sequence is None else f" {found.sequence} of group {found.group}"
    waiting = count(found.waiting, "rank")
    return f"{who(found)} never entered {found.collective}{number}, where {waiting} waited."


def listed(items: Sequence[Item], describe: Callable[[Item], str]) -> list[str]:
    more = [f"And {len(items) - MAX_LISTED:,} more, which --format json lists."]
    return [describe(item) for item in items[:MAX_LISTED]] + more * (len(items) > MAX_LISTED)


def sections(fleet: Fleet) -> Iterator[tuple[str, list[str]]]:
    ranks = fleet.ranks
    if len(ranks):
        hosts = ranks["host"][ranks["host"] != ""].nunique()
        yield "Job", [count(len(ranks), "rank") + (f" on {count(hosts, 'host')}" if hosts else "")]
        parts = {"step": "step", "compute": "compute", "communication": "exposed communication"}
        parts |= {"copy": "copies", "idle": "idle"}
        rows = [f"{'':22}{'Least':>10}{'Median':>10}{'Most':>10}"]
        for part, label in parts.items():
            times = ranks[f"{part}_ns"]
            figures = (duration(time) for time in (times.min(), times.median(), times.max()))
            rows.append(f"{label:22}" + "".join(f"{figure:>10}" for figure in figures))
        yield "By rank", rows
        yield "Stuck", listed(fleet.absences, describe_absence)
        for heading, found, column in (
            ("Stragglers", listed(fleet.stragglers, describe_straggler), "late_ns"),
            ("Slow GPUs", listed(fleet.slow_gpus, describe_gpu), "slowdown"),
        ):
            yield (
                heading,
                found or ["None." if ranks[column].count() else "There is nothing to compare."],
            )
    yield (
        "Findings",
        listed(
            fleet.problems,
            lambda found: (
                f"{found.title} ({found.rule}): {found.share:.0%} of the step, on "
                f"{count(found.ranks, 'rank')}."
            ),
        ),
    )
    yield (
        "Damaged",
        [
            damage.reason if damage.file in damage.reason else f"{damage.file}: {damage.reason}"
            for damage in fleet.damaged
        ],
    )
    if fleet.missing_ranks:
        yield (
            "Missing",
            [f"No file that was read has rank {', '.join(map(str, fleet.missing_ranks))}."],
        )
    yield "Notes", listed(fleet.notes, str)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_text(fleet: Fleet) -> str:
    lines = []
    for heading, entries in sections(fleet):
        for place, entry in enumerate(entries):
            lines += textwrap.wrap(
                printable(entry),
                WIDTH,
                initial_indent=f"{'' if place else heading:{HEADING_WIDTH}}",
                subsequent_indent=" " * (HEADING_WIDTH + 2),
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines)


def as_json(fleet: Fleet) -> str:
    parts = {field.name: getattr(fleet, field.name) for field in dataclasses.fields(fleet)}
    rows = fleet.ranks.astype(object)
    parts["ranks"] = rows.where(rows.notna(), None).to_dict("records")
    return json.dumps({"version": 1, **parts}, default=dataclasses.asdict, indent=1)
