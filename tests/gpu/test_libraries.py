"""Tests of library tracing and device memory, with the real libraries."""

import csv
import re
import sys

from harness import (
    ASYS,
    BUILD,
    REPORT,
    TORCH_JOBS,
    TORCHRUN,
    expect,
    expect_no_loss,
    profile,
    rows,
    run,
    value,
)

SHARES_GPU = True
MEMORY = ["--cuda-memory-usage", "true"]
MIB = 1 << 20


def stats(folder, name):
    table = run(folder, ASYS, "stats", "-q", "-f", "csv", "-r", name, REPORT).stdout
    return list(csv.DictReader(table.splitlines()))


def test_library_calls_have_their_kernels_and_change_no_result(folder):
    command = [sys.executable, TORCH_JOBS, "convolve"]
    expect(
        profile(folder, "-t", "cuda,cublas,cudnn", *command).stdout, run(folder, *command).stdout
    )
    calls = {row["Name"]: row for row in stats(folder, "library_api_sum")}
    counts = {"cublasLtMatmul": 10, "cublasSgemm_v2": 20, "cudnnBackendExecute": 20}
    for name, count in counts.items():
        expect(int(calls[name]["Num Calls"]), count)
        assert int(calls[name]["GPU Ops"]) >= count, calls[name]
    expect_no_loss(folder)


def test_nccl_ranks_agree_and_have_their_kernels(folder):
    profile(folder, "-t", "cuda,nvtx,nccl", *TORCHRUN, TORCH_JOBS, "collectives")
    trace = stats(folder, "collective_trace")
    assert all(row["Kernel Name"].startswith("ncclDevKernel") for row in trace), trace
    columns = ["Communicator", "Sequence", "Operation", "Size (bytes)", "Type", "Reduction"]
    first, second = ([[r[c] for c in columns] for r in trace if r["Rank"] == n] for n in "01")
    expect(first, second)
    expect(len({row[0] for row in first}), 2)
    expect(
        [row[1:] for row in first[2:6]],
        [
            ["2", "AllReduce", "4000", "float32", "sum"],
            ["3", "AllGather", "4000", "bfloat16", ""],
            ["4", "Broadcast", "4000", "float32", ""],
            ["0", "AllReduce", "4000", "float32", "max"],
        ],
    )
    expect(
        value(folder, "SELECT count(*) FROM NVTX_EVENTS WHERE eventType = 59 AND end IS NULL"), 0
    )
    expect_no_loss(folder)


def test_nccl_in_a_graph_has_a_collective_for_each_replay(folder):
    profile(folder, "-t", "cuda,nccl", *TORCHRUN, TORCH_JOBS, "graphed_collectives")
    trace = stats(folder, "collective_trace")
    assert all(row["Kernel Name"].startswith("ncclDevKernel_AllReduce") for row in trace), trace
    expect(sorted(bool(row["Graph Node ID"]) for row in trace), [False] * 2 + [True] * 10)


def test_nccl_stall_names_the_rank_that_sleeps(folder):
    options = ["-t", "cuda,nvtx,nccl", "--keep-last", 20, "--stall-timeout", 5]
    told = profile(folder, *options, *TORCHRUN, TORCH_JOBS, "one_rank_is_late").stderr
    assert re.search(r"rank 0 .*: in 'step' > 'all_reduce'; .*Python at synchronize", told), told
    assert re.search(r"rank 1 .*: in 'step' > 'load_batch'; .*Python at one_rank_is_late", told)


def test_memory_of_every_kind_is_as_on_the_built_in_device(folder):
    changes = "SELECT heap, source, bytes, held FROM asight_memory_changes ORDER BY start"
    profile(folder, *MEMORY, "--backend", "builtin", BUILD / "gpu" / "allocations")
    built_in = rows(folder, changes)
    profile(folder, *MEMORY, "-f", "true", BUILD / "gpu" / "allocations")
    expect(len(built_in), 23)
    expect(rows(folder, changes), built_in)


def expect_the_peak_of_pytorch(folder, **variables):
    result = profile(folder, *MEMORY, sys.executable, TORCH_JOBS, "hold_memory", **variables)
    (tensors,) = (row for row in stats(folder, "memory_usage_sum") if row["Heap"] == "PyTorch")
    expect([tensors["Peak (bytes)"], tensors["Peak Reserved (bytes)"]], result.stdout.split())
    holders = [
        (row["Allocated in"].split()[0], int(row["Held (bytes)"]))
        for row in stats(folder, "memory_peak_sum")
        if row["Heap"] == "PyTorch"
    ]
    expect(holders, [("make_weights", 30 * MIB), ("make_activation", 20 * MIB)])
    assert "PyTorch could not allocate 4096.0 MiB" in result.stderr, result.stderr


def test_memory_peak_is_that_of_pytorch(folder):
    expect_the_peak_of_pytorch(folder)


def test_memory_peak_is_that_of_pytorch_with_expandable_segments(folder):
    expect_the_peak_of_pytorch(folder, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    sources = "SELECT DISTINCT source FROM asight_memory_changes WHERE heap = 0"
    expect(rows(folder, sources), [(2,)])
