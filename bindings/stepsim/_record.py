"""JSON whose keys are attributes."""

import functools
import types
import typing
from typing import TYPE_CHECKING, Any

from ._objects import Json, copied

# These hold a scenario's keys wherever they occur, and stay dicts so that they can be passed on.
_PLAIN = ("scenario", "cluster", "config", "changes", "settings", "baseline_settings", "value")


class Record:
    """A part of an answer. Its attributes are the keys of its JSON; one that is left out is None.

    A subclass only declares them, and each is made when it is read.
    """

    def __init__(self, data: Json) -> None:
        self._json = data

    def _data(self) -> Json:
        return self._json

    def to_dict(self) -> Json:
        """What the command line prints with --json. It is a copy, and yours to change."""
        return copied(self._data())

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str):
            raise TypeError(f"a {type(self).__name__} has the keys {', '.join(self._data())}")
        return _typed(key, self._data()[key], _hints(self).get(key, Any))

    def __contains__(self, key: object) -> bool:
        return key in self._data()

    __iter__: Any = None

    if not TYPE_CHECKING:  # So that a type checker finds a misspelt attribute.

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_"):
                if name in self._data():
                    return Record.__getitem__(self, name)
                if name in _hints(self):
                    return None
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise AttributeError(message, name=name, obj=self)

    def __dir__(self) -> list[str]:
        keys = (key for key in self._data() if key.isidentifier())
        return sorted({*super().__dir__(), *_hints(self), *keys})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record):
            return NotImplemented
        return type(self) is type(other) and self._data() == other._data()

    def __repr__(self) -> str:
        members = (f"{key}={_brief(Record.__getitem__(self, key))}" for key in self._data())
        return f"{type(self).__name__}({', '.join(members)})"


def _brief(value: Any) -> str:
    if isinstance(value, Record):
        return f"{type(value).__name__}(...)"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]" if len(value) <= 4 else f"[{len(value)} items]"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def _hints(record: Any) -> dict[str, Any]:
    return _hints_of_class(record.__class__)


@functools.cache
def _hints_of_class(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {name: hint for name, hint in hints.items() if not name.startswith("_")}


def _typed(key: str, value: Any, hint: Any) -> Any:
    if isinstance(hint, types.UnionType):
        hint = typing.get_args(hint)[0]
    if isinstance(value, list):
        return [_typed(key, item, next(iter(typing.get_args(hint)), Any)) for item in value]
    if not isinstance(value, dict):
        return value
    if typing.get_origin(hint) is dict or (hint is Any and key in _PLAIN):
        return copied(value)
    return (Record if hint is Any else hint)(value)
