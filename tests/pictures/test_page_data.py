"""What the page draws, against the answer's JSON, other commands and sums by hand."""

import pytest
from pytest import approx

DDP = "--model gpt2 --gpu 3090 --gpus 2 --strategy ddp --micro-batch 4"
LLAMA = "--model llama-2-7b --machine dgx-a100 --seq-len 2048"
MEGATRON = f"{LLAMA} --framework megatron"
CAUSES = ["weights", "optimizer", "buffers", "gradients", "activations"]
JOBS = [
    "--model resnet-50 --gpu t4",
    f"{DDP} --grad-accum 8",
    f"{DDP} --observed 0.25s",
    "--model gpt2 --gpu 3090 --gpus 2 --strategy dp",
    "--model llama-2-7b --gpu 3090 --gpus 2 --strategy layer-split --lora 8",
    f"{LLAMA} --strategy fsdp --nodes 2 --checkpointing full",
    f"{LLAMA} --strategy zero3 --set training.offload.optimizer=cpu",
    f"{LLAMA} --strategy zero2 --set data.padding=longest --set data.lengths.mean=300",
    f"{MEGATRON} --tensor-parallel 2 --pipeline-parallel 4 --grad-accum 8",
]


def loads(job, kind):
    return [load["busy"] for wire in job["wires"] if wire["kind"] == kind for load in wire["loads"]]


def rates(job, kind):
    return {wire["rate"] for wire in job["wires"] if wire["kind"] == kind}


@pytest.mark.parametrize("line", JOBS)
def test_the_pictures_add_up_to_the_answer(page, line):
    made = page(f"simulate {line}")
    (job,) = made.data["jobs"]
    timeline = job["timeline"]
    start, end = timeline["repeated"]
    whole = timeline["length"] + (timeline["repeats"] - 1) * (end - start)
    assert whole == approx(made.answer["step_time_s"], rel=0.02)
    waits = sum(end - start for start, end, *_ in timeline["lanes"][0]["bars"])
    assert waits == approx(timeline["length"], rel=1e-3)

    times = [level[0] for level in job["memory"]]
    assert times == sorted(times)
    assert min(min(level) for level in job["memory"]) >= 0
    peak = max(sum(level[1:]) for level in job["memory"])
    assert peak == approx(made.answer["memory"]["allocated_bytes"], rel=1e-6)
    assert all(0 <= load["busy"] <= 1 for wire in job["wires"] for load in wire["loads"])


def test_activations_rise_through_forward_and_give_way_to_gradients(page):
    (job,) = page("simulate --model gpt2 --gpu a100 --micro-batch 8 --precision fp32").data["jobs"]
    (stream,) = [lane for lane in job["timeline"]["lanes"] if lane["name"] == "compute stream"]
    ends = {name: end for _, end, name, *_ in stream["bars"]}

    def before(time):
        level = [each for each in job["memory"] if each[0] < time][-1]
        return dict(zip(CAUSES, level[1:], strict=True))

    halfway, forward = before(ends["forward"] / 3), before(ends["forward"])
    assert 0 < halfway["activations"] < forward["activations"]
    assert forward["gradients"] == 0
    # GPT-2's 124.4 million weights in fp32, with a gradient and two moments each.
    last = before(ends["backward"] + 1e-4)
    assert last["activations"] < forward["activations"] / 3
    assert (last["weights"], last["optimizer"]) == approx((4 * 124.4e6, 8 * 124.4e6), rel=0.01)
    assert last["gradients"] == approx(4 * 124.4e6, rel=0.01)


def test_a_link_is_as_busy_as_its_bytes_make_it(page):
    # Between two GPUs, an all-reduce sends each gradient once each way. No link delivers more than
    # its nominal speed, nor here less than half.
    made = page(f"simulate {DDP} --precision fp32 --nvlink pairs")
    (job,) = made.data["jobs"]
    (rate,) = rates(job, "nvlink")
    least = 4 * 124.4e6 / rate / made.answer["step_time_s"]
    assert [least < busy < 2 * least for busy in loads(job, "nvlink")] == [True, True]
    assert set(loads(job, "pcie")) == {0}

    (job,) = page(f"simulate {DDP}").data["jobs"]
    assert min(loads(job, "pcie")) > 0


def test_links_carry_what_layers_and_stages_exchange(page):
    def seconds_busy(line, kind):
        made = page(f"simulate {MEGATRON} {line}")
        (job,) = made.data["jobs"]
        (rate,) = rates(job, kind)
        return max(loads(job, kind)) * made.answer["step_time_s"], rate

    activations = 2048 * 4096 * 2
    # 32 layers of 4 all-reduces, each of which sends 7/4 of them, in 3 passes.
    busy, rate = seconds_busy("--tensor-parallel 8 --grad-accum 3", "nvlink")
    assert 1 < busy / (3 * 32 * 4 * 1.75 * activations / rate) < 2.5
    # Each NIC sends an eighth in each of 100 passes, of which only a few are laid out.
    line = "--tensor-parallel 8 --pipeline-parallel 2 --nodes 2 --grad-accum 100"
    busy, rate = seconds_busy(line, "nic")
    assert 1 < busy / (100 * activations / 8 / rate) < 2.5


