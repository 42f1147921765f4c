"""Discovery and each check, on system trees."""

import fcntl
import json
import os
import random
import shlex
import shutil
import subprocess

import pytest
import system_trees as trees
from system_trees import GIB

JOB = ("--model", "gpt2", "--seq-len", 512)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def doctor(stepsim):
    return lambda tree, *flags: stepsim.json("doctor", "--root", tree.root, *flags)


def causes(answer):
    return [(finding["cause"], finding["certainty"]) for finding in answer["findings"]]


def only(answer, cause, certainty="shown"):
    assert causes(answer) == [(cause, certainty)]
    return answer["findings"][0]


def unchecked(answer):
    return {entry["what"]: entry["reason"] for entry in answer["not_checked"]}


def notes(answer):
    return " ".join(answer["notes"])


# Discovery


def test_the_recorded_machine(doctor, root):
    answer = doctor(trees.recorded_vm(root))
    assert answer["findings"] == []
    assert answer["cluster"] == {"cpu_cores": 2, "ram": "24681188KiB"}
    assert answer["machine"]["runs in"] == "a container in a virtual machine"
    assert unchecked(answer)["P2P"] == "no NVIDIA GPU is visible"
    assert "built for CUDA 13.2" in notes(answer) and "is 13.0" in notes(answer)


def test_a_server_as_a_cluster(doctor, stepsim, root):
    tree = trees.server(root).bridge(0, 1, 12).bridge(2, 3, 12).interface("eno1", 1000)
    answer = doctor(tree.rdma("mlx5_0", 200).rdma("mlx5_1", 200).rdma("mlx5_2", 25))
    assert answer["findings"] == []
    assert answer["cluster"] == {
        "gpu": "a100-pcie-80gb",
        "gpus_per_node": 4,
        "nvlink": [[0, 1], [2, 3]],
        "pcie": "4.0x16",
        "p2p": True,
        "sockets": 2,
        "gpus_per_pcie_switch": 2,
        "cpu_cores": 32,
        "ram": "512GiB",
        "network": {"kind": "infiniband", "speed": "200Gbit/s", "nics_per_node": 2},
    }
    stepsim.text("topology", "-", stdin=json.dumps({"cluster": answer["cluster"]}))


@pytest.mark.parametrize("version", [1, 2])
def test_a_containers_limits(doctor, root, version):
    answer = doctor(trees.container(root, version))
    assert (answer["cluster"]["cpu_cores"], answer["cluster"]["ram"]) == (6, "100GiB")
    assert "90 GiB available" in answer["machine"]["RAM"]
    assert "network" not in answer["cluster"]  # A veth's 10 Gbit/s is made up.
    assert causes(answer) == [("shared-memory", "shown"), ("too-few-cores", "suspected")]
    assert "--shm-size=8g" in answer["findings"][0]["fix"]
    assert answer["findings"][1]["fix"].endswith("OMP_NUM_THREADS=1")  # 6 CPUs for 4 GPUs.


def test_the_tightest_cgroup_above_counts(doctor, root):
    tree = trees.desktop(root).write("proc/self/cgroup", "0::/a/b\n")
    tree.files("sys/fs/cgroup/a", **{"memory.max": 40 * GIB, "cpu.max": "max 100000"})
    tree.files("sys/fs/cgroup/a/b", **{"memory.max": 50 * GIB, "cpu.max": "500000 100000"})
    cluster = doctor(tree)["cluster"]
    assert (cluster["cpu_cores"], cluster["ram"]) == (5, "40GiB")


def test_slurm_and_affinity(doctor, root):
    tree = trees.server(root).write("proc/self/status", "Cpus_allowed_list:\t0-3,32-35\n")
    assert doctor(tree)["cluster"]["cpu_cores"] == 4  # Both threads of four cores.
    tree.environment(SLURM_STEP_TASKS_PER_NODE="4(x2)", SLURM_CPUS_ON_NODE=32)
    cluster = doctor(tree.environment(SLURM_MEM_PER_CPU=4096))["cluster"]
    assert (cluster["cpu_cores"], cluster["ram"]) == (16, "128GiB")


