"""Training data in standard units, less a global linear fit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon, matmul
from copulax.numerics.sweep import inverses
from copulax.polya.regression.neighbours import Kernel, Neighbours, neighbours
from copulax.polya.regression.sample import Sample
from copulax.polya.regression.screening import Screen, screen

_REACH = 10
# In rows' worth of information. Even one serves collinear covariates, and more of them than rows.
_RIDGES = 1, 4, 16, 64, 256, 1024


class Units(NamedTuple):
    """The way from the data's units to standard ones, and back."""

    x_limits: tuple[Array, Array]
    x_centre: Array
    x_factor: Array
    y_centre: Array
    slopes: Array
    y_spread: Array

    def covariates(self, x: Array) -> Array:
        """From shape (m, p) to shape (p, m)."""
        return ((jnp.clip(x, *self.x_limits) - self.x_centre) * self.x_factor).T

    def response(self, queries: Array, rest: Array) -> Array:
        return self.y_centre + matmul(self.slopes, queries) + self.y_spread * rest


class Standardised(NamedTuple):
    """A sample whose y is what the linear fit leaves.

    Attributes:
        varies: False for a constant covariate, which has no effect.
        influence: How much each row moves the linear fit's slopes, with shape (p, n).
    """

    sample: Sample
    varies: Array
    influence: Array
    screen: Screen

    def near(self, kernel: Kernel, queries: Array) -> Neighbours:
        return neighbours(kernel, self.sample, self.varies, queries)

    def others(self, kernel: Kernel, rows: Array) -> Neighbours:
        """The neighbours of some training rows, outside their groups."""
        own = self.sample.take(rows)
        return neighbours(kernel, self.sample, self.varies, own.x, own.groups)


def standardise(sample: Sample) -> tuple[Standardised, Units]:
    columns = jnp.vstack([sample.x, sample.y])
    lower, upper = _limits(sample, columns)
    columns = jnp.clip(columns, lower[:, None], upper[:, None])
    sample = sample._replace(x=columns[:-1], y=columns[-1])

    varies = jnp.ptp(sample.x, axis=1) > 0
    numeric = varies & ~sample.categorical
    centre = jnp.where(numeric, sample.average(sample.x), 0)
    factor = jnp.where(numeric, 1 / _spread(sample, sample.x - centre[:, None]), varies)
    x = (sample.x - centre[:, None]) * factor[:, None]

    y_centre = sample.average(sample.y)
    y = sample.y - y_centre
    y_unit = _spread(sample, y)
    sample = sample._replace(x=x, y=y / y_unit)
    slopes, rest, influence = _linear_fit(sample, x * (numeric[:, None] & sample.valid))
    spread = _spread(sample, rest)
    data = Standardised(
        sample._replace(y=rest / spread), varies, influence / spread, screen(sample)
    )
    limits = lower[:-1], upper[:-1]
    return data, Units(limits, centre, factor, y_centre, y_unit * slopes, y_unit * spread)


def _linear_fit(sample: Sample, design: Array) -> tuple[Array, Array, Array]:
    """The slopes, residuals and influences under the ridge that best predicts left-out rows."""
    products, size = matmul(design, design.T), sample.size.astype(design.dtype)

    def fit(ridge: Array) -> tuple[Array, Array, Array, Array]:
        diagonal = jnp.eye(len(design), dtype=design.dtype) * (ridge + 64 * epsilon(design) * size)
        levers = matmul(inverses((products + diagonal)[..., None])[0][..., 0], design)
        slopes = matmul(levers, sample.y)
        rest = sample.y - matmul(slopes, design)
        return slopes, rest, levers, rest / (1 - 1 / size - (levers * design).sum(axis=0))

    ridges = jnp.asarray(_RIDGES, design.dtype)
    errors = jax.lax.map(lambda ridge: sample.average(fit(ridge)[3] ** 2), ridges)
    slopes, rest, levers, left_out = fit(ridges[errors.argmin()])
    return slopes, rest, levers * left_out


def _limits(sample: Sample, columns: Array) -> tuple[Array, Array]:
    """Far beyond all but a column's few extremes. One wild value would flatten all the others."""
    ordered = jnp.sort(jnp.where(sample.valid, columns, jnp.inf))
    trimmed = 1 + sample.size // 500
    lower, upper = ordered[:, trimmed], ordered[:, sample.size - 1 - trimmed]
    measured = (lower < upper) & ~jnp.append(sample.categorical, False)
    lower = jnp.where(measured, lower, ordered[:, 0])
    upper = jnp.where(measured, upper, ordered[:, sample.size - 1])
    return lower - _REACH * (upper - lower), upper + _REACH * (upper - lower)


def _spread(sample: Sample, deviations: Array) -> Array:
    """Their root mean square, without overflow."""
    largest = jnp.abs(deviations).max(axis=-1)
    return largest * jnp.sqrt(sample.average((deviations / largest[..., None]) ** 2))
