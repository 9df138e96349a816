"""Time the multivariate copulas beside statsmodels, in one process.

    python experiments/benchmark_multivariate.py

Cold is the first call, compiling included. Warm is the median of later calls. statsmodels has no
Joe copula, no Archimedean density beyond four dimensions, and no maximum likelihood: its side of a
fit is SciPy's optimiser on its density.
"""

from functools import partial

import jax
import numpy as np
import pandas as pd
from scipy import optimize
from statsmodels.distributions.copula import api as sm
from timing import seconds, warm

import copulax as cx

cx.enable_x64()

ARCHIMEDEAN = {"clayton": sm.ClaytonCopula, "gumbel": sm.GumbelCopula, "frank": sm.FrankCopula}
CASES = [(family, 4) for family in ARCHIMEDEAN] + [
    (family, d) for family in ("gaussian", "student") for d in (4, 50)
]


def exchangeable(rho, d):
    return np.where(np.eye(d), 1, rho)


def peer(family, params, d):
    if family in ARCHIMEDEAN:
        return ARCHIMEDEAN[family](params[0], k_dim=d)
    kind = sm.GaussianCopula if family == "gaussian" else sm.StudentTCopula
    return kind(exchangeable(params[0], d), *params[1:], k_dim=d)


def peer_fit(u, family, start):
    bounds = np.outer(start, (0.7, 1.5))  # Its density underflows further out.

    def loss(params):
        return -peer(family, params, u.shape[1]).logpdf(u).sum()

    return optimize.minimize(loss, start, bounds=bounds, method="L-BFGS-B").x


def main(points=100_000, rows=2000):
    key, table = jax.random.key(0), []
    for family, d in CASES:
        params = (3.0,) if family in ARCHIMEDEAN else (0.5, 5.0)[: 1 + (family == "student")]
        matrix = params if family in ARCHIMEDEAN else (exchangeable(params[0], d), *params[1:])
        ours, theirs = cx.multivariate(family, matrix, d), peer(family, params, d)
        u = theirs.rvs(points)
        np.testing.assert_allclose(ours.log_prob(u[:9]), theirs.logpdf(u[:9]), rtol=1e-6)
        tasks = {
            "log_prob": (partial(ours.log_prob, u), partial(theirs.logpdf, u)),
            "sample": (partial(ours.sample, key, points), partial(theirs.rvs, points)),
            "fit": (
                partial(cx.fit_multivariate, u[:rows], family, "exchangeable"),
                partial(peer_fit, u[:rows], family, 0.9 * np.array(params)),
            ),
        }
        for task, (own, other) in tasks.items():
            cold, each = seconds(own), warm(own, repeats=7)
            table.append((family, d, task, cold, each * 1e3, warm(other, repeats=3) / each))
        own, other = tasks["fit"]
        np.testing.assert_allclose(own().estimates, other(), rtol=1e-2)
    columns = ["family", "d", "task", "cold s", "warm ms", "ratio"]
    print(pd.DataFrame(table, columns=columns).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
