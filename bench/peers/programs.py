"""The workloads as array programs.

Each takes a function that makes random matrices, and returns its data, its starting state, its
number of steps, the step, and the result as a function of the last state. xp is NumPy, CuPy,
PyTorch or jax.numpy, and a step is pure, so that a compiler can take it whole.
"""


def cg(rand, rows=1048576, cols=1024, iters=20):
    X = rand(rows, cols, 1, -1, 1)
    r = rand(rows, 1, 2)[:, 0] @ X

    def step(xp, X, w, r, p, rr):
        q = (X @ p) @ X + 0.001 * p
        a = rr / (p @ q)
        r = r - a * q
        now = r @ r
        return w + a * p, r, r + (now / rr) * p, now

    return (X,), (r * 0, r, r.copy(), r @ r), iters, step, lambda w, *_: abs(w).sum()


def logreg(rand, rows=1048576, cols=1024, iters=20):
    X = rand(rows, cols, 1, -1, 1)
    truth = rand(cols, 1, 2, -1, 1)[:, 0]

    def step(xp, X, y, w):
        return (w - (1 / (1 + xp.exp(-(X @ w))) - y) @ X / rows,)

    return (X, (X @ truth > 0).astype(X.dtype)), (truth * 0,), iters, step, lambda w: abs(w).sum()


def cells(rand, rows=262144, cols=1024, iters=20):
    A, B = rand(rows, cols, 1), rand(rows, cols, 2)

    def step(xp, A, B, total, i):
        return total + (A * xp.log(B + i) - (A - B) ** 2 / (B + i + 1)).sum(), i + 1

    zero = A[0, 0] * 0
    return (A, B), (zero, zero + 1), iters, step, lambda total, _: total


def kmeans(rand, rows=8388608, cols=128, k=32, iters=20):
    X = rand(rows, cols, 1)

    def step(xp, X, C):
        D = -2 * (X @ C.T) + (C * C).sum(1)
        P = D <= xp.amin(D, 1)[:, None]
        P = P.to(X.dtype) if xp.__name__ == "torch" else P.astype(X.dtype)
        P = P / P.sum(1)[:, None]
        return ((P.T @ X) / (P.sum(0)[:, None] + 1e-9),)

    return (X,), (X[:k].copy(),), iters, step, lambda C: (C * C).sum()


def small(rand, iters=1000):
    p = rand(100, 1, 2)[:, 0]

    def step(xp, X, p, r, _):
        q = (X @ r) @ X + 0.001 * r
        a = r @ q
        return q / xp.sqrt(a) + p, a

    # The plan tests a on the host after every step.
    step.goes_on = lambda _, a: float(a) > 0
    return (rand(1000, 100, 1), p), (p.copy(), p[0] * 0), iters, step, lambda _, a: a


def gemm(rand, n=32768, iters=2):
    B = rand(n, n, 2, -1, 1)
    B /= n**0.5

    def step(xp, B, A):
        return (A @ B,)

    return (B,), (rand(n, n, 1, -1, 1),), iters, step, lambda A: (A * A).sum()
