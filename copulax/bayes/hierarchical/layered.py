"""The thesis's scheme (sections 3.3.2 and 3.4), with bounds that make its posterior proper.

Each parameter is mapped to the line and scaled to a common standard error. The hyperparameters'
posterior means are then plugged in. A cluster's likelihood is held at quasi-random points about
its maximum, so the scheme takes any number of parameters.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.hierarchical.prior import TruncatedStudent
from copulax.bayes.kinds import Kind
from copulax.bayes.likelihood import Estimate, by_cluster, estimate
from copulax.numerics.categorical import draw_index
from copulax.numerics.precision import matmul
from copulax.numerics.sobol import sobol_points

_WARMUP, _SWEEPS, _GRID = 100, 1000, 64


class LayeredPrior(NamedTuple):
    """The scheme's settings.

    Attributes:
        length: L, the common length of the scaled parameters' 95% intervals.
        bound: B, the upper end of the uniform priors of σ and δ.
        frank: Frank's θ takes the logit on plus or minus this; None leaves it as it is.
    """

    length: float = 4.0
    bound: float = 10.0
    frank: float | None = 100.0


class Points(NamedTuple):
    """Each cluster's likelihood at weighted points, with parameters padded to one width.

    Attributes:
        params, wald: The points as parameters, and as γ over its standard error, (m, width, k).
        tau, log_weights: Of shape (m, k).
        valid: Whether the maximum is inside the bounds and has standard errors, (m,).
    """

    params: Array
    wald: Array
    tau: Array
    log_weights: Array
    valid: Array


class LayeredDraws(NamedTuple):
    """Draws of the clusters (draws, m, ...), and the hyperparameters' chain (sweeps, ...).

    Attributes:
        efficiency: For each cluster, the share of its points that count.
    """

    params: Array
    tau: Array
    phi: Array
    delta: Array
    sigma: Array
    efficiency: Array


def _ends(kind: Kind, frank: float | None) -> list[tuple[float, ...]]:
    ends = [parameter.ends for parameter in kind.parameters]
    return [(-frank, frank)] if frank and ends == [(-np.inf, np.inf)] else ends


def to_line(kind: Kind, params: Any, frank: float | None = 100.0) -> Array:
    """Table 3.1's transformations, of parameters along the first axis."""

    def transform(value: Array, low: float, high: float) -> Array:
        return (
            value
            if low == -np.inf
            else jnp.log((value - low) / (high - value if high < np.inf else 1))
        )

    return jnp.stack(
        [transform(p, *ends) for p, ends in zip(params, _ends(kind, frank), strict=True)]
    )


def _from_line(kind: Kind, gamma: Array, frank: float | None) -> Array:
    def transform(value: Array, low: float, high: float) -> Array:
        if high < np.inf:
            return low + (high - low) * jax.nn.sigmoid(value)
        return value if low == -np.inf else low + jnp.exp(value)

    return jnp.stack(
        [transform(g, *ends) for g, ends in zip(gamma, _ends(kind, frank), strict=True)]
    )


def likelihood_points(
    kinds: Sequence[Kind], logits: Sequence[Any], fits: Estimate | None = None, frank: Any = 100.0
) -> Points:
    """The points of each cluster's logits (n, d), about its `estimate`."""
    fits = estimate(kinds, logits) if fits is None else fits
    return by_cluster(functools.partial(_points, frank), kinds, logits, fits)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _points(frank: float | None, kind: Kind, logits: Array, fit: Estimate) -> Points:
    size, width, dtype = len(kind.parameters), len(fit.params), logits.dtype
    line = functools.partial(to_line, kind, frank=frank)
    centre, slopes = jax.jvp(line, (fit.params[:size],), (jnp.ones(size, dtype),))
    covariance = fit.covariance[:size, :size] * jnp.outer(slopes, slopes)
    levels = sobol_points(jax.random.key(0), (256 * 4 ** (width - 1), size), dtype).T
    spread = TruncatedStudent(jnp.zeros((), dtype), jnp.full((), 1.5, dtype), -100, 100)
    steps = spread.icdf(levels)
    gamma = centre[:, None] + matmul(jnp.linalg.cholesky(covariance), steps)
    params = _from_line(kind, gamma, frank)
    heights = jax.lax.map(
        lambda at: kind.log_density(tuple(at), logits).sum(), params.T, batch_size=32
    )
    log_weights, tau = heights - spread.log_prob(steps).sum(axis=0), kind.tau(tuple(params))
    wald = gamma * (jnp.sign(centre) * jax.lax.rsqrt(jnp.diag(covariance)))[:, None]
    params, wald = (
        jnp.pad(p, ((0, width - size), (0, 0)), constant_values=jnp.nan) for p in (params, wald)
    )
    usable = jnp.isfinite(log_weights + tau)
    return Points(
        params, wald, tau, jnp.where(usable, log_weights, -jnp.inf), fit.converged & usable.any()
    )


