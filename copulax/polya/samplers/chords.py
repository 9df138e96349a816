"""The exact move along a line: Metropolis against a histogram that refines itself dyadically.

The histogram depends on the line but not on the chain's place along it, so its ratio is exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.polya.samplers.metropolis import Chains
from copulax.polya.samplers.target import Target
from copulax.polya.samplers.weights import normalised

_CELLS, _PASSES, _HALVED = 250, 8, 15
_UNIFORM_SHARE = 0.01
EVALUATIONS = _CELLS + 2 * _PASSES * _HALVED + 1


class _Cells(NamedTuple):
    """A partition of the circle [0, 1), linked in order. Unused rows have no width."""

    start: Array
    width: Array
    log_f: Array
    before: Array
    after: Array


def chord(unit: Array, direction: Array) -> tuple[Array, Array]:
    """The steps along `direction` at which its line through `unit` enters and leaves the cube."""
    to_faces = jnp.stack([-unit, 1 - unit]) / direction
    crossing = direction != 0
    return (
        to_faces.min(0).max(where=crossing, initial=-jnp.inf),
        to_faces.max(0).min(where=crossing, initial=jnp.inf),
    )


def move_along(
    uniform: Array, target: Target, chain: Chains, direction: Array
) -> tuple[Chains, Array]:
    """One chain after a step, and whether it moved. The step uses four uniform numbers."""
    shift, for_cell, for_place, for_accepting = uniform
    enters, leaves = chord(chain.units, direction)

    def units_at(place: Array) -> Array:
        return (
            chain.units
            + (enters + (leaves - enters) * ((place + shift) % 1))[..., None] * direction
        )

    cells = _histogram(lambda places: target(units_at(places)), uniform.dtype)
    masses = (1 - _UNIFORM_SHARE) * normalised(cells.log_f + jnp.log(cells.width))
    masses += _UNIFORM_SHARE * cells.width
    totals = jnp.cumsum(masses)
    there = jnp.argmax(totals > for_cell * totals[-1])
    present = (-enters / (leaves - enters) - shift) % 1
    here = jnp.argmax(jnp.where(cells.start <= present, cells.start, -1))

    invalid = jnp.isnan(cells.log_f)  # Go to such a point, so that it is reported.
    there = jnp.where(invalid.any(), jnp.argmax(invalid), there)
    units = units_at(
        cells.start[there] + cells.width[there] * jnp.where(invalid.any(), 0.5, for_place)
    )
    heights = masses / cells.width
    return chain.accept(
        for_accepting, Chains(units, target(units)), jnp.log(heights[here] / heights[there])
    )


def _histogram(log_density: Callable[[Array], Array], dtype: jnp.dtype) -> _Cells:
    def halve(number: Array, cells: _Cells) -> _Cells:
        old = jax.lax.top_k(_priorities(cells), _HALVED)[1]
        new = (_CELLS + number * _HALVED + jnp.arange(_HALVED)).astype(old.dtype)
        both, half = jnp.append(old, new), jnp.tile(cells.width[old] / 2, 2)
        start = jnp.append(cells.start[old], cells.start[old] + half[:_HALVED])
        following = cells.after[old]
        return _Cells(
            cells.start.at[both].set(start),
            cells.width.at[both].set(half),
            cells.log_f.at[both].set(log_density(start + half / 2)),
            cells.before.at[jnp.append(following, new)].set(jnp.append(new, old)),
            cells.after.at[both].set(jnp.append(new, following)),
        )

    index = jnp.arange(_CELLS + _PASSES * _HALVED, dtype=jnp.int32)
    start, used = index.astype(dtype) / _CELLS, index < _CELLS
    log_f = log_density(start[:_CELLS] + 0.5 / _CELLS)
    cells = _Cells(
        start,
        used.astype(dtype) / _CELLS,
        jnp.pad(log_f, (0, _PASSES * _HALVED), constant_values=-jnp.inf),
        (index - 1) % _CELLS,
        (index + 1) % _CELLS,
    )
    return jax.lax.fori_loop(0, _PASSES, halve, cells)


def _priorities(cells: _Cells) -> Array:
    """The log of the mass that each cell may hide, less the largest. Peaks rank near the top."""
    before, after = cells.log_f[cells.before], cells.log_f[cells.after]
    hidden = jnp.log(cells.width) + jnp.maximum(cells.log_f, jnp.maximum(before, after))
    hidden = jnp.nan_to_num(hidden - hidden.max(), nan=-1e30, neginf=-1e30).clip(-1e30)
    peak = (cells.log_f > before) & (cells.log_f >= after)
    near_peak = peak | peak[cells.before] | peak[cells.after]
    priority = jnp.where(near_peak, jnp.maximum(hidden, -1), hidden)
    # top_k is far quicker in single precision.
    return jnp.where(cells.width > 0, priority, -jnp.inf).astype(jnp.float32)
