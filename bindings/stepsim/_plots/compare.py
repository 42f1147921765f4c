"""Each option's speed-up with its range; along a swept key, one curve an option."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._tables import Json, changes_text, short_key
from . import parts
from .parts import GREEN, GREY, ORANGE, RED, Gain, Point, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METHODS = {"qlora": "QLoRA", "lora": "LoRA", "full": "Full tuning"}
_VERDICTS = {
    "faster": ("faster", GREEN),
    "slower": ("slower", RED),
    "no-difference": ("no difference", GREY),
    "depends": ("it depends", ORANGE),
}


def draw(ax: Axes, data: Json) -> float:
    if data["sweep"]:
        return _draw_sweep(ax, data)
    parts.set_title(ax, "Speed-up over the baseline")
    methods = data["methods"] or [data]
    gains = [_gain(method, option) for method in methods for option in method["options"]]
    return parts.draw_gains(ax, gains, "the baseline")


def _labelled(method: Json, text: str) -> str:
    return ": ".join(filter(None, (_METHODS.get(method["method"]), text)))


def _gain(method: Json, option: Json) -> Gain:
    label = _labelled(method, changes_text(option["changes"]))
    if option["verdict"] == "does-not-fit":
        return Gain(label, "does not fit", RED)
    if option["makes_fit"]:  # A speed-up over a job that cannot run says little.
        return Gain(label, "fits, and the baseline does not", GREEN)
    remark, colour = _VERDICTS[option["verdict"]]
    if option["depends_on"]:
        remark = f"depends on {option['depends_on']}"
    return Gain(label, remark, colour, option["speedup"], option["speedup_range"])


def _draw_sweep(ax: Axes, data: Json) -> float:
    key, numbers = short_key(data["sweep"]["key"]), data["sweep"]["values"]
    places = parts.lay_out(ax, data["sweep"]["points"], numbers)
    curves: list[list[Point]] = []
    for method in data["methods"] or [data]:
        for curve in method["sweep"]["curves"]:
            options = method["options"][curve["first_option"] :]
            points = [
                Point(place, option["speedup"], option["speedup_range"], option["result"]["fits"])
                for place, option in zip(places, options, strict=False)
            ]
            points.sort(key=lambda point: point.place)
            parts.draw_curve(
                ax, points, _labelled(method, curve["with"]), len(curves), bool(numbers)
            )
            curves.append(points)
            if numbers and any(point.fits for point in points):
                _mark_break_even(ax, curve)
    baseline = "baseline" if data["baseline"]["fits"] else "baseline, which does not fit"
    ax.axhline(1, color=GREY, linewidth=1, label=f" {baseline}")
    parts.set_title(ax, f"Speed-up by {key}")
    ax.set(xlabel=plain(key), ylabel="samples a second, over the baseline\n(with the likely range)")
    parts.finish_curves(ax, curves, parts.tick_times_text)
    return parts.USUAL_HEIGHT


def _mark_break_even(ax: Axes, curve: Json) -> None:
    for point in curve["turning_points"]:
        if point["kind"] == "break-even":
            ax.annotate(
                plain(f"breaks even at {point['text']}"),
                (point["value"], 1),
                (14, -24),
                textcoords="offset points",
                arrowprops={"arrowstyle": "-", "color": GREY},
                fontsize="small",
            )
