"""Finds Clang, CUDA and the plugin, and runs them."""

import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

CLANG_RELEASE = 22
PACKAGE = Path(__file__).absolute().parent


class BuildError(RuntimeError):
    """A tool is missing, or the compiler has refused the source."""


def _output_of(command: Sequence[str]) -> str:
    """What a tool prints, or nothing if it is missing or fails."""
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout


@functools.cache
def clang() -> str:
    names = [f"clang++-{CLANG_RELEASE}", "clang++", f"/usr/lib/llvm-{CLANG_RELEASE}/bin/clang++"]
    for name in [os.environ["CLAD_CLANG"]] if "CLAD_CLANG" in os.environ else names:
        if _output_of([name, "-dumpversion"]).startswith(f"{CLANG_RELEASE}."):
            return name
    raise BuildError(
        f"Clang {CLANG_RELEASE} was not found: run `apt install clang-{CLANG_RELEASE}` or "
        f"`conda install -c conda-forge clangxx={CLANG_RELEASE}`, or name it in CLAD_CLANG"
    )


@functools.cache
def cuda() -> Path:
    roots = [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME")]
    if ptxas := shutil.which("ptxas"):
        roots.append(str(Path(ptxas).resolve().parents[1]))
    for root in [*roots, "/usr/local/cuda", "/opt/cuda"]:
        if root and Path(root, "include/cuda.h").exists() and Path(root, "nvvm").exists():
            return Path(root)
    raise BuildError("no CUDA toolkit was found: install 12.9 or later, or name it in CUDA_PATH")


def plugin() -> Path:
    return PACKAGE / "lib" / "clad.so"


def headers() -> Path:
    return PACKAGE / "include"


@functools.cache
def local_architectures() -> tuple[str, ...]:
    listed = _output_of(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    if not listed.split():
        raise BuildError("no GPU was found: say what to build for, as in architectures=['sm_90']")
    return tuple(sorted({"sm_" + each.replace(".", "") for each in listed.split()}))


def compile_cuda(arguments: Sequence[str | Path], folder: Path) -> str:
    """Runs Clang with the plugin, and returns what it prints. It may litter the folder."""
    include = cuda() / "include"
    command: list[str | Path] = [clang(), "-std=c++17", f"-fplugin={plugin()}"]
    command += [f"--cuda-path={cuda()}", "-Wno-unknown-cuda-version", "-Qunused-arguments"]
    command += ["-isystem", headers(), "-isystem", include, "-isystem", include / "cccl"]
    done = subprocess.run(
        [*command, *arguments],
        env={**os.environ, "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise BuildError(done.stderr.replace(f"{folder}/", ""))
    return done.stdout
