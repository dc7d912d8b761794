# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from pathlib import Path

# The simulator's stand-in is built if the toolkit has cuBLAS.
config.unsupported = not (Path(lit_config.params["build"]) / "lib/libclad-sim-blas.so").exists()
