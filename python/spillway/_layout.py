"""How arrays of any shape map onto matrices."""

import math
import operator
from collections.abc import Callable

import numpy as np

from ._array import Array, Axes, Shape, layout
from ._errors import UnsupportedError
from ._node import COSTLY, Node, cell, choose
from ._transfer import send_dense

# Beyond two dimensions, cells are rearranged by a list of their places, which NumPy makes.
_MOST_REARRANGED = 1 << 24


def axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= (axis := operator.index(axis)) < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def axes_of(axes: Axes, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(ndim))
    found = tuple(axis_of(axis, ndim) for axis in (axes if isinstance(axes, tuple | list) else (axes,)))
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is repeated in {axes}")
    return found


def shape_of(shape: int | Shape) -> Shape:
    sides = tuple(map(operator.index, shape)) if isinstance(shape, tuple | list) else (operator.index(shape),)
    if any(side < 0 for side in sides):
        raise ValueError(f"no array has the shape {sides}")
    return sides


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: list[int] = []
    for shape in shapes:
        result[:0] = [1] * (len(shape) - len(result))
        for i, side in enumerate(shape, len(result) - len(shape)):
            if result[i] == 1:
                result[i] = side
            elif side not in (1, result[i]):
                raise ValueError(f"the shapes {', '.join(map(str, shapes))} cannot be broadcast together")
    return tuple(result)


def places(shape: Shape, arrange: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Returns, for each cell of what NumPy would make of an array, the place that it comes from, counting from 1."""
    _check_size(math.prod(shape))
    found = np.asarray(arrange(np.arange(1, math.prod(shape) + 1).reshape(shape)))
    _check_size(found.size)
    return found


def _check_size(cells: int) -> None:
    if cells > _MOST_REARRANGED:
        raise UnsupportedError(f"Spillway's arrays are matrices: with more than two dimensions, this works on {_MOST_REARRANGED} cells at most")


def picked(node: Node, numbers: np.ndarray) -> Node:
    """Returns a column of the cells at the given places."""
    if numbers.size == node.size and np.array_equal(numbers.reshape(-1), np.arange(1, node.size + 1)):
        return node.reshaped(node.size, 1)
    return node.reshaped(node.size, 1).gathered(send_dense(node.graph, numbers, numbers.size, 1))


def scattered(old: Node, numbers: Node, values: Node) -> Node:
    """Returns old with a column of values in the rows of the given numbers. Where a number comes twice, the last wins."""
    if numbers.size == 0 or old.size == 0:
        return old
    graph = old.graph
    args = (graph.count(1, 1, numbers.size), numbers, old.rows)
    winners = graph.node('aggregate(target={0}, groups={1}, fn="max", ngroups={2})', old.rows, 1, args, COSTLY)
    return choose(winners, values.gathered(cell("max", winners, 1.0)), old)


def rearranged(x: Array, arrange: Callable[[np.ndarray], np.ndarray]) -> Array:
    """Returns the view that a NumPy function makes, which only moves cells."""
    numbers = places(x.shape, arrange)

    def put(old: Node, new: Node) -> Node:
        targets = send_dense(old.graph, numbers, numbers.size, 1)
        return scattered(old.reshaped(old.size, 1), targets, new.reshaped(new.size, 1)).reshaped(old.rows, old.cols)

    return x._viewed(numbers.shape, lambda node: picked(node, numbers), put)


def operand(x: Array, shape: Shape) -> Node:
    """Returns the node of x in a layout that cellwise operators repeat to fit that of a shape."""
    node = x._node
    if x.shape == shape or node.rows == node.cols == 1:
        return node
    if x.size == x.shape[-1]:
        return node.reshaped(1, x.size) if len(shape) > 1 else node
    if len(shape) == 2 or math.prod(shape[:-1]) == node.rows:
        return node
    return picked(node, places(x.shape, lambda numbers: np.broadcast_to(numbers, shape))).reshaped(*layout(shape))


def spread(x: Array, shape: Shape) -> Node:
    """Returns the node of x, repeated to fit a shape."""
    if x.shape != shape and broadcast_shapes(x.shape, shape) != shape:
        raise ValueError(f"an array of shape {x.shape} cannot be broadcast to {shape}")
    rows, cols = layout(shape)
    return operand(x, shape).spread(rows, cols) if rows and cols else x.device._graph.fill(rows, cols, 0.0)


def permuted(x: Array, axes: tuple[int, ...]) -> Node:
    """Returns the cells of x in the order of some permutation of its axes, in any layout."""
    moved = [axis for axis in axes if x.shape[axis] != 1]
    if moved == sorted(moved):
        return x._node
    if moved[1:] + moved[:1] == sorted(moved):
        return x._node.reshaped(math.prod(x.shape[axis] for axis in moved[1:]), x.shape[moved[0]]).transposed()
    return picked(x._node, places(x.shape, lambda numbers: numbers.transpose(axes)))


def down(x: Array, axis: int, work: Callable[[Node], Node]) -> Array:
    """Applies work, which may change the number of rows, to a matrix that has the given axis of x down its columns."""
    others = [i for i in range(x.ndim) if i != axis]
    sides = [x.shape[i] for i in others]
    result = work(permuted(x, (axis, *others)).reshaped(x.shape[axis], math.prod(sides)))
    back = (*range(1, axis + 1), 0, *range(axis + 1, x.ndim))
    return x._like(permuted(x._like(result, (result.rows, *sides)), back), (*sides[:axis], result.rows, *sides[axis:]))
