"""Fails when predictions fall back against the published measurements, or sizes against PyTorch."""

import subprocess
import sys
from pathlib import Path

VALIDATION = Path(__file__).resolve().parents[1] / "validation"


def check(stepsim, tool, *arguments):
    call = [sys.executable, "-B", VALIDATION / "tools" / tool, "--command", stepsim.path]
    done = subprocess.run([*call, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


def test_training_runs(stepsim):
    limits = "time=8 time90=30 whatif=8 regret=2.5 memory=7 misfit=12 outside=25 refused=0"
    runs = VALIDATION / "measurements/training"
    check(stepsim, "score", runs, "--layouts", "data", "--require", *limits.split())


def test_model_parallel_runs(stepsim):
    limits = "time=9 time90=30 whatif=6 regret=3.5 memory=8 misfit=12 outside=25 refused=0"
    runs = VALIDATION / "measurements/training"
    check(stepsim, "score", runs, "--layouts", "model", "--require", *limits.split())


def test_collectives(stepsim):
    runs = VALIDATION / "measurements/collectives"
    check(stepsim, "score", runs, "--require", "time=18", "whatif=20", "refused=0")


def test_model_sizes(stepsim):
    check(stepsim, "check-models")
