# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
"""Other tools than Clang, with the flags that let clad-sim run their programs."""

import re
from pathlib import Path
from shlex import quote

build, cuda = Path(lit_config.params["build"]), Path(lit_config.params["cuda"])
arch = re.findall(r"--cuda-gpu-arch=sm_(\w+)", (build / "cuda.cfg").read_text())[0]
libraries = quote(str(next(cuda.glob("lib*/libcudart.so")).parent))

nvcc = f"%cuda_path/bin/nvcc -std=c++17 -arch=sm_{arch} --no-compress --cudart shared"
config.substitutions = [
    ("%nvcc", f"{nvcc} -L {libraries} -Xlinker -rpath,{libraries}"),
    ("%configure", "%cmake -G Ninja -DClad_ROOT=%build -DCMAKE_CUDA_ARCHITECTURES=%arch"),
    ("%arch", arch),
    *config.substitutions,
]
