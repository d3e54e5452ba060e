"""`asys analyze` beside Holistic Trace Analysis, and on a report of 20 million events.

HTA_PYTHON names a Python that has the HolisticTraceAnalysis package. With ASIGHT_TEST_DATA, a
recorded trace is measured as well as a generated one.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import importing
from results import Result, print_table

# As importing.launch has them.
FIRST_LAUNCH, LAUNCH_PERIOD = 1_712_195_495_000_000_000, 40_007
LAUNCHES_IN_A_STEP = 1000
GENERATED_STEPS = 30
SPEED_TARGET = 10
MEMORY_TARGET = 5
MEMORY_GROWTH = 1.5

# Its own start-up and imports are left out of its time.
PEER = """
import json, sys, time
from hta.trace_analysis import TraceAnalysis
began = time.process_time()
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
row = analysis.get_temporal_breakdown(visualize=False).iloc[0]
print(json.dumps({"seconds": time.process_time() - began} | {k: float(v) for k, v in row.items()}))
"""


@dataclass(frozen=True)
class Run:
    answer: Any
    seconds: float
    megabytes: float


def measure(command: Sequence[str | Path]) -> Run:
    """CPU time, and peak memory as `time` sees it: a child of this process would inherit ours."""
    with tempfile.NamedTemporaryFile("r") as peak:
        before = os.times()
        timed: list[str | Path] = ["time", "-f", "%M", "-o", peak.name, *command]
        output = subprocess.run(timed, check=True, capture_output=True, text=True).stdout
        after = os.times()
        seconds = sum(after[2:4]) - sum(before[2:4])
        answer = json.loads(output[output.find("{") :])
        return Run(answer, seconds, int(peak.read()) * 1024 / importing.MEGABYTE)


def analyze(build: Path, trace: Path) -> Run:
    return measure([build / "bin/asys", "analyze", "-q", "-f", "json", trace])


def generate(path: Path, steps: int) -> None:
    step_time = LAUNCHES_IN_A_STEP * LAUNCH_PERIOD
    with path.open("w") as out:
        out.write('{"distributedInfo": {"rank": 0}, "traceEvents": [\n')
        for step in range(steps):
            start = FIRST_LAUNCH + step * step_time + LAUNCH_PERIOD
            name, thread = f"ProfilerStep#{step}", '"pid": 1102, "tid": 1102'
            out.write(importing.span("user_annotation", name, thread, start, step_time, ""))
            for number in range(1, LAUNCHES_IN_A_STEP + 1):
                out.writelines(importing.launch(step * LAUNCHES_IN_A_STEP + number))
        out.write('{"ph": "i", "name": "end", "pid": 1102, "tid": 1102, "ts": ')
        out.write(f"{start // 1000}}}]}}\n")


def beside_peer(build: Path, peer: str, trace: Path) -> list[Result]:
    ours = min((analyze(build, trace) for _ in range(3)), key=lambda run: run.seconds)
    theirs = measure([peer, "-c", PEER, trace.parent])
    seconds = theirs.answer["seconds"]
    speed, memory = seconds / ours.seconds, theirs.megabytes / ours.megabytes
    steps = ours.answer["lanes"][0]["steps"]
    compute, other, idle = (
        sum(step[key] for step in steps for key in keys) / 1e6
        for keys in (["compute_ns"], ["communication_ns", "copy_ns"], ["idle_ns"])
    )
    peer_compute, peer_other, peer_idle = (
        theirs.answer[f"{key}_time(us)"] / 1e3 for key in ("compute", "non_compute", "idle")
    )
    print(
        f"{trace.name}, ours and HTA's: {ours.seconds:.2f} and {seconds:.2f} s;"
        f" {ours.megabytes:.0f} and {theirs.megabytes:.0f} MB; in ms, compute {compute:.1f} and"
        f" {peer_compute:.1f}, other work {other:.1f} and {peer_other:.1f},"
        f" idle {idle:.1f} and {peer_idle:.1f}"
    )
    print(f"With its start-up, HTA takes {theirs.seconds / ours.seconds:.1f} times as long.")
    # HTA rounds each operation inwards to whole microseconds, which loses up to two.
    summary: list[str | Path] = [build / "bin/asys", "stats", "-qf", "json", "-r", "cuda_gpu_sum"]
    count = sum(row["Instances"] for row in json.loads(subprocess.check_output([*summary, trace])))
    apart = 1e3 * (abs(compute - peer_compute) + abs(other - peer_other)) / count
    return [
        Result(
            f"{trace.name}: HTA's time over ours",
            f"{speed:.1f}",
            f"at least {SPEED_TARGET}",
            speed >= SPEED_TARGET,
        ),
        Result(
            f"{trace.name}: HTA's memory over ours",
            f"{memory:.1f}",
            f"at least {MEMORY_TARGET}",
            memory >= MEMORY_TARGET,
        ),
        Result(
            f"{trace.name}: busy time apart, us an operation", f"{apart:.2f}", "under 2", apart < 2
        ),
    ]


def repeat_report(path: Path, times: int) -> int:
    """Plays a report's events again and again, and returns how many it then has."""
    shifts = {"start": "(SELECT value FROM asight_meta WHERE name = 'duration_ns')"}
    shifts |= {"id": "1000000", "correlationId": "1000000"}
    total = 0
    with closing(sqlite3.connect(path)) as report, report:
        report.execute("PRAGMA journal_mode = OFF")
        report.execute("CREATE TEMP TABLE turns (turn INTEGER PRIMARY KEY)")
        report.executemany("INSERT INTO turns VALUES (?)", [(i,) for i in range(1, times)])
        for table in ("asight_kernels", "asight_calls", "asight_ranges"):
            names = [row[1] for row in report.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(f"{n} + turn * {shifts[n]}" if n in shifts else n for n in names)
            report.execute(f"CREATE TEMP TABLE once AS SELECT * FROM {table}")
            report.execute(f"INSERT INTO {table} SELECT {columns} FROM turns CROSS JOIN once")
            total += times * report.execute("SELECT count(*) FROM once").fetchone()[0]
            report.execute("DROP TABLE once")
        report.execute("UPDATE asight_windows SET end = NULL")
    return total


def at_scale(build: Path, trace: Path, times: int) -> float:
    """Returns the peak memory."""
    subprocess.run([build / "bin/asys", "import", "-q", "-f", "true", trace], check=True)
    report = trace.with_suffix(".asysrep")
    events = repeat_report(report, times)
    run = analyze(build, report)
    if len(run.answer["lanes"][0]["steps"]) != times * GENERATED_STEPS:
        raise RuntimeError(f"the analysis of {events} events lost steps")
    print(f"{events / 1e6:.1f} million events: {run.seconds:.1f} s, {run.megabytes:.0f} MB")
    report.unlink()
    return run.megabytes


def run(build: Path) -> list[Result]:
    if not shutil.which("time"):
        return [Result("analyze", "needs GNU time", "", False)]
    peer, data = os.environ.get("HTA_PYTHON"), os.environ.get("ASIGHT_TEST_DATA")
    results = []
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        trace = Path(first, "generated.json")
        generate(trace, GENERATED_STEPS)
        if peer:
            results += beside_peer(build, peer, trace)
        else:
            print("HTA_PYTHON is not set, so Holistic Trace Analysis is left out.")
        if peer and data:
            recorded = shutil.copy(Path(data, "traces/ddp_nanoseconds.json.gz"), second)
            results += beside_peer(build, peer, Path(recorded))
        small, large = at_scale(build, trace, 14), at_scale(build, trace, 140)
    name, growth = "analyze, peak memory at ten times the events", large / small
    return [
        *results,
        Result(name, f"{growth:.2f}", f"under {MEMORY_GROWTH}", growth < MEMORY_GROWTH),
    ]


if __name__ == "__main__":
    print_table(run(Path(sys.argv[1] if sys.argv[1:] else "build").resolve()))
