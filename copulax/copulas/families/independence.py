"""The independence copula, C = u v."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Evaluation, Family, Params, Start
from copulax.numerics.unit import Unit


class Independence(Family):
    name = "independence"
    parameters = ()
    rotations = (0,)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        return Evaluation(jnp.zeros_like(u.p * v.p), v, u)

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        return u.p * v.p

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        return level

    def tau(self, params: Params) -> Array:
        return jnp.asarray(0.0)

    def starts(self, tau: Array) -> list[Start]:
        return [()]
