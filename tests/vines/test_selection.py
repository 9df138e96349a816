import itertools

import jax
import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import copulax as cx
from copulax.copulas.concordance import MEASURES, independence_p_value
from copulax.vines.spanning import SHAPES

NAMES = ["independence", "gaussian", "clayton", "gumbel", "frank"]
FIRST = [cx.pair("clayton", 3, 90), cx.pair("gumbel", 2, 180), cx.pair("gaussian", 0.8)]
FIRST += [cx.pair("frank", -7), cx.pair("gumbel", 1.8)]
SECOND = [cx.pair("frank", 2), cx.pair("gaussian", -0.3), *[cx.pair("clayton", 0.5, 180)] * 2]
PEER_STRUCTURE = pv.RVineStructure.sample(6, seeds=[3])
TRUTH = cx.Vine.from_pairs(
    cx.Structure.from_matrix(PEER_STRUCTURE.matrix).truncated(2), [FIRST, SECOND]
)
U = np.asarray(pv.Vinecop.from_json(TRUTH.to_vinecopulib()).sample(1000, seeds=[0]))


def peer(**options):
    families = [pv.BicopFamily.indep, *(getattr(pv.BicopFamily, name) for name in NAMES[1:])]
    controls = pv.FitControlsVinecop(family_set=families, preselect_families=False, **options)
    return pv.Vinecop.from_data(U, controls=controls)


def edge_sets(structure):
    return {(frozenset(edge[:2]), edge.given) for edge in structure.edges}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"trees": 3}, {"trunc_lvl": 3}),
        ({"criterion": "bic", "trees": 2}, {"selection_criterion": "bic", "trunc_lvl": 2}),
        ({"criterion": "mbicv", "trees": 4}, {"selection_criterion": "mbicv", "trunc_lvl": 4}),
        ({"threshold": 0.2, "trees": 3}, {"threshold": 0.2, "trunc_lvl": 3}),
        ({"measure": "rho", "trees": 2}, {"tree_criterion": "rho", "trunc_lvl": 2}),
    ],
)
def test_selection_agrees_with_vinecopulib(ours, theirs):
    fit, other = cx.select_vine(U, NAMES, **ours), peer(**theirs)
    assert edge_sets(fit.model.structure) == edge_sets(cx.Structure.from_matrix(other.matrix))
    # It tries only the rotations of tau's sign, so on a weak edge ours can be the better.
    criterion = ours.get("criterion", "aic")
    assert getattr(fit, criterion) <= getattr(other, criterion)() + 1e-3
    exported = pv.Vinecop.from_json(fit.model.to_vinecopulib())
    for name in ("aic", "bic", "mbicv"):
        assert_allclose(getattr(fit, name), getattr(exported, name)(U), rtol=1e-8)


def test_a_given_structure_is_kept_and_its_families_are_found():
    vine = cx.select_families(U, TRUTH.structure, NAMES, criterion="bic")
    assert vine.structure.edges == TRUTH.structure.edges
    assert [(c.family, c.rotation) for c in vine.pairs[:5]] == [
        (c.family, c.rotation) for c in FIRST
    ]


def test_each_edge_has_the_lowest_criterion_of_any_separate_fit():
    for row in cx.select_vine(U, NAMES, trees=1).summary().itertuples():
        best = cx.select_pair(U[:, [row.first, row.second]], NAMES)
        assert_allclose(row.log_likelihood, best.log_likelihood, atol=1e-6)


def test_truncation_and_threshold_are_chosen_by_mbicv():
    options = {"structure": cx.Structure.from_matrix(PEER_STRUCTURE.matrix), "criterion": "mbicv"}
    cut = cx.select_vine(U, NAMES, trees="auto", **options)
    assert cut.model.structure.trees == 2
    sparse = cx.select_vine(U, NAMES, threshold="auto", **options)
    grid = [sparse.threshold, 0, 0.02, 0.05, 0.1, 0.3]
    scores = [cx.select_vine(U, NAMES, threshold=value, **options).mbicv for value in grid]
    assert sparse.threshold > 0 and sparse.mbicv == scores[0] == min(scores)

    noise = np.random.default_rng(0).uniform(size=U.shape)
    empty = cx.select_vine(noise, NAMES, criterion="mbicv", trees="auto", prior=0.01)
    assert empty.model.structure.trees == 0 and empty.aic == 0 and empty.summary(True).empty


