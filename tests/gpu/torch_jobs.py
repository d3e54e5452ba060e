"""PyTorch programs for the GPU tests. The first argument chooses one."""

import multiprocessing
import os
import subprocess
import sys
import time

import torch
import torch.distributed as dist
from torch.cuda import nvtx


def launch(count):
    values = torch.empty(1024, device="cuda")
    for _ in range(count):
        values.sin_()
    torch.cuda.synchronize()


def workers():
    counts = {"fork": 100, "spawn": 200, "forkserver": 300}
    processes = [
        multiprocessing.get_context(method).Process(target=launch, args=(count,))
        for method, count in counts.items()
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        with nvtx.range("load"):
            return torch.full((8,), index / 64), torch.tensor([(index / 64) ** 2])


def loader():
    torch.manual_seed(0)
    model = torch.nn.Linear(8, 1).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = torch.utils.data.DataLoader(Squares(), batch_size=4, num_workers=8, pin_memory=True)
    for _ in range(20):
        for inputs, targets in batches:
            loss = torch.nn.functional.mse_loss(model(inputs.cuda()), targets.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(f"loss={loss.item():.8f}")


def graphed():
    weights = torch.randn(64, 64, device="cuda", requires_grad=True)

    def step():
        with nvtx.range("forward"):
            loss = weights.sin().sum()
        with nvtx.range("backward"):
            loss.backward()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    torch.cuda.profiler.start()
    for _ in range(100):
        graph.replay()
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()


def eager_and_graphed():
    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 64) for _ in range(4)]
    model = torch.nn.Sequential(*layers, torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
    inputs = torch.randn(32, 64, device="cuda")

    def step():
        return torch.autograd.grad(model(inputs).square().sum(), layers[0].weight)[0].clone()

    with torch.cuda.stream(torch.cuda.Stream()):
        expected = step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), nvtx.range("captured"):
        replayed = step()
    print("captured", flush=True)
    while not os.path.exists("stop"):
        step()
        replayed.zero_()
        graph.replay()
        assert torch.allclose(replayed, expected)


def leave_a_child():
    launch(100)
    if os.environ["RANK"] == "1":
        quiet = subprocess.DEVNULL
        subprocess.Popen(["sleep", "30"], stdout=quiet, stderr=quiet, start_new_session=True)


def convolve():
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3),
        torch.nn.BatchNorm2d(8),
        torch.nn.Flatten(),
        torch.nn.Linear(288, 4),
    ).cuda()
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    for _ in range(10):
        loss = model(torch.randn(4, 3, 8, 8, device="cuda")).square().mean()
        loss.backward()
    print(f"loss={loss.item():.1f}")


def make_weights():
    return torch.empty(30 << 20, dtype=torch.uint8, device="cuda")


def make_activation():
    return torch.empty(4 << 20, dtype=torch.uint8, device="cuda")


def hold_memory():
    torch.cuda.set_per_process_memory_fraction(0.01)
    held = [make_weights()]
    for count in (2, 5, 3):
        held[1:] = []
        held += [make_activation() for _ in range(count)]
    try:
        torch.empty(4 << 30, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())


def join_ranks():
    # NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own.
    os.environ |= {"NCCL_HOSTID": "host" + os.environ["RANK"], "NCCL_SOCKET_IFNAME": "lo"}
    os.environ |= {"NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket"}
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    return dist.get_rank(), dist.get_world_size()


def collectives():
    _, size = join_ranks()
    values = torch.ones(1000, device="cuda")
    for _ in range(3):
        dist.all_reduce(values)
    gathered = torch.empty(size * 1000, device="cuda", dtype=torch.bfloat16)
    dist.all_gather_into_tensor(gathered, values.bfloat16())
    dist.broadcast(values, size - 1)
    dist.all_reduce(values, dist.ReduceOp.MAX, group=dist.new_group(list(range(size))))
    dist.all_to_all_single(torch.empty_like(values), values)
    print(f"loss={values.sum().item()}")
    dist.destroy_process_group()


def graphed_collectives():
    join_ranks()
    values = torch.ones(1000, device="cuda")
    dist.all_reduce(values)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values.sin_())
    for _ in range(5):
        graph.replay()
    torch.cuda.synchronize()
    del graph
    dist.destroy_process_group()


def one_rank_is_late():
    rank, _ = join_ranks()
    values = torch.ones(1000, device="cuda")
    for step in range(6):
        with nvtx.range("step"):
            with nvtx.range("load_batch"):
                time.sleep(8 if (rank, step) == (1, 5) else 0.05)
            with nvtx.range("all_reduce"):
                dist.all_reduce(values)
                torch.cuda.synchronize()
    dist.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
