# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import CladTest, quick_compiler

# Thrust takes long to compile, so only the tuned adjoint is checked.
config.test_format = CladTest([quick_compiler(config, "thrust") + " %s -o %t", "%run %t"])
