"""The layer over NVML, against NVIDIA's header and a library of our own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import system_trees as trees

ROOT = Path(__file__).resolve().parents[2]


def header_flags():
    """nvml.h is in the CUDA toolkit, or in the package nvidia-nvml-dev."""
    folders = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")]
    folders += [found for path in sys.path for found in Path(path).glob("nvidia/*/include")]
    return [f"-isystem{folder}" for folder in folders if (folder / "nvml.h").exists()][-1:]


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folders = {}
    for age in ("NEW_DRIVER", "OLD_DRIVER"):
        folders[age] = tmp_path_factory.mktemp(age)
        call = ["cc", "-shared", "-fPIC", f"-D{age}", *header_flags(), ROOT / "tests/nvml/fake.c"]
        subprocess.run([*call, "-o", folders[age] / "libnvidia-ml.so.1"], check=True)
    return folders


@pytest.fixture
def doctor(stepsim, libraries, tmp_path, monkeypatch):
    """A healthy host, whose GPUs only the library knows of."""
    tree = trees.Tree(tmp_path).host(1, 8, 128)
    (tmp_path / "recorded/nvml").unlink()

    def run(fault, driver="NEW_DRIVER", wait="30s"):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries[driver]))
        monkeypatch.setenv("FAKE_NVML", fault)
        return stepsim.json("doctor", "--root", tree.root, "--wait", wait)

    return run


def test_our_declarations_are_nvidias():
    if not header_flags():
        pytest.skip("no nvml.h: install the CUDA toolkit, or nvidia-nvml-dev from PyPI")
    call = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}", *header_flags()]
    done = subprocess.run([*call, ROOT / "tests/nvml/header.cpp"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_declaration_is_held_to_the_header():
    ours = (ROOT / "calibrate/system/nvml_api.hpp").read_text()
    declared = set(re.findall(r"inline constexpr [^={]*?(\w+)(?: =|\{)", ours))
    held = set(re.findall(r"ours::(\w+)", (ROOT / "tests/nvml/header.cpp").read_text()))
    assert {"init", "p2p_ok"} <= declared <= held


@pytest.mark.parametrize("driver", ["NEW_DRIVER", "OLD_DRIVER"])
def test_a_healthy_pair(doctor, driver):
    answer = doctor("", driver)
    assert answer["findings"] == []
    found = {"gpu": "rtx-a6000", "gpus_per_node": 2, "nvlink": [[0, 1]], "pcie": "4.0x16"}
    assert answer["cluster"] == found | {"sockets": 1, "cpu_cores": 8, "ram": "128GiB"}
    assert answer["machine"]["driver"] == "550.54.14"
    assert "too hot" in doctor("hot", driver)["findings"][0]["evidence"]


@pytest.mark.parametrize(
    ("fault", "cause", "evidence"),
    [
        ("busy", "busy-gpu", "GPU 1 is 70% busy, with 10 GiB of its 48.0 GiB"),
        ("hot", "bad-gpu", "GPU 1 is slowing down"),
        ("brake", "bad-gpu", "power supply"),
        ("lost", "bad-gpu", 'GPU 1: "GPU is lost"'),
        ("narrow", "pcie-bound", "(0000:a2:00.0) is x2"),
        ("half-bridge", "nvlink-down", "Only 2 of the 4"),
        ("no-writes", "fast-path-off", "GPUs 0 and 1"),
        ("mismatch", "gpu-driver", "version mismatch"),
    ],
)
def test_faults(doctor, fault, cause, evidence):
    findings = doctor(fault)["findings"]
    assert {finding["cause"] for finding in findings} == {cause}
    assert evidence in findings[0]["evidence"]


def test_another_jobs_gpu_is_no_fault(doctor):
    answer = doctor("denied")
    assert (answer["findings"], answer["cluster"]["gpus_per_node"]) == ([], 1)


def test_a_lowered_power_limit(doctor):
    assert doctor("limited")["cluster"]["power_limit"] == "200W"


def test_a_gpu_that_the_catalog_lacks(doctor, stepsim):
    cluster = doctor("unlisted")["cluster"]
    # 10,240 cores at 128 an SM; 384 bits at twice 8,000 MHz.
    expected = {"name": "NVIDIA RTX A5500", "sms": 80, "memory": "24564MiB"}
    assert cluster["gpu"].items() >= (expected | {"memory_speed": "768GB/s"}).items()
    job = {"model": "gpt2", "cluster": cluster, "training": {"seq_len": 512}}
    stepsim.text("simulate", "-", stdin=json.dumps(job))


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_driver_that_never_answers(doctor, fault):
    answer = doctor(fault, wait="200ms")
    assert "did not answer" in answer["not_checked"][0]["reason"]
    assert "RAM" in answer["passed"]
