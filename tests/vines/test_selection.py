import jax
import numpy as np
import pyvinecopulib as pv
from numpy.testing import assert_allclose

import copulax as cx

NAMES = ["independence", "gaussian", "clayton", "gumbel", "frank"]
PEER_STRUCTURE = pv.DVineStructure([2, 1, 3])
STRUCTURE = cx.Structure.from_matrix(PEER_STRUCTURE.matrix)
TRUTH = cx.Vine.from_pairs(
    STRUCTURE, [cx.pair("clayton", 3, 90), cx.pair("gumbel", 2, 180), cx.pair("frank", -5)]
)
U = np.asarray(TRUTH.sample(jax.random.key(0), 1000))


def test_selection_agrees_with_vinecopulib():
    families = [pv.BicopFamily.indep, *(getattr(pv.BicopFamily, name) for name in NAMES[1:])]
    controls = pv.FitControlsVinecop(
        family_set=families, selection_criterion="aic", preselect_families=False
    )
    theirs = pv.Vinecop.from_data(U, structure=PEER_STRUCTURE, controls=controls)
    ours = cx.select_families(U, STRUCTURE, NAMES)
    assert ours.summary()[["family", "rotation"]].equals(TRUTH.summary()[["family", "rotation"]])
    assert_allclose(ours.params, [p.item() for tree in theirs.parameters for p in tree], rtol=1e-4)


def test_a_gap_affects_only_the_edges_that_involve_it():
    holed = U.copy()
    holed[:100, 2] = np.nan
    whole, gappy, complete = (
        cx.select_families(u, STRUCTURE, NAMES).params for u in (U, holed, U[100:])
    )
    assert_allclose(gappy[:2], [whole[0], complete[1]], rtol=1e-5)


def test_weights_repeat_rows():
    weighted = cx.select_families(U[:900], STRUCTURE, NAMES, weights=1 + (np.arange(900) < 100))
    repeated = cx.select_families(np.vstack([U[:900], U[:100]]), STRUCTURE, NAMES)
    assert_allclose(weighted.params, repeated.params, rtol=1e-5)
