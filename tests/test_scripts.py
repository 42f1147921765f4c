"""Runs copies of the scripts on a PATH where compiler, CMake and installers are stand-ins."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"
REAL = "bash cat chmod cp dirname env flock grep mkdir nproc readlink rm sed sleep touch true"

STAND_INS = {
    # Finds every header but those listed in $HOME/absent.
    "c++": 'grep -v "^#" | grep -vFf "$HOME/absent"',
    "cmake": """
        if [[ $1 == --build ]]; then
          mkdir "$HOME/building" || exit 1
          sleep "${BUILD_SECONDS:-0}"
          rm -r "$HOME/building"
          cat >/dev/null
          [[ -e $2/stepsim ]] && echo "ninja: no work to do." && exit
          echo compiling
          cp "$HOME/program" "$2/stepsim"
        else
          touch "$4/build.ninja"
        fi""",
    "ar": "",
    "ninja": "",
    "ccache": "",
    "ctest": "",
    "curl": "",
    "mpirun": "",
    "chromium": "",
    "python3-config": "",
    "python3": '[[ $2 != venv ]] || { mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; }',
    "id": "echo 1000",
}
APT = 'echo apt is talking; [[ $1 != install ]] || : >"$HOME/absent"'
CONDA = """
    echo conda is talking
    mkdir -p "$5/bin"
    cp "$HOME"/bin/{c++,cmake} "$5/bin"
    : >"$HOME/absent"
