"""Reductions and scans."""

import builtins
import math
from collections.abc import Callable

import spillway as xp

from . import _dtypes
from ._array import Array, Axes
from ._creation import astype
from ._dtypes import DType, DTypeLike, checked, float64, narrowed
from ._layout import axes_of, axis_of, down
from ._manipulation import last_in_rows
from ._node import COSTLY, Node, choose

_IDENTITIES = {"sum": 0.0, "prod": 1.0}
_PLURALS = {"sum": "Sums", "prod": "Prods", "min": "Mins", "max": "Maxs"}


class _Groups:
    """The cells of an array as a matrix, which is reduced as a whole, or for each row, or for each column."""

    def __init__(self, x: Array, axis: Axes, keepdims: bool) -> None:
        axes = tuple(sorted(axes_of(axis, x.ndim)))
        self.x, self.count = x, math.prod(x.shape[i] for i in axes)
        self.shape = tuple(1 if i in axes else side for i, side in enumerate(x.shape) if keepdims or i not in axes)
        if len(axes) == x.ndim:
            self.each, self.node = "", x._node
        elif axes and axes == tuple(range(len(axes))):
            self.each, self.node = "col", x._node.reshaped(self.count, math.prod(self.shape))
        else:
            self.each, self.node = "row", last_in_rows(x, axes)

    def reduce(self, name: str, node: Node) -> Node:
        """Returns a row, a column or a cell, which cellwise operators repeat to fit the matrix."""
        rows, cols = node.rows if self.each == "row" else 1, node.cols if self.each == "col" else 1
        if self.count == 0 and name not in _IDENTITIES:
            raise ValueError(f"no cells have no {name}")
        if self.count <= 1:
            return node if self.count else node.graph.fill(rows, cols, _IDENTITIES[name])
        return node.graph.node(f"{self.each}{_PLURALS[name]}({{0}})" if self.each else f"as.matrix({name}({{0}}))", rows, cols, (node,), COSTLY)

    def result(self, node: Node, dtype: DType, exact: bool = False) -> Array:
        # In single precision a vector of sums keeps its digits, so that the engine can fuse it with its readers.
        exact = exact or dtype.kind == "f" and node.graph.child.single and node.size > 1
        return self.x._like(node if exact else narrowed(node, dtype), self.shape, dtype)


def _total_type(x: Array, dtype: DTypeLike | None) -> DType:
    if dtype is not None:
        return checked(dtype)
    return x.dtype if x.dtype.kind == "f" else _dtypes.uint64 if x.dtype.kind == "u" else _dtypes.int64


def _float_type(x: Array) -> DType:
    return x.dtype if x.dtype.kind == "f" else float64


def _total(name: str, x: Array, axis: Axes, dtype: DTypeLike | None, keepdims: bool) -> Array:
    own = _total_type(x, dtype)
    groups = _Groups(astype(x, own, copy=False), axis, keepdims)
    return groups.result(groups.reduce(name, groups.node), own)


def sum(x: Array, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Array:
    return _total("sum", x, axis, dtype, keepdims)


def prod(x: Array, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Array:
    return _total("prod", x, axis, dtype, keepdims)


def _extreme(name: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    groups = _Groups(x, axis, keepdims)
    return groups.result(groups.reduce(name, groups.node), x.dtype, exact=True)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _extreme("max", x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _extreme("min", x, axis, keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    groups = _Groups(x, axis, keepdims)
    return groups.result(groups.reduce("sum", groups.node) / float(groups.count), _float_type(x))


def _spread(x: Array, axis: Axes, correction: float, keepdims: bool, finish: Callable[[Node], Node]) -> Array:
    groups = _Groups(x, axis, keepdims)
    deviations = groups.node - groups.reduce("sum", groups.node) / float(groups.count) if x.size else groups.node
    freedom = groups.count - correction
    return groups.result(finish(groups.reduce("sum", deviations * deviations) / (float(freedom) if freedom > 0 else math.nan)), _float_type(x))


def var(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    return _spread(x, axis, correction, keepdims, lambda variance: variance)


def std(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    return _spread(x, axis, correction, keepdims, lambda variance: variance.map("sqrt"))


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    groups = _Groups(astype(x, _dtypes.bool, copy=False), axis, keepdims)
    return groups.result(groups.reduce("sum", groups.node), _dtypes.int64, exact=True)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return xp.greater(count_nonzero(x, axis=axis, keepdims=keepdims), 0)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return xp.equal(count_nonzero(xp.logical_not(x), axis=axis, keepdims=keepdims), 0)


def _place(name: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    """Finds the first extreme, or the first NaN."""
    groups = _Groups(x, axis, keepdims)
    node = groups.node
    best = groups.reduce(name, node)
    if not x.size:
        return groups.result(best, _dtypes.int64)
    if groups.each or node.cols == 1:
        places = node.graph.count(0, 1, groups.count)
        places = places.transposed() if groups.each == "row" else places
    else:
        places = node.graph.count(0, node.cols, node.rows) + node.graph.count(0, 1, node.cols).transposed()
    return groups.result(groups.reduce("min", choose(node.eq(best) | node.map("is.nan"), places, math.inf)), _dtypes.int64, exact=True)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _place("max", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _place("min", x, axis, keepdims)


def _scan(name: str, x: Array, axis: int | None, dtype: DTypeLike | None, include_initial: bool) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError("an array of several dimensions needs an axis")
    own = _total_type(x, dtype)
    x = astype(x if x.ndim else xp.reshape(x, 1), own, copy=False)
    axis = axis_of(axis or 0, x.ndim)
    result = down(x, axis, lambda node: narrowed(node.scanned(name), own))
    if not include_initial:
        return result
    return xp.concat([xp.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), _IDENTITIES[name], dtype=own, device=x.device), result], axis=axis)


def cumulative_sum(x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False) -> Array:
    return _scan("sum", x, axis, dtype, include_initial)


def cumulative_prod(x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False) -> Array:
    return _scan("prod", x, axis, dtype, include_initial)


def diff(x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None) -> Array:
    if n < 0:
        raise ValueError(f"n cannot be {n}")
    x = xp.concat([part for part in (prepend, x, append) if part is not None], axis=axis)
    before, change = (slice(None),) * axis_of(axis, x.ndim), xp.not_equal if x.dtype.kind == "b" else xp.subtract
    for _ in range(builtins.min(n, x.shape[axis])):
        x = change(x[(*before, slice(1, None))], x[(*before, slice(-1))])
    return x
