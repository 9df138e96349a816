"""A cluster's kind of copula: everything about it but the parameters."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas import charts
from copulax.copulas.families import FAMILIES, get_family
from copulax.copulas.family import Parameter, Params
from copulax.copulas.multivariate.construct import template
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.gaps import find_gaps
from copulax.copulas.pair import PairCopula
from copulax.copulas.rotation import Rotated, check_rotation, tau_sign
from copulax.errors import InputError
from copulax.numerics.unit import Logit


@dataclasses.dataclass(frozen=True)
class Kind:
    """A family with its rotation, or in more than two dimensions its correlation structure."""

    family: str
    rotation: int = 0
    dimension: int = 2
    structure: str | None = None

    @classmethod
    def of(cls, given: Any, dimension: int = 2, structure: str | None = None) -> "Kind":
        """From a name such as "clayton_180", a (family, rotation), a copula or a fit."""
        if isinstance(given, Kind):
            return given
        given = getattr(given, "model", given)
        if isinstance(given, str):
            family, _, turn = given.partition("_")
            given = family, int(turn) if turn.isdecimal() else turn or 0
        if hasattr(given, "family"):
            structure = getattr(given, "structure", structure)
            given = given.family, getattr(given, "rotation", 0)
        if not (isinstance(given, tuple | list) and len(given) == 2):
            raise InputError(f"A family is a name such as 'clayton_180', or a copula: {given!r}.")
        family, rotation = get_family(given[0]).name, check_rotation(given[1])
        if dimension == 2:
            return cls(family, rotation)
        if rotation or structure == "unstructured":
            raise InputError(
                f"One tau must describe all {dimension} variables, so the copula has no rotation, "
                'and the structure "exchangeable" or "ar1".'
            )
        structure = structure or "exchangeable"
        template(family, dimension, structure)
        return cls(family, 0, dimension, structure)

    @property
    def name(self) -> str:
        return f"{self.family}_{self.rotation}" if self.rotation else self.family

    @property
    def unrotated(self) -> "Kind":
        return dataclasses.replace(self, rotation=0)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (FAMILIES[self.family] if self.dimension == 2 else self._template).parameters

    @property
    def parameter_names(self) -> list[str]:
        """With the family's name, since "delta" alone is the population's spread."""
        return [f"{self.family}.{parameter.name}" for parameter in self.parameters]

    @property
    def shapes(self) -> int:
        """The number of parameters that tau leaves free."""
        return max(len(self.parameters) - 1, 0)

    @property
    def shape_names(self) -> list[str]:
        return [f"{self.family}_shape{slot + 1 if slot else ''}" for slot in range(self.shapes)]

    @property
    def least_tau(self) -> float:
        """The lower limit of tau before rotation."""
        if self.family in ("gaussian", "student"):
            return 2 / math.pi * math.asin(self.parameters[0].ends[0])
        return -1.0 if self.dimension == 2 and len(FAMILIES[self.family].rotations) == 1 else 0.0

    def params(self, z: Array, shapes: Iterable[Any] = ()) -> Params:
        """The parameters at z = atanh(tau), and at the logits of any shapes."""
        return _params(self.family, tau_sign(self.rotation) * z, tuple(shapes)[: self.shapes])

    def tau(self, params: Params) -> Array:
        return Rotated(FAMILIES[self.family], params, self.rotation).tau()

    def copula(self, params: Params) -> PairCopula | MultivariateCopula:
        if self.dimension == 2:
            return PairCopula(self.family, params, self.rotation)
        return self._template.with_params(*params)

    def log_density(self, params: Params, logits: Array, rotation: Any = None) -> Array:
        """At scalar parameters and logits (d, n), with NaNs integrated out.

        A traced `rotation` replaces this kind's own, so that all four share their compiled code.
        """
        points, seen = jnp.nan_to_num(logits), jnp.sum(~jnp.isnan(logits), axis=0)
        if self.dimension == 2:
            turn = self.rotation if rotation is None else rotation
            copula = Rotated(FAMILIES[self.family], params, turn)
            values = copula.evaluate(Logit(points[0]), Logit(points[1])).log_prob
        else:
            gaps = find_gaps(logits, self.dimension)
            values = self._template.with_params(*params).log_density(Logit(points), gaps)
        return jnp.where(seen > 1, values, 0)

    @property
    def _template(self) -> MultivariateCopula:
        return template(self.family, self.dimension, self.structure)


@functools.partial(jax.jit, static_argnums=0)
def _params(family: str, z: Array, shapes: tuple[Array, ...]) -> Params:
    return charts.native(family, jnp.tanh(z), *map(jax.nn.sigmoid, shapes))
