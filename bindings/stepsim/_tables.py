"""A command's JSON as a tidy table: one row a set-up, and the unit at the end of a column's name.

Nothing is predicted here. What does not apply to a row is left missing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Json = dict[str, Any]
GIB = 2**30
MEMORY_PARTS = ("weights", "optimizer", "gradients", "activations", "buffers", "context", "cache")


def table(kind: str, data: Json) -> pandas.DataFrame:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas: pip install 'stepsim[pandas]'") from error

    rows_of, blank_row = _TABLES[kind]
    rows = rows_of(data)
    # A table without rows keeps its columns, so that code which selects them goes on working.
    frame = pandas.DataFrame(rows) if rows else pandas.DataFrame(columns=list(blank_row({})))
    for name, column in list(frame.items()):
        types = {type(row.get(name)) for row in rows} - {type(None)}
        if name.endswith(_REAL_ENDINGS) and types <= {int, float}:
            frame[name] = column.astype(float)
        elif types == {int} and column.hasnans:
            frame[name] = column.astype("Int64")
    if "fits" in frame:
        frame["fits"] = frame["fits"].eq(True)  # A mask even where a row was refused.
    return frame


def short_key(key: str) -> str:
    """A scenario's key as users type it: `cluster.nvlink` is `nvlink`."""
    section, dot, rest = key.partition(".")
    return rest if dot and section in ("cluster", "training", "data") else key


def value_text(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get("name") or f"{{{changes_text(value)}}}")
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_name(key: str, value: Any) -> bool:
    """Whether a value only names something: a GPU is no number, though it be typed as 3090."""
    return short_key(key) == "gpu" or isinstance(value, str | list | dict)


def changes_text(changes: Json) -> str:
    return " ".join(f"{short_key(key)}={value_text(value)}" for key, value in changes.items())


def _ranged(name: str, value: float | None, ends: list[Any] | None, unit: str = "") -> Json:
    low, high = ends or (None, None)
    return {f"{name}{unit}": value, f"{name}_low{unit}": low, f"{name}_high{unit}": high}


def _gib(size: float | None) -> float | None:
    return None if size is None else size / GIB


