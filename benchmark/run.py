#!/usr/bin/env python3
"""Builds, runs and reports the benchmark. docs/contributing/building.md describes it."""

import argparse
import sys
from pathlib import Path

from driver import ROOT, BenchmarkError, build, execute, limits, plot, table
from driver.results import OURS, Results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("step", choices=["all", "build", "run", "report"], help="'all' does the other three")
    add("--build", type=Path, default=ROOT / "build", help="clad-gpu's build folder")
    add("--programs", type=Path, help="folder of programs (BUILD/benchmark/programs)")
    add("--json", type=Path, help="file of results (BUILD/benchmark/results.json)")
    add("--only", nargs="+", default=[], metavar="WORKLOAD", help="only these workloads")

    add = parser.add_argument_group("build").add_argument
    add("--jobs", type=int, default=1, help="parallel compilations")
    add("--flag", action="append", default=[], help="for the plugin, as in --flag=-fdeterministic")
    for peer, title in build.PEERS.items():
        add(f"--{peer}", type=Path, metavar="PLUGIN", help=f"also time {title}")
        add(f"--{peer}-clang", metavar="CLANG", help="the clang++ that loads it (ours)")
        add(f"--{peer}-cuda", type=Path, metavar="FOLDER", help="its CUDA toolkit (ours)")
        add(f"--{peer}-version", metavar="TEXT", help="its revision, for the report")
    add("--clad-include", type=Path, metavar="FOLDER", help="upstream Clad's headers")

    add = parser.add_argument_group("run").add_argument
    add("--simulate", action="store_true", help="check tiny sizes in clad-sim")
    add("--runs", type=int, help="most timed runs of a variant (15)")
    add("--timeout", type=float, default=120, help="seconds for each program (120)")

    add = parser.add_argument_group("report").add_argument
    add("--limits", type=Path, metavar="FILE", help="fail if a ratio exceeds its limit there")
    add("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER", help="holds performance.md")

    options = parser.parse_args()
    options.build = options.build.resolve()
    options.programs = (options.programs or options.build / "benchmark/programs").resolve()
    options.json = options.json or options.build / "benchmark/results.json"
    return options


def report(options: argparse.Namespace) -> bool:
    """Returns whether all is well with clad-gpu. A peer's failure is only a result."""
    results = Results.load(options.json)
    text, picture = table.render(results), plot.render(results)
    print(text)
    options.json.with_suffix(".md").write_text(text)
    options.json.with_suffix(".svg").write_text(picture)
    if results.is_complete and not results.is_tiny:
        table.replace_in(options.docs / "performance.md", text)
        (options.docs / "performance.svg").write_text(picture)
        print(f"Updated performance.md and performance.svg in {options.docs}.")

    problems = [f"{m.workload}: {m.status}" for m in results.failures() if m.tool == OURS]
    if options.limits:
        problems += limits.exceeded(results, options.limits)
    for problem in problems:
        print(f"FAIL {problem}")
    return not problems


def main() -> int:
    options = parse_arguments()
    try:
        if options.step in ("all", "build"):
            build.build(options)
        if options.step in ("all", "run"):
            execute.execute(options)
        if options.step in ("all", "report"):
            return 0 if report(options) else 1
    except (BenchmarkError, OSError) as error:
        print(f"benchmark: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
