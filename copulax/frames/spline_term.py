"""The formula term `spline(x)` or `spline(x1, x2)`."""

from typing import Any

import numpy as np
from formulaic.utils.stateful_transforms import stateful_transform

from copulax.errors import check_choice
from copulax.numerics.splines import BASES, cluster_knots, quantile_knots, spline_basis

MAX_KNOTS = 100


@stateful_transform
def spline(
    *columns: Any, knots: int | None = None, basis: str = "thin-plate", _state: Any = None
) -> dict[int, np.ndarray]:
    """The covariates, and then their curves from the broadest to the finest.

    The raw basis functions are nearly collinear. These span the same space but are uncorrelated,
    so that one prior suits them all and selection can drop the fine ones.
    """
    x = np.array(columns, float)
    if not np.isfinite(x).all():
        raise ValueError("a spline's covariates must be finite")
    if not _state:
        _state.update(_knots(x, knots))
    check_choice("basis", basis, BASES)
    x = (x - _state["centre"]) / _state["unit"]
    lines = np.vstack([np.ones(x.shape[1]), x])
    curves = spline_basis(x, _state["surface"], _state["additive"], basis)
    if "trend" not in _state:
        _state["trend"] = np.linalg.lstsq(lines.T, curves.T)[0].T
        turns, sizes, _ = np.linalg.svd(curves - _state["trend"] @ lines, full_matrices=False)
        _state["turns"] = turns[:, sizes > 1e-7 * np.linalg.norm(curves)].T
    return dict(enumerate([*x, *(_state["turns"] @ (curves - _state["trend"] @ lines))]))


def _knots(x: np.ndarray, count: int | None) -> dict[str, np.ndarray]:
    count = (4 if len(x) == 1 else 10) if count is None else count
    if not (isinstance(count, int) and 1 <= count <= MAX_KNOTS):
        raise ValueError(f"a spline takes 1 to {MAX_KNOTS} knots, not {count}")
    centre, unit = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
    if np.ptp(x, axis=1).min() == 0:
        raise ValueError("a spline's covariate is constant")
    x, alone = (x - centre) / unit, len(x) == 1
    surface, additive = cluster_knots(x, count * (not alone)), quantile_knots(x, count * alone)
    return {"centre": centre, "unit": unit, "surface": surface, "additive": additive}
