"""The base of every model."""

import equinox as eqx


class Model(eqx.Module):
    """An immutable pytree that hashes by identity, so that `jax.jit(model.log_prob)` works."""

    # Equinox would wrap each method as it is looked up, which takes longer than a small kernel.
    __getattribute__ = object.__getattribute__  # pyright: ignore[reportAssignmentType]

    def __hash__(self) -> int:
        return id(self)
