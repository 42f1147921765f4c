"""Sweeps and prices. Each turning point is checked by asking again on both sides of it."""

import json
import shlex

import pytest

JOB = "--model gpt2 --gpu 3090 --gpus 2 --pcie 4.0x16 --micro-batch 4"
TWO_NODES = "examples/llama-13b-two-nodes.yaml"


def ask(stepsim, line):
    return stepsim.json("compare", *shlex.split(line))


def read(stepsim, line):
    text = stepsim.text("compare", *shlex.split(line))
    assert max(map(len, text.splitlines())) <= 100
    return " ".join(text.split())


def turns(answer):
    return {point["kind"]: point for point in answer["sweep"]["curves"][0]["turning_points"]}


@pytest.mark.parametrize(
    ("sweep", "points"),
    [
        ("gpus=1..4", "1 2 3 4"),
        ("gpus=4..1", "1 2 3 4"),
        ("micro_batch=1..24", "1 2 4 8 16 24"),
        ("nodes=4, 1,2", "4 1 2"),
        ("nodes=[1,2]", "1 2"),
        ("network.speed=1 Gbps..30 Gbps", "1Gbit/s 2.5Gbit/s 5Gbit/s 10Gbit/s 25Gbit/s 30Gbit/s"),
        ("network.speed=10,25Gbit/s", "10Gbit/s 25Gbit/s"),
        ("network.latency=10us..100us", "10us 20us 50us 100us"),
        ("ram=32..128GiB", "32GiB 64GiB 128GiB"),
        ("power_limit=250W..350W", "250W 260W 280W 300W 320W 340W 350W"),
        ("pcie=3.0x4..4.0x16", "3.0x4 3.0x8 3.0x16 4.0x16"),
        ("model.n_layer=6..24", "6 12 24"),
        ("gpu=3090,t4", "3090 t4"),
        ("nvlink=none,[[0,1]]", "none [[0,1]]"),
    ],
)
def test_a_sweep_gives_what_its_points_give_one_by_one(stepsim, sweep, points):
    answer = ask(stepsim, f"{JOB} --sweep '{sweep}'")
    assert answer["sweep"]["points"] == points.split()
    key = sweep.split("=")[0]
    options = " ".join(f"--with '{key}={point}'" for point in points.split())
    assert answer["options"] == ask(stepsim, f"{JOB} {options} --as-stated")["options"]


def test_the_network_speed_at_which_a_second_node_pays(stepsim):
    sweep = "--sweep network.speed=1Gbit/s..400Gbit/s"
    second = f"{TWO_NODES} --set nodes=1"
    tie = turns(ask(stepsim, f"{second} --with nodes=2 {sweep}"))["break-even"]
    speed = tie["value"]
    assert tie["range"][0] < speed < tie["range"][1]
    assert 1e9 < speed < 2.4e9  # 98 GB a pass, against the 40 to 70 s that one node takes.
    around = [f"--with 'nodes=2 network.speed={speed * share:.0f}B/s'" for share in (0.99, 1.001)]
    below, above = ask(stepsim, f"{second} {' '.join(around)} --as-stated")["options"]
    assert below["speedup"] < 1 < above["speedup"]
    assert turns(ask(stepsim, f"{TWO_NODES} {sweep}"))["beats-one-node"]["value"] == speed
    assert f"beats the baseline from {tie['text']}" in read(
        stepsim, f"{second} --with nodes=2 {sweep}"
    )


def test_the_gpu_count_past_which_more_buys_nothing(stepsim):
    # Six cores can feed six ranks, and nothing else takes time.
    job = "--model gpt2 --gpu a100-sxm-80gb --seq-len 64 --set cpu_cores=6 --set host_per_sample=5s"
    assert turns(ask(stepsim, f"{job} --sweep gpus=1..16"))["levels-off"]["value"] == 6
    assert read(stepsim, f"{job} --sweep gpus=1..16").startswith("Past 6 GPUs, more gains 3% at")
    assert read(stepsim, f"{job} --sweep gpus=1..4").startswith("It still gains at 4 GPUs")


def test_the_largest_batch_that_fits(stepsim):
    edge = turns(ask(stepsim, f"{JOB} --sweep micro_batch=1..256"))["fits"]
    assert edge["holds"] == "below"
    sizes = (edge["value"], edge["value"] + 1)
    results = [stepsim.json("simulate", *JOB.split(), "--micro-batch", size) for size in sizes]
    assert [result["fits"] for result in results] == [True, False]


def test_a_sweep_at_each_sides_best_keeps_the_batch(stepsim):
    answer = ask(
        stepsim, "--model gpt2 --gpu t4 --with nodes=2 --sweep network.speed=0.1..25Gbit/s"
    )
    for method in answer["methods"]:
        assert {option["result"]["global_batch"] for option in method["options"]} == {64}
        speedups = [option["speedup"] for option in method["options"]]
        assert speedups[0] < speedups[-1] < 2.05
    assert turns(answer["methods"][-1])["break-even"]["holds"] == "above"


