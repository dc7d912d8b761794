"""The kernels of a random host program. Each computes `out` from `a`, `b` and `k`."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from writer import Writer

# The most elements that a field has.
MAX_ELEMENTS = 96


def formula(rng: random.Random, operands: Sequence[str]) -> str:
    """A smooth function of all operands, which neither grows nor is steep when it is iterated."""
    first, *others = rng.sample(operands, len(operands))
    if not others:
        return rng.choices([first, f"soft({first})", f"ruled({first})"], [8, 2, 1])[0]
    rest, weight = formula(rng, others), rng.randint(3, 7)
    return rng.choice(
        [
            f"(0.{weight} * {first} + 0.{10 - weight} * {rest})",
            f"(0.{weight} * {first} - 0.{10 - weight} * {rest})",
            f"(0.7 * {first} + 0.3 * soft({first} * {rest}))",
            f"({rest} / (1 + 0.{weight} * square({first})))",
        ]
    )


@dataclass(frozen=True)
class Kernel:
    name: str
    block: int
    shared_bytes: str
    # Whether `out` may be `a` or `b`.
    works_in_place: bool
    # Whether it overwrites all of `out` without reading it.
    defines: bool
    takes_struct: bool


class Kernels(Writer):
    """All that stands before the host function."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__()
        self.rng = rng
        # Elements of variables that any kernel may read.
        self.symbols: list[str] = []

    def value(self, *operands: str) -> str:
        extras = ["k"] * (self.rng.random() < 0.7)
        extras += [symbol for symbol in self.symbols if self.rng.random() < 0.6]
        return formula(self.rng, [*operands, *extras])

    def add(self, kinds: Sequence[str] = ()) -> Kernel:
        rng = self.rng
        kind = rng.choice(kinds or ["map", "stencil", "tile", "tile", "reduce", "scatter"])
        name, block = self.fresh(kind), rng.choice([16, 32, 32, 64])
        in_place = kind in ("map", "tile") and rng.random() < 0.7
        operator = "=" if kinds else rng.choice(["=", "=", "+= 0.2 *"])
        defines = operator == "=" and kind in ("map", "tile")
        takes_struct, shared_bytes = rng.random() < 0.2, "0"
        restrict = "__restrict__ " * (not in_place and rng.random() < 0.3)
        parameters = f"double *{restrict}out, const double *{restrict}a, const double *b, "
        parameters = "Operands p" if takes_struct else parameters + "double k, int n"
        with self.braces(f"__global__ void {name}({parameters})"):
            if takes_struct:
                self.emit("double *out = p.out, k = p.k;", "const double *a = p.a, *b = p.b;")
                self.emit("int n = p.n;")
            self.emit("int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;")
            if kind == "map":
                heads = ["if (i < n)", "for (; i < n; i += gridDim.x * blockDim.x)"]
                self.emit(rng.choice(heads), f"  out[i] {operator} {self.value('a[i]', 'b[i]')};")
            elif kind == "stencil":
                self.stencil(operator)
            elif kind == "scatter":
                target = rng.choice(["(3 * i + 1) % n", "i / 2", "n - 1 - i"])
                self.emit("if (i < n)")
                self.emit(f"  atomicAdd(&out[{target}], 0.1 * {self.value('a[i]', 'b[i]')});")
            else:
                shared_bytes = self.declare_tile(block)
                self.emit(f"tile[t] = i < n ? {self.value('a[i]')} : 0;", "__syncthreads();")
                if kind == "tile":
                    other = rng.choice(["t ^ 1", "(t + 1) % blockDim.x", "blockDim.x - 1 - t"])
                    operands = ["tile[t]", f"tile[{other}]", "b[i]"][: rng.randint(2, 3)]
                    self.emit("if (i < n)", f"  out[i] {operator} {formula(rng, operands)};")
                else:
                    self.sum_tile(block)
        return Kernel(name, block, shared_bytes, in_place, defines, takes_struct)

    def stencil(self, operator: str) -> None:
        condition, left, right = self.rng.choice(
            [
                ("i > 0 && i < n - 1", "i - 1", "i + 1"),
                ("i < n", "(i + n - 1) % n", "(i + 1) % n"),
                ("i < n", "max(i - 1, 0)", "min(i + 1, n - 1)"),
            ]
        )
        mean = f"(0.25 * (a[{left}] + a[{right}]) + 0.5 * a[i])"
        value = self.value(mean, self.rng.choice(["b[i]", "b[i]", "b[0]"]))
        self.emit(f"if ({condition})", f"  out[i] {operator} {value};")

    def declare_tile(self, block: int) -> str:
        """Returns the bytes of dynamic shared memory."""
        kind = self.rng.choices(["static", "dynamic", "bytes"], [4, 3, 1])[0]
        if kind == "static":
            self.emit(f"__shared__ double tile[{block}];")
            return "0"
        if kind == "dynamic":
            self.emit("extern __shared__ double tile[];")
        else:
            self.emit("extern __shared__ __align__(8) unsigned char raw[];")
            self.emit("double *tile = reinterpret_cast<double *>(raw);")
        return f"{block} * sizeof(double)"

    def sum_tile(self, block: int) -> None:
        with self.braces("for (int half = blockDim.x / 2; half; half /= 2)"):
            self.emit("if (t < half)", "  tile[t] += tile[t + half];", "__syncthreads();")
        mean = f"tile[0] / {block}"
        stores = [f"atomicAdd(out, 0.25 * {mean});", f"out[blockIdx.x] = {mean};"]
        self.emit("if (t == 0)", "  " + self.rng.choice(stores))

    def add_plain(self, prefix: str, parameters: str, *statements: str) -> str:
        """A kernel in which thread `i` runs the statements."""
        name = self.fresh(prefix)
        with self.braces(f"__global__ void {name}({parameters}, double k, int n)"):
            self.emit("int i = blockIdx.x * blockDim.x + threadIdx.x;", "if (i >= n)", "  return;")
            self.emit(*statements)
        return name
