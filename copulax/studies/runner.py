"""Running a study's replicates in compiled chunks of bounded memory."""

import collections
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

from copulax.studies.study import ScoreStudy, Study

# By default a chunk's data take about this much memory. Fitting needs some tens of times more.
_CPU_BYTES, _ACCELERATOR_BYTES = 1 << 22, 1 << 27
_MAX_CHUNK = 10_000


def replicate_keys(seed: int | Array, index: int | Array) -> Array:
    """The keys of one replicate, for simulating and for fitting. Nothing else affects them."""
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), index))


def run_chunks(
    study: Study | ScoreStudy, seed: int, replicates: int, chunk_size: int | None = None
) -> Iterator[pd.DataFrame]:
    """Yield the results chunk by chunk, in the rows of `study.table`.

    An accelerator fits a chunk's replicates side by side. A CPU fits them one after another, which
    stays in cache and never waits for the slowest, and takes a chunk on each core.
    """
    on_cpu = jax.default_backend() == "cpu"
    side_by_side = study.side_by_side and not on_cpu
    size = min(chunk_size or _default_size(study, replicates, on_cpu), replicates)

    def batched(function: Callable[..., Any], *example: Any) -> Any:
        one_by_one = lambda *args: jax.lax.map(lambda row: function(*row), args)  # noqa: E731
        return jax.jit(jax.vmap(function) if side_by_side else one_by_one).lower(*example)

    def simulate(index: Array) -> tuple[Array, Any]:
        data_key, fit_key = replicate_keys(seed, index)
        return fit_key, study.simulate(data_key)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lowered = batched(simulate, np.arange(size))
        # Each program compiles on another core while the next is traced.
        simulator = pool.submit(lowered.compile)
        fitters = {
            name: pool.submit(batched(fit, *lowered.out_info).compile)
            for name, fit in study.methods.items()
        }

    def run(start: int) -> pd.DataFrame:
        indices = np.arange(start, start + size)
        batch = simulator.result()(np.minimum(indices, replicates - 1))
        tables = [
            study.table(name, indices, jax.device_get(fitter.result()(*batch)))
            for name, fitter in fitters.items()
        ]
        table = pd.concat(tables).sort_values("replicate", kind="stable")
        return table.loc[table["replicate"] < replicates].reset_index(drop=True)

    starts, workers = range(0, replicates, size), (os.cpu_count() or 1) if on_cpu else 1
    with ThreadPoolExecutor(workers) as pool:
        # A few at a time, so that an interrupt or a slow reader leaves little work in flight.
        pending = collections.deque(pool.submit(run, start) for start in starts[:workers])
        for start in starts[workers:]:
            finished = pending.popleft().result()
            pending.append(pool.submit(run, start))
            yield finished
        yield from (future.result() for future in pending)


def _default_size(study: Study | ScoreStudy, replicates: int, on_cpu: bool) -> int:
    shapes = jax.tree.leaves(jax.eval_shape(study.simulate, jax.random.key(0)))
    each = sum(leaf.size * leaf.dtype.itemsize for leaf in shapes)
    most = min(max((_CPU_BYTES if on_cpu else _ACCELERATOR_BYTES) // max(each, 1), 1), _MAX_CHUNK)
    return math.ceil(replicates / math.ceil(replicates / most))
