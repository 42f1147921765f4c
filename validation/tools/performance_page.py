"""Rewrites the figures of docs/performance.md: performance_page STEPSIM BENCHMARKS"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from figures import fill, table

PAGE = "docs/performance.md"
JOB = {
    "model": "llama-2-7b",
    "cluster": {"gpu": "a100-sxm-80gb", "gpus_per_node": 8},
    "training": {"strategy": "zero3"},
}
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def run_suite(program: str) -> dict[str, Any]:
    """The median of five repetitions of each case, by name."""
    call = [program, "--benchmark_format=json", "--benchmark_repetitions=5"]
    cases = json.loads(subprocess.check_output(call))["benchmarks"]
    return {case["run_name"]: case for case in cases if case.get("aggregate_name") == "median"}


def write_scenarios(cases: dict[str, Any]) -> None:
    def seconds(name: str) -> float:
        case = cases[f"scenario/{name}"]
        return float(case["cpu_time"] * SECONDS[case["time_unit"]])

    rows = [
        [
            label,
            f"{seconds(name) * 1e6:,.0f} µs",
            f"{seconds(name) / seconds('zero3'):.2f}×",
            f"{seconds(f'{name}_unfolded') / seconds(name):,.0f}×",
        ]
        for name, label in (
            ("zero3", "Llama-2-7B, ZeRO-3, 8 GPUs"),
            ("zero3_1024_gpus", "the same on 1,024 GPUs"),
            ("zero3_64_passes", "the same with 64 accumulation passes"),
        )
    ]
    fill(PAGE, "scenarios", table(["job", "time", "against the first", "unfolded takes"], rows))


def write_rings(cases: dict[str, Any]) -> None:
    rows = []
    for hosts in (8, 1024):
        for uneven, sizes in enumerate(("equal", "uneven")):
            arguments = f"hosts:{hosts}/uneven:{uneven}"
            ours, peer = (
                cases[f"{who}_ring/{arguments}"]["flows"] for who in ("engine", "simgrid")
            )
            rows.append(
                [f"{hosts:,}", sizes, f"{ours:,.0f}", f"{peer:,.0f}", f"{ours / peer:.0f}×"]
            )
    fill(PAGE, "rings", table(["hosts", "sizes", "our flows/s", "SimGrid's", "ratio"], rows))


def run_process(program: str, scenarios: Any, cores: int, times: int) -> tuple[float, float]:
    """Median seconds on the clock, and peak megabytes, of `stepsim simulate --json`."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenarios, file)
        file.flush()
        call = ["taskset", "-c", allowed, "time", "-f%M", program, "simulate", file.name, "--json"]
        seconds = []
        for _ in range(times):
            start = time.perf_counter()
            done = subprocess.run(
                call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
            )
            seconds.append(time.perf_counter() - start)
    return median(seconds), int(done.stderr) * 1024 / 1e6


def write_processes(program: str) -> None:
    seconds, megabytes = run_process(program, JOB, cores=2, times=41)
    rows = [["1", "2", f"{seconds * 1e3:.0f} ms", "", f"{megabytes:.0f} MB"]]
    for count in (1000, 4000):
        timed = [run_process(program, [JOB] * count, cores, times=3) for cores in (1, 2)]
        for cores, (seconds, megabytes) in enumerate(timed, start=1):
            gain = f"{timed[0][0] / seconds:.2f}×"
            rows.append([f"{count:,}", str(cores), f"{seconds:.2f} s", gain, f"{megabytes:.0f} MB"])
    header = ["scenarios", "cores", "time", "speed against one core", "peak memory"]
    fill(PAGE, "processes", table(header, rows))


def main(program: str, suite: str) -> None:
    cases = run_suite(suite)
    write_scenarios(cases)
    write_rings(cases)
    write_processes(program)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    fill(PAGE, "machine", f"Measured on {len(processor)} virtual cores of: {processor[0]}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
