"""Sorts what a function was given into the request that C++ reads (bindings/calls.hpp)."""

import json
import os
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from . import _core, _objects
from ._adapters import (
    adapter_changes,
    is_adapter_config,
    is_quantization_config,
    quantization_changes,
)
from ._errors import InputError
from ._keywords import TOP_KEYS, changes_of, check_names
from ._objects import Change, Json, frozen, plain
from ._result import Result
from ._results import Job, Plan
from ._section import Section
from ._tasks import finish


class HasDict(Protocol):
    def to_dict(self) -> Any: ...


class HasConfig(Protocol):
    def named_parameters(self) -> Any: ...


Path = str | os.PathLike[str]
Source = Path | Mapping[str, Any] | HasDict | HasConfig
Kind = TypeVar("Kind", bound=Result)

_SETTINGS = ("dataset", "fetch", "constants")


def path_text(path: Any) -> Any:
    """Paths have `~` expanded, as a shell would."""
    if isinstance(path, list | tuple):
        return [path_text(each) for each in path]
    is_path = isinstance(path, str | bytes | os.PathLike)
    return os.path.expanduser(os.fsdecode(path)) if is_path else path


@dataclass
class Request:
    """Sources and keywords, of which a later one beats an earlier one."""

    command: str
    files: list[str] = field(default_factory=list)
    held_files: list[Any] = field(default_factory=list)
    trainer: Json | None = None
    weights_type: str | None = None
    scenario: Json | None = None
    changes: list[Change] = field(default_factory=list)
    settings: Json = field(default_factory=dict)

    def add_sources(self, sources: tuple[Any, ...]) -> None:
        others = [source for source in sources if not self._took_as_files(source)]
        for source in others:
            self._add_object(source)

    def _took_as_files(self, source: Any) -> bool:
        if isinstance(source, dict):
            return False
        if isinstance(source, str | bytes | os.PathLike):
            self.files.append(path_text(source))
        elif _objects.is_training_arguments(source):
            if self.trainer is not None:
                raise InputError("", "there are two TrainingArguments", "give one")
            self.trainer = _objects.trainer_settings(source)
        elif isinstance(source, Job) and source._call:
            call = source._call.plain()
            self.files += call["files"]
            self.held_files += call["held_files"]
            self.changes += map(tuple, call["changes"])
            self.settings |= {key: call[key] for key in ("machine", *_SETTINGS) if key in call}
        else:
            return False
        return True

    def _add_object(self, source: Any) -> None:
        if isinstance(source, Plan | Job):
            self._add_scenario(source.scenario)
        elif isinstance(source, Section):
            self._add_scenario(source._as_scenario())
        elif _objects.is_module(source):
            self._add("model", source)
        elif is_adapter_config(source):
            self._add("peft", source)
        elif is_quantization_config(source):
            self._add("quantization", source)
        elif isinstance(source, Mapping) or hasattr(source, "to_dict"):
            data = source if isinstance(source, Mapping) else source.to_dict()
            if _objects.is_model(data):
                self._add("model", data)
            elif "readings" in data and _objects.is_profile(data):
                self._add("machine", data)
            elif "format" in data:
                fix = "give what it was asked with, or one plan of it, as in answer.best"
                raise InputError("", "this is an answer, not a scenario", fix)
            else:
                self._add_scenario(data)
        elif isinstance(source, list | tuple):
            fix = "give several scenarios to stepsim.sweep(), and a job's files one by one"
            raise InputError("", "a list is not a scenario", fix)
        else:
            fix = "give a path, a dict, a Scenario, a model's config or TrainingArguments"
            raise InputError("", f"{reprlib.repr(source)} is not a scenario", fix)

    def _add_scenario(self, keys: Mapping[str, Any]) -> None:
        """The first stands for a file, where there is none; any other is a set of changes."""
        is_first = not (self.has_files() or self.changes or self.scenario is not None)
        document = {}
        for name, value in keys.items():
            if is_first and str(name).partition(".")[0] in TOP_KEYS:
                document[name] = frozen(self._noting_model(value)) if name == "model" else value
            else:
                self._add(name, value)
        if is_first:
            self.scenario = document

    def add_keywords(self, keywords: Mapping[str, Any], others: tuple[str, ...] = ()) -> None:
        """`others` are the function's own keywords, for suggestions."""
        known = len(self.changes)
        # A section comes first, so that gpus=4 beats it wherever it stands.
        for name in sorted(keywords, key=lambda each: each not in TOP_KEYS):
            if keywords[name] is not None or "." in name:
                self._add(name, keywords[name])
            elif name not in _SETTINGS:
                check_names(changes_of(name, None, self.command), self.command, others)
        check_names(self.changes[known:], self.command, (*others, *_SETTINGS))

    def _add(self, name: str, value: Any) -> None:
        if name in _SETTINGS or (name == "machine" and isinstance(value, str | os.PathLike)):
            self.settings[name] = path_text(value)
        elif name == "observed" and all(isinstance(run, str) for run in _listed(plain(value))):
            self.settings[name] = plain(value)  # Where `explain` looks for logs.
        else:
            stated = self._noting_model(value) if name == "model" else value
            self.changes += changes_of(name, stated, self.command)

    def _noting_model(self, model: Any) -> Any:
        """A model that is loaded also tells its adapters, and the type of its weights."""
        if _objects.is_module(model):
            self.weights_type = str(getattr(model, "dtype", "")).removeprefix("torch.") or None
            if adapters := getattr(model, "peft_config", None):
                self.changes += adapter_changes(next(iter(adapters.values())))
            quantization = getattr(getattr(model, "config", None), "quantization_config", None)
            if is_quantization_config(quantization):
                self.changes += quantization_changes(quantization)
        return model

    def copy(self) -> "Request":
        return replace(self, changes=list(self.changes), settings=dict(self.settings))

    def has_files(self) -> bool:
        return bool(self.files or self.held_files) or self.trainer is not None

    def call(self, **options: Any) -> _core.Value:
        held_files = self.held_files
        if self.trainer is not None:
            # The Trainer's precision follows also from how the model was loaded and adapted.
            settings = dict(self.trainer)
            if self.weights_type:
                settings.setdefault("dtype", self.weights_type)
            if dict(self.changes).get("training.peft.method") == "lora":
                settings.setdefault("use_lora", True)
            held_files = [("TrainingArguments", json.dumps(settings, indent=2)), *held_files]
        return frozen(
            {
                "command": self.command,
                "files": self.files,
                "held_files": held_files,
                "scenario": self.scenario or None,
                "changes": self.changes,
                **self.settings,
                **options,
            }
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def ask(
    kind: type[Kind],
    sources: tuple[Any, ...],
    keywords: Mapping[str, Any],
    progress: bool = True,
    html: Path | None = None,
    **options: Any,
) -> Kind:
    """Runs the command that gives `kind`."""
    request = Request(kind._command)
    request.add_sources(sources)
    request.add_keywords(keywords, (*options, "progress"))
    call = request.call(**options)
    result = kind._answering(finish(_core.start(call), progress), call)
    if html is not None:
        _core.write_file(os.fsencode(path_text(html)), result.to_html())
    return result
