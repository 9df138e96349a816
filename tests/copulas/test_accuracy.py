"""Values against high-precision truth."""

import csv
from pathlib import Path

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import copulax as cx
from copulax.copulas.families import FAMILIES
from tests import textbook

METHODS = ("log_prob", "hfunc1", "hfunc2", "cdf")
with (Path(__file__).parent / "pair_copulas.csv").open() as file:
    REFERENCE = list(csv.DictReader(file))

distances = st.floats(0.3, 15).map(lambda digits: 10**-digits)
coordinates = st.one_of(st.floats(0.01, 0.99), distances, distances.map(lambda d: 1 - d))


def error(value, truth):
    return np.max(np.abs(np.asarray(value) - truth) / np.maximum(1, np.abs(truth)))


def reference_groups(family):
    """For each rotation: the rows' parameters, points and true values."""
    for rotation in (0, 90, 180, 270):
        rows = [r for r in REFERENCE if (r["family"], r["rotation"]) == (family, str(rotation))]
        if rows:
            params = np.array([r["params"].split() for r in rows], float).T
            u = np.array([(r["u1"], r["u2"]) for r in rows], float)
            truth = {m: np.array([r[m] for r in rows], float) for m in METHODS if rows[0][m]}
            yield rotation, params, u, truth


def test_the_reference_table_is_whole():
    assert len(REFERENCE) == 532


@pytest.mark.parametrize("family", sorted({row["family"] for row in REFERENCE}))
def test_reference_table(family):
    for rotation, params, u, truth in reference_groups(family):
        copula = cx.pair(family, tuple(params), rotation)
        for method, expected in truth.items():
            assert error(getattr(copula, method)(u), expected) < 1e-11, (rotation, method)


@pytest.mark.parametrize("family", sorted({row["family"] for row in REFERENCE}))
@pytest.mark.parametrize(
    ("methods", "inverted"),
    [(METHODS[:1], ()), pytest.param(METHODS[1:], ("hinv1", "hinv2"), marks=pytest.mark.thorough)],
)
def test_reference_table_in_single_precision(family, methods, inverted):
    for rotation, params, u, truth in reference_groups(family):
        inner = np.all((u > 0.01) & (u < 0.99), axis=1)
        copula = cx.pair(family, tuple(params), rotation)
        inverses = {name: np.asarray(getattr(copula, name)(u)) for name in inverted}
        with jax.enable_x64(False):
            copula = cx.pair(family, tuple(params.astype(np.float32)), rotation)
            for method, expected in (truth | inverses).items():
                if method in methods or method in inverted:
                    value = np.asarray(getattr(copula, method)(u.astype(np.float32)))
                    assert value.dtype == np.float32 and np.isfinite(value).all(), method
                    assert error(value[inner], expected[inner]) < 1e-3, (rotation, method)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"gaussian", "student"}))
@given(data=st.data(), u=coordinates, v=coordinates, rotation=st.sampled_from([0, 270]))
def test_random_points_and_parameters(family, data, u, v, rotation):
    params = []
    for parameter in FAMILIES[family].parameters:
        low, high = np.clip(parameter.bounds, -40, 40)
        params.append(low + (high - low) * 10 ** -data.draw(st.floats(1e-3, 5)) * 0.999)
    copula, truth = (
        cx.pair(family, params, rotation),
        textbook.values(family, rotation, u, v, params, 1500),
    )
    for method in METHODS:
        assert error(getattr(copula, method)([u, v]), float(truth[method])) < 1e-10, method
    # A small conditional probability feeds the next tree, so it must be right relative to itself.
    if truth["hfunc1"] > 1e-140:
        assert_allclose(copula.hfunc1([u, v]), float(truth["hfunc1"]), rtol=1e-9)


