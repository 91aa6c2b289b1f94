"""The elementwise functions. Types are promoted as in NumPy, which agrees with the standard wherever that speaks."""

import builtins
from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol

import numpy as np

from . import _dtypes, _formulas
from ._array import Array, Operand, Shape, layout
from ._creation import asarray, astype
from ._dtypes import DType, as_cell, float64, narrowed
from ._engine import current_engine
from ._errors import UnsupportedError
from ._layout import broadcast_shapes, operand
from ._node import Arg, Node, cell, choose

# How the type of a result follows from that of the operands: "same" keeps it, "exact" also needs no rounding or wrapping,
# "float" makes integers floats, "bool" is a test, and "bits" is "same" for integers and booleans alone.
type Rule = Literal["same", "exact", "float", "bool", "bits"]

_NUMBERS = (bool, int, float)


class Unary(Protocol):
    def __call__(self, x: Operand, /) -> Array: ...


class Binary(Protocol):
    def __call__(self, x1: Operand, x2: Operand, /) -> Array: ...


def together(*values: Operand) -> tuple[Array, list[Array | float]]:
    """Returns an array among the values, and all of them as arrays of its engine, or else as Python's own numbers."""
    for first in values:
        if type(first) is Array:
            break
    else:
        first = asarray(values[0], device=current_engine())
        values = (first, *values[1:])
    found: list[Array | float] = []
    for value in values:
        if type(value) is Array:
            if value.device is not first.device:
                raise ValueError("the arrays are in different engines; move one with to_device")
            found.append(value)
        else:
            found.append(value if type(value) in _NUMBERS else asarray(value, device=first.device))  # type: ignore[arg-type, unused-ignore]
    return first, found


def common_type(values: list[Array | float]) -> DType:
    for value in values:
        if isinstance(value, Array) and value.dtype == float64:
            return float64
    return np.result_type(*(value.dtype if isinstance(value, Array) else value for value in values))


def _common_shape(first: Array, values: list[Array | float]) -> Shape:
    for value in values:
        if isinstance(value, Array) and value.shape != first.shape and value.shape:
            return broadcast_shapes(*(value.shape for value in values if isinstance(value, Array)))
    return first.shape


def _result_type(name: str, rule: Rule, dtype: DType) -> DType:
    if rule == "bits" and dtype.kind == "f":
        raise TypeError(f"{name} takes integers and booleans, not {dtype}")
    return _dtypes.bool if rule == "bool" else float64 if rule == "float" and dtype.kind != "f" else dtype


def _apply(name: str, rule: Rule, build: Callable[[DType, list[Arg]], Node], *operands: Operand) -> Array:
    first, values = together(*operands)
    dtype, shape = common_type(values), _common_shape(first, values)
    result = _result_type(name, rule, dtype)
    if 0 in shape:
        return Array(first.device, first.device._graph.fill(*layout(shape), 0.0), shape, result)
    of_numbers = float64 if rule in ("bool", "float") and dtype.kind != "f" else dtype
    node = build(dtype, [operand(value, shape) if isinstance(value, Array) else as_cell(value, of_numbers) for value in values])
    return Array(first.device, node if result is float64 or rule in ("bool", "exact") else narrowed(node, result), shape, result)


def _nodes(args: list[Arg]) -> list[Node]:
    graph = next(arg.graph for arg in args if isinstance(arg, Node))
    return [arg if isinstance(arg, Node) else graph.fill(1, 1, arg) for arg in args]


def _named[F: Callable[..., Array]](name: str, function: F) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Is the Array API's {name}."
    return function


def _unary(name: str, rule: Rule, formula: str | Callable[[Node], Node]) -> Unary:
    """formula may be the name of a function of DML."""

    def build(_: DType, args: list[Arg]) -> Node:
        (x,) = _nodes(args)
        return x.map(formula) if isinstance(formula, str) else formula(x)

    def function(x: Operand, /) -> Array:
        return _apply(name, rule, build, x)

    return _named(name, function)


def _binary(name: str, rule: Rule, formula: str | Callable[[Node, Node], Node], whole: Callable[[Node, Node], Node] | None = None) -> Binary:
    """formula may be an operator of DML. whole, if given, stands in for it on integers."""

    def build(dtype: DType, args: list[Arg]) -> Node:
        if whole is not None and dtype.kind in "iu":
            return whole(*_nodes(args))
        return cell(formula, *args) if isinstance(formula, str) else formula(*_nodes(args))

    def function(x1: Operand, x2: Operand, /) -> Array:
        return _apply(name, rule, build, x1, x2)

    return _named(name, function)


