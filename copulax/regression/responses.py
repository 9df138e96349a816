"""Laws of one response, given the linear predictors of their features.

A predictor has a first axis over its copies, such as a mixture's components. Its other axes
broadcast against the response.
"""

import dataclasses
import functools
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from copulax.margins import laws
from copulax.margins.families import FAMILIES
from copulax.margins.links import LINKS
from copulax.numerics import student
from copulax.numerics.elementary import log, softplus
from copulax.numerics.incomplete import beta_logit, gamma_logit
from copulax.numerics.normal import LOG_ROOT_TWO_PI
from copulax.numerics.precision import floor
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import Logit, Unit

Predictors = dict[str, Array]

CERTAIN = 1e30  # The logit that stands for a probability of 1.
_DF_RANGE = 0.1, 1e6


def log_sum(terms: Array) -> Array:
    """log Σ exp over a short first axis, written so that the compiler fuses it."""
    if len(terms) == 1:
        return terms[0]
    peak = jax.lax.stop_gradient(functools.reduce(jnp.maximum, terms))
    return peak + log(functools.reduce(jnp.add, jnp.exp(terms - peak)))


def log_between(low: Array, high: Array) -> Array:
    """The log of the difference of two probabilities, from their logits."""
    return log1mexp(jnp.minimum(low - high, -floor(low))) - softplus(low) - softplus(-high)


@dataclasses.dataclass(frozen=True)
class Experts:
    """A mixture of normal, Student or split-t laws. The first component's gate is 0."""

    family: str
    components: int = 1
    links: tuple[str, ...] = ("identity", "log", "log", "log")
    min_df: float = 0.0

    discrete: ClassVar[bool] = False

    def params(self, eta: Predictors) -> dict[str, Array]:
        names = zip(FAMILIES[self.family].names, self.links, strict=False)
        params = {name: LINKS[link].inverse(eta[name]) for name, link in names}
        if "df" in params:
            params["df"] = jnp.clip(self.min_df + params["df"], *_DF_RANGE)
        return params

    def log_weights(self, eta: Predictors) -> Array:
        if self.components == 1:
            return jnp.zeros((1,) * eta["loc"].ndim, eta["loc"].dtype)
        gates = jnp.concatenate([jnp.zeros_like(eta["gate"][:1]), eta["gate"]])
        return gates - log_sum(gates)

    def terms(self, eta: Predictors, y: Array) -> Array:
        """Each component's log weight plus its log density."""
        params = tuple(self.params(eta).values())
        return self.log_weights(eta) + FAMILIES[self.family].log_density(params, y)

    def log_prob(self, eta: Predictors, y: Array) -> Array:
        return log_sum(self.terms(eta, y))

    def cdf(self, eta: Predictors, y: Array) -> Unit:
        params = self.params(eta).values()
        if self.components == 1:
            return FAMILIES[self.family].cdf(tuple(value[0] for value in params), y)
        u, log_weights = FAMILIES[self.family].cdf(tuple(params), y), self.log_weights(eta)
        return Logit(log_sum(log_weights + u.log_p) - log_sum(log_weights + u.log_q))

    def moment(self, eta: Predictors, order: int, centre: Array | float) -> Array:
        """E (y - centre)^order. If it does not exist, inf for an even order and else NaN."""
        params = self.params(eta)
        skew, df = params.get("skew", 1.0), params.get("df", np.inf)
        log_height = student.log_height(df) if "df" in params else -LOG_ROOT_TWO_PI
        sizes = [1.0, 2 * jnp.exp(log_height) / (1 - 1 / df)]  # E |t|^r.
        for r in range(2, order + 1):
            sizes.append(sizes[r - 2] * (r - 1) / (1 - r / df))
        own = sum(
            math.comb(order, r)
            * (params["loc"] - centre) ** (order - r)
            * (params["scale"] ** r * (skew ** (r + 1) + (-1) ** r) / (1 + skew) * sizes[r])
            for r in range(order + 1)
        )
        total = jnp.sum(jnp.exp(self.log_weights(eta)) * own, axis=0)
        exists = jnp.all(jnp.broadcast_to(df > order, jnp.shape(own)), axis=0)
        return jnp.where(exists, total, jnp.nan if order % 2 else jnp.inf)


