"""Subscripts. Those of integers and slices give views, as in NumPy."""

import math
import operator
from types import EllipsisType

import numpy as np

import spillway as xp

from ._array import Array, Key, Operand, Shape, layout
from ._creation import arange, asarray, astype
from ._layout import axis_of, broadcast_shapes, rearranged, scattered, spread
from ._manipulation import reshape, taken
from ._node import COSTLY, Node, cell, choose

type Item = int | slice | EllipsisType | None | Array


def _item(x: Array, item: object) -> Item:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, Array | np.ndarray | list | tuple | bool | np.bool_):
        index = asarray(item, device=x.device)
        if index.dtype.kind == "f" and index.size:
            raise IndexError("an array that is a subscript has integers or booleans")
        return index if index.dtype.kind == "b" or index.ndim else int(index)
    try:
        return operator.index(item)  # type: ignore[arg-type]
    except TypeError:
        raise IndexError(f"{item!r} is no subscript") from None


def _is_mask(item: Item) -> bool:
    return isinstance(item, Array) and item.dtype.kind == "b"


def _items(x: Array, key: Key) -> list[Item]:
    """Returns the subscripts, with a slice for each axis that they leave out."""
    items = [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    used = sum(item.ndim if isinstance(item, Array) and _is_mask(item) else item is not None and item is not ... for item in items)
    dots = [i for i, item in enumerate(items) if item is ...]
    if used > x.ndim or len(dots) > 1:
        raise IndexError(f"there are too many subscripts for an array of shape {x.shape}")
    at = dots[0] if dots else len(items)
    items[at : at + 1] = [slice(None)] * (x.ndim - used)
    return items


def _in_range(i: int, side: int) -> int:
    if not -side <= i < side:
        raise IndexError(f"index {i} is out of bounds for an axis of {side}")
    return i % side


def checked_indices(indices: Array, side: int) -> Array:
    """Returns indices that are not negative. It computes them, so that one out of range is an error here and now."""
    if indices.dtype.kind not in "iu" and indices.size:
        raise IndexError(f"indices are integers, not {indices.dtype}")
    if not indices.size:
        return astype(indices, np.int64)
    known = indices._node.cells
    low, high = (known.min(), known.max()) if known is not None else np.asarray(xp.stack([xp.min(indices), xp.max(indices)]))
    _in_range(int(low), side), _in_range(int(high), side)
    indices = astype(indices, np.int64, copy=False)
    return indices if low >= 0 else xp.where(indices < 0, indices + side, indices)


def _rows(node: Node, wanted: range) -> Node:
    if wanted.step == 1 or len(wanted) <= 1:
        return node.part(wanted.start, len(wanted), 0, node.cols)
    return node.gathered(node.graph.count(wanted.start + 1, wanted.step, len(wanted)))


def _with_rows(old: Node, wanted: range, new: Node) -> Node:
    if wanted.step == 1 or len(wanted) <= 1:
        return old.with_part(wanted.start, 0, new)
    return scattered(old, old.graph.count(wanted.start + 1, wanted.step, len(wanted)), new)


class _Block:
    """Evenly spaced rows and columns of a matrix."""

    def __init__(self, rows: range, cols: range) -> None:
        self.rows, self.cols = rows, cols
        self.solid = all(r.step == 1 or len(r) <= 1 for r in (rows, cols))

    def get(self, node: Node) -> Node:
        if self.solid:
            return node.part(self.rows.start, len(self.rows), self.cols.start, len(self.cols))
        node = _rows(node, self.rows)
        return node if self.cols == range(node.cols) else _rows(node.transposed(), self.cols).transposed()

    def put(self, old: Node, new: Node) -> Node:
        new = new.reshaped(len(self.rows), len(self.cols))
        if self.solid:
            return old.with_part(self.rows.start, self.cols.start, new)
        if self.cols != range(old.cols):
            new = _with_rows(_rows(old, self.rows).transposed(), self.cols, new.transposed()).transposed()
        return _with_rows(old, self.rows, new)


def _block(x: Array, items: list[Item]) -> tuple[Shape, _Block | None]:
    """Returns the shape that integers and slices give, and their cells in the matrix of x if those are a block."""
    shape, ranges, sides = [], [], iter(x.shape)
    for item in items:
        if isinstance(item, slice):
            ranges.append(range(*item.indices(next(sides))))
            shape.append(len(ranges[-1]))
        elif isinstance(item, int):
            i = _in_range(item, next(sides))
            ranges.append(range(i, i + 1))
        else:
            shape.append(1)
    ranges += [range(1)] * (2 - len(ranges))
    *leading, rows, cols = ranges
    if any(len(r) != 1 for r in leading):
        return tuple(shape), None
    top = sum(r.start * math.prod(x.shape[i + 1 : -1]) for i, r in enumerate(leading))
    return tuple(shape), _Block(range(rows.start + top, rows.stop + top, rows.step), cols)


def _leading_mask(x: Array, items: list[Item]) -> Array | None:
    """Returns the mask, if the subscripts are one over the first axes and nothing else."""
    mask = items[0] if items else None
    if not isinstance(mask, Array) or not _is_mask(mask) or not all(isinstance(item, slice) and item == slice(None) for item in items[1:]):
        return None
    if any(side not in (own, 0) for side, own in zip(mask.shape, x.shape, strict=False)):
        raise IndexError(f"a mask of shape {mask.shape} does not suit an array of shape {x.shape}")
    return mask


def _masked(x: Array, mask: Array) -> Array:
    rest, count = x.shape[mask.ndim :], int(xp.count_nonzero(mask))
    if not count:
        return xp.zeros((0, *rest), dtype=x.dtype, device=x.device)
    args = (x._node.reshaped(mask.size, math.prod(rest)), mask._node.reshaped(mask.size, 1))
    return x._like(x.device._graph.node('removeEmpty(target={0}, margin="rows", select={1})', count, args[0].cols, args, COSTLY), (count, *rest))


def _as_indices(x: Array, items: list[Item]) -> list[Item]:
    """Replaces masks by the indices of their true cells."""
    found: list[Item] = []
    for item in items:
        if isinstance(item, Array) and _is_mask(item):
            axis = sum(earlier is not None for earlier in found)
            if item.shape != x.shape[axis : axis + item.ndim] or not item.ndim:
                raise IndexError(f"a mask of shape {item.shape} does not suit an array of shape {x.shape}")
            found += xp.nonzero(item)
        else:
            found.append(item)
    return found


def _places(x: Array, items: list[Item]) -> Array:
    """Returns the place in x, from 0 and row by row, of each cell that subscripts with arrays of indices choose."""
    fancy = [i for i, item in enumerate(items) if isinstance(item, Array | int)]
    block = broadcast_shapes(*(item.shape for item in items if isinstance(item, Array)))
    # As in NumPy, the indices' axes stand where they do if they stand together, and else first.
    start = fancy[0] if fancy[-1] - fancy[0] < len(fancy) else 0
    ndim = len(items) - len(fancy) + len(block)
    total, axis, free = xp.zeros((1,) * ndim, dtype=np.int64, device=x.device), 0, iter([*range(start), *range(start + len(block), ndim)])
    for item in items:
        if item is None:
            next(free)
            continue
        side, axis = x.shape[axis], axis + 1
        if isinstance(item, slice):
            term, after = arange(*item.indices(side), device=x.device), ndim - 1 - next(free)
        else:
            term, after = checked_indices(asarray(item, device=x.device), side), ndim - start - len(block)
        total = total + reshape(term, term.shape + (1,) * after) * math.prod(x.shape[axis:])
    return total


def _lone_axis(items: list[Item]) -> int | None:
    """Returns the axis of the one array among subscripts that are otherwise slices."""
    arrays = [i for i, item in enumerate(items) if not isinstance(item, slice)]
    return arrays[0] if len(arrays) == 1 else None


def get(x: Array, key: Key) -> Array:
    items = _items(x, key)
    if not any(isinstance(item, Array) for item in items):
        shape, block = _block(x, items)
        view = x._viewed(shape, block.get, block.put) if block else rearranged(x, lambda numbers: numbers[tuple(items)])
        if not shape and key is not ... and not (isinstance(key, tuple) and any(item is ... for item in key)):
            view._view = None  # a single cell is a number, which a later change leaves alone
        return view
    if (mask := _leading_mask(x, items)) is not None:
        return _masked(x, mask)
    items = _as_indices(x, items)
    if (axis := _lone_axis(items)) is not None and isinstance(indices := items[axis], Array):
        return take(x[tuple(item if isinstance(item, slice) else slice(None) for item in items)], indices, axis=axis)
    places = _places(x, items)
    return reshape(taken(reshape(x, -1), reshape(places, -1), 0), places.shape, copy=True)


def _fitted(x: Array, value: Operand, shape: Shape) -> Node:
    new = astype(value, x.dtype, copy=False).to_device(x.device) if isinstance(value, Array) else asarray(value, dtype=x.dtype, device=x.device)
    while new.ndim > len(shape) and new.shape[0] == 1:
        new = new[0, ...]
    return spread(new, shape)


def put(x: Array, key: Key, value: Operand) -> None:
    items = _items(x, key)
    if not any(isinstance(item, Array) for item in items):
        shape, block = _block(x, items)
        if block:
            x._assign(block.put(x._node, _fitted(x, value, shape)))
        else:
            rearranged(x, lambda numbers: numbers[tuple(items)])._assign(_fitted(x, value, shape))
    elif (mask := _leading_mask(x, items)) is not None:
        _put_masked(x, mask, value)
    elif _lone_axis(items) == 0 and isinstance(rows := items[0], Array) and all(item == slice(None) for item in items[1:]):
        numbers, width = checked_indices(rows, len(x))._node.reshaped(rows.size, 1) + 1.0, math.prod(x.shape[1:])
        new = _fitted(x, value, rows.shape + x.shape[1:]).reshaped(rows.size, width)
        x._assign(scattered(x._node.reshaped(len(x), width), numbers, new).reshaped(*layout(x.shape)))
    else:
        places = _places(x, _as_indices(x, items))
        new = _fitted(x, value, places.shape).reshaped(places.size, 1)
        x._assign(scattered(x._node.reshaped(x.size, 1), places._node.reshaped(places.size, 1) + 1.0, new).reshaped(*layout(x.shape)))


def _put_masked(x: Array, mask: Array, value: Operand) -> None:
    rest = x.shape[mask.ndim :]
    width, alike = math.prod(rest), np.ndim(value) <= len(rest)
    count = 1 if alike else int(xp.count_nonzero(mask))
    new = _fitted(x, value, (count, *rest)).reshaped(count, width)
    if not count or not mask.size or not width:
        return
    if alike and not rest:
        x._assign(choose(mask._node, new, x._node))
        return
    column = mask._node.reshaped(mask.size, 1)
    if not alike:
        new = new.gathered(cell("max", column.scanned("sum"), 1.0))
    x._assign(choose(column, new, x._node.reshaped(mask.size, width)).reshaped(*layout(x.shape)))


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    if axis is None:
        x, axis = reshape(x, -1), 0
    axis, indices = axis_of(axis, x.ndim), asarray(indices, device=x.device)
    flat = taken(x, reshape(checked_indices(indices, x.shape[axis]), -1), axis)
    return reshape(flat, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), copy=True)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    if indices.ndim != x.ndim:
        raise ValueError(f"the indices have {indices.ndim} dimensions, and the array {x.ndim}")
    axis = axis_of(axis, x.ndim)
    key = tuple(indices if i == axis else reshape(arange(side, device=x.device), (side,) + (1,) * (x.ndim - 1 - i)) for i, side in enumerate(x.shape))
    return x[key]
