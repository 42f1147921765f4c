"""The examples are users' reports. Each must get the right answer for the right reason."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def example(stepsim):
    def simulate(name, *flags):
        return stepsim.json("simulate", f"examples/{name}.yaml", *flags)

    return simulate


class TestSecondNodeOnGigabit:
    name = "llama-13b-two-nodes"

    def epoch(self, example, *flags):
        return example(self.name, *flags)["epoch_time_s"]

    def test_is_many_times_slower_because_of_the_network(self, example):
        two, one = example(self.name), example(self.name, "--nodes", 1)
        assert two["bottleneck"] == "network"
        assert 7 < two["epoch_time_s"] / one["epoch_time_s"] < 13
        # Three gathers and a reduce-scatter of 15/16 of 26 GB, in each of three passes.
        # That is the bare wire time: TCP's overhead and the compute come on top.
        assert 3 * 976 < two["step_time_s"] < 1.2 * 3 * 976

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


PAGE = (ROOT / "docs/examples.md").read_text(encoding="utf-8")
PAGE_TOOL = runpy.run_path(str(ROOT / "validation/tools/examples_page.py"))


class Case:
    """What `explain` answers to the command of docs/examples.md with this number."""

    def __init__(self, stepsim, number):
        command = PAGE_TOOL["BLOCK"].findall(PAGE)[number - 1]
        arguments = shlex.split(command.replace("\\\n", " "))
        self.printed = stepsim.text(*arguments)
        self.text = " ".join(self.printed.partition("\nAssumed (")[0].split())
        self.json = stepsim.json(*arguments)
        self.findings = {each["cause"]: each for each in self.json["findings"]}

    def says(self, *phrases):
        assert [phrase for phrase in phrases if phrase not in self.text] == []

    def never(self, pattern):
        assert re.findall(pattern, self.text, re.IGNORECASE) == []

    def number(self, pattern):
        return float(re.search(pattern.replace("#", r"([\d.]+)"), self.text)[1])

    def suspects(self, *causes):
        for cause in causes:
            assert self.findings[cause]["certainty"] == "suspected"
            assert self.findings[cause]["check"]


def test_the_page_shows_the_findings_that_are_printed(stepsim):
    def headings(page):
        return re.findall(r"^\d+\. \S+ \(.*?\)", page, re.MULTILINE)

    assert headings(PAGE_TOOL["refreshed"](PAGE, shlex.quote(str(stepsim.path)))) == headings(PAGE)


def test_two_gpus_and_the_same_epoch(stepsim):
    case = Case(stepsim, 1)
    assert (case.json["verdict"], case.json["result"]["bottleneck"]) == ("unexplained", "input")
    assert case.findings["host-bound"]["certainty"] == "shown"
    assert case.number("GPU is idle #%") > 95
    case.says("No faster GPU, link or loader worker helps", "Vectorise", "move it into the loader")
    # 1024 samples a rank at 11.2 ms, against 3.5 h in 548 steps.
    assert case.json["run"]["expected_step_time_s"] == pytest.approx(11.5, rel=0.02)
    assert case.json["unexplained"]["ratio"] == pytest.approx(2, rel=0.02)
    case.suspects("too-few-cores", "unsplit-batch", "shared-memory")
    assert case.findings["too-few-cores"]["would_need"] == {"cluster.cpu_cores": 1}
    case.says("cluster.cpu_cores=1", "not really split", "no prediction")

    case.never("communicat|PCIe|NVLink|network|NCCL|P2P")
    assert case.json["contrasts"][0]["predicted_ratio"] == pytest.approx(2, rel=0.02)


def test_a_second_node(stepsim):
    case = Case(stepsim, 2)
    found = case.json["findings"][0]
    assert (case.json["verdict"], case.json["result"]["bottleneck"]) == ("settings", "network")
    assert (found["cause"], found["certainty"]) == ("slow-network", "shown")
    assert found["changes"] == {"cluster.nodes": 1, "training.grad_accum": 6}
    assert 7 < 1 / case.json["contrasts"][0]["predicted_ratio"] < 13
    case.says("that is 100 MB/s", "Use one node", "25 Gbit/s", "hsdp, shard_group 8")
    assert 12 * case.number("At 100 Mbit/s, a step would take #x") > 70
    assert 1 <= case.number("break even with one at about # GB/s") <= 2.4
    assert case.number("only the gradients cross, # GiB once") == pytest.approx(24.2, rel=0.05)
    assert 5 <= case.number("only from an accumulation of about #[.]") <= 9

    case.says("More accumulation would not help", "memory has")
    for fix in [*case.json["findings"], *found["other_fixes"]]:
        changes = fix["changes"]
        samples = changes.get("training.grad_accum", 3) * changes.get("training.micro_batch", 16)
        assert samples * changes.get("cluster.nodes", 2) == 3 * 16 * 2
    assert found["speedup_range"][1] > 1.2 * found["speedup_range"][0]


def test_slow_preprocessing(stepsim):
    case = Case(stepsim, 3)
    case.says("start-up, not step time", "Local rank 0", "on the CPU", "wait at a barrier")
    case.says("A GPU that looks busy", "More GPUs cannot speed it up", "once, on one GPU")
    case.says("tokenized_path", "overwrite_cache", "5.1x slower", "is not established")
    assert case.number("samples take # h") == pytest.approx(96470 / 8.4 / 3600, rel=0.01)
    assert list(case.findings) == ["preprocessing", "oversubscribed-threads", "image-processor"]
    case.suspects("oversubscribed-threads", "image-processor")
    case.says("torchrun sets OMP_NUM_THREADS=1", "CPU quota", "use_fast_tokenizer: false")

    case.never("PCIe|P2P|DeepSpeed|ZeRO|GPU tokeni")
    case.says("may have more threads")


def test_accidental_data_parallel(stepsim):
    case = Case(stepsim, 4)
    found = case.json["findings"][0]
    assert (found["cause"], found["certainty"]) == ("data-parallel", "shown")
    assert "torchrun" in found["lines"][0] and "train.sh:" in found["lines"][0]
    assert case.json["contrasts"][0]["observed_ratio"] == pytest.approx(2 * 51.82 / 124.55)
    case.says("plain `python`", "nn.DataParallel", "samples/s", "1.20x slower", "once a step")
    assert case.number("gradients then move, # MiB") == pytest.approx(117e6 / 2**20, rel=0.05)
    assert case.number(": #x the samples/s of one GPU") > 1.9
    assert case.number("and #x in PCIe 3.0 x4") > 1.9
    assert 50 < case.json["unexplained"]["step_time_s"] < 72
    case.suspects("slow-slot", "acs-iommu", "python-threads")
    case.says("link width", "P2P", "whole copy of the model")
    assert case.number("PCIe at only # GB/s") == pytest.approx(1.1, rel=0.15)

    case.never(r"2\.4\d?x slower|NVLink|persistence|splits? (the )?memory")


def test_accidental_data_parallel_from_one_run(stepsim):
    script = ("examples/chatglm/train.sh", "--gpu", "rtx-3090")
    answer = stepsim.json("explain", *script, "--observed", "124.55s")
    assert (answer["verdict"], answer["findings"][0]["cause"]) == ("unexplained", "data-parallel")


def test_a_stalled_start(stepsim):
    case = Case(stepsim, 5)
    assert (case.json["verdict"], case.json["result"]) == ("log", None)
    case.says(
        "no matter of step time", "6 imports, 5 builds (5 with nothing to compile) and 5 loads"
    )
    case.says("TORCH_EXTENSIONS_DIR", "~/.cache/torch_extensions", "each lock, its age", "compiler")
    case.says("prints the command that removes it", "once in a single process", "local to the node")
    case.suspects("extension-build")
    assert case.findings["extension-build"]["check"] == "stepsim doctor"

    case.says("shows no stale lock", "deletes nothing")
    assert "stale-lock" not in case.findings
    case.never(r"recompil|\brm\b|\d (ms|s)\b")
