"""For ppu-gdb to source: compares what it shows at each check of a random_program.py with what the
program's twin stores there. With $pokes set, it also changes a variable now and then.
"""

import re

import gdb

CHECKS, VARIABLES, THREADS = 1500, 64, 4
shown = []
pokes = gdb.convenience_variable("pokes") is not None


class Check(gdb.Breakpoint):
    def __init__(self, line, names):
        super().__init__(f"{source}:{line}")
        self.line, self.names = line, names

    def stop(self):
        thread = int(gdb.parse_and_eval("threadIdx.x"))
        number = int(gdb.parse_and_eval(f"passed[0][{thread}]"))
        if number >= CHECKS // 4:
            return False
        settable = []
        for name in self.names:
            symbol = gdb.lookup_symbol(name.rstrip("!"))[0]
            value = symbol.value(gdb.selected_frame()) if symbol and symbol.needs_frame else None
            is_known = value is not None and not value.is_optimized_out
            reading = (
                (float(value) if value.type.code == gdb.TYPE_CODE_FLT else int(value))
                if is_known
                else None
            )
            shown.append((self.line, thread, number, int(name.strip("v!")), reading))
            settable += [name.strip("v!")] * (
                is_known and "!" in name and value.address is not None
            )
        if pokes and settable and (number + thread) % 5 == 0:
            chosen = settable[number % len(settable)]
            gdb.parse_and_eval(f"v{chosen} = 11")
            gdb.parse_and_eval(f"poked[{thread}][{number}] = {chosen}")
        return False


source = gdb.lookup_global_symbol("main").symtab.fullname()
with open(source) as file:
    for number, text in enumerate(file, 1):
        if found := re.search("// @check (.*)", text):
            Check(number, found.group(1).split())
gdb.execute("break finished")
gdb.execute("run")
stored, results = (gdb.selected_frame().read_var(name) for name in ("all", "sums"))
wrong = 0
for line, thread, number, variable, reading in shown:
    truth = float(stored[(thread * CHECKS + number) * VARIABLES + variable])
    if reading is not None and float(reading) != truth:
        wrong += 1
        print(f"WRONG at line {line} in thread {thread}: v{variable} is {truth}, not {reading}")
wrong += sum(int(results[thread]) != int(results[THREADS + thread]) for thread in range(THREADS))
missing = sum(reading is None for *_, reading in shown)
print(f"VALUES: {len(shown) - missing} compared, {missing} unavailable, {wrong} wrong")
