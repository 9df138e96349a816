"""Independent posterior draws for one-parameter families, from a grid over (φ, δ).

Each cluster's likelihood is linear within cells of its own, and the prior is integrated exactly
against it. So a δ far smaller than a cell is handled as well as a large one.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.bayes.hierarchical.prior import HierarchicalPrior, TruncatedStudent
from copulax.bayes.tables import Axis, Tables, interpolate, zoom
from copulax.numerics.categorical import draw_index

_CELLS, _DROP = 80, 32.0
_SEARCH_GRID, _FINAL_GRID, _MAX_ROUNDS = (24, 16), (64, 40), 12


class GridDraws(NamedTuple):
    """Draws along the first axis.

    Attributes:
        efficiency: How near the grid's density is to the exact one at the draws, as the share of
            them that importance weights would keep. Below 0.9, raise `fineness`.
    """

    z: Array
    phi: Array
    delta: Array
    efficiency: Array


class _Curve(NamedTuple):
    """A cluster's likelihood over its maximum, at increasing edges, and its range of z."""

    edges: Array
    heights: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, axis: Axis) -> "_Curve":
        first, last = zoom(values, _DROP)
        edges = axis.z(jnp.linspace(first, last, _CELLS + 1, dtype=values.dtype))
        edges = jnp.where(axis.sign > 0, edges, edges[::-1])
        heights = interpolate(values, axis.place(edges))
        return cls(edges, jnp.exp(heights - heights.max()), *axis.ends)

    def totals(self, phi: Array, delta: Array) -> tuple[Array, Array]:
        """Its integral against the untruncated prior: in all, and through each cell."""

        def add(total: Array, cell: tuple[Array, ...]) -> tuple[Array, Array]:
            total += TruncatedStudent(phi, delta, *cell[:2]).of_line(*cell[2:])
            return total, total

        cells = self.edges[:-1], self.edges[1:], self.heights[:-1], self.heights[1:]
        return jax.lax.scan(add, jnp.zeros_like(phi), cells)

    def log_marginal(self, total: Array, phi: Array, delta: Array) -> Array:
        return jnp.log(total / TruncatedStudent(phi, delta, self.low, self.high).mass)


def quadrature(
    key: Array,
    tables: Tables,
    draws: int = 4000,
    prior: HierarchicalPrior = HierarchicalPrior(),  # noqa: B008
    fineness: int = 1,
) -> GridDraws:
    """Draw from the posterior. It works under `jit` and `vmap`."""
    return _quadrature(key, tables.values, tables.axes, prior, draws, fineness)


@functools.partial(jax.jit, static_argnums=(4, 5))
def _quadrature(
    key: Array, values: Array, axes: Axis, prior: HierarchicalPrior, draws: int, fineness: int
) -> GridDraws:
    curves, dtype = jax.vmap(_Curve.of)(values, axes), values.dtype
    edges, log_masses = _hyper_grid(curves, prior, fineness)
    grid_key, cluster_key = jax.random.split(key)
    pick, *within = jax.random.uniform(grid_key, (3, draws), dtype)
    cell = jnp.unravel_index(draw_index(pick, log_masses.ravel()), log_masses.shape)
    widths = [jnp.diff(e)[k] for e, k in zip(edges, cell, strict=True)]
    phi, delta = (edges[a][cell[a] + 1] - within[a] * widths[a] for a in range(2))

    def draw(log_density: Array, cluster: tuple[_Curve, Array]) -> tuple[Array, Array]:
        own, key = cluster
        pick, level = jax.random.uniform(key, (2, draws), dtype)
        total, running = own.totals(phi, delta)
        k = jax.vmap(jnp.searchsorted, (1, 0))(running[:-1], pick * total)
        z = TruncatedStudent(phi, delta, own.edges[k], own.edges[k + 1]).icdf(level)
        return log_density + own.log_marginal(total, phi, delta), z

    clusters = curves, jax.random.split(cluster_key, len(values))
    exact, z = jax.lax.scan(draw, _log_prior(prior, phi, delta), clusters)
    weights = jax.nn.softmax(exact - log_masses[cell] + jnp.log(widths[0] * widths[1]))
    return GridDraws(z.T, phi, delta, 1 / (draws * jnp.sum(weights**2)))


def _log_prior(prior: HierarchicalPrior, phi: Array, delta: Array) -> Array:
    return -((phi / prior.phi) ** 2 + (delta / prior.delta) ** 2).astype(phi.dtype) / 2


def _hyper_grid(
    curves: _Curve, prior: HierarchicalPrior, fineness: int
) -> tuple[list[Array], Array]:
    """The edges of cells in φ and in δ, and the log of each cell's unnormalised mass.

    Edges are at centre + scale sinh(t) for evenly spaced t: fine where the posterior is, and yet
    covering everything. Coarse rounds move the centres and scales until they settle.
    """
    dtype, reach = curves.edges.dtype, 3 + 4 * prior.phi
    limits = jnp.array([[-reach, reach], [0, 2 + 4 * prior.delta]], dtype)

    def evaluate(centres: Array, scales: Array, counts: tuple[int, ...]) -> tuple[list, Array]:
        ends = jnp.arcsinh((limits - centres[:, None]) / scales[:, None])
        steps = (jnp.linspace(ends[a, 0], ends[a, 1], n + 1) for a, n in enumerate(counts))
        edges = [
            jnp.clip(centres[a] + scales[a] * jnp.sinh(t), *limits[a]) for a, t in enumerate(steps)
        ]
        middles = jnp.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
        phi, delta = (middle.ravel() for middle in middles)

        def add(total: Array, own: _Curve) -> tuple[Array, None]:
            return total + own.log_marginal(own.totals(phi, delta)[0], phi, delta), None

        log_density = jax.lax.scan(add, _log_prior(prior, phi, delta), curves)[0]
        areas = jnp.outer(jnp.diff(edges[0]), jnp.diff(edges[1]))
        return edges, log_density.reshape(counts) + jnp.log(areas)

    def refocus(state: tuple[Array, ...]) -> tuple[Array, ...]:
        centres, scales, _, rounds = state
        edges, log_masses = evaluate(centres, scales, _SEARCH_GRID)
        masses, levels = jax.nn.softmax(log_masses, axis=None), jnp.array([0.1, 0.5, 0.9], dtype)
        totals = [jnp.cumulative_sum(masses.sum(1 - a), include_initial=True) for a in range(2)]
        low, middle, high = jnp.stack(list(map(jnp.interp, [levels] * 2, totals, edges)), axis=1)
        narrower = (high - low) / 2
        moving = jnp.any((narrower < 0.6 * scales) | (jnp.abs(middle - centres) > scales))
        return middle, narrower, moving, rounds + 1

    start = jnp.array([0, 0], dtype), jnp.array([1, 0.3], dtype), jnp.array(True), jnp.array(0)
    centres, scales, *_ = jax.lax.while_loop(lambda s: s[2] & (s[3] < _MAX_ROUNDS), refocus, start)
    return evaluate(centres, scales, tuple(fineness * count for count in _FINAL_GRID))
