"""Damaged JSON, for the loaders."""

import copy

from hypothesis import strategies as st

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@st.composite
def mutated(draw, record):
    """A JSON value with one part, at any depth, replaced or removed."""

    def places(node):
        keys = (
            node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        )
        return [place for key in keys for place in [(node, key), *places(node[key])]]

    record = copy.deepcopy(record)
    every = places(record)
    parent, key = every[draw(st.integers(0, len(every) - 1))]
    if draw(st.integers(0, 3)):
        parent[key] = draw(JSON_VALUES | st.sampled_from([0, -1, 2, 10**400, 1e308, "Tawn", []]))
    else:
        del parent[key]
    return record
