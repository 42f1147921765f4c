"""What the charts share: colours, wording, axes, and the two kinds of chart that recur.

Each chart's `draw` returns the height that it would like, in inches.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from .._tables import GIB

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for the colour-blind.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8c8c8c"
CURVE_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED)
USUAL_HEIGHT = 4.2


def plain(text: str, width: int = 90, lines: int = 2) -> str:
    """Text that matplotlib shows as it is: between two dollar signs it would read a formula."""
    return textwrap.fill(text, width, max_lines=lines, placeholder=" …").replace("$", r"\$")


def number_text(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def time_text(seconds: float) -> str:
    units = ((2 * 86400, 86400, "days"), (3600, 3600, "h"), (180, 60, "min"), (1, 1, "s"))
    size, unit = next(((s, u) for least, s, u in units if seconds >= least), (1e-3, "ms"))
    return f"{number_text(seconds / size)} {unit}"


def size_text(size: float) -> str:
    units = ((GIB * 1024, "TiB"), (GIB, "GiB"), (2**20, "MiB"), (1024, "KiB"))
    scale, unit = next((each for each in units if size >= each[0]), (1, "B"))
    return f"{number_text(size / scale)} {unit}"


def times_text(ratio: float) -> str:
    return f"{ratio:.2f}×" if 0.1 <= ratio < 10 else f"{number_text(ratio)}×"


def tick_times_text(ratio: float) -> str:
    return f"{ratio:g}×"


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(plain(text, 70), loc="left", fontsize="medium", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)


def say(ax: Axes, title: str, *paragraphs: str) -> float:
    """Words, in place of a chart that has nothing to show."""
    text = "\n\n".join(plain(paragraph, 105, 4) for paragraph in paragraphs)
    set_title(ax, title)
    ax.set_axis_off()
    ax.text(0, 0.97, text, va="top", transform=ax.transAxes)
    return 0.9 + 0.19 * text.count("\n")


def curve_style(index: int) -> dict[str, Any]:
    turn, colour = divmod(index, len(CURVE_COLOURS))
    return {"color": CURVE_COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


def add_legend(ax: Axes, marker_scale: float = 1) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            frameon=False,
            fontsize="small",
            markerscale=marker_scale,
        )


def scale_axis(
    ax: Axes,
    name: Literal["x", "y"],
    values: Sequence[float],
    text: Callable[[float], str],
    span: float = 10,
) -> None:
    """Logarithmic where the values differ by more than `span` times; plain labels either way."""
    from matplotlib import ticker

    axis = ax.xaxis if name == "x" else ax.yaxis
    low, high = min(values), max(values)
    if low > 0 and high > span * low:
        ax.set(**{f"{name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: text(value)))


@dataclass(frozen=True)
class Gain:
    label: str
    remark: str
    colour: str
    speedup: float | None = None
    ends: Sequence[float] | None = None


def draw_gains(ax: Axes, gains: Sequence[Gain], over: str) -> float:
    """One row a change: a bar from 1× to its speed-up, and a whisker over the likely range."""
    for row, gain in enumerate(gains):
        remark = gain.remark
        if gain.speedup is not None:
            ax.barh(row, gain.speedup - 1, 0.5, left=1, color=gain.colour, alpha=0.35)
            ax.plot(gain.speedup, row, "o", color=gain.colour)
            if gain.ends:
                ax.plot(gain.ends, [row, row], "|-", color=gain.colour)
            remark = f"{times_text(gain.speedup)}  {remark}"
        ax.annotate(
            plain(remark, 30, 3),
            (1.02, row),
            xycoords=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
        )
    drawn = [gain for gain in gains if gain.speedup is not None]
    reach = [0.95, 1.05, *(end for gain in drawn for end in gain.ends or [gain.speedup or 1])]
    ax.update_datalim([(end, 0) for end in reach])
    scale_axis(ax, "x", reach, tick_times_text)
    ax.use_sticky_edges = False
    ax.autoscale_view()
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set_yticks(range(len(gains)), [plain(gain.label, 36, 3) for gain in gains], size="small")
    ax.set_ylim(len(gains) - 0.5, -0.5)
    ax.set_xlabel(f"samples a second, over {over} (whiskers: likely range)")
    return min(1.3 + 0.55 * len(gains), 40)


@dataclass(frozen=True)
class Point:
    place: float
    value: float
    ends: Sequence[float]
    fits: bool


def draw_curve(ax: Axes, points: Sequence[Point], label: str, index: int, joined: bool) -> None:
    """A line through what fits, inside its likely range; a cross for what does not."""
    style = curve_style(index)
    aside = 0 if joined else 0.05 * (index % 8)  # So that whiskers at one place stay apart.
    places = [point.place + aside for point in points]
    values, lows, highs = zip(
        *((p.value, *p.ends) if p.fits else (math.nan,) * 3 for p in points), strict=True
    )
    if joined:
        ax.fill_between(places, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
    else:
        style["linestyle"] = "none"
    if len(points) <= 40 or not joined:
        style["marker"] = "o"
        ax.vlines(places, lows, highs, color=style["color"], alpha=0.4)
    # A legend skips a label that starts with an underscore.
    ax.plot(places, values, label=label and f" {plain(label, 32, 3)}", markersize=4, **style)
    if misses := [(point.place + aside, point.value) for point in points if not point.fits]:
        ax.plot(*zip(*misses, strict=True), "x", color=style["color"], alpha=0.6)


def finish_curves(
    ax: Axes, curves: Sequence[Sequence[Point]], text: Callable[[float], str]
) -> None:
    points = [point for curve in curves for point in curve]
    if not all(point.fits for point in points):
        ax.plot([], [], "x", color=GREY, label=" does not fit")
    # Over a logarithmic x, a linear y would make even scaling look explosive.
    span = 4 if ax.get_xscale() == "log" else 100
    scale_axis(ax, "y", [point.value for point in points], text, span)
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=0)
    ax.grid(alpha=0.2)
    add_legend(ax)


def lay_out(ax: Axes, labels: Sequence[str], numbers: Sequence[float]) -> Sequence[float]:
    """Where each value goes along x: at its number, or in a row where there are none."""
    places = numbers or range(len(labels))
    if numbers and min(numbers) > 0 and max(numbers) > 10 * min(numbers):
        ax.set_xscale("log")
        ax.minorticks_off()
        if len(labels) > 12:
            scale_axis(ax, "x", numbers, number_text)
    if numbers and len(labels) > 12:
        return places
    step = math.ceil(len(labels) / 24)
    shown = [plain(label, 24) for label in labels[::step]]
    crowded = len(shown) * max(map(len, shown)) > 55
    ax.set_xticks(
        places[::step], shown, rotation=35 if crowded else 0, ha="right" if crowded else "center"
    )
    reach = numbers or (-0.3, len(labels) - 0.7)
    ax.update_datalim([(place, 1) for place in reach], updatey=False)
    return places
