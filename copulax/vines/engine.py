"""Vine algorithms as scans over the edge table, so that compile time does not grow with the vine.

Points are logits of shape (d, n), which keeps both tails of every conditional value.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.menu import Coded, Menu
from copulax.copulas.rotation import Rotated
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.precision import matmul
from copulax.numerics.pytree import Model
from copulax.numerics.unit import Logit, Score, Unit
from copulax.vines.structure import Structure


class EdgeTable(Model):
    """A structure with a coded pair copula on each edge."""

    structure: Structure
    copulas: Coded
    menu: Menu = eqx.field(static=True)


class Sweep(NamedTuple):
    """Every conditional value, by workspace row, and each edge's log density."""

    workspace: Array
    log_probs: Array


class Scores(NamedTuple):
    """Each row's log density, and its derivatives in the logits and the padded parameters."""

    log_prob: Array
    by_logit: Array
    by_params: Array


class Scale(NamedTuple):
    """How the numbers in a workspace stand for probabilities."""

    point: Callable[[Array], Unit]
    number: Callable[[Unit], Array]


LOGITS = Scale(Logit, operator.attrgetter("logit"))
SCORES = Scale(Score, operator.attrgetter("score"))


def _cheapest_scale(menu: Menu) -> Scale:
    """A Gaussian vine would spend nearly all its time between logits and normal scores."""
    return SCORES if menu.names == ("independence", "gaussian") else LOGITS


def edge_outputs(
    copula: Rotated, first: Array, second: Array, scale: Scale = LOGITS
) -> tuple[Array, Array, Array]:
    """The log density and both h-functions."""
    log_prob, h1, h2 = copula.evaluate(scale.point(first), scale.point(second))
    return log_prob, scale.number(h1), scale.number(h2)


def conditionals(menu: Menu, copula: Coded, first: Array, second: Array) -> tuple[Array, Array]:
    """The logits of both h-functions of a coded copula."""
    return menu.switch(copula, lambda rotated: edge_outputs(rotated, first, second)[1:])


def observed_edges(structure: Structure, observed: Array) -> Array:
    """For each edge and row, whether every variable of the edge is observed."""
    return matmul(jnp.asarray(structure.members, jnp.float32), (~observed).astype(jnp.float32)) == 0


def fill_gaps(structure: Structure, logits: Array) -> tuple[Array, Array]:
    """The logits with 0 for NaN, and which edges count in each row."""
    observed = ~jnp.isnan(logits)
    return jnp.where(observed, logits, 0), observed_edges(structure, observed)


def empty_workspace(structure: Structure, like: Array) -> Array:
    return jnp.zeros((structure.values, like.shape[1]), like.dtype)


def scan_edges(
    structure: Structure, values: Array, step: Callable[..., Any], per_edge: Any
) -> tuple[Array, Any]:
    """Fill the workspace from the variables' `values`, edge by edge.

    `step(first, second, this_edge)` returns the edge's two outputs and anything to collect.
    """

    def visit(workspace: Array, edge: tuple[Array, Array, Any]) -> tuple[Array, Any]:
        row, inputs, this_edge = edge
        outputs, collected = step(workspace[inputs[0]], workspace[inputs[1]], this_edge)
        return jax.lax.dynamic_update_slice_in_dim(workspace, jnp.stack(outputs), row, 0), collected

    workspace = empty_workspace(structure, values).at[: structure.dimension].set(values)
    return jax.lax.scan(visit, workspace, (_output_rows(structure), structure.inputs, per_edge))


def _output_rows(structure: Structure) -> Array:
    return structure.dimension + 2 * jnp.arange(structure.size)


def _in_precision(table: EdgeTable, like: Array) -> Coded:
    return table.copulas._replace(params=table.copulas.params.astype(like.dtype))


def sweep(table: EdgeTable, logits: Array, scale: Scale = LOGITS) -> Sweep:
    """Evaluate every edge."""

    def step(first: Array, second: Array, copula: Coded) -> tuple[list[Array], Array]:
        log_prob, *outputs = table.menu.switch(
            copula, lambda rotated: edge_outputs(rotated, first, second, scale)
        )
        return outputs, log_prob

    values = scale.number(Logit(logits))
    return Sweep(*scan_edges(table.structure, values, step, _in_precision(table, logits)))


