"""`calibrate` for real on the host, and with stand-ins for all that is NVIDIA's."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FAKE_PROBES = ROOT / "tests/calibrate/probes/fake_probes.py"
QUICK = ("calibrate", "--quick")


@pytest.fixture(autouse=True)
def alone(monkeypatch, tmp_path):
    """No GPU, no launcher and no earlier build, wherever the tests run."""
    for name in ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "MASTER_ADDR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def readings(profile, probe):
    return [reading for reading in profile["readings"] if reading["probe"] == probe]


def left_out(profile):
    return {entry["what"]: entry["reason"] for entry in profile["left_out"]}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_without_a_gpu_the_host_is_measured_and_the_rest_is_named(stepsim, tmp_path):
    disk = tmp_path / "a disk"
    disk.mkdir()
    output = tmp_path / "machine.json"
    profile = stepsim.json(*QUICK, "--disk", disk, "--output", output)
    assert json.loads(output.read_text()) == profile
    assert left_out(profile)["the GPUs, their links and NCCL"] == "no GPU is visible"
    threads = {reading["threads"] for reading in readings(profile, "cpu-adam")}
    assert max(threads) == profile["cluster"]["cpu_cores"] <= len(os.sched_getaffinity(0))
    assert readings(profile, "host-memory")
    assert all(reading["time_s"] > 0 for reading in profile["readings"])

    assert list(disk.iterdir()) == []
    if "no direct access" not in str(profile["left_out"]):  # As on tmpfs before Linux 6.6.
        assert [reading["variant"] for reading in readings(profile, "disk")] == ["write", "read"]
    job = ("--model", "gpt2", "--gpu", "t4", "--machine", output)
    assert stepsim.json("simulate", *job)["step_time_s"] > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--disk README.md", '--disk: "README.md" is not a folder'),
        ("--output nowhere/machine.json", "is not a folder that you may write to"),
        ("--output docs", '"docs" is not the name of a file'),
        ("--probes README.md", "is not a program"),
        ("--wait soon", "--wait"),
        ("--gpu rtx-4099", "rtx-4090"),
        ("--from README.md --quick", "--quick: this is for measuring"),
    ],
)
def test_bad_flags_are_refused(stepsim, flags, message):
    assert message in stepsim.refusal("calibrate", *flags.split())


def test_a_crash_of_the_probes_costs_only_its_own_readings(stepsim, monkeypatch):
    monkeypatch.setenv("FAKE_PROBES", "peer-copy=crash")
    profile = stepsim.json(*QUICK, "--probes", FAKE_PROBES, "--gpu", "rtx-a6000")
    assert profile["cluster"]["gpus_per_node"] == 2
    assert "its last words" in " ".join(profile["warnings"])
    assert not readings(profile, "peer-copy")
    assert readings(profile, "collective")
    assert readings(profile, "matmul")[0]["time_s"] == pytest.approx(2 * 8192**3 / 100e12, rel=1e-4)


def test_ctrl_c_during_a_hang_saves_what_was_measured(stepsim, monkeypatch, tmp_path):
    monkeypatch.setenv("FAKE_PROBES", "collective=interrupt")
    output = tmp_path / "machine.json"
    done = stepsim.run(*QUICK, "--probes", FAKE_PROBES, "--gpu", "rtx-a6000", "--output", output)
    assert done.returncode == 130
    profile = json.loads(output.read_text())
    assert readings(profile, "matmul")
    assert not readings(profile, "collective")
    assert left_out(profile)["all that was to come"] == "Ctrl-C came while timing collectives"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """NVML tells of two bridged RTX A6000s."""
    library = tmp_path / "libnvidia-ml.so.1"
    source = ROOT / "tests/nvml/fake.c"
    subprocess.run(["c++", "-x", "c", "-shared", "-fPIC", "-o", library, source], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


def test_a_visible_gpu_left_unmeasured_is_an_error(stepsim, driver, monkeypatch, tmp_path):
    without_probes = type(stepsim)(shutil.copy(stepsim.path, tmp_path))
    message = without_probes.refusal(*QUICK)
    assert "the probes are not built" in message
    assert "--build-probes" in message
    assert without_probes.json(*QUICK, "--host-only")["cluster"]["gpu"] == "rtx-a6000"

    monkeypatch.setenv("FAKE_PROBES", "describe=crash")
    message = stepsim.refusal(*QUICK, "--probes", FAKE_PROBES)
    assert "its last words" in message
    assert "--build-probes" in message


def test_what_is_found_and_timed_changes_predictions(stepsim, driver, monkeypatch, tmp_path):
    monkeypatch.setenv("FAKE_NVML", "hot")
    output = tmp_path / "machine.json"
    profile = stepsim.json(*QUICK, "--probes", FAKE_PROBES, "--output", output)
    assert profile["cluster"]["gpu"] == "rtx-a6000"
    assert any("GPU 1" in warning and "hot" in warning for warning in profile["warnings"])
    collective = ("--op", "all_reduce", "--bytes", "2MiB", "--machine", output)
    assert stepsim.json("collective", *collective)["time_s"] == pytest.approx(
        10e-6 + 2**21 / 10e9, rel=0.03
    )


def test_the_real_probes_start_and_answer(stepsim):
    program = stepsim.path.with_name("stepsim-probes")
    if not program.exists():
        pytest.skip("no CUDA toolkit was found")
    said = subprocess.run([program], input="probe=describe\n", capture_output=True, text=True)
    greeting, answer = said.stdout.splitlines()
    assert greeting.split() == ["protocol=1", "status=done"]
    assert "cudaGetDeviceCount" in answer or "capabilities=\t" in answer


def test_two_ranks_under_mpirun_write_one_profile(stepsim, tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    output = tmp_path / "machine.json"
    allowed = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")
    launcher = ["mpirun", "--host", "localhost:2", "-np", "2"]
    flags = ["--probes", FAKE_PROBES, "--gpu", "rtx-a6000", "--output", output]
    done = subprocess.run(
        [*launcher, stepsim.path, *QUICK, *flags],
        env={**os.environ, **dict.fromkeys(allowed, "1")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Several ranks") == 1  # Only rank 0 speaks.
    profile = json.loads(output.read_text())
    assert profile["cluster"]["nodes"] == 2
    assert {reading.get("node", 0) for reading in readings(profile, "cpu-adam")} == {0, 1}
    assert [reading["variant"] for reading in readings(profile, "tcp")] == ["stream", "latency"]
    assert {reading.get("nodes", 1) for reading in readings(profile, "collective")} == {1, 2}
    assert "start one rank on each node" in " ".join(profile["warnings"])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_never_comes_is_not_waited_for(stepsim, monkeypatch, rank):
    port = free_port()
    variables = {"RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port - 1}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    flags = (*QUICK, "--host-only", "--wait", "0.3s")
    if rank == 0:
        assert f"127.0.0.1:{port}" in left_out(stepsim.json(*flags))["rank 1"]
    else:
        assert f"rank 1 found no rank 0 at 127.0.0.1:{port}" in stepsim.refusal(*flags)


class Workstation:
    """A PATH on which the driver, Python, conda and nvcc are stand-ins that note their calls."""

    def __init__(self, home, monkeypatch):
        self.home = home
        for name in ("bash", "cp", "mkdir", "touch"):
            (home / "bin").mkdir(exist_ok=True)
            (home / "bin" / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(home / "bin"))
        monkeypatch.setenv("CUDA_HOME", str(home / "cuda"))
        self.add("built", f'exec "{sys.executable}" "{FAKE_PROBES}"')

    def add(self, name, body):
        note = f'echo "${{0##*/}} $*" >>"{self.home}/calls"'
        self.touch(name).write_text(f"#!/usr/bin/env bash\n{note}\n{body}\n")
        (self.home / name).chmod(0o755)

    def touch(self, name):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).touch()
        return self.home / name

    def add_nvcc(self, name, version):
        compile_ = f'cp "{self.home}/built" "${{@: -1}}"'
        self.add(
            name, f"if [[ $1 == --version ]]; then echo release {version}; else {compile_}; fi"
        )

    def calls(self, start):
        return [c for c in (self.home / "calls").read_text().splitlines() if c.startswith(start)]


@pytest.fixture
def workstation(tmp_path, monkeypatch):
    return Workstation(tmp_path, monkeypatch)


BUILD = (*QUICK, "--build-probes", "--gpu", "rtx-a6000")


def test_nvcc_is_fetched_once_and_the_libraries_are_pytorchs(stepsim, workstation):
    workstation.add("bin/nvidia-smi", "echo 580.65.06, 8.6")
    workstation.touch("site/torch/version.py").write_text("cuda: Optional[str] = '13.2'\n")
    for name in ("nccl/lib/libnccl.so.2", "nccl/include/nccl.h"):
        workstation.touch(f"site/nvidia/{name}")
    for name in ("lib/libcublasLt.so.13", "include/cublasLt.h"):
        workstation.touch(f"site/nvidia/cu13/{name}")
    workstation.add_nvcc("wheel/nvidia/cu13/bin/nvcc", "13.2")
    workstation.add_nvcc("cuda/bin/nvcc", "11.8")
    home = workstation.home
    workstation.add(
        "bin/python3",
        f'if [[ $1 == -c ]]; then echo {home}/site/torch/a.py; else cp -r {home}/wheel "$6"; fi',
    )
    for _ in range(2):
        assert readings(stepsim.json(*BUILD), "matmul")
    [fetching] = workstation.calls("python3 -m pip install")
    assert fetching.endswith(" cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]==13.2.*")
    [compiling] = workstation.calls("nvcc -std")
    assert f"-rpath={home}/site/nvidia/nccl/lib:{home}/site/nvidia/cu13/lib" in compiling
    [source] = (word for word in compiling.split() if word.endswith(".cu"))
    assert Path(source).read_text() == (ROOT / "probes/kernels.cu").read_text()

    assert readings(stepsim.json(*QUICK, "--gpu", "rtx-a6000"), "matmul")  # They are found again.


def test_a_volta_gets_cuda_12_and_a_failed_download_says_why(stepsim, workstation):
    workstation.add("bin/nvidia-smi", "echo 580.65.06, 8.6; echo 580.65.06, 7.0")
    workstation.add_nvcc("bin/nvcc", "13.0")
    workstation.add("bin/conda", "echo there is no network >&2; exit 1")
    assert "conda failed: there is no network" in stepsim.refusal(*BUILD)
    [call] = workstation.calls("conda create")
    assert call.endswith("-c conda-forge cuda-version=12.9 cuda-nvcc gxx libcublas-dev nccl")


def test_an_installed_toolkit_is_used_and_its_errors_are_shown(stepsim, workstation):
    workstation.add("cuda/bin/nvcc", "echo release 12.4; [[ $1 == --version ]] || no-such-gcc")
    for name in ("lib64/libnccl.so.2", "lib64/libcublasLt.so.12"):
        workstation.touch(f"cuda/{name}")
    for name in ("nccl.h", "cublasLt.h"):
        workstation.touch(f"cuda/include/{name}")
    message = stepsim.refusal(*BUILD)
    assert "no-such-gcc" in message
    assert "CUDA 12.4" in message
