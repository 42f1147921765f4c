#!/usr/bin/env python3
"""Anchor on one run of each measurement group, and predict the group's other runs.

    anchoring.py validation/measurements/training --require time=6

It asks as a user would: `stepsim compare` on one run, with its time as --observed and each other
run as a --with. Every team weighs the same, as in `score`. Runs with tensor, pipeline, context or
expert parallelism are left out. All figures are percentages:

    time, time90     median and 90th percentile of |predicted / measured - 1| of the other runs
    before           that median without the anchor
    outside          other runs outside their `step_time_range_s`
    width            median high / low - 1 of those ranges
    speedup_outside  measured speed-ups outside `speedup_range`
    unexplained      anchors that no plausible input accounts for; their groups count unanchored
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scoring import judge, score, summary

Json = dict[str, Any]
Run = Any  # The scorer's.


@dataclass
class Prediction:
    anchor: Run
    run: Run
    baseline: Json
    option: Json

    @property
    def error(self) -> float:
        return float(abs(self.option["result"]["step_time_s"] / self.run.measured_s - 1))

    @property
    def error_before(self) -> float:
        before = self.baseline["anchoring"]["before"]["step_time_s"]
        batches = self.run.global_batch / self.anchor.global_batch
        step = before * batches / self.option["speedup_before"]
        return float(abs(step / self.run.measured_s - 1))

    @property
    def outside(self) -> float:
        low, high = self.option["result"]["step_time_range_s"]
        return float(not low <= self.run.measured_s <= high)

    @property
    def width(self) -> float:
        low, high = self.option["result"]["step_time_range_s"]
        return float(high / low - 1)

    @property
    def speedup_outside(self) -> float:
        rates = [run.global_batch / run.measured_s for run in (self.run, self.anchor)]
        low, high = self.option["speedup_range"]
        return float(not low <= rates[0] / rates[1] <= high)

    @property
    def unexplained(self) -> float:
        return float(not self.baseline["anchoring"]["runs"][0]["accounted_for"])


def dotted(keys: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in keys.items():
        if isinstance(value, dict) and prefix + name not in ("model", "cluster.gpu"):
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def changes(anchor: Run, run: Run) -> str:
    """All of the run's keys, since another GPU resets some that may be equal."""
    keys = {key: None for key, _ in dotted(anchor.scenario)} | dict(dotted(run.scenario))
    return " ".join(f"{key}={json.dumps(value)}" for key, value in keys.items())


def predict(command: str, anchor: Run, group: list[Run]) -> list[Prediction]:
    others = [run for run in group if run is not anchor]
    call = [*shlex.split(command), "compare", "-", "--json", f"--observed={anchor.measured_s}s"]
    call += [f"--with={changes(anchor, run)}" for run in others]
    scenario = json.dumps(anchor.scenario)
    done = subprocess.run(call, input=scenario, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{anchor.name}: {done.stderr.strip()}")
    answer = json.loads(done.stdout)
    pairs = zip(others, answer["options"], strict=True)
    return [Prediction(anchor, run, answer["baseline"], option) for run, option in pairs]


def anchors(group: list[Run], most: int) -> list[Run]:
    """Spread evenly over the group, whatever they measured."""
    count = min(most, len(group))
    return [group[(2 * index + 1) * len(group) // (2 * count)] for index in range(count)]


def figures(predictions: list[Prediction]) -> dict[str, float]:
    teams = score.grouped(predictions, lambda each: each.run.team)

    def by_team(figure: Callable[[Prediction], float]) -> list[list[float]]:
        return [[figure(each) for each in team] for team in teams]

    shares = {
        "time": score.quantile(by_team(lambda each: each.error), 0.5),
        "time90": score.quantile(by_team(lambda each: each.error), 0.9),
        "before": score.quantile(by_team(lambda each: each.error_before), 0.5),
        "outside": score.average(by_team(lambda each: each.outside)),
        "width": score.quantile(by_team(lambda each: each.width), 0.5),
        "speedup_outside": score.average(by_team(lambda each: each.speedup_outside)),
        "unexplained": score.average(by_team(lambda each: each.unexplained)),
    }
    return {name: 100 * share for name, share in shares.items()}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--command", default="build/stepsim", help="the product's command")
    parser.add_argument("--grade", choices=("absolute", "relative"), default="absolute")
    parser.add_argument("--anchors", type=int, default=3, help="runs of a group to anchor on")
    parser.add_argument("--require", nargs="*", default=[], metavar="FIGURE=MAX")
    args = parser.parse_args()

    runs = [run for run in score.timed(score.load(args.paths)) if run.group]
    runs = [run for run in runs if run.layout == "data" and not run.is_collective]
    runs = [run for run in runs if run.absolute == (args.grade == "absolute")]
    groups = [group for group in score.grouped(runs, lambda run: run.group) if len(group) > 1]
    if not groups:
        sys.exit("no groups")
    jobs = [(anchor, group) for group in groups for anchor in anchors(group, args.anchors)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = pool.map(lambda job: predict(args.command, *job), jobs)
        predictions = [each for answer in answers for each in answer]

    for team in score.grouped(predictions, lambda each: each.run.team):
        print(f"{team[0].run.team:18}{len(team)} predictions: {summary(figures(team))}")
    return judge(f"{len(predictions)} predictions", figures(predictions), args.require)


if __name__ == "__main__":
    sys.exit(main())
