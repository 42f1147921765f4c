"""Records the collectives that PyTorch itself calls in one optimizer step, in collectives.json.

Needs torch and transformers, but no GPU: the ranks are gloo processes on the loopback interface.
Each case is a scenario's `training`, so tests/test_strategy_oracle.py can simulate the same job.
"""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import transformers
from torch.distributed import fsdp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import LlamaConfig, LlamaForCausalLM

RECORD = Path(__file__).with_name("collectives.json")
MODEL = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 176,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 512,
}
SEQ_LEN = 16
# The dispatcher's name of a collective: its kind, and which argument is the whole buffer.
COLLECTIVES = {
    "allreduce_": ("all_reduce", 0),
    "broadcast_": ("broadcast", 0),
    "allgather_": ("all_gather", 0),
    "_allgather_base_": ("all_gather", 0),
    "_reduce_scatter_base_": ("reduce_scatter", 1),
}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def cases():
    """The name, ranks and `training` of each case. `pytorch` is FSDP 1, and `torchtitan` FSDP 2."""
    variants = {
        "one pass": {},
        "sync in each pass": {"grad_accum": 3, "sync_every_pass": True},
        "sync in the last pass": {"grad_accum": 3, "sync_every_pass": False},
    }
    sharded_variants = variants | {
        "checkpointing": {"checkpointing": "full"},
        "bf16": {"precision": "bf16", "reduce_dtype": "bf16"},
        "bf16 reduced in fp32": {"precision": "bf16", "reduce_dtype": "fp32"},
    }
    plans = [("pytorch", "ddp", variants)] + [
        (framework, strategy, sharded_variants)
        for framework in ("pytorch", "torchtitan")
        for strategy in ("fsdp", "fsdp-grad-op", "hsdp")
    ]
    for framework, strategy, choices in plans:
        for name, variant in choices.items():
            training = {"framework": framework, "strategy": strategy, "precision": "fp32"} | variant
            if strategy == "hsdp":
                training["shard_group"] = 2
            yield f"{framework} {strategy}, {name}", 4 if strategy == "hsdp" else 2, training


class Recorder(TorchDispatchMode):
    """Sees the calls of DDP's C++ reducer too, which patching torch.distributed would miss."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "c10d":
            kind, position = COLLECTIVES[function.overloadpacket.__name__]
            tensors = tree_leaves(args[position])
            group = next(arg for arg in args if isinstance(arg, torch.ScriptObject))
            ranks = dist.ProcessGroup.unbox(group).size()
            self.calls.append([kind, ranks, sum(tensor.nbytes for tensor in tensors)])
        return function(*args, **(kwargs or {}))


def wrap(model, training, mesh):
    """The model under its strategy, and a context in which gradients are not reduced."""
    strategy = training["strategy"]
    if strategy == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
        return model, model.no_sync

    types = {}
    if training["precision"] == "bf16":
        types = {"param_dtype": torch.bfloat16, "reduce_dtype": DTYPES[training["reduce_dtype"]]}
    if training["framework"] == "pytorch":
        sharding = {"fsdp": "FULL_SHARD", "fsdp-grad-op": "SHARD_GRAD_OP", "hsdp": "HYBRID_SHARD"}
        model = fsdp.FullyShardedDataParallel(
            model,
            sharding_strategy=fsdp.ShardingStrategy[sharding[strategy]],
            auto_wrap_policy=ModuleWrapPolicy({type(model.model.layers[0])}),
            mixed_precision=fsdp.MixedPrecision(**types),
            device_id=torch.device("cpu"),
            device_mesh=mesh,
        )
        return model, model.no_sync

    options = {"mesh": mesh, "mp_policy": fsdp.MixedPrecisionPolicy(**types)}
    for block in model.model.layers:
        fsdp.fully_shard(block, reshard_after_forward=strategy != "fsdp-grad-op", **options)
    fsdp.fully_shard(model, **options)

    @contextlib.contextmanager
    def no_sync():
        model.set_requires_gradient_sync(False)
        yield
        model.set_requires_gradient_sync(True)

    return model, no_sync


def steady_step(training, tied, mesh):
    """The calls of the third step: DDP sorts its buckets anew in the second."""
    model = LlamaForCausalLM(LlamaConfig(**MODEL, tie_word_embeddings=tied, use_cache=False))
    if training.get("checkpointing") == "full":
        model.gradient_checkpointing_enable({"use_reentrant": False})
    model, no_sync = wrap(model.train(), training, mesh)
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(MODEL["vocab_size"], (1, SEQ_LEN))
    recorder = Recorder()
    for context in (contextlib.nullcontext(), contextlib.nullcontext(), recorder):
        with context:
            for passes_left in reversed(range(training.get("grad_accum", 1))):
                skips = passes_left > 0 and not training["sync_every_pass"]
                with no_sync() if skips else contextlib.nullcontext():
                    model(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return recorder.calls


def run_rank(rank, ranks, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store{ranks}", rank=rank, world_size=ranks)
    if ranks == 2:
        mesh = init_device_mesh("cpu", (2,))
    else:
        mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
    records = [
        {
            "name": f"{name}, {'tied' if tied else 'untied'}",
            "ranks": ranks,
            "tied": tied,
            "training": training,
            "calls": steady_step(training, tied, mesh),
        }
        for name, needed, training in cases()
        if needed == ranks
        for tied in (False, True)
    ]
    if rank == 0:
        Path(folder, f"{ranks}.json").write_text(json.dumps(records))
    dist.destroy_process_group()


def main():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    records = []
    with tempfile.TemporaryDirectory() as folder:
        for ranks in (2, 4):
            torch.multiprocessing.start_processes(
                run_rank, (ranks, folder), ranks, start_method="fork"
            )
            records += json.loads(Path(folder, f"{ranks}.json").read_text())
    head = {
        "torch": torch.__version__,
        "transformers": transformers.__version__,
        "call": ["collective", "ranks of its group", "bytes of the whole buffer"],
        "model": MODEL,
        "seq_len": SEQ_LEN,
    }
    # One case a line, so that a change in PyTorch shows as a short diff.
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    lines.append('"cases": [\n' + ",\n".join(map(json.dumps, records)) + "\n]")
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
