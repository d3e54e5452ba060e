"""Tells the agent of the breakpoints in device code, and keeps them out of the host's stubs."""

import contextlib
import re
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

import gdb

from . import link, settings


class Location(NamedTuple):
    name: str
    address: int
    is_enabled: bool


class Listed:
    def __init__(self, number: int, kind: str, is_enabled: bool) -> None:
        self.number = number
        self.kind = kind
        self.is_enabled = is_enabled
        self.condition = ""
        self.locations: List[Location] = []


# Python sees neither dprintf nor, before GDB 13, locations, so this reads `info breakpoints`.
_HEADING = re.compile(r"(\d+) +(breakpoint|dprintf|\S+(?: \S+)?) +\S+ +([yn]) +(0x[0-9a-f]+)?")
_LOCATION = re.compile(r"(\d+\.\d+) +(\S+) +(0x[0-9a-f]+)")
_CONDITION = re.compile(r"\s+stop only if (.*?)(?: \((?:host|target) evals\))?$")

planted: Set[int] = set()
more_orders: List[Callable[[], Iterator[str]]] = []
_spent_in: Dict[int, int] = {}
_examined: Set[Tuple[int, int, bool]] = set()


def _list_breakpoints(number: str = "") -> List[Listed]:
    found: List[Listed] = []
    for line in link.quietly(f"with print address on -- info breakpoints {number}").splitlines():
        heading, location = _HEADING.match(line), _LOCATION.match(line)
        condition = _CONDITION.match(line)
        if heading:
            found.append(Listed(int(heading.group(1)), heading.group(2), heading.group(3) == "y"))
            if heading.group(4):
                only = Location(f"{heading.group(1)}.1", int(heading.group(4), 16), True)
                found[-1].locations.append(only)
        elif location and found:
            name, state, address = location.groups()
            found[-1].locations.append(Location(name, int(address, 16), state.startswith("y")))
        elif condition and found:
            found[-1].condition = condition.group(1)
    return [listed for listed in found if listed.kind in ("breakpoint", "dprintf")]


def _function_at(address: int, is_outermost: bool) -> Any:
    function = None
    with contextlib.suppress(RuntimeError):
        block = gdb.block_for_pc(address)
        while block and (is_outermost or not function):
            function, block = block.function or function, block.superblock
    return function


def _symbol_at(address: int) -> str:
    return re.split(r" \+ \d+ in section| in section", link.quietly(f"info symbol {address}"))[0]


def _is_host_stub(address: int, kernels: List[Any]) -> bool:
    """Whether it is in the host function that nvcc makes to launch one of the kernels."""
    function = _function_at(address, is_outermost=False)
    name = function.name if function else _symbol_at(address)
    return "__device_stub_" in name or any(
        name == kernel.name
        or bool(function and function.line == kernel.line and _same_file(function, kernel))
        for kernel in kernels
    )


def _same_file(one: Any, other: Any) -> bool:
    return bool(one.symtab.fullname() == other.symtab.fullname())


def _is_kernel(function: Any) -> bool:
    return bool(function) and link.instruction_at(int(function.value().address)) == ".entry"


def _is_within_device(address: int) -> bool:
    """The device's own functions have names such as `add` and `reduce`, as kernels do."""
    if not link.is_ours(address) or address == link.address_of("ppu_gdb_marker"):
        return False
    return not re.match(r"cu[A-Z]|cuda|hgpti", _symbol_at(address))


def _disable_strays(listed: Listed) -> None:
    """Each location is looked at once, so that the user can enable it again."""
    on_device = [place.address for place in listed.locations if link.is_stub(place.address)]
    functions = [_function_at(address, is_outermost=True) for address in on_device]
    kernels = [function for function in functions if _is_kernel(function)]
    for place in listed.locations:
        key = (listed.number, place.address, bool(kernels))
        if place.address in on_device or key in _examined or not place.is_enabled:
            continue
        _examined.add(key)
        if _is_within_device(place.address) or (kernels and _is_host_stub(place.address, kernels)):
            link.quietly(f"disable {place.name}")


def _enable_new(listed: Listed) -> bool:
    """GDB gives a new location the state of an old one in a function of the same name."""
    has_changed = False
    for place in listed.locations:
        key = (listed.number, place.address, False)
        if key in _examined or not link.is_stub(place.address):
            continue
        _examined.add(key)
        if not place.is_enabled:
            has_changed = True
            with contextlib.suppress(gdb.error):
                link.quietly(f"condition {listed.number} {listed.condition}")
                link.quietly(f"enable {place.name}")
    return has_changed


def _breakpoint_orders(all_listed: List[Listed]) -> List[Tuple[int, str]]:
    deciding = {each.number for each in gdb.breakpoints() if hasattr(each, "stop")}
    is_single = settings.value("breakpoint_trigger") == "single"
    orders = []
    for listed in all_listed:
        launch = _spent_in.get(listed.number, 0) if is_single else 0
        wants_each = int(listed.kind == "dprintf" or listed.number in deciding)
        orders += [
            (place.address, f"break {place.address} {launch} {wants_each} {listed.condition}")
            for place in listed.locations
            if listed.is_enabled and place.is_enabled and link.is_stub(place.address)
        ]
    return sorted(orders)


def send(may_change_breakpoints: bool = True) -> None:
    all_listed = _list_breakpoints()
    if may_change_breakpoints:
        for listed in all_listed:
            _disable_strays(listed)
        if [listed for listed in all_listed if listed.is_enabled and _enable_new(listed)]:
            all_listed = _list_breakpoints()
    breaks = _breakpoint_orders(all_listed)
    planted.clear()
    planted.update(address for address, _ in breaks)
    lines = [line for _, line in breaks] + [line for more in more_orders for line in more()]
    lines.append(f"break_on_launch {int(settings.value('break_on_launch') != 'none')}")
    lines += [f"{name} {int(settings.value(name))}" for name in ("launch_blocking", "reverse")]
    orders = "\n".join(lines)
    if orders != link.text("orders"):
        link.set_text("orders", orders)
        link.count("generation")


def spend(hit: List[Any]) -> None:
    for breakpoint in hit:
        if breakpoint.is_valid():
            _spent_in[breakpoint.number] = link.word("launch")


def renew() -> None:
    _spent_in.clear()


def is_running() -> bool:
    thread = gdb.selected_thread()
    return bool(thread and thread.is_valid() and thread.is_running())


def _note_exit(event: Any) -> None:
    renew()
    _examined.clear()


def install() -> None:
    states: Dict[int, Tuple[bool, Optional[str]]] = {}

    def note_created(breakpoint: Any) -> None:
        states[breakpoint.number] = (breakpoint.enabled, breakpoint.condition)
        for listed in _list_breakpoints(str(breakpoint.number)) if breakpoint.visible else []:
            _disable_strays(listed)
            _enable_new(listed)
        if breakpoint.visible and is_running():
            send()

    # An editor may change breakpoints while the program runs. Otherwise resuming sends them.
    def note_changed(breakpoint: Any) -> None:
        state = (breakpoint.enabled, breakpoint.condition)
        if states.get(breakpoint.number) == state:
            return
        states[breakpoint.number] = state
        _spent_in.pop(breakpoint.number, None)
        if breakpoint.visible and is_running():
            send(may_change_breakpoints=False)

    gdb.events.breakpoint_created.connect(note_created)
    gdb.events.breakpoint_modified.connect(note_changed)
    gdb.events.exited.connect(_note_exit)
    settings.on_change.append(send)
