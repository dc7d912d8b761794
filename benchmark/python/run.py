"""Times operators against XLA's own backward, and against an extension by hand.

run.py build FOLDER    needs Clang, nvcc, PyTorch and JAX, but no GPU
run.py run FOLDER      needs a GPU, but no compiler
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import clad_gpu.jax
import clad_gpu.torch
import jax
import torch
from clad_gpu import Launch, TensorInfo

HERE = Path(__file__).parent
SIDE = 8192


def diffuse(u: TensorInfo, k: TensorInfo) -> Launch:
    rows, columns = u.shape
    grid = ((columns + 31) // 32, (rows + 7) // 8)
    return Launch(grid, (32, 8), next=u.shape, rows=rows, columns=columns)


def square(x: TensorInfo) -> Launch:
    return Launch(1, x.size, y=x.shape)


def build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for launch in (diffuse, square):
        name = launch.__name__
        library = clad_gpu.build(
            HERE / "stencil.cu", name, launch, architectures=["sm_90"], jax=True
        )
        library.save(folder / f"{name}.so")
    home = Path(torch.__file__).parent
    command = ["nvcc", "-O3", "-std=c++17", "-arch=sm_90", "-shared", "-Xcompiler=-fPIC"]
    command += [f"-I{home}/include", f"-L{home}/lib", "-ltorch_cpu", "-lc10", "-lc10_cuda"]
    subprocess.run([*command, HERE / "extension.cu", "-o", folder / "extension.so"], check=True)


def seconds(call: Callable[[], Any], wait: Callable[[Any], Any], calls: int) -> float:
    """The median over nine batches, after one that is not counted."""
    times = []
    for _ in range(10):
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def wait_for_torch(_: Any) -> None:
    torch.cuda.synchronize()


def in_jax(u: Any, k: Any) -> Any:
    around = u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]
    return u + jax.numpy.pad(k[1:-1, 1:-1] * (around - 4 * u[1:-1, 1:-1]), 1)


def time_stencil(folder: Path) -> None:
    u, k, seed = torch.rand(3, SIDE, SIDE, device="cuda")
    arrays = [jax.dlpack.from_dlpack(each) for each in (u, k, seed)]
    ours = clad_gpu.jax.function(folder / "diffuse.so", "diffuse", diffuse)
    pullbacks = {
        name: jax.jit(lambda u, k, seed, f=f: jax.vjp(f, u, k)[1](seed))
        for name, f in [("XLA", in_jax), ("ours in JAX", ours)]
    }
    wanted = [torch.from_dlpack(each) for each in pullbacks["XLA"](*arrays)]
    for name, pullback in pullbacks.items():
        torch.testing.assert_close([torch.from_dlpack(each) for each in pullback(*arrays)], wanted)
        taken = seconds(partial(pullback, *arrays), jax.block_until_ready, 20)
        print(f"stencil's backward, {name}: {1e3 * taken:.3f} ms")

    inputs = (u.detach().requires_grad_(), k.detach().requires_grad_())
    result = clad_gpu.torch.operator(folder / "diffuse.so", "diffuse", diffuse)(*inputs)

    def backward() -> Any:
        return torch.autograd.grad(result, inputs, seed, retain_graph=True)

    torch.testing.assert_close(list(backward()), wanted)
    print(
        f"stencil's backward, ours in PyTorch: {1e3 * seconds(backward, wait_for_torch, 20):.3f} ms"
    )


def time_calls(folder: Path) -> None:
    torch.ops.load_library(folder / "extension.so")
    forward, backward = torch.ops.by_hand.forward.default, torch.ops.by_hand.backward.default

    class ByHand(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: Any) -> Any:
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx: Any, seed: Any) -> Any:
            return backward(*ctx.saved_tensors, seed)

    x, seed = torch.rand(32, device="cuda", requires_grad=True), torch.rand(32, device="cuda")
    ours = clad_gpu.torch.operator(folder / "square.so", "square", square)
    # Handing a backward to another thread would take longer than all the rest.
    torch.autograd.set_multithreading_enabled(False)
    for name, op in [("by hand", ByHand.apply), ("ours", ours)] * 2:
        y = op(x)
        torch.testing.assert_close(
            torch.autograd.grad(y, x, seed, retain_graph=True)[0], 2 * x * seed
        )
        calls: list[Callable[[], Any]] = [
            partial(op, x),
            partial(torch.autograd.grad, y, x, seed, retain_graph=True),
        ]
        there, back = (1e6 * seconds(each, wait_for_torch, 1000) for each in calls)
        print(f"a call, {name}: {there:.1f} us forward, {back:.1f} us backward")


if __name__ == "__main__":
    action, place = sys.argv[1], Path(sys.argv[2]).absolute()
    if action == "build":
        build(place)
    else:
        print(torch.cuda.get_device_name())
        time_stencil(place)
        time_calls(place)
