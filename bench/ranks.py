"""Writes the torch.profiler traces of a simulated job, whose faults and clocks are known."""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

US = 1000
MS = 1000 * US
EPOCH_NS = 1_750_000_000 * 10**9
GPUS_PER_HOST = 8
# The lengths of a layer's kernels. A collective follows each layer.
LAYER = {"gemm": 3 * MS, "softmax": 1 * MS}
LAYERS = 3


@dataclass
class Job:
    ranks: int = 4
    steps: int = 10
    seed: int = 1
    straggler: int = -1  # Waits 3 ms for its data in each step.
    slow_gpu: int = -1  # Its kernels take 30% longer.
    skew_ms: int = 500  # A rank's clock is off by up to this,
    drift_ppm: int = 0  # and runs up to this much too fast or slow.
    end_jitter_us: int = 5  # The ends of one collective are this far from its true end.
    numbered: int = 1  # 0 leaves out the group and the sequence, as old PyTorch does.
    stagger: int = 0  # A rank's trace lacks its first (rank * stagger) % 4 steps.

    def spans(self) -> Iterator[tuple[int, int, str, str, float, float, dict[str, object]]]:
        """Gives (rank, step, category, name, start, end, arguments), in true time."""
        chance = random.Random(self.seed)
        everyone = range(self.ranks)
        now = 0.0
        for step in range(self.steps):
            began = now
            ready = [now + 100 * US + (3 * MS if r == self.straggler else 0) for r in everyone]
            for rank in everyone:
                loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
                yield rank, step, "user_annotation", loader, now + US, ready[rank] - 50 * US, {}
            launched = [time - 40 * US for time in ready]
            for layer in range(LAYERS):
                work: list[tuple[int, str, float, float, dict[str, object]]] = []
                for rank in everyone:
                    for name, length in LAYER.items():
                        scale = chance.gauss(1, 0.01) * (1.3 if rank == self.slow_gpu else 1)
                        work.append((rank, name, ready[rank], ready[rank] + length * scale, {}))
                        ready[rank] += length * scale + 2 * US
                now = max(ready) + chance.uniform(900, 1100) * US
                said: dict[str, object] = {"Collective name": "allreduce", "dtype": "Float"}
                said |= {"In msg nelems": 1 << 20, "Out msg nelems": 1 << 20}
                if self.numbered:
                    said |= {"Process Group Name": "0", "Group size": self.ranks}
                    said |= {"Seq": step * LAYERS + layer}
                for rank in everyone:
                    end = now + chance.uniform(-1, 1) * self.end_jitter_us * US
                    work.append((rank, "ncclDevKernel_AllReduce_Sum_f32", ready[rank], end, said))
                    ready[rank] = end + 2 * US
                for rank, name, start, end, more in work:
                    link: dict[str, object] = {"correlation": round(launched[rank] / US)}
                    call = launched[rank], launched[rank] + 5 * US
                    yield rank, step, "cuda_runtime", "cudaLaunchKernel", *call, link
                    yield rank, step, "kernel", name, start, end, {**link, **more, "stream": 7}
                    launched[rank] += 10 * US
            now = max(ready)
            for rank in everyone:
                wait = launched[rank], now - US
                yield rank, step, "cuda_runtime", "cudaDeviceSynchronize", *wait, {}
                yield rank, step, "user_annotation", f"ProfilerStep#{step}", began, now, {}

    def write(self, folder: Path) -> None:
        """Every rank has pid 7 and device 0, as in containers."""
        events: list[list[str]] = [[] for _ in range(self.ranks)]
        chance = random.Random(-self.seed - 1)
        skews = [10**10 + chance.uniform(-1, 1) * self.skew_ms * MS for _ in events]
        rates = [1 + chance.uniform(-1, 1) * self.drift_ppm / 1e6 for _ in events]
        for rank, step, category, name, start, end, arguments in self.spans():
            if step < rank * self.stagger % 4:
                continue
            first, last = (round(skews[rank] + time * rates[rank]) for time in (start, end))
            pid = 0 if category == "kernel" else 7
            event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": 7}
            times = {"ts": first / US, "dur": (last - first) / US, "args": arguments}
            events[rank].append(json.dumps(event | times))
        folder.mkdir(parents=True, exist_ok=True)
        for rank, own in enumerate(events):
            facts = {
                "distributedInfo": {"rank": rank, "world_size": self.ranks},
                "host_name": f"node{rank // GPUS_PER_HOST}",
                "baseTimeNanoseconds": EPOCH_NS,
                "deviceProperties": [{"id": 0, "name": "Simulated GPU"}],
            }
            text = json.dumps(facts)[:-1] + ', "traceEvents": [\n' + ",\n".join(own) + "]}\n"
            (folder / f"rank{rank}.json").write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for setting in fields(Job):
        parser.add_argument(
            "--" + setting.name.replace("_", "-"), type=int, default=setting.default
        )
    settings = vars(parser.parse_args())
    destination = settings.pop("folder")
    Job(**settings).write(destination)
