"""Arrays against NumPy."""

import copy
import pickle
import random

import numpy as np
import pytest
import spillway as xp

RNG = np.random.default_rng(1)
VALUES = {
    "A": RNG.normal(size=(301, 7)),
    "B": RNG.normal(size=(301, 7)),
    "v": RNG.normal(size=7),
    "u": RNG.normal(size=301),
    "C": RNG.normal(size=(3, 4, 5)),
    "S": RNG.normal(size=(7, 7)) + 4 * np.eye(7),
    "k": RNG.integers(-5, 6, size=301),
    "i8": RNG.integers(-128, 128, size=(9, 4)).astype(np.int8),
    "f": RNG.normal(size=(9, 4)).astype(np.float32),
    "odd": np.array([0.0, -0.0, 0.5, -1.5, 2.5, 1.0, -1.0, 1e-20, 1e300, -1e300, 1000.0, np.inf, -np.inf, np.nan]),
    "none": np.zeros((0, 3)),
}


def check(got, want, tolerance=1e-12):
    if isinstance(want, tuple):
        for a, b in zip(got, want, strict=True):
            check(a, b, tolerance)
        return
    assert isinstance(got, xp.Array)
    assert (got.shape, got.dtype) == (np.shape(want), np.asarray(want).dtype)
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-6 if got.dtype == np.float32 else tolerance, atol=tolerance * 0.1)


@pytest.fixture(scope="module")
def ours():
    with xp.Engine(budget="64KiB") as e:
        yield {name: e.asarray(value) for name, value in VALUES.items()}


EXPRESSIONS = """
A + v; v - A; u[:, None] / A; u[:, None] * v; 2 ** A; 1 / A; A * 0 + odd[-1] * 0; -A; A > B; (A > 0) & (B < 0); ~(A > 0); A // 0.3; A % -0.25
k // 2; k % -3; k * k; k / 2; k ** 2; (k * 2**40) & (k - 77); k | 6; k ^ -3; k << 3; k >> 1; ~k; i8 + i8; i8 * 3; i8 + f; f * 0.1; f / f[0]; k + 0.5
A @ v; u @ A; u @ u; A.T @ B; S @ S.T; C @ C.mT; v[:4] @ C; C @ v[:5]; none.T @ none; xp.vecdot(A, B); xp.tensordot(C, C, axes=([0, 2], [0, 2]))
xp.sum(A); xp.sum(A, axis=0); xp.mean(A, axis=1, keepdims=True)
xp.var(A, axis=0, correction=1); xp.std(C, axis=(0, 2)); xp.prod(v); xp.sum(i8, axis=1)
xp.max(odd); xp.min(A, axis=1); xp.argmax(k); xp.argmin(i8); xp.argmax(A, axis=0); xp.argmin(C, axis=1); xp.argmax(odd); xp.sum(none, axis=0)
xp.any(A > 3, axis=0); xp.all(k > -6); xp.count_nonzero(k)
xp.cumulative_sum(A, axis=1); xp.cumulative_prod(v, include_initial=True); xp.diff(A, axis=0, n=2)
A[3]; A[-1, 2]; A[5:200:7, ::-2]; A[:, 3]; A[None, 2, 1:]; A[5:2]; C[1]; C[:, 1, ::2]; C[..., 0]; u[::-1]; A[k > 0]; A[A > 1]; A[:, v > 0]; A[k > 9]
A[k]; A[:, [2, 0, 2]]; A[k, k]; A[2, k]; C[[0, 2], :, [1, 3]]; C[C > 0]; xp.take(A, k, axis=1); xp.take_along_axis(A, xp.argsort(A, axis=1), axis=1)
xp.reshape(A, (7, -1)); xp.reshape(C, (-1,)); xp.permute_dims(C, (2, 0, 1)); xp.concat([A, B], axis=1); xp.concat([k, u]); xp.stack([A, B], axis=1)
xp.flip(A); xp.roll(A, (2, -1), axis=(0, 1)); xp.tile(v, (2, 2))
xp.repeat(u, abs(k)); xp.broadcast_to(v, (2, 3, 7)); xp.moveaxis(C, 0, -1); xp.triu(S, k=1)
xp.sort(odd); xp.sort(A, axis=0); xp.argsort(i8, axis=1, stable=True)
xp.nonzero(i8 > 0); xp.searchsorted(xp.sort(k), k, side="right"); xp.isin(k, k[:3])
xp.where(A > 0, v, 0); xp.where(v > 0, 1, A); xp.clip(A, -1, v); xp.astype(A * 9, xp.int32); xp.astype(A, xp.float32); xp.astype(k, xp.bool)
xp.linalg.solve(S, v); xp.linalg.inv(S); xp.linalg.cholesky(S @ S.T); xp.linalg.eigvalsh(S); xp.linalg.svdvals(A); xp.linalg.det(S); xp.linalg.pinv(A)
tuple(xp.linalg.slogdet(-S)); xp.linalg.diagonal(A, offset=-2); xp.linalg.trace(C); xp.linalg.matrix_power(S, 5); xp.linalg.matrix_rank(A.T @ A)
xp.linalg.vector_norm(A, axis=1, ord=3); xp.linalg.matrix_norm(A, ord=2)
xp.linalg.outer(u, v); abs(xp.linalg.qr(A).Q); xp.linalg.cross(A[:, :3], v[:3])
np.exp(A); np.maximum(A, 0); np.add.reduce(A); np.sum(A, 1); np.std(A, ddof=1)
np.dot(A, v); np.hstack([A, B]); np.linalg.norm(A); np.cumsum(A); np.clip(A, 0, 1)
np.ones(7) * A; np.ones((2, 301)) @ A; np.float64(2) * A
np.where(np.ones(7) > 0, A, 0); np.transpose(C); np.isclose(A, B, atol=1); np.concatenate((A, np.ones((1, 7))))
A.cumsum(0); v.cumprod(); S.prod(axis=1); A.round(2); (k * 7).round(-1); k.round(1); A.dot(v); A[:1].squeeze(); S.trace(); A.diagonal(-3); C.flatten()
A.transpose(); C.transpose(1, 0, 2); C.transpose((2, 0, 1)); A.clip(0); A.clip(max=v); divmod(k, -3); np.divmod(A, 0.5); np.rint(A * 9)
np.cbrt(odd); np.cbrt(k); np.cbrt(f); np.fmod(k, -3); np.fmod(A, 0.25); np.fmod(-7, v); np.modf(odd); np.modf(k); np.degrees(A); np.float_power(k, 3)
np.heaviside(odd, 0.5); np.logaddexp2(A, v); np.subtract.outer(u, v); np.add.outer([1, 2], S); np.add.accumulate(A); np.multiply.accumulate(S, axis=1)
np.diag(v); np.diag(v, 2); np.diag(k[:4], -1); np.diag(A, 1); np.trace(A, -1); np.linalg.trace(C); np.ptp(A, 0); np.flatnonzero(i8 > 0)
np.cov(A.T); np.cov(A, rowvar=False, bias=True); np.cov(u); np.cov(i8, ddof=2); np.corrcoef(A, rowvar=False); np.corrcoef(u)
np.average(A); np.average(A, 0, u * u); np.average(A, axis=-1, weights=np.arange(7)); np.average(A, weights=B * B)
np.nansum(np.log(A)); np.nansum(k); np.nanmean(np.log(A), 0); np.nanmean(np.log(f)); np.nan_to_num(odd); np.nan_to_num(odd, nan=2, neginf=0)
"""


