"""A search for mass that importance sampling has lost, which its own weights cannot show.

Tempering can drop a narrow mode beside a wider one, and leave healthy weights on what remains.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import matmul
from copulax.numerics.sobol import sobol_points
from copulax.polya.samplers.modes import COLD, survey
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Box, Target

_LANDMARKS = 32  # So few that a mode of which the run has only a trace rarely gets one.
_STEP = 1 / 8  # Of the way from a probe to the nearest landmark.
_FALL = 1.1  # How much further below the top the step must end, to suggest another basin.
_WALK_STEPS = 300  # For each dimension.


def look_for_lost_mass(key: Array, target: Target, run: Run) -> tuple[Array | None, int]:
    """Points from which to start again if mass is missing from `run`, and the evaluations made.

    Probes head for the run's points from the Sobol points that it evaluated, which `key` gives. If
    the density falls on the way, they may lie in another mode's basin, so walks climb from there
    and estimate the evidence a second time.
    """
    budget = len(run.points) // run.replicates
    probes = budget if int(run.evaluations) > len(run.points) else budget // 8
    paths = _paths(key, target.box, run, probes)
    starts, falls = _suspects(paths, target(paths))
    evaluations = 2 * paths.shape[1]
    if not falls:
        return None, evaluations
    found = survey(jax.random.fold_in(key, 4), target, starts, _WALK_STEPS * target.box.dimension)
    lost = _exceeds(found.log_weights, target.box, run)
    return target.box.points(found.ends.units) if lost else None, evaluations + found.evaluations


@functools.partial(jax.jit, static_argnums=3)
def _paths(key: Array, box: Box, run: Run, count: int) -> Array:
    """The probes, over their places after a step."""
    probes = sobol_points(key, (count, box.dimension), box.dtype)
    landmarks = box.units(run.points[run.systematic(0.5, _LANDMARKS)])
    distances = jnp.sum(landmarks**2, 1) - 2 * matmul(probes, landmarks.T)
    return jnp.stack([probes, probes + _STEP * (landmarks[distances.argmin(1)] - probes)])


@jax.jit
def _suspects(paths: Array, log_f: Array) -> tuple[Array, Array]:
    """The probes that fell the most steeply, and whether any fell."""
    before, after = jnp.nanmax(log_f) - log_f + 1
    falls = jnp.nan_to_num(after / before, nan=0)
    return paths[0, jax.lax.top_k(falls.astype(jnp.float32), COLD)[1]], (falls > _FALL).any()


@jax.jit
def _exceeds(log_weights: Array, box: Box, run: Run) -> Array:
    """Whether these weights show more evidence than the run's, by several standard errors."""
    ratios = jnp.exp(jnp.minimum(log_weights + box.log_volume - run.log_evidence, 30))
    error = jnp.sqrt(ratios.var() / len(ratios) + 1 / run.ess)
    return ~(ratios.mean() < 1 + 3 * error)  # True for NaN too.
