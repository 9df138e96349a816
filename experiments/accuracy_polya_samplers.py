"""The Pólya tree samplers on four densities whose quantiles and modes are known.

    python experiments/accuracy_polya_samplers.py [accuracy] [peers] [mixtures]

accuracy  errors of the default and of Algorithm 5.1
peers     errors beside BlackJAX's tempered SMC and NumPyro's NUTS, given the same warm time
mixtures  the mass of the six label modes of the Fishery and stamp posteriors; needs COPULAX_DATA

Without arguments it runs peers. Needs the extra `benchmark`.
"""

import functools
import math
import os
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from benchmarks import timed

import copulax as cx
from copulax import polya
from copulax.studies.targets import TARGETS
from copulax.studies.targets_likelihoods import NormalMixture

cx.enable_x64()
KEYS = list(jax.random.split(jax.random.key(0), 100))
NUTS_CHAINS, SMC_MOVES = 4, 4
LEAST_SIZE = 20  # NUTS adapts no mass matrix in a shorter warm-up.


def ours(target, key, **options):
    return polya.sample(key, target.log_density, target.lower, target.upper, **options)


def tempered_smc(target, particles, key):
    """Random-walk moves shaped by the particles' covariance, and scaled by their acceptance."""
    import blackjax
    from blackjax.mcmc import random_walk

    lower, upper = np.array(target.lower, float), np.array(target.upper, float)
    inside = lambda x: jnp.where(((x > lower) & (x < upper)).all(), 0.0, -jnp.inf)  # noqa: E731

    def move(key, state, log_density, root):
        step = random_walk.normal(root)
        return random_walk.build_additive_step()(key, state, log_density, step)

    kernel = blackjax.smc.adaptive_tempered.build_kernel(
        inside,
        lambda x: target.log_density(x.clip(lower, upper)),
        move,
        random_walk.init,
        blackjax.smc.resampling.systematic,
        0.5,
    )

    def stage(carry):
        key, state, scale = carry
        key, used = jax.random.split(key)
        root = scale * jnp.linalg.cholesky(jnp.cov(state.particles.T, aweights=state.weights))
        state, info = kernel(used, state, SMC_MOVES, {"root": root[None]})
        return key, state, scale * jnp.exp(2 * (info.update_info.acceptance_rate.mean() - 0.3))

    key, start_key = jax.random.split(key)
    start = jax.random.uniform(start_key, (particles, 2), minval=lower, maxval=upper)
    carry = key, blackjax.smc.tempered.init(start), 1.0
    state = jax.lax.while_loop(lambda carry: carry[1].tempering_param < 1, stage, carry)[1]
    return state.particles, state.weights


def nuts(target, warm_up, key):
    """Chains from uniform starts, with a dense mass matrix and two draws for each warm-up step."""
    from numpyro import distributions
    from numpyro.infer import NUTS

    box = distributions.Uniform(jnp.array(target.lower, float), jnp.array(target.upper, float))
    to_box = distributions.biject_to(box.support)

    def potential(free):
        point = to_box(free)
        return -target.log_density(point) - to_box.log_abs_det_jacobian(free, point).sum()

    def chain(key):
        kernel, (key, start_key) = (
            NUTS(potential_fn=potential, dense_mass=True),
            jax.random.split(key),
        )

        def step(state, _):
            state = kernel.sample(state, (), {})
            return state, state.z

        start = kernel.init(key, warm_up, to_box.inv(box.sample(start_key)))
        return to_box(jax.lax.scan(step, start, length=3 * warm_up)[1][warm_up:])

    points = jax.lax.map(chain, jax.random.split(key, NUTS_CHAINS)).reshape(-1, 2)
    return points, jnp.full(len(points), 1 / len(points))


def mean_seconds(function, keys):
    function(keys[0])
    return np.mean([timed(functools.partial(function, key))[0] for key in keys])


def calibrated(peer, target, size, allowed):
    """The compiled peer and its size, once it takes the allowed time or a little more."""
    for attempt in range(10):
        function = jax.jit(functools.partial(peer, target, size))
        share = mean_seconds(function, KEYS[:20]) / allowed
        if share >= 1 and (share < 1.3 or size == LEAST_SIZE or attempt >= 3):
            return function, size
        size = max(math.ceil(1.15 * size / share), LEAST_SIZE)
    raise RuntimeError("The times are too noisy to match. Use a quiet machine.")


def errors(target, samples):
    score = jax.jit(target.errors)
    return np.mean([score(*sample) for sample in samples], 0)


def show(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def cell(target, values, digits=".2g"):
    return " / ".join(format(value, digits) for value in values[target.modes == 1 :])


def accuracy():
    methods = {
        "Default": {},
        "`always_adapt=True`": {"always_adapt": True},
        "Algorithm 5.1": {"method": "ptmc"},
        "Algorithm 5.1, raw weights, φ = 1": {
            "method": "ptmc",
            "raw_weights": True,
            "concentration": 1.0,
        },
    }
    rows, facts = [[name] for name in methods], [["log Z"], ["Evaluations"], ["Fell back"]]
    for target in TARGETS.values():
        for row, options in zip(rows, methods.values(), strict=True):
            runs = [ours(target, key, **options) for key in KEYS]
            row.append(cell(target, errors(target, [(r.points, r.weights) for r in runs])))
            if not options:
                misses = [r.log_evidence - target.log_evidence for r in runs if r.method != "line"]
                facts[0].append(f"{np.abs(misses).mean():.1g}")
                facts[1].append(f"{np.mean([r.evaluations for r in runs]):,.0f}")
                facts[2].append(len(runs) - len(misses))
    show(["Method", *TARGETS], rows + facts)


def peers():
    rows = []
    for name, target in TARGETS.items():
        runs = [ours(target, key) for key in KEYS]
        own = errors(target, [(run.points, run.weights) for run in runs])
        allowed = mean_seconds(functools.partial(ours, target), KEYS)
        row, best = [name, f"{cell(target, own)} ({1e3 * allowed:.1f} ms)"], np.inf
        for peer, size in (tempered_smc, 2048), (nuts, 100):
            function, size = calibrated(peer, target, size, allowed)
            theirs, time = errors(target, map(function, KEYS)), mean_seconds(function, KEYS[:20])
            row.append(f"{cell(target, theirs)} ({1e3 * time:.1f} ms, {size:,})")
            best = np.minimum(best, theirs)
        rows.append([*row, cell(target, own / np.maximum(best, 1e-300), ".2f")])
    show(["Target", "copulax", "SMC (particles)", "NUTS (warm-up steps)", "Ratio"], rows)


def mixtures():
    rows = []
    for name, multiplier in ("fishery", 1), ("stamps", 100):
        data = pd.read_csv(Path(os.environ["COPULAX_DATA"], name, f"{name}.csv")).iloc[:, 0]
        model = NormalMixture.of(multiplier * data.to_numpy(), 3)
        for seed, key in enumerate(KEYS[:3]):
            run = polya.sample(key, model, *model.box())
            orders = np.argsort(model.parts(run.points)[1]) @ [3, 1, 0]
            masses = np.bincount(orders, run.weights, 8)[[1, 2, 3, 5, 6, 7]]
            rows.append([name, seed, run.method, *masses.round(3), round(float(run.ess))])
    show(["Data", "Run", "Method", "123", "132", "213", "231", "312", "321", "ESS"], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (accuracy, peers, mixtures)}
    for name in sys.argv[1:] or ["peers"]:
        tables[name]()
