"""Fails when ranges grow wide or miss real runs, or one run no longer sharpens its group."""

import subprocess
import sys
from pathlib import Path

import pytest

VALIDATION = Path(__file__).resolve().parents[1] / "validation"


def check(stepsim, tool, runs, *limits):
    call = [sys.executable, "-B", VALIDATION / "tools" / tool, "--command", stepsim.path]
    call += [VALIDATION / "measurements" / runs, "--require", *limits]
    return subprocess.run(call, capture_output=True, text=True)


def test_ranges_are_narrow_and_hold_real_runs(stepsim):
    limits = ["faster=15", "slower=15", "width=60", "memory_outside=25"]
    done = check(stepsim, "ranges.py", "training", *limits)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_other_runs_of_a_group_come_within_6_percent(stepsim):
    done = check(stepsim, "anchoring.py", "training", "time=6", "outside=25", "speedup_outside=28")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("tool", ["ranges.py", "anchoring.py"])
def test_a_missed_limit_fails(stepsim, tool):
    done = check(stepsim, tool, "training/hf-docs-nvlink.json", "width=0")
    assert (done.returncode, done.stdout.split()[-2:]) == (1, ["MISSED", "width>0"])
