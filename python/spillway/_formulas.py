"""The cellwise functions that DML lacks, made of those that it has. They fuse like any others."""

import math

from ._node import Node, cell, choose

INF = math.inf
# The engine's bitwise functions take 32 bits, so an integer goes in two halves.
_HALF = 2.0**26


def negative(x: Node) -> Node:
    return x * -1.0


def is_finite(x: Node) -> Node:
    return x.map("abs") < INF


def signbit(x: Node) -> Node:
    return (x < 0.0) | (1.0 / x < 0.0)


def copysign(x: Node, y: Node) -> Node:
    return x.map("abs") * choose(signbit(y), -1.0, 1.0)


def trunc(x: Node) -> Node:
    return choose(x < 0.0, x.map("ceil"), x.map("floor"))


def rint(x: Node) -> Node:
    """Takes halves to the even side. Each step is exact in float32 too."""
    size = x.map("abs")
    whole = size.map("floor")
    rest = size - whole
    return copysign(whole + choose(rest.eq(0.5), cell("%%", whole, 2.0), rest > 0.5), x)


def log1p(x: Node) -> Node:
    """Divides out the error of rounding 1 + x, as Kahan did."""
    u = x + 1.0
    return choose(u.eq(1.0) | u.eq(INF), x, u.map("log") * (x / (u - 1.0)))


def expm1(x: Node) -> Node:
    u = x.map("exp")
    return choose(x.map("abs") < 1.0, choose(u.eq(1.0), x, (u - 1.0) * (x / u.map("log"))), u - 1.0)


def logarithm(x: Node, base: float) -> Node:
    """It is exact at the powers of the base."""
    near = x.map("log") / math.log(base)
    whole = (near + 0.5).map("floor")
    return choose(cell("^", base, whole).eq(x), whole, near)


def asinh(x: Node) -> Node:
    a = x.map("abs")
    return copysign(choose(a > 1e8, a.map("log") + math.log(2), log1p(a + a * a / ((a * a + 1.0).map("sqrt") + 1.0))), x)


def acosh(x: Node) -> Node:
    t = x - 1.0
    return choose(x > 1e8, x.map("log") + math.log(2), log1p(t + t.map("sqrt") * (t + 2.0).map("sqrt")))


def atanh(x: Node) -> Node:
    a = x.map("abs")
    return copysign(log1p(a * 2.0 / (1.0 - a)) * 0.5, x)


def atan2(y: Node, x: Node) -> Node:
    a, b = y.map("abs"), x.map("abs")
    angle = choose(a.eq(b), choose(a, 1.0, 0.0), a / b).map("atan")
    return copysign(choose(signbit(x), math.pi - angle, angle), y)


def hypot(x: Node, y: Node) -> Node:
    a, b = x.map("abs"), y.map("abs")
    large = cell("max", a, b)
    ratio = choose(large, cell("min", a, b) / large, 0.0)
    return choose(a.eq(INF) | b.eq(INF), INF, large * (ratio * ratio + 1.0).map("sqrt"))


def logaddexp(x: Node, y: Node) -> Node:
    return choose(x.eq(y), x + math.log(2), cell("max", x, y) + log1p(negative((x - y).map("abs")).map("exp")))


def remainder(x: Node, y: Node) -> Node:
    rest = choose(y.map("is.infinite") & is_finite(x), x, cell("%%", x, y))
    return choose(rest.eq(0.0), copysign(rest, y), choose((rest < 0.0).ne(y < 0.0), rest + y, rest))


def whole_remainder(x: Node, y: Node) -> Node:
    return choose(y, remainder(x, y), 0.0)


def whole_quotient(x: Node, y: Node) -> Node:
    return choose(y, (x / y).map("floor"), 0.0)


def floor_divide(x: Node, y: Node) -> Node:
    return (x / y).map("floor")


def bitwise(op: str, x: Node, y: Node) -> Node:
    a, b = (x / _HALF).map("floor"), (y / _HALF).map("floor")
    return cell(op, a, b) * _HALF + cell(op, x - a * _HALF, y - b * _HALF)


def shift_left(x: Node, y: Node) -> Node:
    return choose(y < 64.0, x * cell("^", 2.0, y), 0.0)


def shift_right(x: Node, y: Node) -> Node:
    return (x / cell("^", 2.0, cell("min", y, 64.0))).map("floor")
