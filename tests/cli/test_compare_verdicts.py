"""Verdicts and their reasons, the methods at their best, and replanning."""

import json
import shlex
from pathlib import Path

import pytest

MEASUREMENTS = Path(__file__).resolve().parents[2] / "validation/measurements/training"
TWO_3090S = "--model llama-2-7b --gpu 3090 --gpus 2"
LORA = f"{TWO_3090S} --lora --checkpointing full --grad-accum 8"
TWO_NODES = "examples/llama-13b-two-nodes.yaml"
PIPELINE = (
    "--model llama-3-70b --machine dgx-h100 --nodes 8 --framework megatron --strategy zero1 "
    "--grad-accum 32 --tensor-parallel 8 --pipeline-parallel 4 --set network.nodes_per_leaf=2 "
    "--as-stated"
)


def ask(stepsim, line):
    return stepsim.json("compare", *shlex.split(line))


def read(stepsim, line):
    text = stepsim.text("compare", *shlex.split(line))
    assert max(map(len, text.splitlines())) <= 100
    return " ".join(text.split())


def sets(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def test_a_bridge_between_titan_rtx_cards_gains_what_was_measured(stepsim):
    source = json.loads((MEASUREMENTS / "hf-docs-nvlink.json").read_text())
    runs = {run["id"]: run for run in source["runs"]}
    plain, bridged = runs["ddp-no-nvlink"], runs["ddp-nvlink"]
    measured = plain["measured"]["step_time_s"] / bridged["measured"]["step_time_s"]
    scenario = {"model": source["models"]["gpt2"]}
    for section in ("cluster", "training"):
        scenario[section] = source["base"][section] | plain["set"][section]

    def bridge(*flags):
        call = ["compare", "-", "--with", "nvlink=pairs p2p=null", *flags]
        return stepsim.json(*call, stdin=json.dumps(scenario))["options"][0]

    # The runs are of PyTorch 1.8, whose DDP overlaps nothing where the head is tied.
    option = bridge("--set", "legacy_ddp=true")
    assert option["verdict"] == "faster"
    assert option["speedup"] == pytest.approx(measured, rel=0.1)
    # Today's DDP hides all but the embedding's gradient, which still leaves the bridge a gain.
    assert 1 < bridge()["speedup_range"][0] < bridge()["speedup"] < option["speedup"]


@pytest.mark.parametrize(
    ("line", "verdict", "reason"),
    [
        # Rank 8 on all linear layers is 20 million fp32 gradients.
        (f"{LORA} --with nvlink=pairs", "no-difference", "LoRA gradients are 80 MB a step and"),
        (f"{LORA} --with p2p=true", "no-difference", "already hidden behind backward"),
        (f"{LORA} --gpus 1 --with nvlink=pairs", "no-difference", "no other to link it to"),
        (f"{LORA} --pcie 4.0x16 --with pcie=5.0x16", "no-difference", "runs at PCIe 4.0 in any"),
        (f"{LORA} --with network.speed=100Gbit/s", "no-difference", "one node uses no network"),
        (f"{LORA} --with ram=256GB", "no-difference", "state its cluster.ram"),
        (f"{LORA} --with gpu=h100-sxm", "faster", "times as fast as one rtx-3090"),
        (f"{LORA} --with 'gpu=a6000 gpus=1'", "slower", "but the job has 1 GPU, not 2"),
        (f"{LORA} --gpus 1 --strategy single --with gpus=2", "faster", "It has 2 GPUs, not 1"),
        (f"{LORA} --with gpu=3060", "does-not-fit", "on a GPU that has 1"),
        (f"{TWO_NODES} --set nodes=1 --with nodes=2", "slower", "waiting for the network goes"),
        (f"{TWO_NODES} --with network.speed=10Gbit/s", "faster", "waiting for the network"),
        (f"{TWO_NODES} --with grad_accum=24", "no-difference", "Every pass repeats that traffic"),
        (f"{TWO_NODES} --with ram=64GB", "does-not-fit", "of host RAM on a node that has"),
        ("examples/s3rec-host-bound.yaml --with gpu=h100-sxm", "no-difference", "Input from the"),
    ],
)
def test_each_kind_of_change_has_its_reason(stepsim, line, verdict, reason):
    option = ask(stepsim, f"{line} --as-stated")["options"][0]
    assert option["verdict"] == verdict
    assert reason in option["reason"]


@pytest.mark.parametrize(
    ("fast", "slow"),
    [
        ("slow_gpu=null", "slow_gpu=0.7"),
        ("network.slow_link=null", "network.slow_link=0.7"),
        ("network.speed=400Gbit/s", "network.speed=200Gbit/s"),
        ("network.oversubscription=1", "network.oversubscription=2"),
        ("power_limit=700W", "power_limit=500W"),
    ],
)
def test_a_slower_part_never_gains_and_a_faster_never_loses(stepsim, fast, slow):
    lost = ask(stepsim, f"{PIPELINE} --set cluster.{fast} --with {slow}")["options"][0]
    assert lost["speedup_range"][0] < lost["speedup"] <= lost["speedup_range"][1] <= 1
    won = ask(stepsim, f"{PIPELINE} --set cluster.{slow} --with {fast}")["options"][0]
    assert 1 <= won["speedup_range"][0] <= won["speedup"] < won["speedup_range"][1]


@pytest.mark.parametrize("also", ["model=llama-3-8b", "micro_batch=2", "power_limit=700W"])
def test_a_slower_part_with_another_change_may_gain(stepsim, also):
    line = f"{PIPELINE} --set power_limit=400W --with 'slow_gpu=0.95 {also}'"
    option = ask(stepsim, line)["options"][0]
    assert option["speedup_range"][1] > max(1, option["speedup"])


def test_faults_are_a_no_whatever_they_cost(stepsim):
    text = read(stepsim, PIPELINE.replace("--as-stated", "--with slow_gpu=0.7 --with slow_gpu=0.6"))
    assert text.startswith("No with slow_gpu=0.7, the least harmful of 2 options: ")
    assert "slower; how much depends on" in text
    assert "change this verdict" not in text


def test_an_option_that_makes_the_job_fit_is_a_yes(stepsim):
    line = f"{TWO_NODES} --set ram=64GB --with ram=512GB --as-stated"
    assert ask(stepsim, line)["options"][0]["makes_fit"]
    assert read(stepsim, line).startswith("Yes: it makes the job fit. The baseline needs")


@pytest.mark.parametrize("change", ["nvlink=pairs", "p2p=true", "gpu=4090", "gpus=1"])
@pytest.mark.parametrize("passes", [1, 4, 64])
def test_a_verdict_holds_in_every_slot_that_a_desktop_may_have(stepsim, change, passes):
    line = f"--model gpt2-medium --gpu 3090 --gpus 2 --grad-accum {passes} --with {change}"
    unstated = ask(stepsim, f"{line} --as-stated")["options"][0]
    low, high = unstated["speedup_range"]
    for slot in ("4.0x4", "4.0x8", "4.0x16"):
        stated = ask(stepsim, f"{line} --as-stated --pcie {slot}")["options"][0]
        assert low <= stated["speedup"] <= high
        assert unstated["verdict"] in (stated["verdict"], "depends")


def test_the_slots_are_named_where_they_decide(stepsim):
    line = "--model gpt2-medium --gpu 3090 --gpus 2 --grad-accum 2 --with pcie=4.0x16"
    option = ask(stepsim, line)["options"][0]
    assert (option["speedup"], option["depends_on"]) == (1, "the lanes of the PCIe slots")
    assert option["speedup_at_x4"] == ask(stepsim, f"{line} --pcie 4.0x4")["options"][0]["speedup"]


def test_one_line_answers_for_each_method_with_settings_that_reproduce(stepsim):
    answer = ask(stepsim, f"{TWO_3090S} --with cluster.nvlink=pairs")
    methods = {each["method"]: each for each in answer["methods"]}
    assert list(methods) == ["qlora", "lora", "full"]
    assert methods[answer["method"]].items() <= answer.items()
    assert methods["qlora"]["options"][0]["verdict"] == "no-difference"
    for each in methods.values():
        option = each["options"][0]
        sides = [(each["baseline"], each["baseline_settings"])]
        sides.append((option["result"], option["settings"] | option["changes"]))
        for result, settings in sides:
            again = stepsim.json("simulate", *TWO_3090S.split(), *sets(settings))
            assert (again["fits"], again["global_batch"]) == (True, 64)
            assert again["step_time_s"] == result["step_time_s"]
        assert option["speedup"] > 0.999  # A bridge can always be left unused.
    text = read(stepsim, f"{TWO_3090S} --with cluster.nvlink=pairs")
    first_sentence = text[: text.index(". - QLoRA: LoRA gradients are 80 MB")]
    assert first_sentence.startswith("No for QLoRA (")
    assert " LoRA (" in first_sentence
    assert " full tuning (" in first_sentence
    assert "a step of 64 samples" in text
    assert methods["lora"]["options"][0]["speedup_range"][0] > 0.99


def test_only_the_methods_that_apply_are_tried_and_one_may_fit_nowhere(stepsim):
    images = ask(stepsim, "--model resnet-50 --gpu t4 --with gpus=2")
    assert [each["method"] for each in images["methods"]] == ["full"]
    assert images["baseline"]["global_batch"] == images["options"][0]["result"]["global_batch"]
    large = "--model llama-2-70b --gpu a6000 --gpus 2 --set ram=64GB --with nvlink=pairs"
    assert ask(stepsim, large)["method"] == "qlora"
    assert "full tuning (fits nowhere)" in read(stepsim, large)


@pytest.mark.parametrize("flags", ["--seq-len 512", "--observed 0.1s", "--as-stated"])
def test_a_setting_or_a_real_run_keeps_the_job_as_stated(stepsim, flags):
    answer = ask(stepsim, f"--model gpt2 --gpu 3090 --gpus 2 {flags} --with nvlink=pairs")
    assert (answer["methods"], answer["baseline_settings"]) == ([], {})
    assert answer["baseline"]["global_batch"] == 2


def test_replanning_keeps_the_batch_and_what_an_option_names(stepsim):
    line = "--model gpt2 --gpu 3090 --gpus 2 --micro-batch 1 --grad-accum 16 --replan"
    answer = ask(stepsim, f"{line} --with gpus=4 --with strategy=zero3 --with gpus=3")
    four, sharded, three = answer["options"]
    stated = stepsim.json("simulate", *line.split()[:-1])
    assert answer["baseline"]["samples_per_s"] > stated["samples_per_s"]
    assert [each["result"]["global_batch"] for each in (four, sharded)] == [32, 32]
    assert three["result"]["global_batch"] in (33, 36, 39)
    assert "training.strategy" not in sharded["settings"]
    assert sharded["speedup"] < 1


def test_a_verdict_that_replanning_would_change_gets_a_remark(stepsim):
    # One sample between two all-reduces needs the bridge; 32 with adapters do not.
    line = "--model gpt2-medium --gpu 3090 --gpus 2 --pcie 3.0x2 --lora 64 --with nvlink=pairs"
    option = ask(stepsim, line)["options"][0]
    best = ask(stepsim, f"{line} --replan")["options"][0]
    assert option["verdict"] == "faster" != best["verdict"]
    for key in ("verdict", "speedup", "settings"):
        assert option["replanned"][key] == best[key]
    assert "Other settings change this verdict" in read(stepsim, line)
    unchanged = f"{LORA} --quantization nf4 --with nvlink=pairs"
    assert ask(stepsim, unchanged)["options"][0]["replanned"] is None


def test_a_run_that_is_not_accounted_for_gives_a_second_gain(stepsim):
    line = "examples/chatglm-data-parallel.yaml --observed 124.55s --with strategy=ddp"
    answer = ask(stepsim, line)
    before, option = answer["baseline"]["step_time_s"], answer["options"][0]
    after = option["result"]["step_time_s"]
    assert option["over_observed"] == pytest.approx(
        {"speedup": 124.55 / after, "if_gap_stays": 124.55 / (after + 124.55 - before)}
    )
    assert "Against your real run" in read(stepsim, line)


def test_keys_need_no_section_and_a_machine_is_a_cluster(stepsim):
    job = ["simulate", "--model", "gpt2", "--gpu", "3090"]
    short = stepsim.json(*job, "--set", "gpus=2", "--set", "micro_batch=4")
    assert short == stepsim.json(*job, "--gpus", 2, "--micro-batch", 4)
    line = "--model gpt2 --gpu 3090 --as-stated --with machine=dgx-a100 --with cluster=dgx-a100"
    first, second = ask(stepsim, line)["options"]
    assert first == second
    assert first["result"]["global_batch"] == 8


def test_a_machine_may_be_a_profile(stepsim, tmp_path):
    profile = tmp_path / "machine.json"
    profile.write_text(json.dumps({"format": 1, "cluster": {"gpu": "l4", "gpus_per_node": 4}}))
    answer = ask(stepsim, f"--model gpt2 --gpu 3090 --as-stated --with machine={profile}")
    direct = stepsim.json("simulate", "--model", "gpt2", "--gpu", "l4", "--gpus", 4)
    assert answer["options"][0]["result"]["step_time_s"] == direct["step_time_s"]


def test_each_width_of_slot_is_given_its_own_part_of_the_range(stepsim):
    line = "--model gpt2-large --gpu 3090 --gpus 2 --micro-batch 2 --with nvlink=pairs --as-stated"
    text = read(stepsim, line)
    for slot in ("4.0x16", "4.0x4"):
        option = ask(stepsim, f"{line} --pcie {slot}")["options"][0]
        low, high = option["speedup_range"]
        assert f"{option['speedup']:.2f} (likely {low:.2f} to {high:.2f})" in text


def test_the_figure_for_x16_is_what_stated_x16_slots_give(stepsim):
    line = "--model qwen2.5-14b --gpu 3090 --gpus 2 --lora --global-batch 16 --with nvlink=pairs"
    open_slots, stated = (
        ask(stepsim, line + more)["options"][0]["speedup"] for more in ("", " --pcie 4.0x16")
    )
    assert open_slots == pytest.approx(stated, rel=0.02)


def test_best_settings_are_never_slower_than_ones_own(stepsim):
    line = "--model llama-3.1-8b --gpu 3090 --gpus 2 --lora 16 --checkpointing full --with p2p=true"
    own, best = (ask(stepsim, line + more)["baseline"] for more in ("", " --replan"))
    assert own["fits"] and best["samples_per_s"] >= own["samples_per_s"]


def test_more_ram_depends_on_the_ram_that_there_is(stepsim):
    line = f"{TWO_3090S} --strategy zero3 --set offload.optimizer=cpu --checkpointing full"
    verdicts = [
        ask(stepsim, f"{line} {ram} --with ram=256GiB --as-stated")["options"][0]["verdict"]
        for ram in ("", "--set ram=192GiB")
    ]
    assert verdicts == ["depends", "no-difference"]
