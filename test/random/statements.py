"""Random statements. scope.py says why they cannot race."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from expressions import Expressions
from launch import Launch, Mapping
from scope import Access, Common, Integer, Level, Mode, Modes, Scope
from writer import Writer

MAX_DEPTH = 3
# The cells of `sum` that are added to. Those after them are stored to.
SUMS = 8
READ = Mode(Access.READ)


class Statements(Writer):
    def __init__(self, rng: random.Random, launch: Launch, cooperates: bool) -> None:
        super().__init__()
        self.rng = rng
        self.launch = launch
        self.make = Expressions(rng, launch)
        self.budget = 0
        self.helpers: list[str] = []
        self.cooperates = cooperates
        self.returns = rng.random() < 0.3
        # Kernels that lack some kinds of statement have more of the others, and let
        # optimisations apply that one such statement would prevent.
        self.omitted = {rule.__name__ for rule, _, _ in self.rules(None) if rng.random() < 0.3}
        self.omitted -= {"assign", "barrier"}

    def rules(self, scope: Scope | None) -> list[tuple[Callable[[Scope], None], float, bool]]:
        """Each kind of statement, its weight, and whether it may stand in `scope`."""
        s = scope or Scope(Level.THREAD)
        nests, kernel = s.depth < MAX_DEPTH, not s.in_helper
        in_block = self.cooperates and s.level == Level.BLOCK
        in_warp = self.cooperates and s.level <= Level.WARP
        may_leave = s.loop is not None and s.loop[0] >= s.level and s.loop[1] == s.modes
        return [
            (self.assign, 5, True),
            (self.declare, 2, True),
            (self.move_counter, 1, bool(s.counters)),
            (self.use_struct, 1.5, bool(s.structs)),
            (self.call, 2, bool(self.helpers)),
            (self.recurse, 0.3, kernel),
            (self.branch, 2, nests),
            (self.switch, 0.4, nests),
            (self.counted_loop, 2.5, nests),
            (self.open_loop, 1, nests),
            (self.sum_loop, 1, nests),
            (self.search_loop, 1, nests and kernel),
            (self.pair_loop, 1, s.depth == 0 and kernel),
            (self.row_loops, 1, s.depth == 0 and kernel),
            (self.sum_tree, 2, in_block and s.depth == 0 and not self.has_holes),
            (self.neighbourhood, 1.5, kernel),
            (self.tile_loop, 8, s.depth < 2 and any(m == READ for m in s.modes.values())),
            (self.leave_loop, 2, may_leave),
            (self.leave_function, 1, self.returns or s.in_helper),
            (self.write_own, 4, s.owns),
            (self.claim, 3, kernel and not s.owns and self.can_claim(s)),
            (self.add_atomically, 1, kernel),
            (self.write_common, 5, any(self.is_writable(m) for m in s.modes.values())),
            (self.barrier, 4, in_block and bool(s.modes)),
            (self.staged_loop, 8, in_block and s.depth == 0 and not self.has_holes),
            (self.rotate, 0.7, in_block and not self.has_holes),
            (self.warp_barrier, 2, in_warp and bool(s.modes)),
            (self.shuffle, 2.5, in_warp),
        ]

    @property
    def has_holes(self) -> bool:
        return self.returns or self.launch.mapping == Mapping.RETURN

    def statement(self, scope: Scope) -> None:
        self.budget -= 1
        rules = [(r, w) for r, w, fits in self.rules(scope) if fits]
        rules = [(r, w) for r, w in rules if r.__name__ not in self.omitted]
        self.rng.choices([r for r, _ in rules], [w for _, w in rules])[0](scope)

    def body(self, scope: Scope) -> None:
        """Some statements, which leave the modes as they found them."""
        modes = dict(scope.modes)
        for _ in range(self.rng.randint(1, 4)):
            if self.budget > 0:
                self.statement(scope)
        self.assign(scope)
        if scope.modes != modes:
            self.emit("__syncthreads();" if scope.level == Level.BLOCK else "__syncwarp();")

    # Private state.

    def assign(self, scope: Scope) -> None:
        target, kind = self.make.local(scope), self.rng.random()
        if kind < 0.25:
            self.emit(f"{target} *= 0.5 * {self.make.tame(scope, 1)};")
        elif kind < 0.75:
            self.emit(f"{target} = soft({target} + {self.make.real(scope).text});")
        else:
            self.emit(f"{target} = {self.make.tame(scope)};")

    def declare(self, scope: Scope) -> None:
        kind = self.rng.choice(["real", "array", "struct", "pointer", "counter"])
        name = self.fresh(kind[0])
        values = [self.make.tame(scope, self.rng.randrange(2)) for _ in range(4)]
        if kind == "array":
            self.emit(f"real {name}[4] = {{{', '.join(values[: self.rng.randint(2, 4)])}}};")
            scope.arrays.append((name + "[{}]", 4))
        elif kind == "struct":
            self.emit(f"Point {name} = {{{values[0]}, 1, {{{values[1]}, {values[2]}}}}};")
            scope.structs.append(name)
            scope.reals.append(f"{name}.mass")
            scope.arrays.append((name + ".at[{}]", 2))
        elif kind == "pointer":
            other = self.make.own_real(scope)
            choice = f"{self.make.condition(scope)} ? &{self.make.local(scope)} : &{other}"
            self.emit(f"real *{name} = {choice};")
            scope.reals.append(f"{name}[0]")
        elif kind == "counter":
            self.emit(f"int {name} = {self.make.integer(scope, 11).text};")
            scope.counters.append(Integer(name, 11, Level.THREAD))
            scope.integers.append(scope.counters[-1])
        else:
            self.emit(f"real {name} = {values[0]};")
            scope.reals.append(name)

    def move_counter(self, scope: Scope) -> None:
        name = self.rng.choice(scope.counters).text
        self.emit(f"{name} = (3 * {name} + {self.make.integer(scope, 99).text} + 1) % 11;")

    def use_struct(self, scope: Scope) -> None:
        a, b = self.rng.choice(scope.structs), self.rng.choice(scope.structs)
        value = self.make.tame(scope, 1)
        self.emit(self.rng.choice([f"{a} = turned({b}, {value});", f"{a}.absorb({b});"]))

    def call(self, scope: Scope) -> None:
        name, result = self.rng.choice(self.helpers), self.fresh("r")
        place = self.make.local(scope)
        if scope.owns and self.rng.random() < 0.4:
            place = self.make.own_real(scope)
        value, k = self.make.tame(scope, 1), self.make.integer(scope, 16).text
        self.emit(f"real {result} = {name}({value}, {place}, {k}, x, y, w, index);")
        scope.reals.append(result)

    def recurse(self, scope: Scope) -> None:
        depth = self.make.integer(scope, 4).text
        self.emit(f"{self.make.local(scope)} = descend({self.make.tame(scope, 1)}, {depth});")

    # Control flow.

    def draw_level(self, scope: Scope) -> Level:
        weights = [4, 1, 3] if self.cooperates else [1, 0.2, 2]
        return Level.THREAD if scope.in_helper else self.rng.choices(list(Level), weights)[0]

    def branch(self, scope: Scope) -> None:
        level = self.draw_level(scope)
        condition = self.make.condition(scope, level)
        if self.cooperates and scope.level <= Level.WARP and self.rng.random() < 0.2:
            level = self.rng.choice([scope.level, Level.WARP])
            vote = "__syncthreads_or(" if level == Level.BLOCK else "__any_sync(~0u, "
            condition = f"{vote}{self.make.condition(scope)})"
        for head in [f"if ({condition})", "else"][: self.rng.randint(1, 2)]:
            with self.braces(head):
                self.body(scope.nested(level))

    def switch(self, scope: Scope) -> None:
        with self.braces(f"switch ({self.make.integer(scope, 4).text})"):
            for label in ["case 1", "default", "case 2"]:
                self.emit(f"{label}:")
                self.assign(scope)
                if self.rng.random() < 0.6:
                    self.emit("break;")

    def loop_scope(self, scope: Scope, level: Level, variable: Integer) -> Scope:
        inner = scope.nested(level)
        inner.integers.append(variable)
        inner.loop = (inner.level, dict(scope.modes))
        return inner

    def loop_head(self, scope: Scope, level: Level) -> tuple[str, Integer]:
        j = self.fresh("j")
        bounds = [str(self.rng.randint(2, 4)), self.make.integer(scope, 5, level).text]
        bound = self.rng.choice(bounds + ["m"] * (not scope.in_helper))
        heads = [
            f"int {j} = 0; {j} < {{}}; ++{j}",
            f"int {j} = 0; {j} < {{}}; ++{j}",
            f"int {j} = {{}} - 1; {j} >= 0; --{j}",
            f"int {j} = 1; {j} <= {{}}; {j} += 2",
            f"int {j} = {{}}; {j} > 0; {j} /= 2",
        ]
        # The body could change a bound that reads a variable.
        end = self.fresh("end")
        if not bound.isalnum() or any(bound == n.text for n in scope.counters):
            self.emit(f"int {end} = {bound};")
            bound = end
        return f"for ({self.rng.choice(heads).format(bound)})", Integer(j, 5, level)

    def counted_loop(self, scope: Scope) -> None:
        level = self.draw_level(scope)
        head, variable = self.loop_head(scope, level)
        with self.braces(head):
            self.body(self.loop_scope(scope, level, variable))

    def open_loop(self, scope: Scope) -> None:
        j = self.fresh("j")
        test = f"{self.make.condition(scope)} && ++{j} < 5"
        head, tail = self.rng.choice([(f"while ({test})", "}"), ("do", f"}} while ({test});")])
        self.emit(f"int {j} = 0;")
        with self.braces(head, tail):
            self.body(self.loop_scope(scope, Level.THREAD, Integer(j, 5, Level.THREAD)))

    def sum_loop(self, scope: Scope) -> None:
        level, total = self.draw_level(scope), self.fresh("r")
        self.emit(f"real {total} = 0;")
        head, variable = self.loop_head(scope, level)
        with self.braces(head):
            self.emit(f"{total} += {self.make.real(self.loop_scope(scope, level, variable)).text};")
        self.emit(f"{total} = soft({total});")
        scope.reals.append(total)

    def search_loop(self, scope: Scope) -> None:
        """The candidates are far enough apart for finite differences."""
        j, best, own = self.fresh("j"), self.fresh("r"), self.make.leaf(scope).text
        candidate = f"({j} * 7 + t) % 5 + 0.2 * soft({self.make.read(f'x[{j}]')} + {own})"
        self.emit(f"real {best} = 1.5;")
        with self.braces(f"for (int {j} = 0; {j} <= m; ++{j})"):
            self.emit(f"real c = {candidate};")
            updates = ["{0} = fmax({0}, c);", "{0} = fmin(c, {0});", "if (c < {0}) {0} = c;"]
            self.emit(self.rng.choice(updates).format(best))
        self.emit(f"{best} = soft({best});")
        scope.reals.append(best)

    def pair_loop(self, scope: Scope) -> None:
        """All threads read the same cell in each of many trips."""
        j, total, own = self.fresh("j"), self.fresh("r"), self.make.leaf(scope).text
        self.emit(f"real {total} = 0;")
        with self.braces(f"for (int {j} = 0; {j} < 12 + m; ++{j})"):
            self.emit(f"{total} += 0.1 * soft({self.make.read(f'x[{j}]')} - {own});")
        scope.reals.append(total)

    def row_loops(self, scope: Scope) -> None:
        """Two passes over the cells that a thread has of a row."""
        total = self.fresh("r")
        self.emit(f"real {total} = 0, {total}_mean = 0;")
        value = self.make.read("x[blockIdx.x + c]")
        head = "for (int c = threadIdx.x % 2; c < 10 + m; c += 2)"
        self.emit(f"{head} {total}_mean += 0.1 * {value};")
        self.emit(f"{head} {total} += 0.1 * soft({value} - {total}_mean);")
        scope.reals.append(total)

    def sum_tree(self, scope: Scope) -> None:
        name, total = self.fresh("s"), self.fresh("r")
        size = self.launch.block_size
        self.emit(f"__shared__ real {name}[{size}];")
        self.emit(f"{name}[t] = 0.1 * soft({self.make.leaf(scope).text});")
        self.emit("__syncthreads();")
        with self.braces(
            f"for (int half = {self.rng.choice([size, 'size'])} / 2; half; half /= 2)"
        ):
            self.emit(f"if (t < half) {name}[t] += {name}[t + half];")
            self.emit("__syncthreads();")
        self.emit(f"real {total} = soft({name}[{self.rng.choice(['0', '0', 't'])}]);")
        scope.reals.append(total)

    def leave_loop(self, scope: Scope) -> None:
        assert scope.loop is not None
        self.emit(f"if ({self.make.condition(scope, scope.loop[0])})")
        self.emit(f"  {self.rng.choice(['break', 'continue'])};")

    def leave_function(self, scope: Scope) -> None:
        with self.braces(f"if ({self.make.condition(scope)} && {self.make.condition(scope)})"):
            if not scope.in_helper:
                self.add_atomically(scope)
            self.emit(f"return {self.make.tame(scope, 1)};" if scope.in_helper else "return;")

    # Global memory.

    def can_claim(self, scope: Scope) -> bool:
        # Nested grid-stride loops would only take long.
        return self.launch.mapping != Mapping.STRIDE or scope.depth < 2

    @contextmanager
    def element(self, scope: Scope) -> Iterator[Scope]:
        """A scope in which the thread owns `i`."""
        inner = scope.nested(Level.THREAD)
        inner.owns = True
        inner.integers.append(Integer("i", self.launch.elements, Level.THREAD))
        head = "if (inside)"
        if self.launch.mapping == Mapping.STRIDE:
            head = "for (int i = g; i < n; i += threads)"
            inner.loop = (Level.THREAD, dict(scope.modes))
        with self.braces(head):
            yield inner

    def claim(self, scope: Scope) -> None:
        with self.element(scope) as inner:
            self.body(inner)
            self.write_own(inner)

    def write_own(self, scope: Scope) -> None:
        name = self.rng.choice(["u", "out"])
        cell, value = self.make.own_cell(scope, name), self.make.tame(scope)
        operator = self.rng.choice(["=", "+=", "-="] if name == "out" else ["=", "=", "*="])
        self.emit(self.make.write(cell, operator, f"0.5 * {value}" if operator == "*=" else value))

    def neighbourhood(self, scope: Scope) -> None:
        """A stencil over the threads of the grid, with some kind of edge."""
        axes = "xyz"[: self.launch.dimensions]
        extents = [g * b for g, b in zip(self.launch.grid, self.launch.block, strict=True)]
        self.make.cells = max(self.make.cells, self.launch.blocks * self.launch.block_size)
        edge = self.rng.choice(["{0}", "min(max({0}, 0), {1} - 1)", "({0} + 2 * {1}) % {1}"])
        name, total = self.rng.choice("xy"), self.fresh("r")
        self.emit(f"real {total} = 0;")
        j = self.fresh("j")
        for _ in range(self.rng.randint(2, 5)):
            if self.rng.random() < 0.3:
                self.emit(f"for (int {j} = -1; {j} <= 1; ++{j})")
            else:
                self.emit(f"if (int {j} = 1)")
            at, guards = "0", []
            for axis, extent in reversed(list(zip(axes, extents, strict=False))):
                place = f"g{axis} + {self.rng.choice([0, 0, 0, 1, -1, 2, j, j, j])}"
                size = self.rng.choice([f"n{axis}", f"int(gridDim.{axis} * blockDim.{axis})"])
                bound = size if self.launch.mapping in (Mapping.RETURN, Mapping.GUARD) else extent
                at = f"({at}) * n{axis} + " if isinstance(bound, str) else f"({at}) * {extent} + "
                at += edge.format(place, bound)
                guards.append(f"{place} >= 0 && {place} < {bound}")
            if edge == "{0}":
                self.emit(f"if ({' && '.join(guards)})")
            value = self.make.read(f"{name}[{at}]")
            self.emit(f"{total} += {value} * {self.make.leaf(scope).text};")
        self.emit(f"{total} = soft({total});")
        scope.reals.append(total)

    def add_atomically(self, scope: Scope) -> None:
        cell = self.make.integer(scope, SUMS, self.rng.choice(list(Level))).text
        self.emit(f"atomicAdd(&sum[{cell}], 0.125 * {self.make.tame(scope, 1)});")

    # Cooperation.

    @staticmethod
    def is_writable(mode: Mode) -> bool:
        return mode.access in (Access.OWN, Access.ATOMIC)

    def write_common(self, scope: Scope) -> None:
        array = self.rng.choice([a for a, m in scope.modes.items() if self.is_writable(m)])
        cell, value = self.make.common_cell(scope, array), self.make.tame(scope)
        if scope.modes[array].access == Access.ATOMIC:
            term = f"0.125 * {value}"
            self.emit(
                f"add_to(&{cell}, {self.make.element(term) if array.holds_elements else term});"
            )
            return
        operator = self.rng.choice(["=", "+="][: 1 + array.accumulates])
        if array.holds_elements:
            self.emit(self.make.write(cell, operator, value))
        else:
            self.emit(f"{cell} {operator} {value};")

    def tile_loop(self, scope: Scope, tiles: list[Common] | None = None) -> None:
        """Each trip reads cells that the block, a row or a column has in common."""
        j, total, size = self.fresh("j"), self.fresh("r"), self.launch.block_size
        arrays = tiles or [a for a, mode in scope.modes.items() if mode == READ]
        width = self.launch.block[0]
        bound = self.rng.choice([width, width, width + 3, 9, "blockDim.x", "min(size, 5 * m)"])
        heads = [f"0; {j} < {bound}; ++{j}"] * 2 + [f"{bound}; {j} > 0; --{j}"]
        heads.append(f"1; {j} <= {bound}; {j} += 2")
        places = [j, j, f"threadIdx.y * {width} + {j}", f"{j} * {width} + threadIdx.x"]
        cells = []
        for array in self.rng.choices(arrays, k=2):
            cell = array.pattern.format(f"({self.rng.choice(places)}) % {size}")
            cells.append(self.make.read(cell) if array.holds_elements else cell)
        inner = scope.nested(Level.BLOCK)
        inner.integers.append(Integer(j, max(size, 9) + 4, Level.BLOCK))
        self.emit(f"real {total} = 0;")
        if self.rng.random() < 0.3:
            self.emit(f"if ({self.make.condition(scope)})")
        with self.braces(f"for (int {j} = {self.rng.choice(heads)})"):
            if self.rng.random() < 0.3:
                self.emit(f"if ({self.make.condition(inner)})")
            term = f"soft({cells[0]} + {self.make.leaf(inner).text}) * soft({cells[1]})"
            self.emit(f"{total} += 0.1 * {term};")
        self.emit(f"{total} = soft({total});")
        scope.reals.append(total)

    def staged_loop(self, scope: Scope) -> None:
        """Each trip fills a tile of its own, which a loop then reads."""
        name, size = self.fresh("s"), self.launch.block_size
        tile = Common(name + "[{0}]", accumulates=False)
        head, variable = self.loop_head(scope, Level.BLOCK)
        self.emit(f"__shared__ real {name}[{2 * size}];")
        inner = scope.nested(Level.BLOCK)
        inner.integers.append(variable)
        cell = self.make.read(f"x[({variable.text} * 7 + t + c) % 16]")
        value = self.rng.choice([cell, cell, f"(t < 9 * m ? {cell} : w)", self.make.tame(inner, 1)])
        fill = self.rng.choice(
            [
                "if (int c = 1) {0}[t] = {1};",
                "if (int c = 1) {0}[2 * t] = {1}, {0}[2 * t + 1] = 0.5 * w;",
                "for (int c = 0; c < 2; ++c) {0}[t + c * {2}] = {1};",
                "for (int c = 0; c < 2; ++c) {0}[2 * t + c] = {1};",
                "for (int c = 0; c < 2; ++c) {0}[t] = {1};",
            ]
        )
        with self.braces(head):
            self.emit(fill.format(name, value, size))
            self.emit("__syncthreads();")
            inner.modes[tile] = READ
            self.tile_loop(inner, [tile])
            self.emit(f"{self.rng.choice(scope.reals)} *= 0.5 * {inner.reals[-1]};")
            self.emit("__syncthreads();")

    def draw_modes(self, scope: Scope) -> Modes:
        size = self.launch.block_size
        owners = [Mode(Access.OWN, c) for c in ["t", "t", f"{size - 1} - t", f"(t + 5) % {size}"]]
        modes = {}
        for array, mode in scope.modes.items():
            writers = owners + [Mode(Access.ATOMIC)] * 2 * array.accumulates
            # What was written should mostly be read next, and the other way round.
            readers = [Mode(Access.READ)] * (16 if self.is_writable(mode) else 2)
            modes[array] = self.rng.choice(writers + readers)
        return modes

    def barrier(self, scope: Scope) -> None:
        self.emit("__syncthreads();")
        scope.modes = self.draw_modes(scope)
        if any(self.is_writable(mode) for mode in scope.modes.values()):
            self.write_common(scope)
        else:
            self.assign(scope)

    def warp_barrier(self, scope: Scope) -> None:
        # In these two modes a warp keeps to its own cells, so the others need not know.
        own, warp = Mode(Access.OWN), Mode(Access.WARP)
        self.emit("__syncwarp();")
        scope.modes = {a: {own: warp, warp: own}.get(m, m) for a, m in scope.modes.items()}
        self.assign(scope)

    def rotate(self, scope: Scope) -> None:
        result, source = self.fresh("r"), self.make.integer(scope, self.launch.block_size).text
        self.emit(f"real {result} = from_thread({self.make.tame(scope, 1)}, t, {source});")
        scope.reals.append(result)

    def shuffle(self, scope: Scope) -> None:
        target, value = self.rng.choice(scope.reals), self.make.tame(scope, 1)
        if self.has_holes or self.rng.random() < 0.2:
            # Only a vote tells which lanes can be read.
            mask = self.fresh("mask")
            self.emit(f"unsigned {mask} = __ballot_sync(~0u, {self.make.condition(scope)});")
            self.emit(f"if ({mask} >> t % 32 & 1)")
            lane = self.rng.choice([f"__ffs({mask}) - 1", f"31 - __clz({mask})"])
            self.emit(f"  {target} *= 0.5 * __shfl_sync({mask}, {value}, {lane});")
            return
        width, distance = self.rng.choice([2, 8, 16, 32, 32]), self.rng.choice([1, 2, 3, 8, 17])
        lane = self.make.integer(scope, 99).text
        calls = [
            f"__shfl_sync(~0u, {value}, {lane} % lanes)",
            f"__shfl_up_sync(~0u, {value}, {distance}, {width})",
        ]
        if self.launch.block_size % 32 == 0:
            calls += [
                f"__shfl_sync(~0u, {value}, {lane}, {width})",
                f"__shfl_down_sync(~0u, {value}, {distance}, {width})",
                f"__shfl_xor_sync(~0u, {value}, {distance}, {width})",
            ]
        self.emit(f"{target} = soft({target} + {self.rng.choice(calls)});")
