"""Writes the examples of the README and docs/ to files, and lists those that no test uses.

    extract.py FOLDER [BUILD]

A block whose first line is a comment with a file's name starts that file, in FOLDER/PAGE. The later
C++ blocks of the tutorial go on with it. FOLDER/PAGE also gets the page's commands as `run.sh`, its
output as FileCheck's `expected`, and a link to BUILD.

Other C++ is named after its page and section, as in api.requests, or api.requests2 for the second
there. NAME.tail is its last paragraph and NAME.head the rest, since many show declarations and then
statements. PAGE.rs and PAGE.py are a page's other Rust and Python.
"""

import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parents[1]
BLOCK = re.compile(r"^##+ ([^\n]*)$|^```(\w*)\n(.*?)^```$", re.M | re.S)
FILE_NAME = re.compile(r"(?://|#) ([\w/]+\.\w+)\n")
SUFFIXES = {"rust": "rs", "python": "py"}


def append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def extract(page: Path, folder: Path) -> list[str]:
    """Returns the names by which tests know the page's examples."""
    names: list[str] = []
    own, section, file = folder / page.stem, "top", None
    for heading, language, code in BLOCK.findall(page.read_text()):
        if heading:
            section = re.sub(r"\W+", "-", heading.lower()).strip("-")
        elif named := FILE_NAME.match(code):
            file = own / named[1]
            append(file, code)
            names.append(f"%t/{page.stem}")
        elif language == "cpp" and file and page.stem == "tutorial":
            append(file, code)
        elif language == "sh":
            # The tests have made the build.
            append(own / "run.sh", code.removeprefix("make\n"))
        elif language == "text":
            lines = code.replace("...", "{{.*}}").splitlines()
            append(own / "expected", "".join(f"CHECK: {line}\n" for line in lines))
        elif language in SUFFIXES:
            append(folder / f"{page.stem}.{SUFFIXES[language]}", code)
        elif language == "cpp":
            stem = f"{page.stem}.{section}"
            earlier = sum(name.rstrip("0123456789") == stem for name in names)
            names.append(f"{stem}{earlier + 1}" if earlier else stem)
            head, _, tail = code.rpartition("\n\n")
            for suffix, part in [("", code), (".head", head + "\n"), (".tail", tail)]:
                append(folder / f"{names[-1]}{suffix}", part)
    if own.exists() and len(sys.argv) > 2:
        (own / "build").symlink_to(sys.argv[2])
    return names


def main() -> None:
    tests = "".join(path.read_text() for path in TESTS.rglob("*.*") if path.suffix != ".pyc")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        for name in extract(page, Path(sys.argv[1])):
            if not re.search(rf"{re.escape(name)}(\.head|\.tail)?[\"/\s]", tests):
                print(f"no test in test/docs includes the example {name}")


if __name__ == "__main__":
    main()