@dataclasses.dataclass(frozen=True)
class Ordinal:
    """A latent normal or logistic variable, cut at 0 and then at gaps whose logs are features."""

    link: str
    values: tuple[float, ...]

    discrete: ClassVar[bool] = True
    components: ClassVar[int] = 1

    def value(self, rank: Array) -> Array:
        places = jnp.clip(rank, 0, len(self.values) - 1).astype(int)
        return jnp.asarray(self.values, rank.dtype)[places]

    def ends(self, eta: Predictors, y: Array) -> tuple[Array, Array]:
        """The logits of P(Y < y) and of P(Y ≤ y)."""
        latent = laws.Normal() if self.link == "probit" else laws.Logistic()
        gaps, values = jnp.exp(eta["gap"]) if "gap" in eta else (), np.array(self.values, y.dtype)

        def logit(passed: Array) -> Array:
            cut = sum((passed > k) * gap for k, gap in enumerate(gaps, 1))
            inner = latent.cdf(cut - eta["loc"][0], y).logit
            return jnp.where(
                passed == 0, -CERTAIN, jnp.where(passed > len(gaps) + 1, CERTAIN, inner)
            )

        return logit(jnp.sum(y[..., None] > values, -1)), logit(jnp.sum(y[..., None] >= values, -1))

    def cdf(self, eta: Predictors, y: Array) -> Unit:
        return Logit(self.ends(eta, y)[1])

    def log_prob(self, eta: Predictors, y: Array) -> Array:
        possible = jnp.isin(y, np.array(self.values, y.dtype))
        return jnp.where(possible, log_between(*self.ends(eta, y)), -jnp.inf)

    def moment(self, eta: Predictors, order: int, centre: Array | float) -> Array:
        def term(value: Array) -> Array:
            return jnp.exp(self.log_prob(eta, value)) * (value - centre) ** order

        return jax.vmap(term)(jnp.asarray(self.values, eta["loc"].dtype)).sum(axis=0)


@dataclasses.dataclass(frozen=True)
class Count:
    """Poisson's law, or with the feature "size" r the negative binomial of variance μ + μ² / r."""

    discrete: ClassVar[bool] = True
    components: ClassVar[int] = 1

    def value(self, rank: Array) -> Array:
        return jnp.abs(rank)  # A search can end at -0.

    def _logit(self, eta: Predictors, most: Array) -> Array:
        log_mean, shape = eta["loc"][0], jnp.maximum(most, 0) + 1
        if "size" in eta:
            args = eta["size"][0] - log_mean, jnp.exp(eta["size"][0]), shape
            inner = beta_logit(*jnp.broadcast_arrays(*args))
        else:
            inner = -gamma_logit(*jnp.broadcast_arrays(log_mean, shape))
        return jnp.where(most < 0, -CERTAIN, jnp.where(most == jnp.inf, CERTAIN, inner))

    def ends(self, eta: Predictors, y: Array) -> tuple[Array, Array]:
        """The logits of P(Y < y) and of P(Y ≤ y)."""
        both = jax.vmap(self._logit, (None, 0))(eta, jnp.stack([jnp.ceil(y) - 1, jnp.floor(y)]))
        return both[0], both[1]

    def cdf(self, eta: Predictors, y: Array) -> Unit:
        return Logit(self._logit(eta, jnp.floor(y)))

    def log_prob(self, eta: Predictors, y: Array) -> Array:
        log_mean = eta["loc"][0]
        if "size" in eta:
            size, odds = jnp.exp(eta["size"][0]), log_mean - eta["size"][0]
            rest = gammaln(y + size) - gammaln(size) + y * odds - (y + size) * softplus(odds)
        else:
            rest = y * log_mean - jnp.exp(log_mean)
        return jnp.where((y >= 0) & (y % 1 == 0), rest - gammaln(y + 1), -jnp.inf)

    def moment(self, eta: Predictors, order: int, centre: Array | float) -> Array:
        """Of order 1 or 2."""
        mean = jnp.exp(eta["loc"][0])
        variance = mean + (mean**2 * jnp.exp(-eta["size"][0]) if "size" in eta else 0)
        return mean - centre if order == 1 else variance + (mean - centre) ** 2
