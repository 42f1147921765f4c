"""Holds the includes to the table of folders in docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# A folder may also use what these may.
USES = {
    "core": [],
    "topology": ["core"],
    "workload": ["core"],
    "sim": ["topology", "workload"],
    "estimate": ["sim"],
    "planner": ["estimate"],
    "probes": [],
    "calibrate": ["estimate", "probes"],
    "formats": ["core"],
    "report": ["core"],
    "commands": ["planner", "calibrate", "formats", "report"],
    "cli": ["commands"],
    "api": ["commands"],
    "bindings": ["commands"],
}
HEAVY = re.compile(r"(boost|nlohmann|yaml-cpp|CLI|Eigen|eigen3|tbb|oneapi|pybind11)/|regex$")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)


def allowed(folder):
    return {folder}.union(*(allowed(used) for used in USES[folder]))


def faults(path, text):
    for bracket, header in INCLUDE.findall(text):
        folder = header.split("/")[0]
        if HEAVY.match(header):
            if path.endswith(".hpp"):
                yield f"{path}: {header} is slow to compile, so it belongs in a .cpp file"
        elif bracket == '"' or folder in USES:
            if folder not in allowed(path.split("/")[0]) or ".." in header:
                yield f"{path} may not include {header}"
            elif path.startswith("sim/engine/") and not header.startswith(("core/", "sim/engine/")):
                yield f"{path} may not include {header}: the engine knows only tasks"


def test_includes_follow_the_architecture():
    sources = {
        file.relative_to(ROOT).as_posix(): file.read_text(encoding="utf-8")
        for folder in USES
        for file in (ROOT / folder).rglob("*")
        if file.suffix in {".hpp", ".cpp", ".cu"}
    }
    assert "sim/engine/engine.cpp" in sources
    assert [fault for path, text in sources.items() for fault in faults(path, text)] == []


def test_every_folder_that_is_built_has_its_place():
    built = {file.parent.name for file in ROOT.glob("*/CMakeLists.txt")}
    assert built - set(USES) == {"tests", "benchmarks"}


@pytest.mark.parametrize(
    ("path", "include", "is_fault"),
    [
        ("estimate/fit.cpp", '"topology/machine.hpp"', False),
        ("estimate/fit.cpp", "<Eigen/Dense>", False),
        ("estimate/fit.hpp", "<Eigen/Dense>", True),
        ("estimate/fit.hpp", "<vector>", False),
        ("estimate/fit.cpp", '"formats/json.hpp"', True),
        ("report/table.cpp", "<sim/simulate.hpp>", True),
        ("core/error.cpp", '"../sim/simulate.hpp"', True),
        ("core/error.cpp", '"core/../sim/simulate.hpp"', True),
        ("sim/engine/engine.cpp", '"workload/model.hpp"', True),
    ],
)
def test_the_rules_tell_good_from_bad(path, include, is_fault):
    assert bool(list(faults(path, f"#pragma once\n#include {include}\n"))) == is_fault
