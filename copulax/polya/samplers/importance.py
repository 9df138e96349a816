"""Adaptive importance sampling from Pólya trees.

On concrete values the stages run one by one. The large ones do not involve the density, so they
compile once for all densities of a dimension. Under a trace the same stages make one program.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import logsumexp

from copulax.errors import InputError
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import is_traced
from copulax.numerics.sobol import sobol_points
from copulax.polya.centred import CentredTree
from copulax.polya.samplers.proposal import fit_proposal, tempered
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Box, Target
from copulax.polya.samplers.weights import effective_size, normalised, pareto_k

_BROAD = 0.03  # The share of the pilot that must be effective for Sobol points to beat adaptation.
_KEPT = 0.2  # Tempering keeps this share of a round's size effective.
_FINAL_TREES = 2  # Four were slower, and no more accurate.
_BUDGETS = range(2048, 2**21 + 1, 64)


class _Learning(NamedTuple):
    """The half of the budget that serves to learn: the pilot, then equal rounds."""

    units: Array
    log_f: Array  # -∞ in rows that are yet to be drawn.
    log_q: Array  # Of the sum of the proposals so far, each times its number of draws.
    proposals: CentredTree  # One for each round, then the final trees.
    beta: Array

    def proposal(self, index: Any) -> CentredTree:
        return jax.tree.map(lambda leaf: leaf[index], self.proposals)

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of points in the pilot and in a round."""
        pilot = len(self.units) // 4
        return pilot, 3 * pilot // _rounds(8 * pilot, self.units.shape[1])

    def insert(self, column: Array, index: Any, values: Array) -> Array:
        pilot, size = self.sizes
        return jax.lax.dynamic_update_slice_in_dim(column, values, pilot + index * size, 0)


def importance_sample(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    evaluations: int | None = None,
    always_adapt: bool = False,
) -> Run:
    """Weighted points and an unbiased estimate of the evidence. Check `run.reliable` before use.

    Args:
        key: A random key.
        log_density: The log of the unnormalised density at one point.
        lower: The box's lower corner.
        upper: Its upper corner.
        evaluations: The budget: by default 8,192 in one or two dimensions, and 32,768 in more.
        always_adapt: Use trees even for a density so broad that Sobol points alone would do.
    """
    target = Target.of(log_density, lower, upper)
    box = target.box
    if evaluations is None:
        evaluations = _usual_budget(box.dimension)
    if evaluations not in _BUDGETS:
        raise InputError(
            f"evaluations must be a multiple of {_BUDGETS.step} from {_BUDGETS[0]:,} to "
            f"{_BUDGETS[-1]:,}, but is {evaluations!r}."
        )
    rounds = _rounds(evaluations, box.dimension)
    pilot, rest = _sobol(key, int(evaluations), box.dimension, box.dtype)
    log_f = target(pilot)
    branch, repeat = (jax.lax.cond, jax.lax.fori_loop) if is_traced(log_f) else (_branch, _repeat)

    def adapt() -> Run:
        start, for_rounds, for_final = _begin(key, pilot, log_f)

        def learn(index: Any, state: _Learning) -> _Learning:
            state = _refit(index, state)
            new, units, log_q = _propose(index, state, for_rounds)
            return state._replace(
                units=units, log_f=_record(index, state, target(new)), log_q=log_q
            )

        state = repeat(0, rounds, learn, start)
        state = repeat(rounds, rounds + _FINAL_TREES, _refit, state)
        units, log_q = _draw_final(state, for_final)
        return _weigh(box, [state.units, units], [state.log_f, target(units)], log_q, state.beta)

    if always_adapt:
        return adapt()
    broad = _is_broad(log_f)
    log_f_rest = branch(broad, lambda: target(rest), lambda: jnp.zeros(len(rest), box.dtype))
    sobol = _weigh(box, [pilot, rest], [log_f, log_f_rest])

    def adapt_instead() -> Run:
        run = adapt()
        return dataclasses.replace(run, evaluations=run.evaluations + broad * len(rest))

    return branch(broad & sobol.reliable, lambda: sobol, adapt_instead)


