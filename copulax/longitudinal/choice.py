"""Choosing a block's families inside compiled code, where the families chosen are data.

Map these functions over data sets with `lax.map`: `vmap` would evaluate every family.
"""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.likelihood import fit_candidates, list_candidates
from copulax.copulas.menu import Coded, Menu
from copulax.longitudinal.model import family_label
from copulax.vines import engine
from copulax.vines.structure import Structure
from copulax.vines.vine import Slots, Vine


class Candidates(NamedTuple):
    """What to choose from, and by what.

    Attributes:
        menu: The families.
        rows: (index in the menu, rotation, start), as `fit_candidates` takes them.
        criterion: "aic" or "bic".
    """

    menu: Menu
    rows: np.ndarray
    criterion: str

    @classmethod
    def of(
        cls, families: Iterable[str], rotations: bool, criterion: str, also: Iterable[str] = ()
    ) -> "Candidates":
        """These families, in a menu that `also` holds some that are never chosen."""
        wanted = Menu.of(families).names
        menu = Menu.of([*wanted, *also])
        rows = list_candidates(menu, None if rotations else 0)
        return cls(menu, rows[np.isin(np.array(menu.names)[rows[:, 0]], wanted)], criterion)

    @property
    def labels(self) -> list[str]:
        """Each row's family and rotation. A family with several starts has several rows."""
        return [family_label(self.menu.names[index], turn) for index, turn, _ in self.rows]

    def select(self, structure: Structure, logits: Array) -> tuple[Coded, Array]:
        """Each edge's copula with the least criterion, tree by tree, and its row.

        `logits` has shape (d, n), with NaN for gaps.
        """
        menu, rows = self.menu, jnp.asarray(self.rows)

        def choose(first: Array, second: Array, counted: Array) -> tuple[tuple, tuple]:
            fits = fit_candidates(
                menu, rows, jnp.stack([first, second]), counted.astype(first.dtype)
            )
            price = {"aic": 2, "bic": jnp.log(jnp.maximum(counted.sum(), 1))}[self.criterion]
            best = jnp.nanargmin(price * menu.counts[self.rows[:, 0]] - 2 * fits.log_likelihood)
            copula = Coded(rows[best, 0], rows[best, 1], fits.params[best])
            return engine.conditionals(menu, copula, first, second), (copula, best)

        filled, counted = engine.fill_gaps(structure, logits)
        return engine.scan_edges(structure, filled, choose, counted)[1]

    def vine(self, structure: Structure, copulas: Coded) -> Vine:
        """A vine whose `params` include the padding, so that any families fit the same code."""
        slots = np.indices((structure.size, self.menu.width)).reshape(2, -1)
        return Vine(structure, copulas, self.menu, Slots(*slots))
