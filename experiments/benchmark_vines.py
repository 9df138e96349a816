"""Time vines beside pyvinecopulib, with both libraries on all cores.

    python experiments/benchmark_vines.py [selection] [evaluation] [fitting]

The DAX returns are read from the folder in COPULAX_DATA, and skipped without it. Each selection
starts with nothing compiled.
"""

import itertools
import os
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pyvinecopulib as pv
from timing import compare

import copulax as cx
from copulax.copulas.families import FAMILIES
from copulax.vines.selection import compile_search

cx.enable_x64()

THREADS = os.cpu_count()
KEY = jax.random.key(0)
STRONG = {
    "gaussian": 0.6,
    "student": (0.6, 4.5),
    "clayton": 2.0,
    "gumbel": 2.0,
    "frank": 5.0,
    "joe": 2.0,
    "bb1": (0.8, 1.5),
    "bb6": (1.4, 1.5),
    "bb7": (1.8, 1.2),
    "bb8": (3.0, 0.8),
    "tawn": (0.5, 0.9, 3.0),
}


def random_vine(dimension, families=STRONG):
    """Every family in turn, with dependence that fades tree by tree, and the peer's copy."""
    structure = cx.Structure.from_matrix(pv.RVineStructure.sample(dimension, seeds=[1]).matrix)

    def faded(family, edge):
        definition = FAMILIES[family].parameters
        ends = [parameter.independent_at for parameter in definition]
        values = zip(np.atleast_1d(STRONG[family]), ends, strict=True)
        depth = 1 + len(edge.given)
        return cx.pair(family, [v if end is None else end + (v - end) / depth for v, end in values])

    vine = cx.Vine.from_pairs(
        structure, list(map(faded, itertools.cycle(families), structure.edges))
    )
    return vine, pv.Vinecop.from_json(vine.to_vinecopulib())


def selection():
    samples = {
        f"d = {d}, n = {n}": random_vine(d)[1].sample(n, seeds=[1])
        for d, n in [(5, 200), (10, 50_000), (50, 2000)]
    }
    if "COPULAX_DATA" in os.environ:
        path = Path(os.environ["COPULAX_DATA"], "daxreturns", "daxreturns.csv")
        samples = {"DAX": np.asfortranarray(pd.read_csv(path))} | samples
    controls = pv.FitControlsVinecop(family_set=pv.families.parametric, num_threads=THREADS)
    for name, u in samples.items():
        jax.clear_caches()
        compile_search.cache_clear()
        ours, theirs = [], []
        compare(
            f"select_vine, {name}",
            lambda u=u, fits=ours: fits.append(cx.select_vine(u)),
            lambda u=u, fits=theirs: fits.append(pv.Vinecop.from_data(u, controls=controls)),
            repeats=3 if u.size < 50_000 else 1,
        )
        print(f"    AIC {ours[0].aic:.1f}; the peer's {theirs[0].aic():.1f}")


def evaluation(dimension=15, rows=100_000):
    for label, families in {"11 families": STRONG, "Gaussian": ["gaussian"]}.items():
        vine, peer = random_vine(dimension, families)
        u = peer.sample(rows, seeds=[1], num_threads=THREADS)
        density = partial(peer.pdf, u, num_threads=THREADS)
        draw = partial(peer.sample, rows, num_threads=THREADS)
        compare(f"log_prob, {label}", partial(vine.log_prob, u), density)
        compare("    jitted", partial(jax.jit(vine.log_prob), u), density)
        compare(f"sample, {label}", partial(vine.sample, KEY, rows), draw)
        compare("    jitted", partial(jax.jit(partial(vine.sample, shape=rows)), KEY), draw)
        compare(
            f"cdf at 100 points, {label}",
            partial(vine.cdf, u[:100], 10_000),
            partial(peer.cdf, u[:100], 10_000, num_threads=THREADS),
        )


def fitting(dimension=10, rows=2000):
    vine, peer = random_vine(dimension, list(STRONG)[:6])
    u = peer.sample(rows, seeds=[1])
    refit = partial(peer.fit, u, pv.FitControlsVinecop(num_threads=THREADS))
    compare("fit_vine, sequential", partial(cx.fit_vine, u, vine), refit)
    compare(
        "    with standard errors",
        lambda: cx.fit_vine(u, vine).covariance,
        lambda: (refit(), peer.hessian(u, num_threads=THREADS), peer.scores_cov(u)),
    )
    compare("fit_vine, joint (peer: sequential)", partial(cx.fit_vine, u, vine, "joint"), refit)


if __name__ == "__main__":
    print(f"JAX {jax.__version__}, pyvinecopulib {pv.__version__}, {THREADS} cores\n")
    parts = {part.__name__: part for part in (selection, evaluation, fitting)}
    for name in sys.argv[1:] or parts:
        parts[name]()