def test_wsl(doctor, root):
    answer = doctor(trees.wsl(root))
    assert ".wslconfig" in only(answer, "too-little-ram", "suspected")["fix"]
    found = {"gpu": "rtx-3090", "gpus_per_node": 1, "pcie": "4.0x16", "sockets": 1}
    assert answer["cluster"] == found | {"cpu_cores": 8, "ram": "16GiB"}


def test_a_virtual_machines_ports_are_not_believed(doctor, root):
    answer = doctor(trees.server(root, acs=0x1D, uplink=1).write("proc/cpuinfo", "a hypervisor b"))
    assert answer["findings"] == [] and "gpus_per_pcie_switch" not in answer["cluster"]
    assert "virtual machine" in unchecked(answer)["ACS"]


@pytest.mark.parametrize(
    ("visible", "seen"),
    [("2,0", [0, 2]), ("GPU-3a", [3]), ("1,-1,2", [1]), ("1,9,2", [1]), ("", []), ("-1", [])],
)
def test_cuda_visible_devices(doctor, root, visible, seen):
    answer = doctor(trees.server(root).environment(CUDA_VISIBLE_DEVICES=visible))
    assert [part for part in answer["machine"] if "GPU" in part] == [f"GPU {n}" for n in seen]
    assert causes(answer) == ([] if seen else [("too-few-gpus", "shown")])


def test_nvswitch_and_mesh(doctor, root):
    tree = trees.server(root / "switch", trees.H100_SXM)
    answer = doctor(tree.nvml(*[f"{gpu} nvlink switch" for gpu in range(4)] * 18))
    assert (answer["cluster"]["nvlink"], answer["findings"]) == ("switch", [])
    assert "p2p" not in answer["cluster"]

    # Half of a cube mesh: its GPUs have four or five links up, and that is no fault.
    tree = trees.server(root / "mesh", trees.V100_SXM)
    for a, b, links in [(0, 1, 1), (0, 2, 1), (0, 3, 2), (1, 2, 2), (1, 3, 1), (2, 3, 2)]:
        tree.bridge(a, b, links)
    answer = doctor(tree)
    assert (answer["cluster"]["nvlink"], answer["findings"]) == ("mesh", [])


@pytest.mark.parametrize(
    ("name", "layer", "kind"), [("mlx5_0", "Ethernet", "roce"), ("efa_0", "Unknown", "efa")]
)
def test_kinds_of_rdma(doctor, root, name, layer, kind):
    network = doctor(trees.server(root).rdma(name, 100, layer=layer))["cluster"]["network"]
    assert network == {"kind": kind, "speed": "100Gbit/s", "nics_per_node": 1}


def test_a_bond_is_as_real_as_its_cards(doctor, root):
    tree = trees.server(root).interface("ens1", 5000, addressed=False).interface("bond0", None)
    tree.link("sys/devices/virtual/net/bond0/lower_ens1", "sys/class/net/ens1")
    assert doctor(tree)["cluster"]["network"]["speed"] == "10Gbit/s"


# PCIe


@pytest.mark.parametrize("slot", [16, 8])
def test_a_healthy_desktop(stepsim, doctor, root, slot):
    tree = trees.desktop(root, slot)
    text = stepsim.text("doctor", "--root", root, "--strict")
    assert text.startswith("This machine looks healthy")
    assert max(map(len, text.splitlines())) <= 100
    assert "save power" in notes(doctor(tree)) and "normal for GeForce" in notes(doctor(tree))


def test_a_narrow_slot(stepsim, doctor, root):
    answer = doctor(trees.desktop(root, slot=4))
    assert "GPU 1 (0000:02:00.0) is x4" in only(answer, "pcie-bound")["evidence"]
    assert answer["cluster"]["pcie"] == ["4.0x16", "4.0x4"]
    assert stepsim.run("doctor", "--root", root, "--strict").returncode == 3


def test_a_link_that_trained_below_its_width(doctor, root):
    finding = only(doctor(trees.desktop(root, trained=8)), "bad-gpu")
    assert "x8, though both its ends have x16" in finding["evidence"]


def test_a_shared_uplink_is_one_finding(doctor, root):
    answer = doctor(trees.server(root, uplink=4))
    assert "0000:81:00.0 above GPUs 2 and 3" in only(answer, "bad-gpu")["evidence"]
    assert answer["cluster"]["pcie"] == ["4.0x16", "4.0x16", "4.0x4", "4.0x4"]


