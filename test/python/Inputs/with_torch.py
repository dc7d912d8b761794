"""The saved operators under PyTorch, on a GPU."""

import unittest
from typing import Any

import clad_gpu.torch
import torch
from operators import saved


def load(key: str) -> clad_gpu.torch.Operator:
    return clad_gpu.torch.operator(*saved(key))


def random(*shape: int, dtype: Any = torch.float64) -> Any:
    return (0.5 + torch.rand(shape, dtype=dtype, device="cuda")).requires_grad_()


def reference(x: Any, w: Any, epsilon: float) -> tuple[Any, Any]:
    scale = torch.rsqrt(x.double().square().mean(1) + epsilon)
    return x * scale[:, None] * w, scale


def gradients(norm: Any, x: Any, w: Any) -> Any:
    y, scale = norm(x, w, 1e-3)
    return torch.autograd.grad(y.double().sin().sum() + scale.sum(), (x, w))


class Operators(unittest.TestCase):
    def test_checks_of_pytorch(self) -> None:
        cell = torch.randint(4, (40,), dtype=torch.int32, device="cuda")
        rate = torch.tensor(0.1, dtype=torch.float64, device="cuda", requires_grad=True)
        for key, arguments in [
            ("float64", (random(3, 37), random(37), 1e-3)),
            ("deposit", (random(40), cell, random())),
            ("program", (random(5), rate, 7)),
        ]:
            with self.subTest(key):
                op = load(key)
                # Atomic sums arrive in any order.
                torch.autograd.gradcheck(op, arguments, nondet_tol=1e-12)
                torch.autograd.gradgradcheck(op, arguments, nondet_tol=1e-12)
                torch.library.opcheck(op.op, arguments)

    def test_types(self) -> None:
        for key in ("float32", "float16", "bfloat16"):
            dtype = getattr(torch, key)
            x, w = random(300, 1000, dtype=dtype), random(1000, dtype=dtype)
            wanted = gradients(reference, x.double(), w.double())
            for got, exact in zip(gradients(load(key), x, w), wanted, strict=True):
                error = (got - exact).abs().max() / exact.abs().max()
                self.assertLess(error.item(), 8 * torch.finfo(dtype).eps)

    def test_compile(self) -> None:
        op = load("float64")
        for options in ({"dynamic": True}, {"mode": "reduce-overhead"}):
            torch.compiler.reset()
            compiled = torch.compile(lambda x, w, e: op(2 * x, w, e), fullgraph=True, **options)
            for rows in (3, 8, 8, 8):
                x, w = random(rows, 50), random(50)
                wanted = gradients(lambda x, w, e: reference(2 * x, w, e), x, w)
                torch.testing.assert_close(gradients(compiled, x, w), wanted)

    def test_graph_on_a_stream(self) -> None:
        op, graph = load("float64"), torch.cuda.CUDAGraph()
        x, w = random(64, 100), random(100)
        with torch.cuda.graph(graph):
            got = gradients(op, x, w)
        for _ in range(2):
            x.data.uniform_()
            graph.replay()
            torch.testing.assert_close(got, gradients(reference, x, w))

    def test_views_and_empty_tensors(self) -> None:
        op, block = load("float64"), random(11 * 40)
        x, w = block[:400].view(10, 40), block[399:439]
        torch.testing.assert_close(gradients(op, x, w), gradients(reference, x, w))
        torch.testing.assert_close(
            torch.autograd.grad(op(x, w, 0.0)[0], x, x),
            torch.autograd.grad(reference(x, w, 0.0)[0], x, x),
        )
        self.assertEqual(gradients(op, random(0, 40), w)[1].abs().max().item(), 0)

    def test_mistakes(self) -> None:
        op, x, w = load("float64"), random(4, 4), random(4)
        for arguments, kind, message in [
            ((x.float(), w), TypeError, "'x' must be torch.float64, but is torch.float32"),
            ((x, w.cpu()), ValueError, "'w' must be on one GPU"),
            ((x.cpu(), w.cpu()), ValueError, "'x' must be on one GPU"),
            ((x.t(), w), ValueError, "'x' must be contiguous"),
            ((x, w[:2]), RuntimeError, "'w' has 16 bytes"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                op(*arguments, 0.0)
        forward = torch.autograd.forward_ad
        with forward.dual_level(), self.assertRaises(NotImplementedError):
            op(forward.make_dual(x.detach(), x.detach()), w.detach(), 0.0)


unittest.main(argv=["with_torch"])
