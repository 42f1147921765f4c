#!/usr/bin/env python3
"""Speaks for two GPUs as stepsim-probes would, and misbehaves on request.

FAKE_PROBES holds pairs like "collective=crash": that probe is then taken for that request.
"""

import os
import sys
import time

SWAPS = dict(pair.split("=") for pair in os.environ.get("FAKE_PROBES", "").split())


def say(status="done", **fields):
    print(f"status={status}", *(f"{key}={value}" for key, value in fields.items()), sep="\t")
    sys.stdout.flush()


def seconds(request):
    """100 TFLOP/s, 800 GB/s in a GPU, and 10 GB/s and 10 us on any link."""
    size = float(request["bytes"])
    if request["probe"] == "matmul":
        return 2 * int(request["rows"]) * int(request["columns"]) * int(request["depth"]) / 100e12
    if request["probe"] in ("gpu-memory", "elementwise", "gpu-adam"):
        return size / 800e9
    return 10e-6 + size / 10e9


say(protocol=1)
for line in sys.stdin:
    request = dict(field.split("=", 1) for field in line.rstrip().split("\t"))
    probe = SWAPS.get(request["probe"], request["probe"])
    if probe == "describe":
        addresses = "0000:a1:00.0 0000:a2:00.0"
        say(addresses=addresses, capabilities="86,86", free="2e10,2e10", nccl=22809)
    elif probe == "new-group":
        say(id="00")
    elif probe == "who":
        say(process=os.getpid())
    elif probe == "refuse":
        say("unsupported", reason="cuBLASLt has no kernel for it")
    elif probe == "fail":
        say("failed", reason="cudaMalloc: an illegal memory access")
    elif probe == "babble":
        print("NCCL INFO", flush=True)
    elif probe == "crash":
        sys.exit("its last words")
    elif probe == "interrupt":
        os.kill(os.getppid(), 2)
        time.sleep(600)
    elif probe == "hang":
        time.sleep(600)
    else:
        gpus = len(request["gpus"].split(","))
        say(times=",".join([str(seconds(request))] * gpus), beside=",".join(["0.002"] * gpus))
