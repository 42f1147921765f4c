"""What `compare` and `--observed` take and print. Their arithmetic is tested with estimate/."""

import json

import pytest

JOB = ["--model", "gpt2", "--gpu", "3090", "--gpus", 4, "--micro-batch", 2]
CHATGLM = "examples/chatglm-data-parallel.yaml"


def flowing(text):
    assert max(map(len, text.splitlines())) <= 100
    return " ".join(text.split())


def test_options_come_in_order_with_the_keys_of_the_contract(stepsim):
    options = ["cluster.nvlink=[[0,1],[2,3]]", 'cluster.gpu="RTX 4090" gpus=1', "micro_batch=500"]
    answer = stepsim.json("compare", *JOB, *(f"--with={option}" for option in options))
    assert answer["baseline"] == stepsim.json("simulate", *JOB)
    assert [option["changes"] for option in answer["options"]] == [
        {"cluster.nvlink": [[0, 1], [2, 3]]},
        {"cluster.gpu": "RTX 4090", "cluster.gpus_per_node": 1},
        {"training.micro_batch": 500},
    ]
    bridged, alone, large = answer["options"]
    assert alone["result"] == stepsim.json("simulate", *JOB, "--gpu", "4090", "--gpus", 1)
    assert large["verdict"] == "does-not-fit"
    rates = bridged["result"]["samples_per_s"], answer["baseline"]["samples_per_s"]
    assert bridged["speedup"] == pytest.approx(rates[0] / rates[1])
    assert bridged["speedup_range"][0] <= bridged["speedup"] <= bridged["speedup_range"][1]


def test_the_first_sentence_has_the_verdict_its_range_and_its_reason(stepsim):
    slow = [*JOB, "--nodes", 2, "--network-speed", "1Gbit/s", "--with", "network.speed=1.5Gbit/s"]
    answer = stepsim.json("compare", *slow)
    low, high = (round(100 * end - 100) for end in answer["options"][0]["speedup_range"])
    megabytes = answer["baseline"]["traffic_bytes"]["network"] / 1e6
    assert flowing(stepsim.text("compare", *slow)).startswith(
        f"Yes: {low}\N{EN DASH}{high}% faster. Gradients are {megabytes:.0f} MB a step, and "
        "waiting for the network goes from"
    )


def test_an_option_that_depends_names_the_input_and_its_own_assumptions(stepsim):
    two_nodes = ["compare", *JOB, "--with", "nodes=2"]
    option = stepsim.json(*two_nodes)["options"][0]
    assert (option["verdict"], option["depends_on"]) == ("depends", "the network's speed")
    text = flowing(stepsim.text(*two_nodes))
    assert option["measure"] in text
    assert "cluster.network.speed=10Gbit/s" in text


def test_the_forms_of_one_run_agree(stepsim):
    job = [*JOB, "--samples", 8000, "--epochs", 3]
    before = stepsim.json("simulate", *job)
    step = 1.2 * before["step_time_s"]
    forms = [f"{step}s", f"{1 / step}it/s", f"{1000 * step}s/epoch", f"{50 * step}min/run"]
    answers = [stepsim.json("simulate", *job, "--observed", form) for form in forms]
    in_file = json.dumps({"observed": {"step_time": f"{step}s"}})
    answers.append(stepsim.json("simulate", "-", *job, stdin=in_file))
    for answer in answers:
        assert answer["step_time_s"] == pytest.approx(answers[0]["step_time_s"])
        assert answer["step_time_s"] == pytest.approx(step, rel=0.01)
        assert answer["anchoring"]["before"]["step_time_s"] == before["step_time_s"]
        assert answer["anchoring"]["moved"][0]["cost"] > 1
        assert answer["assumptions"] == before["assumptions"]
    assert "taken to be of the job with these flags" in answers[-1]["notes"][-1]


def test_preprocessing_is_noted_and_moves_nothing(stepsim):
    answer = stepsim.json("simulate", *JOB, "--observed", "preprocess=43/s")
    assert "does not bear on the step" in answer["notes"][-1]
    assert answer["step_time_range_s"] == stepsim.json("simulate", *JOB)["step_time_range_s"]


def test_data_parallel_at_twice_its_time_is_reported_and_not_absorbed(stepsim):
    one = ["--observed", "gpus=1 strategy=single 51.82s/it"]
    both = [*one, "--observed", "124.55s/it"]
    answer = stepsim.json("simulate", CHATGLM, *both)
    assert [run["accounted_for"] for run in answer["anchoring"]["runs"]] == [True, False]
    assert answer["step_time_s"] == stepsim.json("simulate", CHATGLM, *one)["step_time_s"]
    text = flowing(stepsim.text("compare", CHATGLM, *both, "--with", "strategy=ddp"))
    for words in ("But no plausible input accounts", "a gap of", "link width", "torchrun"):
        assert words in text


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ([], "there is nothing to compare with"),
        (["--with", "gpu=4090 nvlink=pairs"], "--with: cluster.nvlink: the rtx-4090 has no NVLink"),
        (["--with", "nvlink=mesh"], "--with: cluster.nvlink: the rtx-3090 takes only a bridge"),
        (["--with", "nvlink=[[0,1,2]]"], "--with: cluster.nvlink: a bridge joins two GPUs"),
        (["--with", "nodes=2", "--replan", "--as-stated"], "--as-stated: rules out"),
        (["--with", "nodes=2", "--global-batch", "0"], "--global-batch: 0 is too small"),
        (["--with", "gpu=rtx-9090"], "--with: cluster.gpu: "),
        (["--with", "cluster.nvlnk=pairs"], "--with: cluster.nvlnk: is not a known key"),
        (["--with", "nodes=2", "--observed", "3h/epoch"], "--observed: observed: the time of an"),
        (["--with", "nodes=2", "--observed", "gpus=0 2s"], "--observed: cluster.gpus_per_node: "),
    ],
)
def test_bad_options_and_runs_are_refused_at_their_flag(stepsim, arguments, start):
    assert stepsim.refusal("compare", *JOB, *arguments).startswith(start)


@pytest.mark.parametrize("model", ["{model_type: rwkv}", "{n_layer: 2}"])
def test_a_long_error_is_wrapped(stepsim, model):
    message = stepsim.refusal("simulate", "--gpu", "t4", "--model", model)
    assert "model.model_type=" in flowing(message)
