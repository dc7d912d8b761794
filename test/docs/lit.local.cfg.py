# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
import shutil
from pathlib import Path

for folder in ["distributed", "export", "kokkos", "python"]:
    lit_config.load_config(config, str(Path(config.test_source_root, folder, "lit.local.cfg.py")))

if shutil.which("clang++-22") and Path("/usr/local/cuda/nvvm").exists():
    config.available_features.add("usual-places")
