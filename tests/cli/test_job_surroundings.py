"""What a job's script says of the machine around it: Slurm's allotment, and the GPUs it may see."""

import pytest

TRAIN = "train.py --model_name_or_path gpt2 --per_device_train_batch_size 2 --block_size 512"


@pytest.fixture
def script(tmp_path):
    def write(*lines):
        path = tmp_path / "job.sh"
        path.write_text("\n".join(["#!/bin/bash", *lines, ""]))
        return path

    return write


@pytest.mark.parametrize(
    ("options", "ram", "cores"),
    [
        ("--mem=120G -c 8", "120GiB", 8),
        ("--mem 65536", "64GiB", None),
        ("--mem=1TB", "1024GiB", None),
        ("--mem=0", None, None),
        ("--mem-per-gpu=30g --cpus-per-gpu=6", "120GiB", 24),
        ("--mem-per-cpu=2G --ntasks=8 --cpus-per-task=4", "32GiB", 16),
    ],
)
def test_slurm_limits_a_node(stepsim, script, options, ram, cores):
    path = script(
        f"#SBATCH -N 2 --gres=gpu:4 {options}", f"torchrun --nnodes 2 --nproc_per_node 4 {TRAIN}"
    )
    cluster = stepsim.json("import", path)["scenario"]["cluster"]
    assert (cluster.get("ram"), cluster.get("cpu_cores")) == (ram, cores)


@pytest.mark.parametrize(("listed", "fails"), [("0", True), ("2,3", False)])
def test_more_ranks_than_visible_gpus_are_pointed_out(stepsim, script, listed, fails):
    path = script(f"CUDA_VISIBLE_DEVICES={listed} torchrun --nproc_per_node 2 {TRAIN}")
    assert any("job fails" in note for note in stepsim.json("import", path)["notes"]) == fails


def test_a_plan_stays_on_the_gpus_that_the_script_picks(stepsim, script):
    path = script("export CUDA_VISIBLE_DEVICES=6,4", f"torchrun --nproc_per_node 2 {TRAIN}")
    answer = stepsim.json("plan", path, "--gpu", "a100-sxm-80gb")
    assert sorted(plan["devices"] for plan in answer["plans"]) == [[6], [6, 4]]
    assert not any("CUDA" in key for key in answer["baseline"]["changes"])


def test_infiniband_that_is_only_assumed_is_no_finding(stepsim, script):
    path = script("export NCCL_IB_DISABLE=1", f"torchrun --nnodes 2 --nproc_per_node 4 {TRAIN}")

    def certainty(*flags):
        findings = stepsim.json("explain", path, "--gpu", "a100-sxm-80gb", *flags)["findings"]
        return next(each["certainty"] for each in findings if each["cause"] == "fast-path-off")

    assert (certainty(), certainty("--network", "infiniband")) == ("suspected", "shown")


@pytest.mark.parametrize(("unused", "in_pieces"), [("4.70 GiB", True), ("120.00 MiB", False)])
def test_memory_that_ran_out_in_pieces_is_told_apart(stepsim, tmp_path, unused, in_pieces):
    log = tmp_path / "train.log"
    log.write_text(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.16 GiB. 17.9 GiB is "
        f"allocated by PyTorch, and {unused} is reserved by PyTorch but unallocated.\n"
    )
    (finding,) = stepsim.json("explain", log)["findings"]
    assert ("expandable_segments" in finding["fix"]) == in_pieces
