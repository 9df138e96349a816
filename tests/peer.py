"""Our models as pyvinecopulib's, which is an oracle at benign points."""

import numpy as np
import pyvinecopulib as pv


def bicop(copula):
    params = [float(value) for value in copula.params]
    if copula.family in ("tawn1", "tawn2"):
        params.insert(int(copula.family == "tawn1"), 1.0)
    name = {"independence": "indep", "tawn1": "tawn", "tawn2": "tawn"}.get(
        copula.family, copula.family
    )
    if not params:
        return pv.Bicop()
    return pv.Bicop(getattr(pv.BicopFamily, name), copula.rotation, np.array(params)[:, None])


def vinecop(structure, pairs):
    """A vine on one of pyvinecopulib's structures, from our pairs in its order of edges."""
    rest = iter(pairs)
    trees = [
        [bicop(next(rest)) for _ in range(structure.dim - 1 - t)]
        for t in range(structure.trunc_lvl)
    ]
    return pv.Vinecop.from_structure(structure=structure, pair_copulas=trees)
