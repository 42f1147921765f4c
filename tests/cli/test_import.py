"""`stepsim import`, and a job's own files in place of a scenario."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
JOBS = ROOT / "tests/jobs"
SAMPLES = ROOT.parent / "shared/samples/jobs"
TRAIN = "python train.py --model_name_or_path gpt2"


def flat(tree, prefix=""):
    """By dotted key, without the section's name."""
    keys = {}
    for name, value in tree.items():
        section = "" if name in ("cluster", "training", "data") else f"{prefix}{name}."
        keys |= flat(value, section) if isinstance(value, dict) else {prefix + name: value}
    return keys


@pytest.fixture
def script(tmp_path):
    def write(text, name="train.sh"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample jobs are not here")
def test_every_sample_reads_right(stepsim):
    tool = [sys.executable, ROOT / "validation/tools/check-imports", SAMPLES]
    done = subprocess.run([*tool, "--command", stepsim.path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


# Worked out from the files, and from each front end's defaults.
FIXTURES = {
    "alpaca/train.sh": "strategy=fsdp gpus_per_node=4 micro_batch=4 grad_accum=8 precision=bf16 "
    "padding=longest p2p=false cpu_threads=1 save.every_steps=2000 epochs=3",
    "qwen/finetune.sh": "strategy=zero2 micro_batch=2 peft.method=lora bucket_size=400MB "
    "precision=bf16 checkpointing=full",
    "llava/finetune.sh": "model=vicuna-7b-v1.5 gpus_per_node=3 micro_batch=16 grad_accum=2 "
    "offload.params=cpu precision=fp16 peft.rank=128",
    "chat/run.sh": "framework=pytorch strategy=zero2 precision=fp16 micro_batch=8 seq_len=512",
    "chatglm/train.sh": "strategy=dp seq_len=256 peft.method=prefix quantization=int4",
    "handbook/run.sh": "strategy=zero3 gpus_per_node=8 objective=dpo epochs=2 seq_len=1024 "
    "checkpointing=full",
    "llama_factory/sft.yaml": "peft.rank=8 peft.targets=all-linear checkpointing=full "
    "preprocess.processes=16 evaluation.samples=0.1 evaluation.every_steps=200",
    "axolotl/qlora.yml": "quantization=nf4 attention=flash2 padding=fixed packing=true epochs=1",
    "torchtune/lora.yaml": "precision=pure-bf16 peft.rank=32 optimizer=adamw padding=fixed",
    "swift/sft.sh": "strategy=zero2 grad_accum=4 samples=2000 peft.method=lora precision=bf16",
    "slurm/train.sbatch": "nodes=2 gpus_per_node=4 cpu_cores=32 strategy=ddp precision=fp16-amp",
    "megatron/pretrain.sh": "grad_accum=8 tensor_parallel=2 checkpointing=0.25 model.n_head=16",
}


@pytest.mark.parametrize("name", FIXTURES)
def test_fixture(stepsim, name):
    found = flat(stepsim.json("import", JOBS / name)["scenario"])
    expected = dict(pair.split("=") for pair in FIXTURES[name].split())
    assert {key: json.dumps(found.get(key)).strip('"') for key in expected} == expected


@pytest.mark.parametrize(
    "setup",
    [
        "N=${A:-${B:-7}}",
        ": ${N:=3}; N=$(( (N + 1) ** 2 % 7 + (N > 2 ? 10 : 20) ))",
        "a=(3 5 7); a+=(9); N=$((a[1] * ${#a[@]} + ${a[-1]}))",
        "declare -A m=([7b]=4 [13b]=2); s=13b; N=${m[$s]}",
        "p=/x/llama-13b.json; p=${p##*-}; N=${p%%b*}",
        "p=a1a2; p=${p//a/}; N=${p:1:1}${#p}",
        "N=0; for i in {1..4} $(seq 2); do N=$((N + i)); done",
        "N=1; for ((i = 0; i < 5; i++)); do [ $i -eq 3 ] && continue; ((N *= 2)); done",
        "N=1; while [ $N -lt 20 ]; do let N=N*3; done",
        "f() { local N=$1; echo $((N * $2)); }; N=2; N=$(f 3 $N)$N",
        'if [ -z "$1" ] && [[ abc == a* ]]; then N=5; elif true; then N=6; else N=7; fi',
        "case x.yaml in *.json) N=1;; *.yml | *.yaml) N=2;; *) N=3;; esac",
        "G=0,1,2; N=$(echo $G | tr ',' '\\n' | wc -l)",
        "G=0,1,2; N=$(echo $G | awk -F, '{print NF}')",
        'IFS=, read -ra g <<< "4,5"; N=${#g[@]}',
        "N=`expr 3 \\* 4`; (N=1); N=2 true",
        "x=y; y=6; N=${!x}",
        "set -- -b 9; while getopts b: o; do N=$OPTARG; done",
        "eval 'N=$((2+2))' # N=5",
        "N=$(cat <<EOF\n1$((1+1))\nEOF\n)",
    ],
)
def test_the_shell_agrees_with_bash(stepsim, script, setup):
    printed = subprocess.check_output(["bash", "-c", f"{setup}\necho $N"], text=True)
    path = script(f"{setup}\n{TRAIN} --per_device_train_batch_size $N\n")
    assert stepsim.json("import", path)["scenario"]["training"]["micro_batch"] == int(printed)


def test_nothing_is_run(stepsim, script, tmp_path):
    stepsim.json("import", script(f"touch a; B=$(touch b); echo > c\n{TRAIN}"), cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["train.sh"]


def test_what_only_a_run_would_tell_is_missing_on_every_command(stepsim, script):
    path = script(f"B=$1\n{TRAIN} --per_device_train_batch_size $B\n")
    assert "training.micro_batch" in stepsim.json("import", path)["missing"]
    message = " ".join(stepsim.refusal("simulate", path, "--gpu", "a100").split())
    assert '"$1"' in message and "--micro-batch N" in message
    assert stepsim.json("simulate", path, "--gpu", "a100", "--micro-batch", 3)["global_batch"] == 3


def test_the_gpu_count_may_come_later(stepsim, script):
    path = script(f"N=$(nvidia-smi -L | wc -l)\n{TRAIN} --gradient_accumulation_steps $((8 / N))")
    found = flat(stepsim.json("import", path, "--gpus", 4)["scenario"])
    assert (found["strategy"], found["grad_accum"]) == ("dp", 2)
    assert stepsim.json("simulate", path, "--gpu", "a100", "--gpus", 4)["global_batch"] == 64


def test_a_variable_hides_links_that_the_machine_has(stepsim, script):
    cluster = script("cluster: {gpu: rtx-3090, nvlink: pairs}", "cluster.yaml")
    found = flat(stepsim.json("import", JOBS / "alpaca/train.sh", cluster)["scenario"])
    assert (found["gpu"], found["nvlink"]) == ("rtx-3090", "none")


def test_the_text_is_a_scenario_of_the_same_job(stepsim):
    job = [JOBS / "alpaca/train.sh", "--gpu", "a100"]
    again = stepsim.json("simulate", "-", stdin=stepsim.text("import", *job))
    assert again["step_time_s"] == stepsim.json("simulate", *job)["step_time_s"]


def test_origins_and_what_is_not_simulated(stepsim):
    path = JOBS / "llama_factory/sft.yaml"
    assert stepsim.json("import", path)["origins"]["training.seq_len"]["line"] == 11
    left_out = stepsim.json("simulate", path, "--gpu", "a100")["unmodelled"]
    assert "use_unsloth" in json.dumps(left_out)


@pytest.mark.parametrize("name", ["alpaca/train.sh", "qwen/ds.json", "llama_factory/sft.yaml"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_mark_and_other_line_ends_change_nothing(stepsim, script, name, line_end):
    text = "\ufeff" + (JOBS / name).read_text(encoding="utf-8").replace("\n", line_end)
    saved = stepsim.json("import", script(text, Path(name).name))
    assert saved["scenario"] == stepsim.json("import", JOBS / name)["scenario"]


REFUSED = {
    "large script": ("a.sh", "#" * 16_000_001, "16 MB"),
    "large config": ("a.json", '{"zero_optimization": {}}' + " " * 16_000_001, "16 MB"),
    "deep script": ("a.sh", "if true; then " * 66 + TRAIN + "; fi" * 66, "64 levels"),
    "deep word": ("a.sh", "echo " + "$(" * 100_000, "64 levels"),
    "deep config": ("a.json", '{"zero_optimization": ' + "[" * 100_000, "64 levels"),
    "recursion": ("a.sh", "f() { f; }; f", "64 levels"),
    "sources itself": ("a.sh", "source ./a.sh", "64 levels"),
    "bomb": ("a.sh", "A=xx\n" + "A=$A$A\n" * 60, "too much text"),
    "open quote": ("a.sh", 'echo "a\n' + TRAIN, "a.sh:1"),
    "no training": ("a.sh", "pip install torch", "no command"),
    "python": ("a.py", "import torch", "Python source"),
    "ppo": ("a.yaml", "finetuning_type: lora\nstage: ppo", '"ppo"'),
    "grpo": ("a.sh", "swift rlhf --rlhf_type grpo --model gpt2", '"grpo"'),
    "no number": ("a.sh", f"{TRAIN} --per_device_train_batch_size four", '"four"'),
    "no config": ("a.sh", "llamafactory-cli train other.yaml", "not found"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal(stepsim, script, case):
    name, text, expected = REFUSED[case]
    assert expected in " ".join(stepsim.refusal("import", script(text, name)).split())


def test_what_was_not_read_is_told_with_every_answer(stepsim, script):
    flags = "--gradient_acumulation_steps 16 --use_rslora true --magic_kernels true"
    answer = stepsim.json("simulate", script(f"{TRAIN} {flags}"), "--gpu", "t4")
    [slip] = answer["unmodelled"]
    assert "did you mean gradient_accumulation_steps?" in json.dumps(slip)
    assert any("Not read" in note and "--magic_kernels" in note for note in answer["notes"])


@pytest.mark.parametrize(
    ("ending", "kind"),
    [("-bnb-4bit", "nf4"), ("-AWQ", "int4"), ("-GPTQ-Int8", "int8"), ("-Instruct", None)],
)
def test_a_quantized_copy_is_known_by_its_name(stepsim, script, ending, kind):
    file = script(f"python train.py --model_name_or_path Qwen/Qwen2.5-14B{ending} --use_peft")
    assert stepsim.json("import", file)["scenario"]["training"].get("quantization") == kind


def test_a_blank_after_a_backslash_is_named(stepsim, script):
    cause = "never reach the program"
    cut_off = script("python train.py --bf16 \\ \n  --model_name_or_path gpt2\n")
    assert cause in " ".join(stepsim.refusal("simulate", cut_off, "--gpu", "3090").split())
    reached = script(f"{TRAIN} \\ \n  --per_device_train_batch_size 4\n")
    assert cause in " ".join(stepsim.json("simulate", reached, "--gpu", "3090")["notes"])
