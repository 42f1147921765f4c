"""Records what a GPU would run where the CPU runs something else, or nothing can run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ._costs import OperatorCost, amounts_of
from ._inputs import map_tensors, tensors_in
from ._recorder import Recorder, stand_in_outputs

SPARSE = "Sparse gradients of embeddings are taken to be dense, which overstates their cost."
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


def _zero_gradients(context: Any, *_: Any) -> tuple[torch.Tensor | None, ...]:
    pairs = zip(context.arguments, context.needs_input_grad, strict=True)
    return tuple(torch.zeros_like(value) if needed else None for value, needed in pairs)


class _OneOperator(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, record: Callable[[], Any], *tensors: torch.Tensor) -> Any:
        context.arguments = (record, *tensors)
        return record()

    backward = staticmethod(_zero_gradients)


def _as_one(
    recorder: Recorder, name: str, inputs: Any, run: Callable[[], Any], **arguments: float
) -> Any:
    tensors = tensors_in(inputs)
    return _OneOperator.apply(lambda: recorder.add_opaque(name, tensors, run, arguments), *tensors)


def _on_cpu(value: Any) -> Any:
    is_device = isinstance(value, str | torch.device) and str(value).split(":")[0] == "cuda"
    return "cpu" if is_device else value


class LikeCuda(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder
        # While set, it replaces tensors that the loss function holds: its labels.
        self.labels: Callable[[torch.Tensor], torch.Tensor] | None = None

    def _dropout(
        self, input: torch.Tensor, p: float = 0.5, training: bool = True, *_: Any, **more: Any
    ) -> Any:
        """It drops nothing, so that both batches take the same branches."""
        if p == 0 or not more.get("train", training):
            return input
        return _as_one(self._recorder, "dropout", input, input.clone)

    def _attention(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attn_mask: torch.Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        **more: Any,
    ) -> Any:
        def run() -> torch.Tensor:
            result = functional.scaled_dot_product_attention(
                query, key, value, attn_mask, is_causal=is_causal, **more
            )
            # FlashAttention lays its result out like the queries.
            return torch.empty_like(query).copy_(result) if result.shape == query.shape else result

        inputs = [query, key, value, attn_mask]
        name = "scaled_dot_product_attention"
        return _as_one(self._recorder, name, inputs, run, causal=int(is_causal), dropout=dropout_p)

    def _recurrent(self, function: Any, args: tuple[Any, ...]) -> Any:
        packed = not isinstance(args[3], bool)
        x, states, weights = (args[0], *args[2:4]) if packed else args[:3]
        return _as_one(
            self._recorder,
            function.__name__,
            [x, states, weights],
            lambda: function(*args),
            steps=len(args[1]) if packed else x.shape[1 if args[-1] else 0],
            states=len(tensors_in(states)),
            matrices=sum(weight.dim() == 2 for weight in weights) // len(tensors_in(states)[0]),
        )

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = {key: _on_cpu(value) for key, value in (kwargs or {}).items()}
        name = getattr(func, "__name__", "")
        if self.labels:
            args = map_tensors(self.labels, args)
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to:
            args = tuple(map(_on_cpu, args))
        elif func in (functional.dropout, torch.dropout):
            return self._dropout(*args, **kwargs)
        elif func is functional.scaled_dot_product_attention:
            return self._attention(*args, **kwargs)
        elif name in _RECURRENT and func is getattr(torch, name) and not kwargs:
            return self._recurrent(func, args)
        elif name == "rms_norm" and func in (functional.rms_norm, torch.rms_norm):
            return _as_one(self._recorder, name, [args, kwargs], lambda: func(*args, **kwargs))
        elif func in (functional.embedding, functional.embedding_bag) and kwargs.get("sparse"):
            self._recorder.note(SPARSE)
            kwargs["sparse"] = False
        elif func is functional.multi_head_attention_forward:
            # A mode is off within what it calls, and this one calls attention and dropout.
            with self, mock.patch.object(functional, "has_torch_function", lambda _: False):
                return func(*args, **kwargs)
        return func(*args, **kwargs)


@contextlib.contextmanager
def standing_in(recorder: Recorder, costs: Mapping[type, OperatorCost]) -> Iterator[None]:
    """Autograd Functions and modules that were given a cost do not run."""

    def replacements(kind: type, cost: OperatorCost) -> dict[str, Any]:
        def parts(args: Any, kwargs: Any) -> tuple[Callable[[], Any], dict[str, float]]:
            recorder.costs_used.add(kind.__name__)
            with recorder.paused():
                amounts = amounts_of(cost, recorder.batch, args, kwargs)
            return lambda: stand_in_outputs(cost, args, kwargs), amounts

        def of_module(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            run, amounts = parts(args, kwargs)
            inputs = [args, kwargs, list(module.parameters())]
            return _as_one(recorder, kind.__name__, inputs, run, **amounts)

        def of_function(context: Any, *args: Any) -> Any:
            context.arguments = args
            return recorder.add_opaque(kind.__name__, args, *parts(args, {}))

        if issubclass(kind, torch.nn.Module):
            return {"forward": of_module}
        return {
            "forward": staticmethod(of_function),
            "backward": staticmethod(_zero_gradients),
            "setup_context": staticmethod(torch.autograd.Function.setup_context),
        }

    with contextlib.ExitStack() as stack:
        for kind, cost in costs.items():
            stack.enter_context(mock.patch.multiple(kind, **replacements(kind, cost)))
        yield
