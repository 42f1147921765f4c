"""Which of the scenario's keys a keyword stands for."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _core
from ._adapters import (
    adapter_changes,
    is_adapter_config,
    is_quantization_config,
    quantization_changes,
)
from ._errors import InputError
from ._objects import Change, frozen, is_profile, plain, simplify

TOP_KEYS = ("model", "cluster", "training", "data", "collective", "observed", "plan", "prices")
_KEYS = _core.key_names()
_SECTIONS = {key[: dot.start()] for key in _KEYS for dot in re.finditer(r"\.", key)}
_SECTIONS |= {"plan", "prices"}
_NAMES = {*_KEYS, *_SECTIONS, *TOP_KEYS, "cluster.measured"}
_OPEN_ENDED = ("model.", "cluster.gpu.", "observed.", "plan.", "prices.")

_COMMON = {
    **{key.rpartition(".")[2]: key for key in _KEYS if key.startswith("cluster.network.")},
    **{key.split(".", 1)[-1].replace(".", "_"): key for key in sorted(_NAMES)},
    "gpus": "cluster.gpus_per_node",
    "machine": "cluster",
    "lora": "training.peft",
}
_OF_PLAN = (
    *("goal", "global_batch", "deadline", "budget", "price_per_gpu_hour", "price_per_kwh"),
    "price_per_hour",
    *("machines", "hours_per_month", "months", "headroom"),
)
_OF_COMPARE = {
    "price": "prices.purchase",
    "price_per_hour": "prices.hourly",
    "price_per_gpu_hour": "prices.per_gpu_hour",
    "price_per_kwh": "prices.per_kwh",
    "hour_worth": "prices.per_hour_saved",
}
_BY_COMMAND = {
    "plan": _COMMON | {name: f"plan.{name}" for name in _OF_PLAN},
    "compare": _COMMON | _OF_COMPARE,
}
# The nearest spelling of these is another thing.
_MISLEADING = {
    "global_batch": "it is ranks x micro_batch x grad_accum; state those, or let plan() choose",
    **{
        short: f'did you mean "{name}_parallel"?'
        for short, name in (
            ("tp", "tensor"),
            ("pp", "pipeline"),
            ("cp", "context"),
            ("ep", "expert"),
        )
    },
}


def key_of(name: object, command: str) -> str:
    """An unknown name stays as it is."""
    typed = str(name)
    keywords = _BY_COMMAND.get(command, _COMMON)
    spelt = typed.strip().lower().replace("-", "_")
    return spelt if spelt in _NAMES else keywords.get(spelt.replace(".", "_"), typed)


def check_names(changes: Iterable[Change], command: str, others: Iterable[str] = ()) -> None:
    """`others` are the function's own keywords, one of which may have been meant."""
    for key, _ in changes:
        if key in _NAMES or key.lower().startswith(_OPEN_ENDED):
            continue
        keywords = _BY_COMMAND.get(command, _COMMON)
        advice = _core.advice_on(key, [] if "." in key else [*keywords, *others])
        if key in _MISLEADING:
            advice = _MISLEADING[key]
        elif "." not in key:
            if not advice.startswith("did you mean"):
                advice = "help(stepsim.simulate) tells which keywords there are"
            for name, meant in sorted(keywords.items(), key=lambda each: len(each[0])):
                advice = advice.replace(f'"{meant}"', f'"{name}"')
        advice = advice.replace("`stepsim list keys`", 'stepsim.catalog("keys")')
        raise InputError(key[:200], "is not a known key", advice)


def changes_of(name: object, value: Any, command: str) -> Iterator[Change]:
    """Dotted keys with their values. A section is merged in, key by key."""
    key = key_of(name, command)
    if key == "training.peft" and is_adapter_config(value):
        yield from adapter_changes(value)
    elif key == "training.quantization" and is_quantization_config(value):
        yield from quantization_changes(value)
    elif name == "lora" and not isinstance(value, Mapping) and not hasattr(value, "to_dict"):
        yield from _lora_changes(plain(value))
    elif key == "cluster.network" and isinstance(value, str):
        yield "cluster.network.kind", value
    elif key in _SECTIONS and (isinstance(value, Mapping) or hasattr(value, "to_dict")):
        members: Any = value if isinstance(value, dict) else simplify(value)
        if is_profile(members):
            yield key, frozen(members)
            return
        if name == "lora":
            yield "training.peft.method", "lora"
        for inner, member in members.items():
            yield from changes_of(f"{key}.{inner}", member, command)
    else:
        yield key, value if isinstance(value, str | int | float | None) else frozen(value)


def _lora_changes(rank: Any) -> Iterator[Change]:
    if not rank:
        yield "training.peft", None
    yield "training.peft.method", "lora" if rank else "none"
    if rank and rank is not True:
        yield "training.peft.rank", rank


def swept_key(name: str, command: str) -> str:
    """The one key that a list or a range of this keyword's values belongs to."""
    if name in ("lora", "network"):
        return "training.peft.rank" if name == "lora" else "cluster.network.kind"
    key = key_of(name, command)
    check_names([(key, None)], command)
    return key
