"""Runs the notebooks of examples/ in a real kernel, as Jupyter would."""

import manual
import nbformat
from nbclient import NotebookClient

EXAMPLES = manual.ROOT / "examples"
NAMES = sorted(file.stem for file in EXAMPLES.glob("*.ipynb"))


def read(name):
    return nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)


def needs_torch(name):
    return any(manual.needs_torch(cell.source) for cell in read(name).cells)


def run(name, folder, then=""):
    """Runs all cells and `then`, beside links to the other examples."""
    for file in EXAMPLES.iterdir():
        (folder / file.name).symlink_to(file)
    notebook = read(name)
    notebook.cells.append(nbformat.v4.new_code_cell(then))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()

    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []
        if ".plot(" in cell.source and cell.cell_type == "code":
            assert any("image/png" in output.get("data", {}) for output in outputs), cell.source
    return notebook
