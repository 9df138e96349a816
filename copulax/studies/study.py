"""What a simulation study is: one way to simulate data, and several things to compute from them.

A study's functions must be pure, as they are run under `jit` and `vmap`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import InputError


class Estimate(NamedTuple):
    """A method's result on one data set, with parameters in the order of the study's `truth`."""

    value: Array
    standard_error: Array
    converged: Array | bool = True


@dataclass(frozen=True)
class Study:
    """A study of estimators.

    Attributes:
        simulate: Maps a random key to a data set, which is any pytree of arrays.
        methods: By name, functions from a random key and a data set to an `Estimate`.
        truth: By name, the true value of each parameter.
        side_by_side: Whether an accelerator may `vmap` the methods over replicates.
    """

    simulate: Callable[[Array], Any]
    methods: Mapping[str, Callable[[Array, Any], Estimate]]
    truth: Mapping[str, float]
    side_by_side: bool = True

    def table(self, method: str, indices: np.ndarray, estimate: Estimate) -> pd.DataFrame:
        """A row for each of these replicates and each parameter."""
        count = len(self.truth)
        if not estimate.value.shape == estimate.standard_error.shape == (len(indices), count):
            raise InputError(
                f"Method {method!r} must return {count} estimates and standard errors."
            )
        return pd.DataFrame(
            {
                "replicate": np.repeat(indices, count),
                "method": method,
                "parameter": np.tile(list(self.truth), len(indices)),
                "estimate": estimate.value.ravel(),
                "se": estimate.standard_error.ravel(),
                "converged": np.repeat(np.asarray(estimate.converged), count),
            }
        )


@dataclass(frozen=True)
class ScoreStudy:
    """A study that averages scores, such as errors of prediction.

    Attributes:
        simulate: As in `Study`.
        score: Maps a random key and a data set to an array of scores, with NaN for a failure; or to
            several such arrays by name, which become columns.
        axes: By name, the labels along each axis of that array.
        side_by_side: As in `Study`. Turn it off where the data choose a `switch`'s branch, since
            `vmap` would then evaluate every branch.
    """

    simulate: Callable[[Array], Any]
    score: Callable[[Array, Any], Any]
    axes: Mapping[str, Sequence[str]]
    side_by_side: bool = True

    @property
    def methods(self) -> Mapping[str, Callable[[Array, Any], Any]]:
        return {"score": self.score}

    def table(self, _: str, indices: np.ndarray, scores: Any) -> pd.DataFrame:
        """A row for each of these replicates and each score."""
        shape = tuple(map(len, self.axes.values()))
        columns = scores if isinstance(scores, Mapping) else {"value": scores}
        for found in {values.shape[1:] for values in columns.values()} - {shape}:
            raise InputError(f"The scores must have shape {shape}, but have {found}.")
        labels = pd.MultiIndex.from_product([indices, *self.axes.values()])
        table = labels.to_frame(index=False, name=["replicate", *self.axes])
        return table.assign(**{name: values.ravel() for name, values in columns.items()})
