"""For ppu-gdb to source, stopped at the start of `basics`, with $line and $end set.

The device must offer GDB just the threads in which GDB itself finds a condition true, or more where
it cannot tell.
"""

import gdb

EXACT = [
    "threadIdx.x == 37 && blockIdx.x == 1",
    "i == 100 || i == 3",
    "i % 29 == 1 && x > 9",
    "i - 5 < 0",
    "threadIdx.x - 5 < 2",
    "(i >> 4) * 3 + (i & 15) == 46 && !(i ^ 241)",
    "pair.x / 4 >= 63.25f",
    "pair.x * 0.1 < 0.2 && pair.y == scales[0]",
    "local[0] == 7 || tile[i % 64] == i",
    "-moved.weights[1] == -3 && point.tag + counter == i",
    "spare[threadIdx.x] < 0 && *out == 0 && ~i == -10 && blockDim.x == 64",
    '$ppu_reg("%r1") == 77',
]
PARTIAL = {"i < 6 && (char) i == 2": range(6), "i < 3 && half > 9": range(3)}


class Probe(gdb.Breakpoint):
    def stop(self):
        thread = int(gdb.parse_and_eval("blockIdx.x * 64 + threadIdx.x"))
        offered.add(thread)
        for condition in [] if self.condition else EXACT:
            if gdb.parse_and_eval(condition):
                truths[condition].add(thread)
        return False


def run_launch(condition):
    offered.clear()
    probe = Probe(f"cases.cu:{gdb.convenience_variable('line')}")
    probe.condition = condition
    probe.ignore_count = 1000
    end = gdb.Breakpoint(f"cases.cu:{gdb.convenience_variable('end')}", temporary=True)
    end.condition = "i == 255"
    gdb.execute("continue", to_string=True)
    probe.delete()
    found = set(offered)
    gdb.execute("reverse-continue", to_string=True)
    return found


offered, truths = set(), {condition: set() for condition in EXACT}
assert len(run_launch(None)) == 256
for condition, truth in truths.items():
    assert 0 < len(truth) < 20, condition
    assert run_launch(condition) == truth, condition
for condition, threads in PARTIAL.items():
    assert run_launch(condition) == set(threads), condition
print("CONDITIONS:", len(truths) + len(PARTIAL), "agree")
