"""A vine copula: the object that users hold."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.base import Copula
from copulax.copulas.checks import copula_data
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import PairCopula, sample_shape
from copulax.errors import InputError
from copulax.numerics.precision import is_traced
from copulax.numerics.unit import Logit, inside, interior
from copulax.vines import engine
from copulax.vines.structure import Structure

if TYPE_CHECKING:
    import pandas as pd

# Rows are taken in blocks, so that a workspace holds about this many numbers.
_WORKSPACE = 1 << 22


class Slots(NamedTuple):
    """The edge, and the place within it, of each entry of a flat parameter vector."""

    edge: Any
    place: Any


class Vine(engine.EdgeTable, Copula):
    """A regular vine copula, made by `Vine.from_pairs`.

    Methods take points of shape (..., d). A NaN in a point gives NaN.
    """

    slots: Slots

    @classmethod
    def from_pairs(
        cls,
        structure: Structure,
        pairs: Sequence[PairCopula] | Sequence[Sequence[PairCopula]],
        families: Iterable[str] = (),
    ) -> "Vine":
        """Put a pair copula on each edge.

        Args:
            structure: The edges.
            pairs: A copula for each of `structure.edges`, as one list or a list for each tree.
            families: Further families to compile in. Vines share compiled code when they agree
                in size, in their number of parameters and in their families.
        """
        flat = jax.tree.leaves(pairs, is_leaf=lambda node: isinstance(node, PairCopula))
        if len(flat) != structure.size or not all(isinstance(c, PairCopula) for c in flat):
            raise InputError(
                f"The structure needs {structure.size} pair copulas, but got {len(flat)} items."
            )
        if any(copula.batch_shape for copula in flat):
            raise InputError("The pair copulas of a vine must have scalar parameters.")
        menu = Menu.of([*families, *(copula.family for copula in flat)] or "independence")
        family = np.array([menu.names.index(copula.family) for copula in flat], np.int32)
        slots = Slots(*np.nonzero(np.arange(menu.width) < menu.counts[family][:, None]))
        values = [value for copula in flat for value in copula.params]
        params = (jnp if is_traced(values) else np).asarray(
            values, None if values else jnp.result_type(float)
        )
        padded = np.zeros((len(flat), menu.width), params.dtype)
        rotation = np.array([copula.rotation for copula in flat], np.int32)
        vine = cls(structure, Coded(family, rotation, padded), menu, slots)
        return vine.with_params(params)

    @property
    def dimension(self) -> int:
        return self.structure.dimension

    @property
    def pairs(self) -> list[PairCopula]:
        """The copula on each of `structure.edges`."""
        rows = zip(*jax.device_get(self.copulas), strict=True)
        return [self.menu.decode(Coded(*row)) for row in rows]

    @property
    def params(self) -> Array:
        """All parameters as one vector, by tree, then edge, then place in the family."""
        return self.copulas.params[self.slots]

    @property
    def bounds(self) -> Array:
        """The lower and upper fitting bounds of `params`."""
        family = jnp.asarray(self.copulas.family)[self.slots.edge]
        return jnp.asarray(self.menu.bounds, self.copulas.params.dtype)[:, family, self.slots.place]

    @property
    def taus(self) -> Array:
        """Kendall's tau of each edge."""
        return _taus(self)

    def with_params(self, params: Any) -> "Vine":
        """This vine with another parameter vector; differentiate through it to get gradients."""
        if np.shape(params) != self.slots.edge.shape:
            raise InputError(
                f"The vine has {len(self.slots.edge)} parameters, but got shape {np.shape(params)}."
            )
        return eqx.tree_at(lambda vine: vine.copulas.params, self, _padded(self, params))

    def log_prob(self, u: Any) -> Array:
        """The log density."""
        return _by_rows(_log_prob, self, copula_data(u, self.dimension))

    def scores(self, u: Any) -> Array:
        """Each point's gradient of `log_prob` in `params`."""
        return _by_rows(_scores, self, copula_data(u, self.dimension))

    def rosenblatt(self, u: Any) -> Array:
        """Each variable's conditional CDF given the variables before it in `structure.order`."""
        return _by_rows(_rosenblatt, self, copula_data(u, self.dimension))

    def inverse_rosenblatt(self, u: Any) -> Array:
        """The inverse of `rosenblatt`, which turns independent uniforms into draws."""
        return _by_rows(_inverse_rosenblatt, self, copula_data(u, self.dimension))

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, d)."""
        levels = jax.random.uniform(
            key, (*sample_shape(shape), self.dimension), self.copulas.params.dtype
        )
        return _by_rows(_inverse_rosenblatt, self, levels)

    def summary(self) -> "pd.DataFrame":
        """A row for each edge: its variables, copula and Kendall's tau."""
        import pandas as pd

        rows = [
            (len(edge.given) + 1, *edge, c.family, c.rotation, tuple(map(float, c.params)), tau)
            for edge, c, tau in zip(
                self.structure.edges, self.pairs, self.taus.tolist(), strict=True
            )
        ]
        columns = ["tree", "first", "second", "given", "family", "rotation", "params", "tau"]
        return pd.DataFrame(rows, columns=pd.Index(columns))


@jax.jit
def _padded(vine: Vine, params: Array) -> Array:
    return jnp.zeros(vine.copulas.params.shape, params.dtype).at[vine.slots].set(params)


@jax.jit
def _taus(vine: Vine) -> Array:
    def tau(copula: Coded) -> Array:
        return vine.menu.switch(copula, lambda rotated: rotated.tau().astype(copula.params.dtype))

    return jax.lax.map(tau, vine.copulas)


def _log_prob(vine: Vine, logits: Array) -> Array:
    return engine.sweep(vine, logits).log_probs.sum(axis=0)


def _scores(vine: Vine, logits: Array) -> Array:
    return engine.scores(vine, logits).by_params[vine.slots].T


def _rosenblatt(vine: Vine, logits: Array) -> Array:
    return Logit(engine.rosenblatt(vine, logits)).p.T


def _inverse_rosenblatt(vine: Vine, logits: Array) -> Array:
    return inside(Logit(engine.inverse_rosenblatt(vine, logits))).T


@functools.partial(jax.jit, static_argnums=0)
def _by_rows(function: Callable[[Vine, Array], Array], vine: Vine, u: Array) -> Array:
    """Apply a function of logits (d, n) to points (..., d), in blocks of bounded memory."""
    points = u.reshape(-1, vine.dimension)
    count, valid = len(points), jnp.all((points >= 0) & (points <= 1), axis=1)
    blocks = 1 + count * (vine.dimension + 2 * vine.structure.size) // _WORKSPACE
    length = -(-count // blocks)
    padded = jnp.pad(
        jnp.where(valid[:, None], points, 0.5),
        ((0, blocks * length - count), (0, 0)),
        constant_values=0.5,
    )
    result = jax.lax.map(
        lambda block: function(vine, interior(block.T).logit),
        padded.reshape(blocks, length, vine.dimension),
    )
    result = result.reshape(blocks * length, *result.shape[2:])[:count]
    result = jnp.where(valid, result.T, jnp.nan).T
    return result.reshape(*u.shape[:-1], *result.shape[1:])
