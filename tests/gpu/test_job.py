"""Tests of what asys adds around a job on a GPU: samples, waits, sessions, the flight recorder."""

import csv
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from harness import (
    ASYS,
    BUILD,
    REPORT,
    TORCH_JOBS,
    expect,
    expect_no_loss,
    kernel_counts,
    profile,
    rows,
    run,
    value,
)

SHARES_GPU = True
JOB = BUILD / "gpu" / "job"
POLLED = ["--ppu-metrics-device=all", "--ppu-metrics-source=nvml", "--host-metrics=true"]
EVERYTHING = ["-t", "cuda,nvtx,osrt,cublas,cudnn,nccl", "-s", "process-tree", "--nic-metrics=true"]
EVERYTHING += ["--cudabacktrace=all", "--cuda-memory-usage=true", "--pytorch=autograd-shapes-nvtx"]
EVERYTHING += ["--python-sampling=true", "--python-backtrace=cuda", "--python-functions-trace=all"]
STEPS = "FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId WHERE coalesce(text, value) = 'step'"


def stats(folder, name, *options, report=REPORT):
    table = run(folder, ASYS, "stats", "-q", "-r", name, "-f", "csv", *options, report).stdout
    return list(csv.DictReader(table.splitlines()))


def messages(report, kind):
    return [row[1] for row in rows(report, "SELECT * FROM asight_diagnostics") if row[0] == kind]


class Session:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process

    def steer(self, *words):
        return run(self.folder, ASYS, *words, ASIGHT_SESSIONS_DIR=self.folder / "sessions")

    def run_steps(self, count):
        print(count, file=self.process.stdin, flush=True)
        expect(self.process.stdout.readline(), f"{count}\n")

    def await_report(self, name):
        deadline = time.monotonic() + 60
        while f"wrote {name}" not in (told := (self.folder / "log").read_text()):
            assert time.monotonic() < deadline and self.process.poll() is None, told
            time.sleep(0.05)
        return self.folder / name

    def finish(self, status=0):
        self.process.stdin.close()
        expect(self.process.wait(60), status)


