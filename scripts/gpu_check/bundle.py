"""stepsim with every library that it loads, down to the C library and its loader."""

import re
import shutil
import subprocess
from pathlib import Path

MOST_BYTES = 60e6


def make(program: Path, folder: Path) -> int:
    """Fills `folder`, and gives its size in bytes."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    subprocess.run(["strip", "-o", folder / "stepsim", program], check=True)
    for library in map(Path, re.findall(r"(?<=\s)(/.+) \(0x", listing)):
        shutil.copy(library, folder / library.name)
    size = sum(file.stat().st_size for file in folder.iterdir())
    if size > MOST_BYTES:
        raise SystemExit(f"gpu-check: the bundle has {size / 1e6:.0f} MB; is it a debugging build?")
    return size


def command(folder: Path) -> list[str]:
    """The words that run the stepsim in `folder`. Its children keep the machine's own libraries."""
    loaders = list(folder.glob("ld-linux*"))
    if not loaders:
        raise SystemExit(
            f"gpu-check: there is no bundle in {folder}\n"
            "  run `scripts/gpu-check --bundle` where stepsim can be built, and bring that folder"
        )
    loaders[0].chmod(0o755)  # Not every way of copying keeps it.
    return [str(loaders[0]), "--library-path", str(folder), str(folder / "stepsim")]
