"""Estimation and standard errors, alike for the composite and the full likelihood."""

import dataclasses
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import check_choice
from copulax.longitudinal.clusters import CLUSTERS, clustered_covariance
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.panel import HASTY_CELLS, Panel
from copulax.longitudinal.window import Window
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.optimise import maximise
from copulax.numerics.precision import as_float, matmul
from copulax.numerics.sandwich import Estimates, maximise_with_influence
from copulax.vines.starts import start_from_data

METHODS = ("simultaneous", "two-stage")
_MAX_STEPS = 1000


class FirstStage(NamedTuple):
    """The margins fitted alone, on designs made orthonormal so that any covariate scale works.

    `basis` (times, columns, columns) turns coefficients on those designs back into the user's.
    """

    panel: Panel
    basis: Array
    margins: Margins
    logits: Array
    status: Array


def is_two_stage(method: str) -> bool:
    check_choice("method", method, METHODS)
    return method == "two-stage"


def estimate(model: VineRegression, panel: Panel, two_stage: Any, cluster: str | None) -> Estimates:
    """Maximise the model's likelihood, whatever its present parameters. No cluster, no errors."""
    panel = panel._replace(y=as_float(panel.y, "y"), x=as_float(panel.x, "x"))
    chex.assert_shape(panel.x, (*panel.y.shape, model.margins.coefficients.shape[1]))
    first = fit_margins(model.margins, panel)
    return fit_dependence(first, starting_model(first, model), two_stage, cluster)


def _row_weights(panel: Panel) -> Array:
    return panel.present.astype(panel.y.dtype)


@tuned_jit(hasty_below=HASTY_CELLS)
def fit_margins(margins: Margins, panel: Panel) -> FirstStage:
    """Maximise the marginal likelihoods, starting from least squares."""
    dtype, observed = panel.y.dtype, ~jnp.isnan(panel.y.T)
    designs = jnp.where(observed[..., None], panel.x.transpose(1, 0, 2), 0).astype(dtype)
    # A unit row for each padded column keeps the triangular factor invertible.
    identity = np.eye(designs.shape[-1], dtype=dtype)
    padded = jnp.concatenate([designs, identity * ~margins.used[:, None, :-2]], axis=1)

    def orthonormalise(design: Array) -> tuple[Array, Array]:
        q, r = jnp.linalg.qr(design)
        return q, jax.scipy.linalg.solve_triangular(r, identity)

    # One time after another: a batched LAPACK call waits for the CPU's thread pool from inside it,
    # and deadlocks when every core is running such a fit.
    q, basis = jax.lax.map(orthonormalise, padded)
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
        log_probs, _, (scores, _) = start.with_params(params).linearise(panel)
        return log_probs.sum(axis=0), scores

    lower, upper = start.bounds
    solution = maximise(marginal, start.params, lower, upper, _row_weights(panel))
    fitted = start.with_params(solution.params)
    return FirstStage(panel, basis, fitted, fitted.logits(panel), solution.status)


@tuned_jit(hasty_below=HASTY_CELLS)
def starting_model(first: FirstStage, model: VineRegression) -> VineRegression:
    """The model with the first stage's margins, and rough parameters for its copulas."""
    logits = Window.of(first.panel, len(model.between)).gather(first.logits, jnp.nan)
    rough = start_from_data(model.dependence, logits)
    return model.with_params(jnp.concatenate([first.margins.params, rough.params]))


@tuned_jit(3, hasty_below=HASTY_CELLS)
def fit_dependence(
    first: FirstStage, model: VineRegression, two_stage: bool | Array, cluster: str | None
) -> Estimates:
    """The rest of `estimate`, from the parameters of the model's copulas."""
    check_choice("cluster", cluster, (*CLUSTERS, None))
    panel = first.panel.linked() if model.between else first.panel
    model, count = dataclasses.replace(model, margins=first.margins), model.margin_count

    def evaluate(params: Array) -> tuple[Array, Array]:
        return model.with_params(params).scores(panel, two_stage)

    lower, upper = bounds = model.bounds
    held = jnp.where(two_stage, bounds.at[:, :count].set(first.margins.params), bounds)
    restore = (
        jnp.eye(len(lower), dtype=lower.dtype).at[:count, :count].set(_restoring_matrix(first))
    )
    weights, covariance = _row_weights(panel), None
    if cluster is None:
        solution = maximise(evaluate, model.params, held[0], held[1], weights, _MAX_STEPS)
        fixed = (solution.params <= lower) | (solution.params >= upper)
    else:
        solution, shares, fixed = maximise_with_influence(
            evaluate, model.params, held, bounds, weights, _MAX_STEPS
        )
        covariance = matmul(
            matmul(restore, clustered_covariance(shares, panel, cluster)), restore.T
        )
    status = jnp.maximum(solution.status, jnp.where(two_stage, first.status, 0))
    return Estimates(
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
