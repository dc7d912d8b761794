# mypy: disable-error-code="import-not-found, untyped-decorator, no-untyped-call, misc"
"""Makes a CUDA kernel a PyTorch operator whose backward is generated, and checks it.

demo.py PATH/librms_norm.so
"""

import sys
from typing import Any

import torch
from kernels import Kernels
from torch import Tensor

if len(sys.argv) != 2:
    sys.exit(__doc__)
KERNELS = Kernels(sys.argv[1])
TYPES = {torch.float32: "float", torch.float64: "double"}


def launch(direction: str, y: Tensor, *others: Tensor) -> None:
    """Runs on the stream that PyTorch is using, so that nothing needs to wait."""
    with torch.cuda.device(y.device):
        KERNELS.launch(
            f"{direction}_{TYPES[y.dtype]}",
            y.shape[:-1].numel(),
            y.shape[-1],
            torch.cuda.current_stream().cuda_stream,
            *(tensor.data_ptr() for tensor in (y, *others)),
        )


@torch.library.custom_op("clad_demo::rms_norm", mutates_args=(), device_types="cuda")
def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    if x.dtype not in TYPES or (weight.dtype, weight.device) != (x.dtype, x.device):
        raise TypeError("expected two tensors of float32, or of float64, on one GPU")
    if x.dim() == 0 or weight.shape != x.shape[-1:]:
        raise ValueError("expected one weight for each column")
    y = x.new_empty(x.shape)
    launch("forward", y, x.contiguous(), weight.contiguous())
    return y


@torch.library.custom_op("clad_demo::rms_norm_backward", mutates_args=(), device_types="cuda")
def rms_norm_backward(x: Tensor, weight: Tensor, d_y: Tensor) -> tuple[Tensor, Tensor]:
    # The gradient consumes its seed, which is PyTorch's, and adds to the other adjoints.
    seed = d_y.clone(memory_format=torch.contiguous_format)
    d_x, d_weight = x.new_zeros(x.shape), weight.new_zeros(weight.shape)
    y = x.new_empty(x.shape)
    launch("backward", y, x.contiguous(), weight.contiguous(), seed, d_x, d_weight)
    return d_x, d_weight


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


rms_norm.register_autograd(
    lambda ctx, d_y: rms_norm_backward(*ctx.saved_tensors, d_y), setup_context=save_inputs
)
# torch.compile asks only for shapes.
rms_norm.register_fake(lambda x, weight: x.new_empty(x.shape))
rms_norm_backward.register_fake(
    lambda x, weight, d_y: (x.new_empty(x.shape), weight.new_empty(weight.shape))
)


def inputs(rows: int, columns: int, dtype: torch.dtype) -> list[Tensor]:
    shapes = [(rows, columns), (columns,)]
    return [torch.randn(s, dtype=dtype, device="cuda", requires_grad=True) for s in shapes]


def main() -> None:
    torch.manual_seed(0)
    torch.autograd.gradcheck(rms_norm, inputs(3, 150, torch.float64))
    print("gradcheck passed")

    # A long product keeps the stream busy, so a launch on any other would read too early.
    with torch.cuda.stream(torch.cuda.Stream()):
        a, weight = inputs(4096, 4096, torch.float32)
        seed = torch.randn_like(a)
        ours, theirs = (
            torch.autograd.grad(f(a @ a) @ a, [a, weight], seed)
            for f in [
                lambda x: rms_norm(x, weight),
                lambda x: torch.nn.functional.rms_norm(x, x.shape[-1:], weight, 1e-6),
            ]
        )
        for found, wanted in zip(ours, theirs, strict=True):
            torch.testing.assert_close(found, wanted, rtol=0, atol=1e-5 * wanted.abs().max().item())
    print(f"agrees with torch's own on a side stream of {torch.cuda.get_device_name()}")


if __name__ == "__main__":
    main()
