"""Llama and GPT-2 in plain PyTorch.

They run the operators that Transformers' classes do, and their weights have the same names, so that
tests/test_gpu_check.py can hold their losses and gradients to those.
"""

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

Config = dict[str, Any]

if TYPE_CHECKING:  # The lint has no PyTorch.

    class Module:
        def __getattr__(self, name: str) -> Any: ...
        def __call__(self, *arguments: Any) -> Any: ...
else:
    Module = nn.Module


def attend(query: Tensor, key: Tensor, value: Tensor, kind: str, dropout: float = 0) -> Tensor:
    """Causal attention, from (batch, heads, tokens, width) to (batch, tokens, heads * width)."""
    groups = query.shape[1] // key.shape[1]
    # Only the flash kernel shares keys between heads.
    shares = groups > 1 and kind == "sdpa" and value.dtype == torch.bfloat16
    if groups > 1 and not shares:
        key, value = (part.repeat_interleave(groups, dim=1) for part in (key, value))
    if kind == "sdpa":
        mixed = functional.scaled_dot_product_attention(
            query, key, value, dropout_p=dropout, is_causal=True, enable_gqa=shares
        )
    else:
        tokens = query.shape[2]
        mask = query.new_full((tokens, tokens), torch.finfo(query.dtype).min).triu(1)
        scores = query @ key.transpose(2, 3) * query.shape[3] ** -0.5 + mask
        weights = functional.softmax(scores, dim=-1, dtype=torch.float32).to(query.dtype)
        mixed = functional.dropout(weights, dropout) @ value
    return mixed.transpose(1, 2).flatten(2)


def heads(states: Tensor, width: int) -> Tensor:
    return states.unflatten(-1, (-1, width)).transpose(1, 2)


class RmsNorm(Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(config["hidden_size"]))
        self.epsilon = config["rms_norm_eps"]

    def forward(self, states: Tensor) -> Tensor:
        wide = states.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.epsilon)
        return self.weight * wide.to(states.dtype)


def linears(**shapes: tuple[int, int]) -> nn.ModuleDict:
    return nn.ModuleDict({name: nn.Linear(*shape, bias=False) for name, shape in shapes.items()})


class LlamaLayer(Module):
    def __init__(self, config: Config, attention: str) -> None:
        super().__init__()
        hidden, inner = config["hidden_size"], config["intermediate_size"]
        self.attention = attention
        self.width = hidden // config["num_attention_heads"]
        shared = (hidden, self.width * config["num_key_value_heads"])
        square = (hidden, hidden)
        self.self_attn = linears(q_proj=square, k_proj=shared, v_proj=shared, o_proj=square)
        up = (hidden, inner)
        self.mlp = linears(gate_proj=up, up_proj=up, down_proj=(inner, hidden))
        self.input_layernorm = RmsNorm(config)
        self.post_attention_layernorm = RmsNorm(config)

    def forward(self, states: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        def rotated(part: Tensor) -> Tensor:
            first, second = part.chunk(2, dim=-1)
            return part * cosines + torch.cat((-second, first), dim=-1) * sines

        normed = self.input_layernorm(states)
        query, key, value = (heads(self.self_attn[f"{p}_proj"](normed), self.width) for p in "qkv")
        mixed = attend(rotated(query), rotated(key), value, self.attention)
        states = states + self.self_attn.o_proj(mixed)
        normed = self.post_attention_layernorm(states)
        gated = functional.silu(self.mlp.gate_proj(normed)) * self.mlp.up_proj(normed)
        return states + self.mlp.down_proj(gated)


class Conv1d(Module):
    """GPT-2's linear layer, whose weights lie the other way round."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, states: Tensor) -> Tensor:
        flat = torch.addmm(self.bias, states.flatten(0, 1), self.weight)
        return flat.unflatten(0, states.shape[:2])


class Gpt2Layer(Module):
    def __init__(self, config: Config, attention: str) -> None:
        super().__init__()
        size = config["n_embd"]
        self.config = config
        self.attention = attention
        self.ln_1, self.ln_2 = nn.LayerNorm(size), nn.LayerNorm(size)
        self.attn = nn.ModuleDict({"c_attn": Conv1d(size, 3 * size), "c_proj": Conv1d(size, size)})
        self.mlp = nn.ModuleDict({"c_fc": Conv1d(size, 4 * size), "c_proj": Conv1d(4 * size, size)})

    def forward(self, states: Tensor) -> Tensor:
        width = self.config["n_embd"] // self.config["n_head"]
        parts = self.attn.c_attn(self.ln_1(states)).chunk(3, dim=2)
        query, key, value = (heads(part, width) for part in parts)
        mixed = attend(query, key, value, self.attention, self.config["attn_pdrop"])
        states = states + functional.dropout(self.attn.c_proj(mixed), self.config["resid_pdrop"])
        x = self.mlp.c_fc(self.ln_2(states))
        # "gelu_new", which is spelt out and so is many kernels.
        x = 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))
        return states + functional.dropout(self.mlp.c_proj(x), self.config["resid_pdrop"])


class LanguageModel(Module):
    """Gives the logits and the loss of predicting each next token."""

    def __init__(self, config: Config, attention: str, checkpointing: bool) -> None:
        super().__init__()
        self.config = config
        self.checkpointing = checkpointing
        self.is_llama = config["model_type"] == "llama"
        size = config["hidden_size" if self.is_llama else "n_embd"]
        embedding = nn.Embedding(config["vocab_size"], size)
        if self.is_llama:
            layers = [LlamaLayer(config, attention) for _ in range(config["num_hidden_layers"])]
            parts = {"embed_tokens": embedding, "layers": nn.ModuleList(layers)}
            self.model = nn.ModuleDict({**parts, "norm": RmsNorm(config)})
        else:
            blocks = [Gpt2Layer(config, attention) for _ in range(config["n_layer"])]
            parts = {"wte": embedding, "wpe": nn.Embedding(config["n_positions"], size)}
            self.transformer = nn.ModuleDict(
                {**parts, "h": nn.ModuleList(blocks), "ln_f": nn.LayerNorm(size)}
            )
        self.lm_head = nn.Linear(size, config["vocab_size"], bias=False)
        if config["tie_word_embeddings"]:
            self.lm_head.weight = embedding.weight
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)

    def through(self, layers: nn.ModuleList, states: Tensor, *shared: Tensor) -> Tensor:
        for layer in layers:
            if self.checkpointing:
                states = checkpoint(layer, states, *shared, use_reentrant=False)
            else:
                states = layer(states, *shared)
        return states

    def llama(self, tokens: Tensor, positions: Tensor) -> Tensor:
        states = self.model.embed_tokens(tokens)
        width = self.model.layers[0].width
        steps = torch.arange(0, width, 2, device=tokens.device) / width
        angles = (positions[:, None] / self.config["rope_theta"] ** steps).repeat(1, 2)
        turns = angles.cos().to(states.dtype), angles.sin().to(states.dtype)
        return self.model.norm(self.through(self.model.layers, states, *turns))

    def gpt2(self, tokens: Tensor, positions: Tensor) -> Tensor:
        states = self.transformer.wte(tokens) + self.transformer.wpe(positions)
        states = functional.dropout(states, self.config["embd_pdrop"])
        return self.transformer.ln_f(self.through(self.transformer.h, states))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        logits = self.lm_head((self.llama if self.is_llama else self.gpt2)(tokens, positions))
        labels = functional.pad(tokens[:, 1:], (0, 1), value=-100)
        return logits, functional.cross_entropy(logits.float().flatten(0, 1), labels.flatten())
