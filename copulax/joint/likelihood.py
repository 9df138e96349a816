"""The likelihood of a joint distribution, as pure functions of arrays.

Data have shape (d, n), with NaN for gaps. Parameters run through the margins, then the copula.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.joint import dependence
from copulax.joint.columns import Columns
from copulax.numerics.optimise import Solution, maximise


class Parts(NamedTuple):
    """The margins and the copula of a joint distribution that is being fitted."""

    columns: Columns
    copula: dependence.Fittable

    @property
    def vector(self) -> Array:
        return jnp.concatenate([self.columns.vector, dependence.vector(self.copula)])

    def with_vector(self, vector: Array) -> "Parts":
        marginal, rest = jnp.split(vector, [len(self.columns.owners)])
        return Parts(self.columns.with_vector(marginal), dependence.with_vector(self.copula, rest))

    @property
    def bounds(self) -> Array:
        both = jnp.concatenate([self.columns.bounds, self.copula.bounds], axis=1)
        return both.astype(self.vector.dtype)


@jax.jit
def marginal_terms(columns: Columns, x: Array) -> tuple[Array, Array]:
    """Each row's log density under the margins alone, and the logits, which keep the NaNs."""
    log_probs, logits = columns.evaluate(x)
    return log_probs.sum(axis=0), jnp.where(jnp.isnan(x), jnp.nan, logits)


def _joint_scores(
    parts: Parts, x: Array, max_gaps: int, shift: Array | float = 0.0
) -> tuple[Array, Array]:
    marginal, logits = marginal_terms(parts.columns, x)
    log_prob, by_logit, by_params = dependence.full_scores(parts.copula, logits + shift, max_gaps)
    slopes = parts.columns.slopes(x)
    by_margins = slopes.of_log_prob + slopes.of_logit * by_logit[parts.columns.owners]
    return marginal + log_prob, jnp.concatenate([by_margins, by_params])


@functools.partial(jax.jit, static_argnums=(4, 5))
def equations(
    parts: Parts, vector: Array, x: Array, shift: Array, max_gaps: int, method: str
) -> Array:
    """The terms (p, n) that a method sets to sum to 0, with each column's logits shifted (d, 1)."""
    parts = parts.with_vector(vector)
    if method == "joint":
        return _joint_scores(parts, x, max_gaps, shift)[1]
    logits = marginal_terms(parts.columns, x)[1] + shift
    by_params = dependence.stage_scores(parts.copula, logits, max_gaps)
    return jnp.concatenate([parts.columns.slopes(x).of_log_prob, by_params])


@functools.partial(jax.jit, static_argnums=3)
def maximise_jointly(
    start: Parts, x: Array, weights: Array, max_gaps: int
) -> tuple[Parts, Solution]:
    """Maximise the whole likelihood in the parameters of the margins and the copula together."""

    def scores(vector: Array) -> tuple[Array, Array]:
        return _joint_scores(start.with_vector(vector), x, max_gaps)

    lower, upper = start.bounds
    solution = maximise(scores, start.vector, lower, upper, weights, max_steps=5000)
    return start.with_vector(solution.params), solution
