"""Clusters' log-likelihoods at many parameter values, whatever the clusters' sizes."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.kinds import Kind
from copulax.copulas.family import Params
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import is_traced, matmul
from copulax.numerics.threads import each

_ROWS, _BLOCKS = 32, 16  # A block holds rows of one cluster, and a chunk of blocks is one call.


def with_gaps(logits: Any, rows: int) -> Any:
    """A cluster (n, d), extended to this many rows by gaps."""
    xp = jnp if is_traced(logits) else np
    return xp.pad(logits, ((0, rows - len(logits)), (0, 0)), constant_values=np.nan)


def log_likelihoods(kind: Kind, params: Params, rotations: Any, clusters: Sequence[Any]) -> Any:
    """Each cluster's log-likelihood on a grid of copulas, of shape (clusters, a, b).

    Args:
        kind: The family, unrotated.
        params: Each of shape (a, b), or (a,) if it is the same along b.
        rotations: Of shape (a,).
        clusters: Logits (n, d), with NaN for gaps.
    """
    xp = jnp if is_traced(clusters) else np
    counts = np.array([max(-(-len(cluster) // _ROWS), 1) for cluster in clusters])
    counts[-1] += -counts.sum() % _BLOCKS
    rows = xp.concatenate(list(map(with_gaps, clusters, counts * _ROWS)))
    chunks = rows.reshape(-1, _BLOCKS * _ROWS, kind.dimension).transpose(0, 2, 1)
    sums = each(functools.partial(_block_sums, kind, params, rotations), chunks)
    sums = sums.reshape(-1, *sums.shape[2:])
    if is_traced(sums):
        return jax.ops.segment_sum(sums, np.repeat(np.arange(len(counts)), counts), len(counts))
    return np.add.reduceat(sums, counts.cumsum() - counts)


@tuned_jit(0, one_core=True)
def _block_sums(kind: Kind, params: Params, rotations: Array, logits: Array) -> Array:
    def along(line: tuple[Params, Array]) -> Array:
        params, rotation = line
        axes = tuple(0 if value.ndim else None for value in params)
        values = jax.vmap(lambda *at: kind.log_density(at, logits, rotation), axes)(*params)
        return matmul(values.reshape(-1, _BLOCKS, _ROWS), jnp.ones(_ROWS, values.dtype))

    return jnp.moveaxis(jax.lax.map(along, (params, rotations)), -1, 0)