@pytest.mark.parametrize("text", [text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")])
def test_an_expression_agrees_with_numpy(ours, text):
    with np.errstate(all="ignore"):
        want = eval(text, {"xp": np, "np": np, **VALUES})
    check(eval(text, {"xp": xp, "np": np, **ours}), want, 1e-11)


@pytest.mark.parametrize(
    "name", ["acosh", "asinh", "atanh", "expm1", "log1p", "log2", "log10", "round", "trunc", "signbit", "sign", "negative", "isfinite", "reciprocal"]
)
def test_functions_of_odd_values(ours, name):
    with np.errstate(all="ignore"):
        want = getattr(np, name)(VALUES["odd"])
    got = np.asarray(getattr(xp, name)(ours["odd"]))
    np.testing.assert_allclose(got, want, rtol=1e-15)


@pytest.mark.parametrize("name", ["atan2", "hypot", "copysign", "logaddexp", "maximum", "multiply", "divide", "pow"])
def test_functions_of_pairs_of_odd_values(ours, name):
    with np.errstate(all="ignore"):
        want = getattr(np, name)(VALUES["odd"][:, None], VALUES["odd"])
    np.testing.assert_allclose(np.asarray(getattr(xp, name)(ours["odd"][:, None], ours["odd"])), want, rtol=1e-12)


def test_sets(ours):
    values, indices, inverse, counts = np.unique(VALUES["k"], return_index=True, return_inverse=True, return_counts=True)
    check(tuple(xp.unique_all(ours["k"])), (values, indices, inverse, counts))


@pytest.mark.parametrize(
    "text",
    """A[3] = v; A[:, 2] = 1; A[::3, ::-2] = 7; A[1:3] = A[0:2]; A[A > 0] = 0; A[k > 0] = v; A[k > 0] = B[k > 0]; A[A > 1] = B[A > 1]; A[k] = B
    A[k, k] = u; A[:, [1, 3]] = B[:, :2]; A[:, v > 0] = 0; A.T[2] += 1; A[5][2] = 9; A += v; A[2:5] *= 2; k[0] = 2.7; C[1, 2] = v[:5]; C[:, 1] = 0
    xp.reshape(A, (-1,))[::8] = 0; np.multiply(A, 2, out=A); A[0], A[1] = A[1].copy(), A[0].copy(); u[0], u[1] = u[1], u[0]""".replace(
        "\n", ";"
    ).split(";"),
)
def test_assignment_agrees_with_numpy_also_through_views(ours, text):
    results = []
    for module, values in ((xp, ours), (np, VALUES)):
        scope = {"xp": module, "np": np, **copy.deepcopy(values)}
        exec("view = A[1:9, 2]; before = A + 0", scope)
        exec(text.strip(), scope)
        results.append(tuple(scope[name] for name in ("A", "k", "C", "u", "view", "before")))
    check(*results)


@pytest.mark.parametrize("seed", range(12))
def test_random_loops_agree_with_numpy(engine, seed):
    """Loops are rolled up and sent ahead, whatever they carry, keep, vary or look at."""
    steps = [
        "a = np.tanh(a + b * 0.5)", "b = b * 0.9 + i / 50", "a, b = b, a", "c = np.sin(a @ M)", "a = a - c.mean(axis=0) * 0.1", "s = s + c.max()",
        "a[i] = b[i + 1] * 0.5", "kept.append(a.sum())", "b = (b - b.mean()) / (1 + abs(s))", "c = older; older = a", "M[:, i % 9] *= -1",
        "c = twice(twice(c))", "if i % 7 == 3: seen.append(float(s))", "if i % 5: a = a * 0.5", "for j in range(3): b = b + j * 0.01 * c",
    ]  # fmt: skip
    chosen = random.Random(seed).choices(steps, k=6)
    text = "twice = lambda x: np.cos(x / 2)\nfor i in range(40):\n" + "".join(f"    {step}\n" for step in chosen)
    rng = np.random.default_rng(seed)
    start = {name: rng.normal(size=(8000 if seed % 3 == 0 else 50, 9)) for name in ("a", "b", "c", "older")} | {
        "M": rng.normal(size=(9, 9)) / 9,
        "s": 0.0,
    }
    results = []
    for make in (xp.asarray, np.array):
        scope = {"np": np, "kept": [], "seen": [], **{name: make(value) for name, value in start.items()}}
        exec(text, scope)
        results.append((*(scope[name] for name in start), *scope["kept"], make(scope["seen"])))
    check(*results, 1e-9)


def test_a_very_long_chain(engine):
    x, parts = xp.zeros(3), []
    for _ in range(12000):
        x = x + 1
    for i in range(4000):
        parts.append(x[i % 3])
    assert float(xp.sum(xp.stack(parts))) == 12000 * 4000


@pytest.mark.parametrize("rank", [6, 4])
def test_svd_of_a_tall_matrix_beyond_the_budget(engine, rank):
    a = RNG.normal(size=(90000, rank)) @ RNG.normal(size=(rank, 6)) * np.logspace(0, -5, 6)
    u, s, vt = map(np.asarray, xp.linalg.svd(xp.asarray(a), full_matrices=False))
    np.testing.assert_allclose(s, np.linalg.svdvals(a), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(u.T @ u, np.eye(6), atol=1e-10)
    np.testing.assert_allclose(u * s @ vt, a, atol=1e-10)


def test_what_is_lacking_or_wrong_is_an_error_at_once(ours):
    a, k = ours["A"], ours["k"]
    host = np.zeros(a.shape)
    for error, action in [
        (xp.UnsupportedError, lambda: np.fft.fft(a)),
        (xp.UnsupportedError, lambda: np.median(a)),
        (xp.UnsupportedError, lambda: np.spacing(a)),
        (xp.UnsupportedError, lambda: np.cov(a, a)),
        (xp.UnsupportedError, lambda: np.trace(ours["C"])),
        (ValueError, lambda: np.average(a, weights=ours["u"])),
        (xp.UnsupportedError, lambda: np.sum(a, where=host > 0)),
        (xp.UnsupportedError, lambda: np.add(host, a, out=host)),
        (xp.UnsupportedError, lambda: xp.asarray([1j])),
        (xp.UnsupportedError, lambda: xp.asarray(["text"])),
        (OverflowError, lambda: xp.asarray([2**53 + 1, 0])),
        (OverflowError, lambda: np.asarray(k * 2**53)),
        (ValueError, lambda: a + ours["u"]),
        (ValueError, lambda: a @ a),
        (ValueError, lambda: bool(a)),
        (IndexError, lambda: a[301]),
        (IndexError, lambda: a[:, k * 2]),
        (TypeError, lambda: k.copy().__iadd__(0.5)),
        (np.linalg.LinAlgError, lambda: xp.linalg.cholesky(-a.T @ a)),
        (np.linalg.LinAlgError, lambda: xp.linalg.solve(xp.ones((2, 2)), xp.ones(2))),
    ]:
        with pytest.raises(error):
            action()


def test_an_array_shows_its_corners_and_can_be_pickled(ours):
    assert str(ours["A"]) == np.array2string(VALUES["A"], threshold=0)
    v = xp.arange(10**6, device=ours["A"].device)[:, None]
    assert str((v @ v.T - v).T).endswith("999997000002]]")  # 8 TB, were it computed
    assert str(ours["u"]) == np.array2string(VALUES["u"], threshold=0)
    assert "shape=(301, 7)" in ours["A"]._repr_html_()
    check(pickle.loads(pickle.dumps(ours["i8"])), VALUES["i8"])