def test_a_slow_network_is_busy_while_the_step_waits_for_it(page):
    made = page("simulate examples/llama-13b-two-nodes.yaml")
    (job,) = made.data["jobs"]
    assert max(loads(job, "nic")) == approx(job["result"]["bottleneck_share"], abs=0.05)
    # Thousands of tasks are joined, and the GPU must still look as idle as it is.
    timeline = job["timeline"]
    (stream,) = [lane for lane in timeline["lanes"] if lane["name"] == "compute stream"]
    assert timeline["grain"] > 0
    assert sum(end - start for start, end, *_ in stream["bars"]) < 0.1 * timeline["length"]


def test_each_point_of_the_scaling_curve_is_what_simulate_gives(stepsim, page):
    job = "--model gpt2 --gpu a100 --samples 64000 --set prices.per_gpu_hour=2"
    data = page(f"simulate {job}").data
    points = [point["result"] for point in data["scaling"][0]["points"]]
    assert [point["gpus"] for point in points] == [1, 2, 4, 8]
    costs = {point["label"].split()[0]: point for point in data["tradeoffs"]["points"]}
    for point in points:
        alone = stepsim.json("simulate", *job.split(), "--gpus", point["gpus"])
        assert point["step_time"] == approx(alone["step_time_s"])
        assert point["step_time_range"] == approx(alone["step_time_range_s"])
        hours = 64000 / alone["samples_per_s"] / 3600
        assert costs[str(point["gpus"])]["money"] == approx(2 * point["gpus"] * hours)


def test_the_frontier_is_that_of_the_plan(page):
    made = page("plan --model gpt2 --gpu 3090 --gpus 4 --samples 1e5 --price-per-gpu-hour 0.3")
    drawn = [point for point in made.data["tradeoffs"]["points"] if point["on_frontier"]]
    assert len(drawn) > 1
    assert [point["money"] for point in drawn] == [each["cost"] for each in made.answer["frontier"]]
    for job in made.data["jobs"]:
        assert job["simulated_step_time"] == approx(job["result"]["step_time"])


@pytest.mark.parametrize(
    "line",
    [
        f"compare {DDP} --observed 0.25s --with cluster.nvlink=pairs --with gpu=4090 --as-stated",
        "compare --model gpt2 --gpu 3090 --gpus 2 --with gpus=4 --replan --lora 8",
        "explain examples/chatglm/train.sh --gpu rtx-3090 --observed 124.55s",
        "explain examples/llama-13b-two-nodes.yaml --observed 'nodes=1 1h/run' --observed 12h/run",
    ],
)
def test_each_job_is_drawn_as_it_was_answered(page, line):
    jobs = page(line).data["jobs"]
    assert len(jobs) == 1 + line.count("--with")
    for job in jobs:
        assert job["simulated_step_time"] == approx(job["result"]["step_time"], rel=0.01)


def test_a_huge_step_makes_a_page_of_bounded_size(page):
    line = "--model llama-2-70b --machine dgx-h100 --nodes 80 --framework megatron"
    made = page(f"simulate {line} --tensor-parallel 8 --pipeline-parallel 40 --grad-accum 640")
    (job,) = made.data["jobs"]
    lanes = job["timeline"]["lanes"]
    assert len(lanes) < 48
    assert lanes[-1]["process"].startswith("stage 39")
    assert job["timeline"]["lanes_left_out"] > 0
    assert sum(len(lane["bars"]) for lane in lanes) <= 4000
    assert len(job["memory"]) <= 4 * 601


def test_the_page_is_written_whole_or_not_at_all(stepsim, page, tmp_path):
    job = ["simulate", *DDP.split(), "--html"]
    path = tmp_path / "page"
    assert stepsim.text(*job, path) == stepsim.text(*job[:-1])
    before = path.read_bytes()
    stepsim.text(*job, path)
    assert path.read_bytes() == before
    assert b"Plotly, Inc.\n* All rights reserved.\n* Licensed under the MIT license" in before

    stepsim.refusal(*job, path, "--grad-accum", 0)
    assert "one scenario" in stepsim.refusal(*job, path, "-", stdin="[{}, {}]")
    assert "cannot be written" in stepsim.refusal(*job, tmp_path / "no" / "page.html")
    script = tmp_path / "train.sh"
    script.write_text("python train.py\n")
    assert "exists" in stepsim.refusal(*job, script)
    assert (path.read_bytes(), script.read_text()) == (before, "python train.py\n")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["page", "train.sh"]