abs = _unary("abs", "exact", "abs")
acos = _unary("acos", "float", "acos")
acosh = _unary("acosh", "float", _formulas.acosh)
asin = _unary("asin", "float", "asin")
asinh = _unary("asinh", "float", _formulas.asinh)
atan = _unary("atan", "float", "atan")
atanh = _unary("atanh", "float", _formulas.atanh)
ceil = _unary("ceil", "exact", "ceil")
conj = _unary("conj", "exact", lambda x: x)
cos = _unary("cos", "float", "cos")
cosh = _unary("cosh", "float", "cosh")
exp = _unary("exp", "float", "exp")
expm1 = _unary("expm1", "float", _formulas.expm1)
floor = _unary("floor", "exact", "floor")
imag = _unary("imag", "exact", lambda x: x.graph.fill(x.rows, x.cols, 0.0))
isfinite = _unary("isfinite", "bool", _formulas.is_finite)
isinf = _unary("isinf", "bool", "is.infinite")
isnan = _unary("isnan", "bool", "is.nan")
log = _unary("log", "float", "log")
log1p = _unary("log1p", "float", _formulas.log1p)
log2 = _unary("log2", "float", partial(_formulas.logarithm, base=2.0))
log10 = _unary("log10", "float", partial(_formulas.logarithm, base=10.0))
logical_not = _unary("logical_not", "bool", lambda x: x.eq(0.0))
negative = _unary("negative", "same", _formulas.negative)
positive = _unary("positive", "exact", lambda x: x)
real = _unary("real", "exact", lambda x: x)
reciprocal = _unary("reciprocal", "float", lambda x: 1.0 / x)
round = _unary("round", "exact", _formulas.rint)
sign = _unary("sign", "exact", "sign")
signbit = _unary("signbit", "bool", _formulas.signbit)
sin = _unary("sin", "float", "sin")
sinh = _unary("sinh", "float", "sinh")
sqrt = _unary("sqrt", "float", "sqrt")
square = _unary("square", "same", lambda x: x * x)
tan = _unary("tan", "float", "tan")
tanh = _unary("tanh", "float", "tanh")
trunc = _unary("trunc", "exact", _formulas.trunc)

add = _binary("add", "same", "+")
atan2 = _binary("atan2", "float", _formulas.atan2)
bitwise_and = _binary("bitwise_and", "bits", "&", partial(_formulas.bitwise, "bitwAnd"))
bitwise_left_shift = _binary("bitwise_left_shift", "bits", _formulas.shift_left)
bitwise_or = _binary("bitwise_or", "bits", "|", partial(_formulas.bitwise, "bitwOr"))
bitwise_right_shift = _binary("bitwise_right_shift", "bits", _formulas.shift_right)
bitwise_xor = _binary("bitwise_xor", "bits", "!=", partial(_formulas.bitwise, "bitwXor"))
copysign = _binary("copysign", "float", _formulas.copysign)
divide = _binary("divide", "float", "/")
equal = _binary("equal", "bool", "==")
floor_divide = _binary("floor_divide", "same", _formulas.floor_divide, _formulas.whole_quotient)
greater = _binary("greater", "bool", ">")
greater_equal = _binary("greater_equal", "bool", ">=")
hypot = _binary("hypot", "float", _formulas.hypot)
less = _binary("less", "bool", "<")
less_equal = _binary("less_equal", "bool", "<=")
logaddexp = _binary("logaddexp", "float", _formulas.logaddexp)
logical_and = _binary("logical_and", "bool", "&")
logical_or = _binary("logical_or", "bool", "|")
logical_xor = _binary("logical_xor", "bool", "xor")
maximum = _binary("maximum", "exact", "max")
minimum = _binary("minimum", "exact", "min")
multiply = _binary("multiply", "same", "*")
not_equal = _binary("not_equal", "bool", "!=")
pow = _binary("pow", "same", "^", lambda x, y: _formulas.trunc(cell("^", x, y) + _formulas.copysign(x.graph.fill(1, 1, 0.25), cell("^", x, y))))
remainder = _binary("remainder", "same", _formulas.remainder, _formulas.whole_remainder)
subtract = _binary("subtract", "same", "-")


def bitwise_invert(x: Array, /) -> Array:
    def build(dtype: DType, args: list[Arg]) -> Node:
        return cell("==", args[0], 0.0) if dtype.kind == "b" else cell("-", -1.0, args[0])

    return _apply("bitwise_invert", "bits", build, x)


def nextafter(x1: Operand, x2: Operand, /) -> Array:
    raise UnsupportedError("Spillway has no nextafter")


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array:
    first, values = together(condition, x1, x2)
    dtype, shape = common_type(values[1:]), _common_shape(first, values)
    if 0 in shape:
        return Array(first.device, first.device._graph.fill(*layout(shape), 0.0), shape, dtype)
    args = [operand(value, shape) if isinstance(value, Array) else as_cell(value, dtype) for value in values]
    return Array(first.device, choose(_nodes(args)[0] if isinstance(args[0], float) else args[0], args[1], args[2]), shape, dtype)  # type: ignore[arg-type, unused-ignore]


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    result = x
    for limit, bound in ((maximum, min), (minimum, max)):
        if type(bound) is int and x.dtype.kind in "iu":
            info = _dtypes.iinfo(x.dtype)
            bound = builtins.max(info.min, builtins.min(info.max, bound))
        if bound is not None:
            result = limit(result, bound)
    return astype(result, x.dtype) if x.dtype.kind == "f" or result.dtype.kind != "f" else result
