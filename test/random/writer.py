"""Indented C++, with fresh names."""

from collections.abc import Iterator
from contextlib import contextmanager


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.indent = 0
        self.names = 0

    def emit(self, *lines: str) -> None:
        self.lines += ["  " * self.indent + line for line in lines]

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    @contextmanager
    def braces(self, head: str, tail: str = "}") -> Iterator[None]:
        self.emit(f"{head} {{".lstrip())
        self.indent += 1
        yield
        self.indent -= 1
        self.emit(tail)
