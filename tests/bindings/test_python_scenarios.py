"""The ways to give a job, and what is said of a bad one."""

import json
import pickle
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import stepsim as package
from stepsim import Cluster, Data, InputError, Network, Peft, Scenario, Training

ROOT = Path(__file__).resolve().parents[2]
JOB = {"model": "gpt2", "gpu": "t4"}
KEYWORDS = JOB | {"nodes": 2, "network_speed": "10Gbit/s", "lora": 4, "cpu_per_sample": "5ms"}
NESTED = {
    "model": "gpt2",
    "cluster": {"gpu": "t4", "nodes": 2, "network": {"speed": "10Gbit/s"}},
    "training": {"peft": {"method": "lora", "rank": 4}},
    "data": {"cpu_per_sample": "5ms"},
}
CLUSTER = Cluster(gpu="t4", nodes=2, network=Network(speed="10Gbit/s"))
TRAINING = Training(peft=Peft(method="lora", rank=4))
DATA = Data(cpu_per_sample=timedelta(milliseconds=5))
TYPED = Scenario(model="gpt2", cluster=CLUSTER, training=TRAINING, data=DATA)
TINY = {"model_type": "gpt2", "n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 100}


@pytest.mark.parametrize(
    ("sources", "keys"),
    [
        ((), KEYWORDS),
        ((), NESTED),
        ((KEYWORDS,), {}),
        ((NESTED,), {"gpu": None}),
        ((TYPED,), {}),
        ((pickle.loads(pickle.dumps(TYPED)).to_dict(),), {}),
        ((CLUSTER, TRAINING, DATA), {"model": "gpt2"}),
        ((), {"model": "gpt2", "cluster": CLUSTER, "training": TRAINING, "data": DATA}),
        ((NESTED, {"gpus": 8}), {"cluster.gpus_per_node": None}),
        ((NESTED,), {"nodes": 2, "cluster": {"nodes": 4}}),
        ((KEYWORDS | {"lora": 64},), {"training.peft.rank": 4}),
    ],
)
def test_every_form_is_the_same_job(stepsim, sources, keys):
    expected = stepsim.json("simulate", "-", stdin=json.dumps(NESTED))
    assert package.simulate(*sources, **keys).to_dict() == expected


def test_numpy_is_taken_as_numbers():
    numpy = pytest.importorskip("numpy")
    keys = {"gpus": numpy.int64(2), "compile": numpy.True_, "checkpointing": numpy.float32(0.5)}
    expected = package.simulate(JOB, gpus=2, compile=True, checkpointing=0.5)
    assert package.simulate(JOB, **keys) == expected
    rows = package.sweep(JOB, grid={"micro_batch": numpy.arange(1, 3)})
    assert json.dumps([row.changes for row in rows]) == '[{"micro_batch": 1}, {"micro_batch": 2}]'


def test_anything_with_a_config_is_a_model(tmp_path):
    class Captured:
        def to_dict(self):
            return TINY

    (tmp_path / "config.json").write_text(json.dumps(TINY))
    expected = package.simulate(model=TINY, gpu="t4")
    assert package.simulate(Captured(), gpu="t4") == expected
    assert package.simulate(Scenario(model=Captured()), gpu="t4") == expected
    assert package.simulate(model=tmp_path, gpu="t4") == expected
    assert package.simulate(package.load(tmp_path / "config.json"), gpu="t4") == expected


def test_lora_can_be_turned_off():
    assert package.simulate(NESTED, lora=False).model == package.simulate(JOB).model


def test_a_dataset_gives_the_lengths(stepsim, tmp_path):
    texts = tmp_path / "texts.jsonl"
    texts.write_text('{"text": "one two three four"}\n' * 30)
    expected = stepsim.json("simulate", "--model", "gpt2", "--gpu", "t4", "--dataset", texts)
    assert package.simulate(JOB, dataset=texts).to_dict() == expected


def test_a_profile_is_a_machine(stepsim, tmp_path):
    log = ROOT / "validation/measurements/collectives/comaniac-6x4090.json"
    path = tmp_path / "machine.json"
    profile = package.calibrate(logs=[log], output=path)
    expected = stepsim.json("simulate", "--model", "gpt2", "--machine", path, "--gpus", 4)
    assert expected != package.simulate(model="gpt2", cluster=profile.cluster, gpus=4).to_dict()
    for machine in (profile, path, package.load(path), profile.to_dict()):
        assert package.simulate(model="gpt2", gpus=4, machine=machine).to_dict() == expected
    assert package.simulate(profile, model="gpt2", gpus=4).to_dict() == expected
    assert package.simulate({"model": "gpt2", "cluster": profile}, gpus=4).to_dict() == expected


def test_a_loaded_scenario_keeps_its_paths(stepsim, tmp_path):
    shutil.copy(ROOT / "examples/qwen2-vl/one-gpu.log", tmp_path / "run.log")
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/config.json").write_text(json.dumps(TINY))
    path = tmp_path / "job.yaml"
    path.write_text(
        "model: tiny\nmodel.n_layer: 3\nCluster: dgx-a100\ntraining: {peft: lora, Micro-Batch: 2}\n"
        "observed: [gpus=1 run.log]\nplan: {goal: cost}\n"
    )
    scenario = package.load(path)
    assert (scenario.cluster.gpus_per_node, scenario.training.micro_batch) == (8, 2)
    assert (scenario.plan, scenario.overrides) == ({"goal": "cost"}, {"model.n_layer": 3})
    assert package.simulate(scenario).step_time_s == stepsim.json("simulate", path)["step_time_s"]


def test_a_loaded_job_stands_for_its_files():
    script = ROOT / "examples/chatglm/train.sh"
    job = pickle.loads(pickle.dumps(package.load(script)))
    assert "cluster.gpu" in job.missing
    assert package.simulate(job, gpu="3090") == package.simulate(script, gpu="3090")


def test_a_list_loads_as_a_list(stepsim, tmp_path):
    path = tmp_path / "jobs.json"
    path.write_text(json.dumps([NESTED, {"model": "gpt2"}]))
    first, second = package.load(path)
    assert (first.cluster, second) == (CLUSTER, Scenario(model="gpt2"))
    with pytest.raises(InputError, match="stepsim.sweep"):
        package.simulate(path)

    path.write_text(stepsim.text("simulate", path, "--json"))
    result, refusal = package.load(path)
    assert result == package.simulate(first)
    assert "cluster.gpu: is missing" in str(refusal)


def test_an_answer_loads_however_it_was_written(tmp_path):
    answer = package.explain(JOB)
    text = json.dumps(answer.to_dict(), sort_keys=True, indent=1)
    for variant in (text.replace("\n", ""), "\ufeff" + text.replace("\n", "\r\n")):
        (tmp_path / "answer").write_bytes(variant.encode())
        assert package.load(tmp_path / "answer") == answer


def test_the_typed_objects_have_every_key(stepsim):
    keys = stepsim.text("list", "keys", "--json")
    script = [sys.executable, ROOT / "scripts/python-types"]
    made = subprocess.check_output(script, input=keys, text=True)
    assert made == (ROOT / "bindings/stepsim/_scenario.py").read_text(), "run scripts/python-types"
    with pytest.raises(AttributeError):
        Scenario().training.micro_bach = 2


def endless():
    config = {"model_type": "gpt2"}
    config["inner"] = config
    return config


def vast():
    items = ["x" * 100_000]
    for _ in range(40):
        items = [items, items]
    return items


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"micro_bach": 2}, "micro_bach", 'did you mean "micro_batch"?'),
        ({"micro_bach": None}, "micro_bach", 'did you mean "micro_batch"?'),
        ({"batch_size": 2}, "batch_size", 'did you mean "micro_batch"?'),
        ({"trase": "a.json"}, "trase", 'did you mean "trace"?'),
        ({"cluster": {"nvlnk": 1}}, "cluster.nvlnk", 'did you mean "cluster.nvlink"?'),
        ({"network_speed": "100MB"}, "cluster.network.speed", "is a size, not a rate"),
        ({"gpu": None}, "cluster.gpu", 'as in gpu="rtx-4090"; stepsim.catalog("gpus")'),
        ({"model": "no-one/nothing"}, "model", "add fetch=True"),
        ({"gpus": 1.5}, "cluster.gpus_per_node", "not a whole number"),
        ({"gpus": 10**400}, "cluster.gpus_per_node", "is not a number"),
        ({"seq_len": float("nan")}, "training.seq_len", "is not a number"),
        ({"seq_len": object()}, "training.seq_len", "is not a number"),
        ({"model": endless()}, "", "nested over 64 levels"),
        ({"model": vast()}, "", "over 64 MB"),
    ],
)
def test_an_error_names_the_key(keys, key, words):
    with pytest.raises(ValueError) as caught:
        package.simulate(**JOB | keys)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.key) == (InputError, key)
    assert words in str(error)


