"""The flexible regressions' speed. The mixture is set beside plain NumPyro NUTS on the same model.

python experiments/benchmark_regression.py
"""

import jax
import numpy as np
import pandas as pd
from numpyro.infer import MCMC, NUTS
from scipy import special
from timing import seconds, warm

import copulax as cx
from copulax import regression
from copulax.numerics.chains import effective_size
from copulax.numerics.threads import each

KEY, FORMULA = jax.random.key(0), "y ~ x1 + x2"


def covariates(rows):
    x = np.random.default_rng(0).uniform(-1, 1, (2, rows))
    return pd.DataFrame({"x1": x[0], "x2": x[1]}), *x


def mixture(rows):
    (frame, x1, x2), keys = covariates(rows), jax.random.split(KEY, 3)
    first = cx.margin("split-t", (x2 - 2, np.exp(0.5 * x1 - 0.7), 1.8, 5.0)).sample(keys[0])
    second = cx.margin("split-t", (2 - x2, 0.7, 0.6, 10.0)).sample(keys[1])
    return frame.assign(
        y=np.where(jax.random.bernoulli(keys[2], special.expit(2 * x1)), second, first)
    )


def pair(rows):
    frame, x, _ = covariates(rows)
    lower = special.expit(0.8 * x)
    least = np.log(2) / (np.log(2) - 2 * np.log(lower))
    u = cx.joe_clayton(lower, tau=least + (1 - least) * special.expit(0.5 * x - 1)).sample(KEY)
    a, b = cx.margin("split-t", (0.5 * x, np.exp(0.3 * x), 1.3, 6.0)).icdf(u.T)
    return frame.assign(a=a, b=b)


def rate(name, run):
    """Effective draws a second. Each chain counts alone, so that its labels do not matter."""
    cold, time = seconds(run), warm(run, repeats=3)
    sizes = sum(effective_size(chain[None]) for chain in run())
    rates = np.array([np.median(sizes), sizes.min()]) / time
    print(f"  {name:11} cold {cold:5.1f} s  warm {time:5.2f} s  ESS/s {rates.round()}", flush=True)
    return rates


def beside_numpyro(frame):
    """The peer is compiled once, and runs a chain on each core."""
    print(f"Two split-t components, {len(frame)} rows: the median and the worst coefficient")
    model = regression.Mixture(FORMULA, 2).numpyro_model(frame)

    @jax.jit
    def chain(key):
        mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()["coefficients"]

    ours = rate("fit_mixture", lambda: cx.fit_mixture(KEY, frame, FORMULA).chains[1])
    peer = rate("plain NUTS", lambda: each(chain, jax.random.split(KEY, 2)))
    print(f"  ratios {(ours / peer).round(1)}")


def main():
    for rows in (1000, 5000):
        beside_numpyro(mixture(rows))
    one, two, formulas = mixture(1000), pair(5000), ["a ~ x1", "b ~ x1"]
    fit = cx.fit_mixture(KEY, one, FORMULA)

    def copula(**options):
        return cx.fit_copula_regression(KEY, two, formulas, margins="split-t", **options)

    calls = {
        "mixture, map": lambda: cx.fit_mixture(KEY, one, FORMULA, method="map"),
        "mixture, selection": lambda: cx.fit_mixture(KEY, one, FORMULA, select=True),
        "mixture, predicted medians": lambda: fit.predict(one).icdf(0.5),
        "mixture, lpds": lambda: cx.lpds(KEY, fit),
        "spline": lambda: cx.fit_spline(KEY, one, FORMULA),
        "copula, joint": copula,
        "copula, two-stage": lambda: copula(method="two-stage"),
    }
    for name, call in calls.items():
        print(
            f"{name:28} cold {seconds(call):5.1f} s  warm {warm(call, repeats=1):5.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    cx.enable_x64()
    main()
