"""Run cmocka programs, device tests, fuzzers and bats files side by side, and count the results."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
# Leaks are still found at exit. Looking after each input can cost far more than the input.
BRIEF_FUZZING = ("-seed=1", "-runs=2000", "-max_total_time=3", "-detect_leaks=0")
OLDEST_BATS = (1, 7)
HANG_SECONDS = int(os.environ.get("TEST_TIMEOUT", "600"))

TAP_PLAN = re.compile(r"^1\.\.(\d+)", re.MULTILINE)
TAP_RESULT = re.compile(r"^(ok|not ok) \d+(.*)", re.MULTILINE)

ENVIRONMENT = {
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1",
    # A test that runs make starts afresh, not as part of the make that runs this.
    **{name: value for name, value in os.environ.items() if not name.startswith("MAKE")},
    "CMOCKA_MESSAGE_OUTPUT": "TAP",
    "G_SLICE": "always-malloc",
}


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def count_tap(output: str, status: int) -> Tally:
    tally = Tally()
    results = TAP_RESULT.findall(output)
    for verdict, description in results:
        if "# skip" in description.lower():
            tally.skipped += 1
        elif verdict == "ok":
            tally.passed += 1
        else:
            tally.failed += 1
    # A crash, a leak report or an early exit leaves no "not ok" line.
    planned = sum(int(count) for count in TAP_PLAN.findall(output))
    if not tally.failed and (status != 0 or not results or len(results) < planned):
        tally.failed = 1
    return tally


def hgrun_options(name: str) -> list[str]:
    """Those on a line `// hgrun: OPTIONS` in the program's source."""
    source = next((SCRIPTS.parent / "tests" / "device").glob(f"{name}.c*"))
    return " ".join(re.findall(r"^// hgrun:(.*)", source.read_text(), re.MULTILINE)).split()


class Suite:
    """One test program or bats file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_fuzzer = path.parent.name == "fuzz"
        self.is_device_test = path.parent.name == "device"
        self.process: subprocess.Popen[bytes] | None = None
        self.output = ""
        self.seconds = 0.0
        self.tally = Tally()

    def command(self) -> list[str | Path]:
        if self.path.suffix == ".bats":
            return ["bats", "--tap", "--print-output-on-failure", self.path]
        if self.is_fuzzer:
            return [SCRIPTS / "fuzz.sh", self.path, *BRIEF_FUZZING]
        if self.is_device_test:
            hgrun = self.path.parents[2] / "bin" / "hgrun"
            return [hgrun, "--backend=builtin", *hgrun_options(self.path.name), self.path]
        return [SCRIPTS / "without-aslr.sh", self.path]

    def run(self) -> "Suite":
        started = time.monotonic()
        # A file, since a pipe stays open for as long as any process that a test left behind.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=ENVIRONMENT,
                start_new_session=True,
            )
            ending = ""
            try:
                self.process.wait(HANG_SECONDS)
            except subprocess.TimeoutExpired:
                ending = f"Still running after {HANG_SECONDS} s, and so killed.\n"
            self.kill()
            status = self.process.wait()
            self.process = None
            log.seek(0)
            self.output = log.read() + ending
        self.seconds = time.monotonic() - started
        if self.is_fuzzer or self.is_device_test:
            self.tally = Tally(failed=1) if status else Tally(passed=1)
        else:
            self.tally = count_tap(self.output, status)
        return self

    def kill(self) -> None:
        if process := self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def report(self) -> None:
        verdict = "FAIL" if self.tally.failed else "ok"
        print(f"{verdict:4} {self.path} ({self.tally}; {self.seconds:.1f} s)", flush=True)
        if self.tally.failed:
            for line in self.output.splitlines():
                if not line.startswith("ok "):
                    print(f"     {line}")


def bats_version() -> tuple[int, ...]:
    try:
        text = subprocess.check_output(["bats", "--version"], text=True)
    except FileNotFoundError:
        return ()
    return tuple(int(number) for number in re.findall(r"\d+", text))


def main(paths: list[str]) -> int:
    suites = [Suite(Path(path)) for path in paths]
    total = Tally()
    if bats_version() < OLDEST_BATS:
        for suite in [suite for suite in suites if suite.path.suffix == ".bats"]:
            print(f"skip {suite.path} (needs a newer bats: see docs/install.md)")
            total.skipped += suite.path.read_text().count("\n@test ")
            suites.remove(suite)
    # Many tests mostly wait, so there is one more of them than there are cores.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        try:
            for finished in as_completed([pool.submit(suite.run) for suite in suites]):
                finished.result().report()
                total.add(finished.result().tally)
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for suite in suites:
                suite.kill()
            return 128 + signal.SIGINT
    print(total)
    return 1 if total.failed or not total.passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
