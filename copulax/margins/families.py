"""Parametric margins. Each is a law on the whole line, for s = x, log x or logit x."""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.margins import laws
from copulax.margins.skewed import SkewedT
from copulax.numerics import incomplete
from copulax.numerics.elementary import log, log1p
from copulax.numerics.roots import increasing_root
from copulax.numerics.unit import Logit, Tail, Unit

Params = tuple[Array, ...]
Start = tuple[Array | float, ...]


class Support(NamedTuple):
    """An open interval, with its map to the line, the inverse, and the log of the map's slope."""

    low: float
    high: float
    to_line: Callable[[Array], Array]
    from_line: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]

    def holds(self, x: Any) -> Any:
        return (x > self.low) & (x < self.high)

    def __str__(self) -> str:
        return str(self[:2])


class Range(NamedTuple):
    """The values of a parameter that is bounded on both sides."""

    low: float
    high: float
    includes_low: bool = False

    def holds(self, x: Any) -> Any:
        return (x >= self.low if self.includes_low else x > self.low) & (x < self.high)

    def __str__(self) -> str:
        return f"{'[' if self.includes_low else '('}{self.low}, {self.high})"


REAL = Support(-math.inf, math.inf, lambda x: x, lambda s: s, jnp.zeros_like)
POSITIVE = Support(0, math.inf, log, jnp.exp, lambda x: -log(x))
UNIT = Support(0, 1, lambda x: log(x / (1 - x)), jax.nn.sigmoid, lambda x: -log(x) - log1p(-x))


class Family(abc.ABC):
    """The law of s. Every method acts elementwise and broadcasts."""

    names: ClassVar[tuple[str, ...]] = ("loc", "scale")
    support: ClassVar[Support] = REAL

    @abc.abstractmethod
    def log_density(self, params: Params, s: Array) -> Array: ...

    @abc.abstractmethod
    def cdf(self, params: Params, s: Array) -> Unit: ...

    @abc.abstractmethod
    def quantile(self, params: Params, u: Unit) -> Array: ...

    @abc.abstractmethod
    def start(self, s: Array, weights: Array) -> Start:
        """Rough parameters for a weighted sample."""

    @property
    def domains(self) -> list[Support | Range]:
        return [REAL if name == "loc" else POSITIVE for name in self.names]

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper fitting bounds."""
        return np.array([domain[:2] for domain in self.domains]).T


def _moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation."""
    mean = jnp.average(values, weights=weights)
    return mean, jnp.sqrt(jnp.average((values - mean) ** 2, weights=weights))


class LocationScale(Family):
    """s = loc + scale z, where z has an error law."""

    law: ClassVar[laws.ErrorLaw]
    moments: ClassVar[tuple[float, float]] = (0.0, 1.0)
    """The mean and the standard deviation of z."""

    def standard(self, params: Params) -> Params:
        """The location, the scale and the degrees of freedom, which only Student's law reads."""
        return params[0], params[1], params[-1]

    def log_density(self, params: Params, s: Array) -> Array:
        loc, scale, df = self.standard(params)
        return self.law.log_prob((s - loc) / scale, df) - log(scale)

    def cdf(self, params: Params, s: Array) -> Unit:
        loc, scale, df = self.standard(params)
        return self.law.cdf((s - loc) / scale, df)

    def quantile(self, params: Params, u: Unit) -> Array:
        loc, scale, df = self.standard(params)
        return loc + scale * self.law.quantile(u, df)

    def start(self, s: Array, weights: Array) -> Start:
        mean, deviation = _moments(s, weights)
        scale = deviation / self.moments[1]
        return mean - scale * self.moments[0], scale


class Normal(LocationScale):
    law = laws.Normal()


class LogNormal(Normal):
    support = POSITIVE


class Student(LocationScale):
    names, law = ("loc", "scale", "df"), laws.Student()

    @property
    def bounds(self) -> np.ndarray:
        return np.column_stack([super().bounds[:, :2], (0.5, 200)])

    def start(self, s: Array, weights: Array) -> Start:
        # The moments need not exist, but that of order 1/4 does.
        median = jnp.nanmedian(jnp.where(weights > 0, s, jnp.nan))
        return median, jnp.average(jnp.abs(s - median) ** 0.25, weights=weights) ** 4, 5.0


