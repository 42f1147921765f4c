"""--observed with pasted lines and logs, written here as each program writes them."""

import json
from datetime import timedelta

import pytest
from pytest import approx

JOB = ("simulate", "--model", "gpt2", "--gpu", "t4", "--gpus", 2, "--grad-accum", 4)


@pytest.fixture
def step(stepsim):
    def observed(words):
        (run,) = stepsim.json(*JOB, "--observed", words)["anchoring"]["runs"]
        assert run["figure"] == "step_time"
        return run["observed"]

    return observed


def clock(seconds):
    return str(timedelta(seconds=int(seconds))).removeprefix("0:")


def bar(done, total, elapsed, each, title=""):
    rate = f"{each:5.2f}s/it" if each > 1 else f"{1 / each:5.2f}it/s"
    return (
        f"\r{title}{100 * done // total:3}%|██▌   | {done}/{total} [{clock(elapsed)}<1:00, {rate}]"
    )


def trainer_console(each, steps=300, spike_every=None):
    """A slow first step, and an evaluation of 100 s with a bar of its own after each 50."""
    text = "Loading checkpoint shards: 100%|███| 4/4 [1:20:00<00:00, 1200.00s/it]\n"
    text += "model.safetensors:  10%|█  | 500M/5.0G [00:10<01:30, 50.0MB/s]\n"
    text += f"\r  0%|    | 0/{steps} [00:00<?, ?it/s]"
    elapsed, shown = 0, each + 40
    for done in range(1, steps + 1):
        took = each + (40 if done == 1 else 0) + (100 if done % 50 == 1 and done > 1 else 0)
        took += 16 if spike_every and done % spike_every == 0 else 0
        elapsed, shown = elapsed + took, 0.7 * shown + 0.3 * took
        text += bar(done, steps, elapsed, shown)
        if done % 10 == 0:
            text += f"\r{{'loss': 1.2, 'learning_rate': 1e-05, 'epoch': {done / steps}}}\n"
        if done % 50 == 0:
            text += "".join(f"\n{bar(n, 500, n / 5, 0.2)}\x1b[A" for n in range(1, 501, 7))
    return text


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("  1%|▏         | 12/1218 [24:54<41:43:27, 124.55s/it]", 124.55),
        (" 45%|████▌     | 450/1000 [03:45<04:35,  2.00it/s]", 0.5),
        ("\x1b[32m 45%|##  | 450/1000 [03:45<04:35,  2.00it/s, loss=1.2]\x1b[0m\x1b[A\r\n", 0.5),
        ("450/1000 [03:45<04:35,  2.00it/s]", 0.5),
        ("[03:45<04:35,  2.00it/s]", 0.5),
        ("450it [03:45,  2.00it/s]", 0.5),
        ("[rank0]: 2025-01-01 10:00:00 Train:  45%|█| 450/1000 [15:00<18:20,  2.00s/it]", 2),
        ("{'eval_loss': 1.0}  45%|█| 450/1000 [15:00<18:20,  2.00s/it]", 2),
        ("1|25|Loss: 1.52:   2%|▏  | 25/1625 [01:15<1:20:00,  3.00s/it]", 3),
        # Lightning counts batches, and a step has four.
        ("Epoch 3:  20%|██  | 100/500 [00:20<01:20,  5.00it/s, v_num=0, val_loss=1.2]", 0.8),
        ("Epoch 0:  20%|██  | 100/500 [45:00<3:00:00,  0.04it/s, v_num=0]", 108),
        ("Epoch 3/9 ━━━━╸━━━━━━ 100/500 0:00:20 • 0:01:20 5.00it/s v_num: 0.000", 0.8),
        (
            " [2025-01-01 10:00:00] iteration       20/  500000 | consumed samples:  20480 | "
            "elapsed time per iteration (ms): 2345.6 | global batch size:  1024 |",
            2.3456,
        ),
        (
            "epoch=0/micro_step=40/global_step=10, RunningAvgSamplesPerSec=3.9, "
            "CurrSamplesPerSec=4.0, MemAllocated=1.2GB, MaxMemAllocated=9.1GB",
            2,
        ),
        (
            "{'loss': 1.2, 'train_speed(iter/s)': 0.25, 'global_step/max_steps': '20/93', "
            "'elapsed_time': '1m 20s'}",
            4,
        ),
        ("{'train_runtime': '200', 'train_steps_per_second': '0.5', 'epoch': '1'}", 2),
        ("{'train_samples_per_second': 0.064, 'train_steps_per_second': 0.008}", 125),
        ("step: 10  loss: 8.1  tps: 2,048  mfu: 9%\nvalidate step: 10  tps: 9,000", 2),
        ("Step 9 | loss:1.2 lr:2e-05 tokens_per_second_per_gpu:2048.0 ", 2),  # 4 x 1024 tokens
    ],
)
def test_a_pasted_line(step, line, seconds):
    assert step(line) == approx(seconds)


