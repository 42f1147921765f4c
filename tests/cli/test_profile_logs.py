"""`calibrate --from`: real logs where they are at hand, and small ones of our own."""

import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "samples" / "hardware"
INDEX = json.loads((SAMPLES / "index.json").read_text()) if SAMPLES.is_dir() else []
NO_SAMPLES = pytest.param(None, marks=pytest.mark.skip(reason="no samples of logs here"))

TOPO = """\
\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity
GPU0\t X \tNV4\tSYS\tSYS\tPHB\t0-15\t0
GPU1\tNV4\t X \tSYS\tSYS\tPHB\t0-15\t0
GPU2\tSYS\tSYS\t X \tPHB\tSYS\t16-31\t1
GPU3\tSYS\tSYS\tPHB\t X \tSYS\t16-31\t1
NIC0\tPHB\tPHB\tSYS\tSYS\t X
"""
LIST = "".join(f"GPU {i}: NVIDIA GeForce RTX 3090 (UUID: GPU-{i})\n" for i in range(4))
IPERF = "[  5]   0.00-10.04  sec  1.09 GBytes   934 Mbits/sec                  receiver\n"


def nccl_rows(redop, root, factor, checked="0"):
    """1 GB in 0.1 s is 10 GB/s."""
    timings = f"100000 10.00 {10 * factor:.2f}"
    return f"1000000000 250000000 float {redop} {root} {timings} 0 {timings} {checked}\n"


def ranks(hosts, gpus, name="NVIDIA GeForce RTX 3090"):
    return "".join(
        f"#  Rank {host * gpus + gpu} Group 0 Pid 1 on n{host} device {gpu} [0x0{gpu}] {name}\n"
        for host in range(hosts)
        for gpu in range(gpus)
    )


def read(stepsim, text, *flags):
    return stepsim.json("calibrate", "--from", "-", *flags, stdin=text)


def assert_holds(found, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list) and isinstance(expected[0], dict):
        for ours, theirs in zip(found, expected, strict=True):
            assert_holds(ours, theirs)
    else:
        assert found == expected


@pytest.mark.parametrize("sample", INDEX or [NO_SAMPLES], ids=lambda s: s and s["file"])
def test_every_fact_of_a_real_log(stepsim, sample, tmp_path):
    path, output = SAMPLES / sample["file"], tmp_path / "machine.json"
    profile = stepsim.json("calibrate", "--from", path, "--output", output)
    (log,) = profile["logs"]
    assert log["kind"] == sample["kind"]
    assert_holds(log["facts"], sample["expect"])
    for key in {"nvlink", "pcie", "p2p"} & set(sample["expect"]):
        assert profile["cluster"][key] == sample["expect"][key]

    # It serves a job, and reads the same as Windows saves it.
    gpu = [] if "gpu" in profile["cluster"] else ["--gpu", "a100-sxm-80gb"]
    assert stepsim.json("simulate", "--model", "gpt2", "--machine", output, *gpu)["fits"]
    windows = read(stepsim, "\ufeff" + path.read_text().replace("\n", "\r\n"))
    assert windows["logs"][0]["facts"] == log["facts"]


@pytest.mark.parametrize("prefix", ["", " 3: ", "[1,0]<stdout>:", "> ", "\x1b[32m"])
def test_a_pasted_session(stepsim, prefix):
    session = (
        f"me@box:~$ nvidia-smi -L\n{LIST}me@box:~$ nvidia-smi topo -m\n{TOPO}  \n$ iperf3\n{IPERF}"
    )
    profile = read(stepsim, "".join(prefix + line for line in session.splitlines(True)))
    assert profile["cluster"] == {
        "gpu": "rtx-3090",
        "gpus_per_node": 4,
        "nvlink": [[0, 1]],
        "sockets": 2,
        "network": {"kind": "ethernet", "speed": "934Mbit/s"},
    }


