"""Tables and charts hold the figures of the command line's JSON, also for awkward answers."""

import functools
import io
import shlex
import subprocess
import sys

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from stepsim._plots import plot
from stepsim._tables import table

GIB = 2**30
GPT2 = "--model gpt2-large --gpu 3090 --micro-batch 1"
TWO_NODES = "examples/llama-13b-two-nodes.yaml"
FORMULA = r"_$\frac$ a$b$"
ANSWERS = {
    "fits": f"simulate {TWO_NODES}",
    "too large": "simulate --model llama-2-7b --gpu 3090",
    "options": f"compare {GPT2} --with gpu=4090 --with micro_batch=64 --with gpus=2",
    "methods": "compare --model gpt2 --gpu 3090 --gpus 2 --with nvlink=pairs",
    "curve": f"compare {TWO_NODES} --nodes 1 --with nodes=2 --sweep network.speed=1,10,100Gbit/s",
    "names": f"compare {GPT2} --sweep gpu=3090,4090",
    "plans": "plan examples/chatglm/train.sh --gpu 3090 --price-per-gpu-hour 0.5",
    "plans without samples": "plan --model gpt2 --gpu a100 --gpus 2",
    "no plan": "plan --model llama-3-70b --gpu t4",
    "fixes": f"explain {TWO_NODES}",
    "suspects": "explain examples/chatglm/train.sh --gpu 3090 --observed 124.55s",
    "log": "explain examples/rwkv/train.log",
    "out of memory": "explain --model llama-2-7b --gpu 4090 --gpus 2",
    "profile": "calibrate --from validation/measurements/collectives/comaniac-6x4090.json",
}


@pytest.fixture(scope="module")
def answer(stepsim):
    @functools.cache
    def kind_and_data(name):
        arguments = shlex.split(ANSWERS[name])
        return arguments[0], stepsim.json(*arguments)

    return kind_and_data


def drawn(kind, data):
    """Rendered, since only then does matplotlib read formulas."""
    ax = Figure(figsize=(9, 5)).subplots()
    assert plot(kind, data, ax) is ax
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def words(ax):
    return " ".join(" ".join(text.get_text().split()) for text in ax.findobj(Text))


def sweep_of(*rows):
    """From each row's changes and its result, or None for one that was refused."""
    return {"rows": [{"changes": c, "result": r, "error": None if r else "no"} for c, r in rows]}


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ANSWERS)
def test_every_answer_has_a_flat_table_and_a_chart(answer, name):
    frame = table(*answer(name))
    assert len(frame) and frame.columns.is_unique
    assert not any(isinstance(cell, list | dict) for cell in frame.to_numpy().flat)
    assert len(words(drawn(*answer(name)))) > 40


def test_time_and_memory_add_up(answer):
    kind, data = answer("fits")
    ((_, row),) = table(kind, data).iterrows()
    assert [row.step_time_low_s, row.step_time_high_s] == data["step_time_range_s"]
    causes = [f"{cause.replace('-', '_')}_s" for cause in data["breakdown_s"]]
    assert row[causes].sum() == pytest.approx(row.step_time_s)
    assert row["weights_gib":"cache_gib"].sum() == pytest.approx(row.device_gib)
    assert row.device_gib == data["memory"]["device_bytes"] / GIB

    first, *_, last = drawn(kind, data).patches
    assert first.get_width() == pytest.approx(row.network_s / row.step_time_s)
    assert last.get_x() + last.get_width() == pytest.approx(row.device_gib / row.capacity_gib)
    assert "Does not fit" in words(drawn(*answer("too large")))


def test_options_follow_their_baseline(answer):
    kind, data = answer("options")
    frame = table(kind, data)
    assert list(frame.option) == ["baseline", "gpu=4090", "micro_batch=64", "gpus_per_node=2"]
    assert list(frame.speedup) == pytest.approx(list(frame.samples_per_s / frame.samples_per_s[0]))
    assert (frame.gpu[1], str(frame.micro_batch[2])) == ("4090", "64")
    assert list(frame[frame.fits].index) == [0, 1, 3]
    assert list(table(*answer("methods")).method[::2]) == ["qlora", "lora", "full"]

    ax = drawn(kind, data)
    whiskers = [list(line.get_xdata()) for line in ax.lines if line.get_marker() == "|"]
    assert whiskers == [data["options"][index]["speedup_range"] for index in (0, 2)]
    assert "does not fit" in words(ax)


def test_a_curve_is_drawn_over_the_swept_values(answer):
    kind, data = answer("curve")
    ax = drawn(kind, data)
    assert list(ax.lines[0].get_xdata()) == [1e9 / 8, 10e9 / 8, 100e9 / 8]
    assert list(ax.lines[0].get_ydata()) == [option["speedup"] for option in data["options"]]
    assert "breaks even at" in words(ax)


