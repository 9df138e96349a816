import itertools

import jax
import numpy as np
import pytest
import pyvinecopulib as pv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import copulax as cx

KEY = jax.random.key(0)
CORRELATION = np.array(
    [[1, 0.7, -0.4, 0.3], [0.7, 1, -0.6, 0.5], [-0.4, -0.6, 1, -0.1], [0.3, 0.5, -0.1, 1]]
)


def partial_correlation(edge):
    kept = [edge.first, edge.second, *edge.given]
    precision = np.linalg.inv(CORRELATION[np.ix_(kept, kept)])
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


PATH = cx.Structure.dvine(4)
VINE = cx.Vine.from_pairs(PATH, [cx.pair("gaussian", partial_correlation(e)) for e in PATH.edges])


@pytest.mark.parametrize("values", [{2: 0.999}, {1: 0.2, 2: 0.9}, {3: 1e-8, 1: 0.5, 2: 0.7}])
def test_conditional_draws_follow_the_normal_law(values):
    known, rest = list(values), [v for v in range(4) if v not in values]
    slopes = np.linalg.solve(CORRELATION[np.ix_(known, known)], CORRELATION[known])
    draws = np.asarray(VINE.sample(KEY, 1 << 14, given=values, quasi=True))
    assert np.all(draws[:, known] == list(values.values()))
    scores = special.ndtri(draws[:, rest])
    assert_allclose(scores.mean(0), special.ndtri(draws[0, known]) @ slopes[:, rest], atol=1e-3)
    covariance = (CORRELATION - CORRELATION[:, known] @ slopes)[np.ix_(rest, rest)]
    assert_allclose(np.cov(scores.T), covariance.squeeze(), atol=3e-3)


def test_given_values_broadcast_and_respect_the_order_of_arguments():
    copula = cx.pair("tawn1", (0.5, 3), 90)
    vine = cx.Vine.from_pairs(cx.Structure.cvine(2), [copula])
    draws = vine.sample(KEY, 4000, given={1: np.array([0.1, 0.9])})
    assert draws.shape == (4000, 2, 2)
    assert stats.kstest(np.ravel(copula.hfunc2(draws)), "uniform").pvalue > 0.001


def test_the_known_conditional_median():
    vine = cx.Vine.from_pairs(cx.Structure.cvine(2), [cx.pair("gaussian", 0.6)])
    draws = jax.jit(lambda key: vine.sample(key, 1 << 14, given={1: 0.9}, quasi=True))(KEY)
    assert_allclose(np.median(draws[:, 0]), 0.779032845388, atol=1e-4)


@given(st.integers(2, 6), st.integers(0, 5), st.integers(0, 999))
def test_exactly_the_sub_vines_can_be_conditioned_on(size, trees, seed):
    matrix = pv.RVineStructure.sample(size, seeds=[seed]).matrix
    structure = cx.Structure.from_matrix(matrix).truncated(trees)
    assert structure.completed().edges[: structure.size] == structure.edges
    for count in range(1, size + 1):
        for first in itertools.combinations(range(size), count):
            within = sum(edge.members <= set(first) for edge in structure.edges)
            if within == sum(max(count - 1 - tree, 0) for tree in range(structure.trees)):
                reordered = structure.starting_with(first)
                assert reordered.edges == structure.edges
                assert set(reordered.order[:count]) == set(first)
            else:
                with pytest.raises(cx.InputError, match="cannot be conditioned"):
                    structure.starting_with(first)


@pytest.mark.parametrize(
    ("values", "message"),
    [({0: 0.5, 3: 0.5}, "select_vine"), ({4: 0.5}, "Unknown variable 4"), ({0: 1.5}, "0, 1")],
)
def test_impossible_conditions_are_named(values, message):
    with pytest.raises(cx.InputError, match=message):
        VINE.sample(KEY, 5, given=values)


def test_keys_decide_the_draws():
    assert_array_equal(VINE.sample(KEY, 3), VINE.sample(KEY, 3))
    batch = jax.vmap(VINE.sample)(jax.random.split(KEY, 3))
    assert len(np.unique(batch)) == 12
    assert_allclose(batch[1], VINE.sample(jax.random.split(KEY, 3)[1]))


def test_the_cdf_is_the_normal_laws_with_exact_margins():
    u = np.random.default_rng(0).uniform(0.3, 1, (2, 5, 4))
    truth = stats.multivariate_normal(cov=CORRELATION, seed=0).cdf(special.ndtri(u))
    assert_allclose(VINE.cdf(u), truth, atol=1e-3)
    edges = VINE.cdf([[1, 0.3, 1, 1], [0.4, 0, 0.5, 0.5], [0.4, np.nan, 1, 1]])
    assert_allclose(edges, [0.3, 0, np.nan], rtol=1e-15)
