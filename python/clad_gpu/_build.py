"""Compiles an operator, or finds it in the cache."""

import dataclasses
import functools
import hashlib
import inspect
import json
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import _toolchain
from ._library import Binary, LaunchFunction, Library
from ._signature import Role, Signature, assign_roles

Source = str | os.PathLike[str]

#: A name, perhaps with namespaces and template arguments. It goes into C++.
_NAME = re.compile(r"[\w:]+(<[\w:<>, -]*>)?")

_ENTRIES = """
#include "clad/Operator/Operator.cuh"
static constexpr auto clad_callee = {callee};
#pragma GCC visibility push(default)
extern "C" const char *clad_description() {{ return {description}; }}
extern "C" const char *clad_run(int clad_stage, const long long *clad_constants,
                                void *const *clad_buffers, void *clad_stream, int clad_device) {{
  static const auto clad_code = clad::detail::code_of<clad_callee, {is_kernel}>({requests});
  return clad::detail::run_operator(clad_code, clad_stage, clad_constants, clad_buffers,
                                    clad_stream, clad_device);
}}
#pragma GCC visibility pop
"""


def _cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clad-gpu")
    return Path(os.environ.get("CLAD_CACHE_DIR") or usual).absolute()


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in parts)).hexdigest()[
        :32
    ]


def _digest_of_files(paths: Iterable[Path]) -> str:
    return _digest(each.read_bytes() if each.is_file() else b"" for each in paths)


@functools.cache
def _compiler_digest() -> str:
    own = [*_toolchain.headers().rglob("*"), *_toolchain.PACKAGE.glob("*.py")]
    return _digest_of_files(
        [_toolchain.plugin(), _toolchain.cuda() / "include/cuda.h", *sorted(own)]
    )


def _entries(signature: Signature, second_order: bool) -> str:
    spec = ",".join(str(i) for i, each in enumerate(signature.parameters) if each.has(Role.LISTED))
    option = "clad::opts::backward" if signature.is_kernel else ""
    requests = f'clad::gradient<{option}>(clad_callee, "{spec}")'
    if second_order:
        requests += f', clad::hessian_vector_product(clad_callee, "{spec}")'
    description = {
        "format": 1,
        "signature": dataclasses.asdict(signature),
        "second_order": second_order,
    }
    return _ENTRIES.format(
        callee="clad::detail::with_result<clad_function>::call"
        if signature.has_result
        else "clad_function",
        description=json.dumps(json.dumps(description)),
        is_kernel=str(signature.is_kernel).lower(),
        requests=requests,
    )


@dataclasses.dataclass(frozen=True)
class _Recipe:
    #: A file, or else the text.
    source: Path | str
    name: str
    arguments: tuple[str, ...]
    wrt: tuple[str, ...] | None
    flags: tuple[str, ...]
    #: The folder of XLA's headers, if the operator is for JAX.
    xla: str | None
    second_order: bool = False

    def binary(self) -> Binary:
        """An entry of the cache lists the files that were read. Their digest names the library."""
        # Relative paths among the flags depend on the current folder.
        place = os.getcwd() if any("-arch=" not in flag for flag in self.flags) else ""
        entry = _cache() / _digest(map(os.fsencode, [ascii(self), place, _compiler_digest()]))
        listing = entry / "files.json"
        if listing.exists():
            known = entry / f"{_digest_of_files(map(Path, json.loads(listing.read_bytes())))}.so"
            if known.exists():
                return Binary(known)
        entry.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry) as name:
            folder = Path(name)
            files, digest = self._compile(folder)
            (folder / listing.name).write_text(json.dumps(list(map(str, files))))
            (folder / listing.name).replace(listing)
            return Binary((folder / "operator.so").replace(entry / f"{digest}.so"))

    def _compile(self, folder: Path) -> tuple[list[Path], str]:
        source = self.source
        if isinstance(source, str):
            (folder / "source.cu").write_text(source, encoding="utf-8")
            source = folder / "source.cu"
        main = folder / "operator.cu"
        head = f"static constexpr auto clad_function = {self.name};\n"
        main.write_text(head, encoding="utf-8")
        unit: list[str | Path] = [*self.flags, "-include", source, main]

        describe = ["-fsyntax-only", "-fplugin-arg-clad--fdescribe=clad_function"]
        passes = list(
            map(json.loads, _toolchain.compile_cuda([*describe, *unit], folder).splitlines())
        )
        read = {
            Path(os.fsdecode(bytes.fromhex(file))).absolute()
            for each in passes
            for file in each["files"]
        }
        files = sorted(file for file in read if file.parent != folder)
        digest = _digest_of_files(files)

        signature = assign_roles(self.name, passes[-1], self.arguments, self.wrt)
        main.write_text(head + _entries(signature, self.second_order), encoding="utf-8")
        common = ["-O3", "-fPIC", "-fvisibility=hidden"]
        if self.xla:
            handler = _toolchain.headers() / "clad/Operator/Xla.cpp"
            unit.append(folder / "xla.o")
            _toolchain.compile_cuda(
                [*common, "-isystem", self.xla, "-c", handler, "-o", unit[-1]], folder
            )
        # With CUDA's runtime inside, the library needs only the driver.
        libraries = [f"-L{_toolchain.cuda() / each}" for each in ("lib64", "lib")]
        libraries += [
            "-lcudart_static",
            "-ldl",
            "-lrt",
            "-pthread",
            "-Wl,--no-undefined,--exclude-libs,ALL",
        ]
        _toolchain.compile_cuda(
            [*common, "-shared", *unit, *libraries, "-o", folder / "operator.so"], folder
        )
        return files, digest


def build(
    source: Source,
    name: str,
    launch: LaunchFunction,
    *,
    wrt: Sequence[str] | None = None,
    architectures: Sequence[str] | None = None,
    flags: Sequence[str] = (),
    jax: bool = False,
) -> Library:
    """Compiles the kernel or host function `name` with its gradient.

    source: a file, CUDA source as a string, or a .so file from Library.save.
    launch: its parameters are named after the function's, and are the operator's arguments.
        It returns a Launch, or for a host function a dict of the same keywords.
    wrt: the arguments that get gradients; by default, all floating-point tensors.
    architectures: such as "sm_90"; by default, those of this machine's GPUs.
    flags: for Clang.
    jax: whether JAX is to call it too.
    """
    arguments = tuple(inspect.signature(launch).parameters)
    if not (isinstance(source, str) and "{" in source and not os.path.exists(source)):
        source = Path(source).resolve(strict=True)
    if isinstance(source, Path) and source.suffix == ".so":
        binary = Binary(source)
        if (binary.signature.name, binary.signature.arguments) != (name, arguments):
            raise ValueError(
                f"{source} holds {binary.signature.name}({', '.join(binary.signature.arguments)})"
            )
        return Library(binary, launch, None)
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is no name of a function")
    xla = None
    if jax:
        from jax import ffi

        xla = ffi.include_dir()
    _toolchain.clang()
    targets = [
        f"--cuda-gpu-arch={each}" for each in architectures or _toolchain.local_architectures()
    ]
    recipe = _Recipe(
        source, name, arguments, None if wrt is None else tuple(wrt), (*targets, *flags), xla
    )
    return Library(recipe.binary(), launch, dataclasses.replace(recipe, second_order=True).binary)
