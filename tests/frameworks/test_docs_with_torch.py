"""The pages of the manual and the notebooks that need PyTorch, from start to end."""

import manual
import notebooks
import pytest

STEPS = {page: manual.steps(manual.read(page)) for page in manual.PAGES}


@pytest.mark.parametrize(
    "page", [page for page, steps in STEPS.items() if any(step.needs_torch for step in steps)]
)
def test_a_page_can_be_followed(stepsim, tmp_path, monkeypatch, page):
    pytest.importorskip("torch")
    manual.Reader(stepsim, tmp_path, monkeypatch).follow(STEPS[page])


@pytest.mark.parametrize("name", [name for name in notebooks.NAMES if notebooks.needs_torch(name)])
def test_a_notebook_runs(tmp_path, name):
    pytest.importorskip("torch")
    notebooks.run(name, tmp_path)
