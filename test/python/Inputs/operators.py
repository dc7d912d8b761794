"""The operators of the tests. As a program, it saves some or all of them in a folder.

operators.py FOLDER [KEY...]

The other programs then need no compiler.
"""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import clad_gpu
from clad_gpu import Launch, TensorInfo

#: So that the libraries also run in clad-sim.
FOR_SIMULATOR = ["--cuda-include-ptx=all", "-Xcuda-fatbinary", "--compress=false", "-lcudart"]


def rms_norm(x: TensorInfo, w: TensorInfo, epsilon: float) -> Launch:
    return Launch(x.shape[0], 32, y=x.shape, scale=x.shape[0], n=x.shape[1])


def deposit(mass: TensorInfo, cell: TensorInfo, power: TensorInfo) -> Launch:
    return Launch((mass.size + 31) // 32, 32, density=4, n=mass.size)


def remainder_of(start: TensorInfo, rate: TensorInfo, steps: int) -> dict[str, Any]:
    return {"end": start.shape, "n": start.size}


#: Each has its function's name, its launch function, and its `wrt`.
OPERATORS: dict[str, tuple[str, Any, list[str] | None]] = {
    "float64": ("rms_norm<double, double>", rms_norm, None),
    "float32": ("rms_norm<float, float>", rms_norm, None),
    "float16": ("rms_norm<__half, float>", rms_norm, None),
    "bfloat16": ("rms_norm<__nv_bfloat16, float>", rms_norm, None),
    "deposit": ("deposit", deposit, ["mass", "power"]),
    "program": ("remainder_of", remainder_of, ["start", "rate"]),
}


def saved(key: str) -> tuple[Path, str, Any]:
    """The arguments that load one from the folder on the command line."""
    return Path(sys.argv[1], f"{key}.so"), *OPERATORS[key][:2]


def main() -> None:
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for key in sys.argv[2:] or OPERATORS:
        name, launch, wrt = OPERATORS[key]
        library = clad_gpu.build(
            Path(__file__).with_suffix(".cu"),
            name,
            launch,
            wrt=wrt,
            architectures=["sm_90"],
            flags=FOR_SIMULATOR,
            jax=importlib.util.find_spec("jax") is not None,
        )
        library.save(saved(key)[0], second_order=key in ("float64", "deposit", "program"))


if __name__ == "__main__":
    main()