def test_each_plan_comes_once_and_the_frontier_is_drawn(answer):
    kind, data = answer("plans")
    frame = table(kind, data)
    assert (frame.role.iloc[0], frame.role.iloc[-1]) == ("best", "baseline")
    assert not frame.duplicated(["gpus", "strategy", "micro_batch"]).any()
    assert frame.on_frontier.sum() == len(data["frontier"])
    frontier = [[plan["time_s"] / 3600, plan["cost"]] for plan in data["frontier"]]
    assert drawn(kind, data).lines[0].get_xydata().tolist() == frontier

    full = data | {"alternatives": [data["alternatives"][0] | {"has_room": False}]}
    name = full["alternatives"][0]["scenario"]["training"]["strategy"]
    assert name in words(drawn(kind, data)) and name not in words(drawn(kind, full))

    assert set(table(*answer("no plan")).role) == {"nearest"}
    assert "No plan fits" in words(drawn(*answer("no plan")))


def test_fixes_are_drawn_by_gain(answer):
    frame = table(*answer("fixes"))
    gains = [1 + bar.get_width() for bar in drawn(*answer("fixes")).patches]
    assert len(gains) > 1 and gains == pytest.approx(sorted(frame.speedup, reverse=True))
    assert "suspected" in words(drawn(*answer("suspects")))


def test_bandwidth_is_size_over_time(answer):
    frame = table(*answer("profile"))
    (curve,) = drawn(*answer("profile")).lines
    assert list(curve.get_xdata()) == list(frame.bytes)
    assert curve.get_ydata() == pytest.approx(list(frame.bytes / frame.time_s / 1e9), rel=1e-3)


def test_a_sweep_keeps_its_refused_rows_and_draws_only_what_fits_as_a_line(answer):
    fits, too_large = answer("fits")[1], answer("too large")[1]
    data = sweep_of(({"n": 1}, None), ({"n": 2}, fits), ({"n": 3}, too_large))
    frame = table("sweep", data)
    assert list(frame[frame.fits].n) == [2] and list(frame[frame.error.notna()].n) == [1]
    assert frame.step_time_s.dtype == float

    ax = drawn("sweep", data)
    crosses = [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "x"]
    assert crosses[0] == [[3, too_large["samples_per_s"]]]
    assert "1 of 3 refused" in words(ax)


@pytest.mark.parametrize(
    "changes",
    [
        [{}],
        [{"a": 1}, {"b": [1, 2]}, {"a": None, "c": {"d": True}}],
        [{"a": a, "b": b} for a in range(50) for b in range(20)],
        [{"a": f"name-{a}"} for a in range(100)],
    ],
    ids=["no keys", "ragged", "many curves", "many names"],
)
def test_a_sweep_of_any_shape(answer, changes):
    data = sweep_of(*((each, answer("fits")[1]) for each in changes))
    assert len(table("sweep", data)) == len(changes)
    ax = drawn("sweep", data)
    assert 1 <= len(ax.lines) <= 8 and len(ax.get_xticks()) <= 25


def test_an_empty_answer_keeps_its_columns(answer):
    for name, emptied in [("fixes", "findings"), ("profile", "readings")]:
        kind, data = answer(name)
        empty = table(kind, data | {emptied: []})
        assert empty.empty and list(empty.columns) == list(table(kind, data).columns)
        assert not drawn(kind, data | {emptied: []}).axison
    for data in (sweep_of(), sweep_of(({"n": 1}, None))):
        assert table("sweep", data).step_time_s.isna().all()
        assert "No scenario was answered" in words(drawn("sweep", data))


def test_names_are_not_read_as_formulas(answer):
    result, plans, options = answer("fits")[1], answer("plans")[1], answer("options")[1]
    named = {
        "sweep": sweep_of(*(({FORMULA: FORMULA * n, "b": FORMULA}, result) for n in (1, 2))),
        "plan": plans | {"plans": [plans["plans"][0] | {"machine": FORMULA}]},
        "compare": options | {"options": [options["options"][0] | {"changes": {"a": FORMULA}}]},
    }
    for kind, data in named.items():
        assert FORMULA in words(drawn(kind, data)).replace(r"\$", "$")


def test_pandas_and_matplotlib_are_imported_late_and_named_if_missing():
    code = """
import sys, pytest
sys.modules.update(pandas=None, matplotlib=None)
from stepsim._plots import plot
from stepsim._tables import table
for make in plot, table:
    print(pytest.raises(ImportError, make, "sweep", {"rows": []}).value)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "stepsim[plot]" in done.stdout and "stepsim[pandas]" in done.stdout
