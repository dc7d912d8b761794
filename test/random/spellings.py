#!/usr/bin/env python3
"""Writes each of several kernels in equivalent ways, and compares their gradients in clad-sim.

All spellings of one kernel must give the same adjoints, with nearly the same counts of atomics and
of bytes.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from writer import Writer

# The rows and the columns of x and y, and the threads of a block.
ROWS, COLUMNS, BLOCK = 16, 64, 128
# How far a count may be above the least of its kernel: a factor, and a number for edges.
FACTOR, SLACK = 1.15, 64
COUNTS = ["global-atomics", "shared-atomics", "global-bytes-loaded", "global-bytes-stored"]


class Speller(Writer):
    def __init__(self, rng: random.Random) -> None:
        super().__init__()
        self.rng = rng
        self.integer = rng.choice(["int", "unsigned", "size_t", "long"])
        self.blocks = 0

    def let(self, name: str, *spellings: str) -> None:
        self.emit(f"{self.integer} {name} = {self.rng.choice(spellings)};")

    def each(self, count: int, bound: str, body: list[str], scale: int = 1) -> None:
        """Runs `body` for each `i` below `bound` that is a multiple of `scale`."""
        way = self.rng.choice(["guard", "return", "stride", "exact"])
        self.blocks = 1 if way == "stride" else count // scale // BLOCK + (way != "exact")
        rank = "blockIdx.x * blockDim.x + threadIdx.x"
        self.let("t", rank, f"threadIdx.x + {BLOCK} * blockIdx.x", "cg::this_grid().thread_rank()")
        first = self.rng.choice([f"t * {scale}", f"t << {scale.bit_length() - 1}"])
        if way == "stride":
            step = f"gridDim.x * blockDim.x * {scale}"
            head = f"for ({self.integer} i = {first}; i < {bound}; i += {step})"
        else:
            self.let("i", first)
            head = f"if (i < {bound})" if way == "guard" else ""
        if way == "return":
            self.emit(f"if (i >= {bound}) return;")
        with self.braces(head):
            self.emit(*body)

    def split(self, high: str, low: str, whole: str, base: str) -> list[str]:
        rest = self.rng.choice([f"{whole} % {base}", f"{whole} - {high} * {base}"])
        return [f"{self.integer} {high} = {whole} / {base}, {low} = {rest};"]


def vectors(code: Speller) -> None:
    moved = code.rng.choice(["float4", "int4", "uint4"])
    place = code.rng.choice([f"*({moved} *)({{}} + i)", f"(({moved} *){{}})[i / 4]"])
    body = [f"{moved} bits = {place.format('x')};", "float v[4];", "memcpy(v, &bits, 16);"]
    body += ["for (int k = 0; k < 4; ++k) v[k] *= v[k];", "memcpy(&bits, v, 16);"]
    code.each(ROWS * COLUMNS, "rows * n", [*body, f"{place.format('y')} = bits;"], scale=4)


def transposed(code: Speller) -> None:
    body = code.split("r", "c", "i", "n")
    own = code.rng.choice(["i", "r * n + c"])
    code.each(ROWS * COLUMNS, "rows * n", [*body, f"y[{own}] = sinf(x[c * rows + r]);"])


def rows(code: Speller) -> None:
    code.blocks = ROWS * 32 // BLOCK
    code.emit("auto warp = cg::tiled_partition<32>(cg::this_thread_block());")
    code.let("lane", "threadIdx.x % 32", "threadIdx.x & 31", "warp.thread_rank()")
    code.let(
        "r",
        "(blockIdx.x * blockDim.x + threadIdx.x) / 32",
        "blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32",
        "blockIdx.x * (blockDim.x >> 5) + (threadIdx.x >> 5)",
        "blockIdx.x * warp.meta_group_size() + warp.meta_group_rank()",
    )
    code.emit(code.rng.choice(["", "if (r >= rows) return;"]))
    at = code.rng.choice(["c", "r * n + c"])
    code.emit("x += r * n, y += r * n;" * (at == "c"), "float sum = 0;")
    loop = f"for ({code.integer} c = lane; c < n; c += 32)"
    code.emit(f"{loop} sum += x[{at}] * x[{at}];")
    butterfly = "for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);"
    code.emit(code.rng.choice([butterfly, "sum = cg::reduce(warp, sum, cg::plus<float>());"]))
    code.emit(f"{loop} y[{at}] = x[{at}] * rsqrtf(sum);")


def product(code: Speller) -> None:
    body = [*code.split("r", "c", "i", "n"), "float sum = 0;"]
    loop = f"for ({code.integer} k = 0; k < rows; ++k)"
    body += code.rng.choice(
        [
            [f"{loop} sum += x[r * n + k] * x[k * n + c];"],
            ["const float *a = x + r * n, *b = x + c;", f"{loop} sum += a[k] * b[k * n];"],
        ]
    )
    code.each(ROWS * COLUMNS, "rows * n", [*body, "y[i] = sum;"])


KERNELS: list[Callable[[Speller], None]] = [vectors, transposed, rows, product]


def program(seed: int, count: int) -> str:
    text = Writer()
    text.emit('#include "spellings.h"')
    calls = []
    for kernel in KERNELS:
        for number in range(seed, seed + count):
            code, name = Speller(random.Random(number)), f"{kernel.__name__}{number}"
            kernel(code)
            sizes = f"{code.integer} rows, {code.integer} n"
            with text.braces(f"__global__ void {name}(const float *x, float *y, {sizes})"):
                text.emit(*code.lines)
            request = f'clad::gradient<clad::opts::adjoint_only>({name}, "x, y")'
            launch = f"{code.blocks}, {BLOCK}, {ROWS}, {COLUMNS}"
            calls.append(f'check("{name}", {request}, {launch}, {int(number == seed)});')
    with text.braces("int main()"):
        text.emit(*calls)
    return "\n".join(text.lines) + "\n"


def uneven(stats: str) -> list[str]:
    counts: dict[tuple[str, str], dict[str, int]] = {}
    for kind, number, lines in re.findall(r"::([a-z]+)(\d+)_grad.*\n((?:  .*\n)*)", stats):
        for what, value in re.findall(rf"({'|'.join(COUNTS)}): (\d+)", lines):
            counts.setdefault((kind, what), {})[number] = int(value)
    if len(counts) < len(KERNELS) * len(COUNTS):
        return ["some gradients did not run"]
    return [
        f"{kind}{number} has {value} {what}, and another spelling {min(each.values())}"
        for (kind, what), each in counts.items()
        for number, value in each.items()
        if value > FACTOR * min(each.values()) + SLACK
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=6, help="how many spellings of each kernel")
    parser.add_argument("--show", action="store_true", help="print the source and stop")
    options = parser.parse_args()
    source = program(options.seed, options.count)
    if options.show:
        print(source, end="")
        return 0
    with tempfile.TemporaryDirectory() as work:
        binary, file = Path(work, "spellings"), Path(work, "spellings.cu")
        file.write_text(source)
        clang = [options.build / "bin/clang++", "--config", options.build / "compiled.cfg"]
        clang += ["-I", Path(__file__).resolve().parent / "Inputs", "-O1", "-w"]
        clang.append("-fplugin-arg-clad--fassume-large")
        subprocess.run([*clang, file, "-o", binary], check=True)
        simulator = options.build / "bin/clad-sim"
        done = subprocess.run([simulator, "--stats", binary], capture_output=True, text=True)
    faults = uneven(done.stderr)
    if done.returncode:
        faults = [f"{done.stdout}{done.stderr}status {done.returncode}"]
    print("\n".join(faults) or f"{options.count} spellings of {len(KERNELS)} kernels agree")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
