"""Maximum likelihood for pair copulas, as pure functions of arrays."""

import dataclasses
import functools
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.rotation import Rotated
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.optimise import Solution, maximise
from copulax.numerics.precision import as_float, matmul, tiny
from copulax.numerics.tabulated import Tabulated
from copulax.numerics.unit import Logit, Unit, interior

HASTY_LOGITS = 8192  # Fits to fewer take far less time than their compilation.


class Race(NamedTuple):
    """How candidates compete when only the winner matters. All are in units of log-likelihood.

    Attributes:
        handicaps: What the criterion takes off each candidate.
        margin: A fit is abandoned when it has no prospect of coming this near the best so far.
        toll: A fit may leave its parameters' usual ranges only to win by this much.
    """

    handicaps: Any
    margin: float = 1.0
    toll: float = 10.0


EXHAUSTIVE = Race(0.0, np.inf, 0.0)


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


class Fitter(NamedTuple):
    """A sample made ready for fitting rows of `list_candidates` to it."""

    menu: Menu
    points: list[Tabulated]
    weights: Array
    tau: Array

    @classmethod
    def of(cls, menu: Menu, logits: Array, weights: Array) -> "Fitter":
        chex.assert_shape(logits, (2, len(weights)))
        u, v = points = Tabulated.of(logits)
        return cls(
            menu, points, weights, gaussian_tau(score_correlation(u.score, v.score, weights))
        )

    def start(self, candidate: Any) -> Array:
        family, rotation, attempt = candidate
        blank = jnp.zeros(self.menu.width, self.tau.dtype)
        return self.menu.start(Coded(family, rotation, blank), self.tau, attempt)

    def climb(self, candidate: Any, start: Array, bounds: Any, rival: Any = -jnp.inf) -> Solution:
        """Maximise within `bounds`, a table like the menu's."""
        family, rotation, _ = candidate
        lower, upper = jnp.asarray(bounds, start.dtype)[:, family]

        def evaluate(params: Array) -> tuple[Array, Array]:
            return pair_scores(self.menu, Coded(family, rotation, params), *self.points)

        return maximise(evaluate, start, lower, upper, self.weights, rival=rival)


@functools.partial(jax.jit, static_argnums=0)
def fit_candidates(
    menu: Menu, candidates: Any, logits: Array, weights: Array, race: Race = EXHAUSTIVE
) -> Solution:
    """Fit several pair copulas to one sample, one after another.

    Args:
        menu: The families.
        candidates: Integer rows of (index in the menu, rotation, which of the family's starts).
        logits: The sample on the logit scale, of shape (2, n), with no NaN.
        weights: One for each row.
        race: By default every fit is finished, within its family's full bounds.

    Returns:
        A solution for each candidate, with parameters padded to the menu's width.
    """
    fitter, full = Fitter.of(menu, logits, weights), jnp.asarray(menu.bounds, logits.dtype)
    handicaps, margin, toll = (jnp.asarray(value, logits.dtype) for value in race)
    narrow = jnp.where(toll > 0, jnp.asarray(menu.usual, logits.dtype), full)

    def enter(best: Array, entry: tuple[Array, Array]) -> tuple[Array, Solution]:
        candidate, handicap = entry
        fences = jnp.where(narrow == full, jnp.nan, narrow)[:, candidate[0]]

        # A loop, so that both stages share their compiled code. Only the first raises `best`.
        def stage(carry: tuple[Array, Array, Solution]) -> tuple[Array, Array, Solution]:
            done, best, held = carry
            bar, bounds = best + handicap + done * toll, jnp.where(done, full, narrow)
            found = fitter.climb(candidate, held.params, bounds, bar - margin)
            best = jnp.where(done, best, jnp.fmax(best, found.log_likelihood - handicap))
            return done + 1, best, found.unless((done > 0) & ~(found.log_likelihood > bar), held)

        def unfinished(carry: tuple[Array, Array, Solution]) -> Array:
            done, best, held = carry
            contends = held.log_likelihood > jnp.maximum(best + handicap - toll, margin)
            return (done == 0) | (done == 1) & contends & jnp.any(held.params == fences)

        first = jnp.array(0), best, Solution.untried(fitter.start(candidate))
        return jax.lax.while_loop(unfinished, stage, first)[1:]

    entries = candidates, jnp.broadcast_to(handicaps, len(candidates))
    return jax.lax.scan(enter, jnp.array(-jnp.inf, logits.dtype), entries)[1]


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


@tuned_jit(0, hasty_below=HASTY_LOGITS)
def observed_information(menu: Menu, copula: Coded, logits: Array, weights: Array) -> Array:
    """The negative Hessian of the log-likelihood in the padded parameters."""

    def gradient(params: Array) -> Array:
        moved = copula._replace(params=params)
        return matmul(pair_scores(menu, moved, Logit(logits[0]), Logit(logits[1]))[1], weights)

    return -jax.jacfwd(gradient)(copula.params)
