"""Summarises each rank of a job where its file lies, and compares them."""

from __future__ import annotations

import os

from asight.fleet.cluster import Cluster, connect, summarise_folder
from asight.fleet.compare import Absence, Damage, Fleet, Problem, SlowGpu, Straggler, compare
from asight.tools import Path

__all__ = ["Absence", "Damage", "Fleet", "Problem", "SlowGpu", "Straggler", "analyze"]

DEFAULT_TIMEOUT = 3600.0


def analyze(
    folder: Path,
    *,
    scheduler: Cluster = None,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Fleet:
    """Reads every report and trace in `folder` and below it, as the workers see that.

    `scheduler` is a Dask scheduler's address, or a Client. Without one, a local cluster of
    `workers` processes is started; as with multiprocessing, a script then needs a main guard.
    `timeout` is in seconds, for each file.
    """
    with connect(scheduler, workers) as client:
        return compare(summarise_folder(client, os.path.abspath(folder), timeout))
