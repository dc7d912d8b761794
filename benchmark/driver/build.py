"""Compiles one program for each tool and workload, so that a failure costs only its own result.

Ninja does the work, and repeats only what is out of date. The folder of programs ends up with
TOOL/WORKLOAD and a manifest, and can be copied to another machine.
"""

import argparse
import hashlib
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import ROOT, BenchmarkError, select
from .results import MANIFEST, OURS, Measurement, Results, Tool

PEERS = {"enzyme": "Enzyme", "clad": "upstream Clad"}
SOURCES = ROOT / "benchmark"
COMPILE_SECONDS = 600

# A program whose compilation fails is removed, and its log says why.
RULES = f"""
rule compile
  command = $driver -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  description = Compiling $in
rule program
  command = rm -f $out && timeout --verbose {COMPILE_SECONDS} $
    $driver -MD -MF $stem.d -MT $out -c $in -o $stem.o >$stem.log 2>&1 && $
    $linker $stem.o $objects $libraries -pthread -s -o $out >>$stem.log 2>&1
  depfile = $stem.d
  description = Building $stem
"""


@dataclass
class Toolchain:
    name: str
    title: str
    version: str
    plugin: Path
    clang: list[str]  # Compiles CUDA, without the plugin.
    libraries: list[str]
    options: list[str]  # Load the plugin.

    def source(self, workload: Path) -> Path:
        return SOURCES / "enzyme" / workload.name if self.name == "enzyme" else workload


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def our_toolchain(build: Path, flags: list[str]) -> Toolchain:
    plugin = build / "lib/clad.so"
    if not plugin.is_file():
        raise BenchmarkError(f"there is no {plugin}; run make first")
    revision = ""
    if shutil.which("git"):
        revision = output_of("git", "-C", str(ROOT), "describe", "--always", "--dirty")
    clang = [str(build / "bin/clang++"), "--config", str(build / "cuda.cfg")]
    options = ["--config", str(build / "plugin.cfg")]
    options += [f"-fplugin-arg-clad-{flag}" for flag in flags]
    return Toolchain(OURS, OURS, " ".join([revision, *flags]), plugin, clang, [], options)


def peer_toolchain(name: str, ours: Toolchain, options: argparse.Namespace) -> Toolchain:
    given = vars(options)
    plugin = given[name].resolve()
    if not plugin.is_file():
        raise BenchmarkError(f"there is no plugin {plugin}")
    compiler = shutil.which(given[f"{name}_clang"] or ours.clang[0])
    if not compiler:
        raise BenchmarkError(f"cannot run {given[f'{name}_clang']}")

    clang, libraries = [str(Path(compiler).absolute())], []
    if given[f"{name}_cuda"]:
        cuda = given[f"{name}_cuda"].resolve()
        configuration = (options.build / "cuda.cfg").read_text()
        clang += re.findall(r"--cuda-gpu-arch=\S+", configuration)
        clang += [f"--cuda-path={cuda}", "--no-cuda-include-ptx=all"]
        clang += ["-Wno-unknown-cuda-version", "-Qunused-arguments"]
        # Static, as the machine that runs the programs need not have this toolkit.
        libraries = [f"-L{cuda}/lib64", "-lcudart_static", "-ldl", "-lrt"]
    else:
        clang += ours.clang[1:]

    load = [f"-fplugin={plugin}"]
    if name == "clad":
        if not options.clad_include:
            raise BenchmarkError("--clad needs --clad-include")
        load += [f"-I{options.clad_include.resolve()}", "-DBENCH_UPSTREAM_CLAD"]
    digest = hashlib.sha256(plugin.read_bytes()).hexdigest()[:12]
    version = given[f"{name}_version"] or f"with SHA-256 {digest}"
    return Toolchain(name, PEERS[name], version, plugin, clang, libraries, load)


def flags_in(source: Path) -> list[str]:
    return " ".join(re.findall(r"^// FLAGS:(.*)", source.read_text(), re.MULTILINE)).split()


