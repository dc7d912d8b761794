#!/usr/bin/env python3
"""Runs clang-tidy on the sources of a build that the standard input names.

Most of its time goes to headers. So the files of a folder that share their flags are first checked
as one. Only those that this blames, for a finding or for a name that two of them define, are then
checked alone, and only that decides.
"""

import argparse
import bisect
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Flags = tuple[str, ...]


def flags_by_source(build: Path) -> dict[Path, Flags]:
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        sources = [Path(entry["file"])]
        if sources[0].parent.name == "Unity":
            sources = list(map(Path, re.findall(r'#include "(.*)"', sources[0].read_text())))
        for source in sources:
            found[source.resolve()] = tuple(command[1 : command.index("-o")])
    return found


def tidy(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def blamed(sources: list[Path], flags: Flags) -> list[Path]:
    """Those of `sources` that have findings when they are joined."""
    # It seems to lie among them, so it finds their headers and their configuration.
    joined = sources[0].with_name("joined-sources.cpp")
    text, starts = b"", []
    for source in sources:
        starts.append(text.count(b"\n") + 1)
        text += source.read_bytes() + b"\n"
    with tempfile.TemporaryDirectory() as work:
        contents, overlay = Path(work, "contents"), Path(work, "overlay.json")
        contents.write_bytes(text)
        file = {"type": "file", "name": str(joined), "external-contents": str(contents)}
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [file]}))
        result = tidy(f"--vfsoverlay={overlay}", joined, "--", *flags, "-ferror-limit=0")
    if result.returncode == 0:
        return []
    lines = re.findall(rf"{re.escape(joined.name)}:(\d+):\d+: error", result.stdout)
    return sorted({sources[bisect.bisect(starts, int(line)) - 1] for line in lines}) or sources


def suspects(sources: list[Path], flags: Flags) -> list[Path]:
    """Those of `sources` that must be checked alone."""
    if len(sources) < 2 or not flags:
        return sources
    found = blamed(sources, flags)
    # An error may have hidden findings in the others.
    return found and found + suspects([each for each in sources if each not in found], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    known = flags_by_source(options.build)
    groups: defaultdict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for name in sys.stdin.read().splitlines():
        source = Path(name).resolve()
        groups[source.parent, known.get(source, ())].append(source)

    def check(source: Path) -> subprocess.CompletedProcess[str]:
        if source in known:
            return tidy(source, "--", *known[source])
        return tidy("-p", options.build, source)

    status = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        lists = pool.map(suspects, groups.values(), [flags for _, flags in groups])
        alone = [source for sources in lists for source in sources]
        for result in pool.map(check, alone):
            if result.returncode:
                print(result.stdout + result.stderr, end="", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
