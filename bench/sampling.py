"""What CPU sampling costs and how right it is, beside perf. It takes about two minutes.

BUILD=build python3 bench/sampling.py

Costs are in the program's own CPU time, which holds the interrupts that sample it.
"""

import csv
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from results import Result, print_table

ROOT = Path(__file__).resolve().parent.parent
HERTZ = 1000
TURNS = 5000
ROUNDS = 15

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    program_seconds: float
    tool_seconds: float
    samples: dict[str, int]
    sampled_seconds: float = 0


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, text=True, capture_output=True).stdout


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def asys_functions(build: Path, report: Path) -> list[dict[str, str]]:
    table = output_of([build / "bin/asys", "stats", "-r", "cpu_func_sum", "-f", "csv", report])
    return list(csv.DictReader(table.splitlines()))


def perf_samples(data: Path) -> dict[str, int]:
    names = output_of(["perf", "script", "-i", data, "-G", "-F", "ip,sym"]).split()
    return {name: names.count(name) for name in ("seventy", "thirty")}


def measure(build: Path, folder: Path, tool: str) -> Run:
    report, data = folder / "run.asysrep", folder / "perf.data"
    asys: Command = [build / "bin/asys", "profile", "-f", "true", "-o", report, "-t", "none"]
    asys = [*asys, "-s", "process-tree", f"--sampling-frequency={HERTZ}"]
    perf: Command = ["perf", "record", "-N", "-o", data, "-e", "cpu-clock", "-F", str(HERTZ)]
    prefixes: dict[str, Command] = {
        "none": [],
        "asys": asys,
        "timer": [build / "tests/programs/host", "without-perf", *asys],
        "perf": [*perf, "--switch-events", "--call-graph", "dwarf"],
    }
    before = children_seconds()
    seconds = float(output_of([*prefixes[tool], build / "bench/spinner", str(TURNS)]))
    tool_seconds = children_seconds() - before - seconds
    if tool == "none":
        return Run(seconds, tool_seconds, {})
    if tool == "perf":
        return Run(seconds, tool_seconds, perf_samples(data))
    functions = asys_functions(build, report)
    samples = {row["Name"]: int(row["Total Samples"]) for row in functions}
    weight = sum(int(row["Total Time (ns)"]) for row in functions if row["Name"] == "work")
    return Run(seconds, tool_seconds, samples, weight / 1e9)


def slowdown(runs: list[Run], alone: list[Run]) -> float:
    pairs = zip(runs, alone, strict=True)
    return statistics.median(a.program_seconds / b.program_seconds for a, b in pairs) - 1


def count(runs: list[Run], *names: str) -> int:
    return sum(each.samples.get(name, 0) for each in runs for name in names)


def sample_share(runs: list[Run]) -> float:
    return count(runs, "seventy", "thirty") / sum(each.program_seconds * HERTZ for each in runs)


def weight_share(runs: list[Run]) -> float:
    return sum(each.sampled_seconds for each in runs) / sum(each.program_seconds for each in runs)


def split(runs: list[Run]) -> float:
    return 100 * count(runs, "seventy") / count(runs, "seventy", "thirty")


def describe_cost(runs: list[Run], alone: list[Run]) -> str:
    tool = statistics.median(each.tool_seconds for each in runs)
    return (
        f"{slowdown(runs, alone):+.1%}, {sample_share(runs):.1%} of samples, "
        f"{tool * 1000:.0f} ms in the tool"
    )


def run(build: Path) -> list[Result]:
    tools = ["none", "timer"]
    if "Perf events are not" in output_of([build / "bin/asys", "status"]):
        print("Perf events are forbidden here, so only the timer is measured.")
    else:
        tools += ["asys", "perf"] if shutil.which("perf") else ["asys"]
    runs: dict[str, list[Run]] = {tool: [] for tool in tools}
    shuffler = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            for tool in shuffler.sample(tools, len(tools)):
                runs[tool].append(measure(build, Path(folder), tool))

    results = []
    alone, peer = runs["none"], runs.get("perf")
    for tool, name in (("asys", "CPU sampling"), ("timer", "CPU sampling by timer")):
        if tool not in runs:
            continue
        cost, share = describe_cost(runs[tool], alone), f"{split(runs[tool]):.1f}%"
        is_met = slowdown(runs[tool], alone) < 0.02 and sample_share(runs[tool]) >= 0.95
        if tool == "asys" and peer:
            cost += f" (perf: {describe_cost(peer, alone)})"
            share += f" (perf: {split(peer):.1f}%)"
        is_right = abs(split(runs[tool]) - 70) <= 3
        results.append(Result(f"{name}, 1 kHz", cost, "under 2%; 95%", is_met))
        # The timer fires only at the kernel's tick, so its times are right only by its weights.
        if tool == "timer":
            weighed = weight_share(runs[tool])
            told = f"{weighed:.1%} of the CPU time"
            results.append(Result(f"{name}, its weights", told, "95%", weighed >= 0.95))
        results.append(Result(f"{name}, a 70/30 split", share, "67% to 73%", is_right))
    return results


if __name__ == "__main__":
    found = run(ROOT / os.environ.get("BUILD", "build"))
    print_table(found)
    sys.exit(0 if all(result.met for result in found) else 1)