"""


class Machine:
    def __init__(self, home):
        self.home = home
        self.build = home / "a clone" / "build"
        self.scripts = shutil.copytree(SCRIPTS, home / "a clone" / "scripts")
        packages = self.scripts / "packages.txt"
        packages.write_text(re.sub(r"file +/\S+", "file /dev/null", packages.read_text()))
        (home / "bin").mkdir()
        for name in REAL.split():
            (home / "bin" / name).symlink_to(shutil.which(name))
        for name, body in STAND_INS.items():
            self.add(name, body)
        self.add("../program", 'printf "%s\\n" "$PWD" "$@"; cat; exit 3')
        self.lacks()

    def add(self, name, body):
        path = self.home / "bin" / name
        path.write_text(f'#!/usr/bin/env bash\necho "${{0##*/}} $*" >>"$HOME/calls"\n{body}\n')
        path.chmod(0o755)

    def lacks(self, *headers):
        (self.home / "absent").write_text("".join(f"{header}\n" for header in headers))

    def start(self, script, *arguments, **variables):
        return subprocess.Popen(
            [self.scripts / script, *arguments],
            cwd=self.home,
            env={"PATH": self.home / "bin", "HOME": self.home, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, script="stepsim", *arguments, text=""):
        (self.home / "calls").write_text("")
        process = self.start(script, *arguments)
        self.output, self.errors = process.communicate(text, timeout=60)
        return process.returncode

    def calls(self, start):
        lines = (self.home / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(start)]

    def apt_installed(self):
        words = [word for call in self.calls("apt-get install") for word in call.split()[2:]]
        return [word for word in words if not word.startswith("-")]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def root(machine):
    machine.add("id", "echo 0")
    machine.add("apt-get", APT)
    return machine


def test_the_program_gets_the_callers_directory_arguments_input_and_output(machine):
    assert machine.run("stepsim", "two words", "-", text="model: gpt2\n") == 3
    assert machine.output == f"{machine.home}\ntwo words\n-\nmodel: gpt2\n"
    assert machine.errors == "compiling\n"


def test_with_nothing_stale_nothing_is_installed_configured_or_said(root):
    root.run()
    assert root.run() == 3
    assert root.errors == ""
    assert root.calls("apt-get") == root.calls("cmake -S") == []


def test_a_link_to_the_script_works(machine):
    (machine.home / "link").symlink_to(machine.scripts / "stepsim")
    assert machine.run(machine.home / "link") == 3


def test_two_at_once_take_turns(machine):
    processes = [machine.start("stepsim", BUILD_SECONDS="0.2") for _ in range(2)]
    errors = [process.communicate(timeout=60)[1] for process in processes]
    assert sorted(errors) == ["", "compiling\n"]
    assert [process.returncode for process in processes] == [3, 3]


def test_a_failed_build_does_not_run_the_old_program(machine):
    machine.run()
    machine.add("cmake", "echo no good; exit 1")
    assert machine.run() == 1
    assert (machine.output, machine.errors) == ("", "no good\n")


def test_root_installs_with_apt_only_what_the_program_lacks(root):
    root.add("micromamba", CONDA)
    root.lacks("fmt/format.h", "doctest/doctest.h", "simgrid/s4u.hpp")
    (root.home / "bin" / "ninja").unlink()
    assert root.run() == 3
    assert root.apt_installed() == ["ninja-build", "libfmt-dev"]
    assert root.calls("micromamba") == []
    assert root.output == f"{root.home}\n"


def test_the_tests_need_more(root):
    root.lacks("doctest/doctest.h", "simgrid/s4u.hpp")
    assert root.run("test") == 0
    assert root.apt_installed() == ["doctest-dev", "libsimgrid-dev"]
    assert len(root.calls("ctest")) == len(root.calls("python -m pytest")) == 1


def test_a_failing_test_fails_the_script(machine):
    machine.add("ctest", "exit 8")
    assert machine.run("test") == 8


def test_a_failed_installation_stops_the_script(root):
    root.add("apt-get", "exit 100")
    root.lacks("fmt/format.h")
    assert root.run() == 1
    assert root.calls("cmake") == []


def test_a_user_installs_through_sudo(machine):
    machine.add("apt-get", APT)
    machine.add("sudo", '[[ $1 != -n ]] && "$@"')  # It wants a password.
    machine.lacks("CLI/CLI.hpp")
    assert machine.run() == 3
    assert machine.apt_installed() == ["libcli11-dev"]
    assert "apt-get install" in machine.calls("sudo")[-1]


@pytest.mark.parametrize("conda", ["micromamba", "conda"])
@pytest.mark.parametrize("has_apt", [False, True])
def test_without_root_or_apt_an_environment_is_made_once(machine, conda, has_apt):
    if has_apt:
        machine.add("apt-get", APT)
        machine.add("sudo", "exit 1")
    machine.add(conda, CONDA)
    machine.lacks("fmt/format.h")
    assert machine.run() == 3
    assert machine.output == f"{machine.home}\n"
    assert machine.calls("apt-get") == []
    [call] = machine.calls(conda)
    assert f"create -y -q -p {machine.build}/conda --override-channels -c conda-forge" in call
    assert {"cxx-compiler", "eigen", "fmt"} <= set(call.split())
    assert "doctest" not in call

    assert machine.run() == 3
    assert machine.calls(conda) == []

    machine.lacks("doctest/doctest.h", "simgrid/s4u.hpp")
    assert machine.run("test") == 0
    [call] = machine.calls(f"{conda} install")
    assert "doctest" in call
    assert "simgrid" not in call


def test_a_half_made_environment_is_made_again(machine):
    machine.add("micromamba", 'mkdir -p "$5/bin"; exit 1')
    machine.lacks("fmt/format.h")
    assert machine.run() == 1
    machine.add("micromamba", CONDA)
    assert machine.run() == 3
    assert len(machine.calls("micromamba create")) == 1


def test_what_is_optional_asks_for_no_password_and_no_environment(machine):
    machine.add("apt-get", APT)
    machine.add("sudo", "exit 1")
    machine.add("micromamba", CONDA)
    (machine.home / "bin" / "ccache").unlink()
    assert machine.run() == 3
    assert machine.calls("sudo") == ["sudo -n true"]
    assert machine.calls("micromamba") == []


def test_with_no_installer_one_line_says_what_to_install(machine):
    machine.lacks("fmt/format.h", "oneapi/tbb.h")
    assert machine.run() == 1
    assert machine.output == ""
    [line] = machine.errors.splitlines()
    assert line.endswith(": libfmt-dev libtbb-dev")
