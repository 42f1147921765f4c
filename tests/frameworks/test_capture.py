"""stepsim.capture against the built-in families, PyTorch's own counters and closed forms."""

import copy
import pickle
import random
import time
import weakref

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

import capture_models as models  # noqa: E402
from stepsim import (  # noqa: E402
    InputError,
    OperatorCost,
    capture,
    compare,
    explain,
    load,
    plan,
    simulate,
    time_loader,
)
from torch import nn  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

GPU = "a100-sxm-80gb"


def run(model, **keys):
    return simulate(model=model, gpu=GPU, **keys).to_dict()


def mean(output):
    return output.mean()


def operators(model):
    layers = model.to_dict()["layers"]
    return [each.get("name") for layer in layers for each in layer.get("operators", [])]


def on_meta(kind, *args):
    with torch.device("meta"):
        return kind(*args)


def text(length):
    tokens = torch.randint(5, 50, (1, length))
    return {"input_ids": tokens, "labels": tokens, "attention_mask": torch.ones_like(tokens)}


def llama():
    config = transformers.LlamaConfig(num_hidden_layers=2, num_key_value_heads=8, use_cache=False)
    model = capture(on_meta(transformers.LlamaForCausalLM, config), text(4096))
    return model, config, {"seq_len": 4096, "micro_batch": 7}, {"LlamaDecoderLayer": 2}


def bert():
    config = transformers.BertConfig(num_hidden_layers=3)
    model = capture(on_meta(transformers.BertForMaskedLM, config), text(512))
    return model, config, {"seq_len": 512, "micro_batch": 24}, {"BertLayer": 3}


def resnet():
    config = transformers.ResNetConfig(num_labels=1000, depths=[2, 2, 2, 2])
    inputs = {"pixel_values": torch.rand(3, 3, 224, 224), "labels": torch.arange(3)}
    model = capture(on_meta(transformers.ResNetForImageClassification, config), inputs)
    return model, config, {"micro_batch": 96}, {"ResNetBottleNeckLayer": 8}


def torchvision_resnet():
    from torchvision.models import resnet as vision

    module = on_meta(vision.ResNet, vision.Bottleneck, [2, 2, 2, 2])
    model = capture(
        module, torch.rand(3, 3, 224, 224), nn.CrossEntropyLoss(), targets=torch.arange(3)
    )
    config = transformers.ResNetConfig(num_labels=1000, depths=[2, 2, 2, 2])
    return model, config, {"micro_batch": 96}, {"Bottleneck": 8}


@pytest.mark.parametrize("make", [llama, bert, resnet, torchvision_resnet])
def test_it_agrees_with_the_built_in_family(make):
    model, config, sizes, blocks = make()
    assert (model.blocks, model.unknown_operators, model.notes) == (blocks, [], [])
    settings = [{}, {"precision": "fp32"}, {"precision": "bf16-amp"}, {"checkpointing": "full"}]
    settings += [{"gpus": 4, "strategy": strategy} for strategy in ("ddp", "fsdp")]
    if "seq_len" in sizes:
        settings += [{"lora": 8, "quantization": "nf4"}, {"attention": "eager"}]
        settings += [{"gpus": 4, "strategy": "zero3"}]
    for keys in settings:
        ours, theirs = (run(each, **sizes, **keys) for each in (model, config.to_dict()))
        assert ours["model"] == pytest.approx(theirs["model"], rel=0.01), keys
        assert ours["step_time_s"] == pytest.approx(theirs["step_time_s"], rel=0.1), keys
        memory = ours["memory"]["allocated_bytes"]
        assert memory == pytest.approx(theirs["memory"]["allocated_bytes"], rel=0.1), keys


def test_seven_billion_weights_take_no_memory():
    resource = pytest.importorskip("resource")
    config = transformers.LlamaConfig(num_hidden_layers=3, hidden_size=12288, head_dim=384)
    config.intermediate_size = 40960
    module = on_meta(transformers.LlamaForCausalLM, config)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    model = capture(module, text(2048))
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 500_000  # KiB
    assert model.parameters == sum(each.numel() for each in module.parameters()) > 7e9


class Peak(TorchDispatchMode):
    """The most bytes that a real pass holds."""

    alive = most = 0

    def release(self, size):
        self.alive -= size

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        given = {t.untyped_storage().data_ptr() for t in tree_leaves(args) if torch.is_tensor(t)}
        for storage in (t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)):
            if storage.data_ptr() not in given:
                self.alive += storage.nbytes()
                weakref.finalize(storage, self.release, storage.nbytes())
        self.most = max(self.most, self.alive)
        return result


