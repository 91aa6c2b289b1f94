"""The Array API's extension for linear algebra."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import spillway as xp

from . import _factors
from ._array import Array, Axes
from ._dtypes import DType, DTypeLike, finfo, float64, result_type
from ._errors import LinAlgError
from ._factors import MIRRORED, factorise
from ._layout import axis_of
from ._manipulation import matrix_transpose
from ._node import COSTLY
from ._products import each_matrix, matmul, tensordot, vecdot

# fmt: off
__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]
# fmt: on


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _float_type(*arrays: Array) -> DType:
    dtype = result_type(*arrays)
    return dtype if dtype.kind == "f" else float64


def _in_doubles(work: Callable[..., Sequence[Array]], *arrays: Array) -> list[Array]:
    results = each_matrix(work, *(xp.astype(x, float64, copy=False) for x in arrays))
    return [xp.astype(x, _float_type(*arrays), copy=False) for x in results]


def _square(x: Array) -> Array:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"this needs a square matrix, not an array of shape {x.shape}")
    return x


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    (lower,) = _in_doubles(lambda a: factorise(f"L = cholesky({MIRRORED})", "L", A=a) if a.size else [a], _square(x).mT if upper else _square(x))
    return lower.mT if upper else lower


def eigh(x: Array, /) -> EighResult:
    return EighResult(*_in_doubles(lambda a: _factors.eigh(a) if a.size else [xp.reshape(a, -1), a], _square(x)))


def eigvalsh(x: Array, /) -> Array:
    return eigh(x).eigenvalues


def inv(x: Array, /) -> Array:
    return _in_doubles(lambda a: factorise("X = inv(A)", "X", A=a) if a.size else [a], _square(x))[0]


def solve(x1: Array, x2: Array, /) -> Array:
    x2 = xp.asarray(x2, device=x1.device)
    if x2.ndim == 1:
        return solve(x1, x2[:, None])[..., 0]
    return _in_doubles(lambda a, b: factorise("X = solve(A, B)", "X", A=a, B=b), _square(x1), x2)[0]


def det(x: Array, /) -> Array:
    return _in_doubles(lambda a: [factorise("d = as.matrix(det(A))", "d", A=a)[0][0, 0] if a.size else xp.ones((), device=a.device)], _square(x))[0]


def slogdet(x: Array, /) -> SlogdetResult:
    def work(a: Array) -> list[Array]:
        if not a.size:
            return [xp.ones((), device=a.device), xp.zeros((), device=a.device)]
        try:
            parity, u = factorise("[P, L, U] = lu(A); parity = as.matrix(det(P))", "parity U", A=a)
        except LinAlgError:
            if not xp.all(xp.isfinite(a)):
                raise
            return [xp.zeros((), device=a.device), xp.full((), -math.inf, device=a.device)]
        return [parity[0, 0] * xp.prod(xp.sign(diagonal(u))), xp.sum(xp.log(abs(diagonal(u))))]

    return SlogdetResult(*_in_doubles(work, _square(x)))


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    if mode not in ("reduced", "complete"):
        raise ValueError(f'mode is "reduced" or "complete", not {mode!r}')
    return QRResult(*_in_doubles(lambda a: _factors.householder(a, mode == "complete"), x))


def _completed(basis: Array) -> Array:
    rows, cols = basis.shape
    return basis if rows == cols else xp.concat([basis, _factors.householder(basis, True)[0][:, cols:]], axis=1)


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    def work(a: Array) -> list[Array]:
        u, s, vt = _factors.svd(a)
        return [_completed(u), s, _completed(vt.T).T] if full_matrices else [u, s, vt]

    return SVDResult(*_in_doubles(work, x))


def svdvals(x: Array, /) -> Array:
    return _in_doubles(lambda a: [_factors.svd(a)[1]], x)[0]


def _significant(x: Array, s: Array, rtol: float | Array | None) -> Array:
    if rtol is None:
        rtol = max(x.shape[-2:]) * finfo(s.dtype).eps
    return s > s[..., :1] * (rtol[..., None] if isinstance(rtol, Array) else rtol)


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    return xp.count_nonzero(_significant(x, svdvals(x), rtol), axis=-1)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    u, s, vt = svd(x, full_matrices=False)
    return (vt.mT * xp.where(_significant(x, s, rtol), 1 / s, 0)[..., None, :]) @ u.mT


def matrix_power(x: Array, n: int, /) -> Array:
    if n == 0:
        return xp.broadcast_to(xp.eye(_square(x).shape[-1], dtype=x.dtype, device=x.device), x.shape)
    base = inv(x) if n < 0 else _square(x)
    result = base.copy()
    for bit in bin(abs(n))[3:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    if x.ndim < 2:
        raise ValueError("only a matrix has a diagonal")
    rows, cols = x.shape[-2:]
    top, left = max(-offset, 0), max(offset, 0)
    n = max(min(rows - top, cols - left), 0)
    if x.ndim == 2 and n > 1:
        block = x._node.part(top, n, left, n)
        return x._like(block.graph.node("diag({0})", n, 1, (block,), COSTLY), (n,))
    return xp.reshape(x, (*x.shape[:-2], rows * cols))[..., top * cols + left :: cols + 1][..., :n].copy()


def trace(x: Array, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    return xp.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def outer(x1: Array, x2: Array, /) -> Array:
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError("outer takes two vectors")
    return x1[:, None] * x2[None, :]


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis_of(axis, x1.ndim)] != 3 or x2.shape[axis_of(axis, x2.ndim)] != 3:
        raise ValueError("cross takes vectors of three cells")
    return xp.roll(x1, -1, axis=axis) * xp.roll(x2, 1, axis=axis) - xp.roll(x1, 1, axis=axis) * xp.roll(x2, -1, axis=axis)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    wide = xp.astype(x, float64, copy=False)
    if ord == 2:
        norm = xp.sqrt(xp.sum(wide * wide, axis=axis, keepdims=keepdims))
    elif math.isinf(ord):
        norm = (xp.max if ord > 0 else xp.min)(abs(wide), axis=axis, keepdims=keepdims)
    elif ord in (0, 1):
        norm = xp.sum(abs(wide) if ord else wide != 0, axis=axis, keepdims=keepdims)
    else:
        norm = xp.sum(abs(wide) ** ord, axis=axis, keepdims=keepdims) ** (1 / ord)
    return xp.astype(norm, _float_type(x), copy=False)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Array:
    if ord == "fro":
        norm = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        norm = xp.sum(svdvals(x), axis=-1)
    elif ord in (1, -1, 2, -2, math.inf, -math.inf):
        sizes = svdvals(x) if abs(ord) == 2 else vector_norm(x, axis=-2 if abs(ord) == 1 else -1, ord=1)
        norm = (xp.max if ord > 0 else xp.min)(sizes, axis=-1)
    else:
        raise ValueError(f"a matrix has no norm of order {ord!r}")
    return norm[..., None, None] if keepdims else norm
