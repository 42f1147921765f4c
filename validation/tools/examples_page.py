#!/usr/bin/env python3
"""Run each command of docs/examples.md, and write its output below it, up to what was assumed."""

from __future__ import annotations

import argparse
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/examples.md"
BLOCK = re.compile(r"^\$ stepsim ((?:.*\\\n)*.*)\n(?s:.*?)^```$", re.MULTILINE)


def refreshed(page: str, program: str) -> str:
    def block(found: re.Match[str]) -> str:
        call = [*shlex.split(program), *shlex.split(found[1].replace("\\\n", " "))]
        done = subprocess.run(call, cwd=ROOT, capture_output=True, encoding="utf-8", check=True)
        answer = done.stdout.partition("\nAssumed (")[0]
        return f"$ stepsim {found[1]}\n{answer}```"

    return BLOCK.sub(block, page)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/stepsim", help="the product's command")
    command = parser.parse_args().command
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8"), command), encoding="utf-8")
