"""The base of every model."""

import equinox as eqx


class Model(eqx.Module):
    """An immutable pytree that hashes by identity, so that `jax.jit(model.log_prob)` works."""

    def __hash__(self) -> int:
        return id(self)
