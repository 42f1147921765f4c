"""The other commands, and what all commands share."""

import json
import os
import pty
import re
import runpy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_collective_reports_bandwidths_as_nccl_tests_does(stepsim):
    flags = ["--gpu", "a100-sxm-80gb", "--gpus", 4, "--op", "all-reduce", "--bytes", "1GB"]
    result = stepsim.json("collective", *flags)
    assert result["algbw_gbps"] == pytest.approx(1 / result["time_s"])
    assert result["busbw_gbps"] == pytest.approx(result["algbw_gbps"] * 2 * 3 / 4)
    assert stepsim.text("collective", *flags).startswith("One all_reduce of 954 MiB takes ")


def test_topology_takes_the_cluster_of_any_scenario(stepsim):
    job = "model: gpt2\ncluster: {gpu: [3090, 3090, 4090]}\ntraining: {micro_batch: 2}"
    text = stepsim.text("topology", "-", stdin=job)
    assert text.startswith("The job runs on 2 x rtx-3090 + 1 x rtx-4090.")
    result = stepsim.json("topology", "-", stdin=job)
    assert result["cluster"]["gpus_per_node"] == 3
    assert result["drawing"] in text


@pytest.mark.parametrize("topic", ["gpus", "machines", "models"])
def test_list_shows_every_row_of_a_catalog(stepsim, topic):
    names = list(json.loads((ROOT / f"data/{topic}.json").read_text()))
    assert [row["name"] for row in stepsim.json("list", topic)[topic]] == names
    assert set(names) <= set(re.split(r"[\s,]+", stepsim.text("list", topic)))


@pytest.mark.parametrize(
    "arguments",
    ["list", "list keys", "--help", "simulate --help", "compare -h", "collective -h", "list -h"],
)
def test_pages_fit_in_100_columns(stepsim, arguments):
    assert max(map(len, stepsim.text(*arguments.split()).splitlines())) <= 100


def test_version(stepsim):
    assert re.fullmatch(r"stepsim \d+\.\d+\.\d+\n", stepsim.text("--version"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulat", '"simulat" is not a command\n  did you mean "simulate"?'),
        (
            "simulate --micro_batch 4",
            '"--micro_batch" is not a known flag\n  did you mean "--micro-batch"?',
        ),
        (
            "simulate --model gpt2 --gpu t4 --gpus 0",
            "--gpus: cluster.gpus_per_node: 0 is too small\n  the least is 1",
        ),
        (
            "simulate --set cluster.node=2",
            '--set: cluster.node: is not a known key\n  did you mean "cluster.nodes"?',
        ),
        ("simulate nothing.yaml", "nothing.yaml: cannot be read: No such file or directory"),
        (
            "simulate tests/jobs/alpaca/train.sh nodes=2",
            '"nodes=2" is one argument too many\n'
            "  give one scenario or a job's own files, and --set before each KEY=VALUE; put several"
            " changes after\n  one --with in quotes",
        ),
        ("simulate --tp 8", '"--tp" is not a known flag\n  give --tensor-parallel'),
        (
            "simulate --model gpt2 --gpu 3090 --gpus 2 --nvlink yes",
            "--nvlink: cluster.nvlink: does not say how the GPUs are joined\n"
            "  write pairs for a bridge between two cards, or switch or mesh for an SXM board",
        ),
        (
            "collective --gpu t4 --gpus 2",
            "collective.op: is missing\n  name one, as in --op all_reduce",
        ),
    ],
)
def test_bad_arguments_are_refused(stepsim, arguments, message):
    assert stepsim.refusal(*arguments.split()) == message + "\n"


def test_a_flag_without_its_value_is_refused(stepsim):
    assert stepsim.refusal("simulate", "--gpu").startswith("--gpu: ")


def test_input_over_64_mb_is_refused(stepsim, tmp_path):
    with (tmp_path / "config.json").open("wb") as file:
        file.truncate(64_000_001)
    for arguments in (["config.json"], ["--model", ".", "--gpu", "t4"]):
        message = stepsim.refusal("simulate", *arguments, cwd=tmp_path)
        assert "config.json: the input is over 64 MB\n" in message


def test_colour_is_for_terminals(stepsim):
    def on_a_terminal(**environment):
        ours, theirs = pty.openpty()
        call = [stepsim.path, "topology", "--gpu", "t4"]
        subprocess.run(call, stdout=theirs, env=os.environ | environment, check=True)
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            return terminal.read(7)

    assert on_a_terminal(NO_COLOR="") == b"\033[1mThe"
    assert on_a_terminal(NO_COLOR="1") == b"The job"


def test_every_measured_run_is_read(stepsim):
    load = runpy.run_path(str(ROOT / "validation/tools/score"))["load"]
    runs = load((ROOT / "validation/measurements").glob("*/"))
    for command, wanted in (("simulate", False), ("collective", True)):
        chosen = [run for run in runs if run.is_collective == wanted and run.layout == "data"]
        answers = stepsim.json(command, "-", stdin=json.dumps([run.scenario for run in chosen]))
        assert len(answers) == len(chosen) > 500
        assert {answer["error"] for answer in answers if "error" in answer} == set()
