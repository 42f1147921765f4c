#!/usr/bin/env python3
"""Hold stepsim's ranges against the published runs.

    ranges.py validation/measurements/training --require width=60 memory_outside=25

Every team weighs the same, as in `score`. Runs with tensor, pipeline, context or expert
parallelism are left out. All figures are percentages:

    faster, slower   runs below and above `step_time_range_s`, `absolute` sources
    width            median high / low - 1 of that range
    memory_outside   runs outside `memory.range_bytes`; to a figure of allocated or reserved memory,
                     the predicted rest of the device's is added first
    memory_width     median high / low - 1 of that range
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from scoring import judge, score

Run = Any  # The scorer's.
Row = tuple[float, float, float]  # Low, measured, high.


def time_row(run: Run) -> Row | None:
    if not (run.absolute and run.measured_s):
        return None
    low, high = run.result["step_time_range_s"]
    return low, run.measured_s, high


def memory_row(run: Run) -> Row | None:
    memory = run.result["memory"]
    for kind in reversed(score.MEMORY_KINDS):
        if f"{kind}_gib" in run.measured:
            rest = memory["device_bytes"] - memory[f"{kind}_bytes"]
            low, high = memory["range_bytes"]
            return low, run.measured[f"{kind}_gib"] * 2**30 + rest, high
    return None


def figures(runs: list[Run]) -> dict[str, float]:
    teams = score.grouped(runs, lambda run: run.team)
    times = [[row for run in team if (row := time_row(run))] for team in teams]
    sizes = [[row for run in team if (row := memory_row(run))] for team in teams]

    def width(rows: list[list[Row]]) -> Any:
        return score.quantile([[high / low - 1 for low, _, high in team] for team in rows], 0.5)

    shares = {
        "faster": score.average([[real < low for low, real, _ in team] for team in times]),
        "slower": score.average([[real > high for _, real, high in team] for team in times]),
        "width": width(times),
        "memory_outside": score.average(
            [[not low <= real <= high for low, real, high in team] for team in sizes]
        ),
        "memory_width": width(sizes),
    }
    return {name: 100 * share for name, share in shares.items() if share is not None}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--command", default="build/stepsim", help="the product's command")
    parser.add_argument("--require", nargs="*", default=[], metavar="FIGURE=MAX")
    args = parser.parse_args()

    runs = [run for run in score.load(args.paths) if run.layout == "data"]
    runs = [run for run in runs if not run.is_collective]
    score.ask_product(args.command, runs)
    return judge(f"{len(runs)} runs", figures(runs), args.require)


if __name__ == "__main__":
    sys.exit(main())
