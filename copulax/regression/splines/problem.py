"""A spline regression as arrays. Given its knots and shrinkages, it is conjugate.

θ holds those in units of their priors: each free knot's move from its first place, and the logs of
the surface's and the additive part's shrinkage variances over 5.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import gammaln

from copulax.numerics.precision import matmul
from copulax.numerics.pytree import Model
from copulax.numerics.splines import spline_basis

_PRIOR_DF, _PRIOR_VARIANCE, _LOG_SHRINKAGE_SD = 2.0, 0.1, 5.0


class Conjugate(NamedTuple):
    """The coefficients are normal about `mean`, with precision root rootᵀ / σ².

    σ² has the scaled inverse χ² law with `df` and `variance`.
    """

    mean: Array
    root: Array
    df: Array
    variance: Array
    log_marginal: Array

    def draw(self, key: Array) -> tuple[Array, Array]:
        """The coefficients, and σ."""
        first, second = jax.random.split(key)
        chi = jax.random.chisquare(first, self.df, dtype=self.mean.dtype)
        sigma, noise = (
            (self.variance * self.df / chi) ** 0.5,
            jax.random.normal(second, self.mean.shape, chi.dtype),
        )
        return self.mean + sigma * solve_triangular(self.root, noise, trans=1, lower=True), sigma

    def predict(self, design: Array) -> tuple[Array, Array]:
        """The curve's centre at each row, and its variance over σ²."""
        spread = solve_triangular(self.root, design, lower=True)
        return matmul(self.mean, design), jnp.sum(spread**2, axis=0)


class SplineProblem(Model):
    """Everything is standardised, and rows run along the last axis.

    Attributes:
        linear: The intercept and the linear terms.
        x: The covariates that have knots.
        weights: 1 for a row, and 0 for padding.
        surface, additive: The knots' first places, (s, q) and (q, a).
        linear_variance: The prior variance of a linear coefficient, over σ².
    """

    linear: Array
    x: Array
    y: Any
    weights: Array
    surface: Array
    additive: Array
    linear_variance: Array
    basis: str = eqx.field(static=True)
    free: bool = eqx.field(static=True)

    @property
    def size(self) -> int:
        return 2 + self.free * (self.surface.size + self.additive.size)

    @property
    def blocks(self) -> np.ndarray:
        """For each coefficient, 0 if it is linear, 1 in the surface and 2 in the additive part."""
        return np.repeat(range(3), (len(self.linear), len(self.surface), self.additive.size))

    def unpack(self, theta: Array) -> tuple[Array, Array, Array]:
        """The surface's knots, the additive knots, and the two log shrinkages."""
        surface, additive = self.surface, self.additive
        if self.free:
            surface = surface + theta[2 : 2 + surface.size].reshape(surface.shape)
            additive = additive + theta[2 + surface.size :].reshape(additive.shape)
        return surface, additive, _LOG_SHRINKAGE_SD * theta[:2]

    def design(self, theta: Array, included: Any = True) -> Array:
        surface, additive, _ = self.unpack(theta)
        curves = spline_basis(jnp.asarray(self.x), surface, additive, self.basis)
        return jnp.concatenate([self.linear, curves]) * jnp.reshape(included, (-1, 1))

    def log_variances(self, theta: Array) -> Array:
        return jnp.append(jnp.log(self.linear_variance), self.unpack(theta)[2])[self.blocks]

    def conjugate(self, theta: Array, included: Any = True) -> Conjugate:
        """The posterior given θ and the basis functions that are `included`."""
        design, log_variances = self.design(theta, included), self.log_variances(theta)
        weighted, precisions = design * self.weights, jnp.exp(-log_variances)
        root = jnp.linalg.cholesky(matmul(weighted, design.T) + jnp.diag(precisions))
        mean = cho_solve((root, True), matmul(weighted, self.y))
        held = jax.lax.stop_gradient(mean)  # The penalised sum of squares is flat in it.
        squares = jnp.sum(self.weights * (self.y - matmul(held, design)) ** 2)
        return self.completed(mean, root, squares + jnp.sum(precisions * held**2), log_variances)

    def completed(
        self, mean: Array, root: Array, squares: Array, log_variances: Array
    ) -> Conjugate:
        """From the penalised sum of squares."""
        rows, prior = self.weights.sum(), _PRIOR_DF * _PRIOR_VARIANCE
        df = rows + _PRIOR_DF
        constant = gammaln(df / 2) - math.lgamma(_PRIOR_DF / 2) + _PRIOR_DF / 2 * math.log(prior)
        volume = (
            log_variances.sum() / 2 + jnp.log(jnp.diag(root)).sum() + rows / 2 * math.log(math.pi)
        )
        log_marginal = constant - volume - df / 2 * jnp.log(prior + squares)
        return Conjugate(mean, root, df, (prior + squares) / df, log_marginal)

    def log_density(self, theta: Array) -> Array:
        """θ's posterior, up to a constant."""
        return self.conjugate(theta).log_marginal - jnp.sum(theta**2) / 2

    def simulate(self, key: Array, theta: Array, included: Any = True) -> Array:
        """New responses at these rows, from the posterior predictive law given θ."""
        first, second = jax.random.split(key)
        beta, sigma = self.conjugate(theta, included).draw(first)
        noise = jax.random.normal(second, self.y.shape, beta.dtype)
        return matmul(beta, self.design(theta, included)) + sigma * noise
