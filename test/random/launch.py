"""What is drawn once for each kernel: its launch, its arguments and its features."""

import math
import random
from dataclasses import dataclass
from enum import Enum, auto

Shape = tuple[int, int, int]

# In the order of the kernel's parameters. Inputs/kernels.h says what each is for.
REALS = ["x", "y", "u", "v", "out", "board", "sum", "w"]

BLOCKS: list[list[Shape]] = [
    [(32, 1, 1), (64, 1, 1), (96, 1, 1), (128, 1, 1), (7, 1, 1), (45, 1, 1), (70, 1, 1)],
    [
        (8, 4, 1),
        (16, 4, 1),
        (32, 2, 1),
        (32, 4, 1),
        (5, 3, 1),
        (6, 7, 1),
        (1, 33, 1),
        (8, 8, 1),
        (9, 10, 1),
    ],
    [(4, 4, 2), (8, 2, 4), (3, 3, 3), (5, 2, 4)],
]
GRIDS: list[list[Shape]] = [
    [(1, 1, 1), (2, 1, 1), (3, 1, 1)],
    [(2, 1, 1), (1, 2, 1), (2, 2, 1)],
    [(1, 1, 2), (2, 1, 2), (1, 2, 2)],
]


class Mapping(Enum):
    """How the threads come by the elements `i` that they own."""

    RETURN = auto()  # One each; those outside the domain return.
    GUARD = auto()  # One each; those outside the domain skip their accesses.
    STRIDE = auto()  # In grid-stride loops.
    TILES = auto()  # In a loop that the whole block runs together.


@dataclass(frozen=True)
class Element:
    """What the buffers hold."""

    name: str
    # Of each lane, as Inputs/kernels.h calls it.
    encoding: str
    lanes: int

    @property
    def is_narrow(self) -> bool:
        return self.encoding != "Double"

    @property
    def real(self) -> str:
        """What the kernel computes with."""
        return "float" if self.is_narrow else "double"

    @property
    def twin(self) -> "Element":
        return Element({1: "double", 2: "double2", 4: "Double4"}[self.lanes], "Double", self.lanes)


DOUBLE = Element("double", "Double", 1)
OTHER_ELEMENTS = [
    Element("float", "Float", 1),
    Element("__half", "Half", 1),
    Element("float4", "Float", 4),
    Element("__nv_bfloat162", "Bfloat", 2),
    Element("double2", "Double", 2),
    Element("__half2", "Half", 2),
    Element("float2", "Float", 2),
    Element("__nv_bfloat16", "Bfloat", 1),
]


def element_of(seed: int) -> Element:
    return OTHER_ELEMENTS[seed // 3 % len(OTHER_ELEMENTS)] if seed % 3 == 2 else DOUBLE


@dataclass(frozen=True)
class Launch:
    element: Element
    dimensions: int
    grid: Shape
    block: Shape
    domain: Shape
    mapping: Mapping
    # The parameter `m`, a bound for loops that the compiler cannot know.
    trips: int
    selected: list[str]
    # y is x + y_offset, unless that is negative. v is the buffer of this name.
    y_offset: int
    v_buffer: str

    @property
    def block_size(self) -> int:
        return math.prod(self.block)

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def elements(self) -> int:
        return math.prod(self.domain)


def draw_launch(rng: random.Random, element: Element) -> Launch:
    dimensions = rng.choice([1, 1, 1, 2, 2, 3])
    grid, block = rng.choice(GRIDS[dimensions - 1]), rng.choice(BLOCKS[dimensions - 1])
    mapping = rng.choice(list(Mapping))
    if mapping in (Mapping.STRIDE, Mapping.TILES):
        threads = math.prod(grid) * math.prod(block)
        domain = (rng.randint(threads // 2 + 1, 3 * threads), 1, 1)
    else:
        nx, ny, nz = (g * b - rng.randint(0, b // 2) for g, b in zip(grid, block, strict=True))
        domain = (nx, ny, nz)

    y_offset = rng.choice([-1, -1, -1, 0, 1, 5])
    v_buffer = rng.choice(["v", "v", "u", "x"])
    # Arguments that alias must all have adjoints. Without one, u and board are scratch buffers.
    needed = {"out", "sum", "x"} | ({"y"} if y_offset >= 0 else set())
    needed |= {"v", v_buffer} if v_buffer != "v" else set()
    selected = [name for name in REALS if name in needed or rng.random() < 0.8]
    trips = rng.randint(1, 4)
    return Launch(
        element, dimensions, grid, block, domain, mapping, trips, selected, y_offset, v_buffer
    )
