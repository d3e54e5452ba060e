"""Tests on PyTorch programs."""

import os
import re
import subprocess
import sys
import time

from harness import (
    ASYS,
    REPORT,
    TORCH_JOBS,
    TORCHRUN,
    TRAIN,
    expect,
    expect_no_loss,
    nsys,
    profile,
    rows,
    run,
    value,
)

SHARES_GPU = True
COUNTED_TABLES = [f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET")]
COUNTED_TABLES += ["NVTX_EVENTS WHERE eventType = 59"]


def losses(result):
    return re.findall(r"loss=([0-9.]+)", result.stdout)


def kernels_by_process(folder):
    return [
        n
        for (n,) in rows(
            folder, "SELECT count(*) FROM HGPTI_ACTIVITY_KIND_KERNEL GROUP BY globalPid ORDER BY 1"
        )
    ]


def expect_the_counts_of_nsys(folder, command):
    ours = profile(folder, *command)
    theirs, export = nsys(folder, *command)
    counts = [value(folder, f"SELECT count(*) FROM {table}") for table in COUNTED_TABLES]
    expect(counts, [value(export, f"SELECT count(*) FROM {table}") for table in COUNTED_TABLES])
    expect(losses(ours), losses(theirs))
    expect_no_loss(folder)
    return ours, f"kernels, copies, memsets and ranges: {counts}"


def test_training_has_the_counts_of_nsys_and_its_own_loss(folder):
    command = [*TRAIN, "--steps", 50]
    result, detail = expect_the_counts_of_nsys(folder, command)
    assert losses(result)
    expect(losses(result), losses(run(folder, *command)))
    return detail


def test_torchrun_has_the_counts_of_nsys(folder):
    result, detail = expect_the_counts_of_nsys(folder, [*TORCHRUN, TRAIN[1], "--steps", 50])
    expect(len(losses(result)), 2)
    expect(
        rows(
            folder,
            "SELECT DISTINCT rank FROM HGPTI_ACTIVITY_KIND_KERNEL "
            "JOIN asight_processes USING (globalPid) ORDER BY 1",
        ),
        [(0,), (1,)],
    )
    return detail


def test_a_child_left_by_a_rank_is_named(folder):
    result = profile(folder, *TORCHRUN, TORCH_JOBS, "leave_a_child")
    assert re.search(r"Still running.*sleep \(pid", result.stderr), result.stderr
    expect(kernels_by_process(folder), [100, 100])


def test_workers_of_every_start_method_are_traced(folder):
    profile(folder, sys.executable, TORCH_JOBS, "workers")
    expect(kernels_by_process(folder), [100, 200, 300])
    expect_no_loss(folder)


def test_loader_workers_show_their_ranges(folder):
    command = [sys.executable, TORCH_JOBS, "loader"]
    expect(losses(profile(folder, *command)), losses(run(folder, *command)))
    loads = (
        "SELECT count(*), count(DISTINCT globalTid >> 24) FROM NVTX_EVENTS "
        "JOIN StringIds ON id = textId WHERE value = 'load' AND end IS NOT NULL"
    )
    expect(rows(folder, loads), [(64 * 20, 8 * 20)])
    expect_no_loss(folder)


def test_a_captured_backward_pass_keeps_its_range(folder):
    profile(folder, "-c", "cudaProfilerApi", "--kill=none", sys.executable, TORCH_JOBS, "graphed")
    labels = rows(
        folder,
        "SELECT DISTINCT text, inferred FROM HGPTI_ACTIVITY_KIND_KERNEL "
        "LEFT JOIN asight_graph_node_ranges USING (globalPid, graphNodeId)",
    )
    assert {("forward", 0), ("backward", 1)} <= set(labels) and (None, None) not in labels, labels
    assert "backward" in run(folder, ASYS, "stats", REPORT).stdout


def test_training_runs_on_after_its_window(folder):
    command = [*TRAIN, "--steps", 150]
    options = ["-c", "nvtx", "-p", "step", "--capture-range-end=merge:3"]
    expect(losses(profile(folder, *options, *command)), losses(run(folder, *command)))
    expect(value(folder, "SELECT count(*) FROM asight_ranges"), 3 * 5)
    expect_no_loss(folder)


def test_torch_profiler_is_turned_away_and_training_finishes(folder):
    result = profile(folder, *TRAIN, "--steps", 20, "--torch-profiler", "trace.json")
    assert losses(result)
    assert "asys owns it" in result.stderr and "torch.profiler" in result.stderr, result.stderr
    expect(rows(folder, "SELECT kind FROM asight_diagnostics"), [("cupti_refused",)])
    launches = value(folder, "SELECT count(*) FROM asight_calls WHERE kernelNameId IS NOT NULL")
    assert launches > 1000
    expect(value(folder, "SELECT count(*) FROM asight_kernels"), launches)


def test_torch_profiler_keeps_cupti_when_only_ranges_are_traced(folder):
    profile(folder, "-t", "nvtx", *TRAIN, "--steps", 5, "--torch-profiler", "trace.json")
    assert '"cat": "kernel"' in (folder / "trace.json").read_text()
    expect(value(folder, "SELECT count(*) FROM asight_ranges"), 15 * 5)


def named_ranges(folder, pattern):
    return value(
        folder,
        "SELECT count(*) FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId "
        f"WHERE coalesce(text, value) GLOB '{pattern}' AND end IS NOT NULL",
    )


def test_training_with_every_option_on_keeps_its_loss_and_tells_all(folder):
    command = [*TRAIN, "--steps", 10, "--warmup", 0]
    options = ["-t", "cuda,nvtx,osrt,cublas,cudnn,nccl", "-s", "process-tree"]
    options += ["--cuda-memory-usage=true", "--python-sampling=true", "--python-backtrace=cuda"]
    options += ["--cudabacktrace=sync:0", "--pytorch=autograd-shapes-nvtx"]
    options += ["--python-functions-trace=module:__main__"]
    expect(losses(profile(folder, *options, *command)), losses(run(folder, *command)))

    expect(named_ranges(folder, "__main__.Block.forward"), 6 * 10)
    expect(named_ranges(folder, "Optimizer.step#AdamW.step"), 10)
    expect(named_ranges(folder, "aten::gelu, sizes = ??8, 128, 1024*"), 6 * 10)
    links = run(folder, ASYS, "stats", "-f", "csv", "-r", "pytorch_autograd_sum", REPORT).stdout
    assert re.search(r',60,.*"GeluBackward0, .*,"aten::gelu, ', links), links
    stacks = run(folder, ASYS, "stats", "-f", "csv", "-r", "api_stack_sum", REPORT).stdout
    assert re.search(r"cudaLaunchKernel,\"?Block.forward \(train.py:\d+\) < ", stacks), stacks
    assert re.search(r"cudaStreamSynchronize,.* < at::native::item < .*step \(train.py", stacks)
    assert "libhgpti" not in stacks


def test_loader_waits_are_named_and_workers_survive_every_option(folder):
    command = [sys.executable, TORCH_JOBS, "loader"]
    options = ["-t", "cuda,nvtx,osrt,cublas", "-s", "process-tree", "--python-sampling=true"]
    options += ["--cuda-memory-usage=true", "--pytorch=autograd-nvtx"]
    expect(losses(profile(folder, *options, *command)), losses(run(folder, *command)))
    expect(named_ranges(folder, "load"), 64 * 20)
    expect(named_ranges(folder, "enumerate(DataLoader)#*"), (16 + 1) * 20)


def test_a_session_with_graphs_takes_cupti_out_between_recordings(folder):
    variables = {"ASIGHT_SESSIONS_DIR": str(folder / "sessions")}
    command = [ASYS, "launch", sys.executable, TORCH_JOBS, "eager_and_graphed"]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as job:
        try:
            job.stdout.readline()
            for window in range(2):
                time.sleep(4)
                run(folder, ASYS, "start", "-o", window, **variables)
                time.sleep(1)
                run(folder, ASYS, "stop", **variables)
        finally:
            (folder / "stop").touch()
        job.communicate()
    expect(job.returncode, 0)
    for window in range(2):
        report = folder / f"{window}.asysrep"
        # CUPTI sometimes drops one record of a recording that begins and ends amid replays.
        told = "SELECT * FROM asight_diagnostics WHERE kind <> 'cupti_dropped' OR count > 2"
        expect(rows(report, told), [])
        # Each fresh CUPTI gets correlation ids of its own.
        expect(
            rows(report, "SELECT DISTINCT correlationId >> 33 FROM asight_calls"), [(window + 1,)]
        )
        linked, in_order = rows(
            report,
            "SELECT count(*), min(k.start > c.start) FROM asight_kernels k "
            "JOIN asight_calls c USING (correlationId)",
        )[0]
        assert in_order and linked > 0.9 * value(report, "SELECT count(*) FROM asight_kernels")
        ranges = (
            "SELECT DISTINCT text FROM HGPTI_ACTIVITY_KIND_KERNEL LEFT JOIN "
            "asight_graph_node_ranges USING (globalPid, graphNodeId) WHERE graphNodeId"
        )
        expect(rows(report, ranges), [("captured",)])


def test_a_graph_from_before_the_window_can_be_traced_whole(folder):
    options = ["--cuda-graph-trace=graph", "-c", "cudaProfilerApi", "--kill=none"]
    profile(folder, *options, sys.executable, TORCH_JOBS, "graphed")
    expect(value(folder, "SELECT count(*) FROM asight_graphs"), 100)
    expect_no_loss(folder)
