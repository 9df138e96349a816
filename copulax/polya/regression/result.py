"""A fitted regression, which sends each query to a model that was validated on rows like it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.numerics.padding import bucket, pad
from copulax.numerics.threads import on_threads
from copulax.polya.regression.centred import CentredRegression
from copulax.polya.regression.covariates import Covariates
from copulax.polya.regression.laws import LeafLaw
from copulax.polya.regression.sample import Sample
from copulax.polya.regression.ties import often_tied, tie_columns, tie_labels
from copulax.polya.regression.windows import WindowRegression

MAX_ROUTES = 100
_CHUNK = 128  # Queries are predicted so many at a time, so that a new number compiles nothing.
_SMALL_ROWS, _SMALL_WIDTH = 256, 10  # All tables within this size share their compiled code.
_LABELS = 2
_TOLERATED_RISE = 0.05


class Route(NamedTuple):
    """The columns that a model does without, and the `tie_columns` that it treats as groups."""

    ignored: tuple[int, ...] = ()
    grouped: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that have a response, as `Covariates.read` gives them."""

    covariates: Covariates
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        """That of the padded matrix."""
        rows, width = bucket(len(self.y)), self.x.shape[1] + np.count_nonzero(self.covariates.gaps)
        small = rows <= _SMALL_ROWS
        return (_SMALL_ROWS, max(width, _SMALL_WIDTH)) if small else (rows, int(width))

    @functools.cached_property
    def ties(self) -> list[np.ndarray]:
        return tie_columns(self.x)

    def groups_of(self, route: Route) -> np.ndarray:
        labels = [self.groups, *(tie_labels(self.ties[place]) for place in route.grouped)]
        labels += [self.groups] * (_LABELS - len(route.grouped))
        return np.stack(sorted(labels, key=np.max))  # Folds follow the first, so the coarsest.

    def sample(self, route: Route) -> Sample:
        rows, width = self.shape
        categorical = np.isin(np.arange(width), list(self.covariates.levels))
        matrix = self.covariates.matrix(self.x, route.ignored, width)
        return Sample.of(matrix, self.y, categorical, self.groups_of(route), rows)


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """The result of `regress`.

    Attributes:
        model: The estimator for queries like the training rows.
        resolution: For the default, the unit to which the responses are taken to be rounded.
        eta: For the thesis's method, the η in use.
        validation: The cross-validated mean absolute error of each candidate η, if one was chosen.
    """

    training: Training
    refit: Callable[[Sample], Any]
    model: CentredRegression | WindowRegression
    resolution: float | None = None
    eta: float | None = None
    validation: pd.Series | None = None
    _models: dict[Route, Any] = field(default_factory=dict)
    _losses: dict[Route, float] = field(default_factory=dict)

    def predict(self, x: Any) -> LeafLaw:
        """The law of the response for each row of x.

        Some queries need a model of their own, which is fitted on first use and kept: those with
        a gap where training had hardly any, those with a new value of a column that acts as a
        batch label, and new rows where training repeats its rows.
        """
        values, covariates = self.training.covariates.read(x), self.training.covariates
        values = values.astype(self.training.x.dtype)
        chunks = []
        for route, rows in self._routes(values).items():
            model = self._model(route)
            matrix = covariates.matrix(values[rows], route.ignored, self.training.shape[1])
            for start in range(0, len(rows), _CHUNK):
                chunks.append((model, matrix[start : start + _CHUNK], rows[start : start + _CHUNK]))

        def laws(chunk: Any) -> LeafLaw:
            model, matrix, rows = chunk
            return jax.device_get(model.predict(pad(matrix, 0, _CHUNK)))[: len(rows)]

        parts = [laws(chunks[0]), *on_threads(laws, chunks[1:])]  # The first one compiles.
        order = np.argsort(np.concatenate([rows for *_, rows in chunks]))
        return jax.device_put(jax.tree.map(lambda *part: np.concatenate(part)[order], *parts))

    def summary(self) -> pd.DataFrame:
        """A row for each covariate, with its weight in each stage or its box's half-width."""
        covariates, model = self.training.covariates, self.model
        if isinstance(model, WindowRegression):
            columns = {"half_width": model.half_widths}
        else:
            stages = {"location": model.location, "scale": model.scale, "shape": model.shape}
            columns = {name: s.kernel.relevance(model.data.varies) for name, s in stages.items()}
        places = np.arange(len(covariates.names))
        table = {"categorical": np.isin(places, list(covariates.levels)), "gaps": covariates.gaps}
        table |= {name: np.asarray(values)[places] for name, values in columns.items()}
        return pd.DataFrame(table, pd.Index(covariates.names, name="covariate"))

    def __repr__(self) -> str:
        method = "centred" if self.eta is None else f"thesis, η = {self.eta:g}"
        rows = len(self.training.y)
        return f"Pólya tree regression ({method}) on {rows} rows\n{self.summary().round(3)}"

    def _model(self, route: Route) -> Any:
        if route != Route() and route not in self._models:
            self._models[route] = self.refit(self.training.sample(route))
        return self._models.get(route, self.model)

    def _routes(self, values: np.ndarray) -> dict[Route, np.ndarray]:
        """The rows that take each route."""
        gaps = self.training.covariates.rare_gaps(values, len(self.training.y))
        rises = np.zeros((len(values), len(self.training.ties)))
        for place, new in enumerate(tie_columns(values)):
            unseen = ~np.isin(new, self.training.ties[place]) & ~np.isnan(new)
            if unseen.any():
                rises[unseen, place] = self._rise(place)
        # Rows that are equal throughout share a group already if any column is grouped.
        rises[(rises[:, :-1] > _TOLERATED_RISE).any(axis=1), -1] = 0
        ranks = np.argsort(np.argsort(-rises, axis=1, kind="stable"), axis=1)
        grouped = (rises > _TOLERATED_RISE) & (ranks < _LABELS)
        flags = np.stack([np.pad(gaps, ((0, 0), (0, 1))), grouped], axis=1)
        patterns, taken = np.unique(flags, axis=0, return_inverse=True)
        if len(patterns) > MAX_ROUTES:
            raise InputError(
                f"The queries have {len(patterns)} patterns of gaps and unseen values that the "
                f"training rows lack. Each needs a fit, and the limit is {MAX_ROUTES}. Train on "
                "rows with such gaps, or predict fewer rows at a time."
            )
        return {
            Route(*(tuple(np.flatnonzero(f).tolist()) for f in pattern)): np.flatnonzero(taken == k)
            for k, pattern in enumerate(patterns)
        }

    def _rise(self, place: int) -> float:
        """How much the log score worsens if rows that tie in this column cannot help each other."""
        training, model = self.training, self.model
        tied = place in training.covariates.levels or often_tied(training.ties[place])
        if not tied or not isinstance(model, CentredRegression):
            return 0
        for route in {Route(), Route(grouped=(place,))} - self._losses.keys():
            self._losses[route] = model.held_out_loss(training.groups_of(route))
        return self._losses[Route(grouped=(place,))] - self._losses[Route()]
