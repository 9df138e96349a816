"""A pair copula: the object that users hold."""

import functools
import json
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas import exchange
from copulax.copulas.base import Copula
from copulax.copulas.checks import copula_data
from copulax.copulas.families import FAMILIES, get_family
from copulax.copulas.family import Family, Parameter, Params
from copulax.copulas.rotation import Rotated, check_rotation, tau_sign
from copulax.errors import InputError
from copulax.numerics.arguments import check_broadcast, sample_shape, shown, split_params
from copulax.numerics.blocks import block_length, by_blocks
from copulax.numerics.compiling import host_jit
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.unit import inside, interior


class TailDependence(NamedTuple):
    """The coefficients at the corners (0, 0) and (1, 1)."""

    lower: Array
    upper: Array


class PairCopula(Copula):
    """A bivariate copula, made by `pair`.

    Methods take points `u` of shape (..., 2), broadcast them against the parameters, and compute
    in the precision of `u`. A NaN in a point gives NaN. The density at a coordinate of exactly
    0 or 1 is taken one rounding unit inside the square.
    """

    family: str = eqx.field(static=True)
    params: Params
    rotation: int = eqx.field(static=True)

    @staticmethod
    def from_vinecopulib(text: str | bytes) -> "PairCopula":
        """The copula in the JSON text of a vinecopulib `Bicop`."""
        return pair(*exchange.from_record(exchange.parse(text, "a vinecopulib pair copula")))

    @staticmethod
    def from_vinecopula(family: int, par: float = 0.0, par2: float = 0.0) -> "PairCopula":
        """The copula with this family code and parameters in R's VineCopula."""
        return pair(*exchange.from_code(family, par, par2))

    def to_vinecopulib(self) -> str:
        """A JSON text for `pyvinecopulib.Bicop.from_json`."""
        return json.dumps(exchange.to_record(self._plain()))

    def to_vinecopula(self) -> tuple[int, float, float]:
        """The arguments of VineCopula's `BiCop`: family, par and par2."""
        return exchange.to_code(self._plain())

    def flipped(self) -> "PairCopula":
        """The copula of the same two variables in the other order."""
        family, params = FAMILIES[self.family].transposed(self.params)
        return PairCopula(family, params, -self.rotation % 360)

    def log_prob(self, u: Any) -> Array:
        """The log density."""
        return self._at("log_prob", u)

    def cdf(self, u: Any) -> Array:
        """P(U1 ≤ u1, U2 ≤ u2)."""
        return self._at("cdf", u)

    def hfunc1(self, u: Any) -> Array:
        """P(U2 ≤ u2 | U1 = u1)."""
        return self._at("hfunc1", u)

    def hfunc2(self, u: Any) -> Array:
        """P(U1 ≤ u1 | U2 = u2)."""
        return self._at("hfunc2", u)

    def hinv1(self, u: Any) -> Array:
        """At (u1, q), the u2 with hfunc1(u1, u2) = q."""
        return self._at("hinv1", u)

    def hinv2(self, u: Any) -> Array:
        """At (q, u2), the u1 with hfunc2(u1, u2) = q."""
        return self._at("hinv2", u)

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Draws of shape (*shape, *batch_shape, 2), strictly inside the square."""
        return _sample(self, key, sample_shape(shape) + self.batch_shape)

    @property
    def dimension(self) -> int:
        return 2

    @property
    def parameter_count(self) -> int:
        return len(self.params)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(value.shape for value in self.params))

    @property
    def tau(self) -> Array:
        """Kendall's tau."""
        return _tau(self)

    @property
    def corner_dependence(self) -> Array:
        """Tail dependence at all four corners: entry [..., i, j] belongs to the corner (i, j)."""
        lower, upper, across = FAMILIES[self.family].tail_dependence(self.params)
        corners = [jnp.broadcast_to(c, self.batch_shape) for c in (lower, across, across, upper)]
        square = jnp.stack(corners, axis=-1).reshape(*self.batch_shape, 2, 2)
        return jnp.rot90(square, self.rotation // 90, axes=(-2, -1))

    @property
    def tail_dependence(self) -> TailDependence:
        """The lower and upper tail dependence coefficients."""
        corners = self.corner_dependence
        return TailDependence(corners[..., 0, 0], corners[..., 1, 1])

    def __repr__(self) -> str:
        return f"pair({self.family!r}, {shown(self.params)}, rotation={self.rotation})"

    def _plain(self) -> exchange.Plain:
        if self.batch_shape:
            raise InputError("Only a copula with scalar parameters can be exported.")
        return self.family, list(map(float, self.params)), self.rotation

    def _at(self, method: str, u: Any) -> Array:
        u = copula_data(u, 2)
        check_broadcast("The points and the parameters", u.shape[:-1], self.batch_shape)
        what = method, self.family, self.rotation
        if (length := block_length(u, self.params)) and not self.batch_shape:
            return by_blocks(functools.partial(_on_host, what, self.params), u, length)
        return _apply(what, self.params, u)


def _with_slope_of(value: Array, smooth: Array) -> Array:
    """`value`, with the derivatives of `smooth`, which differs from it by rounding at most."""
    return jax.lax.stop_gradient(value) + (smooth - jax.lax.stop_gradient(smooth))


@functools.partial(jax.jit, static_argnums=0)
def _apply(what: tuple[str, str, int], params: Params, u: Array) -> Array:
    method, family, rotation = what
    params = tuple(value.astype(u.dtype) for value in params)
    copula = Rotated(FAMILIES[family], params, rotation)
    u1, u2 = u[..., 0], u[..., 1]
    first, second = interior(u1), interior(u2)

    def exact_at_ends(level: Array, value: Array) -> Array:
        return jnp.where((level == 0) | (level == 1), level, value)

    match method:
        case "log_prob":
            result = copula.evaluate(first, second).log_prob
        case "hfunc1":
            result = exact_at_ends(u2, copula.evaluate(first, second).hfunc1.p)
        case "hfunc2":
            result = exact_at_ends(u1, copula.evaluate(first, second).hfunc2.p)
        case "hinv1":
            result = exact_at_ends(u2, copula.inverse(first, second).p)
        case "hinv2":
            result = exact_at_ends(u1, copula.inverse(second, first, given_second=True).p)
        case _:
            mass, most = copula.cdf(first, second), jnp.minimum(u1, u2)
            least = jnp.maximum(most - (1 - jnp.maximum(u1, u2)), 0)
            result = _with_slope_of(jnp.clip(mass, least, most), mass)
    # Under jit nothing can raise, so what an eager call would refuse becomes NaN.
    valid = (u1 >= 0) & (u1 <= 1) & (u2 >= 0) & (u2 <= 1)
    return jnp.where(valid & within(copula.family.parameters, params), result, jnp.nan)


_on_host = host_jit(_apply)


@functools.partial(jax.jit, static_argnums=2)
def _sample(copula: PairCopula, key: Array, shape: tuple[int, ...]) -> Array:
    dtype = jnp.result_type(float, *copula.params)
    params = tuple(value.astype(dtype) for value in copula.params)
    first, level = (interior(p) for p in jax.random.uniform(key, (2, *shape), dtype))
    second = Rotated(FAMILIES[copula.family], params, copula.rotation).inverse(first, level)
    return jnp.stack([first.p, inside(second)], axis=-1)


@jax.jit
def _tau(copula: PairCopula) -> Array:
    tau = Rotated(FAMILIES[copula.family], copula.params, copula.rotation).tau()
    return jnp.broadcast_to(tau, copula.batch_shape)


def within(parameters: tuple[Parameter, ...], values: Params) -> Any:
    """Where all the values lie in their parameters' domains."""
    allowed = (each.allows(value) for each, value in zip(parameters, values, strict=True))
    return functools.reduce(jnp.logical_and, allowed, True)


def check_domain(family: str, parameter: Parameter, value: Any) -> None:
    """Raise if a concrete value lies outside the parameter's domain."""
    if not is_traced(value):
        value = np.asarray(value)
        for bad in value[~parameter.allows(value)][:1]:
            raise InputError(
                f"{family}: {parameter.name} must lie in {parameter.domain}, but is {bad}."
            )


def pair(family: str, params: Any = (), rotation: int = 0) -> PairCopula:
    """Make a pair copula.

    Args:
        family: A name such as "clayton" or "bb7".
        params: A tuple with an entry for each parameter, in vinecopulib's order. Entries may be
            arrays, which broadcast against the data. A lone parameter needs no tuple.
        rotation: 0, 90, 180 or 270 degrees.
    """
    parameters = get_family(family).parameters
    values = split_params(family, [parameter.name for parameter in parameters], params)
    for parameter, value in zip(parameters, values, strict=True):
        check_domain(family, parameter, value)
    check_broadcast("The parameters", *(value.shape for value in values))
    return PairCopula(family, tuple(map(jnp.asarray, values)), check_rotation(rotation))


def pair_from_tau(family: str, tau: Any, rotation: int = 0) -> PairCopula:
    """The copula of a one-parameter family whose Kendall's tau, after rotation, is `tau`."""
    definition = get_family(family)
    if len(definition.parameters) != 1:
        raise InputError(
            f"Tau determines one parameter, but {family} has {len(definition.parameters)}."
        )
    unrotated = tau_sign(check_rotation(rotation)) * as_float(tau, "tau")
    if not is_traced(unrotated):
        if not np.all(np.abs(unrotated) < 1):
            raise InputError(f"tau must lie in (-1, 1), but is {tau}.")
        if len(definition.rotations) > 1 and np.any(unrotated < 0):
            raise InputError(
                f"{family} with rotation {rotation} cannot have tau = {tau}. "
                "Rotations 0 and 180 give positive tau; 90 and 270 give negative tau."
            )
    return PairCopula(family, (_from_tau(definition, unrotated),), rotation)


@functools.partial(jax.jit, static_argnums=0)
def _from_tau(family: Family, tau: Array) -> Array:
    theta = family.from_tau(tau)
    # A root search can end a rounding error below the domain's closed end.
    return _with_slope_of(jnp.maximum(theta, family.parameters[0].ends[0]), theta)
