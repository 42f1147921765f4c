"""A pass as plain values. core/captured_model.hpp says what each part means."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

Amount = float | tuple[float, float]  # A pair where it differs between the two batches.


@dataclass(frozen=True)
class View:
    shape: tuple[Amount, ...]
    type: str
    storage: Hashable
    gradient: Hashable | None = None  # The edge of autograd's graph that its gradient goes to.
    broadcast: tuple[int, ...] = ()
    strided: bool = False


@dataclass
class Call:
    name: str
    inputs: list[View]
    outputs: list[View]
    pointwise: bool = False
    arguments: dict[str, Amount] = field(default_factory=dict)


@dataclass
class Step:
    """A call of forward with the backward of its autograd node. Either may be missing."""

    call: Call | None
    modules: tuple[tuple[str, int], ...]  # The calls that it is within, by name and number.
    module_calls: int = 0
    count: Amount = 1
    receives: list[tuple[View, View]] = field(default_factory=list)
    backward: list[Call] = field(default_factory=list)
    passes: list[tuple[View, View]] = field(default_factory=list)

    def reads(self) -> Iterator[View]:
        """Every tensor that it refers to, other than as an output."""
        for call in (self.call, *self.backward):
            yield from call.inputs if call else ()
        for tensor, _ in (*self.passes, *self.receives):
            yield tensor


@dataclass(frozen=True)
class Weight:
    module: str
    view: View
    trained: bool


@dataclass
class Pass:
    batch: int
    steps: list[Step]
    weights: list[Weight]
    inputs: list[View]
    loss: View
    returned: View | None  # The largest tensor of the module's output.
    notes: list[str]
