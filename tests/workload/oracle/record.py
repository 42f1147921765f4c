"""Records what PyTorch, Transformers and peft do with small models, for oracle_test.cpp.

    python tests/workload/oracle/record.py

It needs no GPU. Dropout, autocast and fused attention are made to act on the CPU as on CUDA.
"""

import json
import weakref
from pathlib import Path

import peft
import torch
import transformers
from cases import PASSES, SIZES
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

FP32_UNDER_AUTOCAST = {"pow", "softmax", "layer_norm", "cross_entropy"}
NOT_KERNELS = {"_unsafe_view", "detach", "empty", "lift_fresh", "_local_scalar_dense"}
PRODUCTS = ("mm", "scaled_dot_product", "convolution")


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def distinct_bytes(tensor):
    """A broadcast dimension is read once."""
    sizes = [size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride]
    return torch.Size(sizes).numel() * tensor.element_size()


class LikeCuda(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "dropout":
            probability = kwargs.get("p", 0.5)
            return torch.native_dropout(args[0], probability, True)[0] if probability else args[0]
        if name == "scaled_dot_product_attention":
            kwargs["dropout_p"] = 0.0  # The CPU's fused kernel has none; CUDA's saves no mask.
        if name in FP32_UNDER_AUTOCAST and torch.is_autocast_enabled("cpu"):
            args = [widened(value) for value in args]
            kwargs = {key: widened(value) for key, value in kwargs.items()}
        return func(*args, **kwargs)


def widened(value):
    return value.float() if isinstance(value, torch.Tensor) and value.is_floating_point() else value


class Meter(TorchDispatchMode):
    """Counts kernels, the traffic of all but products, and the bytes that are alive."""

    def __init__(self):
        super().__init__()
        self.kernels = self.traffic = self.alive = self.peak = 0

    def release(self, size):
        self.alive -= size

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if func.is_view or name in NOT_KERNELS:
            return result
        inputs, outputs = tensors_in([args, kwargs]), tensors_in(result)
        self.kernels += 1
        if not any(word in name for word in PRODUCTS):
            self.traffic += sum(map(distinct_bytes, inputs + outputs))
        given = {tensor.untyped_storage().data_ptr() for tensor in inputs}
        for storage in (tensor.untyped_storage() for tensor in outputs):
            if storage.data_ptr() not in given:
                self.alive += storage.nbytes()
                weakref.finalize(storage, self.release, storage.nbytes())
        self.peak = max(self.peak, self.alive)
        return result


def make_model(config, attention="eager"):
    settings = json.loads(json.dumps(config))
    made = transformers.AutoConfig.for_model(settings.pop("model_type"), **settings)
    model_class = getattr(transformers, config["architectures"][0])
    model = model_class._from_config(made, attn_implementation=attention)
    if hasattr(model, "set_experts_implementation"):
        model.set_experts_implementation("eager")
    if config["model_type"] == "t5" and config.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    return model


def make_inputs(config, recipe):
    batch, kind = recipe["batch"], config["model_type"]
    if "image_size" in recipe:
        side = recipe["image_size"]
        return {"pixel_values": torch.rand(batch, 3, side, side)}
    ids = torch.randint(3, 50, (batch, recipe["seq_len"]))
    inputs = {"input_ids": ids}
    if kind == "t5":
        ids[:, -1] = 1  # The end of the text, where its classifier looks.
        if "Conditional" in config["architectures"][0]:
            inputs["decoder_input_ids"] = ids[:, : recipe["target_len"]]
    if "image_pixels" in recipe:
        side = round(recipe["image_pixels"] ** 0.5)
        grid = side // config["vision_config"]["patch_size"]
        ids[:, 1 : 1 + (grid**2 if kind == "llava" else grid**2 // 4)] = config["image_token_id"]
        if kind == "llava":
            inputs["pixel_values"] = torch.rand(batch, 3, side, side)
        else:
            inputs["pixel_values"] = torch.rand(batch * grid**2, 6 * side**2 // grid**2)
            inputs["image_grid_thw"] = torch.tensor([[1, grid, grid]] * batch)
            inputs["mm_token_type_ids"] = (ids == config["image_token_id"]).int()
    return inputs


def with_adapters(model, recipe):
    if "prefix_length" in recipe:
        prefix = peft.PrefixTuningConfig(
            task_type="CAUSAL_LM", num_virtual_tokens=recipe["prefix_length"]
        )
        return peft.get_peft_model(model, prefix)
    if "lora_targets" not in recipe:
        return model
    targets = recipe["lora_targets"]
    targets = "all-linear" if targets == ["all-linear"] else targets
    return peft.get_peft_model(
        model, peft.LoraConfig(r=recipe["lora_rank"], target_modules=targets)
    )


def record_size(config, recipe):
    model = make_model(config).eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(**make_inputs(config, recipe))
    by_module = counter.get_flop_counts()
    angles = sum(sum(by_module[name].values()) for name in by_module if name.endswith("rotary_emb"))
    parameters = sum(weight.numel() for weight in model.parameters())
    trained = [
        weight for weight in with_adapters(model, recipe).parameters() if weight.requires_grad
    ]
    return {
        "parameters": parameters,
        "trainable": sum(weight.numel() for weight in trained),
        "flops": (counter.get_total_flops() - angles) // recipe["batch"],
    }


def record_pass(config, recipe):
    dtype = torch.bfloat16 if recipe["weights"] == "half" else torch.float32
    model = with_adapters(make_model(config, recipe["attention"]).to(dtype), recipe).train()
    if recipe.get("checkpointing"):
        reentrant = recipe["checkpointing"] == "whole"
        model.gradient_checkpointing_enable({"use_reentrant": reentrant})
        model.enable_input_require_grads()
    inputs = make_inputs(config, recipe)
    if "input_ids" in inputs:
        inputs["labels"] = inputs.pop("decoder_input_ids", inputs["input_ids"]).contiguous()
        inputs["use_cache"] = False
    else:
        inputs["labels"] = torch.zeros(recipe["batch"], dtype=torch.long)

    with Meter() as meter:
        with LikeCuda(), torch.autocast("cpu", torch.bfloat16, enabled=recipe["autocast"]):
            loss = model(**inputs).loss
        forward, kept = meter.kernels, meter.alive
        loss.backward()
    return {
        "forward_kernels": forward,
        "backward_kernels": meter.kernels - forward,
        "traffic": meter.traffic,
        "kept": kept,
        "peak": meter.peak,
    }


def record_passes(config, recipe, deeper):
    """The whole model, and one block as the difference that `deeper` makes."""
    whole, more = record_pass(config, recipe), record_pass(config | deeper, recipe)
    return {
        "model": whole,
        "block": {key: more[key] - whole[key] for key in whole if key != "peak"},
    }


def lines(entries):
    return "[\n" + ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in entries) + "\n]"


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    sizes = [case | record_size(case["config"], case["recipe"]) for case in SIZES]
    passes = [
        case | record_passes(case["config"], case["recipe"], case["deeper"]) for case in PASSES
    ]
    versions = {module.__name__: module.__version__ for module in (torch, transformers, peft)}
    Path(__file__).with_name("recorded.json").write_text(
        f'{{"versions": {json.dumps(versions)},\n'
        f'"sizes": {lines(sizes)},\n"passes": {lines(passes)}}}\n'
    )


if __name__ == "__main__":
    main()
