"""Drives a real asight-ui window with real input, on an Xvfb display of its own.

    with Viewer("a.asysrep") as ui:
        ui.click("Timeline")
        ui.key("ctrl+f")
        ui.type("gemm")
        ui.find("Duration")

What is on the screen comes from `asight-ui --describe`: labels, entries, tooltips, the cells of
tables, and whatever a widget's own describer adds. Anything that GTK prints fails the test.
"""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import NamedTuple

PATIENCE = 30


class Item(NamedTuple):
    kind: str
    text: str
    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self):
        return self.x + self.width // 2, self.y + self.height // 2


class Viewer:
    def __init__(self, *arguments, size=(1440, 900), home=None, wait=True, environment=None):
        """Pass an earlier viewer's `home` to keep what it remembered."""
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name, "stderr")
        screen = "-fbdir", self.folder.name, "-screen", "0", f"{size[0]}x{size[1]}x24"
        self.xvfb = subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", *screen],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("XDG_", "WAYLAND_", "GTK_", "GDK_"))
        }
        self.environment = inherited | {
            "DISPLAY": ":" + self.xvfb.stdout.readline().strip(),
            "XDG_STATE_HOME": str(home or self.folder.name),
            "XDG_DATA_HOME": self.folder.name,
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "GSETTINGS_BACKEND": "memory",
            "GTK_A11Y": "none",
            **(environment or {}),
        }
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["asight-ui", "--describe", f"--size={size[0]}x{size[1]}", *map(str, arguments)],
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.wait = wait

    def __enter__(self):
        try:
            self.move((1, 1))
            self.items() if self.wait else self.look()
            self.focus()
        except BaseException:
            self.__exit__(*sys.exc_info())
            raise
        return self

    def __exit__(self, failure, *_):
        try:
            if failure:
                self.process.kill()
            self.process.stdin.close()
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.xvfb.terminate()
            self.xvfb.wait()
            complaints = self.log.read_text()
            print(complaints, end="", file=sys.stderr)
            self.folder.cleanup()
        assert failure or (status == 0 and not complaints), f"status {status}: {complaints}"

    def run(self, *command):
        return subprocess.run(
            list(map(str, command)), env=self.environment, check=True, stdout=subprocess.PIPE
        ).stdout

    def focus(self, title="Asight$"):
        """With no window manager, a window has to be given the keyboard."""
        self.run("xdotool", "search", "--sync", "--onlyvisible", "--name", title, "windowfocus")

    def look(self):
        """What is shown now, and whether work is still in hand."""
        self.process.stdin.write("?")
        self.process.stdin.flush()
        items = []
        while (line := self.process.stdout.readline()).startswith("["):
            items.append(Item(*json.loads(line)))
        assert line, "asight-ui ended"
        return items, line == "busy\n"

    def items(self, kind=None):
        """What is shown once the work in hand is done."""
        deadline = time.monotonic() + 2 * PATIENCE
        items, busy = self.look()
        while busy:
            assert time.monotonic() < deadline, "asight-ui stays busy"
            time.sleep(0.05)
            items, busy = self.look()
        return [item for item in items if kind in (None, item.kind)]

    def texts(self, kind=None):
        return [item.text for item in self.items(kind)]

    def matches(self, text, kind=None):
        """`text` is a whole text, or a compiled pattern to search for."""
        pattern = text if isinstance(text, re.Pattern) else re.compile(f"^{re.escape(text)}$")
        return [item for item in self.items(kind) if pattern.search(item.text)]

    def until(self, condition, what="a condition"):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited in vain for {what} in {self.texts()}"
            time.sleep(0.05)
        return result

    def find(self, text, kind=None):
        return self.until(lambda: self.matches(text, kind), repr(text))[0]

    def gone(self, text, kind=None):
        self.until(lambda: not self.matches(text, kind), f"{text!r} to go")

    def point(self, target):
        """A target is a point, an Item or a text."""
        if isinstance(target, (str, re.Pattern)):
            target = self.find(target)
        return target.centre if isinstance(target, Item) else target

    def move(self, target):
        self.run("xdotool", "mousemove", *self.point(target))

    def click(self, target, button=1, count=1):
        """Buttons 4 and 5 turn the wheel up and down."""
        self.move(target)
        self.run("xdotool", "click", "--repeat", count, "--delay", 20, button)

    def drag(self, start, end, button=1):
        (x, y), (to_x, to_y) = self.point(start), self.point(end)
        self.run("xdotool", "mousemove", x, y, "mousedown", button)
        for place in ((x + to_x) // 2, (y + to_y) // 2), (to_x, to_y):
            self.move(place)
            self.look()
        self.run("xdotool", "mouseup", button)

    def key(self, *keys):
        self.run("xdotool", "key", *keys)

    def type(self, text):
        self.run("xdotool", "type", "--", text.replace("\n", "\r"))

    def clipboard(self):
        """Waits for the first copy. Its toast could come and go unseen on a busy machine."""

        def read():
            command = ["xclip", "-out", "-selection", "clipboard"]
            return subprocess.run(
                command, env=self.environment, capture_output=True, check=False
            ).stdout

        return self.until(read, "a copy").decode()

    def screenshot(self, path):
        """Saves the whole screen as PNG, with its menus and tooltips."""
        self.look()
        screen = Path(self.folder.name, "Xvfb_screen0").read_bytes()
        width, height = struct.unpack_from(">II", screen, 16)
        pixels = screen[-4 * width * height :]
        rgb = bytearray(3 * width * height)
        rgb[0::3], rgb[1::3], rgb[2::3] = pixels[2::4], pixels[1::4], pixels[0::4]
        rows = b"".join(b"\0" + rgb[y * 3 * width : (y + 1) * 3 * width] for y in range(height))
        header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
        png = b"\x89PNG\r\n\x1a\n"
        for chunk in b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND":
            png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        Path(path).write_bytes(png)


def main(scenarios):
    """Runs the function that the command line names, with the arguments that follow."""
    scenarios[sys.argv[1]](*sys.argv[2:])
