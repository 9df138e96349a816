"""Each cluster's log-likelihood under every candidate, and the grid that integrates them.

A half is a family, rotation and sign: Gaussian and Frank have two each, and the others one for each
rotation. All halves share one axis of strength, so pooling clusters adds their tables.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.kinds import Kind
from copulax.bayes.sums import log_likelihoods
from copulax.bayes.tables import NODES, Axis, interpolate, node_params, zoom
from copulax.copulas.families import get_family
from copulax.copulas.rotation import tau_sign
from copulax.errors import InputError
from copulax.numerics.precision import epsilon, is_traced
from copulax.numerics.pytree import Model

FAMILIES = ("gaussian", "frank", "clayton", "gumbel", "joe")
_PANEL = 96


class BestFits(NamedTuple):
    """Maximum likelihood fits: an index into `names`, and that family's figures."""

    family: Array
    theta: Array
    se: Array
    tau: Array
    log_likelihood: Array


class GroupingTables(Model):
    """The tables of the Dirichlet process model.

    Attributes:
        values: Of shape (clusters, halves, nodes).
        families: The candidates, each in all its rotations.
        most_tau: The strongest tau.
        panels: The number of Gauss-Legendre rules that integrate over the strength.
    """

    values: Array
    families: tuple[str, ...] = eqx.field(static=True)
    most_tau: float = eqx.field(static=True)
    panels: int = eqx.field(static=True)

    @classmethod
    def of(
        cls, logits: Sequence[Any], families: Iterable[str] | None = None, most_tau: float = 0.95
    ) -> "GroupingTables":
        """From each cluster's logits (n, 2), whose values are not checked."""
        names = (
            FAMILIES if families is None else [families] if isinstance(families, str) else families
        )
        families = tuple(dict.fromkeys(names))
        if not families or any(len(get_family(name).parameters) != 1 for name in families):
            raise InputError(f"The candidates must be among {', '.join(FAMILIES)}: {families}.")
        if logits[0].shape[1] != 2:
            raise InputError(f"Families are compared on two variables, not {logits[0].shape[1]}.")
        if not 0.1 <= most_tau <= 0.99:
            raise InputError(f"most_tau must lie in [0.1, 0.99], but is {most_tau}.")
        parts = []
        for name in families:
            turns, dtype = np.array(_rotations(name)), np.dtype(logits[0].dtype)
            (theta,) = node_params(Kind(name), _axis(most_tau), NODES[0], dtype)
            parts.append(log_likelihoods(Kind(name), (theta.repeat(len(turns), 0),), turns, logits))
        # A posterior narrows as the root of the rows. Rounding up keeps the shapes few.
        wanted = 8 * math.sqrt(sum(map(len, logits))) * math.atanh(most_tau) / math.atanh(0.95)
        panels = math.ceil(2 ** (math.ceil(2 * math.log2(max(wanted / _PANEL, 1))) / 2))
        values = (jnp if is_traced(parts) else np).concatenate(parts, axis=1)
        return cls(jnp.asarray(values), families, most_tau, panels)

    @property
    def halves(self) -> list[Kind]:
        return [Kind(name, turn) for name in self.families for turn in _rotations(name)]

    @property
    def names(self) -> list[str]:
        """The candidates with their rotations, as in "clayton_180"."""
        return list(dict.fromkeys(map(_name, self.halves)))

    @property
    def owners(self) -> np.ndarray:
        """Each half's index in `names`."""
        return np.array([self.names.index(_name(half)) for half in self.halves])

    @property
    def signs(self) -> np.ndarray:
        """The sign of each half's tau."""
        return np.array([tau_sign(half.rotation) for half in self.halves])

    @property
    def axis(self) -> Axis:
        return _axis(self.most_tau)

    @property
    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """The integration nodes in z, and the edges of cells as wide as their weights."""
        return _rule(self.panels, math.atanh(self.most_tau))

    @property
    def thetas(self) -> np.ndarray:
        """Each half's parameter at the table's nodes, negative for a signed family's lower half."""
        return np.concatenate(
            [
                node_params(half.unrotated, self.axis, NODES[0], np.dtype(self.values.dtype))[0]
                * (1 if _name(half) == half.name else -1)
                for half in self.halves
            ]
        )

    def best_fits(self, labels: Any = None, family: Any = None) -> BestFits:
        """For each cluster, the best copula for its group's pooled rows.

        Args:
            labels: Each cluster's group, from 0. By default each is alone, which selects by AIC.
            family: For each cluster, the index in `names` to keep to.
        """
        return _best_fits(self, np.arange(len(self.values)) if labels is None else labels, family)


def _rotations(family: str) -> tuple[int, ...]:
    return (0, 90) if Kind(family).least_tau < 0 else (0, 90, 180, 270)


def _name(half: Kind) -> str:
    return half.family if half.least_tau < 0 else half.name


def _axis(most_tau: float) -> Axis:
    return Axis(1, 0.0, 0.0, math.sqrt(math.atanh(most_tau)))


@functools.cache
def _rule(panels: int, top: float) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(_PANEL)
    z = (np.arange(panels)[:, None] + (points + 1) / 2).ravel() * top / panels
    return z, np.append(0, np.tile(weights / 2, panels).cumsum() * top / panels)


@jax.jit
def _best_fits(tables: GroupingTables, labels: Array, family: Array | None) -> BestFits:
    axis, step = tables.axis, epsilon(tables.values) ** (1 / 6)

    def peak(values: Array) -> tuple[Array, Array]:
        place = zoom(values, 0, rounds=4).mean()
        return place, interpolate(values, place)

    def fit(group: tuple[Array, Array | None]) -> BestFits:
        (sums, wanted), owners = group, jnp.asarray(tables.owners)
        places, heights = jax.vmap(peak)(sums)
        half = jnp.argmax(
            heights if wanted is None else jnp.where(owners == wanted, heights, -jnp.inf)
        )
        z, thetas = axis.z(places[half]), jnp.asarray(tables.thetas)[half]
        around = axis.place(jnp.clip(z, step, axis.z(1) - step) + step * jnp.arange(-1, 2))
        curvature = -jnp.diff(interpolate(sums[half], around), 2)[0]
        se = jnp.abs(jnp.diff(interpolate(thetas, around[::2]))[0]) / 2 * curvature**-0.5
        tau = jnp.asarray(tables.signs)[half] * jnp.tanh(z)
        return BestFits(owners[half], interpolate(thetas, places[half]), se, tau, heights[half])

    pooled = jax.ops.segment_sum(tables.values, labels, len(labels))[labels]
    return jax.lax.map(fit, (pooled, family))
