"""Comparing regressions by their log predictive density score on rows held out."""

import dataclasses
import itertools
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import CopulaxError, InputError
from copulax.frames.columns import as_frame
from copulax.numerics.chains import generator
from copulax.regression.copula_fit import CopulaRegressionFit
from copulax.regression.recipe import Recipe
from copulax.regression.result import RegressionFit, log_mean

MAX_FITS = 5000
Split = tuple[np.ndarray, np.ndarray]


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """Held-out scores. Higher is better.

    Attributes:
        table: A row for each model. `pointwise` sums the held-out rows' log predictive densities,
            and `difference` is that less the highest; each has a standard error. `lpds` is the
            joint log density of a fold, averaged over folds, which rests on as few as
            `effective_draws`. `margins` is a copula regression's score without its copula.
            `failed_folds` counts the fits that did not converge, whose scores are in doubt.
        rows: Each held-out row's log predictive density, by model.
        recipes: By name, each model's settings.
    """

    table: pd.DataFrame
    rows: pd.DataFrame
    recipes: dict[Any, Any]

    @property
    def best(self) -> Any:
        """The name of the model with the highest pointwise score, of those that failed least."""
        return self.table.sort_values(["failed_folds", "pointwise"], ascending=[True, False]).index[
            0
        ]

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.2f}".format)


def lpds(
    key: Array,
    models: Any,
    frame: Any = None,
    *,
    folds: Any = 5,
    holdout: float | None = None,
    refits: int = 1,
    **choices: Any,
) -> Comparison:
    """Score models on rows that they were not fitted to. All share the same folds.

    Args:
        key: A random key.
        models: A fit or a recipe such as `regression.Mixture(...)`, or a list or dictionary of
            them. A function (key, training, held_out) of two frames that returns the held-out
            rows' log densities stands for any other model.
        frame: The data; by default those of the first fit.
        folds: The number of random folds, or each row's fold, or the column that holds it.
        holdout: For rows in time order, the last share of them to predict, in place of folds.
        refits: How many times to fit along the holdout, each time to all earlier rows.
        choices: Lists of an option's values to try for each model, as in `components=[1, 2, 3]`.
    """
    named = _named(models)
    if frame is None:
        frame = next((m.frame for m in named.values() if isinstance(m, RegressionFit)), None)
    if frame is None:
        raise InputError("Give the data as `frame`, since no model is a fit.")
    frame, recipes, (fold_key, fit_key) = (
        as_frame(frame),
        _varied(named, choices),
        jax.random.split(key),
    )
    timed = holdout is not None
    splits = _in_time(len(frame), holdout, refits) if timed else _folds(fold_key, frame, folds)
    if len(splits) * len(recipes) > MAX_FITS:
        raise InputError(f"Models times folds may be {MAX_FITS}.")
    layouts = (r.layout(frame) for r in recipes.values() if isinstance(r, Recipe))
    if len(responses := {tuple(sorted(o.name for o in own.outcomes)) for own in layouts}) > 1:
        raise InputError(f"Scores compare only for the same responses, not {sorted(responses)}.")

    held, columns, figures = np.concatenate([test for _, test in splits]), {}, {}
    for name, recipe in recipes.items():
        try:
            scores, figures[name] = _score(fit_key, name, recipe, frame, splits)
        except CopulaxError as error:
            raise type(error)(f"Model {name!r}, with some rows held out: {error}") from None
        columns[name] = scores[held.argsort()]
    rows = pd.DataFrame(columns, frame.index[np.sort(held)])
    gaps = rows.sub(rows[rows.sum().idxmax()], axis=0)
    totals = {"pointwise": rows.sum(), "se": _errors(rows, timed)}
    totals |= {"difference": gaps.sum(), "difference_se": _errors(gaps, timed)}
    table = pd.DataFrame(totals).join(pd.DataFrame.from_dict(figures, "index"))
    if timed:  # The densities given the past multiply to the joint density.
        table = table.assign(lpds=table["pointwise"]).drop(
            columns="effective_draws", errors="ignore"
        )
    return Comparison(table.rename_axis("model"), rows, recipes)


def _named(models: Any) -> dict[Any, Any]:
    named = dict(enumerate(models)) if isinstance(models, list | tuple) else models
    named = dict(named) if isinstance(named, Mapping) else {"model": named}
    if not named or not all(
        isinstance(m, RegressionFit | Recipe) or callable(m) for m in named.values()
    ):
        raise InputError("Each model must be a regression's fit, its recipe, or a function.")
    return named


