"""Log-likelihood tables. Once they are made, nothing depends on the clusters' sizes.

A table holds values at Chebyshev nodes: in a root of z = atanh(tau), and in arcsin √w for each
shape w. The root is taken from where the family ends, since Gumbel and Joe are singular there.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.bayes.kinds import Kind
from copulax.bayes.sums import log_likelihoods
from copulax.copulas.charts import most_tau
from copulax.copulas.family import Params
from copulax.copulas.rotation import tau_sign
from copulax.numerics import chebyshev
from copulax.numerics.arguments import members
from copulax.numerics.precision import is_traced, matmul
from copulax.numerics.pytree import Model

NODES = {0: (64,), 1: (64, 24), 2: (48, 16, 16)}  # By the number of shapes.
_FAR = -30.0  # From here the root is nearly linear, which suits a family of both signs.


class Axis(NamedTuple):
    """A range of z, as z = sign (origin + r²) for r from `first` to `last`."""

    sign: Any
    origin: Any
    first: Any
    last: Any

    @classmethod
    def of(cls, kind: Kind) -> "Axis":
        """All of the kind's range, but for a sliver at a negative limit, where it has a pole."""
        limit, top = kind.least_tau, math.atanh(most_tau(kind.family))
        origin, bottom = (_FAR, -top) if limit == -1 else map(math.atanh, (limit, 0.95 * limit))
        ends = bottom, top
        return cls(tau_sign(kind.rotation), origin, *(math.sqrt(end - origin) for end in ends))

    def z(self, place: Any) -> Any:
        """The z at places in [0, 1]."""
        return self.sign * (self.origin + (self.first + place * (self.last - self.first)) ** 2)

    def place(self, z: Array) -> Array:
        root = jnp.sqrt(jnp.maximum(self.sign * z - self.origin, 1e-30))
        return (root - self.first) / (self.last - self.first)

    @property
    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest z."""
        return jnp.minimum(self.z(0), self.z(1)), jnp.maximum(self.z(0), self.z(1))


class Tables(Model):
    """Each cluster's log-likelihood under its own kind of copula.

    Attributes:
        kinds: One for each cluster.
        values: Of shape (clusters, nodes in z, *nodes in each shape).
        axes: Each cluster's range of z.
    """

    kinds: tuple[Kind, ...] = eqx.field(static=True)
    values: Array
    axes: Axis

    @classmethod
    def of(cls, families: Sequence[Any], logits: Sequence[Any], fineness: int = 1) -> "Tables":
        """From each cluster's logits (n, d), unchecked, with `fineness` times the usual nodes."""
        kinds = tuple(Kind.of(family, logits[0].shape[1]) for family in families)
        counts = tuple(fineness * count for count in NODES[max(kind.shapes for kind in kinds)])
        # The range of tau follows JAX's precision, so the tables must too.
        xp, dtype = jnp if is_traced(logits) else np, jnp.result_type(float)
        logits = [x.astype(dtype) for x in logits]
        groups, parts = members(kinds), []
        for kind, places in groups.items():
            own, part = counts[: 1 + kind.shapes], xp.zeros(len(places), dtype)
            if kind.parameters:
                params = node_params(kind.unrotated, Axis.of(kind.unrotated), own, dtype)
                rotations = np.full(math.prod(own[1:]), kind.rotation)
                part = log_likelihoods(
                    kind.unrotated, params, rotations, [logits[j] for j in places]
                )
                part = xp.swapaxes(part, 1, 2).reshape(-1, *own)
            part = part.reshape(part.shape + (1,) * (1 + len(counts) - part.ndim))
            parts.append(xp.broadcast_to(part, (len(places), *counts)))
        values = xp.concatenate(parts)[np.argsort(np.concatenate(list(groups.values())))]
        axes = np.array([Axis.of(kind) for kind in kinds], dtype).T
        return cls(kinds, jnp.asarray(values), Axis(*map(jnp.asarray, axes)))

    @property
    def shapes(self) -> int:
        """The most shapes that any cluster has."""
        return self.values.ndim - 2

    def log_likelihood(self, z: Array, shapes: Sequence[Array] = ()) -> Array:
        """Each cluster's, at its z and at the logit of each shape, all of shape (clusters,)."""
        places = [self.axes.place(z), *(jnp.arctan(jnp.exp(s / 2)) * (2 / math.pi) for s in shapes)]
        values = self.values
        for place in places:
            weights = chebyshev.basis(place, values.shape[1])
            values = jnp.einsum("jk,jk...->j...", weights, values, precision="highest")
        return values


def shape_nodes(count: int) -> np.ndarray:
    """The logits of a shape at its nodes."""
    return 2 * np.log(np.tan(chebyshev.nodes(count) * np.pi / 2))


@functools.cache
def node_params(kind: Kind, axis: Axis, counts: tuple[int, ...], dtype: Any) -> tuple[Any, ...]:
    """The parameters at a table's nodes, laid out for `log_likelihoods`."""
    z = axis.z(chebyshev.nodes(counts[0]))[None].astype(dtype)
    grids = np.meshgrid(*map(shape_nodes, counts[1:]), indexing="ij")
    with jax.core.eval_context():  # pyright: ignore[reportAttributeAccessIssue]
        found: Any = jax.device_get(kind.params(z, [g.reshape(-1, 1).astype(dtype) for g in grids]))
    full = math.prod(counts[1:]), counts[0]
    return tuple(p[:, 0] if p.shape[1] == 1 else np.broadcast_to(p, full) for p in found)


@functools.partial(jax.jit, static_argnums=0)
def params_at(kind: Kind, z: Array, shapes: tuple[Array, ...] = ()) -> Params:
    """`kind.params` for many draws. A lone parameter is interpolated, to spare its root search."""
    if len(kind.parameters) != 1:
        return kind.params(z, shapes)
    (theta,) = node_params(kind.unrotated, Axis.of(kind.unrotated), NODES[0], np.dtype(z.dtype))
    return (jnp.maximum(interpolate(theta[0], Axis.of(kind).place(z)), kind.parameters[0].ends[0]),)


def interpolate(values: Array, places: Array) -> Array:
    """One table of z alone, at places in [0, 1]."""
    return matmul(chebyshev.basis(places, len(values)), values)


def zoom(values: Array, drop: float, rounds: int = 3) -> Array:
    """The places between which one table of z alone lies within `drop` of its maximum."""

    def narrow(ends: Array, _: None) -> tuple[Array, None]:
        places = jnp.linspace(ends[0], ends[1], 64, dtype=values.dtype)
        heights = interpolate(values, places)
        high = heights >= heights.max() - drop
        beyond = jnp.array([jnp.argmax(high) - 1, 64 - jnp.argmax(high[::-1])])
        return places[jnp.clip(beyond, 0, 63)], None

    return jax.lax.scan(narrow, jnp.array([0, 1], values.dtype), length=rounds)[0]