def test_generation_one_is_a_fault_only_under_load(doctor, root):
    answer = doctor(trees.desktop(root).nvml("1 busy-percent 100"))
    assert causes(answer) == [("busy-gpu", "shown"), ("bad-gpu", "suspected")]


def test_links_are_checked_without_the_driver(doctor, root):
    tree = trees.desktop(root, trained=1).write("recorded/nvml", "driver outcome absent\n")
    assert causes(doctor(tree)) == [("bad-gpu", "shown"), ("gpu-driver", "suspected")]


def test_acs(doctor, root):
    fix = only(doctor(trees.server(root / "on", acs=0x1D)), "acs-iommu")["fix"]
    assert fix.split("'")[1::2] == ["0000:12:00.0", "0000:12:01.0", "0000:82:00.0", "0000:82:01.0"]
    only(doctor(trees.server(root / "partly", acs=0x11)), "acs-iommu", "suspected")
    assert "ACS" in doctor(trees.server(root / "off"))["passed"]
    answer = doctor(trees.server(root / "no-root", acs=None))
    assert answer["findings"] == [] and "sudo" in unchecked(answer)["ACS"]


def test_acs_matters_only_where_traffic_crosses_the_switch(doctor, root):
    tree = trees.server(root, acs=0x1D).bridge(0, 1, 12).bridge(2, 3, 12)
    assert doctor(tree)["findings"] == []
    port = tree.pci("sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0", "0000:12:02.0")
    tree.acs(port, 0x1D).rdma("mlx5_0", 200, tree.pci(port, "0000:15:00.0"))
    assert "0000:12:02.0" in only(doctor(tree), "acs-iommu")["evidence"]


@pytest.mark.parametrize(
    ("machine", "kind", "found"),
    [(trees.server, "DMA-FQ", 1), (trees.server, "identity", 0), (trees.desktop, "DMA", 0)],
)
def test_iommu(doctor, root, machine, kind, found):
    tree = machine(root).write("sys/kernel/iommu_groups/7/type", kind)
    tree.link(f"{tree.folders[0]}/iommu_group", "sys/kernel/iommu_groups/7")
    assert causes(doctor(tree)) == [("acs-iommu", "suspected")] * found


# P2P and NVLink


@pytest.mark.parametrize("setting", [{"NCCL_P2P_DISABLE": 1}, {"NCCL_P2P_LEVEL": "LOC"}])
def test_p2p_turned_off(doctor, root, setting):
    tree = trees.desktop(root).environment(**setting)
    assert doctor(tree)["findings"] == []  # These cards have none to lose.
    tree.write("recorded/nvml", (root / "recorded/nvml").read_text().replace("no-p2p", "x"))
    assert "over NVLink" in only(doctor(tree.bridge(0, 1, 4)), "fast-path-off")["evidence"]


def test_nccls_own_files_count_below_the_environment(doctor, root):
    tree = trees.server(root).write("etc/nccl.conf", "# A cure\nNCCL_P2P_DISABLE=1\n")
    assert "out of /etc/nccl.conf" in only(doctor(tree), "fast-path-off")["fix"]
    assert doctor(tree.environment(NCCL_P2P_DISABLE=0))["findings"] == []


def test_p2p_refused_on_cards_that_have_it(doctor, root):
    answer = doctor(trees.server(root).p2p(False))
    only(answer, "fast-path-off")
    assert answer["cluster"]["p2p"] is False


def test_bridges(doctor, root):
    tree = trees.server(root / "one-of-three").bridge(0, 1, 12).bridge(2, 3, 4, down=8)
    assert causes(doctor(tree)) == [("nvlink-down", "shown")] * 2
    only(doctor(trees.server(root / "one-pair").bridge(0, 1, 12)), "nvlink-down", "suspected")
    tree = trees.desktop(root / "none").bridge(0, 1, 0, down=4)
    assert doctor(tree)["findings"] == [] and "if one is fitted" in notes(doctor(tree))
    only(doctor(tree, "--nvlink", "pairs"), "nvlink-down")


