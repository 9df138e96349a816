"""The models whose posteriors the thesis samples in Setting 5.2 and section 5.4."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import stats

from copulax.copulas.families import FAMILIES, get_family
from copulax.copulas.pair import pair
from copulax.errors import InputError, check_choice
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine


class Likelihood(NamedTuple):
    """A model with named parameters β, by its `simulate(key, β, n)` and `log_prob(β, data)`."""

    names: Sequence[str]
    simulate: Callable[[Array, Any, int], Array]
    log_prob: Callable[[Any, Array], Array]


def _simulate_gamma_normal(key: Array, beta: Any, n: int) -> Array:
    keys = jax.random.split(key, 3)
    gamma = jax.random.gamma(keys[0], beta[1], (n,)) / beta[2]
    normal = beta[3] + beta[4] * jax.random.normal(keys[1], (n,))
    return jnp.where(jax.random.bernoulli(keys[2], beta[0], (n,)), gamma, normal)


_UNIVARIATE = {
    "geometric": Likelihood(
        ["p"],
        lambda key, b, n: jax.random.geometric(key, b[0], (n,)),
        lambda b, x: stats.geom.logpmf(x, b[0]),
    ),
    "poisson": Likelihood(
        ["mean"],
        lambda key, b, n: jax.random.poisson(key, b[0], (n,)),
        lambda b, x: stats.poisson.logpmf(x, b[0]),
    ),
    "beta": Likelihood(
        ["a", "b"],
        lambda key, b, n: jax.random.beta(key, b[0], b[1], (n,)),
        lambda b, x: stats.beta.logpdf(x, b[0], b[1]),
    ),
    "gamma": Likelihood(
        ["shape", "rate"],
        lambda key, b, n: jax.random.gamma(key, b[0], (n,)) / b[1],
        lambda b, x: stats.gamma.logpdf(x, b[0], scale=1 / b[1]),
    ),
    "gamma-normal": Likelihood(
        ["weight", "shape", "rate", "mean", "sd"],
        _simulate_gamma_normal,
        lambda b, x: jnp.logaddexp(
            jnp.log(b[0]) + stats.gamma.logpdf(x, b[1], scale=1 / b[2]),
            jnp.log1p(-b[0]) + stats.norm.logpdf(x, b[3], b[4]),
        ),
    ),
}


def likelihood(family: str | Sequence[str]) -> Likelihood:
    """A univariate law, a pair copula, or the D-vine whose edges have this list of families."""
    if not isinstance(family, str):
        return _dvine(family)
    check_choice("family", family, [*_UNIVARIATE, *FAMILIES])
    if family in _UNIVARIATE:
        return _UNIVARIATE[family]
    return Likelihood(
        [parameter.name for parameter in FAMILIES[family].parameters],
        lambda key, beta, n: pair(family, tuple(beta)).sample(key, n),
        lambda beta, u: pair(family, tuple(beta)).log_prob(u),
    )


def _dvine(families: Sequence[str]) -> Likelihood:
    structure = Structure.dvine(range(math.isqrt(2 * len(families)) + 1))
    parameters = [get_family(family).parameters for family in families]
    some = [
        pair(f, tuple(p.bounds[0] for p in ps)) for f, ps in zip(families, parameters, strict=True)
    ]
    vine = Vine.from_pairs(structure, some)
    return Likelihood(
        [f"{p.name}{edge + 1}" for edge, each in enumerate(parameters) for p in each],
        lambda key, beta, n: vine.with_params(beta).sample(key, n),
        lambda beta, u: vine.with_params(beta).log_prob(u),
    )


class NormalMixture(eqx.Module):
    """The posterior of a normal mixture under flat priors, in which the labels can be permuted.

    A point holds all weights but the last, then the means, then the standard deviations.
    """

    values: Any
    counts: Any
    components: int

    @classmethod
    def of(cls, data: np.ndarray, components: int) -> "NormalMixture":
        values, counts = np.unique(data, return_counts=True)
        if len(values) < 3 * components:
            raise InputError(
                f"{components} components need {3 * components} distinct values, "
                f"but the data have {len(values)}."
            )
        return cls(values, counts.astype(values.dtype), components)

    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """A deviation is at least half the rounding unit, since ties would give infinite spikes."""
        unit, (least, most) = np.median(np.diff(self.values)), self.values[[0, -1]]
        return self._point(0, least, unit / 2), self._point(1, most, (most - least) / 2)

    def start(self) -> np.ndarray:
        """Equal components that are spread over the data."""
        shares = (np.arange(self.components) + 0.5) / self.components
        means = np.interp(shares, np.cumsum(self.counts) / self.counts.sum(), self.values)
        return self._point(
            1 / self.components, means, np.ptp(self.values) / (2 * self.components + 1)
        )

    def parts(self, points: Any) -> tuple[Array, Array, Array]:
        """The weights, means and deviations, each with the components along the last axis."""
        weights, means, sds = jnp.split(points, [self.components - 1, 2 * self.components - 1], -1)
        return jnp.append(weights, 1 - weights.sum(-1, keepdims=True), -1), means, sds

    def log_prob(self, point: Array, x: Array) -> Array:
        terms = [
            jnp.log(weight / sd) - ((x - mean) / sd) ** 2 / 2
            for weight, mean, sd in zip(*self.parts(point), strict=True)
        ]
        top = functools.reduce(jnp.maximum, terms)
        return top + jnp.log(sum(jnp.exp(term - top) for term in terms) / math.sqrt(2 * math.pi))

    def __call__(self, point: Array) -> Array:
        total = jnp.sum(self.counts * self.log_prob(point, self.values))
        return jnp.where(self.parts(point)[0][-1] > 0, total, -jnp.inf)

    def _point(self, weight: Any, mean: Any, sd: Any) -> np.ndarray:
        parts = [np.broadcast_to(part, self.components) for part in (weight, mean, sd)]
        return np.concatenate(parts)[1:].astype(self.values.dtype)
