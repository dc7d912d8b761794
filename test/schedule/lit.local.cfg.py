# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
from clad_format import quick_compiler

config.substitutions.append(("%quickxx", quick_compiler(config)))
