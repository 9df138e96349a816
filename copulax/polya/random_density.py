"""What a tree shares with an average of trees."""

import abc
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from copulax.errors import InputError
from copulax.numerics.arguments import interval_ends
from copulax.numerics.precision import as_float
from copulax.numerics.pytree import Model
from copulax.polya.box import check_count


class RandomDensity(Model):
    """A law over densities between `lower` and `upper`, whose shape, () or (k,), a point has.

    `log_prob`, `cdf`, `icdf` and `sample` describe the mean density, or a random one after `draw`.
    """

    lower: Array
    upper: Array

    @abc.abstractmethod
    def log_prob(self, x: Any) -> Array: ...

    @abc.abstractmethod
    def draw(self, key: Array) -> Self: ...

    def band(self, key: Array, x: Any, level: float = 0.95, draws: int = 1000) -> Array:
        """The lower and upper limits of a pointwise credible band for the density, stacked."""
        check_count("draws", draws, 2, 10**6)
        return _band(self, key, self._points(x), interval_ends(level), draws)

    def _points(self, x: Any) -> Any:
        x = as_float(x, "x")
        if self.lower.ndim and x.shape[-1:] != self.lower.shape:
            raise InputError(
                f"A point has {self.lower.size} coordinate(s), but the points have shape {x.shape}."
            )
        return x

    def _numbers(self, x: Any, what: str) -> Any:
        if self.lower.size != 1:
            raise InputError(f"{what} needs one dimension, but there are {self.lower.size}.")
        return as_float(x, f"The argument of {what}")


@functools.partial(jax.jit, static_argnums=4)
def _band(law: RandomDensity, key: Array, x: Array, ends: tuple[float, float], draws: int) -> Array:
    logs = jax.lax.map(lambda key: law.draw(key).log_prob(x), jax.random.split(key, draws))
    return jnp.quantile(jnp.exp(logs), jnp.array(ends, logs.dtype), axis=0)
