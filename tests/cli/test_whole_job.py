"""The job around the step. Each figure comes from arithmetic, or from batches drawn at random."""

import math
import random
import statistics

import manual
import pytest
from pytest import approx

LLAMA = "model=llama-2-7b cluster.gpu=a100-sxm-80gb"
LORA = f"{LLAMA} training.peft.rank=8"
PARAMETERS = 6_738_415_616


@pytest.fixture
def job(stepsim):
    def simulate(words, *flags):
        changes = [part for word in words.split() for part in ("--set", word)]
        return stepsim.json("simulate", *changes, *flags)

    return simulate


def phases(result):
    return result["whole_job"]["phases_s"]


def test_the_phases_add_up_and_leave_the_step_alone(job):
    step = job(LORA)
    whole = job(
        f"{LORA} data.samples=1000 data.epochs=2.5 data.workers=2 data.preprocess.processes=4 "
        "training.evaluation.samples=100 training.save.every_steps=1000 "
        "training.startup.build_time=40s"
    )
    assert "whole_job" not in step
    assert whole["step_time_s"] == step["step_time_s"]
    assert whole["run_time_s"] == phases(whole)["train"] == approx(2500 * step["step_time_s"])
    assert phases(whole)["build"] == 40
    low, high = whole["whole_job"]["total_range_s"]
    assert low < whole["whole_job"]["total_s"] < high
    assert whole["whole_job"]["total_s"] == approx(sum(phases(whole).values()))
    assert (whole["whole_job"]["evaluations"], whole["whole_job"]["saves"]) == (3, 3)


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ("data.samples=1000", 125),
        ("data.samples=1000 data.sharded=false", 500),
        ("data.samples=1000 data.epochs=3 training.max_steps=7", 7),
        ("training.max_steps=7", 7),
        ("data.samples=1000 training.evaluation.samples=0.2", 100),
        ("data.samples=1000 data.packing=true data.lengths.mean=256", 16),  # 125 sequences of 2048
    ],
)
def test_steps(job, words, steps):
    result = job(f"{LORA} cluster.gpus_per_node=4 training.micro_batch=2 {words}")
    assert result["whole_job"]["steps"] == steps


@pytest.mark.parametrize(
    ("words", "rate"),
    [
        ("processes=4", 40),
        ("processes=15", 150),  # With the waiting rank, just the 16 cores.
        ("processes=31", 155),  # 32 threads on 16 cores.
        ("processes=7 threads=9", 17.5),  # 64 threads.
        ("processes=16 every_rank=true", 80),
    ],
)
def test_preprocessing_slows_only_past_the_cores(job, words, rate):
    keys = " ".join(f"data.preprocess.{word}" for word in f"per_sample=0.1s {words}".split())
    result = job(f"{LORA} cluster.gpus_per_node=2 cluster.cpu_cores=16 data.samples=7000 {keys}")
    assert result["preprocess_samples_per_s"] == approx(rate)
    assert phases(result)["preprocess"] == approx(7000 / rate)


def test_more_gpus_do_not_preprocess_sooner_and_a_cache_does(job):
    words = f"{LORA} cluster.cpu_cores=64 data.samples=1e5 data.preprocess.processes=8"
    alone = phases(job(words))["preprocess"]
    assert phases(job(f"{words} cluster.gpus_per_node=8"))["preprocess"] == alone > 0
    assert phases(job(f"{words} data.preprocess.cached=true"))["preprocess"] == 0


def test_an_observed_rate_of_preprocessing_sets_its_time(job):
    words = f"{LORA} cluster.cpu_cores=32 data.samples=96470 data.preprocess.processes=12"
    assert phases(job(words, "--observed", "preprocess=43/s"))["preprocess"] == approx(96470 / 43)
    other = job(words, "--observed", "preprocess.processes=6 preprocess=20/s")
    assert other["preprocess_samples_per_s"] == approx(40)


def test_an_evaluation_is_the_forward_third_of_training(job):
    words = f"{LLAMA} training.grad_accum=64 data.samples=640 training.evaluation.samples=640"
    seen = phases(job(words))
    assert seen["evaluate"] / seen["train"] == approx(1 / 3, rel=0.15)


def test_an_evaluation_under_zero3_gathers_the_weights_for_each_batch(job):
    words = (
        f"{LORA} cluster.nodes=2 cluster.network.speed=1Gbit/s training.strategy=zero3 "
        "training.micro_batch=4 training.max_steps=1 training.evaluation.samples=80"
    )
    gather = PARAMETERS * 2 / 2 / 125e6  # At the wire's full rate, which TCP does not reach.
    assert 10 < phases(job(words))["evaluate"] / gather < 14
    assert 40 < phases(job(f"{words} training.evaluation.batch=1"))["evaluate"] / gather < 56


def test_checkpoints_on_a_slow_disk(job):
    words = (
        "cluster.gpus_per_node=8 training.strategy=zero3 training.max_steps=1000 "
        "training.save.every_steps=0.25 training.save.speed=100MB/s"
    )
    full = job(f"{LLAMA} {words}")
    assert full["whole_job"]["checkpoint_bytes"] == 14 * PARAMETERS
    assert phases(full)["save"] == approx((4 * 14 + 2) * PARAMETERS / 1e8)
    bare = job(f"{LLAMA} {words} training.save.with_optimizer=false")
    assert phases(bare)["save"] == approx(5 * 2 * PARAMETERS / 1e8)
    adapters = job(f"{LORA} {words}")
    trained = adapters["model"]["trainable_parameters"]
    assert adapters["whole_job"]["checkpoint_bytes"] == 14 * trained


