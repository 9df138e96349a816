"""A NumPyro model's posterior, as a density on the unit cube.

Each latent value is unconstrained as NumPyro does it, and then squeezed into (0, 1) by a Cauchy
law with the prior's median and spread, whose tails leave room for data that contradict the prior.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.infer import init_to_sample
from numpyro.infer.util import constrain_fn, potential_energy

from copulax.errors import InputError
from copulax.numerics.precision import as_float
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.snapshot import Snapshot

_PRIOR_DRAWS = 100
_WIDENING = 1.5  # Of the prior's interquartile range. Any less gives a normal prior two humps.
# For logs and logits: the draws of a vague prior overflow, and far from the prior's own spread
# a likelihood's terms can cancel to noise.
_VAGUE, _REACH = 50.0, 20.0


class ModelDensity(eqx.Module):
    """The log posterior density at a point of the cube, whose integral is the model's evidence.

    Attributes:
        laws: By site, the Cauchy laws' centres, their scales, and the angles at which they are cut.
    """

    model: Callable[[], Any]
    laws: tuple[dict[str, Array], ...]

    @classmethod
    def of(cls, model: Callable[..., Any], args: Any, kwargs: Any) -> "ModelDensity":
        if not isinstance(args, tuple | list):
            raise InputError("args must be a tuple of the model's arguments, such as (x, y).")
        try:
            inspect.signature(model).bind(*args, **kwargs or {})
        except TypeError as error:
            raise InputError(
                f"Give lower and upper with a log density, or args with a NumPyro model: {error}."
            ) from None
        for value in jax.tree.leaves((args, kwargs)):
            if getattr(value, "dtype", None) == np.float64:
                as_float(value, "The model's data")  # Raises while 64-bit mode is off.
        bound = functools.partial(model, *args, **kwargs or {})
        laws = Snapshot.of(functools.partial(_cauchy_laws, bound), (), np.int32)
        return cls(bound, _call(laws, np.int32(0)))

    @property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        centres = list(self.laws[0].values())
        lower = np.zeros(sum(x.size for x in centres), jnp.result_type(*centres))
        return lower, lower + 1

    def __call__(self, unit: Array) -> Array:
        free, log_jacobian = self._free(unit)
        value = log_jacobian - potential_energy(self.model, (), {}, free)
        # The cube's far corners overflow. That counts as no mass, as it does in NUTS.
        return jnp.where(jnp.isfinite(value), value, -jnp.inf)

    def constrain(self, run: Run) -> Run:
        """The run with the latent sites' own values as its points."""
        at_units = jax.vmap(lambda unit: constrain_fn(self.model, (), {}, self._free(unit)[0]))
        values = _call(Snapshot.of(at_units, run.points.shape, run.points.dtype), run.points)
        return dataclasses.replace(
            run,
            points=jnp.column_stack([x.reshape(len(x), -1) for x in values.values()]),
            sites=tuple((name, x.shape[1:]) for name, x in values.items()),
        )

    def _free(self, unit: Array) -> tuple[dict[str, Array], Array]:
        """The unconstrained values, and the log of the map's Jacobian."""
        (centre, by_site), (scale, _), (angle, _) = map(ravel_pytree, self.laws)
        z = jnp.tan(angle * (2 * unit - 1))
        return by_site(centre + scale * z), jnp.log(2 * angle * scale * (1 + z**2)).sum()


@jax.jit
def _call(function: Snapshot, x: Any) -> Any:
    return function(x)


def _cauchy_laws(model: Callable[[], Any], seed: Array) -> tuple[dict[str, Array], ...]:
    unbounded = {}

    def free_draw(key: Array) -> dict[str, Array]:
        # An improper prior has no draws, and takes NumPyro's starting values instead.
        drawing = handlers.substitute(handlers.seed(model, key), substitute_fn=init_to_sample)
        free = {}
        for name, site in handlers.trace(drawing).get_trace().items():
            if site["type"] == "sample" and not site["is_observed"]:
                support = site["fn"].support
                if support.is_discrete:
                    raise InputError(
                        f"The latent site {name!r} is discrete. Observe it, or sum it out as "
                        "numpyro.distributions.MixtureSameFamily does."
                    )
                free[name] = biject_to(support).inv(site["value"])
                unbounded[name] = getattr(support, "base_constraint", support) is constraints.real
        return free

    draws = jax.vmap(free_draw)(jax.random.split(jax.random.key(seed), _PRIOR_DRAWS))
    if not draws:
        raise InputError("The model has no latent site. With a log density, give lower and upper.")
    centres, scales, angles = {}, {}, {}
    for name, values in draws.items():
        values = jnp.sort(values if unbounded[name] else values.clip(-_VAGUE, _VAGUE), axis=0)
        low, centres[name], high = values[_PRIOR_DRAWS // 4 * np.arange(1, 4)]
        scales[name] = jnp.where(high > low, _WIDENING * (high - low), _VAGUE)
        angles[name] = jnp.arctan(4 + (jnp.inf if unbounded[name] else _REACH) / scales[name])
    return centres, scales, angles
