"""Maximum likelihood for pair copulas, as pure functions of arrays."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.rotation import Rotated
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.optimise import Solution, maximise
from copulax.numerics.precision import as_float, matmul, tiny
from copulax.numerics.tabulated import Tabulated
from copulax.numerics.unit import Logit, Unit, interior


def score_correlation(x: Array, y: Array, weights: Array) -> Array:
    """The weighted correlation of normal scores about 0, kept away from ±1."""
    spread = jnp.sqrt(jnp.sum(weights * x * x) * jnp.sum(weights * y * y))
    return jnp.clip(jnp.sum(weights * x * y) / (spread + tiny(x)), -0.9999, 0.9999)


def gaussian_tau(correlation: Array) -> Array:
    """Kendall's tau of a Gaussian copula, which serves any family as a first guess."""
    return FAMILIES["gaussian"].tau((correlation,))


def pair_scores(menu: Menu, copula: Coded, u: Unit, v: Unit) -> tuple[Array, Array]:
    """Each point's log density, and its derivatives (width, n) in the padded parameters."""

    def scores(rotated: Rotated) -> tuple[Array, Array]:
        def log_prob(*params: Array) -> Array:
            return dataclasses.replace(rotated, params=params).evaluate(u, v).log_prob

        value, slopes = value_and_slopes(log_prob, rotated.params)
        return value, jnp.stack([*slopes, *[jnp.zeros_like(value)] * (menu.width - len(slopes))])

    return menu.switch(copula, scores)


def candidate_fitter(menu: Menu, logits: Array, weights: Array) -> Callable[..., Solution]:
    """A function that fits a row of `list_candidates` to this sample, given any `rival`."""
    chex.assert_shape(logits, (2, len(weights)))
    u, v = Tabulated.of(logits)
    tau = gaussian_tau(score_correlation(u.score, v.score, weights))

    def fit(candidate: Any, rival: Array | float = -jnp.inf) -> Solution:
        family, rotation, attempt = candidate
        lower, upper = jnp.asarray(menu.bounds, logits.dtype)[:, family]
        return maximise(
            lambda params: pair_scores(menu, Coded(family, rotation, params), u, v),
            menu.start(Coded(family, rotation, lower), tau, attempt),
            lower,
            upper,
            weights,
            rival=rival,
        )

    return fit


@functools.partial(jax.jit, static_argnums=0)
def fit_candidates(
    menu: Menu,
    candidates: Any,
    logits: Array,
    weights: Array,
    handicaps: Any = 0.0,
    margin: Array | float = jnp.inf,
) -> Solution:
    """Fit several pair copulas to one sample, one after another.

    Args:
        menu: The families.
        candidates: Integer rows of (index in the menu, rotation, which of the family's starts).
        logits: The sample on the logit scale, of shape (2, n), with no NaN.
        weights: One for each row.
        handicaps: What a criterion takes off each candidate's log-likelihood.
        margin: A fit is abandoned when it has no prospect of coming this near the best so far.

    Returns:
        A solution for each candidate, with parameters padded to the menu's width.
    """
    fit = candidate_fitter(menu, logits, weights)

    def race(best: Array, entry: tuple[Array, Array]) -> tuple[Array, Solution]:
        candidate, handicap = entry
        solution = fit(candidate, best + handicap - margin)
        return jnp.fmax(best, solution.log_likelihood - handicap), solution

    entries = (candidates, jnp.full(len(candidates), handicaps, logits.dtype))
    return jax.lax.scan(race, jnp.array(-jnp.inf, logits.dtype), entries)[1]


@functools.cache
def list_candidates(menu: Menu, rotation: int | None = None) -> np.ndarray:
    """The rows for `fit_candidates`: every start, in one rotation or in all that differ."""
    return np.array(
        [
            (index, turn, attempt)
            for index, family in enumerate(menu.families)
            for turn in (family.rotations if rotation is None else (rotation,))
            for attempt in range(menu.attempts[index])
        ],
        np.int32,
    )


@jax.jit
def complete_logits(u: Array, weights: Array) -> tuple[Array, Array]:
    """Data (n, 2) as logits (2, n), with weight 0 for each row that has a gap."""
    gap = jnp.isnan(u).any(axis=1)
    return interior(jnp.where(gap, 0.5, u.T)).logit, jnp.where(gap, 0, weights).astype(u.dtype)


def maximum_likelihood(u: Any, family: str, rotation: int = 0, weights: Any = None) -> Solution:
    """Fit one family to data (n, 2) with no check on the values, so that it can be batched.

    Rows with a NaN are left out. A failure is reported in the solution's `status`.
    """
    u = as_float(u, "u")
    chex.assert_shape(u, (None, 2))
    menu = Menu.of([family])
    sample = complete_logits(u, jnp.ones(len(u)) if weights is None else weights)
    solutions = fit_candidates(menu, list_candidates(menu, rotation), *sample)
    best = jax.tree.map(lambda leaf: leaf[jnp.argmax(solutions.log_likelihood)], solutions)
    count = menu.counts[0]
    return best._replace(params=best.params[:count], information=best.information[:count])


@functools.partial(jax.jit, static_argnums=0)
def observed_information(menu: Menu, copula: Coded, logits: Array, weights: Array) -> Array:
    """The negative Hessian of the log-likelihood in the padded parameters."""

    def gradient(params: Array) -> Array:
        moved = copula._replace(params=params)
        return matmul(pair_scores(menu, moved, Logit(logits[0]), Logit(logits[1]))[1], weights)

    return -jax.jacfwd(gradient)(copula.params)
