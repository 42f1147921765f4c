"""The notebooks run, and their answers bear out their prose. So does the study on Dask."""

import re
import subprocess
import sys

import nbformat
import notebooks
import pytest
from notebooks import EXAMPLES, NAMES

# What each notebook's text says of its answers. This runs after its last cell.
CLAIMS = {
    "should-i-buy-nvlink": """
qlora, lora, full = (method.options[0] for method in by_method.methods)
assert qlora.verdict == lora.verdict == "no-difference" and full.speedup_range[1] > 1.2
assert today.fits and today.bottleneck == "pcie"
speeds = passes.to_pandas().pivot(index="grad_accum", columns="nvlink", values="samples_per_s")
gains = speeds["pairs"] / speeds["none"]
assert gains.is_monotonic_decreasing and gains.iloc[0] > 1.3 and gains.iloc[-1] < 1.1
assert verdict.options[0].verdict == "faster" and verdict.options[0].payback.hours > 0
""",
    "tune-before-launching": """
assert guess.memory.weights_bytes + guess.memory.optimizer_bytes > guess.memory.capacity_bytes
assert fitting.checkpointing.iloc[0] == "none" and fitting.micro_batch.iloc[0] <= 4
assert set(fitting.checkpointing) == {"none", "full"} and not table.fits.all()
plans = answer.to_pandas().query("role != 'alternative'").set_index("gpus")
assert plans.cost[1] > plans.cost[8] and plans["offload.optimizer"][1] == "cpu"
assert overnight.plans[0].gpus < answer.plans[0].gpus
assert "torchrun" in (folder / "launch.sh").read_text()
""",
    "why-two-nodes-are-slower": """
assert two.epoch_time_s > 5 * one.epoch_time_s and two.bottleneck == "network"
assert 0.8 < sent / 100e6 / two.step_time_s <= 1
assert all(abs(option.speedup - 1) < 0.03 for option in in_vain.options)
assert diagnosis.verdict == "settings" and diagnosis.findings[0].cause == "slow-network"
slowest, *_, fast, fastest = (option.speedup for option in networks.options)
assert slowest < 1 < fast and fastest < 1.01 * fast
""",
}


@pytest.mark.parametrize("name", [name for name in NAMES if not notebooks.needs_torch(name)])
def test_a_notebook_runs_and_says_what_it_shows(tmp_path, name):
    notebooks.run(name, tmp_path, then=CLAIMS[name])


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_stored_without_outputs_and_with_good_links(name):
    notebook = notebooks.read(name)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    prose = "".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [link for link in links if not (EXAMPLES / link).exists()] == []


def test_a_study_on_dask_gives_the_plans_of_the_command_line(stepsim, tmp_path):
    gpus = ["rtx-4090", "h100-sxm"]
    call = [EXAMPLES / "dask_study.py", "--models", "llama-3.2-1b", "--gpus"]
    done = subprocess.run(
        [sys.executable, *call, *gpus], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    rows = [line.split()[-6:] for line in done.stdout.splitlines()[2:]]
    assert [row[0] for row in rows] == gpus

    job = "--model llama-3.2-1b --gpus 8 --seq-len 2048 --global-batch 128 --samples 100000"
    for gpu, count, strategy, *_, hours in rows:
        best = stepsim.json("plan", "--gpu", gpu, *job.split())["plans"][0]
        assert (int(count), strategy) == (best["gpus"], best["scenario"]["training"]["strategy"])
        assert float(hours) == pytest.approx(best["time_s"] / 3600, abs=0.006)
