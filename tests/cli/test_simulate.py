"""What `stepsim simulate` takes and prints. Whether its numbers are right is tested with sim/."""

import json
import shutil
from pathlib import Path

import pytest

CONFIG = {"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "vocab_size": 50257}
CONFIG["n_positions"] = 1024
JOB = {
    "model": CONFIG,
    "cluster": {"gpu": "rtx-3090", "gpus_per_node": 2},
    "training": {"micro_batch": 4, "seq_len": 512},
    "data": {"samples": 8000},
}
YAML = """\
model: gpt2
cluster:
  gpu: RTX 3090
  gpus_per_node: 2
training: {micro_batch: 4, seq_len: 512}
data: {samples: 8000}
"""
FLAGS = ["--gpu", "3090", "--gpus", 2, "--micro-batch", 4, "--seq-len", 512, "--samples", 8000]


@pytest.fixture(scope="module")
def result(stepsim):
    return stepsim.json("simulate", "-", stdin=json.dumps(JOB))


def test_the_result_has_the_keys_of_the_contract(result):
    assert (result["format"], result["global_batch"], result["unmodelled"]) == (1, 8, [])
    step = result["step_time_s"]
    assert result["step_time_range_s"][0] <= step <= result["step_time_range_s"][1]
    assert result["samples_per_s"] == pytest.approx(8 / step)
    assert result["tokens_per_s"] == pytest.approx(8 * 512 / step)
    assert result["epoch_time_s"] == pytest.approx(1000 * step)
    assert sum(result["breakdown_s"].values()) == pytest.approx(step)
    assert result["bottleneck"] in result["breakdown_s"]
    assert result["fits"] is True
    assert result["model"]["parameters"] == 124_439_808  # GPT-2 small, as Transformers counts it.

    memory = result["memory"]
    sizes = [memory[f"{kind}_bytes"] for kind in ("allocated", "reserved", "device", "host")]
    counts = [*sizes, *memory["range_bytes"], memory["headroom_bytes"], *result["model"].values()]
    assert {type(count) for count in counts} == {int}
    assert memory["headroom_bytes"] == memory["capacity_bytes"] - memory["device_bytes"]


def test_files_flags_and_standard_input_agree(stepsim, result, tmp_path):
    (tmp_path / "my model").mkdir()
    (tmp_path / "my model/config.json").write_text(json.dumps(CONFIG | {"limit": float("inf")}))
    windows = YAML.replace("gpt2", "my model").replace("\n", "\r\n")
    (tmp_path / "job.yaml").write_bytes(windows.encode("utf-8-sig"))

    assert stepsim.json("simulate", tmp_path / "job.yaml") == result
    assert stepsim.json("simulate", "-", stdin=YAML) == result
    assert stepsim.json("simulate", "--model", tmp_path / "my model/config.json", *FLAGS) == result


def test_stating_every_assumption_changes_nothing(stepsim, result):
    stated = [f"--set={row['key']}={json.dumps(row['value'])}" for row in result["assumptions"]]
    assert '--set=training.strategy="ddp"' in stated
    again = stepsim.json("simulate", "-", *stated, stdin=YAML)
    assert again["assumptions"] == []
    assert again["step_time_s"] == pytest.approx(result["step_time_s"], rel=1e-9)
    assert again["memory"] == result["memory"]
    # The slots' lanes were in doubt, and are no more.
    assert again["step_time_range_s"][1] < result["step_time_range_s"][1]


def test_a_list_is_answered_in_order_with_errors_in_place(stepsim):
    batches = [1, 2, 0, *range(3, 60)]
    jobs = [JOB | {"training": {"micro_batch": batch, "seq_len": 64}} for batch in batches]
    answers = stepsim.json("simulate", "-", stdin=json.dumps(jobs))
    assert answers[2] == {
        "error": "<stdin>:1: training.micro_batch: 0 is too small\n  the least is 1"
    }
    assert [answer.get("global_batch", 0) for answer in answers] == [2 * batch for batch in batches]
    assert answers[7] == stepsim.json("simulate", "-", stdin=json.dumps(jobs[7]))
    assert stepsim.json("simulate", "-", stdin="[]") == []


def test_lora_takes_an_optional_rank(stepsim, tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text(YAML)
    fused = ["--set", "training.peft.targets=c_attn"]
    trained = stepsim.json("simulate", job, "--lora", 4, *fused)["model"]["trainable_parameters"]
    assert trained == 12 * 4 * (768 + 3 * 768)
    assert stepsim.json("simulate", "--lora", job) == stepsim.json("simulate", job, "--lora")


def test_set_beats_the_machine_which_beats_the_file(stepsim):
    dgx = ["simulate", "-", "--machine", "dgx-a100"]
    answer = stepsim.json(*dgx, stdin=YAML)
    assert answer["global_batch"] == 8
    assert answer["traffic_bytes"]["nvlink"] > 0
    assert (
        stepsim.json(*dgx, "--set", "cluster.nvlink=none", stdin=YAML)["traffic_bytes"]["nvlink"]
        == 0
    )


def test_a_job_that_does_not_fit_is_still_answered(stepsim):
    text = stepsim.text("simulate", "--model", "llama-2-13b", "--gpu", "t4")
    assert text.startswith("The job does not fit on one t4: it needs ")
    assert max(map(len, text.splitlines())) <= 100
    assert "\033" not in text


def test_an_error_of_the_simulator_has_its_line(stepsim):
    impossible = YAML.replace("RTX 3090", "RTX 4090\n  nvlink: pairs")
    assert stepsim.refusal("simulate", "-", stdin=impossible).startswith(
        "<stdin>:4: cluster.nvlink: "
    )


def test_the_trace_is_written_whole_or_not_at_all(stepsim, result, tmp_path):
    trace = tmp_path / "step.json"
    assert stepsim.json("simulate", "-", "--trace", trace, stdin=YAML) == result
    events = json.loads(trace.read_text())["traceEvents"]
    threads = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    assert len(spans) > 12
    assert {(span["pid"], span["tid"]) for span in spans} <= threads

    before = trace.read_bytes()
    stepsim.refusal("simulate", "-", "--trace", trace, "--micro-batch", 0, stdin=YAML)
    (tmp_path / "folder").mkdir()
    message = stepsim.refusal("simulate", "-", "--trace", tmp_path / "folder", stdin=YAML)
    assert message == f"{tmp_path}/folder: cannot be written: Is a directory\n"
    assert trace.read_bytes() == before
    assert sorted(file.name for file in tmp_path.iterdir()) == ["folder", "step.json"]


def test_constants_can_come_from_a_folder(stepsim, result, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "data/constants", tmp_path, dirs_exist_ok=True)
    assert stepsim.json("simulate", "-", "--constants", tmp_path, stdin=YAML) == result
    links = json.loads((tmp_path / "links.json").read_text())
    links["pcie_share"]["value"] /= 10
    (tmp_path / "links.json").write_text(json.dumps(links))
    slower = stepsim.json("--constants", tmp_path, "simulate", "-", stdin=YAML)
    assert slower["step_time_s"] > result["step_time_s"]


def test_a_size_that_the_config_leaves_out_is_listed_as_assumed(stepsim):
    job = "{model: {model_type: llama, num_hidden_layers: 2, hiden_size: 64}, cluster: {gpu: t4}}"
    assumed = stepsim.json("simulate", "-", stdin=job)["assumptions"]
    assert {"key": "model.hidden_size", "value": 4096} in assumed
    assert "model.num_hidden_layers" not in [each["key"] for each in assumed]
    assert "hidden_size=4096" in stepsim.text("simulate", "-", stdin=job)


def test_a_config_without_a_type_is_offered_the_family_that_its_keys_suggest(stepsim):
    job = "{model: {hidden_size: 64, intermediate_size: 128}, cluster: {gpu: t4}}"
    assert "model.model_type=llama" in stepsim.refusal("simulate", "-", stdin=job)


def test_every_assumed_size_of_every_known_model_can_be_stated(stepsim):
    catalog = json.loads((Path(__file__).parents[2] / "data/models.json").read_text())
    jobs = [{"model": entry["config"], "cluster": {"gpu": "h200"}} for entry in catalog.values()]
    before = stepsim.json("simulate", "-", stdin=json.dumps(jobs))
    for job, result in zip(jobs, before, strict=True):
        for assumed in result["assumptions"]:
            section, _, key = assumed["key"].partition(".")
            if section == "model":
                job["model"][key] = assumed["value"]
    after = stepsim.json("simulate", "-", stdin=json.dumps(jobs))
    assert [result.get("model") for result in after] == [result["model"] for result in before]


def test_likely_slips_about_a_cluster_get_a_note(stepsim):
    def notes(*flags):
        return " ".join(stepsim.json("simulate", "--model", "gpt2", *flags)["notes"])

    assert "--nodes" in notes("--machine", "dgx-h100", "--gpus", 16)
    two_nodes = ("--gpu", "h100", "--gpus", 8, "--nodes", 2)
    assert "nics_per_node" in notes(*two_nodes, "--network-speed", "400Gbit/s")
    assert "nics_per_node" not in notes(*two_nodes)


def test_another_kind_of_network_drops_the_presets_gpudirect(stepsim):
    flags = ("--model", "gpt2", "--machine", "dgx-h100", "--nodes", 2, "--network", "ethernet")
    assumed = stepsim.json("simulate", *flags)["assumptions"]
    assert {"key": "cluster.network.gpudirect", "value": False} in assumed


def test_a_job_that_does_not_fit_is_told_what_to_try(stepsim):
    text = stepsim.text("simulate", "--model", "llama-3-8b", "--gpu", "h100", "--gpus", 8)
    assert "To need less, try: --strategy fsdp; --checkpointing full; --lora" in text
    assert "`stepsim plan`" in " ".join(text.split())


def test_a_split_model_shows_its_layout_and_is_offered_what_megatron_has(stepsim):
    job = "--model llama-3-70b --machine dgx-h100 --nodes 8 --framework megatron --seq-len 8192"
    degrees = "--set tensor_parallel=8 --set pipeline_parallel=2"
    text = " ".join(stepsim.text("simulate", *job.split(), *degrees.split()).split())
    assert "Layout tensor 8 x pipeline 2 x data 4" in text
    assert "try: --set sequence_parallel=true; --strategy zero1; --checkpointing full. " in text


def test_a_real_run_bounds_a_link_that_is_hidden_in_it(stepsim):
    job = ("simulate", "--model", "gpt2-large", "--gpu", 3090, "--gpus", 2, "--micro-batch", 2)
    step = stepsim.json(*job)["step_time_s"]
    low, high = stepsim.json(*job, "--observed", f"{step}s")["step_time_range_s"]
    assert 0.9 * step < low < high < 1.1 * step
