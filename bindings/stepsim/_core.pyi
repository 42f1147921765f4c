from collections.abc import Callable
from typing import Any, Generic, TypeVar, final

from ._errors import InputError

_Outcome = TypeVar("_Outcome")

__version__: str

@final
class Value:
    """A copy of plain data. `simplify` is given each object that is not."""

    def __init__(self, data: object, simplify: Callable[[Any], object], /) -> None: ...
    def plain(self) -> Any: ...

@final
class Task(Generic[_Outcome]):
    """Work on a thread of its own."""

    def wait(self, seconds: float, /) -> bool:
        """Whether it has ended. Releases the GIL."""

    def stop(self) -> None: ...
    def progress(self) -> tuple[str, float]: ...
    def result(self) -> _Outcome: ...

@final
class Answer:
    def data(self) -> Any: ...
    def text(self, as_html: bool, /) -> str: ...
    def start_page(self) -> Task[str]: ...

def start(call: Value, /) -> Task[Answer]: ...
def start_sweep(calls: list[Value], grid: Value, /) -> Task[list[tuple[int, Answer | InputError]]]:
    """Each row has the index of its call."""

def start_data(answers: list[Answer], /) -> Task[list[Any]]:
    """`data()` of each, on all cores."""

def key_names() -> list[str]: ...
def advice_on(unknown: str, keywords: list[str], /) -> str: ...
def points_of(assignment: str, /) -> list[Any]:
    """The values that "gpus=1..8" stands for."""

def summarize_captured(file: Value, /) -> dict[str, Any]: ...
def write_file(path: bytes, text: str, /) -> None:
    """Whole or not at all."""
