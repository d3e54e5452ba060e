"""Steps that wait for two workers, of which one is slow. It prints that one's pid."""

import multiprocessing
import time

import standin


def load(is_slow):
    if is_slow:
        time.sleep(0.03)  # storage


def step(pipes):
    for pipe in pipes:
        pipe.send(1)
        pipe.recv()  # batch
    sum(range(500_000))  # work


def serve(pipe, is_slow):
    while pipe.recv():
        load(is_slow)
        pipe.send(1)


multiprocessing.set_start_method("fork")
time.sleep(0.2)  # start-up
pairs = [multiprocessing.Pipe() for _ in range(3)]
workers = [multiprocessing.Process(target=serve, args=[pairs[i][1], i]) for i in range(2)]
workers.append(multiprocessing.Process(target=pairs[2][1].recv))
for worker in workers:
    worker.start()
for _ in range(8):
    with standin.annotate("step"):
        step([pair[0] for pair in pairs[:2]])
for pair, worker in zip(pairs, workers, strict=True):
    pair[0].send(0)
    worker.join()
print(workers[1].pid)
