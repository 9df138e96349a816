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
    optimiser = scoring(lower, upper)
    # With few rows for each parameter the outer product is near singular; lean on its diagonal.
    size, rows = jnp.sum(lower < upper), jnp.sum(weights > 0)
    leaning = jnp.square(size / (size + rows)).astype(start.dtype)

    def tolerance(state: Any) -> Array:
        return 1e-10 + 2 * epsilon(start) * (jnp.abs(state.value) + weights.sum())

    def searching(carry: tuple[Array, Any, Array]) -> Array:
        _, state, count = carry
        promising = ~(state.decrement * state.length <= tolerance(state)) & (state.length > 1e-12)
        promising &= ~(_OPTIMISM * state.decrement * jnp.sqrt(state.length) - state.value < rival)
        return (count == 0) | (promising & jnp.isfinite(state.value) & (count < max_steps))

    def step(carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        params, state, count = carry
        values, scores = log_likelihood(params)
        weighted = scores * weights
        outer = matmul(weighted, scores.T)
        updates, state = optimiser.update(
            -weighted.sum(axis=1),
            state,
            params,
            value=-jnp.sum(values * weights),
            information=outer * jnp.where(jnp.eye(len(start), dtype=bool), 1, 1 - leaning),
        )
        moved: Any = optax.apply_updates(params, updates)
        return snap(moved, jnp.maximum(jnp.abs(params), jnp.abs(moved))), state, count + 1

    def snap(params: Array, size: Array) -> Array:
        """Put on a bound what lies beyond it, or short of it by rounding."""
        slack = 8 * epsilon(start) * size
        return jnp.where(
            params < lower + slack, lower, jnp.where(params > upper - slack, upper, params)
        )

    first = jnp.clip(start, lower, upper)
    _, state, count = jax.lax.while_loop(
        searching, step, (first, optimiser.init(first), jnp.array(0))
    )
    # Rounding can stop the search early; 1e-4 in log-likelihood is 1/70 of a standard error.
    settled = state.decrement <= 1e-4 + 100 * tolerance(state)
    status = jnp.select(
        [~jnp.isfinite(state.value), settled, count >= max_steps],
        [Status.NOT_FINITE.value, Status.CONVERGED.value, Status.OUT_OF_STEPS.value],
        Status.STALLED.value,
    )
    return Solution(state.params, -state.value, jnp.diag(state.information), status, count)
