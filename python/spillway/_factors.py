"""Factorisations of one matrix of doubles. They are computed at once, so that their errors are raised at their line."""

import spillway as xp

from ._array import Array
from ._errors import Error, LinAlgError

# A matrix counts as tall from this ratio of its sides.
_TALL = 4
# Two rounds of Gram matrices are as accurate as QR while the first has a condition below this.
_MOST_CONDITION = 1e11
_LEAST_PANEL, _MOST_PANEL = 1 << 16, 1 << 24  # cells


def factorise(text: str, results: str, **matrices: Array) -> list[Array]:
    """Runs DML, and returns the matrices that results names."""
    try:
        values = next(iter(matrices.values())).device._call(text, **matrices)
    except Error as error:
        if type(error) is not Error:
            raise
        raise LinAlgError(str(error)) from None
    return [value for name in results.split() if isinstance(value := values[name], Array)]


def eigh(x: Array) -> tuple[Array, Array]:
    values, vectors = factorise(f"[values, vectors] = eigen({MIRRORED})", "values vectors", A=x)
    return xp.reshape(values, -1, copy=True), vectors


# The symmetric matrix that has the lower triangle of A.
MIRRORED = "lower.tri(target=A, diag=TRUE, values=TRUE) + t(lower.tri(target=A, values=TRUE))"


def householder(x: Array, complete: bool) -> tuple[Array, Array]:
    """Returns Q and R. The product of the reflections is I - H solve(T, t(H)), for a triangle T."""
    (rows, cols), k = x.shape, min(x.shape)
    width = rows if complete else k
    if not k:
        return xp.eye(rows, width, device=x.device), xp.zeros((width, cols), device=x.device)
    h, r = factorise("[H, R] = qr(A)", "H R", A=x)
    h = h[:, :k]
    gram = h.T @ h
    (weights,) = factorise("X = solve(A, B)", "X", A=xp.triu(gram) - gram * xp.eye(k, device=x.device) / 2, B=h[:width].T)
    return xp.eye(rows, width, device=x.device) - h @ weights, r[:width].copy()


def _direct_svd(x: Array) -> tuple[Array, Array, Array]:
    u, s, vt = factorise("[U, S, V] = svd(A); S = diag(S); V = t(V)", "U S V", A=x)
    return u, xp.reshape(s, -1, copy=True), vt


def _by_gram(x: Array) -> tuple[Array, Array, Array] | None:
    """Returns Y, C and R, where Y C has orthonormal columns and x = Y C R, by two readings of x. It gives None if x is nearly singular."""
    gram = x.T @ x
    lengths = xp.sqrt(xp.linalg.diagonal(gram))
    if not xp.all((lengths > 1e-140) & (lengths < 1e140)):
        return None
    values, vectors = eigh(gram / lengths / lengths[:, None])
    if not values[0] * _MOST_CONDITION > values[-1]:
        return None
    roots = xp.sqrt(values)
    y = x @ (vectors / roots / lengths[:, None])
    rest, turn = eigh(y.T @ y)
    return y, turn / xp.sqrt(rest), (turn * xp.sqrt(rest)).T @ ((vectors * roots).T * lengths)


def svd(x: Array) -> tuple[Array, Array, Array]:
    """Returns thin factors. Of a tall matrix no more than a panel is ever factorised, and U stays lazy."""
    rows, cols = x.shape
    if not x.size:
        return xp.zeros((rows, 0), device=x.device), xp.zeros(0, device=x.device), xp.zeros((0, cols), device=x.device)
    if rows < cols:
        v, s, ut = svd(x.T)
        return ut.T, s, v.T
    height = max(min(max(x.device._budget_bytes() // 64, _LEAST_PANEL), _MOST_PANEL) // cols, _TALL * cols)
    if rows < _TALL * cols or x.size <= _LEAST_PANEL:
        return _direct_svd(x)
    if (found := _by_gram(x)) is not None:
        y, correction, r = found
        w, s, vt = _direct_svd(r)
        return y @ (correction @ w), s, vt
    if rows <= height:
        return _direct_svd(x)
    xp.compute(x)
    panels = [_direct_svd(x[top : top + height]) for top in range(0, rows, height)]
    w, s, vt = svd(xp.concat([s[:, None] * vt for _, s, vt in panels]))
    return xp.concat([u @ w[i * cols : i * cols + u.shape[1]] for i, (u, _, _) in enumerate(panels)]), s, vt
