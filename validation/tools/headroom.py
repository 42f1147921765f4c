#!/usr/bin/env python3
"""Hold the memory that `stepsim plan` keeps spare against the published runs.

    headroom.py validation/measurements/training --require beyond=20

Every team weighs the same, as in `score`. All figures are percentages:

    above      finished runs whose allocated or reserved memory was above the predicted
    beyond     those above it by more than the reserve
    fit        runs that ran out of memory, yet are predicted to fit
    planned    those that a plan would accept too
    rejected   finished runs that a plan would not accept
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from scoring import judge, score

Run = Any  # The scorer's.


def ran_out(run: Run) -> bool:
    return not run.measured.get("fits", True)


def reserve(run: Run, headroom: float) -> Any:
    """planner/search/headroom.hpp"""
    memory = run.result["memory"]
    held = memory["weights_bytes"] + memory["optimizer_bytes"]
    return headroom * (2 * memory["needed_bytes"] - held)


def excesses(run: Run) -> list[float]:
    kinds = [kind for kind in score.MEMORY_KINDS if f"{kind}_gib" in run.measured]
    memory = run.result["memory"]
    return [run.measured[f"{kind}_gib"] * 2**30 - memory[f"{kind}_bytes"] for kind in kinds[:1]]


def figures(runs: list[Run], headroom: float) -> dict[str, float]:
    def accepted(run: Run) -> Any:
        memory = run.result["memory"]
        room = memory["needed_bytes"] + reserve(run, headroom) <= memory["capacity_bytes"]
        return room and run.result["fits_host"]

    teams = score.grouped((run for run in runs if "memory" in run.result), lambda run: run.team)
    failed = [[run for run in team if ran_out(run)] for team in teams]
    sized = [[(run, over) for run in team for over in excesses(run)] for team in teams]
    rows = {
        "above": [[over > 0 for _, over in team] for team in sized],
        "beyond": [[over > reserve(run, headroom) for run, over in team] for team in sized],
        "fit": [[run.result["fits_gpu"] for run in team] for team in failed],
        "planned": [[accepted(run) for run in team] for team in failed],
        "rejected": [[not accepted(run) for run, _ in team] for team in sized],
    }
    shares = {name: score.average(values) for name, values in rows.items()}
    return {name: 100 * share for name, share in shares.items() if share is not None}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--command", default="build/stepsim", help="the product's command")
    parser.add_argument("--headroom", type=float, default=0.1)
    parser.add_argument("--require", nargs="*", default=[], metavar="FIGURE=MAX")
    args = parser.parse_args()

    runs = [
        run
        for run in score.load(args.paths)
        if ran_out(run) or any(key.endswith("_gib") for key in run.measured)
    ]
    runs = [run for run in runs if run.layout == "data"]
    score.ask_product(args.command, runs)
    return judge(f"{len(runs)} runs", figures(runs, args.headroom), args.require)


if __name__ == "__main__":
    sys.exit(main())
