"""Variances of sums over rows that are dependent within subjects, within blocks, or both."""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.longitudinal.panel import Panel
from copulax.numerics.precision import matmul, tiny

CLUSTERS = ("subject", "block", "both")
OTHER_WAY = {"subject": "block", "block": "subject"}
_ENOUGH_CLUSTERS = 15


def resolve_cluster(cluster: str | None, subjects: int, blocks: int) -> tuple[str, int]:
    """What to cluster by, and the number of clusters.

    The default is both ways when there are enough of each, and otherwise the more numerous.
    """
    counts = {"subject": subjects, "block": blocks, "both": min(subjects, blocks)}
    if cluster is None:
        cluster = (
            "both" if counts["both"] >= _ENOUGH_CLUSTERS else max(counts, key=counts.__getitem__)
        )
    check_choice("cluster", cluster, CLUSTERS)
    if counts[cluster] < 2:
        raise InputError(
            f"Cannot cluster by {cluster} with {subjects} subject(s) and {blocks} block(s)."
        )
    return cluster, counts[cluster]


def _one_way(terms: Array, labels: Array, present: Array) -> Array:
    totals = jax.ops.segment_sum(terms.T, labels, len(labels))
    count = jnp.sum(jax.ops.segment_sum(present.astype(terms.dtype), labels, len(labels)) > 0)
    return matmul(totals.T, totals) * (count / (count - 1)).astype(terms.dtype)


def clustered_covariance(terms: Array, panel: Panel, cluster: str) -> Array:
    """The covariance of the sum of `terms` (size, rows) over rows.

    Two-way clustering adds the one-way matrices and subtracts the rows' own. That need not be
    positive, so negative eigenvalues are clipped, on a scale that is free of the terms' units.
    """
    present = panel.present
    if cluster != "both":
        return _one_way(terms, panel.subject if cluster == "subject" else panel.block, present)
    added = _one_way(terms, panel.subject, present) + _one_way(terms, panel.block, present)
    scale = jnp.sqrt(jnp.diag(added) + tiny(terms))
    units = jnp.outer(scale, scale)
    values, vectors = jnp.linalg.eigh((added - matmul(terms, terms.T)) / units)
    return matmul(vectors * jnp.maximum(values, 0), vectors.T) * units


def design_effect(terms: Array, panel: Panel, cluster: str) -> Array:
    """The factor, at least 1, by which clustering inflates the variance of a sum over rows."""
    clustered = clustered_covariance(terms[None], panel, cluster)[0, 0]
    return jnp.maximum(clustered / (jnp.sum(terms**2) + tiny(terms)), 1)


def neglected_effect(terms: Array, panel: Panel, cluster: str) -> Array:
    """The design effect of the grouping that `cluster` ignores, or 1 if chance could explain it."""
    if cluster == "both":
        return jnp.ones((), terms.dtype)
    other = OTHER_WAY[cluster]
    effect, freedom = design_effect(terms, panel, other), getattr(panel, other).max()
    # Close to the 99.9% point of χ² over its degrees of freedom.
    return jnp.where(effect > (1 + 2.3 / jnp.sqrt(freedom.astype(terms.dtype))) ** 2, effect, 1)
