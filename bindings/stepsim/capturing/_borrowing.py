"""Runs the user's module with other weights, and hands it back as it was."""

from __future__ import annotations

import contextlib
import copy
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint

CHECKPOINTS = (
    "The module checkpoints by itself, and was recorded without: state training.checkpointing."
)


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        yield


@contextlib.contextmanager
def borrowed(
    root: torch.nn.Module, stand_in: Callable[[torch.Tensor], torch.Tensor]
) -> Iterator[None]:
    """Within it, each submodule has a copy of its attributes, with a stand-in for each tensor."""
    stand_ins: dict[int, torch.Tensor] = {}  # Tied weights stay tied.

    def replaced(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if id(value) not in stand_ins:
                stand_ins[id(value)] = stand_in(value)
            return stand_ins[id(value)]
        if not isinstance(value, dict | list | set):
            return value
        value = copy.copy(value)
        if not isinstance(value, set):
            for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
                if isinstance(item, torch.Tensor):
                    value[key] = replaced(item)
        return value

    originals = [(module, vars(module)) for module in root.modules()]
    try:
        for module, attributes in originals:
            copies = {name: replaced(value) for name, value in attributes.items()}
            object.__setattr__(module, "__dict__", copies)
        if not root.training:
            root.train()
        yield
    finally:
        for module, attributes in originals:
            object.__setattr__(module, "__dict__", attributes)


@contextlib.contextmanager
def without_checkpoints(note: Callable[[str], None]) -> Iterator[None]:
    """Recomputation is the simulator's to add. Callers hold `checkpoint` itself under names of
    their own, so it is the two halves beneath it that are replaced."""

    def reentrant(function: Callable[..., Any], _: bool, *args: Any) -> Any:
        note(CHECKPOINTS)
        return function(*args)

    def not_reentrant(*_: Any, **__: Any) -> Iterator[None]:
        note(CHECKPOINTS)
        yield

    library = torch.utils.checkpoint
    generators: dict[str, Any] = {
        name: not_reentrant
        for name in vars(library)
        if name.startswith("_checkpoint_without_reentrant_generator")
    }
    with (
        mock.patch.object(library.CheckpointFunction, "apply", reentrant),
        mock.patch.multiple(library, **generators),
    ):
        yield
