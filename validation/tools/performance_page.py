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


def run_suite(program: str, pattern: str, repetitions: int) -> dict[str, Any]:
    """The median of each case that matches, by name."""
    call = [program, "--benchmark_format=json", f"--benchmark_filter={pattern}"]
    call += [f"--benchmark_repetitions={repetitions}"]
    # Interleaved, so that a neighbour's load falls on all cases alike.
    call += ["--benchmark_min_time=0.1", "--benchmark_enable_random_interleaving=true"]
    cases = json.loads(subprocess.check_output(call))["benchmarks"]
    return {case["run_name"]: case for case in cases if case.get("aggregate_name") == "median"}


def write_scenarios(cases: dict[str, Any]) -> None:
    def seconds(name: str) -> float:
        case = cases[f"scenario/{name}"]
        return float(case["cpu_time"] * SECONDS[case["time_unit"]])

    def unfolded(name: str) -> str:
        if f"scenario/{name}_unfolded" not in cases:
            return "not run"
        return f"{seconds(f'{name}_unfolded') / seconds(name):,.0f}×"

    rows = [
        [
            label,
            f"{seconds(name) * 1e6:,.0f} µs",
            f"{seconds(name) / seconds('zero3'):.2f}×",
            unfolded(name),
        ]
        for name, label in (
            ("zero3", "Llama-2-7B, ZeRO-3, 8 GPUs"),
            ("zero3_1024_gpus", "the same on 1,024 GPUs"),
            ("zero3_64_passes", "the same with 64 accumulation passes"),
            ("pipeline_128_gpus", "Llama-3.1-405B, 16 interleaved stages of 8 GPUs, 128 passes"),
            ("pipeline_16384_gpus", "the same on 16,384 GPUs"),
        )
    ]
    fill(PAGE, "scenarios", table(["job", "time", "against the first", "unfolded takes"], rows))


def write_plans(cases: dict[str, Any]) -> None:
    def seconds(case: Any) -> float:
        return float(case["real_time"] * SECONDS[case["time_unit"]])

    rows = []
    for name, label in (
        ("8_gpus", "Llama-3-8B on up to 8 RTX 4090s"),
        ("1024_gpus", "Llama-3-70B on up to 1,024 H100s"),
        ("4096_gpus", "GPT-3 175B on up to 4,096 H100s"),
    ):
        pruned = cases[f"plan/{name}/real_time"]
        whole = cases.get(f"plan/{name}_exhaustive/real_time")  # The large ones take minutes.
        counts = [f"{pruned[count]:,.0f}" for count in ("searched", "simulated")]
        ratio = f"{seconds(whole) / seconds(pruned):.1f}×" if whole else "not run"
        rows.append([label, *counts, f"{seconds(pruned):.2f} s", ratio])
    head = ["job", "candidates", "simulated", "time", "`--exhaustive` takes"]
    fill(PAGE, "plans", table(head, rows))


def megabytes_of(printed: bytes) -> float:
    """From what `time -f%M` prints. A failure adds words to the kilobytes, and so stops here."""
    return int(printed) * 1024 / 1e6


def write_memory(suite: str) -> None:
    rows = []
    for case, label in (
        ("scenario/pipeline_16384_gpus", "Llama-3.1-405B on 16,384 GPUs"),
        ("plan/8_gpus/", "the plan for 8 GPUs"),
        ("plan/1024_gpus/", "the plan for 1,024 GPUs"),
        ("plan/4096_gpus/", "the plan for 4,096 GPUs"),
    ):
        call = ["time", "-f%M", suite, f"--benchmark_filter=^{case}"]
        kilobytes = subprocess.run(call, capture_output=True, check=True).stderr.split()[-1]
        rows.append([label, f"{megabytes_of(kilobytes):.0f} MB"])
    fill(PAGE, "memory", table(["case", "peak memory"], rows))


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


def run_processes(program: str, scenarios: Any, cores: list[list[int]]) -> tuple[float, float]:
    """Seconds on the clock and peak megabytes of `simulate`, run at once on each set of cores."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenarios, file)
        file.flush()
        call = ["time", "-f%M", program, "simulate", file.name, "--json"]
        start = time.perf_counter()
        running = [
            subprocess.Popen(
                ["taskset", "-c", ",".join(map(str, allowed)), *call],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            for allowed in cores
        ]
        megabytes = sum(megabytes_of(process.communicate()[1]) for process in running)
    return time.perf_counter() - start, megabytes


def time_bare(program: str) -> float:
    """One scenario, without the two wrappers, whose own start would be a good part of its time."""
    call = [program, "simulate", "-", "--json"]
    start = time.perf_counter()
    subprocess.run(call, input=json.dumps(JOB).encode(), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def write_processes(program: str) -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    one, two = [[first]], [[first, second]]
    cases: dict[str, tuple[Any, list[list[int]]]] = {
        "1,000 scenarios, one core": ([JOB] * 1000, one),
        "1,000 scenarios, two cores": ([JOB] * 1000, two),
        "500 each in two processes": ([JOB] * 500, [[first], [second]]),
        "4,000 scenarios, two cores": ([JOB] * 4000, two),
    }
    _, megabytes = run_processes(program, JOB, two)
    runs = {"one scenario": [(time_bare(program), megabytes) for _ in range(101)]}
    for _ in range(5):
        for name, case in cases.items():
            runs.setdefault(name, []).append(run_processes(program, *case))

    def medians(name: str) -> list[float]:
        return [median(column) for column in zip(*runs[name], strict=True)]

    rates = {
        name: len(scenarios) * len(cores) / medians(name)[0]
        for name, (scenarios, cores) in cases.items()
    }
    rows = []
    for name in runs:
        seconds, megabytes = medians(name)
        gain = f"{rates[name] / next(iter(rates.values())):.2f}×" if name in rates else ""
        rows.append([name, f"{seconds * 1e3:,.0f} ms", gain, f"{megabytes:.0f} MB"])
    fill(PAGE, "processes", table(["input", "time", "rate against one core", "peak memory"], rows))


def main(program: str, suite: str) -> None:
    cases = run_suite(suite, "-^plan/", 15)
    write_plans(run_suite(suite, "^plan/", 3))
    write_scenarios(cases)
    write_memory(suite)
    write_rings(cases)
    write_processes(program)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    fill(PAGE, "machine", f"Measured on {len(processor)} virtual cores of: {processor[0]}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
