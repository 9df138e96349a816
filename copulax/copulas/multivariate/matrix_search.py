"""Maximum likelihood for a correlation matrix, at a cost per step of n d² and not n d⁴.

The Gaussian copula's Fisher information can be inverted in closed form, whatever d. That gives the
direction. Barzilai and Borwein's step length allows for Student tails and for gaps.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.optimise import Solution, Status
from copulax.numerics.precision import epsilon, matmul

_MAX_STEPS = 1000


class _Point(NamedTuple):
    matrix: Array
    value: Array
    gradient: Array
    direction: Array

    @property
    def decrement(self) -> Array:
        """The gain that a full step promises."""
        return jnp.sum(self.gradient * self.direction) / 2


def _scoring_direction(matrix: Array, gradient: Array) -> Array:
    """2 R (G - Λ) R, with the diagonal Λ that leaves the diagonal of R alone."""
    free = matmul(matmul(matrix, gradient), matrix)
    multipliers = jnp.linalg.solve(matrix * matrix, jnp.diag(free))
    direction = free - matmul(matrix * multipliers, matrix)
    return jnp.where(jnp.eye(len(matrix), dtype=bool), 0, direction + direction.T)


def best_matrix(log_likelihood: Callable[[Array], Array], start: Array, size: Array) -> Solution:
    """Maximise for a sample of this size. The `information` on each entry is the Gaussian one."""

    def tolerance(point: _Point) -> Array:
        return 1e-11 + epsilon(start) * (jnp.abs(point.value) + size)

    def searching(carry: tuple[_Point, Array, Array]) -> Array:
        best, length, count = carry
        return (count == 0) | ((best.decrement * length > tolerance(best)) & (count < _MAX_STEPS))

    def step(carry: tuple[_Point, Array, Array]) -> tuple[_Point, Array, Array]:
        best, length, count = carry
        matrix = best.matrix + length * best.direction
        value, gradient = jax.value_and_grad(log_likelihood)(matrix)
        trial = _Point(matrix, value, gradient, _scoring_direction(matrix, gradient) / size)
        change = best.gradient - gradient
        ratio = jnp.sum(best.direction * change) / jnp.sum(
            (best.direction - trial.direction) * change
        )
        better = (value > best.value) & jnp.isfinite(trial.decrement)
        length *= jnp.where(better, jnp.where(ratio > 0, jnp.clip(ratio, 0.1, 10), 1), 0.25)
        best = jax.tree.map(lambda new, old: jnp.where(better, new, old), trial, best)
        return best, length, count + 1

    nothing, one = jnp.zeros_like(start), jnp.ones((), start.dtype)
    first = _Point(start, -jnp.inf * one, nothing, nothing)
    best, _, count = jax.lax.while_loop(searching, step, (first, one, jnp.array(0)))
    settled = best.decrement <= 1e-4 + 100 * tolerance(best)
    # Where some columns determine another, the likelihood has no maximum to settle on.
    precision = jnp.linalg.inv(best.matrix)
    settled &= jnp.abs(precision).max() < epsilon(start) ** -0.75
    status = jnp.select(
        [~jnp.isfinite(best.value), settled, count >= _MAX_STEPS],
        [Status.NOT_FINITE.value, Status.CONVERGED.value, Status.OUT_OF_STEPS.value],
        Status.STALLED.value,
    )
    information = size * (jnp.outer(jnp.diag(precision), jnp.diag(precision)) + precision**2)
    return Solution(best.matrix, best.value, information, status, count)
