#!/usr/bin/env python3
"""Measures what the plugin adds to the time of a compilation, and how that grows."""

import argparse
import random
import resource
import subprocess
import tempfile
from pathlib import Path

MOST_SECONDS = 600
HEADER = '#include "clad/Differentiator/Differentiator.h"\n'
LIBRARY = "#include <iostream>\n#include <random>\n#include <vector>\n"
HEAD = """__global__ void kernel(double *y, const double *x, int n) {
  __shared__ double tile[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
"""
PROGRAM = """double program(double *y, const double *x, int n) {
  kernel<<<n / 256, 256>>>(y, x, n);
  double first;
  cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost);
  return first;
}
"""
OF_KERNEL = """void run(double *y, double *x, double *d_y, double *d_x, int n) {
  clad::gradient(kernel, "y, x").execute_kernel(n / 256, 256, y, x, n, d_y, d_x);
}
"""
OF_PROGRAM = """void run(double *y, double *x, double *d_x, int n) {
  clad::gradient(program, "x").execute(y, x, n, d_x);
}
"""


def long_kernel(lines: int) -> str:
    """Arithmetic, with memory, branches, loops and barriers in between."""
    generator = random.Random(1)
    names = [f"v{number}" for number in range(8)]
    text = HEAD + "".join(f"  double {name} = x[i + {name[1]} * n];\n" for name in names)
    for line in range(lines):
        a, b, c, d = generator.choices(names, k=4)
        step = f"{a} = {b} * {c} + {d} / {line + 2};"
        forms = {
            step: 12,
            f"y[i + {line} * n] = {a} = {b} * x[i + {line} * n] + {c};": 3,
            f"if ({b} > {c}) {step}": 3,
            f"for (int j = 0; j < n; ++j) {a} += {b} * x[j];": 1,
            f"tile[threadIdx.x] = {b}; __syncthreads(); "
            f"{a} *= tile[(threadIdx.x + 1) % 256]; __syncthreads();": 1,
        }
        text += f"  {generator.choices(list(forms), list(forms.values()))[0]}\n"
    return text + f"  y[i] = {' + '.join(names)};\n}}\n" + PROGRAM


def doubling_calls(levels: int) -> str:
    text = "__device__ double f0(double v) { return v * v; }\n"
    for level in range(levels):
        call = f"f{level}"
        text += f"__device__ __noinline__ double f{level + 1}(double v) "
        text += f"{{ return {call}(v) * {call}(v + {level}); }}\n"
    return text + HEAD + f"  y[i] = f{levels}(x[i]);\n}}\n" + PROGRAM


class Compiler:
    def __init__(self, build: Path, work: Path, runs: int) -> None:
        self.build, self.source, self.runs = build, work / "source.cu", runs

    def run(self, text: str, configuration: str, *flags: str) -> tuple[float, int]:
        """The least processor time in seconds, and the bytes printed."""
        self.source.write_text(text)
        command = [f"{self.build}/bin/clang++", "--config", f"{self.build}/{configuration}", "-w"]
        times = []
        for _ in range(self.runs):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            output = subprocess.check_output(
                [*command, "-fno-crash-diagnostics", *flags, str(self.source)],
                cwd=self.source.parent,
                stderr=subprocess.PIPE,
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
        return min(times), len(output)

    def seconds(self, text: str, configuration: str = "clad.cfg") -> float:
        return self.run(text, configuration, "-O2", "-c")[0]


def report_overhead(compiler: Compiler) -> None:
    print("| File | Seconds |\n|---|---:|")
    text = LIBRARY + long_kernel(40)
    for name, source, configuration in [
        ("Without the plugin", text, "cuda.cfg"),
        ("With the plugin", text, "clad.cfg"),
        ("And its header", HEADER + text, "clad.cfg"),
        ("And the kernel's gradient", HEADER + text + OF_KERNEL, "clad.cfg"),
        ("Or that of a host function that launches it", HEADER + text + OF_PROGRAM, "clad.cfg"),
    ]:
        print(f"| {name} | {compiler.seconds(source, configuration):.2f} |", flush=True)


def report_growth(compiler: Compiler) -> None:
    print("\n| Kernel | Differentiating, s | Generated KB | Primal, s | With gradient, s |")
    print("|---|---:|---:|---:|---:|")
    flags = ["-fsyntax-only", "--cuda-device-only", "-fplugin-arg-clad--fdump-derived-fn"]
    compiler.runs = 1
    for name, text in [
        ("500 lines", long_kernel(500)),
        ("5000 lines", long_kernel(5000)),
        ("Calls that double 10 times", doubling_calls(10)),
        ("Calls that double 20 times", doubling_calls(20)),
    ]:
        parsing, _ = compiler.run(HEADER + text, "clad.cfg", *flags)
        both, size = compiler.run(HEADER + text + OF_KERNEL, "clad.cfg", *flags)
        print(f"| {name} | {both - parsing:.1f} | {size // 1000} |", end="", flush=True)
        print(f" {compiler.seconds(HEADER + text):.1f} |", end="", flush=True)
        try:
            print(f" {compiler.seconds(HEADER + text + OF_KERNEL):.1f} |", flush=True)
        except subprocess.CalledProcessError as error:
            if b"CPU time limit" not in error.stderr:
                raise
            print(f" over {MOST_SECONDS} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--runs", type=int, default=3, help="of each file in the first table")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 10))
    with tempfile.TemporaryDirectory() as work:
        compiler = Compiler(options.build.resolve(), Path(work), options.runs)
        report_overhead(compiler)
        report_growth(compiler)


if __name__ == "__main__":
    main()
