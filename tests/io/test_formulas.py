import pytest

from copulax.io.formulas import parse, variables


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
