"""A command's JSON as one matplotlib chart, a module each. Nothing is predicted here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._tables import Json
from . import calibrate, compare, explain, plan, simulate, sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWINGS = {
    "simulate": simulate.draw,
    "compare": compare.draw,
    "plan": plan.draw,
    "explain": explain.draw,
    "sweep": sweep.draw,
    "calibrate": calibrate.draw,
}


def plot(kind: str, data: Json, ax: Axes | None = None) -> Axes:
    """Draws on `ax`, or on a new figure whose height suits the chart."""
    if ax is not None:
        _DRAWINGS[kind](ax, data)
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: pip install 'stepsim[plot]'") from error

    figure, axes = pyplot.subplots(figsize=(9, 4), layout="constrained")
    figure.set_figheight(_DRAWINGS[kind](axes, data))
    return axes
