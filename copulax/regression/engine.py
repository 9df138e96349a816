"""A whole fit of one problem, as a pure function."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import matmul
from copulax.numerics.threads import side_by_side
from copulax.regression import labels, modes
from copulax.regression.gibbs import gibbs_chain
from copulax.regression.nuts import nuts_chain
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
    """

    mode: Array
    status: Array
    draws: Array
    root: Any = None
    diverging: Any = None
    watched: Any = None


def estimate(
    key: Array,
    problem: Problem,
    run: Run = Run(),  # noqa: B008
    earlier: Posterior | None = None,
    thinning: int = 1,
) -> Posterior:
    """Fit a problem. It works under `jit` and `vmap`.

    A sampler that failed may be run again, thinned, with a metric from its `earlier` draws.
    """
    problem, (mode_key, *keys) = jax.device_put(problem), jax.random.split(key, 1 + run.chains)
    if earlier is None:
        found = modes.find_mode(mode_key, problem, run.starts, run.method != "two-stage")
        earlier = Posterior(found.params, found.status, found.params[None, None])
    mode = labels.ordered(problem, earlier.mode)
    if run.method not in SAMPLERS:
        root = modes.covariance_root(problem, mode, COVARIANCES[run.method])
        draws = _normal_draws(keys[0], problem, mode, root, (run.chains, run.draws))
        return Posterior(mode, earlier.status, draws, root)

    sizes = {"draws": run.draws, "warmup": run.warmup, "slopes": run.slopes, "thinning": thinning}
    chain = functools.partial(gibbs_chain, **sizes)
    if run.method == "nuts":
        some = earlier.draws[:, :: max(earlier.draws.shape[1] // 16, 1)].reshape(-1, len(mode))
        some = some if len(some) > 1 else mode[None]
        chain = functools.partial(nuts_chain, precision=modes.precision(problem, some), **sizes)
    draws, diverging = side_by_side(
        lambda start: chain(start[0], problem, start[1]), _starts(keys, mode)
    )
    draws = labels.relabelled(problem, draws, mode)
    return Posterior(mode, earlier.status, draws, None, diverging, _watched(problem, draws))


@jax.jit
def _starts(keys: list[Array], mode: Array) -> tuple[Array, Array]:
    return jnp.stack(keys), jnp.tile(mode, (len(keys), 1))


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
