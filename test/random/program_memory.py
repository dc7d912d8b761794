"""The buffers of a random host program: what its caller passes, and what it allocates."""

import random
from dataclasses import dataclass

from program_kernels import MAX_ELEMENTS
from writer import Writer

# In the order of the function's parameters. Inputs/programs.h says what each is for.
PARAMETERS = {
    "x": "const double *x",
    "c": "const double *c",
    "u": "double *u",
    "y": "double *y",
    "pair": "const Pair &pair",
    "work": "double *work",
    "table": "double *const *table",
    "initial": "const std::vector<double> &initial",
    "trace": "double *trace",
    "k": "double k",
}


@dataclass(frozen=True)
class Field:
    """A pointer to n doubles that kernels can reach."""

    text: str
    # Device memory, as opposed to that of the host or of a kind that is chosen at run time.
    on_device: bool = False
    host_may_touch: bool = False
    writable: bool = True


@dataclass(frozen=True)
class Caller:
    passes: list[str]
    listed: list[str]
    host_may_touch: bool
    # Two tensors. In some runs the second starts `offset` elements into the first.
    overlap: tuple[str, str] | None
    offset: int

    def field(self, name: str) -> Field:
        return Field(name, host_may_touch=self.host_may_touch, writable=name not in ("x", "c"))

    def may_overlap(self, a: Field, b: Field) -> bool:
        return a == b or {a.text, b.text} == set(self.overlap or ())


def draw_caller(rng: random.Random) -> Caller:
    chances = {"x": 0.6, "c": 0.4, "u": 0.5, "y": 0.5, "pair": 0.15, "work": 0.3, "table": 0.12}
    chances |= {"initial": 0.5, "trace": 0.3, "k": 1}
    passes = {name for name in PARAMETERS if rng.random() < chances[name]}
    source = rng.choice(["x", "u", "initial"])
    passes.add(source)
    chances |= {"x": 0.9, "c": 0.5, "u": 0.8, "y": 1, "pair": 1, "work": 0, "table": 0}
    chances |= {"initial": 0.9, "trace": 1, "k": 0.7, source: 1}
    listed = [name for name in PARAMETERS if name in passes and rng.random() < chances[name]]

    # If only one of two names is listed, it is unclear whether what is read first under the other
    # is a constant. Nothing is read from `work` or through `table` before it is written.
    names = [name for name in ("x", "c", "u", "y", "work", "table") if name in passes]
    pairs = [
        (a, b)
        for a in names
        for b in names
        if a != b and ((a in listed) == (b in listed) or {"work", "table"} & {a, b})
    ]
    overlap = rng.choice(pairs) if pairs and rng.random() < 0.4 else None
    ordered = [name for name in PARAMETERS if name in passes]
    host_may_touch, offset = rng.random() < 0.3, rng.choice([0, 0, 1, 5])
    # A row that starts in a listed tensor must end there too, as it has that tensor's adjoint.
    if overlap and "table" in overlap and set(overlap) & set(listed):
        offset = 0
    return Caller(ordered, listed, host_may_touch, overlap, offset)


@dataclass(frozen=True)
class Allocation:
    fields: list[Field]
    # Statements that free it, once the device is idle.
    release: list[str]
    # A statement that makes the fields trade places.
    swap: str = ""


def allocate_pointers(code: Writer, rng: random.Random, count: int, stream: str) -> Allocation:
    device, managed, host = (True, False), (True, True), (False, True)
    allocate, free, (on_device, host_may_touch) = rng.choice(
        [
            ("cudaMalloc(&{0}, bytes);", "cudaFree({0});", device),
            ("cudaMalloc((void **)&{0}, bytes);", "cudaFree({0});", device),
            ("cudaMallocManaged(&{0}, bytes);", "cudaFree({0});", managed),
            ("cudaMallocManaged(&{0}, bytes);", "cudaFree({0});", managed),
            ("cudaMallocHost(&{0}, bytes);", "cudaFreeHost({0});", host),
            ("cudaMallocAsync(&{0}, bytes, {1});", "cudaFreeAsync({0}, {1});", device),
        ]
    )
    names = [code.fresh("f") for _ in range(count)]
    for name in names:
        code.emit(f"double *{name};", allocate.format(name, stream))
    swaps = [f"std::swap({names[0]}, {names[-1]});"]
    moves = " ".join(f"{a} = {b};" for a, b in zip(names, [*names[1:], "old"], strict=True))
    swaps.append(f"{{ double *old = {names[0]}; {moves} }}")
    return Allocation(
        [Field(name, on_device, host_may_touch) for name in names],
        [free.format(name, stream) for name in names],
        rng.choice(swaps) if count > 1 else "",
    )


