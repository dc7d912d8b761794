# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from pathlib import Path
from shlex import quote

# cmake/CladKokkos.cmake writes this if it finds Kokkos.
build = Path(lit_config.params["build"])
options = build / "kokkos.cfg"
if options.exists() and "bundle" not in lit_config.params:
    on_gpu = "-xcuda" in options.read_text().split()
    if not on_gpu or "gpu" in config.available_features:
        config.available_features.add("kokkos")
compiler = f"{quote(lit_config.params['clang'])} --config {quote(str(options))}"
flags = build / "kokkos-flags.cfg"
config.substitutions += [
    ("%clad_kokkos", compiler),
    ("%kokkos_flags", f"--config {quote(str(flags))}"),
]
