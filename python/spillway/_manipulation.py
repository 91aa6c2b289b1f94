"""Functions that rearrange cells."""

import math
import operator
from collections.abc import Sequence

import numpy as np

import spillway as xp

from ._array import Array, Axes, Operand, Shape
from ._creation import arange, asarray, astype
from ._elementwise import common_type, together
from ._layout import axes_of, axis_of, broadcast_shapes, down, permuted, rearranged, shape_of, spread
from ._node import CHEAP, COSTLY, Node

# So many parts are bound by one statement.
_MOST_PARTS = 64


def reshape(x: Array, /, shape: int | Shape, *, copy: bool | None = None) -> Array:
    sides = [operator.index(side) for side in (shape if isinstance(shape, tuple | list) else (shape,))]
    if sides.count(-1) == 1 and (known := -math.prod(sides)) > 0:
        sides[sides.index(-1)] = x.size // known
    if math.prod(sides) != x.size or any(side < 0 for side in sides):
        raise ValueError(f"an array of shape {x.shape} cannot be reshaped to {shape}")
    if copy:
        return x._like(x._node, tuple(sides))
    return x._viewed(tuple(sides), lambda node: node, lambda old, new: new.reshaped(old.rows, old.cols))


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    if len(axes := axes_of(axes, x.ndim)) != x.ndim:
        raise ValueError(f"{axes} is no permutation of {x.ndim} axes")
    if axes == (1, 0):
        return x._viewed(x.shape[::-1], Node.transposed, lambda _, new: new.transposed())
    return reshape(x, x.shape) if axes == tuple(range(x.ndim)) else rearranged(x, lambda numbers: numbers.transpose(axes))


def matrix_transpose(x: Array, /) -> Array:
    if x.ndim < 2:
        raise ValueError(f"only a matrix has a transpose, not an array of shape {x.shape}")
    return permute_dims(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def moveaxis(x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /) -> Array:
    sources = axes_of(source, x.ndim)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for to, axis in sorted(zip(axes_of(destination, x.ndim), sources, strict=True)):
        order.insert(to, axis)
    return permute_dims(x, tuple(order))


def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    ndim = x.ndim + (len(axis) if isinstance(axis, tuple) else 1)
    new, sides = axes_of(axis, ndim), iter(x.shape)
    return reshape(x, tuple(1 if i in new else next(sides) for i in range(ndim)))


def squeeze(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    gone = axes_of(axis, x.ndim)
    if any(x.shape[i] != 1 for i in gone):
        raise ValueError(f"axis {axis} of an array of shape {x.shape} has not one cell")
    return reshape(x, tuple(side for i, side in enumerate(x.shape) if i not in gone))


def broadcast_to(x: Array, /, shape: Shape) -> Array:
    return x._like(spread(x, shape_of(shape)), shape_of(shape))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


def _bound(parts: list[Node], below: bool) -> Node:
    if len(parts) > _MOST_PARTS:
        return _bound([_bound(parts[i : i + _MOST_PARTS], below) for i in range(0, len(parts), _MOST_PARTS)], below)
    first = parts[0]
    rows, cols = (sum(part.rows for part in parts), first.cols) if below else (first.rows, sum(part.cols for part in parts))
    if len(parts := [part for part in parts if part.size]) == 1:
        return parts[0]
    template = f"{'rbind' if below else 'cbind'}({', '.join(f'{{{i}}}' for i in range(len(parts)))})"
    return first.graph.node(template, rows, cols, tuple(parts), CHEAP)


def concat(arrays: Sequence[Operand], /, *, axis: int | None = 0) -> Array:
    if not len(arrays):
        raise ValueError("there are no arrays to join")
    first, values = together(*arrays)
    parts = [asarray(value, device=first.device) for value in values]
    if axis is None:
        parts, axis = [reshape(x, -1) for x in parts], 0
    shape = parts[0].shape
    axis = axis_of(axis, len(shape))
    before, after = shape[:axis], shape[axis + 1 :]
    if any(x.ndim != len(shape) or x.shape[:axis] != before or x.shape[axis + 1 :] != after for x in parts):
        raise ValueError(f"arrays of the shapes {', '.join(str(x.shape) for x in parts)} cannot be joined along axis {axis}")
    if axis == 0:
        node = _bound([x._node.reshaped(x.shape[0], math.prod(after)) for x in parts], True)
    else:
        node = _bound([x._node.reshaped(math.prod(before), math.prod(x.shape[axis:])) for x in parts], False)
    return first._like(node, (*before, sum(x.shape[axis] for x in parts), *after), common_type([*parts]))


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    first, values = together(*arrays) if len(arrays) else (None, [])
    return concat([expand_dims(asarray(value, device=first.device), axis) for value in values] if first is not None else [], axis=axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    before = (slice(None),) * axis_of(axis, x.ndim)
    return tuple(x[(*before, i, ...)] for i in range(x.shape[axis]))


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    x = x.copy()
    for i in axes_of(axis, x.ndim):
        x = down(x, i, lambda node: node.graph.node("rev({0})", node.rows, node.cols, (node,), COSTLY))
    return x


def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Array:
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, axis=0), x.shape)
    x = x.copy()
    for by, i in np.broadcast(np.asarray(shift), np.asarray(axis)):
        if side := x.shape[i := axis_of(i, x.ndim)]:
            before, cut = (slice(None),) * i, -int(by) % side
            x = concat([x[(*before, slice(cut, None))], x[(*before, slice(cut))]], axis=i)
    return x


def taken(x: Array, indices: Array, axis: int) -> Array:
    """Is take for a vector of indices that are known to be in range, and not negative."""
    numbers = indices._node + 1.0
    return down(x, axis, lambda node: node.gathered(numbers))


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    counts = shape_of(repetitions)
    x = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape, copy=True)
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        if count != 1:
            x = taken(x, arange(x.shape[axis] * count, device=x.device) % max(x.shape[axis], 1), axis)
    return x


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    if axis is None:
        x, axis = reshape(x, -1), 0
    side = x.shape[axis := axis_of(axis, x.ndim)]
    if not isinstance(repeats, Array | np.ndarray | list):
        (count,) = shape_of(repeats)
        return taken(x, arange(side * count, device=x.device) // max(count, 1), axis)
    counts = broadcast_to(astype(asarray(repeats, device=x.device), np.int64), (side,))
    if xp.any(counts < 0):
        raise ValueError("repeats cannot be negative")
    return taken(x, xp.searchsorted(xp.cumulative_sum(counts), arange(int(xp.sum(counts)), device=x.device), side="right"), axis)


def last_in_rows(x: Array, axes: tuple[int, ...]) -> Node:
    """Returns a matrix in each of whose rows the given axes of x vary."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    return permuted(x, (*kept, *axes)).reshaped(math.prod(x.shape[i] for i in kept), math.prod(x.shape[i] for i in axes))
