"""`stepsim explain`: each rule on a job with that fault, and each suspect on a run with it."""

import json
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

LORA = "--model llama-2-7b --lora --seq-len 1024 --checkpointing full"
GPT2 = "--model gpt2 --seq-len 512 --precision bf16-amp"
RESNET = "--model resnet-50 --framework pytorch --precision fp16-amp --micro-batch 64"
NODES = "--model llama-2-7b --gpu a100-sxm-80gb --gpus 8 --strategy fsdp --micro-batch 2"


def flags_of(changes):
    return [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]


def finding(answer, cause):
    found = [each for each in answer["findings"] if each["cause"] == cause]
    assert found, [each["cause"] for each in answer["findings"]]
    return found[0]


@pytest.fixture
def explain(stepsim):
    return lambda flags, *more: stepsim.json("explain", *shlex.split(flags), *more)


@pytest.fixture
def simulate(stepsim):
    return lambda flags, *more: stepsim.json("simulate", *shlex.split(flags), *more)


FAULTY_JOBS = {
    "data-parallel": f"{GPT2} --gpu 3090 --gpus 2 --strategy dp --micro-batch 4",
    "split-layers": f"{LORA} --gpu a40 --gpus 4 --strategy layer-split --micro-batch 16",
    "slow-network": f"{NODES} --nodes 2 --network-speed 10Gbit/s",
    "fast-path-off": f"{NODES} --nvlink none --set cluster.p2p=false",
    "needless-sharding": f"{LORA} --gpu a40 --gpus 4 --strategy zero3",
    "cpu-offload": f"{GPT2} --gpu a40 --strategy zero2 --micro-batch 8 "
    "--set training.offload.optimizer=cpu",
    "sync-every-pass": f"{GPT2} --gpu 3090 --gpus 2 --micro-batch 2 --grad-accum 8 "
    "--set training.sync_every_pass=true",
    "pcie-bound": f"{GPT2} --gpu 3090 --gpus 2 --micro-batch 2",
    "slow-slot": f"{GPT2} --gpu a40 --gpus 2 --micro-batch 8 --pcie 3.0x1",
    "bad-gpu": f"{GPT2} --gpu a40 --gpus 2 --micro-batch 16 --set cluster.slow_gpu=0.3",
    "input-pipeline": f"{RESNET} --gpu a40 --set data.cpu_per_sample=5ms",
    "host-bound": f"{RESNET} --gpu a40 --set data.host_per_sample=5ms",
    "too-few-cores": f"{RESNET} --gpu a40 --gpus 2 --set data.cpu_per_sample=5ms "
    "--set data.workers=8 --set cluster.cpu_cores=2",
    "full-precision": "--model gpt2 --gpu a100-sxm-80gb --micro-batch 16 --precision fp32",
    "emulated-bf16": f"{GPT2} --gpu t4 --micro-batch 4",
    "eager-attention": "--model gpt2 --gpu a100-sxm-80gb --micro-batch 16 --attention eager",
    "small-micro-batch": f"{GPT2} --gpu h100-sxm --micro-batch 1 --grad-accum 16",
    "needless-checkpointing": f"{LORA} --gpu a100-sxm-80gb --micro-batch 4",
    "padding": f"{GPT2} --gpu a40 --micro-batch 32 --set data.lengths.mean=100",
}


@pytest.mark.parametrize("cause", FAULTY_JOBS)
def test_a_fix_gains_what_it_says_and_keeps_the_batch(explain, simulate, cause):
    job = FAULTY_JOBS[cause]
    answer = explain(job)
    found = finding(answer, cause)
    before, after = simulate(job), simulate(job, *flags_of(found["changes"]))
    assert found["certainty"] == "shown"
    assert found["speedup"] == pytest.approx(after["samples_per_s"] / before["samples_per_s"])
    assert 1 <= found["speedup_range"][0] <= found["speedup"] <= found["speedup_range"][1]
    assert after["fits"]
    assert after["global_batch"] == before["global_batch"] or "global batch" in found["fix"]
    gains = [each["speedup"] or 0 for each in answer["findings"]]
    assert gains == sorted(gains, reverse=True)


