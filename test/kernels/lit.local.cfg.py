# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import gradient_cases

config.test_format = gradient_cases(config)
