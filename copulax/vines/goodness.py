"""A goodness-of-fit test on the Rosenblatt transform, with a parametric bootstrap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.checks import check_columns, column_names, weighted_sample
from copulax.errors import InputError, check_choice
from copulax.margins.ranks import pseudo_observations
from copulax.numerics import normal
from copulax.numerics.compiling import host_jit
from copulax.numerics.optimise import require_convergence
from copulax.numerics.precision import tiny
from copulax.numerics.threads import on_threads
from copulax.numerics.unit import Logit, gappy_logits
from copulax.vines import engine
from copulax.vines.estimation import fit_sequentially
from copulax.vines.fitting import as_vine, compact
from copulax.vines.vine import Vine

MAX_PAIRED_ROWS = 20_000
MAX_REPLICATES = 100_000
_BATCH_NUMBERS = 1 << 24


class GoodnessOfFit(NamedTuple):
    """The outcome of `goodness_of_fit`.

    Attributes:
        statistic: The distance of the transformed data from independence.
        p_value: (1 + the number of replicates at least as far) / (1 + the number of replicates).
        replicates: The statistic of each bootstrap sample.
        unconverged: How many of those are at the best point of a fit that did not converge.
    """

    statistic: float
    p_value: float
    replicates: np.ndarray
    unconverged: int


def _cramer_von_mises(logits: Array) -> Array:
    """n times the squared distance of the empirical CDF from independence, over the whole cube."""
    (dimension, count), levels = logits.shape, Logit(logits)
    shared = jax.lax.scan(
        lambda total, point: (total + jnp.minimum(levels.q, point[:, None]).prod(axis=0), None),
        jnp.zeros_like(logits[0]),
        levels.q.T,
    )[0]
    crossed = jnp.prod((1 - levels.p**2) / 2, axis=0)
    return count * 3.0**-dimension - 2 * crossed.sum() + shared.mean()


def _anderson_darling(logits: Array) -> Array:
    """The distance of the normal scores' squared length from a chi-squared law."""
    dimension, count = logits.shape
    halves = jnp.sort(jnp.sum(normal.logit_to_score(logits) ** 2, axis=0)) / 2
    below = jax.scipy.special.gammainc(dimension / 2, halves) + tiny(halves)
    above = jax.scipy.special.gammaincc(dimension / 2, halves) + tiny(halves)
    logs = jnp.log(below) + jnp.log(above[::-1])
    return -count - jnp.mean(jnp.arange(1, 2 * count, 2) * logs)


STATISTICS = {"cramer-von-mises": _cramer_von_mises, "anderson-darling": _anderson_darling}


def goodness_of_fit(
    key: Array, model: Any, u: Any, statistic: str = "cramer-von-mises", replicates: int = 999
) -> GoodnessOfFit:
    """Test that the data's copula has this model's structure and families, with any parameters.

    The data, and each bootstrap sample, are ranked and fitted sequentially.

    Args:
        key: A random key.
        model: A vine, a pair copula, or a fit of either.
        u: Copula data of shape (n, d), with no gaps.
        statistic: "cramer-von-mises", or "anderson-darling", whose cost is linear in n.
        replicates: The number of bootstrap samples.
    """
    check_choice("statistic", statistic, STATISTICS)
    if not 1 <= replicates <= MAX_REPLICATES:
        raise InputError(f"replicates must lie between 1 and {MAX_REPLICATES}, not {replicates}.")
    vine = as_vine(model)
    values, _ = weighted_sample(u, None, vine.dimension)
    check_columns(values, column_names(u, vine.dimension))
    ranks = pseudo_observations(values).T
    for row in np.flatnonzero(np.isnan(ranks).any(axis=0))[:1]:
        raise InputError(f"Row {row} has a gap. Pass complete rows.")
    if statistic == "cramer-von-mises" and ranks.shape[1] > MAX_PAIRED_ROWS:
        raise InputError(f'Past {MAX_PAIRED_ROWS} rows, use statistic="anderson-darling".')

    vine, distance = compact(vine, ranks), STATISTICS[statistic]
    # A batch waits for its slowest fit, which only an accelerator's width makes up for.
    room = 1 + _BATCH_NUMBERS // (vine.structure.values * ranks.shape[1])
    batch = 1 if jax.default_backend() == "cpu" else min(room, replicates)
    observed, params, status = _assess(distance, vine, np.stack([ranks] * batch))
    require_convergence(status[0], "The fit to the ranks", "Try simpler families.")
    fitted, ordered = vine.with_params(params[0]), np.sort(ranks)

    def bootstrap(start: int) -> tuple[np.ndarray, np.ndarray]:
        draws = np.asarray(_draw(ranks.shape, fitted.table, key, start + np.arange(batch)))
        # The data's own ranks in the draws' order, so that the samples have the data's ties.
        samples = np.take_along_axis(ordered[None], draws.argsort().argsort(), axis=-1)
        distances, _, statuses = jax.device_get(_assess(distance, vine, samples))
        return distances, statuses

    results = on_threads(bootstrap, range(0, replicates, batch))
    distances, statuses = np.concatenate(results, axis=1)[:, :replicates]
    beyond = np.count_nonzero(~(distances < float(observed[0])))
    p_value = (1 + int(beyond)) / (1 + replicates)
    return GoodnessOfFit(float(observed[0]), p_value, distances, int(np.count_nonzero(statuses)))


@host_jit
def _draw(shape: tuple[int, int], table: engine.EdgeTable, key: Array, numbers: Array) -> Array:
    def draw(number: Array) -> Array:
        levels = jax.random.logistic(
            jax.random.fold_in(key, number), shape, table.copulas.params.dtype
        )
        return engine.inverse_rosenblatt(table, levels)

    return _over(draw, numbers)


@host_jit
def _assess(distance: Callable[[Array], Array], vine: Vine, samples: Array) -> tuple[Array, ...]:
    def assess(logits: Array) -> tuple[Array, ...]:
        solution = fit_sequentially(vine, logits, jnp.ones_like(logits[0]))[0]
        transformed = engine.rosenblatt(vine.with_params(solution.params), logits)
        return distance(transformed), solution.params, solution.status

    return _over(assess, gappy_logits(samples))


def _over(function: Callable[[Array], Any], batch: Array) -> Any:
    """`vmap`, except that a batch of one keeps the cheaper control flow of a single fit."""
    return jax.lax.map(function, batch) if len(batch) == 1 else jax.vmap(function)(batch)
