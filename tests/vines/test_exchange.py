import json
import pickle

import numpy as np
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose, assert_array_equal

import copulax as cx
from copulax.copulas.families import FAMILIES
from tests import peer

PARAMS = {
    **{"independence": (), "gaussian": 0.3, "student": (-0.2, 6), "clayton": 0.4, "gumbel": 1.2},
    **{"frank": -1.5, "joe": 1.2, "bb1": (0.2, 1.1), "bb6": (1.1, 1.1), "bb7": (1.1, 0.3)},
    **{"bb8": (1.5, 0.7), "tawn": (0.3, 0.6, 1.4), "tawn1": (0.4, 1.3), "tawn2": (0.4, 1.3)},
}
EVERY = [cx.pair(name, PARAMS[name], r) for name in FAMILIES for r in FAMILIES[name].rotations]
U = np.random.default_rng(0).uniform(0.1, 0.9, (20, 12))
POINT = np.array([0.2, 0.5, 0.7])
VINE_A = cx.Vine.from_pairs(
    cx.Structure.from_matrix([[2, 3, 3], [3, 2, 0], [1, 0, 0]]),
    [cx.pair("clayton", 2, 90), cx.pair("student", (0.5, 4)), cx.pair("tawn1", (0.4, 3))],
)
IN_R = (
    [[1, 0, 0], [3, 2, 0], [2, 3, 3]],
    [[0, 0, 0], [204, 0, 0], [33, 2, 0]],
    [[0, 0, 0], [3, 0, 0], [-2, 0.5, 0]],
    [[0, 0, 0], [0.4, 0, 0], [0, 4, 0]],
)


def drawn(count, pool=EVERY):
    return [pool[index % len(pool)] for index in np.random.default_rng(0).permutation(count)]


def peer_log_prob(vine, u):
    return np.log(pv.Vinecop.from_json(vine.to_vinecopulib()).pdf(u))


@pytest.mark.parametrize("trees", [0, 1, 11])
def test_vinecopulibs_vines_survive_a_round_trip(trees):
    structure = pv.RVineStructure.sample(12, seeds=[trees])
    structure.truncate(trees)
    theirs = peer.vinecop(structure, drawn(66))
    ours = cx.Vine.from_vinecopulib(theirs.to_json())
    back = pv.Vinecop.from_json(ours.to_vinecopulib())
    assert_array_equal(back.matrix, theirs.matrix)
    assert_array_equal(back.pdf(U), theirs.pdf(U))
    assert_allclose(ours.log_prob(U), np.log(theirs.pdf(U)), atol=1e-6)
    for copy in (cx.Vine.from_vinecopulib(back.to_json()), pickle.loads(pickle.dumps(ours))):
        assert_array_equal(copy.log_prob(U), ours.log_prob(U))


def test_edges_whose_arguments_run_the_other_way_are_flipped():
    pool = [copula for copula in EVERY if copula.family in ("clayton", "tawn", "tawn1", "tawn2")]
    vine = cx.Vine.from_pairs(cx.Structure.dvine([3, 1, 4, 0, 2, 6, 5]), drawn(21, pool))
    assert_allclose(vine.log_prob(U[:, :7]), peer_log_prob(vine, U[:, :7]), atol=1e-8)


def test_labels_are_written_in_natural_order():
    structure = cx.Structure.from_matrix([[1, 1, 1], [2, 2, 0], [3, 0, 0]])
    written = json.loads(cx.Vine.from_pairs(structure, EVERY[:3]).to_vinecopulib())["structure"]
    assert (written["order"], written["array"]["data"]) == ([3, 2, 1], [[3, 3], [2]])


def test_a_stored_text_loads_however_it_was_saved():
    text = """{"pair copulas": {"tree0": {"pc0": {"fam": "Joe", "rot": 90, "par": {"data": [2]}}}},
    "structure": {"array": {"d": 2, "data": [[2]], "t": 1}, "order": [2, 1]}, "extra": 0}"""
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.encode("utf-16")):
        vine = cx.Vine.from_vinecopulib(saved)
        assert vine.structure.edges == [(1, 0, ())]
        assert repr(vine.pairs[0]) == "pair('joe', (2.0,), rotation=90)"


