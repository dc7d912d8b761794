"""Launches the kernels of rms_norm.cu on device addresses. It needs no PyTorch."""

import ctypes
from pathlib import Path


class Kernels:
    """The library that nvcc has built."""

    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(str(Path(path).resolve()))

    def launch(self, name: str, rows: int, columns: int, stream: int, *buffers: int) -> None:
        """Queues `forward_float`, `backward_double` or the like on `stream`."""
        if rows == 0 or columns == 0:
            return
        pointers = [ctypes.c_void_p(address) for address in (stream, *buffers)]
        status = self._library[name](rows, columns, *pointers)
        if status != 0:
            raise RuntimeError(f"{name} failed with CUDA error {status}")
