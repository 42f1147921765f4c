"""Throughput along a sweep's first key, with one curve for each setting of the other keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._tables import Json, changes_text, is_name, short_key, value_text
from . import parts
from .parts import Point, number_text, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 8


def draw(ax: Axes, data: Json) -> float:
    rows = data["rows"]
    answered = [row for row in rows if row.get("result")]
    if not answered:
        return parts.say(ax, "No scenario was answered", *(row["error"] for row in rows[:1]))

    key = _along([row["changes"] for row in rows])
    values = {_label(row, key): row["changes"].get(key) for row in rows}
    numeric = key is not None and all(
        type(value) in (int, float) and not is_name(key, value) for value in values.values()
    )
    places = parts.lay_out(ax, list(values), list(values.values()) if numeric else [])
    place_of = dict(zip(values, places, strict=True))

    curves: dict[str, list[Point]] = {}
    for row in answered:
        others = {k: v for k, v in row["changes"].items() if k != key} if key else {}
        point = _point(place_of[_label(row, key)], row["result"])
        curves.setdefault(changes_text(others), []).append(point)
    shown = _fastest(curves)
    # Values such as "10Gbit/s" come in an order, which names such as "zero2" do not.
    joined = numeric or all(label[:1].isdigit() and not label.isalnum() for label in values)
    for index, (label, points) in enumerate(shown.items()):
        parts.draw_curve(ax, sorted(points, key=lambda point: point.place), label, index, joined)

    title = f"Throughput by {short_key(key)}" if key else "Throughput"
    if len(shown) < len(curves):
        title += f": the fastest {len(shown)} of {len(curves):,} curves"
    if len(answered) < len(rows):
        title += f" ({len(rows) - len(answered):,} of {len(rows):,} refused)"
    parts.set_title(ax, title)
    ax.set(xlabel=plain(short_key(key or "")), ylabel="samples a second (with the likely range)")
    parts.finish_curves(ax, list(shown.values()), number_text)
    return parts.USUAL_HEIGHT


def _along(changes: list[Json]) -> str | None:
    """The first key that all rows have and that varies. Without one, each row stands alone."""
    for key, first in changes[0].items():
        if all(key in each for each in changes) and any(each[key] != first for each in changes):
            return key
    return None


def _label(row: Json, key: str | None) -> str:
    return value_text(row["changes"][key]) if key else changes_text(row["changes"]) or "as it is"


def _point(place: float, result: Json) -> Point:
    shortest, longest = result["step_time_range_s"]
    ends = result["global_batch"] / longest, result["global_batch"] / shortest
    return Point(place, result["samples_per_s"], ends, result["fits"])


def _fastest(curves: dict[str, list[Point]]) -> dict[str, list[Point]]:
    def peak(label: str) -> tuple[bool, float]:
        return max((point.fits, point.value) for point in curves[label])

    kept = sorted(curves, key=peak, reverse=True)[:_MOST_CURVES]
    return {label: points for label, points in curves.items() if label in kept}
