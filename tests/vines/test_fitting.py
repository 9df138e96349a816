import pickle

import jax
import numpy as np
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose
from scipy import optimize

import copulax as cx

PAIRS = [cx.pair("clayton", 2, 90), cx.pair("gaussian", 0.7), cx.pair("clayton", 1.5, 180)]
TRUTH = cx.Vine.from_pairs(cx.Structure.from_matrix([[2, 3, 3], [3, 2, 0], [1, 0, 0]]), PAIRS)
PEER = pv.Vinecop.from_json(TRUTH.to_vinecopulib())
DATA = np.asarray(PEER.sample(400 * 500, seeds=[0])).reshape(400, 500, 3)
U = DATA[0]


def test_the_sequential_fit_is_vinecopulibs():
    theirs = pv.Vinecop.from_json(TRUTH.to_vinecopulib())
    theirs.fit(U)
    fit = cx.fit_vine(U, TRUTH.with_params(np.full(3, 0.1)))
    assert_allclose(fit.model.params, cx.Vine.from_vinecopulib(theirs.to_json()).params, rtol=1e-4)
    assert_allclose(fit.log_likelihood, theirs.loglik(), rtol=1e-6)

    selected = cx.select_vine(U, ["gaussian", "clayton"], structure=TRUTH.structure)
    copy = pickle.loads(pickle.dumps(selected))
    assert_allclose(np.ravel(copy.summary(True).se.tolist()), fit.standard_errors, rtol=1e-4)


def test_the_joint_fit_maximises_vinecopulibs_likelihood():
    def loss(params):
        return -pv.Vinecop.from_json(TRUTH.with_params(params).to_vinecopulib()).loglik(U)

    best = optimize.minimize(loss, TRUTH.params, method="Nelder-Mead", tol=1e-7)
    fit = cx.fit_vine(U, TRUTH, "joint")
    assert_allclose(fit.model.params, best.x, rtol=1e-5)
    assert_allclose(fit.log_likelihood, -best.fun)


@pytest.mark.parametrize("method", ["sequential", "joint"])
@pytest.mark.thorough
def test_batched_fits_equal_single_fits_and_have_calibrated_errors_despite_gaps(method):
    data = DATA.copy()
    data[:, :100, 0] = np.nan
    batch = jax.vmap(lambda u: cx.estimate_vine(u, TRUTH, method))(data)
    assert np.all(batch.status == cx.Status.CONVERGED)
    # From 400 replicates, a standard deviation has a relative error of 3.5%.
    assert_allclose(batch.standard_errors.mean(0), batch.params.std(0), rtol=0.11)
    assert np.all(abs(batch.params.mean(0) - TRUTH.params) < 0.3 * batch.params.std(0))
    for index in range(3):
        fit = cx.fit_vine(data[index], TRUTH, method)
        assert_allclose(fit.model.params, batch.params[index], rtol=1e-5)
        assert_allclose(fit.standard_errors, batch.standard_errors[index], rtol=1e-3)
    assert fit.edge_sizes.tolist() == [400, 500, 400]


@pytest.mark.parametrize("method", ["sequential", "joint"])
def test_a_weight_of_two_repeats_a_row(method):
    counts = 1 + (np.arange(400) < 100)
    weighted = cx.fit_vine(U[:400], TRUTH, method, weights=counts)
    repeated = cx.fit_vine(np.repeat(U[:400], counts, axis=0), TRUTH, method)
    assert_allclose(weighted.model.params, repeated.model.params, rtol=1e-5)
    assert_allclose(weighted.covariance, repeated.covariance, rtol=1e-3)


def test_an_estimate_on_a_bound_has_no_standard_error():
    fit = cx.fit_vine(np.column_stack([1 - U[:, 0], U[:, 1:]]), TRUTH)
    assert fit.model.params[0] == 0 and np.isnan(fit.standard_errors[0])
    assert fit.standard_errors[1] > 0


def test_an_edge_without_rows_is_named():
    holed = U.copy()
    holed[:250, 0] = holed[250:, 2] = np.nan
    with pytest.raises(cx.InputError, match=r"columns \[0, 1, 2\] have 0 in common"):
        cx.fit_vine(holed, TRUTH)


def test_vuongs_test_prefers_the_truth_and_charges_for_parameters():
    cut = TRUTH.truncated(1)
    gains = np.log(PEER.pdf(U) / pv.Vinecop.from_json(cut.to_vinecopulib()).pdf(U))
    for correction, charge in {None: 0, "aic": 1, "bic": np.log(500) / 2}.items():
        test = cx.vuong_test(cut, TRUTH, U, correction)
        assert_allclose(test.statistic, (charge - gains.sum()) / (500**0.5 * gains.std(ddof=1)))
        assert test.p_value < 1e-6
    assert cx.vuong_test(TRUTH, TRUTH, U) == (0, 1)


@pytest.mark.parametrize("statistic", ["cramer-von-mises", "anderson-darling"])
def test_goodness_of_fit_holds_its_level_on_tied_data_and_has_power(statistic):
    def p_value(index, u, replicates):
        return cx.goodness_of_fit(jax.random.key(index), TRUTH, u, statistic, replicates).p_value

    # With 9 replicates a p-value is uniform on 0.1, ..., 1; the mean of 100 has an error of 0.03.
    tied = np.ceil(DATA[:100, :128] * 40) / 41
    assert abs(np.mean([p_value(k, u, 9) for k, u in enumerate(tied)]) - 0.55) < 0.09
    assert p_value(0, 1 - U[:128] * [1, 1, -1] - [0, 0, 1], 99) <= 0.02