@functools.partial(jax.jit, static_argnames="draws")
def layered(
    key: Array, points: Points, draws: int = 4000, length: float = 4.0, bound: float = 10.0
) -> LayeredDraws:
    """Draw by the layered scheme. It works under `jit` and `vmap`."""
    dtype, present = points.tau.dtype, ~jnp.isnan(points.wald[:, :, 0])
    gamma = jnp.nan_to_num(points.wald * (length / 3.92)).astype(dtype)
    grid = (bound * (jnp.arange(_GRID) + 0.5) / _GRID).astype(dtype)

    def log_normal(error: Array, variance: Array) -> Array:
        return -(error**2 / variance + jnp.log(variance)) / 2 * present[..., None]

    def conditional(phi: Array, delta: Array, sigma: Array) -> Array:
        log_prior = log_normal(gamma - phi[:, None], (sigma**2 + delta**2)[..., None])
        return points.log_weights + log_prior.sum(axis=1)

    def sweep(state: tuple[Array, ...], noise: tuple[Array, ...]) -> tuple[Any, Any]:
        (phi, delta, sigma), (pick, shock, for_delta, for_sigma) = state, noise
        own = jnp.take_along_axis(gamma, draw_index(pick, conditional(*state))[:, None, None], 2)
        precision = present / (sigma**2 + delta**2)
        phi = (
            jnp.sum(precision * own[..., 0], 0) + shock * precision.sum(0) ** 0.5
        ) / precision.sum(0)
        errors = own - phi[:, None]
        delta = grid[
            draw_index(for_delta, log_normal(errors, sigma[..., None] ** 2 + grid**2).sum(0))
        ]
        sigma = grid[draw_index(for_sigma, log_normal(errors, delta[:, None] ** 2 + grid**2))]
        return (phi, delta, sigma), (phi, delta, sigma)

    keys, steps, (count, width) = jax.random.split(key, 5), _WARMUP + _SWEEPS, present.shape
    noise = (
        jax.random.uniform(keys[0], (steps, count), dtype),
        jax.random.normal(keys[1], (steps, width), dtype),
        jax.random.uniform(keys[2], (steps, width), dtype),
        jax.random.uniform(keys[3], (steps, count, width), dtype),
    )
    start = jnp.zeros(width, dtype), jnp.full(width, 1e3, dtype), jnp.zeros(present.shape, dtype)
    chain = [path[_WARMUP:] for path in jax.lax.scan(sweep, start, noise)[1]]

    log_weights = conditional(*(path.mean(axis=0) for path in chain))
    picks = jax.vmap(draw_index)(jax.random.uniform(keys[4], (count, draws), dtype), log_weights)
    params = jnp.take_along_axis(points.params, picks[:, None], axis=2).transpose(2, 0, 1)
    efficiency = 1 / jnp.sum(jax.nn.softmax(log_weights) ** 2, axis=1) / log_weights.shape[1]
    tau, (phi, delta, sigma) = jnp.take_along_axis(points.tau, picks, 1).T, chain
    return LayeredDraws(params, tau, phi, delta, sigma, efficiency)