def test_the_pretest_is_kendalls_and_spares_the_edges_that_it_passes():
    tau, p_value = stats.kendalltau(*np.random.default_rng(0).normal(size=(2, 200)))
    assert_allclose(independence_p_value(tau, 200), p_value)
    level = independence_p_value(0.33, 1000)  # Between the taus of the two trees.
    fit = cx.select_vine(U, NAMES[1:], structure=TRUTH.structure, independence_level=level)
    assert (fit.summary().family == "independence").tolist() == [False] * 5 + [True] * 4


def test_c_and_d_vines_have_their_shape_and_start_from_the_strongest_tree():
    taus = pd.DataFrame(U).corr("kendall").abs().to_numpy()
    star = cx.select_vine(U, NAMES, structure="cvine").model.structure.edges_by_tree
    roots = [set.intersection(*({*edge[:2]} for edge in tree)) for tree in star]
    assert all(roots) and roots[0] == {taus.sum(axis=0).argmax()}

    path = cx.select_vine(U, NAMES, structure="dvine").model.structure
    best = max(itertools.permutations(range(6)), key=lambda p: taus[p[1:], p[:-1]].sum())
    assert edge_sets(path) == edge_sets(cx.Structure.dvine(best))


@given(st.integers(2, 9), st.integers(0, 999))
def test_spanning_trees_are_as_strong_as_scipys(size, seed):
    from scipy.sparse.csgraph import minimum_spanning_tree

    upper = np.triu(np.random.default_rng(seed).integers(1, 5, (size, size)), 1)
    strengths = np.where(np.eye(size), -np.inf, upper + upper.T)
    totals = {name: sum(strengths[link] for link in f(strengths)) for name, f in SHAPES.items()}
    assert max(totals.values()) == totals["rvine"] == -minimum_spanning_tree(-upper).sum()


@pytest.mark.parametrize("structure", SHAPES)
def test_a_vine_can_be_selected_to_condition_on_any_columns(structure):
    frame = pd.DataFrame(U, columns=list("abcdef"))
    for columns in itertools.combinations(range(6), 3):
        wanted = frame.columns[list(columns)]
        fit = cx.select_vine(frame, NAMES, structure=structure, given=wanted, threshold=1)
        assert set(fit.model.structure.order[:3]) == set(columns)
    assert set(fit.summary()["first"]) <= set("abcdef")


def test_tied_strengths_give_one_structure_whatever_the_order_of_rows():
    rolled = np.vstack([np.roll(U[:160], shift, axis=1) for shift in range(6)])
    orders = [np.random.default_rng(seed).permutation(960) for seed in range(3)]
    edges = [cx.select_vine(rolled[o], NAMES, trees=1).model.structure.edges for o in orders]
    assert edges[0] == edges[1] == edges[2]


def test_a_gap_affects_only_the_edges_that_involve_it():
    holed = U.copy()
    holed[:100, 2] = np.nan
    whole, gappy, complete = (
        cx.select_vine(u, NAMES, structure=TRUTH.structure).summary() for u in (U, holed, U[100:])
    )
    involved = np.array([2 in edge.members for edge in TRUTH.structure.edges])
    assert gappy["size"].tolist() == np.where(involved, 900, 1000).tolist()
    expected = np.where(involved, complete.log_likelihood, whole.log_likelihood)
    assert_allclose(gappy.log_likelihood[:5], expected[:5], rtol=1e-9)


def test_columns_that_never_meet_are_joined_through_others():
    holed = U[:, :3].copy()
    holed[:500, 0] = holed[500:, 1] = np.nan
    last = cx.select_vine(holed, NAMES).summary().iloc[-1]
    assert (last.given, last.family, last["size"]) == ((2,), "independence", 0)


