"""The one-call estimator for vine regression."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from copulax.copulas.families import FAMILIES
from copulax.copulas.menu import Menu
from copulax.errors import InputError, check_choice
from copulax.frames.columns import as_frame
from copulax.longitudinal.clusters import OTHER_WAY, resolve_cluster
from copulax.longitudinal.estimation import (
    FirstStage,
    fit_dependence,
    fit_margins,
    is_two_stage,
    starting_model,
)
from copulax.longitudinal.evidence import clustered_criterion, edge_evidence, neglected_sharing
from copulax.longitudinal.given import Choice, Copulas, given_links, given_vine
from copulax.longitudinal.layout import Layout, by_time
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.model import VineRegression
from copulax.longitudinal.result import LongitudinalFit
from copulax.longitudinal.shrinkage import retained_shares, shrink
from copulax.longitudinal.succession import previous_rows
from copulax.numerics.optimise import Status, require_convergence
from copulax.numerics.precision import as_float
from copulax.numerics.threads import together
from copulax.vines.selection import compile_search, information_criterion, select_on_logits
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine

CRITERIA = ("clustered", "aic", "bic")
MAX_PARAMETERS = 2500
# A Tawn copula can put a ridge of high density through a few rows, and a simultaneous fit then
# bends the regressions to line more rows up on it.
DEFAULT_FAMILIES = tuple(name for name in FAMILIES if not name.startswith("tawn"))

ByTime = str | Sequence[str] | Mapping[Any, str]


def fit_longitudinal(
    frame: Any,
    formula: ByTime,
    *,
    subject: str | None = None,
    block: str | None = None,
    time: str,
    link: ByTime = "identity",
    errors: ByTime = "normal",
    method: str = "simultaneous",
    likelihood: str = "composite",
    between: str | Sequence[Choice] | None = None,
    families: Iterable[str] | None = None,
    criterion: str = "clustered",
    copulas: Copulas | None = None,
    trees: int | None = None,
    shrinkage: bool | None = None,
    cluster: str | None = None,
    standard_errors: bool = True,
    dtype: Any = "float64",
    strict: bool = True,
) -> LongitudinalFit:
    """Fit a regression for each time, with errors that follow a C-vine within each block.

    `formula`, `link` and `errors` each take one value for all times, a list in time order, or a
    mapping from times.

    Args:
        frame: A row for each subject, block and time. Rows may be absent, and responses NaN.
        formula: Such as "temperature ~ latitude + year".
        subject: The column that names the subject; None for a single subject.
        block: The column that names the block, such as the year; None for one block a subject.
        time: The column that gives the place within a block, as numbers, month names or dates.
        link: "identity", "log", "softplus" or "logit".
        errors: "normal" or "student".
        method: "simultaneous", or "two-stage" to fit the margins first and then hold them.
        likelihood: "composite" takes blocks as independent. "full" joins a subject's successive
            blocks by copulas, which is more efficient if their families are right.
        between: For the full likelihood, a family or (family, rotation) for each tree. One family,
            by default "gaussian", serves the first three trees, or `trees` if that is fewer.
        families: The candidates for each edge. By default all, less the Tawn families under
            the "clustered" criterion.
        criterion: "clustered" selects on the effective sample size. "aic", the thesis's method,
            and "bic" count every block of every subject as independent.
        copulas: In place of selection, a family or (family, rotation) for each (earlier, later)
            pair of times. Pairs left out are independence.
        trees: Truncate the vine within a block after this many trees; 0 means no dependence.
        shrinkage: Whether predictions use a vine shrunk towards independence. By default they do
            under the "clustered" criterion.
        cluster: Allow for dependence within each "subject", each "block" or "both". By default
            both when there are 15 of each, and otherwise whichever is more numerous.
        standard_errors: False skips them.
        dtype: "float64", or "float32" for single precision.
        strict: Raise if the search does not converge. Otherwise see `fit.converged`.
    """
    two_stage = is_two_stage(method)
    links = given_links(likelihood, between, trees)
    check_choice("criterion", criterion, CRITERIA)
    check_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
    if families is None and criterion == "clustered":
        families = DEFAULT_FAMILIES
    menu, dtype = Menu.of(families), as_float(np.zeros((), dtype), "dtype").dtype
    layout, cells = Layout.learn(frame := as_frame(frame), formula, subject, block, time)
    panel = cells.panel(dtype)
    if links:
        panel = panel._replace(previous=previous_rows(frame, block, cells, len(panel.y)))
    cluster, clusters = resolve_cluster(
        cluster, int(panel.subject.max()) + 1, int(panel.block.max()) + 1
    )
    margins = Margins.of(
        np.zeros(panel.x.shape[1:], dtype),
        link=by_time("link", link, layout.times, "identity"),
        errors=by_time("error law", errors, layout.times, "normal"),
        widths=[len(design.columns) for design in layout.designs],
    )
    structure = Structure.cvine(len(layout.times), trees)
    size = margins.used.sum() + (structure.size if copulas is None else len(copulas))
    if size > MAX_PARAMETERS:
        raise InputError(
            f"The model has {size} parameters, over the limit of {MAX_PARAMETERS}. Lower `trees`."
        )

    selecting = copulas is None and structure.size
    first, _ = together(
        lambda: fit_margins(margins, panel),
        lambda: selecting and compile_search(menu, len(panel.y), dtype, hasty=True),
    )
    if strict:
        require_convergence(
            first.status, "The marginal fit", "Check that the link suits the response's range."
        )
    if copulas is None:
        vine = _select(first, structure, menu, criterion, cluster)
    else:
        vine = given_vine(copulas, structure, layout.times)
    start = VineRegression(margins, vine, links)
    if links or copulas is not None:
        start = starting_model(first, start)
    clustered_by = cluster if standard_errors else None
    shrinking = vine.parameter_count and (
        criterion == "clustered" if shrinkage is None else shrinkage
    )
    fit, evidence, sharing = together(
        lambda: jax.device_get(fit_dependence(first, start, two_stage, clustered_by)),
        lambda: shrinking and edge_evidence(start.vine, first.logits, panel, cluster),
        lambda: clustered_by in OTHER_WAY and neglected_sharing(first.logits, panel, cluster),
    )
    if strict:
        remedy = "Look for wild responses, such as codes for missing values, or try two stages."
        require_convergence(fit.status, f"The {method} fit", remedy)

    if sharing > 1:
        warnings.warn(
            f"Standard errors are clustered by {cluster}, but errors are also dependent within "
            f"each {OTHER_WAY[cluster]}, so some are too small. Pass cluster='both'.",
            stacklevel=2,
        )

    model = start.with_params(fit.params)
    if shrinking:
        model = dataclasses.replace(model, vine=shrink(model.vine, retained_shares(vine, evidence)))
    return LongitudinalFit(
        model=model,
        params=fit.params,
        covariance=fit.covariance,
        fixed=fit.fixed,
        log_likelihood=float(fit.log_likelihood),
        converged=bool(fit.status == Status.CONVERGED),
        method=method,
        cluster=cluster,
        clusters=clusters,
        layout=layout,
        training=cells,
    )


def _select(
    first: FirstStage, structure: Structure, menu: Menu, criterion: str, cluster: str
) -> Vine:
    clustered = criterion == "clustered"
    score = (
        clustered_criterion(first.panel, cluster) if clustered else information_criterion(criterion)
    )
    logits = np.asarray(first.logits)
    # An edge regresses its later time on the covariates and on the times up to its root. With too
    # few rows for those, the likelihood is unbounded.
    root, later = structure.variables.T
    min_rows = 2 * (np.array(first.margins.widths)[later] + root + 2)
    return select_on_logits(logits, np.ones_like(logits[0]), structure, menu, score, min_rows)
