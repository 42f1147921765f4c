#!/usr/bin/env python3
"""Give `stepsim explain` each healthy measured run with its time, and count what it objects to.

    false_alarms.py validation/measurements/training --require alarms=10

The runs are those of grade `absolute` without model parallelism. All figures are percentages:

    alarms          runs with the verdict `unexplained`, or with any suspected fault
    alarms_by_team  the same, with every team weighing the same
    unexplained     runs with that verdict
    faults          runs with a fault that is shown: one that follows from their settings
    findings        runs with any finding at all, advice included
"""

from __future__ import annotations

import argparse
import json
import random
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scoring import judge, score

Json = dict[str, Any]
Run = Any  # The scorer's.


def has_fault(answer: Json, certainty: str) -> bool:
    return any(
        (finding["kind"], finding["certainty"]) == ("fault", certainty)
        for finding in answer["findings"]
    )


def is_alarm(answer: Json) -> bool:
    return answer["verdict"] == "unexplained" or has_fault(answer, "suspected")


def explain(command: str, runs: list[Run]) -> None:
    scenarios = [run.scenario | {"observed": {"step_time": f"{run.measured_s}s"}} for run in runs]
    call = [*shlex.split(command), "explain", "-", "--json"]
    done = subprocess.run(call, input=json.dumps(scenarios), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr.strip() or "stepsim failed on a run")
    for run, answer in zip(runs, json.loads(done.stdout), strict=True):
        if "error" in answer:
            sys.exit(f"{run.name}: {answer['error']}")
        run.result = answer


def figures(runs: list[Run]) -> dict[str, float]:
    def share(holds: Callable[[Json], bool]) -> float:
        return 100 * sum(holds(run.result) for run in runs) / len(runs)

    teams = score.grouped(runs, lambda run: run.team)
    by_team = score.average([[float(is_alarm(run.result)) for run in team] for team in teams])
    return {
        "alarms": share(is_alarm),
        "alarms_by_team": 100 * by_team,
        "unexplained": share(lambda answer: answer["verdict"] == "unexplained"),
        "faults": share(lambda answer: has_fault(answer, "shown")),
        "findings": share(lambda answer: bool(answer["findings"])),
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--command", default="build/stepsim", help="the product's command")
    parser.add_argument("--sample", type=int, help="take only this many runs, always the same")
    parser.add_argument("--require", nargs="*", default=[], metavar="FIGURE=MAX")
    arguments = parser.parse_args()

    runs = [
        run
        for run in score.load(arguments.paths)
        if run.absolute and not run.is_collective and run.layout == "data" and run.measured_s
    ]
    if arguments.sample:
        runs = random.Random(1).sample(runs, min(arguments.sample, len(runs)))
    explain(arguments.command, runs)

    shown = Counter(
        f"{finding['cause']} ({finding['kind']})"
        for run in runs
        for finding in run.result["findings"]
        if finding["certainty"] == "shown"
    )
    for cause, count in shown.most_common():
        print(f"{count:5}  {cause}")
    for run in runs:
        if is_alarm(run.result):
            print(f"alarm  {run.name}")
    return judge(f"{len(runs)} healthy runs", figures(runs), arguments.require)


if __name__ == "__main__":
    sys.exit(main())
