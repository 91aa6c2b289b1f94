"""What the namespace says of itself."""

from . import _dtypes
from ._dtypes import DType
from ._engine import Engine, current_engine


class Info:
    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Engine:
        return current_engine()

    def devices(self) -> tuple[Engine, ...]:
        return (current_engine(),)

    def default_dtypes(self, *, device: Engine | None = None) -> dict[str, DType | None]:
        return {"real floating": _dtypes.float64, "complex floating": None, "integral": _dtypes.int64, "indexing": _dtypes.int64}

    def dtypes(self, *, device: Engine | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        return {dtype.name: dtype for dtype in _dtypes.ALL if kind is None or _dtypes.isdtype(dtype, kind)}


def __array_namespace_info__() -> Info:
    return Info()