@given(
    x=st.floats(-7, 1), y=st.floats(-7, 1), rho=st.floats(-0.999, 0.999), log_nu=st.floats(-1, 7)
)
def test_student_at_random_points(x, y, rho, log_nu):
    with mp.workdps(50):
        nu = mp.mpf(np.exp(log_nu))
        x, y = (z * mp.exp(z * z / (2 * nu + 2)) for z in (x, y))
        u = [float(textbook.student_cdf(z, nu)) for z in (x, y)]
        log_prob, h1 = map(float, textbook.student_copula(x, y, mp.mpf(rho), nu))
    copula = cx.pair("student", (rho, float(nu)))
    assert error(copula.log_prob(u), log_prob) < 1e-10
    assert_allclose(copula.hfunc1(u), h1, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("nu", [0.7, 2.5, 30.0, np.inf])
@pytest.mark.parametrize("rho", [-0.95, 0.0, 0.5, 0.999])
def test_elliptical_cdf(rho, nu):
    copula = cx.pair("gaussian", rho) if np.isinf(nu) else cx.pair("student", (rho, nu))

    def conditional(t, v):
        x, y = special.stdtrit(nu, [t, v])
        scale = np.sqrt((1 - rho**2) * (1 if np.isinf(nu) else (nu + x * x) / (nu + 1)))
        return special.stdtr(nu + 1, (y - rho * x) / scale)

    points = np.array(
        [(0.2, 0.7), (0.3, 0.7), (0.6, 0.6), (0.3, 0.70001), (1e-4, 1e-3), (0.98, 0.99)]
    )
    truth = [
        integrate.quad(conditional, 0, u, (v,), epsabs=1e-13, epsrel=1e-12, limit=200)[0]
        for u, v in points
    ]
    assert_allclose(copula.cdf(points), truth, atol=1e-10, rtol=0)


def test_derivatives_in_students_degrees_of_freedom():
    u = np.array([1e-6, 0.7])

    def truth(nu):
        starts = stats.t.ppf(u, float(nu))
        x, y = (
            mp.findroot(lambda z, p=p: textbook.student_cdf(z, nu) - p, s)
            for p, s in zip(u, starts, strict=True)
        )
        return textbook.student_copula(x, y, mp.mpf(0.6), nu)[0]

    def ours(nu):
        return cx.pair("student", (0.6, nu)).log_prob(u)

    with mp.workdps(40):
        expected = [float(mp.diff(truth, mp.mpf(4.5), order, h=1e-10)) for order in (1, 2)]
    assert_allclose([jax.grad(ours)(4.5), jax.hessian(ours)(4.5)], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("clayton", [1e-30]),
        ("frank", [1e-30]),
        ("gumbel", [1]),
        ("bb1", [1e-30, 2]),
        ("bb7", [1, 1e-30]),
        ("bb8", [3, 1]),
    ],
)
def test_second_derivatives_at_the_end_of_the_domain_and_on_the_diagonal(family, params):
    def truth(*point):
        return textbook.values(family, 0, 0.5, 0.5, point, digits=300)["log_prob"]

    hessian = jax.hessian(lambda p: cx.pair(family, p).log_prob([0.5, 0.5]))(
        jnp.array(params, float).round(20)
    )
    orders = np.eye(len(params), dtype=int)
    with mp.workdps(100):
        expected = [
            [float(mp.diff(truth, params, tuple(a + b), h=1e-15, direction=1).real) for a in orders]
            for b in orders
        ]
    assert_allclose(hessian, expected, rtol=1e-7, atol=1e-9)


GENERATORS = {
    "joe": lambda t, theta: -mp.log1p(-((1 - t) ** theta)),
    "bb6": lambda t, theta, delta: (-mp.log1p(-((1 - t) ** theta))) ** delta,
    "bb7": lambda t, theta, delta: mp.expm1(-delta * mp.log1p(-((1 - t) ** theta))),
    "bb8": lambda t, theta, delta: (
        -mp.log((1 - (1 - delta * t) ** theta) / (1 - (1 - delta) ** theta))
    ),
}


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("joe", [1.0001]),
        ("joe", [2]),
        ("joe", [30]),
        ("bb6", [6, 8]),
        ("bb7", [2, 1e-4]),
        ("bb7", [6, 25]),
        ("bb8", [8, 1e-3]),
        ("bb8", [8, 0.999]),
        ("bb8", [3, 1]),
    ],
)
def test_tau_from_the_generator(family, params):
    def ratio(t):
        with mp.workdps(250):
            generator = lambda t: GENERATORS[family](t, *map(mp.mpf, params))  # noqa: E731
            return generator(t) / mp.diff(generator, t, h=mp.mpf(10) ** -40)

    truth = 1 + 4 * mp.quad(
        ratio, [0, 0.01, 0.1, 0.5, 0.9, 0.999, 1], method="gauss-legendre", maxdegree=5
    )
    assert_allclose(cx.pair(family, params).tau, float(truth), atol=1e-9, rtol=0)


def test_tawns_tau_tends_to_marshall_olkins():
    assert_allclose(cx.pair("tawn", (0.3, 0.8, 1e9)).tau, 1 / (1 / 0.3 + 1 / 0.8 - 1), atol=1e-8)
