"""What a block's earlier times say about a later one, with any gaps among them integrated out."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.numerics import normal
from copulax.numerics.elementary import softplus
from copulax.numerics.precision import epsilon, matmul
from copulax.vines import engine
from copulax.vines.vine import Vine

PARTICLES = 512
_ROUNDS = 3
_SPREAD = 0.7  # Logistic proposals of this scale are a little wider than a standard normal.


class History(NamedTuple):
    """Weighted completions of each row's earlier times.

    Attributes:
        roots: Logits (trees, rows, particles) of each tree's root, given the roots before it.
        depth: For each row, the number of times up to its last observed one.
        log_weights: Normalised, of shape (rows, particles).
    """

    roots: Array
    depth: Array
    log_weights: Array


@jax.jit
def gaussian_correlation(vine: Vine) -> Array:
    """The correlation matrix of the Gaussian C-vine with the same taus."""
    first, second = vine.structure.variables.T
    partial = jnp.eye(vine.dimension, dtype=vine.copulas.params.dtype)
    limit = 1 - epsilon(partial) ** 0.5
    partial = partial.at[second, first].set(
        jnp.clip(FAMILIES["gaussian"].from_tau(vine.taus), -limit, limit)
    )
    left = jnp.cumprod(jnp.sqrt(1 - partial**2), axis=1)
    factor = partial * jnp.roll(left, 1, axis=1).at[:, 0].set(1)
    return matmul(factor, factor.T)


def regression_weights(correlation: Array, observed: Array) -> Array:
    """Entry [row, i, j] is the weight of observed time j in the Gaussian prediction of time i."""
    identity = jnp.eye(len(correlation), dtype=correlation.dtype)
    among = jnp.where(observed[:, :, None] & observed[:, None], correlation, identity)
    return jnp.linalg.solve(among, correlation * observed[:, :, None]).mT


def history_depth(observed: Array) -> Array:
    """The number of times up to the last observed one, for masks (rows, times)."""
    return (observed * np.arange(1, observed.shape[1] + 1)).max(axis=1)


def _sweep(vine: Vine, logits: Array, depth: Array) -> tuple[Array, Array]:
    """The roots and the copula log density up to `depth`, at logits (rows, particles, times)."""
    rows, particles, times = logits.shape
    workspace, log_probs = engine.sweep(vine, logits.reshape(-1, times).T)
    within = vine.structure.variables[:, 1, None, None] < depth[:, None]
    log_prob = jnp.where(within, log_probs.reshape(-1, rows, particles), 0).sum(axis=0)
    return workspace[vine.structure.residuals[: vine.structure.trees]].reshape(
        -1, rows, particles
    ), log_prob


def unbroken_history(vine: Vine, logits: Array) -> History:
    """The history of rows (rows, times) whose NaN all come after their last observed time."""
    depth = history_depth(~jnp.isnan(logits))
    roots, _ = _sweep(vine, jnp.nan_to_num(logits)[:, None], depth)
    return History(roots, depth, jnp.zeros((len(logits), 1), logits.dtype))


@functools.cache
def _logistic_points(dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    cube = qmc.Sobol(dimension, scramble=False).random(PARTICLES) + 0.5 / PARTICLES
    return np.log(cube / (1 - cube))


def broken_history(vine: Vine, logits: Array, correlation: Array) -> History:
    """The history of any rows, by importance sampling of the gaps at fixed Sobol points.

    Under strong dependence the observed times pin a gap down to a sliver that evenly spread points
    would miss. So the points start on the Gaussian approximation to the gaps' normal scores, and
    move twice to their own weighted mean and covariance.
    """
    observed, times = ~jnp.isnan(logits), logits.shape[1]
    depth, known = history_depth(observed), jnp.nan_to_num(logits)
    gaps = ~observed & (jnp.arange(times) < depth[:, None])
    # Each row's gaps take the first, and best, Sobol dimensions.
    points = jnp.asarray(_logistic_points(times), logits.dtype).T[jnp.cumsum(gaps, axis=1) - 1].mT
    log_proposal = jnp.sum(gaps[:, None] * -(softplus(points) + softplus(-points)), axis=-1)
    identity = jnp.eye(times, dtype=logits.dtype)

    def refine(
        moments: tuple[Array, Array], _: None
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        mean, covariance = moments
        among_gaps = jnp.where(gaps[:, :, None] & gaps[:, None], covariance, identity)
        factor = jnp.linalg.cholesky(among_gaps + epsilon(mean) ** 0.75 * identity)
        scores = mean[:, None] + _SPREAD * points @ factor.mT
        completed = jnp.where(gaps[:, None], normal.score_to_logit(scores), known[:, None])
        roots, log_copula = _sweep(vine, completed, depth)
        log_prior = -0.5 * jnp.sum(gaps[:, None] * scores**2, axis=-1)
        log_weights = jax.nn.log_softmax(log_copula + log_prior - log_proposal)

        weights = jnp.exp(log_weights)[..., None]
        mean = jnp.sum(weights * scores, axis=1)
        centred = scores - mean[:, None]
        # With few effective points, their covariance is not to be trusted alone.
        trust = 1 / (1 + 4 * gaps.sum(axis=1) * jnp.sum(weights**2, axis=(1, 2)))[:, None, None]
        covariance = trust * ((weights * centred).mT @ centred) + (1 - trust) * covariance
        return (mean, covariance), (roots, log_weights)

    weights = regression_weights(correlation, observed)
    mean = jnp.sum(weights * normal.logit_to_score(known)[:, None], axis=-1)
    with jax.default_matmul_precision("highest"):
        start = (mean, correlation - weights @ correlation)
        _, (roots, log_weights) = jax.lax.scan(refine, start, length=_ROUNDS)
    return History(roots[-1], depth, log_weights[-1])
