"""Nodes: the immutable matrices behind arrays, each stored in the engine or else a DML statement on other nodes."""

import linecache
import os
import sys
from types import CodeType
from typing import TYPE_CHECKING

import numpy as np

from ._child import Handle

if TYPE_CHECKING:
    from ._graph import Graph

# An int is a subscript or a size, and a float a cell.
type Arg = Node | float

# A matrix of up to so many cells costs less to store than to think about.
SMALL_CELLS = 1 << 16
# What an operator costs for each cell: a view nothing, arithmetic less than reading a cell, and all else more.
FREE, CHEAP, COSTLY = 0, 1, 5


class Site:
    """A place in the user's code."""

    __slots__ = ("code", "comment", "place")

    def __init__(self, code: CodeType, line: int) -> None:
        self.code = code  # so that its id is not used again
        self.place = f"{code.co_filename}:{line}"
        text = f"{os.path.basename(code.co_filename)}:{line}  {linecache.getline(code.co_filename, line).strip()}"
        self.comment = "  # " + "".join(c if c.isprintable() else " " for c in text[:120])


_PACKAGE = os.path.dirname(__file__) + os.sep
_MOST_SITES = 1 << 14
_sites: dict[tuple[int, int], Site] = {}


def current_site() -> Site:
    frame = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back is not None:
        frame = frame.f_back
    key = (id(frame.f_code), frame.f_lasti)
    if (site := _sites.get(key)) is None:
        if len(_sites) >= _MOST_SITES:
            _sites.clear()
        site = _sites[key] = Site(frame.f_code, frame.f_lineno or 0)
    return site


