"""Rotated families.

A rotation reflects some arguments, and a quarter turn also transposes the copula:

    90: c(v, 1 - u)      180: c(1 - u, 1 - v)      270: c(1 - v, u)

The rotation is a Python integer for a single copula, and traced data inside a vine or a search.
"""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Evaluation, Family, Params
from copulax.errors import check_choice
from copulax.numerics.precision import floor
from copulax.numerics.roots import increasing_root
from copulax.numerics.unit import Logit, Unit, swap

Flag = bool | Array


def check_rotation(rotation: int) -> int:
    check_choice("rotation", rotation, (0, 90, 180, 270))
    return int(rotation)


def reflections(rotation: int | Array) -> tuple[Flag, Flag]:
    """Whether the rotation reflects the first argument, and the second."""
    return (rotation == 90) | (rotation == 180), rotation >= 180


def tau_sign(rotation: int | Array) -> int | Array:
    """-1 for a quarter turn, else 1."""
    return 1 - rotation % 180 // 45


@dataclass(frozen=True)
class Rotated:
    """A family with its parameters and its rotation."""

    family: Family
    params: Params
    rotation: int | Array

    def _transposed(self, again: Flag = False) -> Flag:
        return False if self.family.exchangeable else (self.rotation % 180 == 90) ^ again

    def _unrotated(self, transposed: Flag, u: Unit, v: Unit) -> Evaluation:
        log_prob, h1, h2 = self.family.evaluate(self.params, *swap(transposed, u, v))
        return Evaluation(log_prob, *swap(transposed, h1, h2))

    def evaluate(self, u: Unit, v: Unit) -> Evaluation:
        flip_u, flip_v = reflections(self.rotation)
        log_prob, h1, h2 = self._unrotated(self._transposed(), u.reflect(flip_u), v.reflect(flip_v))
        return Evaluation(log_prob, h1.reflect(flip_v), h2.reflect(flip_u))

    def _flips(self, given_second: Flag) -> tuple[Flag, Flag]:
        """Whether the argument that is conditioned on is reflected, and the other."""
        flip_u, flip_v = reflections(self.rotation)
        exchange = given_second & (flip_u ^ flip_v)
        return flip_u ^ exchange, flip_v ^ exchange

    def conditional(self, given: Unit, other: Unit, given_second: Flag) -> Unit:
        """The h-function that conditions on `given`, without the work of the other one."""
        flip_given, flip_other = self._flips(given_second)
        given, other = given.reflect(flip_given), other.reflect(flip_other)
        level = self._unrotated(self._transposed(given_second), given, other).hfunc1
        return level.reflect(flip_other)

    def inverse(self, given: Unit, level: Unit, given_second: Flag = False) -> Unit:
        """The other argument, where the h-function that conditions on `given` equals `level`."""
        flip_given, flip_other = self._flips(given_second)
        given, level = given.reflect(flip_given), level.reflect(flip_other)
        other = self.family.inverse(self.params, given, level)
        if other is None:
            other = self._search(self._transposed(given_second), given, level.logit)
        return other.reflect(flip_other)

    def _search(self, transposed: Flag, given: Unit, target: Array) -> Unit:
        """Invert on the logit scale, where h-functions are nearly linear in both tails."""
        target = jnp.minimum(target, -math.log(floor(target)) - 1)  # They level off above that.

        def excess(logit: Array) -> Array:
            return self._unrotated(transposed, given, Logit(logit)).hfunc1.logit - target

        start = jnp.broadcast_arrays((given.logit + target) / 2, *self.params)[0]
        return Logit(increasing_root(excess, start))

    def cdf(self, u: Unit, v: Unit) -> Array:
        flip_u, flip_v = reflections(self.rotation)
        a, b = u.reflect(flip_u), v.reflect(flip_v)
        mass = self.family.cdf(self.params, *swap(self._transposed(), a, b))
        mass = jnp.where(flip_u, b.p - mass, mass)
        return jnp.where(flip_v, u.p - mass, mass)

    def tau(self) -> Array:
        return tau_sign(self.rotation) * self.family.tau(self.params)
