"""A feature's covariates: from a formula to a standardised design, with its faults named."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.frames import formulas
from copulax.frames.design import Design

MAX_COLUMNS = 300


def parse_terms(text: Any) -> Any:
    """The terms of "x1 + x2", or of the same after a tilde."""
    if not isinstance(text, str):
        raise InputError(f'A feature\'s formula is text such as "x1 + x2", not {text!r}.')
    return formulas.parse(f"y ~ {text.split('~', 1)[-1]}")[1]


def columns_of(whole: Iterable[str], right_sides: Iterable[str] = ()) -> list[str]:
    """The columns that these formulas read."""
    sides = [
        *(side for text in whole for side in formulas.parse(text)),
        *map(parse_terms, right_sides),
    ]
    return list(dict.fromkeys(name for side in sides for name in formulas.variables(side)))


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """The design that a formula learnt from the training rows.

    Attributes:
        kept: The formula's columns in use, from the intercept on.
        transform: Takes those columns to the standardised ones. So it also takes coefficients of
            the standardised columns to those of the formula's.
    """

    design: Design
    kept: np.ndarray
    transform: np.ndarray

    @classmethod
    def learn(cls, terms: Any, frame: pd.DataFrame, scaling: str = "standard") -> "Terms":
        """`scaling` is "standard", "range", or "white" for uncorrelated columns."""
        design, x = Design.learn(terms, frame)
        if design.columns[:1] != ("Intercept",):
            raise InputError(f"Every feature has an intercept, so remove 0 or -1 from {terms}.")
        if x.shape[1] > min(MAX_COLUMNS, len(x) - 1):
            raise InputError(
                f"{terms} makes {x.shape[1]} columns from {len(x)} rows. There may be "
                f"{MAX_COLUMNS}, and there must be more rows than columns."
            )
        kept = _independent(design, x)
        x = x[:, kept[1:]]
        centre, inverse = x.mean(axis=0), np.diag(1 / x.std(axis=0))
        if scaling == "range":
            centre, inverse = (x.min(axis=0) + x.max(axis=0)) / 2, np.diag(2 / np.ptp(x, axis=0))
        if scaling == "white" and len(centre):
            inverse = np.linalg.inv(np.linalg.qr((x - centre) / len(x) ** 0.5, "r"))
        transform = np.eye(len(kept))
        transform[0, 1:], transform[1:, 1:] = -centre @ inverse, inverse
        return cls(design, kept, transform)

    @property
    def names(self) -> list[str]:
        return [self.design.columns[column] for column in self.kept]

    def standardised(self, frame: pd.DataFrame) -> np.ndarray:
        """The design (n, p)."""
        return self.design.matrix(frame)[:, self.kept] @ self.transform


def _independent(design: Design, x: np.ndarray) -> np.ndarray:
    """The columns to keep. Splines repeat their covariates, so theirs alone may be dropped."""
    names, basis, kept = design.columns, np.zeros((0, len(x))), [0]
    for name in design.variables:
        if not any(name in column for column in names[1:]):
            raise InputError(f"The covariate {name!r} is constant. Remove it from the formula.")
    for column in sorted(range(1, len(names)), key=lambda k: "spline(" in names[k]):
        own = x[:, column] - x[:, column].mean()
        constant = np.ptp(own) <= 1e-13 * np.abs(x[:, column]).max()
        rest = own - basis.T @ (basis @ own)
        rest -= basis.T @ (basis @ rest)
        if not constant and np.linalg.norm(rest) > 1e-6 * np.linalg.norm(own):
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
            kept.append(column)
        elif "spline(" not in names[column]:
            fault = "constant" if constant else f"collinear with {_culprits(x, names, kept, own)}"
            raise InputError(
                f"The covariate {names[column]!r} is {fault}. Remove it from the formula."
            )
    return np.sort(kept)


def _culprits(x: np.ndarray, names: tuple[str, ...], kept: list[int], column: np.ndarray) -> str:
    others = x[:, kept[1:]] - x[:, kept[1:]].mean(axis=0)
    shares = np.linalg.lstsq(others / others.std(axis=0), column / column.std())[0]
    return " and ".join(
        repr(names[k]) for k, s in zip(kept[1:], shares, strict=True) if abs(s) > 1e-4
    )
