"""What ppu-gdb has GDB run first."""


def _load_ppu() -> None:
    import importlib
    import os
    import sys

    # The installation may not be ours to write in.
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    try:
        importlib.import_module("ppu.extension").load()
    finally:
        del sys.path[0]
        sys.dont_write_bytecode = writes_no_bytecode


_load_ppu()
del _load_ppu