class SplitT(Family):
    """Student's law about the mode `loc`, with its upper half `skew` times as wide."""

    names, _halves = ("loc", "scale", "skew", "df"), laws.Student()

    @property
    def bounds(self) -> np.ndarray:
        return np.column_stack([super().bounds[:, :2], (0.01, 100), (0.5, 200)])

    def _z(self, params: Params, s: Array) -> Array:
        loc, scale, skew, _ = params
        return (s - loc) / jnp.where(s < loc, scale, scale * skew)

    def _log_share(self, lower: Array, skew: Array) -> Array:
        """The log of twice a half's probability."""
        return log(2 * jnp.where(lower, 1, skew) / (1 + skew))

    def log_density(self, params: Params, s: Array) -> Array:
        _, scale, skew, df = params
        return self._halves.log_prob(self._z(params, s), df) - log(scale * (1 + skew) / 2)

    def cdf(self, params: Params, s: Array) -> Unit:
        half = self._halves.cdf(self._z(params, s), params[3])
        return Tail(half.lower, half.log_distance + self._log_share(half.lower, params[2]))

    def quantile(self, params: Params, u: Unit) -> Array:
        loc, scale, skew, df = params
        lower = u.logit < -log(skew)
        log_tail = jnp.where(lower, u.log_p, u.log_q) - self._log_share(lower, skew)
        z = self._halves.quantile(Tail(lower, log_tail), df)
        return loc + jnp.where(lower, scale, scale * skew) * z

    def start(self, s: Array, weights: Array) -> Start:
        loc, scale, df = Student().start(s, weights)
        return loc, scale, 1.0, df


class Logistic(LocationScale):
    law, moments = laws.Logistic(), (0.0, math.pi / 3**0.5)


class LogLogistic(Logistic):
    support = POSITIVE


class Gumbel(LocationScale):
    law, moments = laws.Extreme(1), (np.euler_gamma, math.pi / 6**0.5)


class Weibull(LocationScale):
    names, support = ("shape", "scale"), POSITIVE
    law, moments = laws.Extreme(-1), (-np.euler_gamma, math.pi / 6**0.5)

    def standard(self, params: Params) -> Params:
        return log(params[1]), 1 / params[0], params[0]

    def start(self, s: Array, weights: Array) -> Start:
        loc, scale = super().start(s, weights)
        return 1 / scale, jnp.exp(loc)


class Exponential(Weibull):
    names = ("rate",)

    def standard(self, params: Params) -> Params:
        return -log(params[0]), jnp.ones_like(params[0]), params[0]

    def start(self, s: Array, weights: Array) -> Start:
        return (1 / jnp.average(jnp.exp(s), weights=weights),)


class Gamma(Family):
    names, support = ("shape", "rate"), POSITIVE

    def log_density(self, params: Params, s: Array) -> Array:
        return incomplete.gamma_log_density(s + log(params[1]), params[0])

    def cdf(self, params: Params, s: Array) -> Unit:
        return Logit(incomplete.gamma_logit(s + log(params[1]), params[0]))

    def quantile(self, params: Params, u: Unit) -> Array:
        shape, rate = params
        start = log(shape) + jnp.arcsinh(u.score / jnp.sqrt(shape))
        root = increasing_root(lambda s: incomplete.gamma_logit(s, shape) - u.logit, start)
        return root - log(rate)

    def start(self, s: Array, weights: Array) -> Start:
        mean, deviation = _moments(jnp.exp(s), weights)
        return (mean / deviation) ** 2, mean / deviation**2


class Beta(Family):
    names, support = ("a", "b"), UNIT

    def log_density(self, params: Params, s: Array) -> Array:
        return incomplete.beta_log_density(s, *params)

    def cdf(self, params: Params, s: Array) -> Unit:
        return Logit(incomplete.beta_logit(s, *params))

    def quantile(self, params: Params, u: Unit) -> Array:
        a, b = params
        start = log(a / b) + u.score * jnp.sqrt(1 / a + 1 / b)
        return increasing_root(lambda s: incomplete.beta_logit(s, a, b) - u.logit, start)

    def start(self, s: Array, weights: Array) -> Start:
        mean, deviation = _moments(jax.nn.sigmoid(s), weights)
        total = mean * (1 - mean) / deviation**2 - 1
        return mean * total, (1 - mean) * total


class SGT(Family):
    """The skewed generalised t, by its mean, its standard deviation and those of `SkewedT`."""

    names = ("mean", "sd", "skew", "power", "tail")

    @property
    def domains(self) -> list[Support | Range]:
        return [REAL, POSITIVE, Range(-1, 1), POSITIVE, Range(0, 0.5, includes_low=True)]

    @property
    def bounds(self) -> np.ndarray:
        # Below a power of 1 the likelihood has a cusp at every observation.
        return np.array([REAL[:2], POSITIVE[:2], (-0.99, 0.99), (1, 20), (0, 0.49)]).T

    def log_density(self, params: Params, s: Array) -> Array:
        mean, sd, *shapes = params
        return SkewedT.of(*shapes).log_prob((s - mean) / sd) - log(sd)

    def cdf(self, params: Params, s: Array) -> Unit:
        mean, sd, *shapes = params
        return SkewedT.of(*shapes).cdf((s - mean) / sd)

    def quantile(self, params: Params, u: Unit) -> Array:
        mean, sd, *shapes = params
        return mean + sd * SkewedT.of(*shapes).quantile(u)

    def start(self, s: Array, weights: Array) -> Start:
        return *_moments(s, weights), 0.0, 2.0, 0.1


FAMILIES: dict[str, Family] = {
    kind.__name__.lower(): kind()
    for kind in (
        *(Normal, Student, Logistic, Gumbel, SGT),
        *(LogNormal, LogLogistic, Weibull, Exponential, Gamma, Beta),
    )
}
FAMILIES["split-t"] = SplitT()
