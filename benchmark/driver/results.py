"""What the steps hand to each other, as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import BenchmarkError

OURS = "clad-gpu"
# In the folder of programs: the Results that are known before anything runs.
MANIFEST = "manifest.json"


@dataclass
class Tool:
    title: str
    version: str
    compiler: str
    cuda: str = ""  # The release of the runtime, which a program reports.


@dataclass
class Measurement:
    tool: str
    workload: str
    variant: str  # primal, by_hand, gradient or adjoint_only; or the step that failed
    status: str  # ok, wrong, crash, timeout, compile error or no driver
    detail: str = ""
    error: float | None = None
    median_ms: float = 0
    spread_ms: float = 0  # The interquartile range.
    min_ms: float = 0
    max_ms: float = 0
    runs: int = 0
    peak_bytes: int = 0


@dataclass
class Results:
    tools: dict[str, Tool]
    workloads: dict[str, str]  # The folder of each: applications or kernels.
    is_complete: bool  # Whether no workload was left out, and no flag added.
    is_tiny: bool = False
    card: str = ""
    driver: str = ""
    measurements: list[Measurement] = field(default_factory=list)

    @staticmethod
    def load(path: Path) -> Results:
        try:
            data = json.loads(path.read_text())
            data["tools"] = {name: Tool(**tool) for name, tool in data["tools"].items()}
            data["measurements"] = [Measurement(**m) for m in data["measurements"]]
            return Results(**data)
        except (ValueError, KeyError, TypeError) as error:
            raise BenchmarkError(f"{path} does not hold results: {error}") from error

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def peers(self) -> list[str]:
        return [tool for tool in self.tools if tool != OURS]

    def of(self, tool: str, workload: str) -> list[Measurement]:
        return [m for m in self.measurements if (m.tool, m.workload) == (tool, workload)]

    def timed(self, tool: str, workload: str, *variants: str) -> Measurement | None:
        """The fastest of these variants that passed its check."""
        passed = [m for m in self.of(tool, workload) if m.status == "ok" and m.variant in variants]
        return min(passed, key=lambda m: m.median_ms, default=None)

    def best(self, tool: str, workload: str) -> Measurement | None:
        return self.timed(tool, workload, "gradient", "adjoint_only")

    def overhead(self, tool: str, workload: str) -> float | None:
        return ratio(self.best(tool, workload), self.timed(tool, workload, "primal"))

    def failures(self) -> list[Measurement]:
        return [m for m in self.measurements if m.status != "ok"]

    def failure(self, tool: str, workload: str) -> str:
        """The status of the first failure, or nothing."""
        return next((m.status for m in self.of(tool, workload) if m.status != "ok"), "")


def ratio(a: Measurement | None, b: Measurement | None) -> float | None:
    return a.median_ms / b.median_ms if a and b and b.median_ms > 0 else None


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    rounded = float(f"{value:.3g}")
    decimals = sum(rounded < bound for bound in (100, 10, 1, 0.1))
    return f"{rounded:.{decimals}f}"
