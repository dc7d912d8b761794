"""The source of one random host program, with what Inputs/programs.h needs to run it."""

import random
import re

from program_kernels import MAX_ELEMENTS
from program_memory import PARAMETERS, draw_caller
from program_statements import HostStatements
from writer import Writer

# What a function sets up if it uses it: the name, its declaration, and its release.
RESOURCES = [
    ("host", "std::vector<double> host(n);", ""),
    ("pinned", "double *pinned; cudaMallocHost(&pinned, bytes);", "cudaFreeHost(pinned);"),
    ("event", "cudaEvent_t event; cudaEventCreate(&event);", "cudaEventDestroy(event);"),
    ("stream", "cudaStream_t stream = make_stream();", "cudaStreamDestroy(stream);"),
    ("side", "cudaStream_t side = make_stream();", "cudaStreamDestroy(side);"),
]


def write_body(code: HostStatements) -> None:
    rng, caller = code.rng, code.caller
    names: list[str] = [name for name in ("c", "y", "x", "u") if name in caller.passes]
    names += ["pair.p", "pair.q"] * ("pair" in caller.passes)
    code.fields = [caller.field(name) for name in names]
    if {"u", "y"} <= set(names) - set(caller.overlap or ()):
        code.swaps.append("std::swap(u, y);")
    allocations = [code.allocate(rng.choice([1, 2, 2, 3]))]
    # Any statement finds a target that is apart from its source.
    while sum(len(allocation.fields) for allocation in allocations) < 2:
        allocations.append(code.allocate(rng.randint(1, 2)))
    if "work" in caller.passes:
        code.define(caller.field("work"))
    if rng.random() < 0.25:
        code.symbol = code.device.fresh("weights")
        code.device.emit(f"{rng.choice(['__constant__', '__device__'])} double {code.symbol}[2];")
        code.device.symbols.append(f"{code.symbol}[{rng.choice(['0', '1', 'i % 2'])}]")
        code.set_symbol()

    code.statements(rng.randint(0, 2))
    if rng.random() < 0.8:
        code.time_loop()
    else:
        code.statements(2, launches_only=True)
    if "table" in caller.passes and not any("(table," in line for line in code.lines):
        code.callers_table()
    code.statements(rng.randint(0, 2))
    if "y" in caller.passes and code.fields[-1].text != "y":
        code.copy(caller.field("y"), code.source([caller.field("y")]), whole=True)
    code.read_back()
    code.wait()
    for allocation in allocations:
        code.release(allocation)


def write_function(text: Writer, code: HostStatements) -> None:
    parameters = ", ".join(PARAMETERS[name] for name in code.caller.passes)
    used = [r for r in RESOURCES if re.search(rf"\b{r[0]}\b", "\n".join(code.lines))]
    with text.braces(f"double program({parameters}, int n, int steps, int receiver)"):
        text.emit("size_t bytes = n * sizeof(double);", "double misfit = 0, gain = 0.8;")
        text.emit(*(declaration for _, declaration, _ in used), *code.lines)
        text.emit(*(release for _, _, release in used if release), "return misfit;")


def write_registration(text: Writer, code: HostStatements, seed: int, form: str) -> None:
    rng, caller = code.rng, code.caller
    n = 4 * rng.randint(4, MAX_ELEMENTS // 4)
    first, second = caller.overlap or ("", "")
    plan = [seed, n, rng.choice([2, 3, 5, 8, 13]), rng.randrange(n)]
    plan += [int(caller.host_may_touch), int(code.has_table), caller.offset]
    spec = ", ".join(caller.listed)
    arguments = ", ".join(f"a.{name}" for name in [*caller.passes, "n", "steps", "receiver"])
    adjoints = ", ".join(f"{'&' * by_value(name)}d.{name}" for name in caller.listed)
    with text.braces("int added[] =", "};"):
        texts = f'"{spec}", "{first}", "{second}"'
        text.emit(f"addProgram({{{', '.join(map(str, plan))}, {texts}}},")
        text.emit(f"  [](Arguments &a) {{ return program({arguments}); }}),")
        # Each form has one of the two modes, since each derivative takes time to compile.
        restores = seed % 2 == (form == "plain")
        requests = [("AdjointOnly", "gradient<clad::opts::adjoint_only>")] * restores
        requests += [("Gradient", "gradient")] * (not restores)
        if form == "tuned":
            requests.append(("Tangent", "jacobian_vector_product"))
        for mode, request in requests if form != "primal" else []:
            text.emit(f'addDerivative({seed}, "{form}", Mode::{mode},')
            text.emit(f'  EVALUATE(clad::{request}(program, "{spec}"), {arguments}, {adjoints})),')


def by_value(name: str) -> bool:
    """Whether the adjoint of this parameter is passed by its address."""
    return "*" not in PARAMETERS[name]


def program_source(seed: int, form: str) -> str:
    rng = random.Random(seed)
    caller = draw_caller(rng)
    code, text = HostStatements(rng, caller), Writer()
    write_body(code)
    text.emit(f"namespace seed{seed} {{", *code.device.lines)
    write_function(text, code)
    write_registration(text, code, seed, form)
    return "\n".join([*text.lines, "}\n"])
