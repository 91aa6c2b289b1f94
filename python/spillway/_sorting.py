"""Sorting, searching and sets. Where only the data tell a result's shape, it is computed at once."""

import math
from typing import Literal, NamedTuple

import spillway as xp

from . import _dtypes
from ._array import Array, Operand
from ._creation import arange, asarray, astype
from ._elementwise import together
from ._layout import axis_of, down, scattered
from ._manipulation import concat, reshape, taken
from ._node import COSTLY, Node


def _order(node: Node, descending: bool) -> Node:
    """Returns the numbers of a matrix's cells, column by column, that put each column in order."""
    keys = node.transposed().reshaped(node.size, 1)
    if descending:
        keys = keys * -1.0
    if node.cols == 1:
        return node.graph.node("order(target={0}, index.return=TRUE)", node.size, 1, (keys,), COSTLY)
    columns = (node.graph.count(0, 1, node.size) / float(max(node.rows, 1))).map("floor")
    return node.graph.node("order(target=cbind({0}, {1}), by=seq(1, 2), index.return=TRUE)", node.size, 1, (columns, keys), COSTLY)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    def work(node: Node) -> Node:
        return _order(node, descending).reshaped(node.cols, node.rows).transposed() - node.graph.count(1, max(node.rows, 1), node.cols).transposed()

    if not x.size:
        return xp.zeros(x.shape, dtype=_dtypes.int64, device=x.device)
    result = down(x, axis_of(axis, x.ndim), work)
    return result._like(result._node, dtype=_dtypes.int64)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    def work(node: Node) -> Node:
        return node.transposed().reshaped(node.size, 1).gathered(_order(node, descending)).reshaped(node.cols, node.rows).transposed()

    return down(x, axis_of(axis, x.ndim), work)


def _unsorted(values: Array, order: Array) -> Array:
    """Returns the vector of which order takes values."""
    return values._like(scattered(values._node, order._node + 1.0, values._node))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    if not x.ndim:
        raise ValueError("an array with no dimensions has no indices")
    places = arange(x.size, device=x.device)[reshape(astype(x, _dtypes.bool), -1)]
    return (places,) if x.ndim == 1 else tuple(places // max(math.prod(x.shape[i + 1 :]), 1) % max(side, 1) for i, side in enumerate(x.shape))


def searchsorted(x1: Array, x2: Operand, /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None) -> Array:
    """Sorts both together, and counts the cells of x1 before each of x2."""
    if side not in ("left", "right") or x1.ndim != 1:
        raise ValueError('searchsorted takes a vector, and the side "left" or "right"')
    wanted = asarray(x2, dtype=_dtypes.result_type(x1, x2) if isinstance(x2, int | float) else None, device=x1.device)
    flat = reshape(wanted, -1)
    order = argsort(concat([flat, x1] if side == "left" else [x1, flat]))
    counts = _unsorted(xp.cumulative_sum(order >= flat.size if side == "left" else order < x1.size), order)
    return reshape(counts[: flat.size] if side == "left" else counts[x1.size :], wanted.shape, copy=True)


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    first, values = together(x1, x2)
    cells, among = (asarray(value, dtype=_dtypes.result_type(*values), device=first.device) for value in values)
    among = reshape(among, -1)
    found = (searchsorted(among, cells, side="right") > searchsorted(among, cells)) & ~xp.isnan(cells)
    return ~found if invert else found


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Array, /) -> UniqueAll:
    flat = reshape(x, -1, copy=True)
    order = argsort(flat)
    ordered = taken(flat, order, 0)
    begins = concat([xp.ones(min(x.size, 1), dtype=_dtypes.bool, device=x.device), xp.not_equal(ordered[1:], ordered[:-1])])
    (starts,) = nonzero(begins)
    inverse = reshape(_unsorted(xp.cumulative_sum(begins) - 1, order), x.shape, copy=True)
    return UniqueAll(taken(ordered, starts, 0), taken(order, starts, 0), inverse, xp.diff(starts, append=asarray([x.size], device=x.device)))


def unique_counts(x: Array, /) -> UniqueCounts:
    values, _, _, counts = unique_all(x)
    return UniqueCounts(values, counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    values, _, inverse, _ = unique_all(x)
    return UniqueInverse(values, inverse)


def unique_values(x: Array, /) -> Array:
    return unique_all(x).values
