"""A tree on the whole space, centred on a smooth law with the points' location and spread."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon, matmul
from copulax.numerics.pytree import Model
from copulax.polya.tree import PolyaTree

_LOGISTIC_SCALE = 0.7  # In standard deviations, so the law is a little wider than the points.


class Frame(Model):
    """Maps points (n, k) to the unit cube, by the logistic CDF along each principal axis."""

    centre: Array
    axes: Array
    scales: Array

    @classmethod
    def of(cls, points: Array, weights: Array, blur: Any = 0) -> "Frame":
        """The frame of points whose weights sum to 1, with `blur` added to each variance."""
        centre = matmul(weights, points)
        variances, axes = _principal_axes(matmul((points - centre).T * weights, points - centre))
        variances = jnp.maximum(variances, epsilon(variances) * variances[0]) + blur
        return cls(centre, axes, _LOGISTIC_SCALE * jnp.sqrt(variances))

    def to_cube(self, points: Array) -> tuple[Array, Array]:
        """The points' images, and the centring law's log density."""
        z = matmul(points - self.centre, self.axes) / self.scales
        log_density = -jnp.abs(z) - 2 * jnp.log1p(jnp.exp(-jnp.abs(z))) - jnp.log(self.scales)
        return jax.nn.sigmoid(z), log_density.sum(-1)

    def from_cube(self, units: Array) -> Array:
        units = jnp.clip(units, epsilon(units), 1 - epsilon(units))
        return self.centre + matmul(jnp.log(units / (1 - units)) * self.scales, self.axes.T)


class CentredTree(Model):
    """A tree on a frame's cube, shifted cyclically, which is followed down `depth` halvings."""

    frame: Frame
    shift: Array
    tree: PolyaTree
    depth: Any = None

    def log_prob(self, points: Array) -> Array:
        units, log_density = self.frame.to_cube(points)
        return log_density + self.tree.transport((units + self.shift) % 1, False, self.depth)[1]

    def warp(self, uniform: Array) -> Array:
        units = self.tree.transport(uniform, True, self.depth)[0]
        return self.frame.from_cube((units - self.shift) % 1)


@jax.custom_batching.sequential_vmap  # Batched LAPACK calls can deadlock the CPU runtime.
def _principal_axes(covariance: Array) -> tuple[Array, Array]:
    variances, axes = jnp.linalg.eigh(covariance)
    return variances[::-1], axes[:, ::-1]
