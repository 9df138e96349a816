"""Diagnostics and export of draws, which have shape (chains, draws, ...)."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from copulax.errors import InputError, require
from copulax.numerics.arguments import interval_ends

MAX_VALUES = 50_000_000


def check_run(size: int, draws: Any, chains: Any, warmup: Any) -> None:
    """Refuse a run of this many unknowns that is too short or too long."""
    whole = all(isinstance(count, int | np.integer) for count in (draws, chains, warmup))
    if not (whole and chains >= 1 and warmup >= 1 and draws >= 10 * chains):
        raise InputError(
            "draws, chains and warmup must be positive whole numbers, with 10 draws a chain, "
            f"but are {draws}, {chains} and {warmup}."
        )
    if (draws + chains * warmup) * size > MAX_VALUES:
        raise InputError(f"Draws times unknowns may be {MAX_VALUES}. Ask for fewer draws.")


def tail_levels(level: float) -> list[float]:
    """The median's probability, and those of an equal-tailed interval's ends."""
    return [0.5, *interval_ends(level)]


def generator(key: Array) -> np.random.Generator:
    """Random numbers on the host, which need no compiling."""
    return np.random.default_rng(np.asarray(jax.random.bits(key, (4,), np.uint32)))


def thinned(
    step: Callable[[Array, Any], Any], start: Any, warmup: int, draws: int, thinning: Any
) -> Any:
    """Every `thinning`-th state after the warm-up. `step` takes its own number and a state."""

    def draw(state: Any, number: Array) -> tuple[Any, Any]:
        state = jax.lax.fori_loop(number * thinning, (number + 1) * thinning, step, state)
        return state, state

    path = jax.lax.scan(draw, start, jax.numpy.arange(warmup + draws))[1]
    return jax.tree.map(lambda leaf: leaf[warmup:], path)


def split_rhat(draws: Any) -> np.ndarray:
    """The split R-hat, which nears 1 as the chains agree. It is 1 for a constant."""
    from numpyro.diagnostics import split_gelman_rubin

    return _unless_constant(split_gelman_rubin, draws, 1.0)


def effective_size(draws: Any) -> np.ndarray:
    """The number of independent draws that would estimate the mean as well."""
    from numpyro.diagnostics import effective_sample_size

    return _unless_constant(effective_sample_size, draws, np.prod(np.shape(draws)[:2]))


def _unless_constant(statistic: Callable[..., Any], draws: Any, default: Any) -> np.ndarray:
    draws = np.asarray(draws, np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(np.ptp(draws, axis=(0, 1)) == 0, default, statistic(draws))


def describe(chains: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """The columns of a summary table."""
    draws = np.concatenate(chains)
    ends = zip(("median", "lower", "upper"), np.quantile(draws, tail_levels(level), 0), strict=True)
    moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1)}
    return moments | dict(ends) | {"r_hat": split_rhat(chains), "ess": effective_size(chains)}


def to_arviz(
    posterior: Mapping[str, Any],
    coords: Mapping[str, Any] | None = None,
    dims: Mapping[str, list[str]] | None = None,
    **groups: Mapping[str, Any],
) -> Any:
    """ArviZ's `DataTree` of these draws, and of further groups such as `sample_stats`."""
    tree = {
        group: {name: np.asarray(values) for name, values in variables.items()}
        for group, variables in {"posterior": posterior, **groups}.items()
        if variables
    }
    return require("arviz_base", "arviz").from_dict(tree, coords=coords, dims=dims)
