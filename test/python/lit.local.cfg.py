# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
import subprocess
from pathlib import Path

build = Path(lit_config.params["build"])
config.environment["PYTHONPATH"] = str(build / "python")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.environment["CLAD_CACHE_DIR"] = str(build / "test" / "python" / "cache")
config.environment["CLAD_CLANG"] = lit_config.params["clang"]
config.environment["CUDA_PATH"] = lit_config.params["cuda"]

for framework in ["torch", "jax"] if "gpu" in config.available_features else []:
    probe = ["python3", "-c", f"import {framework}"]
    if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
        config.available_features.add(framework)
