"""The fit, and what a profile does to predictions."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FORMAT_1 = ROOT / "tests/stored/format-1/profile.json"
MIB = 2**20
JOB = ["--model", "gpt2-medium", "--micro-batch", "4"]


def made_up_machine(slow=1.0, seed=1):
    """Two RTX 3090s timed by plain formulas, with 1% of noise."""
    noise = random.Random(seed)
    readings = []

    def add(probe, variant, seconds, **more):
        time = seconds * noise.gauss(1, 0.01)
        readings.append({"probe": probe, "variant": variant, "time_s": time, **more})

    for gpu, speed in enumerate((1, slow)):
        for kind, tflops in (("fp16", 50), ("bf16", 46), ("tf32", 24), ("fp32", 14)):
            add("matmul", kind, 2 * 8192**3 / tflops / 1e12 / speed, gpus=[gpu], shape=[8192] * 3)
        add("gpu-memory", "kernel", 2e9 / 700e9, gpus=[gpu], bytes=2e9)
        add("launch", "", 9e-6, gpus=[gpu])
        for size in (4096, 64 * MIB):
            for probe in ("host-to-device", "device-to-host"):
                add(probe, "pinned", 12e-6 + size / 21e9, gpus=[gpu], bytes=size)
        add("host-to-device", "pageable", 64 * MIB / 6e9, gpus=[gpu], bytes=64 * MIB)
    for size in (1024 * 4**power for power in range(11)):
        add("collective", "all_reduce", 15e-6 + size / 3e9, gpus=[0, 1], bytes=size)
    for threads in (1, 2, 4, 8, 16):
        add("cpu-adam", "", 1e9 / min(5e9 * threads, 24e9), threads=threads, bytes=1e9)
    add("host-memory", "", 1e9 / 45e9, threads=16, bytes=1e9)
    add("disk", "read", 1 / 3, bytes=1e9)
    add("disk", "write", 1, bytes=1e9)
    add("tcp", "stream", 1, node=1, nodes=2, bytes=1e9)
    add("tcp", "latency", 40e-6, node=1, nodes=2)
    return {"format": 1, "cluster": {"gpu": "rtx-3090", "gpus_per_node": 2}, "readings": readings}


def fit(stepsim, profile, *flags):
    return stepsim.json("calibrate", "--from", "-", *flags, stdin=json.dumps(profile))


def rates(profile):
    return profile["measured"]["setups"][0]["rates"]


def saved(stepsim, folder, profile):
    fit(stepsim, profile, "--output", folder / "machine.json")
    return folder / "machine.json"


@pytest.fixture(scope="module")
def machine(stepsim, tmp_path_factory):
    return saved(stepsim, tmp_path_factory.mktemp("profile"), made_up_machine())


def all_reduce(stepsim, *flags):
    return stepsim.json("collective", "--op", "all_reduce", "--bytes", "512MiB", *flags)["time_s"]


def step(stepsim, *flags):
    return stepsim.json("simulate", *JOB, *flags)


@pytest.mark.parametrize("seed", range(3))
def test_known_rates_are_recovered_within_3_percent(stepsim, seed):
    profile = fit(stepsim, made_up_machine(seed=seed))
    known = {"fp16_tflops": 50, "bf16_tflops": 46, "tf32_tflops": 24, "fp32_tflops": 14}
    known |= {"gpu_memory_gbps": 700, "launch_us": 9, "pcie_gbps": 21, "pageable_gbps": 6}
    known |= {"copy_latency_us": 12, "pcie_staged_gbps": 3, "network_gbps": 1}
    known |= {"host_memory_gbps": 45, "cpu_adam_core_gbps": 5, "cpu_adam_gbps": 24}
    assert {name: rates(profile)[name] for name in known} == pytest.approx(known, rel=0.03)
    # A gigabyte each way takes 4/3 s.
    number, unit = re.fullmatch(r"([\d.]+)([MG])B/s", profile["cluster"]["nvme_speed"]).groups()
    assert float(number) / (1000 if unit == "M" else 1) == pytest.approx(1.5, rel=0.03)


@pytest.mark.parametrize("gbps", [30, 56])
def test_a_copy_is_believed_whatever_the_usual_ram_allows(stepsim, gbps):
    copy = {"probe": "host-to-device", "variant": "pinned", "gpus": [0], "bytes": 1e9}
    cluster = {"gpu": "rtx-5090", "gpus_per_node": 1}
    fitted = fit(
        stepsim, {"format": 1, "cluster": cluster, "readings": [copy | {"time_s": 1 / gbps}]}
    )
    assert rates(fitted)["pcie_gbps"] == pytest.approx(gbps, rel=0.01)
    assert fitted["residuals"][0]["worst_error"] < 0.01


def test_an_outlier_moves_nothing_but_shows(stepsim):
    profile = made_up_machine()
    next(r for r in profile["readings"] if r.get("bytes") == 64 * MIB)["time_s"] *= 1.6
    fitted = fit(stepsim, profile)
    assert rates(fitted)["pcie_gbps"] == pytest.approx(21, rel=0.03)
    copies = next(r for r in fitted["residuals"] if r["what"].startswith("pinned"))
    assert copies["worst_error"] == pytest.approx(1 - 1 / 1.6, abs=0.03)


def test_one_reading_moves_only_what_it_shows(stepsim, tmp_path):
    profile = made_up_machine()
    profile["readings"] = [r for r in profile["readings"] if r.get("bytes") == 1024]
    profile["readings"][0]["time_s"] = 100e-6
    path = saved(stepsim, tmp_path, profile)
    assert all(name.endswith("_us") for name in rates(json.loads(path.read_text())))
    catalog = all_reduce(stepsim, "--gpu", "rtx-3090", "--gpus", "2")
    assert all_reduce(stepsim, "--machine", path) == pytest.approx(catalog, rel=0.01)


def test_predictions_follow_the_measurements(stepsim, machine):
    assert all_reduce(stepsim, "--machine", machine) == pytest.approx(512 * MIB / 3e9, rel=0.03)
    measured, catalog = (
        step(stepsim, "--machine", machine),
        step(stepsim, "--gpu", "rtx-3090", "--gpus", "2"),
    )
    assert measured["breakdown_s"]["compute"] > 1.15 * catalog["breakdown_s"]["compute"]
    width = [high / low for low, high in (r["step_time_range_s"] for r in (measured, catalog))]
    assert 1.05 < width[0] < width[1]


def test_a_real_run_still_anchors(stepsim, machine):
    slower = 1.2 * step(stepsim, "--machine", machine)["step_time_s"]
    anchored = step(stepsim, "--machine", machine, "--observed", f"{slower}s")
    assert anchored["step_time_s"] == pytest.approx(slower, rel=0.05)


def test_nvlink_is_the_catalogs_and_compute_stays_measured(stepsim, machine):
    bridge, catalog = ["--set", "cluster.nvlink=pairs"], ["--gpu", "rtx-3090", "--gpus", "2"]
    expected = all_reduce(stepsim, *catalog, *bridge)
    assert all_reduce(stepsim, "--machine", machine, *bridge) == pytest.approx(expected, rel=0.002)
    ours, theirs = step(stepsim, "--machine", machine, *bridge), step(stepsim, *catalog, *bridge)
    assert ours["breakdown_s"]["compute"] > 1.15 * theirs["breakdown_s"]["compute"]


def test_another_gpu_or_network_drops_what_was_measured(stepsim, machine):
    other = ["--gpu", "rtx-4090", "--gpus", "1"]
    expected = step(stepsim, *other)["step_time_s"]
    assert step(stepsim, "--machine", machine, *other)["step_time_s"] == pytest.approx(expected)
    faster = ["--gpus", "1", "--nodes", "2", "--set", "cluster.network.speed=2Gbit/s"]
    expected = all_reduce(stepsim, "--gpu", "rtx-3090", *faster)
    assert all_reduce(stepsim, "--machine", machine, *faster) == pytest.approx(expected, rel=0.002)


def test_a_narrower_slot_keeps_its_share(stepsim, machine):
    times = [
        all_reduce(stepsim, "--machine", machine, "--set", f"cluster.pcie=4.0x{lanes}")
        for lanes in (2, 1)
    ]
    assert times[1] / times[0] == pytest.approx(2, rel=0.01)


def test_a_slow_gpu_shows_and_is_named(stepsim, machine, tmp_path):
    path = saved(stepsim, tmp_path, made_up_machine(slow=0.7))
    assert json.loads(path.read_text())["cluster"]["slow_gpu"] == pytest.approx(0.7, rel=0.03)
    slow, healthy = step(stepsim, "--machine", path), step(stepsim, "--machine", machine)
    assert slow["step_time_s"] > 1.1 * healthy["step_time_s"]
    assert any(note.startswith("GPU 1 was measured at") for note in slow["notes"])
    alone = [step(stepsim, "--machine", p, "--gpus", "1")["step_time_s"] for p in (path, machine)]
    assert alone[0] == pytest.approx(alone[1], rel=0.03)


@pytest.mark.parametrize(("gpus", "nodes"), [(1, 1), (2, 1), (3, 4), (8, 1)])
def test_other_counts(stepsim, tmp_path, gpus, nodes):
    slots = ["4.0x16", "4.0x8", "4.0x4"]
    cluster = {"gpu": "rtx-3090", "gpus_per_node": 3, "pcie": slots, "nvlink": [[1, 2]]}
    path = saved(stepsim, tmp_path, {"format": 1, "cluster": cluster})
    drawn = stepsim.json("topology", "--machine", path, "--gpus", gpus, "--nodes", nodes)["cluster"]
    assert drawn["pcie"] == ((slots * 3)[:gpus] if gpus > 1 else slots[0])
    assert drawn["nvlink"] == ([[1, 2]] if gpus >= 3 else "none")


def test_who_beats_whom(stepsim, tmp_path):
    network = {"kind": "ethernet", "speed": "1Gbit/s"}
    path = saved(stepsim, tmp_path, {"format": 1, "cluster": {"nodes": 8, "network": network}})
    mine = {"gpu": "a40", "gpus_per_node": 4, "nodes": 2, "network": {"speed": "100Gbit/s"}}
    scenario = json.dumps({"cluster": mine | {"pcie": "4.0x8", "ram": "64GiB"}})
    flags = ["--machine", path, "--set", "cluster.ram=1TiB"]
    drawn = stepsim.json("topology", "-", *flags, stdin=scenario)["cluster"]
    assert [drawn[key] for key in ("gpu", "nodes", "pcie", "ram")] == ["a40", 2, "4.0x8", "1TiB"]
    assert drawn["network"]["speed"] == "1Gbit/s"


def test_every_way_to_name_a_profile(stepsim, machine):
    result = step(stepsim, "--machine", machine)
    job = machine.with_name("job.yaml")
    job.write_text("model: gpt2-medium\ncluster: machine.json\ntraining: {micro_batch: 4}\n")
    assert stepsim.json("simulate", job)["step_time_s"] == result["step_time_s"]
    flags = ["--gpu", "a40", "--gpus", "2", "--with", f"cluster={machine}"]
    (option,) = stepsim.json("compare", *JOB, *flags)["options"]
    assert option["result"]["step_time_s"] == result["step_time_s"]


def test_a_plans_scenario_carries_the_rates(stepsim, machine):
    best = stepsim.json("plan", *JOB, "--machine", machine, "--set", "plan.global_batch=8")[
        "plans"
    ][0]
    assert best["scenario"]["cluster"]["measured"]["setups"][0]["rates"] == rates(
        json.loads(machine.read_text())
    )
    again = stepsim.json("simulate", "-", stdin=json.dumps(best["scenario"]))
    assert again["step_time_s"] == best["result"]["step_time_s"]


def test_format_1_opens_whole(stepsim):
    """The file stands for those that users keep: never rewrite it."""
    kept = json.loads(FORMAT_1.read_text())
    assert all_reduce(stepsim, "--machine", FORMAT_1) == pytest.approx(512 * MIB / 3e9, rel=0.03)
    assert (
        "Measured on this machine: the GPU, PCIe, the host, collectives."
        in step(stepsim, "--machine", FORMAT_1)["notes"]
    )
    again = stepsim.json("calibrate", "--from", FORMAT_1)
    for key in ("cluster", "readings", "logs", "warnings", "left_out"):
        assert again[key] == kept[key]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 2}, "upgrade stepsim"),
        ({"model": "gpt2"}, "not a profile"),
        ({"format": 1, "cluster": {"gpus": 2}}, "cluster.gpus"),
        ({"format": 1, "cluster": {}, "measured": {"setups": [{"on": {}, "rates": 3}]}}, "rates"),
    ],
)
def test_refusals(stepsim, tmp_path, content, message):
    path = tmp_path / "machine.json"
    path.write_text(json.dumps(content))
    assert message in stepsim.refusal("simulate", *JOB, "--machine", path)


def test_all_reduce_rows_give_each_sources_other_collectives(stepsim):
    tool = [sys.executable, "-B", ROOT / "validation/tools/calibration.py"]
    limits = ["--require", "worst_all_reduce=5", "sources_over_12=1", "worst_others=16"]
    done = subprocess.run(
        [*tool, "--command", stepsim.path, *limits], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_fewer_lanes_are_never_faster_on_a_measured_machine(stepsim, machine):
    gather = ["collective", "--op", "all_gather", "--bytes", "512MiB", "--machine", machine]
    times = [stepsim.json(*gather, "--pcie", f"4.0x{lanes}")["time_s"] for lanes in (16, 8, 4, 1)]
    assert times == sorted(times) and times[0] < times[-1]
