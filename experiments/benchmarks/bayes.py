"""The Bayesian copula models. The peer is NUTS, compiled whole, with a chain on each core."""

import functools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import copulax as cx
from benchmarks import CORES, Case, case
from benchmarks.copulas import PARAMS, bicop, key
from copulax.numerics.chains import effective_size
from copulax.numerics.threads import each


def median_size(chains):
    """Effective draws. Each chain counts alone, so that a mixture's labels do not matter."""
    return np.median(sum(effective_size(chain[None]) for chain in np.asarray(chains)))


def plain_nuts(model, keep, **options):
    """`model` is made on first use, which is after our own cold call."""
    model = functools.cache(model)

    @jax.jit
    def chain(key):
        from numpyro.infer import MCMC, NUTS

        mcmc = MCMC(NUTS(model(), **options), num_warmup=500, num_samples=1000, progress_bar=False)
        mcmc.run(key)
        return keep(mcmc.get_samples())

    return lambda: (model(), each(chain, jax.random.split(key(), CORES)))[1]


def clayton_clusters(log_u):
    """The default model, as one would write it without copulax."""
    import numpyro
    import numpyro.distributions as dist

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


def _config(kind, u, more):
    frame = pd.DataFrame(np.concatenate(u), columns=["a", "b"])
    keys = 'cluster = "site"\npairs = [["a", "b"]]\nmargins = [{ family = "uniform" }]'
    return f'kind = "{kind}"\n{keys}\n{more}\n', frame.assign(
        site=np.arange(len(u)).repeat(u.shape[1])
    )


@case("fit", 50, 500, "NumPyro")
def fit_hierarchical(rows):
    """25 clusters."""
    thetas = np.random.default_rng(7).lognormal(0.5, 0.2, 25)
    u = np.stack([bicop("clayton", [t]).sample(rows, seeds=[k + 1]) for k, t in enumerate(thetas)])

    def start(site=None):  # From NumPyro's own random starts, the density overflows.
        from numpyro.infer import init_to_value

        return init_to_value(site, {"z": np.full(len(u), 0.5), "phi": 0.5, "delta": 0.2})

    theirs = plain_nuts(
        lambda: partial(clayton_clusters, np.log(u)),
        lambda found: found["z"],
        init_strategy=partial(start),
    )
    pure = jax.jit(
        lambda u: cx.bayes.quadrature(
            key(), cx.bayes.Tables.of(["clayton"] * 25, list(jax.scipy.special.logit(u)))
        ).z[None]
    )
    return Case(
        lambda: cx.fit_hierarchical(key(), u, "clayton").tau[None],
        theirs,
        partial(pure, u),
        _config("hierarchical-analysis", u, 'family = "clayton"\nmethods = ["default"]'),
        median_size,
    )


@case("fit", 50, 500, "our own Gibbs sampler, Neal's algorithm 8")
def group_copulas(rows):
    """12 clusters."""
    families = list(PARAMS)[2:6] * 3
    u = np.stack([bicop(name).sample(rows, seeds=[k + 1]) for k, name in enumerate(families)])
    ours = partial(cx.group_copulas, key(), u)
    theirs = partial(ours, method="neal8", strict=False)  # On few rows its chains mix poorly.
    return Case(ours, theirs, config=_config("grouping-analysis", u, ""))
