"""Installs stepsim in each of the ways that the manual names, and uses it outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
JOB = ["--model", "gpt2", "--gpu", "rtx-3090", "--gpus", "2"]

# In this folder, and with the compiler by this name, ccache finds the objects of the main build.
CACHED = "--config-settings=build-dir=build"
COMPILER = {"CXX": "c++"}


def call(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=COMPILER | environment | variables,
        capture_output=True,
        text=True,
    )


def run(*command, **options):
    done = call(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("clone")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", CACHED, clone, cwd=folder)
    shutil.rmtree(clone / "build")
    [file] = folder.glob("*.whl")
    return file


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    if request.param == "wheel":
        source = [request.getfixturevalue("wheel")]
    else:  # As on a machine without the CUDA toolkit.
        source = [CACHED, "--config-settings=cmake.define.NVCC=OFF", f"git+file://{clone}"]
    run(folder / "bin/pip", "install", *source, cwd=folder)
    return folder


def test_the_command_and_the_package_answer_as_the_checkout_does(environment, stepsim):
    expected = stepsim.json("simulate", *JOB)
    printed = run(environment / "bin/stepsim", "simulate", *JOB, "--json", cwd=environment)
    assert json.loads(printed) == expected

    code = """if True:
        import json, stepsim
        print(json.dumps(stepsim.simulate(model="gpt2", gpu="rtx-3090", gpus=2).to_dict()))"""
    assert json.loads(run(environment / "bin/python", "-c", code, cwd=environment)) == expected


def test_the_command_keeps_its_exit_status(environment):
    done = call(environment / "bin/stepsim", "simulate", "--model", "gpt3000", cwd=environment)
    assert done.returncode == 2
    assert "gpt3000" in done.stderr


def test_pages_carry_their_chart_library(environment):
    run(environment / "bin/stepsim", "simulate", *JOB, "--html", "page.html", cwd=environment)
    assert "plotly.js v" in (environment / "page.html").read_text()


def test_only_the_c_and_cpp_runtimes_come_from_the_machine(environment):
    [package] = environment.glob("lib/*/site-packages/stepsim")
    for binary in [package / "bin/stepsim", *package.glob("_core.*.so")]:
        found = dict(re.findall(r"(lib\S+)\.so\S* => (\S+)", run("ldd", binary, cwd=environment)))
        outside = {name for name, path in found.items() if not path.startswith(str(package))}
        assert "libtbb" in found
        assert outside <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}


def test_the_wheel_has_stubs_and_the_probes_if_the_toolkit_is_here(wheel, stepsim):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"stepsim/py.typed", "stepsim/_core.pyi"} <= set(names)
    has_toolkit = stepsim.path.with_name("stepsim-probes").exists()
    assert ("stepsim/bin/stepsim-probes" in names) == has_toolkit


def test_one_line_names_all_the_libraries_that_a_source_install_lacks(clone, tmp_path):
    lacks = [f"-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "TBB")]
    done = call(sys.executable, "-m", "pip", "wheel", "--no-deps", *lacks, clone, cwd=tmp_path)
    assert done.returncode != 0
    [line] = [line for line in done.stderr.splitlines() if "stepsim needs" in line]
    assert "`sudo apt install libfmt-dev libtbb-dev`" in line
    assert "`conda install -c conda-forge fmt tbb-devel`" in line


def test_a_cpp_program_finds_the_installed_library(stepsim, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", stepsim.path.parent, "--prefix", prefix, cwd=tmp_path)
    example = ["-S", ROOT / "examples/cpp", "-B", ".", "-G", "Ninja"]
    run("cmake", *example, f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    verdict, speedup = run("./nvlink", cwd=tmp_path).split()[:2]

    flags = "--strategy ddp --micro-batch 4 --seq-len 512 --with cluster.nvlink=pairs --json"
    printed = run(prefix / "bin/stepsim", "compare", *JOB, *flags.split(), cwd=tmp_path)
    [option] = json.loads(printed)["options"]
    assert verdict == option["verdict"]
    assert float(speedup) == pytest.approx(option["speedup"], rel=1e-5)
    assert call("./nvlink", "gpt3000", cwd=tmp_path).returncode == 2