@pytest.mark.parametrize("up", [0, 16])
def test_a_module_with_links_down(doctor, root, up):
    tree = trees.server(root, trees.H100_SXM).nvml(*[f"{n} nvlink switch" for n in range(3)] * 18)
    tree.nvml(*["3 nvlink switch"] * up, *["3 nvlink down"] * (18 - up))
    assert "GPU 3" in only(doctor(tree), "nvlink-down")["evidence"]


def test_unlike_gpus(doctor, root):
    answer = doctor(trees.desktop(root, second=("NVIDIA GeForce RTX 3060", 12288, 86, 4)))
    assert "unlike" in only(answer, "bad-gpu")["evidence"]
    assert answer["cluster"]["gpu"] == ["rtx-3090", "rtx-3060"]


# The network


@pytest.mark.parametrize(
    ("names", "certainty"),
    [
        (None, "suspected"),  # It takes both, and starts on the first.
        ("eno", "shown"),
        ("^ens,lo", "shown"),
        ("docker0", "shown"),
        ("eth0", "shown"),  # None at all.
        ("=ens", "shown"),
        ("ens", None),
        ("=ens1f0", None),
        ("^=lo,eno1,docker0", None),
    ],
)
def test_the_interface_that_nccl_takes(doctor, root, names, certainty):
    tree = trees.server(root).interface("docker0", None).interface("eno1", 1000)
    tree.interface("ens1f0", 25000).interface("ens2", 100000, state="down")
    answer = doctor(tree.environment(NCCL_SOCKET_IFNAME=names) if names else tree)
    assert causes(answer) == ([("slow-network", certainty)] if certainty else [])
    assert all(each["fix"].endswith("IFNAME='=ens1f0'") for each in answer["findings"])


def test_a_slow_interface_is_harmless_on_one_node_or_beside_rdma(doctor, root):
    tree = trees.server(root).interface("eno1", 1000).interface("ens1", 25000)
    assert doctor(tree, "--nodes", 1)["findings"] == []
    assert doctor(tree.rdma("mlx5_0", 200))["findings"] == []
    answer = doctor(tree.environment(NCCL_IB_DISABLE=1))
    assert causes(answer) == [("fast-path-off", "shown"), ("slow-network", "suspected")]


@pytest.mark.parametrize(
    ("cards", "found"), [("mlx5", 0), ("=mlx5_0:1", 0), ("mlx5_0:2", 1), ("^mlx5_0", 1), ("x", 1)]
)
def test_nccl_ib_hca(doctor, root, cards, found):
    tree = trees.server(root).rdma("mlx5_0", 200).rdma("mlx5_1", 200, state="1: DOWN")
    assert (
        causes(doctor(tree.environment(NCCL_IB_HCA=cards))) == [("fast-path-off", "shown")] * found
    )


def test_what_rdma_needs(doctor, root):
    tree = trees.server(root).rdma("mlx5_0", 200).write("dev/null", "")
    assert "/dev/infiniband" in only(doctor(tree), "fast-path-off")["evidence"]
    tree.write("dev/infiniband/uverbs0", "").write("etc/ld.so.cache", b"\0libc.so.6\0")
    assert "libibverbs" in only(doctor(tree), "fast-path-off", "suspected")["evidence"]
    assert "RDMA" in doctor(tree.write("etc/ld.so.cache", b"\0libibverbs.so.1\0"))["passed"]
    assert (
        "opensm" in only(doctor(tree.rdma("mlx5_1", 200, state="2: INIT")), "fast-path-off")["fix"]
    )


# The host, and a job


def test_threads_and_workers(doctor, root):
    tree = trees.desktop(root)  # 16 CPUs for two ranks.
    assert doctor(tree, *JOB, "--set", "data.workers=7")["findings"] == []
    finding = only(doctor(tree, *JOB, "--set", "data.workers=8"), "too-few-cores")
    assert "want 18 CPUs" in finding["evidence"] and "num_workers to 7" in finding["fix"]
    assert only(doctor(tree.environment(OMP_NUM_THREADS=16)), "too-few-cores")["fix"].endswith("=8")
    assert doctor(tree, *JOB, "--gpus", 1)["findings"] == []


