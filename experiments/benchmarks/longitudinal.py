"""Vine regression with the families of Table 2.2: 22 parameters, and 16 responses a subject."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pyvinecopulib as pv
from scipy import optimize, special

import copulax as cx
from benchmarks import CORES, Case, case
from benchmarks.copulas import bicop

FAMILIES = ["clayton", "gumbel", "gaussian", "frank", "gaussian", "frank"]
THETA = [3.5, 2.8, 0.8, 6.5, 0.7, 4.5]
LIMITS = {"clayton": (0.01, 28), "gumbel": (1, 50), "gaussian": (-0.99, 0.99), "frank": (0.01, 35)}
ROLES = {"formula": "y ~ x + k", "subject": "i", "block": "k", "time": "t"}
GIVEN = dict(zip([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)], FAMILIES, strict=True))
PEER = "pyvinecopulib under L-BFGS-B"


def peer_vine(theta):
    # Its columns run from the last time to the first; these families are exchangeable.
    pairs = [bicop(family, [value]) for family, value in zip(FAMILIES, theta, strict=True)]
    trees = [pairs[:3][::-1], pairs[3:5][::-1], pairs[5:]]
    return pv.Vinecop.from_structure(structure=pv.CVineStructure([4, 3, 2, 1]), pair_copulas=trees)


def peer_fit(y, x, threads=CORES):
    """The composite likelihood from the two-stage start, without standard errors."""

    def standardise(table):
        return (y - np.einsum("rtc,tc->rt", x, table[:, :3])) / table[:, 3]

    def objective(params):
        table = params[:16].reshape(4, 4)
        z = standardise(table)
        margins = -0.5 * np.sum(z * z + np.log(2 * np.pi * table[:, 3] ** 2))
        u = np.asfortranarray(special.ndtr(z))
        return -margins - peer_vine(params[16:]).loglik(u, num_threads=threads)

    fits = [np.linalg.lstsq(x[:, t], y[:, t]) for t in range(4)]
    table = np.array([[*fit[0], np.sqrt(fit[1][0] / len(y))] for fit in fits])
    start = peer_vine(THETA)
    start.fit(special.ndtr(standardise(table)))
    theta = [value.item() for tree in start.parameters for value in tree[::-1]]
    bounds = ([(None, None)] * 3 + [(0.01, None)]) * 4 + [LIMITS[name] for name in FAMILIES]
    return optimize.minimize(objective, [*table.ravel(), *theta], method="L-BFGS-B", bounds=bounds)


def panel(subjects):
    """Responses (rows, 4), designs (rows, 4, 3), and the same as a long frame."""
    i, k, t = np.indices((subjects, 4, 4)).reshape(3, -1, 4)
    x = np.stack([np.ones(i.shape), np.random.default_rng(7).uniform(0, 5, i.shape), k + 1], -1)
    y = x @ [1, 2, 3] + t + 2 * special.ndtri(peer_vine(THETA).sample(len(i), seeds=[7]))
    columns = {"y": y, "x": x[..., 1], "i": i, "k": k + 1, "t": t}
    return y, x, pd.DataFrame({name: own.ravel() for name, own in columns.items()})


@case("fit", 50, 500, PEER)
def fit_longitudinal(subjects):
    y, x, frame = panel(subjects)
    pairs = list(map(cx.pair, FAMILIES, THETA))
    model = cx.VineRegression(
        cx.Margins.of(np.zeros((4, 3))), cx.Vine.from_pairs(cx.Structure.cvine(4), pairs)
    )
    arrays = y.reshape(subjects, 4, 4), x.reshape(subjects, 4, 4, 3)
    pure = jax.jit(lambda y, x: cx.fit_composite(model, cx.Panel.balanced(y, x)))
    ours = partial(cx.fit_longitudinal, frame, **ROLES, copulas=GIVEN, cluster="subject")
    return Case(ours, partial(peer_fit, y, x), partial(pure, *arrays))


@case("fit", 50, 500, f"{PEER}, with the families given")
def select_longitudinal(subjects):
    y, x, frame = panel(subjects)
    config = "".join(f'{name} = "{value}"\n' for name, value in ROLES.items())
    ours = partial(cx.fit_longitudinal, frame, **ROLES)
    return Case(
        ours, partial(peer_fit, y, x), config=(f'kind = "longitudinal-analysis"\n{config}', frame)
    )


@case("fit", 50, 500)
def fit_full_likelihood(subjects):
    options = {"copulas": GIVEN, "cluster": "subject", "likelihood": "full"}
    return Case(partial(cx.fit_longitudinal, panel(subjects)[2], **ROLES, **options))


@case("prediction", 6, 500)
def predict_longitudinal(subjects):
    fit = cx.fit_longitudinal(panel(100)[2], **ROLES, copulas=GIVEN, cluster="subject")
    return Case(partial(fit.predict, panel(subjects)[2]))
