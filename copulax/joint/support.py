"""The support of a joint distribution, for NumPyro. Importing this module imports NumPyro."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import constraints, transforms

from copulax.errors import InputError
from copulax.margins.families import Support
from copulax.margins.univariate import Margin


class Box(constraints.Constraint):
    """Vectors with each entry in its own interval."""

    event_dim = 1

    def __init__(self, intervals: tuple[Support, ...], has_density: bool) -> None:
        self.intervals, self.has_density = intervals, has_density

    @classmethod
    def of(cls, margins: Sequence[Margin]) -> "Box":
        return cls(tuple(m.interval for m in margins), all(m.params for m in margins))

    def __call__(self, x: Any) -> Any:
        low, high = np.array([interval[:2] for interval in self.intervals]).T
        return ((x > low) & (x < high)).all(axis=-1)

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.full_like(prototype, 0.5)

    def tree_flatten(self) -> tuple[Any, Any]:
        return (), ((), vars(self))


class _ToBox(transforms.Transform):
    def __init__(self, box: Box) -> None:
        self.box = box

    @property
    def domain(self) -> Any:
        return constraints.real_vector

    @property
    def codomain(self) -> Box:
        return self.box

    def _each(self, function: str, values: Any) -> Array:
        """Apply one of the functions of a `Support` to the entries that have that support."""
        intervals, result = self.box.intervals, jnp.asarray(values)
        for interval in dict.fromkeys(intervals):
            own = np.flatnonzero([each is interval for each in intervals])
            result = result.at[..., own].set(getattr(interval, function)(result[..., own]))
        return result

    def __call__(self, x: Any) -> Array:
        return self._each("from_line", x)

    def _inverse(self, y: Any) -> Array:
        return self._each("to_line", y)

    def log_abs_det_jacobian(self, x: Any, y: Any, intermediates: Any = None) -> Array:
        return -self._each("log_slope", y).sum(axis=-1)

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.box,), (("box",), {})


@transforms.biject_to.register(Box)
def _(box: Box) -> _ToBox:
    if not box.has_density:
        raise InputError("An empirical margin has no density, so its site must be observed.")
    return _ToBox(box)