def test_preprocessing_above_the_quota(doctor, root):
    tree = trees.container(root).shm(8 * GIB).environment(OMP_NUM_THREADS=1)
    answer = doctor(tree, "--set", "data.preprocess.processes=30")
    assert "30 processes" in only(answer, "too-few-cores")["evidence"]


def test_ram_against_a_job(doctor, root):
    # Adam's states and the master weights of 6.7 billion parameters alone are 81 GB.
    job = ("--model", "llama-2-7b", "--seq-len", 512, "--strategy", "zero3")
    job += ("--set", "training.offload.optimizer=cpu")
    tree = trees.desktop(root)
    assert "has 64 GiB" in only(doctor(tree, *job), "too-little-ram")["evidence"]
    assert doctor(tree.ram(256 * GIB, 250 * GIB), *job)["findings"] == []
    finding = only(doctor(tree.ram(256 * GIB, 70 * GIB), *job), "too-little-ram")
    assert "available now" in finding["evidence"]


def test_shared_memory(doctor, root):
    tree = trees.desktop(root).shm(2 * GIB)
    assert doctor(tree)["findings"] == []
    # 2 ranks x (2 x 4 + 1) batches x 16 samples x 8 MiB.
    job = ("--micro-batch", 16, "--set", "data.workers=4", "--set", "data.bytes_per_sample=8MiB")
    assert "2.25 GiB at a time" in only(doctor(tree, *job), "shared-memory")["evidence"]
    assert "ls -lhS" in only(doctor(tree.shm(32 * GIB, 1 << 20)), "shared-memory")["fix"]
    assert doctor(tree, *JOB, "--gpus", 1, "--set", "data.workers=0")["findings"] == []


def test_a_job_for_more_gpus_than_there_are(doctor, root):
    only(doctor(trees.desktop(root), *JOB, "--gpus", 4), "too-few-gpus")


# PyTorch, its toolkit and its locks


@pytest.mark.parametrize(
    ("built_for", "toolkit", "certainty"),
    [
        ("12.1", "12.1", None),
        ("12.1", "12.10", None),
        ("12.1", None, None),
        ("11.8", "12.1", "shown"),
        (None, "12.1", "shown"),  # A build for the CPU.
        ("13.0", "13.0", "suspected"),  # The driver is for 12.4.
    ],
)
def test_cuda_versions(doctor, root, built_for, toolkit, certainty):
    tree = trees.desktop(root).torch("2.3.0", built_for)
    answer = doctor(tree.toolkit(toolkit) if toolkit else tree)
    assert causes(answer) == ([("cuda-mismatch", certainty)] if certainty else [])


def test_cuda_home_beats_the_default(doctor, root):
    tree = trees.desktop(root).torch("2.3.0", "12.1").toolkit("12.1").environment(CUDA_HOME="/no")
    assert "CUDA_HOME=/no has no bin/nvcc" in only(doctor(tree), "cuda-mismatch")["evidence"]


def test_a_stale_lock_and_a_build_in_progress(doctor, root):
    tree = trees.desktop(root).torch("2.0.1", "11.8")
    building = tree.lock(60, name="py310_cu118/adam")
    tree.process(70, "ninja", cwd=os.path.dirname(building))
    tree.process(71, "python", holds=tree.lock(5, name="py310_cu118/fresh"))
    stale = tree.lock(7200)
    answer = doctor(tree)
    finding = only(answer, "stale-lock")
    assert "2 h old" in finding["evidence"] and finding["fix"].endswith(f"rm -- '/{stale}'")
    assert "ninja (process 70) is compiling" in notes(answer)
    assert "python (process 71) holds it" in notes(answer)


@pytest.mark.parametrize(
    ("state", "age", "certainty"), [("T (stopped)", 60, "shown"), ("S", 9000, "suspected")]
)
def test_an_owner_that_does_nothing(doctor, root, state, age, certainty):
    tree = trees.desktop(root)
    tree.process(70, "python", state, holds=tree.lock(age))
    assert "rm " not in only(doctor(tree), "stale-lock", certainty)["fix"]


def test_the_newer_pytorch_leaves_its_lock_on_purpose(doctor, root):
    tree = trees.desktop(root)
    tree.lock(7200, mode=0o644)
    only(doctor(tree), "stale-lock", "suspected")  # No PyTorch is active to tell by.
    answer = doctor(tree.torch("2.16.0", "12.4", flock=True))
    assert answer["findings"] == [] and "harmless" in notes(answer)


