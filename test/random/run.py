#!/usr/bin/env python3
"""Checks the derivatives of random kernels or host programs in clad-sim.

Each is differentiated in the tuned form and in the plain one, with and without adjoint_only. The
gradients must agree with finite differences and with each other, leave the right primal memory,
and not race. So must forward mode, which is held against the gradient.

  run.py kernels --build build --count 2000    seeds 0 to 1999
  run.py programs --build build --seed 17      one seed
  run.py programs --seed 17 --show             its source
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from kernels import kernel_source
from programs import program_source

INPUTS = Path(__file__).resolve().parent / "Inputs"
# Far more than a batch takes. A deadlock or an endless loop must not hang the run.
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Subject:
    # Of the header and the checks in Inputs.
    harness: str
    # Takes a seed and a form.
    source: Callable[[int, str], str]

    def file(self, seeds: Sequence[int], form: str) -> str:
        # The line markers make the compiler's errors name the seed.
        parts = "".join(f'#line 1 "seed-{seed}"\n{self.source(seed, form)}' for seed in seeds)
        return f'#include "{self.harness}.h"\nnamespace {form} {{\n{parts}}}\n'


SUBJECTS = {
    "kernels": Subject("kernels", kernel_source),
    "programs": Subject("programs", program_source),
}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    # The causes of a failure, or remarks on a pass. A tab ends each.
    text: str


Verdicts = dict[int, Verdict]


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


@dataclass(frozen=True)
class Runner:
    subject: Subject
    build: Path
    simulator: Path
    work: Path
    # The compiler's flags for each form of the gradient.
    forms: dict[str, list[str]]

    def clang(self, configuration: str) -> list[str | Path]:
        flags: list[str | Path] = ["-I", INPUTS, "-Qunused-arguments", "-ferror-limit=0"]
        return [self.build / "bin/clang++", "--config", self.build / configuration, *flags]

    def setting(self, name: str) -> str:
        found = re.search(f'{name}=([^"\n]*)', (self.build / "cuda.cfg").read_text())
        assert found, f"cuda.cfg has no {name}"
        return found[1]

    def compiler(self, side: str) -> list[str | Path]:
        # Each side is a command of its own, which leaves out ptxas. That is slow, and its output
        # would not be run.
        flags = [f"--cuda-{side}-only", "-O1" if side == "device" else "-O0", "-w"]
        flags.append(f"-DPRECOMPILE_{self.subject.harness.upper()}")
        return [*self.clang("compiled.cfg"), *flags]

    def prepare(self) -> None:
        """Compiles what all batches share."""
        command = [*self.clang("cuda.cfg"), "-O1", "-c", INPUTS / f"{self.subject.harness}.cpp"]
        require([*command, "-o", self.work / "harness.o"])
        source = INPUTS / "precompiled.cu"
        for side in ["host", "device"]:
            flags = ["-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates"]
            require([*self.compiler(side), *flags, source, "-o", self.work / f"{side}.pch"])

    def compile_form(self, seeds: Sequence[int], form: str) -> Path:
        source = self.work / f"{form}-{seeds[0]}.cu"
        source.write_text(self.subject.file(seeds, form))
        ptx, fatbin, result = map(source.with_suffix, [".ptx", ".fatbin", ".o"])

        def run(side: str, *flags: str | Path) -> None:
            header = f"-Wp,-include-pch,{self.work / side}.pch"
            require([*self.compiler(side), header, *self.forms[form], source, *flags])

        run("device", "-S", "-o", ptx)
        fatbinary = Path(self.setting("--cuda-path")) / "bin/fatbinary"
        image = f"--image3=kind=ptx,sm={self.setting('--cuda-gpu-arch')[3:]},file={ptx}"
        require([fatbinary, "-64", "--compress=false", "--create", fatbin, image])
        run("host", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin, "-c", "-o", result)
        return result

    def compile(self, seeds: Sequence[int]) -> Path:
        objects = [self.compile_form(seeds, form) for form in self.forms]
        program = self.work / f"check-{seeds[0]}"
        objects += [self.work / "harness.o", self.build / "lib/clad-runtime.o"]
        require([*self.clang("cuda.cfg"), *objects, "-o", program])
        return program

    def simulate(self, program: Path, seeds: Sequence[int]) -> Verdicts:
        verdicts: Verdicts = {}
        while seeds:
            # The schedule follows from the first seed, so a run can be repeated.
            command = [self.simulator, "--seed", str(seeds[0]), program]
            _, output = execute([*map(str, command), *map(str, seeds)])
            # The checks try budgets that are too small, but none that was said to do.
            for asked in re.finditer(r"budget of (\d+) bytes.*; (\d+) bytes would do", output):
                if int(asked[1]) >= int(asked[2]):
                    return verdicts | dict.fromkeys(seeds, Verdict(False, asked[0]))
            output = re.sub(r"^clad: .*set_memory_budget.*\n", "", output, flags=re.MULTILINE)
            done = 0
            for line in re.finditer(r"^(PASS|FAIL) (\d+) (.*)\n", output, re.MULTILINE):
                printed = "\n" + output[done : line.start()] if line[1] == "FAIL" else ""
                verdicts[int(line[2])] = Verdict(line[1] == "PASS", line[3] + printed)
                seeds, done = seeds[1:], line.end()
            # If the program was stopped, it was in the check after the last verdict.
            if seeds and (not done or output[done:] != "exit status 1"):
                verdicts[seeds[0]] = Verdict(False, output[done:])
                seeds = seeds[1:]
        return verdicts

    def check(self, seeds: Sequence[int]) -> Verdicts:
        if not seeds:
            return {}
        try:
            return self.simulate(self.compile(seeds), seeds)
        except CommandError as error:
            output = str(error)
        if len(seeds) == 1:
            return {seeds[0]: Verdict(False, output)}
        # An error in a header is followed by notes that lead to the seed.
        errors = re.finditer(r"^(?=.* error: )(?:.*\n)*?seed-(\d+):.*", output, re.MULTILINE)
        refused = {int(error[1]): Verdict(False, error[0]) for error in errors}
        if refused:
            return refused | self.check([seed for seed in seeds if seed not in refused])
        half = len(seeds) // 2
        return self.check(seeds[:half]) | self.check(seeds[half:])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("subject", choices=SUBJECTS)
    add("--build", type=Path, default=Path("build"), help="the build folder")
    add("--simulator", type=Path, help="default: the build's clad-sim")
    add("--seed", type=int, default=0, help="the first seed")
    add("--count", type=int, default=1, help="how many seeds")
    add("--step", type=int, default=1, help="from one seed to the next")
    add("--batch", type=int, default=50, help="how many seeds a file has")
    add("--jobs", type=int, default=os.cpu_count())
    add("--keep", type=Path, help="leave the sources and programs in this folder")
    add("--show", action="store_true", help="print the source and stop")
    add("--primal-only", action="store_true", help="check only that the primals are sound")
    add("--flag", action="append", default=[], help="for the tuned form, as in --flag=-fno-sums")
    return parser.parse_args()


def check_all(runner: Runner, seeds: range, batch: int, jobs: int) -> int:
    runner.prepare()
    batches = [seeds[at : at + batch] for at in range(0, len(seeds), batch)]
    passed, remarks = 0, Counter[str]()
    with ThreadPoolExecutor(jobs) as pool:
        for part, verdicts in zip(batches, pool.map(runner.check, batches), strict=True):
            for seed, verdict in sorted(verdicts.items()):
                if verdict.passed:
                    passed += 1
                    remarks.update(verdict.text.split("\t")[:-1])
                else:
                    print(f"FAIL seed {seed}:", verdict.text.replace("\t", "\n  ").strip())
            print(f"checked seeds {part[0]} to {part[-1]}", flush=True)
    print(f"{passed} of {len(seeds)} pass")
    for remark, count in sorted(remarks.items()):
        print(f"  {count} {remark}")
    return 0 if passed == len(seeds) else 1


def main() -> int:
    options = parse_arguments()
    seeds = range(options.seed, options.seed + options.count * options.step, options.step)
    subject = SUBJECTS[options.subject]
    if options.show:
        print(subject.file(seeds, "tuned"), end="")
        return 0
    flags = {"plain": ["-fplain"], "tuned": ["-fassume-large", *options.flag]}
    forms = {form: [f"-fplugin-arg-clad-{flag}" for flag in flags[form]] for form in flags}
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        runner = Runner(
            subject,
            options.build.resolve(),
            options.simulator or options.build / "bin/clad-sim",
            work,
            {"primal": []} if options.primal_only else forms,
        )
        return check_all(runner, seeds, options.batch, options.jobs)


if __name__ == "__main__":
    sys.exit(main())
