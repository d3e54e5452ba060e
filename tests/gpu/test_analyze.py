"""Faults planted in examples/train.py, each of which `asys analyze` must rank first."""

import json
import sys
import tempfile
from functools import cache
from pathlib import Path

from harness import ASYS, ROOT, expect, run

FAULTS = [
    "input_starvation",
    "tiny_kernels",
    "needless_syncs",
    "pageable_copies",
    "allocator_churn",
    "outlier_steps",
]
RUNS = ["healthy", *FAULTS, "healthy"]


@cache
def recording():
    """One process records them all, as PyTorch is slow to start."""
    folder = tempfile.TemporaryDirectory()
    windows = ["-c", "cudaProfilerApi", "--capture-range-end=repeat", "--kill", "none"]
    program = [sys.executable, ROOT / "tests/gpu/planted.py", *[f"large:{name}" for name in RUNS]]
    run(folder.name, ASYS, "profile", "-o", "r", *windows, *program)
    return folder


def report(position):
    return Path(recording().name, f"r.{position + 1}.asysrep")


def answer(folder, *arguments, status=0):
    return json.loads(run(folder, ASYS, *arguments, status=status).stdout)


def expect_first(folder, fault, place):
    findings = answer(folder, "analyze", "-f", "json", report(RUNS.index(fault)))["findings"]
    expect([(found["rule"], found["range"]) for found in findings[:1]], [(fault, place)])
    return ", ".join(f"{found['rule']} {found['share']:.1%}" for found in findings)


def test_analyze_finds_nothing_in_healthy_training(folder):
    expect(answer(folder, "analyze", "-f", "json", report(0))["findings"], [])


def test_analyze_ranks_a_slow_loader_first(folder):
    return expect_first(folder, "input_starvation", "data")


def test_analyze_ranks_a_loop_over_rows_first(folder):
    return expect_first(folder, "tiny_kernels", "optimizer")


def test_analyze_ranks_reading_each_gradient_first(folder):
    return expect_first(folder, "needless_syncs", "optimizer")


def test_analyze_ranks_a_pageable_upload_first(folder):
    return expect_first(folder, "pageable_copies", "optimizer")


def test_analyze_ranks_emptying_the_cache_first(folder):
    return expect_first(folder, "allocator_churn", "optimizer")


def test_analyze_ranks_rare_pauses_first(folder):
    return expect_first(folder, "outlier_steps", "optimizer")


def test_compare_fails_the_slow_loader_and_passes_a_second_healthy_run(folder):
    compare = ["compare", "-f", "json", "--fail-if", "step>+0%", report(0)]
    slower = answer(folder, *compare, report(RUNS.index("input_starvation")), status=3)
    expect((slower["cause"], slower["ranges"][0]["name"]), ("data_loading", "data"))
    same = answer(folder, *compare, report(len(RUNS) - 1))
    expect(same["verdict"], "within_noise")
    return f"healthy runs differ by {same['step']['change_ns'] / same['step']['old_ns']:+.2%}"
