import jax
import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

from sklearn.utils import estimator_checks

from copulax.polya.regression.sklearn import PolyaTreeRegressor

QUICK = PolyaTreeRegressor(steps=4)


@estimator_checks.parametrize_with_checks([QUICK])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_frame_keeps_its_names_and_labels():
    estimator_checks.check_dataframe_column_names_consistency("PolyaTreeRegressor", QUICK)
    frame = pd.DataFrame({"kind": list("ab") * 50, "x": np.linspace(0, 1, 100)})
    y = 5.0 * (frame["kind"] == "a") + np.asarray(jax.random.normal(jax.random.key(0), (100,)))
    model = PolyaTreeRegressor(steps=50).fit(frame, y)
    assert model.score(frame, y) > 0.8
    assert np.array_equal(model.predict_law(frame).mean, model.predict(frame))
