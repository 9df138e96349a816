"""What `benchmark.py` times. A case's data are made without JAX, so that its first call is cold."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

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


def case(kind, small, usual, peer=""):
    """Register a function from a number of rows to a `Case`."""

    def register(function):
        sizes = {"small": small, "usual": usual, "large": 10 * usual}
        CASES[function.__name__] = function, kind, sizes, peer
        return function

    return register
