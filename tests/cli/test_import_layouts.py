"""Megatron's and torchtitan's own files: reading them, and giving them back with a better plan."""

import json
import shutil
from pathlib import Path

import pytest

JOBS = Path(__file__).resolve().parents[1] / "jobs"
GPT = "torchrun --nproc_per_node 8 pretrain_gpt.py --hidden-size 1024 --num-attention-heads 16"
TOML = '[model]\nname = "llama3"\nflavor = "8B"\n'
RECIPE = "from torchtitan_recipes.models.llama3 import llama3_8b\ndef job():\n"


def found(stepsim, folder, name, text, *flags):
    """The imported keys of `training` and `model`, and the whole answer."""
    (folder / name).write_bytes(text.encode())
    answer = stepsim.json("import", folder / name, *flags)
    scenario = answer["scenario"]
    model = scenario.get("model")
    keys = scenario.get("cluster", {}) | scenario["training"]
    return keys | (model if isinstance(model, dict) else {}), answer


def check(keys, expected):
    wanted = dict(pair.split("=") for pair in expected.split())
    assert {key: json.dumps(keys.get(key)).strip('"') for key in wanted} == wanted


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        # Overlap of the gradients does not bring that of tensor parallelism.
        ("--tensor-model-parallel-size 2 --sequence-parallel --overlap-grad-reduce",
         "overlap_comm=true overlap_tensor_comm=false"),
        # 30 layers, the embedding and the loss make 8 chunks of 4: stages of 7, 8, 8 and 7 layers,
        # which is how they are dealt out anyway.
        ("--pipeline-model-parallel-size 4 --num-layers-per-virtual-pipeline-stage 4"
         " --account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split",
         "virtual_stages=2 first_stage_layers=null"),
        ("--pipeline-model-parallel-size 4 --pipeline-model-parallel-layout 'Et*9|(t*8|)*2,t*5L'",
         "first_stage_layers=9 last_stage_layers=5 virtual_stages=null"),
        ("--use-distributed-optimizer --num-distributed-optimizer-instances 4",
         "strategy=zero1 shard_group=2"),
        ("--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads --bf16",
         "strategy=fsdp-grad-op reduce_dtype=fp32"),
        ("--bf16 --overlap-grad-reduce --ddp-bucket-size 1000000", "bucket_size=4000000B"),
        # 2/3 of four times the width, rounded down to 64: 2730.7 to 2688.
        ("--swiglu --add-qkv-bias",
         "model_type=qwen2 intermediate_size=2688 attention_dropout=0.1"),
        ("--swiglu --num-experts 8 --multi-latent-attention --moe-layer-freq '([0]+[1]*9)*3'",
         "model_type=deepseek_v3 first_k_dense_replace=3 kv_lora_rank=32 num_experts_per_tok=2"),
    ],
)  # fmt: skip
def test_megatron_flags(stepsim, tmp_path, flags, expected):
    script = f"{GPT} --num-layers 30 --micro-batch-size 1 {flags}\n"
    check(found(stepsim, tmp_path, "t.sh", script)[0], expected)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        # Its defaults: a batch of 8, and every second layer recomputed.
        ("", "micro_batch=8 grad_accum=1 seq_len=2048 checkpointing=0.5 strategy=fsdp"),
        ("[parallelism]\ndata_parallel_replicate_degree = 4\ndata_parallel_shard_degree = 4",
         "strategy=hsdp shard_group=4 gpus_per_node=8 nodes=2"),
        ("[parallelism]\ndata_parallel_replicate_degree = 2\ndata_parallel_shard_degree = 1",
         "strategy=ddp precision=bf16-amp gpus_per_node=2"),
        # 32 layers and two ends are dealt as 9, 9, 8, 8, of which the ends take one each.
        ("[parallelism]\npipeline_parallel_degree = 4\npipeline_parallel_microbatch_size = 2",
         "micro_batch=2 grad_accum=4 first_stage_layers=8 last_stage_layers=7"),
        ('[parallelism]\npipeline_parallel_degree = 2\n'
         'pipeline_parallel_schedule = "Interleaved1F1B"',
         "virtual_stages=2"),
        ('converters = ["float8"]\n[training]\nbatch_size = 2\ntensor_parallel_degree = 4\n'
         "compile = true\n[experimental]\ncontext_parallel_degree = 2",
         "precision=fp8 micro_batch=2 tensor_parallel=4 context_parallel=2 compile=true"),
    ],
)  # fmt: skip
def test_torchtitan_toml(stepsim, tmp_path, lines, expected):
    check(found(stepsim, tmp_path, "job.toml", TOML + lines)[0], expected)


