"""The pure cores in single precision, and lowered for accelerators."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import copulax as cx
from copulax.bayes import GroupingTables, Tables, collapsed_chain, exact_posterior, quadrature

KEY = jax.random.key(0)
NOISE = np.random.default_rng(0).normal(size=(3, 200, 2))
DATA = special.ndtr(NOISE @ [[1, 0.6], [0, 0.8]])
CORES = {
    "quadrature": lambda x: quadrature(KEY, Tables.of(["gaussian"] * 3, list(x))),
    "exact": lambda x: exact_posterior(GroupingTables.of(list(x), "gaussian")),
    "collapsed": lambda x: collapsed_chain(KEY, GroupingTables.of(list(x), "gaussian")),
}


@pytest.mark.parametrize("name", CORES)
def test_a_core_lowers_for_accelerators_with_no_call_to_the_host(name):
    export = jax.export.export(jax.jit(CORES[name]), platforms=["cuda", "tpu"])
    text = export(special.logit(DATA).astype(np.float32)).mlir_module()
    assert "stablehlo.while" in text and "callback" not in text


def test_single_precision_agrees_with_double():
    def summaries(u):
        pooled, grouped = (
            cx.fit_hierarchical(KEY, u, "gaussian"),
            cx.group_copulas(KEY, u, "gaussian"),
        )
        assert pooled.tau.dtype == grouped.tau_mean.dtype == u.dtype
        return pooled.tau.mean(axis=0), grouped.tau_mean, pooled.tau.std(axis=0)

    double = summaries(DATA)
    with jax.enable_x64(False):
        single = summaries(DATA.astype(np.float32))
    assert_allclose(single, double, atol=0.1 * double[2].min())
