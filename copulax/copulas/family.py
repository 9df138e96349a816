"""What a family of pair copulas must provide."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.numerics.roots import increasing_root
from copulax.numerics.unit import Unit

Params = tuple[Array, ...]
Start = tuple[Array | float, ...]


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family.

    Attributes:
        name: Its name in summaries.
        domain: Where the copula exists, as an interval such as "[1, inf)".
        bounds: Where fitting searches.
        independent_at: Its value at independence, or None if it only shapes the dependence.
        usual: Narrower bounds, beyond which the family can fit noise far better than its number
            of parameters suggests. Vine selection passes them only on strong evidence.
    """

    name: str
    domain: str
    bounds: tuple[float, float]
    independent_at: float | None = None
    usual: tuple[float, float] | None = None

    @property
    def ends(self) -> tuple[float, ...]:
        return tuple(map(float, self.domain[1:-1].split(",")))

    def allows(self, value: Any) -> Any:
        low, high = self.ends
        above = value >= low if self.domain[0] == "[" else value > low
        below = value <= high if self.domain[-1] == "]" else value < high
        return above & below


class Evaluation(NamedTuple):
    """The log density, P(V ≤ v | U = u) and P(U ≤ u | V = v) at a point (u, v)."""

    log_prob: Array
    hfunc1: Unit
    hfunc2: Unit


class Family(abc.ABC):
    """The mathematics of an unrotated family. Every method acts elementwise and broadcasts."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    rotations: ClassVar[tuple[int, ...]] = (0, 90, 180, 270)
    """The rotations that selection tries: those that the parameters cannot reach."""
    exchangeable: ClassVar[bool] = True
    special_case_of: ClassVar[str | None] = None
    """A family that can evaluate this one too, so that a menu of both compiles one of them."""

    @abc.abstractmethod
    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        """All three at once, since they share their work; the compiler drops what is unused."""

    @abc.abstractmethod
    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        """C(u, v)."""

    @abc.abstractmethod
    def tau(self, params: Params) -> Array:
        """Kendall's tau."""

    @abc.abstractmethod
    def starts(self, tau: Array) -> list[Start]:
        """Rough parameters for data with this tau, likeliest first. Fitting tries each."""

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        """The coefficients at (0, 0), at (1, 1), and at each of the other two corners."""
        return 0.0, 0.0, 0.0

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit | None:
        """The v with hfunc1(u, v) = level, where an exchangeable family has a short way to it."""
        return None

    def or_special_cases(self, cases: Sequence[tuple[Array, Any]]) -> "Family":
        """This family, or whichever of its special cases has its flag set."""
        return self

    def transposed(self, params: Params) -> tuple[str, Params]:
        """The family and parameters of C(v, u)."""
        return self.name, params

    def from_tau(self, tau: Array) -> Array:
        """The parameter of a one-parameter family with this tau."""
        start = jnp.asarray(self.starts(tau)[0][0])
        return increasing_root(lambda theta: self.tau((theta,)) - tau, start)


def ordered(x: Array, y: Array) -> tuple[Array, Array]:
    """The larger and the smaller. Unlike `maximum`, this has exact derivatives at a tie."""
    return jnp.where(x >= y, x, y), jnp.where(x >= y, y, x)


def shortfalls(x: Array, y: Array) -> tuple[Array, Array]:
    """How far x, and y, lie below the larger of the two.

    Subtracting from the larger would not give an exact 0: the compiler may fuse that subtraction
    with the product that made x, and so leave the product's rounding error.
    """
    return jnp.where(x >= y, 0, y - x), jnp.where(x >= y, x - y, 0)


def odds(tau: Array) -> Array:
    """tau / (1 - tau) for positive tau, to which most parameters are roughly proportional."""
    tau = jnp.maximum(tau, 0)
    return tau / (1 - tau)


def upper_tail(exponent: Array) -> Array:
    """The upper tail dependence of a Gumbel or Joe copula with this parameter."""
    return 2 - 2 ** (1 / exponent)


def lower_tail(exponent: Array) -> Array:
    """The lower tail dependence of a Clayton copula with this parameter."""
    return 2 ** (-1 / jnp.maximum(exponent, 1e-4))  # Already 0 there, with finite derivatives.
