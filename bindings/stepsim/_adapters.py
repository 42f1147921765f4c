"""Configs of PEFT and of quantization, read by the same code as those in a job's own files."""

import inspect
import json
import warnings
from collections.abc import Iterator
from typing import Any

from . import _core
from ._errors import InputError
from ._objects import Change, Json, frozen, plain
from ._tasks import finish


def is_adapter_config(thing: object) -> bool:
    return hasattr(thing, "peft_type") and hasattr(thing, "to_dict")


def is_quantization_config(thing: object) -> bool:
    return hasattr(thing, "quant_method") and hasattr(thing, "to_dict")


def adapter_changes(config: Any) -> Iterator[Change]:
    stated = plain(config)
    targets = stated.get("target_modules")
    if isinstance(targets, list):  # PEFT spells all-linear out, with each module's whole path.
        stated["target_modules"] = sorted({name.rpartition(".")[2] for name in targets})
    beside = {
        key: stated.get(key) for key in ("use_dora", "modules_to_save", "layers_to_transform")
    }
    adapters = _training_of(config, {"peft_config": stated, **beside}).get("peft", {})
    if adapters.get("method") == "lora" and not targets:
        _warn(config, "without target_modules, all linear modules are taken to have adapters")
    yield "training.peft", None
    for key, value in adapters.items():
        yield f"training.peft.{key}", value


def quantization_changes(config: Any) -> Iterator[Change]:
    training = _training_of(config, plain(config))
    if "quantization" not in training:
        problem = f"this {type(config).__name__} is not of 4 or 8 bits"
        raise InputError("training.quantization", problem, "state nf4, int8, int4 or none")
    yield "training.quantization", training["quantization"]


def _training_of(config: Any, settings: Json) -> Json:
    file = (type(config).__name__, json.dumps({"do_train": True, **settings}))
    job = finish(_core.start(frozen({"command": "import", "held_files": [file]}))).data()
    for each in job["unmodelled"]:
        _warn(config, f"{each['setting']} is not simulated: {each['effect']}")
    training: Json = job["scenario"]["training"]
    return training


def _warn(config: Any, remark: str) -> None:
    """At the caller's line."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(f"{type(config).__name__}: {remark}", stacklevel=level)