def whisper():
    config = transformers.WhisperConfig(
        vocab_size=500,
        d_model=48,
        encoder_ffn_dim=192,
        decoder_ffn_dim=192,
        encoder_layers=2,
        decoder_layers=3,
        max_source_positions=100,
        use_cache=False,
        **dict.fromkeys(
            ["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1
        ),
    )
    config._attn_implementation = "eager"  # PyTorch's counter misses the CPU's fused attention.
    return transformers.WhisperForConditionalGeneration(config)


def whisper_inputs(batch):
    tokens = torch.ones(batch, 20, dtype=torch.long)
    return torch.rand(batch, 80, 200), None, tokens


@pytest.mark.parametrize(
    ("make", "inputs", "batch", "blocks"),
    [
        (models.Recommender, models.recommender_inputs, 4096, {"Sequential": 2}),
        (models.UNet, models.unet_inputs, 16, {"DoubleConvolution": 5}),
        (whisper, whisper_inputs, 8, {"WhisperDecoderLayer": 3, "WhisperEncoderLayer": 2}),
    ],
)
def test_other_architectures_agree_with_a_real_pass(make, inputs, batch, blocks):
    def loss_of(output):
        return getattr(output, "logits", output).square().mean()

    module = make()
    model = capture(module, inputs(3), loss_of)
    assert (model.blocks, model.unknown_operators, model.notes) == (blocks, [], [])
    assert model.parameters == sum(each.numel() for each in module.parameters())
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(*inputs(5))
    assert model.forward_flops_per_sample == pytest.approx(counter.get_total_flops() / 5)

    # What a sample adds to the peak, where activations outweigh the weights.
    with Peak() as peak:
        loss_of(module(*inputs(batch))).backward()
    keys = {"precision": "fp32", "framework": "pytorch", "channels_last": True}
    small, large = (
        run(model, micro_batch=size, **keys)["memory"]["allocated_bytes"] for size in (4096, 8192)
    )
    assert (large - small) / 4096 == pytest.approx(peak.most / batch, rel=0.15)


def test_the_module_and_the_random_state_are_left_alone():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout())
            self.calls, self.seen, self.total = 0, [], torch.zeros(8)

        def forward(self, x):
            self.calls += 1
            self.seen.append(random.random())
            self.total += x.sum(0)
            x = self.layers(x + torch.rand_like(x))
            return x * 2 if x.sum() > 0 else x * 3  # So that real runs are tried too.

    module, x = Counting().eval(), torch.rand(4, 8)
    module.layers[0].weight.grad = gradient = torch.ones(8, 8)
    weights, before = list(module.parameters()), copy.deepcopy(module.state_dict())
    states = torch.get_rng_state(), random.getstate()
    model = capture(module, x, mean)
    assert {"native_batch_norm", "dropout", "_local_scalar_dense"} <= set(operators(model))
    assert torch.equal(states[0], torch.get_rng_state())
    assert states[1] == random.getstate()
    assert (module.calls, module.seen, module.total.sum(), module.training) == (0, [], 0, False)
    assert all(a is b for a, b in zip(weights, module.parameters(), strict=True))
    assert all(torch.equal(before[key], value) for key, value in module.state_dict().items())
    assert module.layers[0].weight.grad is gradient
    assert (gradient.sum(), module.layers[0].bias.grad) == (64, None)
    assert not any(each._forward_pre_hooks or each._forward_hooks for each in module.modules())


def test_every_way_to_give_inputs_and_labels_records_the_same():
    module, loss = models.residual_net(32, 2), nn.CrossEntropyLoss()
    x, y = torch.rand(7, 32), torch.arange(7)
    first = capture(module, x, loss, targets=y)
    others = [
        capture(module, (x, y), loss),
        capture(torch.nn.DataParallel(module), {"input": x[:1]}, loss, targets=y[:1]),
        capture(module, lambda n: torch.rand(n, 32), loss, targets=torch.arange),
        capture(copy.deepcopy(module).to("meta").half(), x.to("meta"), loss, targets=y),
    ]
    with torch.device("meta"), torch.no_grad():
        others.append(capture(models.residual_net(32, 2), torch.rand(7, 32), loss, targets=y))
    assert others == [first] * 5
    held = capture(module, x, lambda output: loss(output, y))
    assert held.to_dict()["layers"] == first.to_dict()["layers"]


