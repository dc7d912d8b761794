# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
"""Configures lit. Run the tests with the build's bin/clad-lit, which sets the parameters."""

import os
import shutil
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
    command = f"{clang} --config {quote(str(build / configuration))} -I {quote(str(source))}"
    if not bundle and not on_gpu:
        # The simulator reads the PTX, so ptxas only checks that.
        command += " --start-no-unused-arguments -Xcuda-ptxas -O0 -Xcuda-ptxas -w"
        command += " --end-no-unused-arguments"
    return command


on_gpu = subprocess.run([source.parent / "scripts" / "has-gpu.sh"], check=False).returncode == 0

# ASan checks the runtime only where that is compiled with the test.
has_asan = lit_config.params["clang"].endswith("asan-clang")
config.substitutions += [
    ("%cladxx", compiler("clad.cfg" if has_asan else "compiled.cfg")),
    ("%header_only", compiler("clad.cfg")),
    ("%cudaxx", compiler("cuda.cfg")),
    ("%cladcxx", compiler("plugin.cfg")),
    # Compiles the part of a test that is to be refused; see advice/advice.h.
    (
        "%refused",
        "-fsyntax-only -Qunused-arguments -ferror-limit=0 -DREFUSED"
        " -Xclang -verify -Xclang -verify-ignore-unexpected=note,warning",
    ),
    ("%clang", quote(lit_config.params["clang"])),
    ("%build", quote(str(build))),
    ("%bin", quote(str(build / "bin"))),
]

# Optional tools and libraries. A test names those that it needs after REQUIRES.
cuda = Path(lit_config.params["cuda"])
nccl = Path(lit_config.params["nccl"])
config.substitutions += [
    ("%cuda_path", quote(str(cuda))),
    ("%nccl_path", quote(str(nccl))),
    ("%cmake", quote(lit_config.params["cmake"])),
]
for feature, path in [
    ("nvcc", cuda / "bin" / "nvcc"),
    ("nvrtc", cuda / "include" / "nvrtc.h"),
    ("nvtx", cuda / "include" / "nvtx3"),
    ("cufft", cuda / "include" / "cufft.h"),
    ("cusparse", cuda / "include" / "cusparse.h"),
    ("cusolver", cuda / "include" / "cusolverDn.h"),
    ("eigen", Path("/usr/include/eigen3")),
    ("glm", Path("/usr/include/glm")),
    ("openmp", Path(lit_config.params["clang"]).resolve().parents[1] / "lib" / "libomp.so"),
    ("nccl", nccl / "include" / "nccl.h"),
]:
    if path.exists():
        config.available_features.add(feature)
for program in ["ccache", "clangd", "git", "mpirun", "rustc"]:
    if shutil.which(program, path=config.environment["PATH"]):
        config.available_features.add(program)
# rustup and ccache keep their files under the home folder.
passed_on = ("HOME", "CMAKE_PREFIX_PATH", "CUDA_PATH", "RUSTUP_", "CARGO_", "CCACHE_")
for variable, value in os.environ.items():
    if variable.startswith(passed_on):
        config.environment[variable] = value

# LLVM's headers poison memory that its library, built without ASan, goes on to use.
config.environment["ASAN_OPTIONS"] = (
    "detect_leaks=0:allow_user_poisoning=0:detect_container_overflow=0"
)

if lit_config.maxIndividualTestTime == 0 and lit_config.maxIndividualTestTimeIsSupported[0]:
    lit_config.maxIndividualTestTime = 900

if bundle:
    # Compile as usual, record what %run would run, and run nothing. Without
    # output, FileCheck has nothing to check.
    record = f"sh {quote(str(source / 'support' / 'record.sh'))} {quote(bundle)} %s"
    discard = f"sh {quote(str(source / 'support' / 'discard.sh'))}"
    config.available_features.add("gpu")
    config.substitutions += [
        (r"\bnot +%run\b", f"{record} fail"),
        (r"%run\b", f"{record} pass"),
        (r"(\bnot +(--crash +)?)?%sim\b", "true"),
        (r"(\bnot +)?\bFileCheck\b", discard),
    ]
else:
    simulator = quote(str(build / "bin" / "clad-sim"))
    if on_gpu:
        config.available_features.add("gpu")
    config.substitutions += [(r"%run\b", "" if on_gpu else simulator), (r"%sim\b", simulator)]
