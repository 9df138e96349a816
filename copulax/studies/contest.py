"""The models of section 2.5.4 of the thesis, fitted to part of a panel and scored on the rest."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.menu import Coded
from copulax.longitudinal.autoregression import Autoregression
from copulax.longitudinal.choice import Candidates
from copulax.longitudinal.conditional import conditional_law
from copulax.longitudinal.estimation import (
    FirstStage,
    fit_dependence,
    fit_margins,
    starting_model,
)
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.panel import Panel
from copulax.numerics.optimise import Status
from copulax.numerics.precision import epsilon, matmul

METRICS = ("mae", "rmse", "se", "outperformed", "ties")


class Prediction(NamedTuple):
    """Means and standard deviations, of shape (models, rows, times); NaN if a fit failed."""

    mean: Array
    sd: Array


class Contest(NamedTuple):
    """The models' settings.

    Attributes:
        model: The margins, and the vine of VINE1 and VINE2 in the menu of `candidates`.
        candidates: Those of VINE3 and VINE4. Their menu must also hold independence, for MRM.
        time_terms: The columns (times, terms) by which LRM and AR allow for the time.
        subjects: The number of subjects of the panel, which must be balanced and without gaps.
        max_lag: The highest order of AR.
    """

    model: VineRegression
    candidates: Candidates
    time_terms: np.ndarray
    subjects: int
    max_lag: int

    def predict(self, panel: Panel, held_out: Array, rows: Array) -> Prediction:
        """VINE1 to VINE4, MRM, LRM, AR and AR-long at these rows, fitted without those held out."""
        training = panel._replace(y=jnp.where(held_out[:, None], jnp.nan, panel.y))
        first = fit_margins(self.model.margins, training)
        test = Panel(panel.y[rows], panel.x[rows], None, None)
        pooled = jax.tree.map(lambda leaf: leaf[:, rows], self._pooled(panel, held_out))
        return jax.tree.map(lambda *both: jnp.concatenate(both), self._vines(first, test), pooled)

    def _vines(self, first: FirstStage, test: Panel) -> Prediction:
        """The four vines, and MRM as a two-stage fit whose copulas are independence."""
        structure, menu = self.model.vine.structure, self.candidates.menu
        given = starting_model(first, self.model).vine.copulas
        chosen, _ = self.candidates.select(structure, first.logits)
        absent = given._replace(
            family=jnp.full_like(given.family, menu.names.index("independence"))
        )
        copulas = jax.tree.map(lambda *row: jnp.stack(row), given, given, chosen, chosen, absent)

        def fit_and_predict(setting: tuple[Coded, Array]) -> Prediction:
            copulas, two_stage = setting
            start = VineRegression(first.margins, self.candidates.vine(structure, copulas))
            fit = fit_dependence(first, start, two_stage, None)
            model = start.with_params(fit.params)
            mean = model.margins.mean(model.margins.predictor(test.x)).T

            def moments(time: Array) -> tuple[Array, Array]:
                law = conditional_law(model, time, test.y - mean)
                return law.mean, law.sd

            shift, sd = jax.lax.map(moments, jnp.arange(structure.dimension))
            failure = jnp.where(fit.status == Status.CONVERGED, 0, jnp.nan).astype(sd.dtype)
            return Prediction(mean + shift.T + failure, sd.T + failure)

        return jax.lax.map(fit_and_predict, (copulas, jnp.array([False, True, False, True, True])))

    def _pooled(self, panel: Panel, held_out: Array) -> Prediction:
        """One regression for all times: alone, and with autoregressive errors."""
        y, kept = panel.y, ~held_out[:, None]
        terms = jnp.broadcast_to(self.time_terms, (*y.shape, self.time_terms.shape[1]))
        x = jnp.concatenate([panel.x, terms.astype(y.dtype)], axis=-1)
        rows = (x * kept[..., None]).reshape(y.size, -1)
        mean = matmul(x, jnp.linalg.lstsq(rows, (y * kept).ravel())[0])

        series = jnp.where(kept, y - mean, jnp.nan).reshape(self.subjects, -1)
        process = Autoregression.fit(series, self.max_lag)
        shifts, sds = zip(
            (jnp.zeros_like(y), jnp.full_like(y, jnp.sqrt(process.variances[0]))),
            process.predict(y - mean),  # From the same block only, as the vines.
            process.predict((y - mean).reshape(self.subjects, -1)),
            strict=True,
        )
        shift, sd = (
            jnp.stack([part.reshape(y.shape) for part in parts]) for parts in (shifts, sds)
        )
        return Prediction(mean + shift, sd)


def score(prediction: Prediction, y: Array, counted: Array, reference: int) -> Array:
    """`METRICS` for each model, over the `counted` rows of responses (rows, times).

    `outperformed` is the share of responses that the reference model predicts better, with a tie
    as half. Ties are common: at a block's first time, a two-stage vine predicts as MRM does.
    """
    error = jnp.abs(prediction.mean - y)
    lead = error - error[reference]
    lead *= jnp.abs(lead) > epsilon(y) ** 0.5 * prediction.sd
    verdict = jnp.sign(lead)
    terms = jnp.stack([error, error**2, prediction.sd, (1 + verdict) / 2, 1 - jnp.abs(verdict)])
    means = jnp.mean(terms, axis=(2, 3), where=counted[:, None])
    return means.at[1].set(jnp.sqrt(means[1])).T
