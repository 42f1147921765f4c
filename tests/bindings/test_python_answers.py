"""Each function gives what the program prints for the same question."""

import doctest
import html
import json
import pickle
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import stepsim as package
from stepsim._record import Record, _hints

ROOT = Path(__file__).resolve().parents[2]
JOB = {"model": "gpt2", "gpu": "rtx-3090", "gpus": 2, "micro_batch": 2}
FLAGS = "--model gpt2 --gpu rtx-3090 --gpus 2 --micro-batch 2"
LOG = "validation/measurements/collectives/comaniac-6x4090.json"
SCRIPT = "examples/chatglm/train.sh"

QUESTIONS = {
    f"simulate {FLAGS} --lora 4 --samples 1000 --observed 0.2s": lambda: package.simulate(
        **JOB, lora=4, samples=1000, observed="0.2s"
    ),
    "simulate --model gpt2 --machine dgx-a100 --nodes 2 --network roce --network-speed 25Gbit/s": (
        lambda: package.simulate(
            model="gpt2", machine="dgx-a100", nodes=2, network="roce", network_speed="25Gbit/s"
        )
    ),
    f"simulate {FLAGS} --set tensor_parallel=2 --framework megatron": lambda: package.simulate(
        **JOB, tensor_parallel=2, framework="megatron"
    ),
    f"compare {FLAGS} --with nvlink=pairs --with gpus=1 --price 100 --hour-worth 2": (
        lambda: package.compare(
            **JOB, options=[{"nvlink": "pairs"}, "gpus=1"], price=100, hour_worth=2
        )
    ),
    f"compare {FLAGS} --as-stated --sweep micro_batch=1,4": lambda: package.compare(
        **JOB, as_stated=True, sweep={"micro_batch": (1, 4)}
    ),
    f"plan {FLAGS} --global-batch 4..8 --goal cost --price-per-gpu-hour 0.4": lambda: package.plan(
        **JOB, global_batch=(4, 8), goal="cost", price_per_gpu_hour=0.4
    ),
    f"explain {FLAGS} --strategy dp": lambda: package.explain(**JOB, strategy="dp"),
    "explain examples/rwkv/train.log": lambda: package.explain(Path("examples/rwkv/train.log")),
    f"import {SCRIPT}": lambda: package.import_job(SCRIPT),
    f"calibrate --from {LOG} --pcie 4.0x8": lambda: package.calibrate(LOG, pcie="4.0x8"),
    "collective --gpu t4 --gpus 4 --op all_reduce --bytes 1GiB": lambda: package.collective(
        gpu="t4", gpus=4, op="all_reduce", bytes="1GiB"
    ),
    "topology --gpu 3090 --gpus 4 --nvlink [[0,1]]": lambda: package.topology(
        gpu=3090, gpus=4, nvlink=[(0, 1)]
    ),
    "list": package.catalog,
}


@pytest.fixture(autouse=True)
def in_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


def undeclared(record):
    """Keys of the JSON that a type checker would not know."""
    for key in record.to_dict():
        if type(record) is not Record and key not in _hints(record):
            yield f"{type(record).__name__}.{key}"
        value = record[key]
        for item in value[:2] if isinstance(value, list) else [value]:
            if isinstance(item, Record):
                yield from undeclared(item)


@pytest.mark.parametrize("line", QUESTIONS)
def test_an_answer_is_the_programs(stepsim, line, tmp_path):
    answer = QUESTIONS[line]()
    assert json.dumps(answer.to_dict()) == json.dumps(stepsim.json(*line.split()))
    assert str(answer) + "\n" == stepsim.text(*line.split())
    assert list(undeclared(answer)) == [], "declare these in bindings/stepsim/_results.py"

    copy = pickle.loads(pickle.dumps(answer))
    assert (copy, str(copy), copy._repr_html_()) == (answer, str(answer), answer._repr_html_())
    answer.save(tmp_path / "answer.json")
    loaded = package.load(tmp_path / "answer.json")
    assert loaded == answer
    assert str(loaded).startswith(type(answer).__name__)


