"""The everyday workloads in PyTorch, as someone who knows it well would write them.

Each takes rand(rows, cols, seed, low, high) and its plan's sizes, and returns a step, which changes its state in place, and the result.
"""

from collections.abc import Callable
from typing import Protocol, SupportsFloat

import torch
import torch.nn.functional as F
from torch import Tensor

type Step = Callable[[], object]
type Program = tuple[Step, Callable[[], SupportsFloat]]


class Rand(Protocol):
    def __call__(self, rows: int, cols: int, seed: int, low: float = 0, high: float = 1) -> Tensor: ...


def batches(X: Tensor, batch: int) -> Callable[[], Tensor]:
    """Returns a function that gives the next batch, with its counter on the device so that a CUDA graph can hold it."""
    parts, at = X.view(-1, batch, X.shape[1]), torch.zeros(1, dtype=torch.long, device=X.device)

    def following() -> Tensor:
        B = parts.index_select(0, at)[0]
        at.add_(1).remainder_(len(parts))
        return B

    return following


def skewed(rand: Rand, rows: int, cols: int, each: int) -> Tensor:
    n = rows * each
    at = torch.stack([(rand(n, 1, 1)[:, 0] * rows).long(), (rand(n, 1, 2)[:, 0] ** 3 * cols).long()])
    return torch.sparse_coo_tensor(at, rand(1, 1, 1).new_ones(n), (rows, cols)).coalesce()


def csr(S: Tensor, values: Tensor | None = None) -> Tensor:
    C = S.to_sparse_csr()
    return torch.sparse_csr_tensor(C.crow_indices().int(), C.col_indices().int(), C.values() if values is None else values, S.shape)


def mlp(rand: Rand, rows: int, cols: int, hidden: int, batch: int) -> Program:
    X = rand(rows, cols, 1, -1, 1)
    S = X @ rand(cols, 10, 2, -1, 1)
    nextX, nextY = batches(X, batch), batches((S.amax(1, True) <= S).to(X.dtype), batch)
    W = [rand(a, b, 3 + k, -1, 1) / a**0.5 for k, (a, b) in enumerate([(cols, hidden), (hidden, hidden), (hidden, 10)])]
    b = [w.new_zeros(w.shape[1]) for w in W]

    def step() -> None:
        B = nextX()
        H1 = torch.addmm(b[0], B, W[0]).relu()
        H2 = torch.addmm(b[1], H1, W[1]).relu()
        D3 = (torch.addmm(b[2], H2, W[2]).softmax(1) - nextY()) / batch
        D2 = (D3 @ W[2].T) * (H2 > 0)
        D1 = (D2 @ W[1].T) * (H1 > 0)
        for k, (A, D) in enumerate([(B, D1), (H1, D2), (H2, D3)]):
            W[k].addmm_(A.T, D, alpha=-0.05)
            b[k].sub_(D.sum(0), alpha=0.05)

    return step, lambda: (W[2] ** 2).sum() + b[0].abs().sum()


def convnet(rand: Rand, rows: int, batch: int) -> Program:
    nextX, nextY = batches(rand(rows, 784, 1, -1, 1), batch), batches(rand(rows, 10, 2), batch)
    P = [rand(32, 25, 3, -0.2, 0.2).view(32, 1, 5, 5), rand(64, 800, 4, -0.03, 0.03).view(64, 32, 5, 5), rand(3136, 10, 5, -0.02, 0.02)]

    def loss(P: list[Tensor], H: Tensor, Y: Tensor) -> Tensor:
        for f in P[:2]:
            H = F.max_pool2d(F.conv2d(H, f, padding=2).relu(), 2)
        return ((H.flatten(1) @ P[2] - Y) ** 2).sum() / (2 * batch)

    def step() -> None:
        for p, g in zip(P, torch.func.grad(loss)(P, nextX().view(batch, 1, 28, 28), nextY()), strict=True):
            p.sub_(g, alpha=0.001)

    return step, lambda: sum((p**2).sum() for p in P)


def attention(rand: Rand, rows: int, cols: int) -> Program:
    Q, K, V = (rand(rows, cols, seed, -1, 1) for seed in (1, 2, 3))
    if Q.dtype == torch.float32:  # there is no fused kernel for float64
        return lambda: Q.add_(F.scaled_dot_product_attention(Q[None, None], K[None, None], V[None, None])[0, 0]), lambda: (Q**2).sum()
    return lambda: Q.add_(((Q / cols**0.5) @ K.T).softmax(1) @ V), lambda: (Q**2).sum()


