"""Workers on a Dask cluster. They only compute: the process that started the run writes."""

import contextlib
import dataclasses
import functools
import logging
import math
import pickle
import threading
import time
from concurrent.futures import Future
from typing import Any

import jax

from copulax.errors import CopulaxError, InputError, require
from copulax.studies.batches import Chunk
from copulax.studies.environment import set_up_jax
from copulax.studies.runner import Job, Machine

MAX_WORKERS = 256
_LOOPBACK = "127.0.0.1"
_LOCK = threading.Lock()


class Cluster:
    """So many new local workers, or those of a running scheduler."""

    def __init__(self, workers: int | None, scheduler: str | None, precision: str) -> None:
        if workers is not None and (scheduler is not None or not 1 <= workers <= MAX_WORKERS):
            raise InputError(f"Give from 1 to {MAX_WORKERS} workers, or else a scheduler.")
        distributed = require("distributed", "cluster")
        self._settings = precision, workers is not None
        self._sent: dict[Job, bytes] = {}
        self._counted, self._threads = -math.inf, 0
        with contextlib.ExitStack() as stack:
            where = scheduler or stack.enter_context(_local(distributed, workers))
            try:
                self._client = stack.enter_context(distributed.Client(where, set_as_default=False))
            except (OSError, ValueError) as error:
                raise CopulaxError(f"No Dask scheduler answers at {where}: {error}") from None
            self._executor = self._client.get_executor(pure=False)
            self._open = stack.pop_all()

    def slots(self) -> int:
        return 2 * self._thread_count()

    def grain(self, job: Job) -> int:
        if job.chunk_size:
            return job.chunk_size
        return self._executor.submit(_grain, self._packed(job), *self._settings).result()

    def submit(self, job: Job, span: range) -> Future[Chunk]:
        return self._executor.submit(_run, self._packed(job), *self._settings, span)

    def close(self) -> None:
        self._open.close()

    def _thread_count(self) -> int:
        """Workers may join or leave at any time."""
        if time.monotonic() > self._counted + 5:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._threads, 1)

    def _packed(self, job: Job) -> bytes:
        """As bytes, so that a worker can set its precision before it makes any array."""
        if job not in self._sent:
            share = math.ceil(job.replicates / self._thread_count())
            own = dataclasses.replace(job, replicates=job.chunk_size or share)
            self._sent[job] = require("cloudpickle", "cluster").dumps(own)
        return self._sent[job]


def _local(distributed: Any, workers: int | None) -> Any:
    """Dask's defaults would listen on every interface."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        # Each takes one GPU, and must leave the others' memory alone.
        env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
    )


@functools.cache
def _machine(precision: str, local: bool) -> Machine:
    devices = jax.local_devices()
    if local:
        number = require("distributed", "cluster").get_worker().name
        devices = [devices[number % len(devices)]]
    return Machine(devices)


_unpacked = functools.lru_cache(8)(pickle.loads)


def _batches(packed: bytes, precision: str, local: bool) -> Any:
    with _LOCK:
        set_up_jax(precision)
        return _machine(precision, local).batches(_unpacked(packed))


def _grain(packed: bytes, precision: str, local: bool) -> int:
    return _batches(packed, precision, local).grain


def _run(packed: bytes, precision: str, local: bool, span: range) -> Chunk:
    return _batches(packed, precision, local).run(span)
