"""Drives a command on a terminal of its own, and prints all that it wrote.

Usage: converse.py COMMAND... <SCRIPT

A line of the script is `> TEXT` to type, `^C`, `~` to let the program run for a moment, or
`? PATTERN` to wait for in what has come since.
"""

import os
import pty
import re
import select
import signal
import sys
import time

SECONDS = float(os.environ.get("PATIENCE", 60))

script = sys.stdin.read().splitlines()
child, terminal = pty.fork()
if not child:
    os.environ.update(TERM="xterm", LINES="40", COLUMNS="160")
    os.execvp(sys.argv[1], sys.argv[1:])


def converse():
    unread = ""
    for line in script:
        if line == "~":
            time.sleep(0.5)
            continue
        if not line.startswith("? "):
            # Nothing shows when GDB has handed the terminal to the program.
            time.sleep(0.5 * (line == "^C"))
            os.write(terminal, b"\x03" if line == "^C" else line[2:].encode() + b"\n")
            continue
        deadline = time.monotonic() + SECONDS
        while not (found := re.search(line[2:], unread)):
            if not select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
                sys.exit(f"\nnothing matched: {line[2:]}")
            text = os.read(terminal, 65536).decode(errors="replace")
            text = re.sub(r"\x1b(\[[0-9;?]*[A-Za-z]|[=>]|\(B)|\r", "", text)
            sys.stdout.write(text)
            unread += text
        unread = unread[found.end() :]


try:
    converse()
finally:
    os.kill(child, signal.SIGTERM)
    os.close(terminal)
    os.waitpid(child, 0)
