"""Where a step's time and the fullest GPU's memory go, as two waterfalls."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._tables import MEMORY_PARTS, Json
from .parts import BLUE, GREEN, GREY, ORANGE, RED, size_text, time_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {
    "compute": "GPU kernels",
    "launch": "waiting for Python",
    "nvlink": "waiting for NVLink",
    "pcie": "waiting for PCIe",
    "network": "waiting for the network",
    "cpu-optimizer": "optimizer on the CPU",
    "input": "waiting for input",
    "storage": "waiting for the disk",
    "bubble": "waiting for other stages",
    "optimizer": "optimizer state",
    "context": "CUDA and NCCL",
    "cache": "PyTorch's cache",
}
_COLOURS = {"compute": BLUE, "cache": GREY}
_LEAST_SHARE = 0.001


def draw(ax: Axes, data: Json) -> float:
    rows: list[str] = []
    backing = {"color": ax.get_facecolor(), "pad": 1}  # Where a label crosses the dashed line.

    def heading(text: str) -> None:
        ax.text(0, len(rows) + 0.15, text, va="center", fontweight="bold")
        rows.append("")

    def waterfall(parts: Json, whole: float, text: Callable[[float], str], colour: str) -> None:
        start = 0.0
        for part, amount in parts.items():
            share = amount / whole
            if share >= _LEAST_SHARE:
                bar = ax.barh(len(rows), share, 0.7, start, color=_COLOURS.get(part, colour))
                ax.bar_label(bar, [text(amount)], padding=4, fontsize="small", bbox=backing)
                rows.append(_NAMES.get(part, part))
            start += share

    step, (low, high) = data["step_time_s"], data["step_time_range_s"]
    verb = "takes" if data["fits"] else "would take"
    heading(f"A step {verb} {time_text(step)} (likely {time_text(low)} to {time_text(high)})")
    causes = dict(sorted(data["breakdown_s"].items(), key=lambda cause: -cause[1]))
    waterfall(causes, step, time_text, ORANGE)

    rows.append("")
    memory = data["memory"]
    heading(_verdict(data))
    top, capacity = len(rows), memory["capacity_bytes"]
    whole = max(capacity, memory["device_bytes"])
    parts = {part: memory[f"{part}_bytes"] for part in MEMORY_PARTS}
    waterfall(parts, whole, size_text, GREEN if data["fits_gpu"] else RED)
    ax.vlines(capacity / whole, top - 0.5, len(rows) - 0.3, color=GREY, linestyle="--", zorder=0)
    ax.text(capacity / whole, len(rows), "GPU is full", ha="center", va="center", size="small")

    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlim=(0, 1.12), ylim=(len(rows) + 0.5, -0.5), xticks=[], frame_on=False)
    ax.tick_params(left=False)
    return 0.6 + 0.28 * len(rows)


def _verdict(data: Json) -> str:
    memory = data["memory"]
    need = f"{size_text(memory['needed_bytes'])} of the GPU's {size_text(memory['capacity_bytes'])}"
    if not data["fits_host"]:
        return f"Does not fit: needs {size_text(memory['host_bytes'])} of RAM, and {need}"
    verdict = "Fits" if data["fits_gpu"] else "Does not fit"
    return f"{verdict}{' (borderline)' if memory['borderline'] else ''}: needs {need}"