@pytest.mark.parametrize("measure", MEASURES)
def test_weights_repeat_rows(measure):
    tied, counts = np.round(U[:900], 2).clip(0.01, 0.99), 1 + (np.arange(900) < 100)
    repeated = np.repeat(tied, counts, axis=0)
    assert_allclose(
        MEASURES[measure](*tied.T[:2], counts), MEASURES[measure](*repeated.T[:2], np.ones(1000))
    )
    options = {"measure": measure, "trees": 2, "criterion": "bic"}
    fit = cx.select_vine(tied, NAMES, weights=counts, **options)
    assert_allclose(fit.bic, cx.select_vine(repeated, NAMES, **options).bic, rtol=1e-6)


@given(st.integers(20, 300), st.integers(0, 999))
def test_weighted_tau_with_ties_is_scipys_on_repeated_rows(rows, seed):
    x, y, counts = np.random.default_rng(seed).integers(1, 6, (3, rows))
    truth = stats.kendalltau(np.repeat(x, counts), np.repeat(y, counts))[0]
    assert_allclose(MEASURES["tau"](1.0 * x, 1.0 * y, 1.0 * counts), truth, atol=1e-12)


def test_identical_columns_are_named_and_give_a_valid_vine():
    with pytest.warns(match="Columns 'a' and 'again'"):
        fit = cx.select_vine(pd.DataFrame({"a": U[:, 0], "again": U[:, 0], "b": U[:, 1]}), NAMES)
    assert np.isfinite(fit.log_likelihood) and fit.model.structure.edges[0][:2] == (0, 1)


def test_a_new_dimension_compiles_no_search(caplog):
    cx.select_vine(U[:, :3], NAMES)
    with jax.log_compiles():
        cx.select_vine(U[:950, :5], NAMES)
    assert "fit_candidates" not in caplog.text and "conditionals" not in caplog.text


@pytest.mark.thorough
def test_the_dax_returns_are_fitted_as_well_as_by_vinecopulib(data_folder):
    fit = cx.select_vine(pd.read_csv(data_folder / "daxreturns" / "daxreturns.csv"))
    assert fit.converged and fit.aic < -9809 + 10


@pytest.mark.thorough
def test_tawn_leaves_its_usual_range_for_a_signal_but_not_for_noise():
    truth = cx.pair("tawn2", (0.15, 4), 90)
    u = pv.Vinecop.from_json(cx.Vine.from_pairs(cx.Structure.cvine(2), [truth]).to_vinecopulib())
    fit = cx.select_vine(u.sample(1158, seeds=[0]))
    assert_allclose(fit.model.params, truth.params, rtol=0.3)

    for copula in cx.select_vine(np.random.default_rng(0).uniform(size=(1158, 8))).model.pairs:
        if copula.family.startswith("tawn"):
            assert min(copula.params[:-1]) >= 0.3 and copula.params[-1] <= 7


@pytest.mark.parametrize(
    ("u", "options", "message"),
    [
        (U[:, 0], {}, r"shape \(n, d\)"),
        (U[:, :1], {}, "at least 2 variables"),
        (U * 2, {}, "ranks"),
        (np.full((5, 400), 0.5), {}, "Truncate"),
        (pd.DataFrame({"a": U[:, 0], "b": 0.5}), {}, "Column 'b' of u is constant"),
        (U, {"structure": "d-vine"}, "Did you mean 'dvine'"),
        (U, {"structure": cx.Structure.cvine(3)}, r"\(\.\.\., 3\)"),
        (U, {"criterion": "mbic"}, "Did you mean 'mbicv'"),
        (U, {"trees": 1.5}, "whole number"),
        (U, {"threshold": -1}, "threshold"),
        (U, {"given": [6]}, "Unknown column 6"),
        (U, {"weights": np.full(1000, 0.001)}, "sum to 1"),
    ],
)
def test_mistakes_are_named(u, options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.select_vine(u, NAMES, **options)