@contextmanager
def session(folder, *arguments):
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(
            [ASYS, *map(str, arguments)],
            cwd=folder,
            env=os.environ
            | {"ASIGHT_SESSIONS_DIR": str(folder / "sessions"), "TMPDIR": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    try:
        yield Session(folder, process)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def expect_host_time(folder, *prefix):
    options = ["-s", "process-tree", "-t", "cuda,nvtx,osrt", "--cudabacktrace=kernel:0"]
    run(folder, *prefix, ASYS, "profile", "-o", REPORT, *options, JOB, "train", 300)
    expect(kernel_counts(folder), {"layer": 3000})
    expect(rows(folder, "SELECT * FROM asight_diagnostics WHERE count"), [])
    functions = {row["Name"]: row for row in stats(folder, "cpu_func_sum")}
    decoding = int(functions["decode_batch"]["Total Time (ns)"]) / 300e6
    assert 2 < decoding < 4, decoding
    waits = [row for row in stats(folder, "osrt_stack_sum") if "wait_for_storage" in row["Stack"]]
    expect([(row["Name"], row["Num Calls"]) for row in waits], [("usleep", "300")])
    sleeps = [row for row in stats(folder, "osrt_line_sum") if "wait_for_storage" in row["Line"]]
    expect([(row["Name"], row["Num Calls"]) for row in sleeps], [("usleep", "300")])
    launches = stats(folder, "api_stack_sum")
    expect(sum(int(row["Num Calls"]) for row in launches if "main" in row["Stack"]), 3000)
    return (
        f"decode_batch {decoding:.2f} ms of 3, {functions['decode_batch']['Total Samples']} samples"
    )


def test_job_samples_and_waits_name_the_hosts_time(folder):
    return expect_host_time(folder)


def test_job_is_sampled_by_timer_where_perf_events_are_forbidden(folder):
    return expect_host_time(folder, BUILD / "tests" / "programs" / "host", "without-perf")


def test_job_session_records_from_each_start_to_its_stop(folder):
    with session(folder, "launch", *POLLED, JOB, "on-command") as job:
        job.run_steps(5)
        for name, steps in (("first", 60), ("second", 70)):
            job.steer("start", "-o", name)
            time.sleep(0.3)
            job.run_steps(steps)
            job.steer("stop")
            job.run_steps(5)
            report = folder / f"{name}.asysrep"
            expect_no_loss(report)
            expect(kernel_counts(report), {"layer": 10 * steps})
            expect(value(report, f"SELECT count(*) {STEPS}"), steps)
            (start, end), *others = rows(report, "SELECT start, end FROM asight_windows")
            span = "SELECT min(start), max(start + duration) FROM asight_metric_samples"
            first, last = rows(report, span)[0]
            assert not others and start <= first < last <= end, (start, first, last, end)
        job.finish()


def test_job_flight_recorder_names_a_hung_kernel(folder):
    options = ["-o", "r", "--keep-last=30", "--stall-timeout=3", "--slow-step-factor=1000"]
    with session(folder, "profile", *options, *POLLED, JOB, "hang") as job:
        stall = job.await_report("r.1.asysrep")
        job.finish()
    expect(kernel_counts(stall), {"layer": 300})
    unfinished = "SELECT value FROM asight_unfinished JOIN StringIds ON id = nameId"
    expect([name.split("(")[0] for (name,) in rows(stall, unfinished)], ["all_reduce"])
    assert any("in 'gradients'" in line for line in messages(stall, "thread_place"))
    stacks = messages(stall, "thread_stack")
    assert any("< hang(long) < main <" in line for line in stacks), stacks
    last_work = value(stall, "SELECT max(start) FROM asight_kernels")
    assert value(stall, "SELECT max(start) FROM asight_metric_samples") > last_work + 2e9
    expect(kernel_counts(folder)["layer"], 600)


def test_job_flight_recorder_keeps_a_slow_step(folder):
    options = ["-o", "r", "--keep-last=30", "--slow-step-factor=20", "-t", "cuda,nvtx,osrt"]
    with session(folder, "profile", *options, JOB, "slow-step", 3000) as job:
        slow = job.await_report("r.1.asysrep")
        job.finish()
    assert "is usual" in messages(slow, "snapshot")[0]
    expect(kernel_counts(slow), {"layer": 310})
    waits = stats(folder, "osrt_stack_sum", "--filter-nvtx", "step/30", report=slow)
    assert any(int(row["Max (ns)"]) > 3e9 and "wait_for_storage" in row["Stack"] for row in waits)


def test_job_flight_recorder_keeps_the_seconds_before_a_crash(folder):
    options = ["--keep-last=1", "--slow-step-factor=1000", *POLLED]
    sessions = {"ASIGHT_SESSIONS_DIR": folder / "sessions"}
    profile(folder, *options, JOB, "crash", 600, status=-signal.SIGABRT, **sessions)
    steps, first, last = rows(folder, f"SELECT count(*), min(start), max(end) {STEPS}")[0]
    assert 0 < steps < 300 and 0.9e9 < last - first < 1.3e9, (steps, last - first)
    expect(value(folder, f"SELECT count(*) FROM asight_kernels WHERE start > {first}"), 10 * steps)
    assert value(folder, "SELECT min(start) FROM asight_metric_samples") > first - 0.5e9


def test_job_flight_recorder_reports_a_crash_that_the_job_outlives(folder):
    script = '"$0" crash 50; "$0" on-command'
    options = ["-o", "r", "--keep-last=30", "--slow-step-factor=1000"]
    with session(folder, "profile", *options, "sh", "-c", script, JOB) as job:
        crash = job.await_report("r.1.asysrep")
        job.finish()
    assert "crashed" in messages(crash, "snapshot")[0]
    expect(kernel_counts(crash), {"layer": 500})


def test_job_loader_is_unharmed_with_everything_on(folder):
    command = [sys.executable, TORCH_JOBS, "loader"]
    with ThreadPoolExecutor() as pool:
        alone = pool.submit(run, folder, *command)
        traced = profile(folder, *EVERYTHING, *POLLED, *command)
    expect(traced.stdout, alone.result().stdout)
    expect(rows(folder, "SELECT * FROM asight_diagnostics WHERE count"), [])
    loads = "FROM NVTX_EVENTS JOIN StringIds ON id = textId WHERE value = 'load' AND end > 0"
    expect(rows(folder, f"SELECT count(*), count(DISTINCT globalTid >> 24) {loads}"), [(1280, 160)])
    tables = ["kernels", "cpu_samples", "python_samples", "os_calls", "call_stacks"]
    tables += ["library_calls", "memory_changes", "metric_samples"]
    counts = {name: value(folder, f"SELECT count(*) FROM asight_{name}") for name in tables}
    assert all(counts.values()), counts
    return counts
