"""Dealing chunks of replicates out to workers, and collecting them as they finish."""

import dataclasses
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

import jax
import pandas as pd

from copulax.numerics.threads import cores, with_settings
from copulax.studies.batches import Batches, Chunk
from copulax.studies.programs import Programs
from copulax.studies.study import ScoreStudy, Study

# A chunk is what a kill can lose. It lasts a twentieth of the run so far, within these seconds.
_SHORTEST, _LONGEST = 1.0, 60.0
_MAX_ROWS = 100_000


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """One condition. `build` makes its study, in whichever process computes it."""

    build: Callable[[], Study | ScoreStudy]
    seed: int
    replicates: int
    chunk_size: int | None = None


class Workers(Protocol):
    def slots(self) -> int:
        """How many chunks to have under way."""
        ...

    def grain(self, job: Job) -> int:
        """The fewest replicates that keep a worker busy."""
        ...

    def submit(self, job: Job, span: range) -> Future[Chunk]: ...

    def close(self) -> None:
        """Give up the chunks under way."""


class Machine:
    """This process's devices, with what has been compiled for them."""

    def __init__(self, devices: Sequence[Any]) -> None:
        self.devices, self._programs, self._lock = devices, Programs(), threading.Lock()
        self._batches = functools.lru_cache(8)(self._prepare)

    def batches(self, job: Job) -> Batches:
        with self._lock:
            return self._batches(job)

    def _prepare(self, job: Job) -> Batches:
        most = min(job.chunk_size or job.replicates, job.replicates)
        return Batches(job.build(), job.seed, most, self.devices, self._programs)


class Threads:
    """Workers in this process. A chunk is spread over all devices; a CPU takes one on each core."""

    def __init__(self) -> None:
        devices = jax.local_devices()
        self._count = math.ceil(cores() / len(devices)) if devices[0].platform == "cpu" else 1
        self._machine, self._pool = Machine(devices), ThreadPoolExecutor(self._count)

    def slots(self) -> int:
        return self._count + 1  # One waits, so that no core does.

    def grain(self, job: Job) -> int:
        return self._machine.batches(job).grain

    def submit(self, job: Job, span: range) -> Future[Chunk]:
        return self._pool.submit(with_settings(self._machine.batches(job).run), span)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def run_jobs(workers: Workers, todo: Mapping[Job, Sequence[range]]) -> Iterator[tuple[Job, Chunk]]:
    """Yield these spans of replicates, in chunks, in the order in which they finish."""
    began, latest = time.perf_counter(), {}

    def spans() -> Iterator[tuple[Job, range]]:
        for job, own in todo.items():
            grain = workers.grain(job) if own else 1
            for span in own:
                while span:
                    elapsed, share = time.perf_counter() - began, len(span) / workers.slots()
                    size = job.chunk_size or _chunk_size(latest.get(job), elapsed, share, grain)
                    yield job, span[:size]
                    span = span[size:]

    waiting, running, finished = spans(), {}, []
    while True:
        while len(running) < workers.slots() and (task := next(waiting, None)):
            running[workers.submit(*task)] = task[0]
        # Results go before errors, so that a failure loses nothing that was finished.
        for job, future in sorted(finished, key=lambda each: each[1].exception() is not None):
            yield job, future.result()
        if not running:
            return
        done = wait(running, _LONGEST, FIRST_COMPLETED).done
        finished = [(running.pop(future), future) for future in done]
        latest |= {job: future.result() for job, future in finished if not future.exception()}


def _chunk_size(latest: Chunk | None, elapsed: float, share: float, grain: int) -> int:
    """Whole grains, for as long as a chunk should last at the latest one's pace."""
    if latest is None:
        return grain
    count, cells = next(iter(latest.block.columns.values())).shape
    seconds = min(max(elapsed / 20, _SHORTEST), _LONGEST)
    size = min(seconds * count / latest.seconds, _MAX_ROWS / cells)
    # Towards the end, smaller chunks keep every worker busy.
    return grain * math.ceil(min(size, max(share, size / 8)) / grain)


def run_chunks(
    study: Study | ScoreStudy, seed: int, replicates: int, chunk_size: int | None = None
) -> Iterator[pd.DataFrame]:
    """Yield the results in order, chunk by chunk, and store nothing."""
    job, workers = Job(lambda: study, seed, replicates, chunk_size), Threads()
    early, start = {}, 0
    try:
        for _, chunk in run_jobs(workers, {job: [range(replicates)]}):
            early[chunk.block.indices[0]] = chunk.block
            while block := early.pop(start, None):
                start += len(block.indices)
                yield study.outline.table(block)
    finally:
        workers.close()
