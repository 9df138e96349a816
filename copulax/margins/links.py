"""Links between a linear predictor and a mean."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.elementary import softplus
from copulax.numerics.special import log1mexp


class Link(NamedTuple):
    """A link function.

    Attributes:
        inverse: Maps the linear predictor to the mean.
        working: The link of responses (times, n) after pulling them into its domain. Errors are
            additive, so responses may lie outside. It gives starting values.
    """

    inverse: Callable[[Array], Array]
    working: Callable[[Array], Array]


def _positive(y: Array) -> Array:
    return jnp.maximum(y, 0.1 * jnp.nanmean(jnp.abs(y), axis=-1, keepdims=True))


LINKS = {
    "identity": Link(lambda predictor: predictor, lambda y: y),
    "log": Link(jnp.exp, lambda y: jnp.log(_positive(y))),
    "softplus": Link(softplus, lambda y: _positive(y) + log1mexp(-_positive(y))),
    "logit": Link(jax.nn.sigmoid, lambda y: jax.scipy.special.logit(jnp.clip(y, 0.02, 0.98))),
}