def test_nvidia_smis_table_with_a_name_cut_short(stepsim):
    table = """\
|   0  NVIDIA A100-SXM...  On   | 00000000:07:00.0 Off |                    0 |
| N/A   30C    P0    61W / 400W |      0MiB / 81920MiB |      0%      Default |
|    0   N/A  N/A      1234      C   python                             10MiB |
"""
    assert read(stepsim, table)["cluster"] == {"gpu": "a100-sxm-80gb", "gpus_per_node": 1}


@pytest.mark.parametrize(
    ("row", "op"),
    [
        (nccl_rows("sum", -1, 1.5), "all_reduce"),
        (nccl_rows("sum", -1, 0.75), "reduce_scatter"),
        (nccl_rows("none", -1, 0.75), "all_gather"),
        (nccl_rows("none", -1, 0.75, "N/A"), "all_to_all"),
        (nccl_rows("sum", -1, 1, "N/A"), "send_recv"),
        (nccl_rows("none", 0, 1), "broadcast"),
    ],
)
def test_an_unnamed_collective_is_told_by_its_columns(stepsim, row, op):
    (reading,) = read(stepsim, ranks(1, 4) + row)["readings"]
    assert (reading["variant"], reading["gpus"], reading["time_s"]) == (op, [0, 1, 2, 3], 0.1)


def test_a_row_that_nccl_broke_into(stepsim):
    row = nccl_rows("sum", -1, 1).replace(" 100000", " n0:1:1 [0] NCCL INFO Launch\n 100000", 1)
    assert read(stepsim, ranks(1, 2) + row)["readings"][0]["time_s"] == 0.1


def test_wrong_results_are_not_used(stepsim):
    profile = read(stepsim, ranks(1, 2) + nccl_rows("sum", -1, 1).replace("10.00 0", "10.00 7"))
    assert profile["readings"] == []
    assert "wrong results" in profile["warnings"][0]


def test_the_network_follows_from_a_collective(stepsim):
    row = "1000000000 250000000 float sum -1 880000 1.14 1.14 0 880000 1.14 1.14 0\n"
    network = read(stepsim, ranks(2, 1) + row)["cluster"]["network"]
    assert (network["kind"], network["speed"]) == ("ethernet", "10Gbit/s")


def test_an_older_host_shows_through_an_idle_link(stepsim):
    lspci = """\
00:01.0 PCI bridge: Intel Corporation Root Port
\tBus: primary=00, secondary=01, subordinate=01, sec-latency=0
\t\tLnkCap:\tPort #2, Speed 8GT/s, Width x16
01:00.0 VGA compatible controller: NVIDIA Corporation GA102 [GeForce RTX 3090] (rev a1)
\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16
\t\tLnkSta:\tSpeed 2.5GT/s (downgraded), Width x4 (downgraded)
01:00.1 Audio device: NVIDIA Corporation GA102 High Definition Audio Controller (rev a1)
"""
    cluster = read(stepsim, lspci)["cluster"]
    assert cluster == {"gpu": "rtx-3090", "gpus_per_node": 1, "pcie": "3.0x4"}


def test_iperf_with_several_streams_and_as_json(stepsim):
    streams = (
        IPERF + IPERF.replace("5]", "7]") + IPERF.replace("  5]", "SUM]").replace("934", "1868")
    )
    report = {"start": {"test_start": {"protocol": "TCP", "num_streams": 2}}}
    report["end"] = {"sum_received": {"bytes": 1, "bits_per_second": 1.868e9}}
    for text in (streams, json.dumps(report, indent=1)):
        assert read(stepsim, text)["logs"][0]["facts"] == {
            "streams": 2,
            "receiver_gbit_per_s": 1.868,
        }


def test_a_profile_is_extended_and_never_twice(stepsim, tmp_path):
    output = tmp_path / "machine.json"
    read(stepsim, LIST + ranks(1, 4) + nccl_rows("sum", -1, 1.5), "--output", output)
    once = read(stepsim, IPERF, "--output", output)
    assert [reading["probe"] for reading in once["readings"]] == ["collective", "tcp"]
    assert read(stepsim, IPERF, "--output", output) == once == json.loads(output.read_text())


