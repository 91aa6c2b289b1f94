"""Data types. They are NumPy's, and the engine holds all of them as doubles, or in single precision as float32."""

import builtins
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ._errors import UnsupportedError
from ._node import Node, cell

type DType = np.dtype
type DTypeLike = np.dtype | type | str
type Scalar = builtins.bool | int | float

bool: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
# No array has these. They are here for code that compares a type with them.
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

ALL = (bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float32, float64)
_SUPPORTED = frozenset(ALL)
# A double holds every whole number up to here.
MOST_WHOLE = 2**53


class Typed(Protocol):
    @property
    def dtype(self) -> DType: ...


def checked(dtype: DTypeLike) -> DType:
    found: DType = np.dtype(dtype).newbyteorder("=")
    if found not in _SUPPORTED:
        raise UnsupportedError(f"Spillway has no arrays of {found}; it has booleans, integers, float32 and float64")
    return found


def as_cell(value: Scalar, dtype: DType) -> float:
    """Returns the double that stands for a number in a type."""
    if dtype == float64:
        return float(value)
    with np.errstate(over="ignore"):
        typed = dtype.type(value).item()
    if dtype.kind in "iu" and abs(typed) > MOST_WHOLE:
        raise OverflowError(f"Spillway holds integers up to 2**53, not {typed}")
    return float(typed)


def narrowed(node: Node, dtype: DType) -> Node:
    """Is converted for the result of arithmetic. An engine in single precision rounds a matrix itself, and fuses more if it is left to."""
    return node if dtype.kind == "f" and node.graph.child.single and min(node.rows, node.cols) > 1 else converted(node, dtype)


def converted(node: Node, dtype: DType) -> Node:
    """Rounds cells to a float's precision, or wraps them into an integer's range."""
    if dtype.kind == "f":
        return node if dtype.itemsize == 8 else cell("single", node)
    if dtype.kind == "b":
        return node.ne(0.0)
    if dtype.itemsize == 8:
        return node + 0.0  # no integer is -0
    span: float = 2.0 ** (8 * dtype.itemsize)
    return node - ((node - float(np.iinfo(dtype).min)) / span).map("floor") * span + 0.0


def _of(x: Typed | DTypeLike) -> DType:
    return np.dtype(x if isinstance(x, np.dtype | type | str) else x.dtype)


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Typed | DTypeLike, /) -> FloatInfo:
    info = np.finfo(_of(type))
    return FloatInfo(info.bits, float(info.eps), float(info.max), float(info.min), float(info.smallest_normal), info.dtype)


def iinfo(type: Typed | DTypeLike, /) -> IntegerInfo:
    """The limits of 64-bit integers are those within which they are exact here."""
    info = np.iinfo(_of(type))
    return IntegerInfo(info.bits, min(int(info.max), MOST_WHOLE), max(int(info.min), -MOST_WHOLE), info.dtype)


def can_cast(from_: Typed | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    return builtins.bool(np.can_cast(_of(from_), to))


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    return builtins.bool(np.isdtype(dtype, kind))


def result_type(*arrays_and_dtypes: Typed | DTypeLike | Scalar) -> DType:
    return np.result_type(*(x if isinstance(x, int | float | complex) else _of(x) for x in arrays_and_dtypes))
