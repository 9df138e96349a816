"""BHCM as a NumPyro model. Importing this module imports NumPyro."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from copulax.bayes.hierarchical.prior import SHAPE_LIMIT, HierarchicalPrior, TruncatedStudent
from copulax.bayes.kinds import Kind
from copulax.bayes.tables import Axis, Tables
from copulax.numerics.arguments import members

_DEFAULT = HierarchicalPrior()


class Population(NamedTuple):
    """The clusters' copulas, as z = atanh(tau) and the logit of each shape, all (clusters,)."""

    kinds: tuple[Kind, ...]
    z: Array
    shapes: tuple[Array, ...]

    @property
    def tau(self) -> Array:
        return jnp.tanh(self.z) * np.array([bool(kind.parameters) for kind in self.kinds])

    def copula(self, clusters: Any) -> Any:
        """The copula of one cluster, or with batched parameters of several of one kind."""
        kind = self.kinds[np.ravel(clusters)[0]]
        return kind.copula(kind.params(self.z[clusters], [s[clusters] for s in self.shapes]))


class _Scatter(dist.Distribution):
    """`TruncatedStudent` for a NumPyro site."""

    pytree_data_fields = ("law",)

    def __init__(self, law: TruncatedStudent) -> None:
        self.law = law
        super().__init__(np.broadcast_shapes(*map(jnp.shape, law)))

    @property
    def support(self) -> Any:
        return dist.constraints.interval(self.law.low, self.law.high)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.law.icdf(jax.random.uniform(key, self.shape(sample_shape)))

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return self.law.log_prob(value)


def _scattered(name: str, law: TruncatedStudent, centred: bool) -> Any:
    site = _Scatter(law)
    if centred:
        return numpyro.sample(name, site.to_event(1))
    level: Any = numpyro.sample(f"{name}_level", dist.Uniform().expand(site.shape()).to_event(1))
    return numpyro.deterministic(name, law.icdf(level))


def shape_pools(kinds: Sequence[Kind]) -> dict[str, tuple[int, list[int]]]:
    """By the name of its site, which shape each pool holds, and of which clusters."""
    return {
        name: (slot, places)
        for places in members(kind.family for kind in kinds).values()
        for slot, name in enumerate(kinds[places[0]].shape_names)
    }


def sample_population(
    families: Sequence[Any],
    nesting: Mapping[str, Sequence[Any]] | None = None,
    centred: bool | tuple[bool, bool] = False,
    prior: HierarchicalPrior = _DEFAULT,
) -> Population:
    """Sample the prior's sites, to build BHCM into a larger model.

    Args:
        families: One for each cluster.
        nesting: For each extra level, by name, each cluster's label at that level.
        centred: Sample z itself, which suits clusters that plainly differ, and not its quantile.
            A pair sets z and the shapes apart.
        prior: The hyperpriors' scales.
    """
    kinds = tuple(map(Kind.of, families))
    centred_z, centred_shapes = np.broadcast_to(centred, 2).tolist()
    centre: Any = numpyro.sample("phi", dist.Normal(0, prior.phi))
    delta: Any = numpyro.sample("delta", dist.HalfNormal(prior.delta))
    for level, labels in (nesting or {}).items():
        order = list(dict.fromkeys(np.asarray(labels).tolist()))
        scale: Any = numpyro.sample(f"{level}_scale", dist.HalfNormal(prior.level))
        unit = numpyro.sample(f"{level}_unit", dist.Normal().expand([len(order)]).to_event(1))
        effects: Any = numpyro.deterministic(f"{level}_effect", scale * unit)
        centre += effects[np.array([order.index(label) for label in np.asarray(labels).tolist()])]
    ends = np.sort([Axis.of(kind).z(np.arange(2)) for kind in kinds]).T
    z = _scattered("z", TruncatedStudent(centre, delta, *ends), centred_z)

    shapes = [jnp.zeros_like(z)] * max(kind.shapes for kind in kinds)
    for name, (slot, places) in shape_pools(kinds).items():
        middle: Any = numpyro.sample(f"{name}_phi", dist.Normal(0, prior.shape_phi))
        spread: Any = numpyro.sample(f"{name}_delta", dist.HalfNormal(prior.shape_delta))
        law = TruncatedStudent(jnp.full(len(places), middle), spread, -SHAPE_LIMIT, SHAPE_LIMIT)
        shapes[slot] = shapes[slot].at[np.array(places)].set(_scattered(name, law, centred_shapes))
    found = Population(kinds, z, tuple(shapes))
    numpyro.deterministic("tau", found.tau)
    return found


def hierarchical_model(tables: Tables, replicate: int = 0, **options: Any) -> None:
    """BHCM on the tables from `hierarchical_tables`, for NumPyro's `MCMC` and `Predictive`.

    Args:
        tables: The clusters' likelihoods.
        replicate: For `Predictive`, the rows to draw for each cluster at the site "u", which has
            shape (clusters, rows, d).
        options: Those of `sample_population`.
    """
    clusters = sample_population(tables.kinds, **options)
    numpyro.factor("likelihood", tables.log_likelihood(clusters.z, clusters.shapes).sum())
    if replicate:
        groups, parts = members(tables.kinds), []
        for kind, places in groups.items():
            rows = clusters.copula(np.array(places)).sample(
                numpyro.prng_key(), replicate if kind.parameters else (replicate, len(places))
            )
            parts.append(rows.swapaxes(0, 1))
        order = np.argsort(np.concatenate(list(groups.values())))
        numpyro.deterministic("u", jnp.concatenate(parts)[order])
