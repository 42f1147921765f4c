"""The user's one example as the inputs of two batch sizes."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._errors import InputError


def tensors_in(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, each.name) for each in dataclasses.fields(value)]
    for item in value if isinstance(value, list | tuple) else ():
        found += tensors_in(item)
    return found


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if not tensors_in(value):
        return value
    if isinstance(value, Mapping):
        return {key: map_tensors(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_tensors(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return dataclasses.replace(value, **map_tensors(change, fields))


def batch_size_of(tensors: list[torch.Tensor]) -> int:
    """Zero if none has a dimension. A vector may be longer: an EmbeddingBag's indices are."""
    sized = [tensor for tensor in tensors if tensor.dim() > 0 and len(tensor) > 0]
    return next((len(each) for each in sized if each.dim() > 1), min(map(len, sized), default=0))


def _takes(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(module.forward).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


@dataclasses.dataclass
class Batch:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    targets: Any


class Example:
    """The larger batch has each sample of the smaller twice, so that sizes which depend on the
    data double exactly."""

    def __init__(self, module: torch.nn.Module, inputs: Any, targets: Any) -> None:
        self._module, self._inputs, self._targets = module, inputs, targets
        self._size = 0
        self._jagged = False
        self.batches = (2, 4)
        tensors = tensors_in(inputs(2) if callable(inputs) else inputs)
        if not batch_size_of(tensors):
            raise InputError(
                "example_inputs",
                "holds no tensor with a batch dimension",
                "give a tensor, a tuple of arguments or a dict of keywords, as the module takes",
            )
        if callable(inputs):
            return
        self._size = batch_size_of(tensors)
        self._jagged = any(map(self._is_jagged, tensors))
        if self._jagged and self._size > 1:
            self.batches = (self._size, 2 * self._size)

    def _is_jagged(self, tensor: torch.Tensor) -> bool:
        """As the indices of an EmbeddingBag are, which cannot be cut to fewer samples."""
        return tensor.dim() == 1 and len(tensor) != self._size and not tensor.is_floating_point()

    def is_batched(self, tensor: torch.Tensor) -> bool:
        return tensor.dim() > 0 and len(tensor) == self._size

    def resized(self, tensor: torch.Tensor, batch: int, dtype: torch.dtype | None) -> torch.Tensor:
        """A copy on the CPU. With `dtype`, floating-point numbers are of that type."""
        copy = tensor.detach()
        if copy.is_meta:
            copy = torch.ones(copy.shape, dtype=copy.dtype)
        if self._jagged and (self.is_batched(copy) or self._is_jagged(copy)):
            copy = copy.repeat_interleave(batch // self._size, 0)
        elif self.is_batched(copy):
            copy = copy[[2 * sample // batch % self._size for sample in range(batch)]]
        copy = copy.to("cpu", dtype if copy.is_floating_point() else None, copy=True)
        return copy.requires_grad_(tensor.requires_grad and tensor.is_leaf)

    def at(self, batch: int, dtype: torch.dtype | None) -> Batch:
        def made(given: Any) -> Any:
            values = given(batch) if callable(given) else given
            return map_tensors(lambda tensor: self.resized(tensor, batch, dtype), values)

        inputs, targets = made(self._inputs), made(self._targets)
        if isinstance(inputs, Mapping):
            names = all(isinstance(key, str) for key in inputs)
            if names and (_takes(self._module, **inputs) or not _takes(self._module, inputs)):
                return Batch((), dict(inputs), targets)
        if not isinstance(inputs, list | tuple) or hasattr(inputs, "_fields"):
            return Batch((inputs,), {}, targets)
        # A DataLoader's batch ends with its labels.
        *first, last = inputs
        if targets is None and not _takes(self._module, *inputs) and _takes(self._module, *first):
            return Batch(tuple(first), {}, last)
        return Batch(tuple(inputs), {}, targets)

    def sizes(self) -> dict[str, int]:
        """`seq_len` and `image_size`, where the inputs leave no doubt of them."""
        batch = self.at(self.batches[0], None)
        given = inspect.signature(self._module.forward).bind(*batch.args, **batch.kwargs).arguments
        tokens = {**given, **batch.kwargs}.get("input_ids")
        if isinstance(tokens, torch.Tensor) and tokens.dim() == 2:
            return {"seq_len": tokens.shape[1]}
        shape = tensors_in([batch.args, batch.kwargs])[0].shape
        return {"image_size": shape[3]} if len(shape) == 4 and shape[2] == shape[3] else {}
