"""A vine's edges as a data frame, and as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.vines.structure import Structure

if TYPE_CHECKING:
    import pandas as pd

_PRINTED_EDGES = 120


def edge_frame(
    structure: Structure, pairs: Sequence[PairCopula], taus: Any, names: Sequence[Any] | None
) -> "pd.DataFrame":
    import pandas as pd

    names = list(range(structure.dimension) if names is None else names)
    if len(names) != structure.dimension:
        raise InputError(f"The vine has {structure.dimension} variables, but {len(names)} names.")
    rows = [
        (
            *(len(given) + 1, names[first], names[second], tuple(names[v] for v in given)),
            *(copula.family, copula.rotation, tuple(map(float, copula.params))),
        )
        for (first, second, given), copula in zip(structure.edges, pairs, strict=True)
    ]
    columns = ["tree", "first", "second", "given", "family", "rotation", "params"]
    return pd.DataFrame(rows, columns=pd.Index(columns)).assign(tau=np.asarray(taus))


def edge_text(frame: "pd.DataFrame") -> str:
    """The table, with its middle left out if it is long."""
    if frame.empty:
        return "No trees: the variables are independent."

    def given(names: tuple[Any, ...]) -> str:
        shown = names if len(names) <= 4 else (*names[:3], f"+{len(names) - 3}")
        return ", ".join(map(str, shown))

    def numbers(values: tuple[float, ...]) -> str:
        return ", ".join(f"{value:.4g}" for value in values)

    shown = frame.assign(given=frame["given"].map(given), params=frame["params"].map(numbers))
    rounded = shown.round({"tau": 3, "log_likelihood": 1})
    return rounded.to_string(index=False, float_format="{:g}".format, max_rows=_PRINTED_EDGES)
