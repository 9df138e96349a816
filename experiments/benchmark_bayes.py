"""The Bayesian copula models' speed. The hierarchical model is set beside plain NumPyro NUTS.

python experiments/benchmark_bayes.py [hierarchical] [grouping]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_value
from timing import seconds, warm

import copulax as cx
from copulax.bayes.dirichlet.partitions import co_clustering
from copulax.numerics.chains import effective_size
from copulax.numerics.threads import each

KEY = jax.random.key(0)
FOUR = [("clayton", 3.0), ("gumbel", 2.5), ("gaussian", 0.6), ("frank", 6.0)]


def simulated(copula, rows, seed=0):
    """Clusters (m, rows, 2) from a copula with a parameter for each."""
    return np.asarray(copula.sample(jax.random.key(seed), rows)).swapaxes(0, 1)


def plain_model(log_u):
    """The default model for Clayton clusters, as one would write it without copulax."""
    phi = numpyro.sample("phi", dist.Normal(0, 1))
    delta = numpyro.sample("delta", dist.HalfNormal(0.5))
    with numpyro.plate("clusters", len(log_u)):
        z = numpyro.sample("z", dist.ImproperUniform(dist.constraints.positive, (), ()))
    x = phi / delta
    positive = 0.5 + x * (x**2 + 6) / (2 * (x**2 + 4) ** 1.5)
    numpyro.factor("prior", jnp.sum(dist.StudentT(4, phi, delta).log_prob(z) - jnp.log(positive)))
    theta = jnp.expm1(2 * z)[:, None]
    inner = jnp.exp(-theta * log_u[..., 0]) + jnp.exp(-theta * log_u[..., 1]) - 1
    density = jnp.log1p(theta) - (1 + theta) * log_u.sum(-1) - (2 + 1 / theta) * jnp.log(inner)
    numpyro.factor("likelihood", density.sum())


def peers(u):
    """One chain by `MCMC.run`; and that compiled whole, with a chain on each core."""
    # From NumPyro's own random starts, the density overflows.
    start = init_to_value(values={"z": jnp.full(len(u), 0.5), "phi": 0.5, "delta": 0.2})

    def sampler(draws):
        kernel = NUTS(plain_model, init_strategy=start)
        return MCMC(kernel, num_warmup=500, num_samples=draws, progress_bar=False)

    def chain(mcmc, key):
        mcmc.run(key, np.log(u))
        draws = mcmc.get_samples()
        return jnp.column_stack([jnp.tanh(draws["z"]), draws["phi"], draws["delta"]])

    plain, compiled = sampler(2000), jax.jit(lambda key: chain(sampler(2000), key))
    return {
        "plain NUTS": lambda: np.asarray(chain(plain, KEY))[None],
        "jitted, 2 cores": lambda: each(compiled, jax.random.split(KEY, 2)),
    }


def ours(u, family="clayton", **options):
    def run():
        found = cx.fit_hierarchical(KEY, u, family, **options)
        hyper = found.hyperparameters
        return np.column_stack([found.tau, hyper["phi"], hyper["delta"]]).reshape(4, 1000, -1)

    return run


def rate(name, run, repeats):
    """Effective draws a second, for the median and the worst of tau, phi and delta."""
    cold, time, draws = seconds(run), warm(run, repeats=repeats), run()
    sizes = effective_size(draws)
    rates = np.array([np.median(sizes), sizes.min()]) / time
    print(f"  {name:16} cold {cold:5.1f} s  warm {time:6.3f} s  ESS/s {rates.round()}", flush=True)
    return rates, draws.mean(axis=(0, 1))


def hierarchical():
    z = np.arctanh(0.475) + 0.07 * np.random.default_rng(0).normal(size=300)
    for count, rows in ((30, 1000), (30, 50)):
        print(f"{count} Clayton clusters of {rows}")
        u = simulated(cx.pair_from_tau("clayton", np.tanh(z[:count])), rows)
        (plain, _), (best, truth) = (rate(*peer, 1) for peer in peers(u).items())
        for method in ("quadrature", "nuts"):
            rates, means = rate(method, ours(u, method=method), 5)
            ratios = f"{(rates / plain).round(1)} and {(rates / best).round(1)}"
            print(f"    ratios {ratios}; means differ by {np.abs(means - truth).max():.4f} at most")
    print("Other sizes")
    for count, rows in ((300, 1000), (30, 100_000)):
        u = simulated(cx.pair_from_tau("clayton", np.tanh(z[:count])), rows)
        rate(f"{count} x {rows}", ours(u), 1)
    rate("BB1 12 x 200", ours(simulated(cx.pair("bb1", (z[:12] * 2, 1.5)), 200), "bb1"), 1)


def grouping():
    def clusters(count, rows):
        parts = (cx.pair(name, np.full(count // 4, theta)) for name, theta in FOUR)
        return np.concatenate([simulated(c, rows, seed) for seed, c in enumerate(parts)])

    for count in (12, 16):
        run = lambda u=clusters(count, 1000): cx.group_copulas(KEY, u).partition  # noqa: B008, E731
        print(f"{count} clusters of 1000: cold {seconds(run):.1f} s, warm {warm(run):.3f} s")
    continuum = simulated(cx.pair_from_tau("gumbel", np.linspace(0.1, 0.7, 500)), 200)
    for name, u in (("four copulas", clusters(500, 200)), ("a continuum", continuum)):
        found = []
        time = seconds(lambda u=u, found=found: found.append(cx.group_copulas(KEY, u)))
        first, second = map(co_clustering, found[0].found.source.labels)
        gap = np.abs(first - second).mean()
        print(f"500 clusters of 200, {name}: {time:.1f} s; the chains differ by {gap:.4f}")


if __name__ == "__main__":
    cx.enable_x64()
    for part in sys.argv[1:] or ("hierarchical", "grouping"):
        {"hierarchical": hierarchical, "grouping": grouping}[part]()
