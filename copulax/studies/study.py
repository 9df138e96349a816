"""What a simulation study is: one way to simulate data, and several ways to fit them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from jax import Array


class Estimate(NamedTuple):
    """A method's result on one data set, with parameters in the order of the study's `truth`."""

    value: Array
    standard_error: Array
    converged: Array | bool = True


@dataclass(frozen=True)
class Study:
    """A simulation study. Its functions must be pure, as they are run under `jit` and `vmap`.

    Attributes:
        simulate: Maps a random key to a data set, which is any pytree of arrays.
        methods: By name, functions from a random key and a data set to an `Estimate`.
        truth: By name, the true value of each parameter.
    """

    simulate: Callable[[Array], Any]
    methods: Mapping[str, Callable[[Array, Any], Estimate]]
    truth: Mapping[str, float]
