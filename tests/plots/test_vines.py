import io
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import copulax as cx
from copulax.plots.tree_layout import tidy_layout


def joined(figure):
    """The label of each line, by the texts of the nodes at its ends."""
    axes = figure.axes[0]
    nodes = {text.get_position(): text.get_text() for text in axes.texts if text.get_bbox_patch()}
    found = {}
    for line in axes.lines:
        points = line.get_xydata()
        near = [t for t in axes.texts if np.allclose(t.get_position(), points[-2], 0, 0.05)]
        ends = frozenset(nodes[tuple(point)] for point in points[[0, -1]])
        found[ends] = [text.get_text() for text in near]
    return found


def test_lines_join_the_right_nodes_under_the_right_labels(vine):
    figure = cx.plot_trees(SimpleNamespace(model=vine, names=("a", "b", "c", "d")))
    assert joined(figure) == {
        frozenset(["c", "a"]): ["clayton", "τ = 0.50"],
        frozenset(["a", "d"]): ["clayton 90°", "τ = −0.75"],
        frozenset(["d", "b"]): ["clayton 180°", "τ = 0.20"],
        frozenset(["c, a", "a, d"]): ["clayton 270°", "τ = −0.60"],
        frozenset(["a, d", "d, b"]): ["clayton", "τ = 0.33"],
        frozenset(["c, d\n| a", "a, b\n| d"]): ["clayton", "τ = 0.11"],
    }


def test_trees_and_labels_can_be_chosen(vine):
    assert len(joined(cx.plot_trees(vine, 2))) == 5
    assert list(joined(cx.plot_trees(vine, [3], labels="params")).values()) == [["0.25", ""]]


@pytest.mark.parametrize("shape", [cx.Structure.cvine, cx.Structure.dvine])
def test_no_texts_overlap_or_leave_the_figure(shape):
    vine = cx.Vine.from_pairs(shape(7), [cx.pair("clayton", 1.25, 270)] * 21)
    names = [r"$\oops_$", "W" * 90, "_x", "", "price in US$", "é", "two\nlines"]
    figure = cx.plot_trees(vine, names=names, labels=["family", "params", "tau"])
    figure.savefig(io.BytesIO())
    shown = [text for text in figure.axes[0].texts if text.get_text()]
    boxes = [(text.get_bbox_patch() or text).get_window_extent() for text in shown]
    assert not [(a, b) for a, b in itertools.combinations(boxes, 2) if a.overlaps(b)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30))
def test_no_edges_of_a_layout_cross(choices):
    edges = [(choice % node, node) for node, choice in enumerate(choices, 1)]
    places = tidy_layout(edges)
    assert len(set(places.values())) == len(edges) + 1
    lines = [sorted(places[node] for node in edge) for edge in edges]
    assert all(child.depth == parent.depth + 1 for parent, child in lines)
    for (a, b), (c, d) in itertools.combinations(lines, 2):
        assert a.depth != c.depth or (
            (a.row - c.row) * (b.row - d.row) >= 0 and abs(b.row - d.row) >= 1
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trees": [4]}, "Unknown tree 4"),
        ({"trees": 0}, "no tree to draw"),
        ({"labels": "famly"}, "Did you mean 'family'"),
        ({"names": ["a"]}, "4 variables, but 1 names"),
    ],
)
def test_a_mistake_is_named(vine, options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.plot_trees(vine, **options)


def test_a_large_vine_is_refused():
    vine = cx.Vine.from_pairs(cx.Structure.cvine(40), [cx.pair("independence")] * 780)
    with pytest.raises(cx.InputError, match="Lower `trees`"):
        cx.plot_trees(vine)
    with pytest.raises(cx.InputError, match="room for 30 variables"):
        cx.plot_contours(vine)


def test_a_joint_fit_is_labelled_by_its_variables(vine):
    joint = SimpleNamespace(copula=vine, names=("a", "b", "c", "d"))
    figure = cx.plot_trees(SimpleNamespace(model=joint, names=("theta",) * 6), 1)
    assert set().union(*joined(figure)) == set(joint.names)
