"""The NumPyro side of `base.Distribution`. Importing this module imports NumPyro."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpyro import distributions
from numpyro.distributions import batch_util, constraints, transforms


class _UnitCube(constraints.ParameterFreeConstraint):
    """A class of its own, since NumPyro 0.21 mixes only laws whose support has no parameters."""

    event_dim = 1

    def __call__(self, x: Any) -> Any:
        return ((x >= 0) & (x <= 1)).all(axis=-1)

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.full_like(prototype, 0.5)


UNIT_CUBE = _UnitCube()
transforms.biject_to.register(
    _UnitCube, lambda _: transforms.IndependentTransform(transforms.SigmoidTransform(), 1)
)


class Site(distributions.Distribution):
    """A copula or joint distribution with the whole of NumPyro's interface."""

    pytree_data_fields = ("model",)

    def __init__(self, model: Any) -> None:
        self.model = model
        super().__init__(model.batch_shape, model.event_shape)

    @property
    def support(self) -> Any:
        return self.model.support

    @property
    def has_rsample(self) -> bool:
        return self.model.has_rsample

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.model.sample(key, sample_shape)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return self.model.log_prob(value)


# NumPyro's scan stacks a site's parameters, and then asks for the new batch shape.
batch_util.promote_batch_shape.register(Site, lambda stacked: Site(stacked.model))


@functools.cache
def stand_in(model: type) -> type:
    """A NumPyro class with the name of `model`, whose constructor makes a `model`."""

    def construct(_: type, *args: Any, **kwargs: Any) -> Any:
        return model(*args, **kwargs)

    members = {"__new__": construct, "__module__": model.__module__}
    twin = type(model.__name__, (distributions.Distribution,), members)
    batch_util.promote_batch_shape.register(twin, lambda stacked: stacked)
    return twin
