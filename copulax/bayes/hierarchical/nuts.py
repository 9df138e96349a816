"""NUTS on the hierarchical model, as a pure function that compiles once."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.infer import NUTS
from numpyro.infer.util import constrain_fn, potential_energy

from copulax.bayes.hierarchical.model import hierarchical_model, shape_pools
from copulax.bayes.hierarchical.prior import HierarchicalPrior
from copulax.bayes.tables import Tables
from copulax.numerics import chebyshev

Nesting = tuple[tuple[str, tuple[Any, ...]], ...]


class Chain(NamedTuple):
    """Draws along the first axis: by site, and as z beside any shapes (draws, clusters, width)."""

    sites: dict[str, Array]
    coordinates: Array
    diverging: Array


@functools.partial(jax.jit, static_argnames=("draws", "warmup", "nesting", "centred"))
def nuts_chain(
    key: Array,
    tables: Tables,
    draws: int = 1000,
    warmup: int = 500,
    nesting: Nesting = (),
    centred: bool | tuple[bool, bool] = False,
    prior: HierarchicalPrior = HierarchicalPrior(),  # noqa: B008
) -> Chain:
    """Run one chain. It works under `jit` and `vmap`.

    `nesting` holds the items of the mapping that `sample_population` takes.
    """
    model = functools.partial(
        hierarchical_model, tables, nesting=dict(nesting), centred=centred, prior=prior
    )

    def latent() -> dict[str, Array]:
        sites = handlers.trace(handlers.seed(model, 0)).get_trace().values()
        return {s["name"]: s["value"] for s in sites if not s.get("is_observed", True)}

    shapes = jax.eval_shape(latent)
    chain_key, *keys = jax.random.split(key, 1 + len(shapes))
    start = {
        name: jax.random.uniform(own, site.shape, site.dtype, -1, 1)
        for own, (name, site) in zip(keys, shapes.items(), strict=True)
    }
    energy = functools.partial(potential_energy, model, (), {})
    kernel = NUTS(potential_fn=energy, target_accept_prob=0.95)

    def step(state: Any, _: None) -> tuple[Any, Any]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging)

    path = jax.lax.scan(step, kernel.init(chain_key, warmup, start), length=warmup + draws)[1]
    free, diverging = jax.tree.map(lambda leaf: leaf[warmup:], path)
    sites = jax.vmap(lambda at: constrain_fn(model, (), {}, at, True))(free)
    coordinates = jnp.pad(sites["z"][..., None], ((0, 0), (0, 0), (0, tables.shapes)))
    for name, (slot, places) in shape_pools(tables.kinds).items():
        coordinates = coordinates.at[:, np.array(places), 1 + slot].set(sites[name])
    return Chain(sites, coordinates, diverging)


def plainly_differ(tables: Tables) -> tuple[bool, bool]:
    """Whether the clusters' likelihoods are far apart in z, and in shape. If so, centre them."""
    grid = (np.arange(128) + 0.5) / 128
    values, verdicts = np.asarray(tables.values, float), []
    for axis in range(1, min(values.ndim, 3)):
        weights = np.asarray(chebyshev.basis(jnp.asarray(grid), values.shape[axis]))
        values = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
    values = (
        values.reshape(*values.shape[:3], -1).max(axis=-1) if tables.shapes else values[..., None]
    )
    masses = np.exp(values - values.max(axis=(1, 2), keepdims=True))
    scales = [np.asarray(tables.axes.z(grid[:, None])).T, 2 * np.log(np.tan(grid * np.pi / 2))]
    for axis, scale in enumerate(scales[: 1 + bool(tables.shapes)]):
        mass = masses.sum(axis=2 - axis) / masses.sum(axis=(1, 2))[:, None]
        mean = np.sum(mass * scale, axis=1)
        precision = 1 / (np.sum(mass * (scale - mean[:, None]) ** 2, axis=1) + 1e-5)
        scatter = np.sum(precision * (mean - np.average(mean, weights=precision)) ** 2)
        verdicts.append(bool(scatter > 2 * len(mean) + 10))
    return verdicts[0], len(verdicts) > 1 and verdicts[1]