def test_changes_go_before_a_paste_or_a_path(stepsim, tmp_path):
    line = "45%|█| 450/1000 [15:00<18:20,  2.00s/it]"
    for name in ("my run.log", "run.log"):
        (tmp_path / name).write_text(line)
    for words in (line, tmp_path / "my run.log", "run.log"):
        result = stepsim.json(*JOB, "--observed", f"gpus=1 {words}", cwd=tmp_path)
        (run,) = result["anchoring"]["runs"]
        assert (run["with"], run["observed"]) == ("gpus=1", 2)
    result = stepsim.json(*JOB, "--observed", "run.log 3GiB", cwd=tmp_path)
    assert [run["figure"] for run in result["anchoring"]["runs"]] == ["memory", "step_time"]


def test_a_scenario_names_its_log_from_its_own_folder(stepsim, tmp_path):
    (tmp_path / "out").write_text(trainer_console(2.5))
    (tmp_path / "job.yaml").write_text("model: gpt2\ncluster: {gpu: t4}\nobserved: {log: out}")
    result = stepsim.json("simulate", tmp_path / "job.yaml")
    assert result["anchoring"]["runs"][0]["observed"] == approx(2.5, rel=0.01)
    assert result["whole_job"]["steps"] == 300


@pytest.mark.parametrize("each", [0.31, 2.5, 47.0])
@pytest.mark.parametrize("form", ["plain", "crlf", "no-returns"])
def test_a_console_log_gives_its_steady_steps(step, tmp_path, each, form):
    text = trainer_console(each)
    if form == "crlf":
        text = "\ufeff" + text.replace("\n", "\r\n")
    if form == "no-returns":
        text = text.replace("\r", "")
    (tmp_path / "train.log").write_bytes(text.encode())
    assert step(tmp_path / "train.log") == approx(each, rel=0.05 if each > 40 else 0.02)


def test_a_loader_that_stalls_every_few_steps_is_part_of_the_step(step, tmp_path):
    (tmp_path / "train.log").write_text(trainer_console(1.5, steps=49, spike_every=4))
    assert step(tmp_path / "train.log") == approx(1.5 + 16 / 4, rel=0.05)


