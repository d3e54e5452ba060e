"""Holds each process of a test's cluster to loopback, and logs any other address it tries."""

import os
import sys


def check_address(event, arguments):
    if event not in ("socket.bind", "socket.connect") or not isinstance(arguments[1], tuple):
        return
    if not arguments[1][0].startswith(("127.", "::1")):
        with open(os.path.join(os.environ["BATS_TEST_TMPDIR"], "addresses"), "a") as log:
            print(event, arguments[1], file=log)
        raise PermissionError(f"{arguments[1]} is not loopback")


sys.addaudithook(check_address)