def nearest(rand: Rand, rows: int, refs: int, cols: int) -> Program:
    X, R = rand(rows, cols, 1), rand(refs, cols, 2)
    total = X.new_zeros(())

    def step() -> None:
        X.mul_(0.99)
        norms = (R**2).sum(1)
        for part in X.split(16384):
            total.add_((((part @ R.T) * -2 + norms).amin(1) + (part**2).sum(1)).sum())

    return step, lambda: total


def gmm(rand: Rand, rows: int, cols: int, k: int) -> Program:
    X = rand(rows, cols, 1)
    M, V, w = X[:k].clone(), X.new_ones(k, cols), X.new_full((k,), 1 / k)
    squares = X**2

    def step() -> None:
        R = (X @ (M / V).T - 0.5 * (squares @ (1 / V).T) + (w.log() - 0.5 * (M**2 / V + V.log()).sum(1))).softmax(1)
        n = R.sum(0)
        M.copy_(R.T @ X / n[:, None])
        V.copy_(R.T @ squares / n[:, None] - M**2 + 1e-6)
        w.copy_(n / rows)

    return step, lambda: (M**2).sum() + V.sum()


def nmf(rand: Rand, rows: int, cols: int, rank: int) -> Program:
    X, W, H = rand(rows, cols, 1), rand(rows, rank, 2, 0.1, 1), rand(rank, cols, 3, 0.1, 1)

    def step() -> None:
        H.mul_(W.T @ (X / (W @ H)) / W.sum(0)[:, None])
        W.mul_((X / (W @ H)) @ H.T / H.sum(1))

    return step, lambda: (W**2).sum() + (H**2).sum()


def ratings(rand: Rand, rows: int, cols: int, each: int, rank: int) -> Program:
    S = skewed(rand, rows, cols, each)
    i, j = S.indices()
    X, XT, by_column = csr(S), csr(S.t().coalesce()), torch.argsort(j, stable=True)
    U, V = rand(rows, rank, 3, 0, 0.3), rand(cols, rank, 4, 0, 0.3)
    in_row, in_column = torch.bincount(i, minlength=rows)[:, None] + 1, torch.bincount(j, minlength=cols)[:, None] + 1

    def step() -> None:
        E = torch.sparse.sampled_addmm(X, U, V.T, beta=-1)
        ET = torch.sparse_csr_tensor(XT.crow_indices(), XT.col_indices(), E.values()[by_column], XT.shape)
        G = E @ V / in_row
        V.sub_(ET @ U / in_column, alpha=0.2)
        U.sub_(G, alpha=0.2)

    return step, lambda: (U**2).sum() + (V**2).sum()


def sparselr(rand: Rand, rows: int, cols: int, each: int) -> Program:
    S = skewed(rand, rows, cols, each)
    X, XT, y = csr(S), csr(S.t().coalesce()), (rand(rows, 1, 3)[:, 0] > 0.3).to(S.dtype)
    w = y.new_zeros(cols)
    return lambda: w.sub_(XT @ ((X @ w).sigmoid() - y) / rows), lambda: w.abs().sum()


def propagate(rand: Rand, rows: int, each: int, cols: int) -> Program:
    S = skewed(rand, rows, rows, each)
    i, first = S.indices()[0], rand(rows, cols, 3)
    A, H = csr(S, S.values() / torch.bincount(i, S.values())[i]), first.clone()
    return lambda: H.copy_(torch.addmm(first, A, H, beta=0.1, alpha=0.9)), lambda: (H**2).sum()


def pca(rand: Rand, rows: int, cols: int) -> Program:
    X = rand(rows, cols, 1)
    total = X.new_zeros(())

    def step() -> None:
        sd, mean = torch.std_mean(X.add_(0.01), 0)
        Z = (X - mean) / sd
        total.add_(((Z @ torch.linalg.eigh(Z.T @ Z / (rows - 1))[1][:, -10:]) ** 2).sum())

    return step, lambda: total


def newton(rand: Rand, rows: int, cols: int) -> Program:
    X = rand(rows, cols, 1, -1, 1)
    y, w = (X @ rand(cols, 1, 2, -0.2, 0.2) > rand(rows, 1, 3, -2, 2)).to(X.dtype)[:, 0], X.new_zeros(cols)

    def step() -> None:
        p = (X @ w).sigmoid()
        w.sub_(torch.linalg.solve(X.T @ (X * (p * (1 - p))[:, None]), (p - y) @ X))

    return step, lambda: w.abs().sum()


