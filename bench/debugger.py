"""What ppu-gdb costs over hgrun on one core, and how long its commands take."""

import re
import statistics
import subprocess
from pathlib import Path

from device import ROUNDS, Times, output_of
from results import Result

SOURCE = Path(__file__).with_name("debugged.cu")
# Each holds for one thread in 1,048,576.
CONDITIONS = ("i == 777777", "blockIdx.x == 3000 && threadIdx.x == 7", "scaled > 1.5f")
TIMER = """
import time
def timed(command):
    start = time.monotonic()
    gdb.execute(command, to_string=True)
    print("took", (time.monotonic() - start) * 1e3)
"""

Command = list[str | Path]


def line_of(mark: str) -> int:
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"@{mark}"))


def debugged(build: Path, program: Command, *commands: str) -> Command:
    options = [word for command in commands for word in ("-ex", command)]
    return [build / "bin/ppu-gdb", "-q", "-nx", "-batch", *options, "--args", *program]


def best_times(commands: list[Command]) -> list[Times]:
    """As in device.py, among GDB's own lines."""
    best: list[Times] = [{} for _ in commands]
    for _ in range(ROUNDS):
        for times, command in zip(best, commands, strict=True):
            for name, time in re.findall(r"^(\S+) +(\d+\.\d+)", output_of(*command), re.MULTILINE):
                times[name] = min(float(time), times.get(name, float("inf")))
    return best


def no_breakpoint(build: Path, label: str, program: Command) -> Result:
    hgrun: Command = [build / "bin/hgrun", "-j", "1", *program]
    plain, ours = best_times([hgrun, debugged(build, program, "run")])
    ratios = {name: ours[name] / base for name, base in plain.items()}
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=lambda n: ratios[n])
    measured = f"{mean:.2f} (worst {ratios[worst]:.1f}, {worst})"
    return Result(f"No breakpoint hit, {label}, over hgrun", measured, "at most 2", mean <= 2)


def conditions(build: Path) -> list[Result]:
    program: Command = [build / "bench/debugged.debug"]
    breaks = [f"break debugged.cu:{line_of('update')} if {each}" for each in CONDITIONS]
    commands = [debugged(build, program, each, "ignore 1 100", "run") for each in breaks]
    plain, *ours = best_times([[build / "bin/hgrun", "-j", "1", *program], *commands])
    ratios = [times["saxpy"] / plain["saxpy"] for times in ours]
    return [
        Result(f"if {condition}, over hgrun", f"{ratio:.2f}", "at most 3", ratio <= 3)
        for condition, ratio in zip(CONDITIONS, ratios, strict=True)
    ]


def command_times(
    build: Path, arguments: list[str], mark: str, limit_ms: int, commands: dict[str, str]
) -> list[Result]:
    program: Command = [build / "bench/debugged.debug", *arguments]
    timed = [f"python timed({command!r})" for command in commands.values()]
    start = [f"python exec({TIMER!r})", f"break debugged.cu:{line_of(mark)}"]
    command = debugged(build, program, *start, "run", *timed)
    runs = [
        subprocess.run(command, check=True, text=True, capture_output=True).stdout
        for _ in range(ROUNDS)
    ]
    took = [[float(ms) for ms in re.findall(r"took (\S+)", output)] for output in runs]
    best = [min(times) for times in zip(*took, strict=True)]
    return [
        Result(name, f"{ms:.1f} ms", f"under {limit_ms} ms", ms < limit_ms)
        for name, ms in zip(commands, best, strict=True)
    ]


def run(build: Path) -> list[Result]:
    steps = {"next over a million turns": "next", "The same, with a call in each": "next"}
    moves = {
        "Focus within the block": "ppu thread 200",
        "Focus on a block that had not started": "ppu block 4000 thread 9",
        "info ppu threads, a million threads": "info ppu threads",
    }
    return [
        no_breakpoint(build, "-G", [build / "bench/kernels.debug", "256", "2"]),
        no_breakpoint(build, "-O3", [build / "gpu/kernels", "512", "3"]),
        *conditions(build),
        *command_times(build, ["loops"], "loop", 1000, steps),
        *command_times(build, [], "update", 100, moves),
    ]
