"""A whole fit of one problem, as a pure function."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import matmul
from copulax.numerics.threads import side_by_side
from copulax.regression import labels, modes
from copulax.regression.gibbs import gibbs_chain
from copulax.regression.nuts import Chain, nuts_chain, widened
from copulax.regression.problem import Problem, pointwise

SAMPLERS = ("nuts", "gibbs")
COVARIANCES = {"map": "laplace", "ml": "sandwich", "two-stage": "stages"}
WATCHED_ROWS = 32


class Run(NamedTuple):
    """A method and its sizes. `draws` is each chain's, and `slopes` counts the optional ones."""

    method: str = "nuts"
    draws: int = 500
    chains: int = 4
    warmup: int = 150
    starts: int = 8
    slopes: int = 0


class Posterior(NamedTuple):
    """What a fit finds.

    Attributes:
        mode, status: The best θ, and the `Status` of its search.
        draws: Of θ, (chains, draws, p): from a sampler, or from the normal law about the mode.
        root: R, where R Rᵀ is that normal law's covariance.
        diverging: A sampler's share of divergent transitions at each draw.
        watched: What the draws predict at a few rows, to judge convergence whatever the labels.
        unsorted: A sampler's draws before their components were relabelled.
    """

    mode: Array
    status: Array
    draws: Array
    root: Any = None
    diverging: Any = None
    watched: Any = None
    unsorted: Any = None


def estimate(
    key: Array,
    problem: Problem,
    run: Run = Run(),  # noqa: B008
    earlier: Posterior | None = None,
    thinning: int = 1,
) -> Posterior:
    """Fit a problem. It works under `jit` and `vmap`.

    A sampler that failed may go on, thinned, with each chain's metric from its `earlier` draws.
    """
    problem, (mode_key, chain_key) = jax.device_put(problem), jax.random.split(key)
    if earlier is None:
        found = modes.find_mode(mode_key, problem, run.starts, run.method != "two-stage")
        mode, status = labels.ordered(problem, found.params), found.status
    else:
        mode, status = earlier.mode, earlier.status
    if run.method not in SAMPLERS:
        root = modes.covariance_root(problem, mode, COVARIANCES[run.method])
        draws = _normal_draws(chain_key, problem, mode, root, (run.chains, run.draws))
        return Posterior(mode, status, draws, root)

    def chain(own: tuple[Array, Array]) -> Chain:
        (key, past), sizes = own, (run.draws, run.warmup, run.slopes, thinning)
        if run.method == "gibbs":
            return gibbs_chain(key, problem, past[-1], *sizes)
        metric = modes.precision(problem, past[:: -(-len(past) // 32)])
        if len(past) > 1 and not run.slopes:
            metric = widened(metric, past)
        return nuts_chain(key, problem, past[-1], metric, *sizes)

    pasts = jnp.tile(mode, (run.chains, 1, 1)) if earlier is None else earlier.unsorted
    unsorted, diverging = side_by_side(chain, (jax.random.split(chain_key, run.chains), pasts))
    draws = labels.relabelled(problem, unsorted, mode)
    return Posterior(mode, status, draws, None, diverging, _watched(problem, draws), unsorted)


@jax.jit(static_argnums=4)
def _normal_draws(
    key: Array, problem: Problem, mode: Array, root: Array, shape: tuple[int, int]
) -> Array:
    noise, limit = (
        jax.random.normal(key, (*shape, len(mode)), mode.dtype),
        problem.coefficients.limit,
    )
    return jnp.clip(mode + matmul(noise, root.T), -limit, limit)


@jax.jit
def _watched(problem: Problem, draws: Array) -> Array:
    values = pointwise(problem.some_rows(WATCHED_ROWS), jnp.concatenate(draws))
    return values.reshape(*draws.shape[:2], -1)
