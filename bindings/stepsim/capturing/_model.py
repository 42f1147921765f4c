from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from .. import _core


class CapturedModel:
    """What `capture` recorded. Give it wherever a model goes, or `save` it for `--model FILE`.

    Attributes:
        name: What reports call it.
        parameters: All of its weights, tied ones once.
        trainable_parameters: Those that require a gradient.
        forward_flops_per_sample: Of products, convolutions and attention.
        blocks: How many units of checkpointing and sharding it has, by class.
        unknown_operators: Those that are costed by their bytes alone.
        notes: What the recording could not follow. Results repeat them.
    """

    def __init__(self, data: Mapping[str, Any]) -> None:
        """From what `to_dict` gave. Raises InputError for anything else."""
        file = _core.Value(data, dict)
        summary = _core.summarize_captured(file)
        self._json = json.dumps(file.plain(), separators=(",", ":"))
        self.name: str = summary["name"]
        self.parameters: int = round(summary["parameters"])
        self.trainable_parameters: int = round(summary["trainable_parameters"])
        self.forward_flops_per_sample: float = summary["forward_flops_per_sample"]
        self.blocks: dict[str, int] = summary["blocks"]
        self.unknown_operators: list[str] = summary["unknown_operators"]
        self.notes: list[str] = summary["notes"]

    def to_dict(self) -> dict[str, Any]:
        """The file's content, which a scenario also takes under `model`."""
        data: dict[str, Any] = json.loads(self._json)
        return data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON file that `--model` and `load` read: all of it, or nothing."""
        _core.write_file(os.fsencode(path), self._json + "\n")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CapturedModel) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.name, self.parameters))

    def __repr__(self) -> str:
        blocks = ", ".join(f"{count} x {name}" for name, count in self.blocks.items())
        rows = [
            ("parameters", f"{self.parameters:,} ({self.trainable_parameters:,} trained)"),
            ("forward", f"{self.forward_flops_per_sample / 1e9:,.4g} GFLOP a sample"),
            ("blocks", blocks or "none"),
            ("unknown operators", ", ".join(self.unknown_operators) or "none"),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join([f"CapturedModel {self.name}", *(f"  {k:<18} {v}" for k, v in rows)])
