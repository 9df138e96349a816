"""A search for mass that importance sampling has lost, which its own weights cannot show.

Tempering can drop a narrow mode beside a wider one, and leave healthy weights on what remains.
"""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import matmul
from copulax.polya.samplers.modes import COLD, survey
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Box, Target

_PROBES, _LANDMARKS = 128, 256
_STOPS = (0, 0.125, 0.25, 0.5)  # Shares of the way from a probe to the nearest landmark.
_WALK_STEPS = 300  # For each dimension.


def look_for_lost_mass(key: Array, target: Target, run: Run) -> tuple[Array | None, int]:
    """Points from which to start again if mass is missing from `run`, and the evaluations made.

    Uniform probes head for the run's points. If the density falls on the way, they may lie in
    another mode's basin, so walks climb from there and estimate the evidence a second time.
    """
    paths = _paths(key, target.box, run)
    starts, falls = _suspects(paths, target(paths))
    evaluations = _PROBES * len(_STOPS)
    if not falls:
        return None, evaluations
    found = survey(key, target, starts, _WALK_STEPS * target.box.dimension)
    lost = _exceeds(found.log_weights, target.box, run)
    return target.box.points(found.ends.units) if lost else None, evaluations + found.evaluations


@jax.jit
def _paths(key: Array, box: Box, run: Run) -> Array:
    uniform = jax.random.uniform(jax.random.fold_in(key, 2), (_PROBES, box.dimension), box.dtype)
    landmarks = box.units(run.points[run.systematic(0.5, _LANDMARKS)])
    distances = jnp.sum(landmarks**2, 1) - 2 * matmul(uniform, landmarks.T)
    stops = jnp.array(_STOPS, box.dtype)[:, None, None]
    return uniform + stops * (landmarks[distances.argmin(1)] - uniform)


@jax.jit
def _suspects(paths: Array, log_f: Array) -> tuple[Array, Array]:
    falls = (log_f[1:] < log_f[:-1] - 1).any(0)
    return paths[0, jnp.argsort(~falls)[:COLD]], falls.any()


@jax.jit
def _exceeds(log_weights: Array, box: Box, run: Run) -> Array:
    """Whether these weights show more evidence than the run's, by several standard errors."""
    ratios = jnp.exp(jnp.minimum(log_weights + box.log_volume - run.log_evidence, 30))
    error = jnp.sqrt(ratios.var() / len(ratios) + 1 / run.ess)
    return ~(ratios.mean() < 1 + 3 * error)  # True for NaN too.