def test_logs_that_contradict_each_other(stepsim, tmp_path):
    output = tmp_path / "machine.json"
    read(stepsim, LIST + TOPO, "--output", output)
    before = output.read_text()
    other = LIST.replace("3090", "4090")
    assert "rtx-4090" in stepsim.refusal(
        "calibrate", "--from", "-", "--output", output, stdin=other
    )
    assert output.read_text() == before
    (warning,) = read(stepsim, TOPO.replace("NV4", "PHB"), "--output", output)["warnings"]
    assert "cluster.nvlink as none" in warning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no output that stepsim knows"),
        ("loss 0.3\n", "no output that stepsim knows"),
        ('<system version="1"><cpu>', "not well-formed"),
        ('<system version="1">' + "<pci>" * 100_000, "nested over 64"),
    ],
    ids=["empty", "other", "cut", "deep"],
)
def test_refusals(stepsim, text, message):
    assert message in stepsim.refusal("calibrate", "--from", "-", stdin=text)


def test_the_query_that_compare_asks_for_gives_the_slots(stepsim):
    text = (
        "$ nvidia-smi --query-gpu=pcie.link.gen.max,pcie.link.width.current --format=csv\r\n"
        "pcie.link.gen.max, pcie.link.width.current\r\n4, 16\r\n3, 4\r\n$ \r\n"
    )
    assert read(stepsim, text)["cluster"] == {"gpus_per_node": 2, "pcie": ["4.0x16", "3.0x4"]}


@pytest.mark.parametrize(("cap", "limit"), [(250, "250W"), (350, None), (420, None)])
def test_a_lowered_power_limit_is_read_from_a_table_or_a_query(stepsim, cap, limit):
    table = (
        "|   0  NVIDIA GeForce RTX 3090   Off |   00000000:01:00.0 Off |     N/A |\n"
        f"| 30%   35C    P8    22W /  {cap}W |      3MiB /  24576MiB |   0%  Default |\n"
    )
    query = f"index, name, power.limit [W]\n0, NVIDIA GeForce RTX 3090, {cap}.00 W\n"
    for text in (table, query):
        cluster = read(stepsim, text)["cluster"]
        assert (cluster["gpu"], cluster.get("power_limit")) == ("rtx-3090", limit)


def two_desktop_cards(stepsim, folder, gbps):
    """A profile from the one row that `compare` asks for."""
    timings = f"{2**28 / gbps / 1e3:.1f} {gbps:.2f} {gbps:.2f} 0"
    path = folder / f"{gbps}.json"
    row = f"{2**28} {2**26} float sum -1 {timings} {timings}\n"
    return path, read(stepsim, ranks(1, 2) + row, "--output", path)


@pytest.mark.parametrize("gbps", [0.5, 1.1, 3, 7.5, 12])
def test_one_all_reduce_on_two_desktop_cards_sets_the_speed_of_other_sizes(stepsim, tmp_path, gbps):
    path, profile = two_desktop_cards(stepsim, tmp_path, gbps)
    assert profile["residuals"][0]["median_error"] < 0.03
    bucket = json.dumps({"collective": {"op": "all_reduce", "bytes": "25MiB"}})
    answer = stepsim.json("collective", "-", "--machine", path, stdin=bucket)
    assert answer["busbw_gbps"] == pytest.approx(gbps, rel=0.1)
    assert any("stepsim doctor" in note for note in profile["notes"]) == (gbps <= 3)


def test_measured_slots_are_not_tried_at_x4(stepsim, tmp_path):
    path, _ = two_desktop_cards(stepsim, tmp_path, 1.1)
    job = ("--model", "gpt2-large", "--micro-batch", 2, "--machine", path)
    answer = stepsim.json("compare", *job, "--with", "nvlink=pairs")
    (option,) = answer["options"]
    assert (option["speedup_at_x4"], option["verdict"]) == (None, "faster")
    assert answer["baseline"]["step_time_s"] > 2 * 774e6 / 1.1e9  # Its gradients, in 16 bits.
