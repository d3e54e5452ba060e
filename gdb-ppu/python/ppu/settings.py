"""`set ppu`."""

import os
from typing import Any, Callable, Dict, List, Optional

import gdb

from . import link

_CHECKERS = {
    "memcheck": ("memcheck", "accesses that are out of bounds, misaligned or after a free"),
    "racecheck": ("racecheck", "races between threads, and between streams"),
    "initcheck": ("initcheck", "uses of memory that was never written"),
    "synccheck": ("synccheck", "divergent barriers and bad masks"),
    "break_on_nan": ("nancheck", "the instruction that makes a NaN or an infinity"),
}

_all: Dict[str, Any] = {}
on_change: List[Callable[[], None]] = []


def value(name: str) -> Any:
    return _all[name].value


def _add(name: str, summary: str, default: Any, choices: Optional[List[str]] = None) -> None:
    class Setting(gdb.Parameter):
        __doc__ = ""
        set_doc = f"Set {summary}."
        show_doc = f"Show {summary}."

        def get_set_string(self) -> str:
            for listener in on_change:
                listener()
            if name not in _CHECKERS:
                return ""
            choose_checkers()
            is_running = gdb.selected_inferior().pid
            return "This holds from the next `run`." if is_running else ""

        def get_show_string(self, shown: str) -> str:
            return f"ppu {name} is {shown}."

    kind = (gdb.PARAM_ENUM, choices) if choices else (gdb.PARAM_BOOLEAN,)
    _all[name] = Setting(f"ppu {name}", gdb.COMMAND_RUNNING, *kind)
    _all[name].value = default


def choose_checkers() -> None:
    tools = [tool for name, (tool, _) in _CHECKERS.items() if value(name)]
    link.run_helper("checks", link.FOLDER, *tools)
    # Pools are annotated through NVTX, which takes one library.
    if value("memcheck") and "NVTX_INJECTION64_PATH" not in os.environ:
        agent = os.path.join(link.LIBRARIES, "libmemcheck-agent.so")
        link.quietly(f"set environment NVTX_INJECTION64_PATH={agent}")
    elif "NVTX_INJECTION64_PATH" not in os.environ:
        link.quietly("unset environment NVTX_INJECTION64_PATH")


class _Prefix(gdb.Command):
    """Settings for debugging kernels."""

    def __init__(self, verb: str) -> None:
        super().__init__(f"{verb} ppu", gdb.COMMAND_RUNNING, prefix=True)
        self.verb = verb

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument or self.verb == "set":
            raise gdb.GdbError(f"`{self.verb} ppu` takes one of: {', '.join(_all)}.")
        for name in _all:
            gdb.execute(f"show ppu {name}")


def install() -> None:
    _Prefix("set")
    _Prefix("show")
    _add(
        "break_on_launch",
        "which kernels stop at their first line",
        "none",
        ["none", "application", "all"],
    )
    _add(
        "breakpoint_trigger",
        "whether a breakpoint stops once in a launch, or each time that a warp reaches it",
        "single",
        ["single", "multi"],
    )
    _add("launch_blocking", "whether a launch waits for its kernel, so that `bt` shows both", True)
    _add("reverse", "whether launches keep what it takes to go backwards", True)
    for name, (_, finds) in _CHECKERS.items():
        _add(name, f"whether kernels stop at {finds}", False)
    choose_checkers()
