"""Other libraries' objects as plain data. They are known by their shape, so none is imported."""

import dataclasses
import datetime
import enum
import json
import numbers
import os
import pickle
from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeVar

from . import _core
from ._errors import InputError

Json = dict[str, Any]
Change = tuple[str, Any]
Data = TypeVar("Data")


def simplify(thing: Any) -> object:
    """One step towards None, bool, int, float, str, list and dict."""
    if isinstance(thing, os.PathLike | bytes):
        return os.fsdecode(thing)
    if isinstance(thing, enum.Enum):
        return thing.value
    if isinstance(thing, datetime.timedelta):
        return f"{thing.total_seconds()}s"
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, Set):
        return sorted(thing, key=str)
    if not isinstance(thing, type):
        if hasattr(thing, "tolist") and type(listed := thing.tolist()) is not type(thing):
            return listed  # Arrays and scalars of NumPy, PyTorch and pandas.
        if is_module(thing):
            return config_of(thing)
        if hasattr(thing, "to_dict"):
            return dict(thing.to_dict())
        if dataclasses.is_dataclass(thing):
            return {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    if isinstance(thing, Sequence):
        return list(thing)
    if isinstance(thing, numbers.Real):
        return float(thing)
    return str(thing)  # The key's reader refuses it by name, unless it is a config's spare entry.


def frozen(thing: object) -> _core.Value:
    return _core.Value(thing, simplify)


def plain(thing: object) -> Any:
    return frozen(thing).plain()


def copied(data: Data) -> Data:
    """Many times quicker than copy.deepcopy."""
    copy: Data = pickle.loads(pickle.dumps(data))
    return copy


def is_module(thing: object) -> bool:
    return hasattr(thing, "named_parameters") and hasattr(thing, "forward")


def is_training_arguments(thing: object) -> bool:
    return hasattr(thing, "per_device_train_batch_size") and hasattr(thing, "to_dict")


def is_model(data: object) -> bool:
    return isinstance(data, Mapping) and "model_type" in data and "model" not in data


def is_profile(data: object) -> bool:
    return isinstance(data, Mapping) and "format" in data and "cluster" in data


def config_of(module: Any) -> Json:
    """A model of Transformers as its config, with the head that it really has."""
    if not hasattr(getattr(module, "config", None), "model_type"):
        raise InputError(
            "model",
            f"a {type(module).__name__} has no config of Transformers",
            "record it first, with stepsim.capture(module, example_inputs, loss_fn)",
        )
    inner = module.get_base_model() if hasattr(module, "get_base_model") else module
    ancestors = type(inner).__mro__
    head = next((each for each in ancestors if each.__module__.startswith("transformers.")), None)
    config: Json = module.config.to_dict()
    if head and head.__module__.startswith("transformers.models."):
        config["architectures"] = [head.__name__]
    return config


def trainer_settings(arguments: Any) -> Json:
    """TrainingArguments as the Trainer's own config file would have them."""
    stated = plain(arguments.to_dict()).items()
    settings = {name: value for name, value in stated if value not in (None, [], {})}
    for each in type(arguments).__mro__:
        if each.__module__.startswith("trl.") and each.__name__.endswith("Config"):
            # A script's name would tell DPO from SFT.
            return {"task_type": each.__name__.removesuffix("Config").lower(), **settings}
    return settings


def label(data: Any, index: int) -> Any:
    """`data`, or a short name where it is a whole model or profile."""
    if is_model(data):
        return data.get("name") or f"{data.get('_name_or_path') or data['model_type']}#{index + 1}"
    return f"profile#{index + 1}" if is_profile(data) else data


def typed_text(data: Any) -> str:
    """As it would be typed on the command line."""
    return data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
