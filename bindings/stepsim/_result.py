"""What all answers share: their forms, and pickling."""

import json
import os
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _core, _display
from ._errors import InputError
from ._objects import Json, frozen
from ._record import Record
from ._tasks import finish

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

Kind = TypeVar("Kind", bound="Result")

# Asking again for a page must not write these again.
_OUTPUTS = ("trace", "emit")
_OF_OUTPUTS = dict.fromkeys(("written", "notes"))  # Where an answer tells of them.


class Result(Record):
    """An answer. `print()` gives the command line's text, and `to_dict()` its JSON.

    One that is a part of another, or was loaded from JSON, prints its figures instead.
    """

    _command: ClassVar[str]
    _has_page: ClassVar[bool] = False
    _indent: ClassVar[int | None] = 2

    _answer: _core.Answer | None = None
    _call: _core.Value | None = None
    _texts: tuple[str, str] | None = None

    @classmethod
    def _answering(cls: type[Kind], answer: _core.Answer, call: _core.Value | None) -> Kind:
        result = cls.__new__(cls)
        result._answer, result._call = answer, call
        return result

    def _data(self) -> Json:
        if "_json" not in self.__dict__ and self._answer:
            self._json = self._answer.data() or {}
        return self._json

    def _text(self, as_html: bool) -> str:
        if self._answer:
            return self._answer.text(as_html)
        if self._texts:
            return self._texts[as_html]
        return _display.table(type(self).__name__, _display.figures(self._data()), as_html)

    def __str__(self) -> str:
        return self._text(as_html=False).removesuffix("\n")

    def __repr__(self) -> str:
        headline = " ".join(str(self).partition("\n\n")[0].replace("# ", "").split())
        name = type(self).__name__
        if headline == name:
            return super().__repr__()
        return f"<{name}: {headline if len(headline) <= 300 else headline[:297] + '...'}>"

    def _repr_html_(self) -> str:
        return _display.styled(self._text(as_html=True))

    def to_html(self) -> str:
        """A web page that works offline: for simulate, compare, plan and explain, that of --html.

        After unpickling, the question is asked again, so the files that it names must be there.
        """
        if not self._has_page:
            return _display.page(type(self).__name__, self._repr_html_())
        if not self._call:
            raise InputError(
                "",
                "this result is only figures, and a page needs the question too",
                f"call stepsim.{self._command}() on its scenario; a pickle keeps the question",
            )
        answer = self._answer
        if not answer:
            answer = finish(_core.start(frozen(self._call.plain() | dict.fromkeys(_OUTPUTS))))
            if answer.data() | _OF_OUTPUTS != self._data() | _OF_OUTPUTS:
                raise InputError(
                    "",
                    "a page would not show this result: its files, or stepsim, have changed since",
                    f"call stepsim.{self._command}() again",
                )
        return finish(answer.start_page())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the web page if `path` ends in .html, and else JSON, which `load` opens."""
        name = os.path.expanduser(os.fsdecode(path))
        if name.lower().endswith((".html", ".htm")):
            text = self.to_html()
        else:
            text = json.dumps(self._data(), indent=self._indent, ensure_ascii=False) + "\n"
        _core.write_file(os.fsencode(name), text)

    def __getstate__(self) -> dict[str, Any]:
        texts = (self._text(False), self._text(True)) if self._answer else self._texts
        return {"data": self._data(), "texts": texts, "call": self._call and self._call.plain()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._json, self._texts = state["data"], state["texts"]
        self._call = state["call"] and frozen(state["call"])


class Charted(Result):
    """An answer that is also a table and a chart."""

    def to_pandas(self) -> "DataFrame":
        """One row for each set-up, finding or reading. Needs `stepsim[pandas]`."""
        from ._tables import table

        return table(self._command, self._data())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws on `ax`, or on a new figure. Needs `stepsim[plot]`."""
        from ._plots import plot

        return plot(self._command, self._data(), ax)
