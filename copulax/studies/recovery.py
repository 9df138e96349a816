"""Studies of flexible regressions. Scalings and priors come from one pilot data set."""

import dataclasses
from statistics import NormalDist
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.frames.design import Design
from copulax.numerics.precision import matmul
from copulax.regression import Spline
from copulax.regression.problem import pointwise
from copulax.regression.result import PREDICTION_DRAWS
from copulax.regression.terms import parse_terms
from copulax.studies.study import ScoreStudy


def _with_responses(recipe: Any, frame: pd.DataFrame, y: Any) -> pd.DataFrame:
    names = [name for name in recipe.columns if name not in frame]
    if len(names) != len(y):
        raise InputError(
            f"The formulas must name {len(y)} response(s) beside the covariates: {names}."
        )
    return frame.assign(**dict(zip(names, np.asarray(y, float)[:, : len(frame)], strict=True)))


def _true_theta(layout: Any, truth: dict[str, float]) -> np.ndarray:
    names, offset, matrix = layout.natural
    for name in truth:
        check_choice("coefficient", name, names)
    beta = np.array([truth.get(name, 0.0) for name in names])
    return np.linalg.solve(matrix, beta - offset).astype(layout.dtype)


def coefficient_study(
    recipes: dict[str, Any], frame: pd.DataFrame, truth: dict[str, float], level: float
) -> ScoreStudy:
    """Responses come from the first model with these coefficients, and any others at 0."""
    first = next(iter(recipes.values()))
    if any(isinstance(recipe, Spline) for recipe in recipes.values()):
        raise InputError('Splines are studied by kind = "spline-study".')
    noise = np.random.default_rng(0).normal(size=(1 + hasattr(first, "formulas"), len(frame)))
    rough = first.layout(_with_responses(first, frame, noise))
    source, theta = rough.problem(frame, len(frame), False), _true_theta(rough, truth)
    draw = jax.jit(lambda key: source.simulate(key, theta))
    pilot, names = _with_responses(first, frame, draw(jax.random.key(0))), rough.natural[0]
    layouts = {name: recipe.layout(pilot) for name, recipe in recipes.items()}
    if any(layout.natural[0] != names for layout in layouts.values()):
        raise InputError("The models must all have the same coefficients.")
    beta, reach = (
        np.array([truth.get(n, 0.0) for n in names]),
        NormalDist().inv_cdf((1 + level) / 2),
    )

    def figures(name: str, key: Array, y: Array) -> dict[str, Array]:
        layout, (_, offset, matrix) = layouts[name], layouts[name].natural
        problem = layout.problem(pilot, len(frame))
        found = recipes[name].estimate(key, problem.with_responses(y[0]), layout)
        thetas, converged = jnp.concatenate(found.draws), found.status == 0
        if found.root is None:
            values = offset + matmul(thetas, matrix.T)
            value, se = values.mean(axis=0), values.std(axis=0, ddof=1)
            lower, upper = jnp.quantile(values, jnp.array([1 - level, 1 + level]) / 2, axis=0)
            some, converged = (
                thetas[:: -(-len(thetas) // PREDICTION_DRAWS)],
                found.diverging.mean() < 0.05,
            )
        else:
            value, se = (
                offset + matmul(matrix, found.mode),
                jnp.linalg.norm(matmul(matrix, found.root), axis=1),
            )
            lower, upper, some = value - reach * se, value + reach * se, found.mode[None]
        both = jnp.vstack([_true_theta(layout, truth), some])
        scores = pointwise(problem.with_responses(y[1]), both)
        gap = jnp.mean(jax.nn.logsumexp(scores[1:], 0, 1 / len(some)) - scores[0])
        return {
            "estimate": value,
            "se": se,
            "covered": (lower <= beta) & (beta <= upper),
            "converged": jnp.full(len(beta), converged),
            "inclusion": jnp.where(layout.coefficients.optional, jnp.mean(thetas != 0, 0), jnp.nan),
            "score_gap": jnp.full(len(beta), gap),
        }

    def score(key: Array, y: Array) -> dict[str, Array]:
        return jax.tree.map(lambda *each: jnp.stack(each), *(figures(n, key, y) for n in recipes))

    axes = {"method": list(recipes), "parameter": names}
    return ScoreStudy(lambda key: jax.lax.map(draw, jax.random.split(key)), score, axes)


def curve_study(
    recipes: dict[str, Any], training: pd.DataFrame, test: pd.DataFrame, curve: str, noise: float
) -> ScoreStudy:
    """Responses are the expression `curve` plus normal errors."""
    if not all(isinstance(recipe, Spline) for recipe in recipes.values()):
        raise InputError('Every model needs estimator = "spline".')
    design, fitted = Design.learn(parse_terms(f"0 + I({curve})"), training)
    fitted, wanted, first = fitted[:, 0], design.matrix(test)[:, 0], next(iter(recipes.values()))

    def simulate(key: Array) -> Array:
        return (noise * jax.random.normal(key, fitted.shape) + fitted).astype(first.dtype)

    pilot = _with_responses(first, training, [simulate(jax.random.key(0))])
    layouts = {name: recipe.layout(pilot) for name, recipe in recipes.items()}

    def error(name: str, key: Array, y: Array) -> Array:
        layout = layouts[name]
        standard = ((y - layout.centre) / layout.unit).astype(y.dtype)
        problem = dataclasses.replace(layout.problem(pilot, len(y)), y=standard)
        found, queries = (
            recipes[name].estimate(key, problem),
            layout.problem(test, len(test), False),
        )
        draws = (jnp.concatenate(each)[::10] for each in (found.draws, found.included))
        curves = jax.lax.map(
            lambda draw: matmul(problem.conjugate(*draw).mean, queries.design(*draw)), tuple(draws)
        )
        return jnp.mean((layout.centre + layout.unit * curves.mean(axis=0) - wanted) ** 2) ** 0.5

    def score(key: Array, y: Array) -> Array:
        return jnp.stack([error(name, key, y) for name in recipes])

    return ScoreStudy(simulate, score, {"method": list(recipes)})
