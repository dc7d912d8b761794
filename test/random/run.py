#!/usr/bin/env python3
"""Checks the gradients of random kernels in clad-sim.

Each kernel is differentiated in the tuned form with and without adjoint_only, and in the plain
form with one of the two. All three must agree with finite differences and with each other, leave
the right primal memory, and not race. So must forward mode, which is held against the gradient.
Every fourth kernel also gets a Hessian-vector product, which must be symmetric.

  run.py --build build --count 2000    seeds 0 to 1999
  run.py --build build --seed 17       one seed
  run.py --seed 17 --show              its source
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from kernels import kernel_source

INPUTS = Path(__file__).resolve().parent / "Inputs"
# Far more than a batch takes. A deadlock or an endless loop must not hang the run.
TIMEOUT_SECONDS = 600

Failures = dict[int, str]


class CommandError(Exception):
    """Holds what the command printed."""


def execute(command: Sequence[str | Path]) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired as expired:
        return False, (expired.stdout or b"").decode(errors="replace") + "timed out"
    ending = f"exit status {done.returncode}" if done.returncode else ""
    return done.returncode == 0, done.stdout.decode(errors="replace") + ending


def require(command: Sequence[str | Path]) -> None:
    succeeded, output = execute(command)
    if not succeeded:
        raise CommandError(output)


def program_source(seeds: Sequence[int], form: str) -> str:
    # The line markers make the compiler's errors name the seed.
    kernels = "".join(f'#line 1 "seed-{seed}"\n{kernel_source(seed, form)}' for seed in seeds)
    return f'#include "harness.h"\nnamespace {form} {{\n{kernels}}}\n'


@dataclass(frozen=True)
class Runner:
    build: Path
    simulator: Path
    work: Path
    # The compiler's flags for each form of the gradient.
    forms: dict[str, list[str]]
    configuration: str

    def clang(self, configuration: str) -> list[str | Path]:
        return [self.build / "bin/clang++", "--config", self.build / configuration, "-I", INPUTS]

    def setting(self, name: str) -> str:
        found = re.search(f'{name}=([^"\n]*)', (self.build / "cuda.cfg").read_text())
        assert found, f"cuda.cfg has no {name}"
        return found[1]

    def compile_harness(self) -> None:
        command = [*self.clang("cuda.cfg"), "-Qunused-arguments", "-O1", "-c"]
        require([*command, INPUTS / "harness.cpp", "-o", self.work / "harness.o"])

    def compile_form(self, seeds: Sequence[int], form: str) -> Path:
        """The driver's own steps without ptxas, which is slow and whose output is not run."""
        source = self.work / f"{form}-{seeds[0]}.cu"
        source.write_text(program_source(seeds, form))
        ptx, fatbin, result = map(source.with_suffix, [".ptx", ".fatbin", ".o"])
        clang = [*self.clang(self.configuration), "-Qunused-arguments", "-w", *self.forms[form]]
        clang.append(source)
        require([*clang, "--cuda-device-only", "-O1", "-S", "-o", ptx])
        fatbinary = Path(self.setting("--cuda-path")) / "bin/fatbinary"
        image = f"--image3=kind=ptx,sm={self.setting('--cuda-gpu-arch')[3:]},file={ptx}"
        require([fatbinary, "-64", "--compress=false", "--create", fatbin, image])
        embed: list[str | Path] = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin]
        require([*clang, "--cuda-host-only", *embed, "-c", "-o", result])
        return result

    def compile(self, seeds: Sequence[int]) -> Path:
        objects = [self.compile_form(seeds, form) for form in self.forms]
        program = self.work / f"check-{seeds[0]}"
        require([*self.clang("cuda.cfg"), *objects, self.work / "harness.o", "-o", program])
        return program

    def simulate(self, program: Path, seeds: Sequence[int]) -> Failures:
        failures: Failures = {}
        while seeds:
            # The schedule follows from the first seed, so a run can be repeated.
            command = [self.simulator, "--seed", str(seeds[0]), program]
            _, output = execute([*map(str, command), *map(str, seeds)])
            verdicts = list(re.finditer(r"^(PASS|FAIL) (\d+) ?(.*)\n", output, re.MULTILINE))
            failures |= {int(v[2]): v[3] for v in verdicts if v[1] == "FAIL"}
            seeds = seeds[len(verdicts) :]
            # If the program was stopped, it was by the kernel after the last verdict.
            rest = output[verdicts[-1].end() :] if verdicts else output
            if seeds and (not verdicts or rest != "exit status 1"):
                failures[seeds[0]] = rest
                seeds = seeds[1:]
        return failures

    def check(self, seeds: Sequence[int]) -> Failures:
        if not seeds:
            return {}
        try:
            return self.simulate(self.compile(seeds), seeds)
        except CommandError as error:
            output = str(error)
        if len(seeds) == 1:
            return {seeds[0]: output}
        errors = re.finditer(r"^seed-(\d+):\d+:\d+: error: .*", output, re.MULTILINE)
        refused = {int(error[1]): error[0] for error in errors}
        if refused:
            return refused | self.check([seed for seed in seeds if seed not in refused])
        half = len(seeds) // 2
        return self.check(seeds[:half]) | self.check(seeds[half:])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="the build folder")
    add("--simulator", type=Path, help="default: the build's clad-sim")
    add("--seed", type=int, default=0, help="the first seed")
    add("--count", type=int, default=1, help="how many seeds")
    add("--batch", type=int, default=50, help="how many kernels a program has")
    add("--jobs", type=int, default=os.cpu_count())
    add("--keep", type=Path, help="leave the sources and programs in this folder")
    add("--show", action="store_true", help="print the kernels and stop")
    add("--primal-only", action="store_true", help="check the kernels, without the plugin")
    add("--flag", action="append", default=[], help="for the tuned form, as in --flag=-fno-sums")
    return parser.parse_args()


def check_all(runner: Runner, seeds: range, batch: int, jobs: int) -> int:
    runner.compile_harness()
    batches = [seeds[at : at + batch] for at in range(0, len(seeds), batch)]
    failed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for part, failures in zip(batches, pool.map(runner.check, batches), strict=True):
            for seed, message in sorted(failures.items()):
                print(f"FAIL seed {seed}: {message.strip()}")
            failed += len(failures)
            print(f"checked seeds {part[0]} to {part[-1]}", flush=True)
    print(f"{len(seeds) - failed} of {len(seeds)} kernels pass")
    return 1 if failed else 0


def main() -> int:
    options = parse_arguments()
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(program_source(seeds, "tuned"), end="")
        return 0
    flags = {"plain": ["-fplain"], "tuned": ["-fassume-large", *options.flag]}
    forms = {form: [f"-fplugin-arg-clad-{flag}" for flag in flags[form]] for form in flags}
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        runner = Runner(
            options.build.resolve(),
            options.simulator or options.build / "bin/clad-sim",
            work,
            {"primal": []} if options.primal_only else forms,
            "cuda.cfg" if options.primal_only else "clad.cfg",
        )
        return check_all(runner, seeds, options.batch, options.jobs)


if __name__ == "__main__":
    sys.exit(main())
