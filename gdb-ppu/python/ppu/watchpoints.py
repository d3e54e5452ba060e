"""Watchpoints on the device's memory. Each is a breakpoint on the agent's marker."""

import re
from typing import Any, Iterator, List, Optional

import gdb

from . import breakpoints, link, threads

_LARGEST = 4096

_all: List["DeviceWatchpoint"] = []
_wanted: List[Any] = []


class DeviceWatchpoint(gdb.Breakpoint):
    def __init__(self, text: str, value: Any, guard: Optional[str], place: List[int]) -> None:
        self.text, self.value_type, self.guard = text, value.type, guard
        self.launch, self.block, self.address = place
        super().__init__("*ppu_gdb_marker")

    def stop(self) -> bool:
        if link.word("reason") != link.STOP_WATCH or link.word("watch") != self.number:
            return False
        threads.stopped_at = 0
        threads.take_frames()
        if self.guard and not gdb.parse_and_eval(self.guard):
            return False
        values, writer = link.text("message").split("\n", 1)
        old, new = (gdb.Value(bytes.fromhex(each), self.value_type) for each in values.split())
        if not self.ignore_count:
            gdb.write(f"\nDevice watchpoint {self.number}: {self.text}\n\n")
            gdb.write(f"Old value = {old}\nNew value = {new}\n{writer}.\n")
        return True


def existing() -> List[DeviceWatchpoint]:
    _all[:] = [each for each in _all if each.is_valid()]
    return _all


def _orders() -> Iterator[str]:
    for each in existing():
        if each.enabled:
            size = each.value_type.sizeof
            yield f"watch {each.number} {each.launch} {each.block} {each.address} {size}"


def _place_on_device(value: Any) -> Optional[List[int]]:
    """The launch, block and address of an order, or None for the host's memory."""
    address = None if value.is_optimized_out or value.address is None else int(value.address)
    in_kernel = threads.is_on_device() and link.is_stub(gdb.selected_frame().pc())
    shared = link.ask(f"watch {address}") if in_kernel and address else ""
    if shared:
        return [int(number) for number in shared.split()]
    for start, size, is_host_visible, _ in link.allocations() if address else []:
        if address and start <= address < start + size and (in_kernel or not is_host_visible):
            return [0, 0, address]
    if in_kernel:
        raise gdb.GdbError(
            "In a kernel, only a place in global or shared memory can be watched. "
            "For anything else, use a breakpoint with a condition."
        )
    return None


def _create_wanted() -> None:
    _all.append(DeviceWatchpoint(*_wanted))


def _watch_on_device(text: str, guard: Optional[str]) -> Optional[DeviceWatchpoint]:
    if not gdb.selected_inferior().pid:
        return None
    try:
        value = gdb.parse_and_eval(text)
        value = value.referenced_value() if value.type.code == gdb.TYPE_CODE_REF else value
    except gdb.error:
        return None
    place = _place_on_device(value)
    if place is None:
        return None
    if not 0 < value.type.sizeof <= _LARGEST:
        raise gdb.GdbError(f"A watchpoint on the device covers from 1 to {_LARGEST} bytes.")
    # Only a command's output can be captured, and GDB would announce the marker.
    _wanted[:] = [text, value, guard, place]
    link.quietly(link.python_call(__name__, "_create_wanted()"))
    gdb.write(f"Device watchpoint {_all[-1].number}: {text}\n")
    breakpoints.send()
    return _all[-1]


class _Watch(gdb.Command):
    """Stop when the value of an expression changes.
    Usage: watch [-location] EXPRESSION [if CONDITION]

    For global or shared memory, the place that the expression names now is watched, and the
    thread of a kernel that changes it gets the focus. Any other watchpoint is GDB's own."""

    def __init__(self) -> None:
        super().__init__("watch", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        parts = re.fullmatch(r"(-l(?:ocation)?\s+)?(.*?)(?:\s+if\b\s*(.*))?", argument.strip())
        is_location, text, guard = parts.groups() if parts else (None, argument, None)
        try:
            if _watch_on_device(text, guard):
                return
            if is_location:
                value = gdb.parse_and_eval(text)
                if value.address is None:
                    raise gdb.GdbError("Attempt to take address of value not located in memory.")
                text = f"*({value.type.pointer()}) {int(value.address):#x}"
            gdb.Breakpoint(f"{text} if {guard}" if guard else text, gdb.BP_WATCHPOINT)
        except (gdb.error, RuntimeError) as error:
            raise gdb.GdbError(str(error)) from None


def take_over() -> None:
    """Editors, `rwatch` and `awatch` make GDB's own, which would stop inside the device."""
    while _made_by_gdb:
        own, value, place = _made_by_gdb.pop()
        if not own.is_valid():
            continue
        number, text, guard, kind = own.number, own.expression, own.condition, own.type
        own.delete()
        if kind in (gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT) or not place:
            gdb.write(
                f"Watchpoint {number} is deleted: on the device, only writes of up to "
                f"{_LARGEST} bytes of global or shared memory can be watched.\n"
            )
            continue
        _wanted[:] = [text, value, guard, place]
        link.quietly(link.python_call(__name__, "_create_wanted()"))
        gdb.write(f"Watchpoint {number} is now device watchpoint {_all[-1].number}.\n")


_made_by_gdb: List[Any] = []


def _note_created(breakpoint: Any) -> None:
    if not breakpoint.expression or not gdb.selected_inferior().pid:
        return
    try:
        value = gdb.parse_and_eval(re.sub(r"^-location ", "", breakpoint.expression))
        place = _place_on_device(value)
        if place:
            _made_by_gdb.append((breakpoint, value, value.type.sizeof <= _LARGEST and place))
    except gdb.GdbError:
        _made_by_gdb.append((breakpoint, None, None))
    except gdb.error:
        pass


def forget(has_exited: bool) -> None:
    """Deletes those whose memory has gone."""
    is_running = link.word("running") and not has_exited
    for each in list(existing()):
        if has_exited or (each.launch and not (is_running and each.launch == link.word("launch"))):
            gdb.write(f"Device watchpoint {each.number} is deleted, since its memory has gone.\n")
            each.delete()


def install() -> None:
    _Watch()
    breakpoints.more_orders.append(_orders)
    gdb.events.breakpoint_created.connect(_note_created)
