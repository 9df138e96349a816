import pickle

import chex
import jax
import numpy as np
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import copulax as cx
from copulax.vines import engine, rows
from tests import peer

POINT = np.array([0.2, 0.5, 0.7])
MATRIX = [[2, 3, 3], [3, 2, 0], [1, 0, 0]]


def random_pairs(rng, count):
    def one():
        rotation = int(rng.choice([0, 90, 180, 270]))
        return [
            cx.pair("independence"),
            cx.pair("gaussian", rng.uniform(-0.6, 0.6)),
            cx.pair("clayton", rng.uniform(0.3, 1.2), rotation),
            cx.pair("tawn", (*rng.uniform(0.3, 0.9, 2), rng.uniform(1.3, 2)), rotation),
        ]

    pairs = [one()[index % 4] for index in range(count)]
    return [pairs[index] for index in rng.permutation(count)]


@pytest.mark.parametrize("trees", [5, 2])
@pytest.mark.parametrize("seed", range(4))
def test_random_vines_match_vinecopulib(seed, trees):
    rng, structure = np.random.default_rng(seed), pv.RVineStructure.sample(6, seeds=[seed])
    structure.truncate(trees)
    pairs = random_pairs(rng, sum(range(6 - trees, 6)))
    ours = cx.Vine.from_pairs(cx.Structure.from_matrix(structure.matrix), pairs)
    theirs, u = peer.vinecop(structure, pairs), rng.uniform(0.15, 0.85, (40, 6))
    assert_allclose(ours.log_prob(u), np.log(theirs.pdf(u)), atol=1e-8)
    assert_allclose(ours.rosenblatt(u), theirs.rosenblatt(u), atol=1e-9)
    assert_allclose(ours.inverse_rosenblatt(u), theirs.inverse_rosenblatt(u), atol=1e-7)


@pytest.mark.thorough
def test_scores_and_gradients_equal_automatic_derivatives_of_the_sweep():
    rng = np.random.default_rng(0)
    vine = cx.Vine.from_pairs(cx.Structure.dvine(5), random_pairs(rng, 10))
    args = vine.params, rng.uniform(size=(7, 5))

    def swept(params, u):
        logits = jax.scipy.special.logit(u.T)
        return engine.sweep(vine.with_params(params), logits).log_probs.sum(axis=0)

    by_params, by_points = jax.jit(jax.jacfwd(swept, (0, 1)))(*args)
    assert_allclose(vine.scores(args[1]), by_params, atol=1e-10)
    gradients = jax.grad(lambda p, u: vine.with_params(p).log_prob(u).sum(), (0, 1))(*args)
    chex.assert_trees_all_close(gradients, (by_params.sum(0), by_points.sum(0)), atol=1e-9)


def test_known_values():
    pairs = [cx.pair("clayton", 2, 90), cx.pair("student", (0.5, 4)), cx.pair("tawn", (0.4, 1, 3))]
    vine = cx.Vine.from_pairs(cx.Structure.from_matrix(MATRIX), [pairs[:2], pairs[2:]])
    assert_allclose(vine.log_prob(POINT), -0.6055000405, atol=1e-10)
    assert_allclose(vine.rosenblatt(POINT), [0.0384080023, 0.3692175465, 0.7], atol=1e-10)
    assert_array_equal(pickle.loads(pickle.dumps(vine)).log_prob(POINT), vine.log_prob(POINT))

    cut = cx.Vine.from_pairs(cx.Structure.from_matrix([[2, 3, 3], [0, 2, 0], [1, 0, 0]]), pairs[:2])
    assert_allclose(cut.log_prob(POINT), 0.20768379, atol=1e-8)
    assert_allclose(cut.inverse_rosenblatt([0.17910867, 0.36921755, 0.7]), POINT, atol=1e-7)


def test_gradient_with_rotated_families():
    pairs = [cx.pair("clayton", 2, 90), cx.pair("gaussian", 0.5), cx.pair("gumbel", 1.5, 270)]
    vine = cx.Vine.from_pairs(cx.Structure.from_matrix(MATRIX), pairs)
    assert_allclose(vine.scores(POINT), [-0.07380512, 0.56604497, 0.45936453], atol=1e-8)


def test_no_trees_is_independence():
    vine = cx.Vine.from_pairs(cx.Structure.cvine(3, trees=0), [])
    assert vine.log_prob(POINT) == 0 and vine.scores(POINT).shape == (0,)
    assert_allclose(vine.inverse_rosenblatt(POINT), POINT)


def test_densities_are_added_as_logs():
    vine = cx.Vine.from_pairs(cx.Structure.dvine(6, trees=1), [cx.pair("gaussian", 0.95)] * 5)
    assert_allclose(vine.log_prob([0.001, 0.999] * 3), -901.386134825, rtol=1e-11)