class Node:
    """A matrix of doubles.

    It is pending while it has a template, which is DML with {0}, {1}... for its arguments. That is an expression, or else
    statements that assign {out}. A node with a handle is stored, or is about to be. One with cells has them on the host.
    """

    __slots__ = ("__weakref__", "args", "cells", "cols", "cost", "graph", "handle", "holds", "rows", "runs", "serial", "shunned", "site", "template")

    def __init__(self, graph: "Graph", rows: int, cols: int, template: str = "", args: tuple[Arg, ...] = (), cost: int = FREE) -> None:
        self.graph, self.rows, self.cols, self.template, self.args, self.cost = graph, rows, cols, template, args, cost
        self.handle: Handle | None = None
        self.cells: np.ndarray | None = None
        self.site: Site | None = None
        self.holds = 0  # the arrays that have it
        self.runs = 0  # how often it was computed and not stored
        self.shunned = False  # work that it was part of has failed, so it is computed only when it is needed
        self.serial = graph.serial = graph.serial + 1

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @property
    def small(self) -> bool:
        return self.rows == 1 or self.cols == 1 or self.rows * self.cols <= SMALL_CELLS

    @property
    def pending(self) -> bool:
        return self.handle is None and self.template != ""

    def __add__(self, other: Arg) -> "Node":
        return cell("+", self, other)

    def __radd__(self, other: float) -> "Node":
        return cell("+", other, self)

    def __sub__(self, other: Arg) -> "Node":
        return cell("-", self, other)

    def __rsub__(self, other: float) -> "Node":
        return cell("-", other, self)

    def __mul__(self, other: Arg) -> "Node":
        return cell("*", self, other)

    def __truediv__(self, other: Arg) -> "Node":
        return cell("/", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return cell("/", other, self)

    def __lt__(self, other: Arg) -> "Node":
        return cell("<", self, other)

    def __gt__(self, other: Arg) -> "Node":
        return cell(">", self, other)

    def __and__(self, other: Arg) -> "Node":
        return cell("&", self, other)

    def __or__(self, other: Arg) -> "Node":
        return cell("|", self, other)

    def __matmul__(self, other: "Node") -> "Node":
        return self.graph.node(_PRODUCT, self.rows, other.cols, (self, other), COSTLY)

    def eq(self, other: Arg) -> "Node":
        return cell("==", self, other)

    def ne(self, other: Arg) -> "Node":
        return cell("!=", self, other)

    def map(self, function: str) -> "Node":
        """Applies a cellwise function of DML."""
        return cell(function, self)

    def scanned(self, reduction: str) -> "Node":
        """Returns the running "sum" or "prod" down each column."""
        return self.graph.node(f"cum{reduction}({{0}})", self.rows, self.cols, (self,), COSTLY)

    def transposed(self) -> "Node":
        if self.rows == self.cols == 1:
            return self
        with self.graph.lock:
            if self.template == _TRANSPOSE and self.handle is None and isinstance(source := self.args[0], Node):
                return source
        return self.graph.node(_TRANSPOSE, self.cols, self.rows, (self,), FREE)

    def reshaped(self, rows: int, cols: int) -> "Node":
        if rows == self.rows and cols == self.cols:
            return self
        if rows == self.cols and cols == self.rows and 1 in (rows, cols):
            return self.transposed()
        return self.graph.node("matrix({0}, {1}, {2})", rows, cols, (self, rows, cols), CHEAP)

    def part(self, row: int, rows: int, col: int, cols: int) -> "Node":
        if rows == self.rows and cols == self.cols:
            return self
        return self.graph.node("{0}[{1}:{2}, {3}:{4}]", rows, cols, (self, row + 1, row + rows, col + 1, col + cols), FREE)

    def with_part(self, row: int, col: int, part: "Node") -> "Node":
        if part.size in (0, self.size):
            return part if part.size else self
        args = (self, row + 1, row + part.rows, col + 1, col + part.cols, part)
        return self.graph.node("{out} = {0}; {out}[{1}:{2}, {3}:{4}] = {5}", self.rows, self.cols, args, COSTLY)

    def gathered(self, numbers: "Node") -> "Node":
        """Returns the rows of the given numbers, which count from 1 and are in range."""
        return self.graph.node("{0}[{1}, ]", numbers.size, self.cols, (self, numbers), COSTLY)

    def spread(self, rows: int, cols: int) -> "Node":
        """Repeats a row, a column or a cell."""
        return self if rows == self.rows and cols == self.cols else self.graph.fill(rows, cols, 1.0) * self


_TRANSPOSE, _PRODUCT = "t({0})", "{0} %*% {1}"
_INFIX = frozenset(["+", "-", "*", "/", "^", "%%", "==", "!=", "<", "<=", ">", ">=", "&", "|"])
_CHEAP = _INFIX - {"^", "%%"} | {"min", "max", "abs", "is.nan", "ifelse", "single"}


def cell(op: str, *args: Arg) -> Node:
    """Applies a cellwise operator to nodes and floats. A node with one row or column is repeated to fit the others."""
    rows = cols = 1
    for arg in args:
        if isinstance(arg, Node):
            graph = arg.graph
            if arg.rows != 1:
                rows = arg.rows
            if arg.cols != 1:
                cols = arg.cols
    first = args[0]
    # DML's own operators repeat only their right operand, and take 0 times NaN for 0 if the 0 is a number.
    if op not in _INFIX:
        plain = False
    elif isinstance(first, Node):
        plain = first.rows == rows and first.cols == cols and (op != "*" or isinstance(args[1], Node))
    else:
        plain = op != "*"
    template = f"{{0}} {op} {{1}}" if plain else f'mapCells("{op}", {_PLACES[len(args)]})'
    return graph.node(template, rows, cols, args, CHEAP if op in _CHEAP else COSTLY)


_PLACES = ("", "{0}", "{0}, {1}", "{0}, {1}, {2}")


def glimpse(node: Node, row: int, rows: int, col: int, cols: int, patience: int = 8) -> Node:
    """Is Node.part, but computes no more of a large pending node than that, as far as its operators allow."""
    template, args = node.template, node.args
    nodes = [arg for arg in args if isinstance(arg, Node)]
    if node.small or not node.pending or not nodes or not patience:
        return node.part(row, rows, col, cols)
    if template == _TRANSPOSE:
        return glimpse(nodes[0], col, cols, row, rows, patience).transposed()
    if template == _PRODUCT:
        left, right = nodes
        return glimpse(left, row, rows, 0, left.cols, patience - 1) @ glimpse(right, 0, right.rows, col, cols, patience - 1)
    if not template.startswith(("mapCells(", "{0} ")):
        return node.part(row, rows, col, cols)
    parts = {x: glimpse(x, *((row, rows) if x.rows > 1 else (0, 1)), *((col, cols) if x.cols > 1 else (0, 1)), patience - 1) for x in nodes}
    return node.graph.node(template, rows, cols, tuple(parts[arg] if isinstance(arg, Node) else arg for arg in args), node.cost)


def choose(test: Node, yes: Arg, no: Arg) -> Node:
    return cell("ifelse", test, yes, no)
