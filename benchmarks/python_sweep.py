"""How much longer 10,000 scenarios take through Python than in C++ alone. The target is 1.3.

    PYTHONPATH=build/python python benchmarks/python_sweep.py [--scenarios N] [--cpu-time]

There are two baselines, both measured in this run:

- The program, which answers the same list from a file with --json. It is held against a sweep
  whose every figure is read, with to_dict().
- The simulations alone: the share of the sweep's own call that is spent in C++, with nothing read
  or written. It is held against the whole call.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stepsim
from stepsim import _core, _sweep, _tasks
from stepsim._objects import frozen

TARGET = 1.3
GRID: dict[str, list[Any]] = {
    "training.seq_len": [128 * n for n in range(1, 11)],
    "training.micro_batch": [1, 2, 4, 8, 16],
    "cluster.gpu": ["rtx-3090", "rtx-4090", "a100-sxm-80gb", "h100-sxm", "l40s"],
    "cluster.gpus_per_node": [2, 4],
    "training.strategy": ["ddp", "zero2", "zero3", "fsdp"],
    "model": ["gpt2", "llama-2-7b", "llama-3-8b", "llama-2-13b", "mistral-7b"],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=10_000, choices=range(1000, 10_001, 1000))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    grid = GRID | {"training.seq_len": GRID["training.seq_len"][: arguments.scenarios // 1000]}
    scenarios = [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]

    def now() -> float:
        return sum(os.times()[:4]) if arguments.cpu_time else time.perf_counter()

    def timed(work: Callable[[], Any]) -> tuple[float, Any]:
        start = now()
        outcome = work()
        return now() - start, outcome

    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenarios, file)
        file.flush()
        call = [str(Path(stepsim.__file__).parent / "bin/stepsim"), "simulate", file.name, "--json"]
        program, printed = timed(lambda: subprocess.check_output(call))
    calls, _ = _sweep._calls((scenarios,), {})
    alone, _ = timed(lambda: _tasks.finish(_core.start_sweep(calls, frozen([]))))

    print(f"{len(scenarios):,} scenarios")
    print(f"  C++, the simulations alone  {alone:7.2f} s")
    print(f"  C++, the program's JSON     {program:7.2f} s")
    ratios = []
    sweeps: dict[str, Callable[[], stepsim.Sweep]] = {
        "grid": lambda: stepsim.sweep(grid=grid, progress=False),
        "list": lambda: stepsim.sweep(scenarios, progress=False),
    }
    for name, sweep in sweeps.items():
        swept, result = timed(sweep)
        read, data = timed(result.to_dict)
        if [row["result"] for row in data["rows"]] != json.loads(printed):
            sys.exit("the sweep's results are not the program's")
        ratios += [swept / alone, (swept + read) / program]
        print(f"  Python, a {name}              {swept:7.2f} s  {ratios[-2]:.2f}x the simulations")
        print(f"    with to_dict()            {swept + read:7.2f} s  {ratios[-1]:.2f}x the program")
    return 0 if max(ratios) <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
