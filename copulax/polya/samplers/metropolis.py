"""What the moves of a Markov chain share."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon


def uniform_like(key: Array, like: Array, *shape: int) -> Array:
    """Numbers in (0, 1). A step takes all that it needs at once, as each draw compiles slowly."""
    return jax.random.uniform(key, shape, like.dtype, epsilon(like))


class Chains(NamedTuple):
    """Positions (chains, k) in the cube. A chain that meets a NaN stops there, to show where."""

    units: Array
    log_f: Array

    def accept(
        self, uniform: Array, proposed: "Chains", log_q_ratio: Any = 0
    ) -> tuple["Chains", Array]:
        """The chains after the step, and which moved. The ratio is of q(present) to q(proposed)."""
        moved = jnp.log(uniform) < proposed.log_f - self.log_f + log_q_ratio
        moved |= jnp.isnan(proposed.log_f) & ~jnp.isnan(self.log_f)
        units = jnp.where(moved[..., None], proposed.units, self.units)
        return Chains(units, jnp.where(moved, proposed.log_f, self.log_f)), moved
