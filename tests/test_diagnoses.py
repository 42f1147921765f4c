"""Fails when `explain` misses the cause of a public report, or cries wolf on healthy runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
REPORTS = ROOT.parent / "shared/samples/reports.json"


def reports():
    if not REPORTS.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="the sample reports are absent"))]
    listed = [each for each in json.loads(REPORTS.read_text()) if "scenario" in each]
    return [pytest.param(each, id=each["cause"]) for each in listed]


def words(keys, prefix=""):
    for name, value in keys.items():
        if isinstance(value, dict):
            yield from words(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}={json.dumps(value)}"


@pytest.mark.parametrize("both_runs", [False, True])
@pytest.mark.parametrize("report", reports())
def test_the_confirmed_cause_is_named(stepsim, report, both_runs):
    runs = [f"{report['measured']['step_time_s']}s"] if "measured" in report else []
    contrast = report.get("contrast", {})
    if both_runs and "measured" in contrast:
        runs.append(" ".join([*words(contrast["set"]), f"{contrast['measured']['step_time_s']}s"]))
    observed = [f"--observed={run}" for run in runs]
    answer = stepsim.json("explain", "-", *observed, stdin=json.dumps(report["scenario"]))
    causes = [finding["cause"] for finding in answer["findings"]]
    assert report["cause"] in (causes if answer["verdict"] == "unexplained" else causes[:3])


def false_alarms(stepsim, runs, *flags):
    call = [sys.executable, "-B", ROOT / "validation/tools/false_alarms.py"]
    call += ["--command", stepsim.path, ROOT / "validation/measurements" / runs, *flags]
    return subprocess.run(call, capture_output=True, text=True)


def test_healthy_runs_raise_few_false_alarms(stepsim):
    done = false_alarms(stepsim, "training", "--require", "alarms=9.9", "alarms_by_team=9.9")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_missed_limit_fails(stepsim):
    done = false_alarms(stepsim, "training/hf-docs-nvlink.json", "--require", "findings=0")
    assert (done.returncode, done.stdout.split()[-2:]) == (1, ["MISSED", "findings>0"])
