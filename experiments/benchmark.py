"""Time copulax beside pyvinecopulib, in one process.

    python experiments/benchmark.py

Cold is the first call, compiling included. Warm is the median of later calls. Both libraries are
given NumPy arrays, each in the memory order that it prefers.
"""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pyvinecopulib as pv
from scipy import optimize, special, stats
from timing import compare, seconds, warm

import copulax as cx
from copulax.studies import catalogue
from copulax.studies.config import load_config

cx.enable_x64()

PARAMS = {
    "gaussian": [0.6],
    "student": [0.6, 4.5],
    "clayton": [2.0],
    "gumbel": [2.0],
    "frank": [5.0],
    "joe": [2.0],
    "bb1": [0.8, 1.5],
    "bb6": [1.4, 1.5],
    "bb7": [1.8, 1.2],
    "bb8": [3.0, 0.8],
    "tawn": [0.5, 0.9, 3.0],
}


def bicop(family, params):
    return pv.Bicop(getattr(pv.BicopFamily, family), parameters=np.array(params, float)[:, None])


def kernels(points=300_000):
    u = np.random.default_rng(0).uniform(size=(points, 2))
    by_column, rows = np.asfortranarray(u), []
    for family, params in PARAMS.items():
        ours, theirs = cx.pair(family, params), bicop(family, params)
        for name, peer in {"log_prob": "pdf", "hfunc1": "hfunc1", "hinv1": "hinv1"}.items():
            method = getattr(ours, name)
            cold, each = seconds(method, u), warm(method, u)
            ratio = warm(getattr(theirs, peer), by_column, repeats=3) / each
            seconds(method, u[:100])
            small = warm(method, u[:100], repeats=99)
            rows.append((family, name, ratio, each / points * 1e9, cold, small * 1e6))
    columns = ["family", "method", "ratio", "ns a point", "cold s", "µs for 100"]
    table = pd.DataFrame(rows, columns=columns)
    print(table.pivot_table(index="family", columns="method", sort=False).round(1).to_string())
    print(table.groupby("method").ratio.agg([stats.gmean, "min"]).round(1))
    print(f"All: geometric mean {stats.gmean(table.ratio):.1f}x, least {table.ratio.min():.1f}x\n")


def fitting():
    controls = pv.FitControlsBicop(family_set=pv.families.parametric, preselect_families=False)
    for rows in (200, 20_000):
        u = bicop("bb1", PARAMS["bb1"]).sample(rows, seeds=[1])
        compare(
            f"fit_pair, bb1, n = {rows}",
            partial(cx.fit_pair, u, "bb1"),
            partial(bicop("bb1", [1, 2]).fit, u),
        )
        compare(
            f"select_pair, n = {rows}",
            partial(cx.select_pair, u),
            partial(pv.Bicop.from_data, u, controls=controls),
        )


def peer_fit(model, panel):
    """The composite likelihood by pyvinecopulib under L-BFGS-B, from the two-stage start."""
    y, x = np.asarray(panel.y), np.asarray(panel.x)
    families = [copula.family for copula in model.vine.pairs]
    structure = pv.CVineStructure([4, 3, 2, 1])

    def vine(theta):
        # Its columns run from the last time to the first; these families are exchangeable.
        pairs = [bicop(family, [value]) for family, value in zip(families, theta, strict=True)]
        trees = [pairs[:3][::-1], pairs[3:5][::-1], pairs[5:]]
        return pv.Vinecop.from_structure(structure=structure, pair_copulas=trees)

    def standardise(table):
        return (y - np.einsum("rtc,tc->rt", x, table[:, :3])) / table[:, 3]

    def objective(params):
        table = params[:16].reshape(4, 4)
        z = standardise(table)
        margins = -0.5 * np.sum(z * z + np.log(2 * np.pi * table[:, 3] ** 2))
        return -margins - vine(params[16:]).loglik(np.asfortranarray(special.ndtr(z)))

    fits = [np.linalg.lstsq(x[:, t], y[:, t]) for t in range(4)]
    table = np.array([[*fit[0], np.sqrt(fit[1][0] / len(y))] for fit in fits])
    start = vine(model.vine.params)
    start.fit(special.ndtr(standardise(table)))
    theta = [value.item() for tree in start.parameters for value in tree[::-1]]
    limits = {
        "clayton": (0.01, 28),
        "gumbel": (1, 50),
        "gaussian": (-0.99, 0.99),
        "frank": (0.01, 35),
    }
    bounds = ([(None, None)] * 3 + [(0.01, None)]) * 4 + [limits[family] for family in families]
    return optimize.minimize(objective, [*table.ravel(), *theta], method="L-BFGS-B", bounds=bounds)


def long_frame(panel):
    rows, times = panel.y.shape
    columns = {"y": panel.y.ravel(), "x": panel.x[..., 1].ravel(), "t": np.tile(range(times), rows)}
    return pd.DataFrame(
        columns | {"i": panel.subject.repeat(times), "k": panel.block.repeat(times)}
    )


def composite():
    design = load_config(catalogue.locate("table-2-2"))
    model, study = design.model(), design.study()
    panels = [jax.device_get(study.simulate(jax.random.key(seed))) for seed in range(5)]
    peer = np.median([seconds(peer_fit, model, panel) for panel in panels])
    gain = cx.fit_composite(model, panels[0]).log_likelihood + peer_fit(model, panels[0]).fun
    print(f"Peer's composite fit: {peer:.2f} s. Our log-likelihood is higher by {gain:.1e}.")

    jax.clear_caches()
    roles = {"formula": "y ~ x + k", "subject": "i", "block": "k", "time": "t"}
    pairs = zip(model.vine.structure.edges, model.vine.pairs, strict=True)
    given = roles | {"copulas": {edge[:2]: copula.family for edge, copula in pairs}}
    frames = [long_frame(panel) for panel in panels]
    calls = {
        "jit(fit_composite)": (
            jax.jit(lambda p: cx.fit_composite(model, p, standard_errors=False)),
            panels,
        ),
        "jit(fit_composite), standard errors": (
            jax.jit(lambda p: cx.fit_composite(model, p)),
            panels,
        ),
        "fit_composite": (lambda p: cx.fit_composite(model, p, standard_errors=False), panels),
        "fit_composite, standard errors": (lambda p: cx.fit_composite(model, p), panels),
        "fit_longitudinal": (
            lambda f: cx.fit_longitudinal(f, **given, standard_errors=False),
            frames,
        ),
        "fit_longitudinal, standard errors": (lambda f: cx.fit_longitudinal(f, **given), frames),
        "fit_longitudinal, and selection": (lambda f: cx.fit_longitudinal(f, **roles), frames),
    }
    for name, (call, inputs) in calls.items():
        jax.clear_caches()
        cold, each = seconds(call, inputs[0]), np.median([warm(call, i, repeats=3) for i in inputs])
        print(f"{name:38} cold {cold:5.1f} s   warm {each * 1e3:6.1f} ms   {peer / each:5.0f}x")


if __name__ == "__main__":
    print(
        f"JAX {jax.__version__} on {jax.devices()[0].device_kind}; pyvinecopulib {pv.__version__}\n"
    )
    kernels()
    fitting()
    composite()
