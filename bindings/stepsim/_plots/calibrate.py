"""A profile's bandwidths by size; where each was timed at one size only, as bars."""

from __future__ import annotations

from statistics import median
from typing import TYPE_CHECKING

from .._tables import Json, changes_text
from . import parts
from .parts import BLUE, number_text, plain, size_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 18


def draw(ax: Axes, data: Json) -> float:
    # Readings that differ only in which GPUs took part are one series, of their median.
    readings: dict[str, dict[float, list[float]]] = {}
    for reading in data["readings"]:
        if reading.get("gbps") and reading.get("variant") != "latency":
            sizes = readings.setdefault(_name(reading, data["setups"]), {})
            sizes.setdefault(reading["bytes"], []).append(reading["gbps"])
    series = {
        name: {size: median(sizes[size]) for size in sorted(sizes)}
        for name, sizes in readings.items()
    }
    if not series:
        return parts.say(ax, "This profile holds no timed copy or collective")
    curves = {name: rates for name, rates in series.items() if len(rates) > 1}
    return _draw_curves(ax, curves) if curves else _draw_bars(ax, dict(sorted(series.items())))


def _name(reading: Json, setups: list[Json]) -> str:
    variant = reading.get("variant")
    words = [variant] if reading["probe"] == "collective" else [reading["probe"], variant]
    counts = (len(reading.get("gpus", [])), reading.get("nodes", 1), reading.get("threads", 1))
    units = ("GPUs", "nodes", "threads")
    words += [f"{count} {unit}" for count, unit in zip(counts, units, strict=True) if count > 1]
    if reading.get("overlapped"):
        words.append("beside compute")
    if setups:
        words.append(changes_text(setups[reading.get("setup", 0)]))
    return ", ".join(filter(None, words))


def _draw_curves(ax: Axes, curves: dict[str, dict[float, float]]) -> float:
    shown = list(curves.items())[:_MOST_CURVES]
    for index, (name, rates) in enumerate(shown):
        style = parts.curve_style(index)
        ax.plot(list(rates), list(rates.values()), marker=".", label=plain(name, 44), **style)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(lambda size, _: size_text(size))
    ax.set(xlabel="size", ylabel="GB/s: size over time", ylim=(0, None))
    ax.grid(alpha=0.2)
    part = f": {len(shown)} of {len(curves)} series" if len(shown) < len(curves) else ""
    parts.set_title(ax, f"Measured bandwidth by size{part}")
    parts.add_legend(ax)
    return parts.USUAL_HEIGHT


def _draw_bars(ax: Axes, series: dict[str, dict[float, float]]) -> float:
    rates = [max(each.values()) for each in series.values()]
    bars = ax.barh(range(len(rates)), rates, 0.6, color=BLUE)
    ax.bar_label(bars, [number_text(rate) for rate in rates], padding=4, fontsize="small")
    ax.set_yticks(range(len(rates)), [plain(name, 44) for name in series])
    ax.set(xlabel="GB/s", ylim=(len(rates) - 0.5, -0.5))
    parts.set_title(ax, "Measured bandwidth")
    return 1.2 + 0.35 * len(rates)
