"""Runs backward, and gives each step of forward the kernels of its autograd node."""

from __future__ import annotations

import bisect
import dataclasses
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import torch

from ._recorder import Recorder, edge_to
from ._records import Step, View


def _nodes_behind(loss: torch.Tensor) -> list[Any]:
    nodes, waiting = set(), [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes and not hasattr(node, "variable"):
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return list(nodes)


class _Backward:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._forward_storages = {
            view.storage
            for step in recorder.steps
            for view in (step.call.inputs + step.call.outputs if step.call else ())
        } | {view.storage for view in recorder.edges.values()}
        # Of autograd Functions, and of writes to views: nodes that no operator made.
        self.strays: dict[int, Step] = {}

    def before(self, _: Any) -> None:
        self._recorder.backward = []

    def after(self, node: Any, passed: Sequence[Any], received: Sequence[Any]) -> None:
        recorder = self._recorder
        calls, recorder.backward = recorder.backward or [], None
        number = node._sequence_nr()
        if number in recorder.opaque:
            return

        def own(view: View) -> View:
            """Each node's gradients are its own, so that equal blocks are recorded alike."""
            known = view.storage in self._forward_storages
            return view if known else dataclasses.replace(view, storage=(number, view.storage))

        def pair(edge: Hashable, gradient: torch.Tensor) -> tuple[View, View]:
            view = own(recorder.view(gradient))
            unseen = View(view.shape, view.type, ("edge", edge), edge)
            return recorder.edges.setdefault(edge, unseen), view

        step = recorder.nodes.get(number) or self.strays.setdefault(number, Step(None, ()))
        for call in calls:
            call.inputs, call.outputs = list(map(own, call.inputs)), list(map(own, call.outputs))
        step.backward = calls
        step.receives = [
            pair((number, place), gradient)
            for place, gradient in enumerate(received)
            if gradient is not None
        ]
        step.passes = [
            pair(edge_to(earlier, place), gradient)
            for (earlier, place), gradient in zip(node.next_functions, passed, strict=True)
            if earlier is not None and gradient is not None
        ]


def _with_strays(recorder: Recorder, strays: dict[int, Step]) -> list[Step]:
    """Each goes after the operators that ran within it, and before any that uses its result."""
    steps = recorder.steps
    first_uses: dict[Hashable, int] = {}
    for place, step in enumerate(steps):
        for view in step.reads():
            first_uses.setdefault(view.gradient, place)
    order = [((place, 1, 0), step) for place, step in enumerate(steps)]
    for number, stray in strays.items():
        uses = [first_uses.get(view.gradient, len(steps)) for view, _ in stray.receives]
        place = min([bisect.bisect_right(recorder.counters, number + 1), *uses])
        stray.modules = steps[max(0, place - 1)].modules
        order.append(((place, 0, number), stray))
    return [step for _, step in sorted(order, key=lambda entry: entry[0])]


def _without_views(steps: list[Step], loss: View) -> tuple[list[Step], View]:
    """A view that costs nothing either way shares the gradient of what it views."""
    same: dict[Hashable, Hashable] = {}

    def renamed(view: View) -> View:
        known = view.gradient in same
        return dataclasses.replace(view, gradient=same[view.gradient]) if known else view

    kept = []
    for step in steps:
        step.passes = [(renamed(tensor), gradient) for tensor, gradient in step.passes]
        if step.call:
            step.call.inputs = list(map(renamed, step.call.inputs))
        elif not step.backward and len(step.receives) == len(step.passes) == 1:
            (view, _), (base, _) = step.receives[0], step.passes[0]
            if view.storage == base.storage:
                same[view.gradient] = base.gradient
                continue
        if step.call or step.passes:
            kept.append(step)
    return kept, renamed(loss)


def with_backward(
    recorder: Recorder, loss: torch.Tensor, weights: Sequence[torch.Tensor]
) -> tuple[list[Step], View]:
    """The steps of the whole pass, and the loss."""
    recorder.finish_step()
    loss_view = recorder.view(loss, tracked=True)
    backward = _Backward(recorder)
    handles = []
    for node in _nodes_behind(loss):
        handles.append(node.register_prehook(backward.before))
        handles.append(node.register_hook(partial(backward.after, node)))
    recorder.in_backward = True
    try:
        with recorder:
            torch.autograd.grad(loss, weights, allow_unused=True)
    finally:
        for handle in handles:  # Each holds its node, which holds it.
            handle.remove()
    return _without_views(_with_strays(recorder, backward.strays), loss_view)
