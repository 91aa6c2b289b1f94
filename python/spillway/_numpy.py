"""NumPy's ufuncs and functions on our arrays. They stay lazy, or else are refused: none copies an array to the host."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

import spillway as xp

from ._array import Array
from ._beyond import FUNCTIONS, refusal
from ._elementwise import together
from ._errors import UnsupportedError

_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{"absolute": "abs", "fabs": "abs", "power": "pow", "rint": "round", "conjugate": "conj", "invert": "bitwise_invert"},
    **{"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift", "degrees": "rad2deg", "radians": "deg2rad"},
    **{"concatenate": "concat", "amax": "max", "amin": "min"},
}
_FOLDS = {
    "reduce": {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "logical_or": "any", "logical_and": "all"},
    "accumulate": {"add": "cumsum", "multiply": "cumprod"},
}
# NumPy's names for parameters, where the standard has others.
_PARAMETERS = {"ddof": "correction", "a_min": "min", "a_max": "max"}


def _find(name: str, linalg: bool = False) -> Callable[..., object] | None:
    name = _RENAMED.get(name, name)
    if (own := FUNCTIONS.get(name)) is not None and not (linalg and name in xp.linalg.__all__):
        return own
    home = xp.linalg if linalg else xp
    return getattr(home, name) if name in home.__all__ else None


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[object], options: dict[str, object]) -> object:
    name = ufunc.__name__
    out, dtype = options.pop("out", None), options.pop("dtype", None)
    if method == "outer":
        a, b = together(*inputs)[1]  # type: ignore[arg-type, unused-ignore]
        method, inputs = "__call__", (a[(..., *[None] * np.ndim(b))] if isinstance(a, Array) else a, b)
    if method in ("reduce", "accumulate"):
        function, options = _find(_FOLDS[method].get(name, "")), {"axis": 0, **options}
    else:
        function = _find(name) if method == "__call__" else None
    if function is None or options.keys() - {"reduce": {"axis", "keepdims"}, "accumulate": {"axis"}}.get(method, set()):
        raise refusal(f"numpy.{name}" + ("" if method == "__call__" else f".{method}") + (f" with {', '.join(options)}" if function else ""))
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
        raise refusal(f"{module}.{name}")
    # What we take by position comes in NumPy's order too, and the rest goes by NumPy's names.
    signature = _signature(ours)
    leading = sum(p.kind != p.KEYWORD_ONLY for p in signature.parameters.values())
    if len(args) > leading and not any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values()):
        args, options = args[:leading], {**dict(list(zip(_signature(theirs).parameters, args, strict=False))[leading:]), **options}
    options = {_PARAMETERS.get(key, key): value for key, value in options.items() if value is not None or key == "axis"}
    try:
        signature.bind(*args, **options)
    except TypeError as error:
        raise refusal(f"{module}.{name} with these arguments ({error})") from None
    if args and isinstance(args[0], np.ndarray) and name not in FUNCTIONS:
        args = [together(*(x for x in args if isinstance(x, Array | np.ndarray)))[1][0], *args[1:]]
    return ours(*args, **options)
