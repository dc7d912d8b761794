"""Differentiable PyTorch operators."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._build import Source, build
from ._library import LaunchFunction, Library, Stage
from ._signature import REALS, Role

_registry = torch.library.Library("clad_gpu", "FRAGMENT")
_numbers = itertools.count()


def _schema_type(dtype: str) -> str:
    return "float" if dtype in REALS else "bool" if dtype == "bool" else "SymInt"


class Operator:
    """Call it with the arguments of its launch function. It returns the outputs.

    Each stage is an operator of PyTorch's, which takes those arguments and then what
    clad/Operator/Call.cuh lists for it.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self._count = len(library.arguments)
        self._tensors = [
            (i, getattr(torch, library.arguments[i].dtype)) for i in library.inputs
        ]
        self._output_dtypes = [getattr(torch, each.dtype) for each in library.outputs]
        stem = f"{''.join(filter(str.isalnum, library.signature.name))}_{next(_numbers)}"
        stem = stem.encode("ascii", "ignore").decode()
        seeds, varied = len(library.seeded), len(library.varied)
        self._stages = [
            self._register(f"op_{stem}", Stage.FORWARD, 0, len(library.outputs)),
            self._register(f"op_{stem}_backward", Stage.BACKWARD, seeds, varied),
            self._register(f"op_{stem}_second", Stage.SECOND, seeds + varied, varied + seeds),
        ]
        #: The registered operator, as torch.library.opcheck takes it.
        self.op = self._stages[Stage.FORWARD]

    def __call__(self, *arguments: Any) -> Any:
        return self.op(*arguments)

    def save(self, path: str | os.PathLike[str], *, second_order: bool = False) -> None:
        """Writes a .so file that stands in for the source, and needs no compiler."""
        self.library.save(path, second_order=second_order)

    def _register(self, name: str, stage: Stage, more: int, results: int) -> Any:
        parameters = [
            f"{'Tensor' if each.has(Role.INPUT) else _schema_type(each.dtype)} argument{i}"
            for i, each in enumerate(self.library.arguments)
        ] + [f"Tensor derivative{i}" for i in range(more)]
        schema = f"{name}({', '.join(parameters)}) -> ({', '.join(['Tensor'] * results)})"
        _registry.define(schema, tags=[torch.Tag.needs_fixed_stride_order])
        op = getattr(torch.ops.clad_gpu, name).default
        # For any device, so that a wrong one gets our message.
        _registry.impl(name, functools.partial(self._run, stage), "CompositeExplicitAutograd")
        torch.library.register_fake(op, functools.partial(self._run_fake, stage), lib=_registry)
        _registry.impl(name, self._differentiable(stage, op), "Autograd")
        return op

    def _shapes(self, given: Sequence[Any]) -> list[Any]:
        """Checks the tensors among the arguments, and puts their shapes in their places."""
        shapes = list(given[: self._count])
        device = given[self._tensors[0][0]].device
        for i, dtype in self._tensors:
            tensor = given[i]
            if tensor.dtype is not dtype:
                raise TypeError(self._message(i, f"{dtype}, but is {tensor.dtype}"))
            if tensor.device != device or not (tensor.is_cuda or tensor.is_meta):
                raise ValueError(self._message(i, f"on one GPU with the rest, but is on {tensor.device}"))
            if not tensor.is_contiguous():
                raise ValueError(self._message(i, "contiguous; call .contiguous() on it"))
            shapes[i] = tensor.shape
        return shapes

    def _message(self, position: int, wanted: str) -> str:
        name = self.library.arguments[position].name
        return f"{self.library.signature.name}: '{name}' must be {wanted}"

    def _allocate(
        self, stage: Stage, given: Sequence[Any], shapes: Sequence[Any]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """The stage's results, and then any room that it needs for the outputs."""
        device = given[self._tensors[0][0]].device
        outputs = [
            torch.empty(shape, dtype=dtype, device=device)
            for shape, dtype in zip(shapes, self._output_dtypes, strict=True)
        ]
        if stage == Stage.FORWARD:
            return outputs, []
        like = [given[i] for i in self.library.varied]
        if stage == Stage.SECOND:
            like += [outputs[i] for i in self.library.seeded]
        return [torch.empty_like(each) for each in like], outputs

    def _run(self, stage: Stage, *given: Any) -> Any:
        plan = self.library.plan(*self._shapes(given))
        results, room = self._allocate(stage, given, plan.output_shapes)
        tensors = [given[i] for i in self.library.inputs]
        tensors += [each.contiguous() for each in given[self._count :]]
        device = tensors[0].get_device()
        # The public way to ask for the stream takes as long as a launch.
        stream = torch._C._cuda_getCurrentRawStream(device)
        addresses = [each.data_ptr() for each in tensors + results + room]
        self.library.run(stage, plan, addresses, stream, device)
        return results[0] if len(results) == 1 else tuple(results)

    def _run_fake(self, stage: Stage, *given: Any) -> Any:
        _, values = self.library.describe(*self._shapes(given))
        results, _ = self._allocate(stage, given, [values[each.name] for each in self.library.outputs])
        return results[0] if len(results) == 1 else tuple(results)

    def _pull_back(self, stage: Stage, given: list[Any], seeds: Sequence[Any]) -> tuple[Any, ...]:
        """The gradients of a stage's arguments, which the next stage computes."""
        if stage == Stage.SECOND:
            raise RuntimeError(f"{self.library.signature.name} has no third derivatives")
        if stage == Stage.FORWARD:
            seeds = [seeds[i] for i in self.library.seeded]
        found = self._stages[stage + 1](*given, *seeds)
        places = [*self.library.varied, *range(self._count, len(given))]
        gradients: list[Any] = [None] * len(given)
        for place, each in zip(places, found if isinstance(found, tuple) else [found], strict=True):
            gradients[place] = each
        return tuple(gradients)

    def _differentiable(self, stage: Stage, op: Any) -> Callable[..., Any]:
        library = self.library
        unlisted = [i for i in library.inputs if i not in library.varied]

        class Function(torch.autograd.Function):
            @staticmethod
            def forward(ctx: Any, *given: Any) -> Any:
                for i in unlisted:
                    if ctx.needs_input_grad[i]:
                        raise ValueError(self._message(i, "detached, or else named in wrt"))
                ctx.numbers = [None if isinstance(each, torch.Tensor) else each for each in given]
                ctx.save_for_backward(*(each for each in given if isinstance(each, torch.Tensor)))
                with torch._C._AutoDispatchBelowAutograd():
                    return op(*given)

            @staticmethod
            def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
                saved = iter(ctx.saved_tensors)
                given = [next(saved) if each is None else each for each in ctx.numbers]
                return self._pull_back(stage, given, seeds)

        apply: Callable[..., Any] = Function.apply
        return apply


def operator(source: Source, name: str, launch: LaunchFunction, **options: Any) -> Operator:
    """A differentiable operator from a kernel or a host function; see clad_gpu.build."""
    return Operator(build(source, name, launch, **options))
