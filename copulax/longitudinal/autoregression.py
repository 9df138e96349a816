"""An autoregression common to many short series, as a rival to the vine in simulations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Autoregression(NamedTuple):
    """The best linear predictors of a stationary series from 0, 1, 2, ... earlier values.

    Attributes:
        coefficients: Row q holds the weights of the last q values, latest first, and then zeros.
        variances: The variance of each predictor's error.
        order: The number of earlier values that AIC prefers.
    """

    coefficients: Array
    variances: Array
    order: Array

    @classmethod
    def fit(cls, series: Array, max_lag: int) -> "Autoregression":
        """By the Yule-Walker equations, for series (count, length) of mean 0 with NaN for gaps."""
        products = _lagged(series, max_lag, jnp.nan) * series[..., None]
        covariances = jnp.append(jnp.nanmean(series**2), jnp.nanmean(products, axis=(0, 1)))
        among, identity = jax.scipy.linalg.toeplitz(covariances[:-1]), jnp.eye(max_lag, dtype=bool)

        def solve(used: Array) -> Array:
            matrix = jnp.where(used & used[:, None], among, identity)
            return jnp.linalg.solve(matrix, jnp.where(used, covariances[1:], 0))

        coefficients = jax.lax.map(solve, jnp.tri(max_lag + 1, max_lag, -1, bool))
        variances = covariances[0] - jnp.sum(jnp.nan_to_num(covariances[1:]) * coefficients, axis=1)
        aic = jnp.sum(~jnp.isnan(series)) * jnp.log(variances) + 2 * jnp.arange(max_lag + 1)
        return cls(coefficients, variances, jnp.nanargmin(aic))

    def predict(self, series: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of each value of whole series, given those before it."""
        orders = jnp.minimum(jnp.arange(series.shape[1]), self.order)
        earlier = _lagged(series, self.coefficients.shape[1], 0)
        mean = jnp.sum(earlier * self.coefficients[orders], axis=-1)
        return mean, jnp.broadcast_to(jnp.sqrt(self.variances[orders]), mean.shape)


def _lagged(series: Array, lags: int, fill: float) -> Array:
    """The values 1 to `lags` places earlier, along a new last axis."""
    padded = jnp.pad(series, ((0, 0), (lags, 0)), constant_values=fill)
    return jnp.stack([padded[:, lags - lag : -lag] for lag in range(1, lags + 1)], axis=-1)
