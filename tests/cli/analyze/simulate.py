"""Writes the torch.profiler traces of simulated jobs, in which every time is known.

Usage: simulate.py SCENARIO[:NAME=VALUE...]...

Each gives SCENARIO.json, or with ranks SCENARIO0.json and so on.
"""

import json
import random
import sys
from contextlib import contextmanager, nullcontext

PID, AUTOGRAD = 100, 101
CALL = 5  # All times are microseconds.
STEPS = 12
SECOND_GPU = 100  # Its first stream.


class Rank:
    """A host that launches, and a GPU whose streams each run their work in order."""

    def __init__(self, rank=None, clock=0):
        self.rank, self.clock = rank, 1_000_000 + clock
        self.events, self.now, self.free_at, self.thread = [], 0, {}, PID

    def add(self, category, name, start, length, pid, tid, **arguments):
        times = {"ts": self.clock + start, "dur": length}
        place = {"pid": pid, "tid": tid}
        self.events.append(
            {"ph": "X", "cat": category, "name": name, **place, **times, "args": arguments}
        )

    @contextmanager
    def range(self, name):
        start = self.now
        yield
        self.add("user_annotation", name, start, self.now - start, PID, self.thread)

    @contextmanager
    def on_autograd_thread(self):
        self.thread = AUTOGRAD
        yield
        self.thread = PID

    def work(self, length):
        self.now += length

    def call(self, name, length=CALL):
        number = len(self.events) + 1
        self.add("cuda_runtime", name, self.now, length, PID, self.thread, correlation=number)
        self.now += length
        return number

    def ready(self, stream=7):
        return max(self.now + CALL, self.free_at.get(stream, 0))

    def run(self, category, name, start, length, number, stream, **arguments):
        device = stream // SECOND_GPU
        arguments |= {"device": device, "stream": stream, "correlation": number}
        self.add(category, name, start, length, device, stream, **arguments)
        self.free_at[stream] = start + length

    def kernel(self, name, length, stream=7, after=0):
        start = max(self.ready(stream), after)
        self.run("kernel", name, start, length, self.call("cudaLaunchKernel"), stream)

    def wait(self, name="cudaStreamSynchronize", length=CALL):
        self.call(name, max(self.now, *self.free_at.values(), 0) - self.now + length)

    def copy(self, route, size, length, stream=7):
        start = self.ready(stream)
        blocks = "Pageable" in route
        number = self.call("cudaMemcpyAsync", start + length - self.now + 2 if blocks else CALL)
        self.run("gpu_memcpy", f"Memcpy {route}", start, length, number, stream, bytes=size)

    def item(self):
        self.copy("DtoH (Device -> Pageable)", 4, 2)
        self.wait()

    def save(self, name):
        facts = {} if self.rank is None else {"distributedInfo": {"rank": self.rank}}
        with open(f"{name}.json", "w") as out:
            out.write(
                json.dumps(
                    {
                        **facts,
                        "deviceProperties": [{"id": 0, "name": "Simulated"}],
                        "traceEvents": self.events,
                    }
                )
            )


def passes(job, marks=True, gemm=1000, after_layer=lambda: None):
    """20 ms of compute, launched in 0.1 ms."""
    with job.range("forward") if marks else nullcontext():
        job.kernel("embed", 1000)
        for _ in range(7):
            job.kernel("gemm", gemm)
            after_layer()
    with job.range("backward") if marks else nullcontext(), job.on_autograd_thread():
        for _ in range(10):
            job.kernel("gemm_backward", 1000)
    with job.range("optimizer") if marks else nullcontext():
        job.kernel("adam", 2000)


def train(before=lambda job, step: None, steps=STEPS, waits=True, **keywords):
    job = Rank()
    for step in range(steps):
        with job.range(f"step {step + 100}"):
            job.work(0 if step else 90_000)
            before(job, step)
            passes(job, **keywords)
            if waits:
                job.item()
    return [job]


def in_range(name, length, when=lambda step: True):
    def pause(job, step):
        with job.range(name):
            job.work(length if when(step) else 0)

    return pause


def healthy(seed=0, jitter=0, gemm=1000):
    chance = random.Random(seed)
    return train(lambda job, _: job.kernel("vary", 1 + chance.randint(0, jitter)), gemm=gemm)


def running_ahead():
    return train(waits=False)


def starved():
    return train(in_range("data", 8000))


def hidden_loader():
    """It loads while the GPU works through the step before."""
    return train(in_range("data", 8000), waits=False)


def loader_between_steps():
    job = Rank()
    for _ in range(STEPS):
        in_range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 8000)(job, 0)
        with job.range("train_step"):
            passes(job)
            job.item()
    return [job]


def stalling_loader():
    return train(in_range("data", 40_000, lambda step: step % 8 == 7), steps=33)


def unmarked():
    job = Rank()
    for _ in range(50):
        job.kernel("initialise", 100)
    for step in range(STEPS):
        job.work(8000)
        job.copy("HtoD (Pinned -> Device)", 1 << 20, 50)
        passes(job, marks=False)
        if step % 3 == 0:
            job.kernel("log", 10)
        job.item()
    return [job]


