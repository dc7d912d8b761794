"""The statements of a random host program.

They are free of races by construction. All work is queued on one stream, apart from forks that
write different fields and join at once. The host waits before it touches what that work may use.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from program_kernels import MAX_ELEMENTS, Kernel, Kernels, formula
from program_memory import Allocation, Caller, Field, allocate
from writer import Writer

# Each launch in the source has its own derivative, and these take most of the time to compile.
MAX_LAUNCHES = 3


class HostStatements(Writer):
    def __init__(self, rng: random.Random, caller: Caller) -> None:
        super().__init__()
        self.rng = rng
        self.caller = caller
        self.device = Kernels(rng)
        self.kernels: list[Kernel] = []
        # Those with defined contents, in the order in which they were last written.
        self.fields: list[Field] = []
        self.swaps: list[str] = []
        self.stream = rng.choice(["0", "0", "stream"])
        self.may_be_busy = False
        self.in_loop = False
        self.depth = 0
        self.launches = 0
        self.has_table = False
        self.symbol = ""

    # Choices.

    def fields_apart_from(self, others: Sequence[Field]) -> list[Field]:
        return [f for f in self.fields if not any(self.caller.may_overlap(f, g) for g in others)]

    def source(self, apart_from: Sequence[Field] = ()) -> Field:
        """Mostly what was just written, so that most statements matter."""
        fit = self.fields_apart_from(apart_from)
        return self.rng.choices(fit, [2**j for j in range(len(fit))])[0]

    def target(self, apart_from: Sequence[Field] = ()) -> Field:
        return self.rng.choice([f for f in self.fields_apart_from(apart_from) if f.writable])

    def two_targets(self) -> list[Field]:
        """None, if they would leave no field to read."""
        targets = [self.target()]
        targets.append(self.target(targets))
        return targets if self.fields_apart_from(targets) else []

    def written(self, field: Field) -> None:
        self.fields = [f for f in self.fields if f != field] + [field]

    def element(self) -> str:
        choices = ["receiver", "receiver", "0", "n - 1"]
        return self.rng.choice(choices + ["(receiver + step) % n"] * self.in_loop)

    def scalar(self) -> str:
        return self.rng.choice(["k", "gain", "gain", "0.5 * k * gain", "0.7"])

    # Transfers and waits.

    def queue(self, *lines: str) -> None:
        self.emit(*lines)
        self.may_be_busy = True

    def wait(self) -> None:
        if not self.may_be_busy:
            return
        self.may_be_busy = False
        waits = [["cudaDeviceSynchronize();"], [f"cudaStreamSynchronize({self.stream});"]] * 2
        waits.append([f"cudaEventRecord(event, {self.stream});", "cudaEventSynchronize(event);"])
        self.emit(*self.rng.choice(waits))

    def transfer(self, function: str, arguments: str, blocks: bool = False) -> None:
        """`blocks` says that the form without a stream returns only when the device is idle."""
        if self.stream != "0" or self.rng.random() < 0.2:
            self.queue(f"{function}Async({arguments}, {self.stream});")
        else:
            self.emit(f"{function}({arguments});")
            self.may_be_busy = not blocks

    def direction(self, name: str, *fields: Field) -> str:
        is_known = all(field.on_device for field in fields) and self.rng.random() < 0.9
        return f"cudaMemcpy{name if is_known else 'Default'}"

    def download(self, to: str, field: Field, size: str = "bytes", at: str = "") -> None:
        place = f"{field.text} + {at}" if at else field.text
        direction = self.direction("DeviceToHost", field)
        self.transfer("cudaMemcpy", f"{to}, {place}, {size}, {direction}", blocks=True)
        self.wait()

    def upload(self, field: Field, origin: str, size: str = "bytes", at: str = "") -> None:
        place = f"{field.text} + {at}" if at else field.text
        direction = self.direction("HostToDevice", field)
        self.transfer("cudaMemcpy", f"{place}, {origin}, {size}, {direction}")
        self.written(field)

    def copy(self, to: Field, origin: Field, whole: bool) -> None:
        a, b, size = ("", "", "bytes") if whole else self.draw_part()
        direction = self.direction("DeviceToDevice", to, origin)
        self.transfer("cudaMemcpy", f"{to.text}{a}, {origin.text}{b}, {size}, {direction}")
        self.written(to)

    def draw_part(self) -> tuple[str, str, str]:
        return self.rng.choice(
            [
                ("", " + n - 1", "sizeof(double)"),
                (" + 1", "", "bytes - sizeof(double)"),
                (" + n / 2", " + 2", "n / 3 * sizeof(double)"),
            ]
        )

    # Memory.

    def define(self, field: Field) -> None:
        """Writes all of a field whose contents are undefined."""
        has_source = bool(self.fields_apart_from([field]))
        kinds = ["zero", "host"] + ["initial"] * 4 * ("initial" in self.caller.passes)
        kinds += ["copy"] * 4 * has_source + ["kernel"] * (has_source and self.launches == 0)
        kind = self.rng.choice(kinds)
        if not self.fields and "initial" in self.caller.passes:
            kind = "initial"
        if kind == "zero":
            self.transfer("cudaMemset", f"{field.text}, 0, bytes")
            self.fields.insert(0, field)
        elif kind == "initial":
            self.upload(field, "initial.data()")
        elif kind == "copy":
            self.copy(field, self.source([field]), whole=True)
        elif kind == "kernel":
            self.kernels.append(self.device.add(["map", "tile"]))
            self.launch(self.kernels[-1], field, self.source([field]), self.source([field]))
        else:
            self.emit("for (int i = 0; i < n; ++i)", "  host[i] = soft(k + 0.1 * i - 2);")
            self.upload(field, "host.data()")

    def allocate(self, count: int) -> Allocation:
        allocation = allocate(self, self.rng, self.device, count, self.stream)
        for field in allocation.fields:
            self.define(field)
        if allocation.swap:
            self.swaps.append(allocation.swap)
        return allocation

    def release(self, allocation: Allocation) -> None:
        # cudaFree waits by itself, and cudaFreeAsync has its place in the stream.
        if any("cudaFreeHost" in line for line in allocation.release):
            self.wait()
        self.emit(*allocation.release)
        self.fields = [f for f in self.fields if f not in allocation.fields]
        self.swaps = [swap for swap in self.swaps if swap != allocation.swap]

    def set_symbol(self) -> None:
        if self.rng.random() < 0.5:
            values, size = self.fresh("values"), "2 * sizeof(double)"
            self.emit(f"double {values}[2] = {{{self.scalar()}, soft(k - gain)}};")
            arguments = f"{values}, {size}, 0, cudaMemcpyHostToDevice"
        else:
            field = self.source()
            direction = self.direction("DeviceToDevice", field)
            arguments = f"{field.text} + 3, 2 * sizeof(double), 0, {direction}"
        self.transfer("cudaMemcpyToSymbol", f"{self.symbol}, {arguments}")

    # Launches.

    def configuration(self, block: int, shared_bytes: str = "0", stream: str = "") -> str:
        self.launches += 1
        text = f"(n + {block - 1}) / {block}, {block}, {shared_bytes}, {stream or self.stream}"
        return text.removesuffix(", 0").removesuffix(", 0")

    def kernel(self) -> Kernel:
        if not self.kernels or self.rng.random() < 0.75:
            self.kernels.append(self.device.add())
            return self.kernels[-1]
        return self.rng.choice(self.kernels)

    def launch(
        self, kernel: Kernel, out: Field, a: Field, b: Field, stream: str = "", inner: bool = False
    ) -> None:
        """With `inner`, the kernel leaves out two elements at each end."""
        pointers = ", ".join(field.text + " + 2" * inner for field in (out, a, b))
        arguments = f"{pointers}, {self.scalar()}, n{' - 4' * inner}"
        shape = self.configuration(kernel.block, kernel.shared_bytes, stream)
        if self.rng.random() < 0.12:
            p = self.fresh("operands")
            members = ", ".join(f"&{p}.{member}" for member in ("out", "a", "b", "k", "n"))
            self.emit(f"Operands {p} = {{{arguments}}};")
            self.emit(f"void *{p}_list[] = {{{f'&{p}' if kernel.takes_struct else members}}};")
            grid, block, *rest = shape.split(", ")
            arguments = ", ".join([grid, block, f"{p}_list", *rest])
            self.queue(f"cudaLaunchKernel((void *){kernel.name}, {arguments});")
        else:
            arguments = f"{{{arguments}}}" if kernel.takes_struct else arguments
            self.queue(f"{kernel.name}<<<{shape}>>>({arguments});")
        self.written(out)

    def launch_plain(self, name: str, arguments: str) -> None:
        self.queue(f"{name}<<<{self.configuration(32)}>>>({arguments}, {self.scalar()}, n);")

    def operands(self, in_place: bool = False) -> tuple[Field, Field, Field]:
        a = self.source()
        if in_place and a.writable and self.rng.random() < 0.5:
            return a, a, self.rng.choice([a, self.source([a])])
        out = self.target([a])
        if in_place and self.caller.offset == 0:
            return out, a, self.rng.choice(self.fields)
        return out, a, self.rng.choice(self.fields_apart_from([out]))

    def step(self) -> None:
        kernel = self.kernel()
        self.launch(kernel, *self.operands(kernel.works_in_place), inner=self.rng.random() < 0.15)

    def for_each(self) -> None:
        out, a, b = self.operands(in_place=True)
        captures = f"out = +{out.text}, a = +{a.text}, b = +{b.text}, k = {self.scalar()}"
        body = f"out[i] = {self.device.value('a[i]', 'b[i]')};"
        shape = self.configuration(32)
        self.queue(f"for_each<<<{shape}>>>(n, [{captures}] __device__(int i) {{ {body} }});")
        self.written(out)

    def fork(self) -> None:
        """Two launches that may run at once, and may read the same field."""
        if not (targets := self.two_targets()):
            return self.step()
        (first, second), a, b = targets, self.source(targets), self.source(targets)
        self.emit(f"cudaEventRecord(event, {self.stream});", "cudaStreamWaitEvent(side, event);")
        self.launch(self.kernel(), first, a, b, stream="side")
        self.launch(self.kernel(), second, b, a)
        if self.rng.random() < 0.3:
            self.emit("cudaStreamSynchronize(side);")
        else:
            self.emit("cudaEventRecord(event, side);")
            self.emit(f"cudaStreamWaitEvent({self.stream}, event);")

    def fill_table(self, table: str, a: Field) -> None:
        value = self.device.value("a[(i + j) % n]", "a[i]")
        parameters = "double *const *table, const double *a"
        name = self.device.add_plain(
            "fill", parameters, "for (int j = 0; j < 2; ++j)", f"  table[j][i] = {value};"
        )
        self.launch_plain(name, f"{table}, {a.text}")
        self.has_table = True

    def combine_table(self, out: Field, table: str) -> None:
        store = f"out[i] = {self.device.value('table[0][i]', 'table[1][n - 1 - i]')};"
        name = self.device.add_plain("combine", "double *out, double *const *table", store)
        self.launch_plain(name, f"{out.text}, {table}")
        self.written(out)
        self.has_table = True

    def callers_table(self) -> None:
        self.fill_table("table", self.source([Field("table")]))
        self.combine_table(self.target([Field("table")]), "table")

    @contextmanager
    def own_table(self, rows: Sequence[Field]) -> Iterator[str]:
        table, pointers = self.fresh("table"), [f"(double *){row.text}" for row in rows]
        self.emit(f"double **{table};")
        if self.rng.random() < 0.5:
            self.emit(f"cudaMallocManaged(&{table}, 2 * sizeof(double *));")
            self.emit(*(f"{table}[{j}] = {pointer};" for j, pointer in enumerate(pointers)))
        else:
            self.emit(f"double *{table}_host[] = {{{', '.join(pointers)}}};")
            self.emit(f"cudaMalloc(&{table}, 2 * sizeof(double *));")
            arguments = f"{table}, {table}_host, 2 * sizeof(double *), cudaMemcpyHostToDevice"
            self.transfer("cudaMemcpy", arguments)
        yield table
        self.emit(f"cudaFree({table});")

    def read_batch(self) -> None:
        out = self.target()
        with self.own_table([self.source([out]), self.source([out])]) as table:
            self.combine_table(out, table)

    def write_batch(self) -> None:
        if not (rows := self.two_targets()):
            return self.step()
        with self.own_table(rows) as table:
            self.fill_table(table, self.source(rows))
        self.written(rows[0])

    def gather(self) -> None:
        """One allocation of bytes holds indices and weights."""
        out, a, _ = self.operands()
        blob, value = self.fresh("blob"), self.device.value("a[index[i]]", "weight[i]")
        parameters = "double *out, const double *a, const int *index, const double *weight"
        kernel = self.device.add_plain("gather", parameters, f"out[i] = {value};")
        index, weight = f"(int *){blob}", Field(f"(double *)({blob} + n * sizeof(int))", True)
        self.emit(f"std::vector<int> {blob}_index(n);", "for (int i = 0; i < n; ++i)")
        self.emit(f"  {blob}_index[i] = i * i % n;", f"char *{blob};")
        self.emit(f"cudaMalloc(&{blob}, n * sizeof(int) + bytes);")
        arguments = f"{index}, {blob}_index.data(), n * sizeof(int), cudaMemcpyHostToDevice"
        self.transfer("cudaMemcpy", arguments)
        self.copy(weight, self.source(), whole=True)
        self.fields.remove(weight)
        self.launch_plain(kernel, f"{out.text}, {a.text}, {index}, {weight.text}")
        self.emit(f"cudaFree({blob});")
        self.written(out)

    def pitched(self) -> None:
        """Works on a field as an image of four rows."""
        a, out = self.source(), self.target()
        kernel = self.device.add_plain(
            "rows",
            "double *image, size_t pitch",
            "double *row = (double *)((char *)image + i / (n / 4) * pitch);",
            f"row[i % (n / 4)] = {self.device.value('soft(row[i % (n / 4)])')};",
        )
        with self.braces(""):
            self.emit("double *image;", "size_t pitch, width = bytes / 4;")
            self.emit("cudaMallocPitch(&image, &pitch, width, 4);")
            extent = f"width, 4, {self.direction('DeviceToDevice', a, out)}"
            self.transfer("cudaMemcpy2D", f"image, pitch, {a.text}, width, {extent}")
            self.launch_plain(kernel, "image, pitch")
            self.transfer("cudaMemcpy2D", f"{out.text}, width, image, pitch, {extent}")
            self.emit("cudaFree(image);")
        self.written(out)

    def through_variable(self) -> None:
        variable = self.device.fresh("probes")
        self.device.emit(f"__device__ double {variable}[{MAX_ELEMENTS}];")
        store = f"{variable}[i] = {self.device.value('a[i]')};"
        kernel = self.device.add_plain("record", "const double *a", store)
        self.launch_plain(kernel, self.source().text)
        value = self.fresh("value")
        self.emit(f"double {value};")
        part = f"sizeof(double), ({self.element()}) * sizeof(double), cudaMemcpyDeviceToHost"
        self.transfer("cudaMemcpyFromSymbol", f"&{value}, {variable}, {part}", blocks=True)
        self.wait()
        self.use(value)

    def solver(self) -> None:
        """A class that owns two fields, which trade places in each step."""
        kernel, name = self.kernel(), self.device.fresh("Solver")
        arguments = "next.data(), now.data(), forcing, rate, n"
        arguments = f"{{{arguments}}}" if kernel.takes_struct else arguments
        shape = self.configuration(kernel.block, kernel.shared_bytes)
        with self.device.braces(f"struct {name}", "};"):
            self.device.emit("DeviceArray now, next;", "double rate;", "int n;")
            self.device.emit("cudaStream_t stream;")
            with self.device.braces("void advance(const double *forcing)"):
                self.device.emit(f"{kernel.name}<<<{shape}>>>({arguments});", "now.swap(next);")
        forcing, out = self.source(), self.target()
        fields = [Field(f"solver.{member}.data()", True) for member in ("now", "next")]
        with self.braces(""):
            members = f"DeviceArray(n), DeviceArray(n), {self.scalar()}, n, {self.stream}"
            self.emit(f"{name} solver{{{members}}};")
            for field in fields:
                self.copy(field, self.source([field]), whole=True)
            with self.braces("for (int j = 0; j < 3; ++j)"):
                self.queue(f"solver.advance({forcing.text});")
            self.copy(out, fields[0], whole=True)
        self.fields = [f for f in self.fields if f not in fields]

    # The host's own work.

    def use(self, value: str) -> None:
        uses = [
            f"misfit += {value} * {value};",
            f"misfit += square({value} - 0.3 * k);",
            f"misfit += ruled({value});",
            f"misfit = 0.9 * misfit + {value};",
            f"misfit += gain = {formula(self.rng, ['gain', f'soft({value})'])};",
        ]
        if "trace" in self.caller.passes:
            uses += [f"trace[{'step' if self.in_loop else self.element()}] = {value};"] * 3
        self.emit(self.rng.choice(uses))

    def read_back(self) -> None:
        field, at = self.source(), self.element()
        kinds = ["element", "vector", "vector", "fresh vector", "pinned", "norm", "opaque"]
        kinds += ["direct"] * 8 * field.host_may_touch + ["trace"] * ("trace" in self.caller.passes)
        kind, name = self.rng.choice(kinds), self.fresh("value")
        if kind == "direct":
            self.wait()
            if self.rng.random() < 0.25:
                copies = [
                    "std::memcpy(host.data(), {0}, bytes);",
                    "std::copy_n(+{0}, n, host.begin());",
                ]
                self.emit(self.rng.choice(copies).format(field.text))
                self.use(f"host[{at}]")
            else:
                self.use(f"{field.text}[{at}]")
        elif kind == "element":
            self.emit(f"double {name};")
            self.download(f"&{name}", field, "sizeof(double)", at)
            self.use(name)
        elif kind == "trace":
            self.download(f"trace + {self.element()}", field, "sizeof(double)", at)
        elif kind == "pinned":
            self.download("pinned", field)
            self.use(f"pinned[{at}]")
        elif kind == "fresh vector":
            self.emit(f"std::vector<double> {name}(n);")
            self.download(f"{name}.data()", field)
            self.use(f"{name}[{at}]")
        else:
            self.download("host.data()", field)
            if kind == "vector":
                self.use(f"host[{at}]")
            elif kind == "norm":
                self.emit("for (double value : host)", "  misfit += value * value / n;")
            else:
                self.emit("misfit += roughness(host.data(), n);")

    def edit(self) -> None:
        """The host changes a field, as for a source term or a boundary condition."""
        field, at = self.target(), self.element()
        if field.host_may_touch:
            self.wait()
            place = f"{field.text}[{at}]"
            self.emit(f"{place} = {formula(self.rng, [place, f'{field.text}[1]', 'gain'])};")
            self.written(field)
        elif self.rng.random() < 0.5:
            name = self.fresh("pulse")
            self.emit(f"double {name} = {self.scalar()};")
            self.upload(field, f"&{name}", "sizeof(double)", at)
        else:
            self.download("host.data()", self.source())
            self.emit(f"host[{at}] = {formula(self.rng, ['host[1]', 'gain'])};")
            self.upload(field, "host.data()")

    def move(self) -> None:
        a = self.source()
        self.copy(self.target([a]), a, whole=self.rng.random() < 0.5)

    def clear(self) -> None:
        at, _, size = self.draw_part()
        self.transfer("cudaMemset", f"{self.target().text}{at}, 0, {size}")

    def swap(self) -> None:
        self.emit(self.rng.choice(self.swaps))

    # Structure.

    @contextmanager
    def nested(self, head: str, tail: str = "}") -> Iterator[None]:
        """A block that may run any number of times."""
        self.depth += 1
        self.may_be_busy = True
        with self.braces(head, tail):
            yield
        self.may_be_busy = True
        self.depth -= 1

    def branch(self) -> None:
        conditions = ["step % 2 == 0", "step % 3 == 1", "step > 0", "step == steps - 1"]
        condition = self.rng.choice(conditions if self.in_loop else ["steps > 1", "receiver % 2"])
        for head in [f"if ({condition})", "else"][: self.rng.randint(1, 2)]:
            with self.nested(head):
                self.statements(self.rng.randint(1, 2))

    def closure(self) -> None:
        name = self.fresh("phase")
        with self.nested(f"auto {name} = [&]", "};"):
            self.statements(self.rng.randint(1, 2))
        self.emit(f"{name}();")

    def temporary(self) -> None:
        with self.nested(""):
            allocation = self.allocate(1)
            self.statements(self.rng.randint(1, 2))
            self.read_back()
            self.release(allocation)

    def time_loop(self) -> None:
        heads = ["int step = 0; step < steps; ++step"] * 3 + ["int step = steps; step-- > 0;"]
        self.in_loop = True
        with self.nested(f"for ({self.rng.choice(heads)})"):
            if "table" in self.caller.passes and self.rng.random() < 0.5:
                self.callers_table()
            else:
                self.statements(1, launches_only=True)
            self.statements(self.rng.randint(0, 3))
            if self.swaps and self.rng.random() < 0.6:
                self.swap()
            if self.rng.random() < 0.6:
                self.read_back()
            if self.rng.random() < 0.1:
                self.emit("if (step == 4)", "  break;")
        self.in_loop = False

    def statements(self, count: int, launches_only: bool = False) -> None:
        for _ in range(count):
            room, nests = MAX_LAUNCHES - self.launches, self.depth < 2
            rules: list[tuple[Callable[[], None], float]] = []
            if launches_only or room > 0:
                rules += [(self.step, 10), (self.for_each, 1), (self.pitched, 0.7)]
                rules += [(self.through_variable, 0.5), (self.solver, 0.8)]
                rules += [(self.fork, 1.5 * (room > 1)), (self.gather, 0.7)]
                rules += [(self.read_batch, 0.4), (self.write_batch, 0.3)]
            if not launches_only:
                rules += [(self.read_back, 3), (self.edit, 2), (self.move, 2), (self.clear, 0.7)]
                rules += [(self.swap, bool(self.swaps)), (self.set_symbol, 2 * bool(self.symbol))]
                rules += [(self.branch, 1.5 * nests), (self.closure, 0.5 * nests)]
                rules.append((self.temporary, nests))
            self.rng.choices([r for r, _ in rules], [weight for _, weight in rules])[0]()
