"""Runs an everyday workload in PyTorch: eager, compiled, and as a CUDA graph."""

import contextlib
import functools
import gc
import importlib
import time
from collections.abc import Callable, Iterable

import everyday
import stream
import torch
import torch._inductor.config

torch.backends.cudnn.benchmark = True
# Each process tunes its kernels for itself: a choice made while several shared the card would be a poor one.
torch._inductor.config.autotune_local_cache = False

type Timing = tuple[str, list[float], float | None]


def seeded(device: str, single: bool, rows: int, cols: int, seed: int, low: float = 0, high: float = 1) -> torch.Tensor:
    """Returns the cells that a plan's rand gives."""
    xp = importlib.import_module("cupy" if device == "cuda" else "numpy")
    return torch.from_dlpack(stream.uniform(xp, rows, cols, seed, low, high, "float32" if single else "float64"))


def unseeded(device: str, single: bool, rows: int, cols: int, seed: int, low: float = 0, high: float = 1) -> torch.Tensor:
    return torch.empty(rows, cols, dtype=torch.float32 if single else torch.float64, device=device).uniform_(low, high)


def build(name: str, rand: everyday.Rand, sizes: dict[str, int]) -> everyday.Program:
    program: everyday.Program = getattr(everyday, name)(rand, **{key: size for key, size in sizes.items() if key != "iters"})
    return program


def release(device: str) -> None:
    """Frees what the last program held."""
    torch.compiler.reset()
    gc.collect()
    if device == "cuda":
        torch.cuda.empty_cache()


def wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def record(step: everyday.Step) -> everyday.Step:
    """Runs the step once, and returns a CUDA graph of it. Recording runs nothing."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: everyday.Step = graph.replay
    return replay


def measure(device: str, name: str, sizes: dict[str, int], runs: int, single: bool, peer: str, compiled: bool, graphed: bool) -> Iterable[Timing]:
    """As the plan does, it takes one untimed step, then iters, then the result. Later runs go on from there."""
    release(device)
    step, finish = build(name, functools.partial(seeded, device, single), sizes)
    if device == "cuda":
        importlib.import_module("cupy").get_default_memory_pool().free_all_blocks()
    if compiled:
        step = torch.compile(step, dynamic=False)
    run = record(step) if graphed else step  # a graph needs the tensors that step keeps alive
    if not graphed:
        step()
    times, results = [], []
    for _ in range(1 + runs):
        wait(device)
        start = time.perf_counter()
        for _ in range(sizes["iters"]):
            run()
        wait(device)
        times.append((time.perf_counter() - start) * 1e3 / sizes["iters"])
        results.append(float(finish()))
    yield peer, times, None if device == "cuda" and name in everyday.OWN_NUMBERS else results[0]


def peers(device: str, name: str, sizes: dict[str, int], runs: int, single: bool) -> dict[str, Callable[[], Iterable[Timing]]]:
    """Returns each way in which the workload is worth running."""
    compiles, graphs = name in everyday.COMPILED, name in everyday.GRAPHED and device == "cuda"
    ways = {
        "NumPy" if name in everyday.ON_HOST else "PyTorch": (False, False),
        "torch.compile": (True, False),
        "CUDA graph": (False, True),
        "compiled CUDA graph": (True, True),
    }
    return {
        peer: functools.partial(measure, device, name, sizes, runs, single, peer, compiled, graphed)
        for peer, (compiled, graphed) in ways.items()
        if (compiles or not compiled) and (graphs or not graphed)
    }


def compile_ahead(device: str, name: str, sizes: dict[str, int], sharers: int, single: bool) -> None:
    """Leaves the compiled step in PyTorch's cache on disk, within this process's share of the card."""
    if name not in everyday.COMPILED:
        return
    release(device)
    if device == "cuda":
        torch.cuda.set_per_process_memory_fraction(0.9 / sharers)
    step, _ = build(name, functools.partial(unseeded, device, single), sizes)
    # The code is cached before it runs, so its temporaries need not fit.
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.compile(step, dynamic=False)()
