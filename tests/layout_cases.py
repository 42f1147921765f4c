"""Layouts whose emitted files are imported back in tests/cli/, and loaded in tests/frameworks/.

Each is a model, the nodes of 8 GPUs, and settings beyond those of USUAL.
"""

USUAL = {
    "seq_len": 2048,
    "micro_batch": 1,
    "grad_accum": 8,
    "checkpointing": "none",
    "optimizer": "adamw-fused",
    "tensor_parallel": 1,
    "pipeline_parallel": 1,
    "context_parallel": 1,
    "expert_parallel": 1,
    "virtual_stages": 1,
}

MEGATRON = {
    "replicas": "gpt2 1 strategy=ddp seq_len=1024 precision=fp16 overlap_comm=true"
    " bucket_size=20MB",
    "interleaved": "gpt3-175b 16 strategy=zero1 tensor_parallel=8 pipeline_parallel=8"
    " virtual_stages=3 sequence_parallel=true checkpointing=selective attention=cudnn"
    " precision=fp8",
    "light ends": "llama-3.1-405b 64 strategy=zero1 tensor_parallel=8 pipeline_parallel=16"
    " context_parallel=2 sequence_parallel=true overlap_comm=true grad_accum=16 checkpointing=full",
    "uneven chunks": "llama-3-8b 2 strategy=zero1 pipeline_parallel=4 virtual_stages=3"
    " attention=flash3 reduce_dtype=bf16 shard_group=2 fused_loss=true",
    "stated ends": "qwen2.5-7b 1 strategy=zero1 pipeline_parallel=4 first_stage_layers=7"
    " last_stage_layers=4",
    "ulysses": "mistral-7b-v0.1 1 strategy=zero1 context_parallel=4 context_method=ulysses"
    " seq_len=8192 checkpointing=0.25",
    "fsdp": "qwen3-8b 1 strategy=fsdp",
    "hsdp": "qwen3-8b 2 strategy=hsdp shard_group=8",
    "torch fsdp": "llama-3-8b 1 strategy=fsdp-grad-op fsdp_version=2",
    "offload": "llama-3-8b 1 strategy=zero1 offload.optimizer=cpu",
    "experts": "mixtral-8x7b 4 strategy=zero1 expert_parallel=8 tensor_parallel=2"
    " sequence_parallel=true expert_tensor_parallel=1 pipeline_parallel=2",
    "fine experts": "qwen3-30b-a3b 4 strategy=zero1 expert_parallel=16",
    "shared expert": "qwen1.5-moe-a2.7b 1 strategy=zero1 expert_parallel=4",
    "latent": "deepseek-v3 128 strategy=zero1 expert_parallel=64 pipeline_parallel=16 grad_accum=16"
    " first_stage_layers=4 last_stage_layers=1 checkpointing=full",
    "bert": "bert-large 1 strategy=ddp seq_len=512 tensor_parallel=2 sequence_parallel=false",
    "t5": "t5-base 1 strategy=ddp seq_len=512 target_len=128",
}

TORCHTITAN = {
    "fsdp": "llama-3.1-8b 1 strategy=fsdp checkpointing=selective sync_every_pass=true",
    "replicas": "qwen3-0.6b 1 strategy=ddp grad_accum=1 optimizer=adamw fused_loss=true"
    " bucket_size=25MiB",
    "hsdp": "llama-3.1-8b 4 strategy=hsdp shard_group=8 tensor_parallel=2 sync_every_pass=false"
    " overlap_tensor_comm=true reduce_dtype=bf16",
    "offload": "llama-3.1-8b 1 strategy=fsdp offload.params=cpu offload.optimizer=cpu grad_accum=1",
    "light ends": "llama-3.1-405b 64 strategy=fsdp tensor_parallel=8 pipeline_parallel=16"
    " grad_accum=16 checkpointing=full",
    "interleaved": "llama-3.1-70b 8 strategy=fsdp tensor_parallel=4 pipeline_parallel=4"
    " virtual_stages=5 micro_batch=2 checkpointing=full",
    "stated ends": "llama-3.1-8b 2 strategy=fsdp pipeline_parallel=4 first_stage_layers=10"
    " last_stage_layers=2 pipeline_schedule=gpipe checkpointing=full",
    "ring": "llama-3.1-8b 1 strategy=fsdp context_parallel=4 seq_len=16384 grad_accum=1",
    "ulysses": "qwen3-8b 1 strategy=fsdp-grad-op context_parallel=2 context_method=ulysses"
    " grad_accum=1 precision=pure-bf16",
    "experts": "qwen3-30b-a3b 4 strategy=fsdp expert_parallel=8 grad_accum=1",
    "latent": "deepseek-v3 128 strategy=fsdp expert_parallel=64 context_parallel=2 grad_accum=1"
    " checkpointing=full",
}


def settings_of(case):
    return USUAL | dict(pair.split("=") for pair in case.split()[2:])


def plan_flags(framework, case):
    """Flags that leave `plan` little to search, and make it use every GPU."""
    model, nodes = case.split()[:2]
    settings = settings_of(case)
    ranks = 8 * int(nodes)
    for degree in ("tensor", "pipeline", "context"):
        ranks //= int(settings[f"{degree}_parallel"])
    batch = ranks * int(settings["micro_batch"]) * int(settings["grad_accum"])
    flags = ["--model", model, "--machine", "dgx-h100", "--nodes", nodes, "--framework", framework]
    for key, value in settings.items():
        flags += ["--set", f"training.{key}={value}"]
    return [*flags, "--global-batch", batch]
