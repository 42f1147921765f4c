"""Runs each command of docs/questions.md, and holds its answer to what the page says."""

import manual
import pytest


def bridge_for_two(answer):
    qlora, _, full = (method["options"][0] for method in answer["methods"])
    assert qlora["verdict"] == "no-difference"
    assert "80 MB a step" in qlora["reason"]
    assert full["speedup_at_x4"] > full["speedup"] > 1


def bridges_for_four(answer):
    option = answer["options"][0]
    assert "(56 GB/s each way) joins one pair only" in option["reason"]
    waits = [result["breakdown_s"]["pcie"] for result in (option["result"], answer["baseline"])]
    assert 0.25 * waits[1] < waits[0] < waits[1]


def partly_bridged(answer):
    option = answer["options"][0]
    assert option["verdict"] == "no-difference"
    assert "still crosses PCIe" in option["reason"]
    assert "hidden behind backward" in option["reason"]


def narrow_for_adapters(answer):
    option = answer["options"][0]
    assert option["verdict"] == "no-difference"
    assert "117 MB a step" in option["reason"]


def narrow_for_all_weights(answer):
    every_slot, one_slot = (option["speedup"] for option in answer["options"])
    assert 0.4 < every_slot < 0.6
    assert one_slot == pytest.approx(every_slot, rel=0.02)


def two_sockets(answer):
    tie = answer["sweep"]["curves"][0]["turning_points"][0]
    assert (tie["kind"], tie["holds"]) == ("break-even", "above")
    assert 2 <= tie["value"] <= 6
    assert answer["options"][0]["speedup"] < 1
    assert answer["options"][-1]["speedup"] > 3


def launcher(answer):
    dp, ddp = answer["options"]
    assert dp["speedup_range"][0] < 1
    assert "DataParallel's copies of weights" in dp["reason"]
    assert ddp["verdict"] == "faster"


def no_tensor_cores(answer):
    option = answer["options"][0]
    assert option["speedup"] < 1.03
    assert any("no tensor cores" in note for note in option["result"]["notes"])
    assert option["result"]["memory"]["needed_bytes"] < answer["baseline"]["memory"]["needed_bytes"]


def second_node(answer):
    at = dict(zip(answer["sweep"]["points"], answer["options"], strict=True))
    assert at["10Gbit/s"]["speedup"] == pytest.approx(1, abs=0.15)
    assert (at["1Gbit/s"]["verdict"], at["25Gbit/s"]["verdict"]) == ("slower", "faster")


def accumulation(answer):
    assert answer["options"][0]["verdict"] == "no-difference"


def idle_gpus(answer):
    *upgrades, one_core = answer["options"]
    assert [option["verdict"] for option in upgrades] == ["no-difference"] * 3
    assert all("Input from the CPU sets the pace" in option["reason"] for option in upgrades)
    assert one_core["speedup"] == pytest.approx(0.5, rel=0.02)


CHECKS = {
    "Should I buy NVLink": bridge_for_two,
    "Does NVLink take a bridge": bridges_for_four,
    "Five 3090s": partly_bridged,
    "x16 or x4, for adapters": narrow_for_adapters,
    "x16 or x4, for all weights": narrow_for_all_weights,
    "Eight GPUs on two sockets": two_sockets,
    "Why are two V100s": launcher,
    "Do eight P40s": no_tensor_cores,
    "How fast must the network": second_node,
    "Does more accumulation": accumulation,
    "My GPUs are idle": idle_gpus,
}
SECTIONS = manual.read("docs/questions.md").split("\n## ")[1:]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section[:30])
def test_the_answer_is_what_the_page_says(stepsim, section):
    (check,) = (check for start, check in CHECKS.items() if section.startswith(start))
    assert manual.commands(section)
    for command in manual.commands(section):
        check(stepsim.json(*command.arguments))
