"""Computing any span of a study's replicates on this process's devices, in bounded memory."""

import collections
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax import Array

from copulax.numerics.threads import cores
from copulax.studies.outline import Block
from copulax.studies.programs import Layout, Programs
from copulax.studies.study import ScoreStudy, Study, replicate_keys

# A CPU's batch only carries data from the simulator to the fits, so it is kept within the cache.
_CPU_BYTES = 1 << 22
# Fits side by side take this many times their data's bytes, as a first guess that errs high.
_WORKING_SPACE = 128
_MAX_SIZE = 10_000


class Chunk(NamedTuple):
    """Finished replicates, with the seconds spent computing and waiting for the compiler."""

    block: Block
    seconds: float
    compiling: float
    devices: str


class Batches:
    """An accelerator fits a batch side by side. A CPU takes its replicates in turn, which stays in
    cache and never waits for the slowest. Several threads may call `run` at once.
    """

    def __init__(
        self,
        study: Study | ScoreStudy,
        seed: int,
        most: int,
        devices: Sequence[Any],
        programs: Programs,
    ) -> None:
        self._programs, self._lock, self._steps = programs, threading.Lock(), None
        seeded = np.asarray(seed, np.uint32)
        self._functions = [eqx.Partial(_simulate, study.simulate, seeded)] + [
            eqx.Partial(_fit, _Columns(study, name), fit, seeded)
            for name, fit in study.methods.items()
        ]
        side_by_side = study.side_by_side and jax.default_backend() != "cpu"
        self.layout = Layout(tuple(devices), 1, side_by_side)
        self.layout = self.layout._replace(size=self._size(study, most))

    @property
    def grain(self) -> int:
        """The fewest replicates that keep the devices busy."""
        return len(self.layout.devices) * (self.layout.size if self.layout.side_by_side else 1)

    def run(self, span: range) -> Chunk:
        blocks, seconds, began = [], 0.0, time.perf_counter()
        while span:
            layout = self.layout
            try:
                layout, steps = self._compiled()
                piece, start = span[: layout.size * len(layout.devices)], time.perf_counter()
                blocks.append(_batch(steps, layout, piece))
            except (jax.errors.JaxRuntimeError, MemoryError) as error:
                exhausted = isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)
                if not exhausted or layout.size == 1:
                    raise
                self._halve(layout)
                continue
            span, seconds = span[len(piece) :], seconds + time.perf_counter() - start
        devices = self.layout.devices
        name = f"{len(devices)} × {devices[0].device_kind}"
        return Chunk(Block.join(blocks), seconds, time.perf_counter() - began - seconds, name)

    def _size(self, study: Study | ScoreStudy, most: int) -> int:
        shapes = jax.tree.leaves(eqx.filter_eval_shape(study.simulate, jax.random.key(0)))
        data = sum(leaf.size * leaf.dtype.itemsize for leaf in shapes if hasattr(leaf, "dtype"))
        each = max(data, 8 * study.outline.cells)
        if not self.layout.side_by_side:
            return min(max(_CPU_BYTES // each, 1), _MAX_SIZE)
        memory = (self.layout.devices[0].memory_stats() or {}).get("bytes_limit", 1 << 33)
        fits = min(max(memory // (_WORKING_SPACE * each), 1), _MAX_SIZE)
        share = math.ceil(most / len(self.layout.devices))
        return math.ceil(share / math.ceil(share / fits))

    def _halve(self, failed: Layout) -> None:
        with self._lock:
            if self.layout == failed:  # Or else another thread has.
                self.layout, self._steps = failed._replace(size=(failed.size + 1) // 2), None

    def _compiled(self) -> tuple[Layout, list[tuple[Any, Any]]]:
        """The simulator's program and then each method's, beside their arrays."""
        with self._lock:
            if self._steps is None:
                layout, (simulate, *fits) = self.layout, self._functions
                indices = np.zeros(layout.size * len(layout.devices), np.uint32)
                # Each program compiles on another core while the next is traced.
                with ThreadPoolExecutor(cores()) as compiler:
                    first = self._programs.get(simulate, layout, (indices,), compiler)
                    batch = (indices, first.shapes)
                    rest = [self._programs.get(fit, layout, batch, compiler) for fit in fits]
                self._steps = [
                    (program.compiled.result(), eqx.filter(function, eqx.is_array))
                    for program, function in zip([first, *rest], self._functions, strict=True)
                ]
            return self.layout, self._steps


def _batch(steps: list[tuple[Any, Any]], layout: Layout, span: range) -> Block:
    shares = np.array_split(np.array(span), len(layout.devices))
    counts = np.array(list(map(len, shares)), np.int32)
    used = (np.arange(layout.size) < counts[:, None]).ravel()
    indices = np.full(len(used), span[0], np.uint32)
    indices[used] = span
    (simulate, arrays), *fits = steps
    data = simulate(arrays, counts, (indices,))
    found = jax.device_get([fit(arrays, counts, (indices, data)) for fit, arrays in fits])
    columns = {name: np.hstack([own[name][used] for own in found]) for name in found[0]}
    return Block(np.array(span), columns)


def _simulate(simulate: Any, seed: Array, index: Array) -> Any:
    return simulate(replicate_keys(seed, index)[0])


def _fit(columns: Any, fit: Any, seed: Array, index: Array, data: Any) -> Any:
    return columns(fit(replicate_keys(seed, index)[1], data))


class _Columns:
    """A study's `columns`, equal for studies whose results have the same shape."""

    def __init__(self, study: Study | ScoreStudy, method: str) -> None:
        self.study, self.method = study, method
        self.key = type(study), tuple(map(len, study.outline.axes.values()))

    def __call__(self, result: Any) -> Any:
        # JAX would sort the keys of a plain dict.
        return collections.OrderedDict(self.study.columns(self.method, result))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Columns) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)
