"""`plan`, `compare` and `explain` over tensor, pipeline, context and expert parallelism."""

import json
import shlex

import pytest

LLAMA = "--model llama-3-70b --machine dgx-h100 --nodes 8 --seq-len 4096"
MEGATRON = f"{LLAMA} --framework megatron --strategy zero1"
SPLIT = f"{MEGATRON} --grad-accum 32 --tensor-parallel 8 --pipeline-parallel 4"
MIXTRAL = (
    "--model mixtral-8x7b --machine dgx-h100 --nodes 8 --seq-len 4096 --framework megatron "
    "--strategy zero1 --grad-accum 16 --tensor-parallel 2 --pipeline-parallel 2 --expert-parallel 8"
)
H100 = "--machine dgx-h100 --framework megatron --attention cudnn --set training.reduce_dtype=bf16"


@pytest.fixture
def ask(stepsim):
    return lambda command, flags, *more: stepsim.json(command, *shlex.split(flags), *more)


def degrees(plan):
    return [plan["degrees"][name] for name in ("tensor", "pipeline", "context")]


@pytest.mark.parametrize(
    ("job", "published"),
    [  # validation/measurements/training/nvidia-dgx-cloud-h100.json
        ("--model llama-3-70b --nodes 8 --seq-len 8192 --global-batch 128", (4, 4, 2)),
        ("--model gpt-3-175b --nodes 16 --global-batch 256", (4, 8, 1)),
    ],
)
def test_a_tuned_published_layout_is_nearly_the_plan(ask, job, published):
    best = ask("plan", f"{job} {H100}")["plans"][0]
    tensor, pipeline, context = published
    stated = (
        f"--tensor-parallel {tensor} --pipeline-parallel {pipeline} --context-parallel {context}"
    )
    theirs = ask("plan", f"{job} {H100} {stated}")["plans"][0]
    assert degrees(theirs) == list(published)
    assert 0.98 <= theirs["step_time_s"] / best["step_time_s"] < 1.06


def test_a_large_job_that_names_no_framework_is_told_of_the_move(stepsim, ask):
    job = "--model gpt-3-175b --machine dgx-h100 --nodes 32 --global-batch 64"
    answer = ask("plan", job)
    best = answer["plans"][0]
    assert answer["framework_chosen"] and best["framework"] == "megatron"
    tensor, pipeline, context = degrees(best)
    assert tensor * pipeline * context * best["degrees"]["data"] == best["gpus"]
    again = stepsim.json("simulate", "-", stdin=json.dumps(best["scenario"]))
    assert (again["step_time_s"], again["global_batch"]) == (best["step_time_s"], 64)
    assert "You named no framework" in answer["notes"][0]

    kept = ask("plan", job, "--framework", "hf-trainer")
    assert not kept["framework_chosen"] and degrees(kept["plans"][0]) == [1, 1, 1]
    assert kept["plans"][0]["step_time_s"] >= 1.25 * best["step_time_s"]


def test_a_small_job_hears_nothing_of_degrees(stepsim, ask):
    job = "--model llama-2-7b --gpu 3090 --gpus 2 --lora --seq-len 512"
    assert "egatron" not in stepsim.text("plan", *job.split())
    answer = ask("plan", job)
    tried = {
        each["scenario"]["training"]["strategy"]
        for each in answer["plans"] + answer["alternatives"]
    }
    assert "ddp" in tried and not tried & {"zero1", "zero2"}


def test_a_batch_that_only_a_split_model_can_share_gets_the_framework_as_a_remedy(ask):
    job = "--model llama-3-8b --machine dgx-h100 --seq-len 131072 --global-batch 1 --nodes 2"
    options = ask("plan", job)["nearest"]["options"]
    assert {"training.framework": "megatron"} in [each["changes"] for each in options]


def test_a_part_of_a_machine_gets_no_nvme_that_was_not_stated(ask):
    answer = ask("plan", "--model llama-3.1-405b --gpu 4090 --gpus 8 --global-batch 8")
    assert answer["plans"] == []


def test_exchanges_are_named_in_a_reason(ask):
    changes = ["tensor_parallel=16", "virtual_stages=5", "slow_gpu=0.8"]
    answer = ask("compare", SPLIT, *(f"--with={each}" for each in changes))
    wider, interleaved, slow = (option["reason"] for option in answer["options"])
    # Half the work for each launch leaves the GPUs waiting for Python.
    assert wider.startswith("Waiting for Python goes from") and "ensor-parallel traffic" in wider
    assert interleaved.startswith("The pipeline's bubble goes from")
    assert "runs at 80% speed" in slow
    experts = ask("compare", MIXTRAL, "--with=expert_parallel=4")["options"][0]
    assert experts["reason"].startswith("The experts' all-to-all goes from")


def test_a_range_of_a_degree_skips_what_does_not_divide(ask):
    answer = ask("compare", SPLIT, "--sweep=pipeline_parallel=2..12")
    assert answer["sweep"]["values"] == [2, 4, 8]  # 64 GPUs, in groups of 8.


