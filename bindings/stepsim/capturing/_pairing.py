"""Joins the passes at two batch sizes into one, whose sizes are pairs where they differ."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ._records import Amount, Call, Pass, Step, View

T = TypeVar("T")


def _amount(small: Any, large: Any) -> Amount:
    amount: Amount = large if small == large else (small, large)
    return amount


def _each(pair: Callable[[T, T], T], small: list[T], large: list[T]) -> list[T]:
    return [*map(pair, small, large), *large[len(small) :]]


def _view(small: View, large: View) -> View:
    if small.shape == large.shape or len(small.shape) != len(large.shape):
        return large
    return dataclasses.replace(large, shape=tuple(map(_amount, small.shape, large.shape)))


def _gradient(small: tuple[View, View], large: tuple[View, View]) -> tuple[View, View]:
    return _view(small[0], large[0]), _view(small[1], large[1])


def _call(small: Call, large: Call) -> Call:
    if small.name != large.name:
        return large
    return Call(
        large.name,
        _each(_view, small.inputs, large.inputs),
        _each(_view, small.outputs, large.outputs),
        large.pointwise,
        {key: _amount(small.arguments.get(key, 0), each) for key, each in large.arguments.items()},
    )


def _step(small: Step, large: Step) -> Step:
    return dataclasses.replace(
        large,
        call=_call(small.call, large.call) if small.call and large.call else None,
        receives=_each(_gradient, small.receives, large.receives),
        backward=_each(_call, small.backward, large.backward),
        passes=_each(_gradient, small.passes, large.passes),
    )


def _signature(step: Step) -> Hashable:
    return step.modules[-1][0] if step.modules else None, step.call.name if step.call else None


def paired(small: Pass, large: Pass) -> Pass:
    first, second = ([*map(_signature, each.steps)] for each in (small, large))
    matches = [(0, 0, len(first))]
    if first != second:
        matches = [*difflib.SequenceMatcher(None, first, second, False).get_matching_blocks()]
    # What only the larger batch runs is a loop over samples, and grows with the batch.
    steps = [dataclasses.replace(step, count=(0, 1)) for step in large.steps]
    for in_small, in_large, length in matches:
        for place in range(length):
            steps[in_large + place] = _step(
                small.steps[in_small + place], large.steps[in_large + place]
            )
    return dataclasses.replace(large, steps=steps, inputs=_each(_view, small.inputs, large.inputs))
