"""What a release stored still opens, and every name that it offered is still there.

Each folder beside this file was written by one release, and is never edited. Its `names.json` has
that release's flags, scenario keys and Python names, and the command that gave each answer.
"""

import inspect
import json
import re
from pathlib import Path

import pytest
import stepsim as package

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
NAMES = {folder: json.loads((folder / "names.json").read_text()) for folder in RELEASES}
ANSWERS = [
    pytest.param(folder / "answers" / name, command, id=f"{folder.name}/{name}")
    for folder, names in NAMES.items()
    for name, command in names["answers"].items()
]
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)

# Their keys are a scenario's or a cause's, and so follow from the prediction.
FREE_FORM = {"scenario", "changes", "settings", "baseline_settings", "assumptions"}


def key_paths(value, path=""):
    """Every key that leads somewhere, with the items of a list taken together."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path + "[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}" for key in value}
    for key in value.keys() - FREE_FORM:
        paths |= key_paths(value[key], f"{path}.{key}")
    return paths


def lost_keys(stored, today):
    """Keys that are gone from an object that is still there; another prediction may have none."""
    now = key_paths(today)
    objects = {path.rpartition(".")[0] for path in now}
    return sorted(path for path in key_paths(stored) - now if path.rpartition(".")[0] in objects)


def flags_of(stepsim, command):
    return set(re.findall(r"--[a-z][a-z0-9-]*", stepsim.text(command, "--help")))


def members_of(name):
    """A function's parameters in their order, or a class's public names."""
    thing = getattr(package, name)
    if inspect.isfunction(thing):
        return list(inspect.signature(thing).parameters)
    ours = [each for each in getattr(thing, "__mro__", []) if each.__module__.startswith("stepsim")]
    found = {key for each in ours for key in (*vars(each), *inspect.get_annotations(each))}
    return sorted(key for key in found if not key.startswith("_"))


def test_a_lost_key_is_noticed():
    stored = {"plans": [{"cost": 1, "time_s": 2}], "nearest": {"why": ""}}
    assert lost_keys(stored, {"plans": [{"time_s": 3}], "nearest": None}) == [".plans[].cost"]


@pytest.mark.parametrize(("file", "command"), ANSWERS)
def test_an_answer_opens_whole(file, command):
    answer = package.load(file)
    assert answer.to_dict() == json.loads(file.read_text())
    assert str(answer)


@pytest.mark.parametrize(("file", "command"), ANSWERS)
def test_its_question_is_still_answered_with_every_key(stepsim, file, command):
    today = stepsim.json(*command, cwd=file.parents[1])
    assert lost_keys(json.loads(file.read_text()), today) == []


@each_release
def test_the_scenarios_inside_answers_still_run(stepsim, folder):
    for plan in json.loads((folder / "answers/plan.json").read_text())["plans"]:
        again = stepsim.json("simulate", "-", stdin=json.dumps(plan["scenario"]), cwd=folder)
        assert again["global_batch"] == plan["result"]["global_batch"]


@each_release
def test_python_opens_what_the_command_line_does(stepsim, folder):
    for name in ("job.yaml", "cluster.yaml", "observed.json"):
        result = package.simulate(package.load(folder / name))
        assert result.step_time_s == stepsim.json("simulate", folder / name)["step_time_s"]
    for name in ("profile.json", "captured.json"):
        assert package.load(folder / name).to_dict() == json.loads((folder / name).read_text())


@each_release
def test_flags_and_keys_remain(stepsim, folder):
    for command, flags in NAMES[folder]["flags"].items():
        assert set(flags.split()) <= flags_of(stepsim, command), command
    keys = {each["name"] for each in stepsim.json("list", "keys")["keys"]}
    assert set(NAMES[folder]["keys"].split()) <= keys


@each_release
def test_python_names_remain(folder):
    for name, members in NAMES[folder]["python"].items():
        assert name in package.__all__
        today = [member for member in members_of(name) if member in members.split()]
        assert today == members.split(), name
