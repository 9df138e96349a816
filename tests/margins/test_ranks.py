import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import copulax as cx

COLUMN = st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 2.0, np.nan]), min_size=1, max_size=12)


@given(COLUMN, st.sampled_from(["average", "min", "max", "first"]))
def test_ranks_are_scipys(values, ties):
    ranks = stats.rankdata(values, {"first": "ordinal"}.get(ties, ties), nan_policy="omit")
    assert_allclose(cx.pseudo_observations(values, ties), ranks / (1 + np.sum(~np.isnan(values))))


@given(COLUMN, st.integers(0, 99))
def test_weights_repeat_rows(values, seed):
    counts = np.random.default_rng(seed).integers(2, 5, len(values))
    weighted = cx.pseudo_observations(values, weights=counts)
    assert_allclose(np.repeat(weighted, counts), cx.pseudo_observations(np.repeat(values, counts)))


def test_random_ties_keep_the_order_and_add_no_dependence():
    x = np.random.default_rng(0).integers(0, 3, (2000, 2))
    u = cx.pseudo_observations(x, "random", key=jax.random.key(0))
    assert len(np.unique(u[:, 0])) == 2000 and np.all(np.diff(x[u[:, 0].argsort(), 0]) >= 0)
    assert abs(np.corrcoef(u[(x == 1).all(axis=1)].T)[0, 1]) < 0.2
    with pytest.raises(cx.InputError, match="needs a key"):
        cx.pseudo_observations(x, "random")


def test_frames_keep_their_labels_and_batches_agree():
    frame = pd.DataFrame({"a": [3, 1, 3], "b": [0.5, np.nan, 0.1]}, index=list("xyz"))
    u = cx.pseudo_observations(frame)
    assert u.loc["z"].to_dict() == {"a": 2.5 / 4, "b": 1 / 3}
    assert_allclose(jax.vmap(cx.pseudo_observations)(frame.to_numpy()[None])[0], u)
