"""The prior over partitions, and the base measure on the integration grid."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.numerics import chebyshev
from copulax.numerics.categorical import draw_index
from copulax.numerics.precision import matmul

BASES = ("tau", "native")


class GroupingPrior(NamedTuple):
    """The prior of the Dirichlet process model.

    Attributes:
        concentration: The shape and the rate of its gamma prior.
        base: "tau" gives every eligible family equal odds at every tau. "native" is the thesis's:
            equally likely families, whose parameters have the laws of its Table 4.1.
        hyperprior: With the native base and `method="neal8"`, the standard deviation of the logs of
            the base measure's positive parameters. At 0 they are fixed.
    """

    concentration: tuple[float, float] = (1.0, 1.0)
    base: str = "tau"
    hyperprior: float = 0.0


THESIS_PRIOR = GroupingPrior((0.01, 0.01), "native")


@functools.cache
def log_group_factors(count: int, shape: float, rate: float) -> np.ndarray:
    """log V(k) for k from 0 to count + 1, where V(k) = E[a^k Γ(a) / Γ(a + count)]."""
    # A small shape leaves mass at log a = -1000, so the steps in log a grow geometrically.
    steps, width = np.linspace(-np.arcsinh(50 / shape + 50), 3.6, 6000, retstep=True)
    log_a = np.sinh(steps) + np.log(max(shape / rate, 1))
    a = np.exp(log_a)
    log_prior = shape * (np.log(rate) + log_a) - rate * a - special.gammaln(shape)
    rest = special.gammaln(a + 1) - special.gammaln(a + count) + np.log(width * np.cosh(steps))
    powers = np.maximum(np.arange(count + 2) - 1, 0)  # No partition has 0 groups.
    return np.array([special.logsumexp(k * log_a + log_prior + rest) for k in powers])


class Grid(NamedTuple):
    """The copulas that a group may have. An atom is a flat index into (halves, nodes).

    Attributes:
        basis: Interpolates a table to the nodes, (nodes, table nodes).
        log_base: The log prior probability of each, (halves, nodes).
    """

    basis: Array
    log_base: Array

    @classmethod
    def of(cls, tables: GroupingTables, base: str = "tau") -> "Grid":
        (z, edges), dtype = tables.rule, tables.values.dtype
        if base == "native":
            log_base = native_base(tables, jnp.zeros((3, len(tables.names)), dtype))
        else:
            masses = np.diff(edges) / np.cosh(z) ** 2 / (tables.most_tau * len(tables.halves))
            log_base = jnp.tile(np.log(masses).astype(dtype), (len(tables.halves), 1))
        return cls(_basis(tables, z), log_base)

    def log_joint(self, sums: Array) -> Array:
        """A table's log-likelihood at the nodes, plus the log prior."""
        return matmul(sums, self.basis.T) + self.log_base

    def log_marginal(self, sums: Array) -> Array:
        """log M(S), from the sum of the tables in S."""
        return jax.nn.logsumexp(self.log_joint(sums))

    def at(self, values: Array, atoms: Array) -> Array:
        """One table's log-likelihood at these atoms."""
        half, node = jnp.divmod(atoms, len(self.basis))
        return jnp.sum(values[half] * self.basis[node], axis=-1)

    def draw(self, levels: Array, sums: Array) -> tuple[Array, Array]:
        """An atom from a group's posterior, given two uniforms, and the group's log M."""
        log_joint = self.log_joint(sums)
        by_half = jax.nn.logsumexp(log_joint, axis=1)
        half = draw_index(levels[0], by_half)
        atom = half * len(self.basis) + draw_index(levels[1], log_joint[half])
        return atom, jax.nn.logsumexp(by_half)


def _basis(tables: GroupingTables, z: np.ndarray) -> Array:
    places = tables.axis.place(jnp.asarray(z, tables.values.dtype))
    return chebyshev.basis(places, tables.values.shape[-1])


def native_base(tables: GroupingTables, log_eta: Array) -> Array:
    """The thesis's base measure on the grid, cut off at the strongest tau.

    `log_eta` (3, families) holds the logs of each family's weight and of its law's two parameters,
    relative to Beta(1, 1) on a bounded range, Gamma(1, rate 1/4) on a half line, and on the whole
    line the precision of Normal(0, 10²).
    """
    theta, ends = (matmul(tables.thetas, _basis(tables, z).T) for z in tables.rule)
    low, high = np.array([half.parameters[0].ends for half in tables.halves], theta.dtype).T[
        ..., None
    ]
    bounded, unbounded = np.isfinite(high), np.isinf(low)
    gamma = (theta - np.where(unbounded, 0, low)) / np.where(bounded, high - low, 1)
    gamma = jnp.maximum(jnp.abs(gamma), jnp.finfo(theta.dtype).eps)
    weight, first, second = jnp.exp(log_eta)[:, tables.owners, None]
    tail = jnp.where(bounded, (second - 1) * jnp.log1p(-gamma * bounded), -second * gamma / 4)
    log_density = jnp.where(
        unbounded, -second * theta**2 / 200, (first - 1) * jnp.log(gamma) + tail
    )
    log_masses = log_density + jnp.log(jnp.abs(jnp.diff(ends, axis=1)))
    alike = tables.owners[:, None] == tables.owners
    totals = jax.nn.logsumexp(jnp.where(alike, jax.nn.logsumexp(log_masses, axis=1), -jnp.inf), 1)
    return log_masses - totals[:, None] + jnp.log(weight) - jax.nn.logsumexp(log_eta[0])
