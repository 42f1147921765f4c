#!/usr/bin/env python3
"""Calibrates on each source's all-reduce rows, then scores those rows and its other collectives."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scoring import judge

SOURCES = Path(__file__).resolve().parents[1] / "measurements" / "collectives"


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


def errors(command: list[str], source: dict[str, Any], runs: list[Any]) -> list[float]:
    """In percent, for each run."""
    scenarios = [merged(source["base"], run.get("set", {})) for run in runs]
    done = subprocess.run(
        command, input=json.dumps(scenarios), capture_output=True, text=True, check=True
    )
    return [
        100 * abs(result["time_s"] / run["measured"]["time_s"] - 1)
        for run, result in zip(runs, json.loads(done.stdout), strict=True)
    ]


def score_source(program: str, path: Path, folder: Path) -> list[list[float]]:
    """The errors of its all-reduces and of the rest: with the catalog, then calibrated."""
    source = json.loads(path.read_text())
    given: list[Any] = []
    others: list[Any] = []
    for run in source["runs"]:
        op = merged(source["base"], run.get("set", {}))["collective"]["op"]
        (given if op == "all_reduce" else others).append(run)
    rows, profile = folder / path.name, folder / f"{path.stem}.profile.json"
    rows.write_text(json.dumps({**source, "runs": given}))
    subprocess.run(
        [program, "calibrate", "--from", str(rows), "--output", str(profile)],
        capture_output=True,
        check=True,
    )
    plain = [program, "collective", "-", "--json"]
    columns = []
    for command in (plain, [*plain, "--machine", str(profile)]):
        both = errors(command, source, given + others)
        columns += [both[: len(given)], both[len(given) :]]
    return columns


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/stepsim")
    parser.add_argument("--require", nargs="*", default=[], metavar="FIGURE=MAX")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        table = {
            path.stem: score_source(arguments.command, path, Path(folder))
            for path in sorted(SOURCES.glob("*.json"))
        }
    worst = [
        max(statistics.median(row[column]) for row in table.values() if row[column])
        for column in (2, 3)
    ]
    missed = sum(statistics.median(row[3]) > 12 for row in table.values() if row[3])
    table["all"] = [[e for row in table.values() for e in row[column]] for column in range(4)]
    print("| median error | all-reduce, catalog | others, catalog | all-reduce | others |")
    print("| --- | --- | --- | --- | --- |")
    for name, row in table.items():
        cells = [f"{statistics.median(column):.1f}%" if column else "" for column in row]
        print(f"| {name} | {' | '.join(cells)} |")
    figures = {
        "worst_all_reduce": worst[0],
        "worst_others": worst[1],
        "sources_over_12": missed,
        "others": statistics.median(table["all"][3]),
    }
    return judge("calibration", figures, arguments.require)


if __name__ == "__main__":
    sys.exit(main())
