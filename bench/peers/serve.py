"""Times the peers for bench: serve.py DEVICE.

It answers each line of JSON with another. The verb "list" gives the names of a program's peers. "time" gives one peer's
milliseconds a step, in one cold run and then the warm ones. "compile" only fills torch.compile's cache, on a device that
several processes share. After a failure the answer has "Error", and bench starts a new process.
"""

import functools
import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Literal, TypedDict

import everyday_numpy
import programs
import run
import stream

# A peer's name, its times, and its result if that can be compared with the plan's.
type Timing = tuple[str, list[float], float | None]
type Measure = Callable[[], Iterable[Timing]]


class Request(TypedDict):
    Verb: Literal["list", "time", "compile"]
    Program: str
    Peer: str
    Precision: Literal["double", "single", "tf32"]
    Sizes: dict[str, int]
    WarmRuns: int
    Sharers: int


def array_peers(device: str, name: str, sizes: dict[str, int], runs: int, single: bool) -> dict[str, Measure]:
    """Returns the peers of a workload that is not an everyday one."""
    xp, peers, release = run.peers_on(device)
    release()
    rand = functools.partial(stream.uniform, xp, dtype="float32" if single else "float64")
    if single:
        peers = [peer for peer in peers if peer.xp.__name__ == "torch"]
    if special := {"gemm-xt": ("cuBLASXt", "xt"), "pagerank": ("CuPy", "sparse")}.get(name):
        return {special[0]: lambda: importlib.import_module(special[1]).measure(rand, runs, **sizes)}

    def measure(index: int) -> Iterable[Timing]:
        yield run.measure(peers[index], runs, *getattr(programs, name)(rand, **sizes))

    # A bare product is the same call of cuBLAS from every library.
    return {peer.name: functools.partial(measure, i) for i, peer in enumerate(peers[:1] if name == "gemm" else peers)}


def answer(device: str, request: Request) -> dict[str, object]:
    folder, _, name = request["Program"].rpartition("/")
    single = request["Precision"] != "double"
    if single:
        torch = importlib.import_module("torch")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = request["Precision"] == "tf32"
    if folder == "everyday":
        import variants  # only here, since the other rows need no PyTorch on the CPU

        if request["Verb"] == "compile":
            variants.compile_ahead(device, name, request["Sizes"], request["Sharers"], single)
            return {}
        peers = variants.peers(device, name, request["Sizes"], request["WarmRuns"], single)
    elif folder == "numpy":
        peers = {"NumPy": lambda: everyday_numpy.measure(name, request["Sizes"], request["WarmRuns"])}
    else:
        peers = array_peers(device, name, request["Sizes"], request["WarmRuns"], single)
    if request["Verb"] == "list":
        return {"Peers": list(peers)}
    return {"Timings": [{"Peer": peer, "Millis": times, "Result": result} for peer, times, result in peers[request["Peer"]]()]}


def main(device: str) -> None:
    kind, _, ordinal = device.partition(":")
    if ordinal:
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", ordinal)
    # What the libraries print must not get among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            reply = json.dumps(answer(kind, json.loads(line)), allow_nan=False)
        except Exception as error:  # noqa: BLE001 - whatever a peer raises is its answer
            traceback.print_exc(limit=-3)
            reply = json.dumps({"Error": f"{type(error).__name__}: {error}".splitlines()[0]})
        print(reply, file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
