"""One of two NCCL ranks on one GPU, of which rank 1 is late. An argument names a trace to write."""

import contextlib
import os
import sys
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own.
os.environ |= {"NCCL_HOSTID": f"host{rank}", "NCCL_SOCKET_IFNAME": "lo"}
os.environ |= {"NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket"}
store = dist.FileStore(os.environ["STORE"], 2)
dist.init_process_group("nccl", store=store, rank=rank, world_size=2)
values = torch.ones(512, 512, device="cuda")
gathered = torch.empty(2, 512, device="cuda")
dist.all_reduce(values @ values)
torch.cuda.synchronize()

trace = sys.argv[1] if sys.argv[1:] else None
schedule = torch.profiler.schedule(wait=0, warmup=1, active=100)
profiler = torch.profiler.profile(schedule=schedule, profile_memory=True, record_shapes=True)
with profiler if trace else contextlib.nullcontext():
    for _ in range(20):
        with torch.cuda.nvtx.range("step"):
            time.sleep(0.05 * rank)
            dist.all_reduce(values @ values)
            dist.all_gather_into_tensor(gathered, values[:1])
            torch.cuda.synchronize()
        if trace:
            profiler.step()
if trace:
    profiler.export_chrome_trace(trace)
dist.destroy_process_group()
