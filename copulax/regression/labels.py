"""Giving a mixture's components the same labels in every draw."""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import matmul
from copulax.regression.problem import Part, Problem

_ROWS = 256


def allocations(part: Part, theta: Array) -> Array:
    """The probability (K, n) that each row comes from each component, given its response."""
    return jax.nn.softmax(part.law.terms(part.predictors(theta), part.y), axis=0)


def _permuted(part: Part, theta: Array, order: Array) -> Array:
    """The same mixture, with the gates referred to the new first component."""
    moved = theta
    for name, index in part.index.items():
        values = theta[index]
        if name == "gate":
            values = jnp.pad(values, ((1, 0), (0, 0)))[order]
        moved = moved.at[index].set(values[1:] - values[0] if name == "gate" else values[order])
    return moved


def _matched(agreement: Array) -> Array:
    """For each row its column, taking the best remaining pair first."""
    order = jnp.arange(len(agreement))
    for _ in order:
        row, column = jnp.unravel_index(agreement.argmax(), agreement.shape)
        order = order.at[row].set(column)
        agreement = agreement.at[row].set(-jnp.inf).at[:, column].set(-jnp.inf)
    return order


@jax.jit
def ordered(problem: Problem, theta: Array) -> Array:
    """The same mixtures, with their components in order of location at average covariates."""
    for part, place in zip(problem.parts, problem.places, strict=True):
        if part.law.components > 1:
            order = jnp.argsort(theta[place][part.index["loc"][:, 0]])
            theta = theta.at[place].set(_permuted(part, theta[place], order))
    return theta


@jax.jit
def relabelled(problem: Problem, thetas: Array, reference: Array) -> Array:
    """Draws (chains, draws, p), each labelled so that its allocations match the reference's."""
    for part, place in zip(problem.some_rows(_ROWS).parts, problem.places, strict=True):
        if part.law.components == 1:
            continue
        wanted = allocations(part, reference[place])

        def relabel(theta: Array, part: Part = part, wanted: Array = wanted) -> Array:
            found = allocations(part, theta)
            overlap = matmul(wanted, found.T) / (wanted.sum(1)[:, None] + found.sum(1) + 1e-9)
            return _permuted(part, theta, _matched(overlap))

        own = jax.lax.map(relabel, jnp.concatenate(thetas[..., place]))
        thetas = thetas.at[..., place].set(own.reshape(*thetas.shape[:2], -1))
    return thetas
