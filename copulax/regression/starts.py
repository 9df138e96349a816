"""Starting points for a margin's search, each from a different rough split of the rows."""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.margins.links import LINKS
from copulax.numerics.precision import matmul
from copulax.regression.problem import Part


def _regress(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted least squares, with a slight ridge on the slopes; and the residuals."""
    x = jnp.broadcast_to(x, (len(x), len(y)))
    ridge = jnp.diag(jnp.where(jnp.arange(len(x)) == 0, 1e-6, 0.1).astype(y.dtype))
    beta = jnp.linalg.solve(matmul(x * weights, x.T) + ridge, matmul(x, weights * y))
    return beta, y - matmul(beta, x)


def _shares(key: Array, number: Array, part: Part, y: Array, weights: Array) -> Array:
    """Each component's share (K, n) of each row: by the residuals, by y, or by the covariates too.

    Rows go to the nearest of K centres, which are random rows moved by a few steps of k-means.
    """
    count, gates = part.law.components, part.designs["gate"][1:]
    residuals = _regress(part.designs["loc"], y, weights)[1]
    values = jnp.stack([residuals, y, jnp.abs(residuals)])
    values -= jnp.average(values, 1, weights, keepdims=True)
    values /= jnp.sqrt(jnp.average(values**2, 1, weights, keepdims=True)) + 1e-30
    points = jnp.concatenate([values, jnp.broadcast_to(gates, (len(gates), len(y)))])
    stress_key, row_key = jax.random.split(key)
    stress = jax.random.exponential(stress_key, (len(points),), y.dtype) ** 2
    stress = jnp.where(number < 3, jnp.arange(len(points)) == number, stress / stress.sum())

    def assign(centres: Array, _: None) -> tuple[Array, Array]:
        distances = matmul(stress, (points - centres[..., None]) ** 2)
        shares = jax.nn.softmax(-4 * count**2 * distances, axis=0) * weights
        return matmul(shares, points.T) / (shares.sum(axis=1, keepdims=True) + 1e-9), shares

    rows = jax.random.choice(row_key, len(y), (count,), replace=False, p=weights / weights.sum())
    return jax.lax.scan(assign, points.T[rows], length=4)[1][-1]


def starting_point(key: Array, number: Array, part: Part, weights: Array) -> Array:
    """θ for the start of this number. What the split does not settle is at its prior's centre."""
    beta, law = part.coefficients.mean, part.law
    if law.discrete:
        return jnp.zeros_like(beta)
    link, x = LINKS[law.links[0]], part.designs["loc"]
    y = link.working(part.y)
    shares = _shares(key, number, part, y, weights) if law.components > 1 else weights[None]
    fitted = jax.lax.map(lambda own: _regress(x, y, own)[0], shares + 1e-3 * weights / len(y))
    errors = jnp.abs(part.y - link.inverse(matmul(fitted, x)))
    scales = jnp.average(errors, 1, shares + weights / len(y)) + 1e-6 * errors.max()
    beta = beta.at[part.index["loc"]].set(fitted)
    beta = beta.at[part.index["scale"][:, 0]].set(LINKS[law.links[1]].working(scales))
    if law.components > 1:
        gates = jax.lax.map(lambda own: _regress(part.designs["gate"], own, weights)[0], shares)
        beta = beta.at[part.index["gate"]].set(law.components * (gates[1:] - gates[0]))
    return (beta - part.coefficients.mean) / part.coefficients.sd
