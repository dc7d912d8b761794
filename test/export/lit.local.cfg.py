# lit defines config.
# mypy: disable-error-code="name-defined"
"""Compilers other than Clang, with the flags that let clad-sim run their programs."""

import re

cuda = next(value for name, value in config.substitutions if name == "%cuda_path")
settings = config.test_exec_root + "/../cuda.cfg"
with open(settings) as file:
    arch = re.findall(r"--cuda-gpu-arch=(\w+)", file.read())[0]

nvcc = f"{cuda}/bin/nvcc -std=c++17 -arch={arch} --no-compress --cudart shared"
libraries = " ".join(f"-L {cuda}/{lib} -Xlinker -rpath,{cuda}/{lib}" for lib in ["lib64", "lib"])
config.substitutions = [("%nvcc", f"{nvcc} {libraries}"), *config.substitutions]
