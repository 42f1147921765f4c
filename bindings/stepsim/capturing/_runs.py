"""Runs the module in the cheapest way that works, at two batch sizes."""

from __future__ import annotations

import contextlib
import itertools
import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch._subclasses import fake_tensor

from .._errors import InputError
from ._backward import with_backward
from ._blocks import find_blocks
from ._borrowing import borrowed, keeping_random_state, without_checkpoints
from ._costs import OperatorCost
from ._inputs import Batch, Example, tensors_in
from ._layers import layers_json, tensor_json
from ._like_cuda import LikeCuda, standing_in
from ._pairing import paired
from ._recorder import Recorder
from ._records import Pass, Weight

MOST_INVENTED_WEIGHTS = 1_000_000_000
NO_LOSS = "The module returned no loss and no loss_fn was given, so its loss is a plain mean."
REAL = "The module cannot run on shapes alone, so its sizes are those of one small real run."
OWN_TYPE = "The module does not run in bf16, so its own casts to fp32 were not seen."
_NEEDS_VALUES = (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException)


@dataclass
class _Subject:
    module: nn.Module
    example: Example
    loss_fn: Callable[..., Any] | None
    operator_costs: dict[str, OperatorCost]
    class_costs: dict[type, OperatorCost]


def _unwrapped(module: Any) -> nn.Module:
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        problem = f"is a {type(module).__name__}, not an nn.Module written in Python"
        raise InputError("module", problem, "give an instance of the module that you train")
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    if "_orig_mod" in module._modules:  # From torch.compile.
        return _unwrapped(module._orig_mod)
    if any(isinstance(each, nn.UninitializedParameter) for each in module.parameters()):
        raise InputError("module", "has lazy weights without shapes", "call it once first")
    if not any(weight.requires_grad for weight in module.parameters()):
        raise InputError("module", "has no weight to train", "set requires_grad on some")
    return module


def _sorted_costs(
    costs: Mapping[Any, OperatorCost],
) -> tuple[dict[str, OperatorCost], dict[type, OperatorCost]]:
    operators, classes = {}, {}
    for key, cost in costs.items():
        if not isinstance(cost, OperatorCost):
            raise InputError("costs", f"has a {type(cost).__name__}", "give an OperatorCost")
        if isinstance(key, type) and issubclass(key, nn.Module | torch.autograd.Function):
            classes[key] = cost
        else:
            # A name, an operator of torch.ops or one of its overloads, or a custom_op.
            parts = str(getattr(key, "_qualname", key)).replace("::", ".").split(".")
            operators["::".join(parts[:2]).removeprefix("aten::")] = cost
    return operators, classes


def _stand_in(
    tensor: torch.Tensor, dtype: torch.dtype | None, fake_mode: fake_tensor.FakeTensorMode | None
) -> torch.Tensor:
    is_weight = isinstance(tensor, nn.Parameter)
    if dtype is None or not tensor.is_floating_point():
        dtype = tensor.dtype
    if fake_mode and (is_weight or tensor.is_meta):
        with fake_mode:
            copy = torch.empty(tensor.shape, dtype=dtype)
    elif tensor.is_meta:
        copy = torch.zeros(tensor.shape, dtype=dtype)
        copy = copy.normal_(0, 0.02) if is_weight and copy.is_floating_point() else copy
    else:
        copy = tensor.detach().to("cpu", dtype, copy=True)
    return nn.Parameter(copy, tensor.requires_grad) if is_weight else copy


def _follow_calls(root: nn.Module, recorder: Recorder) -> None:
    numbers = itertools.count()
    names = {module: name for name, module in root.named_modules()}

    def enter(module: nn.Module, *_: Any) -> None:
        recorder.modules.append((names[module], next(numbers)))
        recorder.module_calls += 1

    def leave(*_: Any) -> None:
        recorder.modules.pop()

    for module in names:
        module.register_forward_pre_hook(enter, prepend=True)
        module.register_forward_hook(leave)


def _loss_of(subject: _Subject, output: Any, batch: Batch, recorder: Recorder) -> torch.Tensor:
    if subject.loss_fn:
        output = subject.loss_fn(*([output] if batch.targets is None else [output, batch.targets]))
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    results = [each for each in tensors_in(output if loss is None else loss) if each.requires_grad]
    if not results:
        key = "loss_fn" if subject.loss_fn else "module"
        fix = "return the loss, without detach() or item()"
        raise InputError(key, "returns no tensor that depends on a trained weight", fix)
    if results[0].numel() == 1:
        return results[0]
    if loss is None and not subject.loss_fn:
        recorder.note(NO_LOSS)
    first, *others = (each.mean() for each in results)
    return sum(others, first)


