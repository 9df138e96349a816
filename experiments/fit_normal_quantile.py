"""Derive the rational function in `copulax/numerics/normal.py`.

With L = -log(2 Φ(-z)) and t = sqrt(1 + L) - 1, fit z / t by N(t) / D(t) on the whole half-line,
by linearised least squares with Sanathanan-Koerner weights.
"""

import mpmath as mp

mp.mp.dps = 120
DEGREE = 16

scores = [mp.sinh(10 * (1 - mp.cos(mp.pi * (k + 0.5) / 400))) for k in range(200)]
points = [mp.sqrt(1 - mp.log(mp.erfc(z / mp.sqrt(2)))) - 1 for z in scores]
ratios = [z / t for z, t in zip(scores, points, strict=True)]
powers = [[t**k for k in range(DEGREE + 1)] for t in points]

denominator = [mp.binomial(DEGREE, k) for k in range(DEGREE + 1)]
for _ in range(8):
    weights = [1 / (r * mp.fdot(denominator, p)) for r, p in zip(ratios, powers, strict=True)]
    rows = list(zip(weights, ratios, powers, strict=True))
    design = mp.matrix([[w * x for x in p] + [-w * r * x for x in p[1:]] for w, r, p in rows])
    solution = list(mp.lu_solve(design, mp.matrix([w * r for w, r, _ in rows])))
    numerator, denominator = solution[: DEGREE + 1], [1, *solution[DEGREE + 1 :]]

errors = (mp.fdot(numerator, p) / mp.fdot(denominator, p) / r - 1 for _, r, p in rows)
print("numerator  ", [float(c) for c in numerator])
print("denominator", [float(c) for c in denominator])
print("largest relative error", mp.nstr(max(map(abs, errors)), 3))
