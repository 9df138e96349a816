"""Composite likelihood estimation as pure functions, which `jit` and `vmap` over data sets."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import check_choice
from copulax.longitudinal.clusters import CLUSTERS, clustered_covariance
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.panel import Panel
from copulax.numerics.derivatives import summed_jacobian
from copulax.numerics.optimise import Solution, maximise
from copulax.numerics.precision import as_float, epsilon, matmul
from copulax.vines.starts import start_from_data
from copulax.vines.vine import Vine

METHODS = ("simultaneous", "two-stage")


class CompositeFit(NamedTuple):
    """The outcome of `fit_composite`.

    Attributes:
        params: The estimates, in the order of `VineRegression.params`.
        covariance: Their Godambe covariance, or None if it was not asked for.
        fixed: Which are at a bound or have no effect. Their covariance entries are 0.
        log_likelihood: The composite log-likelihood.
        status: A `copulax.numerics.optimise.Status`; 0 means converged.
        steps: The number of evaluations of the vine.
    """

    params: Array
    covariance: Array | None
    fixed: Array
    log_likelihood: Array
    status: Array
    steps: Array

    @property
    def standard_errors(self) -> Array:
        """NaN where a parameter is `fixed`."""
        if self.covariance is None:
            raise ValueError("This fit was made without standard errors.")
        return jnp.where(self.fixed, jnp.nan, jnp.sqrt(jnp.diagonal(self.covariance, 0, -2, -1)))


class FirstStage(NamedTuple):
    """The margins fitted alone, on designs made orthonormal so that any covariate scale works.

    `basis` (times, columns, columns) turns coefficients on those designs back into the user's.
    """

    panel: Panel
    basis: Array
    margins: Margins
    logits: Array
    status: Array


def fit_composite(
    model: VineRegression,
    panel: Panel,
    method: str = "simultaneous",
    cluster: str = "subject",
    standard_errors: bool = True,
) -> CompositeFit:
    """Fit a vine regression by composite likelihood, treating blocks as independent.

    Nothing about the data is checked, and a failure is reported in `status`.

    Args:
        model: Gives the links, error laws and families. Its parameter values are ignored.
        panel: The data.
        method: "simultaneous", or "two-stage" to fit the margins first and then hold them.
        cluster: Standard errors allow for dependence within each "subject", each "block" or
            "both".
        standard_errors: False skips them.
    """
    panel = panel._replace(y=as_float(panel.y, "y"), x=as_float(panel.x, "x"))
    chex.assert_shape(panel.x, (*panel.y.shape, model.margins.coefficients.shape[1]))
    first = fit_margins(model.margins, panel)
    start = start_from_data(model.vine, first.logits)
    return fit_dependence(first, start, method, cluster if standard_errors else None)


def _row_weights(panel: Panel) -> Array:
    return panel.present.astype(panel.y.dtype)


@jax.jit
def fit_margins(margins: Margins, panel: Panel) -> FirstStage:
    """Maximise the marginal likelihoods, starting from least squares."""
    dtype, observed = panel.y.dtype, ~jnp.isnan(panel.y.T)
    designs = jnp.where(observed[..., None], panel.x.transpose(1, 0, 2), 0).astype(dtype)
    # A unit row for each padded column keeps the triangular factor invertible.
    identity = np.eye(designs.shape[-1], dtype=dtype)
    q, r = jnp.linalg.qr(jnp.concatenate([designs, identity * ~margins.used[:, None, :-2]], axis=1))
    basis = jax.scipy.linalg.solve_triangular(r, jnp.broadcast_to(identity, r.shape))
    designs = q[:, : len(panel.y)] * margins.used[:, None, :-2]
    panel = panel._replace(x=designs.transpose(1, 0, 2))

    working = jnp.where(observed, margins.working_response(panel.y.T), 0)
    coefficients = jnp.sum(designs * working[..., None], axis=1)
    residuals = panel.y.T - margins.mean(jnp.sum(designs * coefficients[:, None], axis=-1))
    scale = jnp.sqrt(jnp.nanmean(residuals**2, axis=1))
    start = dataclasses.replace(
        margins, table=jnp.column_stack([coefficients, scale, jnp.full_like(scale, 8)])
    )

    def marginal(params: Array) -> tuple[Array, Array]:
        log_probs, logits, pull_back = start.with_params(params).linearise(panel)
        return log_probs.sum(axis=0), pull_back(jnp.ones_like(logits), jnp.zeros_like(logits))

    lower, upper = start.bounds
    solution = maximise(marginal, start.params, lower, upper, _row_weights(panel))
    fitted = start.with_params(solution.params)
    return FirstStage(panel, basis, fitted, fitted.logits(panel), solution.status)


@functools.partial(jax.jit, static_argnums=(2, 3))
def fit_dependence(first: FirstStage, vine: Vine, method: str, cluster: str | None) -> CompositeFit:
    """The rest of `fit_composite`, from the parameters of `vine`. No cluster, no covariance."""
    check_choice("method", method, METHODS)
    check_choice("cluster", cluster, (*CLUSTERS, None))
    panel, model = first.panel, VineRegression(first.margins, vine)
    two_stage, count = method == "two-stage", model.margin_count

    def evaluate(params: Array) -> tuple[Array, Array]:
        scores = model.with_params(params).scores(panel)
        return scores.log_likelihood, scores.two_stage if two_stage else scores.simultaneous

    lower, upper = bounds = model.bounds
    held = bounds.at[:, :count].set(first.margins.params) if two_stage else bounds
    solution = maximise(
        evaluate, model.params, held[0], held[1], _row_weights(panel), max_steps=1000
    )
    fixed = (solution.params <= lower) | (solution.params >= upper)

    restore = (
        jnp.eye(len(lower), dtype=lower.dtype).at[:count, :count].set(_restoring_matrix(first))
    )
    covariance = None
    if cluster is not None:
        influence, fixed = _influence(evaluate, solution, upper, fixed)
        covariance = matmul(
            matmul(restore, clustered_covariance(influence, panel, cluster)), restore.T
        )
    status = jnp.maximum(solution.status, first.status) if two_stage else solution.status
    return CompositeFit(
        matmul(restore, solution.params),
        covariance,
        fixed,
        solution.log_likelihood,
        status,
        solution.steps,
    )


def _restoring_matrix(first: FirstStage) -> Array:
    """The linear map from the margins' working parameters to the user's."""
    used, rest = first.margins.used.ravel(), jnp.eye(2, dtype=first.basis.dtype)
    blocks = [block for basis in first.basis for block in (basis, rest)]
    return jax.scipy.linalg.block_diag(*blocks)[np.ix_(used, used)]


def _influence(
    evaluate: Callable[[Array], tuple[Array, Array]], solution: Solution, upper: Array, fixed: Array
) -> tuple[Array, Array]:
    """Each row's share H⁻¹ s of the estimation error, and the parameters left out of it.

    H is the Jacobian of the estimating equations, which is not symmetric for two stages.
    """
    params = solution.params
    fixed |= (solution.information < epsilon(params)) & jnp.isfinite(upper)
    unit = jnp.where(fixed, 1, jax.lax.rsqrt(solution.information))  # About a standard error.
    steps = jnp.maximum(epsilon(params) ** (1 / 3) * unit, 16 * epsilon(params) * jnp.abs(params))
    steps = jnp.where(params + steps > upper, -steps, steps)
    scores, hessian = summed_jacobian(lambda params: evaluate(params)[1], params, steps)
    scaled = jnp.where(
        fixed | fixed[:, None],
        jnp.eye(len(params), dtype=params.dtype),
        -hessian * jnp.outer(unit, unit),
    )
    unit = jnp.where(fixed, 0, unit)
    return matmul(jnp.linalg.inv(scaled) * jnp.outer(unit, unit), scores), fixed