def _varied(named: dict[Any, Any], choices: dict[str, Any]) -> dict[Any, Any]:
    recipes = {name: getattr(model, "recipe", model) for name, model in named.items()}
    if not choices:
        return recipes
    for option, values in choices.items():
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"{option} must be a list of the values to try, not {values!r}.")
    varied = {}
    for (name, recipe), values in itertools.product(
        recipes.items(), itertools.product(*choices.values())
    ):
        if not isinstance(recipe, Recipe):
            raise InputError(f"Model {name!r} is a function, so it has no options to vary.")
        changes = dict(zip(choices, values, strict=True))
        label = [f"{name}"] * (len(recipes) > 1) + [f"{k}={v}" for k, v in changes.items()]
        varied[", ".join(label)] = recipe.of(**vars(recipe) | changes)
    return varied


def _folds(key: Array, frame: pd.DataFrame, folds: Any) -> list[Split]:
    if isinstance(folds, int | np.integer):
        if not 2 <= folds <= len(frame):
            raise InputError(f"folds must be from 2 to the {len(frame)} rows, but is {folds}.")
        labels = generator(key).permutation(len(frame)) % folds
    else:
        given = frame.get(folds, ()) if isinstance(folds, str) else folds
        labels = pd.factorize(pd.Series(given))[0]
        if len(labels) != len(frame) or labels.min() < 0 or labels.max() < 1:
            raise InputError(
                "folds must be a number, or a label for each row with two or more labels."
            )
    return [
        (np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(labels.max() + 1)
    ]


def _in_time(count: int, holdout: Any, refits: int) -> list[Split]:
    held = round(count * holdout) if 0 < holdout < 1 else 0
    if not (isinstance(refits, int) and 1 <= refits <= held and 2 <= held < count):
        raise InputError(
            "holdout is a share of the rows that leaves some on either side, and refits a number "
            f"from 1 to the rows held out, but they are {holdout} and {refits}."
        )
    blocks = np.array_split(np.arange(count - held, count), refits)
    return [(np.arange(block[0]), block) for block in blocks]


def _score(
    key: Array, name: Any, recipe: Any, frame: pd.DataFrame, splits: list[Split]
) -> tuple[np.ndarray, dict[str, float]]:
    """The held-out rows' log densities, fold after fold, and the model's other figures."""
    trainings, tests = ([frame.iloc[rows] for rows in side] for side in zip(*splits, strict=True))
    if not isinstance(recipe, Recipe):
        keys = jax.random.split(key, len(splits))
        scores = [
            np.asarray(recipe(*each), float) for each in zip(keys, trainings, tests, strict=True)
        ]
        if [s.shape for s in scores] != [(len(test),) for test in tests] or np.isnan(
            np.hstack(scores)
        ).any():
            raise InputError("The function must return a log density for each held-out row.")
        return np.concatenate(scores), {"failed_folds": 0}
    pairs = list(zip(recipe.fit_each(key, trainings), tests, strict=True))
    joints = [fit.joint_log_densities(test) for fit, test in pairs]
    figures = {
        "lpds": np.mean([log_mean(own) for own in joints]),
        "effective_draws": min(
            len(own) * np.exp(2 * log_mean(own) - log_mean(2 * own)) for own in joints
        ),
    }
    if isinstance(pairs[0][0], CopulaRegressionFit):
        own = (log_mean(fit.log_densities(test, k)).sum() for fit, test in pairs for k in range(2))
        figures["margins"] = sum(own)
    failures = [fit.failure for fit, _ in pairs if not fit.converged]
    figures["failed_folds"] = len(failures)
    if failures:
        warnings.warn(
            f"Model {name!r} failed in {len(failures)} fold(s). {failures[0]}", stacklevel=3
        )
    return np.concatenate([fit.log_prob(test) for fit, test in pairs]), figures


def _errors(rows: pd.DataFrame, timed: bool) -> pd.Series:
    """The standard errors of the columns' sums; in time, Newey and West's."""
    centred = (rows - rows.mean()).to_numpy()
    variance, lags = np.sum(centred**2, axis=0), int(len(rows) ** (1 / 3)) if timed else 0
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * np.sum(centred[lag:] * centred[:-lag], axis=0)
    return pd.Series(np.sqrt(variance * len(rows) / (len(rows) - 1)), rows.columns)