def test_tied_weights_count_once_and_frozen_ones_cost_less():
    module = models.residual_net(1024, 4)
    block = sum(each.numel() for each in module[1].parameters())
    x = torch.rand(2, 64, 1024)
    whole = capture(module, x, mean)
    module[2] = module[1]
    tied = capture(module, x, mean)
    assert tied.parameters == whole.parameters - block
    assert tied.forward_flops_per_sample == whole.forward_flops_per_sample
    module[:3].requires_grad_(False)
    frozen = capture(module, x, mean)
    assert frozen.trainable_parameters == tied.parameters - block - 1025 * 1024
    # Of four blocks' three products each, two blocks' backward is gone: 8 of 12.
    full, half = (run(each, micro_batch=1024)["step_time_s"] for each in (tied, frozen))
    assert half / full == pytest.approx(8 / 12, abs=0.05)


def test_pytorchs_own_transformer_gets_fused_attention_and_dropout():
    layer = nn.TransformerEncoderLayer(64, 4, 128)
    module = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False)
    model = capture(module, lambda batch: torch.rand(50, batch, 64), mean)
    assert model.blocks == {"TransformerEncoderLayer": 3}
    assert {"scaled_dot_product_attention", "dropout"} <= set(operators(model))
    assert not {"bmm", "bernoulli_"} & set(operators(model))
    weights = 4 * 64 * 64 + 2 * 64 * 128
    assert model.forward_flops_per_sample == 3 * (2 * 50 * weights + 4 * 50 * 50 * 64)


def test_an_lstm_is_one_operator_whose_time_grows_with_its_steps():
    short, long = (
        capture(models.Tagger(), torch.ones(2, steps, dtype=torch.long), mean) for steps in (4, 12)
    )
    assert operators(short) == operators(long)
    matrices = 2 * 4 * 64 * ((32 + 64) + (128 + 64)) + 128 * 10
    assert long.forward_flops_per_sample == 2 * 12 * matrices
    assert run(long)["step_time_s"] > run(short)["step_time_s"]


def test_code_that_needs_values_gets_a_real_run():
    model = capture(models.Experts(), torch.rand(4, 40, 64), mean)
    assert "small real run" in " ".join(run(model)["notes"])
    assert run(model, micro_batch=50)["model"]["forward_flops_per_sample"] == 2 * 40 * 64 * 66

    huge = on_meta(models.Around, lambda x: x[x > 0].sum() * x, 30_000)
    with pytest.raises(InputError, match="does not run on shapes alone.*1,800,060,000 weights"):
        capture(huge, torch.rand(2, 30_000), mean)


def test_a_loop_over_samples_grows_with_the_batch():
    module = models.Around(lambda x: torch.stack([sample @ sample.T @ sample for sample in x]))
    model = capture(module, torch.rand(2, 10, 64), mean)
    for batch in (2, 9):
        flops = run(model, micro_batch=batch)["model"]["forward_flops_per_sample"]
        assert flops == pytest.approx(4 * 10 * 64 * 64 + 4 * 10 * 10 * 64)


def test_backward_passes_through_writes_to_views_and_autograd_functions():
    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, gradient):
            return gradient * 2

    def into_view(x):
        first = x[:, :8]
        x[:, 8:].mul_(2)
        return x + first.sum()

    def into_zeros(x):
        result = torch.zeros(x.shape, dtype=x.dtype, device="cuda")
        result[:, :2048] = x[:, :2048].cuda()
        return result

    def step(function):
        model = capture(on_meta(models.Around, function, 4096), torch.rand(2, 4096), mean)
        assert model.notes == []
        return run(model, micro_batch=8192, precision="fp32")["step_time_s"]

    # Five products in all. Were the first Linear cut off, two would be missing.
    plain = step(lambda x: x)
    assert step(torch.Tensor.detach) / plain == pytest.approx(3 / 5, abs=0.03)
    for function in (Doubled.apply, into_view, into_zeros):
        assert 1 < step(function) / plain < 1.1


@pytest.mark.parametrize("reentrant", [True, False])
def test_the_modules_own_checkpoints_are_left_to_the_scenario(reentrant):
    x = torch.rand(2, 64)
    plain = capture(models.Around(torch.sin), x, mean)
    own = capture(
        models.Around(lambda x: checkpoint(torch.sin, x, use_reentrant=reentrant)), x, mean
    )
    assert own.to_dict()["layers"] == plain.to_dict()["layers"]
    assert "training.checkpointing" in own.notes[0]


def test_an_unknown_operator_is_reported_until_it_has_a_cost():
    module = models.Around(lambda x: torch.fft.fft(x.float()).real.to(x.dtype))
    model = capture(module, torch.rand(2, 64), mean)
    assert "_fft_r2c" in model.unknown_operators
    assert "_fft_r2c" in repr(model)
    assert any("costed by the bytes" in note and "_fft_r2c" in note for note in run(model)["notes"])
    costs = {name: OperatorCost(flops=1e6) for name in model.unknown_operators}
    costed = capture(module, torch.rand(2, 64), mean, costs=costs)
    assert costed.unknown_operators == []
    assert costed.forward_flops_per_sample == model.forward_flops_per_sample + 1e6


