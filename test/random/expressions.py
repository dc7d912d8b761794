"""Random expressions. Each knows a bound, so that indices fit and values stay tame.

A kernel of narrow reals branches only on its inputs, since rounding could otherwise send it
another way than its twin in double.
"""

import random
from dataclasses import dataclass

from launch import DOUBLE, Launch
from scope import Access, Common, Integer, Level, Scope

# No variable, and no cell but those that accumulate, is larger.
BOUND = 2.0
# The most cells that a read-only buffer gets.
MAX_CELLS = 1024
# The cells of u, v and out that an element may have.
ROW = 3


@dataclass(frozen=True)
class Real:
    text: str
    bound: float = BOUND


def soft(text: str) -> Real:
    return Real(f"soft({text})", 1.5)


class Expressions:
    def __init__(self, rng: random.Random, launch: Launch) -> None:
        self.rng = rng
        self.launch = launch
        self.cells = max(ROW * launch.elements, launch.blocks * launch.block_size, 16)
        # A buffer that is read in one way only lets the compiler prove that cells are private.
        forms = ["own", "own", "stencil", "row", "uniform", "plain", "gather", "any"]
        self.forms = {name: rng.sample(forms, rng.choice([1, 1, 2, 4])) for name in "xy"}
        layouts = ["i", "i", "order[i]", f"{ROW} * i + {{}}", "{} * n + i"]
        in_place = rng.choice(layouts)
        self.layouts = {"u": in_place, "v": in_place, "out": rng.choice(layouts)}

    def read(self, place: str) -> str:
        """The real in an element."""
        element = self.launch.element
        if element == DOUBLE:
            return place
        if element.lanes > 1 and self.rng.random() < 0.4:
            return f"real({place}.{self.lane()})"
        return f"get<real>({place})"

    def write(self, place: str, operator: str, value: str) -> str:
        """The statement that assigns a real to an element, or adds it, or multiplies by it."""
        if self.launch.element == DOUBLE:
            return f"{place} {operator} {value};"
        if self.launch.element.lanes > 1 and self.rng.random() < 0.3:
            return f"{place}.{self.lane()} {operator} decltype(element::x)({value});"
        return f"{place} {operator} {self.element(value)};"

    def element(self, value: str) -> str:
        return value if self.launch.element == DOUBLE else f"put<element, real>({value})"

    def lane(self) -> str:
        return self.rng.choice("xyzw"[: self.launch.element.lanes])

    def constant(self) -> Real:
        value = self.rng.choice([-1, 1]) * self.rng.randint(3, 12) / 10
        return Real(str(value) if value > 0 else f"({value})", abs(value))

    def plain_integer(self, scope: Scope, level: Level = Level.THREAD) -> Integer:
        # Later ones are the variables of the loops around this point.
        fit = [n for n in scope.integers if n.level <= level]
        return self.rng.choice(fit + fit[-2:] * 2)

    def integer(self, scope: Scope, limit: int, level: Level = Level.THREAD) -> Integer:
        a, b = self.plain_integer(scope, level), self.plain_integer(scope, level)
        k = self.rng.randint(1, 5)
        choices = [
            a,
            a,
            Integer(str(k % limit), k % limit + 1, Level.BLOCK),
            Integer(f"({a.text} + {k})", a.limit + k, a.level),
            Integer(f"({a.text} / {k + 1})", a.limit, a.level),
            Integer(f"({k} * {a.text} + {b.text})", k * a.limit + b.limit, max(a.level, b.level)),
            Integer(f"index[{self.within(a, self.cells).text}]", 8, a.level),
        ]
        if level == Level.THREAD and scope.reals and not self.launch.element.is_narrow:
            choices.append(Integer(f"int(2.3 * {self.rng.choice(scope.reals)} + 4.7)", 10, level))
        return self.within(self.rng.choice(choices), limit)

    @staticmethod
    def within(n: Integer, limit: int) -> Integer:
        return n if n.limit <= limit else Integer(f"({n.text} % {limit})", limit, n.level)

    def input_cell(self, scope: Scope, level: Level = Level.THREAD) -> str:
        name = self.rng.choice("xxy")
        form = self.rng.choice(self.forms[name])
        own = Integer("i", self.launch.elements, Level.THREAD)
        if not scope.owns:
            own = Integer("g", self.launch.blocks * self.launch.block_size, Level.THREAD)
        if form == "uniform" or level < Level.THREAD:
            at = self.integer(scope, MAX_CELLS, min(level, self.rng.choice(list(Level)[:2])))
        elif form == "any" or scope.in_helper:
            at = self.integer(scope, MAX_CELLS)
        elif form == "plain":
            at = self.plain_integer(scope)
        elif form == "gather":
            at = Integer(f"index[{own.text}]", 8, Level.THREAD)
        elif form == "stencil":
            at = Integer(f"{own.text} + {self.rng.randint(0, 2)}", own.limit + 2, Level.THREAD)
        elif form == "row":
            column = self.integer(scope, 4, Level.BLOCK)
            at = Integer(f"{own.text} * m + {column.text}", 4 * own.limit + 4, Level.THREAD)
        else:
            at = own
        self.cells = max(self.cells, at.limit)
        return f"{name}[{at.text}]"

    def own_cell(self, scope: Scope, name: str) -> str:
        return f"{name}[{self.layouts[name].format(self.integer(scope, ROW).text)}]"

    def own_real(self, scope: Scope) -> str:
        """A real of the thread's own that can be referred to, in global memory if there is one."""
        element = self.launch.element
        if not scope.owns or element.encoding in ("Half", "Bfloat"):
            return self.local(scope)
        return self.own_cell(scope, "u") + (f".{self.lane()}" if element.lanes > 1 else "")

    def common_real(self, scope: Scope, array: Common) -> str:
        cell = self.common_cell(scope, array)
        return self.read(cell) if array.holds_elements else cell

    def common_cell(self, scope: Scope, array: Common) -> str:
        mode = scope.modes[array]
        if mode.access == Access.OWN:
            return array.pattern.format(mode.cell)
        if mode.access == Access.WARP:
            return array.pattern.format(f"t / 32 * 32 + {self.integer(scope, 99).text} % lanes")
        level = self.rng.choice([Level.BLOCK, Level.THREAD, Level.THREAD])
        return array.pattern.format(self.integer(scope, self.launch.block_size, level).text)

    def local(self, scope: Scope) -> str:
        """A real that only this thread can reach, and that may be assigned to."""
        if scope.arrays and self.rng.random() < 0.3:
            pattern, length = self.rng.choice(scope.arrays)
            return pattern.format(self.integer(scope, length).text)
        return self.rng.choice(scope.reals)

    def leaf(self, scope: Scope) -> Real:
        kinds = ["input"] * 2 + ["local"] * 4 * bool(scope.reals) + ["w"]
        kinds += ["own"] * 2 * scope.owns
        readable = [a for a, mode in scope.modes.items() if mode.access != Access.ATOMIC]
        kind = self.rng.choice(kinds + ["common"] * 3 * bool(readable))
        if kind == "input":
            cell = self.input_cell(scope)
            if self.launch.element != DOUBLE and self.rng.random() < 0.3:
                cell = f"({cell} * {self.input_cell(scope)})"
            return Real(self.read(cell), 1)
        if kind == "local":
            return Real(self.local(scope))
        if kind == "w":
            return Real("w", 1)
        if kind == "own":
            name = self.rng.choice(["u", "u", "v", "v", "out"])
            cell = self.read(self.own_cell(scope, name))
            return soft(cell) if name == "out" else Real(cell)
        array = self.rng.choice(readable)
        cell = self.common_real(scope, array)
        return soft(cell) if array.accumulates else Real(cell)

    def real(self, scope: Scope, depth: int = 2) -> Real:
        if depth == 0 or self.rng.random() < 0.15:
            return self.leaf(scope)
        a, b = self.real(scope, depth - 1), self.real(scope, self.rng.randrange(depth))
        k = self.constant()
        total, product, larger = a.bound + b.bound, a.bound * b.bound, max(a.bound, b.bound)
        extreme = self.rng.choice(["fmin", "fmax"])
        kinks = 0 if self.launch.element.is_narrow else 1
        # The library's functions are rare, as they take the longest to compile.
        weighted = [
            (8, Real(f"({a.text} * {b.text})", product)),
            (4, Real(f"({a.text} + {b.text})", total)),
            (3, Real(f"({k.text} * {a.text} - {b.text})", k.bound * a.bound + b.bound)),
            (3, Real(f"fma({a.text}, {b.text}, {k.text})", product + k.bound)),
            (2, Real(f"({a.text} / (1 + square({b.text})))", a.bound)),
            (2, Real(f"({self.condition(scope)} ? {a.text} : {b.text})", larger)),
            (kinks, Real(f"{extreme}({a.text}, {b.text} + 0.013)", total)),
            (kinks, Real(f"fabs({a.text} - 0.137)", a.bound + 0.137)),
            (1, Real(f"sqrt(0.5 + square({a.text}))", a.bound + 1)),
            (0.3, Real(f"exp(-square({a.text}))", 1)),
        ]
        return self.rng.choices([r for _, r in weighted], [weight for weight, _ in weighted])[0]

    def tame(self, scope: Scope, depth: int = 2) -> str:
        """A real within the bound."""
        r = self.real(scope, depth)
        if r.bound <= BOUND:
            return r.text
        return f"0.5 * {r.text}" if r.bound <= 2 * BOUND else soft(r.text).text

    def condition(self, scope: Scope, level: Level = Level.THREAD) -> str:
        kind = self.rng.random()
        if kind < 0.15:
            joint = self.rng.choice(["&&", "||"])
            return f"({self.condition(scope, level)} {joint} {self.condition(scope, level)})"
        if kind < 0.55:
            n = self.integer(scope, self.rng.randint(2, 5), level)
            if n.text.isdigit():
                return self.condition(scope, level)
            return f"{n.text} {self.rng.choice(['==', '!=', '<'])} 1"
        # No constant of an expression is such a number, so no value sits on the threshold.
        threshold = self.rng.randint(-4, 4) / 10 + 0.0317
        is_any = level == Level.THREAD and not self.launch.element.is_narrow
        value = self.leaf(scope).text if is_any else self.read(self.input_cell(scope, level))
        return f"{value} {self.rng.choice('<>')} {threshold:.4f}"
