"""Maximum likelihood for multivariate copulas, as pure functions of arrays."""

import functools
import types
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.checks import gap_counts
from copulax.copulas.multivariate.archimedean import Archimedean
from copulax.copulas.multivariate.construct import template
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.gaps import Gaps, find_gaps, keep
from copulax.copulas.multivariate.matrix_search import best_matrix
from copulax.copulas.multivariate.unstructured import Unstructured
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.optimise import Solution, Status, maximise
from copulax.numerics.precision import as_float, epsilon, is_traced, matmul, tiny
from copulax.numerics.unit import Logit, Unit, gappy_logits
from copulax.numerics.weights import row_weights


def multivariate_mle(
    u: Any,
    family: str,
    structure: str | None = None,
    weights: Any = None,
    max_gaps: int | None = None,
) -> Solution:
    """Fit one family to data (n, d) with no check on the values, so that it can be batched.

    The solution's `params` are the copula's `vector`, and its `status` reports a failure.

    Args:
        u: Copula data. NaNs are integrated out.
        family: As for `multivariate`.
        structure: For Gaussian and Student; by default "unstructured".
        weights: One for each row.
        max_gaps: The most NaNs in a row. Under `jit` or `vmap` any number is allowed for unless
            this is given, and 0 is faster. Too small a number gives the status `NOT_FINITE`.
    """
    u = as_float(u, "u")
    chex.assert_rank(u, 2)
    copula, weights = template(family, u.shape[1], structure), row_weights(weights, u, "u")
    if max_gaps is None:
        max_gaps = u.shape[1] if is_traced(u) else gap_bucket(copula, u)
    return fit_logits(copula, gappy_logits(u.T), weights, max_gaps)[1]


def gap_bucket(copula: Any, data: Any) -> int:
    """A bound on the NaNs in a row of `data`, which takes few values so that little compiles."""
    most, dimension = int(gap_counts(data).max(initial=0)), data.shape[1]
    if most and isinstance(copula, Unstructured):
        return min(1 << (most - 1).bit_length(), dimension)
    return dimension if most else 0


def prepare(logits: Array, max_gaps: int) -> tuple[Unit, Gaps | None]:
    """Logits (d, n) as points and gaps. Each form of the points is computed here, once a fit."""
    u = Logit(jnp.nan_to_num(logits))
    forms = ("p", "q", "log_p", "log_q", "is_lower", "log_tail", "score")
    points: Any = types.SimpleNamespace(**{form: getattr(u, form) for form in forms})
    return points, find_gaps(logits, max_gaps)


def score_correlations(u: Unit, gaps: Gaps | None, weights: Array) -> Array:
    """The correlation matrix of normal scores about 0, shrunk by gaps, and positive definite."""
    scores = keep(u.score, gaps)
    products = matmul(scores * weights, scores.T)
    scale = jax.lax.rsqrt(jnp.diag(products) + tiny(scores)) * (1 - epsilon(scores) ** 0.5)
    return jnp.where(jnp.eye(len(scores), dtype=bool), 1, products * jnp.outer(scale, scale))


@tuned_jit(3)
def fit_logits(
    copula: MultivariateCopula, logits: Array, weights: Array, max_gaps: int
) -> tuple[MultivariateCopula, Solution]:
    """The best copula of the same kind, for logits (d, n) with NaN for gaps."""
    u, gaps = prepare(logits, max_gaps)
    weights = jnp.where(jnp.isnan(logits).sum(axis=0) > max_gaps, jnp.nan, weights)
    correlation = score_correlations(u, gaps, weights)
    if isinstance(copula, Unstructured):
        return _fit_unstructured(copula.start(correlation), u, gaps, weights)
    lower, upper = jnp.asarray(copula.bounds, logits.dtype)

    def scores(vector: Array) -> tuple[Array, Array]:
        return copula.with_vector(vector).row_scores(u, gaps)

    def search(lift: Array) -> Solution:
        start = copula.start(correlation + lift * (1 - correlation))
        return maximise(scores, start.vector, lower, upper, weights)

    # Joint tails without correlation can give an Archimedean likelihood a second, higher mode.
    lifts = [0.0, 0.4] if isinstance(copula, Archimedean) else [0.0]
    solutions = jax.lax.map(search, jnp.array(lifts, logits.dtype))
    best = jax.tree.map(lambda leaf: leaf[jnp.argmax(solutions.log_likelihood)], solutions)
    return copula.with_vector(best.params), best


def _fit_unstructured(
    start: Unstructured, u: Unit, gaps: Gaps | None, weights: Array
) -> tuple[Unstructured, Solution]:
    """Maximise over ν, if there is one, what the best matrix for that ν achieves."""

    def given(nu: Array) -> Solution:
        x = start.with_params(start.correlation, *nu).coordinates(u)
        return best_matrix(
            lambda matrix: matmul(start.with_params(matrix, *nu).log_density_at(x, gaps), weights),
            start.correlation,
            weights.sum(),
        )

    def profile(nu: Array) -> tuple[Array, Array]:
        return start.with_params(given(nu).params, *nu).profile_scores(u, gaps)

    nu = information = jnp.array(start.params[1:], weights.dtype)
    status = Status.CONVERGED.value
    if len(nu):
        lower, upper = jnp.asarray(start.bounds[:, -1:], weights.dtype)
        nu, _, information, status, _ = maximise(profile, nu, lower, upper, weights)
    solution = given(nu)
    best = start.with_params(solution.params, *nu)
    return best, solution._replace(
        params=best.vector,
        information=start.with_params(solution.information, *information).vector,
        status=jnp.maximum(solution.status, status),
    )


@functools.partial(jax.jit, static_argnums=3)
def observed_information(
    copula: MultivariateCopula, logits: Array, weights: Array, max_gaps: int, units: Array
) -> Array:
    """`copula.information` for logits (d, n) with NaN for gaps."""
    return copula.information(*prepare(logits, max_gaps), weights, units)