@torch.library.custom_op("extension::scan", mutates_args=(), device_types="cuda")
def scan(x: torch.Tensor) -> torch.Tensor:
    raise AssertionError


scan.register_autograd(lambda context, gradient: gradient)


class ScanFunction(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        raise RuntimeError("x must be a CUDA tensor")


class ScanModule(nn.Module):
    forward = staticmethod(ScanFunction.apply)


@pytest.mark.parametrize(
    ("function", "key"),
    [(scan, "extension::scan"), (ScanFunction.apply, ScanFunction), (ScanModule(), ScanModule)],
)
def test_a_cuda_extension_takes_the_time_that_its_cost_says(function, key):
    def step(**cost):
        model = capture(models.Around(function), x, mean, costs={key: OperatorCost(**cost)})
        return run(model, micro_batch=10)["step_time_s"]

    x = torch.rand(2, 64)
    with pytest.raises(InputError, match="give costs"):
        capture(models.Around(function), x, mean)
    # An A100 does at most 312e12 FLOP/s and moves 2e12 B/s. Backward is twice forward.
    assert 0.6 < 3 * 10e13 / 312e12 / step(flops=1e13) < 1
    assert 0.5 < 64e10 / 2e12 / step(bytes=lambda x: x.numel() * 1e9) < 1


def test_it_is_a_model_like_any_other(stepsim, tmp_path):
    model = capture(on_meta(models.residual_net, 2048, 24), torch.rand(2, 2048, 2048), mean)
    model.save(tmp_path / "net.json")
    assert load(tmp_path / "net.json") == pickle.loads(pickle.dumps(model)) == model
    answer = stepsim.json("simulate", "--model", tmp_path / "net.json", "--gpu", GPU)
    assert answer == run(model)

    job = {"model": model, "gpu": "rtx-4090", "gpus": 2}
    best = plan(**job, global_batch=64).to_dict()["plans"][0]
    assert simulate(best["scenario"]).fits
    forced = plan(**job, global_batch=64, micro_batch=32).to_dict()["plans"][0]["scenario"]
    assert forced["training"]["checkpointing"] == "full"
    assert [each.verdict for each in compare(**job, options=[{"gpu": GPU}]).options] == ["faster"]
    assert not explain(**job, observed="60s").to_dict()["healthy"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "key"),
    [
        ((len, torch.rand(2, 64)), {}, "module"),
        ((nn.ReLU(), torch.rand(2, 64)), {}, "module"),
        ((nn.LazyLinear(3), torch.rand(2, 64)), {}, "module"),
        ((nn.Linear(8, 8), torch.rand(2, 64)), {}, "module"),
        ((nn.Linear(8, 8), "text"), {}, "example_inputs"),
        ((nn.Linear(8, 8), torch.rand(2, 8), torch.Tensor.detach), {}, "loss_fn"),
        ((nn.Linear(8, 8), torch.rand(2, 8)), {"blocks": nn.Conv2d}, "blocks"),
        ((nn.Linear(8, 8), torch.rand(2, 8)), {"costs": {"scan": OperatorCost()}}, "costs"),
        ((nn.Linear(8, 8), torch.rand(2, 8)), {"costs": {"addmm": 5}}, "costs"),
    ],
)
def test_bad_input_names_the_argument(arguments, keywords, key):
    with pytest.raises(InputError) as refusal:
        capture(*arguments, **keywords)
    assert refusal.value.key == key


def test_a_loader_is_timed_as_one_worker(monkeypatch):
    clock = [0.0]

    def spend(seconds):
        clock[0] += seconds

    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 100

        def __getitem__(self, index):
            spend(0.002)
            return torch.zeros(10), index

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    loader = torch.utils.data.DataLoader(Slow(), batch_size=8, shuffle=True, num_workers=1)
    data = time_loader(loader, lambda batch: spend(0.004), batches=5)
    assert data == {
        "cpu_per_sample": "2000.00us",
        "host_per_sample": "500.00us",
        "bytes_per_sample": "48B",
        "workers": 1,
        "persistent_workers": False,
        "samples": 100,
    }
    model = capture(nn.Linear(10, 1), torch.rand(2, 10), mean)
    result = run(model, micro_batch=1000, data=data)
    assert (result["bottleneck"], result["step_time_s"]) == ("input", pytest.approx(2, rel=0.1))
