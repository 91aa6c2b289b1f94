"""Moves dense and sparse matrices, and tables, into the engine and out of it."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ._child import SLOT_BYTES, Filler, Handle, Input, Sink, Variable
from ._dtypes import MOST_WHOLE
from ._errors import UnsupportedError
from ._graph import INLINE_CELLS, Graph
from ._node import Node

if TYPE_CHECKING:
    import pyarrow
    import scipy.sparse

_MOST_SPARSE = 2**31 - 1


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def is_table(value: object) -> bool:
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
        return True
    return hasattr(value, "__arrow_c_stream__") and (hasattr(value, "schema") or hasattr(value, "columns"))


def _check_exact(values: np.ndarray) -> None:
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8 and values.size and max(int(values.max()), -int(values.min())) > MOST_WHOLE:
        raise OverflowError("Spillway holds integers up to 2**53, and this array has larger ones; convert it to floats to round them")


def _passed_as(dtype: np.dtype) -> tuple[str, type]:
    """Returns the form and the type in which the cells of a large array pass."""
    return ("singles", np.float32) if dtype.kind == "f" and dtype.itemsize <= 4 else ("dense", np.float64)


def _fillers(values: np.ndarray, dtype: type) -> Iterator[Filler]:
    """Cuts an array of any strides into pieces of a slot at most, in row-major order."""
    most = SLOT_BYTES // np.dtype(dtype).itemsize
    if values.flags.c_contiguous:
        values = values.reshape(-1)
    if values.size == 0:
        return
    if (width := values.size // len(values)) > most:
        for row in values:
            yield from _fillers(row, dtype)
        return
    for first in range(0, len(values), most // width):

        def fill(slot: memoryview, piece: np.ndarray = values[first : first + most // width]) -> int:
            into = np.frombuffer(slot, dtype, piece.size).reshape(piece.shape)
            np.copyto(into, piece, casting="unsafe")
            return int(into.nbytes)

        yield fill


def _receive(graph: Graph, how: str, value: Input, source: Iterable[Filler]) -> tuple[Handle, Variable]:
    handle = graph.child.handle()
    text = f"value = read($value{how})"
    reply = graph.call(
        {"op": "run", "name": "input", "text": text, "inputs": {"value": value}, "to": {"value": handle.name}, "describe": True}, source
    )
    return handle, reply["variables"][0]


def stored(graph: Graph, handle: Handle, rows: int, cols: int) -> Node:
    node = Node(graph, rows, cols)
    node.handle = handle
    return node


def send_dense(graph: Graph, values: np.ndarray, rows: int, cols: int) -> Node:
    _check_exact(values)
    graph.child.check()
    if values.size <= 1:
        return graph.fill(rows, cols, float(values.item()) if values.size else 0.0)
    if values.size > INLINE_CELLS:
        form, dtype = _passed_as(values.dtype)
        return stored(graph, _receive(graph, "", {"form": form, "rows": rows, "cols": cols}, _fillers(values, dtype))[0], rows, cols)
    node = Node(graph, rows, cols)
    node.cells = np.array(values, np.float64, order="C").reshape(-1)
    return node


def send_sparse(graph: Graph, matrix: "scipy.sparse.sparray") -> Node:
    csr = matrix.tocsr()
    rows, cols = csr.shape
    if max(rows, cols, csr.nnz) > _MOST_SPARSE:
        raise UnsupportedError(
            f"a sparse matrix from Python may have {_MOST_SPARSE} rows, columns and entries at most; read a larger one from a file"
        )
    if rows == 0 or cols == 0:
        return graph.fill(rows, cols, 0.0)
    _check_exact(csr.data)
    parts = [*_fillers(csr.indptr, np.int32), *_fillers(csr.indices[: csr.nnz], np.int32), *_fillers(csr.data[: csr.nnz], np.float64)]
    return stored(graph, _receive(graph, "", {"form": "sparse", "rows": rows, "cols": cols, "nnz": int(csr.nnz)}, parts)[0], rows, cols)


def send_table(graph: Graph, value: object) -> tuple[Handle, Variable]:
    import pyarrow as pa

    table = pa.table(value)

    def pieces() -> Iterator[Filler]:
        written = _Pieces()
        with pa.ipc.new_stream(written, table.schema) as writer:
            for batch in table.to_batches(1 << 16):
                writer.write_batch(batch)
                yield from written.take()
        yield from written.take()

    return _receive(graph, ', data_type="frame"', {"form": "table"}, pieces())


class _Pieces(bytearray):
    """A file that keeps what is written until it is taken."""

    closed = False
    write = bytearray.extend

    def take(self) -> Iterator[Filler]:
        data = np.frombuffer(bytes(self), np.uint8)
        self.clear()
        return _fillers(data, np.uint8)


def fetch_dense(node: Node, wanted: np.dtype) -> np.ndarray:
    """Returns a new vector of a node's cells, as doubles or else in the type that is wanted."""
    if node.size == 0:
        return np.empty(0)
    if node.size <= INLINE_CELLS:
        return node.graph.cells(node).copy()
    form, dtype = _passed_as(wanted)
    cells: np.ndarray = np.empty(node.size, dtype)
    rest = memoryview(cells).cast("B")

    def take(chunk: memoryview) -> None:
        nonlocal rest
        rest[: len(chunk)], rest = chunk, rest[len(chunk) :]

    node.graph.export(node, form, take)
    return cells


def _collector() -> tuple[bytearray, Sink]:
    data = bytearray()
    return data, data.extend


def fetch_sparse(node: Node) -> "scipy.sparse.csr_array":
    import scipy.sparse

    data, sink = _collector()
    node.graph.export(node, "sparse", sink)
    pointers = np.frombuffer(data, np.int32, node.rows + 1)
    columns = np.frombuffer(data, np.int32, pointers[-1], pointers.nbytes)
    values = np.frombuffer(data, np.float64, pointers[-1], pointers.nbytes + columns.nbytes)
    return scipy.sparse.csr_array((values.copy(), columns.copy(), pointers.copy()), shape=(node.rows, node.cols))


def fetch_table(graph: Graph, handle: Handle) -> "pyarrow.Table":
    import pyarrow as pa

    data, sink = _collector()
    graph.call({"op": "run", "name": "output", "text": "write(value, $out)", "from": {"value": handle.name}, "outputs": {"out": "table"}}, sink=sink)
    return pa.ipc.open_file(pa.py_buffer(data)).read_all()
