"""NumPy's ufuncs and functions on our arrays. They stay lazy, or else are refused: none copies an array to the host."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

import spillway as xp

from ._array import Array, Axes, Operand
from ._elementwise import together
from ._errors import UnsupportedError

_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{"absolute": "abs", "fabs": "abs", "power": "pow", "rint": "round", "conjugate": "conj", "invert": "bitwise_invert"},
    **{"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"},
    **{"concatenate": "concat", "amax": "max", "amin": "min"},
}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "logical_or": "any", "logical_and": "all"}
# NumPy's names for parameters, where the standard has others.
_PARAMETERS = {"ddof": "correction", "a_min": "min", "a_max": "max"}


def _refusal(what: str) -> UnsupportedError:
    return UnsupportedError(f"Spillway has no lazy {what}; to use NumPy's on a copy, call numpy.asarray first")


def _dot(a: Operand, b: Operand) -> Array:
    if max(np.ndim(a), np.ndim(b)) > 2:
        raise _refusal("numpy.dot beyond two dimensions")
    return xp.matmul(a, b) if np.ndim(a) and np.ndim(b) else xp.multiply(a, b)


def _isclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    first, values = together(a, b)
    x, y = (xp.asarray(value, dtype=xp.float64, device=first.device) for value in values)
    close = (abs(x - y) <= atol + rtol * abs(y)) & xp.isfinite(y) | (x == y)
    return close | xp.isnan(x) & xp.isnan(y) if equal_nan else close


def _norm(x: Array, ord: float | None = None, axis: Axes = None, keepdims: bool = False) -> Array:
    if ord is not None and x.ndim == 2 and axis in (None, (0, 1)):
        return xp.linalg.matrix_norm(x, ord=ord, keepdims=keepdims)
    if ord is not None and (isinstance(axis, tuple) or axis is None and x.ndim != 1):
        raise _refusal("numpy.linalg.norm over these axes")
    return xp.linalg.vector_norm(x, ord=2 if ord is None else ord, axis=axis, keepdims=keepdims)


def _flat_unless(axis: int | None, x: Array) -> Array:
    return xp.reshape(x, -1) if axis is None else x


def _rows(x: Operand) -> Operand:
    return x if np.ndim(x) > 1 else np.reshape(x, (1, -1))


def _columns(x: Operand) -> Operand:
    return x if np.ndim(x) > 1 else np.reshape(x, (-1, 1))


# What is not the standard's function of the same name.
_OWN: dict[str, Callable[..., object]] = {
    "exp2": lambda x: xp.pow(2.0, x),
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "fmax": lambda a, b: xp.where(np.isnan(a), b, xp.where(np.isnan(b), a, xp.maximum(a, b))),
    "fmin": lambda a, b: xp.where(np.isnan(a), b, xp.where(np.isnan(b), a, xp.minimum(a, b))),
    "expit": lambda x: 1 / (1 + xp.exp(-x)),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "iscomplexobj": lambda x: False,
    "may_share_memory": lambda a, b: isinstance(a, Array) and isinstance(b, Array) and _base(a) is _base(b),
    "copy": lambda a: a.copy(),
    "ravel": lambda a: xp.reshape(a, -1),
    "transpose": lambda a, axes=None: xp.permute_dims(a, tuple(reversed(range(a.ndim))) if axes is None else axes),
    "squeeze": lambda a, axis=None: xp.squeeze(a, tuple(i for i, side in enumerate(a.shape) if side == 1) if axis is None else axis),
    "cumsum": lambda a, axis=None, dtype=None: xp.cumulative_sum(_flat_unless(axis, a), axis=axis, dtype=dtype),
    "cumprod": lambda a, axis=None, dtype=None: xp.cumulative_prod(_flat_unless(axis, a), axis=axis, dtype=dtype),
    "vstack": lambda tup: xp.concat([_rows(x) for x in tup]),
    "hstack": lambda tup: xp.concat(tup, axis=0 if np.ndim(tup[0]) == 1 else 1),
    "column_stack": lambda tup: xp.concat([_columns(x) for x in tup], axis=1),
    "outer": lambda a, b: xp.multiply(np.reshape(a, (-1, 1)), np.reshape(b, (1, -1))),
    "unique": lambda ar: xp.unique_values(ar),
    "dot": _dot,
    "norm": _norm,
    "isclose": _isclose,
    "allclose": lambda *args, **options: bool(xp.all(_isclose(*args, **options))),
    "array_equal": lambda a1, a2: np.shape(a1) == np.shape(a2) and bool(xp.all(xp.equal(a1, a2))),
}


def _base(x: Array) -> Array:
    return x if x._view is None else _base(x._view.base)


def _find(name: str, linalg: bool = False) -> Callable[..., object] | None:
    name = _RENAMED.get(name, name)
    if (own := _OWN.get(name)) is not None:
        return own
    home = xp.linalg if linalg else xp
    return getattr(home, name) if name in home.__all__ else None


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[object], options: dict[str, object]) -> object:
    name = ufunc.__name__
    out, dtype = options.pop("out", None), options.pop("dtype", None)
    if method == "reduce":
        function, options = _find(_REDUCTIONS.get(name, "")), {"axis": 0, **options}
    else:
        function = _find(name) if method == "__call__" else None
    if function is None or options.keys() - ({"axis", "keepdims"} if method == "reduce" else set()):
        raise _refusal(f"numpy.{name}" + ("" if method == "__call__" else f".{method}") + (f" with {', '.join(options)}" if function else ""))
    if dtype is not None:
        inputs = [np.astype(x, dtype) if isinstance(x, Array | np.ndarray) else x for x in inputs]
    result = function(*inputs, **options)
    if not isinstance(out, tuple):
        return result
    if not isinstance(out[0], Array) or not isinstance(result, Array):
        raise UnsupportedError("this would copy the result into a NumPy array; write a = a + b, or call numpy.asarray first")
    out[0]._take(xp.broadcast_to(result, out[0].shape))
    return out[0]


_signature = cache(inspect.signature)


def apply_function(theirs: Callable[..., object], args: Sequence[object], options: Mapping[str, object]) -> object:
    module, name = theirs.__module__, theirs.__name__
    ours = _find(name, module == "numpy.linalg") if module in ("numpy", "numpy.linalg") else None
    if ours is None:
        raise _refusal(f"{module}.{name}")
    # What we take by position comes in NumPy's order too, and the rest goes by NumPy's names.
    signature = _signature(ours)
    leading = sum(p.kind != p.KEYWORD_ONLY for p in signature.parameters.values())
    if len(args) > leading and not any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values()):
        args, options = args[:leading], {**dict(list(zip(_signature(theirs).parameters, args, strict=False))[leading:]), **options}
    options = {_PARAMETERS.get(key, key): value for key, value in options.items() if value is not None or key == "axis"}
    try:
        signature.bind(*args, **options)
    except TypeError as error:
        raise _refusal(f"{module}.{name} with these arguments ({error})") from None
    if args and isinstance(args[0], np.ndarray) and name not in _OWN:
        args = [together(*(x for x in args if isinstance(x, Array | np.ndarray)))[1][0], *args[1:]]
    return ours(*args, **options)
