"""Copies each device variable into the host's unused stand-in, which a host frame finds first."""

import collections
import contextlib
from typing import Any, Dict, List, Optional

import gdb

from . import link

_LARGEST = 1 << 20

_names: Dict[int, str] = {}
_stand_ins: Dict[str, Any] = {}


def _find_stand_in(name: str) -> Optional[Any]:
    if name.startswith("_Z"):
        name = link.quietly(f"demangle -l c++ -- {name}").strip()
    found = [
        symbol
        for symbol in gdb.lookup_static_symbols(name)
        if symbol.is_variable and not link.is_shadow_object(symbol.symtab.objfile)
    ]
    return found[0].value() if len(found) == 1 else None


def refresh() -> None:
    by_name: Dict[str, List[link.Allocation]] = collections.defaultdict(list)
    for allocation in link.allocations():
        if allocation.name and not allocation.is_host_visible and allocation.size <= _LARGEST:
            if allocation.start not in _names:
                _names[allocation.start] = link.string_at(allocation.name)
            by_name[_names[allocation.start]].append(allocation)
    changed = link.word("changed_launch")
    for name, (allocation, *others) in by_name.items():
        with contextlib.suppress(gdb.error):
            if name not in _stand_ins:
                _stand_ins[name] = None
                _stand_ins[name] = _find_stand_in(name)
            stand_in = _stand_ins[name]
            if others or stand_in is None or stand_in.type.sizeof != allocation.size:
                continue
            now, address = (
                link.read_memory(allocation.start, allocation.size),
                int(stand_in.address),
            )
            if now != link.read_memory(address, allocation.size):
                gdb.selected_inferior().write_memory(address, now)
    link.set_word("changed_launch", changed)


def install() -> None:
    def forget(event: Any) -> None:
        _names.clear()
        _stand_ins.clear()

    gdb.events.new_objfile.connect(forget)
    gdb.events.exited.connect(forget)
