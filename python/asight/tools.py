"""Runs asys, which does all importing and analysis."""

import os
import shutil
import signal
import subprocess

Path = str | os.PathLike[str]


class AsightError(Exception):
    """Its message names the cause."""


def find_asys() -> str:
    wanted = os.environ.get("ASIGHT_ASYS") or "asys"
    if found := shutil.which(wanted):
        return found
    raise AsightError(f"cannot find {wanted}: put Asight's bin on PATH, or name it in ASIGHT_ASYS")


def run_asys(command: str, *options: str, file: Path, timeout: float | None = None) -> str:
    """Returns what it printed."""
    try:
        done = subprocess.run(
            [find_asys(), command, "-q", *options, "--", file],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise AsightError(f"asys {command} did not finish in {timeout:g} s") from None
    if done.returncode < 0:
        raise AsightError(f"asys {command} died: {signal.strsignal(-done.returncode)}")
    if done.returncode:
        said = done.stderr.strip().removeprefix("asys: ")
        raise AsightError(said or f"asys {command} failed with status {done.returncode}")
    return done.stdout
