"""The differential test of PTX instructions, on the GPU itself."""

import os
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, DIST, ROOT, Skip, run

SHARES_GPU = True
PARTS = 4
# The machine may have no GLib of its own.
LIBRARIES = f"{DIST}/lib/asight/bundled:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")


def test_instructions_match_the_routines_and_the_kept_answers(folder):
    query = run(folder, "nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "-i", 0)
    if query.stdout.strip() != "9.0":
        raise Skip("the kept answers are those of compute capability 9.0")

    # The driver compiles one module at a time in a process. Only seed 0 has kept answers.
    def run_part(job):
        seed, part = divmod(job, PARTS)
        program = [BUILD / "tests" / "isa" / "differential", "--folder", ROOT / "tests" / "isa"]
        options = ["--seed", seed, "--parts", PARTS, "--part", part]
        # The harness shows stderr on a failure.
        command = ["sh", "-c", 'exec "$@" >&2', "sh", *program, *options]
        result = run(folder, *command, LD_LIBRARY_PATH=LIBRARIES)
        return int(result.stderr.split()[-4])

    with ThreadPoolExecutor(8) as pool:
        return f"{sum(pool.map(run_part, range(4 * PARTS)))} cases"
