"""Trains a grid of models for a few steps each, on one GPU."""

import gc
import statistics
import time
from collections.abc import Iterator
from typing import Any

import torch

from gpu_check.models import Config, LanguageModel

Json = dict[str, Any]


def gpt2(layers: int, size: int, heads: int, vocabulary: int = 50257) -> Config:
    shape = {"n_layer": layers, "n_embd": size, "n_head": heads, "n_positions": 1024}
    dropout = {"attn_pdrop": 0.1, "embd_pdrop": 0.1, "resid_pdrop": 0.1}
    rest = {"vocab_size": vocabulary, "tie_word_embeddings": True}
    return {"model_type": "gpt2", **shape, **dropout, **rest}


def llama(
    layers: int, size: int, inner: int, heads: tuple[int, int], vocabulary: int, tied: bool
) -> Config:
    return {
        "model_type": "llama",
        "num_hidden_layers": layers,
        "hidden_size": size,
        "intermediate_size": inner,
        "num_attention_heads": heads[0],
        "num_key_value_heads": heads[1],
        "vocab_size": vocabulary,
        "tie_word_embeddings": tied,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
    }


MODELS = {
    "gpt2": gpt2(12, 768, 12),
    "smollm-135m": llama(30, 576, 1536, (9, 3), 49152, tied=True),
    "gpt2-medium": gpt2(24, 1024, 16),
    "tinyllama-1.1b": llama(22, 2048, 5632, (32, 4), 32000, tied=False),
}
TINY_MODELS = {
    "tiny-gpt2": gpt2(2, 32, 2, 128),
    "tiny-llama": llama(2, 32, 64, (4, 2), 128, tied=False),
}


def grid(has_bf16: bool, seq_len: int) -> Iterator[tuple[str, Json]]:
    """A usual run, and then one change at a time."""
    usual = {
        "framework": "pytorch",
        "strategy": "single",
        "micro_batch": 4,
        "seq_len": seq_len,
        "precision": "bf16-amp" if has_bf16 else "fp16-amp",
        "attention": "sdpa",
        "checkpointing": "none",
        "optimizer": "adamw",
    }
    yield "usual", usual
    changes: list[tuple[str, object]] = [
        ("micro_batch", 1),
        ("checkpointing", "full"),
        ("precision", "fp32"),
        ("attention", "eager"),
        ("optimizer", "adamw-fused"),
        ("micro_batch", 16),
        *([("precision", "pure-bf16"), ("precision", "tf32")] if has_bf16 else []),
    ]
    for key, value in changes:
        yield f"{key}-{value}", {**usual, key: value}


def step_times(config: Config, training: Json, device: str, seconds: float) -> list[float]:
    """Of the steps after three that warm up."""
    precision = training["precision"]
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    with torch.device(device):
        model = LanguageModel(config, training["attention"], training["checkpointing"] == "full")
        tokens = torch.randint(config["vocab_size"], (training["micro_batch"], training["seq_len"]))
    if precision == "pure-bf16":
        model.bfloat16()
    fused = training["optimizer"] == "adamw-fused"
    # Left alone it takes the foreach kernels; fused=False would take the slow loop.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=fused or None)
    half = torch.float16 if precision == "fp16-amp" else torch.bfloat16
    # A small scale, since a step that overflows skips the optimizer.
    scaler = torch.amp.GradScaler(device, init_scale=128, enabled=precision == "fp16-amp")
    if device == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()

    times: list[float] = []
    while len(times) < 6 or (sum(times[3:]) < seconds and len(times) < 50):
        start = time.perf_counter()
        with torch.autocast(device, half, enabled=precision.endswith("-amp")):
            logits, loss = model(tokens)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        if not loss.isfinite().item():  # This waits for the GPU, as logging the loss would.
            raise ArithmeticError("the loss is not finite")
        del logits, loss
        times.append(time.perf_counter() - start)
    return times[3:]


def measure(config: Config, training: Json, device: str, seconds: float) -> Json:
    """The `measured` of one run."""
    gc.collect()
    try:
        times = step_times(config, training, device, seconds)
    except torch.cuda.OutOfMemoryError:
        return {"fits": False}
    measured = {"step_time_s": statistics.median(times)}
    if device == "cuda":
        measured["allocated_gib"] = torch.cuda.max_memory_allocated() / 2**30
        measured["reserved_gib"] = torch.cuda.max_memory_reserved() / 2**30
    return measured
