"""Whether `asight fleet` and `asys merge` cope with 1,024 ranks, in time that grows no faster."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ranks import Job
from results import Result, print_table

FEW, MANY = 256, 1024
STRAGGLER = 137
LINEAR = 1.25
FLAT = 1.1
ROOT = Path(__file__).resolve().parent.parent


def peak_megabytes() -> float:
    """Of this process alone: getrusage would count its parent's peak too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def measure_fleet(folder: str) -> None:
    """Runs in the package's own environment, with a fresh cluster."""
    from asight import fleet
    from asight.fleet.cluster import connect

    with connect(None, workers=2) as client:

        def cluster_seconds() -> float:
            return cpu_seconds() + float(sum(client.run(cpu_seconds).values()))

        began, used = time.monotonic(), cluster_seconds()
        found = fleet.analyze(folder, scheduler=client)
        seconds = cluster_seconds() - used
        print(f"{len(found.ranks)} ranks: {time.monotonic() - began:.1f} s", file=sys.stderr)
        memory = max(client.run(peak_megabytes).values())
    for damage in found.damaged[:3]:
        print(damage.reason, file=sys.stderr)
    late = [straggler.rank for straggler in found.stragglers]
    print(json.dumps([seconds, memory, late, len(found.ranks)]))


def measure_merge(build: Path, folder: Path) -> tuple[float, float, float]:
    """Returns the CPU seconds, and in microseconds the true error and the stated one."""
    merged = folder / "merged.asysrep"
    process = subprocess.Popen([build / "bin/asys", "merge", "-q", "-o", merged, *folder.iterdir()])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    # In truth every rank begins a step at the same moment as the first.
    true, stated = (
        sqlite3.connect(merged)
        .execute(
            "WITH steps AS (SELECT start - first_value(start) OVER (PARTITION BY textId "
            "ORDER BY globalTid) AS error FROM NVTX_EVENTS JOIN StringIds ON id = textId "
            "WHERE value GLOB 'ProfilerStep#*') SELECT max(abs(error)), "
            "(SELECT value FROM asight_meta WHERE name = 'clock_error_ns') FROM steps"
        )
        .fetchone()
    )
    return usage.ru_utime + usage.ru_stime, true / 1000, stated / 1000


def growth(name: str, few: float, many: float, limit: float) -> Result:
    measured = f"{many / few:.2f} ({many:.1f}, {few:.1f})"
    return Result(
        f"{name}, {MANY} over {FEW} ranks", measured, f"at most {limit}", many / few <= limit
    )


def run(build: Path) -> list[Result]:
    python = build / "python/bin/python"
    if not python.exists():
        return [Result("fleet", f"needs `make {build.name}/python/installed`", "", False)]
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "python"),
        "ASIGHT_ASYS": str(build / "bin/asys"),
    }
    fleets, merges = [], []
    for count in FEW, MANY:
        with tempfile.TemporaryDirectory() as folder:
            Job(ranks=count, steps=20, straggler=STRAGGLER, drift_ppm=50).write(Path(folder))
            command: list[str | Path] = [python, __file__, "--measure", folder]
            fleets.append(json.loads(subprocess.check_output(command, env=environment)))
            merges.append(measure_merge(build, Path(folder)))
    (few_seconds, few_memory, _, _), (seconds, memory, late, read) = fleets
    cpu, true, stated = merges[1]
    return [
        Result(
            f"fleet, stragglers among {read} ranks",
            str(late),
            str([STRAGGLER]),
            late == [STRAGGLER] and read == MANY,
        ),
        growth("fleet, CPU seconds", few_seconds, seconds, LINEAR * MANY / FEW),
        growth("fleet, a worker's peak MB", few_memory, memory, FLAT),
        growth("merge, CPU seconds", merges[0][0], cpu, LINEAR * MANY / FEW),
        Result(
            "merge, true error in us",
            f"{true:.1f}",
            f"within the {stated:.1f} stated",
            true <= stated,
        ),
    ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_fleet(sys.argv[2])
    else:
        print_table(run(Path(sys.argv[1] if sys.argv[1:] else "build").resolve()))
