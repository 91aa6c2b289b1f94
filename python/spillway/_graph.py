"""The pending nodes of one engine, and when they are sent to it.

Work is sent when a value is needed, and also as a loop goes round, after 2, 8, 32... iterations.
The latter is not waited for, so the engine runs some iterations while Python builds the next.
"""

import base64
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ._child import Child, Filler, Message, Request, Sink, error_of
from ._choice import Choice
from ._loops import find_loops
from ._node import CHEAP, FREE, Arg, Node, Site, current_site
from ._script import Script

# A matrix of up to so many cells travels within a message.
INLINE_CELLS = 2048
# So many new nodes are sent at the next iteration of a loop, and half as many again in any case. A script may have 10,000 variables.
_MOST_NEW = 1500
_MOST_IN_SCRIPT = 3000
# To come to a place twice may only mean that a function is called twice.
_FIRST_QUOTA = 2


@dataclass
class _Batch:
    script: Script
    request: Request
    order: list[Node]
    stored: list[Node]


class Graph:
    def __init__(self, child: Child) -> None:
        self.child = child
        self.lock = threading.RLock()
        self.serial = 0
        self._pending: list[weakref.ref[Node]] = []
        self._running: _Batch | None = None
        # Since work was last sent: the place of each site among the new nodes, and the first that has come again, with its count.
        self._seen: dict[Site, int] = {}
        self._site: Site | None = None
        self._new = self._laps = 0
        self._head = _MOST_IN_SCRIPT
        self._quota = _FIRST_QUOTA

    def node(self, template: str, rows: int, cols: int, args: tuple[Arg, ...], cost: int) -> Node:
        """Returns a pending node."""
        if rows == 0 or cols == 0:
            template, args, cost = "matrix(0, {0}, {1})", (rows, cols), FREE
        site = current_site()
        with self.lock:
            self._watch(site)
            node = Node(self, rows, cols, template, args, cost)
            node.site = site
            self._pending.append(weakref.ref(node))
        return node

    def fill(self, rows: int, cols: int, value: float) -> Node:
        node = self.node("matrix({0}, {1}, {2})", rows, cols, (value, rows, cols), FREE)
        if rows == cols == 1:
            node.cells = np.array([value])
        return node

    def count(self, first: int, step: int, n: int) -> Node:
        """Returns a column of n whole numbers."""
        return self.node("seq({0}, {1}, {2})", n, 1, (first, first + step * (n - 1), step), CHEAP)

    def _watch(self, site: Site) -> None:
        """Sends the work so far if this operator begins an iteration, and enough of them have passed."""
        self._new += 1
        first, entered, self._site = self._seen.setdefault(site, self._new), site is not self._site, site
        if entered and first <= self._head and first != self._new:
            self._head, self._laps = first, self._laps + 1 if first == self._head else 1
            due = self._laps >= self._quota or self._new >= _MOST_NEW
        else:
            due = self._new >= _MOST_IN_SCRIPT - _MOST_NEW // 2
        if due:
            self._send_ahead()
            self._seen[site] = self._new = 1

    def _restart(self, quota: int) -> None:
        self._seen.clear()
        self._new, self._laps, self._head, self._quota = 0, 0, _MOST_IN_SCRIPT, quota

    def _send_ahead(self) -> None:
        self._restart(min(4 * self._quota, _MOST_NEW))
        if (batch := self._prepare([], True)).stored and self._settle():
            batch.request["queued"] = True
            self._start(batch)

    def _prepare(self, targets: list[Node], along: bool) -> _Batch:
        while True:
            alive = [node for ref in self._pending if (node := ref()) is not None and node.template]
            self._pending = [weakref.ref(node) for node in alive]
            choice = Choice([node for node in alive if node.handle is None], targets, along)
            if len(choice.order) <= _MOST_IN_SCRIPT:
                break
            first = set(choice.order[:_MOST_IN_SCRIPT])
            needed = {arg for node in choice.order[_MOST_IN_SCRIPT:] for arg in node.args if isinstance(arg, Node)} | choice.stored
            self._compute(list(first & needed), False)
        script = Script()
        script.write(choice.order, find_loops(choice.order, choice.stored, choice.expands))
        return _Batch(script, script.request(), choice.order, [node for node in choice.order if node in choice.stored])

    def _start(self, batch: _Batch) -> None:
        handles = {node: self.child.handle() for node in batch.stored}
        self.child.start({**batch.request, "to": {batch.script.name(node): handle.name for node, handle in handles.items()}})
        self._running = batch
        for node, handle in handles.items():
            node.handle = handle

    def _finish(self, sink: Sink | None = None) -> Message:
        """Waits for the running batch. Unless it ends well, its nodes are pending again."""
        batch, self._running = self._running, None
        assert batch is not None
        reply: Message | None = None
        try:
            reply = self.child.finish(sink=sink)
        finally:
            well = reply is not None and "error" not in reply
            for node in batch.stored:
                if well and node.handle is not None:
                    node.template, node.args = "", ()
                else:
                    node.handle, node.shunned = None, True
            for node in batch.order:
                node.runs += well
        return reply

    def _settle(self) -> bool:
        """Waits for the work that was sent ahead, and reports whether it went well. Its error is met again by whatever needs its values."""
        return self._running is None or "error" not in self._finish()

    def _compute(self, targets: list[Node], along: bool, form: str = "", sink: Sink | None = None) -> Message:
        """Stores the targets. With a form, it also sends the one target that there is."""
        batch = self._prepare(targets, along)
        while not self._settle():
            batch = self._prepare(targets, along)
        if not batch.stored and not form:
            return {}
        if form:
            batch.stored = [node for node in batch.stored if node.cost or node.small or node not in targets]  # a large view stays one
            batch.script.add(f"write({batch.script.name(targets[0])}, $out)")
            batch.request = {**batch.script.request(), "outputs": {"out": form}}
        self._start(batch)
        reply = self._finish(sink)
        if (failure := reply.get("error")) is None:
            return reply
        if along and sink is None and not set(batch.stored) <= set(targets):  # the fault may lie with what came along
            return self._compute(targets, False, form)
        error = error_of(failure, placed=False)
        if site := batch.script.site_of(failure["line"]):
            error.add_note(f"The work was asked for at {site.place}")
        raise error

    def compute(self, targets: list[Node]) -> None:
        """Stores nodes, and waits for all work."""
        with self.lock:
            self._restart(_FIRST_QUOTA)
            self._compute(targets, True)

    def cells(self, node: Node) -> np.ndarray:
        """Returns the cells of a node that has few, which the caller must not change."""
        if node.cells is None:
            node.cells = np.frombuffer(base64.b64decode(self.export(node, "cells")["cells"]["out"]))
        return node.cells

    def export(self, node: Node, form: str, sink: Sink | None = None) -> Message:
        with self.lock:
            self._restart(_FIRST_QUOTA)
            return self._compute([node], True, form, sink)

    def call(self, request: Request, source: Iterable[Filler] | None = None, sink: Sink | None = None, placed: bool = False) -> Message:
        """Makes a request of another kind, after the work that was sent ahead."""
        with self.lock:
            self._settle()
            reply = self.child.call(request, source, sink)
        if failure := reply.get("error"):
            raise error_of(failure, placed)
        return reply

    def store(self, nodes: list[Node]) -> None:
        """Gives each node a handle, also one that only the host has."""
        with self.lock:
            copies = [node if node.handle or node.template else self.node("{0}", node.rows, node.cols, (node,), FREE) for node in nodes]
            if any(copy.template for copy in copies):
                self.compute(copies)
            for node, copy in zip(nodes, copies, strict=True):
                node.handle = copy.handle
