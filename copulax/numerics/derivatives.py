"""Derivatives: in forward mode for elementwise functions, and by differences."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero


def slope(function: Callable[..., Any], index: int = 0) -> Callable[..., Any]:
    """The derivative of an elementwise function in one of its arguments."""

    def derivative(*args: Array) -> Any:
        def along(x: Array) -> Any:
            return function(*args[:index], x, *args[index + 1 :])

        return jax.jvp(along, (args[index],), (jnp.ones_like(args[index]),))[1]

    return derivative


def value_and_slopes(function: Callable[..., Any], args: Sequence[Array]) -> tuple[Any, list[Any]]:
    """An elementwise function's value, and its derivative in each argument, from one trace."""
    if not args:
        return function(), []

    def along(direction: Array) -> Any:
        tangents = tuple(jnp.full_like(x, direction[k]) for k, x in enumerate(args))
        return jax.jvp(function, tuple(args), tangents)

    value, slopes = jax.vmap(along, out_axes=(None, 0))(jnp.eye(len(args), dtype=args[0].dtype))
    return value, [jax.tree.map(operator.itemgetter(k), slopes) for k in range(len(args))]


def elementwise(
    function: Callable[..., Array], *known: Callable[..., Array]
) -> Callable[..., Array]:
    """Differentiate `function` in forward mode, to every order.

    Reverse mode multiplies the untaken branch of a `where` by zero, so an overflow there gives
    NaN. Forward mode discards that branch, which lets the function be written without guards.
    `known` are the derivatives in its first arguments, where they have simpler forms.
    """
    wrapped = jax.custom_jvp(function)

    @functools.cache
    def derivative(index: int) -> Callable[..., Array]:
        return elementwise(known[index] if index < len(known) else slope(function, index))

    def rule(args: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        terms = [
            derivative(index)(*args) * tangent
            for index, tangent in enumerate(tangents)
            if not isinstance(tangent, SymbolicZero)
        ]
        return wrapped(*args), functools.reduce(jnp.add, terms)

    wrapped.defjvp(rule, symbolic_zeros=True)
    return jax.jit(wrapped)


def summed_jacobian(
    function: Callable[[Array], Array], x: Array, steps: Array
) -> tuple[Array, Array]:
    """Terms `function(x)` of shape (p, n), and the Jacobian of their sum by one-sided differences.

    Applied to exact scores, this gives a Hessian for a third of the compile time of a second
    round of automatic differentiation.
    """

    def probe(terms: Array, point: Array) -> tuple[Array, Array]:
        terms = function(point)
        return terms, terms.sum(axis=1)

    points, shape = probes(x, steps), jax.eval_shape(function, x).shape
    terms, sums = jax.lax.scan(probe, jnp.zeros(shape, x.dtype), points)
    return terms, differences(points, sums)


def probes(x: Array, steps: Array) -> Array:
    """A step along each axis, and last x itself, so that a loop ends with the terms there."""
    return jnp.concatenate([x + jnp.diag(steps), x[None]])


def differences(points: Array, values: Array) -> Array:
    """The Jacobian, from a function's values at `probes`."""
    return (values[:-1] - values[-1]).T / (jnp.diag(points[:-1]) - points[-1])