def test_cost_energy_and_payback_by_hand(stepsim):
    prices = "--price-per-gpu-hour 0.5 --price-per-kwh 0.3 --hour-worth 2"
    answer = ask(stepsim, f"{JOB} --samples 1e6 {prices} --with 'gpus=4 price=$1,200'")
    option = answer["options"][0]
    before, after = answer["baseline_cost"], option["cost"]
    assert before["per_hour"] == pytest.approx(2 * 0.5 + 0.3 * before["power_w"] / 1000)
    assert after["per_hour"] == pytest.approx(4 * 0.5 + 0.3 * after["power_w"] / 1000)
    # Two cards of 350 W for their busy share at least, and at most for all of it, with a host.
    baseline = answer["baseline"]
    assert 700 * baseline["gpu_busy_s"] / baseline["step_time_s"] < before["power_w"] < 1000
    hours = baseline["run_time_s"] / 3600
    assert before["per_run"] == pytest.approx(hours * before["per_hour"], rel=0.01)
    assert before["kwh_per_run"] == pytest.approx(hours * before["power_w"] / 1000, rel=0.01)

    payback = option["payback"]
    old_hours = payback["hours"] * option["speedup"]
    kept = old_hours * (before["per_hour"] + 2)
    assert kept == pytest.approx(1200 + payback["hours"] * (after["per_hour"] + 2))
    assert payback["hours_range"][0] < payback["hours"]


def test_a_lower_power_limit_draws_less(stepsim):
    answer = ask(stepsim, f"{JOB} --with power_limit=250W")
    saved = answer["baseline_cost"]["power_w"] - answer["options"][0]["cost"]["power_w"]
    assert 150 < saved < 200 / 0.9


def test_what_is_missing_for_a_payback_is_said(stepsim):
    assert "give --hour-worth" in read(stepsim, f"{JOB} --with nvlink=pairs --price 120")
    assert "give its --price" in read(stepsim, f"{JOB} --with nvlink=pairs --price-per-kwh 0.3")
    assert "never pays back" in read(stepsim, f"{JOB} --with gpus=1 --price 1 --hour-worth 1")
    assert "baseline's rent" in read(stepsim, f"{JOB} --with gpu=h200 --price-per-gpu-hour 1")
    assert "at your prices" not in read(stepsim, f"{JOB} --with nvlink=pairs")


def test_the_prices_of_a_plan_serve_unless_others_are_given(stepsim):
    def per_hour(**sections):
        call = ["compare", "-", *JOB.split(), "--with", "nodes=2", "--as-stated"]
        return stepsim.json(*call, stdin=json.dumps(sections))["options"][0]["cost"]["per_hour"]

    plan = {"goal": "cost", "price_per_gpu_hour": "$0.40/h"}
    assert per_hour(plan=plan) == pytest.approx(1.6)
    assert per_hour(plan=plan, prices={"per_gpu_hour": 1, "hourly": 3}) == 10
    assert per_hour() is None


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        ("$120", 120),
        ("1,200", 1200),
        ("USD 1,234,567.50", 1234567.5),
        ("1.200,50 €", 1200.5),
        ("0,300", 0.3),
        ("12,5", 12.5),
        ("1.125", 1.125),
        ("£1.2k", 1200),
    ],
)
def test_prices_are_read_as_people_type_them(stepsim, typed, amount):
    answer = ask(stepsim, f"{JOB} --with nvlink=pairs --as-stated --price '{typed}'")
    assert answer["options"][0]["payback"]["purchase"] == amount


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("--price cheap", '--price: prices.purchase: "cheap" is not a price'),
        ("--price 1,2,3", '--price: prices.purchase: "1,2,3" is not a price'),
        ("--price=-5", "--price: prices.purchase: -5 is too small"),
        ("--price €1.200", '--price: prices.purchase: "€1.200" may have a decimal point'),
        ("--price-per-hour 300/month", '--price-per-hour: prices.hourly: "300/month" is not in'),
        ("--set prices.purchse=3", "--set: prices.purchse: is not a known key"),
        ("--set prices=3", "--set: prices: holds keys"),
        ("--sweep gpus", '--sweep: "gpus" is not KEY=VALUES'),
        ("--sweep gpus=", "--sweep: cluster.gpus_per_node: has no values"),
        ("--sweep gpus=1..", "--sweep: cluster.gpus_per_node: needs both ends"),
        ("--sweep gpus=0..4", "--sweep: cluster.gpus_per_node: 0 is"),
        ("--sweep gpuz=1,2", "--sweep: gpuz: is not a known key"),
        ("--sweep strategy=ddp..zero3", "--sweep: training.strategy: has no values in between"),
        ("--sweep network.speed=1..400", "--sweep: cluster.network.speed: "),
        ("--sweep nodes=" + "1," * 101, "--sweep: cluster.nodes: has more than 100 values"),
        ("--sweep nodes=1,2 --sweep gpus=1,2", "--sweep: is given twice"),
    ],
)
def test_bad_prices_and_sweeps_are_refused_at_their_flag(stepsim, flags, start):
    call = shlex.split(f"compare {JOB} --with nvlink=none {flags}")
    assert stepsim.refusal(*call).startswith(start)
