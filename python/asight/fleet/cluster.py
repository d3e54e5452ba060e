"""Sends each file's work to a Dask worker that can see it."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

import dask.config
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.comm.addressing import get_address_host

from asight.summary import SUFFIXES, File, Summary, list_files, summarise
from asight.tools import AsightError

Cluster: TypeAlias = str | Client | None

LOOPBACK = "127.0.0.1"
MAX_DEFAULT_WORKERS = 8
POLL_SECONDS = 0.02
# How long a host, or the whole cluster, may be without a worker.
PATIENCE_SECONDS = 60.0


def local_cluster(workers: int | None) -> LocalCluster:
    # Whoever can talk to Dask can run code, so the machine's other users are kept out by TLS with
    # a key made for this run. Dask always opens an HTTP port, and it gets no routes.
    private = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    return LocalCluster(
        n_workers=workers or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS),
        threads_per_worker=1,
        host=LOOPBACK,
        security=True,
        dashboard_address=None,
        scheduler_kwargs=private,
        silence_logs=logging.ERROR,
    )


@contextlib.contextmanager
def connect(scheduler: Cluster, workers: int | None) -> Iterator[Client]:
    with contextlib.ExitStack() as stack:
        if isinstance(scheduler, Client):
            client = scheduler
        elif scheduler is None:
            no_routes: dict[str, list[str]] = {
                f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")
            }
            stack.enter_context(dask.config.set(no_routes))
            cluster = stack.enter_context(local_cluster(workers))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        else:
            try:
                client = stack.enter_context(Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise AsightError(f"cannot reach the scheduler {scheduler}: {error}") from error
        yield client


def live_hosts(client: Client) -> set[str]:
    return {get_address_host(address) for address in client.nthreads()}


def find_files(client: Client, folder: str) -> dict[File, frozenset[str]]:
    """With the hosts that have each. One worker of each host is asked."""
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        raise AsightError("the cluster has no workers") from None
    hosts: defaultdict[File, set[str]] = defaultdict(set)
    listings = {
        client.submit(list_files, folder, workers=[host], pure=False): (frozenset([host]), host)
        for host in live_hosts(client)
    }
    for host, listing in gather(client, listings):
        if isinstance(listing, Exception):
            raise AsightError(f"on {host}: {listing}")
        for file in listing:
            hosts[file].add(host)
    return {file: frozenset(seen_by) for file, seen_by in hosts.items()}


def gather(
    client: Client, tasks: dict[Any, tuple[frozenset[str], Any]]
) -> Iterator[tuple[Any, Any]]:
    """Gives each future's label with its result or error. A task needs one of its hosts, if any.

    Dask runs a task again when its worker dies, but would wait for ever for a host that is gone.
    Results are let go as they come, so that the workers keep none.
    """
    finished = as_completed(tasks, loop=client.loop)
    last_seen: defaultdict[str, float] = defaultdict(time.monotonic)
    next_look = time.monotonic()
    while tasks:
        for future in finished.next_batch(block=False):
            if future in tasks:
                try:
                    outcome = future.result()
                except Exception as error:
                    outcome = error
                yield tasks.pop(future)[1], outcome
                future.release()
        time.sleep(POLL_SECONDS)
        if (now := time.monotonic()) < next_look:
            continue
        next_look = now + PATIENCE_SECONDS / 10
        for host in live_hosts(client):
            last_seen[host] = last_seen[""] = now
        for future, (hosts, label) in list(tasks.items()):
            if all(now - last_seen[host] > PATIENCE_SECONDS for host in hosts or [""]):
                del tasks[future]
                future.cancel()
                yield label, AsightError("no worker that can read it is left")


def summarise_folder(client: Client, folder: str, timeout: float) -> list[Summary]:
    files = find_files(client, folder)
    if not files:
        raise AsightError(f"no worker finds a file in {folder} that ends in {', '.join(SUFFIXES)}")
    by_hosts: defaultdict[frozenset[str], list[File]] = defaultdict(list)
    for file, hosts in files.items():
        by_hosts[hosts].append(file)
    everyone = live_hosts(client)
    tasks = {}
    for hosts, own in by_hosts.items():
        # What several hosts all see is on a shared file system, which a new worker will see too.
        needed = frozenset() if len(hosts) > 1 and hosts >= everyone else hosts
        futures = client.map(
            summarise, own, timeout=timeout, workers=list(needed) or None, pure=False
        )
        tasks.update({future: (needed, file) for future, file in zip(futures, own, strict=True)})
    summaries = []
    for file, outcome in gather(client, tasks):
        if isinstance(outcome, KilledWorker):
            outcome = AsightError("every worker that tried to read it died")
        summaries.append(
            outcome if isinstance(outcome, Summary) else Summary(file.path, damage=str(outcome))
        )
    return summaries