def test_doctor_checks_a_saved_machine(stepsim, tmp_path):
    package.doctor(save=tmp_path / "machine")
    checkup = package.doctor(JOB, root=tmp_path / "machine")
    assert checkup.to_dict() == stepsim.json(
        "doctor", *FLAGS.split(), "--root", tmp_path / "machine"
    )


def test_keys_are_attributes():
    result = package.simulate(JOB)
    data = result.to_dict()
    assert result.memory.device_bytes == result["memory"]["device_bytes"]
    assert result.memory.device_bytes == data["memory"]["device_bytes"]
    assert result.assumptions[0].key == data["assumptions"][0]["key"]
    assert result.epoch_time_s is None
    assert {*data, "epoch_time_s", "plot"} <= set(dir(result))
    with pytest.raises(AttributeError, match="step_time"):
        _ = result.step_time

    data["memory"].clear()
    result.breakdown_s.clear()
    assert result == package.simulate(JOB) != package.simulate(JOB, gpus=1)


def test_parts_of_answers_are_questions_again():
    best = package.plan(JOB, global_batch=8).best
    assert package.simulate(best.scenario).step_time_s == best.result.step_time_s
    assert package.simulate(best) == package.simulate(**best.scenario)

    finding = next(each for each in package.explain(JOB, strategy="dp").findings if each.changes)
    fixed = package.compare(JOB, strategy="dp", options=finding.changes, as_stated=True)
    assert fixed.options[0].speedup == pytest.approx(finding.speedup)


def test_files_are_written(stepsim, tmp_path):
    package.simulate(JOB, trace=tmp_path / "ours.json")
    stepsim.text("simulate", *FLAGS.split(), "--trace", tmp_path / "theirs.json")
    assert (tmp_path / "ours.json").read_text() == (tmp_path / "theirs.json").read_text()

    plans = package.plan(JOB, global_batch=4, emit=tmp_path / "launch", script="mine.py")
    assert plans.written
    assert any("mine.py" in file.read_text() for file in (tmp_path / "launch").iterdir())


def test_a_page_is_the_programs_also_after_pickling(stepsim, tmp_path):
    job, trace = tmp_path / "job.yaml", tmp_path / "trace.json"
    job.write_text("{model: gpt2, cluster: {gpu: t4}}")
    result = package.simulate(job, trace=trace, html=tmp_path / "ours.html")
    assert stepsim.run("simulate", job, "--html", tmp_path / "theirs.html").returncode == 0
    page = (tmp_path / "theirs.html").read_bytes().decode()
    same = page == (tmp_path / "ours.html").read_bytes().decode()
    assert same  # Not in one line, or a failure would compare megabytes.

    trace.unlink()
    copy = pickle.loads(pickle.dumps(result))
    same = copy.to_html() == page
    assert same and not trace.exists()
    job.write_text("{model: gpt2, cluster: {gpu: a10}}")
    with pytest.raises(package.InputError, match="have changed since"):
        copy.to_html()
    with pytest.raises(package.InputError, match="only figures"):
        package.Simulation(result.to_dict()).to_html()


def test_names_stay_text_in_a_notebook():
    name = "<script>alert(1)</script>"
    plans = package.plan(
        model="gpt2", global_batch=1, machines=[{"name": name, "cluster": {"gpu": "t4"}}]
    )
    rows = package.sweep(model="gpt2", grid={"gpu": [name]})
    for answer in (plans, package.Plans(plans.to_dict()), rows):
        assert name in html.unescape(answer._repr_html_())
        assert "<script" not in answer._repr_html_()


def test_the_docstrings_examples_hold():
    names = [each.name for each in pkgutil.iter_modules(package.__path__) if not each.ispkg]
    modules = [package, *(import_module(f"stepsim.{name}") for name in names if name != "_core")]
    outcomes = [doctest.testmod(module) for module in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 20
    assert sum(outcome.failed for outcome in outcomes) == 0


def test_nothing_optional_is_needed():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "torch", "numpy", "transformers"]))
import stepsim
result = stepsim.simulate(model="gpt2", gpu="t4")
for form in (result.to_pandas, result.plot):
    try:
        form()
    except ImportError as error:
        print(error)
"""
    pandas, plot = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "stepsim[pandas]" in pandas
    assert "stepsim[plot]" in plot
