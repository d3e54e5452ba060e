"""A host frame finds a device variable's unused stand-in first. Fills that, or says why not."""

import collections
import contextlib
import re
from typing import Any, Dict, List, Optional, Set, Tuple

import gdb

from . import link

_LARGEST = 1 << 20
# In the host's code, nvcc gives an anonymous namespace a name, which demangling would hide.
_ANONYMOUS, _DISGUISE = "_GLOBAL__N_", "_GLOBAL__n_"

_names: Dict[int, str] = {}
_stand_ins: Dict[str, List[Any]] = {}
_warned: Set[str] = set()
_unavailable: List[Tuple[range, str]] = []
_managed: Set[int] = set()


def _find_stand_ins(name: str) -> List[Any]:
    if name.startswith("_Z"):
        name = link.quietly(f"demangle -l c++ -- {name.replace(_ANONYMOUS, _DISGUISE)}")
        name = re.sub(r"^_INTERNAL_\w+::", "", name.strip()).replace(_DISGUISE, _ANONYMOUS)
    return [
        symbol
        for symbol in [*gdb.lookup_static_symbols(name), gdb.lookup_global_symbol(name)]
        if symbol and symbol.is_variable and not link.is_shadow_object(symbol.symtab.objfile)
    ]


def _source_name(symbol: Any) -> str:
    return re.sub(_ANONYMOUS + r"\w+::", "", symbol.name)


def _warn_once(text: str) -> None:
    if text not in _warned:
        _warned.add(text)
        gdb.write(f"warning: {text}\n")


def _withhold(symbols: List[Any], reason: str) -> None:
    name = _source_name(symbols[0])
    for symbol in symbols:
        start = int(symbol.value().address)
        _unavailable.append((range(start, start + symbol.type.sizeof), name))
    # A printer sees only results, so not an operand as in `large[5] + 1`.
    _warn_once(
        f"The device variable `{name}` {reason}, so it is not available in host frames, where "
        "expressions take it for zero. Print it in a kernel's frame."
    )


def _fill(address: int, data: bytes) -> None:
    if data != link.read_memory(address, len(data)):
        gdb.selected_inferior().write_memory(address, data)


def _mirror(symbols: List[Any], allocations: List[link.Allocation]) -> None:
    symbol, allocation = symbols[0], allocations[0]
    address = int(symbol.value().address)
    if len(symbols) > 1 or len(allocations) > 1:
        _withhold(symbols, "shares its name with another file's variable")
    elif allocation.is_host_visible and symbol.type.code == gdb.TYPE_CODE_PTR:
        # The program itself sets this pointer, but only when its host code first uses it.
        _fill(address, allocation.start.to_bytes(8, "little"))
        _managed.add(address)
        name = _source_name(symbol)
        _warn_once(f"In a host frame's expressions, write the managed `{name}` as `(*{name})`.")
    elif allocation.size > _LARGEST:
        _withhold(symbols, f"is over {_LARGEST >> 20} MiB")
    elif symbol.type.sizeof == allocation.size:
        _fill(address, link.read_memory(allocation.start, allocation.size))


def refresh() -> None:
    by_name: Dict[str, List[link.Allocation]] = collections.defaultdict(list)
    for allocation in link.allocations():
        if allocation.name:
            if allocation.start not in _names:
                _names[allocation.start] = link.string_at(allocation.name)
            by_name[_names[allocation.start]].append(allocation)
    changed = link.word("changed_launch")
    _unavailable.clear()
    _managed.clear()
    for name, allocations in by_name.items():
        with contextlib.suppress(gdb.error):
            if name not in _stand_ins:
                _stand_ins[name] = []
                _stand_ins[name] = _find_stand_ins(name)
            if _stand_ins[name]:
                _mirror(_stand_ins[name], allocations)
    link.set_word("changed_launch", changed)


class _Printer:
    def __init__(self, shown: Any) -> None:
        self._shown = shown

    def to_string(self) -> Any:
        return self._shown


def _find_printer(value: Any) -> Optional[_Printer]:
    if not (_unavailable or _managed) or value.address is None:
        return None
    address = int(value.address)
    if address in _managed and value.type.code == gdb.TYPE_CODE_PTR:
        return _Printer(value.dereference())
    for addresses, name in _unavailable:
        if address in addresses:
            return _Printer(f"<unavailable: print `{name}` in a kernel's frame>")
    return None


def install() -> None:
    def forget(event: Any) -> None:
        _names.clear()
        _stand_ins.clear()

    def note_exit(event: Any) -> None:
        forget(event)
        _unavailable.clear()
        _managed.clear()
        _warned.clear()

    gdb.events.new_objfile.connect(forget)
    gdb.events.exited.connect(note_exit)
    gdb.pretty_printers.insert(0, _find_printer)
