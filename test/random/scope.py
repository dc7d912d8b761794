"""What a statement may use at some point of a kernel.

Kernels are free of races by construction. A thread writes only the global cells of its own
element. Memory that a block shares has a mode at each point, which all threads agree on, and no
two accesses that one mode allows conflict. Modes change only at barriers.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto


class Level(IntEnum):
    """The largest group of threads that agree on a value, or that reach a point together."""

    BLOCK = 0
    WARP = 1
    THREAD = 2


@dataclass(frozen=True)
class Integer:
    """An expression whose value is in [0, limit)."""

    text: str
    limit: int
    level: Level


class Access(Enum):
    OWN = auto()  # Each thread reads and writes one cell.
    READ = auto()  # Any thread reads any cell.
    WARP = auto()  # Any lane reads the cells of its warp.
    ATOMIC = auto()  # Any thread adds to any cell.


@dataclass(frozen=True)
class Mode:
    access: Access
    # With OWN, the thread's cell.
    cell: str = "t"


@dataclass(frozen=True)
class Common:
    """An array with a cell for each thread of the block."""

    # Becomes the cell when it is formatted with an index.
    pattern: str
    # An array that is added to, and so has no bound.
    accumulates: bool
    # Whether it holds the elements of the buffers, rather than reals.
    holds_elements: bool = False


Modes = dict[Common, Mode]


@dataclass
class Scope:
    level: Level
    depth: int = 0
    # Real variables, references and pointers, all within the bound.
    reals: list[str] = field(default_factory=list)
    # Patterns of local arrays of two or four cells, with their lengths.
    arrays: list[tuple[str, int]] = field(default_factory=list)
    structs: list[str] = field(default_factory=list)
    integers: list[Integer] = field(default_factory=list)
    # Those of the integers that may be assigned to.
    counters: list[Integer] = field(default_factory=list)
    modes: Modes = field(default_factory=dict)
    # Whether `i` is an element that this thread owns.
    owns: bool = False
    in_helper: bool = False
    # Of the innermost loop: who must leave it together, and the modes at its ends.
    loop: tuple[Level, Modes] | None = None

    def nested(self, level: Level) -> "Scope":
        return replace(
            self,
            level=max(self.level, level),
            depth=self.depth + 1,
            reals=list(self.reals),
            arrays=list(self.arrays),
            structs=list(self.structs),
            integers=list(self.integers),
            counters=list(self.counters),
            modes=dict(self.modes),
        )
