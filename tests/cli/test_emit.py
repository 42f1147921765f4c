"""`stepsim plan --emit`. tests/frameworks/ loads the same files with the real frameworks."""

import json
import os
import subprocess

JOB = ["--model", "gpt2", "--gpu", "a100-sxm-80gb", "--gpus", 2, "--global-batch", 64]


def launched(folder, tmp_path, **environment):
    """The GPUs and the arguments that launch.sh gives to torchrun."""
    fake = tmp_path / "torchrun"
    fake.write_text('#!/bin/sh\nprintf "%s\\0" "$CUDA_VISIBLE_DEVICES" "$@"\n')
    fake.chmod(0o755)
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    call = [folder / "launch.sh", "--output_dir", "out"]
    done = subprocess.run(call, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split("\0")[:-1]


def after(words, flag):
    return words[words.index(flag) + 1]


def test_the_files_agree_with_the_plan(stepsim, tmp_path):
    folder = tmp_path / "new" / "folder"
    answer = stepsim.json("plan", *JOB, "--strategy", "zero2", "--emit", folder)
    training = answer["plans"][0]["scenario"]["training"]
    assert sorted(answer["written"]) == sorted(map(str, folder.iterdir()))

    words = launched(folder, tmp_path)
    assert (words[0], after(words, "--nproc_per_node"), words[-1]) == ("0,1", "2", "out")
    assert int(after(words, "--per_device_train_batch_size")) == training["micro_batch"]
    with open(after(words, "--deepspeed")) as file:
        config = json.load(file)
    assert (config["zero_optimization"]["stage"], config["train_batch_size"]) == (2, 64)
    assert config["gradient_accumulation_steps"] == training["grad_accum"]
    assert stepsim.json("simulate", folder / "scenario.json") == answer["plans"][0]["result"]


def test_several_nodes_get_a_batch_script(stepsim, tmp_path):
    folder = tmp_path / "plan"
    stepsim.text("plan", *JOB, "--nodes", 2, "--strategy", "ddp", "--emit", folder)
    assert "#SBATCH --nodes=2\n" in (folder / "launch.sbatch").read_text()
    words = launched(folder, tmp_path, SLURM_NODEID="1", MASTER_ADDR="first")
    given = [after(words, flag) for flag in ("--nnodes", "--node_rank", "--master_addr")]
    assert given == ["2", "1", "first"]


def test_nothing_is_written_where_one_file_is_in_the_way(stepsim, tmp_path):
    (tmp_path / "scenario.json").write_text("mine")
    assert "--force" in stepsim.refusal("plan", *JOB, "--emit", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("scenario.json", "mine")
    ]
    stepsim.text("plan", *JOB, "--emit", tmp_path, "--force")
    assert json.loads((tmp_path / "scenario.json").read_text())["model"] == "gpt2"


def test_nothing_is_written_without_a_plan(stepsim, tmp_path):
    answer = stepsim.json("plan", *JOB, "--micro-batch", 5, "--emit", tmp_path / "plan")
    assert (answer["written"], list(tmp_path.iterdir())) == ([], [])


def test_odd_names_stay_text(stepsim, tmp_path):
    odd = 'it\'s $HOME; `x` "y" #z'
    model = tmp_path / odd
    model.mkdir()
    (model / "config.json").write_text('{"model_type": "gpt2", "n_layer": 2}')
    folder = tmp_path / f"{odd} plan"
    flags = ["--model", model, "--strategy", "zero2", "--script", f"{odd}.py", "--emit", folder]
    stepsim.text("plan", *JOB, *flags)
    words = launched(folder, tmp_path)
    assert f"{odd}.py" in words
    assert after(words, "--model_name_or_path") == str(model)
    assert after(words, "--deepspeed") == str(folder / "ds_config.json")
    assert (
        f"model_name_or_path: {json.dumps(str(model))}\n"
        in (folder / "llamafactory.yaml").read_text()
    )
