"""scripts/gpu-check. Only its bundle can be tested without PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"


def gpu_check(*arguments, **variables):
    call = [sys.executable, SCRIPTS / "gpu-check", *arguments]
    return subprocess.run(call, env={**os.environ, **variables}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(stepsim, tmp_path_factory):
    path = tmp_path_factory.mktemp("a bundle")
    done = gpu_check("--bundle", "--folder", path, STEPSIM=str(stepsim.path))
    assert done.returncode == 0, done.stderr
    return path


def test_the_bundle_needs_no_library_of_the_machine(folder, stepsim, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from gpu_check import bundle

    loader, *rest = bundle.command(folder)
    loaded = subprocess.check_output([loader, "--list", *rest], text=True)
    places = [line.split("=> ")[1] for line in loaded.splitlines() if "=> " in line]
    assert any("libc.so" in place for place in places)
    assert all(place.startswith(str(folder)) for place in places)
    version = subprocess.check_output([loader, *rest, "--version"], text=True)
    assert version == stepsim.text("--version")


def test_without_a_bundle_it_says_how_to_make_one(tmp_path):
    done = gpu_check("--folder", tmp_path)
    assert done.returncode == 1
    assert "--bundle" in done.stderr


def test_a_rehearsal_writes_measurements_that_are_scored(folder, tmp_path):
    pytest.importorskip("torch")
    done = gpu_check("--rehearse", "--folder", folder, OUT=str(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
    file = json.loads((tmp_path / "rehearsal.json").read_text())
    assert "not times of a GPU" in file["notes"]
    assert len(file["runs"]) == 18
    assert not (tmp_path / "measurements.json").exists()


@pytest.mark.parametrize("name", ["tiny-gpt2", "tiny-llama"])
@pytest.mark.parametrize(("attention", "checkpointing"), [("sdpa", True), ("eager", False)])
def test_the_models_are_those_of_transformers(name, attention, checkpointing, monkeypatch):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    monkeypatch.syspath_prepend(SCRIPTS)
    from gpu_check import models, training

    config = {key: 0.0 if "pdrop" in key else v for key, v in training.TINY_MODELS[name].items()}
    torch.manual_seed(0)
    ours = models.LanguageModel(config, attention, checkpointing)
    for weight in ours.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    theirs = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**config)
    )
    theirs.load_state_dict(ours.state_dict())

    tokens = torch.randint(config["vocab_size"], (2, 16))
    losses = ours(tokens)[1], theirs(tokens, labels=tokens).loss
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    gradients = ({key: w.grad for key, w in model.named_parameters()} for model in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)
