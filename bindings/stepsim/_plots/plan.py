"""The plans by time and cost, with the frontier of those that nothing beats in both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._tables import Json, distinct_plans
from . import parts
from .parts import BLUE, GREEN, GREY, ORANGE, number_text, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 14
_DEGREES = ("tensor", "pipeline", "context", "expert")
_STAND_IN_SAMPLES = 1e6  # The size of a job that states none.


def draw(ax: Axes, data: Json) -> float:
    if not data["plans"]:
        nearest = [data["nearest"], *data["nearest"]["options"]] if data["nearest"] else []
        return parts.say(ax, "There is no plan", *(each["why"] for each in nearest))

    # A strategy with no room is listed with a time too, but cannot be chosen.
    plans = [p for p in distinct_plans(data) if p["has_room"] or p["role"] != "alternative"]
    priced = all(plan["cost_per_hour"] is not None for plan in plans)
    sized = all(plan["time_s"] is not None for plan in plans)
    places = [_hours_and_cost(plan, sized, priced) for plan in plans]
    unit, per_hour = ("minutes", 60) if max(places)[0] < 2 else ("hours", 1)
    places = [(hours * per_hour, cost) for hours, cost in places]
    frontier = sorted(p for p, plan in zip(places, plans, strict=True) if plan["on_frontier"])
    if len(frontier) > 1:
        ax.plot(*zip(*frontier, strict=True), color=BLUE, alpha=0.5, label="the frontier")

    # The job's own settings are named however many plans there are.
    order = sorted(range(len(plans)), key=lambda i: plans[i]["role"] not in ("best", "baseline"))
    for rank, index in enumerate(order):
        plan, place = plans[index], places[index]
        style: Json = {"color": _colour(plan), "zorder": 3 + len(plans) - rank}
        if rank >= _MOST_NAMED:
            ax.plot(*place, ".", **style)
            continue
        ax.plot(*place, "o", markersize=13, label=plain(f"{rank + 1}: {_name(plan)}", 44), **style)
        ax.text(
            *place, str(rank + 1), ha="center", va="center", size=8, **style | {"color": "white"}
        )

    times, costs = zip(*places, strict=True)
    parts.scale_axis(ax, "x", times, number_text)
    parts.scale_axis(ax, "y", costs, number_text)
    work = "the whole job" if sized else "a million samples"
    ax.set(xlabel=f"{unit} for {work}", ylabel="cost" if priced else "GPU-hours")
    ax.margins(0.08)
    ax.grid(alpha=0.2)
    parts.set_title(ax, "Time against cost: lower left is better")
    parts.add_legend(ax, marker_scale=0.6)
    return parts.USUAL_HEIGHT + 0.4


def _hours_and_cost(plan: Json, sized: bool, priced: bool) -> tuple[float, float]:
    if sized:
        return plan["time_s"] / 3600, plan["cost" if priced else "gpu_hours"]
    hours = _STAND_IN_SAMPLES / plan["samples_per_s"] / 3600
    return hours, hours * plan["cost_per_hour" if priced else "gpus"]


def _colour(plan: Json) -> str:
    usual = BLUE if plan["on_frontier"] else GREY
    return {"best": GREEN, "baseline": ORANGE}.get(plan["role"], usual)


def _name(plan: Json) -> str:
    training = plan["scenario"].get("training", {})
    words = [plan["machine"], f"{plan['gpus']} GPU{'s' * (plan['gpus'] > 1)}"]
    words.append(training.get("strategy"))
    words += [
        f"{kind} {degree}"
        for kind in _DEGREES
        if (degree := training.get(f"{kind}_parallel", 1)) > 1
    ]
    if any(place in ("cpu", "nvme") for place in training.get("offload", {}).values()):
        words.append("offload")
    if not plan["has_room"]:
        words.append("short of memory")
    elif not plan["within_limits"]:
        words.append("past a limit")
    elif plan["ties"] and plan["role"] != "best":
        words.append("a tie")
    role = {"best": " (best)", "baseline": " (as it is now)"}.get(plan["role"], "")
    return ", ".join(filter(None, words)) + role
