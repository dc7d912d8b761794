# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import CladTest

config.test_format = CladTest()
