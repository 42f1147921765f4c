"""Machines as the folders that `stepsim doctor --root` reads.

`recorded_vm` is a real machine, saved with --save, with its names of cgroups and folders changed.
The others are written, after the kernel's Documentation/ABI and the PCIe specification.
"""

import json
import os
import struct
import time
from pathlib import Path

GIB = 1 << 30
GIGATRANSFERS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
# Name, MiB, compute capability, PCIe generation.
RTX_3090 = ("NVIDIA GeForce RTX 3090", 24576, 86, 4)
A100_PCIE = ("NVIDIA A100 80GB PCIe", 81920, 80, 4)
H100_SXM = ("NVIDIA H100 80GB HBM3", 81559, 90, 5)
V100_SXM = ("Tesla V100-SXM2-32GB", 32768, 70, 3)


class Tree:
    def __init__(self, root):
        self.root = Path(root)
        self.gpus = []  # Their addresses.
        self.folders = []
        self.write("recorded/nvml", "driver outcome absent\n")
        self.write("recorded/environment", "HOME=/home/user\n")

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else str(content).encode())
        return self

    def add(self, path, *lines):
        file = self.root / path
        before = file.read_text() if file.exists() else ""
        return self.write(path, before + "".join(f"{line}\n" for line in lines))

    def files(self, folder, **contents):
        for name, content in contents.items():
            self.write(f"{folder}/{name}", f"{content}\n")

    def link(self, path, target):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(os.path.relpath(self.root / target, file.parent))

    def environment(self, **variables):
        return self.add("recorded/environment", *(f"{k}={v}" for k, v in variables.items()))

    def nvml(self, *lines):
        return self.add("recorded/nvml", *lines)

    def shm(self, size, free=None):
        return self.write("recorded/shm", f"{size} {size if free is None else free}")

    def ram(self, total, available):
        lines = f"MemTotal: {total // 1024} kB\nMemAvailable: {available // 1024} kB\n"
        return self.write("proc/meminfo", lines)

    def host(self, sockets, cores, gibibytes):
        """Two threads a core, numbered as Linux does: all first threads, then all second ones."""
        count = sockets * cores
        for cpu in range(2 * count):
            self.files(
                f"sys/devices/system/cpu/cpu{cpu}/topology",
                physical_package_id=cpu % count // cores,
                thread_siblings_list=f"{cpu % count},{cpu % count + count}",
            )
        self.write("sys/devices/system/cpu/online", f"0-{2 * count - 1}\n")
        self.write("sys/devices/system/node/online", f"0-{sockets - 1}\n")
        for node in range(sockets):
            cpus = f"{node * cores}-{node * cores + cores - 1}\n"
            self.write(f"sys/devices/system/node/node{node}/cpulist", cpus)
        self.interface("lo", None)
        return self.ram(gibibytes * GIB, gibibytes * GIB * 9 // 10).shm(gibibytes * GIB // 2)

    def pci(self, parent, address, generation=4, lanes=16, trained=None):
        """An idle device: its link has dropped to generation 1."""
        folder = f"{parent or 'sys/devices/pci' + address[:7]}/{address}"
        self.files(
            folder,
            max_link_speed=f"{GIGATRANSFERS[generation]} GT/s PCIe",
            max_link_width=lanes,
            current_link_speed="2.5 GT/s PCIe",
            current_link_width=trained or lanes,
        )
        self.link(f"sys/bus/pci/devices/{address}", folder)
        return folder

    def acs(self, port, control):
        """Error reporting at 0x100 leads to ACS at 0x148. None: as others than root see it."""
        config = bytearray(4096)
        struct.pack_into("<I", config, 0x100, 0x148 << 20 | 1 << 16 | 0x0001)
        struct.pack_into("<IHH", config, 0x148, 1 << 16 | 0x000D, 0x5F, control or 0)
        return self.write(f"{port}/config", bytes(config[: 64 if control is None else None]))

    def gpu(self, port, address, model, trained=16, node=-1):
        name, mebibytes, capability, generation = model
        folder = self.pci(port, address, generation, 16, trained)
        self.files(folder, **{"vendor": "0x10de", "class": "0x030200", "numa_node": node})
        index = len(self.gpus)
        if index == 0:
            self.write("recorded/nvml", "driver outcome answered\ndriver cuda 12040\n")
            self.nvml("driver version 550.54.14")
        facts = {"address": address, "name": name, "uuid": f"GPU-{index}abc"}
        facts |= {"memory": mebibytes << 20, "capability": capability}
        self.gpus.append(address)
        self.folders.append(folder)
        return self.nvml(*(f"{index} {key} {value}" for key, value in facts.items()))

    def p2p(self, works):
        every = range(len(self.gpus))
        word = "p2p" if works else "no-p2p"
        return self.nvml(*(f"{a} {word} {b}" for a in every for b in every if a != b))

    def bridge(self, a, b, up, down=0):
        for one, other in ((a, b), (b, a)):
            self.nvml(*[f"{one} nvlink {self.gpus[other]}"] * up, *[f"{one} nvlink down"] * down)
            self.nvml(f"{one} p2p {other}")
        return self

    def interface(self, name, megabits, state="up", addressed=True):
        """Virtual where it has no speed, though it then claims 10 Gbit/s."""
        parent = "virtual" if megabits is None else "pci0000:00/0000:00:1f.6"
        folder = f"sys/devices/{parent}/net/{name}"
        index = len(list(self.root.glob("sys/class/net/*"))) + 1
        self.files(folder, operstate=state, speed=megabits or 10000, ifindex=index)
        self.link(f"sys/class/net/{name}", folder)
        self.add("proc/net/route", *[f"{name}\t00000000\t0101A8C0\t0003"] * addressed)
        return self

    def rdma(self, name, gigabits, card=None, layer="InfiniBand", state="4: ACTIVE"):
        folder = f"{card or 'sys/devices/pci0000:f0/0000:f0:00.0'}/infiniband/{name}"
        rate = f"{gigabits} Gb/sec (4X HDR)"
        self.files(f"{folder}/ports/1", state=state, link_layer=layer, rate=rate)
        self.link(f"sys/class/infiniband/{name}", folder)
        return self

    def torch(self, version, cuda, flock=False):
        folder = "opt/venv/lib/python3.10/site-packages/torch"
        lines = f"__version__ = '{version}'\ndebug = False\ncuda: Optional[str] = {cuda!r}\n"
        self.write(f"{folder}/version.py", lines)
        way = "._filelock import FileLock" if flock else ".file_baton import FileBaton"
        self.write(f"{folder}/utils/cpp_extension.py", f"import os\nfrom {way}\n")
        return self.environment(VIRTUAL_ENV="/opt/venv")

    def toolkit(self, release):
        self.write("usr/local/cuda/bin/nvcc", "")
        return self.write("recorded/nvcc", f"Cuda compilation tools, release {release}, V0.0.1\n")

    def lock(self, age, mode=0o755, name="py310_cu118/wkv"):
        path = f"home/user/.cache/torch_extensions/{name}/lock"
        self.write(path, "")
        (self.root / path).chmod(mode)
        os.utime(self.root / path, (time.time() - age,) * 2)
        return path

    def process(self, number, name, state="S (sleeping)", cwd="tmp", holds=None):
        self.files(f"proc/{number}", comm=name, status=f"Name:\t{name}\nState:\t{state}")
        self.link(f"proc/{number}/cwd", cwd)
        self.link(f"proc/{number}/fd/3", holds or "dev/null")
        return self


def recorded_vm(root):
    tree = Tree(root)
    for path, content in json.loads(
        Path(__file__).with_name("recorded_vm.json").read_text()
    ).items():
        if isinstance(content, str):
            tree.write(path, content)
        else:
            tree.link(path, os.path.normpath(Path(path).parent / content["link"]))
    return tree


def desktop(root, slot=16, trained=None, second=RTX_3090):
    """Two RTX 3090s. The second's slot has `slot` lanes."""
    tree = Tree(root).host(1, 8, 64).interface("enp5s0", 1000).interface("docker0", None)
    tree.gpu(tree.pci(None, "0000:00:01.1"), "0000:01:00.0", RTX_3090)
    port = tree.pci(None, "0000:00:01.3", lanes=slot, trained=trained)
    return tree.gpu(port, "0000:02:00.0", second, trained or slot).p2p(False)


def server(root, model=A100_PCIE, acs=0, uplink=16):
    """Two sockets, each with a switch for two GPUs. `uplink` is how the second switch trained."""
    tree = Tree(root).host(2, 16, 512)
    for node, bus in enumerate("18"):
        lanes = uplink if node else 16
        port = tree.pci(None, f"0000:{bus}0:01.0", trained=lanes)
        switch = tree.pci(port, f"0000:{bus}1:00.0", trained=lanes)
        for slot in range(2):
            below = tree.pci(switch, f"0000:{bus}2:0{slot}.0")
            tree.acs(below, acs).gpu(below, f"0000:{bus}{3 + slot}:00.0", model, node=node)
    return tree.p2p(True)


def container(root, version=2):
    """Docker on that server, with --cpus 6 --memory 100g, and its default /dev/shm."""
    tree = server(root).interface("eth0", None).write(".dockerenv", "").shm(64 << 20)
    if version == 2:
        tree.write("proc/self/cgroup", "0::/\n")
        limits = {"cpu.max": "600000 100000", "memory.max": 100 * GIB, "memory.high": "max"}
        tree.files("sys/fs/cgroup", **limits, **{"memory.stat": f"anon {10 * GIB}\nfile 5"})
    else:
        tree.write("proc/self/cgroup", "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n")
        quota = {"cpu.cfs_quota_us": 600000, "cpu.cfs_period_us": 100000}
        tree.files("sys/fs/cgroup/cpu,cpuacct", **quota)
        limits = {"memory.limit_in_bytes": 100 * GIB, "memory.stat": f"total_rss {10 * GIB}"}
        tree.files("sys/fs/cgroup/memory", **limits)
    return tree


def wsl(root):
    """One RTX 3090 in a PC with 32 GiB, of which WSL2 gets half. Its sysfs shows no GPU."""
    tree = Tree(root).host(1, 8, 16).interface("eth0", 10000)
    tree.write("proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n")
    tree.write("recorded/nvml", "driver outcome answered\n0 address 0000:01:00.0\n")
    tree.nvml(f"0 name {RTX_3090[0]}", f"0 memory {24 * GIB}", "0 capability 86")
    return tree.nvml("0 generation 1", "0 lanes 16", "0 most-generation 4", "0 most-lanes 16")