def test_llama_factory_and_swift(step, tmp_path):
    times = {done: 90 + 300.5 * done + 5000 * (done > 200) for done in range(10, 400, 10)}
    rows = [
        {"current_steps": done, "total_steps": 999, "elapsed_time": str(timedelta(0, int(time)))}
        for done, time in times.items()
    ]
    (tmp_path / "trainer_log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert step(tmp_path) == approx(300.5, rel=1e-3)

    rows = [
        {
            "global_step/max_steps": f"{done}/999",
            "elapsed_time": f"{t // 86400}d {t // 3600 % 24}h {t // 60 % 60}m {t % 60}s",
            "train_speed(s/it)": t / done,
        }
        for done, t in ((done, int(time)) for done, time in times.items())
    ]
    (tmp_path / "logging.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert step(tmp_path / "logging.jsonl") == approx(300.5, rel=1e-3)


def test_megatron_without_its_first_iterations(step, tmp_path):
    line = " iteration {:8}/ {:7} | elapsed time per iteration (ms): {} | lm loss: 1.0E+01 |\n"
    lines = (line.format(n, 5000, {1: 9e4, 2: 900}.get(n, 500 + n % 2)) for n in range(1, 41))
    (tmp_path / "slurm.out").write_text("".join(lines))
    assert step(tmp_path / "slurm.out") == approx(0.5005, rel=1e-3)


@pytest.mark.parametrize("indent", [2, None])
def test_trainer_state(stepsim, step, tmp_path, indent):
    history = [{"epoch": n / 2000, "loss": 1.0, "step": n} for n in range(1, 4001)]
    state = {"epoch": 2.0, "global_step": 4000, "log_history": history, "max_steps": 4000}
    path = tmp_path / "trainer_state.json"
    path.write_text(json.dumps(state, indent=indent))
    unfinished = stepsim.json(*JOB, "--samples", 8000, "--epochs", 2, "--observed", path)
    assert "anchoring" not in unfinished
    notes = " ".join(unfinished["notes"])
    assert "but no time" in notes
    assert "2,000 steps an epoch, and its scenario 1,000: as if every rank read every" in notes

    history += [{"eval_runtime": 500.0, "step": 2000}, {"eval_runtime": 500.0, "step": 4000}]
    history += [{"train_runtime": 13000.0, "train_steps_per_second": 0.308, "step": 4000}]
    path.write_text(json.dumps(state, indent=indent))
    assert step(path) == approx(3)


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("Map (num_proc=30):  81%|███ | 78240/96470 [2:35:00<20:00, 31.20 examples/s]", 8.413),
        ("Running tokenizer (num_proc=12): 112470 examples [29:49, 15.55 examples/s]", 15.55),
        ("Map:   0%|  | 2/96470 [00:04<53:00:00,  2.00s/ examples]", 0.5),
    ],
)
def test_a_bar_of_preprocessing_is_no_step(stepsim, line, rate):
    result = stepsim.json(*JOB, "--observed", line)
    assert "anchoring" not in result
    assert result["preprocess_samples_per_s"] == approx(rate, rel=1e-3)


@pytest.mark.parametrize(
    "line",
    [
        "Loading checkpoint shards: 100%|███| 4/4 [00:08<00:00,  2.00s/it]",
        "Validation DataLoader 0:  20%|██  | 100/500 [00:20<01:20,  5.00it/s]",
        "Epoch:  33%|███  | 1/3 [10:00<20:00, 600.00s/it]",
        "{'loss': 1.2, 'learning_rate': 1e-05, 'epoch': 0.5}",
    ],
)
def test_what_is_not_a_training_step_is_refused(stepsim, line):
    assert "shows no time of a training step" in stepsim.refusal(*JOB, "--observed", line)


def test_a_missing_log_is_named(stepsim):
    assert 'there is no file "runs/a.log"' in stepsim.refusal(*JOB, "--observed", "runs/a.log")


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        (" [ 121/3000 02:24 < 57:35, 0.83 it/s, Epoch 0.12/3]", 144 / 120),
        ("[ 501/3000 02:05 < 10:25, 4.00 it/s, Epoch 0.50/3]", 0.25),
        ("[3001/3001 1:00:00, Epoch 3/3]", 1.2),
        ("120/3000 [02:24<58:07,  1,20s/it]", 1.2),
        ("1.2 seconds per step", 1.2),
        ("1m30s", 90),
        ("0:01:30/step", 90),
        ("4 samples/s", 8 / 4),  # A step is 2 GPUs x 4 passes x 1,024 tokens.
        ("4,096 tokens per second", 8 * 1024 / 4096),
        ("4k tokens/s/GPU", 4 * 1024 / 4000),
    ],
)
def test_a_speed_as_people_have_it(step, words, seconds):
    assert step(words) == approx(seconds, rel=0.01)


@pytest.mark.parametrize("words", ["1:30", "1h30", "0 samples/s", "1,5 samples/s"])
def test_a_speed_that_could_mean_two_things_or_none_is_refused(stepsim, words):
    assert words in stepsim.refusal(*JOB, "--observed", words)
