"""The `stepsim` command, and `python -m stepsim`: becomes the program that the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "stepsim"
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
