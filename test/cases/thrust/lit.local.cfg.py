# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import CladTest

# Thrust takes long to compile, so only the tuned adjoint is checked. CUB's own sorts ask for loops
# to be unrolled that cannot be.
config.test_format = CladTest(["%cladxx -O2 -Xarch_host -O0 -Wno-pass-failed %s -o %t", "%run %t"])
