"""Writes down each operator that reaches PyTorch's dispatcher."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from ._costs import OperatorCost, amounts_of
from ._inputs import map_tensors, tensors_in
from ._records import Amount, Call, Step, View

_READS_A_VALUE = {"_local_scalar_dense", "equal"}
_TYPES_BY_WIDTH = {1: "bool", 2: "fp16", 4: "int32"}


def edge_to(node: Any, number: int) -> Hashable:
    """Names an input of an autograd node, or the leaf that the node accumulates into."""
    return id(node.variable) if hasattr(node, "variable") else (node._sequence_nr(), number)


def stand_in_outputs(cost: OperatorCost, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if cost.outputs:
        return cost.outputs(*args, **kwargs)
    return torch.zeros_like(tensors_in([args, kwargs])[0])


def _is_pointwise(operator: Any) -> bool:
    """PyTorch tags some overloads, and not always those that work in place."""
    name = operator.overloadpacket.__name__.removesuffix("_")
    packet = getattr(getattr(torch.ops, operator.namespace), name, operator.overloadpacket)
    tagged = [torch.Tag.pointwise in getattr(packet, each).tags for each in packet.overloads()]
    return torch.Tag.pointwise in operator.tags or (name not in ("max", "min") and any(tagged))


def _written_by(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    return [
        args[place] if place < len(args) else kwargs.get(argument.name)
        for place, argument in enumerate(operator._schema.arguments)
        if argument.alias_info and argument.alias_info.is_write
    ]


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """With a `fake_mode`, only what depends on a weight is fake. Masks, positions and lengths keep
    their values, so the module takes the same branches as in training."""

    def __init__(
        self,
        batch: int,
        dtype: torch.dtype,
        fake_mode: FakeTensorMode | None,
        costs: Mapping[str, OperatorCost],
    ) -> None:
        super().__init__()
        self.batch, self.dtype, self._fake_mode, self._costs = batch, dtype, fake_mode, costs
        self.steps: list[Step] = []
        self.counters: list[int] = []  # Autograd's count of nodes, at each step.
        self.nodes: dict[int, Step] = {}  # The step that made each node.
        self.opaque: set[int] = set()  # Nodes whose backward is not recorded.
        self.edges: dict[Hashable, View] = {}
        self.modules: list[tuple[str, int]] = []
        self.module_calls = 0
        self.backward: list[Call] | None = None  # Of the node that is running.
        self.in_backward = False
        self.notes: list[str] = []
        self.costs_used: set[str] = set()
        self._storages: dict[Hashable, int] = {}
        self._on_gpu: set[Hashable] = set()
        self._overwritten: set[Hashable] = set()  # Real storages that fake values went into.
        self._pointwise: dict[Any, bool] = {}
        self._paused = False
        self._unfinished: tuple[Step, list[torch.Tensor], bool] | None = None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        earlier, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = earlier

    def storage_of(self, tensor: torch.Tensor) -> int:
        # The weak reference keeps the address from being used again.
        dense = tensor.layout == torch.strided
        key = StorageWeakRef(tensor.untyped_storage()) if dense else tensor
        return self._storages.setdefault(key, len(self._storages))

    def is_known(self, tensor: torch.Tensor) -> bool:
        return self.storage_of(tensor) in self._on_gpu

    def admit(self, tensor: torch.Tensor) -> View:
        """A weight, a buffer or an input."""
        self._on_gpu.add(self.storage_of(tensor))
        return self.view(tensor, tracked=True)

    def view(self, tensor: torch.Tensor, *, tracked: bool = False, like: Any = None) -> View:
        """`like` is the output of the kernel that reads it."""
        if tensor.dtype == self.dtype:
            name = "model"
        elif tensor.dtype == torch.float32:
            name = "fp32"
        else:
            name = _TYPES_BY_WIDTH.get(tensor.element_size(), "int64")
        shape: tuple[Amount, ...] = tuple(tensor.shape)
        broadcast: tuple[int, ...] = ()
        strided = True
        if tensor.layout == torch.strided:
            strides = tensor.stride()
            broadcast = tuple(i for i, step in enumerate(strides) if step == 0 and shape[i] != 1)
            alike = like is not None and like.layout == torch.strided and like.stride() == strides
            strided = not alike and not tensor.is_contiguous()
        edge = None
        if tensor.requires_grad and not self.in_backward:
            edge = edge_to(tensor.grad_fn, tensor.output_nr) if tensor.grad_fn else id(tensor)
        view = View(shape, name, self.storage_of(tensor), edge, broadcast, strided)
        if edge is not None:
            self.edges.setdefault(edge, view)
        return view if tracked else View(shape, name, view.storage, None, broadcast, strided)

    def finish_step(self) -> None:
        """Autograd gives an output its node only after the dispatcher has returned it."""
        if self._unfinished is None:
            return
        (step, outputs, opaque), self._unfinished = self._unfinished, None
        views = [self.view(output, tracked=True) for output in outputs]
        if step.call:
            step.call.outputs = views
        for output in outputs:
            if output.grad_fn is not None:
                self.nodes.setdefault(output.grad_fn._sequence_nr(), step)
                if opaque:
                    self.opaque.add(output.grad_fn._sequence_nr())

    def add_step(self, call: Call | None) -> Step:
        step = Step(call, tuple(self.modules))
        if call:
            step.module_calls, self.module_calls = self.module_calls, 0
            self._on_gpu.update(output.storage for output in call.outputs)
        self.steps.append(step)
        self.counters.append(torch.autograd._get_sequence_nr())
        return step

    def add_opaque(
        self, name: str, inputs: Any, run: Callable[[], Any], arguments: Mapping[str, float]
    ) -> Any:
        """Within an autograd Function's forward: records `run` as one operator."""
        if self._paused:
            return run()
        self.finish_step()
        with self.paused(), torch._C.DisableTorchFunction():
            result = run()
            outputs = tensors_in(result)
            views = [self.view(tensor, tracked=True) for tensor in tensors_in(inputs)]
            call = Call(name, views, list(map(self.view, outputs)), arguments=dict(arguments))
        self._unfinished = (self.add_step(call), outputs, True)
        return result

    def _faked(self, tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, FakeTensor) or self._fake_mode is None:
            return tensor
        with self._fake_mode:
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)

    def _run(self, operator: Any, args: Any, kwargs: Any, inputs: list[torch.Tensor]) -> Any:
        if self._fake_mode is None or operator.is_view or operator.namespace == "prim":
            return operator(*args, **kwargs)
        if not any(map(self._is_fake, inputs)) and (
            not self.in_backward or operator.overloadpacket.__name__ in _READS_A_VALUE
        ):
            return operator(*args, **kwargs)
        if operator is torch.ops.aten.index.Tensor:
            args = (args[0], [each for index in args[1] for each in self._as_positions(index)])
        written = tensors_in(_written_by(operator, args, kwargs))
        args, kwargs = map_tensors(self._faked, (args, kwargs))
        with self._fake_mode:
            result = operator(*args, **kwargs)
        self._overwritten.update(map(self.storage_of, written))
        twins = tensors_in(_written_by(operator, args, kwargs))
        originals = {id(twin): tensor for twin, tensor in zip(twins, written, strict=True)}
        return map_tensors(lambda tensor: originals.get(id(tensor), tensor), result)

    def _is_fake(self, tensor: torch.Tensor) -> bool:
        return isinstance(tensor, FakeTensor) or self.storage_of(tensor) in self._overwritten

    def _as_positions(self, index: torch.Tensor | None) -> Sequence[torch.Tensor | None]:
        """A real mask says how many rows it picks of a fake tensor."""
        if index is None or index.dtype != torch.bool or self._is_fake(index):
            return [index]
        return list(index.nonzero(as_tuple=True))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace == "prim":
            return func(*args, **kwargs)
        name = func._schema.name.removeprefix("aten::")
        inputs = tensors_in([args, kwargs])
        cost = self._costs.get(name)
        try:
            result = self._run(func, args, kwargs, inputs)
        except RuntimeError:  # It has only a CUDA kernel.
            if cost is None or func.namespace == "aten":
                raise
            result = stand_in_outputs(cost, *map_tensors(self._faked, (args, kwargs)))
        if self._paused or (self.in_backward and self.backward is None):
            return result
        with self.paused():
            self.finish_step()
            arguments = amounts_of(cost, self.batch, args, kwargs) if cost else {}
            if cost:
                self.costs_used.add(name)
            if name == "convolution":
                arguments |= {"transposed": int(args[6]), "groups": args[8]}
            written = tensors_in(_written_by(func, args, kwargs))
            self._record(func, name, inputs, tensors_in(result) or written, written, arguments)
        return result

    def _record(
        self,
        operator: Any,
        name: str,
        inputs: list[torch.Tensor],
        outputs: list[torch.Tensor],
        written: list[torch.Tensor],
        arguments: dict[str, float],
    ) -> None:
        storages = set(map(self.storage_of, inputs))
        is_view = torch.Tag.inplace_view in operator.tags or (
            not written
            and name not in _READS_A_VALUE
            and all(self.storage_of(output) in storages for output in outputs)
        )
        # As `torch.rand([]) < p` is, which decides whether to drop a layer.
        on_host = not storages & self._on_gpu and all(t.dim() == 0 for t in inputs + outputs)
        costed = "flops" in arguments  # A custom operator runs with gradients off.
        tracked = (costed or torch.is_grad_enabled()) and any(t.requires_grad for t in inputs)
        call = None
        if not is_view and not on_host:
            if operator not in self._pointwise:
                self._pointwise[operator] = _is_pointwise(operator)
            like = outputs[0] if outputs else None
            call = Call(
                name,
                [self.view(tensor, tracked=tracked, like=like) for tensor in inputs],
                list(map(self.view, outputs)),
                self._pointwise[operator],
                dict(arguments),
            )
        if self.backward is not None:
            self.backward += [call] if call else []
        elif call or tracked:
            step = self.add_step(call)
            # A write to a view gets its node on the base, not on the view.
            if tracked and not any(tensor._is_view() for tensor in written):
                self._unfinished = (step, outputs, costed)