def _run(subject: _Subject, size: int, fake: bool, half: bool) -> Pass:
    module, example = subject.module, subject.example
    dtype = torch.bfloat16 if half else None
    own_types = Counter(each.dtype for each in module.parameters() if each.is_floating_point())
    fake_mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True) if fake else None
    recorder = Recorder(
        size, dtype or own_types.most_common(1)[0][0], fake_mode, subject.operator_costs
    )
    like_cuda = LikeCuda(recorder)

    def as_labels(tensor: torch.Tensor) -> torch.Tensor:
        if recorder.is_known(tensor) or not example.is_batched(tensor):
            return tensor
        with recorder.paused():
            labels = example.resized(tensor, size, dtype)
            recorder.admit(labels)
        return labels

    with (
        keeping_random_state(),
        torch.inference_mode(False),
        torch.enable_grad(),
        borrowed(module, lambda tensor: _stand_in(tensor, dtype, fake_mode)),
        without_checkpoints(recorder.note),
        standing_in(recorder, subject.class_costs),
    ):
        random.seed(0)
        torch.default_generator.manual_seed(0)
        batch = example.at(size, dtype)
        inputs = [recorder.admit(t) for t in tensors_in([batch.args, batch.kwargs, batch.targets])]
        weights = [
            Weight(name.rpartition(".")[0] or name, recorder.admit(weight), weight.requires_grad)
            for name, weight in module.named_parameters()
        ]
        for buffer in module.buffers():
            recorder.admit(buffer)
        _follow_calls(module, recorder)
        with recorder, like_cuda:
            output = module(*batch.args, **batch.kwargs)
            like_cuda.labels = as_labels if subject.loss_fn else None
            loss = _loss_of(subject, output, batch, recorder)
        largest = max(tensors_in(output), key=torch.numel, default=None)
        returned = recorder.view(largest) if largest is not None and largest.numel() > 1 else None
        trained = [weight for weight in module.parameters() if weight.requires_grad]
        steps, loss_view = with_backward(recorder, loss, trained)

    given = {*subject.operator_costs, *(kind.__name__ for kind in subject.class_costs)}
    if unused := sorted(given - recorder.costs_used):
        fix = "name an operator as the captured model's unknown_operators does, or give its class"
        raise InputError("costs", f"the module never ran {', '.join(unused)}", fix)
    notes = [*recorder.notes, *([] if fake else [REAL]), *([] if half else [OWN_TYPE])]
    return Pass(size, steps, weights, inputs, loss_view, returned, notes)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Fake tensors log each failure, and most here only lead to the next attempt."""
    logger = logging.getLogger(fake_tensor.__name__)
    earlier, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = earlier


def _both_runs(subject: _Subject) -> tuple[Pass, Pass]:
    """In bf16 first: only there does a cast to fp32 differ from a cast back."""
    invented = sum(each.numel() for each in subject.module.parameters() if each.is_meta)
    failure: Exception | None = None
    for fake, half in ((True, True), (True, False), (False, True), (False, False)):
        if fake and isinstance(failure, _NEEDS_VALUES):
            continue
        if not fake and invented > MOST_INVENTED_WEIGHTS:
            raise InputError(
                "module",
                f"does not run on shapes alone ({failure!r}), and a real run would have to make "
                f"{invented:,} weights",
                "build it on the CPU if it fits there, or give the code that needs values a cost",
            ) from failure
        try:
            with _quietly():
                small, large = (_run(subject, n, fake, half) for n in subject.example.batches)
        except InputError:
            raise
        except Exception as error:  # The user's own code may raise anything.
            failure = error
        else:
            return small, large
    small_batch, large_batch = subject.example.batches
    raise InputError(
        "module",
        f"failed on the CPU at a batch of {small_batch} or {large_batch}: {failure!r}",
        "if the batch is not each input's first dimension, give example_inputs as a function of "
        "the batch size; if loss_fn takes labels, give targets; if the code needs CUDA, give costs",
    ) from failure


def record(
    module: Any,
    inputs: Any,
    loss_fn: Callable[..., Any] | None,
    targets: Any,
    blocks: type | Iterable[type] | None,
    costs: Mapping[Any, OperatorCost] | None,
    name: str | None,
) -> dict[str, Any]:
    """The content of a captured model's file."""
    root = _unwrapped(module)
    kinds = None if blocks is None else (blocks,) if isinstance(blocks, type) else tuple(blocks)
    for kind in kinds or ():
        if not isinstance(kind, type) or not any(isinstance(m, kind) for m in root.modules()):
            raise InputError("blocks", f"{kind!r} is no class of a submodule", "give such classes")
    # A function may draw the inputs, and the caller may still be within torch.device("meta").
    on_cpu = contextlib.nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")
    with keeping_random_state(), on_cpu:
        example = Example(root, inputs, targets)
        small, large = _both_runs(_Subject(root, example, loss_fn, *_sorted_costs(costs or {})))
        sizes = example.sizes()
    recorded = paired(small, large)
    return {
        "model_type": "captured",
        "format": 1,
        "name": name or type(root).__name__,
        "batches": [small.batch, large.batch],
        **sizes,
        "inputs": list(map(tensor_json, recorded.inputs)),
        "notes": recorded.notes,
        "layers": layers_json(recorded, find_blocks(root, recorded.steps, kinds)),
    }
