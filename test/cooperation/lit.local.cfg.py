# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import gradient_cases

# Threads cooperate here, so a missing barrier may show under one schedule only.
config.test_format = gradient_cases(config, seeds=[1, 2, 3])
