# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
import shutil

others = [shutil.which(f"clang++-{release}") for release in range(30, 10, -1) if release != 22]
if other := next(filter(None, others), None):
    config.available_features.add("other-clang")
    config.substitutions.append(("%other_clang", other))

# Only a wrapper can load a plugin that has sanitizers.
config.unsupported = lit_config.params["clang"].endswith("asan-clang")
