"""Functions that make arrays, or change their type."""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np

import spillway as xp

from . import _dtypes
from ._array import Array, Shape, layout
from ._dtypes import DType, DTypeLike, Scalar, as_cell, checked, converted
from ._engine import Engine, current_engine
from ._frame import Frame
from ._layout import shape_of
from ._node import Node, choose
from ._transfer import is_sparse, is_table, send_dense, send_sparse

if TYPE_CHECKING:
    import scipy.sparse


def _engine(device: Engine | None) -> Engine:
    if device is not None and not isinstance(device, Engine):
        raise ValueError(f"a device is a spillway.Engine, not {device!r}")
    return device or current_engine()


def asarray(obj: object, /, *, dtype: DTypeLike | None = None, device: Engine | None = None, copy: bool | None = None) -> Array:
    """Returns an array in an engine, of anything that NumPy takes, a sparse matrix of SciPy's, or a table of numbers."""
    if isinstance(obj, Array) and device in (None, obj.device):
        if copy is False and dtype is not None and checked(dtype) != obj.dtype:
            raise ValueError("a change of type makes a copy")
        return astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False:
        raise ValueError("data can only be copied into the engine's process")
    if isinstance(obj, list | tuple) and (inner := next((item for item in obj if isinstance(item, Array)), None)) is not None:
        return xp.stack([asarray(item, dtype=dtype, device=device or inner.device) for item in obj])
    if isinstance(obj, Frame) or is_table(obj) and not hasattr(obj, "to_numpy"):
        owner = obj.device if isinstance(obj, Frame) else _engine(device)
        return asarray(owner._call("X = as.matrix(F)", F=obj)["X"], dtype=dtype, device=device)
    engine = _engine(device)
    if is_sparse(obj):
        return _from_sparse(engine, obj, dtype)
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("Spillway has no masks; say what the masked cells hold, with filled()")
    values = np.asarray(obj, dtype=None if dtype is None else checked(dtype))
    own = checked(np.float32 if values.dtype == np.float16 else values.dtype)
    return Array(engine, send_dense(engine._graph, values, *layout(values.shape)), values.shape, own)


def _from_sparse(engine: Engine, matrix: "scipy.sparse.sparray", dtype: DTypeLike | None) -> Array:
    own = checked(matrix.dtype if dtype is None else dtype)
    return Array(engine, send_sparse(engine._graph, matrix.reshape(layout(matrix.shape)).astype(own, copy=False)), matrix.shape, own)


def from_dlpack(x: object, /, *, device: Engine | None = None, copy: bool | None = None) -> Array:
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("data can only be copied into the engine's process")
    return asarray(np.from_dlpack(x), device=device)


def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Engine | None = None) -> Array:
    if device not in (None, x.device):
        x = asarray(x, device=device)
    if (to := checked(dtype)) == x.dtype:
        return x.copy() if copy else x
    node = x._node
    if to.kind in "iu" and x.dtype.kind == "f":
        node = choose(node < 0.0, node.map("ceil"), node.map("floor"))
    return x._like(node if np.can_cast(x.dtype, to) else converted(node, to), dtype=to)


def full(shape: int | Shape, fill_value: Scalar | Array, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    if isinstance(fill_value, Array):
        return xp.broadcast_to(asarray(fill_value, dtype=dtype, device=device), shape_of(shape))
    engine, sides, own = _engine(device), shape_of(shape), checked(np.result_type(fill_value) if dtype is None else dtype)
    return Array(engine, engine._graph.fill(*layout(sides), as_cell(fill_value, own)), sides, own)


def zeros(shape: int | Shape, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: int | Shape, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


def full_like(x: Array, /, fill_value: Scalar | Array, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device or x.device)


def zeros_like(x: Array, /, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def _steps(engine: Engine, n: int, start: float, step: float) -> Node:
    return engine._graph.count(0, 1, n) * float(step) + float(start)


def _vector(engine: Engine, node: Node, dtype: DType) -> Array:
    return astype(Array(engine, node, (node.rows,), _dtypes.float64), dtype, copy=False)


def arange(start: float, /, stop: float | None = None, step: float = 1, *, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    if stop is None:
        start, stop = 0, start
    start, stop, step = (v.item() if isinstance(v, Array | np.generic) else v for v in (start, stop, step))
    engine, whole = _engine(device), all(isinstance(v, int) for v in (start, stop, step))
    own = checked(dtype) if dtype is not None else _dtypes.int64 if whole else _dtypes.float64
    n = max(0, int(-((start - stop) // step)) if whole else math.ceil((stop - start) / step))
    if n and own.kind != "f":
        as_cell(start, own), as_cell(start + (n - 1) * step, own)
    return _vector(engine, _steps(engine, n, start, step), own)


def linspace(start: float, stop: float, /, num: int, *, dtype: DTypeLike | None = None, device: Engine | None = None, endpoint: bool = True) -> Array:
    engine, (n,) = _engine(device), shape_of(num)
    node = _steps(engine, n, start, (stop - start) / max(n - endpoint, 1))
    if endpoint and n > 1:
        node = choose(engine._graph.count(1, 1, n) < float(n), node, float(stop))
    return _vector(engine, node, checked(dtype or _dtypes.float64))


def _offsets(engine: Engine, rows: int, cols: int) -> Array:
    """Returns each cell's column less its row."""
    return arange(cols, dtype=_dtypes.float64, device=engine) - arange(rows, dtype=_dtypes.float64, device=engine)[:, None]


def eye(n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DTypeLike | None = None, device: Engine | None = None) -> Array:
    rows, cols = shape_of((n_rows, n_rows if n_cols is None else n_cols))
    return astype(_offsets(_engine(device), rows, cols) == k, dtype or _dtypes.float64, copy=False)


def tril(x: Array, /, *, k: int = 0) -> Array:
    return xp.where(_offsets(x.device, *x.shape[-2:]) <= k, x, False)


def triu(x: Array, /, *, k: int = 0) -> Array:
    return xp.where(_offsets(x.device, *x.shape[-2:]) >= k, x, False)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing is "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    return xp.broadcast_arrays(
        *(xp.reshape(x, tuple(x.size if i == own else 1 for i in range(len(axes)))) for x, own in zip(arrays, axes, strict=True))
    )
