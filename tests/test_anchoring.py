"""Fails when one real run no longer sharpens the other runs of its group."""

import subprocess
import sys
from pathlib import Path

VALIDATION = Path(__file__).resolve().parents[1] / "validation"


def check(stepsim, runs, *limits):
    tool = [sys.executable, "-B", VALIDATION / "tools/anchoring.py", "--command", stepsim.path]
    call = [*tool, VALIDATION / "measurements" / runs, "--require", *limits]
    return subprocess.run(call, capture_output=True, text=True)


def test_the_other_runs_of_a_group_come_within_6_percent(stepsim):
    done = check(stepsim, "training", "time=6")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_missed_limit_fails(stepsim):
    done = check(stepsim, "training/hf-docs-nvlink.json", "time=0")
    assert (done.returncode, done.stdout.split()[-2:]) == (1, ["MISSED", "time>0"])
