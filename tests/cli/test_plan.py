"""`stepsim plan`: its goals, limits and remedies. tests/planner_search/ checks the pruning."""

import json

import pytest

GIB = 2**30
SMALL = ["--model", "gpt2", "--gpu", "a100-sxm-80gb", "--gpus", 4, "--samples", 1_000_000]
LLAMA = ["--model", "llama-2-7b", "--seq-len", 1024, "--samples", 10_000]
MACHINES = {
    "model": "gpt2",
    "data": {"samples": 1_000_000},
    "plan": {
        "goal": "cost",
        "global_batch": 32,
        "hours_per_month": 300,
        "price_per_kwh": 0.3,
        "machines": [
            {"name": "box", "cluster": {"gpu": "rtx-4090", "gpus_per_node": 2}, "purchase": 5000},
            {"name": "cloud", "cluster": {"gpu": "h100-sxm", "gpus_per_node": 2}, "hourly": 6},
        ],
    },
}


def settings(changes):
    return [
        word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


@pytest.mark.parametrize(
    "job",
    [
        [*LLAMA, "--gpu", "4090", "--gpus", 8, "--global-batch", 16],
        [*LLAMA, "--lora", "--gpu", "[3090,4090,3090]", "--global-batch", "6..12"],
        [*SMALL, "--nodes", 2, "--global-batch", 16],
        ["--model", "resnet-50", "--machine", "server-8x4090", "--global-batch", 64],
        ["--model", "gpt2", "--gpu", "[3090,3090,4090]", "--nvlink", "[[0,1]]"]
        + ["--global-batch", 6, "--observed", "0.3s 5GiB"],
    ],
)
def test_each_scenario_gives_its_result_again_and_fits(stepsim, job):
    plans = stepsim.json("plan", *job)["plans"]
    assert len(plans) > 1
    for plan in plans:
        assert stepsim.json("simulate", "-", stdin=json.dumps(plan["scenario"])) == plan["result"]
        memory = plan["result"]["memory"]
        assert plan["result"]["fits"] and not memory["borderline"]
        assert memory["capacity_bytes"] - memory["needed_bytes"] >= 0.1 * memory["needed_bytes"]
        assert plan["why"]


def test_what_is_stated_stays(stepsim):
    stated = ["--strategy", "zero2", "--micro-batch", 2, "--precision", "fp16"]
    for plan in stepsim.json("plan", *SMALL, *stated, "--global-batch", 24)["plans"]:
        training = plan["scenario"]["training"]
        assert (training["strategy"], training["precision"]) == ("zero2", "fp16")
        assert training["micro_batch"] == 2
        assert 2 * training["grad_accum"] * plan["gpus"] == 24


def test_stated_model_parallelism_stays(stepsim):
    split = ["--framework", "megatron", "--set", "training.tensor_parallel=2"]
    plans = stepsim.json("plan", *SMALL, *split, "--global-batch", 16)["plans"]
    assert [(plan["gpus"], plan["result"]["global_batch"]) for plan in plans] == [(4, 16), (2, 16)]


def test_a_chosen_global_batch_is_announced(stepsim):
    answer = stepsim.json("plan", "--model", "gpt2", "--gpu", "3090", "--gpus", 3)
    assert (answer["global_batch"], answer["global_batch_chosen"]) == ([96, 96], True)
    assert any("convergence" in note for note in answer["notes"])


def test_each_goal_takes_its_own_end_of_the_frontier(stepsim):
    job = [*SMALL, "--strategy", "ddp", "--global-batch", 32, "--price-per-gpu-hour", 2]
    fastest = stepsim.json("plan", *job)
    frontier = fastest["frontier"]
    assert [plan["gpus"] for plan in frontier] == [4, 2, 1]
    for plan in frontier:
        assert plan["cost"] == pytest.approx(2 * plan["gpus"] * plan["time_s"] / 3600)

    def best(*flags):
        return stepsim.json("plan", *job, *flags)["plans"][0]["gpus"]

    assert fastest["plans"][0]["gpus"] == 4
    assert best("--goal", "cost") == 1
    assert best("--goal", "gpus", "--deadline", f"{frontier[1]['time_s'] + 1}s") == 2
    assert best("--budget", frontier[1]["cost"] + 1e-6) == 2


def test_a_bridged_pair_beats_more_gpus_on_narrow_slots(stepsim):
    machine = ["--gpu", "3090", "--gpus", 4, "--nvlink", "[[1,3]]", "--pcie", "3.0x4"]
    best = stepsim.json("plan", "--model", "gpt2", *machine, "--global-batch", 4)["plans"][0]
    assert (best["devices"], best["scenario"]["cluster"]["nvlink"]) == ([1, 3], "pairs")
    assert "on 4 GPUs" in best["why"] and "PCIe" in best["why"]


def test_of_plans_that_tie_the_simplest_wins(stepsim):
    answer = stepsim.json("plan", *SMALL, "--global-batch", 4096)
    best = answer["plans"][0]
    tied = [
        other["scenario"]["training"]["strategy"]
        for other in answer["alternatives"]
        if other["ties"]
    ]
    assert best["scenario"]["training"]["strategy"] in ("ddp", "zero1") and "zero2" in tied
    assert "ties" in best["why"]


def test_offload_is_not_chosen_on_slots_that_may_be_narrow(stepsim):
    job = ["--model", "llama-2-7b", "--lora", "--gpu", "3090", "--gpus", 2, "--nvlink", "pairs"]
    offload = stepsim.json("plan", *job)["plans"][0]["scenario"]["training"]["offload"]
    assert offload == {"optimizer": "none", "params": "none"}


def test_narrow_slots_get_a_plan_of_their_own(stepsim):
    job = [
        "--model",
        "gpt2",
        "--gpu",
        "3090",
        "--gpus",
        2,
        "--strategy",
        "ddp",
        "--global-batch",
        2,
    ]
    assert any("If they are x4" in note for note in stepsim.json("plan", *job)["notes"])
    assert not any("x4" in note for note in stepsim.json("plan", *job, "--pcie", "4.0x16")["notes"])


def test_buying_wins_once_the_saved_rent_has_paid_for_it(stepsim):
    answer = stepsim.json("plan", "-", stdin=json.dumps(MACHINES))
    box, cloud = (
        next(plan for plan in answer["plans"] if plan["machine"] == name)
        for name in ("box", "cloud")
    )
    assert cloud["cost"] == pytest.approx(6 * cloud["time_s"] / 3600)
    electricity = box["cost_per_hour"] - 5000 / (36 * 300)
    assert 0.1 < electricity < 0.4  # 0.3 a kWh, for one or two cards of 450 W and their host.
    saved_a_month = 300 * (6 * cloud["time_s"] / box["time_s"] - electricity)
    month = pytest.approx(5000 / saved_a_month)
    assert answer["break_even"] == [{"buy": "box", "rent": "cloud", "month": month}]


def test_a_machine_without_a_plan_is_told_why(stepsim):
    job = {"stdin": json.dumps(MACHINES)}
    plans = stepsim.json("plan", "-", "--goal", "time", **job)["plans"]
    deadline = ["--deadline", f"{plans[0]['time_s'] + 1}s"]
    (out,) = stepsim.json("plan", "-", *deadline, **job)["ruled_out"]
    assert out["machine"] == "box" and "misses the deadline" in out["why"]
    assert "box has no room" in stepsim.text("plan", "-", "--micro-batch", 32, **job)


def test_offload_needs_ram_that_the_host_has(stepsim):
    job = [*LLAMA, "--gpu", "4090", "--global-batch", 4]
    roomy = stepsim.json("plan", *job)
    assert 64 * GIB < roomy["plans"][0]["result"]["memory"]["host_bytes"] < 256 * GIB
    assert any("RAM" in note for note in roomy["notes"])
    assert stepsim.json("plan", *job, "--set", "cluster.ram=64GiB")["plans"] == []
    assert stepsim.json("plan", *job, "--model", "llama-3-70b")["plans"] == []


@pytest.mark.parametrize(
    ("job", "obstacle", "first"),
    [
        ([*SMALL, "--global-batch", 32, "--deadline", "20min"], "deadline", "plan.deadline"),
        ([*SMALL, "--budget", 1, "--price-per-gpu-hour", 2], "budget", "plan.budget"),
        ([*SMALL, "--micro-batch", 4, "--global-batch", 7], "global-batch", "plan.global_batch"),
        (
            [*LLAMA, "--gpu", "a100", "--gpus", 4, "--strategy", "fsdp", "--global-batch", 7]
            + ["--set", "cluster.ram=32GiB"],
            "global-batch",
            "plan.global_batch",
        ),
        (
            [*LLAMA, "--gpu", "a100", "--gpus", 4, "--strategy", "ddp", "--global-batch", 8],
            "memory",
            "training.strategy",
        ),
        (
            [*LLAMA, "--gpu", "3090", "--global-batch", 8, "--set", "cluster.ram=32GiB"],
            "memory",
            "cluster.ram",
        ),
    ],
)
def test_an_impossible_demand_gets_changes_that_work(stepsim, job, obstacle, first):
    answer = stepsim.json("plan", *job)
    nearest = answer["nearest"]
    assert (answer["plans"], nearest["obstacle"], list(nearest["changes"])) == (
        [],
        obstacle,
        [first],
    )
    for option in nearest["options"]:
        assert stepsim.json("plan", *job, *settings(option["changes"]))["plans"], option["why"]


def test_what_changes_the_learning_is_only_offered(stepsim):
    job = ["--model", "llama-2-13b", "--gpu", "3090", "--global-batch", 4]
    text = " ".join(stepsim.text("plan", *job, "--set", "cluster.ram=16GiB").split())
    assert text.startswith("No plan fits")
    assert "4 bits, which changes what is learned" in text


def test_a_slow_real_run_moves_the_plan(stepsim):
    job = ["--model", "gpt2", "--gpu", "3090", "--gpus", 2, "--global-batch", 4]
    before = stepsim.json("plan", *job)["plans"][0]
    after = stepsim.json("plan", *job, "--observed", "0.25s")["plans"][0]
    assert (before["gpus"], after["gpus"]) == (2, 1)
    assert after["result"]["anchoring"]["runs"][0]["accounted_for"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--goal", "tim"], 'did you mean "time"'),
        (["--set", "plan.dedline=1h"], 'did you mean "deadline"'),
        (["--global-batch", "[64,8]"], "write [8, 64]"),
        (["--global-batch", 0], "plan.global_batch"),
        (["--deadline", "1h"], "--samples"),
        (["--samples", 10, "--budget", 5], "--price-per-gpu-hour"),
        (["--keep", "micro_bach"], 'did you mean "micro_batch"'),
        (["--precision", "fp8"], "no fp8 units"),
        (["--set", "plan.machines=[{name: a}]"], "needs a cluster"),
    ],
)
def test_bad_input_says_how_to_mend_it(stepsim, flags, words):
    assert words in stepsim.refusal("plan", "--model", "gpt2", "--gpu", "3090", *flags)


