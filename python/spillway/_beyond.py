"""Those of NumPy's functions that the standard lacks, or has in another form, written with the standard's."""

import math
from collections.abc import Callable

import numpy as np

import spillway as xp

from ._array import Array, Axes, Operand
from ._elementwise import together
from ._errors import UnsupportedError


def refusal(what: str) -> UnsupportedError:
    return UnsupportedError(f"Spillway has no lazy {what}; to use NumPy's on a copy, call numpy.asarray first")


def _dot(a: Operand, b: Operand) -> Array:
    if max(np.ndim(a), np.ndim(b)) > 2:
        raise refusal("numpy.dot beyond two dimensions")
    return xp.matmul(a, b) if np.ndim(a) and np.ndim(b) else xp.multiply(a, b)


def _isclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    first, values = together(a, b)
    x, y = (xp.asarray(value, dtype=xp.float64, device=first.device) for value in values)
    close = (abs(x - y) <= atol + rtol * abs(y)) & xp.isfinite(y) | (x == y)
    return close | xp.isnan(x) & xp.isnan(y) if equal_nan else close


def _norm(x: Array, ord: float | None = None, axis: Axes = None, keepdims: bool = False) -> Array:
    if ord is not None and x.ndim == 2 and axis in (None, (0, 1)):
        return xp.linalg.matrix_norm(x, ord=ord, keepdims=keepdims)
    if ord is not None and (isinstance(axis, tuple) or axis is None and x.ndim != 1):
        raise refusal("numpy.linalg.norm over these axes")
    return xp.linalg.vector_norm(x, ord=2 if ord is None else ord, axis=axis, keepdims=keepdims)


def _flat_unless(axis: int | None, x: Array) -> Array:
    return xp.reshape(x, -1) if axis is None else x


def _rows(x: Operand) -> Operand:
    return x if np.ndim(x) > 1 else np.reshape(x, (1, -1))


def _columns(x: Operand) -> Operand:
    return x if np.ndim(x) > 1 else np.reshape(x, (-1, 1))


def _real(x: Operand, like: Operand = 0.0) -> Array:
    """Returns x as doubles, in its own engine or else in that of like."""
    first, values = together(x, like)
    return xp.asarray(values[0], dtype=xp.float64, device=first.device)


def _cbrt(x: Array) -> Array:
    root = xp.copysign(abs(_real(x)) ** (1 / 3), _real(x))
    refined = root - (root - x / (root * root)) / 3  # a third is not exact, and a step of Newton's makes up for it
    return xp.astype(xp.where(xp.isfinite(refined), refined, root), xp.float32 if x.dtype == xp.float32 else xp.float64)


def _fmod(a: Operand, b: Operand) -> Array:
    first, (x, y) = together(a, b)
    rest = xp.remainder(abs(x), abs(y))
    return xp.where(xp.signbit(xp.asarray(x, device=first.device)), -rest, rest)


def _modf(x: Array) -> tuple[Array, Array]:
    whole = xp.trunc(x * 1.0)
    return xp.copysign(xp.where(xp.isinf(x), 0.0, x - whole), whole), whole


def _round(a: Array, decimals: int = 0) -> Array:
    scale = 10.0 ** abs(decimals)
    return xp.round(a) if decimals == 0 else xp.astype(xp.round(a * scale) / scale if decimals > 0 else xp.round(a / scale) * scale, a.dtype)


def _diag(v: Array, k: int = 0) -> Array:
    if v.ndim == 2:
        return xp.linalg.diagonal(v, offset=k)
    if v.ndim != 1:
        raise ValueError("diag takes a vector or a matrix")
    padded = xp.concat([v, xp.zeros(abs(k), dtype=v.dtype, device=v.device)])
    return xp.where(xp.eye(len(padded), k=k, dtype=xp.bool, device=v.device), padded[:, None] if k > 0 else padded, False)


def _matrix(x: Array, what: str) -> Array:
    if x.ndim > 2:
        raise refusal(f"numpy.{what} beyond two dimensions")
    return x


def _cov(m: Array, *, rowvar: bool = True, bias: bool = False, correction: int | None = None) -> Array:
    x = _real(_matrix(m, "cov"))
    x = xp.reshape(x, (-1, 1)) if x.ndim < 2 else x.T if rowvar else x
    centred = x - xp.mean(x, axis=0)
    return (centred.T @ centred / max(len(x) - (not bias if correction is None else correction), 0)).squeeze()


def _corrcoef(x: Array, *, rowvar: bool = True) -> Array:
    c = _cov(x, rowvar=rowvar)
    if not c.shape:
        return c / c
    spread = xp.sqrt(xp.linalg.diagonal(c))
    return xp.clip(c / spread[:, None] / spread, -1, 1)


