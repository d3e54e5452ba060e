"""Tests on CUDA C++ programs."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

from harness import (
    ASYS,
    BUILD,
    DIST,
    REPORT,
    ROOT,
    SCENARIOS,
    Skip,
    expect,
    expect_no_loss,
    kernel_counts,
    nsys,
    profile,
    rows,
    run,
    value,
)

LAUNCHED = (
    "FROM CUPTI_ACTIVITY_KIND_KERNEL AS k JOIN CUPTI_ACTIVITY_KIND_RUNTIME AS c "
    "ON c.correlationId = k.correlationId AND c.globalTid >> 24 = k.globalPid >> 24"
)
WAYS_TO_LAUNCH = ["cudaLaunchKernel", "cudaLaunchKernelEx", "cuLaunchKernel", "cuLaunchKernelEx"]


def expect_mixed_work(folder):
    expect_no_loss(folder)
    expect(kernel_counts(folder), {"fill": 10})
    expect(
        rows(
            folder,
            "SELECT DISTINCT gridX, blockX, staticSharedMemory, dynamicSharedMemory "
            "FROM CUPTI_ACTIVITY_KIND_KERNEL",
        ),
        [(4, 64, 256, 128)],
    )
    expect(
        rows(
            folder,
            "SELECT bytes, copyKind, srcKind, dstKind "
            "FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY start",
        ),
        [(1024, 2, 2, 0), (512, 2, 2, 1), (256, 1, 1, 2), (128, 8, 2, 2)],
    )
    expect(rows(folder, "SELECT bytes, value FROM CUPTI_ACTIVITY_KIND_MEMSET"), [(2048, 7)])
    expect(rows(folder, "SELECT syncType FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"), [(3,)])
    expect(value(folder, f"SELECT count(*) {LAUNCHED}"), 10)


def test_every_kind_of_work_is_recorded(folder):
    profile(folder, SCENARIOS, "mixed")
    expect_mixed_work(folder)


def test_cupti_12_gives_the_same_records(folder):
    copies = list(Path(sysconfig.get_path("purelib")).glob("**/libcupti.so.12"))
    if not copies:
        raise Skip("no Python package here has libcupti.so.12")
    profile(folder, SCENARIOS, "mixed", ASIGHT_CUPTI=copies[0])
    expect_mixed_work(folder)
    version = value(folder, "SELECT value FROM asight_meta WHERE name = 'cupti_version'")
    assert version < 100
    return f"API version {version}"


def test_columns_hold_what_nsys_puts_in_them(folder):
    profile(folder, SCENARIOS, "mixed")
    _, export = nsys(folder, SCENARIOS, "mixed")
    queries = [
        "SELECT deviceId, contextId, streamId, launchType, cacheConfig, registersPerThread, "
        "localMemoryPerThread, localMemoryTotal, sharedMemoryExecuted, sharedMemoryLimitConfig, "
        "graphNodeId FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY start LIMIT 2",
        "SELECT streamId, bytes, copyKind, srcKind, dstKind, srcDeviceId, copyCount "
        "FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY start",
        "SELECT value, bytes, memKind FROM CUPTI_ACTIVITY_KIND_MEMSET",
        # nsys 2025.3 gives this wait syncType 2, against its own table, and adds one at a reset.
        "SELECT deviceId, streamId, eventId FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION "
        "ORDER BY start LIMIT 1",
        "SELECT name, uuid, lower(busLocation), totalMemory, memoryBandwidth, clockRate, smCount, "
        "l2CacheSize, maxShmemPerSm, computeMajor FROM TARGET_INFO_GPU",
    ]
    pairs = [(rows(folder, sql), rows(export, sql)) for sql in queries]
    expect([pair for pair in pairs if pair[0] != pair[1]], [])


def test_a_killed_run_lacks_at_most_its_last_second(folder):
    kernels_a_step, steps_a_second = 4, 25
    command = [ASYS, "profile", "-o", REPORT, "--tmp-dir", folder, SCENARIOS, "steps"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, start_new_session=True
    ) as job:
        steps = next(int(line) for line in job.stdout if int(line) == 50)
        os.killpg(job.pid, signal.SIGKILL)
    assert "incomplete" in run(folder, ASYS, "stats", REPORT).stdout
    before = kernel_counts(folder)["busy"]
    assert before >= (steps - steps_a_second) * kernels_a_step, before
    run(folder, ASYS, "recover", REPORT)
    after = kernel_counts(folder)["busy"]
    assert after >= before
    assert value(folder, "SELECT count(*) FROM NVTX_EVENTS WHERE end IS NOT NULL") > steps
    return f"{before} of about {steps * kernels_a_step} kernels, {after} after recovery"


def test_an_abort_names_the_kernel_that_never_finished(folder):
    result = profile(folder, "--stats=true", SCENARIOS, "stuck", status=-signal.SIGABRT)
    expect(kernel_counts(folder), {"first": 20})
    expect(
        rows(folder, "SELECT value FROM asight_unfinished JOIN StringIds ON id = nameId"),
        [("spin(int volatile*)",)],
    )
    assert "spin" in result.stderr and "all_reduce" in result.stdout, result


def test_a_graph_from_before_the_window_keeps_its_ranges(folder):
    profile(folder, "-c", "cudaProfilerApi", "--kill=none", SCENARIOS, "graph-in-window", 100)
    expect_no_loss(folder)
    expect(
        rows(
            folder,
            "SELECT value, text, count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds "
            "ON id = shortName JOIN asight_graph_node_ranges USING (globalPid, graphNodeId) "
            "GROUP BY 1, 2",
        ),
        [("first", "attention", 200), ("second", "mlp", 200)],
    )


def test_graphs_can_be_traced_whole(folder):
    profile(folder, "--cuda-graph-trace=graph", SCENARIOS, "graph-in-window", 100)
    expect(kernel_counts(folder), {})
    expect(value(folder, "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE"), 101)


def test_a_small_device_pool_gives_valid_times_or_counted_loss(folder):
    launched = 2_000_000
    options = ["--hggc-trace-set=kernel-activity", "-e", "ASIGHT_CUPTI_POOL_LIMIT=8"]
    profile(folder, *options, SCENARIOS, "graph-flood", launched)
    stored = value(folder, "SELECT count(*) FROM asight_kernels")
    losses = rows(folder, "SELECT kind, count FROM asight_diagnostics")
    expect(stored + sum(count for _, count in losses), launched)
    impossible = (
        "SELECT count(*) FROM asight_kernels WHERE start < 0 OR duration NOT BETWEEN 1 AND 1e9"
    )
    expect(value(folder, impossible), 0)
    return f"{stored} stored, lost {losses}"


def test_many_windows_keep_every_kernel_after_its_launch(folder):
    options = ["-c", "cudaProfilerApi", "--capture-range-end=merge"]
    profile(folder, *options, SCENARIOS, "windows", 100)
    expect_no_loss(folder)
    expect(kernel_counts(folder), {"busy": 1000})
    expect(value(folder, "SELECT count(*) FROM asight_windows"), 20)
    count, earliest = rows(folder, f"SELECT count(*), min(k.start - c.start) {LAUNCHED}")[0]
    expect(count, 1000)
    assert earliest >= 0, earliest
    return f"the quickest starts {earliest} ns after its launch"


def test_each_window_can_have_its_own_report(folder):
    options = ["-c", "cudaProfilerApi", "--capture-range-end=repeat:3"]
    profile(folder, *options, SCENARIOS, "windows", 10)
    expect([kernel_counts(path) for path in sorted(folder.iterdir())], [{"busy": 50}] * 3)


def test_cupti_leaves_after_the_last_window_once_that_is_safe(folder):
    options = ["-c", "cudaProfilerApi", "--capture-range-end=stop"]
    result = profile(folder, *options, SCENARIOS, "run-on")
    expect(result.stdout.split(), ["attached", "attached", "detached"])
    expect(kernel_counts(folder), {"first": 2, "second": 2})


def test_cupti_leaves_a_program_that_has_graphs(folder):
    options = ["-c", "cudaProfilerApi", "--capture-range-end=stop"]
    result = profile(folder, *options, SCENARIOS, "run-on", 1)
    expect(result.stdout.split(), ["attached", "attached", "detached"])
    expect(kernel_counts(folder), {"first": 2, "second": 2})


def test_a_callback_can_replace_the_kernel(folder):
    program = BUILD / "gpu" / "answer"
    expect(run(folder, program).stdout.splitlines(), [f"{way} 1" for way in WAYS_TO_LAUNCH])
    replaced = [f"{way} 2" for way in WAYS_TO_LAUNCH]
    injection = {"CUDA_INJECTION64_PATH": BUILD / "gpu" / "libreplace.so"}
    expect(run(folder, program, **injection).stdout.splitlines(), replaced)
    expect(profile(folder, program, **injection).stdout.splitlines(), replaced)
    expect(kernel_counts(folder), {"replacement": 4})


def test_the_sample_client_traces_a_program(folder):
    source = ROOT / "examples" / "hgpti_client.c"
    flags = [f"-I{DIST}/include", f"-L{DIST}/lib", "-lhgpti", f"-Wl,-rpath,{DIST}/lib"]
    run(folder, "cc", "-shared", "-fPIC", source, *flags, "-o", "libclient.so")
    result = run(folder, SCENARIOS, "mixed", CUDA_INJECTION64_PATH=folder / "libclient.so")
    kinds = [line.split()[0] for line in result.stdout.splitlines()]
    expect([kinds.count(kind) for kind in ("launch", "kernel", "copy")], [10, 10, 4])


def test_status_finds_the_gpu_and_cupti(folder):
    lines = [line.split() for line in run(folder, ASYS, "status").stdout.splitlines()]
    assert ["GPU", "0", "ok"] in [words[:3] for words in lines]
    assert ["CUPTI", "ok"] in [words[:2] for words in lines]
