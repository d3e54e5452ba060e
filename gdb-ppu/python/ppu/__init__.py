"""ppu-gdb's Python API, for scripts that run inside it.

import ppu
ppu.set_focus(block=3, thread=(5, 1))
print(ppu.focus().lane, ppu.lanes("sum"))
"""

from .threads import Focus, focus, lanes, register, set_focus

__all__ = ["Focus", "focus", "lanes", "register", "set_focus"]
