"""A sweep's rows are what `simulate` gives for each alone."""

import itertools
import json
import pickle

import pytest
import stepsim

JOB = {"model": "gpt2", "gpu": "t4"}


def test_a_grid_has_every_combination_in_order():
    grid = {"gpus": "1..2", "lora": [False, 4], "micro_batch": range(1, 4)}
    rows = stepsim.sweep(JOB, seq_len=64, gpus=8, grid=grid)
    points = itertools.product([1, 2], [False, 4], [1, 2, 3])
    assert [row.changes for row in rows] == [dict(zip(grid, each, strict=True)) for each in points]
    for row in rows:
        assert row.result == stepsim.simulate(JOB, seq_len=64, **row.changes)
    assert str(rows[-1].result) == str(stepsim.simulate(JOB, seq_len=64, **rows[-1].changes))
    assert rows.to_dict() == {"format": 1, "keys": [*grid], "rows": [r.to_dict() for r in rows]}


def test_a_refused_scenario_is_a_row():
    rows = stepsim.sweep([JOB | {"gpu": "t5"}, JOB, JOB | {"nvlnk": 1}], grid={"gpus": [0, 1]})
    assert [row.result is not None for row in rows] == [False, False, False, True, False, False]
    assert rows[1].error.startswith("cluster.gpu: ")
    assert rows[2].error.startswith("cluster.gpus_per_node: 0 is too small")
    assert rows.keys == ["gpu", "gpus", "nvlnk"]
    assert rows.to_dict()["rows"][3]["result"] == stepsim.simulate(JOB, gpus=1).to_dict()
    assert str(rows).startswith("1 of 6 scenarios were simulated, and 5 refused.")


def test_a_list_adds_to_the_other_sources(tmp_path):
    base = {"model": "gpt2", "cluster": {"gpu": "t4"}}
    items = [{"micro_batch": 2}, stepsim.Training(grad_accum=3)]
    assert [row.result.global_batch for row in stepsim.sweep(base, items, gpus=2)] == [4, 6]

    path = tmp_path / "jobs.json"
    path.write_text(json.dumps([base, base | {"training": {"micro_batch": 5}}]))
    rows = stepsim.sweep(path)
    assert [(row.changes, row.result.global_batch) for row in rows] == [
        ({"scenario": 0}, 1),
        ({"scenario": 1}, 5),
    ]
    assert len(stepsim.sweep([])) == len(stepsim.sweep([]).to_dict()["rows"]) == 0


def test_a_data_frame_is_a_list():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([{"micro_batch": 2}, {"grad_accum": 3}])
    assert list(stepsim.sweep(frame, **JOB).to_pandas()["global_batch"]) == [2, 3]
    assert "t4" in set(stepsim.catalog("gpus").to_pandas()["name"])


def test_whole_models_get_short_names():
    models = [{"model_type": "gpt2", "n_layer": layers} for layers in (1, 2)]
    rows = stepsim.sweep(gpu="t4", grid={"model": models})
    assert [row.changes["model"] for row in rows] == ["gpt2#1", "gpt2#2"]


def test_a_sweep_is_kept(tmp_path):
    rows = stepsim.sweep(JOB, grid={"gpus": [0, 1]})
    rows.save(tmp_path / "sweep.json")
    for kept in (pickle.loads(pickle.dumps(rows)), stepsim.load(tmp_path / "sweep.json")):
        assert (kept, list(kept), str(kept)) == (rows, list(rows), str(rows))
    assert pickle.loads(pickle.dumps(rows[1])).result.fits


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({"micro_bach": [1]}, 'did you mean "micro_batch"'),
        ({"gpus": []}, "has no values"),
        ({"gpu": "t4"}, "needs a list"),
        ({name: range(1, 200) for name in ("nodes", "seq_len", "micro_batch")}, "rows at most"),
    ],
)
def test_a_bad_grid_is_refused_whole(grid, words):
    with pytest.raises(stepsim.InputError, match=words):
        stepsim.sweep(JOB, grid=grid)
