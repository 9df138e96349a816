"""A response's predicted law: its law at each row's covariates, averaged over draws."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.margins.predictive import PredictiveLaw
from copulax.numerics.elementary import sinh
from copulax.numerics.precision import as_float
from copulax.numerics.roots import increasing_root
from copulax.numerics.threads import on_threads, without_threads
from copulax.numerics.unit import Logit, Unit, interior
from copulax.regression.responses import Predictors

_CRPS_NODES, _PILOT_DRAWS, _BLOCK = 48, 8, 32


def _log_mean(values: Array) -> Array:
    return values[0] if len(values) == 1 else jax.nn.logsumexp(values, 0, 1 / len(values))


def _averaged(u: Unit) -> Unit:
    if len(u.logit) == 1:
        return Logit(u.logit[0])
    return Logit(_log_mean(u.log_p) - _log_mean(u.log_q))


def _frame(law: Any, eta: Predictors) -> tuple[Array, Array]:
    """A rough centre and width, which exist even where the moments do not."""
    params, weights = law.params(eta), jnp.exp(law.log_weights(eta))
    centre = jnp.sum(weights * params["loc"], axis=0).mean(axis=0)
    spread = params["scale"] + jnp.abs(params["loc"] - centre)
    return centre, jnp.sum(weights * spread, axis=0).mean(axis=0)


def quantile(law: Any, eta: Predictors, u: Unit) -> Array:
    """The quantile of a law averaged over draws, from predictors (copies, draws, ...)."""

    def excess(y: Array, eta: Predictors = eta) -> Array:
        return _averaged(law.cdf(eta, y)).logit - u.logit

    start = jnp.zeros_like(u.logit)
    if not law.discrete:
        centre, width = _frame(law, eta)
        if (draws := eta["loc"].shape[1]) >= 4 * _PILOT_DRAWS:  # A few come near at little cost.
            few = jax.lax.stop_gradient({k: v[:, :: draws // _PILOT_DRAWS] for k, v in eta.items()})
            start = increasing_root(lambda t: excess(centre + width * sinh(t), few), start)
        root = increasing_root(lambda t: excess(centre + width * sinh(t)), start)
        return centre + width * sinh(root)

    def following(ends: tuple[Array, Array]) -> Array:
        return jnp.where(ends[1] == jnp.inf, 2 * ends[0] + 2, jnp.ceil((ends[0] + ends[1]) / 2))

    def halve(ends: tuple[Array, Array]) -> tuple[Array, Array]:
        rank = following(ends)
        short = excess(law.value(rank)) < 0
        return jnp.where(short, rank, ends[0]), jnp.where(short, ends[1], rank)

    def unsettled(ends: tuple[Array, Array]) -> Array:
        return jnp.any((ends[0] < following(ends)) & (following(ends) < ends[1]))

    return law.value(jax.lax.while_loop(unsettled, halve, (start - 1, start + jnp.inf))[1])


class AveragedLaw(PredictiveLaw):
    """A moment that does not exist is NaN if odd and inf if even.

    Attributes:
        law: The response's law.
        eta: Its predictors, each of shape (*batch_shape, draws, copies).
    """

    law: Any = eqx.field(static=True)
    eta: Predictors

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.eta["loc"].shape[:-2]

    def _at(self, method: str, values: Any, name: str) -> Array:
        """Blocks of rows stay in cache and use every core, and their number compiles nothing."""
        values, shape = as_float(values, name), self.batch_shape
        by_rows = len(shape) == 1 and shape[0] and values.shape in ((), shape)
        if not by_rows or self.eta["loc"].shape[-2] == 1 or without_threads(self, values):
            return super()._at(method, values, name)
        whole = jax.device_get((self, np.broadcast_to(values, shape)))

        def block(start: int) -> np.ndarray:
            rows = np.minimum(np.arange(start, start + _BLOCK), shape[0] - 1)
            return np.asarray(PredictiveLaw._at(whole[0][rows], method, whole[1][rows], name))

        blocks = on_threads(block, range(0, shape[0], _BLOCK))
        return jax.device_put(np.concatenate(blocks)[: shape[0]])

    def _against(self, y: Any = None) -> Predictors:
        """The predictors (copies, draws, ...), laid out to broadcast against y."""
        extra = range(2, 2 + (0 if y is None else y.ndim - len(self.batch_shape)))
        turned = {name: jnp.moveaxis(eta, (-1, -2), (0, 1)) for name, eta in self.eta.items()}
        return {name: jnp.expand_dims(eta, tuple(extra)) for name, eta in turned.items()}

    def _moment(self, order: int, centre: Array | float) -> Array:
        return self.law.moment(self._against(), order, centre).mean(axis=0)

    def _mean(self) -> Array:
        return self._moment(1, 0.0)

    def _sd(self) -> Array:
        return jnp.sqrt(self._moment(2, self._mean()))

    def _log_prob(self, y: Array) -> Array:
        return jnp.where(jnp.isinf(y), -jnp.inf, _log_mean(self.law.log_prob(self._against(y), y)))

    def _cdf(self, y: Array) -> Array:
        return jnp.where(jnp.isinf(y), y > 0, self.law.cdf(self._against(y), y).p.mean(axis=0))

    def _icdf(self, q: Array) -> Array:
        ends = jnp.array([-jnp.inf, jnp.inf], q.dtype)
        low, high = self.law.value(jnp.maximum(ends, 0)) if self.law.discrete else ends
        inner = quantile(self.law, self._against(q), interior(q))
        return jnp.where(q == 0, low, jnp.where(q == 1, high, inner))


class MixtureLaw(AveragedLaw):
    """The law of a continuous response."""

    @property
    def skewness(self) -> Array:
        return _standardised(self, 3)

    @property
    def kurtosis(self) -> Array:
        """The excess over the normal law's."""
        return _standardised(self, 4) - 3

    def _crps(self, y: Array) -> Array:
        """By the integral of the squared CDF on either side of y, which needs no quantiles."""
        eta = self._against(y)
        centre, width = _frame(self.law, eta)
        # Nodes crowd about the centre, in an angle that reaches both infinities.
        kink = jnp.arctan((y - centre) / width)

        def add(total: Array, node: Array) -> tuple[Array, None]:
            side, share, weight = node
            reach = side * jnp.pi / 2 - kink
            slope = jnp.tan(kink + reach * share)
            miss = self.law.cdf(eta, centre + width * slope).reflect(side > 0).p.mean(axis=0)
            return total + weight * jnp.abs(reach) * width * (1 + slope**2) * miss**2, None

        points, weights = np.polynomial.legendre.leggauss(_CRPS_NODES)
        rule = [
            (s, (p + 1) / 2, w / 2) for s in (-1, 1) for p, w in zip(points, weights, strict=True)
        ]
        return jax.lax.scan(add, jnp.zeros_like(y), jnp.asarray(rule, y.dtype))[0]


@jax.jit(static_argnums=1)
def _standardised(law: MixtureLaw, order: int) -> Array:
    moment = law._moment(order, law._mean())
    return jnp.where(jnp.isfinite(moment), moment / law._sd() ** order, moment)
