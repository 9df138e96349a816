"""The skewed generalised t law with mean 0 and variance 1.

Its parameters are the skew λ, the power p, and the tail 1 / (p q). Moments exist below the order
p q, so the tail lies in [0, 1/2), and 0 is the limit q = ∞. On either side of the mode,
(distance / width)^p has the law of q times a beta prime variable with shapes 1 / p and q.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from copulax.numerics import incomplete
from copulax.numerics.elementary import log, softplus
from copulax.numerics.precision import floor
from copulax.numerics.roots import increasing_root
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import Logit, Unit


class SkewedT(NamedTuple):
    skew: Array
    power: Array
    shapes: tuple[Array, Array]  # 1 / p and 1 / q.
    scale: Array
    mode: Array

    @classmethod
    def of(cls, skew: Array, power: Array, tail: Array) -> "SkewedT":
        a, r = 1 / power, power * tail
        first, second = (
            jnp.exp(gammaln((k + 1) * a) - gammaln(a) + incomplete.log_gamma_excess(k * a, r))
            for k in (1, 2)
        )
        scale = ((3 * skew**2 + 1) * second - (2 * skew * first) ** 2) ** -0.5
        return cls(skew, power, (a, r), scale, -2 * skew * scale * first)

    def _polar(self, z: Array) -> tuple[Array, Array, Array]:
        """Whether z is below the mode, that side's probability, and log(distance / width)."""
        lower = z < self.mode
        side = jnp.where(lower, 1 - self.skew, 1 + self.skew)
        distance = jnp.maximum(jnp.abs(z - self.mode), floor(z))
        return lower, side / 2, log(distance / (self.scale * side))

    def log_prob(self, z: Array) -> Array:
        log_height = incomplete.beta_prime_log_height(self.power * self._polar(z)[2], *self.shapes)
        return log_height + log(self.power / (2 * self.scale))

    def cdf(self, z: Array) -> Unit:
        lower, share, log_distance = self._polar(z)
        logit = incomplete.beta_prime_logit(self.power * log_distance, *self.shapes)
        log_tail = log(share) - softplus(logit)
        return Logit(jnp.where(lower, 1, -1) * (log_tail - log1mexp(log_tail)))

    def quantile(self, u: Unit) -> Array:
        lower = u.p < (1 - self.skew) / 2
        side = jnp.where(lower, 1 - self.skew, 1 + self.skew)
        log_beyond = jnp.minimum(jnp.where(lower, u.log_p, u.log_q) - log(side / 2), -floor(side))
        target = log1mexp(log_beyond) - log_beyond
        start = jnp.where(target < 0, target * self.power, jnp.arcsinh(target))
        s = increasing_root(lambda s: incomplete.beta_prime_logit(s, *self.shapes) - target, start)
        return self.mode + jnp.where(lower, -1, 1) * self.scale * side * jnp.exp(s / self.power)
