"""Two responses whose margins and copula all depend on covariates."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.frames import formulas
from copulax.regression.copula_fit import CopulaRegressionFit
from copulax.regression.dependence import Dependence
from copulax.regression.features import FeatureRecipe
from copulax.regression.layout import PartLayout
from copulax.regression.margins import MarginOptions, learn_terms
from copulax.regression.priors import Feature, on_link
from copulax.regression.terms import columns_of, parse_terms


@dataclasses.dataclass(frozen=True)
class CopulaRegression(FeatureRecipe):
    """A copula regression, with the further options of `FeatureRecipe` and `Recipe`.

    Attributes:
        formulas: One for each of the two responses.
        copula: "joe-clayton", by its features "lower" and "tau"; "joe-clayton-tails", by "lower"
            and "upper"; or a pair family such as "gaussian" or "gumbel_180", by "tau" and any
            "shape".
        dependence: The formula of the copula's features, other than shapes; or formulas by
            feature, whose omissions are constant. By default, all the margins' covariates.
        margins: A family, or a dictionary of `MarginOptions`; or a list with one for each.
    """

    formulas: Sequence[str]
    copula: str = "joe-clayton"
    _: dataclasses.KW_ONLY
    dependence: str | Mapping[str, str] | None = None
    margins: Any = "student"

    methods = ("ml", "two-stage", "map", "nuts", "gibbs")
    result = CopulaRegressionFit

    @property
    def columns(self) -> list[str]:
        given = self.dependence
        own = given.values() if isinstance(given, Mapping) else [given or "1"]
        features = (text for m in self._margins for text in (m.features or {}).values())
        return columns_of(self.formulas, [*features, *own])

    @property
    def _margins(self) -> list[MarginOptions]:
        given = self.margins if isinstance(self.margins, list | tuple) else [self.margins] * 2
        if isinstance(self.formulas, str) or len(self.formulas) != 2 or len(given) != 2:
            raise InputError(
                'There must be two formulas, as in ["y1 ~ x", "y2 ~ x"], and one or two margins.'
            )
        options = [own if isinstance(own, Mapping) else {"family": own} for own in given]
        known = [field.name for field in dataclasses.fields(MarginOptions)[1:]]
        for name in (name for own in options for name in own):
            check_choice("margin's option", name, known)
        return [MarginOptions(f, **own) for f, own in zip(self.formulas, options, strict=True)]  # pyright: ignore[reportArgumentType]

    def _parts(self, frame: pd.DataFrame) -> list[PartLayout]:
        margins = [options.margin(frame, self.prior) for options in self._margins]
        first, second = (part.outcome.name for part in margins if part.outcome)
        if first == second:
            raise InputError(f"The two responses must differ, but both are {first!r}.")
        parts = [*margins, self._copula(frame)]
        for terms in (terms for part in parts for terms in part.terms.values()):
            for name in {first, second} & set(terms.design.variables):
                raise InputError(f"{name!r} cannot be both a response and a covariate.")
        return parts

    def _copula(self, frame: pd.DataFrame) -> PartLayout:
        law, given = Dependence.of(self.copula), self.dependence
        features = {
            name: on_link(name, "logit", *self.prior.moments(name))
            if law.by_tails
            else Feature(0.0, 1.0 if name == "tau" else 1.5)
            for name in law.features
        }
        if isinstance(given, Mapping):
            for name in given:
                check_choice("feature", name, features)
            terms = {name: parse_terms(text) for name, text in given.items()}
        else:
            sides = [formulas.parse(formula)[1] for formula in self.formulas]
            union = type(sides[0])(dict.fromkeys([*sides[0], *sides[1]]))
            common = union if given is None else parse_terms(given)
            terms = {name: common for name in features if not name.startswith("shape")}
        return PartLayout(law, None, features, learn_terms(features, terms, frame, self.prior))


def fit_copula_regression(
    key: Array, frame: Any, formulas: Sequence[str], copula: str = "joe-clayton", **options: Any
) -> CopulaRegressionFit:
    """Fit two responses jointly, with a dependence that varies with covariates.

    Args:
        key: A random key.
        frame: A data frame.
        formulas: One for each response, as in ["y1 ~ x", "y2 ~ x + z"].
        copula: "joe-clayton", "joe-clayton-tails", or any pair family.
        options: Any others of `regression.CopulaRegression`, such as `dependence="x"`,
            `margins=["split-t", "probit"]`, `method="two-stage"` or `select=True`.
    """
    return CopulaRegression.of(formulas, copula, **options).fit(key, frame)
