"""Data from known regressions, drawn with NumPy alone where it can be."""

import numpy as np
import pandas as pd
from scipy import special, stats


def split_t_rows(chance, loc, scale, skew, df):
    size = np.abs(chance.standard_t(df, len(loc)))
    return loc + scale * np.where(chance.random(len(loc)) < 1 / (1 + skew), -size, skew * size)


def split_t_density(y, loc, scale, skew, df):
    z = (y - loc) / np.where(y < loc, scale, scale * skew)
    return 2 / ((1 + skew) * scale) * stats.t.pdf(z, df)


def experts(frame):
    """The second component's weight, and both components' parameters."""
    x1, x2 = frame.x1.to_numpy(), frame.x2.to_numpy()
    return special.expit(2 * x1), (x2 - 2, np.exp(0.5 * x1 - 0.7), 1.8, 5), (2 - x2, 0.7, 0.6, 10)


def mixture(rows, seed):
    chance = np.random.default_rng(seed)
    frame = pd.DataFrame(chance.uniform(-1, 1, (rows, 2)), columns=["x1", "x2"])
    weight, *params = experts(frame)
    first, second = (split_t_rows(chance, *own) for own in params)
    return frame.assign(y=np.where(chance.random(rows) < weight, second, first))


def wavy(frame):
    x1, x2 = frame.x1.to_numpy(), frame.x2.to_numpy()
    return 1.9 * (1.35 + np.exp(x1 - x2) * np.sin(13 * (x1 - 0.6) ** 2) * np.sin(7 * x2))


def surface(rows, seed):
    chance = np.random.default_rng(seed)
    frame = pd.DataFrame(chance.random((rows, 2)), columns=["x1", "x2"])
    return frame.assign(y=wavy(frame) + 0.25 * chance.normal(size=rows))
