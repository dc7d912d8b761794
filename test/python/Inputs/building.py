"""The cache, and what a user is told of a mistake."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import clad_gpu
from clad_gpu import Launch
from clad_gpu._library import Stage

SCALE = "__global__ void scale(float *y, const float *x, int n) { y[0] = FACTOR * x[0]; }\n"


def build(source: Any, launch: Any = lambda x: Launch(1, 1, y=1, n=1), name: str = "scale") -> Any:
    return clad_gpu.build(source, name, launch, architectures=["sm_90"])


class Building(unittest.TestCase):
    def test_cache_follows_headers(self) -> None:
        with tempfile.TemporaryDirectory(suffix=" é $x") as folder:
            source, header = Path(folder, "a b.cu"), Path(folder, "factor.h")
            source.write_bytes(f'\ufeff#include "factor.h"\n{SCALE}'.replace("\n", "\r\n").encode())
            header.write_text("#define FACTOR 2")
            first = build(source).binary(Stage.FORWARD).path
            built_at = first.stat().st_mtime_ns
            header.write_text("#define FACTOR 2")
            library = build(source)
            self.assertEqual(library.binary(Stage.FORWARD).path.stat().st_mtime_ns, built_at)
            header.write_text("#define FACTOR missing")
            with self.assertRaisesRegex(clad_gpu.BuildError, "a b.cu:2:.*'missing'"):
                build(source)

            library.save(Path(folder, "scale.so"))
            with self.assertRaisesRegex(RuntimeError, "save it with second_order=True"):
                build(Path(folder, "scale.so")).binary(Stage.SECOND)
            for launch, kind, message in [
                (lambda x: Launch(1, 1, y=1), TypeError, r"must give \['n', 'y'\]"),
                (lambda x: Launch(1, 1, y=1, n=2**31), TypeError, "'n' must be of type int32"),
                (lambda x: Launch(-1, 1, y=1, n=1), ValueError, "no grid or block"),
                (lambda x: {"y": 1, "n": 1}, TypeError, "must return a clad_gpu.Launch"),
                (lambda z: None, ValueError, r"holds scale\(x\)"),
            ]:
                with self.subTest(message), self.assertRaisesRegex(kind, message):
                    build(Path(folder, "scale.so"), launch).plan((1,))

    def test_refusals_name_the_line(self) -> None:
        in_place = "\n__global__ void scale(float *y, const float *x) { y[0] *= y[1] * x[0]; }"
        with self.assertRaisesRegex(clad_gpu.BuildError, "(?m)^source.cu:2:.*overwritten"):
            build(in_place)
        with self.assertRaisesRegex(clad_gpu.BuildError, "source.cu:1:.*cannot take this"):
            build("__global__ void scale(float **y, const float *x) {}")

    def test_names(self) -> None:
        with self.assertRaisesRegex(ValueError, "no parameter 'z'; it has y, x, n"):
            build("#define FACTOR 2\n" + SCALE, lambda z: None)
        with self.assertRaisesRegex(ValueError, "no name of a function"):
            build(SCALE, name="scale; int more")

    def test_without_clang(self) -> None:
        program = f"import clad_gpu; clad_gpu.build({SCALE!r}, 'scale', lambda x: None)"
        done = subprocess.run(
            [sys.executable, "-c", program],
            env={**os.environ, "CLAD_CLANG": "no-such-compiler"},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertIn("apt install clang-22", done.stderr.splitlines()[-1])


unittest.main()
