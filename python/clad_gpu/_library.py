"""A built operator, apart from any framework. clad/Operator/Call.cuh is the other party."""

import ctypes
import dataclasses
import enum
import functools
import json
import math
import numbers
import operator
import os
import shutil
import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._signature import Parameter, Role, Signature

Shape = tuple[int, ...]
#: How the struct module packs a number of each type into a word.
_PACKING = {"bool": "?7x", "float32": "f4x", "float64": "d"} | {
    sign + f"int{8 * size}": f"{code.upper() if sign else code}{8 - size}x"
    for sign in ("", "u")
    for size, code in [(1, "b"), (2, "h"), (4, "i"), (8, "q")]
}


class Stage(enum.IntEnum):
    FORWARD = 0
    BACKWARD = 1
    SECOND = 2


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """What a launch function is told of a tensor."""

    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _as_tuple(extents: int | Sequence[int]) -> Shape:
    return tuple(extents) if isinstance(extents, Sequence) else (extents,)


class Launch:
    """A kernel's grid and block, the shape of each output, and the value of each other number."""

    def __init__(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        shared_bytes: int = 0,
        /,
        **parameters: Any,
    ) -> None:
        self.grid, self.block = _as_tuple(grid), _as_tuple(block)
        self.shared_bytes = shared_bytes
        self.parameters = parameters


#: It takes the operator's arguments. For a host function it returns only the keywords of a Launch.
LaunchFunction = Callable[..., Launch | Mapping[str, Any]]


@dataclasses.dataclass(frozen=True)
class Plan:
    """All of a call but its buffers."""

    constants: bytes
    output_shapes: tuple[Shape, ...]


class Binary:
    """One shared library."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.handle = ctypes.CDLL(str(path))
        if not hasattr(self.handle, "clad_description"):
            raise ValueError(f"{path} is no operator that clad_gpu has saved")
        self.handle.clad_description.restype = ctypes.c_char_p
        description = json.loads(self.handle.clad_description())
        if description["format"] != 1:
            raise ValueError(f"{path} was saved by a later release of clad_gpu")
        self.signature = Signature.from_fields(description["signature"])
        self.has_second_order: bool = description["second_order"]
        self.run = self.handle.clad_run
        self.run.restype = ctypes.c_char_p
        pointer = ctypes.c_char_p
        self.run.argtypes = [ctypes.c_int, pointer, pointer, ctypes.c_void_p, ctypes.c_int]


class Library:
    """A function with its derivatives, as clad_gpu.build gives it."""

    def __init__(
        self, binary: Binary, launch: LaunchFunction, build_second: Callable[[], Binary] | None
    ) -> None:
        self.signature = binary.signature
        by_name = {each.name: each for each in self.signature.parameters}
        #: The operator's arguments, and its results.
        self.arguments = [by_name[name] for name in self.signature.arguments]
        self.outputs = self.signature.having(Role.OUTPUT)
        #: The positions among the arguments of the input tensors, and of those with gradients.
        self.inputs, self.varied = (
            [self.arguments.index(each) for each in self.signature.having(roles)]
            for roles in (Role.INPUT, Role.INPUT | Role.LISTED)
        )
        #: The positions among the results of those with derivatives.
        self.seeded = [i for i, each in enumerate(self.outputs) if each.has(Role.LISTED)]
        #: Takes the shape of each argument that is a tensor, and the value of any other.
        self.plan = functools.lru_cache(maxsize=256)(self._plan)
        self._binary, self._launch, self._build_second = binary, launch, build_second

    def binary(self, stage: Stage) -> Binary:
        """Second derivatives are built when they are first needed."""
        if stage is Stage.SECOND and not self._binary.has_second_order:
            if not self._build_second:
                raise RuntimeError(
                    f"{self._binary.path} has no second derivatives; save it with second_order=True"
                )
            self._binary = self._build_second()
        return self._binary

    def save(self, path: str | os.PathLike[str], *, second_order: bool = False) -> None:
        """Writes a .so file that stands in for the source, and needs no compiler."""
        if Path(path).suffix != ".so":
            raise ValueError(f"the name of a saved operator must end in .so, unlike {path}")
        # To write over a library that a process has loaded would crash it.
        partial = Path(f"{os.fspath(path)}.{os.getpid()}")
        shutil.copy(self.binary(Stage.SECOND if second_order else Stage.FORWARD).path, partial)
        partial.replace(path)

    def run(self, stage: Stage, plan: Plan, buffers: list[int], stream: int, device: int) -> None:
        """Queues a stage on the buffers at these addresses."""
        addresses = struct.pack(f"{len(buffers)}Q", *buffers)
        if problem := self.binary(stage).run(stage, plan.constants, addresses, stream, device):
            raise RuntimeError(f"{self.signature.name}: {problem.decode(errors='replace')}")

    def describe(self, *given: Any) -> tuple[Launch, dict[str, Any]]:
        """The launch, and every parameter's shape or value. Extents may be symbolic."""
        name = self.signature.name
        values = dict(zip(self.signature.arguments, given, strict=True))
        launch = self._launch(
            *(
                TensorInfo(tuple(value)) if each.has(Role.INPUT) else value
                for each, value in zip(self.arguments, given, strict=True)
            )
        )
        if isinstance(launch, Launch) != self.signature.is_kernel:
            wanted = "a clad_gpu.Launch" if self.signature.is_kernel else "a dict"
            raise TypeError(f"the launch function of {name} must return {wanted}")
        if not isinstance(launch, Launch):
            launch = Launch(1, 1, **launch)
        missing = {
            each.name
            for each in self.signature.parameters
            if each.name and each.name not in values and not each.has(Role.STREAM)
        }
        if missing != launch.parameters.keys():
            raise TypeError(
                f"the launch function of {name} must give {sorted(missing)}, "
                f"but gives {sorted(launch.parameters)}"
            )
        values |= {"": (), **launch.parameters}
        for each in self.outputs:
            values[each.name] = _as_tuple(values[each.name])
        return launch, values

    def _word(self, each: Parameter, value: Any) -> bytes:
        if each.has(Role.STREAM):
            return bytes(8)
        if each.roles & (Role.INPUT | Role.OUTPUT):
            if min(value, default=0) < 0 or (each.has(Role.BY_VALUE) and math.prod(value) != 1):
                raise ValueError(f"'{each.name}' cannot have the shape {tuple(value)}")
            return struct.pack("q", math.prod(map(operator.index, value)) * each.item_bytes)
        if not isinstance(value, numbers.Real):
            raise TypeError(f"'{each.name}' must be a number, or else be named in wrt")
        try:
            return struct.pack("=" + _PACKING[each.dtype], value)
        except (struct.error, OverflowError):
            raise TypeError(
                f"'{each.name}' must be of type {each.dtype}, unlike {value!r}"
            ) from None

    def _plan(self, *given: Any) -> Plan:
        launch, values = self.describe(*given)
        extents: list[int] = []
        for part in (launch.grid, launch.block):
            if len(part) > 3 or not all(0 <= operator.index(each) < 2**31 for each in part):
                raise ValueError(f"{part} is no grid or block")
            extents += [*part, 1, 1, 1][:3]
        parameters = self.signature.parameters
        constants = struct.pack("8q", len(parameters), *extents, launch.shared_bytes)
        for each in parameters:
            word = self._word(each, values.get(each.name))
            constants += struct.pack("q8sq", each.roles, word, each.alignment)
        return Plan(constants, tuple(values[each.name] for each in self.outputs))
