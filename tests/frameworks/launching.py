"""Runs an emitted launch.sh against a torchrun that only tells what it was given."""

import os
import subprocess

TORCHRUN = """#!/usr/bin/env bash
printf '%s\\n' "${CUDA_DEVICE_MAX_CONNECTIONS:-}" "$@"
"""


def started_command(folder):
    """torchrun's arguments, and the variables that Megatron checks."""
    stand_in = folder / "torchrun"
    stand_in.write_text(TORCHRUN)
    stand_in.chmod(0o700)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "MASTER_ADDR": "localhost"}
    connections, *words = subprocess.check_output(
        [folder / "launch.sh"], env=environment, text=True
    ).splitlines()
    return words, {"CUDA_DEVICE_MAX_CONNECTIONS": connections} if connections else {}
