"""The fixes by their gain, and below them the findings whose gain is not known."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._tables import Json, changes_text, fixes
from . import parts
from .parts import GREEN, GREY, RED, Gain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw(ax: Axes, data: Json) -> float:
    found = fixes(data)
    if not found:
        return parts.say(ax, "No fault was found, and no change that is worth making")
    if data["verdict"] == "does-not-fit":  # Such a job has no speed to gain on.
        return parts.say(ax, "Ways to make it fit", *(fix["fix"] for fix in found))
    gains = [_gain(fix) for fix in found]
    if all(gain.speedup is None for gain in gains):
        words = (f"{fix['cause']} ({fix['certainty']}): {fix['fix']}" for fix in found)
        return parts.say(ax, "Findings", *words)

    if together := data["together"]:
        gains.append(Gain("all edits together", "", GREEN, together["speedup"]))
    gains.sort(key=lambda gain: -(gain.speedup or 0))
    title = "What each fix gains"
    if gap := data["unexplained"]:
        title += f" (the run took {parts.times_text(gap['ratio'])} the expected time)"
    parts.set_title(ax, title)
    return parts.draw_gains(ax, gains, "the job as it is")


def _gain(fix: Json) -> Gain:
    if fix["certainty"] == "suspected":
        return Gain(fix["cause"], "suspected: gain unknown", GREY)
    label = changes_text(fix["changes"]) or fix["cause"]
    if fix["speedup"] is None:
        return Gain(label, f"{fix['cause']}: gain not simulated", GREY)
    colour = GREEN if fix["speedup"] >= 1 else RED
    return Gain(label, fix["cause"], colour, fix["speedup"], fix["speedup_range"])
