"""A regression with its data and prior, as arrays: what the pure functions take.

Every coefficient is held as θ, in units of its prior, so that the prior is standard normal. A slope
that selection leaves out is exactly 0.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.precision import epsilon, matmul
from copulax.numerics.pytree import Model
from copulax.numerics.unit import Logit, Unit, interior
from copulax.regression.coupling import Observed, joint_log_prob
from copulax.regression.predictive import quantile
from copulax.regression.responses import Predictors


class Coefficients(NamedTuple):
    """For each coefficient of the standardised covariates.

    Attributes:
        mean, sd: Its prior, so that it equals mean + sd θ.
        firm: 1 if the prior counts, and 0 under maximum likelihood.
        limit: The search keeps |θ| within this.
        optional: Whether selection may leave it out.
    """

    mean: Any
    sd: Any
    firm: Any
    limit: Any
    optional: Any


class Part(Model):
    """A response's margin, or the copula.

    Attributes:
        designs: By feature, its covariates (p, n), or (1, 1) if it is constant.
        index: By feature, where each copy's coefficients (copies, p) stand in θ.
    """

    law: Any = eqx.field(static=True)
    designs: dict[str, Any]
    index: dict[str, Any]
    coefficients: Coefficients
    y: Any

    def predictors(self, theta: Array) -> Predictors:
        beta = self.coefficients.mean + self.coefficients.sd * theta
        return {name: matmul(beta[self.index[name]], x) for name, x in self.designs.items()}

    def scores(self, slopes: Predictors, rows: int) -> Array:
        """From the rows' derivatives in the predictors, those in θ."""
        scores = jnp.zeros((len(self.coefficients.sd), rows), self.coefficients.sd.dtype)
        for name, x in self.designs.items():
            scores = scores.at[self.index[name]].add(slopes[name][:, None] * x)
        return scores * self.coefficients.sd[:, None]


class Problem(Model):
    """One margin, or two and their copula.

    Attributes:
        weights: 1 for a row, and 0 for padding.
        inclusion: The parameters of the beta-binomial prior on the number of optional slopes.
    """

    parts: tuple[Part, ...]
    weights: Any
    inclusion: Any

    @property
    def coefficients(self) -> Coefficients:
        each = (part.coefficients for part in self.parts)
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *each)

    @property
    def places(self) -> list[slice]:
        """Where each part's coefficients stand in θ."""
        ends = np.cumsum([0, *(len(part.coefficients.sd) for part in self.parts)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def margins(self) -> list[Self]:
        """Each response alone."""
        return [dataclasses.replace(self, parts=(part,)) for part in self.parts[:2]]

    def with_responses(self, y: Any) -> Self:
        """The same covariates and prior, with other responses (responses, n)."""
        parts = [dataclasses.replace(part, y=y[k]) for k, part in enumerate(self.parts[:2])]
        return dataclasses.replace(self, parts=(*parts, *self.parts[2:]))

    def some_rows(self, count: int) -> Self:
        """So many rows, evenly spread."""
        rows = (np.arange(count) + 0.5) / count * jnp.sum(self.weights > 0)

        def take(values: Array) -> Array:
            return values if values.shape[-1] == 1 else values[..., rows.astype(int)]

        parts = [
            dataclasses.replace(p, designs=jax.tree.map(take, p.designs), y=jax.tree.map(take, p.y))
            for p in self.parts
        ]
        return dataclasses.replace(self, parts=tuple(parts), weights=take(self.weights))

    def predictors(self, theta: Array) -> list[Predictors]:
        return [
            part.predictors(theta[at]) for part, at in zip(self.parts, self.places, strict=True)
        ]

    def rows(self, etas: list[Predictors], labels: Array | None = None) -> Array:
        """Each row's log-likelihood. With `labels`, that of the row and of its component."""
        first = self.parts[0]
        if labels is not None:
            return jnp.take_along_axis(first.law.terms(etas[0], first.y), labels[None], 0)[0]
        if len(self.parts) == 1:
            return first.law.log_prob(etas[0], first.y)
        observed = (Observed.of(p.law, etas[k], p.y) for k, p in enumerate(self.parts[:2]))
        return joint_log_prob(self.parts[2].law.copula(etas[2]), *observed)

    def log_likelihood(self, theta: Array) -> Array:
        return jnp.sum(self.weights * self.rows(self.predictors(theta)))

    def log_density(self, theta: Array) -> Array:
        """The posterior's, up to a constant."""
        return self.log_likelihood(theta) - jnp.sum(self.coefficients.firm * theta**2) / 2

    def scores(self, theta: Array, labels: Array | None = None) -> tuple[Array, Array]:
        """`rows`, and their derivatives (coefficients, n) in θ."""
        count = len(self.weights)
        etas = jax.tree.map(
            lambda eta: jnp.broadcast_to(eta, (len(eta), count)), self.predictors(theta)
        )
        values, pull_back = jax.vjp(lambda etas: self.rows(etas, labels), etas)
        slopes = zip(self.parts, *pull_back(jnp.ones_like(values)), strict=True)
        return values, jnp.concatenate([part.scores(own, count) for part, own in slopes])

    def simulate(self, key: Array, theta: Array) -> Array:
        """New responses (responses, n) at these covariates."""
        etas, shape = self.predictors(theta), (len(self.parts[:2]), len(self.weights))
        levels = jax.random.uniform(key, shape, theta.dtype)
        points: list[Unit] = [interior(jnp.maximum(level, epsilon(level))) for level in levels]
        if len(points) == 2:
            points[1] = self.parts[2].law.copula(etas[2]).inverse(*points)
        single = jax.tree.map(lambda eta: eta[:, None], etas)
        return jnp.stack(
            [quantile(self.parts[k].law, single[k], Logit(u.logit)) for k, u in enumerate(points)]
        )


@jax.jit
def pointwise(problem: Problem, thetas: Array) -> Array:
    """Each row's log-likelihood (draws, n) at each θ."""
    return jax.lax.map(lambda theta: problem.rows(problem.predictors(theta)), thetas)
