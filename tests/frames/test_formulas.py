import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from copulax.errors import InputError
from copulax.frames.design import Design
from copulax.frames.formulas import parse, variables


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("a * b - 1", ["a", "b"]),
        ("center(a) + np.sin(2 * np.pi * b) + poly(c, degree=2)", ["a", "b", "c"]),
        ("log(`net pay`) + `a b` + Q('c d')", ["a b", "c d", "net pay"]),
        ("C(a, Sum) + C(b, contr.treatment('x')) + log(scale)", ["a", "b", "scale"]),
    ],
)
def test_the_columns_that_a_formula_reads(terms, expected):
    assert variables(parse(f"y ~ {terms}")[1]) == expected


@pytest.mark.parametrize(
    "terms",
    [
        "__import__('os').getpid()",
        "I(x.__class__)",
        "np.load('a')",
        "center(x, _context=1)",
        "I([k for k in x])",
        "I(9**9**9**9)",
        "I(abs(9)**abs(9)**abs(9))",
        "I(1 << 99999999999)",
        "I(abs('a') * 99999999999)",
        "poly(x, 999999999)",
        "bs(x, df=10**9)",
        "*".join("abcdefghijklmnopqrstuvwxyz"),
        "(a + b + c + d + e)**30",
        "x + " * 10_000 + "x",
    ],
    ids=lambda terms: terms[:30],
)
def test_code_and_huge_terms_are_refused(terms):
    with pytest.raises(InputError, match=r"not allowed|huge|expands|Cannot read|characters"):
        parse(f"y ~ {terms}")


def test_new_rows_are_coded_as_the_training_rows_were():
    frame = pd.DataFrame({"x": np.linspace(1, 2, 12) ** 3, "g": list("cab") * 4, "k": [1, 2] * 6})
    terms = "g * center(x) + C(k, Sum) + bs(x, df=4) + I(2**x / 10**3) + C(x > 3) + spline(x)"
    design, matrix = Design.learn(parse(f"y ~ {terms}")[1], frame)
    for row in (0, 7):
        assert_allclose(design.matrix(frame.iloc[[row]])[0], matrix[row], atol=1e-12)
    with pytest.raises(InputError, match=r"'g' has 'A' in row 0.*Did you mean 'a'"):
        design.matrix(frame.assign(g="A"))
    with pytest.raises(InputError, match="Cannot evaluate"):
        design.matrix(frame.assign(k=3))