def escape(path: Path) -> str:
    return re.sub(r"([$ :])", r"$\1", str(path))


def edge(rule: str, output: Path, source: Path, needs: list[Path], **words: list[str]) -> str:
    lines = [f"build {escape(output)}: {rule} {escape(source)} | {' '.join(map(escape, needs))}"]
    lines += [f"  {key} = {shlex.join(value).replace('$', '$$')}" for key, value in words.items()]
    return "\n".join(lines) + "\n"


def harness_edges(tool: Toolchain) -> dict[Path, str]:
    """By object. Tools that have the same compiler share them."""
    key = hashlib.sha256(shlex.join(tool.clang).encode()).hexdigest()[:8]
    edges = {}
    for source in sorted((SOURCES / "harness").glob("*.c*")):
        output = Path(f"harness-{key}", f"{source.stem}.o")
        edges[output] = edge(
            "compile", output, source, [], driver=[*tool.clang, "-std=c++17", "-O1"]
        )
    return edges


def write_ninja_file(work: Path, tools: list[Toolchain], workloads: list[Path]) -> None:
    edges: dict[Path, str] = {}
    for tool in tools:
        harness = harness_edges(tool)
        edges.update(harness)
        for source in filter(Path.is_file, map(tool.source, workloads)):
            program = Path(tool.name, source.stem)
            edges[program] = edge(
                "program",
                program,
                source,
                [*harness, tool.plugin],
                stem=[str(program)],
                driver=[*tool.clang, "-std=c++17", "-O3", *tool.options, *flags_in(source)],
                linker=tool.clang,
                objects=[str(path) for path in harness],
                libraries=tool.libraries,
            )
    work.mkdir(parents=True, exist_ok=True)
    (work / "build.ninja").write_text(RULES + "".join(edges.values()))


def first_error(log: Path) -> str:
    """The line that says most about a failure, without this machine's folders."""
    if not log.is_file():
        return "the harness did not compile"
    lines = log.read_text(errors="replace").splitlines() or ["no output"]
    line = next(
        (x for x in lines if re.search(r"error|fatal|Assertion|timeout|Unknown", x)), lines[-1]
    )
    return re.sub(r"(?<![\w.])/\S*/", "", line)[:200]


def build(options: argparse.Namespace) -> None:
    ours = our_toolchain(options.build, options.flag)
    tools = [ours] + [peer_toolchain(p, ours, options) for p in PEERS if vars(options)[p]]
    folders = {
        source.stem: (folder, source)
        for folder in ("applications", "kernels")
        for source in sorted((SOURCES / folder).rglob("*.cu"))
    }
    names = select(folders, options.only)
    sources = [folders[name][1] for name in names]

    work = options.programs.with_name(options.programs.name + "-objects")
    write_ninja_file(work, tools, sources)
    subprocess.run(["ninja", "-C", work, "-k", "0", "-j", str(options.jobs)], check=False)

    workloads = {name: folders[name][0] for name in names}
    manifest = Results({}, workloads, is_complete=len(names) == len(folders) and not options.flag)
    for tool in tools:
        compiler = "Clang " + output_of(tool.clang[0], "-dumpversion")
        manifest.tools[tool.name] = Tool(tool.title, tool.version, compiler)
        (options.programs / tool.name).mkdir(parents=True, exist_ok=True)
        for source in sources:
            program = work / tool.name / source.stem
            if not tool.source(source).is_file():
                status, detail = "no driver", ""
            elif not program.is_file():
                status, detail = "compile error", first_error(program.with_suffix(".log"))
                print(f"{tool.name} {source.stem}: see {program.with_suffix('.log')}")
            else:
                shutil.copy(program, options.programs / tool.name)
                continue
            manifest.measurements.append(
                Measurement(tool.name, source.stem, "build", status, detail)
            )
    manifest.save(options.programs / MANIFEST)