def test_a_gaussian_vine_is_the_normal_law_even_where_conditional_values_underflow():
    vine = cx.Vine.from_pairs(
        cx.Structure.cvine(3), [cx.pair("gaussian", r) for r in (0.99, 0.98, 0.5)]
    )
    last = 0.99 * 0.98 + 0.5 * np.sqrt((1 - 0.99**2) * (1 - 0.98**2))
    correlation = np.array([[1, 0.99, 0.98], [0.99, 1, last], [0.98, last, 1]])
    u = np.array([[1e-9, 1 - 1e-9, 1 - 1e-6], [0.999, 1e-12, 0.3]])
    z = special.ndtri(u)
    truth = stats.multivariate_normal(cov=correlation).logpdf(z) - stats.norm.logpdf(z).sum(axis=1)
    assert_allclose(vine.log_prob(u), truth, rtol=1e-11)
    # Enough draws to need several blocks of rows.
    draws = special.ndtri(np.asarray(vine.sample(jax.random.key(0), (2, 250_001)))).reshape(-1, 3)
    assert_allclose(np.corrcoef(draws.T), correlation, atol=3e-4)


def test_a_new_structure_of_the_same_size_is_not_traced_again():
    rng, u = np.random.default_rng(0), np.full((3, 5), 0.4)
    chex.clear_trace_counter()
    jitted = jax.jit(chex.assert_max_traces(lambda vine: vine.log_prob(u), 1))
    for structure in (cx.Structure.cvine(5), cx.Structure.dvine([3, 1, 4, 0, 2])):
        vine = cx.Vine.from_pairs(structure, random_pairs(rng, 10))
        chex.assert_trees_all_close(jitted(vine), vine.log_prob(u), rtol=1e-12)


def test_a_new_number_of_rows_compiles_nothing_and_jit_agrees_across_blocks(caplog, monkeypatch):
    vine = cx.Vine.from_pairs(cx.Structure.dvine(30), [cx.pair("gaussian", 0.05)] * 435)
    u = np.random.default_rng(0).uniform(size=(10_001, 30))
    monkeypatch.setattr(rows, "_WORKSPACE", 1 << 22)
    whole = np.asarray(vine.log_prob(u))
    with jax.log_compiles():
        assert_array_equal(vine.log_prob(u[:3000]), whole[:3000])
    assert "Compiling" not in caplog.text
    assert_allclose(jax.jit(vine.log_prob)(u), whole, atol=1e-11)


def test_a_vine_prints_as_a_table():
    vine = cx.Vine.from_pairs(cx.Structure.cvine(3), [cx.pair("clayton", 2, 90)] * 3)
    assert repr(vine).splitlines()[-1].split() == ["2", "1", "2", "0", "clayton", "90", "2", "-0.5"]
    assert "independent" in repr(vine.truncated(0))
    assert eval(repr(vine.structure), {"Structure": cx.Structure}).edges == vine.structure.edges


def test_the_program_does_not_grow_with_the_vine():
    def length(dimension):
        structure = cx.Structure.dvine(dimension)
        vine = cx.Vine.from_pairs(structure, [cx.pair("gumbel", 1.2)] * structure.size)
        return (
            jax.jit(cx.Vine.scores).lower(vine, np.full((10, dimension), 0.5)).as_text().count("\n")
        )

    assert length(30) == length(5)


def test_a_gap_gives_nan_in_its_own_row_only():
    vine = cx.Vine.from_pairs(cx.Structure.cvine(2), [cx.pair("gaussian", 0.5)])
    assert np.isnan(vine.log_prob([(0.1, np.nan), (0.1, 0.2)])).tolist() == [True, False]


def test_edges_of_standard_structures():
    assert [e[:2] for e in cx.Structure.dvine([2, 0, 3, 1]).edges[:3]] == [(2, 0), (0, 3), (3, 1)]
    assert cx.Structure.cvine([2, 0, 1]).edges == [(2, 0, ()), (2, 1, ()), (0, 1, (2,))]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.Structure.cvine([1, 2, 3]), "each of 0 to 2"),
        (lambda: cx.Structure.cvine(10**9), "Truncate"),
        (lambda: cx.Structure.from_trees(range(3), [[(0, 1), (0, 1)]]), "Tree 1"),
        (
            lambda: cx.Structure.from_trees(range(4), [[(0, 1), (1, 2), (2, 3)], [(0, 2), (0, 3)]]),
            "regular",
        ),
        (lambda: cx.Vine.from_pairs(cx.Structure.cvine(3), [cx.pair("joe", 2)]), "needs 3"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(cx.InputError, match=message):
        call()
