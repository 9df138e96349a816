"""Likelihood tables against the densities themselves, and the reading of clustered data."""

import jax
import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose
from scipy import special, stats

import copulax as cx
from copulax.bayes.clusters import Clusters
from copulax.bayes.kinds import Kind
from copulax.bayes.tables import params_at
from copulax.copulas.families import FAMILIES

SIZES = [0, 1, 33, 200]


def peer(kind, params):
    family = getattr(pv.BicopFamily, kind.family)
    return pv.Bicop(family, kind.rotation, np.array(params, float)[:, None])


@pytest.mark.parametrize("name", ["gumbel_90", "frank", "student", "bb7_180"])
def test_a_table_gives_the_peers_likelihood_and_tau(name):
    kind = Kind.of(name)
    z = np.array([0.02, 0.3, 0.6, 0.9]) * (-1 if name in ("gumbel_90", "frank") else 1)
    shapes = (np.array([0.5, -1.0, 1.0, 0.2]),) * kind.shapes
    copulas = [peer(kind, own) for own in np.transpose(params_at(kind, z, shapes))]
    clusters = [c.sample(200, seeds=[1])[:n] for c, n in zip(copulas, SIZES, strict=True)]
    truth = [c.loglik(u) if len(u) else 0 for c, u in zip(copulas, clusters, strict=True)]
    tables = cx.hierarchical_tables(clusters, name)
    assert_allclose(jax.jit(tables.log_likelihood)(z, shapes), truth, atol=1e-4)
    assert_allclose([c.tau for c in copulas], np.tanh(z), atol=1e-6)


@pytest.mark.parametrize("family", ["bb1", "bb6", "bb8", "tawn2", "tawn"])
def test_shapes_leave_tau_alone(family):
    generator, kind = np.random.default_rng(0), Kind(family, 270)
    tau, shapes = -generator.uniform(0.001, 0.98, 200), generator.normal(0, 3, (2, 200))
    params = kind.params(np.arctanh(tau), shapes)
    assert_allclose(cx.pair(family, params, 270).tau, tau, atol=1e-8)
    assert len(params) == len(FAMILIES[family].parameters)


def test_a_multivariate_table_integrates_gaps_out():
    matrix = 1.2 * np.eye(4) - 0.2
    x = stats.multivariate_normal(cov=matrix).rvs(40, random_state=0)
    x[:10, 0], x[10, 1:] = np.nan, np.nan
    truth = sum(
        stats.multivariate_normal(cov=matrix[np.ix_(seen, seen)]).logpdf(row[seen])
        - stats.norm.logpdf(row[seen]).sum()
        for row, seen in zip(x, ~np.isnan(x), strict=True)
    )
    tables = cx.hierarchical_tables([special.ndtr(x)], "gaussian")
    z = np.arctanh([2 / np.pi * np.arcsin(-0.2)])
    assert_allclose(tables.log_likelihood(z), truth, atol=1e-6)


def test_a_data_frame_gives_the_clusters_of_a_list():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.random((60, 2)), columns=["a", "b"])
    frame = frame.assign(site=np.tile([10, 2, 7], 20), region=np.tile(list("xyx"), 20))
    data = Clusters.read(frame.assign(who=np.arange(60) // 2), "site", None, "who", None, "region")
    assert list(data.labels) == [2, 7, 10] and data.nesting == {"region": ["y", "x", "x"]}
    assert_allclose(special.expit(data.logits[0]), frame[["a", "b"]][1::3])
    assert (
        "share subjects" in data.caveat and Clusters.read(frame, ["region", "site"]).caveat is None
    )

    again = data.resampled(generator)
    assert set(np.bincount(np.concatenate(again.subjects)) % 2) == {0}

    ranked = Clusters.read(frame.assign(a=frame.a * 9), "site", ["a", "b"], margins={"b": "normal"})
    a, b = frame.a[1::3], frame.b[1::3]
    expected = np.column_stack([a.rank() / 21, stats.norm.cdf(b, b.mean(), b.std(ddof=0))])
    assert_allclose(special.expit(ranked.logits[0]), expected, atol=1e-5)


GOOD = np.random.default_rng(0).random((30, 2))
OPPOSED = np.column_stack([GOOD[:, 0], 1 - GOOD @ [0.8, 0.2]])
FRAME = pd.DataFrame(GOOD).assign(cluster=np.arange(30) % 2, region=np.arange(30) % 3)


@pytest.mark.parametrize(
    ("clusters", "options", "message"),
    [
        ({"north": GOOD, "south": 2 * GOOD}, {}, "'south', column 0: .* between 0 and 1"),
        ([GOOD, [[0.5, 1.0]]], {}, "Cluster 1, column 1"),
        ([GOOD, GOOD.T], {}, r"Cluster 1 has shape \(2, 30\)"),
        (GOOD, {}, r"Cluster 0 has shape \(2,\)"),
        ([GOOD, GOOD * [1, 0] + 1e-9], {}, "Cluster 1, column 1: It is constant"),
        ([GOOD, GOOD[:3]], {"margins": "ranks"}, "Cluster 1, .* needs 10 values"),
        ([GOOD, GOOD - 0.5], {"margins": "gama"}, "Did you mean 'gamma'"),
        ([GOOD, OPPOSED], {}, "Cluster 1 has negative dependence .* 'clayton_90'"),
        ([], {}, "1 to 5000 clusters"),
        ([GOOD], {"family": ["frank", "joe"]}, "1 clusters, but 2 families"),
        ({"a": GOOD, "b": GOOD}, {"family": {"a": "frank"}}, "'b' has no family"),
        ([GOOD], {"family": "clayton_45"}, "rotation"),
        ([GOOD], {"family": "bb1", "method": "quadrature"}, 'need method="nuts"'),
        ([GOOD], {"prior": cx.HierarchicalPrior(delta=0)}, "positive numbers"),
        ([GOOD], {"draws": 10**9}, "fewer draws"),
        (FRAME, {"cluster": "clustre"}, "Did you mean 'cluster'"),
        (FRAME, {"nesting": "region"}, "Cluster 0 lies in more than one 'region'"),
        (FRAME.assign(cluster=np.nan), {}, "'cluster' has a gap in row 0"),
    ],
)
def test_mistakes_name_their_cluster(clusters, options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_hierarchical(jax.random.key(0), clusters, **{"family": "clayton"} | options)
