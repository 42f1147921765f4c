"""Opens what users store."""

import dataclasses
from typing import Any

from . import _core
from ._calls import Path, path_text
from ._errors import InputError
from ._objects import Json, frozen
from ._questions import import_job
from ._results import (
    Catalog,
    Checkup,
    Collective,
    Comparison,
    Diagnosis,
    Job,
    Plans,
    Profile,
    Simulation,
    Topology,
)
from ._scenario import Scenario
from ._section import Section
from ._sweep import Sweep
from ._tasks import finish
from .capturing import CapturedModel

# A key that only this kind of answer has.
_KINDS = {
    "step_time_s": Simulation,
    "options": Comparison,
    "plans": Plans,
    "healthy": Diagnosis,
    "rows": Sweep,
    "origins": Job,
    "not_checked": Checkup,
    "busbw_gbps": Collective,
    "drawing": Topology,
    **dict.fromkeys(("gpus", "machines", "models", "keys"), Catalog),
}


def load(path: Path, *more: Path) -> Any:
    """Opens a file, as what it holds.

    - A scenario in YAML or JSON gives a Scenario.
    - A job's own files give a Job, as `import_job` does. Only these may be several.
    - A profile gives a Profile, a captured model a CapturedModel, and a config.json a dict.
    - An answer from `save()` or --json gives a Simulation, a Comparison, and so on.
    - A list gives a list, with an InputError in the place of a scenario that was refused.
    """
    if not more:
        call = frozen({"command": "load", "files": [path_text(path)]})
        loaded = finish(_core.start(call)).data()
        if loaded["kind"] != "job":
            return _object_of(loaded, path_text(path))
    return import_job(path, *more)


def _object_of(loaded: Json, path: str) -> Any:
    kind, content = loaded["kind"], loaded["content"]
    if kind == "list":
        return [_object_of(item, path) for item in content]
    if kind == "scenario":
        return _scenario_of(content)
    if kind == "profile":
        return Profile(content)
    if kind == "model":
        return CapturedModel(content) if content.get("model_type") == "captured" else content
    if "error" in content:
        return InputError("", content["error"])
    if content.get("format", 1) != 1:
        problem = f"this answer is of format {content['format']}, and this stepsim reads format 1"
        raise InputError("format", problem, "upgrade stepsim", path)
    for key, answer in _KINDS.items():
        if key in content:
            return answer(content)
    raise InputError("", "this is no file of stepsim's", "is it the right one?", path)


def _scenario_of(keys: Json) -> Scenario:
    scenario = Scenario()
    for key, value in keys.items():
        section, _, name = key.partition(".")
        if name and section in ("plan", "prices", "observed"):
            setattr(scenario, section, (getattr(scenario, section) or {}) | {name: value})
        elif not _put(scenario, key, value):
            scenario.overrides = (scenario.overrides or {}) | {key: value}
    return scenario


def _put(section: Section, key: str, value: Any) -> bool:
    """Whether the dotted key is a field."""
    name, _, rest = key.partition(".")
    if name not in (field.name for field in dataclasses.fields(section)):
        return False
    if not rest:
        setattr(section, name, value)
        return True
    inner = getattr(section, name)
    return isinstance(inner, Section) and _put(inner, rest, value)