def _branch(condition: Array, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    return if_true() if condition else if_false()


def _repeat(start: int, stop: int, step: Callable[[int, Any], Any], state: Any) -> Any:
    return functools.reduce(lambda state, index: step(index, state), range(start, stop), state)


def _usual_budget(dimension: int) -> int:
    return 8192 if dimension <= 2 else 32768


def _rounds(budget: int, dimension: int) -> int:
    """Each round closes in by a fixed factor, so a narrower mode needs more of them."""
    return (6 if dimension <= 2 else 12) * (2 if budget >= 4 * _usual_budget(dimension) else 1)


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def _sobol(key: Array, budget: int, dimension: int, dtype: Any) -> list[Array]:
    return jnp.split(sobol_points(key, (budget, dimension), dtype), [budget // 8])


@jax.jit
def _is_broad(log_f: Array) -> Array:
    return effective_size(normalised(log_f)) >= _BROAD * len(log_f)


@jax.jit
def _begin(key: Array, pilot: Array, log_f: Array) -> tuple[_Learning, Array, tuple[Array, Array]]:
    """The first state, and the uniform points that the rounds and the final trees will warp."""
    n, dimension = pilot.shape
    rounds = _rounds(8 * n, dimension)
    trees, each = rounds + _FINAL_TREES, 15 * n // 4 // _FINAL_TREES
    keys = jax.random.split(jax.random.fold_in(key, 1), trees + 1)
    uniform = jax.vmap(lambda key: sobol_points(key, (each, dimension), pilot.dtype))(keys)

    units = jnp.tile(pilot, (4, 1))
    log_f = jnp.pad(log_f, (0, 3 * n), constant_values=-jnp.inf)
    shapes = jax.eval_shape(fit_proposal, pilot[0], units, log_f)
    blank = jax.tree.map(lambda leaf: jnp.zeros((trees, *leaf.shape), leaf.dtype), shapes)
    shifts = jax.random.uniform(jax.random.fold_in(key, 2), (trees, dimension), pilot.dtype)
    proposals = dataclasses.replace(blank, shift=shifts)
    state = _Learning(units, log_f, jnp.full_like(log_f, math.log(n)), proposals, log_f[0])
    for_final = uniform[-1, : n // 4], uniform[rounds:-1]
    return state, uniform[:rounds, : state.sizes[1]], for_final


@functools.partial(jax.jit, donate_argnums=1)
def _refit(index: Array, state: _Learning) -> _Learning:
    weights, beta = tempered(state.log_f, state.log_q, _KEPT * state.sizes[1])
    fitted = fit_proposal(state.proposals.shift[index], state.units, weights)
    proposals = jax.tree.map(lambda stack, leaf: stack.at[index].set(leaf), state.proposals, fitted)
    return state._replace(proposals=proposals, beta=beta)


@tuned_jit()
def _propose(index: Array, state: _Learning, uniform: Array) -> tuple[Array, Array, Array]:
    """A round's points, and the state's `units` and `log_q` with them."""
    (pilot, size), latest = state.sizes, state.proposal(index)
    new = latest.warp(uniform[index])

    def add_earlier(earlier: Array, log_q: Array) -> Array:
        return jnp.logaddexp(log_q, math.log(size) + state.proposal(earlier).log_prob(new))

    log_q = jax.lax.fori_loop(0, index, add_earlier, jnp.full(size, math.log(pilot), new.dtype))
    units, log_q = state.insert(state.units, index, new), state.insert(state.log_q, index, log_q)
    log_q = jnp.logaddexp(log_q, math.log(size) + latest.log_prob(units))
    return new, units, log_q


@jax.jit
def _record(index: Array, state: _Learning, log_f: Array) -> Array:
    return state.insert(state.log_f, index, log_f)


@tuned_jit()
def _draw_final(state: _Learning, uniform: tuple[Array, Array]) -> tuple[Array, Array]:
    """Fresh points from the uniform law and the final trees, and their mixture's log density."""
    trees, (spread, to_warp) = state.proposal(slice(-_FINAL_TREES, None)), uniform
    drawn = jax.lax.map(lambda pair: pair[0].warp(pair[1]), (trees, to_warp))
    units = jnp.concatenate([spread, *drawn])
    log_q = logsumexp(jax.lax.map(lambda tree: tree.log_prob(units), trees), 0)
    log_q = jnp.logaddexp(math.log(len(spread)), math.log(drawn.shape[1]) + log_q)
    return units, log_q - math.log(len(units))


@jax.jit
def _weigh(
    box: Box, units: list[Array], log_fs: list[Array], log_q: Any = None, beta: Any = 1.0
) -> Run:
    """Given `log_q`, only the last points count. They did not shape it, which would bias them."""
    log_f = jnp.concatenate(log_fs)
    log_weights = log_f if log_q is None else log_fs[-1] - log_q
    weights = normalised(log_weights)
    log_mean = logsumexp(log_weights) - math.log(len(weights))
    return Run.of(
        box,
        jnp.concatenate(units),
        log_f,
        jnp.pad(weights, (len(log_f) - len(weights), 0)),
        method="importance",
        evaluations=len(log_f),
        log_evidence=log_mean + box.log_volume,
        importance_ess=effective_size(weights),
        pareto_k=pareto_k(weights),
        beta=jnp.asarray(beta, log_f.dtype),
        adapted=log_q is not None,
    )