def test_the_text_answers_first_and_is_narrow(stepsim):
    text = stepsim.text("plan", "-", stdin=json.dumps(MACHINES))
    assert text.startswith("Use ") and "Buying box beats renting cloud from month" in text
    assert max(map(len, text.splitlines())) <= 100


def test_a_plan_that_lost_only_to_the_doubt_of_the_slots_is_named(stepsim):
    job = ["--model=llama-3-8b", "--gpu=3090", "--gpus=4", "--lora=16", "--global-batch=64"]
    [wary, *_], [wide, *_] = (
        stepsim.json("plan", *job, *slots)["plans"] for slots in ([], ["--pcie", "4.0x16"])
    )
    assert wide["step_time_s"] < 0.9 * wary["step_time_s"]
    assert "If yours are x16, 4 x rtx-3090" in wary["why"]
    assert "x16" not in wide["why"]


def test_split_layers_import_back(stepsim, tmp_path):
    job = ["--model=qwen2.5-14b", "--gpu=3090", "--gpus=2", "--lora=16", "--global-batch=16"]
    stepsim.text("plan", *job, "--strategy", "layer-split", "--emit", tmp_path)
    again = stepsim.json("import", tmp_path / "launch.sh")
    assert again["scenario"]["training"]["strategy"] == "layer-split"


def test_a_disk_is_offered_where_the_ram_is_too_small(stepsim):
    job = ["--model", "llama-3-8b", "--gpu", 3090, "--gpus", 2, "--set", "ram=64GB"]
    options = stepsim.json("plan", *job, "--global-batch", 16)["nearest"]["options"]
    [disk] = [each for each in options if "cluster.nvme_speed" in each["changes"]]
    assert disk["plan"]["scenario"]["training"]["offload"]["optimizer"] == "nvme"
