"""Densities with known quantiles and modes: those of the thesis's Setting 5.1, and a posterior."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln, logsumexp
from scipy import optimize, special

from copulax.polya.samplers.weights import weighted_quantiles

_RADIUS, _VARIANCE = 10.0, 0.03
_SCORED = np.array([0.025, 0.25, 0.75, 0.975])


class KnownTarget(NamedTuple):
    """A density in the plane whose mass lies equally in several modes.

    Attributes:
        mode_of: Gives each of the points (n, 2) a number below `modes`.
        quantile: Each coordinate's exact quantile at a probability.
        sd: The exact standard deviation of each coordinate.
        log_evidence: The log of the density's integral.
    """

    log_density: Callable[[Array], Array]
    lower: tuple[float, float]
    upper: tuple[float, float]
    modes: int
    mode_of: Callable[[Array], Array]
    quantile: Callable[[float], list[Any]]
    sd: np.ndarray
    log_evidence: float = 0.0

    def errors(self, points: Array, weights: Array) -> Array:
        """The total variation of the modes' weights, and the quantiles' mean error in sds."""
        masses = jnp.bincount(self.mode_of(points), weights, length=self.modes)
        exact = np.array([self.quantile(p) for p in _SCORED], points.dtype)
        misses = weighted_quantiles(points, weights, _SCORED) - exact
        return jnp.stack(
            [jnp.abs(masses - 1 / self.modes).sum() / 2, jnp.abs(misses / self.sd).mean()]
        )


def dog_bowl() -> KnownTarget:
    """A ring with a normal radius. Its eight sectors count as modes."""

    def log_density(y: Array) -> Array:
        radius = jnp.sqrt(jnp.sum(y**2))
        return -((radius - _RADIUS) ** 2) / 2 - jnp.log(radius) - 1.5 * math.log(2 * math.pi)

    def sector(points: Array) -> Array:
        return jnp.floor(jnp.arctan2(points[:, 1], points[:, 0]) * 4 / math.pi).astype(int) % 8

    cosines = np.cos((np.arange(2000) + 0.5) * math.pi / 2000)
    quantile = _inverse(_RADIUS * cosines, np.abs(cosines))
    sd = np.full(2, math.sqrt((_RADIUS**2 + 1) / 2))
    return KnownTarget(log_density, (-15, -15), (15, 15), 8, sector, quantile, sd)


def normal_mixture(means: np.ndarray) -> KnownTarget:
    """Equal parts of narrow round normals, with the same margin along both axes."""

    def distances(y: Array) -> Array:
        first, second = jnp.asarray(means.T, y.dtype)
        return (y[..., :1] - first) ** 2 + (y[..., 1:] - second) ** 2

    def log_density(y: Array) -> Array:
        constant = math.log(2 * math.pi * _VARIANCE * len(means))
        return logsumexp(-distances(y) / (2 * _VARIANCE)) - constant

    def nearest(points: Array) -> Array:
        return distances(points).argmin(-1)

    quantile, sd = _inverse(means[:, 0], math.sqrt(_VARIANCE)), np.sqrt(means.var(0) + _VARIANCE)
    return KnownTarget(log_density, (-6, -6), (6, 6), len(means), nearest, quantile, sd)


def gamma_posterior(n: int = 400) -> KnownTarget:
    """The narrow ridge of the shape and rate of n Gamma(3, 4) values, under a flat prior."""
    total, log_total = n * 3 / 4, n * float(special.digamma(3) - math.log(4))  # As expected.

    def log_density(y: Array) -> Array:
        shape, rate = y
        return n * (shape * jnp.log(rate) - gammaln(shape)) + (shape - 1) * log_total - rate * total

    # Given the shape the rate is gamma, so only the shape needs a grid.
    shapes = np.linspace(1, 6, 10_001)
    powers = n * shapes + 1
    logs = special.gammaln(powers) - powers * math.log(total) - n * special.gammaln(shapes)
    logs += (shapes - 1) * log_total
    masses = special.softmax(logs)

    def quantile(p: float) -> list[Any]:
        rate = optimize.brentq(lambda x: masses @ special.gammainc(powers, total * x) - p, 1, 9)
        return [np.interp(p, np.cumsum(masses) - masses / 2, shapes), rate]

    variance = masses @ (shapes - masses @ shapes) ** 2
    sd = np.sqrt([variance, (n**2 * variance + masses @ powers) / total**2])
    one_mode = lambda points: jnp.zeros(len(points), int)  # noqa: E731
    log_evidence = float(np.logaddexp.reduce(logs)) + math.log(shapes[1] - shapes[0])
    return KnownTarget(log_density, (0.01, 0.01), (50, 50), 1, one_mode, quantile, sd, log_evidence)


def _inverse(means: np.ndarray, sds: np.ndarray | float) -> Callable[[float], list[Any]]:
    """The quantile function of an equal mixture of normals, for both coordinates."""

    def quantile(p: float) -> list[Any]:
        return 2 * [optimize.brentq(lambda x: special.ndtr((x - means) / sds).mean() - p, -20, 20)]

    return quantile


_LINE = np.arange(-4.0, 5.0, 2.0)
TARGETS = {
    "dog-bowl": dog_bowl(),
    "25-normal": normal_mixture(np.array(list(itertools.product(_LINE, _LINE)))),
    "5-normal": normal_mixture(np.column_stack([_LINE, _LINE])),
    "gamma": gamma_posterior(),
}
