"""A saved file of each kind, which every later release must open. Never write one again.

`python -m tests.stored.models` adds the files of the current format that are still missing.
"""

from pathlib import Path

import jax
import numpy as np
import pandas as pd

import copulax as cx
from copulax import polya
from copulax.io.saving import FORMAT

KEY = jax.random.key(0)
U = np.array([[0.2, 0.4, 0.3], [0.9, 0.6, 0.7]])
NEW = pd.DataFrame({"x": [0.2, 0.7], "site": ["b", "a"], "y": [0.5, 2.0], "z": [1.0, 1.5]})
LATER = NEW.assign(id="s1", year=2010, date=["2010-01-15", "2010-02-15"])
BRIEF = {"draws": 80, "chains": 2, "strict": False}


def u():
    return np.asarray(cx.multivariate("clayton", 2.0, 3).sample(KEY, 60))


def frame():
    chance = np.random.default_rng(0)
    x, first, second = chance.uniform(size=120), *chance.normal(size=(2, 120))
    table = pd.DataFrame({"x": x, "site": chance.choice(["a", "b"], 120), "name": "private"})
    return table.assign(y=3 * x + first + 4 * (chance.uniform(size=120) < x), z=x + first + second)


def longitudinal():
    cells = [
        (f"s{s}", y, f"{y}-0{m}-15") for s in range(15) for y in range(2001, 2005) for m in (1, 2)
    ]
    table = frame().join(pd.DataFrame(cells, columns=["id", "year", "date"]))
    roles = {"subject": "id", "block": "year", "time": "date", "families": ["gaussian"]}
    return cx.fit_longitudinal(table, "z ~ center(x) + site", **roles)


def clusters():
    return {"north": u()[:, :2], "south": u()[:30, 1:]}


def with_errors(fit):
    return fit.model.log_prob(U), fit.aic, fit.standard_errors


def predicted(fit):
    return fit.predict(NEW).log_prob(1.0), fit.summary().select_dtypes("number").iloc[:, 0]


# By kind: how it was made, and what is asked of it.
KINDS = {
    "pair": (
        lambda: cx.fit_pair(u()[:, :2], "gumbel", 180),
        lambda f: (f.model.cdf(U[:, :2]), f.bic),
    ),
    "vine": (lambda: cx.select_vine(u(), ["gaussian"]), with_errors),
    "multivariate": (lambda: cx.fit_multivariate(u(), "gaussian"), with_errors),
    "margin": (
        lambda: cx.fit_margin(u()[:, 0], "normal"),
        lambda fit: (fit.model.cdf(0.3), fit.standard_errors),
    ),
    "joint": (
        lambda: cx.fit_joint(pd.DataFrame(u(), columns=list("abc")), "clayton", {"a": "normal"}),
        lambda fit: (fit.model.log_prob(U), fit.estimates),
    ),
    "longitudinal": (longitudinal, lambda fit: (fit.predict(LATER), fit.summary().se)),
    "hierarchical": (
        lambda: cx.fit_hierarchical(KEY, clusters(), "gaussian", draws=80),
        lambda post: (post.summary()["mean"], post.copula("south").tau),
    ),
    "grouping": (
        lambda: cx.group_copulas(KEY, clusters(), ["gaussian"]),
        lambda post: (post.co_clustering, post.summary()["mean"]),
    ),
    "tree": (lambda: polya.posterior_tree(u()[:, 0], 0, 1, levels=4), lambda t: (t.cdf(U),)),
    "density": (lambda: polya.fit_density(KEY, u()[:, 0]), lambda d: (d.log_prob(U),)),
    "run": (
        lambda: polya.sample(KEY, lambda x: -(x**2), -5.0, 5.0, method="ptmc", evaluations=256),
        lambda run: (run.weights @ run.points**2,),
    ),
    "regression": (
        lambda: polya.regress(KEY, frame()[["x", "site"]], frame().y, steps=5),
        predicted,
    ),
    "windows": (
        lambda: polya.regress(KEY, frame()[["x"]], frame().y, method="thesis", eta=0.3),
        lambda fit: (fit.predict(NEW).mean,),
    ),
    "mixture": (
        lambda: cx.fit_mixture(KEY, frame(), "y ~ x + C(site, Sum)", preset="me", **BRIEF),
        predicted,
    ),
    "spline": (
        lambda: cx.fit_spline(KEY, frame(), "z ~ x", additive=2, starts=1, **BRIEF),
        predicted,
    ),
    "copula-regression": (
        lambda: cx.fit_copula_regression(
            KEY, frame(), ["y ~ spline(x)", "z ~ poly(x, 2)"], "gaussian", margins="normal", **BRIEF
        ),
        lambda fit: (fit.log_prob(NEW), fit.coefficients),
    ),
}


def answers(kind, model):
    return np.concatenate([np.ravel(np.asarray(each, float)) for each in KINDS[kind][1](model)])


if __name__ == "__main__":
    cx.enable_x64()
    folder = Path(__file__).with_name(f"models-format-{FORMAT}")
    folder.mkdir(exist_ok=True)
    for kind, (make, _) in KINDS.items():
        if not (folder / f"{kind}.cx").exists():
            np.savetxt(folder / f"{kind}.txt", answers(kind, model := make()))
            cx.save(model, folder / f"{kind}.cx")
