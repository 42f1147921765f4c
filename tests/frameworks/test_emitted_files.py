"""Each emitted file is read by the code that will read it for the user."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

JOB = ["--model", "gpt2", "--gpu", "a100-sxm-80gb", "--gpus", 2, "--global-batch", 64]
OFFLOAD = ["--set", "training.offload.optimizer=cpu"]
FULL_OFFLOAD = [*OFFLOAD, "--set", "training.offload.params=cpu"]
ON_CPU = {"sync_module_states": False, "cpu_ram_efficient_loading": False}  # They need a GPU.
CASES = {
    "ddp": ["--strategy", "ddp", "--set", "training.bucket_size=100MiB"],
    "zero1": ["--strategy", "zero1", "--precision", "fp16"],
    "zero2": ["--strategy", "zero2", *OFFLOAD, "--set", "training.bucket_size=200MB"],
    "zero3": ["--strategy", "zero3", *FULL_OFFLOAD, "--lora", "--checkpointing", "full"],
    "hpz": ["--strategy", "zero3", "--nodes", 2, "--set", "training.shard_group=2"],
    "fsdp": ["--strategy", "fsdp", *FULL_OFFLOAD, "--set", "training.sync_every_pass=true"],
    "grad-op": ["--strategy", "fsdp-grad-op"],
    "fsdp1": ["--strategy", "fsdp-grad-op", "--set", "training.fsdp_version=1"],
    "hsdp": ["--strategy", "hsdp", "--nodes", 2],
}


@pytest.fixture(params=CASES)
def emitted(request, stepsim, tmp_path):
    """The best plan, and the folder of its files."""
    flags = [*JOB, "--micro-batch", 8, *CASES[request.param], "--emit", tmp_path]
    with mock.patch.dict(os.environ):  # The frameworks talk to each other through it.
        yield stepsim.json("plan", *flags)["plans"][0], tmp_path


def offloads(plan, what):
    return plan["scenario"]["training"]["offload"][what] == "cpu"


def check_deepspeed(path, plan):
    from deepspeed.runtime.config import DeepSpeedConfig

    training = plan["scenario"]["training"]
    with (
        mock.patch.dict(os.environ, WORLD_SIZE=str(plan["gpus"])),
        mock.patch.multiple(
            "deepspeed.comm", get_rank=lambda: 0, get_world_size=lambda: plan["gpus"]
        ),
    ):
        config = DeepSpeedConfig(str(path))  # It refuses unknown keys, and batches that disagree.
    zero = config.zero_config
    assert (config.world_size, config.train_batch_size) == (plan["gpus"], 64)
    assert f"zero{int(zero.stage)}" == training["strategy"]
    assert (zero.offload_optimizer is not None) == offloads(plan, "optimizer")
    assert (zero.offload_param is not None) == offloads(plan, "params")
    assert zero.zero_hpz_partition_size == training.get("shard_group", 1)
    assert config.float16_config.enabled == (training["precision"] == "fp16")
    assert config.bfloat16_config.enabled == (training["precision"] == "bf16")
    if training.get("bucket_size") == "200MB":
        assert zero.reduce_bucket_size == 1e8  # DeepSpeed counts elements, of two bytes here.


def check_fsdp(plugin, plan):
    training = plan["scenario"]["training"]
    assert plugin.fsdp_version == training["fsdp_version"]
    if plugin.fsdp_version == 1:
        assert (plugin.sharding_strategy or plugin.reshard_after_forward).name == "SHARD_GRAD_OP"
    else:
        assert plugin.reshard_after_forward == (training["strategy"] != "fsdp-grad-op")
        assert (type(plugin.cpu_offload).__name__ == "CPUOffloadPolicy") == offloads(plan, "params")


def test_accelerate_and_deepspeed_take_their_files(emitted):
    from accelerate.commands import launch
    from accelerate.utils import DeepSpeedPlugin, FullyShardedDataParallelPlugin

    plan, folder = emitted
    strategy = plan["scenario"]["training"]["strategy"]
    words = ["--config_file", str(folder / "accelerate.yaml"), "--main_process_ip", "127.0.0.1"]
    words += ["--main_process_port", "0", "train.py"]
    arguments, *_ = launch._validate_launch_command(
        launch.launch_command_parser().parse_args(words)
    )
    assert (arguments.num_processes, arguments.num_machines) == (plan["gpus"], plan["nodes"])
    assert (arguments.multi_gpu, arguments.use_deepspeed, arguments.use_fsdp) == (
        strategy == "ddp",
        strategy.startswith("zero"),
        "sdp" in strategy,
    )
    if arguments.use_deepspeed:
        check_deepspeed(arguments.deepspeed_config_file, plan)
        plugin = DeepSpeedPlugin(hf_ds_config=arguments.deepspeed_config_file)
        assert f"zero{plugin.zero_stage}" == strategy
    if arguments.use_fsdp:
        with mock.patch("accelerate.utils.launch.is_port_in_use", return_value=False):
            os.environ.update(launch.prepare_multi_gpu_env(arguments))
        check_fsdp(FullyShardedDataParallelPlugin(**ON_CPU), plan)
    if strategy == "hsdp":
        assert os.environ["PARALLELISM_CONFIG_DP_REPLICATE_SIZE"] == "2"
        assert os.environ["PARALLELISM_CONFIG_DP_SHARD_SIZE"] == "2"


def test_the_trainer_takes_the_flags_of_the_launch_script(emitted):
    from accelerate.utils import FullyShardedDataParallelPlugin
    from transformers import HfArgumentParser, TrainingArguments

    plan, folder = emitted
    training = plan["scenario"]["training"]
    script = (folder / "launch.sh").read_text()
    os.environ.update(re.findall(r"^export (FSDP_\w+)=(\w+)", script, re.MULTILINE))
    lines = script[: script.index(")\n", script.index("TRAINER_FLAGS=("))]
    call = ["bash", "-c", lines + ')\nprintf "%s\\0" "${TRAINER_FLAGS[@]}"', folder / "launch.sh"]
    words = subprocess.run(call, capture_output=True, text=True, check=True).stdout.split("\0")[:-1]

    parser = HfArgumentParser(TrainingArguments)
    stored = json.loads((folder / "trainer_args.json").read_text())
    # With no process group to join, nothing is started.
    with mock.patch("transformers.training_args.PartialState") as state:
        state.return_value.device.type = "cpu"
        state.return_value.num_processes = plan["gpus"]
        both = [
            parser.parse_args_into_dataclasses([*words, "--use_cpu"])[0],
            parser.parse_dict({**stored, "use_cpu": True})[0],
        ]
    for arguments in both:
        assert arguments.per_device_train_batch_size == 8
        assert arguments.gradient_accumulation_steps * 8 * plan["gpus"] == 64
        assert arguments.gradient_checkpointing == (training["checkpointing"] == "full")
        accumulation = arguments.accelerator_config.gradient_accumulation_kwargs or {}
        assert accumulation.get("sync_each_batch", False) == training.get("sync_every_pass", False)
        if training["strategy"] == "ddp":
            assert arguments.ddp_bucket_cap_mb == 100
        elif "sdp" in training["strategy"]:
            given = {**arguments.fsdp_plugin_args, **ON_CPU}
            check_fsdp(FullyShardedDataParallelPlugin(**given), plan)
        else:
            # The Trainer stops where DeepSpeed's file contradicts its own arguments.
            assert arguments.hf_deepspeed_config.mismatches == []


def test_llama_factory_keys_are_the_trainers_or_its_own(emitted):
    import yaml
    from transformers import TrainingArguments

    own = {"model_name_or_path", "stage", "finetuning_type", "lora_rank", "lora_target", "packing"}
    own |= {"cutoff_len", "flash_attn", "disable_gradient_checkpointing", "use_reentrant_gc"}
    plan, folder = emitted
    if plan["scenario"]["training"]["strategy"] == "hsdp":  # Only Accelerate's file has the mesh.
        assert not (folder / "llamafactory.yaml").exists()
        return
    keys = yaml.safe_load((folder / "llamafactory.yaml").read_text())
    assert set(keys) - own <= set(TrainingArguments.__dataclass_fields__)
    assert keys["gradient_accumulation_steps"] == plan["scenario"]["training"]["grad_accum"]


def test_the_ddp_plan_trains_on_two_processes(stepsim, tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    config = {"model_type": "gpt2", "n_layer": 1, "n_embd": 32, "n_head": 2, "vocab_size": 64}
    (model / "config.json").write_text(json.dumps({**config, "bos_token_id": 0, "eos_token_id": 0}))
    # So much work on the host for each sample that two GPUs beat one.
    job = ["--model", model, "--gpu", "rtx-3090", "--gpus", 2, "--set", "data.host_per_sample=1s"]
    job += ["--seq-len", 16, "--strategy", "ddp", "--global-batch", 8, "--grad-accum", 2]
    script = Path(__file__).with_name("train_tiny.py")
    stepsim.text("plan", *job, "--precision", "bf16-amp", "--script", script, "--emit", tmp_path)

    own = ["--output_dir", tmp_path, "--use_cpu", "--ddp_backend", "gloo", "--max_steps", "4"]
    own += ["--logging_steps", "1", "--learning_rate", "0.01", "--save_strategy", "no"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {
        **os.environ,
        "PATH": path,
        "PET_LOCAL_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    call = [tmp_path / "launch.sh", *own]
    done = subprocess.run(call, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]

    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert (first["wrapper"], first["ranks"]) == ("DistributedDataParallel", 2)
    assert first["batches"] == second["batches"] == [[2, 16]] * 8  # Four steps of two passes.
    assert first["weights"] == second["weights"]
    assert first["losses"][-1] < first["losses"][0]
