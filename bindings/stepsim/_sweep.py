"""Many scenarios at once. C++ makes the grid and the results; Python sees them when asked."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

from . import _core, _display
from ._calls import Request, Source
from ._errors import InputError
from ._keywords import changes_of, check_names, swept_key
from ._objects import Json, frozen, is_model, is_profile, label, plain, typed_text
from ._record import Record
from ._result import Charted
from ._results import Keys, Simulation
from ._section import Section
from ._tasks import finish

_ROWS_SHOWN = 20
_ROWS_READ_AT_ONCE = 1000


class SweepRow(Record):
    """What sets one scenario apart, and its result; or why it was refused."""

    changes: Keys
    result: Simulation | None
    error: str | None

    @staticmethod
    def _of(changes: Keys, outcome: _core.Answer | InputError) -> "SweepRow":
        row = SweepRow({})
        row.changes = changes
        if isinstance(outcome, InputError):
            row.result, row.error = None, str(outcome)
        else:
            row.result, row.error = Simulation._answering(outcome, None), None
        return row

    def _data(self) -> Json:
        if self._json:
            return self._json
        result = self.result._data() if self.result else None
        return {"changes": self.changes, "result": result, "error": self.error}


@dataclasses.dataclass
class _Outcomes:
    """`items` has what each call was given, where that was keys."""

    rows: list[tuple[int, _core.Answer | InputError]]
    items: list[_core.Value]
    axes: dict[str, list[Any]]

    def changes(self) -> Iterator[Keys]:
        points = [dict(zip(self.axes, each, strict=True)) for each in self._points()]
        stated = [_flat(item.plain()) for item in self.items]
        first = stated[0] if stated else {}
        differing = {
            key for each in stated for key in each.keys() | first if each.get(key) != first.get(key)
        }
        scenarios = len(self.rows) // len(points)
        for index in range(scenarios):
            if differing and scenarios == len(stated):
                own = {k: label(v, index) for k, v in stated[index].items() if k in differing}
            else:
                own = {"scenario": index} if scenarios > 1 else {}
            yield from (own | point for point in points)

    def results(self) -> Iterator[Json]:
        answers = [outcome for _, outcome in self.rows if isinstance(outcome, _core.Answer)]
        for start in range(0, len(answers), _ROWS_READ_AT_ONCE):
            yield from finish(_core.start_data(answers[start : start + _ROWS_READ_AT_ONCE]))

    def _points(self) -> Iterator[tuple[Any, ...]]:
        labels = [[label(plain(v), i) for i, v in enumerate(axis)] for axis in self.axes.values()]
        return itertools.product(*labels)


def _keys(changes: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(key for each in changes for key in each))


def _flat(keys: Json, prefix: str = "") -> Json:
    flat: Json = {}
    for key, value in keys.items():
        is_section = isinstance(value, dict) and not is_model(value) and not is_profile(value)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


class Sweep(Charted):
    """What `sweep` gives: a sequence of rows. `keys` names what differs between them."""

    _command = "sweep"
    _indent = None
    _outcomes: _Outcomes | None = None
    _rows: list[SweepRow] | None = None

    format: int
    keys: list[str]

    @property
    def rows(self) -> list[SweepRow]:
        if self._rows is None:
            if self._outcomes:
                pairs = zip(self._outcomes.changes(), self._outcomes.rows, strict=True)
                self._rows = [SweepRow._of(changes, outcome) for changes, (_, outcome) in pairs]
            else:
                self._rows = [SweepRow(row) for row in self._json["rows"]]
        return self._rows

    def _data(self) -> Json:
        if "_json" not in self.__dict__:
            self._json = self.to_dict()
        return self._json

    def to_dict(self) -> Json:
        """`keys`, and `rows`, each with `changes`, `error`, and the `result` of `simulate`."""
        if not self._outcomes:
            return super().to_dict()
        results = self._outcomes.results()
        rows = [
            {"changes": changes, "result": None, "error": str(outcome)}
            if isinstance(outcome, InputError)
            else {"changes": changes, "result": next(results), "error": None}
            for changes, (_, outcome) in zip(
                self._outcomes.changes(), self._outcomes.rows, strict=True
            )
        ]
        return {"format": 1, "keys": _keys(row["changes"] for row in rows), "rows": rows}

    def __len__(self) -> int:
        return len(self._outcomes.rows if self._outcomes else self.rows)

    def __iter__(self) -> Iterator[SweepRow]:
        return iter(self.rows)

    @overload
    def __getitem__(self, key: int) -> SweepRow: ...
    @overload
    def __getitem__(self, key: slice) -> list[SweepRow]: ...
    @overload
    def __getitem__(self, key: str) -> Any: ...
    def __getitem__(self, key: int | slice | str) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else self.rows[key]

    def _text(self, as_html: bool) -> str:
        keys = _keys(row.changes for row in self.rows)
        table = [[*keys, "step time", "samples/s", "GPU memory", "bottleneck"]]
        for row in self.rows[:_ROWS_SHOWN]:
            cells = [typed_text(row.changes.get(key, "")) for key in keys]
            table.append([*cells, *_figures(row)])
        if len(self) > _ROWS_SHOWN:
            table.append([f"... and {len(self) - _ROWS_SHOWN:,} more, which to_pandas() has"])
        refused = sum(row.error is not None for row in self.rows)
        title = f"{len(self) - refused:,} of {len(self):,} scenarios were simulated"
        title += f", and {refused:,} refused." if refused else "."
        return _display.table(title, table, as_html)


def _figures(row: SweepRow) -> list[str]:
    if not (result := row.result):
        return ["refused: " + (row.error or "").partition("\n")[0]]
    return [
        _display.figure_text("", result.step_time_s) + " s",
        _display.figure_text("", result.samples_per_s),
        _display.figure_text("needed_bytes", result.memory.needed_bytes),
        result.bottleneck if result.fits else "does not fit",
    ]


def sweep(
    *sources: Source | Iterable[Source],
    grid: Mapping[str, Iterable[Any]] | None = None,
    progress: bool = True,
    **keys: Any,
) -> Sweep:
    """Simulates many scenarios, on all cores. One that is refused is a row with its `error`.

    Args:
        sources: As for `simulate`. One of them may be a list of scenarios, or a file that holds
            one; each then adds to the other sources.
        grid: Keywords with their values: a list, or a range as in "1Gbit/s..400Gbit/s". Each
            scenario is simulated with every combination, of which the last key varies fastest.
        keys: As for `simulate`. They hold for all scenarios, unless `grid` has the same key.

    >>> import stepsim
    >>> rows = stepsim.sweep(model="gpt2", gpu="t4", grid={"micro_batch": [1, 64]})
    >>> [(row.changes, row.result.fits) for row in rows]
    [({'micro_batch': 1}, True), ({'micro_batch': 64}, False)]
    """
    if not isinstance(grid, Mapping | None):
        raise InputError("grid", "is a dict of keywords", 'write {"gpus": [1, 2, 4]}')
    axes = {name: _values(name, values) for name, values in (grid or {}).items()}
    points = [[list(changes_of(name, v, "sweep")) for v in axis] for name, axis in axes.items()]
    check_names((change for axis in points for point in axis for change in point), "sweep")
    calls, items = _calls(sources, keys)
    rows = finish(_core.start_sweep(calls, frozen(points)), progress)
    lists = [name for name, value in keys.items() if _is_list(value)]
    if lists and len(rows) == 1 and not axes and not any(map(_is_list, sources)):
        fix = f'write grid={{"{lists[0]}": [...]}}'
        raise InputError(lists[0], "is a list, and nothing is swept", fix)
    result = Sweep.__new__(Sweep)
    result._outcomes = _Outcomes(rows, items, {name: plain(axis) for name, axis in axes.items()})
    return result


def _values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) and ".." in values:
        return _core.points_of(f"{swept_key(name, 'sweep')}={values}")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(name, "needs a list of values in the grid", "or give it as a keyword")
    listed = list(itertools.islice(values, 1_000_001))
    if not listed:
        raise InputError(name, "has no values in the grid", "list some, or leave it out")
    return listed


def _is_list(source: object) -> bool:
    is_one = isinstance(source, str | bytes | Mapping) or hasattr(source, "named_parameters")
    return isinstance(source, Iterable) and not is_one and not hasattr(source, "to_dict")


def _calls(
    sources: tuple[Any, ...], keys: Mapping[str, Any]
) -> tuple[list[_core.Value], list[_core.Value]]:
    # The rows of a DataFrame are scenarios too.
    sources = tuple(_records(each) if hasattr(each, "iterrows") else each for each in sources)
    lists = [source for source in sources if _is_list(source)]
    if len(lists) > 1:
        raise InputError("", "there are two lists of scenarios", "give one, or use grid=")
    shared = tuple(source for source in sources if not _is_list(source))
    base = Request("simulate")
    base.add_sources(shared)
    over_all = Request("simulate")
    over_all.add_keywords(keys, ("grid", "progress"))

    calls, items = [], []
    for item in lists[0] if lists else [()]:
        if isinstance(item, Mapping | Section):  # The shared sources need not be read again.
            request = base.copy()
            request.add_sources((item,))
        else:
            request = Request("simulate")
            request.add_sources((*shared, *(item if isinstance(item, tuple | list) else [item])))
        request.weights_type = over_all.weights_type or request.weights_type
        request.changes += over_all.changes
        request.settings |= over_all.settings
        calls.append(request.call())
        items.append(frozen(_stated(item)))
    return calls, items


def _records(frame: Any) -> list[Json]:
    def is_missing(cell: Any) -> bool:
        return cell is None or (isinstance(cell, float) and math.isnan(cell))

    rows = frame.to_dict("records")
    return [{key: cell for key, cell in row.items() if not is_missing(cell)} for row in rows]


def _stated(item: Any) -> Mapping[str, Any]:
    if isinstance(item, Section):
        return item._as_scenario()
    if isinstance(item, str | os.PathLike):
        return {"file": item}
    return item if isinstance(item, Mapping) and not is_model(item) else {}
