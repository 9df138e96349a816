"""Pair copulas as data: an index into a fixed menu of families, a rotation and padded parameters.

Code that loops over many copulas then compiles each family once, behind a `switch`. Do not `vmap`
over the index: that evaluates every family.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.families import FAMILIES, get_family
from copulax.copulas.family import Family, Parameter
from copulax.copulas.pair import PairCopula
from copulax.copulas.rotation import Rotated, tau_sign
from copulax.errors import InputError


class Coded(NamedTuple):
    """A pair copula, or a stack of them, in terms of a `Menu`."""

    family: Any
    rotation: Any
    params: Any


@dataclass(frozen=True)
class Menu:
    """A set of families in their listed order. It is static under `jit`."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, names: Iterable[str] | None = None) -> "Menu":
        """The menu of these families, or of all."""
        names = FAMILIES if names is None else [names] if isinstance(names, str) else names
        wanted = {get_family(name).name for name in names}
        if not wanted:
            raise InputError("Name at least one family.")
        return cls(tuple(name for name in FAMILIES if name in wanted))

    @property
    def families(self) -> list[Family]:
        return [FAMILIES[name] for name in self.names]

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """The number of parameters of each family."""
        return np.array([len(family.parameters) for family in self.families])

    @functools.cached_property
    def attempts(self) -> np.ndarray:
        """The number of starting points of each family."""
        return np.array([len(jax.eval_shape(family.starts, 0.0)) for family in self.families])

    @property
    def width(self) -> int:
        """The padded number of parameters."""
        return max(1, int(self.counts.max()))

    @property
    def bounds(self) -> np.ndarray:
        """Fitting bounds of shape (2, families, width). Padding is held at 0."""
        return self._table(lambda parameter: parameter.bounds)

    @property
    def usual(self) -> np.ndarray:
        """`bounds`, narrowed to each parameter's usual range."""
        return self._table(lambda parameter: parameter.usual or parameter.bounds)

    def _table(self, ends: Callable[[Parameter], tuple[float, float]]) -> np.ndarray:
        table = np.zeros((2, len(self.names), self.width))
        for index, family in enumerate(self.families):
            for slot, parameter in enumerate(family.parameters):
                table[:, index, slot] = ends(parameter)
        return table

    def decode(self, copula: Coded, place: Callable[[Any], Any] = jnp.asarray) -> PairCopula:
        """A concrete coded copula as an object, whose parameters `place` turns into arrays."""
        params = tuple(place(copula.params[k]) for k in range(self.counts[copula.family]))
        return PairCopula(self.names[copula.family], params, int(copula.rotation))

    def decode_all(
        self, copulas: Coded, place: Callable[[Any], Any] = jnp.asarray
    ) -> list[PairCopula]:
        """`decode` for a stack."""
        return [
            self.decode(Coded(*row), place) for row in zip(*jax.device_get(copulas), strict=True)
        ]

    def switch(self, copula: Coded, function: Callable[[Rotated], Any]) -> Any:
        """Apply `function` to one coded copula."""
        hosts = [
            f.special_case_of if f.special_case_of in self.names else f.name for f in self.families
        ]
        compiled = [FAMILIES[name] for name in dict.fromkeys(hosts)]

        def branch(family: Family) -> Any:
            cases = [
                (copula.family == index, case)
                for index, case in enumerate(self.families)
                if case.special_case_of == family.name
            ]
            params = tuple(copula.params[k] for k in range(len(family.parameters)))
            return function(Rotated(family.or_special_cases(cases), params, copula.rotation))

        branches = jnp.array([compiled.index(FAMILIES[name]) for name in hosts])
        return jax.lax.switch(
            branches[copula.family], [functools.partial(branch, f) for f in compiled]
        )

    def start(self, copula: Coded, tau: Array, attempt: Array | int = 0) -> Array:
        """Rough padded parameters, within the bounds, for data whose Kendall's tau is `tau`."""
        unrotated = tau * tau_sign(copula.rotation)
        starts = [start for family in self.families for start in family.starts(unrotated)]
        table = jnp.array(
            [[*start, *[0.0] * (self.width - len(start))] for start in starts], tau.dtype
        )
        rough = table[jnp.asarray(self.attempts.cumsum() - self.attempts)[copula.family] + attempt]
        lower, upper = jnp.asarray(self.bounds, tau.dtype)[:, copula.family]
        return jnp.clip(rough, lower, upper)
