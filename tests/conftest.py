"""Runs the built program: the one that STEPSIM names, or build/stepsim."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("STEPSIM", ROOT / "build/stepsim")).resolve()

# The package that was built beside it, for the tests and for the processes that they start.
PACKAGE = str(PROGRAM.parent / "python")
sys.path.insert(0, PACKAGE)
os.environ["PYTHONPATH"] = PACKAGE


class Program:
    def __init__(self, path):
        self.path = path

    def run(self, *arguments, stdin="", cwd=ROOT):
        """The finished process, whatever its exit status."""
        call = [self.path, *map(str, arguments)]
        return subprocess.run(call, input=stdin, cwd=cwd, capture_output=True, encoding="utf-8")

    def text(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def refusal(self, *arguments, **options):
        """The message for input that must be refused."""
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr


@pytest.fixture(scope="session")
def stepsim():
    return Program(PROGRAM)
