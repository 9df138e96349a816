"""The rivals of Chapter 6. Each maps numeric training data and queries to laws, under `jit`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm

from copulax.margins.predictive import PredictiveLaw
from copulax.numerics import normal
from copulax.numerics.precision import epsilon, matmul
from copulax.polya.builders import posterior_tree
from copulax.polya.nodes import depth_limit
from copulax.polya.regression.laws import Histogram
from copulax.polya.regression.sample import in_batches
from copulax.polya.regression.windows import domain

CELLS = 256


class NormalLaw(PredictiveLaw):
    location: Array
    scale: Array

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.location.shape

    def _mean(self) -> Array:
        return self.location

    def _log_prob(self, y: Array) -> Array:
        return norm.logpdf(y, self.location, self.scale)

    def _cdf(self, y: Array) -> Array:
        return norm.cdf(y, self.location, self.scale)

    def _icdf(self, q: Array) -> Array:
        return norm.ppf(q, self.location, self.scale)


def orthonormal(x: Array, queries: Array) -> tuple[Array, Array]:
    """Both with an intercept, in a basis where x's products average to the identity.

    Columns that are constant or repeat others become zero.
    """
    x, queries = _standardised(x, queries)
    variances, axes = jnp.linalg.eigh(matmul(x.T, x) / len(x))
    factors = jnp.where(variances > 1e3 * jnp.finfo(x.dtype).eps, variances**-0.5, 0)
    basis = lambda rows: jnp.pad(matmul(rows, axes * factors), ((0, 0), (1, 0)), constant_values=1)  # noqa: E731
    return basis(x), basis(queries)


def least_squares(design: Array, y: Array) -> tuple[Array, Array]:
    """The coefficients on an `orthonormal` design, and the errors' standard deviation."""
    slopes = matmul(y, design) / len(y)
    freedom = len(y) - design.any(axis=0).sum(dtype=y.dtype)
    return slopes, jnp.sqrt(jnp.sum((y - matmul(design, slopes)) ** 2) / freedom)


@jax.jit
def linear(x: Array, y: Array, queries: Array) -> NormalLaw:
    """Least squares, with normal errors."""
    design, new = orthonormal(x, queries)
    slopes, sd = least_squares(design, y)
    return NormalLaw(matmul(new, slopes), jnp.full(len(new), sd))


@functools.partial(jax.jit, static_argnames="joint")
def kernel(x: Array, y: Array, queries: Array, joint: bool = True) -> Histogram:
    """A ratio of Gaussian kernel estimates, whose mean is that of Nadaraya and Watson.

    Silverman's rule sets the bandwidths: for the `joint` density, or else for that of x.
    """
    dimension = x.shape[1] + joint
    width = (4 / ((dimension + 2) * len(y))) ** (1 / (dimension + 4))
    x, queries = (rows / width for rows in _standardised(x, queries))
    lower, length = domain(y, 0.5)
    cells = jnp.diff(normal.cdf((edges_of(lower, length) - y[:, None]) / (width * y.std())))

    def masses(queries: Array) -> Array:
        closeness = matmul(queries.T, x.T) - jnp.sum(x * x, axis=1) / 2
        return matmul(jax.nn.softmax(closeness), cells)

    return histogram(lower, length, in_batches(masses, queries.T))


@functools.partial(jax.jit, static_argnames=("levels", "margin"))
def joint_tree(
    x: Array, y: Array, queries: Array, levels: int = 9, margin: float = 0.0
) -> Histogram:
    """Slices through a Pólya tree of y and x together, whose box passes y's range by `margin`."""
    lower, length = domain(y, margin)
    corner, sides = domain(x.T, 0)
    unit = lambda rows: jnp.clip((rows - corner) / jnp.where(sides > 0, sides, 1), 0, 1)  # noqa: E731
    points = jnp.column_stack([unit(x), jnp.clip((y - lower) / length, 0, 1)])
    levels = min(levels, max(depth_limit(points.shape[1], y.dtype) // points.shape[1], 1))
    tree = posterior_tree(points, 0, 1, levels=levels)
    centres = jnp.asarray((np.arange(2**levels) + 0.5) / 2**levels, y.dtype)

    def masses(queries: Array) -> Array:
        coordinates = jnp.broadcast_arrays(*queries[..., None], centres)
        return jax.nn.softmax(tree.log_prob(jnp.stack(coordinates, axis=-1)))

    return histogram(lower, length, in_batches(masses, unit(queries).T))


def edges_of(lower: Array, length: Array) -> Array:
    return lower + length * jnp.linspace(0, 1, CELLS + 1, dtype=length.dtype)


def histogram(lower: Array, length: Array, masses: Array) -> Histogram:
    """The law of these masses, none of which rounding may take to 0."""
    masses = jnp.maximum(masses, epsilon(masses) ** 2)
    return Histogram.of(lower, length, masses / masses.sum(axis=-1, keepdims=True), False)


def _standardised(x: Array, queries: Array) -> tuple[Array, Array]:
    factors = jnp.where(jnp.ptp(x, axis=0) > 0, 1 / x.std(axis=0), 0)
    return (x - x.mean(axis=0)) * factors, (queries - x.mean(axis=0)) * factors
