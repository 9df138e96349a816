"""The density to be sampled, seen from the unit cube."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.errors import InputError
from copulax.numerics.precision import is_traced
from copulax.polya.box import as_box
from copulax.polya.samplers.snapshot import Snapshot

MAX_DIMENSION = 50
_BATCH = 512  # Bounds the memory of a likelihood with many rows.


class Box(NamedTuple):
    lower: Array
    upper: Array

    @property
    def dimension(self) -> int:
        return self.lower.size

    @property
    def dtype(self) -> Any:
        return self.lower.dtype

    @property
    def log_volume(self) -> Array:
        return jnp.log(self.upper - self.lower).sum()

    def points(self, units: Array) -> Array:
        """The points of the box for rows (..., k) of the cube."""
        points = jnp.clip(self.lower + (self.upper - self.lower) * units, self.lower, self.upper)
        return points.reshape(units.shape[:-1] + self.lower.shape)

    def units(self, points: Array) -> Array:
        """The rows of the cube for points of the box."""
        return ((points - self.lower) / (self.upper - self.lower)).reshape(-1, self.dimension)

    def starts(self, key: Array, given: Any, most: int, count: int) -> Array:
        """`count` rows of the cube: a user's points, of which there are at `most`, then uniform."""
        uniform = jax.random.uniform(key, (count, self.dimension), self.dtype)
        if given is None:
            return uniform
        given, shape = jnp.asarray(given, self.dtype), self.lower.shape
        if given.shape != shape and (
            given.shape[1:] != shape or not 0 < given.size <= most * self.dimension
        ):
            raise InputError(
                f"start must hold at most {most} point(s) of shape {shape}, not {given.shape}."
            )
        units = self.units(given)
        if not is_traced(units) and not ((units >= 0) & (units <= 1)).all():
            raise InputError("start must lie in the box.")
        return uniform.at[: len(units)].set(units)


class Target(eqx.Module):
    """A log density on a box. The arrays that it holds may change without compiling."""

    log_density: Snapshot
    box: Box

    @classmethod
    def of(cls, log_density: Callable[[Array], Any], lower: Any, upper: Any) -> "Target":
        if not callable(log_density):
            raise InputError(f"log_density must be a function of one point, not {log_density!r}.")
        box = Box(*as_box(lower, upper))
        if box.dimension > MAX_DIMENSION:
            raise InputError(
                f"The samplers take at most {MAX_DIMENSION} dimensions, not {box.dimension}. "
                "Use NumPyro's NUTS."
            )
        if isinstance(log_density, Snapshot):
            return cls(log_density, box)
        checked = functools.partial(_one_number, log_density)
        return cls(Snapshot.of(checked, box.lower.shape, box.dtype), box)

    def __call__(self, units: Array) -> Array:
        """The log density at rows (..., k): -∞ off the open box, and NaN in place of +∞."""
        return _evaluate(self, units)

    def at(self, unit: Array) -> Array:
        point = self.box.points(unit)
        value = self.log_density(point)
        inside = ((point > self.box.lower) & (point < self.box.upper)).all()
        return jnp.where(inside, jnp.where(value == jnp.inf, jnp.nan, value), -jnp.inf)


def _one_number(log_density: Callable[[Array], Any], point: Array) -> Array:
    try:
        value = jnp.asarray(log_density(point), point.dtype)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        raise InputError(
            "log_density must be traceable by JAX: use jax.numpy in place of NumPy, SciPy and "
            "math, and jnp.where in place of if."
        ) from error
    if value.size != 1:
        raise InputError(
            f"log_density must return one number for a point of shape {point.shape}, "
            f"but returned shape {value.shape}."
        )
    return value.reshape(())


@eqx.filter_jit
def _evaluate(target: Target, units: Array) -> Array:
    rows = units.reshape(-1, units.shape[-1])
    batches = -(-len(rows) // _BATCH)
    padded = jnp.pad(rows, ((0, -len(rows) % batches), (0, 0)))
    values = jax.lax.map(jax.vmap(target.at), padded.reshape(batches, -1, rows.shape[1]))
    return values.ravel()[: len(rows)].reshape(units.shape[:-1])
