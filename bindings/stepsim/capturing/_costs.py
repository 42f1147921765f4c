from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import InputError


@dataclass(frozen=True, kw_only=True)
class OperatorCost:
    """What one call of a custom operator or CUDA extension costs.

    Each amount is a number for one sample, or a function of the call's own arguments that gives
    the amount for the whole call.

    Attributes:
        flops: Of forward, at the rate of a matrix product.
        bytes: Read and written by forward. By default, its inputs and outputs once.
        backward_flops: By default, twice `flops`.
        backward_bytes: By default, its inputs and the gradients once.
        outputs: A function of the call's arguments that makes tensors shaped like its results,
            for code that cannot run here. By default, one like the first tensor argument.
    """

    flops: float | Callable[..., float] = 0
    bytes: float | Callable[..., float] | None = None
    backward_flops: float | Callable[..., float] | None = None
    backward_bytes: float | Callable[..., float] | None = None
    outputs: Callable[..., Any] | None = None


def amounts_of(
    cost: OperatorCost, batch: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, float]:
    amounts = {}
    for key in ("flops", "bytes", "backward_flops", "backward_bytes"):
        if (given := getattr(cost, key)) is None:
            continue
        amount = float(given(*args, **kwargs)) if callable(given) else float(given) * batch
        if not 0 <= amount < math.inf:
            raise InputError("costs", f"{key} came to {amount}", "give a number from 0 up")
        amounts[key] = amount
    return amounts