def test_a_toml_file_as_windows_saves_it(stepsim, tmp_path):
    text = (JOBS / "torchtitan/job.toml").read_text(encoding="utf-8")
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert found(stepsim, tmp_path, "job.toml", saved) == found(stepsim, tmp_path, "job.toml", text)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("NGPU=4 CONFIG_FILE=job.toml bash run_train.sh --parallelism.tensor-parallel-degree=2",
         "gpus_per_node=4 tensor_parallel=2 grad_accum=32"),
        ("CONFIG_FILE=job.toml ./run_train.sh --compile.no-enable",
         "gpus_per_node=8 compile=false"),
        ("torchrun --nproc_per_node 8 -m torchtitan.train --module llama3 --config llama3_8b"
         " --training.seq_len 4096 activation-checkpoint:full",
         "seq_len=4096 micro_batch=1 checkpointing=full"),
        ("MODULE=torchtitan_recipes.models.llama3 CONFIG=llama3_70b ./run_train.sh",
         "seq_len=131072 micro_batch=8 tensor_parallel=8 checkpointing=full"),
        ("NGPU=16 MODULE=recipes CONFIG=split_in_stages ./run_train.sh",
         "seq_len=4096 micro_batch=2 grad_accum=4 tensor_parallel=8 pipeline_parallel=2"),
    ],
)  # fmt: skip
def test_torchtitan_commands(stepsim, tmp_path, command, expected):
    shutil.copytree(JOBS / "torchtitan", tmp_path, dirs_exist_ok=True)
    check(found(stepsim, tmp_path, "t.sh", command)[0], expected)


