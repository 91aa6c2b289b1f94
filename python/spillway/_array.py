"""The array object. What it does is in the functions of the package, to which its operators turn."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import EllipsisType, ModuleType
from typing import TYPE_CHECKING, SupportsIndex

import numpy as np

import spillway as xp

from ._dtypes import MOST_WHOLE, DType, DTypeLike, Scalar
from ._errors import UnsupportedError
from ._node import Node, glimpse
from ._notebook import preformatted
from ._transfer import fetch_dense, fetch_sparse

if TYPE_CHECKING:
    import scipy.sparse

    from ._engine import Engine

type Shape = tuple[int, ...]
type Axes = int | tuple[int, ...] | None
type Operand = Array | Scalar | np.ndarray
type Subscript = SupportsIndex | slice | EllipsisType | None | Array | np.ndarray | list[int] | list[bool]
type Key = Subscript | tuple[Subscript, ...]

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
# Of an array with more cells, so many rows and columns of each corner are shown.
_MOST_SHOWN, _EDGE = 100, 3


def layout(shape: Shape) -> tuple[int, int]:
    """Returns the rows and columns of the matrix that holds an array's cells, in the same order. A vector is a column."""
    if len(shape) == 2:
        return shape[0], shape[1]
    return (math.prod(shape), 1) if len(shape) < 2 else (math.prod(shape[:-1]), shape[-1])


def _operator(name: str, reflected: bool = False) -> "Callable[[Array, Operand], Array]":
    def apply(self: "Array", other: Operand) -> "Array":
        if not isinstance(other, _OPERANDS) and not xp._transfer.is_sparse(other):
            return NotImplemented  # type: ignore[no-any-return, unused-ignore]
        function: Callable[[Operand, Operand], Array] = getattr(xp, name)
        return function(other, self) if reflected else function(self, other)

    return apply


def _in_place(name: str) -> "Callable[[Array, Operand], Array]":
    def apply(self: "Array", other: Operand) -> "Array":
        self._take(getattr(xp, name)(self, other))
        return self

    return apply


def _method(name: str) -> "Callable[..., Array]":
    """Returns the method that is NumPy's function of that name."""

    def apply(self: "Array", *args: object, **options: object) -> "Array":
        result: Array = getattr(np, name)(self, *args, **options)
        return result

    return apply


