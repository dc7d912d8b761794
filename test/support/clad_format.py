"""The lit test format: shell tests, and gradient checks that need no RUN lines."""

import functools
import subprocess
from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import Any, Literal

import lit.formats
import lit.Test


class CladTest(lit.formats.ShTest):
    """Runs `commands`, and then the test's own RUN lines if it has any."""

    def __init__(self, commands: Sequence[str] = ()) -> None:
        super().__init__(execute_external=False, preamble_commands=list(commands))

    def execute(self, test: Any, lit_config: Any) -> Any:
        if "bundle" in lit_config.params and not self._runs_a_program(test):
            return lit.Test.Result(lit.Test.EXCLUDED)
        return super().execute(test, lit_config)

    def _runs_a_program(self, test: Any) -> bool:
        source = Path(test.getSourcePath()).read_text(errors="replace")
        return any("%run" in text for text in [source, *self.preamble_commands])


Headers = Literal["kernels", "programs", "thrust"]


@functools.cache
def with_precompiled_headers(compiler: str, folder: Path, headers: Headers) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    source = quote(str(Path(__file__).with_name("precompiled.cu")))
    flags = "-S -Xclang -emit-pch -fpch-instantiate-templates -Qunused-arguments"
    compiler += f" -DPRECOMPILE_{headers.upper()}"
    command, jobs = compiler, []
    for side in ["host", "device"]:
        output = quote(str(folder / f"{headers}-{side}.pch"))
        job = f"{compiler} {flags} --cuda-{side}-only {source} -o {output}"
        jobs.append(subprocess.Popen(job, shell=True))
        command += f" -Xarch_{side} -Wp,-include-pch,{output}"
    for process in jobs:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return command


def quick_compiler(config: Any, headers: Headers = "kernels") -> str:
    """The command for a gradcheck.h program, which wastes no time on headers or on host code."""
    compiler = dict(config.substitutions)["%cladxx"] + " -O2 -Xarch_host -O0"
    if headers == "thrust":
        # CUB's own sorts ask for loops to be unrolled that cannot be.
        compiler += " -Wno-pass-failed"
    return with_precompiled_headers(compiler, Path(config.test_exec_root), headers)


def gradient_cases(
    config: Any, seeds: Sequence[int] = (), headers: Headers = "kernels"
) -> CladTest:
    """The format of a folder of gradcheck.h programs.

    Each is checked with the tuned adjoint and with the plain one (all atomics, all taped), and
    again in the simulator under the schedule of each seed.
    """
    compiler = quick_compiler(config, headers)
    commands = []
    for form, flags in [("tuned", ""), ("plain", " -fplugin-arg-clad--fplain")]:
        commands.append(f"{compiler}{flags} %s -o %t.{form}")
        commands.append(f"%run %t.{form}")
        commands += [f"%sim --seed {seed} %t.{form}" for seed in seeds]
    return CladTest(commands)
