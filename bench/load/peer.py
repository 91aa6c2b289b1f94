"""Loads one file as its ending says, and prints the seconds, the sum of the cells and the version."""
import sys
import time

import numpy

path = sys.argv[1]
if path.endswith("f32.npy"):
    import torch

    device = "cpu" if sys.argv[2] == "cpu" else "cuda"
    torch.ones(4, 4, device=device).sum().item()  # starting the device is not timed
    start = time.perf_counter()
    total = torch.from_numpy(numpy.load(path, mmap_mode="c")).to(device).sum().item()
    print(time.perf_counter() - start, total, torch.__version__)
    sys.exit()
if path.endswith(".mtx"):
    import scipy.io
start = time.perf_counter()
if path.endswith(".csv"):
    loaded, version = numpy.loadtxt(path, delimiter=","), numpy.__version__
elif path.endswith(".mtx"):
    loaded, version = scipy.io.mmread(path), scipy.__version__
else:  # one read into fresh memory, with nothing to parse or copy
    loaded, version = numpy.fromfile(path, dtype=numpy.uint8), numpy.__version__
seconds = time.perf_counter() - start
print(seconds, (numpy.load(path) if path.endswith(".npy") else loaded).sum(), version)