def test_fixes_together_are_simulated_not_multiplied(explain, simulate):
    job = "--model gpt2 --gpu a100-sxm-80gb --micro-batch 16 --precision fp32 --attention eager"
    together = explain(job, "--checkpointing", "full")["together"]
    before = simulate(job, "--checkpointing", "full")
    after = simulate(job, "--checkpointing", "full", *flags_of(together["changes"]))
    assert together["speedup"] == pytest.approx(before["step_time_s"] / after["step_time_s"])


HIDDEN_FAULTS = {
    "slow-network": (
        f"{NODES} --nodes 2 --network-speed 25Gbit/s",
        "cluster.network.speed=1Gbit/s",
    ),
    "fast-path-off": (NODES, "cluster.nvlink=none cluster.p2p=false"),
    "slow-slot": (f"{GPT2} --gpu a40 --gpus 2 --micro-batch 8", "cluster.pcie=3.0x1"),
    "bad-gpu": (NODES, "cluster.slow_gpu=0.25"),
    "input-pipeline": (f"{RESNET} --gpu a40 --set data.workers=4", "data.cpu_per_sample=40ms"),
    "host-bound": (f"{RESNET} --gpu a40", "data.host_per_sample=10ms"),
    "full-precision": (
        "--model gpt2 --gpu a100-sxm-80gb --micro-batch 16",
        "training.precision=fp32",
    ),
    "short-texts": (
        f"{LORA} --gpu a40 --micro-batch 16",
        "data.padding=longest data.lengths.mean=100",
    ),
}


@pytest.mark.parametrize("cause", HIDDEN_FAULTS)
def test_a_hidden_fault_is_suspected_with_a_value_that_gives_the_run(explain, simulate, cause):
    job, fault = HIDDEN_FAULTS[cause]
    observed = simulate(job, *(f"--set={each}" for each in fault.split()))["step_time_s"]
    answer = explain(job, "--observed", f"{observed}s")
    found = [each for each in answer["findings"] if each["cause"] == cause][-1]
    assert (answer["verdict"], answer["healthy"]) == ("unexplained", False)
    assert (found["certainty"], found["speedup"]) == ("suspected", None) and found["check"]
    again = simulate(job, *flags_of(found["would_need"]))["step_time_s"]
    assert again == pytest.approx(observed, rel=0.03)
    gap = observed - simulate(job)["step_time_s"]
    assert answer["unexplained"]["step_time_s"] == pytest.approx(gap)


def test_a_link_that_carries_too_little_is_no_suspect(explain):
    answer = explain(f"{LORA} --gpu a40 --gpus 2 --grad-accum 64 --observed 600s")
    assert not {"slow-slot", "acs-iommu"} & {each["cause"] for each in answer["findings"]}


def test_a_healthy_job_is_said_to_be(stepsim, explain, simulate):
    observed = ["--observed", f"{1.05 * simulate(NODES)['step_time_s']}s"]
    answer = explain(NODES, *observed)
    assert (answer["verdict"], answer["healthy"], answer["unexplained"]) == ("hardware", True, None)
    assert stepsim.text("explain", *NODES.split(), *observed).startswith("The job is healthy")


def test_a_job_that_will_not_start_is_not_healthy_unless_it_ran(stepsim, explain, simulate):
    job = (
        "--model llama-3-8b --machine dgx-h100 --framework megatron --strategy zero1 "
        "--tensor-parallel 2 --context-parallel 2 --seq-len 8190 --grad-accum 32"
    )
    answer = explain(job)
    assert (answer["verdict"], answer["healthy"]) == ("settings", False)
    assert "no multiple of 4" in answer["findings"][0]["evidence"]
    assert stepsim.text("explain", *job.split()).startswith("The job will not start")
    ran = explain(job, "--observed", f"{simulate(job)['step_time_s']}s")
    assert "will-not-start" not in json.dumps(ran["findings"])


@pytest.mark.parametrize(("size", "starts"), [(4, True), ("auto", True), (2, False)])
def test_the_trainer_stops_at_a_batch_that_deepspeed_contradicts(explain, tmp_path, size, starts):
    (tmp_path / "ds.json").write_text(json.dumps({"train_micro_batch_size_per_gpu": size}))
    (tmp_path / "t.sh").write_text(
        "torchrun --nproc_per_node 2 train.py --model_name_or_path gpt2 --output_dir out "
        "--per_device_train_batch_size 4 --deepspeed ds.json"
    )
    findings = explain("--gpu a100", tmp_path / "t.sh")["findings"]
    assert ("will-not-start" not in [each["cause"] for each in findings]) == starts


