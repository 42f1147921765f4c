"""torchtitan's own loaders take the emitted recipe and TOML file."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from launching import started_command
from layout_cases import TORCHTITAN, plan_flags, settings_of

# Two releases cannot share an environment, so scripts/test-frameworks puts the older in a folder.
OLDER = Path(os.environ.get("TORCHTITAN_0_2", Path(sys.prefix) / "torchtitan-0.2"))
DEGREES = ("tensor", "pipeline", "context", "expert")
UNUSED_LIBRARIES = [
    *["datasets", "datasets.distributed", "grain", "grain.python", "grain.experimental"],
    *["renderers", "renderers.base", "renderers.configs", "torch.utils.tensorboard"],
]
LOAD_TOML = """
import dataclasses, json, sys, types
sys.modules["torchtitan"] = package = types.ModuleType("torchtitan")  # Without its models.
package.__path__ = [sys.argv[1]]
from torchtitan.config import ConfigManager
configs = [ConfigManager().parse_args(["--job.config_file", path]) for path in sys.argv[2:]]
print(json.dumps([dataclasses.asdict(config) for config in configs]))
"""


@pytest.fixture(scope="module")
def emitted(stepsim, tmp_path_factory):
    """For each case its plan, and the folder of its files."""
    made = {}
    for name, case in TORCHTITAN.items():
        folder = tmp_path_factory.mktemp("torchtitan")
        answer = stepsim.json("plan", *plan_flags("torchtitan", case), "--emit", folder)
        made[name] = answer["plans"][0], folder
    return made


@pytest.fixture(scope="module")
def loader():
    """Its loader of recipes, without the libraries that only read data or write logs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in UNUSED_LIBRARIES:
            patch.setitem(sys.modules, name, mock.MagicMock())
        # Only its mixtures of experts use these, which are newer than conda-forge's PyTorch.
        pipelining = importlib.import_module("torch.distributed.pipelining")
        for name in ("analyze_pipeline_activation_liveness", "PipelineStageInfo"):
            patch.setattr(pipelining, name, getattr(pipelining, name, object), raising=False)
        importlib.import_module("torchtitan.trainer")
        yield importlib.import_module("torchtitan.config.loader").ConfigLoader()


def check_degrees(parallelism, wanted, gpus):
    degrees = [parallelism[f"{kind}_parallel_degree"] for kind in DEGREES]
    assert degrees == [int(wanted[f"{kind}_parallel"]) for kind in DEGREES]
    ranks = parallelism["data_parallel_replicate_degree"]
    ranks *= parallelism["data_parallel_shard_degree"]
    assert ranks * degrees[0] * degrees[1] * degrees[2] == gpus
    return ranks


def layers_by_stage(config):
    from torchtitan.distributed import pipeline_parallel as pipelines

    stages = config.parallelism.pipeline_parallel_degree
    parts = config.parallelism.pipeline_parallel_module_fqns_per_model_part
    if not parts:
        sizes = pipelines._get_pipeline_metadata(
            mock.Mock(pp=stages), config.parallelism, config.model
        )
        parts = pipelines._generate_llm_fqn_per_model_part(*sizes)
    counts = [sum(module.startswith("layers.") for module in part) for part in parts]
    return [sum(counts[stage::stages]) for stage in range(stages)], len(parts) // stages


@pytest.mark.parametrize("name", TORCHTITAN)
def test_recipe_runs_the_plan(emitted, loader, monkeypatch, name):
    plan, folder = emitted[name]
    wanted = settings_of(TORCHTITAN[name])
    words, _ = started_command(folder)
    monkeypatch.syspath_prepend(folder)
    sys.modules.pop("recipe", None)
    config = loader.load(words[words.index("torchtitan.train") + 1 :])
    config.__post_init__()

    names = type(config.parallelism).__slots__
    check_degrees({key: getattr(config.parallelism, key) for key in names}, wanted, plan["gpus"])
    length = int(wanted["seq_len"])
    training = config.training
    assert training.num_tokens_per_microbatch_per_dp_rank == int(wanted["micro_batch"]) * length
    assert training.num_tokens_per_train_step == plan["result"]["global_batch"] * length
    assert (config.activation_remat is None) == (wanted["checkpointing"] == "none")
    if config.parallelism.pipeline_parallel_degree == 1:
        return
    stages, chunks = layers_by_stage(config)
    assert (sum(stages), chunks) == (len(config.model.layers), int(wanted["virtual_stages"]))
    if "first_stage_layers" in wanted:
        ends = (int(wanted["first_stage_layers"]), int(wanted["last_stage_layers"]))
        assert (stages[0], stages[-1]) == ends
    else:
        assert max(stages) - min(stages) <= 1


def test_toml_runs_the_plan(emitted):
    if not OLDER.exists():
        pytest.skip("needs torchtitan 0.2: run scripts/test-frameworks")
    paths = [folder / "job.toml" for _, folder in emitted.values()]
    printed = subprocess.check_output(
        [sys.executable, "-c", LOAD_TOML, OLDER / "torchtitan", *paths], text=True
    )
    configs = json.loads(printed.splitlines()[-1])
    for (name, (plan, _)), config in zip(emitted.items(), configs, strict=True):
        wanted = settings_of(TORCHTITAN[name])
        ranks = check_degrees(config["parallelism"], wanted, plan["gpus"])
        training = config["training"]
        assert training["global_batch_size"] == plan["result"]["global_batch"]
        assert training["global_batch_size"] % (training["local_batch_size"] * ranks) == 0
        assert config["activation_checkpoint"]["mode"] == wanted["checkpointing"]
