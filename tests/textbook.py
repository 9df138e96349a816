"""Pair copulas from their textbook definitions, in high precision, as independent truth."""

import mpmath as mp


def _tawn(u, v, psi1, psi2, theta):
    x, y = -mp.log(u), -mp.log(v)
    norm = ((psi1 * x) ** theta + (psi2 * y) ** theta) ** (1 / theta)
    return mp.exp(-(1 - psi1) * x - (1 - psi2) * y - norm)


def _bb1(u, v, theta, delta):
    norm = ((u**-theta - 1) ** delta + (v**-theta - 1) ** delta) ** (1 / delta)
    return (1 + norm) ** (-1 / theta)


def _bb6(u, v, theta, delta):
    x, y = (-mp.log(1 - (1 - t) ** theta) for t in (u, v))
    return 1 - (1 - mp.exp(-((x**delta + y**delta) ** (1 / delta)))) ** (1 / theta)


def _bb7(u, v, theta, delta):
    x, y = ((1 - (1 - t) ** theta) ** -delta for t in (u, v))
    return 1 - (1 - (x + y - 1) ** (-1 / delta)) ** (1 / theta)


def _bb8(u, v, theta, delta):
    x, y, total = (1 - (1 - delta * t) ** theta for t in (u, v, 1))
    return (1 - (1 - x * y / total) ** (1 / theta)) / delta


CDFS = {
    "independence": lambda u, v: u * v,
    "clayton": lambda u, v, t: (u**-t + v**-t - 1) ** (-1 / t),
    "gumbel": lambda u, v, t: _tawn(u, v, 1, 1, t),
    "frank": lambda u, v, t: -mp.log(1 + mp.expm1(-t * u) * mp.expm1(-t * v) / mp.expm1(-t)) / t,
    "joe": lambda u, v, t: _bb8(u, v, t, 1),
    "bb1": _bb1,
    "bb6": _bb6,
    "bb7": _bb7,
    "bb8": _bb8,
    "tawn": _tawn,
    "tawn1": lambda u, v, psi, t: _tawn(u, v, psi, 1, t),
    "tawn2": lambda u, v, psi, t: _tawn(u, v, 1, psi, t),
}


def rotated_cdf(family, rotation, u, v, *params):
    def cdf(a, b):
        return CDFS[family](a, b, *params)

    if rotation == 90:
        return v - cdf(v, 1 - u)
    if rotation == 180:
        return u + v - 1 + cdf(1 - u, 1 - v)
    return u - cdf(1 - v, u) if rotation == 270 else cdf(u, v)


def values(family, rotation, u, v, params, digits=900):
    """The log density, both h-functions and the CDF, by differencing the CDF."""
    with mp.workdps(digits):
        u, v, step = mp.mpf(u), mp.mpf(v), mp.mpf(10) ** -60
        at = [
            rotated_cdf(family, rotation, u + i * step, v + j * step, *map(mp.mpf, params))
            for i, j in ((0, 0), (1, 0), (0, 1), (1, 1))
        ]
        density = (at[3] - at[1] - at[2] + at[0]) / step**2
        return {
            "log_prob": mp.log(density),
            "hfunc1": (at[1] - at[0]) / step,
            "hfunc2": (at[2] - at[0]) / step,
            "cdf": at[0],
        }


def student_cdf(x, nu):
    tail = mp.betainc(nu / 2, 0.5, 0, nu / (nu + x * x), regularized=True) / 2
    return tail if x < 0 else 1 - tail


def student_log_density(x, nu):
    return -(nu + 1) / 2 * mp.log1p(x * x / nu) - mp.log(mp.sqrt(nu) * mp.beta(nu / 2, 0.5))


def student_copula(x, y, rho, nu):
    """The log density and hfunc1 at the point whose Student quantiles are x and y."""
    scale = mp.sqrt((nu + x * x) * (1 - rho**2) / (nu + 1))
    z = (y - rho * x) / scale
    log_prob = student_log_density(z, nu + 1) - mp.log(scale) - student_log_density(y, nu)
    return log_prob, student_cdf(z, nu + 1)
