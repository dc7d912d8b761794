"""What a function takes, and what each parameter is to its operator."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from typing import Any

REALS = ("float16", "bfloat16", "float32", "float64")


class Role(enum.IntFlag):
    """As in clad/Operator/Call.cuh. A parameter without any is a constant number."""

    INPUT = 1
    OUTPUT = 2
    STREAM = 4
    LISTED = 8
    BY_VALUE = 16
    CONST = 32


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    roles: int
    dtype: str
    alignment: int

    def has(self, roles: int) -> bool:
        return self.roles & roles == roles

    @property
    def item_bytes(self) -> int:
        return int("".join(filter(str.isdigit, self.dtype)) or 8) // 8


@dataclasses.dataclass(frozen=True)
class Signature:
    name: str
    is_kernel: bool
    #: Whether the last parameter stands for the function's result.
    has_result: bool
    parameters: tuple[Parameter, ...]
    #: The names of the operator's arguments, in their order.
    arguments: tuple[str, ...]

    def having(self, roles: int) -> list[Parameter]:
        return [each for each in self.parameters if each.has(roles)]

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Signature":
        parameters = tuple(Parameter(**each) for each in fields["parameters"])
        return cls(**{**fields, "parameters": parameters, "arguments": tuple(fields["arguments"])})


def _roles_of(facts: Mapping[str, Any], is_argument: bool, wrt: Sequence[str] | None) -> int:
    name, is_real = facts["name"], facts.get("dtype") in REALS
    if name in (wrt or ()) and not (is_argument and is_real):
        raise ValueError(f"wrt names '{name}', which is no floating-point argument")
    if facts["kind"] == "stream":
        return Role.STREAM
    if facts["kind"] == "number":
        return Role.INPUT | Role.LISTED | Role.BY_VALUE if name in (wrt or ()) else 0
    if is_argument:
        is_listed = is_real and (wrt is None or name in wrt)
        return Role.INPUT | Role.LISTED * is_listed | Role.CONST * bool(facts["is_const"])
    if facts["is_const"]:
        raise ValueError(f"'{name}' points to const, so the launch function must take it")
    return Role.OUTPUT | Role.LISTED * is_real


def assign_roles(
    name: str, described: Mapping[str, Any], arguments: Sequence[str], wrt: Sequence[str] | None
) -> Signature:
    """Takes the plugin's description of a function. Pointers that are no arguments are outputs."""
    names = [each["name"] for each in described["parameters"] if each["kind"] != "stream"]
    for wanted in [*arguments, *(wrt or ())]:
        if wanted not in names:
            raise ValueError(f"{name} has no parameter '{wanted}'; it has {', '.join(names)}")
    parameters = [
        Parameter(
            facts["name"],
            int(_roles_of(facts, facts["name"] in arguments, wrt)),
            facts.get("dtype", ""),
            facts.get("alignment", 1),
        )
        for facts in described["parameters"]
    ]
    if described["result"]:
        parameters.append(Parameter("", int(Role.OUTPUT | Role.LISTED), described["result"], 1))
    signature = Signature(
        name, described["is_kernel"], bool(described["result"]), tuple(parameters), tuple(arguments)
    )
    for role, noun in [(Role.INPUT, "input"), (Role.OUTPUT, "output")]:
        if not signature.having(role | Role.LISTED):
            raise ValueError(f"{name} has no floating-point {noun} to differentiate")
    return signature