def _average(a: Operand, axis: int | None = None, weights: Operand | None = None) -> Array:
    x = xp.asarray(a) if weights is None else _real(a, weights)
    if weights is None:
        return xp.mean(x, axis=axis)
    w = _real(weights, x)
    if w.shape != x.shape:
        if axis is None or w.shape != (x.shape[axis],):
            raise ValueError(f"weights of shape {w.shape} do not fit an array of shape {x.shape} along axis {axis}")
        w = xp.reshape(w, (-1, *[1] * (x.ndim - 1 - axis % x.ndim)))
    return xp.sum(x * w, axis=axis) / xp.sum(xp.broadcast_to(w, x.shape), axis=axis)


def _nansum(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return xp.sum(xp.where(xp.isnan(a), False, a), axis=axis, keepdims=keepdims)


def _nanmean(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    mean = _nansum(a, axis, keepdims=keepdims) / xp.count_nonzero(~xp.isnan(a), axis=axis, keepdims=keepdims)
    return xp.astype(mean, a.dtype) if a.dtype.kind == "f" else mean


def _nan_to_num(x: Array, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Array:
    if x.dtype.kind != "f":
        return x.copy()
    most = float(xp.finfo(x.dtype).max)
    ends = xp.where(x == math.inf, most if posinf is None else posinf, xp.where(x == -math.inf, -most if neginf is None else neginf, x))
    return xp.where(xp.isnan(x), nan, ends)


def _base(x: Array) -> Array:
    return x if x._view is None else _base(x._view.base)


FUNCTIONS: dict[str, Callable[..., object]] = {
    "exp2": lambda x: xp.pow(2.0, x),
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "fmax": lambda a, b: xp.where(np.isnan(a), b, xp.where(np.isnan(b), a, xp.maximum(a, b))),
    "fmin": lambda a, b: xp.where(np.isnan(a), b, xp.where(np.isnan(b), a, xp.minimum(a, b))),
    "expit": lambda x: 1 / (1 + xp.exp(-x)),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "iscomplexobj": lambda x: False,
    "may_share_memory": lambda a, b: isinstance(a, Array) and isinstance(b, Array) and _base(a) is _base(b),
    "copy": lambda a: a.copy(),
    "ravel": lambda a: xp.reshape(a, -1),
    "transpose": lambda a, axes=None: xp.permute_dims(a, tuple(reversed(range(a.ndim))) if axes is None else axes),
    "squeeze": lambda a, axis=None: xp.squeeze(a, tuple(i for i, side in enumerate(a.shape) if side == 1) if axis is None else axis),
    "cumsum": lambda a, axis=None, dtype=None: xp.cumulative_sum(_flat_unless(axis, a), axis=axis, dtype=dtype),
    "cumprod": lambda a, axis=None, dtype=None: xp.cumulative_prod(_flat_unless(axis, a), axis=axis, dtype=dtype),
    "vstack": lambda tup: xp.concat([_rows(x) for x in tup]),
    "hstack": lambda tup: xp.concat(tup, axis=0 if np.ndim(tup[0]) == 1 else 1),
    "column_stack": lambda tup: xp.concat([_columns(x) for x in tup], axis=1),
    "outer": lambda a, b: xp.multiply(np.reshape(a, (-1, 1)), np.reshape(b, (1, -1))),
    "unique": lambda ar: xp.unique_values(ar),
    "divmod": lambda a, b: (xp.floor_divide(a, b), xp.remainder(a, b)),
    "float_power": lambda a, b: xp.pow(_real(a, b), b),
    "heaviside": lambda a, b: xp.where(xp.equal(_real(a, b), 0), b, (xp.sign(_real(a, b)) + 1) / 2),
    "logaddexp2": lambda a, b: xp.logaddexp(_real(a, b) * math.log(2), _real(b, a) * math.log(2)) / math.log(2),
    "ptp": lambda a, axis=None, *, keepdims=False: xp.max(a, axis=axis, keepdims=keepdims) - xp.min(a, axis=axis, keepdims=keepdims),
    "flatnonzero": lambda a: xp.nonzero(xp.reshape(a, -1))[0],
    "diagonal": lambda a, offset=0: xp.linalg.diagonal(_matrix(a, "diagonal"), offset=offset),
    "trace": lambda a, offset=0: xp.linalg.trace(_matrix(a, "trace"), offset=offset),
    "cbrt": _cbrt,
    "fmod": _fmod,
    "modf": _modf,
    "round": _round,
    "diag": _diag,
    "cov": _cov,
    "corrcoef": _corrcoef,
    "average": _average,
    "nansum": _nansum,
    "nanmean": _nanmean,
    "nan_to_num": _nan_to_num,
    "dot": _dot,
    "norm": _norm,
    "isclose": _isclose,
    "allclose": lambda *args, **options: bool(xp.all(_isclose(*args, **options))),
    "array_equal": lambda a1, a2: np.shape(a1) == np.shape(a2) and bool(xp.all(xp.equal(a1, a2))),
}