@pytest.mark.parametrize(
    "statement",
    [
        "config.parallelism.tensor_parallel_degree = int(os.environ['TP'])",
        "config.parallelism.tensor_parallel_degree = 2 if large else 4",
        "if large:\n        config.parallelism.tensor_parallel_degree = 2",
        "config.parallelism.tensor_parallel_degree *= 2",
    ],
)
def test_what_only_running_a_recipe_would_tell_is_missing(stepsim, tmp_path, statement):
    recipe = f"{RECIPE}    config = llama3_8b()\n    {statement}\n    return config\n"
    answer = found(stepsim, tmp_path, "r.py", recipe)[1]
    assert answer["supply"]["training.tensor_parallel"]["required"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("job.toml", TOML + "seq_len 8192", "job.toml:4: not valid TOML"),
        ("job.toml", '[project]\nname = "x"', "not a config of torchtitan's"),
        ("job.toml", TOML + "a." * 100 + "a = 1", "64"),
        ("job.toml", TOML + "a = " + "[" * 100 + "]" * 100, "64"),
        ("r.py", RECIPE + "    return " + "(" * 100 + ")" * 100, "64 levels"),
        ("r.py", RECIPE + "    return llama3_8b(", "never closed"),
        ("t.sh", "CONFIG_FILE=gone.toml ./run_train.sh", 'the config "gone.toml" was not found'),
        ("t.sh", "MODULE=gone CONFIG=job ./run_train.sh", 'the config "gone.py" was not found'),
    ],
)
def test_refusals(stepsim, tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    assert said in stepsim.refusal("import", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "nodes", "settings"),
    [
        ("megatron/pretrain.sh", 1, ""),
        ("megatron/pretrain.sh", 1, "tensor_parallel=1 pipeline_parallel=2 virtual_stages=2"),
        ("megatron/pretrain.sh", 1, "strategy=fsdp checkpointing=selective"),
        ("megatron/llama.sbatch", 4, ""),
        ("megatron/llama.sbatch", 4, "tensor_parallel=2 pipeline_parallel=1 context_parallel=2"),
        ("megatron/llama.sbatch", 4, "pipeline_parallel=4 virtual_stages=3 strategy=ddp"),
        ("torchtitan/job.toml", 2, ""),
        ("torchtitan/job.toml", 2, "tensor_parallel=2 pipeline_parallel=2 virtual_stages=4"),
        ("torchtitan/job.toml", 2, "tensor_parallel=1 strategy=hsdp checkpointing=selective"),
        ("torchtitan/run.sh", 1, "tensor_parallel=1"),
        ("torchtitan/recipes.py", 8, ""),
        ("torchtitan/recipes.py", 8, "pipeline_parallel=4 checkpointing=selective"),
    ],
)
def test_own_files_come_back_as_the_plan(stepsim, tmp_path, name, nodes, settings):
    machine = ["--machine", "dgx-h100"]
    counted = ["--nodes", nodes] if name.endswith((".toml", ".py")) else []
    flags = [word for pair in settings.split() for word in ("--set", f"training.{pair}")]
    answer = stepsim.json("plan", JOBS / name, *machine, *counted, *flags, "--emit", tmp_path)
    assert answer["baseline"]["unwritten"] in ({}, [])
    plan = answer["plans"][0]
    counted = ["--nodes", plan["nodes"], "--gpus", plan["gpus"] // plan["nodes"]] if counted else []
    again = stepsim.json("simulate", tmp_path / Path(name).name, *machine, *counted)
    assert again["global_batch"] == plan["result"]["global_batch"]
    assert again["step_time_s"] == pytest.approx(plan["result"]["step_time_s"], rel=1e-6)


def test_only_the_better_lines_of_a_toml_file_change(stepsim, tmp_path):
    own = JOBS / "torchtitan/job.toml"
    kept = "strategy,micro_batch,grad_accum,tensor_parallel,pipeline_parallel,context_parallel"
    flags = ["--machine", "dgx-h100", "--keep", kept, "--emit", tmp_path]
    assert f"--job.config_file {tmp_path}/job.toml" in " ".join(
        stepsim.text("plan", own, *flags).split()
    )
    assert (tmp_path / "job.toml").read_bytes() == own.read_bytes().replace(
        b'mode = "full"', b'mode = "none"'
    )


@pytest.mark.parametrize(
    "prompt", ["$ ", "!", "(base) me@box:~/x$ ", "root@box:/w# ", "[me@login1 x]$ ", "(venv) $ "]
)
def test_a_command_as_it_is_pasted(stepsim, tmp_path, prompt):
    command = "OMP_NUM_THREADS=4 torchrun --nproc_per_node=2 train.py --model_name_or_path gpt2\n"
    check(found(stepsim, tmp_path, "t.sh", prompt + command)[0], "gpus_per_node=2 cpu_threads=4")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("t.sh", f"{GPT} --num-layers 30 --micro-batch-size 1 --pipeline-model-parallel-size 4",
         "Megatron will refuse stages that do not divide the layers"),
        ("t.sh", f"{GPT} --num-layers 4 --micro-batch-size 1 --tensor-model-paralel-size 4",
         "did you mean tensor_model_parallel_size?"),
        ("t.toml", f"{TOML}[parallelism]\ndata_parallel_replicate_degree = 3\n",
         "does not divide the 8 data-parallel ranks"),
        ("t.toml", f"{TOML}[parallelism]\ndata_parallel_shard_degree = 4\n",
         "the degrees multiply to 4 GPUs"),
        ("t.toml", f"{TOML}[parallelism]\npipeline_parallel_degree = 2\n"
         "pipeline_parallel_microbatch_size = 3\n", "does not divide the local batch of 8"),
    ],
)  # fmt: skip
def test_what_the_framework_would_refuse_stands_beside_the_verdict(
    stepsim, tmp_path, name, text, said
):
    (tmp_path / name).write_text(text)
    answer = stepsim.json("simulate", tmp_path / name, "--gpu", "h100", "--gpus", 8, "--nodes", 1)
    assert said in json.dumps(answer["unmodelled"])
    answer = stepsim.json("explain", tmp_path / name, "--gpu", "h100", "--gpus", 8, "--nodes", 1)
    refusals = [each for each in answer["findings"] if each["cause"] == "will-not-start"]
    assert (said in json.dumps(refusals)) == ("did you mean" not in said)


def test_a_chunk_that_does_not_divide_a_stage_is_refused_by_its_flag(stepsim, tmp_path):
    flags = "--pipeline-model-parallel-size 4 --num-layers-per-virtual-pipeline-stage 3"
    (tmp_path / "t.sh").write_text(f"{GPT} --num-layers 80 --micro-batch-size 1 {flags}")
    said = "num_layers_per_virtual_pipeline_stage: 3 does not divide the 20 layers of a stage"
    assert said in " ".join(stepsim.refusal("import", tmp_path / "t.sh").split())
