"""Gives GDB the program's device code before it runs, so that breakpoints can be set in it."""

import os
from typing import Any, Set

import gdb

from . import link

_replaced: Set[str] = set()
_digests: Set[str] = set()
_loaded: Set[str] = set()


def _path(digest: str) -> str:
    return link.quote(os.path.join(link.FOLDER, f"{digest}.preview"))


def _load_all() -> None:
    for digest in _digests - _loaded:
        _loaded.add(digest)
        link.quietly(f"add-symbol-file {_path(digest)}")


def _unload(digest: str) -> None:
    if digest in _loaded:
        _loaded.remove(digest)
        link.quietly(f"remove-symbol-file {_path(digest)}")


def _note_object(event: Any) -> None:
    objfile = event.new_objfile
    if objfile.filename == gdb.current_progspace().filename and not objfile.owner:
        for digest in list(_loaded):
            _unload(digest)
        _digests.clear()
        _digests.update(link.run_helper("previews", objfile.filename, link.FOLDER).split())
        _load_all()
    elif link.is_shadow_object(objfile):
        symbol = objfile.lookup_static_symbol("ppu_module_digest")
        digest = f"{int(symbol.value()):016x}" if symbol else ""
        if digest and not objfile.filename.endswith(".preview"):
            _replaced.add(digest)
            _unload(digest)


def restore() -> None:
    """For once the program has gone. When GDB tells of its exit, no command works yet."""
    if gdb.selected_inferior().pid:
        return
    # GDB frees the shadows, but remembers the last line that it showed until any file is removed.
    if _replaced:
        _replaced.clear()
        link.quietly(f"add-symbol-file {_path('empty')}")
        link.quietly(f"remove-symbol-file {_path('empty')}")
    _load_all()


def install() -> None:
    gdb.events.new_objfile.connect(_note_object)
    gdb.events.before_prompt.connect(restore)
    for hook in ("hook-stop", "hookpost-kill"):
        link.add_hook(hook, link.python_call(__name__, "restore()"))
