"""Objects of Transformers and PEFT, given to the package as they are."""

import json

import pytest
import stepsim as package

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

SHAPE = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}


@pytest.fixture
def config():
    return transformers.LlamaConfig(**SHAPE, intermediate_size=256, vocab_size=1000)


@pytest.fixture
def arguments(tmp_path):
    return lambda **settings: transformers.TrainingArguments(
        tmp_path, use_cpu=True, report_to=[], **settings
    )


def test_a_config_is_its_file(stepsim, config, tmp_path):
    config.save_pretrained(tmp_path)
    expected = stepsim.json("simulate", "--model", tmp_path, "--gpu", "t4")
    assert package.simulate(config, gpu="t4").to_dict() == expected
    assert package.simulate(model=config, gpu="t4").to_dict() == expected


def test_a_model_brings_its_head(config):
    with torch.device("meta"):
        model = transformers.LlamaForSequenceClassification(config)
    assert package.simulate(model, gpu="t4").model.parameters == model.num_parameters()
    with pytest.raises(package.InputError, match="stepsim.capture"):
        package.simulate(torch.nn.Linear(2, 2), gpu="t4")


@pytest.mark.parametrize("targets", ["all-linear", ["q_proj", "v_proj"]])
def test_adapters_are_those_that_peft_makes(config, targets):
    def adapters():
        return peft.LoraConfig(r=4, target_modules=targets)

    with torch.device("meta"):
        model = peft.get_peft_model(transformers.LlamaForCausalLM(config), adapters())
    trainable, _ = model.get_nb_trainable_parameters()
    for sources in [(model,), (config, adapters())]:
        assert package.simulate(*sources, gpu="t4").model.trainable_parameters == trainable


def test_what_adapters_do_beyond_lora_is_told(config):
    adapters = peft.LoraConfig(target_modules=["q_proj"], use_dora=True)
    with pytest.warns(UserWarning, match="use_dora") as caught:
        package.simulate(config, lora=adapters, gpu="t4")
    assert caught[0].filename == __file__


def test_a_quantization_config_is_its_keyword(config):
    job = {"model": config, "gpu": "t4", "lora": 4}
    eight_bits = transformers.BitsAndBytesConfig(load_in_8bit=True)
    assert package.simulate(job, eight_bits) == package.simulate(job, quantization="int8")


def test_training_arguments_are_the_trainers_flags(stepsim, arguments, config, tmp_path):
    settings = {
        "per_device_train_batch_size": 2,
        "gradient_accumulation_steps": 3,
        "bf16": True,
        "optim": "adafactor",
        "max_steps": 100,
    }
    flags = " ".join(f"--{name} {value}" for name, value in settings.items())
    script = tmp_path / "train.sh"
    script.write_text(f"torchrun --nproc_per_node 2 train.py {flags}\n")
    config.save_pretrained(tmp_path)
    expected = stepsim.json("simulate", script, "--model", tmp_path, "--gpu", "a10")

    result = package.simulate(config, arguments(**settings), gpu="a10", gpus=2).to_dict()
    assert result["global_batch"] == 2 * 3 * 2
    wording = dict.fromkeys(
        ["notes", "assumptions"]
    )  # torchrun also states that there is one node.
    assert result | wording == expected | wording
    assert (
        package.simulate(config, arguments(**settings), gpu="a10", micro_batch=5).global_batch == 15
    )


def test_the_weights_type_decides_the_precision(arguments, config):
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config)

    def precision(**keys):
        job = package.import_job(model, arguments(bf16=True), **keys)
        return job.scenario["training"]["precision"]

    assert precision() == "bf16-amp"
    model.to(torch.bfloat16)
    assert (precision(), precision(lora=8)) == ("pure-bf16", "bf16")


def test_sharding_is_read(arguments, tmp_path):
    def training(given):
        return package.import_job(given, gpus=2).scenario["training"]

    zero = {"zero_optimization": {"stage": 3, "offload_optimizer": {"device": "cpu"}}}
    (tmp_path / "zero.json").write_text(json.dumps(zero))
    for deepspeed in (zero, str(tmp_path / "zero.json")):
        given = arguments()
        given.deepspeed = deepspeed  # Its constructor would import DeepSpeed.
        assert training(given)["strategy"] == "zero3"
        assert training(given)["offload"] == {"optimizer": "cpu"}
    assert training(arguments(fsdp="full_shard"))["strategy"] == "fsdp"


def test_a_plan_starts_from_the_arguments(arguments, config):
    given = arguments(per_device_train_batch_size=1, gradient_accumulation_steps=8)
    plans = package.plan(config, given, gpu="t4", seq_len=128)
    assert plans.global_batch == [8, 8]
    assert '"per_device_train_batch_size": 8,' in [line.after for line in plans.baseline.lines]