def test_two_runs_are_compared_by_samples(explain):
    job = f"{GPT2} --gpu 3090 --gpus 2 --nvlink pairs --micro-batch 16"
    answer = explain(job, "--observed", "0.25s", "--observed", "gpus=1 0.24s")
    assert answer["contrasts"][0]["observed_ratio"] == pytest.approx(2 * 0.24 / 0.25)
    assert answer["findings"][0]["cause"] == "misread-step"


def test_the_run_that_disappoints_is_explained_whichever_the_file_describes(explain):
    runs = ["--observed", "nodes=1 1h/run", "--observed", "nodes=2 12h/run"]
    answer = explain("examples/llama-13b-two-nodes.yaml --nodes 1", *runs)
    assert (answer["run"]["with"], answer["findings"][0]["cause"]) == ("nodes=2", "slow-network")


def test_steps_that_do_not_fall_with_more_gpus_show_unsharded_data(explain):
    job = f"{RESNET} --gpu a40 --gpus 4 --samples 64000"
    found = finding(explain(job, "--observed", "epoch_steps=1000"), "unsharded-data")
    assert (found["certainty"], found["speedup"]) == ("shown", pytest.approx(4))
    sharded = explain(job, "--observed", "epoch_steps=250")
    assert "unsharded-data" not in {each["cause"] for each in sharded["findings"]}


@pytest.mark.parametrize(
    "job",
    [
        "--model llama-2-7b --gpu 4090 --gpus 2 --micro-batch 4",
        "--model llama-2-7b --gpu 4090 --lora --micro-batch 16",
        "--model llama-2-13b --gpu a100-sxm-80gb --gpus 8 --micro-batch 4",
    ],
)
def test_each_way_to_fit_does(stepsim, explain, simulate, job):
    answer = explain(job)
    assert answer["verdict"] == "does-not-fit" and answer["findings"]
    for found in answer["findings"]:
        assert simulate(job, *flags_of(found["changes"]))["fits"]
    first = simulate(job, *flags_of(answer["findings"][0]["changes"]))
    assert first["global_batch"] == answer["result"]["global_batch"]
    assert re.search(r"\n  weights +[\d.]+ GiB", stepsim.text("explain", *job.split()))


TIMEOUT = (
    "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={}, OpType=ALLREDUCE)"
)
SOCKETS = "a:1:2 [0] NCCL INFO Channel 00/0 : 8[0] -> 0[0] [receive] via NET/Socket/0"
ROOT_LINE = "Using /cache/py310 as PyTorch extensions root..."
LOGS = [
    (
        "ERROR: Unexpected bus error. This might be caused by insufficient shared memory (shm).",
        "shared-memory",
        "shown",
    ),
    (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "out-of-memory",
        "shown",
    ),
    (
        "[launch.py:321] ['python', 'train.py'] exits with return code = -9",
        "host-out-of-memory",
        "suspected",
    ),
    (SOCKETS, "fast-path-off", "suspected"),
    (f"NCCL INFO NCCL_IB_DISABLE set by environment to 1.\n{SOCKETS}", "fast-path-off", "shown"),
    ("NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct", "fast-path-off", "suspected"),
    (TIMEOUT.format(1), "acs-iommu", "suspected"),
    (TIMEOUT.format(90210), "rank-mismatch", "suspected"),
    (f"{ROOT_LINE}\n{ROOT_LINE}", "stale-lock", "suspected"),
    ("RuntimeError: Error building extension 'fused_adam'", "extension-build", "shown"),
]


@pytest.mark.parametrize(("lines", "cause", "certainty"), LOGS)
def test_a_log_alone(stepsim, tmp_path, lines, cause, certainty):
    log = tmp_path / "训练 output"
    log.write_bytes(f"\ufeff开始\n{lines}\n".replace("\n", "\r\n").encode())
    for way in ([log], ["--observed", log], ["--observed", lines]):
        answer = stepsim.json("explain", *way)
        assert (answer["verdict"], answer["result"]) == ("log", None)
        first = answer["findings"][0]
        assert (first["cause"], first["certainty"]) == (cause, certainty) and first["check"]


@pytest.mark.parametrize(
    "lines",
    [
        "NCCL INFO Using network Socket\nNCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC",
        f"{ROOT_LINE}\nLoading extension module wkv...\n{{'loss': 2.1}}",
        "",
    ],
)
def test_a_log_in_order_has_no_findings(stepsim, tmp_path, lines):
    (tmp_path / "train.log").write_text(lines)
    assert stepsim.json("explain", tmp_path / "train.log")["findings"] == []


