"""Tests of metrics over time against known loads. They need the GPU to themselves."""

import subprocess

from harness import ASYS, Skip, expect, expect_no_loss, profile, rows, run, value
from test_job import JOB, messages, session, stats

LOAD_MS = 600
SAMPLES = "asight_metric_samples JOIN asight_metrics ON id = metricId"


def means(folder, load):
    table = stats(folder, "metric_sum", "--filter-nvtx", load)
    return {row["Metric"]: float(row["Avg"]) for row in table if row["Scope"] == "gpu"}


def total(folder, name):
    return value(folder, f"SELECT sum(value * duration) / 1e9 FROM {SAMPLES} WHERE name = '{name}'")


def expect_within(metrics, **bounds):
    for name, (least, most) in bounds.items():
        assert least <= metrics[name] <= most, (name, metrics)


def require_counters(report):
    for message in messages(report, "gpu_counters"):
        if "administrators" in message or "another tool" in message:
            raise Skip(message)


def test_metrics_from_counters_follow_each_load(folder):
    result = profile(folder, "--gpu-metrics-devices=cuda-visible", JOB, "loads", LOAD_MS)
    require_counters(folder)
    expect_no_loss(folder)
    expect_within(means(folder, "idle"), sm_active=(0, 3), dram_read=(0, 3))
    expect_within(
        means(folder, "arithmetic"),
        sm_active=(90, 100),
        sm_issue=(70, 100),
        warp_occupancy=(70, 100),
        tensor_active=(0, 1),
        dram_read=(0, 2),
    )
    expect_within(means(folder, "tensor"), tensor_active=(30, 100))
    peak = value(folder, "SELECT memoryBandwidth FROM asight_gpus")
    read = total(folder, "dram_read") / 100 * peak / int(result.stdout.split()[0])
    assert 0.9 < read < 1.1, read

    # In the pulses the GPU is mostly idle, so activity on another clock would miss its kernel.
    last = "SELECT start, start + duration FROM asight_kernels ORDER BY start DESC LIMIT 1"
    start, end = rows(folder, last)[0]
    active = f"FROM {SAMPLES} WHERE name = 'sm_active' AND value > 5 AND start > {start - 10e6}"
    first, final = rows(folder, f"SELECT min(start), max(start + duration) {active}")[0]
    assert abs(first - start) < 1.5e6 and abs(final - end) < 1.5e6, (first - start, final - end)
    return f"DRAM reads {read:.3f} of the bytes; edges off by {first - start} and {final - end} ns"


def test_metrics_from_nvml_follow_each_load(folder):
    options = ["--ppu-metrics-device=cuda-visible", "--ppu-metrics-source=nvml"]
    result = profile(folder, *options, JOB, "loads", LOAD_MS)
    expect_no_loss(folder)
    query = ["nvidia-smi", "--query-gpu=uuid,power.limit,clocks.max.sm"]
    listing = run(folder, *query, "--format=csv,noheader,nounits").stdout
    uuid = value(folder, "SELECT uuid FROM asight_gpus JOIN asight_devices ON id = gpuId")
    ours = next(line for line in listing.splitlines() if uuid in line)
    watts, megahertz = map(float, ours.split(",")[1:])
    idle, tensor = means(folder, "idle"), means(folder, "tensor")
    expect_within(
        tensor,
        power_limit=(watts, watts),
        power=(idle["power"], 1.2 * watts),
        sm_clock=(megahertz / 2, megahertz),
        temperature=(10, 100),
        gpu_utilization=(70, 100),
        memory_used=(2 << 30, 4 << 30),
    )
    if "tensor_active" in tensor:
        expect_within(tensor, tensor_active=(30, 100), sm_active=(70, 100))
    uploaded = total(folder, "pcie_rx") / int(result.stdout.split()[1])
    assert 0.8 < uploaded < 1.4, uploaded
    expect(value(folder, f"SELECT kind FROM asight_hardware WHERE device = '{uuid}'"), "gpu")
    return f"PCIe carried {uploaded:.3f} of the bytes"


def test_metrics_from_counters_come_in_each_recording_of_a_session(folder):
    with session(folder, "launch", "--ppu-metrics-device=all", JOB, "on-command") as job:
        job.run_steps(1)
        for name in ("first", "second"):
            job.steer("start", "-o", name)
            job.run_steps(100)
            job.steer("stop")
            report = folder / f"{name}.asysrep"
            require_counters(report)
            expect_no_loss(report)
            recorded = value(report, "SELECT end - start FROM asight_windows")
            sampled = value(report, f"SELECT sum(duration) FROM {SAMPLES} WHERE name = 'sm_issue'")
            assert 0.8 * recorded < sampled <= recorded, (sampled, recorded)
        job.finish()
    return f"{sampled / recorded:.3f} of the window"


def test_metrics_name_the_rival_for_the_counters(folder):
    with session(
        folder, "profile", "-o", "a", "--ppu-metrics-device=all", JOB, "on-command"
    ) as job:
        job.run_steps(20)
        profile(folder, "--ppu-metrics-device=all", JOB, "train", 60)
        job.finish()
    require_counters(folder / "a.asysrep")
    expect_no_loss(folder / "a.asysrep")
    notes = messages(folder, "gpu_counters")
    assert len(notes) == 1 and "another tool holds" in notes[0], notes
    assert value(folder, f"SELECT count(*) FROM {SAMPLES} WHERE name = 'sm_clock'")
    status = subprocess.run([ASYS, "status"], capture_output=True, text=True).stdout
    assert "NVML and PM sampling" in status, status
