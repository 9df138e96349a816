"""Panels with known truth, simulated with NumPy alone."""

import numpy as np
import pandas as pd

ROLES = {"subject": "subject", "block": "block", "time": "time"}


def autoregressive(times, rho):
    return rho ** np.abs(np.subtract.outer(range(times), range(times)))


def gaussian_panel(seed, subjects, blocks, correlation, shared=0.0):
    """y = time + 2 x + 0.1 block + error, a share of whose variance is common to a block."""
    rng, times = np.random.default_rng(seed), len(correlation)
    own, common = (
        rng.multivariate_normal(np.zeros(times), correlation, (count, blocks))
        for count in (subjects, 1)
    )
    index = pd.MultiIndex.from_product(
        [range(subjects), range(blocks), range(1, times + 1)], names=ROLES
    )
    frame = index.to_frame(index=False).assign(x=rng.normal(size=len(index)))
    errors = (np.sqrt(1 - shared) * own + np.sqrt(shared) * common).ravel()
    return frame.assign(y=frame.time + 2 * frame.x + 0.1 * frame.block + errors)
