"""Differentiable PyTorch operators."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._build import Source, build
from ._library import LaunchFunction, Library, Plan, Stage
from ._signature import REALS, Role

FORWARD, BACKWARD, SECOND = Stage

_registry = torch.library.Library("clad_gpu", "FRAGMENT")
_numbers = itertools.count()
_PLAIN = {torch.Tensor, torch.nn.Parameter, int, float, bool}


def _schema_type(dtype: str) -> str:
    return "float" if dtype in REALS else "bool" if dtype == "bool" else "SymInt"


def _is_eager(values: Sequence[Any]) -> bool:
    """Whether nothing traces the call, so that it can skip the dispatcher."""
    return (
        not torch.compiler.is_compiling()
        and not torch._C._len_torch_dispatch_stack()
        and _PLAIN.issuperset(map(type, values))
    )


def _one_or_all(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


class Operator:
    """Call it with the arguments of its launch function. It returns the outputs.

    Each stage is an operator of PyTorch's. It takes those arguments, and then the seeds and
    directions that clad/Operator/Call.cuh lists for it.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self._count = len(library.arguments)
        self._inputs = [(i, getattr(torch, library.arguments[i].dtype)) for i in library.inputs]
        self._varied = [library.inputs.index(i) for i in library.varied]
        self._output_dtypes = [getattr(torch, each.dtype) for each in library.outputs]
        word = "".join(filter(str.isalnum, library.signature.name)).encode("ascii", "ignore")
        stem = f"op_{word.decode()}_{next(_numbers)}"
        seeds, varied = len(library.seeded), len(library.varied)
        self._stages = [
            self._register(stem, FORWARD, 0, len(library.outputs)),
            self._register(f"{stem}_backward", BACKWARD, seeds, varied),
            self._register(f"{stem}_second", SECOND, seeds + varied, varied + seeds),
        ]
        self._eager = self._differentiable(FORWARD, 0, None)
        #: The registered operator, as torch.library.opcheck takes it.
        self.op = self._stages[FORWARD]

    def __call__(self, *arguments: Any) -> Any:
        if _is_eager(arguments) and len(arguments) == self._count:
            return self._eager(*arguments)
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
        _registry.impl(name, self._differentiable(stage, more, op), "Autograd")
        return op

    def _split(self, given: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """Checks the inputs. Returns the arguments with shapes in their places, and the inputs."""
        shapes, inputs = list(given[: self._count]), []
        for i, dtype in self._inputs:
            tensor = given[i]
            inputs.append(tensor)
            if getattr(tensor, "dtype", None) is not dtype:
                found = getattr(tensor, "dtype", type(tensor))
                raise TypeError(self._message(i, f"{dtype}, but is {found}"))
            if (
                not (tensor.is_cuda or tensor.is_meta)
                or tensor.get_device() != inputs[0].get_device()
            ):
                raise ValueError(
                    self._message(i, f"on one GPU with the rest, but is on {tensor.device}")
                )
            if not tensor.is_contiguous():
                raise ValueError(self._message(i, "contiguous; call .contiguous() on it"))
            shapes[i] = tensor.shape
        return shapes, inputs

    def _message(self, position: int, wanted: str) -> str:
        name = self.library.arguments[position].name
        return f"{self.library.signature.name}: '{name}' must be {wanted}"

    def _allocate(self, stage: Stage, inputs: Sequence[Any], shapes: Sequence[Any]) -> list[Any]:
        """The stage's derivatives, and then the outputs or room for them."""
        first, made = inputs[0], []
        if stage is not FORWARD:
            made += [torch.empty_like(inputs[i]) for i in self._varied]
        if stage is SECOND:
            made += [
                first.new_empty(shapes[i], dtype=self._output_dtypes[i])
                for i in self.library.seeded
            ]
        for i, dtype in enumerate(self._output_dtypes):
            # PyTorch copies a shape in half the time that it takes to read one.
            is_alike = (
                type(first) is torch.Tensor and dtype is first.dtype and shapes[i] == first.shape
            )
            made.append(
                torch.empty_like(first) if is_alike else first.new_empty(shapes[i], dtype=dtype)
            )
        return made

    def _results(self, stage: Stage, made: list[Any]) -> list[Any]:
        return made if stage is FORWARD else made[: -len(self._output_dtypes)]

    def _launch(
        self, stage: Stage, plan: Plan, inputs: Sequence[Any], derivatives: Sequence[Any]
    ) -> list[Any]:
        made = self._allocate(stage, inputs, plan.output_shapes)
        tensors = [*inputs, *map(torch.Tensor.contiguous, derivatives), *made]
        if (device := made[0].get_device()) >= 0:
            # The public way to ask for the stream takes as long as a launch.
            stream = torch._C._cuda_getCurrentRawStream(device)
            self.library.run(stage, plan, list(map(torch.Tensor.data_ptr, tensors)), stream, device)
        return self._results(stage, made)

    def _run(self, stage: Stage, *given: Any) -> Any:
        shapes, inputs = self._split(given)
        return _one_or_all(
            self._launch(stage, self.library.plan(*shapes), inputs, given[self._count :])
        )

    def _run_fake(self, stage: Stage, *given: Any) -> Any:
        shapes, inputs = self._split(given)
        _, values = self.library.describe(*shapes)
        made = self._allocate(stage, inputs, [values[each.name] for each in self.library.outputs])
        return _one_or_all(self._results(stage, made))

    def _differentiable(self, stage: Stage, more: int, op: Any) -> Callable[..., Any]:
        """The next stage gives the gradients of this one. Without `op`, it is for eager calls."""
        library, count = self.library, self._count
        unlisted = [i for i in library.inputs if i not in library.varied]
        derivatives = range(count, count + more)
        saved_places, varied_places = (
            [*library.inputs, *derivatives],
            [*library.varied, *derivatives],
        )

        class Function(torch.autograd.Function):
            @staticmethod
            def forward(ctx: Any, *given: Any) -> Any:
                for i in unlisted:
                    if ctx.needs_input_grad[i]:
                        raise ValueError(self._message(i, "detached, or else named in wrt"))
                ctx.shapes, inputs = self._split(given)
                ctx.save_for_backward(*inputs, *given[count:])
                if op is None:
                    ctx.plan = library.plan(*ctx.shapes)
                    return _one_or_all(self._launch(stage, ctx.plan, inputs, ()))
                with torch._C._AutoDispatchBelowAutograd():
                    return op(*given)

            @staticmethod
            def backward(ctx: Any, *given: Any) -> tuple[Any, ...]:
                if stage is SECOND:
                    raise RuntimeError(f"{library.signature.name} has no third derivatives")
                seeds = [given[i] for i in library.seeded] if stage is FORWARD else given
                if op is None and not torch.is_grad_enabled() and _is_eager(seeds):
                    # A hook may have saved them in another layout.
                    inputs = list(map(torch.Tensor.contiguous, ctx.saved_tensors))
                    found = self._launch(BACKWARD, ctx.plan, inputs, seeds)
                else:
                    arguments = [*ctx.shapes, *derivatives]
                    for place, tensor in zip(saved_places, ctx.saved_tensors, strict=True):
                        arguments[place] = tensor
                    results = self._stages[stage + 1](*arguments, *seeds)
                    found = list(results) if isinstance(results, tuple) else [results]
                gradients = [None] * (count + more)
                for i, place in enumerate(varied_places):
                    gradients[place] = found[i]
                return tuple(gradients)

        apply: Callable[..., Any] = Function.apply
        return apply


def operator(source: Source, name: str, launch: LaunchFunction, **options: Any) -> Operator:
    """A differentiable operator from a kernel or a host function; see clad_gpu.build."""
    return Operator(build(source, name, launch, **options))