def _dotted(settings: Json, prefix: str = "") -> Json:
    flat: Json = {}
    for key, value in settings.items():
        is_section = isinstance(value, dict)
        flat |= _dotted(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _cells(changes: Json, keys: Iterable[str]) -> Json:
    """Lists and dicts become text, so that a column can be grouped by."""
    cells = {short_key(key): changes.get(key) for key in keys}
    return {k: value_text(v) if v is not None and is_name(k, v) else v for k, v in cells.items()}


def _keys(settings: Iterable[Json]) -> list[str]:
    return list(dict.fromkeys(key for each in settings for key in each))


def _result_row(result: Json) -> Json:
    memory = result.get("memory", {})
    sizes = ("needed", "capacity", "device", "reserved", "allocated")
    figures = ("samples_per_s", "tokens_per_s", "global_batch", "fits", "bottleneck", "mfu")
    return {
        **_ranged("step_time", result.get("step_time_s"), result.get("step_time_range_s"), "_s"),
        **{name: result.get(name) for name in figures},
        "epoch_time_s": result.get("epoch_time_s"),
        "whole_job_s": (result.get("whole_job") or {}).get("total_s"),
        **{f"{size}_gib": _gib(memory.get(f"{size}_bytes")) for size in (*sizes, *MEMORY_PARTS)},
        "host_gib": _gib(memory.get("host_bytes")),
        **{
            f"{cause.replace('-', '_')}_s": time
            for cause, time in result.get("breakdown_s", {}).items()
        },
    }


def _sweep_rows(data: Json) -> list[Json]:
    keys = _keys(row["changes"] for row in data["rows"])
    # Rows share one set of columns, also where the first was refused.
    blank = dict.fromkeys(
        _result_row(next((row["result"] for row in data["rows"] if row.get("result")), {}))
    )
    return [
        _cells(row["changes"], keys)
        | (_result_row(row["result"]) if row.get("result") else blank)
        | {"error": row.get("error")}
        for row in data["rows"]
    ]


def _option_row(method: Json, option: Json, keys: list[str]) -> Json:
    cost, payback = option.get("cost") or {}, option.get("payback") or {}
    changes = option.get("changes", {})
    return {
        "option": changes_text(changes) if "changes" in option else "baseline",
        "method": method["method"],
        **_cells(changes, keys),
        "verdict": option.get("verdict"),
        **_ranged("speedup", option["speedup"], option.get("speedup_range")),
        "reason": option.get("reason"),
        "depends_on": option.get("depends_on"),
        "settings": changes_text(option["settings"]),
        "cost_per_hour": cost.get("per_hour"),
        "cost_per_run": cost.get("per_run"),
        "payback_hours": payback.get("hours"),
        **_result_row(option["result"]),
    }


def _compare_rows(data: Json) -> list[Json]:
    keys = _keys(option["changes"] for option in data["options"])
    rows = []
    for method in data["methods"] or [data]:
        baseline = {
            "speedup": 1.0,
            "speedup_range": [1.0, 1.0],
            "result": method["baseline"],
            "settings": method["baseline_settings"],
            "cost": method["baseline_cost"],
        }
        rows += [_option_row(method, option, keys) for option in (baseline, *method["options"])]
    return rows


def distinct_plans(data: Json) -> list[Json]:
    """Each plan of the answer once, the best first, with its `role` and `on_frontier`."""

    def identity(plan: Json) -> tuple[Any, ...]:
        strategy = plan["scenario"].get("training", {}).get("strategy")
        return plan["machine"], plan["gpus"], plan["nodes"], strategy, plan["step_time_s"]

    nearest = (data["nearest"] or {}).get("options", [])
    roles = {
        "best": data["plans"][:1],
        "runner-up": data["plans"][1:],
        "alternative": data["alternatives"] + data["frontier"],
        "baseline": [data["baseline"]] if data["baseline"] else [],
        "nearest": [option["plan"] for option in nearest if option.get("plan")],
    }
    frontier = set(map(identity, data["frontier"]))
    plans: dict[tuple[Any, ...], Json] = {}
    for role, members in roles.items():
        for plan in members:
            marked = plan | {"role": role, "on_frontier": identity(plan) in frontier}
            plans.setdefault((role == "baseline", *identity(plan)), marked)
    return list(plans.values())


def _plan_row(plan: Json) -> Json:
    settings = _dotted(plan.get("scenario", {}).get("training", {}))
    settings.pop("precision", None)  # Never searched, and spelt out for some plans only.
    figures = ("step_time_s", "samples_per_s", "time_s", "gpu_hours", "cost", "cost_per_hour")
    return {
        **{name: plan.get(name) for name in ("role", "machine", "gpus", "nodes")},
        **_cells(settings, ("strategy", "micro_batch", "grad_accum", "checkpointing")),
        **{name: plan.get(name) for name in figures},
        "spare_gib": _gib(plan.get("spare_bytes")),
        **{name: plan.get(name) for name in ("has_room", "within_limits", "on_frontier", "why")},
        **_cells(settings, settings),
    }


def fixes(data: Json) -> list[Json]:
    """Each finding, followed by a copy of it for each of its other fixes."""
    unknown: Json = {"speedup_range": None, "lines": []}
    return [
        fix
        for finding in data["findings"]
        for fix in (finding, *(finding | unknown | other for other in finding["other_fixes"]))
    ]


def _fix_row(fix: Json) -> Json:
    return {
        **{name: fix.get(name) for name in ("cause", "kind", "certainty")},
        **_ranged("speedup", fix.get("speedup"), fix.get("speedup_range")),
        "changes": changes_text(fix.get("changes", {})),
        **{name: fix.get(name) for name in ("fix", "evidence", "check")},
        "lines": "\n".join(fix.get("lines", [])),
    }


def _reading_row(reading: Json) -> Json:
    defaults = {"nodes": 1, "node": 0, "threads": None, "overlapped": False, "setup": 0}
    return {
        "probe": reading.get("probe"),
        "variant": reading.get("variant"),
        "gpus": len(reading.get("gpus", [])),
        "shape": "x".join(map(str, reading.get("shape", []))) or None,
        **{name: reading.get(name) for name in ("bytes", "time_s", "gbps", "tflops", "spread")},
        "devices": ",".join(map(str, reading.get("gpus", []))),
        **{name: reading.get(name, default) for name, default in defaults.items()},
        "source": reading.get("source"),
    }


# These columns hold floats, also where all of their values are whole or missing.
_REAL_ENDINGS = (
    *("_s", "_gib", "_hours", "_low", "_high", "_per_hour", "_per_run"),
    *("speedup", "cost", "mfu", "gbps", "tflops", "spread"),
)

_TABLES: dict[str, tuple[Callable[[Json], list[Json]], Callable[[Json], Json]]] = {
    "simulate": (lambda data: [_result_row(data)], _result_row),
    "sweep": (_sweep_rows, lambda row: _result_row(row) | {"error": None}),
    "compare": (_compare_rows, _result_row),
    "plan": (lambda data: [_plan_row(plan) for plan in distinct_plans(data)], _plan_row),
    "explain": (lambda data: [_fix_row(fix) for fix in fixes(data)], _fix_row),
    "calibrate": (lambda data: [_reading_row(each) for each in data["readings"]], _reading_row),
}
