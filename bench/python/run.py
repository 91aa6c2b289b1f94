"""Times the Python package: run.py [--device cpu] [--shrink N] [PART ...]

loops       cg and attention written in Python, beside their DML on the same engine
ingest      1 GiB of NumPy data entering the engine, beside NumPy's copy of it
estimators  PCA and GaussianMixture on our arrays, beside the same on PyTorch tensors

Each figure is the median of the warm runs, which alternate between the two sides after one cold run of each.
"""

import argparse
import contextlib
import io
import math
import os
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import spillway as xp

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"

# A measurement gives milliseconds, and a result by which the two sides are compared.
type Measure = Callable[[], tuple[float, float]]


def compare(title: str, ours: Measure, name: str, theirs: Measure, runs: int) -> None:
    results = [(ours(), theirs()) for _ in range(1 + runs)]
    (cold, a), (other_cold, b) = results[0]
    warm, other = (statistics.median(pair[side][0] for pair in results[1:]) for side in (0, 1))
    times = f"Python {warm:.3f} ms, {name} {other:.3f} ms, ratio {warm / other:.3f}; cold {cold:.3f} and {other_cold:.3f}"
    print(f"{title}: {times}; results differ by {abs(a - b) / abs(b):.1e}", flush=True)


def uniform(rows: int, cols: int, seed: int, low: float = -1) -> xp.Array:
    x = xp.run("X = rand(rows=rows, cols=cols, min=low, max=1, seed=seed)", rows=rows, cols=cols, low=low, seed=seed)["X"]
    assert isinstance(x, xp.Array)
    return x


def cg(rows: int, cols: int, iters: int) -> tuple[float, float]:
    X, y = uniform(rows, cols, 1), uniform(rows, 1, 2, low=0)[:, 0]
    w = xp.zeros(cols)
    r = X.T @ y
    p = r
    rr = r @ r
    xp.compute(rr)
    start = time.perf_counter()
    for _ in range(iters):
        q = X.T @ (X @ p) + 0.001 * p
        a = rr / (p @ q)
        w = w + a * p
        r = r - a * q
        previous = rr
        rr = r @ r
        p = r + (rr / previous) * p
    result = float(xp.sum(abs(w)))
    return (time.perf_counter() - start) * 1e3 / iters, result


def attention(rows: int, cols: int, iters: int) -> tuple[float, float]:
    Q, K, V = (uniform(rows, cols, seed) for seed in (1, 2, 3))
    for steps in (1, iters):  # the first is not timed, as in the DML
        start = time.perf_counter()
        for _ in range(steps):
            S = Q @ K.T / math.sqrt(cols)
            E = xp.exp(S - xp.max(S, axis=1, keepdims=True))
            Q = Q + (E / xp.sum(E, axis=1, keepdims=True)) @ V
        xp.compute(Q)
    return (time.perf_counter() - start) * 1e3 / iters, float(xp.sum(Q**2))


def dml(path: Path, **sizes: int) -> tuple[float, float]:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        xp.run(path, [], **sizes)
    figures = dict(line.split() for line in printed.getvalue().splitlines())
    return float(figures["ms_per_step"]), float(figures["result"])


def loops(device: str, shrink: int, runs: int) -> None:
    sizes = {"rows": 1048576 // shrink, "cols": 1024, "iters": 20}
    compare("cg, a step", lambda: cg(**sizes), "DML", lambda: dml(WORKLOADS / "cg.dml", **sizes), runs)
    pairs = {"rows": int(32768 / math.sqrt(shrink)), "cols": 64, "iters": 5}
    compare("attention, a step", lambda: attention(**pairs), "DML", lambda: dml(WORKLOADS / "everyday" / "attention.dml", **pairs), runs)


def timed[T](work: Callable[[], T], result: Callable[[T], float]) -> Measure:
    def measure() -> tuple[float, float]:
        start = time.perf_counter()
        made = work()
        return (time.perf_counter() - start) * 1e3, result(made)

    return measure


def ingest(device: str, shrink: int, runs: int) -> None:
    data = np.random.default_rng(1).random((131072 // shrink, 1024))
    enter, copy = timed(lambda: xp.asarray(data), lambda x: float(x[-1, -1])), timed(data.copy, lambda x: float(x[-1, -1]))
    compare(f"{data.nbytes >> 20} MiB entering", enter, "NumPy's copy", copy, runs)


def estimators(device: str, shrink: int, runs: int) -> None:
    os.environ["SCIPY_ARRAY_API"] = "1"
    import sklearn
    import torch
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    sklearn.set_config(array_api_dispatch=True)
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    rng, rows = np.random.default_rng(1), 1048576 // shrink

    def fit(title: str, data: np.ndarray, work: Callable[[object], float]) -> None:
        ours, theirs = xp.asarray(data), torch.asarray(data, device=device)
        compare(f"{title} on {rows} x {data.shape[1]}", timed(lambda: work(ours), float), "PyTorch", timed(lambda: work(theirs), float), runs)

    wide = rng.random((rows, 128)) * np.arange(1, 129)
    fit("PCA, covariance_eigh", wide, lambda x: float(PCA(10, svd_solver="covariance_eigh").fit(x).explained_variance_[9]))
    blobs = rng.random((rows, 32)) + rng.random((8, 32))[rng.integers(8, size=rows)]
    options = {"n_components": 8, "max_iter": 5, "tol": 0, "init_params": "random_from_data", "random_state": 0, "reg_covar": 0.1}
    fit("GaussianMixture, full", blobs, lambda x: float(GaussianMixture(**options).fit(x).lower_bound_))
    fit("GaussianMixture, diag", blobs, lambda x: float(GaussianMixture(**options, covariance_type="diag").fit(x).lower_bound_))
    fit("PCA, full", wide, lambda x: float(PCA(10, svd_solver="full").fit(x).explained_variance_[9]))


def main() -> None:
    parts = {part.__name__: part for part in (loops, ingest, estimators)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--shrink", type=int, default=1, help="divides the work")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    for name in args.parts or parts:
        with xp.Engine(device=args.device):
            parts[name](args.device, args.shrink, args.runs)


if __name__ == "__main__":
    main()
