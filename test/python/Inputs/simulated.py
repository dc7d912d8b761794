"""Runs the saved operators without a framework, on managed memory."""

import ctypes
import math
import struct
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import clad_gpu
from clad_gpu._library import Stage
from operators import saved

cuda = ctypes.CDLL(None)


def buffer(values: Sequence[float], element: Any = ctypes.c_double) -> Any:
    address = ctypes.c_void_p()
    size = ctypes.c_size_t(len(values) * ctypes.sizeof(element))
    assert cuda.cudaMallocManaged(ctypes.byref(address), size, 1) == 0
    array = (element * len(values)).from_address(address.value)
    array[:] = values
    return array


def garbage(count: int) -> Any:
    return buffer([math.nan] * count)


def stages(key: str, *given: Any) -> Callable[..., None]:
    library = clad_gpu.build(*saved(key))
    plan = library.plan(*given)

    def run(stage: Stage, *buffers: Any) -> None:
        library.run(stage, plan, [ctypes.addressof(each) for each in buffers], 0, 0)
        assert cuda.cudaDeviceSynchronize() == 0

    return run


class Stages(unittest.TestCase):
    def expect(self, got: Sequence[float], wanted: Sequence[float]) -> None:
        for a, b in zip(got, wanted, strict=True):
            self.assertAlmostEqual(a, b, places=12)

    def test_rows(self) -> None:
        run = stages("float64", (1, 2), (2,), 0.0)
        x, w, y, scale = buffer([1, 7]), buffer([2, 3]), garbage(2), garbage(1)
        run(Stage.FORWARD, x, w, y, scale)
        self.expect([*y, *scale], [0.4, 4.2, 0.2])
        seed, d_x, d_w = buffer([1, 0]), garbage(2), garbage(2)
        run(Stage.BACKWARD, x, w, seed, buffer([0]), d_x, d_w, garbage(2), garbage(1))
        self.expect([*d_x, *d_w, *seed], [0.392, -0.056, 0.2, 0, 1, 0])

    def test_halves(self) -> None:
        def halves(*values: float) -> Any:
            return buffer(struct.unpack("2H", struct.pack("2e", *values)), ctypes.c_ushort)

        run = stages("float16", (1, 2), (2,), 0.0)
        d_x, d_w, y = halves(9, 9), halves(9, 9), halves(9, 9)
        inputs, scale = (halves(2, 2), halves(4, 3)), buffer([0], ctypes.c_float)
        run(Stage.FORWARD, *inputs, y, scale)
        self.expect(struct.unpack("2e", y), [4, 3])
        run(Stage.BACKWARD, *inputs, halves(1, 0), buffer([0], ctypes.c_float), d_x, d_w, y, scale)
        self.expect([*struct.unpack("2e", d_x), *struct.unpack("2e", d_w)], [1, -1, 1, 0])

    def test_short_input(self) -> None:
        run = stages("float64", (1, 2), (1,), 0.0)
        with self.assertRaisesRegex(RuntimeError, "'w' has 8 bytes, but the launch uses 16"):
            run(Stage.FORWARD, buffer([1, 7]), buffer([2]), garbage(2), garbage(1))

    def test_sums(self) -> None:
        run = stages("deposit", (2,), (2,), ())
        inputs = buffer([1, 2]), buffer([3, 3], ctypes.c_int), buffer([3])
        density, seed, d_mass, d_power = garbage(4), buffer([0, 0, 0, 2]), garbage(2), garbage(1)
        run(Stage.FORWARD, *inputs, density)
        self.expect(density, [0, 0, 0, 9])
        run(Stage.BACKWARD, *inputs, seed, d_mass, d_power, garbage(4))
        self.expect([*d_mass, *d_power], [6, 24, 16 * math.log(2)])
        along = buffer([1, 1]), buffer([0])
        run(Stage.SECOND, *inputs, seed, *along, d_mass, d_power, density, garbage(4))
        self.expect([*d_mass, *d_power, *density], [12, 24, 10 + 24 * math.log(2), 0, 0, 0, 15])

    def test_host_function(self) -> None:
        run = stages("program", (1,), (), 1)
        inputs, end, result = (buffer([2]), buffer([0.1])), garbage(1), garbage(1)
        run(Stage.FORWARD, *inputs, end, result)
        self.expect([*end, *result], [1.6, 2.56])
        seeds, found = (buffer([1]), buffer([2])), (garbage(1), garbage(1))
        run(Stage.BACKWARD, *inputs, *seeds, *found, garbage(1), garbage(1))
        self.expect([found[0][0], found[1][0], seeds[1][0]], [7.4 * 0.6, -7.4 * 4, 2])
        along = buffer([0]), buffer([1])
        run(Stage.SECOND, *inputs, *seeds, *along, *found, end, result, garbage(1), garbage(1))
        self.expect([found[0][0], found[1][0], *end, *result], [-39.2, 64, -4, -12.8])


unittest.main(argv=["simulated"])
