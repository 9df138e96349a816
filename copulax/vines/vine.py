"""A vine copula: the object that users hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.base import Copula
from copulax.copulas.checks import copula_data
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.numerics.arguments import sample_shape
from copulax.numerics.precision import is_traced
from copulax.numerics.unit import Logit
from copulax.vines import engine, exchange, simulation
from copulax.vines.rows import at_points
from copulax.vines.structure import Structure
from copulax.vines.tables import edge_frame, edge_text

if TYPE_CHECKING:
    import pandas as pd


class Slots(NamedTuple):
    """The edge, and the place within it, of each entry of a flat parameter vector."""

    edge: Any
    place: Any


class Vine(engine.EdgeTable, Copula):
    """A regular vine copula, made by `Vine.from_pairs` or by selection.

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
        # A lone family would need no switch, and XLA would fuse it into loops ten times slower.
        menu = Menu.of(["independence", *families, *(copula.family for copula in flat)])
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

    @classmethod
    def from_vinecopulib(cls, text: str | bytes) -> "Vine":
        """The vine in a vinecopulib JSON text."""
        return cls.from_pairs(*exchange.read_vinecopulib(text))

    @classmethod
    def from_vinecopula(cls, matrix: Any, family: Any, par: Any, par2: Any = None) -> "Vine":
        """The vine with these fields of an `RVineMatrix` of R's VineCopula."""
        return cls.from_pairs(*exchange.read_vinecopula(matrix, family, par, par2))

    def to_vinecopulib(self) -> str:
        """A JSON text for `pyvinecopulib.Vinecop.from_json`."""
        return exchange.write_vinecopulib(self.structure, self.pairs)

    def to_vinecopula(self) -> exchange.RVineMatrix:
        """The arguments of VineCopula's `RVineMatrix`."""
        return exchange.write_vinecopula(self.structure, self.pairs)

    @property
    def dimension(self) -> int:
        return self.structure.dimension

    @property
    def pairs(self) -> list[PairCopula]:
        """The copula on each of `structure.edges`."""
        return self.menu.decode_all(self.copulas)

    @property
    def params(self) -> Array:
        """All parameters as one vector, by tree, then edge, then place in the family."""
        return self.copulas.params[self.slots]

    @property
    def parameter_count(self) -> int:
        return self.slots.edge.size

    @property
    def bounds(self) -> Array:
        """The lower and upper fitting bounds of `params`."""
        family = jnp.asarray(self.copulas.family)[self.slots.edge]
        return jnp.asarray(self.menu.bounds, self.copulas.params.dtype)[:, family, self.slots.place]

    @property
    def table(self) -> engine.EdgeTable:
        """The part that evaluation needs, whose shapes do not depend on the number of `params`."""
        return engine.EdgeTable(self.structure, self.copulas, self.menu)

    @property
    def taus(self) -> Array:
        """Kendall's tau of each edge."""
        return _taus(self.table)

    def with_params(self, params: Any) -> "Vine":
        """This vine with another parameter vector; differentiate through it to get gradients."""
        if np.shape(params) != self.slots.edge.shape:
            raise InputError(
                f"The vine has {len(self.slots.edge)} parameters, but got shape {np.shape(params)}."
            )
        return eqx.tree_at(lambda vine: vine.copulas.params, self, _padded(self, params))

    def truncated(self, trees: int) -> "Vine":
        """This vine without its trees after the first `trees`."""
        structure = self.structure.truncated(trees)
        return Vine.from_pairs(structure, self.pairs[: structure.size], self.menu.names)

    def log_prob(self, u: Any) -> Array:
        """The log density."""
        return at_points(engine.log_prob, self, copula_data(u, self.dimension))

    def scores(self, u: Any) -> Array:
        """Each point's gradient of `log_prob` in `params`."""
        return at_points(_scores, self, copula_data(u, self.dimension), self.slots)

    def cdf(self, u: Any, draws: int = 1 << 16) -> Array:
        """P(U ≤ u), as the share of some fixed quasi-random draws that lie below u."""
        return simulation.cdf(self.table, copula_data(u, self.dimension), draws)

    def rosenblatt(self, u: Any) -> Array:
        """Each variable's conditional CDF given the variables before it in `structure.order`."""
        return at_points(_rosenblatt, self, copula_data(u, self.dimension))

    def inverse_rosenblatt(self, u: Any) -> Array:
        """The inverse of `rosenblatt`, which turns independent uniforms into draws."""
        return at_points(simulation.transform, self, copula_data(u, self.dimension))

    def sample(
        self,
        key: Array,
        shape: int | tuple[int, ...] = (),
        *,
        given: Mapping[int, Any] | None = None,
        quasi: bool = False,
    ) -> Array:
        """Draws of shape (*shape, d).

        Args:
            key: A random key.
            shape: How many draws.
            given: Values of some variables to condition on. If they are arrays, their broadcast
                shape follows `shape` in the result.
            quasi: Draw from a randomised Sobol sequence, which fills the cube more evenly.
        """
        return simulation.sample(self.table, key, sample_shape(shape), given or {}, quasi)

    def summary(self, names: Sequence[Any] | None = None) -> "pd.DataFrame":
        """A row for each edge: its variables, copula and Kendall's tau."""
        return edge_frame(self.structure, self.pairs, self.taus, names)

    def __repr__(self) -> str:
        if is_traced(self) or np.ndim(self.copulas.params) != 2:
            return f"Vine(families={self.menu.names})"
        title = f"Vine of {self.dimension} variables, with {self.parameter_count} parameters"
        return f"{title}\n{edge_text(self.summary())}"


@jax.jit
def _padded(vine: Vine, params: Array) -> Array:
    return jnp.zeros(vine.copulas.params.shape, params.dtype).at[vine.slots].set(params)


@jax.jit
def _taus(vine: engine.EdgeTable) -> Array:
    def tau(copula: Coded) -> Array:
        return vine.menu.switch(copula, lambda rotated: rotated.tau().astype(copula.params.dtype))

    return jax.lax.map(tau, vine.copulas)


def _scores(table: engine.EdgeTable, logits: Array, slots: Slots) -> Array:
    return engine.scores(table, logits).by_params[slots]


def _rosenblatt(table: engine.EdgeTable, logits: Array) -> Array:
    return Logit(engine.rosenblatt(table, logits)).p
