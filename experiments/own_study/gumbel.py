"""How much is lost by estimating a Gumbel copula from ranks, or by inverting Kendall's tau?

    copulax run experiments/own_study/gumbel.toml --allow-code
    python experiments/own_study/gumbel.py    # The same study, with no config.

`n` and `theta` are settings, which the grid varies. Each n compiles once, for every theta.
"""

import jax.numpy as jnp

import copulax as cx

cx.enable_x64()


def simulate(key, n, theta):
    return cx.pair("gumbel", theta).sample(key, n)


def known_margins(key, u):
    fit = cx.maximum_likelihood(u, "gumbel")
    return cx.Estimate(fit.params, fit.information**-0.5, fit.status == cx.Status.CONVERGED)


def ranks(key, u, n):
    """Its standard error takes the ranks as known, so its intervals cover too seldom."""
    return known_margins(key, (u.argsort(axis=0).argsort(axis=0) + 1) / (n + 1))


def inverted_tau(key, u, n):
    agreement = jnp.sign(u[:, None] - u).prod(axis=-1).sum(axis=1) / (n - 1)
    tau, tau_se = agreement.mean(), 2 * agreement.std() / jnp.sqrt(n)
    return cx.Estimate(1 / (1 - tau), tau_se / (1 - tau) ** 2)


study = cx.Study(
    simulate,
    methods={"known margins": known_margins, "ranks": ranks, "inverted tau": inverted_tau},
    truth=lambda theta: {"theta": theta},
)

if __name__ == "__main__":
    grid = {"n": [50, 200], "theta": [1.5, 2.0, 4.0]}
    print(cx.run_study(study, seed=1, replicates=2000, grid=grid, out="results/gumbel"))
