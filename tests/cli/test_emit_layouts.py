"""`plan --emit` for Megatron and torchtitan: what it writes imports back to the same plan."""

import pytest
from layout_cases import MEGATRON, TORCHTITAN, plan_flags

SIZES = ("parameters", "forward_flops_per_sample")


def emit(stepsim, folder, framework, case):
    answer = stepsim.json("plan", *plan_flags(framework, case), "--emit", folder)
    plan = answer["plans"][0]
    return plan, " ".join(answer["notes"] + plan["result"]["notes"])


def check_imports_back(stepsim, plan, *files):
    again = stepsim.json("simulate", *files, "--machine", "dgx-h100")
    result = plan["result"]
    assert again["global_batch"] == result["global_batch"]
    assert [again["model"][key] for key in SIZES] == [result["model"][key] for key in SIZES]
    assert again["step_time_s"] == pytest.approx(result["step_time_s"], rel=1e-6)
    assert again["memory"]["allocated_bytes"] == pytest.approx(result["memory"]["allocated_bytes"])


@pytest.mark.parametrize("name", MEGATRON)
def test_megatron_imports_back(stepsim, tmp_path, name):
    plan, notes = emit(stepsim, tmp_path, "megatron", MEGATRON[name])
    assert "Megatron" not in notes
    check_imports_back(stepsim, plan, tmp_path / "launch.sh")


@pytest.mark.parametrize("name", TORCHTITAN)
def test_torchtitan_imports_back(stepsim, tmp_path, name):
    plan, notes = emit(stepsim, tmp_path, "torchtitan", TORCHTITAN[name])
    assert "the files" not in notes and "refuse" not in notes
    check_imports_back(stepsim, plan, tmp_path / "launch.sh")
    if "# 0.2 " not in (tmp_path / "job.toml").read_text():
        check_imports_back(stepsim, plan, tmp_path / "job.toml")


@pytest.mark.parametrize(
    ("framework", "case", "said"),
    [
        ("megatron", "gpt2 1 strategy=zero3", "with strategy: zero3, so the files have fsdp"),
        ("megatron", "gpt2 1 pipeline_parallel=2 pipeline_schedule=gpipe", "schedule: gpipe"),
        ("megatron", "llama-3-8b 1 peft.rank=16", "no setting for peft.rank: 16"),
        ("megatron", "gpt2 1 compile=true", "no setting for compile: true"),
        ("megatron", "gemma-2b 1", "cannot build this gemma model exactly"),
        ("megatron", "resnet-50 1", 'no flags for a model of type "resnet"'),
        ("megatron", "mixtral-8x7b 8 tensor_parallel=4 expert_parallel=8 sequence_parallel=false",
         "refuse experts with tensor_parallel"),
        ("torchtitan", "gpt2 1", "no model of this shape"),
        ("torchtitan", "qwen3-0.6b 1 pipeline_parallel=2", "a pipeline for a model with tied"),
        ("torchtitan", "llama-3-8b 1 precision=fp8", "with precision: fp8, so the files have bf16"),
        ("torchtitan", "llama-3-8b 1 strategy=zero1", "so the files have fsdp-grad-op"),
    ],
)  # fmt: skip
def test_what_a_framework_lacks_is_said(stepsim, tmp_path, framework, case, said):
    assert said in emit(stepsim, tmp_path, framework, case)[1]


def test_stages_that_only_a_layout_can_say(stepsim, tmp_path):
    # 32 layers in 4 stages of 3 chunks: 8 a stage, as 2+3+3 on the first and 3+3+2 on the others.
    emit(stepsim, tmp_path, "megatron", MEGATRON["uneven chunks"])
    assert "layout 'Ett|(t*3|)*8,(tt|)*2,ttL'" in (tmp_path / "launch.sh").read_text()
