"""The exact posterior of the Dirichlet process model, for few clusters."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from copulax.bayes.dirichlet import subsets
from copulax.bayes.dirichlet.prior import Grid, GroupingPrior, log_group_factors
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.numerics.precision import matmul, tiny

MAX_CLUSTERS = 18


class ExactPosterior(NamedTuple):
    """The posterior, summed over all partitions.

    Attributes:
        group_counts: Entry k - 1 is the probability of k groups.
        partition: The one of least expected Binder loss.
        tau_masses: Each cluster's probability at each of `signed_nodes`.
        log_weights, log_factors: A partition's log probability is the sum of the first over its
            groups, as subsets, plus the second at their number.
    """

    log_evidence: Array
    group_counts: Array
    co_clustering: Array
    partition: Array
    family_probabilities: Array
    tau_masses: Array
    log_weights: Array
    log_factors: Array


def _log_marginals(log_likelihoods: Array, log_base: Array) -> Array:
    """log M(S) for every subset, from each half's log-likelihoods (halves, clusters, nodes).

    A subset is a low part and a high part, so its integral is an entry of a matrix product. That
    underflows only where the parts disagree so much that the subset has no probability.
    """

    def scaled(part: Array, offset: Array | float) -> tuple[Array, Array]:
        sums = matmul(subsets.membership(len(part)).astype(part.dtype), part) + offset
        peak = jax.lax.stop_gradient(sums.max(axis=1, keepdims=True))
        return jnp.exp(sums - peak), peak

    @jax.checkpoint  # pyright: ignore[reportPrivateImportUsage]
    def of_half(half: tuple[Array, Array]) -> Array:
        values, middle = half[0], len(half[0]) // 2
        (low, low_peak), (high, peak) = scaled(values[:middle], half[1]), scaled(values[middle:], 0)
        return (jnp.log(matmul(high, low.T) + tiny(low) ** 0.9) + peak + low_peak.T).ravel()

    return jax.nn.logsumexp(jax.lax.map(of_half, (log_likelihoods, log_base)), axis=0)


@functools.partial(jax.jit, static_argnums=1)
def exact_posterior(
    tables: GroupingTables,
    prior: GroupingPrior = GroupingPrior(),  # noqa: B008
) -> ExactPosterior:
    """The posterior, at a cost of 3^clusters. It works under `jit` and `vmap`."""
    count, dtype, grid = len(tables.values), tables.values.dtype, Grid.of(tables, prior.base)
    holds = subsets.membership(count).astype(dtype)
    sizes = holds.sum(axis=1).clip(1)
    peaks = tables.values.max(axis=(1, 2))
    heights = matmul((tables.values - peaks[:, None, None]).swapaxes(0, 1), grid.basis.T)
    log_marginals, pull_back = jax.vjp(lambda h: _log_marginals(h, grid.log_base), heights)

    # Any factor for each cluster cancels. These keep all weights at or below 1.
    alone = log_marginals[1 << np.arange(count)]
    log_weights = (
        (special.gammaln(sizes) + log_marginals - matmul(holds, alone)).at[0].set(-jnp.inf)
    )
    rate = jnp.max(log_weights / sizes)
    log_weights -= rate * sizes

    totals = subsets.totals(jnp.exp(log_weights), subsets.SUM)
    log_factors = jnp.asarray(log_group_factors(count, *prior.concentration), dtype)
    by_count = (log_factors[:-1] + jnp.log(totals[:, -1]))[1:]
    log_total = jax.nn.logsumexp(by_count)
    log_factors -= log_total
    log_rest = jax.nn.logsumexp(log_factors[1:, None] + jnp.log(totals[:, ::-1]), axis=0)
    is_group = jnp.exp(log_weights + log_rest)

    together = matmul(holds.T * is_group, holds)
    together = jnp.where(np.eye(count, dtype=bool), 1, jnp.minimum(together, 1))
    binder = jnp.sum(matmul(holds, together - 0.5) * holds, axis=1).at[0].set(-jnp.inf)
    # The derivative of the log evidence in a log-likelihood is the posterior mass there.
    (masses,) = pull_back(is_group)
    positive = masses[tables.signs > 0].sum(axis=0)
    return ExactPosterior(
        log_total + jnp.sum(alone + peaks + rate),
        jax.nn.softmax(by_count),
        together,
        subsets.best_partition(binder),
        jax.ops.segment_sum(masses.sum(axis=2), tables.owners, len(tables.names)).T,
        jnp.hstack([masses[tables.signs < 0].sum(axis=0)[:, ::-1], positive]),
        log_weights,
        log_factors,
    )


@jax.jit
def most_probable(posterior: ExactPosterior) -> Array:
    """The labels of the partition of highest probability."""
    return subsets.best_partition(posterior.log_weights, posterior.log_factors)


def signed_nodes(tables: GroupingTables) -> tuple[np.ndarray, np.ndarray]:
    """The taus of both signs at the grid's nodes, and at the edges of their cells."""
    z, edges = map(np.tanh, tables.rule)
    return np.append(-z[::-1], z), np.append(-edges[:0:-1], edges)


@jax.jit
def tau_summary(tables: GroupingTables, masses: Array, levels: Array) -> tuple[Array, ...]:
    """Each cluster's mean, standard deviation and quantiles (clusters, levels) of tau."""
    tau, edges = (values.astype(masses.dtype) for values in signed_nodes(tables))
    mean, totals = matmul(masses, tau), jnp.cumulative_sum(masses, axis=1, include_initial=True)
    sd = jnp.sum(masses * (tau - mean[:, None]) ** 2, axis=1) ** 0.5
    return mean, sd, jax.vmap(lambda own: jnp.interp(levels * own[-1], own, edges))(totals)
