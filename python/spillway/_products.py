"""Matrix products."""

import math
from collections.abc import Callable, Sequence

import numpy as np

import spillway as xp

from ._array import Array, Operand, Shape
from ._creation import asarray
from ._dtypes import float64, narrowed
from ._elementwise import common_type, together
from ._layout import axes_of, axis_of, broadcast_shapes, permuted
from ._manipulation import broadcast_to, last_in_rows, moveaxis, reshape, stack


def each_matrix(work: Callable[..., Sequence[Array]], *arrays: Array) -> list[Array]:
    """Applies work to the matrices of stacks, which are broadcast, and stacks each of its results."""
    if any(x.ndim < 2 for x in arrays):
        raise xp.linalg.LinAlgError("this needs a matrix, or a stack of them")
    if all(x.ndim == 2 for x in arrays):
        return list(work(*arrays))
    batch: Shape = broadcast_shapes(*(x.shape[:-2] for x in arrays))
    if 0 in batch:  # only the shapes are wanted
        samples = work(*(xp.eye(*x.shape[-2:], dtype=x.dtype, device=x.device) for x in arrays))
        return [xp.zeros(batch + x.shape, dtype=x.dtype, device=x.device) for x in samples]
    stacks = [broadcast_to(x, batch + x.shape[-2:]) for x in arrays]
    results = [work(*(x[index] for x in stacks)) for index in np.ndindex(batch)]
    return [reshape(stack(parts), batch + parts[0].shape, copy=True) for parts in zip(*results, strict=True)]


def matmul(x1: Operand, x2: Operand, /) -> Array:
    _, values = together(x1, x2)
    a, b = values
    if not isinstance(a, Array) or not isinstance(b, Array) or not a.shape or not b.shape:
        raise ValueError("a matrix product takes no scalars; use *")
    inner = a.shape[-1]
    if b.shape[-min(2, b.ndim)] != inner:
        raise ValueError(f"arrays of the shapes {a.shape} and {b.shape} cannot be multiplied")
    if b.ndim > 2:
        (product,) = each_matrix(lambda left, right: [matmul(left, right)], a if a.ndim > 1 else a[None], b)
        return product if a.ndim > 1 else product[..., 0, :]
    dtype = common_type(values)
    node = (a._node if a.ndim > 1 else a._node.transposed()) @ b._node
    return a._like(node if dtype is float64 else narrowed(node, dtype), a.shape[:-1] + b.shape[1:], dtype)


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    first, values = together(x1, x2)
    a, b = (asarray(value, device=first.device) for value in values)
    pair = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int) else axes
    left, right = axes_of(tuple(pair[0]), a.ndim), axes_of(tuple(pair[1]), b.ndim)
    if [a.shape[i] for i in left] != [b.shape[i] for i in right]:
        raise ValueError(f"arrays of the shapes {a.shape} and {b.shape} cannot be contracted over {axes}")
    kept, rows = [i for i in range(b.ndim) if i not in right], last_in_rows(a, left)
    sides = [b.shape[i] for i in kept]
    node, dtype = rows @ permuted(b, (*right, *kept)).reshaped(rows.cols, math.prod(sides)), common_type(values)
    return a._like(narrowed(node, dtype), (*(side for i, side in enumerate(a.shape) if i not in left), *sides), dtype)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis_of(axis, x1.ndim)] != x2.shape[axis_of(axis, x2.ndim)]:
        raise ValueError(f"arrays of the shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    if x1.ndim != x2.ndim:
        x1, x2, axis = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1), -1
    terms = x1 * x2
    return xp.sum(terms, axis=axis, dtype=terms.dtype)
