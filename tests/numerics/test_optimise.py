import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize

from copulax.numerics.optimise import Status, maximise

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 6)) + RNG.normal(size=(300, 1))
# Far too much noise for unit variance, so the scores' outer product is a bad curvature.
Y = X @ np.array([1, -2, 0.5, 3, -1, 0]) + 5 * RNG.standard_t(3, 300)
WIDE, ONES = jnp.full(6, jnp.inf), jnp.ones(300)


def least_squares(y):
    def rows(beta):
        residuals = y - X @ beta
        return -(residuals**2) / 2, X.T * residuals

    return rows


def test_bounded_optimum_of_a_misspecified_model():
    solution = maximise(least_squares(Y), jnp.zeros(6), jnp.full(6, -1.0), jnp.full(6, 2.0), ONES)
    assert solution.status == Status.CONVERGED
    assert_allclose(solution.params, optimize.lsq_linear(X, Y, (-1, 2), tol=1e-14).x, atol=1e-4)
    assert solution.params.min() == -1 and solution.params.max() == 2


def test_a_batch_reports_each_failure_and_keeps_the_rest():
    batch = jnp.stack([Y, Y * jnp.nan])
    solutions = jax.vmap(lambda y: maximise(least_squares(y), jnp.zeros(6), -WIDE, WIDE, ONES))(
        batch
    )
    assert solutions.status.tolist() == [Status.CONVERGED, Status.NOT_FINITE]
    assert_allclose(solutions.params[0], np.linalg.lstsq(X, Y)[0], atol=1e-4)


def test_running_out_of_steps_is_reported():
    solution = maximise(least_squares(Y), jnp.zeros(6), -WIDE, WIDE, ONES, max_steps=2)
    assert solution.status == Status.OUT_OF_STEPS
