"""Runs examples/train.py once for each fault named, with that fault planted in it.

Usage: planted.py SIZE:FAULT...

Each run is a window of its own, for `asys profile -c cudaProfilerApi --capture-range-end=repeat`.
"""

import sys
import time
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))
import train


def before_batch(action):
    make_batch = torch.randint

    def planted(*arguments):
        action()
        return make_batch(*arguments)

    return patch("torch.randint", planted)


def before_optimizer(action):
    return register_optimizer_step_pre_hook(
        lambda optimizer, *_: action(optimizer.param_groups[0]["params"])
    )


def healthy():
    return ExitStack()


def input_starvation():
    return before_batch(lambda: time.sleep(0.025))


def tiny_kernels():
    rows = torch.zeros(6000, 16, device="cuda").unbind()

    def decay_row_by_row(_):
        for row in rows:
            row.mul_(0.99)

    return before_optimizer(decay_row_by_row)


def needless_syncs():
    def check_gradients(parameters):
        for parameter in parameters:
            assert parameter.grad.max().item() < 1e9 and parameter.grad.min().item() > -1e9
            assert parameter.grad.norm().item() < 1e9

    return before_optimizer(check_gradients)


def pageable_copies():
    features = torch.ones(48 << 20)

    def upload(_):
        features.to("cuda")

    return before_optimizer(upload)


def allocator_churn():
    return before_optimizer(lambda _: torch.cuda.empty_cache())


def outlier_steps():
    steps = count(1)
    return before_optimizer(lambda _: time.sleep(0.3 if next(steps) % 9 == 0 else 0))


def start_window_at_first_batch():
    batches = count()
    return before_batch(lambda: next(batches) or torch.cuda.profiler.start())


def main():
    # Weights that are made on the GPU save a second in each run.
    nn.Linear = partial(nn.Linear, device="cuda")
    nn.Embedding = partial(nn.Embedding, device="cuda")
    for size, fault in [word.split(":") for word in sys.argv[1:]]:
        sys.argv[1:] = ["--size", size, "--warmup", "0", "--steps", "20"]
        with globals()[fault](), start_window_at_first_batch():
            train.main()
        torch.cuda.profiler.stop()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
