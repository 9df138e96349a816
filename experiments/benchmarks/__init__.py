"""What `benchmark.py` times. A case's data are made without JAX, so that its first call is cold."""

import dataclasses
import os
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

CORES = len(os.sched_getaffinity(0))
CASES = {}


@dataclasses.dataclass
class Case:
    """Calls without arguments.

    `worth` says how much a call's result is worth, such as its effective draws. A ratio is of worth
    a second. `config` is a TOML text and its table, for the command line.
    """

    eager: Callable[[], Any]
    peer: Callable[[], Any] | None = None
    jitted: Callable[[], Any] | None = None
    config: tuple[str, Any] | None = None
    worth: Callable[[Any], float] = lambda _: 1.0


def timed(call):
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def settled(call, first, allowed=1.5):
    """The median of as many calls as fit in the allowed time, and at least one."""
    times = [timed(call)[0] if first is None else first]
    while sum(times) + times[-1] < allowed and len(times) < 300:
        times.append(timed(call)[0])
    return float(np.median(times))


def case(kind, small, usual, peer=""):
    """Register a function from a number of rows to a `Case`."""

    def register(function):
        sizes = {"small": small, "usual": usual, "large": 10 * usual}
        CASES[function.__name__] = function, kind, sizes, peer
        return function

    return register
