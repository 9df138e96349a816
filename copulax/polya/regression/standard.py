"""Training data in standard units, less a global linear fit."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon, matmul
from copulax.numerics.sweep import inverses
from copulax.polya.regression.neighbours import Kernel, Neighbours, neighbours
from copulax.polya.regression.sample import Sample

_REACH = 10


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

    # A ridge of one row's information serves collinear covariates, and more of them than rows.
    design, y_centre = x * (numeric[:, None] & sample.valid), sample.average(sample.y)
    ridge = jnp.eye(len(x), dtype=x.dtype) * (1 + 64 * epsilon(x) * sample.size)
    levers = matmul(inverses((matmul(design, design.T) + ridge)[..., None])[0][..., 0], design)
    slopes = matmul(levers, sample.y - y_centre)
    rest = sample.y - y_centre - matmul(slopes, design)
    y_spread = _spread(sample, rest)
    leverage = jnp.einsum("pn,pn->n", levers, design, precision="highest")
    influence = levers * rest / y_spread / (1 - leverage)
    data = Standardised(sample._replace(x=x, y=rest / y_spread), varies, influence)
    return data, Units((lower[:-1], upper[:-1]), centre, factor, y_centre, slopes, y_spread)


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
