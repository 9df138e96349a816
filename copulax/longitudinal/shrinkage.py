"""Empirical Bayes shrinkage of a block's C-vine towards independence."""

import numpy as np

from copulax.copulas.family import Parameter
from copulax.longitudinal.evidence import Evidence
from copulax.vines.vine import Vine

# The prior variance of Fisher's z at a lag of k times is size / k^decay, for some pair of these.
_SIZES = np.geomspace(1e-5, 10, 61)
_DECAYS = np.linspace(0, 4, 17)
# However weak its neighbours, an edge keeps what lies beyond this many standard errors.
_PROTECTED = 3.0


def retained_shares(vine: Vine, evidence: Evidence) -> np.ndarray:
    """The share of its dependence that each edge keeps; it nears 1 as information grows."""
    earlier, later = np.asarray(vine.structure.variables).T
    z = np.arctanh(np.asarray(evidence.correlation, np.float64))
    # Fisher's variance, with a degree of freedom lost to each conditioning time.
    noise = 1 / np.maximum(np.asarray(evidence.effective_size) - 3 - earlier, 0.1)

    signal = (_SIZES[:, None, None] / (later - earlier) ** _DECAYS[:, None]).reshape(-1, len(z))
    deviance = np.sum(np.log(signal + noise) + z**2 / (signal + noise), axis=1)
    signal = np.maximum(signal[np.argmin(deviance)], z**2 - _PROTECTED**2 * noise)
    return signal / (signal + noise)


def shrink(vine: Vine, shares: np.ndarray) -> Vine:
    """Move each edge's parameters to that share of their distance from independence."""
    families, params = vine.menu.families, np.asarray(vine.params)
    parameters = [p for index in vine.copulas.family for p in families[index].parameters]
    moved = map(_towards_independence, parameters, params, shares[vine.slots.edge])
    return vine.with_params(np.fromiter(moved, params.dtype))


def _towards_independence(parameter: Parameter, value: float, share: float) -> float:
    if parameter.independent_at is None:
        return value
    if parameter.ends == (-1, 1):  # A correlation, whose natural scale is Fisher's z.
        return np.tanh(share * np.arctanh(value))
    return parameter.independent_at + share * (value - parameter.independent_at)