def test_another_node_may_hold_a_lock_on_a_shared_disk(doctor, root):
    tree = trees.desktop(root).write("proc/mounts", "a / ext4 rw 0 0\nb:/home /home nfs4 rw 0 0\n")
    tree.lock(60)
    assert "another node" in unchecked(doctor(tree))["extension locks"]
    tree.lock(7200)
    only(doctor(tree), "stale-lock", "suspected")


def test_a_real_lock(stepsim, tmp_path, monkeypatch):
    lock = tmp_path / "it's  $(here)" / "wkv" / "lock"
    lock.parent.mkdir(parents=True)
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(lock.parents[1]))
    descriptor = os.open(lock, os.O_CREAT | os.O_EXCL)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert f"(process {os.getpid()}) holds it" in notes(stepsim.json("doctor"))
    os.close(descriptor)
    os.utime(lock, (0, 0))
    command = next(line for line in stepsim.text("doctor").splitlines() if "rm -- " in line)
    assert shlex.split(command) == ["rm", "--", str(lock)] and lock.exists()
    subprocess.run(["sh", "-c", command], check=True)
    assert not lock.exists()


# Saving, and bad input


def test_a_saved_tree_gives_the_same_answer(stepsim, doctor, root, tmp_path):
    tree = trees.server(root, acs=0x1D, uplink=8).torch("2.0.1", "11.8").toolkit("12.1")
    tree.rdma("mlx5_0", 200).interface("eno1", 1000).lock(90000)
    tree.process(70, "ninja", cwd=os.path.dirname(tree.lock(90000, name="adam")))
    tree.process(71, "private-business").write("etc/nccl.conf", "NCCL_IB_DISABLE=1\n")
    first = doctor(tree, "--save", tmp_path / "copy")
    again = stepsim.json("doctor", "--root", tmp_path / "copy")
    assert "is saved in" in first["notes"].pop()
    assert again == first and len(first["findings"]) == 5
    assert not (tmp_path / "copy/proc/71").exists()
    assert "empty folder" in stepsim.refusal("doctor", "--save", tmp_path / "copy")


def test_this_machine(stepsim, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "not-for-sharing")
    answer = stepsim.json("doctor", "--save", tmp_path)
    assert 1 <= answer["cluster"]["cpu_cores"] <= len(os.sched_getaffinity(0))
    assert stepsim.json("doctor", "--root", tmp_path)["cluster"] == answer["cluster"]
    assert "not-for-sharing" not in (tmp_path / "recorded/environment").read_text()


def test_refusals(stepsim, tmp_path):
    assert "--root" in stepsim.refusal("doctor", "--root", tmp_path)
    assert "--wait" in stepsim.refusal("doctor", "--wait", "soon")
    assert "list" in stepsim.refusal("doctor", "-", stdin="[{model: gpt2}]")


@pytest.mark.parametrize("seed", range(12))
def test_odd_files_do_no_harm(stepsim, root, seed):
    tree = trees.container(root, 1 + seed % 2).torch("2.0.1", "11.8").toolkit("12.1")
    tree.bridge(0, 1, 12).rdma("mlx5_0", 200).interface("eno1", 1000).lock(100)
    chance = random.Random(seed)
    odd = [b"", b"-1", b"0", b"nan", b"1e999", b"9" * 18, b"0-99999999", b"\xff\0" * 3000, b":"]
    for file in sorted(path for path in root.rglob("*") if path.is_file()):
        if chance.random() > 0.4:
            continue
        words = file.read_bytes().split(b" ")
        file.unlink()
        if chance.random() < 0.25:
            chance.choice([os.mkdir, os.mkfifo, lambda path: path.symlink_to(path)])(file)
        else:
            words[chance.randrange(len(words))] = chance.choice(odd)
            file.write_bytes(b" ".join(words))
    if seed % 4 == 0:
        shutil.rmtree(root / "sys")
    answer = stepsim.json("doctor", "--root", root)
    assert all(finding["evidence"] and finding["fix"] for finding in answer["findings"])
    assert all(entry["reason"] for entry in answer["not_checked"])
