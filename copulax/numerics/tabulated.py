"""Points of the unit interval with every form worked out once, for a search that reuses them."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.unit import Logit, Unit


@dataclass(frozen=True)
class Tabulated(Unit):
    """A row of shared tables, in which rows 2k and 2k + 1 are reflections of each other.

    Reflecting or swapping such points only changes the row, even by a traced flag.
    """

    tables: dict[str, Array]
    row: Any

    @classmethod
    def of(cls, logits: Array) -> list["Tabulated"]:
        """A point for each row of `logits`."""
        both = Logit(jnp.stack([logits, -logits], axis=1).reshape(2 * len(logits), -1))
        tables = {form: getattr(both, form) for form in ("logit", "p", "log_p", "score")}
        return [cls(tables, 2 * k) for k in range(len(logits))]

    def _read(self, form: str) -> Array:
        return jax.lax.dynamic_index_in_dim(
            self.tables[form], self.row, keepdims=False, allow_negative_indices=False
        )

    @property
    def logit(self) -> Array:
        return self._read("logit")

    @property
    def p(self) -> Array:
        return self._read("p")

    @property
    def q(self) -> Array:
        return self.reflect().p

    @property
    def log_p(self) -> Array:
        return self._read("log_p")

    @property
    def log_q(self) -> Array:
        return self.reflect().log_p

    @property
    def score(self) -> Array:
        return self._read("score")

    def reflect(self, flag: bool | Array = True) -> Unit:
        return Tabulated(self.tables, self.row ^ flag)

    def unless(self, flag: Array, other: Any) -> Unit:
        return Tabulated(self.tables, jnp.where(flag, other.row, self.row))
