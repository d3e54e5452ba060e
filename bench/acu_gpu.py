"""acu on a GPU, beside ncu: its values, its time, and rotation in a training loop."""

import csv
import importlib.util
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from results import Result
from training import TRAIN

Words = Sequence[str | Path]

DURATION = "gpu__time_duration.sum"
WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"
CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"
COUNTS = [WAVEFRONTS, CONFLICTS, "smsp__inst_executed.sum", "smsp__thread_inst_executed.sum"]
COUNTS += [
    f"l1tex__t_{what}_pipe_lsu_mem_global_op_{operation}.sum"
    for what in ("requests", "sectors")
    for operation in ("ld", "st", "red")
]
RATES = [DURATION, "l1tex__throughput.avg.pct_of_peak_sustained_active"]
RATES += [
    f"{unit}throughput.avg.pct_of_peak_sustained_elapsed"
    for unit in ("sm__", "lts__", "gpu__compute_memory_")
]
SECTIONS = ["SpeedOfLight", "SpeedOfLight_RooflineChart", "ComputeWorkloadAnalysis"]
SECTIONS += ["MemoryWorkloadAnalysis", "LaunchStats", "Occupancy"]
SECTION_OPTIONS = [word for name in SECTIONS for word in ("--section", name)]
LONG_NS = 50_000
REPEATS = 3
TRACED_STEPS = 20
ROTATED_LAUNCHES = 1500
# ncu would take ten minutes over them all.
REPLAYED_LAUNCHES = 30


def timed(folder: Path, command: Words) -> tuple[float, str]:
    start = time.monotonic()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return time.monotonic() - start, result.stdout


def raw_values(page: str) -> list[dict[str, float]]:
    rows = list(csv.DictReader(line for line in page.splitlines() if line.startswith('"')))
    return [
        {name: float(row[name].replace(",", "")) for name in COUNTS + RATES} for row in rows[1:]
    ]


def worst_gap(
    title: str,
    pairs: Sequence[tuple[dict[str, float], dict[str, float]]],
    names: list[str],
    limit: int,
) -> Result:
    # A kernel with no conflicts of its own gets a few from other traffic, and never the same few.
    gap, name = max(
        (
            abs(ours[name] - theirs[name])
            / (theirs[WAVEFRONTS if name == CONFLICTS else name] or 1),
            name,
        )
        for ours, theirs in pairs
        for name in names
    )
    return Result(title, f"{gap:.2%} at most ({name})", f"within {limit}%", gap <= limit / 100)


def time_ratio(title: str, ours: float, theirs: float, limit: float) -> Result:
    measured = f"{ours / theirs:.3f} of ncu's ({ours:.3g} s, {theirs:.3g} s)"
    return Result(title, measured, f"at most {limit}", ours <= limit * theirs)


def ten_kernels(folder: Path, tools: Sequence[Words], kernels: Words) -> Iterator[Result]:
    options = ["--metrics", ",".join(COUNTS + RATES), "--page", "raw", "--csv"]
    options += ["--print-units", "base"]
    rounds = [
        [timed(folder, [*tool, *options, *kernels]) for tool in tools] for _ in range(REPEATS)
    ]
    pairs = [
        pair
        for (_, ours), (_, theirs) in rounds
        for pair in zip(raw_values(ours), raw_values(theirs), strict=True)
    ]
    yield worst_gap("acu's counts against ncu's", pairs, COUNTS, 1)
    long_pairs = [pair for pair in pairs if pair[1][DURATION] > LONG_NS]
    yield worst_gap("acu's durations and throughputs", long_pairs, RATES, 5)
    our_time, their_time = (statistics.median(run[side][0] for run in rounds) for side in (0, 1))
    yield time_ratio(
        f"acu, whole process, {len(COUNTS + RATES)} metrics", our_time, their_time, 0.75
    )
    # No target applies, since acu also counts by instruction for these sections, and ncu does not.
    options = [*SECTION_OPTIONS, "-f", "-o", "sections"]
    our_time, their_time = (timed(folder, [*tool, *options, *kernels])[0] for tool in tools)
    print(f"The default sections take acu {our_time:.2f} s, and ncu {their_time:.2f} s.")


def train(steps: int) -> Words:
    return [sys.executable, TRAIN, "--warmup", "0", "--steps", str(steps)]


def top_five(folder: Path, asys: Path) -> tuple[str, int]:
    """A pattern for their mangled names, and the steps that launch them often enough."""
    timed(folder, [asys, "profile", "-t", "cuda", "-o", "steps", *train(TRACED_STEPS)])
    with closing(sqlite3.connect(folder / "steps.asysrep")) as report:
        rows = report.execute(
            "SELECT value, count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds "
            "ON id = mangledName GROUP BY 1 ORDER BY sum(end - start) DESC LIMIT 5"
        ).fetchall()
    each_step = sum(count for _, count in rows) // TRACED_STEPS
    return "|".join(f"^{name}$" for name, _ in rows), 2 * ROTATED_LAUNCHES // each_step


def rotation(folder: Path, acu: Words, ncu: Words, asys: Path) -> Result:
    """What each tool adds to the whole process, for each launch that it is given."""
    pattern, steps = top_five(folder, asys)
    plain = timed(folder, train(steps))[0]
    options = [*SECTION_OPTIONS, "--kernel-name-base", "mangled", "-k", f"regex:{pattern}"]

    def seconds_each(tool: Words, count: int) -> float:
        command: Words = [*tool, *options, "-c", str(count), "-f", "-o", "loop", *train(steps)]
        return (timed(folder, command)[0] - plain) / count

    ours = seconds_each([*acu, "--replay-mode", "rotate"], ROTATED_LAUNCHES)
    with closing(sqlite3.connect(folder / "loop.acurep")) as report:
        whole = f"SELECT count(assembled_from) FROM kernel_metrics WHERE metric = '{DURATION}'"
        print(f"Rotation gave {report.execute(whole).fetchone()[0]} whole results.")
    theirs = seconds_each(ncu, REPLAYED_LAUNCHES)
    return time_ratio("acu rotating, each launch of train.py's top five", ours, theirs, 0.1)


def run(build: Path) -> list[Result]:
    peer = shutil.which("ncu")
    if not peer:
        print("ncu is not in PATH, so acu is not measured beside it.")
        return []
    programs = build / "dist" / "bin"
    acu: Words = [programs / "acu"]
    ncu: Words = [peer, "--clock-control", "none"]
    with tempfile.TemporaryDirectory() as name:
        results = list(ten_kernels(Path(name), [acu, ncu], [build / "gpu" / "kernels", "2048"]))
        if importlib.util.find_spec("torch"):
            results.append(rotation(Path(name), acu, ncu, programs / "asys"))
    return results
