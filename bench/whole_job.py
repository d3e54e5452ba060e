"""What the options that see the whole job cost on a GPU, and what an idle session does.

BUILD=build python3 bench/whole_job.py [idle|large|options]...
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from peers import find_nsys
from results import Result, print_table
from training import PINNED_CORES, Trainer, interleave, step_ms

ROOT = Path(__file__).resolve().parent.parent
IDLE_COPIES = 4
IDLE_ROUNDS = 11
IDLE_STEPS = 50
SECONDS_TO_DETACH = 1.5
SECONDS_AFTER_GRAPHS = 2.5
LARGE_TURNS = 4
LARGE_STEPS = 8
OPTION_ROUNDS = 9
OPTION_STEPS = 7

HOST_SIDE = ["-s", "process-tree", "-t", "cuda,nvtx,osrt"]
METRICS = ["--ppu-metrics-device=all", "--nic-metrics=true", "--host-metrics=true"]
OPTIONS = [
    ["-s", "process-tree"],
    ["-t", "cuda,nvtx,osrt"],
    ["--cudabacktrace=all"],
    ["-t", "cuda,nvtx,cublas,cudnn,nccl"],
    ["--cuda-memory-usage=true"],
    ["--python-sampling=true"],
    ["--python-backtrace=cuda"],
    ["--python-functions-trace=all"],
    ["--pytorch=autograd-nvtx"],
    ["--keep-last=10"],
]


def asys(build: Path, *words: str) -> list[str]:
    return [str(build / "dist" / "bin" / "asys"), *words]


def steer(build: Path, session: str, *words: str) -> None:
    subprocess.run(asys(build, *words, "--session", session), check=True, capture_output=True)


class Launcher:
    """A process whose steps are 100 empty kernels and a wait, so that a launch's cost is all."""

    def __init__(self, build: Path, tool: Sequence[str], is_graphed: bool) -> None:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-PINNED_CORES:]))
        job = ["taskset", "-c", cores, str(build / "gpu" / "job"), "launches", str(int(is_graphed))]
        self.process = subprocess.Popen(
            [*tool, *job],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def step_ns(self) -> float:
        assert self.process.stdin and self.process.stdout
        print(IDLE_STEPS, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def ratio_of_steps(ours: list[Launcher], untraced: list[Launcher]) -> tuple[float, float]:
    times: dict[Launcher, list[float]] = {launcher: [] for launcher in ours + untraced}
    shuffler = random.Random(0)
    for _ in range(IDLE_ROUNDS):
        for launcher in shuffler.sample(list(times), len(times)):
            times[launcher].append(launcher.step_ns())
    groups = [[statistics.median(times[one]) for one in group] for group in (ours, untraced)]
    print("ns a step by process, launched and untraced:", *groups)
    return statistics.median(groups[0]) / statistics.median(groups[1]), statistics.median(groups[1])


def run_on(launchers: list[Launcher], seconds: float) -> None:
    """CUPTI is taken out at a synchronisation."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for launcher in launchers:
            launcher.step_ns()


def record_briefly(build: Path, folder: Path, sessions: dict[str, Launcher]) -> None:
    for name, launcher in sessions.items():
        steer(build, name, "start", "-o", str(folder / name))
        launcher.step_ns()
        steer(build, name, "stop")
    run_on(list(sessions.values()), SECONDS_TO_DETACH)


def idle_session(build: Path, folder: Path) -> Iterator[Result]:
    for kind in ("eager", "graphed"):
        names = [f"{kind}{copy}" for copy in range(IDLE_COPIES)]
        tools = [asys(build, "launch", "--session-new", name, *HOST_SIDE) for name in names]
        ours = [Launcher(build, tool, kind == "graphed") for tool in tools]
        untraced = [Launcher(build, [], kind == "graphed") for _ in names]
        for moment in ("before its first recording", "between recordings"):
            if moment.startswith("between"):
                record_briefly(build, folder, dict(zip(names, ours, strict=True)))
            elif kind == "graphed":
                for launcher in ours:
                    launcher.step_ns()
                run_on(ours, SECONDS_AFTER_GRAPHS)
            ratio, base = ratio_of_steps(ours, untraced)
            yield Result(
                f"A session {moment}, {kind} empty kernels",
                f"{ratio - 1:+.1%} on {base / 100:.0f} ns a kernel",
                "under 1%",
                ratio < 1.01,
            )
        for launcher in ours + untraced:
            launcher.process.communicate()


def measure_alone(trainer: Trainer) -> float:
    trainer.turn_times.clear()
    for _ in range(LARGE_TURNS):
        trainer.take_turn(LARGE_STEPS)
    return step_ms([trainer])


def large_model(build: Path, folder: Path) -> Iterator[Result]:
    """Metrics are of the whole GPU, and one tool at a time can have its counters. So each tool's
    process runs while only that tool is alive, and the untraced one between them."""
    tools = {"asys": asys(build, "profile", "-o", "report", *HOST_SIDE, *METRICS)}
    if nsys := find_nsys():
        tools["nsys"] = [nsys, "profile", "-o", "report", *HOST_SIDE]
        tools["nsys"] += ["--gpu-metrics-devices=all", "--gpu-metrics-frequency=1000"]
    untraced = Trainer(folder / "untraced", [], "large")
    traced: dict[str, float] = {}
    bases: list[float] = []
    for name, tool in tools.items():
        trainer = Trainer(folder / name, tool, "large")
        interleave([trainer] if bases else [trainer, untraced], rounds=1, steps=LARGE_STEPS)
        traced[name] = measure_alone(trainer)
        print(f"{name}: {trainer.finish():.1f} s from the exit to its report")
        if name == "asys":
            print((trainer.folder / "log").read_text())
        bases.append(measure_alone(untraced))
    untraced.finish()
    print("ms a step:", traced, "untraced:", bases)
    base = statistics.mean(bases)
    costs = {name: milliseconds / base - 1 for name, milliseconds in traced.items()}
    yield Result(
        "Large model with samples, OS calls and metrics",
        ", ".join(f"{name} {cost:+.2%}" for name, cost in costs.items()) + f" on {base:.2f} ms",
        "under 3%, and under nsys",
        costs["asys"] < min(0.03, costs.get("nsys", 1)),
    )


def cost_of_metrics(build: Path, folder: Path, trainers: list[Trainer]) -> Iterator[Result]:
    """They are read from outside, so one session can turn them on and off around the trainers."""
    tool = asys(build, "launch", "--session-new", "metrics", "-t", "none", *METRICS, "cat")
    with subprocess.Popen(tool, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as launched:
        assert launched.stderr
        launched.stderr.readline()
        ratios = []
        for _ in range(OPTION_ROUNDS):
            for request in (["start", "-f", "true", "-o", str(folder / "metrics")], ["cancel"]):
                steer(build, "metrics", *request)
                time.sleep(0.2)
                for trainer in trainers:
                    trainer.take_turn(OPTION_STEPS)
            ratios += [trainer.turn_times[-2] / trainer.turn_times[-1] for trainer in trainers]
        launched.communicate()
    yield Result("Small model, all metrics", f"{statistics.median(ratios) - 1:+.1%}", "none", True)


def each_option(build: Path, folder: Path) -> Iterator[Result]:
    everything = [word for words in OPTIONS[:-1] for word in words]
    everything += ["-t", "cuda,nvtx,osrt,cublas,cudnn,nccl"]
    tools = {"untraced": [], "by default": asys(build, "profile")}
    tools |= {" ".join(words): asys(build, "profile", *words) for words in OPTIONS}
    tools |= {"all but --keep-last": asys(build, "profile", *everything)}
    tools |= {"an idle session": asys(build, "launch", *HOST_SIDE)}
    groups = {
        name: [Trainer(folder / str(i), tool, "small")]
        for i, (name, tool) in enumerate(tools.items())
    }
    # Its twin shows how much processes differ by themselves.
    groups["untraced"].append(Trainer(folder / "twin", [], "small"))
    trainers = [trainer for group in groups.values() for trainer in group]
    interleave(trainers, OPTION_ROUNDS, OPTION_STEPS)
    base = step_ms(groups["untraced"])
    for name, group in groups.items():
        by_process = ", ".join(f"{step_ms([one]):.2f}" for one in group)
        cost = f"{step_ms(group) / base - 1:+.1%} ({by_process} ms)"
        yield Result(f"Small model, {name}", cost, "none", True)
    yield from cost_of_metrics(build, folder, groups["untraced"])
    for trainer in trainers:
        os.close(trainer.turns)
    for trainer in trainers:
        if trainer.process.wait() != 0:
            raise RuntimeError((trainer.folder / "log").read_text())


PARTS = {"idle": idle_session, "large": large_model, "options": each_option}


def run(build: Path, parts: Sequence[str] = tuple(PARTS)) -> list[Result]:
    results = []
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for result in PARTS[part](build, Path(folder)):
                print(result.name, result.measured, flush=True)
                results.append(result)
    return results


if __name__ == "__main__":
    found = run(ROOT / os.environ.get("BUILD", "build"), sys.argv[1:] or tuple(PARTS))
    print_table(found)
    sys.exit(0 if all(result.met for result in found) else 1)
