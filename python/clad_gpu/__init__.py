"""Differentiable PyTorch and JAX operators from CUDA source.

See clad_gpu.torch.operator and clad_gpu.jax.function.
"""

from ._build import build
from ._library import Launch, Library, TensorInfo
from ._toolchain import BuildError

__all__ = ["BuildError", "Launch", "Library", "TensorInfo", "build"]