class Array:
    """A lazy array in an engine. Make one with spillway.asarray, and get its value with numpy.asarray, float, int or bool."""

    __slots__ = ("__weakref__", "_own", "_view", "device", "dtype", "shape")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, engine: "Engine", node: Node, shape: Shape, dtype: DType) -> None:
        self.device, self.shape, self.dtype = engine, shape, dtype
        self._own = node
        self._view: View | None = None
        node.holds += 1

    def __del__(self) -> None:
        if hasattr(self, "_own"):
            self._own.holds -= 1

    @property
    def _node(self) -> Node:
        if (view := self._view) is not None and view.base._node.serial != view.serial:
            self._hold(view.get(view.base._node))
            view.serial = view.base._own.serial
        return self._own

    def _hold(self, node: Node) -> None:
        node.holds += 1
        self._own.holds -= 1
        self._own = node

    def _assign(self, node: Node) -> None:
        """Gives the array new cells, and so also the one that it is a view of."""
        if (view := self._view) is not None:
            view.base._assign(view.put(view.base._node, node))
            view.serial = view.base._own.serial
        self._hold(node)

    def _take(self, result: "Array") -> None:
        """Assigns the result of an operation in place."""
        if result.shape != self.shape:
            raise ValueError(f"a result of shape {result.shape} does not fit an array of shape {self.shape}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"a result of {result.dtype} does not fit an array of {self.dtype}")
        self._assign(xp.astype(result, self.dtype, copy=False)._node)

    def _like(self, node: Node, shape: Shape | None = None, dtype: DType | None = None) -> "Array":
        """Returns a new array on the same engine, with the cells of a node of any layout."""
        if shape is None:
            shape = self.shape
        return Array(self.device, node.reshaped(*layout(shape)), shape, self.dtype if dtype is None else dtype)

    def _viewed(self, shape: Shape, get: Callable[[Node], Node], put: Callable[[Node, Node], Node]) -> "Array":
        """Returns a view. get makes its node of this array's, and put this array's new node of the old one and the view's."""
        rows, cols = layout(shape)
        view = Array(self.device, get(self._node).reshaped(rows, cols), shape, self.dtype)
        view._view = View(self, lambda node: get(node).reshaped(rows, cols), put)
        return view

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "Array":
        if self.ndim > 2:
            raise ValueError("T is for two dimensions at most; use mT or permute_dims")
        return self.mT if self.ndim == 2 else self

    @property
    def mT(self) -> "Array":
        return xp.matrix_transpose(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in VERSIONS:
            raise ValueError(f"there is no version {api_version!r} of the Array API here")
        return xp

    def to_device(self, device: "Engine", /, *, stream: None = None) -> "Array":
        return xp.asarray(self, device=device)

    def to_scipy(self) -> "scipy.sparse.csr_array":
        """Returns the cells that are not zero. A vector becomes a column."""
        if self.ndim > 2:
            raise ValueError("a sparse matrix has two dimensions")
        return fetch_sparse(self._node).astype(self.dtype, copy=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("the cells are in the engine's process, so NumPy can only have a copy")
        narrows = self.dtype.kind == "f" and dtype is not None and np.dtype(dtype) == np.float32
        cells = fetch_dense(self._node, np.dtype(np.float32) if narrows else self.dtype).reshape(self.shape)
        if self.dtype.kind in "iu" and cells.size and not (-MOST_WHOLE if self.dtype.kind == "i" else 0) <= cells.min() <= cells.max() <= MOST_WHOLE:
            raise OverflowError(f"a result has left the range in which {self.dtype} is exact here, which ends at 2**53")
        return cells.astype(self.dtype, copy=False).astype(dtype or self.dtype, copy=False)

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy is False:
            raise BufferError("the cells are in the engine's process, so they can only be copied")
        return self.__array__().__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the host, where the copy is

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> object:
        return xp._numpy.apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self, function: Callable[..., object], types: Sequence[type], args: Sequence[object], options: Mapping[str, object]
    ) -> object:
        return xp._numpy.apply_function(function, args, options)

    def item(self) -> Scalar:
        if self.size != 1:
            raise TypeError(f"only an array of one cell is a number, and this has shape {self.shape}")
        value: Scalar = self.__array__().item()
        return value

    def tolist(self) -> object:
        return self.__array__().tolist()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is neither true nor false; use any or all")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only an integer array with no dimensions is an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if not self.shape else format(str(self), spec)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Operand) -> bool:
        return bool(xp.any(xp.equal(self, value)))

    def __getitem__(self, key: Key, /) -> "Array":
        return xp._indexing.get(self, key)

    def __setitem__(self, key: Key, value: Operand, /) -> None:
        xp._indexing.put(self, key, value)

    def __repr__(self) -> str:
        head = f"spillway.Array(shape={self.shape}, dtype={self.dtype})"
        try:
            return f"{head}\n{self}"
        except (xp.EngineError, UnsupportedError) as error:
            return f"{head}: {error}"

    def __str__(self) -> str:
        if self.size <= _MOST_SHOWN:
            return str(self.__array__())
        # NumPy shows the one in the middle as dots.
        ends = [[(0, _EDGE + 1), (side - _EDGE, _EDGE)] if side > 2 * _EDGE else [(0, side)] for side in self.shape]
        corners = self
        if self.ndim == 2:
            blocks = [[self._like(glimpse(self._node, *rows, *cols), (rows[1], cols[1])) for cols in ends[1]] for rows in ends[0]]
            corners = xp.concat([xp.concat(row, axis=1) for row in blocks])
        else:
            for axis, runs in enumerate(ends):
                corners = xp.concat([corners[(*(slice(None),) * axis, slice(first, first + count))] for first, count in runs], axis=axis)
        return str(np.array2string(corners.__array__(), threshold=0, edgeitems=_EDGE))

    def _repr_html_(self) -> str:
        return preformatted(repr(self))

    def copy(self) -> "Array":
        return self._like(self._node)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, object]) -> "Array":
        return self.copy()

    def __reduce__(self) -> tuple[Callable[[np.ndarray], "Array"], tuple[np.ndarray]]:
        return xp.asarray, (self.__array__(),)

    def astype(self, dtype: DTypeLike, /, *, copy: bool = True) -> "Array":
        return xp.astype(self, dtype, copy=copy)

    def reshape(self, shape: int | Shape, /, *more: int) -> "Array":
        return xp.reshape(self, (shape, *more) if isinstance(shape, int) else shape)

    def ravel(self) -> "Array":
        return self.reshape(-1)

    def flatten(self) -> "Array":
        return self.copy().ravel()

    def transpose(self, axes: int | Shape | None = None, /, *more: int) -> "Array":
        return _method("transpose")(self, (axes, *more) if isinstance(axes, int) else axes)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> "Array":
        return xp.clip(self, min, max)

    cumsum, cumprod, prod, round = _method("cumsum"), _method("cumprod"), _method("prod"), _method("round")
    dot, squeeze, trace, diagonal = _method("dot"), _method("squeeze"), _method("trace"), _method("diagonal")

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.sum(self, axis=axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.mean(self, axis=axis, keepdims=keepdims)

    def var(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> "Array":
        return xp.var(self, axis=axis, correction=ddof, keepdims=keepdims)

    def std(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> "Array":
        return xp.std(self, axis=axis, correction=ddof, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.min(self, axis=axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.max(self, axis=axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> "Array":
        return xp.argmin(self, axis=axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> "Array":
        return xp.argmax(self, axis=axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.any(self, axis=axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return xp.all(self, axis=axis, keepdims=keepdims)

    def __divmod__(self, other: Operand) -> tuple["Array", "Array"]:
        return self // other, self % other

    def __abs__(self) -> "Array":
        return xp.abs(self)

    def __neg__(self) -> "Array":
        return xp.negative(self)

    def __pos__(self) -> "Array":
        return xp.positive(self)

    def __invert__(self) -> "Array":
        return xp.bitwise_invert(self)

    __add__, __radd__, __iadd__ = _operator("add"), _operator("add", True), _in_place("add")
    __sub__, __rsub__, __isub__ = _operator("subtract"), _operator("subtract", True), _in_place("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply"), _operator("multiply", True), _in_place("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide"), _operator("divide", True), _in_place("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator("floor_divide"), _operator("floor_divide", True), _in_place("floor_divide")
    __mod__, __rmod__, __imod__ = _operator("remainder"), _operator("remainder", True), _in_place("remainder")
    __pow__, __rpow__, __ipow__ = _operator("pow"), _operator("pow", True), _in_place("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operator("matmul"), _operator("matmul", True), _in_place("matmul")
    __and__, __rand__, __iand__ = _operator("bitwise_and"), _operator("bitwise_and", True), _in_place("bitwise_and")
    __or__, __ror__, __ior__ = _operator("bitwise_or"), _operator("bitwise_or", True), _in_place("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operator("bitwise_xor"), _operator("bitwise_xor", True), _in_place("bitwise_xor")
    __lshift__, __rlshift__ = _operator("bitwise_left_shift"), _operator("bitwise_left_shift", True)
    __rshift__, __rrshift__ = _operator("bitwise_right_shift"), _operator("bitwise_right_shift", True)
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")
    __lt__, __le__, __gt__, __ge__ = _operator("less"), _operator("less_equal"), _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]


_OPERANDS = (Array, float, int, np.ndarray, np.generic, list, tuple, complex)


class View:
    """What ties a view to its base. serial is that of the base's node when the view's was made."""

    __slots__ = ("base", "get", "put", "serial")

    def __init__(self, base: Array, get: Callable[[Node], Node], put: Callable[[Node, Node], Node]) -> None:
        self.base, self.get, self.put, self.serial = base, get, put, base._own.serial
