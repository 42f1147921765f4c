"""The real frameworks read what `plan --emit` writes. scripts/test-frameworks installs them."""

import importlib.util
import os

import pytest

os.environ.update(HF_HUB_OFFLINE="1", DS_ACCELERATOR="cpu")


@pytest.fixture(autouse=True, scope="session")
def frameworks():
    missing = [
        name
        for name in ("torch", "transformers", "accelerate", "deepspeed")
        if importlib.util.find_spec(name) is None
    ]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}: run scripts/test-frameworks")
