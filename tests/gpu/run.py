"""Runs the GPU tests, or those whose names contain an argument, against build/dist."""

import importlib
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Skip


def attempt(test):
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        try:
            outcome, detail = "passed", test(Path(folder))
        except Skip as reason:
            outcome, detail = "skipped", reason
        except Exception:
            outcome, detail = "failed", traceback.format_exc(limit=-2)
    seconds = time.monotonic() - start
    print(f"{outcome}: {test.__name__} ({seconds:.1f} s) {detail or ''}", flush=True)
    return outcome


def chosen_tests(module):
    return [
        test
        for name, test in vars(module).items()
        if name.startswith("test_") and any(word in name for word in sys.argv[1:] or [""])
    ]


def main():
    alone, together = [], []
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        module = importlib.import_module(path.stem)
        # Tests that hang, kill or flood the GPU, or take its counters, must have it to themselves.
        (together if getattr(module, "SHARES_GPU", False) else alone).extend(chosen_tests(module))
    outcomes = Counter(map(attempt, alone))
    with ThreadPoolExecutor(8) as pool:
        outcomes.update(pool.map(attempt, together))
    print(", ".join(f"{outcomes[name]} {name}" for name in ("passed", "failed", "skipped")))
    return 1 if outcomes["failed"] or not outcomes["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
