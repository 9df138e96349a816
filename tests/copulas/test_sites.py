import copy
import dataclasses
import pickle
import subprocess
import sys

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.contrib.control_flow import scan
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import log_density, potential_energy
from scipy import stats

import copulax as cx

KEY = jax.random.key(0)
PAIR = cx.pair("gaussian", 0.5)
JOINT = cx.Joint(PAIR, [cx.margin("lognormal", (0, 1)), cx.margin("normal", (0, 1))])
MODELS = [
    PAIR,
    cx.multivariate("gaussian", 0.5, 2),
    cx.Vine.from_pairs(cx.Structure.dvine(2), [PAIR]),
    JOINT,
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_model_is_a_site_with_and_without_plates(model):
    def program(observed=None):
        numpyro.sample("bare", model, sample_shape=(6,), obs=observed)
        with numpyro.plate("rows", 6), handlers.mask(mask=np.arange(6) > 0):
            numpyro.sample("plated", model, obs=observed)

    trace = handlers.trace(handlers.seed(program, KEY)).get_trace()
    points = trace["plated"]["value"]
    assert points.shape == trace["bare"]["value"].shape == (6, 2)
    assert np.all(model.support(points)) and len(np.unique(points)) == 12
    each = np.asarray(model.log_prob(points))
    assert_allclose(log_density(program, (points,), {}, {})[0], 2 * each.sum() - each[0])


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_model_still_copies_as_itself(model):
    assert isinstance(model, dist.Distribution)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert type(twin) is type(model) and repr(twin) == repr(model)
    assert dataclasses.replace(PAIR, rotation=90).rotation == 90


def test_a_scan_keeps_each_step_with_its_parameter():
    u, rho = np.random.default_rng(0).uniform(size=(3, 3, 2)), np.array([-0.5, 0.1, 0.8])

    def step(_, now):
        with numpyro.plate("rows", 3):
            numpyro.sample("u", cx.pair("gaussian", now[0]), obs=now[1])
        return None, None

    found = log_density(lambda: scan(step, None, (rho, u)), (), {}, {})[0]
    assert_allclose(found, cx.pair("gaussian", rho[:, None]).log_prob(u).sum())


def test_the_posterior_matches_quadrature():
    u = np.array([(0.1, 0.2), (0.3, 0.25), (0.8, 0.6), (0.55, 0.9), (0.05, 0.02), (0.7, 0.4)])

    def program():
        theta = numpyro.sample("theta", dist.Exponential(0.5))
        numpyro.sample("u", cx.pair("clayton", theta), obs=u)

    mcmc = MCMC(NUTS(program), num_warmup=300, num_samples=6000, progress_bar=False)
    mcmc.run(KEY)
    draws = np.asarray(mcmc.get_samples()["theta"])

    grid = np.linspace(1e-3, 25, 5000)[:, None]
    base = u[:, 0] ** -grid + u[:, 1] ** -grid - 1
    density = (1 + grid) * u.prod(axis=1) ** (-1 - grid) * base ** (-2 - 1 / grid)
    posterior = density.prod(axis=1) * np.exp(-grid[:, 0] / 2)
    for power in 1, 2:
        values = draws**power
        error = values.std() / np.sqrt(effective_sample_size(values[None]))
        assert abs(values.mean() - np.average(grid[:, 0] ** power, weights=posterior)) < 4 * error


def test_a_latent_joint_site_is_mapped_to_its_support():
    def energy(joint, free):
        return potential_energy(lambda: numpyro.sample("x", joint), (), {}, {"x": free})

    free, law = np.array([-1.5, 0.7]), stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]])
    value, slope = jax.jit(jax.value_and_grad(energy, 1))(JOINT, free)
    assert_allclose(value, -law.logpdf(free))
    assert_allclose(slope, np.linalg.solve(law.cov, free))
    with pytest.raises(cx.InputError, match="must be observed"):
        energy(cx.Joint(PAIR, cx.margin("empirical", [1, 2])), free)


def test_numpyro_is_imported_only_by_its_users():
    code = "import copulax as cx, sys; isinstance(cx.multivariate('joe', 2, 3), int); cx.Joint; "
    subprocess.run([sys.executable, "-c", code + "sys.exit('numpyro' in sys.modules)"], check=True)
