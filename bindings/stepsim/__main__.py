"""The `stepsim` command, and `python -m stepsim`: becomes the program that the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "stepsim"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
