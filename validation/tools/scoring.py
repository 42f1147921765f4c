"""The scorer as a module, and the last line that the tools built on it share."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace

score = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("score"))))


def summary(figures: dict[str, float]) -> str:
    return " ".join(f"{name}={value:.1f}" for name, value in figures.items())


def judge(subject: str, figures: dict[str, float], required: list[str]) -> int:
    """Prints the figures. The exit status is 1 if any is above its FIGURE=MAX in `required`."""
    limits = dict(limit.split("=") for limit in required)
    missed = [
        f"{name}>{limit}"
        for name, limit in limits.items()
        if figures.get(name, math.inf) > float(limit)
    ]
    print(f"{subject}: {summary(figures)}" + (f"  MISSED {' '.join(missed)}" if missed else ""))
    return 1 if missed else 0
