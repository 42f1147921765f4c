"""Times in PyTorch the work that a reading of the probes describes."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

Json = dict[str, Any]
Work = Callable[[], object]

TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.half, "bf16": torch.bfloat16}


def matmul(reading: Json, device: str) -> Work:
    rows, columns, depth = reading["shape"]
    precision = reading["variant"]
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    dtype = TYPES.get(precision) or torch.float8_e4m3fn
    inputs, weights = (torch.randn(n, depth, device=device).to(dtype) for n in (rows, columns))
    if precision != "fp8":
        return lambda: torch.nn.functional.linear(inputs, weights)
    one = torch.ones((), device=device)
    return lambda: torch._scaled_mm(inputs, weights.t(), one, one, out_dtype=torch.bfloat16)


def work_of(reading: Json, device: str) -> Work:
    probe = reading["probe"]
    if probe == "matmul":
        return matmul(reading, device)

    def floats(passes: int, place: str = device) -> torch.Tensor:
        return torch.randn(int(reading["bytes"]) // passes // 4, device=place)

    if probe == "gpu-memory":
        source, target = floats(2), floats(2)
        return lambda: target.copy_(source)
    if probe == "elementwise":
        left, right, total = floats(3), floats(3), floats(3)
        return lambda: torch.add(left, right, out=total)
    if probe == "gpu-adam":
        weights = floats(7).requires_grad_()
        weights.grad = floats(7)
        step: Work = torch.optim.AdamW([weights], fused=True).step
        return step
    host, gpu = floats(1, "cpu"), floats(1)
    if reading["variant"] == "pinned" and device == "cuda":
        host = host.pin_memory()
    source, target = (host, gpu) if probe == "host-to-device" else (gpu, host)
    return lambda: target.copy_(source, non_blocking=True)


def is_comparable(reading: Json) -> bool:
    """Work of the first GPU alone, and long enough that Python's share of it is nothing."""
    if reading.get("gpus") != [0] or reading.get("overlapped"):
        return False
    if reading["probe"] == "matmul":
        return bool(min(reading["shape"]) >= 4096)
    copies = ("host-to-device", "device-to-host")
    if reading["probe"] in copies:
        return bool(reading["variant"] == "pinned" and reading["bytes"] > 2**20)
    kernels = ("gpu-memory", "elementwise", "gpu-adam")
    return reading["probe"] in kernels and reading.get("variant") != "plain-kernel"


def seconds_for(work: Work, device: str, length: float) -> float:
    """The median time of a call, over samples that take about `length` in all."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    sample(1)
    calls = max(1, round(length / 7 / sample(3)))
    return statistics.median(sample(calls) for _ in range(7))
