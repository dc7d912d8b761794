# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
"""Configures lit. Run the tests with the build's bin/clad-lit, which sets the parameters."""

import os
import subprocess
import sys
from pathlib import Path
from shlex import quote

source = Path(__file__).resolve().parent
sys.path.insert(0, str(source / "support"))

from clad_format import CladTest  # noqa: E402

if "build" not in lit_config.params:
    lit_config.fatal("run the tests with bin/clad-lit of a build folder")
build = Path(lit_config.params["build"])
bundle = lit_config.params.get("bundle")

config.name = "clad"
config.test_format = CladTest()
config.suffixes = [".cu", ".cpp", ".ir", ".test"]
config.excludes = ["Inputs", "support"]
config.test_source_root = str(source)
config.test_exec_root = str(build / ("test-bundle" if bundle else "test"))
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), config.environment["PATH"]])


def compiler(configuration: str) -> str:
    clang = quote(lit_config.params["clang"])
    return f"{clang} --config {quote(str(build / configuration))} -I {quote(str(source))}"


def has_gpu() -> bool:
    return subprocess.run([source.parent / "scripts" / "has-gpu.sh"], check=False).returncode == 0


config.substitutions += [
    ("%cladxx", compiler("clad.cfg")),
    ("%cudaxx", compiler("cuda.cfg")),
    ("%cladcxx", compiler("plugin.cfg")),
    ("%bin", quote(str(build / "bin"))),
]

if bundle:
    # Compile as usual, record what %run would run, and run nothing. Without
    # output, FileCheck has nothing to check.
    record = f"sh {quote(str(source / 'support' / 'record.sh'))} {quote(bundle)} %s"
    discard = f"sh {quote(str(source / 'support' / 'discard.sh'))}"
    config.available_features.add("gpu")
    config.substitutions += [
        (r"\bnot +%run\b", f"{record} fail"),
        (r"%run\b", f"{record} pass"),
        (r"(\bnot +(--crash +)?)?%sim\b", "echo"),
        (r"(\bnot +)?\bFileCheck\b", discard),
    ]
else:
    simulator = quote(str(build / "bin" / "clad-sim"))
    on_gpu = has_gpu()
    if on_gpu:
        config.available_features.add("gpu")
    config.substitutions += [(r"%run\b", "" if on_gpu else simulator), (r"%sim\b", simulator)]
