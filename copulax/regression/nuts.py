"""NUTS under a fixed dense metric, and moves that add or drop a slope.

The metric is a normal approximation to the full model's posterior. It also gives, for any set of
slopes, how the others shift when one is added. So a move between models keeps the fit, even among
strongly correlated covariates.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.margins.laws import Student
from copulax.numerics.chains import thinned
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import matmul

_FLIPS, _PROPOSAL_DF = 16, 6.0
# Under a good metric a tree has depth 3. Deep ones only chase what the data leave undetermined.
_MAX_DEPTH = 6


class Chain(NamedTuple):
    """Draws of θ along the first axis, and the share of each one's transitions that diverged."""

    theta: Array
    diverging: Array


class _State(NamedTuple):
    theta: Array
    included: Array
    energy: Array
    gradient: Array


def log_inclusion_odds(inclusion: Array, others: Array, optional: Array) -> Array:
    """The prior log odds of adding a slope to those `others` that are in."""
    count, total = jnp.sum(others & optional), optional.sum()
    return jnp.log((inclusion[0] + count) / (inclusion[1] + total - 1 - count))


def restricted(matrix: Array, included: Array) -> Array:
    """The Cholesky factor of these rows and columns, with the identity in the others."""
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jnp.linalg.cholesky(jnp.where(included & included[:, None], matrix, identity))


def _metric(precision: Array, included: Array) -> tuple[Array, Array]:
    """The root of the precision of the included coefficients, and their covariance."""
    root = restricted(precision, included)
    inverse = jax.scipy.linalg.solve_triangular(
        root, jnp.diag(included.astype(root.dtype)), lower=True
    )
    return root, matmul(inverse.T, inverse)


@jax.jit
def widened(precision: Array, draws: Array) -> Array:
    """The geometric mean of a local precision and that of some draws.

    A posterior that is far from normal spreads wider than its curvature says, and this metric
    suits its long axes and its narrow parts alike.
    """
    root = jnp.linalg.cholesky(precision)
    white = matmul(draws - draws.mean(axis=0), root)
    sizes, axes = jnp.linalg.eigh(matmul(white.T, white) / len(draws))
    turned = matmul(root, axes)
    return matmul(turned * jnp.maximum(sizes, 0.5) ** -0.5, turned.T)


@tuned_jit((4, 5, 6), one_core=True)
def nuts_chain(
    key: Array,
    target: Any,
    centre: Array,
    precision: Array,
    draws: int = 500,
    warmup: int = 150,
    slopes: int = 0,
    thinning: Any = 1,
) -> Chain:
    """Run one chain from near the `centre`. It works under `jit` and `vmap`.

    Args:
        key: A random key.
        target: A problem, with a method `log_density`.
        centre: The mode.
        precision: The metric.
        draws: The number of draws to keep.
        warmup: The draws to discard first, while the step size adapts.
        slopes: The number of the problem's optional coefficients.
        thinning: The transitions for each draw. More than one also makes the steps more careful.
    """
    from numpyro.infer import hmc_util

    def potential(theta: Array) -> Array:
        return -target.log_density(theta)

    energy, kinetic = jax.value_and_grad(potential), hmc_util.euclidean_kinetic_energy
    leapfrog, dtype = hmc_util.velocity_verlet(potential, kinetic)[1], centre.dtype
    everything = jnp.ones(len(centre), bool)
    depth: Any = jnp.where(thinning > 1, _MAX_DEPTH, _MAX_DEPTH - 1), _MAX_DEPTH
    fixed, wanted = _metric(precision, everything), jnp.where(thinning > 1, 0.95, 0.8)

    def transition(
        number: Array, carry: tuple[_State, Array, Array]
    ) -> tuple[_State, Array, Array]:
        (state, log_step, diverged), keys = (
            carry,
            jax.random.split(jax.random.fold_in(key, number), 3),
        )
        if slopes:
            state = _flips(keys[0], target, energy, state, precision, slopes)
        root, covariance = _metric(precision, state.included) if slopes else fixed
        momentum = matmul(root, jax.random.normal(keys[1], centre.shape, dtype))
        start = hmc_util.IntegratorState(state.theta, momentum, state.energy, state.gradient)
        with jax.default_matmul_precision("highest"):  # NumPyro asks for none.
            tree = hmc_util.build_tree(
                leapfrog, kinetic, start, covariance, jnp.exp(log_step), keys[2], 1000.0, depth
            )
        gain = 2 * (number < warmup * thinning) * (number + 10.0) ** -0.7
        log_step += (gain * (tree.sum_accept_probs / tree.num_proposals - wanted)).astype(dtype)
        state = _State(tree.z_proposal, state.included, tree.z_proposal_pe, tree.z_proposal_grad)
        # The share of divergent transitions since the last draw.
        return (
            state,
            log_step,
            diverged * (number % thinning > 0) + tree.diverging.astype(dtype) / thinning,
        )

    key, start_key = jax.random.split(key)
    noise = jax.random.normal(start_key, centre.shape, dtype)
    theta = centre + 0.5 * matmul(fixed[1], matmul(fixed[0], noise))
    first = _State(theta, everything, *energy(theta)), jnp.asarray(-math.log(len(theta)) / 4, dtype)
    state, _, diverged = thinned(
        transition, (*first, jnp.zeros((), dtype)), warmup, draws, thinning
    )
    return Chain(state.theta, diverged)


def _flips(
    key: Array, problem: Any, energy: Any, state: _State, precision: Array, slopes: int
) -> _State:
    """Propose to add or drop each of a few random slopes, along the line that keeps the fit."""
    optional, dtype = problem.coefficients.optional, state.theta.dtype
    df, count = jnp.asarray(_PROPOSAL_DF, dtype), min(slopes, _FLIPS)

    def flip(carry: tuple[_State, Array], move: tuple[Array, ...]) -> tuple[Any, None]:
        (state, covariance), (j, noise, level) = carry, move
        dropping, own = state.included[j], jnp.arange(len(optional)) == j
        others = state.included & ~own
        line = jnp.where(
            dropping, covariance[j] / covariance[j, j], -matmul(covariance, precision[j])
        )
        line = jnp.where(own, 1, line * others)
        variance = 1 / matmul(precision[j], line)

        def centre(without: _State) -> Array:
            return -variance * matmul(line, without.gradient)

        size = jnp.where(dropping, state.theta[j], centre(state) + variance**0.5 * noise)
        sign = jnp.where(dropping, -1, 1)
        theta = state.theta + sign * size * line
        moved = _State(theta, state.included ^ own, *energy(theta))
        z = (size - jnp.where(dropping, centre(moved), centre(state))) * variance**-0.5
        log_proposal = Student().log_prob(z, df) - jnp.log(variance / (2 * math.pi)) / 2
        adding = log_inclusion_odds(problem.inclusion, others, optional) - log_proposal
        accepted = jnp.log(level) < state.energy - moved.energy + sign * adding
        proposed = moved, (covariance + sign * variance * jnp.outer(line, line))
        return jax.tree.map(functools.partial(jnp.where, accepted), proposed, carry), None

    keys = jax.random.split(key, 3)
    chosen = jax.lax.top_k(jax.random.uniform(keys[0], optional.shape) + optional, count)[1]
    noise = jax.random.t(keys[1], df, (count,), dtype), jax.random.uniform(keys[2], (count,), dtype)
    start = state, _metric(precision, state.included)[1]
    return jax.lax.scan(flip, start, (chosen, *noise))[0][0]
