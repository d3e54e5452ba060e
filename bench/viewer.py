"""How soon asight-ui shows a huge report, how fast it pans and zooms, and in how much memory.

It drives the real window under Xvfb, at 1920x1080 with software rendering. The reports take a
minute and 2 GB to make, and are kept in $ASIGHT_BENCH_REPORTS if that names a folder.
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from results import Result, print_table

MILLION = 1000 * 1000
SIZE = 1920, 1080
OPENINGS = 5
# From the whole of 50 million events down to about a microsecond.
WHEEL_NOTCHES = 72
FRAME = re.compile(r"frame began (\d+) laid out (\d+) shown (\d+) missing (\d+)")


@dataclass(frozen=True)
class Frame:
    """Times are seconds on the monotonic clock."""

    began: float
    laid_out: float
    shown: float
    is_whole: bool


class Window:
    def __init__(self, build: Path, report: Path, environment: dict[str, str]) -> None:
        self.environment = environment
        self.frames: list[Frame] = []
        self.started = time.monotonic()
        size = f"--size={SIZE[0]}x{SIZE[1]}"
        self.process = subprocess.Popen(
            [build / "bin/asight-ui", "--page=timeline", size, report],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr
        self.log: IO[str] = self.process.stderr

    def next_frame(self) -> Frame:
        for line in self.log:
            if found := FRAME.search(line):
                began, laid_out, shown, missing = map(int, found.groups())
                frame = Frame(began / MILLION, laid_out / MILLION, shown / MILLION, not missing)
                self.frames.append(frame)
                return frame
        raise RuntimeError("asight-ui ended")

    def wait_until_whole(self, since: float) -> float:
        """Returns the seconds until a frame has every tile."""
        while True:
            frame = self.next_frame()
            if frame.is_whole and frame.began > since:
                return frame.shown - since

    def act(self, *words: object) -> float:
        """Returns when the last of the input was given."""
        subprocess.run(["xdotool", *map(str, words[:-2])], env=self.environment, check=True)
        now = time.monotonic()
        subprocess.run(["xdotool", *map(str, words[-2:])], env=self.environment, check=True)
        return now

    def close(self) -> float:
        """Returns the peak memory in megabytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.process.terminate()
        self.process.wait()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / MILLION


def first_timeline(build: Path, report: Path, environment: dict[str, str]) -> float:
    times = []
    for _ in range(OPENINGS):
        window = Window(build, report, environment)
        times.append(window.wait_until_whole(window.started))
        window.close()
    return statistics.median(times)


def explore(window: Window) -> list[float]:
    """Zooms all the way in and out, dragging at each third notch. Returns the waits for tiles."""
    chance = random.Random(8)
    waits = []
    for button in 4, 5:
        for _ in range(WHEEL_NOTCHES // 3):
            x, step = chance.randrange(900, 1300), chance.choice((-60, 60))
            words: list[object] = ["mousemove", x, 500, "mousedown", 1]
            for move in range(1, 9):
                words += ["mousemove", x + move * step, 500, "sleep", 0.016]
            words += ["mouseup", 1, "click", "--repeat", 2, "--delay", 30, button]
            waits.append(window.wait_until_whole(window.act(*words, "click", button)))
    return waits


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[int(share * len(values))]


def measure(build: Path, small: Path, large: Path, environment: dict[str, str]) -> list[Result]:
    first_small = first_timeline(build, small, environment)
    first = first_timeline(build, large, environment)
    window = Window(build, large, environment)
    window.wait_until_whole(window.started)
    window.frames.clear()
    waits = explore(window)
    memory = window.close()
    layout = 1000 * percentile([f.laid_out - f.began for f in window.frames], 0.95)
    painting = 1000 * percentile([f.shown - f.began for f in window.frames], 0.95)
    print(
        f"{len(window.frames)} frames. After a move, the last tile came in a median of "
        f"{statistics.median(waits):.2f} s, and at most {max(waits):.2f} s."
    )
    ratio = first / first_small
    return [
        Result("viewer, first timeline of 50 million, s", f"{first:.2f}", "under 1", first < 1),
        Result("viewer, that over 5 million's", f"{ratio:.2f}", "at most 2", ratio <= 2),
        Result("viewer, 95% of layouts, ms", f"{layout:.1f}", "within 16", layout <= 16),
        Result("viewer, 95% of painted frames, ms", f"{painting:.1f}", "within 33", painting <= 33),
        Result("viewer, peak MB", f"{memory:.0f}", "under 400", memory < 400),
    ]


def report_of(build: Path, folder: Path, millions: int) -> Path:
    path = folder / f"{millions}m.asysrep"
    if not path.exists():
        subprocess.run([build / "bench/large_report", str(millions * MILLION), path], check=True)
        Path(f"{path}-journal").unlink(missing_ok=True)
    return path


def run(build: Path) -> list[Result]:
    tools = shutil.which("Xvfb") and shutil.which("xdotool")
    if not tools or not (build / "lib/asight/asight-viewer").exists():
        print("There is no viewer, Xvfb or xdotool, so the viewer's benchmarks are left out.")
        return []
    screen = ["-screen", "0", f"{SIZE[0]}x{SIZE[1]}x24"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", *screen],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
    ):
        try:
            assert server.stdout
            environment = os.environ | {
                "DISPLAY": ":" + server.stdout.readline().strip(),
                "GDK_BACKEND": "x11",
                "G_MESSAGES_DEBUG": "asight-ui",
                "XDG_STATE_HOME": scratch,
            }
            folder = Path(os.environ.get("ASIGHT_BENCH_REPORTS", scratch))
            small, large = (report_of(build, folder, millions) for millions in (5, 50))
            return measure(build, small, large, environment)
        finally:
            server.terminate()


if __name__ == "__main__":
    print_table(run(Path(sys.argv[1] if sys.argv[1:] else "build").resolve()))
