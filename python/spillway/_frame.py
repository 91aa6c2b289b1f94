"""Tables that live in the engine."""

from typing import TYPE_CHECKING

from ._child import Handle
from ._notebook import preformatted
from ._transfer import fetch_table

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from ._engine import Engine


class Frame:
    """A DML frame: named columns of numbers, text or dates. Pass it to run, or to asarray if it has only numbers."""

    def __init__(self, engine: "Engine", handle: Handle, rows: int, cols: int) -> None:
        self.device, self._handle, self.shape = engine, handle, (rows, cols)

    def to_arrow(self) -> "pyarrow.Table":
        return fetch_table(self.device._graph, self._handle)

    def to_pandas(self) -> "pandas.DataFrame":
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        corner = self.device.run("text = toString(F, rows=10, cols=10)", F=self)["text"]
        return f"spillway.Frame of {self.shape[0]} x {self.shape[1]}\n{corner}".rstrip()

    def _repr_html_(self) -> str:
        return preformatted(repr(self))