def allocate_mapped(code: Writer) -> Allocation:
    name = code.fresh("f")
    code.emit(f"double *{name}_host, *{name};")
    code.emit(f"cudaHostAlloc(&{name}_host, bytes, cudaHostAllocMapped);")
    code.emit(f"cudaHostGetDevicePointer(&{name}, {name}_host, 0);")
    return Allocation([Field(name)], [f"cudaFreeHost({name}_host);"])


def allocate_pool(code: Writer, rng: random.Random, count: int) -> Allocation:
    pool, gap = code.fresh("pool"), rng.choice([0, 0, 3])
    names = [code.fresh("f") for _ in range(count)]
    swap = f"std::swap({names[0]}, {names[-1]});" if count > 1 else ""
    if rng.random() < 0.4:
        code.emit(f"Arena {pool}({count} * (bytes + 256));")
        code.emit(*(f"double *{name} = {pool}.take<double>(n);" for name in names))
        return Allocation([Field(name, True) for name in names], [], swap)
    managed = rng.random() < 0.3
    code.emit(f"double *{pool};")
    code.emit(f"cudaMalloc{'Managed' * managed}(&{pool}, {count} * (n + {gap}) * sizeof(double));")
    code.emit(*(f"double *{name} = {pool} + {j} * (n + {gap});" for j, name in enumerate(names)))
    return Allocation([Field(name, True, managed) for name in names], [f"cudaFree({pool});"], swap)


def allocate_owners(code: Writer, rng: random.Random, count: int) -> Allocation:
    kind = rng.choices(["class", "unique", "pointers", "objects"], [4, 1, 2, 1])[0]
    names, release = [code.fresh("owner") for _ in range(count)], []
    if kind == "class":
        code.emit(*(f"DeviceArray {name}(n);" for name in names))
        access, swap = "{}.data()", "{}.swap({});"
    elif kind == "unique":
        code.emit(*(f"std::unique_ptr<double, Free> {name}(allocate(n));" for name in names))
        access, swap = "{}.get()", "{}.swap({});"
    else:
        levels = code.fresh("levels")
        names = [f"{levels}[{j}]" for j in range(count)]
        if kind == "pointers":
            code.emit(f"std::vector<double *> {levels}({count});")
            code.emit(f"for (double *&level : {levels})", "  cudaMalloc(&level, bytes);")
            access, swap = "{}", "std::swap({}, {});"
            release = [f"for (double *level : {levels})", "  cudaFree(level);"]
        else:
            code.emit(f"std::vector<DeviceArray> {levels};")
            code.emit(f"for (int j = 0; j < {count}; ++j)", f"  {levels}.emplace_back(n);")
            access, swap = "{}.data()", "{}.swap({});"
    fields = [Field(access.format(name), True) for name in names]
    return Allocation(fields, release, swap.format(names[0], names[-1]) if count > 1 else "")


def allocate_variable(code: Writer, rng: random.Random, declarations: Writer) -> Allocation:
    variable = declarations.fresh("variable")
    if rng.random() < 0.5:
        declarations.emit(f"__managed__ double {variable}[{MAX_ELEMENTS}];")
        return Allocation([Field(variable, True, True)], [])
    name = code.fresh("f")
    declarations.emit(f"__device__ double {variable}[{MAX_ELEMENTS}];")
    code.emit(f"double *{name};", f"cudaGetSymbolAddress((void **)&{name}, {variable});")
    return Allocation([Field(name, True)], [])


def allocate(
    code: Writer, rng: random.Random, declarations: Writer, count: int, stream: str
) -> Allocation:
    """At most `count` fields, with undefined contents."""
    kind = rng.choices(["pointers", "pool", "owners", "mapped", "variable"], [10, 3, 4, 1, 1])[0]
    if kind == "pointers":
        return allocate_pointers(code, rng, count, stream)
    if kind == "pool":
        return allocate_pool(code, rng, count)
    if kind == "owners":
        return allocate_owners(code, rng, count)
    if kind == "mapped":
        return allocate_mapped(code)
    return allocate_variable(code, rng, declarations)
