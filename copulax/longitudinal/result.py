"""A fitted vine regression: its summary and its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from copulax.errors import InputError, check_choice
from copulax.frames.columns import as_frame
from copulax.longitudinal.forecast import Forecast, forecast
from copulax.longitudinal.layout import Cells, Layout, time_index
from copulax.longitudinal.model import VineRegression
from copulax.numerics.arguments import interval_ends


@dataclass(frozen=True, repr=False)
class LongitudinalFit:
    """What `fit_longitudinal` returns.

    Attributes:
        model: The model that predicts. Its vine is shrunk, if shrinkage is on.
        params: The estimates, in the order of `summary()`, before shrinkage.
        covariance: Their Godambe covariance, or None if it was not asked for.
        fixed: Which estimates are at a bound or have no effect, and so have no standard error.
        log_likelihood: The composite or full log-likelihood at `params`.
        converged: Whether the search reached a maximum.
        method: "simultaneous" or "two-stage".
        cluster: What the standard errors are clustered by: "subject", "block" or "both".
        clusters: The number of clusters; the smaller number, for "both".
        layout: The roles of the frame's columns.
        training: The training data, on which predictions can condition.
    """

    model: VineRegression
    params: np.ndarray
    covariance: np.ndarray | None
    fixed: np.ndarray
    log_likelihood: float
    converged: bool
    method: str
    cluster: str
    clusters: int
    layout: Layout
    training: Cells

    def __repr__(self) -> str:
        return (
            f"LongitudinalFit({len(self.layout.times)} times, {len(self.params)} parameters, "
            f"{self.method} {self.likelihood} likelihood, clustered by {self.cluster}, "
            f"log_likelihood={self.log_likelihood:.2f})"
        )

    @property
    def likelihood(self) -> str:
        """Which was maximised: "composite" or "full"."""
        return "full" if self.model.between else "composite"

    @property
    def standard_errors(self) -> np.ndarray:
        if self.covariance is None:
            return np.full_like(self.params, np.nan)
        return np.where(self.fixed, np.nan, np.sqrt(np.diag(self.covariance).clip(0)))

    @property
    def aic(self) -> float:
        """The plain AIC. That of a composite likelihood takes blocks as independent."""
        return 2 * (len(self.params) - self.log_likelihood)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each parameter, with a t interval on one degree of freedom fewer than clusters.

        `shrunk` is the value that predictions use, and `cluster` says how `se` was clustered.
        """
        labels = self.model.labels(
            list(self.layout.times), [d.columns for d in self.layout.designs]
        )
        times, terms = zip(*labels, strict=True)
        reach = stdtrit(self.clusters - 1, interval_ends(level)[1]) * self.standard_errors
        columns = {
            "time": times,
            "term": terms,
            "estimate": self.params,
            "se": self.standard_errors,
            "lower": self.params - reach,
            "upper": self.params + reach,
            "shrunk": np.asarray(self.model.params),
            "at_bound": self.fixed,
            "cluster": self.cluster,
        }
        return pd.DataFrame(columns, pd.Index(map(str, labels), name="parameter"))

    def edges(self) -> pd.DataFrame:
        """A row for each edge of `model.vine`: its two times, copula and Kendall's tau."""
        table, times = (
            self.model.vine.summary().drop(columns="given"),
            np.asarray(self.layout.times),
        )
        return table.assign(
            first=times[table["first"].to_numpy(int)], second=times[table["second"].to_numpy(int)]
        )

    def predict(self, frame: Any, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """The mean, sd and central interval of each row. `options` are those of `forecast`."""
        frame = as_frame(frame, may_be_empty=True)
        ends, law = interval_ends(level), self.forecast(frame, **options)
        bounds = law.icdf(np.array(ends, law.dtype)[:, None])
        return pd.DataFrame(
            {"mean": law.mean, "sd": law.sd, "lower": bounds[0], "upper": bounds[1]}, frame.index
        )

    def forecast(
        self,
        frame: Any,
        *,
        ahead: int = 1,
        origin: Any = None,
        method: str = "exact",
        parameter_uncertainty: bool = True,
    ) -> Forecast:
        """The predictive law of each row, given earlier responses of its subject and block.

        Those responses come from `frame`, and from the training data for times that `frame` has no
        row for. A row's own response is never used, and the response column may be absent.

        Args:
            frame: Rows for any subjects and blocks, new or not.
            ahead: Use only responses at least this many times earlier.
            origin: Use only responses up to this time.
            method: "exact" integrates unknown earlier responses out. "plug-in" treats their
                predictions as observed, as the thesis does, and understates the spread.
            parameter_uncertainty: Add the variance of the estimated mean.
        """
        check_choice("prediction method", method, ("exact", "plug-in"))
        if not isinstance(ahead, int | np.integer) or ahead < 1:
            raise InputError(f"ahead must be a whole number of at least 1, but is {ahead!r}.")
        cells = self._with_training_history(self.layout.cells(as_frame(frame, may_be_empty=True)))
        horizon = cells.time + 1 - ahead
        if origin is not None:
            horizon = np.minimum(horizon, 1 + time_index("origin", origin, self.layout.times))
        covariance = self._coefficient_covariance() if parameter_uncertainty else None
        return forecast(
            self.model.without_between(), covariance, cells, horizon, method == "plug-in"
        )

    def _with_training_history(self, cells: Cells) -> Cells:
        source = self.training.keys.get_indexer(cells.keys)
        borrowed = np.broadcast_to((source >= 0)[:, None], cells.y.shape).copy()
        borrowed[cells.row, cells.time] = False
        return cells._replace(
            y=np.where(borrowed, self.training.y[source], cells.y),
            x=np.where(borrowed[..., None], self.training.x[source], cells.x),
        )

    def _coefficient_covariance(self) -> np.ndarray:
        if self.covariance is None:
            raise InputError("This fit has no standard errors. Pass parameter_uncertainty=False.")
        used = self.model.margins.used
        position = (np.cumsum(used) - 1).reshape(used.shape)[:, :-2].ravel()
        return self.covariance[np.ix_(position, position)]  # Padded columns of x are 0.
