"""Two ranks on one host have one clock, so the offset that collectives give can be checked."""

import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness import ASYS, ROOT, expect, rows, run, value

JOB = [sys.executable, ROOT / "tests" / "gpu" / "late_rank.py"]


def run_ranks(folder, command):
    def run_rank(rank):
        run(folder, *command(rank), RANK=rank, STORE=folder / "store")

    with ThreadPoolExecutor() as pool:
        list(pool.map(run_rank, (0, 1)))


def expect_aligned(folder, clock):
    start = f"SELECT value FROM asight_meta WHERE name = '{clock}'"
    true_offset = value(folder / "1.asysrep", start) - value(folder / "0.asysrep", start)
    with closing(sqlite3.connect(folder / "1.asysrep")) as db, db:
        db.execute("DELETE FROM asight_meta WHERE name IN ('host', 'start_utc_ns')")
    run(folder, ASYS, "merge", "0.asysrep", "1.asysrep")
    merged = folder / "merged.asysrep"
    first, second = rows(merged, "SELECT offset, drift, error, alignment FROM asight_sources")
    expect(second[3], "collectives")
    time = value(folder / "1.asysrep", "SELECT max(start) FROM asight_collectives")
    true_error = abs(second[0] + second[1] * time - first[0] - true_offset)
    # The ranks take turns on the GPU, so one can always finish a time slice after the other.
    assert true_error < second[2] + 3e6, f"off by {true_error:.0f} ns, with {second[2]} stated"


def test_merge_of_two_recorded_ranks(folder):
    run_ranks(folder, lambda rank: [ASYS, "profile", "-t", "hggc,hgtx,pccl", "-o", rank, *JOB])
    expect_aligned(folder, "start_clock_ns")
    expect(value(folder / "merged.asysrep", "SELECT count(*) FROM asight_gpus"), 1)


def test_merge_of_two_torch_profiler_traces(folder):
    run_ranks(folder, lambda rank: [*JOB, f"{rank}.json"])
    run(folder, ASYS, "import", "0.json", "1.json")
    sizes = "SELECT DISTINCT value, bytes, rank, rankCount FROM asight_collectives "
    sizes += "JOIN StringIds s ON s.id = nameId ORDER BY 1"
    expect(
        rows(folder / "1.asysrep", sizes), [("AllGather", 4096, 1, 2), ("AllReduce", 1 << 20, 1, 2)]
    )
    expect_aligned(folder, "start_utc_ns")
