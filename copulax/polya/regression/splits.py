"""From the masses in a tree's leaves, along the last axis, to the leaves' mean probabilities.

Every query weights the same few hundred leaves, so these trees are dense, unlike `PolyaTree`.
`alpha` has the Beta parameter of each level.
"""

import jax
import jax.numpy as jnp
from jax import Array


def fixed_partition(masses: Array, alpha: Array) -> Array:
    """The posterior mean of the usual tree."""
    shares = []
    for parameter in alpha[::-1]:
        left, right = masses[..., 0::2], masses[..., 1::2]
        shares.append(_left_share(left, right, parameter))
        masses = left + right
    probabilities = jnp.ones_like(masses)
    for share in reversed(shares):
        halves = jnp.stack([probabilities * share, probabilities * (1 - share)], axis=-1)
        probabilities = halves.reshape(*masses.shape[:-1], -1)
    return probabilities


def shift_averaged(masses: Array, alpha: Array) -> Array:
    """The average of `fixed_partition` over all cyclic shifts, which has no favoured edges.

    Entry j of a level is the node that starts at leaf j, so each node is visited only once.
    """

    def merge(left: Array, level: tuple[Array, Array]) -> tuple[Array, Array]:
        right = jnp.roll(left, -level[0], axis=-1)
        return left + right, _left_share(left, right, level[1])

    def split(parent: Array, level: tuple[Array, Array]) -> tuple[Array, None]:
        width, share = level
        return (parent * share + jnp.roll(parent * (1 - share), width, axis=-1)) / 2, None

    widths = masses.shape[-1] >> jnp.arange(1, len(alpha) + 1)
    shares = jax.lax.scan(merge, masses, (widths, alpha), reverse=True)[1]
    return jax.lax.scan(split, jnp.ones_like(masses), (widths, shares))[0]


def _left_share(left: Array, right: Array, alpha: Array) -> Array:
    return (alpha + left) / (2 * alpha + left + right)
