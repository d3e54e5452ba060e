"""acu on a GPU. These take its counters, so they run one at a time."""

import csv
import importlib.util
import subprocess
import sys
import time
from collections import defaultdict

from harness import BUILD, DIST, Skip, expect, rows, run

ACU = DIST / "bin" / "acu"
REPLAYS = BUILD / "gpu" / "replays"
KERNELS = BUILD / "gpu" / "kernels"
PATTERNS = BUILD / "tests" / "counts" / "patterns"
DURATION = "gpu__time_duration.sum"
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
BUSY = "sm__instruction_throughput.avg.pct_of_peak_sustained_elapsed"
# No one pass holds these.
FEW = ["--metrics", f"{DURATION},{SECTORS},{OCCUPANCY},{BUSY}"]
WARPS = 512

TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def add_every_other(sums, terms, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + at, tl.load(sums + at) + tl.load(terms + 16 * at))  # blamed

terms = torch.ones(1 << 24, device="cuda")
sums = torch.zeros(1 << 20, device="cuda")
add_every_other[(1024,)](sums, terms, 1024)
square = sums.view(1024, 1024).half()
assert (square @ square)[0, 0].item() == 1024
"""


def acu(folder, *arguments, **keywords):
    return run(folder, ACU, "-f", "-o", "r", *arguments, **keywords)


def query(folder, sql):
    return rows(folder / "r.acurep", sql)


def values(folder, metric, column="value"):
    where = f"metric = '{metric}' AND instance = ''"
    found = query(folder, f"SELECT {column} FROM kernel_metrics WHERE {where} ORDER BY launch")
    return [row[0] for row in found]


def problems(folder):
    page = run(folder, ACU, "-i", "r.acurep", "--page", "summary", "--csv").stdout
    found = defaultdict(dict)
    for row in csv.DictReader(page.splitlines()):
        found[row["Kernel Name"].removeprefix("void ").split("(")[0]][row["Rule Name"]] = row
    return found


def test_acu_replay_leaves_results_and_output_alone(folder):
    expect(acu(folder, "--set", "full", REPLAYS, "memory").stdout, "bumped\nright\n")
    assert values(folder, DURATION)[0] > 0
    expect(query(folder, "SELECT * FROM kernel_metrics WHERE unavailable LIKE '%CUPTI%'"), [])


def test_acu_takes_every_kind_of_launch_and_tells_of_graphs(folder):
    assert "launched 1 graph." in acu(folder, *FEW, REPLAYS, "launches").stderr
    sectors = values(folder, SECTORS)
    expect(sectors[:2] + sectors[3:], [8 * WARPS] * 3)
    assert values(folder, OCCUPANCY)[2] > 0


def test_acu_leaves_a_cooperative_launch_that_fills_the_gpu_right(folder):
    expect(acu(folder, REPLAYS, "full", 1).stdout, "right\n")
    assert values(folder, OCCUPANCY)[0] > 0
    result = acu(folder, "--replay-mode", "rotate", REPLAYS, "full", 30)
    assert result.stdout == "right\n" and "only under kernel replay" in result.stderr


def test_acu_rotate_keeps_the_passes_of_like_launches_together(folder):
    acu(folder, "--replay-mode", "rotate", *FEW, "-k", "add_strided", REPLAYS, "loop", 20)
    expect(set(values(folder, SECTORS)), {8 * WARPS, 36 * WARPS})
    assert all(count > 1 for count in values(folder, SECTORS, "assembled_from"))
    assert all(values(folder, OCCUPANCY) + values(folder, BUSY) + values(folder, DURATION))


def test_acu_times_the_kernel_and_not_the_flush_before_it(folder):
    # No launch repeats, so each is only traced. They take 2 us, and a flush over 30.
    acu(folder, "--replay-mode", "rotate", *FEW, REPLAYS, "loop")
    expect([0 < duration < 15_000 for duration in values(folder, DURATION)], [True] * 3)


def test_acu_application_replay_runs_the_program_for_each_pass(folder):
    result = acu(folder, "--replay-mode", "application", *FEW, "-s", 1, REPLAYS, "loop")
    assert result.stdout.count("right") > 2
    expect(values(folder, SECTORS), [8 * WARPS, 36 * WARPS])
    assert all(values(folder, OCCUPANCY) + values(folder, BUSY))


def test_acu_never_hangs_on_kernels_that_wait(folder):
    for mode in ("kernel", "rotate"):
        options = ["--replay-mode", mode, "--kernel-timeout", 0.5, *FEW]
        said = acu(folder, *options, REPLAYS, "wait").stderr
        assert "meet had not ended" in said and "collectives such as ncclDevKernel" in said
        timed = query(
            folder, f"SELECT kernel FROM kernel_metrics WHERE metric = '{DURATION}' AND value"
        )
        assert any("nccl" in kernel for (kernel,) in timed), timed
        assert mode == "rotate" or 8 * WARPS in values(folder, SECTORS)
    said = acu(folder, "--kernel-timeout", 0.5, "-s", 2, "-c", 1, REPLAYS, "wait").stderr
    assert "meet was launched beside work that did not end" in said
    acu(folder, "--kernel-timeout", 0.5, *FEW, REPLAYS, "wait", "reset")


def test_acu_does_not_replay_writes_to_the_host(folder):
    result = acu(folder, *FEW, "-k", "add_strided", "-c", 1, REPLAYS, "host")
    assert "is not replayed" in result.stderr
    expect(values(folder, SECTORS), [8 * WARPS])


def test_acu_holds_other_threads_back(folder):
    acu(folder, *FEW, REPLAYS, "thread")
    expect(values(folder, SECTORS), [4 * WARPS, 8 * WARPS, 36 * WARPS] * 2)


def test_acu_follows_a_new_context(folder):
    acu(folder, *FEW, REPLAYS, "reset")
    expect(values(folder, SECTORS), [8 * WARPS, 4 * WARPS, 8 * WARPS, 36 * WARPS])


def test_acu_keeps_what_came_before_a_fault(folder):
    acu(folder, *FEW, REPLAYS, "fault")
    expect(values(folder, SECTORS), [8 * WARPS, None])
    assert "failed (error 700)" in query(folder, "SELECT problem FROM launches")[1][0]


def test_acu_names_another_acu_that_holds_the_counters(folder):
    command = [ACU, "--quiet", "-o", "holder", *FEW, REPLAYS, "loop", "100000"]
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as holder:
        report = folder / "holder.acurep"
        while holder.poll() is None and not (report.exists() and report.stat().st_size):
            time.sleep(0.05)
        try:
            said = acu(folder, REPLAYS, "loop").stderr
        finally:
            holder.terminate()
    assert "error 26" in said and f"acu (pid {holder.pid})" in said, said
    assert all(values(folder, DURATION) + values(folder, "sm__maximum_warps_per_active_cycle_pct"))


def test_acu_collects_any_metric_by_name_or_pattern(folder):
    chosen = "regex:lts__t_requests_op_(read|write).sum,smsp__sass_inst_executed_op_global_ld.sum"
    acu(folder, "--metrics", chosen, "--kernel-id", "::add_strided:2", REPLAYS, "loop")
    expect(values(folder, "smsp__sass_inst_executed_op_global_ld.sum"), [2 * WARPS])
    assert values(folder, "lts__t_requests_op_write.sum")[0] >= WARPS
    said = acu(folder, "--metrics", "lts__t_request_op_write.sum", "true", status=2).stderr
    assert "lts__t_requests_op_write.sum" in said


def test_acu_rules_name_the_faults(folder):
    acu(folder, "-k", "regex:saxpy|gather|transpose|divergent", KERNELS, 2048)
    found = problems(folder)
    assert "stride of 8" in found["gather_stride8"]["uncoalesced_access"]["Evidence"]
    assert "stores" in found["transpose_naive"]["uncoalesced_access"]["Problem"]
    assert found["transpose_tiled<0>"]["bank_conflicts"]["Line"]
    assert found["divergent"]["divergence"]["Line"]
    for name in ("saxpy", "transpose_tiled<1>"):
        assert name in found
        assert not {"uncoalesced_access", "bank_conflicts", "divergence"} & set(found[name])


def test_acu_source_page_has_stalls_and_counts(folder):
    acu(folder, "--set", "detailed", "-k", "regex:saxpy|sgemm_tiled", KERNELS, 1024, 2)
    sums = "SELECT sum(value) FROM instruction_metrics WHERE line AND metric = '%s' GROUP BY launch"
    for metric in ("smsp__inst_executed.sum", "smsp__pcsamp_sample_count"):
        expect([row[0] for row in query(folder, sums % metric)], values(folder, metric))
    page = run(folder, ACU, "-i", "r.acurep", "--print-source", "cuda,sass").stdout
    assert "FFMA" in page and "Long Scoreboard" in page
    expect(query(folder, "SELECT DISTINCT language FROM code ORDER BY 1"), [("PTX",), ("SASS",)])
    assert query(folder, "SELECT * FROM device_links")


def test_acu_builtin_model_agrees_with_the_gpu(folder):
    chosen = (
        "regex:^l1tex__t_(requests|sectors)_pipe_lsu_mem_global_op_(ld|st|atom|red).sum$,"
        "regex:^l1tex__data_(pipe_lsu_wavefronts|bank_conflicts_pipe_lsu)_mem_shared_op_ld.sum$"
    )
    counts = []
    for backend in ("gpu", "builtin"):
        acu(folder, "--backend", backend, "--metrics", chosen, PATTERNS, 100)
        counts.append(set(query(folder, "SELECT launch, metric, value FROM kernel_metrics")))
    expect(len(counts[0]), 1000)
    expect(sorted(counts[0] ^ counts[1]), [])


def test_acu_profiles_pytorch_and_triton(folder):
    if not importlib.util.find_spec("triton"):
        raise Skip("Triton is not installed")
    (folder / "job.py").write_text(TRITON)
    acu(folder, "--set", "detailed", sys.executable, "job.py")
    assert all(values(folder, DURATION) + values(folder, "smsp__pcsamp_sample_count"))
    assert max(values(folder, "asight__sass_tensor_ops.sum")) >= 2 * 1024**3
    line = int(problems(folder)["add_every_other"]["uncoalesced_access"]["Line"])
    assert TRITON.splitlines()[line - 1].endswith("# blamed")
