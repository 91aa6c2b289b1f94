"""Chooses which pending nodes to store.

Python does not say which variables will be read again, so this goes by sizes. What is small is stored. What is large is left
to be fused into its readers, unless it takes the place of a matrix that nothing holds any more, or proves to be needed again.
"""

from typing import NamedTuple

from ._node import COSTLY, Node

# A chain of so many pending operators is stored where an array holds it, and one of eight times as many even if it is huge.
_MOST_DEPTH = 32


class _Facts(NamedTuple):
    reach: int  # the cells of the largest matrix that it is made of
    dead: int  # the same, among those that no array holds
    cost: int
    depth: int
    shunned: bool


def cone(roots: list[Node]) -> list[Node]:
    """Returns the pending nodes that the roots need, arguments first."""
    seen = {node for node in roots if node.pending}
    stack = list(seen)
    while stack:
        for arg in stack.pop().args:
            if isinstance(arg, Node) and arg.handle is None and arg.template and arg not in seen:
                seen.add(arg)
                stack.append(arg)
    return sorted(seen, key=lambda node: node.serial)


class Choice:
    """The nodes to compute, in order, and those of them to store. With along, these include what arrays hold and is worth it."""

    def __init__(self, alive: list[Node], targets: list[Node], along: bool) -> None:
        self._facts: dict[Node, _Facts] = {}
        self.stored = {node for node in targets if node.pending}
        for node in alive:
            facts = self._facts[node] = self._learn(node)
            if along and node.holds and not facts.shunned and self._is_due(node, facts):
                self.stored.add(node)
        self.order = cone(list(self.stored))
        for node in self.order:
            if node.small or node in self.stored:
                continue
            if node.holds and self._pays(node, self._facts[node]):
                self.stored.add(node)
            else:  # it may be computed again, but its means and sums need not be
                self.stored.update(arg for arg in node.args if isinstance(arg, Node) and arg.runs and arg.small and arg.cost and arg.pending)

    def expands(self, node: Node) -> bool:
        """Reports a large node that has more cells than anything that it is made of."""
        return not node.small and node.size > self._facts[node].reach

    def _learn(self, node: Node) -> _Facts:
        reach = dead = cost = depth = 0
        shunned = node.shunned
        for arg in node.args:
            if not isinstance(arg, Node):
                continue
            if (known := self._facts.get(arg)) is None or arg in self.stored:
                reach = max(reach, arg.rows * arg.cols)
                if not arg.holds:
                    dead = max(dead, arg.rows * arg.cols)
            else:
                reach, dead, depth = max(reach, known.reach), max(dead, known.dead), max(depth, known.depth)
                shunned = shunned or known.shunned
                if not arg.small:
                    cost = max(cost, known.cost)
        return _Facts(reach or node.size, dead, cost + node.cost, depth + 1, shunned)

    def _is_due(self, node: Node, facts: _Facts) -> bool:
        if node.small:
            return facts.cost > 0 or facts.depth > 1
        if facts.cost == 0:
            return facts.depth > _MOST_DEPTH
        return facts.depth > 8 * _MOST_DEPTH or node.size <= facts.reach and (node.size <= facts.dead or facts.depth > _MOST_DEPTH)

    def _pays(self, node: Node, facts: _Facts) -> bool:
        """Reports that a large node, which is being computed, is better stored than computed once more."""
        uses = 2 if node.size > facts.reach else 1 if 2 * node.size > facts.reach else 0
        return facts.cost >= COSTLY and node.cost > 0 and node.runs >= uses
