# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from pathlib import Path

for folder in ["distributed", "export", "kokkos"]:
    lit_config.load_config(config, str(Path(config.test_source_root, folder, "lit.local.cfg.py")))
