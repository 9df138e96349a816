"""A multivariate copula: the object that users hold."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.base import Copula
from copulax.copulas.checks import copula_data
from copulax.copulas.families import FAMILIES
from copulax.copulas.family import Parameter, Params
from copulax.copulas.likelihood import gaussian_tau
from copulax.copulas.multivariate.gaps import Gaps
from copulax.copulas.pair import within
from copulax.numerics.arguments import check_broadcast, sample_shape, shown
from copulax.numerics.blocks import block_length, by_blocks
from copulax.numerics.compiling import host_jit
from copulax.numerics.derivatives import summed_jacobian, value_and_slopes
from copulax.numerics.information import nudges
from copulax.numerics.unit import Unit, inside, interior


class MultivariateCopula(Copula):
    """A copula of two or more variables, made by `multivariate`.

    Methods take points `u` of shape (..., d), broadcast them against the parameters, and compute
    in the precision of `u`. A NaN in a point gives NaN.
    """

    family: str = eqx.field(static=True)
    params: Params
    variables: int = eqx.field(static=True)

    @abc.abstractmethod
    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        """The log density at points (d, ...), with any gaps integrated out."""

    @abc.abstractmethod
    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        """Points of the given shape (d, ...)."""

    def log_prob(self, u: Any) -> Array:
        """The log density."""
        return self.at(type(self).log_density, u)

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape, d), strictly inside the cube."""
        return _sample(self, key, sample_shape(shape) + self.batch_shape)

    @property
    def dimension(self) -> int:
        return self.variables

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(value.shape for value in self.params))

    @property
    def tau(self) -> Array:
        """Kendall's tau of any pair; for AR(1), of neighbours; if unstructured, their matrix."""
        return _tau(self)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The name, domain and fitting bounds of each of `params`, or of its entries."""
        return FAMILIES[self.family].parameters

    @property
    def vector(self) -> Array:
        """The free parameters of a copula that has no batch axes."""
        return jnp.stack(self.params)

    @property
    def parameter_count(self) -> int:
        return len(self.vector)

    def with_vector(self, vector: Array) -> Self:
        """This copula with other free parameters."""
        return self.with_params(*vector)

    def with_params(self, *params: Array) -> Self:
        """This copula with other `params`, unchecked."""
        return type(self)(self.family, params, self.variables)

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper fitting bounds of `vector`."""
        return np.array([parameter.bounds for parameter in self.parameters]).T

    @property
    def valid(self) -> Array:
        """Whether the parameters lie in their domain."""
        return within(self.parameters, self.params)

    def labels(self, names: Sequence[Any]) -> list[str]:
        """The name of each entry of `vector`, given those of the variables."""
        return [parameter.name for parameter in self.parameters]

    def typical(self, correlation: Array) -> Array:
        """The one entry of a correlation matrix, or mean of entries, that the copula can match."""
        return (correlation.sum() - self.dimension) / (self.dimension * (self.dimension - 1))

    def start(self, correlation: Array) -> Self:
        """Rough parameters for data whose normal scores have this correlation matrix."""
        tau = jnp.clip(gaussian_tau(self.typical(correlation)), -0.99, 0.99)
        rough = FAMILIES[self.family].starts(tau)[0]
        return self.with_params(*(jnp.asarray(value, tau.dtype) for value in rough))

    def row_scores(self, u: Unit, gaps: Gaps | None) -> tuple[Array, Array]:
        """The log density at points (d, n), and its derivatives (p, n) in `vector`."""
        values, slopes = value_and_slopes(
            lambda *params: self.with_params(*params).log_density(u, gaps), self.params
        )
        return values, jnp.stack(slopes)

    def information(self, u: Unit, gaps: Gaps | None, weights: Array, units: Array) -> Array:
        """The negative Hessian in `vector` of the weighted log-likelihood of points (d, n).

        `units` are rough standard errors, which scale the steps of any differences.
        """

        def scores(vector: Array) -> Array:
            return self.with_vector(vector).row_scores(u, gaps)[1] * weights

        steps = nudges(self.vector, units, self.bounds[1])
        return -summed_jacobian(scores, self.vector, steps)[1]

    def at(self, function: Callable[[Any, Unit], Array], u: Any) -> Array:
        """Apply a function of this copula and points (d, ...) to data (..., d)."""
        u = copula_data(u, self.dimension)
        check_broadcast("The points and the parameters", u.shape[:-1], self.batch_shape)
        if (length := block_length(u, self)) and not self.batch_shape:
            return by_blocks(functools.partial(_on_host, function, self), u, length)
        return _apply(function, self, u)

    def __repr__(self) -> str:
        return f"multivariate({self.family!r}, {shown(self.params)}, dimension={self.dimension})"


@functools.partial(jax.jit, static_argnums=0)
def _apply(function: Callable[..., Array], copula: MultivariateCopula, u: Array) -> Array:
    copula = jax.tree.map(lambda value: value.astype(u.dtype), copula)
    shape = np.broadcast_shapes(u.shape[:-1], copula.batch_shape)
    points = jnp.moveaxis(jnp.broadcast_to(u, (*shape, copula.dimension)), -1, 0)
    # Under jit nothing can raise, so what an eager call would refuse becomes NaN.
    valid = copula.valid & jnp.all((points >= 0) & (points <= 1), axis=0)
    return jnp.where(valid, function(copula, interior(points)), jnp.nan)


_on_host = host_jit(_apply)


@functools.partial(jax.jit, static_argnums=2)
def _sample(copula: MultivariateCopula, key: Array, shape: tuple[int, ...]) -> Array:
    copula = jax.tree.map(lambda value: value.astype(jnp.result_type(*copula.params)), copula)
    draws = inside(copula.draw(key, (copula.dimension, *shape)))
    return jnp.moveaxis(jnp.where(copula.valid, draws, jnp.nan), 0, -1)


@jax.jit
def _tau(copula: MultivariateCopula) -> Array:
    return FAMILIES[copula.family].tau(copula.params)
