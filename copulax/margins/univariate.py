"""A margin: the law of one variable, parametric or empirical."""

import abc
import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.margins.families import FAMILIES, REAL, Family, Params, Support
from copulax.margins.ranks import pseudo_observations
from copulax.numerics.arguments import check_broadcast, sample_shape, shown, split_params
from copulax.numerics.padding import bucket
from copulax.numerics.precision import as_float, epsilon, is_traced, tiny
from copulax.numerics.pytree import Model
from copulax.numerics.unit import Probability, Unit, interior
from copulax.numerics.weights import row_weights

NAMES = (*FAMILIES, "empirical")


class Margin(Model):
    """The law of one variable, made by `margin`. Methods broadcast, and a NaN gives NaN."""

    family: str = eqx.field(static=True)
    params: Params

    @abc.abstractmethod
    def evaluate(self, x: Array) -> tuple[Array, Unit]:
        """The log density and the CDF, with both its tails, at points within `interval`."""

    @abc.abstractmethod
    def quantile(self, u: Unit) -> Array:
        """`icdf` of points that keep both their tails."""

    def log_prob(self, x: Any) -> Array:
        """The log density."""
        return self._at("log_prob", x)

    def cdf(self, x: Any) -> Array:
        """P(X ≤ x)."""
        return self._at("cdf", x)

    def icdf(self, q: Any) -> Array:
        """The quantile function; NaN outside [0, 1]."""
        return self._at("icdf", q)

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape)."""
        dtype = jnp.result_type(*jax.tree.leaves(self))
        levels = jax.random.uniform(key, sample_shape(shape) + self.batch_shape, dtype)
        return self.icdf(jnp.maximum(levels, epsilon(levels) / 2))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(value.shape for value in self.params))

    @property
    def interval(self) -> Support:
        """Where the variable lies."""
        return REAL

    def masked(self, x: Array) -> tuple[Array, Unit]:
        """`evaluate` anywhere. Beyond `interval` or at NaN: density 0, and an arbitrary CDF."""
        held = self.interval.holds(x)
        log_prob, u = self.evaluate(jnp.where(held, x, 0.5))
        return jnp.where(held, log_prob, -jnp.inf), u

    def _at(self, method: str, x: Any) -> Array:
        x = as_float(x, "x")
        check_broadcast("The points and the parameters", x.shape, self.batch_shape)
        return _apply(method, self, x)


class Parametric(Margin):
    """A member of one of `FAMILIES`."""

    @property
    def definition(self) -> Family:
        return FAMILIES[self.family]

    @property
    def interval(self) -> Support:
        return self.definition.support

    def evaluate(self, x: Array) -> tuple[Array, Unit]:
        s = self.interval.to_line(x)
        log_prob = self.definition.log_density(self._params, s) + self.interval.log_slope(x)
        return log_prob, self.definition.cdf(self._params, s)

    def quantile(self, u: Unit) -> Array:
        x = self.interval.from_line(self.definition.quantile(self._params, u))
        # Rounding must not put a draw on an end, where the density is 0.
        return jnp.clip(x, self.interval.low + tiny(x), self.interval.high * (1 - epsilon(x) / 2))

    @property
    def _params(self) -> Params:
        # Under jit nothing can raise, so what `margin` would refuse becomes NaN.
        pairs = zip(self.definition.domains, self.params, strict=True)
        return tuple(jnp.where(domain.holds(value), value, jnp.nan) for domain, value in pairs)

    def __repr__(self) -> str:
        return f"margin({self.family!r}, {shown(self.params)})"


class Empirical(Margin):
    """The law of a sample. It has no density, and adds 0 to a log density.

    Attributes:
        values: The distinct values in order, with the last repeated as padding.
        levels: Their pseudo-observations, between which the CDF is linear.
        shares: The share of the sample at or below each.
    """

    values: Array
    levels: Array
    shares: Array

    def evaluate(self, x: Array) -> tuple[Array, Unit]:
        return jnp.zeros_like(x), Probability(jnp.interp(x, self.values, self.levels))

    def quantile(self, u: Unit) -> Array:
        return self.values[jnp.searchsorted(self.shares, u.p)]

    def __repr__(self) -> str:
        if is_traced(self):
            return "margin('empirical', ...)"
        values = np.unique(self.values)
        return f"margin('empirical', {len(values)} values from {values[0]:.6g} to {values[-1]:.6g})"


@functools.partial(jax.jit, static_argnums=0)
def _apply(method: str, margin: Margin, x: Array) -> Array:
    margin = jax.tree.map(lambda value: value.astype(x.dtype), margin)
    low, high = margin.interval[:2]
    if method == "icdf":
        inner = margin.quantile(interior(jnp.broadcast_arrays(x, *margin.params)[0]))
        ends = (low, high) if margin.params else (inner, inner)
        return jnp.select([x == 0, x == 1, (x > 0) & (x < 1)], [*ends, inner], jnp.nan)
    log_prob, u = margin.masked(x)
    result = (
        log_prob if method == "log_prob" else jnp.where(x <= low, 0, jnp.where(x >= high, 1, u.p))
    )
    return jnp.where(jnp.isnan(x), jnp.nan, result)


def margin(family: str, params: Any, *, weights: Any = None) -> Margin:
    """Make the law of one variable.

    Args:
        family: A name such as "normal" or "gamma", or "empirical".
        params: A tuple with a number or an array for each parameter. For "empirical", the sample,
            whose NaNs are left out.
        weights: For "empirical", one for each value; a weight of 2 counts it twice.
    """
    check_choice("margin", family, NAMES)
    if family == "empirical":
        return _empirical(as_float(params, "The sample"), weights)
    if weights is not None:
        raise InputError(f"Only an empirical margin takes weights, and not {family}.")
    definition = FAMILIES[family]
    values = split_params(family, definition.names, params)
    for name, domain, value in zip(definition.names, definition.domains, values, strict=True):
        if not is_traced(value):
            value = np.asarray(value)
            for bad in value[~domain.holds(value)][:1]:
                raise InputError(f"{family}: {name} must lie in {domain}, but is {bad}.")
    check_broadcast("The parameters", *(value.shape for value in values))
    return Parametric(family, tuple(map(jnp.asarray, values)))


def _empirical(sample: Any, weights: Any) -> Empirical:
    sample = np.asarray(sample)
    if sample.ndim != 1:
        raise InputError(f"The sample must have shape (n,), but has shape {sample.shape}.")
    weights = row_weights(weights, sample, "The sample")
    counted = ~np.isnan(sample) & (weights > 0)
    if not counted.any() or np.isinf(sample[counted]).any():
        raise InputError("An empirical margin needs at least one value, and no infinite ones.")
    values, places = np.unique(sample[counted], return_inverse=True)
    counts = np.bincount(places, weights[counted])
    levels = pseudo_observations(values, weights=counts) if len(values) > 1 else np.full(1, 0.5)
    totals, room = counts.cumsum(), bucket(len(sample)) - len(values)
    columns = (values, levels, totals / totals[-1])
    return Empirical(
        "empirical", (), *(jnp.asarray(np.pad(c, (0, room), "edge"), sample.dtype) for c in columns)
    )