def test_replanning_keeps_the_named_degree_and_the_batch(ask):
    answer = ask("compare", SPLIT, "--with=pipeline_parallel=8", "--replan")
    result = answer["options"][0]["result"]
    assert result["global_batch"] == answer["baseline"]["global_batch"] == 64
    assert "training.pipeline_parallel" not in answer["options"][0]["settings"]


FAULTS = {
    "pipeline-bubble": (
        f"{MEGATRON} --grad-accum 8 --tensor-parallel 8 --pipeline-parallel 8",
        "--num-layers-per-virtual-pipeline-stage",
    ),
    "tensor-across-nodes": (
        f"{MEGATRON} --grad-accum 64 --tensor-parallel 16 --pipeline-parallel 2",
        "--tensor-model-parallel-size",
    ),
    "tensor-over-pcie": (
        "--model llama-2-7b --gpu l40s --gpus 8 --framework torchtitan --strategy fsdp "
        "--tensor-parallel 8 --grad-accum 32",
        "parallelism.tensor_parallel_degree=1",
    ),
    "needless-model-parallelism": (
        f"--model llama-3-8b {H100} --strategy zero1 --tensor-parallel 8 --grad-accum 32",
        "--tensor-model-parallel-size",
    ),
    "unbalanced-stages": (
        f"{SPLIT} --set training.first_stage_layers=14 --set training.last_stage_layers=26",
        "pipeline-num-layers",
    ),
    "no-sequence-parallelism": (
        f"{SPLIT} --micro-batch 2 --checkpointing full",
        "--sequence-parallel",
    ),
    "full-recomputation": (
        "--model gpt-3-175b --machine dgx-a100 --nodes 8 --framework megatron --attention eager "
        "--tensor-parallel 8 --pipeline-parallel 8 --grad-accum 64 --checkpointing full "
        "--set training.sequence_parallel=true",
        "--recompute-granularity selective",
    ),
    "uncompiled-fp8": (
        "--model llama-3-8b --machine dgx-h100 --framework torchtitan --strategy fsdp "
        "--precision fp8 --seq-len 4096",
        "compile",
    ),
    "experts-across-nodes": (MIXTRAL, "--expert-"),
    "oversubscribed-fabric": (
        f"{MIXTRAL} --set cluster.network.oversubscription=4 --set cluster.network.scattered=true",
        "scattered=false",
    ),
    "slow-link": (f"{MIXTRAL} --set cluster.network.slow_link=0.25", "slow_link=null"),
    "bad-gpu": (f"{SPLIT} --set cluster.slow_gpu=0.7", "slow_gpu=null"),
    "out-of-memory": (f"{MEGATRON} --grad-accum 8 --tensor-parallel 2", "-model-parallel-size"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fix_is_in_the_frameworks_words_and_gains_what_it_says(ask, cause):
    job, words = FAULTS[cause]
    answer = ask("explain", job)
    found = {each["cause"]: each for each in reversed(answer["findings"])}
    assert words in " ".join(found[cause]["lines"])
    sets = [f"--set={key}={json.dumps(value)}" for key, value in found[cause]["changes"].items()]
    before, after = answer["result"], ask("simulate", job, *sets)
    assert after["fits_gpu"] and after["global_batch"] == before["global_batch"]
    assert found[cause]["speedup"] == pytest.approx(before["step_time_s"] / after["step_time_s"])


@pytest.mark.parametrize("framework", ["megatron", "torchtitan"])
def test_no_fix_needs_deepspeed_or_adapters(ask, framework):
    job = f"--model llama-2-13b --gpu a100-sxm-40gb --gpus 4 --framework {framework} --grad-accum 8"
    findings = ask("explain", job)["findings"]
    assert findings
    for changes in (each["changes"] for each in findings):
        assert changes.get("training.strategy") not in ("zero2", "zero3")
        assert "training.peft.method" not in changes


def test_each_stage_recomputes_its_share(ask):
    none, quarter, full = (
        ask("simulate", SPLIT, "--checkpointing", share)["step_time_s"]
        for share in ("none", 0.25, "full")
    )
    assert (quarter - none) / (full - none) == pytest.approx(0.25, abs=0.03)


def test_uneven_routing_is_suspected_with_the_imbalance_that_it_would_need(ask):
    job = MIXTRAL.replace("--tensor-parallel 2 --pipeline-parallel 2", "--pipeline-parallel 4")
    slow = ask("simulate", job, "--set=training.expert_imbalance=3")["step_time_s"]
    findings = ask("explain", job, f"--observed={slow}s")["findings"]
    [suspect] = [each for each in findings if each["cause"] == "expert-imbalance"]
    assert suspect["would_need"]["training.expert_imbalance"] == pytest.approx(3, rel=0.03)


def test_a_fast_run_of_full_sequences_is_not_put_down_to_short_texts(ask):
    half = ask("simulate", SPLIT)["step_time_s"] / 2
    causes = [each["cause"] for each in ask("explain", SPLIT, f"--observed={half}s")["findings"]]
    assert "other-job" in causes and "short-texts" not in causes


def test_overlap_wins_a_tie_under_megatron(ask):
    job = f"{MEGATRON} --tensor-parallel 8 --pipeline-parallel 4 --global-batch 2048"
    assert ask("plan", job)["plans"][0]["scenario"]["training"]["overlap_comm"]
