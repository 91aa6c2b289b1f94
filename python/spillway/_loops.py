"""Finds the iterations of a Python loop among pending nodes, so that the engine can run them as a loop of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from ._node import Node

# A body may come to its first operator so many times, as when it calls one function twice.
_MOST_VISITS = 4


@dataclass
class Loop:
    """count runs of period nodes each, from start on, that differ only in their numbers and in what each takes from the one before."""

    start: int
    period: int
    count: int
    # By a node's place in the body and an argument's in the node: the place in the body that the argument had one iteration earlier.
    carried: dict[tuple[int, int], int]
    # By that place: what the first iteration takes instead.
    initial: dict[int, Node]


class _Finder:
    def __init__(self, order: list[Node], stored: set[Node], expands: Callable[[Node], bool]) -> None:
        self.order, self.expands = order, expands
        self.place = {node: i for i, node in enumerate(order)}
        kinds: dict[tuple[int, str, int, int], int] = {}
        self.kinds = [kinds.setdefault((id(node.site), node.template, node.rows, node.cols), len(kinds)) for node in order]
        self.last_use = [len(order) if node in stored else 0 for node in order]
        self.next = [0] * len(order)  # the next node of the same kind, or 0
        latest: dict[int, int] = {}
        for i, node in enumerate(order):
            if (before := latest.get(self.kinds[i])) is not None:
                self.next[before] = i
            latest[self.kinds[i]] = i
            for arg in node.args:
                if isinstance(arg, Node) and (j := self.place.get(arg)) is not None and self.last_use[j] < i:
                    self.last_use[j] = i

    def periods(self, start: int) -> Iterator[int]:
        """Yields the lengths of the runs from start that are followed by one of the same kinds."""
        at = start
        for _ in range(_MOST_VISITS):
            if not (at := self.next[at]):
                return
            if self.alike(start, at):
                yield at - start

    def alike(self, first: int, second: int) -> bool:
        end = 2 * second - first
        return end <= len(self.kinds) and self.kinds[second - 1] == self.kinds[end - 1] and self.kinds[first:second] == self.kinds[second:end]

    def loop(self, start: int, period: int) -> Loop | None:
        loop = Loop(start, period, 1, {}, {})
        if not self.learn(loop):
            return None
        while self.follows(loop, start + loop.count * period):
            loop.count += 1
        # What outlives the loop is stored by every iteration.
        last = start + (loop.count - 1) * period
        if any(self.last_use[last + i] >= last + period and i not in loop.initial and not self.order[last + i].small for i in range(period)):
            loop.count -= 1
        return loop if loop.count > 1 else None

    def learn(self, loop: Loop) -> bool:
        """Finds what the second iteration takes from the first."""
        second = loop.start + loop.period
        for i in range(loop.period):
            for j, (old, new) in enumerate(zip(self.order[loop.start + i].args, self.order[second + i].args, strict=True)):
                if not isinstance(new, Node) or not loop.start <= self.place.get(new, -1) < second:
                    continue
                source = loop.carried[i, j] = self.place[new] - loop.start
                if not isinstance(old, Node) or self.place.get(old, -1) >= loop.start or loop.initial.setdefault(source, old) is not old:
                    return False
                if (old.rows, old.cols) != (new.rows, new.cols) or self.expands(new):
                    return False
        return True

    def follows(self, loop: Loop, at: int) -> bool:
        """Reports that the nodes from at on are one more iteration, and that nothing else needs those of the one before."""
        order, before = self.order, at - loop.period
        if not self.alike(before, at) or max(self.last_use[before:at]) >= at + loop.period:
            return False
        for i in range(loop.period):
            for j, (first, new) in enumerate(zip(order[loop.start + i].args, order[at + i].args, strict=True)):
                if not isinstance(first, Node):
                    same = type(first) is type(new)
                elif (source := loop.carried.get((i, j))) is not None:
                    same = new is order[before + source]
                elif (place := self.place.get(first, -1)) >= loop.start:
                    same = new is order[place - loop.start + at]
                else:
                    same = new is first
                if not same:
                    return False
        return True


def find_loops(order: list[Node], stored: set[Node], expands: Callable[[Node], bool]) -> dict[int, Loop]:
    """Returns loops that do not overlap, by their starts. No loop carries a node that expands."""
    if len({id(node.site) for node in order}) == len(order):
        return {}
    finder, loops, at = _Finder(order, stored, expands), {}, 0
    while at < len(order):
        periods = list(finder.periods(at))
        for loop in islice(filter(None, (finder.loop(at, period) for period in periods)), 1):
            loops[at] = loop
            at += loop.count * loop.period
            break
        else:
            at += periods[0] if periods else 1  # a loop that began in the middle of a body would store its temporaries
    return loops
