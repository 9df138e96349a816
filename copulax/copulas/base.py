"""What every copula has in common, and what lets it stand at a `numpyro.sample` site."""

import abc
import sys
from typing import Any

from jax import Array

from copulax.numerics.pytree import Model


def _from_numpyro(name: str) -> Any:
    return property(lambda self: getattr(self.as_numpyro(), name))


class Distribution(Model):
    """The law of a vector. NumPyro takes it for one of its own distributions."""

    @property
    @abc.abstractmethod
    def dimension(self) -> int:
        """The number of variables."""

    @abc.abstractmethod
    def log_prob(self, points: Any, /) -> Array:
        """The log density at points of shape (..., dimension)."""

    @abc.abstractmethod
    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape, dimension)."""

    @property
    @abc.abstractmethod
    def support(self) -> Any:
        """Where the points lie, as a NumPyro constraint."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape to which the parameters broadcast."""
        return ()

    @property
    def event_shape(self) -> tuple[int, ...]:
        return (self.dimension,)

    @property
    def has_rsample(self) -> bool:
        """Whether draws differentiate in the parameters."""
        return True

    def as_numpyro(self) -> Any:
        """This law wrapped in a subclass of NumPyro's `Distribution`."""
        from copulax.copulas.sites import Site

        return Site(self)

    __call__ = _from_numpyro("__call__")
    event_dim = _from_numpyro("event_dim")
    expand = _from_numpyro("expand")
    expand_by = _from_numpyro("expand_by")
    has_enumerate_support = _from_numpyro("has_enumerate_support")
    is_discrete = _from_numpyro("is_discrete")
    mask = _from_numpyro("mask")
    rsample = _from_numpyro("rsample")
    sample_with_intermediates = _from_numpyro("sample_with_intermediates")
    shape = _from_numpyro("shape")
    to_event = _from_numpyro("to_event")

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        # NumPyro checks with `isinstance`, which also asks `__class__`. Inheriting instead would
        # import NumPyro for every user, and register each model as a pytree twice.
        if not hasattr(sys.modules.get("numpyro"), "sample"):
            return type(self)
        from copulax.copulas.sites import stand_in

        return stand_in(type(self))

    def __reduce__(self) -> tuple[Any, ...]:
        # The default insists that `__class__` is the true type.
        return object.__new__, (type(self),), vars(self)


class Copula(Distribution):
    """A distribution on the unit cube with uniform margins."""

    @property
    @abc.abstractmethod
    def parameter_count(self) -> int:
        """The number of free parameters."""

    @property
    def support(self) -> Any:
        from copulax.copulas.sites import UNIT_CUBE

        return UNIT_CUBE
