"""Prints a random CUDA program, for check_values.py.

Usage: random_program.py SEED FUNCTIONS

Each function comes twice. The one that is debugged only counts the checks that it passes. Its twin
runs afterwards, and at each check stores every variable that is in scope.
"""

import random
import sys

TYPES = ["int", "int", "int", "unsigned", "float", "long long", "short", "bool", "double", "char"]
KINDS = ["__noinline__", "__forceinline__", "template"]

PROLOGUE = """
enum { THREADS = 4, CHECKS = 1500, VARIABLES = 64 };
__managed__ int passed[2][THREADS];
__managed__ int poked[THREADS][CHECKS];
__managed__ double stored[THREADS][CHECKS][VARIABLES];
__managed__ int results[2][THREADS];
#define AT(copy) (passed[copy][threadIdx.x] % CHECKS)
#define STORE(n) stored[threadIdx.x][AT(1)][n] = v##n; POKE(n)
#define POKE(n) if (poked[threadIdx.x][AT(1)] == n) v##n = 11;
"""


class Function:
    def __init__(self, generator, callees):
        self.random = generator
        self.callees = callees
        self.lines = []
        self.count = 2

    def value(self, scope, depth=0):
        choice = self.random.random()
        if depth > 1 or choice < 0.25:
            return self.random.choice(list(scope))
        if choice < 0.35:
            return str(self.random.randrange(9))
        first, second = self.value(scope, depth + 1), self.value(scope, depth + 1)
        if choice < 0.6:
            return f"({self.test(scope)} ? {first} : {second})"
        if choice < 0.66 and self.callees and not depth:
            return f"{self.random.choice(self.callees)}({first}, {second})"
        return f"((int){first} {self.random.choice('+-^')} (int){second}) % 50"

    def test(self, scope):
        name, other = self.random.choice(list(scope)), self.random.choice(list(scope))
        plain = f"((int){name} + threadIdx.x) % {self.random.randrange(2, 4)}"
        return self.random.choice([plain, plain, f"{name} > {other}", f"{plain} && {other}"])

    def declare(self, scope, kind):
        self.count += 1
        scope[f"v{self.count}"] = kind
        return f"v{self.count}"

    def block(self, opening, outer, depth, in_loop, closing="}"):
        scope = dict(outer)
        self.lines += [opening, dict(scope)]
        for _ in range(self.random.randrange(1, 4) if depth else 6):
            self.statement(scope, depth + 1, in_loop)
            self.lines.append(dict(scope))
        self.lines.append(closing.replace("VALUE", self.value(scope, 1)))

    def statement(self, scope, depth, in_loop):
        choice = self.random.random() * (0.6 if depth > 2 else 1)
        free = [name for name, kind in scope.items() if kind != "counter"]
        name, other, test = self.random.choice(free), self.random.choice(free), self.test(scope)
        if choice < 0.17 and self.count < 60:
            kind, value = self.random.choice(TYPES), self.value(scope)
            self.lines.append(f"{kind} {self.declare(scope, kind)} = {value};")
        elif choice < 0.22 and name != other and scope[other] == "int":
            self.lines.append(f"{name} = {test} ? {other}++ : {name};")
        elif choice < 0.27:
            self.lines.append(f"{{ auto old = {name}; {name} = {other}; {other} = old; }}")
        elif choice < 0.32 and in_loop:
            self.lines.append(f"if ({test}) {self.random.choice(['break', 'continue'])};")
        elif choice < 0.6 or self.count >= 60:
            self.lines.append(f"{name} = {self.value(scope)};")
        elif choice < 0.8:
            self.block(f"if ({test}) {{", scope, depth, in_loop)
            if choice < 0.73:
                self.block("else {", scope, depth, in_loop)
        elif choice < 0.85:
            self.lines.append(f"switch (((int){name} + threadIdx.x) & 3) {{")
            for label in ("case 0", "case 1", "default"):
                self.block(f"{label}: {{", scope, 3, False, self.random.choice(["}", "} break;"]))
            self.lines.append("}")
        else:
            self.loop(dict(scope), depth)

    def loop(self, scope, depth):
        name = self.declare(scope, "counter")
        if self.random.random() < 0.6:
            self.block(f"for (int {name} = 0; {name} < 2; {name}++) {{", scope, depth, True)
        else:
            self.block(
                f"{{ int {name} = 0; do {{", scope, depth, True, f"}} while (++{name} < 2); }}"
            )


def render(line, copy):
    if isinstance(line, str):
        return line.replace("COPY", str(copy))
    if copy:
        return " ".join(f"STORE({name[1:]})" for name in line) + " passed[1][threadIdx.x]++;"
    names = [name + "!" * (kind == "int") for name, kind in line.items()]
    return f"passed[0][threadIdx.x]++; // @check {' '.join(names)}"


def main():
    generator = random.Random(int(sys.argv[1]))
    lines, callees = [], []
    for number in range(int(sys.argv[2])):
        kind = KINDS[number % len(KINDS)]
        head = "template <class T> __device__" if kind == "template" else f"__device__ {kind}"
        second = "T" if kind == "template" else "int"
        function = Function(generator, callees[:2])
        opening = f"{head} int f{number}_COPY(int v1, {second} v2) {{"
        function.block(opening, {"v1": "int", "v2": "int"}, 0, False, "return VALUE; }")
        lines += function.lines
        callees.append(f"f{number}_COPY" + "<int>" * (kind == "template"))
    kernel = Function(generator, callees[:2])
    calls = " + ".join(f"{callee}(v1 + threadIdx.x, v2)" for callee in callees)
    closing = f"results[COPY][threadIdx.x] = VALUE; results[COPY][threadIdx.x] += {calls}; }}"
    scope = {"v1": "int", "v2": "int"}
    kernel.block("__global__ void kernel_COPY(int v1, int v2) {", scope, 0, False, closing)
    print(PROLOGUE)
    for copy in (0, 1):
        print("\n".join(render(line, copy) for line in lines + kernel.lines))
    print("void finished(double *all, int *sums) {}")
    print("int main() { kernel_0<<<1, THREADS>>>(3, 4); kernel_1<<<1, THREADS>>>(3, 4);")
    print("cudaDeviceSynchronize(); finished(stored[0][0], results[0]); }")


main()
