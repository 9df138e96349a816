"""The NumPyro side of `base.Distribution`. Importing this module imports NumPyro."""

import functools
from typing import Any

from jax import Array
from numpyro import distributions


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


@functools.cache
def stand_in(model: type) -> type:
    """A NumPyro class with the name of `model`, whose constructor makes a `model`."""

    def construct(_: type, *args: Any, **kwargs: Any) -> Any:
        return model(*args, **kwargs)

    members = {"__new__": construct, "__module__": model.__module__}
    return type(model.__name__, (distributions.Distribution,), members)
