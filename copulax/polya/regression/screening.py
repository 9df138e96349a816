"""A first look at which of many covariates matter, since a kernel in all of them sees nothing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.polya.regression.sample import Sample

MOST_SLOPES = 16  # A local linear fit costs the cube of their number.
_BINS, _LEAST_SHARE = 8, 0.05


class Screen(NamedTuple):
    """What the location stage starts from.

    Attributes:
        sloped: The covariates that get a local slope.
        log_relevance: Each covariate's first weight in the kernel.
    """

    sloped: Array
    log_relevance: Array


def screen(sample: Sample) -> Screen:
    """Rank covariates by how much of y a step function of each explains, in standard units."""
    if len(sample.x) <= MOST_SLOPES:
        return Screen(jnp.arange(len(sample.x)), jnp.zeros_like(sample.x[:, 0]))
    steps = jnp.clip(2 * sample.x + _BINS // 2, 0, _BINS - 1)
    bins = jnp.where(sample.categorical[:, None], sample.x % _BINS, steps).astype(np.int32)
    terms = jnp.stack([sample.y, jnp.ones_like(sample.y)], axis=1) * sample.valid[:, None]
    sums, counts = jax.vmap(lambda row: jax.ops.segment_sum(terms, row, _BINS))(bins).T
    explained = jnp.sum(sums**2 / jnp.maximum(counts, 1), axis=0)
    sloped = jax.lax.top_k(jnp.where(sample.categorical, 0, explained), MOST_SLOPES)[1]
    # Chance explains up to about twice the bins. The least share leaves room for a covariate that
    # acts only together with others.
    beyond_chance = jnp.maximum(explained - 2 * _BINS, 0)
    log_relevance = jnp.log(beyond_chance + _BINS + _LEAST_SHARE * explained.max())
    return Screen(sloped, log_relevance - log_relevance.mean())
