"""The three examples are users' reports. Each must get the right answer for the right reason."""

import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def example(stepsim):
    def simulate(name, *flags):
        return stepsim.json("simulate", f"examples/{name}.yaml", *flags)

    return simulate


def commands_in(*files):
    lines = (line.strip("#$ ") for file in files for line in file.read_text().splitlines())
    return [line for line in lines if line.startswith("scripts/stepsim ")]


@pytest.mark.parametrize(
    "command", commands_in(ROOT / "README.md", *sorted(ROOT.glob("examples/*.yaml")))
)
def test_each_command_that_is_shown_runs(stepsim, command):
    assert stepsim.text(*shlex.split(command, comments=True)[1:])


class TestSecondNodeOnGigabit:
    name = "llama-13b-two-nodes"

    def epoch(self, example, *flags):
        return example(self.name, *flags)["epoch_time_s"]

    def test_is_many_times_slower_because_of_the_network(self, example):
        two, one = example(self.name), example(self.name, "--nodes", 1)
        assert two["bottleneck"] == "network"
        assert 7 < two["epoch_time_s"] / one["epoch_time_s"] < 13
        # Three gathers and a reduce-scatter of 15/16 of 26 GB, in each of three passes.
        assert two["step_time_s"] == pytest.approx(3 * 976, rel=0.1)

    def test_accumulation_does_not_help(self, example):
        more = self.epoch(example, "--set", "training.grad_accum=15")
        assert more == pytest.approx(self.epoch(example), rel=0.01)

    def test_the_second_node_pays_from_25_gigabits(self, example):
        one = self.epoch(example, "--nodes", 1)
        assert self.epoch(example, "--set", "cluster.network.speed=10Gbit/s") > 0.9 * one
        assert self.epoch(example, "--set", "cluster.network.speed=25Gbit/s") < one


class TestAccidentalDataParallel:
    name = "chatglm-data-parallel"
    one_gpu = ("--gpus", 1, "--strategy", "single")

    def test_a_step_is_longer_by_the_copies_of_the_weights(self, example):
        two, one = example(self.name), example(self.name, *self.one_gpu)
        assert two["global_batch"] == 2 * one["global_batch"]
        # 80 GB a step, at a healthy 8 to 16 GB/s.
        assert 5 < two["step_time_s"] - one["step_time_s"] < 10
        assert two["breakdown_s"]["pcie"] > 4
        assert two["memory"]["allocated_bytes"] >= one["memory"]["allocated_bytes"]

    def test_the_answer_names_dp(self, stepsim):
        assert "DataParallel" in stepsim.text("simulate", f"examples/{self.name}.yaml")

    @pytest.mark.parametrize("slot", ["4.0x16", "3.0x4"])
    def test_ddp_nearly_doubles_the_speed_on_any_link(self, example, slot):
        ddp = example(self.name, "--strategy", "ddp", "--set", f"cluster.pcie={slot}")
        assert ddp["samples_per_s"] > 1.9 * example(self.name, *self.one_gpu)["samples_per_s"]


class TestHostBoundRecommender:
    name = "s3rec-host-bound"
    one_gpu = ("--gpus", 1, "--strategy", "single", "--micro-batch", 2048)

    def test_two_processes_halve_the_step(self, example):
        two, one = example(self.name), example(self.name, *self.one_gpu)
        assert (one["bottleneck"], two["bottleneck"]) == ("input", "input")
        assert two["breakdown_s"]["input"] > 0.95 * two["step_time_s"]
        assert one["step_time_s"] == pytest.approx(2048 * 0.0112, rel=0.01)
        assert two["step_time_s"] == pytest.approx(1024 * 0.0112, rel=0.01)

    def test_unless_they_share_a_core(self, example):
        shared = example(self.name, "--set", "cluster.cpu_cores=1")
        assert shared["step_time_s"] == pytest.approx(2048 * 0.0112, rel=0.01)

    @pytest.mark.parametrize("change", ["data.workers=3", "cluster.nvlink=pairs"])
    def test_neither_workers_nor_a_link_help(self, example, change):
        changed = example(self.name, "--set", change)
        assert changed["step_time_s"] == pytest.approx(example(self.name)["step_time_s"], rel=0.01)
