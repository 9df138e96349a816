"""How a user describes one response's law, and the layout that follows from the data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from copulax.errors import InputError, check_choice
from copulax.frames import formulas
from copulax.margins.families import FAMILIES
from copulax.regression.layout import PartLayout
from copulax.regression.outcome import MAX_LEVELS, Outcome
from copulax.regression.priors import UNIT_INFORMATION, Feature, RegressionPrior, on_link
from copulax.regression.responses import Count, Experts, Ordinal
from copulax.regression.terms import Terms, parse_terms

MAX_COMPONENTS = 20
CONTINUOUS, ORDINAL = ("normal", "student", "split-t"), ("probit", "logit")
COUNTS = ("poisson", "negative-binomial")
PRESETS = {
    "finite": ("normal", ()),
    "me": ("normal", ("gate", "loc")),
    "smr": ("normal", ("gate", "loc")),
    "sagm": ("normal", ("gate", "loc", "scale")),
    "split-t": ("split-t", ("gate", "loc", "scale", "skew", "df")),
}


@dataclasses.dataclass(frozen=True)
class MarginOptions:
    """The law of one response.

    Attributes:
        formula: Such as "y ~ x1 + x2". Its covariates drive the gate, location and scale.
        components: The number of a mixture's components.
        family: "split-t", the default, "student" or "normal"; for binary or ordinal responses
            "probit" or "logit"; for counts "poisson" or "negative-binomial".
        preset: "finite", "me", "smr", "sagm" or "split-t", which set the family and the features
            that the formula drives.
        features: By name, a feature's own formula, such as {"df": "x1", "gate": "1"}.
        links: By name, "log" or "softplus", or for "loc" also "identity".
        shared: The features whose slopes are the same in every component.
        min_df: What is added to the degrees of freedom. With 2, the variance always exists.
    """

    formula: str
    components: int = 1
    _: dataclasses.KW_ONLY
    family: str | None = None
    preset: str | None = None
    features: Mapping[str, str] | None = None
    links: Mapping[str, str] | None = None
    shared: Sequence[str] = ()
    min_df: float = 0.0

    def margin(self, frame: pd.DataFrame, prior: RegressionPrior) -> PartLayout:
        if not isinstance(self.formula, str):
            raise InputError(f'formula is text such as "y ~ x", not {self.formula!r}.')
        (response, covariates), (family, driven) = formulas.parse(self.formula), self._kind()
        outcome = Outcome.learn(response, frame, ordinal=family in ORDINAL)
        y = outcome.values(frame)
        if np.ptp(y) == 0:
            raise InputError(f"The response {outcome.name!r} is constant.")
        build = self._experts if family in CONTINUOUS else _ordinal if family in ORDINAL else _count
        law, features = build(family, outcome.name, y, prior)
        shared = (self.shared,) if isinstance(self.shared, str) else tuple(self.shared)
        for name in (*(self.features or {}), *shared):
            check_choice("feature", name, [*features, "gate"] if family in CONTINUOUS else features)
        if "gate" in shared:
            raise InputError("The gates cannot share their slopes.")
        own = {name: parse_terms(text) for name, text in (self.features or {}).items()}
        terms = dict.fromkeys(driven, covariates) | own
        if any(outcome.name in formulas.variables(each) for each in terms.values()):
            raise InputError(f"{outcome.name!r} cannot be both the response and a covariate.")
        return PartLayout(
            law, outcome, features, learn_terms(features, terms, frame, prior), shared
        )

    def _kind(self) -> tuple[str, tuple[str, ...]]:
        family, driven = "split-t", ("gate", "loc", "scale")
        if self.preset is not None:
            check_choice("preset", self.preset, PRESETS)
            family, driven = PRESETS[self.preset]
        family = self.family or family
        check_choice("family", family, (*CONTINUOUS, *ORDINAL, *COUNTS))
        count = self.components
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_COMPONENTS):
            raise InputError(f"components must be from 1 to {MAX_COMPONENTS}, but is {count!r}.")
        if family not in CONTINUOUS and (count > 1 or self.links):
            raise InputError(f"The family {family!r} has one component, and its own link.")
        if not 0 <= self.min_df < 1000:
            raise InputError(f"min_df must lie in [0, 1000), but is {self.min_df}.")
        return family, driven

    def _experts(
        self, family: str, response: str, y: np.ndarray, prior: RegressionPrior
    ) -> tuple[Experts, dict[str, Feature]]:
        names, count, distinct = FAMILIES[family].names, int(self.components), len(np.unique(y))
        if distinct < 2 * count + 1:
            raise InputError(
                f"{response!r} has {distinct} distinct values, too few for {count} continuous "
                "component(s). For a discrete response, choose a family such as 'probit'."
            )
        links = dict.fromkeys(names, "log") | {"loc": "identity"}
        for name, link in (self.links or {}).items():
            check_choice("feature", name, names)
            check_choice(f"link of {name}", link, {links[name], "log", "softplus"})
            links[name] = link
        features = {}
        for name in names:
            mean, sd = prior.moments(name)
            unit = y.std() if name in ("loc", "scale") else 1.0
            shift = {"loc": y.mean(), "df": -self.min_df}.get(name, 0.0)
            own = on_link(name, links[name], shift + unit * mean, unit * sd, unit)
            features[name] = own._replace(copies=count, bounded=name in ("skew", "df"))
        if count > 1:
            features["gate"] = Feature(0.0, prior.gate_sd, copies=count - 1)
        return Experts(family, count, tuple(links.values()), float(self.min_df)), features


def _ordinal(link: str, response: str, y: np.ndarray, _: RegressionPrior) -> tuple[Any, Any]:
    values, counts = np.unique(y, return_counts=True)
    if len(values) > MAX_LEVELS:
        raise InputError(f"{response!r} has {len(values)} levels, but may have {MAX_LEVELS}.")
    cuts = (special.ndtri if link == "probit" else special.logit)(counts.cumsum()[:-1] / len(y))
    gaps = (
        {"gap": Feature(np.log(np.diff(cuts)), 1.5, copies=len(cuts) - 1)} if cuts[1:].size else {}
    )
    return Ordinal(link, tuple(values.tolist())), {"loc": Feature(-cuts[0], 5.0)} | gaps


def _count(family: str, response: str, y: np.ndarray, prior: RegressionPrior) -> tuple[Any, Any]:
    for bad in y[(y < 0) | (y % 1 != 0)][:1]:
        raise InputError(f"{response!r} must hold counts, but has {bad}.")
    size = {} if family == "poisson" else {"size": on_link("size", "log", *prior.moments("size"))}
    return Count(), {"loc": Feature(np.log(y.mean()), 5.0)} | size


def learn_terms(
    features: Mapping[str, Any],
    terms: Mapping[str, Any],
    frame: pd.DataFrame,
    prior: RegressionPrior,
) -> dict[str, Terms]:
    """Each feature's design. One without terms is constant, and equal formulas are learnt once."""
    learnt, found = {}, {}
    for name in features:
        own = terms[name] if name in terms else parse_terms("1")
        scaling = "white" if (name, prior.gate) == ("gate", UNIT_INFORMATION) else prior.scaling
        if (repr(own), scaling) not in learnt:
            learnt[repr(own), scaling] = Terms.learn(own, frame, scaling)
        found[name] = learnt[repr(own), scaling]
    return found