def test_an_error_in_a_file_has_its_place(tmp_path):
    path = tmp_path / "job.yaml"
    path.write_text("model: gpt2\ncluster:\n  gpu: t4\n  ram: lots\n")
    for read in (package.simulate, package.load):
        with pytest.raises(InputError) as caught:
            read(path)
        assert (caught.value.key, caught.value.place) == ("cluster.ram", f"{path}:4")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: package.simulate(7), "7 is not a scenario"),
        (lambda: package.simulate([JOB]), "stepsim.sweep()"),
        (lambda: package.simulate(package.simulate(JOB)), "an answer, not a scenario"),
        (lambda: package.compare(JOB), 'options=[{"nvlink": "pairs"}]'),
        (lambda: package.simulate("gpt2", gpu="t4"), 'as in model="gpt2"'),
        (lambda: package.simulate(JOB, global_batch=8), "micro_batch x grad_accum"),
        (lambda: package.sweep(JOB, micro_batch=[1, 2]), 'grid={"micro_batch": [...]}'),
        (lambda: package.compare(JOB, options=[{"nvlnk": "pairs"}]), '"nvlink"'),
        (lambda: package.compare(JOB, options=[{}]), "changes nothing"),
        (lambda: package.plan(JOB, keep="gpu"), "keep: "),
        (lambda: package.calibrate([]), "the list is empty"),
        (lambda: package.load("no-such-file.yaml"), "cannot be read"),
    ],
)
def test_a_call_that_makes_no_sense_is_told_so(call, words):
    with pytest.raises(InputError) as caught:
        call()
    assert words in str(caught.value)