def kernelridge(rand: Rand, rows: int, cols: int) -> Program:
    X, y = rand(rows, cols, 1), rand(rows, 1, 2)
    s, total, i = (X**2).sum(1), X.new_zeros(()), X.new_zeros(())

    def step() -> None:
        K = ((2 * (X @ X.T) - s[:, None] - s) / i.add_(1)).exp()
        K.diagonal().add_(0.1)
        total.add_((y * torch.linalg.solve(K, y)).sum())

    return step, lambda: total


def ranks(rand: Rand, rows: int) -> Program:
    x = rand(rows, 1, 1)[:, 0]
    total, at = x.new_zeros(()), -(-9 * rows // 10)

    def step() -> None:
        s = x.mul_(7).fmod_(1).sort()[0]
        total.add_(s[rows // 3 - 1] + (s[at - 1] + s[at - rows % 2]) / 2)

    return step, lambda: total


def groups(rand: Rand, rows: int, groups: int, common: int) -> Program:
    share = common / 100
    x, g = rand(rows, 1, 1)[:, 0], ((rand(rows, 1, 2)[:, 0] - share).clamp_(min=0) / (1 - share) * groups).long()
    total = x.new_zeros(())

    def step() -> None:
        x.mul_(7).fmod_(1)
        counts = torch.bincount(g * 10 + (x * 10).long(), minlength=10 * groups).view(groups, 10)
        total.add_(((torch.bincount(g, x, groups) / counts.sum(1)) ** 2).sum() + counts.max())

    return step, lambda: total


def stencil(rand: Rand, n: int) -> Program:
    U = rand(n, n, 1)
    return lambda: U[1:-1, 1:-1].copy_(0.25 * (U[:-2, 1:-1] + U[2:, 1:-1] + U[1:-1, :-2] + U[1:-1, 2:])), lambda: (U**2).sum()


def classes(rand: Rand, rows: int, cols: int, k: int) -> Program:
    X = rand(rows, cols, 1, -1, 1)
    S = X @ rand(cols, k, 2, -1, 1)
    Y, W = (S.amax(1, True) <= S).to(X.dtype), X.new_zeros(cols, k)
    return lambda: W.sub_(X.T @ ((X @ W).softmax(1) - Y) / rows), lambda: (W**2).sum()


def paths(rand: Rand, rows: int, cols: int) -> Program:
    """The result is the plan's only on the CPU: on a card the walks come from PyTorch's own, faster, generator."""
    total, seeds = rand(1, 1, 1)[0, 0] * 0, iter(range(1, 1 << 30))

    def step() -> None:
        R = total.new_empty(rows, cols).uniform_(-0.02, 0.02) if total.is_cuda else rand(rows, cols, next(seeds), -0.02, 0.02)
        P = R.cumsum(0).exp()
        total.add_((1 - P / P.cummax(0)[0]).amax(0).mean())

    return step, lambda: total


def sinkhorn(rand: Rand, n: int) -> Program:
    A = rand(n, n, 1)

    def step() -> None:
        B = A / A.sum(1, True)
        B = B / B.sum(0)
        A.copy_((B + B.T) / 2)

    return step, lambda: (A**2).sum()


def lasso(rand: Rand, rows: int, cols: int) -> Program:
    X = rand(rows, cols, 1, -1, 1)
    r, w, norms = (X @ rand(cols, 1, 2, -1, 1))[:, 0], X.new_zeros(cols), (X**2).sum(0)

    def step() -> None:
        for j in range(cols):
            x = X[:, j]
            new = F.softshrink(w[j] + x @ r / norms[j], 0.1)
            r.addcmul_(x, w[j] - new)
            w[j] = new

    return step, lambda: w.abs().sum()


def recurrence(rand: Rand, n: int) -> Program:
    """On the host, where anyone would put it."""
    C = rand(n, n, 1).cpu().numpy()

    def step() -> None:
        for a in range(1, n):
            for b in range(1, n):
                C[a, b] = 0.5 * C[a, b] + min(C[a - 1, b], C[a, b - 1]) / 2

    return step, C.sum


# Besides eager PyTorch, the ways in which each is worth running.
GRAPHED = {"mlp", "convnet", "lasso"}
COMPILED = {"mlp", "attention", "nearest", "gmm", "nmf", "pca", "newton", "kernelridge", "stencil", "classes", "sinkhorn", "paths"}

ON_HOST = {"recurrence"}
# These draw other random numbers than the plan on a card, so their results differ.
OWN_NUMBERS = {"paths"}
