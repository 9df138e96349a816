"""Multivariate copulas from their textbook forms, in high precision, as independent truth."""

from math import comb

import mpmath as mp


def _falling(x, n):
    return mp.fprod(x - k for k in range(n))


def _clayton(u, theta):
    d, base = len(u), 1 + mp.fsum(v**-theta - 1 for v in u)
    slopes = mp.fprod(theta * v ** (-theta - 1) for v in u)
    return abs(_falling(-1 / theta, d)) * base ** (-1 / theta - d) * slopes, base ** (-1 / theta)


def _stirling_row(d):
    row = [1]
    for _ in range(d):
        row = [k * a + b for k, (a, b) in enumerate(zip([*row, 0], [0, *row], strict=True))]
    return row


def _gumbel(u, theta):
    """By Faà di Bruno's formula, an alternating sum."""
    d, t = len(u), mp.fsum((-mp.log(v)) ** theta for v in u)
    x, powers = t ** (1 / theta), [_falling(j / theta, d) for j in range(d + 1)]
    total = mp.fsum(
        x**k / mp.factorial(k) * mp.fsum((-1) ** j * comb(k, j) * powers[j] for j in range(k + 1))
        for k in range(d + 1)
    )
    slopes = mp.fprod(theta * (-mp.log(v)) ** (theta - 1) / v for v in u)
    return (-1) ** d * total * mp.exp(-x) / t**d * slopes, mp.exp(-x)


def _frank(u, theta):
    d, p = len(u), -mp.expm1(-theta)
    h = p * mp.fprod(-mp.expm1(-theta * v) / p for v in u)
    polylog = mp.fsum(
        mp.factorial(k - 1) * s * (h / (1 - h)) ** k for k, s in enumerate(_stirling_row(d)) if k
    )
    slopes = mp.fprod(theta / mp.expm1(theta * v) for v in u)
    return polylog / theta * slopes, -mp.log1p(-h) / theta


def _joe(u, theta):
    alpha, h = 1 / theta, mp.fprod(1 - (1 - v) ** theta for v in u)
    total = mp.fsum(
        -s * _falling(alpha, k) * (-h) ** k * (1 - h) ** (alpha - k)
        for k, s in enumerate(_stirling_row(len(u)))
    )
    slopes = mp.fprod(theta * (1 - v) ** (theta - 1) / (1 - (1 - v) ** theta) for v in u)
    return total * slopes, 1 - (1 - h) ** alpha


def archimedean(family, u, theta, digits=400):
    """The log density and the CDF."""
    function = {"clayton": _clayton, "gumbel": _gumbel, "frank": _frank, "joe": _joe}[family]
    with mp.workdps(digits):
        density, mass = function([mp.mpf(float(v)) for v in u], mp.mpf(theta))
        return float(mp.log(density)), float(mass)
