"""The posterior's mode, or the maximum likelihood estimate, and the normal law about it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.compiling import jit_if_traced, tuned_jit
from copulax.numerics.optimise import Solution, Status, climb, totals
from copulax.numerics.precision import is_traced, matmul
from copulax.numerics.threads import each, side_by_side
from copulax.regression.problem import Problem
from copulax.regression.starts import starting_point

_MAX_STEPS = 1000


def find_mode(key: Array, problem: Problem, starts: int = 8, joint: bool = True) -> Solution:
    """The best of several searches. It works under `jit` and `vmap`.

    Two margins are first fitted alone, and then their copula. If `joint`, everything then moves.
    """
    if len(problem.parts) == 1:
        count = starts if problem.parts[0].law.components > 1 else 1
        points = _starts(key, problem, count)
        return best(side_by_side(lambda start: _search(problem, start, False), points))
    margins = [find_mode(key, margin, starts) for margin in problem.margins]
    found = _search(problem, _copula_start(problem, margins), True)
    if joint:
        return _search(problem, found.params, False)
    return found._replace(
        status=functools.reduce(jnp.maximum, [s.status for s in (found, *margins)])
    )


@jax.jit
def best(found: Solution) -> Solution:
    """Of stacked searches. A settled one is preferred to another that is hardly higher."""
    heights = found.log_likelihood + 0.1 * (found.status == Status.CONVERGED)
    return jax.tree.map(lambda leaf: leaf[jnp.nanargmax(heights)], found)


@jax.jit(static_argnums=2)
def _starts(key: Array, problem: Problem, count: int) -> Array:
    def start(numbered: tuple[Array, Array]) -> Array:
        return starting_point(*numbered, problem.parts[0], problem.weights)

    return jax.lax.map(start, (jax.random.split(key, count), jnp.arange(count)))


@jax.jit
def _copula_start(problem: Problem, margins: list[Solution]) -> Array:
    part = problem.parts[2]
    beta = jnp.zeros_like(part.coefficients.mean)
    for index in part.index.values():
        beta = beta.at[index[0, 0]].set(-1.0 if part.law.by_tails else 0.05)
    own = (beta - part.coefficients.mean) / part.coefficients.sd
    return jnp.concatenate([*(margin.params for margin in margins), own])


class _Local(NamedTuple):
    """The log posterior at a point, with its gradient and rough curvature; and the rows' scores."""

    value: Array
    gradient: Array
    information: Array
    scores: Array


@tuned_jit()
def _local(problem: Problem, theta: Array) -> _Local:
    """All that follows goes through this, so that an eager fit compiles its likelihood once."""
    (values, scores), firm = problem.scores(theta), problem.coefficients.firm
    value, gradient, outer = totals(values, scores, problem.weights, len(theta))
    value, gradient = value - jnp.sum(firm * theta**2) / 2, gradient - firm * theta
    return _Local(value, gradient, outer + jnp.diag(firm), scores * jnp.sqrt(problem.weights))


@jit_if_traced
def _search(problem: Problem, start: Array, copula_alone: bool) -> Solution:
    lower, upper, rows = _bounds(problem, start, copula_alone)
    found = climb(
        lambda at: _local(problem, at)[:3],
        start,
        lower,
        upper,
        rows,
        _MAX_STEPS,
        stepwise=not is_traced(problem, start),
    )
    if not _has_kink(problem):
        return found
    stalled = found.status == Status.STALLED
    return found._replace(status=jnp.where(stalled, Status.CONVERGED.value, found.status))


@jax.jit
def _bounds(problem: Problem, start: Array, copula_alone: Any) -> tuple[Array, Array, Array]:
    held = copula_alone & (jnp.arange(len(start)) < problem.places[-1].start)
    limit = problem.coefficients.limit
    return jnp.where(held, start, -limit), jnp.where(held, start, limit), problem.weights.sum()


def _has_kink(problem: Problem) -> bool:
    return len(problem.parts) > 1 and problem.parts[2].law.turns


@jit_if_traced
def precision(problem: Problem, thetas: Array) -> Array:
    """The scores' outer product, averaged over some θ, plus the prior's precision."""
    return each(lambda theta: _local(problem, theta).information, thetas).mean(axis=0)


@jit_if_traced
def _curvature(problem: Problem, theta: Array) -> tuple[Array, Array]:
    """Minus the Hessian, by central differences of exact gradients; and the rows' scores."""
    scores = _local(problem, theta).scores
    # A step of a whole standard error looks past a kink.
    points, inverse = _probes(theta, scores, 1.0 if _has_kink(problem) else 0.03)
    return _differenced(each(lambda at: _local(problem, at).gradient, points), inverse), scores


@jax.jit
def _probes(theta: Array, scores: Array, step: float) -> tuple[Array, Array]:
    """Points so many standard errors to either side in each direction, and the moves' inverse."""
    root = jnp.linalg.cholesky(matmul(scores, scores.T) + jnp.eye(len(theta), dtype=theta.dtype))
    moves = step * jnp.linalg.inv(root)
    return theta + jnp.concatenate([-moves, moves]), root / step


@jax.jit
def _differenced(gradients: Array, inverse: Array) -> Array:
    return matmul(inverse, jnp.subtract(*jnp.split(gradients, 2))).T / 2


def covariance_root(problem: Problem, theta: Array, kind: str) -> Array:
    """R, where R Rᵀ is the covariance of θ. A coefficient at its limit has a row of zeros.

    The kind is "laplace", the "sandwich" of the joint likelihood, or that of both "stages".
    """
    whole = _curvature(problem, theta)
    stages = zip(problem.margins, problem.places, strict=False) if kind == "stages" else ()
    own = [_curvature(margin, theta[place]) for margin, place in stages]
    return _root(problem, theta, *whole, own, kind == "laplace")


@jax.jit(static_argnums=5)
def _root(
    problem: Problem, theta: Array, hessian: Array, scores: Array, stages: list[Any], laplace: bool
) -> Array:
    for place, (block, own) in zip(problem.places, stages, strict=False):
        hessian = hessian.at[place].set(0).at[place, place].set(block)
        scores = scores.at[place].set(own)
    firm, limit = problem.coefficients.firm, problem.coefficients.limit
    free, identity = jnp.abs(theta) < limit, jnp.eye(len(theta), dtype=theta.dtype)
    ridge = jnp.diag(limit**-2)  # Where the data say nothing, the limits bound the error.
    middle, hessian = (
        jnp.where(free & free[:, None], matrix + ridge, identity)
        for matrix in (matmul(scores, scores.T) + jnp.diag(firm), hessian)
    )
    root = jnp.linalg.cholesky(middle)
    if not laplace:
        return jnp.linalg.solve(hessian, root) * free[:, None]
    whiten = jnp.linalg.inv(root)
    sizes, axes = jnp.linalg.eigh(matmul(whiten, matmul(hessian, whiten.T)))
    return matmul(whiten.T, axes * jnp.maximum(sizes, 1e-3) ** -0.5) * free[:, None]
