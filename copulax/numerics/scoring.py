"""Damped Fisher scoring within bounds, as an optax transformation.

The outer product of the rows' scores is a cheap curvature that is excellent when the model fits.
The last few steps correct it by BFGS updates. If the search goes on for long, the outer product is
evidently a poor guide, and plain BFGS takes over from the curvature reached.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from copulax.numerics.precision import epsilon, floor, matmul

_MEMORY = 8
_SCORING_STEPS = 20


class ScoringState(NamedTuple):
    """The best point so far, and what is known of the curvature there.

    Attributes:
        curvature: The matrix from which the next step comes.
        age: The number of steps accepted since the corrections were last dropped.
        steps: The latest accepted steps, oldest first.
        changes: The change of the gradient over each of them.
        length: The share of a full step to try next.
        decrement: The decrease that a full step promises; it is 0 at a minimum.
    """

    params: Array
    value: Array
    gradient: Array
    information: Array
    curvature: Array
    age: Array
    steps: Array
    changes: Array
    length: Array
    decrement: Array


def _corrected(information: Array, steps: Array, changes: Array) -> Array:
    def bfgs(matrix: Array, secant: tuple[Array, Array]) -> tuple[Array, None]:
        step, change = secant
        image = jnp.sum(matrix * step, axis=1)
        measured, assumed = jnp.sum(step * change), jnp.sum(step * image)
        # Powell's damping: where the function is flat or concave, only flatten the matrix.
        trust = jnp.where(measured < 0.1 * assumed, 0.9 * assumed / (assumed - measured), 1)
        change = trust * change + (1 - trust) * image
        gain = (
            jnp.outer(change, change) / jnp.sum(step * change) - jnp.outer(image, image) / assumed
        )
        return jnp.where(assumed > floor(step), matrix + gain, matrix), None

    return jax.lax.scan(bfgs, information, (steps, changes))[0]


def _solve_positive(matrix: Array, vector: Array) -> Array:
    if len(vector) > 3:
        factor = jnp.linalg.cholesky(matrix, symmetrize_input=False)
        return jax.scipy.linalg.cho_solve((factor, True), vector)
    # For a pair copula, calling LAPACK costs more than eliminating by hand.
    rows = jnp.column_stack([matrix, vector])
    for k in range(len(vector)):
        pivot = rows[k] / rows[k, k]
        rows = jnp.where(
            jnp.arange(len(vector))[:, None] == k, pivot, rows - rows[:, k, None] * pivot
        )
    return rows[:, -1]


def _bounded_step(
    curvature: Array, gradient: Array, below: Array, above: Array
) -> tuple[Array, Array]:
    """A Newton step within [below, above], and the decrease that it promises before clipping."""
    scale = jax.lax.rsqrt(jnp.maximum(jnp.diag(curvature), floor(gradient)))
    identity = jnp.eye(len(gradient), dtype=gradient.dtype)
    scaled = curvature * jnp.outer(scale, scale) + epsilon(gradient) ** 0.65 * identity

    def pin_and_solve(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        pinned, step = carry
        pull = jnp.where(
            pinned, 0, (gradient + matmul(curvature, jnp.where(pinned, step, 0))) * scale
        )
        solution = _solve_positive(jnp.where(pinned | pinned[:, None], identity, scaled), pull)
        step = jnp.where(pinned, step, -solution * scale)
        clipped = jnp.clip(step, below, above)
        return (pinned | (clipped != step), clipped), jnp.sum(pull * solution) / 2

    blocked = ((below >= 0) & (gradient >= 0)) | ((above <= 0) & (gradient <= 0))
    (_, step), decrements = jax.lax.scan(
        pin_and_solve, (blocked, jnp.zeros_like(gradient)), length=3
    )
    return step, decrements[0]


def scoring(lower: Array, upper: Array) -> optax.GradientTransformationExtraArgs:
    """Minimise a negative log-likelihood over a parameter vector in [lower, upper].

    `update` takes the keywords `value` and `information`, the scores' outer product. It needs no
    function to call back: after a step that raised the value, the next update returns to the best
    point and tries a shorter one. Equal bounds hold a parameter fixed.
    """

    free = lower < upper
    # Some curvature on the scale of the box, for parameters that have no effect at this point.
    ridge = jnp.diag(jnp.where(free, 1e-4 / (upper - lower) ** 2, 0))

    def init(params: Any) -> ScoringState:
        history = jnp.zeros((_MEMORY, len(params)), params.dtype)
        worst, one = jnp.array(jnp.inf, params.dtype), jnp.ones((), params.dtype)
        unknown = jnp.diag(jnp.ones_like(params))
        return ScoringState(
            params=params,
            value=worst,
            gradient=jnp.zeros_like(params),
            information=unknown,
            curvature=unknown,
            age=jnp.array(0),
            steps=history,
            changes=history,
            length=one,
            decrement=worst,
        )

    def update(
        updates: Any, state: Any, params: Any = None, **extra: Array
    ) -> tuple[Array, ScoringState]:
        value, information = extra["value"], extra["information"]
        step = jnp.where(jnp.isfinite(state.value), params - state.params, 0)
        change = jnp.where(free, updates - state.gradient, 0)
        trial = state._replace(
            params=params,
            value=value,
            gradient=updates,
            information=information,
            age=state.age + 1,
            steps=jnp.concatenate([state.steps[1:], step[None]]),
            changes=jnp.concatenate([state.changes[1:], change[None]]),
            length=jnp.minimum(3 * state.length, 1),
        )
        # Corrections that keep misleading are dropped.
        trusted = state.length > 0.01
        retreat = state._replace(
            length=state.length / 4, steps=state.steps * trusted, age=state.age * trusted
        )
        better = (value < state.value) & jnp.isfinite(value + jnp.trace(information))
        state = jax.tree.map(lambda new, old: jnp.where(better, new, old), trial, retreat)

        young = state.age <= _SCORING_STEPS
        unused = young | (better & (jnp.arange(_MEMORY) == _MEMORY - 1))
        base = jnp.where(young, state.information, state.curvature)
        state = state._replace(
            curvature=_corrected(base, state.steps * unused[:, None], state.changes)
        )
        curvature = (state.curvature + ridge) / state.length
        step, decrement = _bounded_step(
            curvature, state.gradient, lower - state.params, upper - state.params
        )
        state = state._replace(decrement=decrement / state.length)
        return state.params + jnp.nan_to_num(step) - params, state

    return optax.GradientTransformationExtraArgs(init, update)
