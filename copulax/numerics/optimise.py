"""Maximum likelihood from per-row scores, with a status in place of an exception."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from copulax.errors import ConvergenceError
from copulax.numerics.precision import epsilon, matmul
from copulax.numerics.scoring import scoring

_OPTIMISM = 8


class Status(enum.IntEnum):
    """How a search ended."""

    CONVERGED = 0
    OUT_OF_STEPS = 1
    STALLED = 2
    NOT_FINITE = 3


_CAUSES = {
    Status.OUT_OF_STEPS: "it was still improving at its last step",
    Status.STALLED: "no step improved it, though its slope is not zero",
    Status.NOT_FINITE: "the likelihood is not finite at the starting values",
}


class Solution(NamedTuple):
    """The best point found.

    Attributes:
        params: The point.
        log_likelihood: Its log-likelihood.
        information: The sum of each parameter's squared scores there.
        status: A `Status`.
        steps: The number of evaluations.
    """

    params: Array
    log_likelihood: Array
    information: Array
    status: Array
    steps: Array

    @classmethod
    def untried(cls, params: Array) -> "Solution":
        """A placeholder that any solution betters."""
        worst, status = jnp.array(-jnp.inf, params.dtype), jnp.array(Status.NOT_FINITE.value)
        return cls(params, worst, jnp.zeros_like(params), status, jnp.array(0))

    def unless(self, flag: Array, other: "Solution") -> "Solution":
        """This solution, or the other where `flag` holds."""
        return jax.tree.map(lambda own, new: jnp.where(flag, new, own), self, other)


def require_convergence(status: Any, what: str, remedy: str) -> None:
    """Raise unless a concrete status is `CONVERGED`."""
    if status != Status.CONVERGED:
        raise ConvergenceError(f"{what} did not converge: {_CAUSES[Status(int(status))]}. {remedy}")


def maximise(
    log_likelihood: Callable[[Array], tuple[Array, Array]],
    start: Array,
    lower: Array,
    upper: Array,
    weights: Array,
    max_steps: int = 500,
    rival: Array | float = -jnp.inf,
) -> Solution:
    """Maximise a weighted sum of log-likelihoods within bounds.

    Args:
        log_likelihood: Maps p parameters to the n rows' values and their (p, n) scores.
        start: The first point, which is clipped to the bounds.
        lower: Lower bounds, which may be infinite.
        upper: Upper bounds. A parameter with equal bounds stays fixed.
        weights: One for each row.
        max_steps: The most evaluations to make.
        rival: Give up once this log-likelihood is beyond several times the gain in prospect.
    """

    def evaluate(params: Array) -> tuple[Array, Array, Array]:
        return totals(*log_likelihood(params), weights, jnp.sum(lower < upper))

    return climb(evaluate, start, lower, upper, weights.sum(), max_steps, rival)


def totals(values: Array, scores: Array, weights: Array, size: Any) -> tuple[Array, Array, Array]:
    """The rows' log-likelihood, its gradient, and its rough curvature in `size` free parameters."""
    # With few rows for each parameter the outer product is near singular; lean on its diagonal.
    leaning = jnp.square(size / (size + jnp.sum(weights > 0))).astype(scores.dtype)
    weighted = scores * weights
    outer = matmul(weighted, scores.T) * jnp.where(jnp.eye(len(scores), dtype=bool), 1, 1 - leaning)
    return jnp.sum(values * weights), weighted.sum(axis=1), outer


def climb(
    evaluate: Callable[[Array], tuple[Array, Array, Array]],
    start: Array,
    lower: Array,
    upper: Array,
    rows: Array,
    max_steps: int = 500,
    rival: Array | float = -jnp.inf,
    stepwise: bool = False,
) -> Solution:
    """`maximise` any sum over so many rows, given its value, gradient and rough curvature.

    If `stepwise`, the host runs the loop. A compiled `evaluate` can then serve other ends too, and
    the search itself compiles once for all functions of so many parameters.
    """
    limits = Limits(lower, upper, rows, max_steps, rival)

    def step(search: Progress) -> Progress:
        return advance(limits, search, *evaluate(search.params))

    search = begin(limits, start)
    while stepwise and search.going:
        search = step(search)
    if not stepwise:
        search = jax.lax.while_loop(lambda search: search.going, step, search)
    return finish(limits, search)


class Limits(NamedTuple):
    """The settings of `climb`, for a caller that takes its steps itself."""

    lower: Array
    upper: Array
    rows: Array
    max_steps: Any
    rival: Any

    def tolerance(self, state: Any) -> Array:
        return 1e-10 + 2 * epsilon(state.params) * (jnp.abs(state.value) + self.rows)


class Progress(NamedTuple):
    params: Array
    state: Any
    steps: Array
    going: Array


@jax.jit
def begin(limits: Limits, start: Array) -> Progress:
    first = jnp.clip(start, limits.lower, limits.upper)
    return Progress(first, scoring(*limits[:2]).init(first), jnp.zeros((), int), jnp.array(True))


@jax.jit
def advance(
    limits: Limits, search: Progress, value: Array, gradient: Array, information: Array
) -> Progress:
    (lower, upper), params, count = limits[:2], search.params, search.steps + 1
    state: Any
    updates, state = scoring(lower, upper).update(
        -gradient, search.state, params, value=-value, information=information
    )
    moved: Any = optax.apply_updates(params, updates)
    # Put on a bound what lies beyond it, or short of it by rounding.
    slack = 8 * epsilon(params) * jnp.maximum(jnp.abs(params), jnp.abs(moved))
    moved = jnp.where(moved < lower + slack, lower, jnp.where(moved > upper - slack, upper, moved))
    going = ~(state.decrement * state.length <= limits.tolerance(state)) & (state.length > 1e-12)
    going &= ~(_OPTIMISM * state.decrement * jnp.sqrt(state.length) - state.value < limits.rival)
    going &= jnp.isfinite(state.value) & (count < limits.max_steps)
    return Progress(moved, state, count, going)


@jax.jit
def finish(limits: Limits, search: Progress) -> Solution:
    _, state, count, _ = search
    # Rounding can stop the search early; 1e-4 in log-likelihood is 1/70 of a standard error.
    settled = state.decrement <= 1e-4 + 100 * limits.tolerance(state)
    status = jnp.select(
        [~jnp.isfinite(state.value), settled, count >= limits.max_steps],
        [Status.NOT_FINITE.value, Status.CONVERGED.value, Status.OUT_OF_STEPS.value],
        Status.STALLED.value,
    )
    return Solution(state.params, -state.value, jnp.diag(state.information), status, count)