def scores(table: EdgeTable, logits: Array, included: Array | None = None) -> Scores:
    """Per-row derivatives: small forward-mode Jacobians at each edge, then one backward sweep.

    Args:
        table: The vine.
        logits: The points, with no NaN.
        included: Which edges count for each row, of shape (edges, n); by default all.
    """
    structure, width = table.structure, table.menu.width
    counted = jnp.ones((structure.size, logits.shape[1]), bool) if included is None else included

    def local(copula: Rotated, first: Array, second: Array) -> tuple[Any, list[Any]]:
        def outputs(first: Array, second: Array, *params: Array) -> tuple[Array, Array, Array]:
            return edge_outputs(dataclasses.replace(copula, params=params), first, second)

        values, slopes = value_and_slopes(outputs, (first, second, *copula.params))
        return values, slopes + [(jnp.zeros_like(first),) * 3] * (2 + width - len(slopes))

    def forward(first: Array, second: Array, copula: Coded) -> tuple[list[Array], Any]:
        (log_prob, *outputs), slopes = table.menu.switch(copula, lambda c: local(c, first, second))
        return outputs, (log_prob, slopes)

    def backward(adjoints: Array, edge: tuple[Any, ...]) -> tuple[Array, Array]:
        row, inputs, slopes, counts = edge
        of_h1, of_h2 = jax.lax.dynamic_slice_in_dim(adjoints, row, 2)
        pulled = [jnp.where(counts, s[0] + of_h1 * s[1] + of_h2 * s[2], 0) for s in slopes]
        return adjoints.at[inputs].add(jnp.stack(pulled[:2])), jnp.stack(pulled[2:])

    _, (log_probs, slopes) = scan_edges(structure, logits, forward, _in_precision(table, logits))
    edges = (_output_rows(structure), structure.inputs, slopes, counted)
    adjoints, by_params = jax.lax.scan(
        backward, empty_workspace(structure, logits), edges, reverse=True
    )
    return Scores(
        jnp.where(counted, log_probs, 0).sum(axis=0), adjoints[: structure.dimension], by_params
    )


@jax.custom_jvp
def log_prob(table: EdgeTable, logits: Array) -> Array:
    """The log density. Reverse mode through the sweep would store every family's intermediates."""
    return sweep(table, logits, _cheapest_scale(table.menu)).log_probs.sum(axis=0)


@log_prob.defjvp
def _(args: tuple[EdgeTable, Array], tangents: tuple[EdgeTable, Array]) -> tuple[Array, Array]:
    value, by_logit, by_params = scores(*args)
    moves = tangents[0].copulas.params.astype(value.dtype)[..., None]
    return value, jnp.sum(by_logit * tangents[1], axis=0) + jnp.sum(by_params * moves, axis=(0, 1))


def rosenblatt(table: EdgeTable, logits: Array) -> Array:
    """Each variable's conditional probability given those before it in the order."""
    scale = _cheapest_scale(table.menu)
    return scale.point(sweep(table, logits, scale).workspace[table.structure.residuals]).logit


def inverse_rosenblatt(table: EdgeTable, levels: Array) -> Array:
    """The points whose Rosenblatt transform is `levels`."""
    structure, menu = table.structure, table.menu
    point, number = _cheapest_scale(menu)

    def invert(workspace: Array, edge: tuple[Any, ...]) -> tuple[Array, None]:
        row, inputs, later, copula = edge
        given, level = workspace[inputs[1 - later]], workspace[row + 1 - later]

        def solve(copula: Rotated) -> Array:
            return number(copula.inverse(point(given), point(level), given_second=later == 0))

        def reverse_conditional(copula: Rotated) -> Array:
            return number(copula.conditional(point(found), point(given), given_second=later == 1))

        found = menu.switch(copula, solve)
        needed = jnp.any(structure.inputs == row + later)
        reverse = jax.lax.cond(
            needed, lambda: menu.switch(copula, reverse_conditional), lambda: given
        )
        # In this order every read precedes the first write, so XLA need not copy the workspace.
        return workspace.at[row + later].set(reverse).at[inputs[later]].set(found), None

    edges = (
        _output_rows(structure),
        structure.inputs,
        structure.later,
        _in_precision(table, levels),
    )
    scheduled = jax.tree.map(lambda column: jnp.asarray(column)[structure.schedule], edges)
    workspace = (
        empty_workspace(structure, levels).at[structure.residuals].set(number(Logit(levels)))
    )
    return point(jax.lax.scan(invert, workspace, scheduled)[0][: structure.dimension]).logit
