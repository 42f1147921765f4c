"""Cuts a pass into the layers of the file: the blocks, and what is before, between and after."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._records import Amount, Call, Pass, Step, View, Weight


def _listed(amount: Amount) -> Any:
    return list(amount) if isinstance(amount, tuple) else amount


def _elements(view: View) -> tuple[float, float]:
    pairs = [size if isinstance(size, tuple) else (size, size) for size in view.shape]
    return math.prod(size for size, _ in pairs), math.prod(size for _, size in pairs)


def _without_empty(**members: Any) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value not in (None, [], {})}


def tensor_json(view: View) -> dict[str, Any]:
    return _without_empty(
        shape=list(map(_listed, view.shape)),
        type=None if view.type == "model" else view.type,
        broadcast=list(view.broadcast),
        strided=view.strided or None,
    )


@dataclass(eq=False)
class _Crossing:
    """A storage that one layer writes and later ones read."""

    whole: View
    writer: int
    readers: list[int] = field(default_factory=list)
    gradients: dict[Hashable, None] = field(default_factory=dict)  # In order.

    def views(self) -> list[View]:
        """One for each of the writer's gradients that later layers add to."""
        edges = self.gradients or [self.whole.gradient]
        return [dataclasses.replace(self.whole, gradient=edge) for edge in edges]


@dataclass
class _Layer:
    name: str
    block: str | None  # Its name in the model.
    steps: list[Step]
    edges: set[Hashable] = field(default_factory=set)  # The gradients of its own tensors.
    weights: dict[Weight, bool] = field(default_factory=dict)  # Whether each is tied.
    taken: list[_Crossing] = field(default_factory=list)
    input: _Crossing | None = None
    output: View | None = None
    lent: list[tuple[View, Hashable]] = field(default_factory=list)


def _cut(recorded: Pass, blocks: Mapping[str, str]) -> list[_Layer]:
    def block_of(step: Step) -> tuple[str, int] | None:
        return next((call for call in step.modules if call[0] in blocks), None)

    weights = {weight.view.storage for weight in recorded.weights}
    groups = [(call, list(steps)) for call, steps in itertools.groupby(recorded.steps, block_of)]
    layers = [_Layer("stem", None, [])]
    for place, (call, steps) in enumerate(groups):
        if call:
            layers.append(_Layer(blocks[call[0]], call[0], steps))
        elif place == len(groups) - 1:
            layers.append(_Layer("head", None, steps))
        elif place and any(view.storage in weights for step in steps for view in step.reads()):
            layers.append(_Layer("between blocks", None, steps))
        else:  # Pooling, or the cat of a skip connection, ends the block before it.
            layers[-1].steps += steps
    return layers + ([_Layer("head", None, [])] if layers[-1].block or len(layers) == 1 else [])


def _share_weights(layers: list[_Layer], weights: list[Weight]) -> None:
    by_storage = {weight.view.storage: weight for weight in weights}
    owners: dict[Weight, _Layer] = {}
    for layer in layers:
        for view in (view for step in layer.steps for view in step.reads()):
            if (weight := by_storage.get(view.storage)) and weight not in layer.weights:
                owner = owners.setdefault(weight, layer)
                layer.weights[weight] = owner is not layer
                if owner is not layer and (weight.view, weight) not in owner.lent:
                    owner.lent.append((weight.view, weight))
    for weight in weights:
        if weight not in owners:  # Unused, as an expert that got no token is.
            homes = (each for each in layers if weight.module.startswith(f"{each.block}."))
            next(homes, layers[-1]).weights[weight] = False


def _connect(layers: list[_Layer], recorded: Pass) -> None:
    weights = {weight.view.storage for weight in recorded.weights}
    latest: dict[Hashable, _Crossing] = {}
    for place, layer in enumerate(layers):
        for step in layer.steps:
            outputs = step.call.outputs if step.call else []
            layer.edges.update(view.gradient for view in outputs)
            layer.edges.update(view.gradient for view, _ in step.receives)
            for view in step.reads():
                crossing = latest.get(view.storage)
                if crossing is None or crossing.writer == place:
                    continue
                if place not in crossing.readers:
                    crossing.readers.append(place)
                    layer.taken.append(crossing)
                if view.gradient is not None and view.gradient in layers[crossing.writer].edges:
                    crossing.gradients[view.gradient] = None
            for view in outputs:
                earlier = latest.get(view.storage)
                whole = earlier.whole if earlier else view
                whole = View((_elements(whole),), view.type, view.storage, view.gradient)
                if view.storage not in weights:
                    latest[view.storage] = _Crossing(whole, place)
        if recorded.loss.gradient in layer.edges:
            layer.lent.append((recorded.loss, "loss"))

    for place, (before, layer) in enumerate(itertools.pairwise(layers)):
        # The hidden state, rather than a mask or an encoder's output that many layers read.
        layer.input = max(
            (crossing for crossing in layer.taken if crossing.writer == place),
            key=lambda each: (
                each.views()[0].gradient is not None,
                len(each.readers) == 1,
                _elements(each.whole)[1],
            ),
            default=None,
        )
        for crossing in (each for each in layer.taken if each.readers[0] == place + 1):
            first, *others = crossing.views()
            if crossing is layer.input:
                before.output = first
                layer.lent += [(first, crossing)] if len(crossing.readers) > 1 else []
            lent = others if crossing is layer.input else [first, *others]
            layers[crossing.writer].lent += [(view, crossing) for view in lent]
    returned = latest.get(recorded.returned.storage) if recorded.returned else None
    if returned and returned.writer == len(layers) - 1:
        layers[-1].output = dataclasses.replace(returned.whole, gradient=None)


