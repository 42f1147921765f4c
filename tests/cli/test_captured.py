"""A captured model's file, without PyTorch. captured.json has three blocks of one Linear each."""

import copy
import json
import random
from pathlib import Path

import pytest

FILE = Path(__file__).parents[1] / "stored/format-1/captured.json"
MODEL = json.loads(FILE.read_text())
JOB = ("--model", FILE, "--gpu", "a100-sxm-80gb")
WIDTH, TOKENS = 4096, 512


def inline(model, **training):
    return {"model": model, "cluster": {"gpu": "a100-sxm-80gb"}, "training": training}


def test_sizes_follow_the_batch(stepsim):
    result = stepsim.json("simulate", *JOB, "--micro-batch", 100)
    assert result["model"] == {
        "parameters": 3 * WIDTH**2,
        "trainable_parameters": 3 * WIDTH**2,
        "forward_flops_per_sample": 3 * 2 * TOKENS * WIDTH**2,
    }
    # Eight products, since the first block's input needs no gradient, at under 312 TFLOP/s.
    assert 0.6 < 8 * 2 * 100 * TOKENS * WIDTH**2 / 312e12 / result["step_time_s"] < 1
    assert result["tokens_per_s"] == pytest.approx(100 * TOKENS / result["step_time_s"])
    assert any("extension::twist" in note for note in result["notes"])
    assert "Three Linears" in stepsim.text("simulate", *JOB)


def test_memory_follows_the_precision(stepsim):
    def growth(precision):
        batch = [inline(MODEL, micro_batch=size, precision=precision) for size in (100, 200)]
        small, large = stepsim.json("simulate", "-", stdin=json.dumps(batch))
        return large["memory"]["allocated_bytes"] - small["memory"]["allocated_bytes"]

    # Five saved tensors, and two gradients at the start of backward.
    assert growth("fp32") == pytest.approx(7 * 100 * TOKENS * WIDTH * 4, rel=0.1)
    assert growth("fp32") / growth("pure-bf16") == pytest.approx(2, rel=0.01)


def test_a_plans_scenario_holds_the_model(stepsim):
    best = stepsim.json("plan", *JOB, "--gpus", 2, "--global-batch", 64)["plans"][0]
    assert best["scenario"]["model"] == MODEL
    again = stepsim.json("simulate", "-", stdin=json.dumps(best["scenario"]))
    assert again["step_time_s"] == best["step_time_s"]


def test_compare_and_explain_take_it(stepsim):
    job = (*JOB, "--gpus", 2, "--micro-batch", 16)
    assert stepsim.json("compare", *job, "--with", "gpu=h100-sxm")["options"][0]["speedup"] > 1.5
    assert not stepsim.json("explain", *job, "--observed", "5s")["healthy"]


def test_lora_finds_its_linears(stepsim):
    result = stepsim.json("simulate", *JOB, "--lora", 8, "--set", "training.peft.targets=dense")
    assert result["model"]["trainable_parameters"] == 3 * 2 * 8 * WIDTH


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--seq-len", 1024), "training.seq_len: this model was captured at 512, not 1024"),
        (("--set", "training.image_size=64"), "capture the model again"),
        (("--set", "training.peft.method=prefix"), "wrap the module with peft"),
        (("--gpus", 2, "--set", "training.tensor_parallel=2"), "training.tensor_parallel"),
        (("--gpus", 2, "--set", "training.context_parallel=2"), "use fsdp"),
        (("--set", "model.seq_len=9"), "a captured model cannot be edited"),
    ],
)
def test_what_was_not_recorded_is_refused(stepsim, flags, words):
    assert words in stepsim.refusal("simulate", *JOB, *flags)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', ":2: model.format: this is format 2"),
        ('"format": 1,', "", 'model: has no "format"'),
        ('"batches": [2, 4]', '"batches": [2, 2]', "two batch sizes"),
        ('"inputs": [0, 1]', '"inputs": [0, 6]', ":16: model.layers.operators.inputs: points at"),
        ('"repeat": 3', '"repeat": 10001', "the most is 10000"),
        ("[4096, 4096]", "[1e9, 1e9]", "1e15 elements"),
        ("[4096, 4096]", "[4096, -1]", "-1 is too small"),
        ('{"name": "stem"},', "", "begins and ends with a layer that is no block"),
    ],
)
def test_a_damaged_file_is_refused_at_its_line(stepsim, tmp_path, old, new, words):
    (tmp_path / "model.json").write_text(FILE.read_text().replace(old, new))
    assert words in stepsim.refusal("simulate", "--model", tmp_path / "model.json", "--gpu", "t4")


def test_any_change_gives_an_answer_or_a_refusal(stepsim):
    def places(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield node, key
            if isinstance(value, dict | list):
                yield from places(value)

    chance = random.Random(1)
    names = ["convolution", "scaled_dot_product_attention", "lstm", "addmm", "index_put_"]
    names += ["_embedding_bag", "embedding_dense_backward", "rms_norm", "dropout", "_to_copy"]
    scenarios = []
    for _ in range(300):
        model = copy.deepcopy(MODEL)
        model["layers"][1]["operators"][chance.randrange(2)]["name"] = chance.choice(names + ["mm"])
        for _ in range(chance.randint(1, 3)):
            node, key = chance.choice(list(places(model["layers"])))
            numbers = chance.choices(range(5), k=chance.randrange(5))
            node[key] = chance.choice([None, 0, 1, 2, 3, numbers, numbers])
        setting = chance.choice(
            [{"precision": "bf16-amp"}, {"checkpointing": 1}, {"compile": True}]
        )
        scenarios.append(inline(model, **setting))
    results = stepsim.json("simulate", "-", stdin=json.dumps(scenarios))
    times = [result["step_time_s"] for result in results if "error" not in result]
    assert 30 < len(times) < 270
    assert all(0 < time < 10 for time in times)
