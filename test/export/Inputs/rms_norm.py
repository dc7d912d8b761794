# mypy: disable-error-code="import-not-found"
"""Checks the demo's gradient against central differences of its kernel."""

import ctypes
import math
import sys

from kernels import Kernels

ROWS, COLUMNS, STEP = 2, 150, 1e-5
CUDA = ctypes.CDLL(None)
KERNELS = Kernels(sys.argv[1])
STREAM = ctypes.c_void_p()
CUDA.cudaStreamCreate(ctypes.byref(STREAM))
Buffer = ctypes.Array[ctypes.c_double]


def managed(values: list[float]) -> Buffer:
    address = ctypes.c_void_p()
    CUDA.cudaMallocManaged(ctypes.byref(address), ctypes.c_size_t(8 * len(values)), 1)
    cells = (ctypes.c_double * len(values)).from_address(address.value or 0)
    cells[:] = [*values]
    return cells


def run(name: str, *buffers: Buffer) -> None:
    KERNELS.launch(name, ROWS, COLUMNS, STREAM.value or 0, *map(ctypes.addressof, buffers))
    assert CUDA.cudaStreamSynchronize(STREAM) == 0


seed = [math.cos(3 * i) for i in range(ROWS * COLUMNS)]
x = managed([math.sin(i) for i in range(ROWS * COLUMNS)])
weight = managed([1 + j / COLUMNS for j in range(COLUMNS)])
y, d_x, d_weight = (managed([0.0] * len(like)) for like in (x, x, weight))
run("backward_double", y, x, weight, managed(seed), d_x, d_weight)

for primal, adjoint, i in [(x, d_x, 0), (x, d_x, 290), (weight, d_weight, 140)]:
    losses, old = [], primal[i]
    for primal[i] in (old + STEP, old - STEP):
        run("forward_double", y, x, weight)
        losses.append(sum(a * b for a, b in zip(seed, y, strict=True)))
    primal[i] = old
    assert math.isclose(adjoint[i], (losses[0] - losses[1]) / (2 * STEP), rel_tol=1e-7)
