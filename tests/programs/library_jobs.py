"""Programs that use the stand-in libraries. The first argument chooses one."""

import ctypes
import os
import sys
import time
from ctypes import byref, c_double, c_float, c_long, c_void_p
from pathlib import Path

import standin

FLOAT32, BFLOAT16 = 7, 9
SUM, MAX = 0, 2
CPU, CUDA = 0, 1


def load(name):
    path = f"{os.environ['BUILD']}/tests/standin/libraries/lib{name}.so"
    return ctypes.CDLL(path, use_errno=True)


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char * 128),)


nccl, framework = load("nccl"), load("framework")
standin.check(standin.cuda.cuInit(0))


def join(name, size):
    communicator = c_void_p()
    unique = UniqueId(name.encode().rjust(128))
    standin.check(nccl.ncclCommInitRank(byref(communicator), size, unique, int(os.environ["RANK"])))
    return communicator


def all_reduce(communicator, count, stream=None):
    return nccl.ncclAllReduce(None, None, c_long(count), FLOAT32, SUM, communicator, stream)


def multiply():
    cublas = load("cublas")
    for _ in range(3):
        framework.multiply()
    standin.launch("other")
    failure = cublas.cublasSetStream_v2(None, None)
    errno = ctypes.get_errno()
    numbers, result = [c_long(n << 33) for n in range(1, 31)], c_double()
    arguments = [*numbers[:10], c_double(2**-33), *numbers[10:20], c_float(0.5), *numbers[20:]]
    cublas.cublasLongest(*arguments, byref(result))
    standin.synchronize()
    print(failure, errno, result.value, hasattr(ctypes.CDLL(None), "cublasSgemm_v2"))


def ranks():
    rank = int(os.environ["RANK"])
    world, pair, stream = join("world", 4), c_void_p(), c_void_p()
    standin.cuda.cuStreamCreate(byref(stream), 0)
    nccl.ncclGroupStart()
    nccl.ncclCommSplit(world, rank // 2, 0, byref(pair), None)
    nccl.ncclGroupEnd()
    all_reduce(world, 1000000)
    assert all_reduce(None, 1)
    nccl.ncclGroupStart()
    nccl.ncclAllGather(None, None, c_long(10), BFLOAT16, world, None)
    all_reduce(pair, 5, stream)
    nccl.ncclReduce(None, None, c_long(60), FLOAT32, MAX, 3, world, None)
    nccl.ncclGroupEnd()
    for _ in range(2):
        transfer = nccl.ncclRecv if rank % 2 else nccl.ncclSend
        transfer(None, c_long(1), FLOAT32, rank ^ 1, world, None)
    nccl.ncclCommDestroy(pair)
    all_reduce(join("second", 4), 2)
    standin.synchronize()


def late_window():
    world = join("world", 4)
    for step in range(10):
        if step == 7:
            standin.cuda.cudaProfilerStart()
        all_reduce(world, 1)
    standin.synchronize()


def graphed():
    cuda, world = standin.cuda, join("world", 4)
    stream, graph, runnable = c_void_p(), c_void_p(), c_void_p()
    cuda.cuStreamCreate(byref(stream), 0)
    standin.check(cuda.cuStreamBeginCapture_v2(stream, 0))
    all_reduce(world, 10, stream)
    nccl.ncclGroupStart()
    all_reduce(world, 1, stream)
    all_reduce(world, 3, stream)
    nccl.ncclGroupEnd()
    standin.check(cuda.cuStreamEndCapture(stream, byref(graph)))
    standin.check(cuda.cuGraphInstantiateWithFlags(byref(runnable), graph, c_long(0)))
    cuda.cudaProfilerStart()
    for _ in range(5):
        standin.check(cuda.cuGraphLaunch(runnable, stream))
    standin.synchronize()


def make_weights():
    framework.change_tensor(0x1000, 5000, CUDA)


def make_activations(count):
    for index in range(count):
        framework.change_tensor(0x10000 + 0x1000 * index, 1000, CUDA)


def step(count):
    with standin.annotate("step"):
        make_activations(count)
        standin.launch("layer")
        for index in range(count):
            framework.change_tensor(0x10000 + 0x1000 * index, -1000, CUDA)


def tensors():
    make_weights()
    framework.change_tensor(0x2000, 9000, CPU)
    for count in (2, 4, 3):
        step(count)
    framework.change_tensor(0, 3 << 20, CUDA)
    standin.synchronize()


def tensors_for_long():
    make_weights()
    step(9)
    time.sleep(0.5)
    while not Path("stop").exists():
        step(2)
        time.sleep(0.02)
        Path("running").write_text("yes")


globals()[sys.argv[1]]()
