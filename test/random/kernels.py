"""The source of one random kernel, with what Inputs/kernels.h needs to run it."""

import random
import re

from launch import Element, Mapping, Shape, draw_launch, element_of
from scope import Access, Common, Integer, Level, Mode, Scope
from statements import SUMS, Statements
from writer import Writer


def write_helper(code: Statements, name: str) -> None:
    scope = Scope(Level.THREAD, depth=1, reals=["a", "place"], in_helper=True)
    scope.integers = [Integer("2", 3, Level.BLOCK), Integer("k", 16, Level.THREAD)]
    hint = code.rng.choice(["", "", "__noinline__ "])
    parameters = "const element *x, const element *y, real w, const int *index"
    with code.braces(f"__device__ {hint}real {name}(real a, real &place, int k, {parameters})"):
        code.budget = 3
        code.body(scope)
        code.emit(f"return {code.make.tame(scope)};")
    code.helpers.append(name)


def write_coordinates(code: Statements) -> Scope:
    launch, axes = code.launch, "xyz"[: code.launch.dimensions]

    def linear(coordinate: str, extent: str) -> str:
        text = coordinate.format(axes[-1])
        for axis in reversed(axes[:-1]):
            text = f"({text}) * {extent.format(axis)} + {coordinate.format(axis)}"
        return text

    size = " * ".join(f"blockDim.{axis}" for axis in axes)
    code.emit(f"int size = {code.rng.choice([size, size, launch.block_size])};")
    code.emit(f"int threads = size * {' * '.join(f'gridDim.{axis}' for axis in axes)};")
    code.emit(f"int t = {linear('threadIdx.{}', 'blockDim.{}')};")
    code.emit(f"int b = {linear('blockIdx.{}', 'gridDim.{}')};")
    code.emit("int g = b * size + t, warp = t / 32, lanes = min(32, size - 32 * warp);")
    scope = Scope(Level.BLOCK)
    scope.integers = [
        Integer("m", 5, Level.BLOCK),
        Integer("b", launch.blocks, Level.BLOCK),
        Integer("warp", (launch.block_size + 31) // 32, Level.WARP),
        Integer("g", launch.blocks * launch.block_size, Level.THREAD),
    ]
    for axis, blocks, threads in zip(axes, launch.grid, launch.block, strict=False):
        code.emit(f"int g{axis} = blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis};")
        scope.integers.append(Integer(f"g{axis}", blocks * threads, Level.THREAD))
    scope.integers.append(Integer("t", launch.block_size, Level.THREAD))
    if launch.mapping in (Mapping.RETURN, Mapping.GUARD):
        code.emit(f"int i = {linear('g{}', 'n{}')};")
        code.emit(f"bool inside = {' && '.join(f'g{axis} < n{axis}' for axis in axes)};")
    return scope


def write_common_arrays(code: Statements, scope: Scope) -> int:
    """Declares and fills some, and returns how many elements of dynamic shared memory they take."""
    size, dynamic = code.launch.block_size, 0
    kinds = ["static", "static", "rows", "struct", "dynamic", "dynamic", "board"]
    for kind in code.rng.sample(kinds, code.rng.randint(1, 2)):
        name = code.fresh("s")
        pattern = name + "[{0}]"
        if kind == "static":
            code.emit(f"__shared__ element {name}[{size}];")
        elif kind == "rows":
            code.emit(f"__shared__ element {name}[{size // 4 + 1}][5];")
            pattern = name + "[({0}) / 4][({0}) % 4]"
        elif kind == "struct":
            code.emit(f"__shared__ Point {name}[{size}];")
            pattern += ".at[1]"
        elif kind == "dynamic":
            code.emit(f"element *{name} = (element *)pool + {dynamic} * size;")
            dynamic += 1
        else:
            code.emit(f"element *{name} = board + b * size;")
        # adjoint_only may refuse atomics on global memory that is read again.
        array = Common(pattern, kind != "board" and code.rng.random() < 0.4, kind != "struct")
        if kind != "board":
            value = code.make.tame(scope, 1)
            value = code.make.element(value) if array.holds_elements else value
            code.emit(f"{pattern.format('t')} = {value};")
        scope.modes[array] = Mode(Access.OWN)
    return dynamic * size


def write_work(code: Statements, scope: Scope) -> None:
    """Random statements, and then a store that makes each variable matter."""
    modes = dict(scope.modes)
    code.budget = code.rng.randint(3, 12)
    if scope.modes and code.rng.random() < 0.6:
        code.barrier(scope)
    while code.budget > 0:
        code.statement(scope)
    if any(mode.access == Access.ATOMIC for mode in scope.modes.values()):
        code.emit("__syncthreads();")
        scope.modes = dict.fromkeys(scope.modes, Mode(Access.READ))

    terms = scope.reals + [p.format(code.make.integer(scope, n).text) for p, n in scope.arrays]
    terms += [code.make.common_real(scope, array) for array in scope.modes]
    total = " + ".join(f"{code.make.constant().text} * {term}" for term in terms)
    if scope.owns:
        operator = code.rng.choice(["=", "+="])
        code.emit(code.make.write(code.make.own_cell(scope, "out"), operator, total))
    elif code.rng.random() < 0.7:
        with code.element(scope) as inner:
            code.emit(code.make.write(code.make.own_cell(inner, "out"), "+=", total))
    else:
        code.emit(f"atomicAdd(sum, 0.125 * ({total}));")
    if scope.depth and scope.modes != modes:
        code.emit("__syncthreads();")


def write_stencil(code: Statements) -> None:
    """A kernel that is nothing but a stencil, so that its gradient can gather."""
    code.emit("if (!inside)")
    code.emit("  return;")
    axes = "xyz"[: code.launch.dimensions]
    edge = code.rng.choice(["min(max({0}, 0), {1} - 1)", "({0} + 2 * {1}) % {1}"])
    code.emit("real r = 0;")
    for _ in range(code.rng.randint(2, 6)):
        at = "0"
        for axis in reversed(axes):
            place = f"g{axis} + {code.rng.choice([0, 0, 1, -1, 2])}"
            at = f"({at}) * n{axis} + " + edge.format(place, f"n{axis}")
        weight = code.rng.choice(["w", "0.3", code.make.read("x[i]")])
        code.emit(f"r += {weight} * {code.make.read(f'x[{at}]')};")
    code.emit(code.make.write("out[i]", code.rng.choice(["=", "+="]), "r"))


def write_body(code: Statements) -> int:
    scope = write_coordinates(code)
    if code.launch.mapping == Mapping.RETURN and code.rng.random() < 0.4:
        write_stencil(code)
        return 0
    shared = write_common_arrays(code, scope) if code.cooperates else 0
    if code.rng.random() < 0.15:
        value = f"w * square({code.make.read('x[b]')})"
        code.emit(f"sum[{SUMS} + b] = {value}; // The whole block stores one value.")
    if code.launch.mapping == Mapping.RETURN:
        code.emit("if (!inside)")
        code.emit("  return;")
        scope.owns = True
        scope.integers.append(Integer("i", code.launch.elements, Level.THREAD))
    for _ in range(code.rng.randint(1, 3)):
        name = code.fresh("r")
        code.emit(f"real {name} = {code.make.tame(scope, 1)};")
        scope.reals.append(name)
    if code.launch.mapping != Mapping.TILES:
        write_work(code, scope)
        return shared
    with code.braces("for (int first = b * size; first < n; first += threads)"):
        code.emit("int i = first + t;")
        code.emit("bool inside = i < n;")
        write_work(code, scope.nested(Level.BLOCK))
    return shared


def plan_of(code: Statements, seed: int, shared: int) -> str:
    def shape(extents: Shape) -> str:
        return "{{{}, {}, {}}}".format(*extents)

    launch = code.launch
    plan = [seed, shape(launch.grid), shape(launch.block), shape(launch.domain), shared]
    plan += [launch.trips, code.make.cells, launch.y_offset, f"'{launch.v_buffer}'"]
    plan += [f"Encoding::{launch.element.encoding}", launch.element.lanes]
    return f"{{{', '.join(map(str, plan))}}}"


def write_instance(text: Writer, code: Statements, element: Element, requests: list[str]) -> None:
    text.emit(f"using element = {element.name};", f"using real = {element.real};")
    text.emit("using Point = PointOf<real>;")
    for line in code.lines:
        text.emit(re.sub(r"(\d\.\d+)", r"\1f", line) if element.is_narrow else line)
    with text.braces("int added[] =", "};"):
        text.emit(*(request + "," for request in requests))


def kernel_source(seed: int, form: str) -> str:
    rng, element = random.Random(seed), element_of(seed)
    launch = draw_launch(rng, element)
    code = Statements(rng, launch, cooperates=rng.random() < 0.6)
    for number in range(rng.choice([0, 0, 1, 1, 2])):
        write_helper(code, f"helper{number}")
    with code.braces(f"__global__ void kernel{seed}(PARAMETERS)"):
        shared = write_body(code)

    arguments = f'kernel{seed}, "{", ".join(launch.selected)}"'
    adjoints = ", ".join(f"TYPED(d).{name}" for name in launch.selected)

    def gradient(name: str, adjoint_only: int, is_narrow: bool) -> str:
        request = f"clad::gradient{'<clad::opts::adjoint_only>' * adjoint_only}({arguments})"
        flags = f"{adjoint_only}, {int(is_narrow)}"
        return f'addGradient({seed}, "{name}", {flags}, GRADIENT({request}, {adjoints}))'

    # The plain form is the reference, for which one mode is enough.
    modes = {"primal": [], "plain": [seed % 2], "tuned": [0, 1]}[form]
    requests = [gradient(form, adjoint_only, element.is_narrow) for adjoint_only in modes]
    if form == "tuned":
        request = f"clad::jacobian_vector_product({arguments})"
        requests.append(f"addTangent({seed}, GRADIENT({request}, {adjoints}))")
    if form == "tuned" and seed % 4 == 0 and not element.is_narrow:
        requests.append(f"addHessian({seed}, HESSIAN(kernel{seed}))")

    # Finite differences need doubles, so they are taken of a narrow kernel's twin.
    text, primal = Writer(), [f"addKernel((void *){arguments}, {plan_of(code, seed, shared)})"]
    if element.is_narrow and form != "tuned":
        primal += [gradient("the twin", 0, False)] * (form == "plain")
        with text.braces(f"namespace twin{seed}"):
            write_instance(text, code, element.twin, primal)
    with text.braces(f"namespace seed{seed}"):
        write_instance(text, code, element, ([] if element.is_narrow else primal) + requests)
    return "\n".join(text.lines) + "\n"