def test_vinecopulas_arguments_run_opposite_to_vinecopulibs():
    for parts in (IN_R, [np.flip(part) for part in IN_R]):
        assert_allclose(peer_log_prob(cx.Vine.from_vinecopula(*parts), POINT[None]), -0.6055000405)
    assert_array_equal(VINE_A.to_vinecopula(), IN_R)


@pytest.mark.parametrize("trees", [0, 2, 11])
def test_vinecopulas_matrices_survive_a_round_trip(trees):
    structure = cx.Structure.from_matrix(pv.RVineStructure.sample(12, seeds=[1]).matrix)
    structure, pool = structure.truncated(trees), [c for c in EVERY if c.family != "tawn"]
    vine = cx.Vine.from_pairs(structure, drawn(structure.size, pool))
    back = cx.Vine.from_vinecopula(*vine.to_vinecopula())
    assert_allclose(peer_log_prob(back, U), peer_log_prob(vine, U), atol=1e-9)


@pytest.mark.parametrize(
    ("code", "par", "par2", "log_prob"),
    [
        (30, -6, -0.5, 0.384262539213),
        (104, 3, 0.4, -0.259452868280),
        (124, -3, 0.4, 0.612795743020),
        (214, 3, 0.4, -0.483277261847),
        (234, -3, 0.4, 0.349826447987),
    ],
)
def test_vinecopulas_codes(code, par, par2, log_prob):
    copula = cx.PairCopula.from_vinecopula(code, par, par2)
    assert_allclose(np.log(peer.bicop(copula).pdf(np.array([[0.2, 0.7]]))), log_prob)
    assert copula.to_vinecopula() == (code, par, par2)


@pytest.mark.parametrize(
    "copula",
    [
        cx.pair("clayton", 0, 90),
        cx.pair("frank", 0),
        cx.pair("frank", 3, 270),
        cx.pair("gaussian", 0.5, 90),
        cx.pair("bb1", (0, 2), 180),
        cx.pair("bb7", (2, 0)),
    ],
    ids=repr,
)
def test_limits_and_rotations_that_vinecopulib_lacks_are_written_as_their_equals(copula):
    theirs = pv.Bicop.from_json(copula.to_vinecopulib())
    assert_allclose(np.log(theirs.pdf(U[:, :2])), copula.log_prob(U[:, :2]), atol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Student"', '"TLL"', "tree0/pc1: The family TLL is not supported"),
        ('["c", "c", "c"]', '["c", "d", "c"]', "Variable 2 is discrete"),
        ('"tree1"', '"other"', "'tree1' is missing"),
        ("[0.5, 4.0]", "[1.5, 4.0]", "tree0/pc1: student: rho"),
        ("[0.5, 4.0]", '["a", 4.0]', "list of numbers"),
        ("[[2, 3], [3]]", "[[2, 7], [3]]", "from 1 to 3"),
        ('"structure"', '"other"', "'structure' is missing"),
        ("{", "", "JSON text"),
    ],
)
def test_an_unusable_part_is_named(old, new, message):
    with pytest.raises(cx.InputError, match=message):
        cx.Vine.from_vinecopulib(VINE_A.to_vinecopulib().replace(old, new))


def test_what_the_others_cannot_hold_is_named():
    def alone(copula):
        return cx.Vine.from_pairs(cx.Structure.cvine(2), [copula])

    with pytest.raises(cx.InputError, match=r"1 and 0 in tree 1: .* gumbel's theta in \[1, 50\]"):
        alone(cx.pair("gumbel", 70)).to_vinecopulib()
    with pytest.raises(cx.InputError, match="both weights below 1"):
        alone(cx.pair("tawn", (0.5, 0.5, 2))).to_vinecopula()
    with pytest.raises(cx.InputError, match=r"Entry \[3, 2\]: VineCopula's family 41"):
        cx.Vine.from_vinecopula(IN_R[0], [[0, 0, 0], [204, 0, 0], [33, 41, 0]], *IN_R[2:])
