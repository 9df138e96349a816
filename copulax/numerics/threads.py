"""Getting the most from a CPU for compiled code that is called from a Python loop."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from copulax.numerics.precision import is_traced

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
BRIEF_ROWS = 4000  # On so few, threads only wait for each other's turn with the interpreter.


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def with_settings(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """JAX's scoped settings belong to a thread, so another must be told the caller's."""
    x64, device = jax.enable_x64.value, jax.default_device.value

    def call(item: Any) -> Any:
        with jax.enable_x64(x64), jax.default_device(device):
            return function(item)

    return call


@contextlib.contextmanager
def threaded_map() -> Iterator[Mapper]:
    """A `map` over a thread for each usable core, with its results in order."""

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        many = len(items) > 1
        return list(pool.map(with_settings(function), items) if many else map(function, items))

    with ThreadPoolExecutor(cores()) as pool:
        yield mapper


def on_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """One use of a `threaded_map`."""
    if len(items) == 1:
        return [function(items[0])]
    with threaded_map() as mapper:
        return mapper(function, items)


def without_threads(*values: Any) -> bool:
    """Whether an eager CPU's threads are out of reach: under a transformation, or on a device."""
    # Within jit, even a new constant is traced.
    return is_traced(values, _constant()) or jax.default_backend() != "cpu"


@jax.jit
def _constant() -> Any:
    return 0


def on_cores(function: Callable[[Any], Any], items: Sequence[Any], *uses: Any) -> list[Any]:
    """A `map` for compiled calls: on threads, unless the items or what it `uses` rule them out."""
    if without_threads(items, uses):
        return list(map(function, items))
    return on_threads(lambda item: jax.block_until_ready(function(item)), items)


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of eager calls that do not need each other, so that they compile side by side."""
    return on_threads(lambda job: job(), jobs)


def each(function: Callable[[Any], Any], stacked: Any) -> Any:
    """Map over a leading axis: compiled if traced, and else on host threads.

    So an eager call compiles `function` once, for any length of that axis.
    """
    if is_traced(stacked):
        return jax.lax.map(function, stacked)

    def call(place: int) -> Any:
        with jax.core.eval_context():  # pyright: ignore[reportAttributeAccessIssue]
            return jax.device_get(function(jax.tree.map(lambda leaf: leaf[place], stacked)))

    results = on_threads(call, range(len(jax.tree.leaves(stacked)[0])))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


def side_by_side(function: Callable[[Any], Any], stacked: Any) -> Any:
    """`each` on a CPU or for a lone item, and else one batch under `vmap`."""
    if jax.default_backend() == "cpu" or len(jax.tree.leaves(stacked)[0]) == 1:
        return each(function, stacked)
    return jax.vmap(function)(stacked)
