import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import copulax as cx
from copulax.copulas.families import FAMILIES
from tests import peer

GRID = np.arange(1, 51) / 51
TRUTH = cx.pair("bb1", (0.6, 1.4), 180)
U = np.asarray(peer.bicop(TRUTH).sample(120, seeds=[1]))


@pytest.mark.parametrize("family", list(FAMILIES)[1:])
def test_fit_is_at_least_as_good_as_vinecopulibs_and_flags_near_duplicates(family):
    fit = cx.fit_pair(U, family)
    theirs = peer.bicop(fit.model)
    assert_allclose(fit.log_likelihood, theirs.loglik(U), atol=1e-4)
    if family not in ("tawn1", "tawn2"):  # It has only the three-parameter Tawn.
        theirs.fit(U)
        assert fit.log_likelihood >= theirs.loglik() - 1e-4

    twins = np.column_stack([GRID, GRID[[*range(20), 21, 20, *range(22, 50)]]])
    with pytest.warns(match="Columns 0 and 1"):
        fit = cx.fit_pair(twins, family)
    assert np.isfinite(fit.log_likelihood)
    assert fit.at_bound.any() or family == "gaussian"  # Its bound is nearer still.
    for value, parameter in zip(fit.model.params, FAMILIES[family].parameters, strict=True):
        assert parameter.bounds[0] <= value <= parameter.bounds[1]


@pytest.mark.thorough
def test_batched_fits_equal_single_fits_and_standard_errors_are_calibrated():
    data = TRUTH.sample(jax.random.key(0), (400, 500))
    batch = jax.vmap(lambda u: cx.maximum_likelihood(u, "bb1", 180))(data)
    fits = [cx.fit_pair(u, "bb1", 180) for u in data[:20]]
    assert np.all(batch.status == cx.Status.CONVERGED)
    assert_allclose(batch.params[:20], [fit.model.params for fit in fits], rtol=1e-5)
    # A standard deviation from 400 replicates has a relative error of 3.5%.
    assert_allclose(
        np.mean([fit.standard_errors for fit in fits], 0), batch.params.std(0), rtol=0.12
    )


def test_a_weight_of_two_repeats_a_row_and_a_gap_removes_it():
    weights, holed = np.where(np.arange(120) < 8, 2, 1), U.copy()
    holed[100:110, 0] = holed[110:, 1] = np.nan
    fit, plain = (
        cx.fit_pair(holed, "bb1", weights=weights),
        cx.fit_pair(np.vstack([U[:100], U[:8]]), "bb1"),
    )
    assert fit.size == 108
    assert_allclose(
        fit.summary()[["estimate", "se"]], plain.summary()[["estimate", "se"]], rtol=1e-5
    )
    assert_allclose(fit.bic, plain.bic)


def test_selection_is_the_minimum_over_separate_fits():
    names = ["gaussian", "clayton", "gumbel", "bb1"]
    fits = [
        cx.fit_pair(U, name, rotation) for name in names for rotation in FAMILIES[name].rotations
    ]
    for criterion in ("aic", "bic"):
        chosen = cx.select_pair(U, names, criterion=criterion)
        assert_allclose(getattr(chosen, criterion), min(getattr(fit, criterion) for fit in fits))
    assert cx.select_pair(U).aic <= min(fit.aic for fit in fits) + 1e-8


@pytest.mark.thorough
def test_a_strongly_asymmetric_tawn_is_found():
    truth = cx.pair("tawn2", (0.15, 4), 90)
    u = truth.sample(jax.random.key(0), 1000)
    fit = cx.select_pair(u, ["tawn1", "tawn2"])
    assert (fit.model.family, fit.model.rotation) == ("tawn2", 90)
    assert fit.log_likelihood >= truth.log_prob(u).sum()


def test_the_wrong_sign_of_dependence_gives_a_flagged_boundary():
    with pytest.warns(match="determine"):
        fit = cx.fit_pair(np.column_stack([GRID, 1 - GRID]), "clayton")
    assert fit.converged and fit.summary().at_bound.all() and fit.model.params[0] == 0
    assert abs(fit.log_likelihood) < 1e-10


def test_a_slightly_different_size_compiles_nothing(caplog):
    cx.fit_pair(U, "frank")
    with jax.log_compiles():
        cx.fit_pair(U[:111], "frank")
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    ("u", "options", "message"),
    [
        (U[:20], {"weights": np.ones(10)}, "20 rows"),
        (U, {"weights": -np.ones(120)}, "row 0 has -1"),
        (np.column_stack([GRID, np.full(50, 0.5)]), {}, "Column 1 of u is constant"),
        (U[:2], {}, "at least 4"),
        (U * 3, {}, "ranks"),
        (U, {"criterion": "aicc"}, "Did you mean 'aic'"),
        (U, {"families": []}, "at least one"),
    ],
)
def test_mistakes_are_named(u, options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.select_pair(u, **options)
