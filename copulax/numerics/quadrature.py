"""Fixed quadrature rules."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.unit import Logit, Unit


def integrate_unit(integrand: Callable[[Unit], Array], like: Array, nodes: int = 129) -> Array:
    """The integral over (0, 1) by the tanh-sinh rule, which resolves trouble at either end.

    Args:
        integrand: Takes one point and returns an array, which is integrated elementwise.
        like: Gives the precision.
        nodes: The number of points.
    """
    grid, step = np.linspace(-3.1, 3.1, nodes, retstep=True)
    logits = np.pi * np.sinh(grid)
    weights = step * np.pi * np.cosh(grid) / (2 + 2 * np.cosh(logits))

    def add(total: Array, node: Array) -> tuple[Array, None]:
        return total + node[1] * integrand(Logit(node[0])), None

    rule = jnp.asarray(np.stack([logits, weights], axis=1), like.dtype)
    result = jax.eval_shape(lambda logit: integrand(Logit(logit)), rule[0, 0])
    return jax.lax.scan(add, jnp.zeros(result.shape, result.dtype), rule)[0]


def normal_rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite points and weights for an expectation under the standard normal law."""
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return points, weights / weights.sum()