def test_start_up(job):
    words = f"{LORA} training.max_steps=10 training.startup.load_speed=100MB/s"
    assert phases(job(words))["load"] == approx(2 * PARAMETERS / 1e8)
    assert phases(job(f"{words} training.startup.pretrained=false"))["load"] == 0
    assert phases(job(words))["compile"] == 0
    assert phases(job(f"{words} training.compile=true"))["compile"] > 60


def test_workers_are_forked_each_epoch_unless_they_persist(job):
    words = f"{LORA} data.samples=10 data.epochs=100 data.workers=8"
    once = phases(job(f"{words} data.persistent_workers=true"))["restart-workers"]
    assert phases(job(words))["restart-workers"] == approx(100 * once)


def drawn_length(batch, ranks, passes, meets, joined=False, grouped=False):
    """The mean tokens a sample that the slowest rank works on, over random steps."""
    draw = random.Random(1)
    spread = math.sqrt(math.log(1 + (400 / 600) ** 2))
    count = batch * ranks * passes * 400
    texts = [600 * draw.lognormvariate(-(spread**2) / 2, spread) for _ in range(count)]
    if grouped:
        run = 50 * batch * passes
        texts = [text for at in range(0, count, run) for text in sorted(texts[at : at + run])]
    combine = statistics.fmean if joined else max
    batches = iter(combine(texts[at : at + batch]) for at in range(0, count, batch))
    steps = [[[next(batches) for _ in range(ranks)] for _ in range(passes)] for _ in range(400)]
    if meets:
        return statistics.fmean(max(one) for step in steps for one in step)
    return statistics.fmean(max(map(statistics.fmean, zip(*step, strict=True))) for step in steps)


@pytest.mark.parametrize(
    ("strategy", "batch", "passes", "extra"),
    [
        ("ddp", 1, 1, ""),
        ("ddp", 1, 8, ""),
        ("zero1", 4, 8, ""),
        ("zero3", 1, 8, ""),
        ("fsdp", 4, 2, ""),
        ("zero2", 8, 1, "padding_free"),
        ("zero2", 8, 4, "group_by_length"),
    ],
)
def test_uneven_texts_cost_what_random_batches_do(job, strategy, batch, passes, extra):
    words = (
        f"{LORA} cluster.gpus_per_node=8 training.strategy={strategy} "
        f"training.micro_batch={batch} training.grad_accum={passes}"
    )
    uneven = job(
        f"{words} training.seq_len=8192 data.padding=longest data.lengths.mean=600 "
        f"data.lengths.deviation=400 {f'data.{extra}=true' if extra else ''}"
    )
    meets = strategy not in ("ddp", "zero1")
    length = drawn_length(
        batch, 8, passes, meets, extra == "padding_free", extra == "group_by_length"
    )
    even = job(f"{words} training.seq_len={round(length)}")
    assert uneven["step_time_s"] == approx(even["step_time_s"], rel=0.1)


@pytest.mark.parametrize(
    "words",
    [
        "training.strategy=ddp",
        "training.strategy=dp training.grad_accum=2",
        "training.strategy=zero2",
        "training.strategy=zero3",
        "training.strategy=fsdp training.grad_accum=2",
        "training.strategy=layer-split",
        "training.framework=megatron training.pipeline_parallel=4 training.grad_accum=32",
    ],
)
def test_memory_by_cause_adds_up_and_activations_follow_the_batch(job, words):
    def memory(batch):
        return job(f"{LLAMA} cluster.gpus_per_node=4 training.micro_batch={batch} {words}")[
            "memory"
        ]

    small, large = memory(8), memory(16)
    causes = ["weights", "optimizer", "gradients", "activations", "buffers", "cache", "context"]
    parts = [small[f"{cause}_bytes"] for cause in causes]
    assert min(parts) >= 0
    assert sum(parts) == approx(small["device_bytes"], abs=8)
    assert large["activations_bytes"] == approx(2 * small["activations_bytes"], rel=0.03)
    assert small["buffers_bytes"] < small["activations_bytes"]


def test_a_job_that_does_not_fit_shows_its_memory_by_cause(stepsim):
    text = stepsim.text("simulate", "--model", "llama-2-7b", "--gpu", "t4", "--max-steps", 10)
    assert "Where the memory goes, at its peak\n  optimizer" in text
    assert "The whole job\n  launch" in text


def test_batch_norms_add_small_waits_on_several_gpus_only(job):
    def step(words):
        return job(f"model=resnet-50 cluster.gpu=t4 training.micro_batch=32 {words}")["step_time_s"]

    assert step("training.sync_batch_norm=true") == step("")
    nodes = "cluster.nodes=2 cluster.network.latency=1ms"
    # Each of the 53 norms waits at least once for the other node, in each direction.
    assert step(f"{nodes} training.sync_batch_norm=true") > step(nodes) + 53e-3
    assert step(f"{nodes} training.broadcast_buffers=true") > step(nodes) + 1e-3


def test_the_manuals_commands_show_the_whole_job(stepsim):
    commands = manual.commands(manual.read("docs/whole-job.md"))
    assert len(commands) == 3
    for command in commands:
        assert "The whole job" in stepsim.text(*command.arguments)
