import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Page:
    path: Path
    answer: dict  # What --json printed beside it.
    data: dict  # What its scripts draw.


@pytest.fixture(scope="session")
def page(stepsim, tmp_path_factory):
    """Makes the page of a command line."""
    path = tmp_path_factory.mktemp("pages") / "page.html"
    if "built without plotly.js" in stepsim.run("simulate", "--html", path).stderr:
        pytest.skip("stepsim was built without plotly.js: install python3-plotly")

    def make(line, **options):
        answer = stepsim.json(*shlex.split(line), "--html", path, **options)
        data = re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))
        return Page(path, answer, json.loads(data[1]))

    return make