class _Writer:
    """Numbers a layer's tensors in the order of their first use, so that equal blocks are equal."""

    def __init__(self, layer: _Layer, numbers: dict[Hashable, int]) -> None:
        self._layer, self._numbers = layer, numbers
        self._taken = {crossing.whole.storage for crossing in layer.taken}
        self._tensors: dict[View, int] = {}
        self._storages: dict[Hashable, int] = {}
        self._gradients: dict[Hashable, int] = {}

    def _place(self, view: View) -> int:
        edge = view.gradient
        if view.storage in self._taken and edge is not None and edge not in self._layer.edges:
            edge = ("outside", view.storage)
        view = dataclasses.replace(
            view,
            storage=self._storages.setdefault(view.storage, len(self._storages)),
            gradient=edge and self._gradients.setdefault(edge, len(self._gradients)),
        )
        return self._tensors.setdefault(view, len(self._tensors))

    def _call(self, call: Call) -> dict[str, Any]:
        return _without_empty(
            name=call.name,
            inputs=list(map(self._place, call.inputs)),
            outputs=list(map(self._place, call.outputs)),
            pointwise=call.pointwise or None,
            arguments={key: _listed(amount) for key, amount in call.arguments.items()},
        )

    def _step(self, step: Step) -> dict[str, Any]:
        def gradients(pairs: list[tuple[View, View]]) -> list[dict[str, int]]:
            return [{"of": self._place(of), "tensor": self._place(view)} for of, view in pairs]

        return (self._call(step.call) if step.call else {}) | _without_empty(
            count=None if step.count == 1 else _listed(step.count),
            module_calls=min(step.module_calls, 1000) or None,
            receives=gradients(step.receives),
            backward=list(map(self._call, step.backward)),
            passes=gradients(step.passes),
        )

    def _shared(self, view: View, key: Hashable) -> dict[str, int]:
        number = self._numbers.setdefault(key, len(self._numbers))
        return {"tensor": self._place(view), "number": number}

    def _weight(self, weight: Weight, tied: bool) -> dict[str, Any]:
        return _without_empty(
            module=weight.module.removeprefix(f"{self._layer.block}.")
            if weight.module != self._layer.block
            else self._layer.name,
            tensor=self._place(weight.view),
            trained=None if weight.trained else False,
            tied=tied or None,
        )

    def json(self) -> dict[str, Any]:
        layer = self._layer
        members = _without_empty(
            name=layer.name,
            block=layer.block is not None or None,
            input=self._place(layer.input.views()[0]) if layer.input else None,
            weights=[self._weight(*each) for each in layer.weights.items()],
            borrowed=[self._shared(c.views()[0], c) for c in layer.taken if c is not layer.input],
            operators=list(map(self._step, layer.steps)),
            output=self._place(layer.output) if layer.output else None,
            lent=[self._shared(*each) for each in layer.lent],
        )
        tensors = [
            tensor_json(view) | _without_empty(storage=view.storage, gradient=view.gradient)
            for view in self._tensors
        ]
        return members | _without_empty(tensors=tensors)


def layers_json(recorded: Pass, blocks: Mapping[str, str]) -> list[dict[str, Any]]:
    layers = _cut(recorded, blocks)
    _share_weights(layers, recorded.weights)
    _connect(layers, recorded)
    numbers: dict[Hashable, int] = {}
    written = (_Writer(layer, numbers).json() for layer in layers)
    rows = [(layer, len(list(equal))) for layer, equal in itertools.groupby(written)]
    return [layer | ({"repeat": count} if count > 1 else {}) for layer, count in rows]
