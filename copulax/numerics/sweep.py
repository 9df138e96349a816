"""Inverses of many small matrices at once.

JAX's batched LAPACK calls wait for the CPU's thread pool from inside it, so two of them that run
side by side can deadlock. The sweep operator needs only elementwise arithmetic.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.elementary import log


@jax.custom_jvp
def inverses(matrices: Array) -> tuple[Array, Array]:
    """The inverses and log determinants of positive definite matrices of shape (m, m, n)."""
    places = jnp.arange(len(matrices))

    def sweep(table: Array, k: Array) -> tuple[Array, Array]:
        here, pivot = (places == k)[:, None], table[k, k]
        column = jnp.where(here, -1, table[k])
        return jnp.where(here | here[:, None], 0, table) - column[:, None] * (column / pivot), pivot

    swept, pivots = jax.lax.scan(sweep, matrices, places)
    return -swept, log(pivots).sum(axis=0)


@inverses.defjvp
def _(args: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    (inverse, log_det), (move,) = inverses(*args), tangents
    change = -jnp.einsum("ijn,jkn,kln->iln", inverse, move, inverse, precision="highest")
    return (inverse, log_det), (change, jnp.sum(inverse * move, axis=(0, 1)))
