"""Writes the C++ examples of the README and docs/ to files, and lists those that no test uses.

    extract.py FOLDER

An example is named after its page and section, as in api.requests, or api.requests2 for the second
there. NAME.tail is its last paragraph and NAME.head the rest, since many show declarations and then
statements. PAGE.cu is all of a page's C++, PAGE.rs its Rust, and PAGE.txt its output.
"""

import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parents[1]
# Its examples are parts of the compiler.
EXEMPT = {"architecture", "extending"}


def extract(page: Path, folder: Path) -> list[str]:
    """Returns the names of the page's examples."""
    names: list[str] = []
    whole = {"cpp": "", "rust": "", "text": ""}
    section = "top"
    text = page.read_text()
    for found in re.finditer(r"^##+ ([^\n]*)$|^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        heading, language, code = found.groups()
        if heading:
            section = re.sub(r"\W+", "-", heading.lower()).strip("-")
        if language in whole:
            whole[language] += code
        if language == "cpp":
            stem = f"{page.stem}.{section}"
            earlier = sum(name.rstrip("0123456789") == stem for name in names)
            names.append(f"{stem}{earlier + 1}" if earlier else stem)
            head, _, tail = code.rpartition("\n\n")
            for suffix, part in [("", code), (".head", head + "\n"), (".tail", tail)]:
                (folder / f"{names[-1]}{suffix}").write_text(part)
    for language, suffix in [("cpp", "cu"), ("rust", "rs"), ("text", "txt")]:
        (folder / f"{page.stem}.{suffix}").write_text(whole[language])
    return names


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    tests = "".join(path.read_text() for path in TESTS.rglob("*.*") if path.suffix != ".pyc")
    unused = [
        name
        for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
        for name in extract(page, folder)
        if page.stem not in EXEMPT
        and f"%t/{page.stem}.cu" not in tests
        and not re.search(rf"{re.escape(name)}(\.head|\.tail)?[\" ]", tests)
    ]
    for name in unused:
        print(f"no test in test/docs includes the example {name}")


if __name__ == "__main__":
    main()
