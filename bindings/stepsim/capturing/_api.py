from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._costs import OperatorCost
from ._model import CapturedModel


def capture(
    module: Any,
    example_inputs: Any,
    loss_fn: Callable[..., Any] | None = None,
    *,
    targets: Any = None,
    blocks: type | Iterable[type] | None = None,
    costs: Mapping[Any, OperatorCost] | None = None,
    name: str | None = None,
) -> CapturedModel:
    """Records one training pass of an `nn.Module`, as a model for `simulate`, `plan` and the rest.

    It needs no GPU, and no memory for weights unless the code depends on their values. The module,
    its gradients and the random state are left as they were.

    Args:
        module: On any device, `meta` included.
        example_inputs: A tensor, a tuple of arguments or a dict of keywords, with the batch as
            the first dimension. Where it is not, a function from a batch size to one of these.
        loss_fn: Called as `loss_fn(output)`, or as `loss_fn(output, targets)`. Not needed where
            the module returns its loss, alone or as `.loss`.
        targets: The labels of `example_inputs`, or a function from a batch size to them.
        blocks: The classes to checkpoint and shard by. By default, the repeated submodules.
        costs: An `OperatorCost` by operator name, `torch.autograd.Function` or module class.
        name: For reports. By default, the module's class.

    Raises:
        InputError: The module cannot run on these inputs. Its own exception is the cause.
    """
    if importlib.util.find_spec("torch") is None:
        raise ImportError("stepsim.capture needs PyTorch: pip install 'stepsim[torch]'")
    from ._runs import record

    return CapturedModel(record(module, example_inputs, loss_fn, targets, blocks, costs, name))
