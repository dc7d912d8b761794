"""Lists broken links, and disagreements between the index of errors and the sources."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def joined(source: Path) -> str:
    """Its text, with adjacent string literals made one."""
    return re.sub(r'"\s*\\?\n\s*"', "", source.read_text())


def check_links() -> None:
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                print(f"{page.name} links to {path}#{anchor}, which does not exist")


def check_errors() -> None:
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference/errors.md").read_text(), re.M)
    phrases = [phrase for row in rows for phrase in re.findall(r"`([^`]*)`", row)]
    folders = [ROOT / each for each in ("include", "lib", "tools")]
    sources = "".join(joined(path) for each in folders for path in each.rglob("*.*"))
    for phrase in phrases:
        if phrase not in sources:
            print(f"no message has the words '{phrase}'")
    declared = joined(ROOT / "lib/Support/Diagnostics.def")
    for text in re.findall(r'(?:Error|Warning),\s*"(.*)"', declared):
        if not any(phrase in text for phrase in phrases):
            print(f"the index of errors lacks '{text}'")


if __name__ == "__main__":
    check_links()
    check_errors()
