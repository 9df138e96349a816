"""Density estimation in one call: an average of centred trees whose partitions are shifted."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from copulax.numerics.arguments import sample_shape
from copulax.numerics.roots import increasing_root
from copulax.polya.centred import CentredTree
from copulax.polya.random_density import RandomDensity


class TreeDensity(RandomDensity):
    """An estimate from `fit_density`.

    Attributes:
        middle: With `spread`, what standardises each coordinate once its bounds are removed.
        trees: Stacked along a first axis.
        concentration: The α of the first halving, which the marginal likelihood chose.
    """

    middle: Array
    spread: Array
    trees: CentredTree
    concentration: Array

    def log_prob(self, x: Any) -> Array:
        """The log density, which is -∞ on and beyond the bounds."""
        return _log_prob(self, self._points(x))

    def cdf(self, x: Any) -> Array:
        """The distribution function, in one dimension."""
        return _cdf(self, self._numbers(x, "cdf"))

    def icdf(self, q: Any) -> Array:
        """The quantile function, in one dimension."""
        return _icdf(self, self._numbers(q, "icdf"))

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Independent points."""
        return _sample(self, key, sample_shape(shape))

    def draw(self, key: Array) -> "TreeDensity":
        """One random density, on one of the partitions."""
        choice_key, key = jax.random.split(key)
        choice = jax.random.randint(choice_key, (1,), 0, len(self.trees.shift))
        one = jax.tree.map(lambda leaf: leaf[choice], self.trees)
        return dataclasses.replace(
            self, trees=dataclasses.replace(one, tree=one.tree.draw(key[None]))
        )

    def tamed(self, rows: Array) -> Array:
        """Rows (n, k) without bounds, and with tails light enough for a logistic centre."""
        return jnp.arcsinh((unbounded(rows, self.lower, self.upper) - self.middle) / self.spread)

    def untamed(self, tamed: Array) -> Array:
        free = self.middle + self.spread * jnp.sinh(tamed)
        lower, upper = self.lower, self.upper
        above = jnp.where(upper < jnp.inf, (upper - lower) * jax.nn.sigmoid(free), jnp.exp(free))
        below = jnp.where(upper < jnp.inf, upper - jnp.exp(-free), free)
        return jnp.where(lower > -jnp.inf, lower + above, below)

    def __repr__(self) -> str:
        return f"TreeDensity(dimension={self.lower.size}, concentration={self.concentration})"


def unbounded(x: Any, lower: Any, upper: Any, xp: Any = jnp) -> Any:
    """x itself, a log or a logit, according to which bounds are finite."""
    above = xp.log(xp.where(lower > -np.inf, x - lower, 1))
    below = xp.log(xp.where(upper < np.inf, upper - x, 1))
    return xp.where((lower > -np.inf) | (upper < np.inf), above - below, x)


def _rows(density: TreeDensity, x: Array) -> Array:
    return x.astype(density.middle.dtype).reshape(-1, density.lower.size)


@jax.jit
def _log_prob(density: TreeDensity, x: Array) -> Array:
    rows = _rows(density, x)
    tamed, slopes = jax.jvp(density.tamed, (rows,), (jnp.ones_like(rows),))
    each = jax.lax.map(lambda tree: tree.log_prob(tamed), density.trees)
    log_prob = logsumexp(each, 0, b=1 / len(each)) + jnp.log(slopes).sum(-1)
    outside = ((rows <= density.lower) | (rows >= density.upper)).any(-1)
    return jnp.where(outside, -jnp.inf, log_prob).reshape(x.shape[: x.ndim - density.lower.ndim])


def _tamed_cdf(density: TreeDensity, tamed: Array) -> Array:
    def cdf(centred: CentredTree) -> Array:
        turns = jnp.append(centred.frame.to_cube(tamed[:, None])[0], 0) + centred.shift
        wound = turns // 1 + centred.tree.transport(turns[:, None] % 1, False)[0][:, 0]
        return wound[:-1] - wound[-1]

    return jax.lax.map(cdf, density.trees).mean(0).clip(0, 1)


@jax.jit
def _cdf(density: TreeDensity, x: Array) -> Array:
    rows = _rows(density, x)
    inside = _tamed_cdf(density, density.tamed(rows)[:, 0])[:, None]
    return jnp.select([rows <= density.lower, rows >= density.upper], [0, 1], inside).reshape(
        x.shape
    )


@jax.jit
def _icdf(density: TreeDensity, q: Array) -> Array:
    rows = _rows(density, q)
    inside = (rows > 0) & (rows < 1)
    wanted = jnp.where(inside, rows, 0.5)[:, 0]
    tamed = increasing_root(lambda t: _tamed_cdf(density, t) - wanted, jnp.zeros_like(wanted))
    choices = [density.untamed(tamed[:, None]), density.lower, density.upper]
    return jnp.select([inside, rows == 0, rows == 1], choices, jnp.nan).reshape(q.shape)


@functools.partial(jax.jit, static_argnums=2)
def _sample(density: TreeDensity, key: Array, shape: tuple[int, ...]) -> Array:
    count, dimension = len(density.trees.shift), density.lower.size
    uniform = jax.random.uniform(key, (*shape, dimension + 1), density.middle.dtype)
    chosen, rows = jnp.split(uniform.reshape(-1, dimension + 1), [1], 1)

    def take(drawn: Array, at: tuple[Array, CentredTree]) -> tuple[Array, None]:
        return jnp.where(chosen * count >= at[0], at[1].warp(rows), drawn), None

    tamed, _ = jax.lax.scan(take, rows, (jnp.arange(count), density.trees))
    return density.untamed(tamed).reshape(shape + density.lower.shape)