def marked_layers():
    job = Rank()
    for _ in range(STEPS):
        job.kernel("embed", 1000)
        for _ in range(8):
            with job.range("attention"):
                job.kernel("attend", 500)
        for _ in range(10):
            job.kernel("gemm_backward", 1000)
        job.kernel("adam", 2000)
    return [job]


def accumulating(marks=1, stall=-1):
    """Every eighth step also runs the optimizer, for 12 ms."""
    job = Rank()
    for step in range(48):
        with job.range(f"ProfilerStep#{step}") if marks else nullcontext():
            for _ in range(10):
                job.kernel("gemm", 1000)
            with job.range("Optimizer.step#Lion.step") if marks else nullcontext():
                for _ in range(6 if step % 8 == 7 else 0):
                    job.kernel("lion", 2000)
            job.wait()
            job.work(96_000 if step == stall else 0)
    return [job]


def two_gpus(second=20_000):
    """The second waits for the first."""
    job = Rank()
    for _ in range(STEPS):
        with job.range("step"):
            job.kernel("first", 10_000)
            job.kernel("second", second, SECOND_GPU, after=job.free_at[7])
            job.wait()
    return [job]


def tiny():
    def rows(job, _):
        with job.range("rows"):
            for _ in range(400):
                job.work(10)
                job.kernel("scale", 2)

    return train(rows, steps=6)


def sparse():
    def spaced(job, _):
        for _ in range(60):
            job.work(300)
            job.kernel("medium", 50)

    return train(spaced)


def syncing():
    def check(job, _):
        with job.range("check"):
            for _ in range(20):
                job.kernel("norm", 300)
                job.item()
                job.work(100)

    return train(check)


def pageable():
    return train(lambda job, _: job.copy("HtoD (Pageable -> Device)", 50 << 20, 5000))


def pinned(stream=7, waits=0):
    def upload(job, _):
        job.copy("HtoD (Pinned -> Device)", 50 << 20, 5000, stream)
        if waits:
            job.wait()

    return train(upload)


def churning():
    def reallocate(job, _):
        for _ in range(4):
            job.wait("cudaFree", 400)
            job.call("cudaMalloc", 300)

    return train(reallocate)


def checkpoints():
    return train(in_range("checkpoint", 100_000, lambda step: step == 7))


def collecting():
    return train(in_range("gc", 6000))


def compiling():
    return train(in_range("_compile.compile_inner (dynamo_timed)", 6000))


def compiling_unmarked():
    def compile_anew(job, step):
        if step == 6:
            job.work(500_000)
            job.call("cuModuleLoad", 100)

    return train(compile_anew)


def logging():
    return train(in_range('<b>log</b> "a"\n\x1b[31m', 6000))


def shared():
    return train(lambda job, _: job.kernel("late", 10, after=job.now + 6000))


def no_steps():
    job = Rank()
    job.kernel("first", 10_000)
    job.work(610_000)
    job.kernel("second", 10_000)
    job.work(40_000)
    job.kernel("third", 250_000)
    return [job]


def two_streams():
    """The critical path takes the longer branch, and leaves out the kernel beside it."""
    job = Rank()
    for _ in range(STEPS):
        with job.range("step"):
            in_range("prepare", 2000)(job, 0)
            with job.range("short"):
                job.kernel("short_branch", 3000, stream=8)
            with job.range("long"):
                job.kernel("long_branch", 9000)
            with job.range("join"):
                job.kernel("join", 1000, stream=8, after=job.free_at[7])
            job.wait()
    return [job]


def ranks(count=4, late=-1, slow=-1, skips=-1, transfer=300, overlaps=0, last_wait=0):
    jobs = [Rank(rank, clock=rank * 123_457) for rank in range(count)]
    for step in range(STEPS):
        starts = [job.now for job in jobs]
        is_last = step == STEPS - 1
        for job in jobs:
            in_range("data", 5000 if job.rank == late else 0)(job, step)
            job.work(last_wait if is_last and job.rank == count - 1 else 0)
            passes(job, gemm=1600 if job.rank == slow else 1000)
        stream, lead = (8, transfer) if overlaps else (7, 0)
        entering = [job for job in jobs if not (is_last and job.rank == skips)]
        end = max(job.ready() - lead for job in entering) + transfer
        end += 600_000_000 if len(entering) < count else 0
        for job, start in zip(jobs, starts, strict=True):
            if job in entering:
                begin = job.ready() - lead
                job.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", end - begin, stream, begin)
                job.wait()
                job.add("user_annotation", f"ProfilerStep#{step}", start, job.now - start, PID, PID)
            else:
                in_range("save", 1000)(job, step)
    return jobs


def replicas():
    jobs = [train(gemm=1600 if rank == 1 else 1000)[0] for rank in range(3)]
    for rank, job in enumerate(jobs):
        job.rank = rank
    return jobs


for word in sys.argv[1:]:
    name, *settings = word.split(":")
    made = globals()[name](**{key: int(value) for key, value in (s.split("=") for s in settings)})
    for index, made_job in enumerate(made):
        made_job.save(f"{name}{index}" if len(made) > 1 else name)
