"""One measured figure and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    baseline: str
    target: str
    met: bool

    def __str__(self) -> str:
        verdict = "met" if self.met else "missed"
        return f"| {self.work} | {self.measured} | {self.baseline} | {self.target} | {verdict} |"
