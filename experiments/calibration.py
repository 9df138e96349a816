"""Calibration of the Bayesian copula models by simulation from their priors.

Each replicate draws parameters and data from the public NumPyro model, and ranks the truth within
the posterior. If the engine is right, every rank is uniform.

    python experiments/calibration.py [REPLICATES]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpyro import handlers
from scipy import stats

import copulax as cx
from copulax.bayes.dirichlet import exact
from copulax.bayes.dirichlet.samplers import collapsed_chain, neal8_chain
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.bayes.hierarchical.nuts import nuts_chain
from copulax.bayes.hierarchical.quadrature import quadrature
from copulax.bayes.tables import Tables
from copulax.numerics.threads import each
from copulax.numerics.unit import gappy_logits

ROWS = 25


def from_prior(key, model, blank, **options):
    """The sites' values, and the clusters' logits."""
    trace = handlers.trace(handlers.seed(model, key)).get_trace(blank, ROWS, **options)
    sites = {name: site["value"] for name, site in trace.items()}
    return sites, list(gappy_logits(sites.pop("u")))


def replicated(ranks, key, replicates):
    found = each(jax.jit(ranks), jax.random.split(key, replicates))
    return pd.DataFrame(
        {
            name if values.ndim == 1 else f"{name}[{place}]": column
            for name, values in found.items()
            for place, column in enumerate(values.reshape(replicates, -1).T)
        }
    )


def rank(key, draws, truth):
    """Ties are broken at random, which makes the rank continuous."""
    ties = jax.random.uniform(key, jnp.shape(truth)) * (1 + jnp.sum(draws == truth, axis=0))
    return (jnp.sum(draws < truth, axis=0) + ties) / (1 + len(draws))


def hierarchical_ranks(key, families, replicates, nesting=None, draws=500):
    blank = cx.hierarchical_tables([[]] * len(families), families)

    def ranks(key):
        keys = jax.random.split(key, 3)
        truth, logits = from_prior(keys[0], cx.hierarchical_model, blank, nesting=nesting)
        tables = Tables.of(blank.kinds, logits)
        if nesting or tables.shapes:
            levels = tuple((name, tuple(labels)) for name, labels in (nesting or {}).items())
            sites = nuts_chain(keys[1], tables, draws, draws, levels).sites
        else:
            sites = quadrature(keys[1], tables, draws)._asdict()
        names = (n for n in sites if n in truth and not n.endswith(("_level", "_unit", "tau")))
        return {name: rank(keys[2], sites[name], truth[name]) for name in names}

    return replicated(ranks, key, replicates)


def discrete_rank(key, shares, truth):
    return shares.cumsum()[truth] - jax.random.uniform(key) * shares[truth]


def grouping_ranks(key, clusters, replicates, chain=None):
    blank = cx.grouping_tables([[]] * clusters)

    def ranks(key):
        keys = jax.random.split(key, 3)
        truth, logits = from_prior(keys[0], cx.grouping_model, blank)
        tables, groups = GroupingTables.of(logits), jnp.sum(1 / truth["together"].sum(axis=0))
        groups, pair = groups.round().astype(int), truth["together"][0, 1].astype(int)
        if chain:
            found = chain(keys[1], tables, 500, 100, cx.GroupingPrior())
            return {
                "groups": rank(keys[2], found.groups, groups),
                "together": rank(keys[2], found.labels[:, 0] == found.labels[:, 1], pair),
                "family": rank(keys[2], found.family[:, 0], truth["family"][0]),
                "tau": rank(keys[2], found.tau[:, :3], truth["tau"][:3]),
            }
        found, edges = exact.exact_posterior(tables), exact.signed_nodes(tables)[1]
        totals, together = found.tau_masses.cumsum(axis=1), found.co_clustering[0, 1]
        return {
            "groups": discrete_rank(keys[2], found.group_counts, groups - 1),
            "together": discrete_rank(keys[2], jnp.stack([1 - together, together]), pair),
            "family": discrete_rank(keys[2], found.family_probabilities[0], truth["family"][0]),
            "tau": jax.vmap(jnp.interp, (0, None, 0))(truth["tau"], edges[1:], totals)[:3],
        }

    return replicated(ranks, key, replicates)


def uniformity(ranks):
    """For each quantity, the lesser p-value of tests of the ranks' location and of their spread."""
    tests = [stats.kstest(each, "uniform", axis=0).pvalue for each in (ranks, abs(2 * ranks - 1))]
    return pd.Series(np.minimum(2 * np.minimum(*tests), 1), ranks.columns)


def main(replicates):
    key, regions = jax.random.key(2020), {"region": [0, 0, 0, 1, 1, 1]}
    mixed = ["clayton", "gumbel", "gaussian", "frank", "joe_90"]
    checks = {
        "quadrature": lambda: hierarchical_ranks(key, mixed, replicates),
        "shapes": lambda: hierarchical_ranks(key, ["bb1", "student", "bb7"] * 2, replicates // 4),
        "level": lambda: hierarchical_ranks(key, mixed[:3] * 2, replicates // 4, regions),
        "exact": lambda: grouping_ranks(key, 8, replicates),
        "collapsed": lambda: grouping_ranks(key, 20, replicates // 4, collapsed_chain),
        "neal8": lambda: grouping_ranks(key, 20, replicates // 4, neal8_chain),
    }
    for name, check in checks.items():
        ranks = check()
        least, covered = uniformity(ranks).min(), (abs(ranks - 0.5) < 0.475).to_numpy().mean()
        count = ranks.shape[1]
        verdict = f"least p {least:.3f}, times their number {least * count:.2f}"
        print(f"{name}: {len(ranks)} replicates, {count} quantities; {verdict}", end="")
        print(f"; 95% intervals cover {covered:.3f}", flush=True)


if __name__ == "__main__":
    cx.enable_x64()
    main(int(sys.argv[1]) if sys.argv[1:] else 1200)
