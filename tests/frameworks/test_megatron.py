"""Megatron's own parser, checks and config take the emitted launch script's arguments."""

import os
import sys
from unittest import mock

import pytest
from launching import started_command
from layout_cases import MEGATRON, plan_flags, settings_of

HOPPER = 9

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="Megatron needs Python 3.12")


def megatron_config(words, environment, gpus):
    from megatron.training import arguments

    with (
        mock.patch.object(sys, "argv", [*words, "--no-rope-fusion"]),  # That needs a GPU's library.
        mock.patch.dict(os.environ, environment, WORLD_SIZE=str(gpus)),
        mock.patch.object(arguments, "get_device_arch_version", lambda: HOPPER),
        mock.patch("torch.cuda.get_device_capability", lambda *_: (HOPPER, 0)),
    ):
        args = arguments.validate_args(arguments.parse_args())
        return args, arguments.core_transformer_config_from_args(args)


def layers_by_stage(config):
    from megatron.core.transformer.transformer_block import get_num_layers_to_build

    count = config.virtual_pipeline_model_parallel_size
    chunks = range(count) if count else [None]

    def layers_of(stage):
        # A layout asks the process groups, whatever it was given.
        with mock.patch.multiple(
            "megatron.core.parallel_state",
            get_pipeline_model_parallel_rank=lambda: stage,
            get_virtual_pipeline_model_parallel_world_size=lambda: count,
        ):
            return sum(get_num_layers_to_build(config, chunk, stage) for chunk in chunks)

    return [layers_of(stage) for stage in range(config.pipeline_model_parallel_size)]


@pytest.mark.parametrize("name", MEGATRON)
def test_megatron_runs_the_plan(stepsim, tmp_path, name):
    flags = plan_flags("megatron", MEGATRON[name])
    plan = stepsim.json("plan", *flags, "--emit", tmp_path)["plans"][0]
    wanted = settings_of(MEGATRON[name])
    words, environment = started_command(tmp_path)
    program = next(index for index, word in enumerate(words) if word.endswith(".py"))
    args, config = megatron_config(words[program:], environment, plan["gpus"])

    assert (
        config.tensor_model_parallel_size,
        config.pipeline_model_parallel_size,
        config.context_parallel_size,
        config.expert_model_parallel_size,
        config.virtual_pipeline_model_parallel_size or 1,
        args.global_batch_size // (args.micro_batch_size * args.data_parallel_size),
    ) == tuple(
        int(wanted[key])
        for key in (
            "tensor_parallel",
            "pipeline_parallel",
            "context_parallel",
            "expert_parallel",
            "virtual_stages",
            "grad_accum",
        )
    )
    assert config.sequence_parallel == (wanted.get("sequence_parallel") == "true")
    assert (config.recompute_granularity is None) == (wanted["checkpointing"] == "none")

    stages = layers_by_stage(config)
    assert sum(stages) == config.num_layers
    if "first_stage_layers" in wanted:
        ends = (int(wanted["first_stage_layers"]), int(wanted["last_stage_layers"]))
        assert (stages[0], stages[-1]) == ends
    else:
        assert max(stages) - min(stages) <= 1
