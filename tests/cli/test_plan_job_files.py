"""`stepsim plan` from a job's own files, and `import` of what it writes."""

import difflib
import re

import pytest

OWN = """\
### model
model_name_or_path: meta-llama/Llama-2-7b-hf

### method
stage: sft
do_train: true
finetuning_type: lora
lora_rank: 8
lora_target: all

### dataset
cutoff_len: 512
packing: true

### train
per_device_train_batch_size: 1  # to be safe
gradient_accumulation_steps: 16
learning_rate: 1.0e-4
bf16: true
"""
MACHINE = ["--gpu", "a100-sxm-80gb", "--gpus", 2]
JOB = ["--model", "llama-2-7b", *MACHINE, "--seq-len", 512, "--global-batch", 32]


@pytest.fixture
def own(tmp_path):
    path = tmp_path / "train.yaml"
    path.write_text(OWN)
    return path


def test_own_settings_are_a_baseline(stepsim, own):
    answer = stepsim.json("plan", own, *MACHINE)
    best, baseline = answer["plans"][0], answer["baseline"]
    assert best["result"]["global_batch"] == 32
    assert best["scenario"]["training"]["micro_batch"] > 1
    assert baseline["speedup"] == pytest.approx(best["samples_per_s"] / baseline["samples_per_s"])
    assert baseline["speedup"] > 1.2
    assert any("per_device_train_batch_size: 1" in line["before"] for line in baseline["lines"])


def test_keep_and_flags_pin_a_setting(stepsim, own):
    flags = ["--keep", "micro_batch", "--strategy", "zero2"]
    training = stepsim.json("plan", own, *MACHINE, *flags)["plans"][0]["scenario"]["training"]
    assert (training["micro_batch"], training["strategy"]) == (1, "zero2")


def test_emit_gives_the_file_back_with_the_better_lines(stepsim, own, tmp_path):
    folder = tmp_path / "better"
    best = stepsim.json("plan", own, *MACHINE, "--keep", "strategy", "--emit", folder)["plans"][0]
    lines = difflib.ndiff(OWN.splitlines(), (folder / "train.yaml").read_text().splitlines())
    changed = {line[2:].split(":")[0] for line in lines if line[0] in "+-"}
    assert {"per_device_train_batch_size", "gradient_accumulation_steps"} <= changed
    assert all("batch" in key or "gradient" in key for key in changed)
    assert own.read_text() == OWN

    again = stepsim.json("plan", folder / "train.yaml", *MACHINE, "--keep", "strategy")
    assert again["baseline"]["step_time_s"] == pytest.approx(best["step_time_s"])
    assert again["baseline"]["changes"] == {}


@pytest.mark.parametrize("file", ["launch.sh", "llamafactory.yaml"])
@pytest.mark.parametrize(
    "flags",
    [
        "--strategy single --lora --quantization nf4",
        "--strategy ddp --lora 16 --set training.bucket_size=100MiB",
        "--strategy zero1 --lora",
        "--strategy zero2 --set training.offload.optimizer=cpu",
        "--strategy zero3 --checkpointing full",
        "--strategy zero3 --set training.offload.optimizer=cpu --set training.offload.params=cpu",
        "--strategy fsdp --micro-batch 2 --set training.sync_every_pass=true",
        "--strategy fsdp-grad-op --lora",
        "--strategy hsdp --lora --nodes 2",
    ],
)
def test_emitted_files_import_to_the_same_plan(stepsim, tmp_path, flags, file):
    best = stepsim.json("plan", *JOB, *flags.split(), "--emit", tmp_path)["plans"][0]
    if "hsdp" in flags and file != "launch.sh":
        file = "launch.sbatch"
    machine = ["--gpu", "a100-sxm-80gb"]
    if file == "llamafactory.yaml":
        machine += ["--gpus", best["gpus"]]
        # Like the GPUs, the threads are in the command that the file's comment gives.
        for threads in re.findall(r"OMP_NUM_THREADS=(\d+)", (tmp_path / file).read_text()):
            machine += ["--set", f"training.cpu_threads={threads}"]
    again = stepsim.json("simulate", tmp_path / file, *machine)
    assert again["global_batch"] == 32
    assert again["step_time_s"] == pytest.approx(best["step_time_s"], rel=0.02)
    assert again["memory"]["needed_bytes"] == pytest.approx(
        best["result"]["memory"]["needed_bytes"], rel=0.01
    )
