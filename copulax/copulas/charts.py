"""Each family's parameters in terms of Kendall's tau, and of shapes that leave tau alone.

A shape is a share in (0, 1). Models pool its logit, or give that a linear predictor.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.copulas.family import Params, odds
from copulax.numerics.precision import tiny
from copulax.numerics.roots import increasing_root

_TAWN_SLACK = 0.97  # At 1, θ would be infinite and the likelihood a comb of spikes.


def _solve(family: str, params: Callable[[Array], Params], tau: Array, start: Array) -> Params:
    """The `params` of the positive number that gives this tau, searched for on the log scale."""

    def excess(log_value: Array) -> Array:
        return jnp.log1p(-tau) - jnp.log1p(-FAMILIES[family].tau(params(jnp.exp(log_value))))

    return params(jnp.exp(increasing_root(excess, jnp.log(start + tiny(start)))))


def _joe(tau: Array) -> Array:
    return jnp.maximum(FAMILIES["joe"].from_tau(tau), 1)


def _student(tau: Array, share: Array) -> Params:
    """The logit is log((ν - 2) / 6)."""
    return FAMILIES["student"].from_tau(tau), 2 + 6 * odds(share)


def _bb1(tau: Array, share: Array) -> Params:
    """From Clayton to Gumbel."""
    strength = -jnp.log1p(-tau)
    return 2 * jnp.expm1((1 - share) * strength), jnp.exp(share * strength)


def _bb6(tau: Array, share: Array) -> Params:
    """From Joe to Gumbel."""
    strength = -jnp.log1p(-tau)
    return _joe(-jnp.expm1((share - 1) * strength)), jnp.exp(share * strength)


def _bb7(tau: Array, share: Array) -> Params:
    """From Clayton to Joe."""
    theta = _joe(share * tau)
    return _solve("bb7", lambda delta: (theta, delta), tau, 2 * odds(tau) * (1 - share))


def _bb8(tau: Array, share: Array) -> Params:
    """From Frank to Joe. The share is δ."""
    return _solve("bb8", lambda excess: (1 + excess, share), tau, 3 * odds(tau) / share)


def _tawn(tau: Array, asymmetry: Array, side: Array | float) -> Params:
    """From Gumbel to nearly the least weights that allow this tau; `side` splits them."""
    lost = odds(_TAWN_SLACK * asymmetry * (1 - tau))
    weights = 1 / (1 + side * lost), 1 / (1 + (1 - side) * lost)
    return _solve("tawn", lambda excess: (*weights, 1 + excess), tau, odds(tau * (1 + lost)))


def _tawn_type(tau: Array, asymmetry: Array) -> Params:
    """Either type, since exchanging the weights leaves tau alone."""
    return _tawn(tau, asymmetry, 1.0)[::2]


_CHARTS: dict[str, Callable[..., Params]] = {
    "independence": lambda _: (),
    "student": _student,
    "bb1": _bb1,
    "bb6": _bb6,
    "bb7": _bb7,
    "bb8": _bb8,
    "tawn": _tawn,
    "tawn1": _tawn_type,
    "tawn2": _tawn_type,
}


def most_tau(family: str) -> float:
    """The strongest tau that is modelled.

    Beyond 0.95, BB7's δ can pass a billion, and single precision loses the digits of 1 - ρ.
    """
    return 0.95 if family == "bb7" or jnp.result_type(float) == jnp.float32 else 0.99


def native(family: str, tau: Array, *shares: Array) -> Params:
    """The parameters of an unrotated family with this tau and these shapes."""
    if family in _CHARTS:
        return _CHARTS[family](tau, *shares)
    definition = FAMILIES[family]
    return (jnp.maximum(definition.from_tau(tau), definition.parameters[0].ends[0]),)
