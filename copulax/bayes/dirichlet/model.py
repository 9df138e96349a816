"""M-DPM-CM as a NumPyro model. Importing this module imports NumPyro."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import gammaln

from copulax.bayes.dirichlet.prior import Grid, GroupingPrior
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.copulas.menu import Coded, Menu
from copulax.numerics.precision import matmul
from copulax.numerics.unit import inside, interior


class RestaurantLabels(dist.Distribution):
    """A Chinese restaurant process over `count` items, whose groups take distinct random labels."""

    pytree_data_fields = ("concentration",)
    has_enumerate_support = True

    def __init__(self, concentration: Any, count: int) -> None:
        self.concentration = concentration
        super().__init__((), (count,))

    @property
    def support(self) -> Any:
        labels = dist.constraints.integer_interval(0, self.event_shape[0] - 1)
        return dist.constraints.independent(labels, 1)

    def enumerate_support(self, expand: bool = True) -> Array:
        """The values of each label, which Gibbs kernels try one label at a time."""
        return jnp.arange(self.event_shape[0])

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        def seat(sizes: Array, key: Array) -> tuple[Array, Array]:
            weights = jnp.where(sizes > 0, sizes, self.concentration / jnp.sum(sizes == 0))
            label = jax.random.categorical(key, jnp.log(weights))
            return sizes.at[label].add(1), label

        keys = jax.random.split(key, (int(np.prod(sample_shape)), *self.event_shape))
        labels = jax.vmap(lambda keys: jax.lax.scan(seat, jnp.zeros(len(keys)), keys)[1])(keys)
        return labels.reshape(self.shape(sample_shape))

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        (count,), a = self.event_shape, self.concentration
        sizes = jax.nn.one_hot(value, count).sum(axis=-2)
        groups, orderings = jnp.sum(sizes > 0, axis=-1), gammaln(jnp.maximum(sizes, 1)).sum(axis=-1)
        partition = groups * jnp.log(a) + gammaln(a) - gammaln(a + count) + orderings
        return partition + gammaln(count - groups + 1.0) - gammaln(count + 1.0)


def grouping_model(
    tables: GroupingTables,
    replicate: int = 0,
    prior: GroupingPrior = GroupingPrior(),  # noqa: B008
) -> None:
    """M-DPM-CM with the groups' copulas integrated out, for `DiscreteHMCGibbs` and `Predictive`.

    Args:
        tables: From `grouping_tables`.
        replicate: For `Predictive`, the rows to draw for each cluster at the site "u". That also
            draws each group's copula given its members, at the sites "family" and "tau".
        prior: Its base measure is fixed.
    """
    count, grid = len(tables.values), Grid.of(tables, prior.base)
    concentration = numpyro.sample("concentration", dist.Gamma(*prior.concentration))
    labels: Any = numpyro.sample("labels", RestaurantLabels(concentration, count))
    numpyro.deterministic("together", labels[:, None] == labels)
    sums = jax.ops.segment_sum(tables.values, labels, count)
    numpyro.factor("likelihood", jax.vmap(grid.log_marginal)(sums).sum())
    if not replicate:
        return

    key: Any = numpyro.prng_key()
    atom_key, row_key = jax.random.split(key)
    levels = jax.random.uniform(atom_key, (count, 2), sums.dtype)
    half, node = jnp.divmod(jax.vmap(grid.draw)(levels, sums)[0][labels], len(grid.basis))
    numpyro.deterministic("family", jnp.asarray(tables.owners)[half])
    numpyro.deterministic("tau", jnp.asarray(tables.signs)[half] * jnp.tanh(tables.rule[0])[node])
    menu, theta = Menu.of(tables.families), jnp.abs(matmul(tables.thetas, grid.basis.T))
    codes = jnp.array([(menu.names.index(k.family), k.rotation) for k in tables.halves])[half]

    def rows(cluster: tuple[Coded, Array]) -> Array:
        first, level = map(interior, cluster[1])
        second = menu.switch(cluster[0], lambda copula: inside(copula.inverse(first, level)))
        return jnp.stack([first.p, second], axis=-1)

    uniforms = jax.random.uniform(row_key, (count, 2, replicate), sums.dtype)
    numpyro.deterministic(
        "u", jax.lax.map(rows, (Coded(codes[:, 0], codes[:, 1], theta[half, node, None]), uniforms))
    )
