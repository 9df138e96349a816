"""Algorithms 5.1 to 5.4 of the thesis. Each samples a histogram of the density: none is exact."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import logsumexp

from copulax.polya.box import check_count
from copulax.polya.builders import posterior_tree
from copulax.polya.samplers.chords import chord
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Target
from copulax.polya.samplers.weights import effective_size, normalised, pareto_k

_LOG_HUGE = 60.0  # Larger counts are scaled down before they overflow. The prior is lost in either.


def ptmc_sample(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    marginals: bool = False,
    draws: int = 5000,
    evaluations: int = 8192,
    levels: int | None = None,
    concentration: float = 0.01,
    raw_weights: bool = False,
) -> Run:
    """Algorithm 5.1: independent draws from the tree of the density's values at uniform points.

    The first four arguments are those of `importance_sample`.

    Args:
        marginals: Algorithm 5.2, which gives each coordinate its own tree and loses all dependence.
        draws: n.
        evaluations: n*, the number of uniform points.
        levels: M; by default 9, or as many as the precision allows.
        concentration: φ, which the thesis does not state.
        raw_weights: Count a point as f, as printed, whose arbitrary scale then competes with φ.
            By default the counts are scaled to sum to n*.
    """
    histogram = _Histogram(draws, evaluations, levels, concentration, raw_weights)
    return _independent(key, Target.of(log_density, lower, upper), histogram, marginals)


def ptmc_chain(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    lines: bool = False,
    burn_in: int = 1000,
    start: Any = None,
    draws: int = 5000,
    evaluations: int = 500,
    levels: int | None = None,
    concentration: float = 0.01,
    raw_weights: bool = False,
) -> Run:
    """Algorithm 5.3: a chain that applies Algorithm 5.1 to each coordinate in turn.

    It accepts every draw, which widens narrow modes and distorts their weights. The arguments are
    those of `ptmc_sample`, and:

    Args:
        lines: Algorithm 5.4, which moves along lines with random slopes.
        burn_in: The steps to discard.
        start: The first point; by default a uniform one.
    """
    check_count("burn_in", burn_in, 0, 10**7)
    histogram = _Histogram(draws, evaluations, levels, concentration, raw_weights)
    target, (start_key, key) = Target.of(log_density, lower, upper), jax.random.split(key)
    start = target.box.starts(start_key, start, 1, 1)[0]
    return _chain(key, target, histogram, start, burn_in, lines)


class _Histogram(eqx.Module):
    draws: int
    evaluations: int
    levels: int | None
    concentration: float
    raw_weights: bool

    def __check_init__(self) -> None:
        check_count("draws", self.draws, 4, 10**7)
        check_count("evaluations", self.evaluations, 25, 2**24)

    def warp(self, units: Array, log_f: Array, uniform: Array) -> Array:
        """Uniform points, moved so that they follow the tree of the density's values at `units`."""
        counts = len(log_f) * normalised(log_f)
        if self.raw_weights:
            counts = jnp.exp(log_f - jnp.maximum(log_f.max() - _LOG_HUGE, 0))
        prior: Any = {"levels": self.levels, "concentration": self.concentration}
        return posterior_tree(units, 0, 1, counts, **prior).warp(uniform)


def _flag_invalid(drawn: Array, units: Array, log_f: Array) -> tuple[Array, Array]:
    """The draws and a log density of 0, or -∞ without mass; or a point that gave NaN, and NaN."""
    invalid = jnp.isnan(log_f)
    flag = jnp.select([invalid.any(), log_f.max() == -jnp.inf], [jnp.nan, -jnp.inf], 0)
    flag = jnp.full(drawn.shape[:-1], flag, drawn.dtype)
    return jnp.where(invalid.any(), units[jnp.argmax(invalid)], drawn), flag


@eqx.filter_jit
def _independent(key: Array, target: Target, histogram: _Histogram, marginals: bool) -> Run:
    box, n = target.box, histogram.evaluations
    both = jax.random.uniform(key, (n + histogram.draws, box.dimension), box.dtype)
    units, uniform = both[:n], both[n:]
    log_f = target(units)
    if marginals:
        drawn = jax.lax.map(lambda x: histogram.warp(x[0], log_f, x[1]), (units.T, uniform.T)).T
    else:
        drawn = histogram.warp(units, log_f, uniform)
    weights = normalised(log_f)
    return Run.of(
        box,
        *_flag_invalid(drawn, units, log_f),
        method="ptmc-marginals" if marginals else "ptmc",
        evaluations=n,
        log_evidence=logsumexp(log_f) - math.log(n) + box.log_volume,
        importance_ess=effective_size(weights),
        pareto_k=pareto_k(weights),
    )


@eqx.filter_jit
def _chain(
    key: Array, target: Target, histogram: _Histogram, start: Array, burn_in: int, lines: bool
) -> Run:
    box, n = target.box, histogram.evaluations
    sweep = 1 if lines else box.dimension

    def move(unit: Array, at: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        uniform = jax.random.uniform(at[0], (n + 1 + box.dimension,), box.dtype)
        places, for_place, angles = uniform[:n], uniform[n], math.pi * (uniform[n + 1 :] - 0.5)
        if lines:
            direction = jnp.tan(angles).at[0].set(1) / (box.upper - box.lower)
        else:
            direction = jax.nn.one_hot(at[1] % sweep, sweep, dtype=box.dtype)
        enters, leaves = chord(unit, direction)
        first, span = unit + enters * direction, (leaves - enters) * direction
        units = first + places[:, None] * span
        log_f = target(units)
        unit = first + histogram.warp(places, log_f, for_place) * span
        return unit, _flag_invalid(unit, units, log_f)

    moves = (burn_in + histogram.draws) * sweep
    _, path = jax.lax.scan(move, start, (jax.random.split(key, moves), jnp.arange(moves)))
    kept = path[0][(burn_in + 1) * sweep - 1 :: sweep]
    return Run.of(
        box,
        *_flag_invalid(kept, *path),
        method="approximate-lines" if lines else "approximate-gibbs",
        evaluations=moves * n,
    )