def test_a_message_is_found_deep_in_a_large_log(stepsim, tmp_path):
    log = tmp_path / "train.log"
    log.write_text(("x" * 999 + "\n") * 17_000 + "CUDA out of memory\n")
    assert "train.log:17001" in stepsim.json("explain", log)["findings"][0]["evidence"]


def test_a_log_beside_a_job_is_evidence(explain, simulate, tmp_path):
    (tmp_path / "nccl.log").write_text(SOCKETS)
    answer = explain(f"{NODES} --nodes 2", tmp_path / "nccl.log")
    over_tcp = simulate(f"{NODES} --nodes 2 --network ethernet")
    assert answer["result"]["step_time_s"] == pytest.approx(over_tcp["step_time_s"])
    # Sockets are a fault only where there is something faster, which was assumed.
    assert finding(answer, "fast-path-off")["certainty"] == "suspected"
    stated = explain(f"{NODES} --nodes 2 --network infiniband", tmp_path / "nccl.log")
    assert finding(stated, "fast-path-off")["certainty"] == "shown"


def script(folder, environment, launcher="torchrun --nproc_per_node 4", more=""):
    path = folder / "train.sh"
    path.write_text(
        f"export {environment}\n{launcher} train.py --model_name_or_path gpt2-large --bf16 "
        f"--per_device_train_batch_size 8 --max_seq_length 512 --pad_to_max_length {more}\n"
    )
    return path


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ("NCCL_P2P_DISABLE=1", "fast-path-off"),
        ("CUDA_LAUNCH_BLOCKING=1", "extra-syncs"),
        ("OMP_NUM_THREADS=64", "oversubscribed-threads"),
        ("CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7", "idle-gpus"),
    ],
)
def test_the_environment_of_a_script_is_read(explain, tmp_path, environment, cause):
    answer = explain(
        "--gpu a100-sxm-80gb --set cluster.cpu_cores=48", script(tmp_path, environment)
    )
    found = finding(answer, cause)
    assert f"train.sh:1 sets {environment}" in found["evidence"]
    assert "train.sh:" in found["lines"][0]


def test_what_is_not_simulated_stands_beside_the_verdict(stepsim, tmp_path):
    path = script(tmp_path, "A=1", more="--use_peft --use_dora")
    assert stepsim.json("explain", path, "--gpu", "a40")["unmodelled"]
    text = stepsim.text("explain", path, "--gpu", "a40")
    assert text.index("dora") < text.index("  Job  ")


def test_a_list_is_answered_in_order(stepsim):
    job = {"model": "gpt2", "cluster": {"gpu": "a40"}}
    answers = stepsim.json("explain", "-", stdin=json.dumps([job, {"model": "gpt2"}]))
    assert answers[0]["verdict"] == "hardware" and "error" in answers[1]


def test_a_missing_log_is_refused(stepsim):
    assert "nowhere.log" in stepsim.refusal("explain", "nowhere.log")


def test_the_manual_lists_every_cause():
    code = "".join(file.read_text() for file in (ROOT / "planner/diagnosis").rglob("*.cpp"))
    slugs = set(re.findall(r'"([a-z]+(?:-[a-z0-9]+)+)"', code)) - {"llama-factory"}
    manual = (ROOT / "docs/explain.md").read_text()
    assert len(slugs) > 30 and {slug for slug in slugs if f"`{slug}`" not in manual} == set()


def test_a_crash_is_not_hidden_by_a_finished_preprocessing_bar(explain, tmp_path):
    (tmp_path / "run.log").write_text(
        "Map: 100%|##########| 6000/6000 [00:20<00:00, 300.00 examples/s]\n"
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
    )
    answer = explain(f"{LORA} --gpu 3090 --samples 6000", tmp_path / "run.log")
    assert answer["verdict"] == "does-not-fit"


def test_torchtune_is_not_told_to_use_deepspeed(explain):
    job = "--model llama-3-8b --gpu 3090 --gpus 2 --framework torchtune --strategy fsdp --lora"
    findings = explain(f"{job} --micro-batch 2")["findings"]
    assert findings
    assert not [each for each in findings if "zero" in each["changes"].get("training.strategy", "")]
