"""A user's own study, which the tests of folders, devices and clusters share."""

import jax
import jax.numpy as jnp

import copulax as cx


def simulate(key, n=25, mu=3.0):
    return mu + jax.random.normal(key, (n,))


def mean(_, y, n=25):
    return cx.Estimate(y.mean(), y.std(ddof=1) / n**0.5)


def bootstrap(key, y, draws=10):
    def median(key):
        return jnp.median(jax.random.choice(key, y, y.shape))

    medians = jax.lax.map(median, jax.random.split(key, draws))
    return cx.Estimate(jnp.median(y), medians.std(), y[0] > y[1] - 3)


study = cx.Study(simulate, {"mean": mean, "median": bootstrap}, lambda mu=3.0: {"mu": mu})
