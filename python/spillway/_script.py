"""Writes pending nodes as DML. Names go by position and numbers are arguments, so equal work has equal text, which the engine plans once."""

import base64

import numpy as np

from ._child import Input, Request
from ._loops import Loop
from ._node import Arg, Node, Site


def inline(cells: np.ndarray, rows: int, cols: int) -> Input:
    return {"form": "cells", "rows": rows, "cols": cols, "cells": base64.b64encode(cells.tobytes()).decode()}


class Script:
    def __init__(self) -> None:
        self.sites: list[Site | None] = []  # of each line
        self._lines: list[str] = []
        self._head: list[str] = []
        self._names: dict[Node, str] = {}
        self._from: dict[str, str] = {}
        self._floats: dict[str, str] = {}
        self._ints: dict[str, int] = {}
        self._inputs: dict[str, Input] = {}

    def request(self) -> Request:
        text = "\n".join(["; ".join(self._head), *self._lines])
        return {"op": "run", "name": "python", "text": text, "from": self._from, "floats": self._floats, "ints": self._ints, "inputs": self._inputs}

    def site_of(self, line: int) -> Site | None:
        return self.sites[line - 2] if 2 <= line <= len(self.sites) + 1 else None

    def add(self, text: str, site: Site | None = None) -> None:
        self._lines.append(text + site.comment if site else text)
        self.sites.append(site)

    def name(self, arg: Arg) -> str:
        """Returns what stands for a number, a node that has been written, or one that is stored or on the host."""
        if not isinstance(arg, Node):
            name = f"c{len(self._floats) + len(self._ints)}"
            if isinstance(arg, int):
                self._ints[name] = arg
            else:
                self._floats[name] = repr(arg)
            return "$" + name
        if (known := self._names.get(arg)) is not None:
            return known
        if arg.handle is not None:
            name = f"a{len(self._from)}"
            self._from[name] = arg.handle.name
        else:
            assert arg.cells is not None
            name = self._host(arg.cells, arg.rows, arg.cols)
        self._names[arg] = name
        return name

    def _host(self, cells: np.ndarray, rows: int, cols: int) -> str:
        name = f"m{len(self._inputs)}"
        self._inputs[name] = inline(cells, rows, cols)
        self._head.append(f"{name} = read(${name})")
        return name

    def _assign(self, node: Node, args: list[str]) -> None:
        out = self._names[node] = f"t{len(self._lines)}"
        text = node.template.format(*args, out=out)
        self.add(text if node.template.startswith("{out}") else f"{out} = {text}", node.site)

    def write(self, order: list[Node], loops: dict[int, Loop]) -> None:
        at = 0
        while at < len(order):
            if (loop := loops.get(at)) is not None:
                self._write_loop(order, loop)
                at += loop.count * loop.period
            else:
                self._assign(order[at], [self.name(arg) for arg in order[at].args])
                at += 1

    def _write_loop(self, order: list[Node], loop: Loop) -> None:
        end = loop.start + loop.count * loop.period
        body = order[loop.start : loop.start + loop.period]
        carriers = {source: f"p{len(self._lines)}_{source}" for source in loop.initial}
        first = "".join(f"{carriers[source]} = {self.name(node)}; " for source, node in loop.initial.items())
        self.add(f"{first}for (i in 1:{self.name(loop.count)}) {{", body[0].site)
        for i, node in enumerate(body):
            args = []
            for j, arg in enumerate(node.args):
                if (i, j) in loop.carried:
                    args.append(carriers[loop.carried[i, j]])
                elif isinstance(arg, Node):
                    args.append(self.name(arg))
                else:
                    numbers = np.array([each.args[j] for each in order[loop.start + i : end : loop.period]], np.float64)
                    steady = numbers.tobytes() == numbers[:1].tobytes() * loop.count
                    args.append(self.name(arg) if steady else f"as.double({self._host(numbers, loop.count, 1)}[i, 1])")
            self._assign(node, args)
        self.add("".join(f"{name} = {self._names[body[source]]}; " for source, name in carriers.items()) + "}")
        for source, (node, last) in enumerate(zip(body, order[end - loop.period : end], strict=True)):
            self._names[last] = carriers.get(source) or self._names[node]
