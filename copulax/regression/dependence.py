"""A pair copula for each row, given the linear predictors of its features."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas import charts
from copulax.copulas.families import FAMILIES
from copulax.copulas.rotation import Rotated
from copulax.errors import InputError, check_choice
from copulax.numerics.elementary import softplus
from copulax.regression import joe_clayton
from copulax.regression.responses import Predictors

_JOE_CLAYTON = {"joe-clayton": ("lower", "tau"), "joe-clayton-tails": ("lower", "upper")}
_LOGIT_RANGE = -30.0, 5.0  # Up to a tail dependence, or a share of tau's range, of 0.993.


@dataclasses.dataclass(frozen=True)
class Dependence:
    """One of the Joe-Clayton forms, or a pair family with its rotation where tau is positive."""

    family: str
    rotation: int = 0

    components = 1

    @classmethod
    def of(cls, name: Any) -> "Dependence":
        family, _, turn = str(name).partition("_")
        check_choice("copula", family, (*_JOE_CLAYTON, *FAMILIES))
        if turn and (turn != "180" or family in _JOE_CLAYTON):
            raise InputError(
                f"The copula {name!r} cannot be rotated so. A pair family takes 180 degrees, and "
                "turns a further 90 by itself wherever tau is negative."
            )
        return cls(family, int(turn or 0))

    @property
    def features(self) -> tuple[str, ...]:
        if self.family in _JOE_CLAYTON:
            return _JOE_CLAYTON[self.family]
        return ("tau", "shape", "shape2")[: len(FAMILIES[self.family].parameters)]

    @property
    def by_tails(self) -> bool:
        return self.family in _JOE_CLAYTON

    @property
    def turns(self) -> bool:
        """Whether it changes rotation with tau's sign, which puts a kink in the likelihood."""
        return not self.by_tails and len(FAMILIES[self.family].rotations) > 1

    def copula(self, eta: Predictors) -> Rotated:
        if self.by_tails:
            lower, other = (jnp.clip(eta[name][0], *_LOGIT_RANGE) for name in self.features)
            delta, rest = joe_clayton.delta_of(-softplus(-lower)), jax.nn.sigmoid(-other)
            if "upper" in eta:
                return Rotated(FAMILIES["bb7"], (joe_clayton.theta_of_upper(rest), delta), 0)
            theta = joe_clayton.theta_of_tau(2 / (delta + 2) * rest, delta)
            return Rotated(FAMILIES["bb7"], (theta, delta), 0)
        if not self.features:
            return Rotated(FAMILIES[self.family], (), 0)
        z, *shapes = jnp.broadcast_arrays(*(eta[name][0] for name in self.features))
        most, rotation = charts.most_tau(self.family), self.rotation
        tau = jnp.clip(jnp.tanh(z), -most, most)
        if self.turns:
            rotation, tau = rotation + 90 * (tau < 0), jnp.where(tau < 0, -tau, tau) + 1e-7
        shares = (jax.nn.sigmoid(jnp.clip(shape, -12, 12)) for shape in shapes)
        return Rotated(FAMILIES[self.family], charts.native(self.family, tau, *shares), rotation)

    def measures(self, eta: Predictors) -> dict[str, Array]:
        """Kendall's tau, and the tail dependence at the corners (0, 0) and (1, 1)."""
        copula = self.copula(eta)
        first, second, across = copula.family.tail_dependence(copula.params)
        turned = [copula.rotation == 0, copula.rotation == 180]
        if self.by_tails:
            tau = 1 - joe_clayton.tau_complement(*copula.params)
        else:
            most = charts.most_tau(self.family)
            tau = jnp.clip(jnp.tanh(eta["tau"][0]), -most, most) if eta else jnp.zeros(())
        return {
            "tau": tau,
            "lower_tail": jnp.where(turned[0], first, jnp.where(turned[1], second, across)),
            "upper_tail": jnp.where(turned[0], second, jnp.where(turned[1], first, across)),
        }
