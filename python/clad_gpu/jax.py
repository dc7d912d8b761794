"""Differentiable JAX functions."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._build import Source, build
from ._library import Binary, LaunchFunction, Library, Plan, Stage
from ._signature import Role

_numbers = itertools.count()


@functools.cache
def _target_of(binary: Binary) -> str:
    if not hasattr(binary.handle, "clad_xla"):
        raise ValueError(f"{binary.path} was not built for JAX; build it with jax=True")
    target = f"clad_gpu_{next(_numbers)}"
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(binary.handle.clad_xla), platform="CUDA")
    return target


class Function:
    """Call it with the arguments of its launch function. It returns the outputs."""

    def __init__(self, library: Library) -> None:
        self.library = library
        _target_of(library.binary(Stage.FORWARD))
        for each in library.signature.having(Role.OUTPUT) + library.signature.having(Role.INPUT):
            if jax.dtypes.canonicalize_dtype(jnp.dtype(each.dtype)) != jnp.dtype(each.dtype):
                raise TypeError(f"{library.signature.name} uses {each.dtype}; set jax_enable_x64")
        self._stage = functools.lru_cache(maxsize=256)(self._differentiable)

    def __call__(self, *arguments: Any) -> Any:
        library = self.library
        if len(arguments) != len(library.arguments):
            raise TypeError(f"{library.signature.name} takes {library.signature.arguments}")
        given = [self._checked(i, value) for i, value in enumerate(arguments)]
        plan = library.plan(
            *(value.shape if i in library.inputs else value for i, value in enumerate(given))
        )
        outputs = self._stage(Stage.FORWARD, plan)(*(given[i] for i in library.inputs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def save(self, path: str | os.PathLike[str], *, second_order: bool = False) -> None:
        """Writes a .so file that stands in for the source, and needs no compiler."""
        self.library.save(path, second_order=second_order)

    def _checked(self, position: int, value: Any) -> Any:
        each = self.library.arguments[position]
        start = f"{self.library.signature.name}: '{each.name}' must be"
        if not each.has(Role.INPUT):
            if isinstance(value, jax.Array):
                raise TypeError(f"{start} a static number, or else be named in wrt")
            return value
        if isinstance(value, int | float):
            value = jnp.asarray(value, each.dtype)
        if value.dtype != jnp.dtype(each.dtype):
            raise TypeError(f"{start} {each.dtype}, but is {value.dtype}")
        is_placed = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
        if is_placed and any(device.platform != "gpu" for device in value.devices()):
            raise ValueError(f"{start} on a GPU, but is on {value.devices()}")
        return value

    def _call(self, stage: Stage, plan: Plan, operands: Sequence[Any]) -> list[Any]:
        """The operands and the results are those that clad/Operator/Call.cuh lists."""
        library = self.library
        outputs = [
            jax.ShapeDtypeStruct(shape, jnp.dtype(each.dtype))
            for shape, each in zip(plan.output_shapes, library.outputs, strict=True)
        ]
        like = (
            []
            if stage == Stage.FORWARD
            else [operands[library.inputs.index(i)] for i in library.varied]
        )
        if stage == Stage.SECOND:
            like += [outputs[i] for i in library.seeded]
        derivatives = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in like]
        call = jax.ffi.ffi_call(
            _target_of(library.binary(stage)), derivatives + outputs, vmap_method="sequential"
        )
        results = call(
            *operands, stage=np.int32(stage), constants=np.frombuffer(plan.constants, np.int64)
        )
        return list(results[: len(derivatives) or len(outputs)])

    def _differentiable(self, stage: Stage, plan: Plan) -> Callable[..., Any]:
        library = self.library
        varied = [library.inputs.index(i) for i in library.varied]

        run = jax.custom_vjp(lambda *operands: self._call(stage, plan, operands))

        def forward(*given: Any) -> tuple[list[Any], list[Any]]:
            if stage == Stage.SECOND:
                raise NotImplementedError(f"{library.signature.name} has no third derivatives")
            for position, each in zip(library.inputs, given, strict=False):
                if (
                    each.perturbed
                    and position not in library.varied
                    and jnp.issubdtype(each.value.dtype, jnp.floating)
                ):
                    name = library.arguments[position].name
                    raise ValueError(f"'{name}' must be constant, or else named in wrt")
            operands = [each.value for each in given]
            return run(*operands), operands

        def backward(operands: list[Any], seeds: list[Any]) -> tuple[Any, ...]:
            if stage == Stage.FORWARD:
                seeds = [seeds[i] for i in library.seeded]
            zero = jax.custom_derivatives.SymbolicZero
            seeds = [
                jnp.zeros(each.shape, each.dtype) if isinstance(each, zero) else each
                for each in seeds
            ]
            found = self._stage(Stage(stage + 1), plan)(*operands, *seeds)
            gradients = dict(
                zip([*varied, *range(len(library.inputs), len(operands))], found, strict=True)
            )
            return tuple(gradients.get(i) for i in range(len(operands)))

        run.defvjp(forward, backward, symbolic_zeros=True)
        differentiable: Callable[..., Any] = run
        return differentiable


def function(source: Source, name: str, launch: LaunchFunction, **options: Any) -> Function:
    """A differentiable function from a kernel or a host function; see clad_gpu.build."""
    return Function(build(source, name, launch, jax=True, **options))
